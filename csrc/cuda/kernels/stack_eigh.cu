// The last step of the eigensolver for stacks, and the order of its steps.
#include "cuda/kernels/stack_eigh.cuh"

namespace pgl::eigh {
namespace {

constexpr int rows_per_lane = most_columns / warp_size;

// x = (I - tau u u^H) x, for a u that is zero in the first `Skipped` rows of each lane.
template <int Lanes, int Skipped, typename T>
__device__ void reflect(T (&x)[rows_per_lane], const T *reflector, int k, int n) {
    T u[rows_per_lane];
    T along[2] = {};
#pragma unroll
    for (int i = Skipped; i < rows_per_lane; i++) {
        const int row = n - (Lanes * (rows_per_lane - i)) + (lane_index() % Lanes);
        u[i] = row > k ? reflector[row] : T{};
        along[i % 2] = multiply_add(conj(u[i]), x[i], along[i % 2]);
    }
    const T factor = reflector[k] * sum_over<Lanes>(along[0] + along[1]) * -1.0;
#pragma unroll
    for (int i = Skipped; i < rows_per_lane; i++) {
        x[i] = multiply_add(factor, u[i], x[i]);
    }
}

// The reflectors grow from the last row up, so rows are dealt out from there, and join in stages.
template <int Lanes, int Skipped = rows_per_lane - 2, typename T>
__device__ void reflect_all(T (&x)[rows_per_lane], const T *reflectors, int k, int n) {
#pragma unroll 1
    for (; k >= 0 && n - 1 - k <= Lanes * (rows_per_lane - Skipped); k--) {
        reflect<Lanes, Skipped>(x, reflectors + (int64_t{k} * n), k, n);
    }
    if constexpr (Skipped > 0) {
        reflect_all<Lanes, Skipped - 2>(x, reflectors, k, n);
    }
}

// A group of lanes puts one eigenvalue in its place, and takes its vector back through the
// reflectors. Groups past the last column repeat it, and store nothing.
template <typename T, int Lanes>
__global__ void finish_kernel(double *values, T *vectors, Tridiagonal t,
                              const double *real_vectors) {
    const int n = t.n;
    const int lane = lane_index() % Lanes;
    const bool active = thread_index() / Lanes < t.count * n;
    int64_t item = lesser(thread_index() / Lanes, (t.count * n) - 1);
    const int col = take_remainder(item, n);
    const double *unsorted = t.diagonal + (item * n);
    int place = 0;
    for (int other = lane; other < n; other += Lanes) {
        place +=
            unsorted[other] < unsorted[col] || (unsorted[other] == unsorted[col] && other < col);
    }
    place = sum_over<Lanes>(place);
    if (active && lane == 0) {
        values[(item * n) + place] = unsorted[col];
    }
    if (real_vectors == nullptr) {
        return;
    }

    const int first_row = n - (Lanes * rows_per_lane) + lane;
    T x[rows_per_lane];
#pragma unroll
    for (int i = 0; i < rows_per_lane; i++) {
        const int row = first_row + (i * Lanes);
        x[i] = make<T>(row >= 0 ? real_vectors[(((item * n) + col) * n) + row] : 0);
    }
    reflect_all<Lanes>(x, reinterpret_cast<const T *>(t.reflectors) + (item * n * n), n - 2, n);
#pragma unroll
    for (int i = 0; i < rows_per_lane; i++) {
        const int row = first_row + (i * Lanes);
        if (active && row >= 0) {
            vectors[(((item * n) + place) * n) + row] = x[i];
        }
    }
}

template <typename T, int Lanes = 8>
pgl_status finish(pgl_call *call, double *values, T *vectors, const Tridiagonal &t,
                  const double *real_vectors) {
    if constexpr (Lanes < warp_size) {
        if (t.n > Lanes * rows_per_lane) {
            return finish<T, 2 * Lanes>(call, values, vectors, t, real_vectors);
        }
    }
    constexpr int threads = 128;
    return launch(call, finish_kernel<T, Lanes>,
                  {pgl_ceil_div(t.count * t.n * Lanes, threads), threads}, values, vectors, t,
                  real_vectors);
}

} // namespace
} // namespace pgl::eigh

using namespace pgl;

// Below about one matrix for each hundred columns, cuSOLVER is sooner done with them one by one.
bool pgl_cuda_stack_eigh_takes(pgl_matrix a) {
    return a.count > pgl_max(a.cols / 96, 1) && a.cols <= eigh::most_columns;
}

pgl_status pgl_cuda_stack_eigh(pgl_call *call, pgl_matrix a, bool vectors, double *values,
                               int *info) {
    eigh::Tridiagonal t{a.cols, a.count, nullptr, nullptr, nullptr};
    double *real_vectors = nullptr;
    PGL_TRY(scratch(call, a.count * a.cols, t.diagonal));
    PGL_TRY(scratch(call, a.count * a.cols, t.below));
    if (vectors) {
        PGL_TRY(scratch(call, pgl_elements(a) * pgl_dtype_size(a.dtype), t.reflectors));
        PGL_TRY(scratch(call, pgl_elements(a), real_vectors));
    }
    PGL_TRY(eigh::reduce(call, t, a));
    PGL_TRY(eigh::solve(call, t, real_vectors, info));
    return with_type(a.dtype, [&](auto zero) {
        using T = Wide<decltype(zero)>;
        return eigh::finish(call, values, reinterpret_cast<T *>(a.data), t, real_vectors);
    });
}

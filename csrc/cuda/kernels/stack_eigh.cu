// The last step of the eigensolver for stacks, and the order of its steps.
#include "cuda/kernels/stack_eigh.cuh"

namespace pgl::eigh {
namespace {

// A warp puts one eigenvalue in its place, and takes its vector back through the reflectors.
template <typename T, int RowsPerLane>
__global__ void finish_kernel(double *values, T *vectors, Tridiagonal t, const double *real_vectors) {
    const int n = t.n;
    int64_t item = thread_index() / warp_size;
    const int col = take_remainder(item, n);
    if (item >= t.count) {
        return;
    }
    const double *unsorted = t.diagonal + (item * n);
    int place = 0;
    for (int other = lane_index(); other < n; other += warp_size) {
        place += unsorted[other] < unsorted[col] || (unsorted[other] == unsorted[col] && other < col);
    }
    place = sum_over<warp_size>(place);
    if (lane_index() == 0) {
        values[(item * n) + place] = unsorted[col];
    }
    if (real_vectors == nullptr) {
        return;
    }

    T x[RowsPerLane];
#pragma unroll
    for (int i = 0; i < RowsPerLane; i++) {
        const int row = (i * warp_size) + lane_index();
        x[i] = make<T>(row < n ? real_vectors[(((item * n) + col) * n) + row] : 0);
    }
    for (int k = n - 2; k >= 0; k--) {
        const T *reflector = reinterpret_cast<const T *>(t.reflectors) + (((item * n) + k) * n);
        T u[RowsPerLane];
        T along{};
#pragma unroll
        for (int i = 0; i < RowsPerLane; i++) {
            const int row = (i * warp_size) + lane_index();
            u[i] = row > k && row < n ? reflector[row] : T{};
            along = multiply_add(conj(u[i]), x[i], along);
        }
        const T factor = reflector[k] * sum_over<warp_size>(along) * -1.0;
#pragma unroll
        for (int i = 0; i < RowsPerLane; i++) {
            x[i] = multiply_add(factor, u[i], x[i]);
        }
    }
#pragma unroll
    for (int i = 0; i < RowsPerLane; i++) {
        const int row = (i * warp_size) + lane_index();
        if (row < n) {
            vectors[(((item * n) + place) * n) + row] = x[i];
        }
    }
}

template <typename T, int RowsPerLane = 4>
pgl_status finish(pgl_call *call, double *values, T *vectors, const Tridiagonal &t, const double *real_vectors) {
    if constexpr (RowsPerLane * warp_size < most_columns) {
        if (t.n > RowsPerLane * warp_size) {
            return finish<T, RowsPerLane + (RowsPerLane < 8 ? 2 : 4)>(call, values, vectors, t, real_vectors);
        }
    }
    return launch(call, finish_kernel<T, RowsPerLane>, {pgl_ceil_div(t.count * t.n * warp_size, block_threads)},
                  values, vectors, t, real_vectors);
}

} // namespace
} // namespace pgl::eigh

using namespace pgl;

// Below about one matrix for each hundred columns, cuSOLVER is sooner done with them one by one.
bool pgl_cuda_stack_eigh_takes(pgl_call *call, pgl_matrix a) {
    return a.count > pgl_max(a.cols / 96, 1) && eigh::can_solve(call, a.cols);
}

pgl_status pgl_cuda_stack_eigh(pgl_call *call, pgl_matrix a, bool vectors, double *values, int *info) {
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

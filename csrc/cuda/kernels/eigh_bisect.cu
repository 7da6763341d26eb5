// The eigenvalues of tridiagonal matrices, from counts of those below a point.
#include "cuda/kernels/scalar.cuh"

namespace pgl {
namespace {

constexpr double least_pivot = 1e-100;

// By the signs of the pivots of t - point I.
__device__ int count_below(const double *diagonal, const double *below, int n, double point) {
    double pivot = diagonal[0] - point;
    int count = 0;
#pragma unroll 4
    for (int i = 1; i < n; i++) {
        pivot = fabs(pivot) < least_pivot ? -least_pivot : pivot;
        count += pivot < 0 ? 1 : 0;
        pivot = fma(-below[i - 1] * below[i - 1], inverse_of(pivot), diagonal[i] - point);
    }
    return count + (pivot < least_pivot ? 1 : 0);
}

// A group of lanes has one value, and cuts its interval at a point for each lane.
template <int Lanes>
__global__ void bisect_kernel(pgl_tridiagonal t, double *values, int rounds) {
    const int lane = lane_index() % Lanes;
    const int64_t task = thread_index() / Lanes;
    int64_t item = lesser(task, (t.count * t.n) - 1);
    const int wanted = take_remainder(item, t.n);
    const double *const diagonal = t.diagonal + (item * t.n);
    const double *const below = t.below + (item * t.n);
    double bound = 0;
    for (int i = lane; i < t.n; i += Lanes) {
        const double sides = (i > 0 ? fabs(below[i - 1]) : 0) + (i + 1 < t.n ? fabs(below[i]) : 0);
        bound = fmax(bound, largest_part(diagonal[i]) + sides);
    }
    bound = max_over(Lanes, bound);
    double low = -bound;
    double length = 2 * bound;
    for (int round = 0; round < rounds; round++) {
        length /= Lanes + 1;
        const bool is_below =
            count_below(diagonal, below, t.n, fma(length, lane + 1.0, low)) <= wanted;
        low = fma(length, static_cast<double>(sum_over<Lanes>(is_below ? 1 : 0)), low);
    }
    if (lane == 0 && task < t.count * t.n) {
        values[task] = bound < least_pivot ? 0 : low + (length / 2);
    }
}

template <int Lanes>
pgl_status bisect(pgl_call *call, const pgl_tridiagonal &t, double *values) {
    constexpr int threads = 128;
    const auto rounds = static_cast<int>(ceil(DBL_MANT_DIG / log2(Lanes + 1.0)));
    return launch(call, bisect_kernel<Lanes>,
                  {pgl_ceil_div(t.count * t.n * Lanes, threads), threads}, t, values, rounds);
}

} // namespace
} // namespace pgl

using namespace pgl;

// More lanes take fewer rounds but more work, so they are for filling the device.
pgl_status pgl_cuda_bisect(pgl_call *call, const pgl_tridiagonal *t, double *values) {
    const int64_t spare = int64_t{768} * pgl_session_of(call)->multiprocessors / (t->count * t->n);
    if (spare >= warp_size) {
        return bisect<warp_size>(call, *t, values);
    }
    return spare >= 4 ? bisect<8>(call, *t, values) : bisect<1>(call, *t, values);
}

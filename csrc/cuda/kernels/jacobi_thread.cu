// The whole SVD of a matrix of up to four rows, a thread to each.
#include "cuda/kernels/jacobi_thread.cuh"

namespace pgl::jacobi {
namespace {

using namespace by_thread;

template <typename T, int Size, bool Vectors>
__global__ void __launch_bounds__(threads) thread_kernel(const __grid_constant__ Job job) {
    using R = Real<T>;
    const pgl_small_svd &svd = job.svd;
    const int64_t item = thread_index();
    Factors<T, Size> factors;
    const Scale<R> scale = factors.load(Matrix<T>(svd.a), item);
    const bool valid = factors.template orthogonalise<Vectors>() && scale.finite;
    factors.sort();
#pragma unroll
    for (int col = 0; col < Size; col++) {
        const R value = valid ? scale.undone(sqrt(factors.squares[col])) : NAN;
        if (item < svd.s.count && col < svd.s.cols) {
            Matrix<R>(svd.s).set(item, 0, col, value);
        }
        if (col == 0) {
            report(job.first_fault, item, value, scale.finite);
        }
    }
    if constexpr (Vectors) {
        factors.normalise(svd.u.cols);
#pragma unroll
        for (int col = 0; col < Size; col++) {
            if (svd.lead == PGL_LEAD_U) {
                factors.orient(factors.u[col], factors.v[col]);
            } else if (svd.lead == PGL_LEAD_V) {
                factors.orient(factors.v[col], factors.u[col]);
            }
        }
        store<T, Size>(svd.u, factors.u, valid);
        if (svd.v.data) {
            store<T, Size>(svd.v, factors.v, valid);
        }
    }
}

} // namespace

pgl_status launch_threads(pgl_call *call, const Job &job) {
    return launch_sized(call, job.svd.a, job, [&](auto zero, auto size) {
        using T = decltype(zero);
        return job.svd.u.data ? thread_kernel<T, decltype(size)::value, true>
                              : thread_kernel<T, decltype(size)::value, false>;
    });
}

} // namespace pgl::jacobi

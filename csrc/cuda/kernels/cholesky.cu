// The Cholesky factors of a stack of small matrices and their inverses, by one block a matrix.
#include "cuda/kernels/cholesky.cuh"

namespace pgl::cholesky {
namespace {

template <typename T, int Tiles>
__global__ void __launch_bounds__(threads) cholesky_kernel(Matrix<T> a, Matrix<T> inverse) {
    if (!factor<Tiles>(a, inverse, blockIdx.x) && thread_in_block() == 0) {
        inverse.set(blockIdx.x, 0, 0, make<T>(NAN));
    }
}

} // namespace
} // namespace pgl::cholesky

using namespace pgl;
using namespace pgl::cholesky;

pgl_status pgl_cuda_small_cholesky(pgl_call *call, pgl_matrix a, pgl_matrix inverse) {
    return with_type(a.dtype, [&](auto zero) {
        using T = Wide<decltype(zero)>;
        const auto kernel = a.cols <= 2 * side ? cholesky_kernel<T, 2>
                                               : cholesky_kernel<T, PGL_CUDA_SMALL_CHOLESKY / side>;
        return launch(call, kernel, {a.count, threads}, Matrix<T>(a), Matrix<T>(inverse));
    });
}

/* Cholesky factors and their inverses, by halves, so that nearly all of the work is matrix
   products.

   With a = [a11 a12; . a22]: c12 = x11^H a12, c22 is the factor of a22 - c12^H c12, and the inverse
   x has the corner -x11 c12 x22. */
#include "cuda/primitives.h"
#include "dense/blas.h"

static pgl_matrix block_of(pgl_matrix a, int64_t row, int64_t col, int64_t rows, int64_t cols) {
    return pgl_rows(pgl_cols(a, col, cols), row, rows);
}

/* x is zero at the start. a12 is read as a21^H, which then serves as a buffer. */
static pgl_status factor(pgl_call *call, pgl_matrix a, pgl_matrix x) {
    if (a.cols <= PGL_CUDA_SMALL_CHOLESKY) {
        return pgl_cuda_small_cholesky(call, a, x);
    }
    int64_t first = 32 * pgl_ceil_div(a.cols, 64);
    int64_t second = a.cols - first;
    pgl_matrix a12 = block_of(a, 0, first, first, second);
    pgl_matrix a22 = block_of(a, first, first, second, second);
    pgl_matrix x11 = block_of(x, 0, 0, first, first);
    pgl_matrix x12 = block_of(x, 0, first, first, second);
    pgl_matrix x22 = block_of(x, first, first, second, second);
    pgl_matrix a21 = block_of(a, first, 0, second, first);
    PGL_TRY(factor(call, block_of(a, 0, 0, first, first), x11));
    PGL_TRY(pgl_blas_multiply(call, a12, pgl_adjoint(x11), pgl_adjoint(a21), PGL_SET));
    PGL_TRY(pgl_blas_multiply(call, a22, pgl_adjoint(a12), a12, PGL_SUBTRACT));
    PGL_TRY(factor(call, a22, x22));
    PGL_TRY(pgl_blas_multiply(call, pgl_transpose(a21), x11, a12, PGL_SET));
    return pgl_blas_multiply(call, x12, pgl_transpose(a21), x22, PGL_SUBTRACT);
}

pgl_status pgl_cuda_cholesky(pgl_call *call, pgl_matrix a, pgl_matrix inverse) {
    bool small = a.cols <= PGL_CUDA_SMALL_CHOLESKY;
    PGL_TRY(small ? PGL_OK : pgl_cuda_fill(call, inverse, 0));
    PGL_TRY(factor(call, a, inverse));
    return small ? PGL_OK : pgl_cuda_keep_upper(call, a);
}

/* y = a x or a^T x, for sparse a and dense x.

   Back ends take packed row-major operands only. Others are staged, as many columns at a time as
   the workspace allows. */
#include "core/arena.h"
#include "sparse/sparse.h"

static bool is_ready(pgl_matrix a) {
    return !a.conj && (a.cols == 1 || a.col_stride == 1) &&
           (a.rows == 1 || a.row_stride == a.cols) && (uintptr_t)a.data % PGL_SPARSE_ALIGNMENT == 0;
}

static pgl_status stage(pgl_call *call, pgl_matrix a, pgl_matrix *ready) {
    if (is_ready(a)) {
        *ready = pgl_packed(a.data, a.dtype, 1, a.rows, a.cols, PGL_ROW_MAJOR);
        return PGL_OK;
    }
    return pgl_new_matrix(call, a.dtype, 1, a.rows, a.cols, PGL_ROW_MAJOR, ready);
}

static pgl_status multiply_columns(pgl_call *call, pgl_matrix y, const pgl_csr *a, bool transpose,
                                   pgl_matrix x) {
    pgl_matrix x_ready;
    pgl_matrix y_ready;
    PGL_TRY(stage(call, x, &x_ready));
    PGL_TRY(stage(call, y, &y_ready));
    if (x_ready.data != x.data) {
        PGL_TRY(pgl_copy(call, x_ready, x));
    }
    PGL_TRY(call->backend->csr_multiply(call, y_ready, a, transpose, x_ready));
    return y_ready.data == y.data ? PGL_OK : pgl_copy(call, y, y_ready);
}

pgl_status pgl_dense_product(pgl_call *call, pgl_matrix y, pgl_csr a, bool transpose,
                             pgl_matrix x) {
    if (a.nnz == 0 || pgl_elements(y) == 0) {
        return call->backend->fill(call, y, 0);
    }
    int64_t most = x.cols;
    int64_t first = 0;
    while (first < x.cols) {
        int64_t width = pgl_min(most, x.cols - first);
        pgl_mark mark = call->arena;
        pgl_status status = multiply_columns(call, pgl_cols(y, first, width), &a, transpose,
                                             pgl_cols(x, first, width));
        pgl_release(call, mark);
        if (status == PGL_DECLINED) {
            PGL_TRY(pgl_make_canonical(call, &a, transpose));
            transpose = false;
        } else if (status == PGL_NO_MEMORY && width > 1) {
            most = width / 2;
        } else {
            PGL_TRY(status);
            first += width;
        }
        PGL_TRY(pgl_poll(call));
    }
    return PGL_OK;
}

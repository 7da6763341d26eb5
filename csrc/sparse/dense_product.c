/* y = a x or a^T x, for sparse a and dense x.

   Back ends take packed row-major operands only. Others are staged, as many columns at a time as
   the workspace allows. A foreign structure is checked by the product itself, and inspected only to
   find out what was wrong. */
#include "core/arena.h"
#include "sparse/sparse.h"

pgl_status pgl_stage_dense_operand(pgl_call *call, pgl_matrix a, pgl_matrix *ready) {
    bool aligned = a.cols == 1 || (uintptr_t)a.data % PGL_SPARSE_ALIGNMENT == 0;
    if (pgl_is_packed_by_rows(a) && aligned) {
        *ready = pgl_packed(a.data, a.dtype, 1, a.rows, a.cols, PGL_ROW_MAJOR);
        return PGL_OK;
    }
    return pgl_new_matrix(call, a.dtype, 1, a.rows, a.cols, PGL_ROW_MAJOR, ready);
}

pgl_status pgl_pack_dense_operand(pgl_call *call, pgl_matrix a, pgl_matrix *ready) {
    PGL_TRY(pgl_stage_dense_operand(call, a, ready));
    return ready->data == a.data ? PGL_OK : pgl_copy(call, *ready, a);
}

static pgl_status multiply_columns(pgl_call *call, pgl_matrix y, const pgl_csr_product *product,
                                   pgl_matrix x) {
    pgl_matrix x_ready;
    pgl_matrix y_ready;
    PGL_TRY(pgl_pack_dense_operand(call, x, &x_ready));
    PGL_TRY(pgl_stage_dense_operand(call, y, &y_ready));
    PGL_TRY(call->backend->csr_multiply(call, y_ready, product, x_ready));
    return y_ready.data == y.data ? PGL_OK : pgl_copy(call, y, y_ready);
}

/* Checks the matrix, and makes it one that needs no transposing. */
static pgl_status put_in_order(pgl_call *call, const pgl_operand *operand,
                               pgl_csr_product *product) {
    PGL_TRY(pgl_refuse_building(call));
    PGL_TRY(pgl_check_structure(call, operand, &product->a));
    PGL_TRY(pgl_make_canonical(call, &product->a, product->transpose));
    *product = (pgl_csr_product){.a = product->a, .checked = true};
    return PGL_OK;
}

pgl_status pgl_dense_product(pgl_call *call, pgl_matrix y, const pgl_operand *operand,
                             bool transpose, pgl_matrix x) {
    pgl_csr_product product = {.transpose = transpose != (operand->format == PGL_CSC),
                               .checked = operand->is_ours,
                               .sources = operand->sources,
                               .plan = operand->plan};
    PGL_TRY(pgl_describe(call, operand, y.dtype, &product.a));
    if (product.a.nnz == 0 || x.rows == 0 || pgl_elements(y) == 0) {
        PGL_TRY(pgl_check_structure(call, operand, &product.a));
        return call->backend->fill(call, y, 0);
    }
    if (operand->format == PGL_COO) {
        PGL_TRY(put_in_order(call, operand, &product));
    }
    int64_t most = PGL_MOST_DENSE_COLUMNS;
    int64_t first = 0;
    while (first < x.cols) {
        int64_t width = pgl_min(most, x.cols - first);
        pgl_mark mark = call->arena;
        pgl_status status =
            multiply_columns(call, pgl_cols(y, first, width), &product, pgl_cols(x, first, width));
        pgl_release(call, mark);
        if (status == PGL_BAD_VALUE) {
            PGL_TRY(pgl_check_structure(call, operand, &product.a));
            return PGL_FAIL(call, PGL_RUNTIME_ERROR, "%s changed during the product",
                            operand->name);
        }
        if (status == PGL_DECLINED) {
            PGL_TRY(put_in_order(call, operand, &product));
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

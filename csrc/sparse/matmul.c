/* Checks shapes, and reduces every mix of formats to products of CSR matrices. A CSC matrix is the
   CSR of its transpose, and (a b)^T = b^T a^T. */
#include <inttypes.h>

#include "sparse/sparse.h"

typedef struct {
    int ndim;
    int64_t sides[2];
} operand_shape;

static pgl_status read_shape(pgl_call *call, const pgl_operand *operand, operand_shape *shape) {
    const pgl_array *dense = &operand->data;
    if (operand->format != PGL_DENSE) {
        *shape = (operand_shape){2, {operand->rows, operand->cols}};
    } else if (dense->ndim == 1 || dense->ndim == 2) {
        *shape = (operand_shape){dense->ndim, {dense->shape[0], dense->shape[dense->ndim - 1]}};
    } else {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "%s has shape %s, but next to a sparse matrix it must be a vector or a "
                        "matrix; reshape it",
                        operand->name, pgl_tuple_text(dense->shape, dense->ndim).text);
    }
    if (pgl_min(shape->sides[0], shape->sides[1]) < 0) {
        return PGL_FAIL(call, PGL_BAD_VALUE, "%s has shape %s; no extent may be negative",
                        operand->name, pgl_tuple_text(shape->sides, 2).text);
    }
    return pgl_check_side(call, operand->name, pgl_max(shape->sides[0], shape->sides[1]));
}

static pgl_status read_canonical(pgl_call *call, const pgl_operand *operand, pgl_dtype dtype,
                                 bool by_columns, pgl_csr *csr) {
    PGL_TRY(pgl_describe(call, operand, dtype, PGL_SPARSE_ALIGNMENT, csr));
    PGL_TRY(pgl_check_structure(call, operand, csr));
    return pgl_make_canonical(call, csr, by_columns != (operand->format == PGL_CSC));
}

static pgl_status sparse_by_sparse(pgl_call *call, const pgl_operand *a, const pgl_operand *b,
                                   pgl_dtype dtype) {
    PGL_TRY(pgl_refuse_building(call));
    bool by_columns = a->format == PGL_CSC;
    pgl_csr left;
    pgl_csr right;
    PGL_TRY(read_canonical(call, a, dtype, by_columns, &left));
    PGL_TRY(read_canonical(call, b, dtype, by_columns, &right));
    PGL_TRY(pgl_sparse_product(call, by_columns ? right : left, by_columns ? left : right,
                               a->is_ours ? PGL_I32 : left.index_type));
    return a->is_ours ? call->backend->wait(call) : PGL_OK;
}

static pgl_status with_dense(pgl_call *call, const pgl_operand *sparse, const pgl_array *dense,
                             bool dense_on_left, pgl_dtype dtype) {
    pgl_array result = *dense;
    result.name = "the product";
    result.dtype = dtype;
    result.shape[dense_on_left ? dense->ndim - 1 : 0] = dense_on_left ? sparse->cols : sparse->rows;
    PGL_TRY(pgl_new_result(call, PGL_RESULT_DATA, &result, "free some memory"));

    pgl_matrix x;
    pgl_matrix y;
    PGL_TRY(pgl_read_as_stack(call, dense, dense->ndim, dtype, &x));
    PGL_TRY(pgl_view_as_stack(call, &result, dense->ndim, &y));
    if (dense_on_left || dense->ndim == 1) {
        x = pgl_transpose(x);
        y = pgl_transpose(y);
    }
    return pgl_dense_product(call, y, sparse, dense_on_left, x);
}

pgl_status pgl_matmul(pgl_call *call, const pgl_operand *a, const pgl_operand *b) {
    operand_shape left;
    operand_shape right;
    PGL_TRY(read_shape(call, a, &left));
    PGL_TRY(read_shape(call, b, &right));
    if (left.sides[1] != right.sides[0]) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "a has shape %s and b has shape %s, but the inner sizes, %" PRId64
                        " and %" PRId64 ", must be equal",
                        pgl_tuple_text(left.sides, left.ndim).text,
                        pgl_tuple_text(right.sides, right.ndim).text, left.sides[1],
                        right.sides[0]);
    }
    pgl_dtype dtype = pgl_promote(a->data.dtype, b->data.dtype);
    if (a->format == PGL_DENSE) {
        return with_dense(call, b, &a->data, true, dtype);
    }
    return b->format == PGL_DENSE ? with_dense(call, a, &b->data, false, dtype)
                                  : sparse_by_sparse(call, a, b, dtype);
}

/* Checks shapes, and reduces every mix of formats to products of CSR matrices. A CSC matrix is the
   CSR of its transpose, and (a b)^T = b^T a^T. */
#include "sparse/matmul.h"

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

static pgl_status sparse_by_sparse(pgl_call *call, const pgl_operand *a, const pgl_operand *b,
                                   pgl_dtype dtype) {
    pgl_csr stored_a;
    pgl_csr stored_b;
    PGL_TRY(pgl_read_csr(call, a, dtype, &stored_a));
    PGL_TRY(pgl_read_csr(call, b, dtype, &stored_b));
    PGL_TRY(pgl_make_canonical(call, &stored_a, false));
    PGL_TRY(pgl_make_canonical(call, &stored_b, a->format != b->format));
    return a->format == PGL_CSR ? pgl_sparse_product(call, stored_a, stored_b, stored_a.index_type)
                                : pgl_sparse_product(call, stored_b, stored_a, stored_a.index_type);
}

static pgl_status with_dense(pgl_call *call, const pgl_operand *sparse, const pgl_array *dense,
                             bool dense_on_left, pgl_dtype dtype) {
    pgl_csr stored;
    PGL_TRY(pgl_read_csr(call, sparse, dtype, &stored));
    pgl_array result = *dense;
    result.name = "the product";
    result.dtype = dtype;
    result.shape[dense_on_left ? dense->ndim - 1 : 0] = dense_on_left ? sparse->cols : sparse->rows;
    PGL_TRY(pgl_new_result(call, PGL_PRODUCT_DATA, &result, "free some memory"));

    pgl_matrix x;
    pgl_matrix y;
    PGL_TRY(pgl_read_as_stack(call, dense, dense->ndim, dtype, &x));
    PGL_TRY(pgl_view_as_stack(call, &result, dense->ndim, &y));
    if (dense_on_left || dense->ndim == 1) {
        x = pgl_transpose(x);
        y = pgl_transpose(y);
    }
    return pgl_dense_product(call, y, stored, (sparse->format == PGL_CSC) != dense_on_left, x);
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
    PGL_TRY(pgl_refuse_capture(call, "checking a sparse matrix waits for the GPU, so multiply "
                                     "outside the capture"));
    pgl_dtype dtype = pgl_promote(a->data.dtype, b->data.dtype);
    if (a->format == PGL_DENSE) {
        return with_dense(call, b, &a->data, true, dtype);
    }
    return b->format == PGL_DENSE ? with_dense(call, a, &b->data, false, dtype)
                                  : sparse_by_sparse(call, a, b, dtype);
}

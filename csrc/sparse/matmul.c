/* Checks shapes, and reduces every mix of formats to products of CSR matrices. A CSC matrix is the
   CSR of its transpose, and (a b)^T = b^T a^T. */
#include <inttypes.h>

#include "core/arena.h"
#include "sparse/products.h"

pgl_status pgl_read_shape(pgl_call *call, const pgl_operand *operand, pgl_shape *shape) {
    const pgl_array *dense = &operand->data;
    if (operand->format != PGL_DENSE) {
        *shape = (pgl_shape){2, {operand->rows, operand->cols}};
    } else if (dense->ndim == 1 || dense->ndim == 2) {
        *shape = (pgl_shape){dense->ndim, {dense->shape[0], dense->shape[dense->ndim - 1]}};
    } else {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "%s has shape %s, but here it must be a vector or a matrix; reshape it",
                        operand->name, pgl_tuple_text(dense->shape, dense->ndim).text);
    }
    if (pgl_min(shape->sides[0], shape->sides[1]) < 0) {
        return PGL_FAIL(call, PGL_BAD_VALUE, "%s has shape %s; no extent may be negative",
                        operand->name, pgl_tuple_text(shape->sides, 2).text);
    }
    return pgl_check_side(call, operand->name, pgl_max(shape->sides[0], shape->sides[1]));
}

pgl_status pgl_read_matrix_shape(pgl_call *call, const pgl_operand *a, pgl_shape *shape) {
    if (a->format == PGL_DENSE && a->data.ndim != 2) {
        return PGL_FAIL(call, PGL_BAD_VALUE, "a has shape %s, but it must be one matrix",
                        pgl_tuple_text(a->data.shape, a->data.ndim).text);
    }
    return pgl_read_shape(call, a, shape);
}

pgl_status pgl_product_shape(pgl_call *call, const pgl_operand *a, const pgl_operand *b,
                             pgl_shape *shape) {
    pgl_shape left;
    pgl_shape right;
    PGL_TRY(pgl_read_shape(call, a, &left));
    PGL_TRY(pgl_read_shape(call, b, &right));
    if (left.sides[1] != right.sides[0]) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "a has shape %s and b has shape %s, but the inner sizes, %" PRId64
                        " and %" PRId64 ", must be equal",
                        pgl_tuple_text(left.sides, left.ndim).text,
                        pgl_tuple_text(right.sides, right.ndim).text, left.sides[1],
                        right.sides[0]);
    }
    *shape = (pgl_shape){left.ndim + right.ndim - 2,
                         {left.ndim == 1 ? right.sides[1] : left.sides[0],
                          right.ndim == 1 ? left.sides[0] : right.sides[1]}};
    return PGL_OK;
}

pgl_status pgl_read_product(pgl_call *call, const pgl_operand *a, const pgl_operand *b,
                            pgl_dtype dtype, bool by_columns, pgl_spgemm *product) {
    *product = (pgl_spgemm){0};
    PGL_TRY(pgl_read_canonical(call, a, dtype, by_columns, by_columns ? &product->b : &product->a));
    return pgl_read_canonical(call, b, dtype, by_columns, by_columns ? &product->a : &product->b);
}

pgl_dtype pgl_result_index_type(const pgl_operand *first) {
    return first->is_ours ? PGL_I32 : pgl_foreign_index_type(first);
}

/* Most operands are in order, so the product checks them itself, without a wait of its own. */
static pgl_status as_they_are(pgl_call *call, pgl_csr *c, const pgl_operand *a,
                              const pgl_operand *b, pgl_dtype dtype) {
    if (a->format != b->format || a->format == PGL_COO) {
        return PGL_DECLINED;
    }
    PGL_TRY(pgl_refuse_building(call));
    bool by_columns = a->format == PGL_CSC;
    pgl_spgemm product = {0};
    PGL_TRY(pgl_describe(call, a, dtype, by_columns ? &product.b : &product.a));
    PGL_TRY(pgl_describe(call, b, dtype, by_columns ? &product.a : &product.b));
    return pgl_sparse_product(call, c, product, pgl_place_matrix);
}

static pgl_status sparse_by_sparse(pgl_call *call, const pgl_operand *a, const pgl_operand *b,
                                   pgl_dtype dtype) {
    pgl_csr c = {.index_type = pgl_result_index_type(a)};
    pgl_mark mark = call->arena;
    pgl_status status = as_they_are(call, &c, a, b, dtype);
    if (status == PGL_DECLINED) {
        pgl_release(call, mark);
        pgl_spgemm product;
        PGL_TRY(pgl_read_product(call, a, b, dtype, a->format == PGL_CSC, &product));
        status = pgl_sparse_product(call, &c, product, pgl_place_matrix);
    }
    PGL_TRY(status);
    return pgl_finish_result(call, a);
}

pgl_status pgl_new_dense_result(pgl_call *call, int slot, const char *name, pgl_shape shape,
                                pgl_dtype dtype, pgl_matrix *y) {
    pgl_array result = {.name = name,
                        .dtype = dtype,
                        .ndim = shape.ndim,
                        .shape = {shape.sides[0], shape.sides[1]}};
    PGL_TRY(pgl_new_result(call, slot, &result, "free some memory"));
    return pgl_view_as_stack(call, &result, shape.ndim, y);
}

pgl_status pgl_multiply_into(pgl_call *call, pgl_matrix y, const pgl_operand *a,
                             const pgl_operand *b) {
    bool dense_on_left = a->format == PGL_DENSE;
    if (!dense_on_left && b->format != PGL_DENSE) {
        bool by_columns = a->format == PGL_CSC;
        pgl_spgemm product;
        PGL_TRY(pgl_read_product(call, a, b, y.dtype, by_columns, &product));
        return pgl_product_as_dense(call, by_columns ? pgl_transpose(y) : y, &product);
    }
    const pgl_array *dense = dense_on_left ? &a->data : &b->data;
    pgl_matrix x;
    PGL_TRY(pgl_read_as_stack(call, dense, dense->ndim, y.dtype, &x));
    if (dense_on_left || dense->ndim == 1) {
        x = pgl_transpose(x);
        y = pgl_transpose(y);
    }
    return pgl_dense_product(call, y, dense_on_left ? b : a, dense_on_left, x);
}

pgl_status pgl_matmul(pgl_call *call, const pgl_operand *a, const pgl_operand *b) {
    pgl_shape shape;
    PGL_TRY(pgl_product_shape(call, a, b, &shape));
    pgl_dtype dtype = pgl_promote(a->data.dtype, b->data.dtype);
    if (a->format != PGL_DENSE && b->format != PGL_DENSE) {
        return sparse_by_sparse(call, a, b, dtype);
    }
    pgl_matrix y;
    PGL_TRY(pgl_new_dense_result(call, PGL_RESULT_DATA, "the result", shape, dtype, &y));
    return pgl_multiply_into(call, y, a, b);
}

/* beta c + alpha a b.

   A sparse result is the single product [alpha a, beta I] [b; c]. So a b is never stored, and the
   scratch is a copy of the operands. */
#include <inttypes.h>

#include "core/arena.h"
#include "sparse/products.h"

static bool is_zero(pgl_number number) {
    return number.re == 0 && number.im == 0;
}

static pgl_status widen_left(pgl_call *call, pgl_csr *a, pgl_number alpha, pgl_number beta) {
    pgl_csr scaled = *a;
    a->cols += a->rows;
    a->nnz += a->rows;
    PGL_TRY(pgl_place_in_arena(call, a));
    pgl_mark mark = call->arena;
    int64_t inner = scaled.cols;
    scaled.cols = a->cols;
    pgl_csr diagonal = scaled;
    PGL_TRY(pgl_new_unit_rows(call, &diagonal, true, inner));
    PGL_TRY(pgl_scale(call, diagonal.values, diagonal.dtype, diagonal.nnz, beta));
    PGL_TRY(pgl_copy_values(call, &scaled, false));
    PGL_TRY(pgl_scale(call, scaled.values, scaled.dtype, scaled.nnz, alpha));
    PGL_TRY(call->backend->csr_add(call, a, &scaled, &diagonal, false, pgl_keep_place));
    pgl_release(call, mark);
    return PGL_OK;
}

static pgl_status lengthen_right(pgl_call *call, pgl_csr *b, const pgl_csr *c) {
    pgl_csr upper = *b;
    b->rows += c->rows;
    b->nnz += c->nnz;
    PGL_TRY(pgl_place_in_arena(call, b));
    b->rows = 0;
    b->nnz = 0;
    PGL_TRY(pgl_append_rows(call, b, &upper));
    return pgl_append_rows(call, b, c);
}

pgl_status pgl_append_summand(pgl_call *call, pgl_spgemm *product, pgl_number alpha, pgl_csr c,
                              pgl_number beta) {
    if ((int64_t)product->a.cols + c.rows > INT32_MAX) {
        return PGL_FAIL(call, PGL_OVERFLOW,
                        "the inner size, %" PRId32 ", and the outer, %" PRId32 ", are together "
                        "limited to 2**31 - 1; add c to the product in a step of its own",
                        product->a.cols, c.rows);
    }
    PGL_TRY(widen_left(call, &product->a, alpha, beta));
    return lengthen_right(call, &product->b, &c);
}

static pgl_status sparse_result(pgl_call *call, const pgl_addmm_request *job, pgl_dtype dtype) {
    bool by_columns = job->c->format == PGL_CSC;
    pgl_spgemm product;
    PGL_TRY(pgl_read_product(call, job->a, job->b, dtype, by_columns, &product));
    if (!is_zero(job->beta)) {
        pgl_csr c;
        PGL_TRY(pgl_read_canonical(call, job->c, dtype, by_columns, &c));
        PGL_TRY(pgl_append_summand(call, &product, job->alpha, c, job->beta));
    }
    pgl_csr result = {.index_type = pgl_result_index_type(job->c)};
    PGL_TRY(pgl_sparse_product(call, &result, product, pgl_place_matrix));
    if (is_zero(job->beta)) {
        PGL_TRY(pgl_scale(call, result.values, dtype, result.nnz, job->alpha));
    }
    return pgl_finish_result(call, job->c);
}

/* y += beta c, where c may lack an axis or have length 1 along it. */
static pgl_status add_dense(pgl_call *call, pgl_matrix y, const pgl_array *c, pgl_number beta) {
    pgl_array copy;
    pgl_array source = *c;
    if (c->ndim == 0) {
        source = pgl_vector(c->name, c->data, c->dtype, 1);
        source.conj = c->conj;
    }
    if (beta.re != 1 || beta.im != 0) {
        PGL_TRY(pgl_new_array_like(call, &source, y.dtype, &copy));
        PGL_TRY(call->backend->repack(call, &copy, &source));
        PGL_TRY(pgl_scale(call, copy.data, y.dtype, pgl_array_size(&copy), beta));
        source = copy;
    }
    pgl_matrix summand;
    PGL_TRY(pgl_read_as_stack(call, &source, source.ndim, y.dtype, &summand));
    summand.row_stride = summand.rows == y.rows ? summand.row_stride : 0;
    summand.col_stride = summand.cols == y.cols ? summand.col_stride : 0;
    summand.rows = y.rows;
    summand.cols = y.cols;
    return call->backend->copy(call, y, summand, (pgl_copy_options){.add = true});
}

static pgl_status dense_result(pgl_call *call, const pgl_addmm_request *job, pgl_shape shape,
                               pgl_dtype dtype) {
    pgl_matrix y;
    PGL_TRY(pgl_new_dense_result(call, PGL_RESULT_DATA, "the result", shape, dtype, &y));
    if (job->b) {
        PGL_TRY(pgl_multiply_into(call, y, job->a, job->b));
    } else {
        pgl_matrix product;
        PGL_TRY(pgl_read_as_stack(call, &job->a->data, shape.ndim, dtype, &product));
        PGL_TRY(pgl_copy(call, y, product));
    }
    PGL_TRY(pgl_scale(call, y.data, dtype, pgl_elements(y), job->alpha));
    return is_zero(job->beta) ? PGL_OK : add_dense(call, y, &job->c->data, job->beta);
}

static pgl_status check_summand(pgl_call *call, const pgl_operand *c, pgl_shape shape) {
    bool dense = c->format == PGL_DENSE;
    int ndim = dense ? c->data.ndim : 2;
    const int64_t *sides = dense ? c->data.shape : (const int64_t[]){c->rows, c->cols};
    bool fits = ndim <= shape.ndim;
    for (int axis = 0; fits && axis < ndim; axis++) {
        fits = sides[axis] == shape.sides[shape.ndim - ndim + axis] || (dense && sides[axis] == 1);
    }
    if (!fits) {
        return PGL_FAIL(call, PGL_BAD_VALUE, "c has shape %s, but a @ b has shape %s; they must %s",
                        pgl_tuple_text(sides, ndim).text,
                        pgl_tuple_text(shape.sides, shape.ndim).text,
                        dense ? "be equal, or c broadcast to it" : "be equal");
    }
    return PGL_OK;
}

pgl_status pgl_addmm(pgl_call *call, const pgl_addmm_request *job) {
    pgl_shape shape;
    PGL_TRY(job->b ? pgl_product_shape(call, job->a, job->b, &shape)
                   : pgl_read_shape(call, job->a, &shape));
    PGL_TRY(check_summand(call, job->c, shape));
    pgl_dtype dtype = pgl_promote(job->c->data.dtype, job->a->data.dtype);
    dtype = pgl_promote(dtype, job->b ? job->b->data.dtype : dtype);
    dtype = pgl_promote(dtype, job->complex_factors ? PGL_C64 : dtype);
    if (job->c->format == PGL_DENSE) {
        return dense_result(call, job, shape, dtype);
    }
    assert(job->b);
    return sparse_result(call, job, dtype);
}

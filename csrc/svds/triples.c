/* Right vectors straight from the Gram matrix, and triples from any right vectors.

   Forming t^H t squares the condition. The SVD of t v repairs that within the span of v, and the
   residuals, which come from products of their own, show whether the span was good enough. */
#include "core/arena.h"
#include "dense/products.h"
#include "dense/reduce.h"
#include "dense/vectors.h"
#include "svd/routes.h"
#include "svds/search.h"

#define COLUMNS_AT_ONCE 64

/* From products with the columns of the identity. */
static pgl_status gram_by_products(pgl_call *call, const pgl_operator *t, pgl_matrix *g) {
    int64_t n = t->cols;
    int64_t most = t->frugal ? 8 : COLUMNS_AT_ONCE;
    PGL_TRY(pgl_new_matrix(call, pgl_wide_type(t->dtype), 1, n, n, PGL_COLUMN_MAJOR, g));
    for (int64_t first = 0; first < n; first += most) {
        pgl_mark mark = call->arena;
        pgl_matrix block;
        pgl_matrix image;
        PGL_TRY(pgl_new_block(call, t, n, pgl_min(most, n - first), &block));
        PGL_TRY(pgl_new_block(call, t, t->rows, block.cols, &image));
        PGL_TRY(call->backend->fill(call, block, 0));
        PGL_TRY(call->backend->fill(call, pgl_diagonal(pgl_rows(block, first, block.cols)), 1));
        PGL_TRY(pgl_apply(call, t, image, block));
        PGL_TRY(pgl_apply_adjoint(call, t, block, image));
        PGL_TRY(pgl_copy(call, pgl_cols(*g, first, block.cols), block));
        pgl_release(call, mark);
        call->progress = (double)first / (double)n;
    }
    return PGL_OK;
}

pgl_status pgl_search_by_gram(pgl_call *call, const pgl_search *search) {
    pgl_record_step(call, PGL_STEP_TOP_OF_GRAM);
    const pgl_operator *t = search->t;
    pgl_eigen_job job = {.vectors = search->v.cols, .scaled = true};
    pgl_matrix vectors;
    PGL_TRY((t->storage->gram ? t->storage->gram : gram_by_products)(call, t, &job.g));
    PGL_TRY(pgl_new_matrix(call, job.g.dtype, 1, t->cols, t->cols, PGL_COLUMN_MAJOR, &vectors));
    PGL_TRY(pgl_new_column_values(call, vectors, &job.values));
    pgl_status status = pgl_eigenpairs(call, &job, vectors);
    PGL_TRY(status == PGL_DECLINED ? PGL_NO_CONVERGENCE : status);
    return pgl_copy(call, search->v, pgl_cols(vectors, 0, job.vectors));
}

/* The lengths of t^H u - v diag(values). */
static pgl_status measure_residuals(pgl_call *call, const pgl_search *search, pgl_matrix u,
                                    const double *values, double *residuals) {
    pgl_matrix v = search->v;
    pgl_matrix misses;
    PGL_TRY(pgl_new_block(call, search->t, v.rows, v.cols, &misses));
    for (int64_t col = 0; col < v.cols; col++) {
        residuals[col] = -values[col];
    }
    PGL_TRY(pgl_apply_adjoint(call, search->t, misses, u));
    PGL_TRY(pgl_add_scaled_columns(call, misses, v, residuals));
    return pgl_fetch_totals(call, residuals, misses, PGL_LENGTH);
}

pgl_status pgl_form_triples(pgl_call *call, const pgl_search *search, pgl_matrix u, double *values,
                            double *residuals) {
    const pgl_operator *t = search->t;
    pgl_matrix v = search->v;
    pgl_matrix image;
    pgl_matrix left = u;
    pgl_matrix rotation;
    PGL_TRY(pgl_polish(call, v));
    PGL_TRY(pgl_new_block(call, t, t->rows, v.cols, &image));
    PGL_TRY(u.dtype == t->dtype ? PGL_OK : pgl_new_block(call, t, t->rows, v.cols, &left));
    PGL_TRY(pgl_apply(call, t, image, v));
    PGL_TRY(pgl_factor_block(call, image, left, values, &rotation));
    PGL_TRY(left.data == u.data ? PGL_OK : pgl_copy(call, u, left));
    PGL_TRY(pgl_multiply(call, v, v, rotation, PGL_IN_DOUBLE));
    if (!pgl_is_packed_by_rows(left)) {
        PGL_TRY(pgl_copy(call, image, left));
        left = image;
    }
    return measure_residuals(call, search, left, values, residuals);
}

#include "svds/operator.h"

#include "core/arena.h"
#include "dense/products.h"
#include "dense/vectors.h"
#include "sparse/sparse.h"
#include "svd/routes.h"

/* A shift is rounded, so a second one may be needed, and a third to bring a constant to zero. */
#define MOST_SHIFTS 3

static pgl_status describe(pgl_call *call, const pgl_operand *a, pgl_operator *t,
                           pgl_matrix *entries) {
    pgl_dtype dtype = pgl_working_type(a->data.dtype);
    if (a->format == PGL_DENSE) {
        PGL_TRY(pgl_read_as_stack(call, &a->data, 2, dtype, entries));
        *t = (pgl_operator){.storage = &pgl_dense_storage,
                            .a_rows = entries->rows,
                            .a_cols = entries->cols,
                            .stores_transpose = entries->rows < entries->cols};
        t->dense = t->stores_transpose ? pgl_transpose(*entries) : *entries;
        return PGL_OK;
    }
    *t = (pgl_operator){.storage = &pgl_sparse_storage,
                        .a_rows = a->rows,
                        .a_cols = a->cols,
                        .stores_transpose = a->format == PGL_CSC};
    PGL_TRY(pgl_read_canonical(call, a, dtype, t->stores_transpose, &t->csr));
    *entries = pgl_packed(t->csr.values, dtype, 1, 0, 1, PGL_ROW_MAJOR);
    return PGL_OK;
}

static pgl_status find_largest(pgl_call *call, const pgl_operator *t, pgl_matrix entries,
                               double *largest) {
    if (t->storage == &pgl_dense_storage) {
        return call->backend->max_abs(call, largest, entries);
    }
    for (int64_t first = 0; first < t->csr.nnz; first += INT32_MAX) {
        double found = 0;
        PGL_TRY(call->backend->max_abs(
            call, &found, pgl_rows(entries, first, pgl_min(INT32_MAX, t->csr.nnz - first))));
        *largest = pgl_larger(*largest, found);
    }
    return PGL_OK;
}

pgl_status pgl_open_operator(pgl_call *call, const pgl_operand *a, pgl_operator *t) {
    pgl_matrix entries;
    double largest = 0;
    PGL_TRY(describe(call, a, t, &entries));
    PGL_TRY(find_largest(call, t, entries, &largest));
    if (!isfinite(largest)) {
        return PGL_FAIL(call, PGL_NOT_FINITE,
                        "a is not finite: it holds NaN or infinity; remove them");
    }
    t->rows = pgl_max(t->a_rows, t->a_cols);
    t->cols = pgl_min(t->a_rows, t->a_cols);
    /* Squares of singular values must fit the type, and their own squares a double. */
    double range = pgl_is_single(entries.dtype) ? 1e7 : 1e40;
    t->scale = largest < range && largest > 1 / range ? 1 : pgl_unit_scale(largest);
    return PGL_OK;
}

pgl_status pgl_new_block(pgl_call *call, const pgl_operator *t, int64_t rows, int64_t cols,
                         pgl_matrix *block) {
    return pgl_new_matrix(call, t->dtype, 1, rows, cols, PGL_ROW_MAJOR, block);
}

static pgl_status prepare_storage(pgl_call *call, pgl_operator *t) {
    return t->storage->prepare ? t->storage->prepare(call, t) : PGL_OK;
}

/* Leaves the means of the shifted matrix in t->means, and their parts in `host`. */
static pgl_status measure(pgl_call *call, pgl_operator *t, double *host) {
    int64_t parts = pgl_real_width(t->means);
    t->squares = 0;
    PGL_TRY(call->backend->fill(call, t->means, 0));
    PGL_TRY(t->storage->measure(call, t, t->means, &t->squares));
    PGL_TRY(pgl_scale(call, t->means.data, t->means.dtype, t->a_cols,
                      (pgl_number){1 / (double)t->a_rows, 0}));
    PGL_TRY(call->backend->download(call, host, t->means.data, parts * (int64_t)sizeof *host));
    double of_means = 0;
    for (int64_t i = 0; i < parts; i++) {
        of_means += host[i] * host[i] * (double)t->a_rows;
    }
    t->rest_norm = sqrt(of_means);
    t->squares = pgl_larger(0, t->squares - of_means);
    return PGL_OK;
}

/* Single precision is judged once the largest value is known, since it has double to fall back on.
   Double precision is judged now, by the least that this value can be. */
static bool would_cancel(const pgl_operator *t, double tolerance) {
    double least_value = sqrt(t->squares / (double)t->cols);
    return t->rest_norm > 4 * sqrt(t->squares) ||
           (!pgl_is_single(t->dtype) && pgl_centering_error(t) > tolerance * least_value);
}

/* Subtracts the host's means from the shift. Declines if that leaves out every column. */
static pgl_status move_into_shift(pgl_call *call, pgl_operator *t, double *host) {
    int64_t parts = pgl_real_width(t->means);
    PGL_TRY(t->storage->limit_shift ? t->storage->limit_shift(call, t, host) : PGL_OK);
    bool any = false;
    for (int64_t i = 0; i < parts; i++) {
        host[i] = -host[i];
        any |= host[i] != 0;
    }
    if (!any) {
        return PGL_DECLINED;
    }
    pgl_record_step(call, PGL_STEP_SUBTRACT_MEANS);
    PGL_TRY(call->backend->upload(call, t->means.data, host, parts * (int64_t)sizeof *host));
    return PGL_OK;
}

static pgl_status center(pgl_call *call, pgl_operator *t, double tolerance) {
    pgl_dtype wide = pgl_wide_type(t->dtype);
    pgl_matrix shift;
    double *host = NULL;
    PGL_TRY(pgl_new_block(call, t, 1, t->a_cols, &shift));
    PGL_TRY(pgl_new_block(call, t, t->a_rows, 1, &t->ones));
    PGL_TRY(pgl_new_block(call, t, t->a_cols, 1, &t->rest));
    PGL_TRY(pgl_new_matrix(call, wide, 1, 1, t->a_cols, PGL_ROW_MAJOR, &t->means));
    PGL_TRY(pgl_host_scratch(call, t->a_cols, pgl_dtype_size(wide), (void *)&host));
    PGL_TRY(call->backend->fill(call, t->ones, 1));
    pgl_mark unprepared = call->arena;
    for (int shifts = 0;; shifts++) {
        PGL_TRY(prepare_storage(call, t));
        PGL_TRY(measure(call, t, host));
        bool settled = shifts == MOST_SHIFTS || !would_cancel(t, tolerance);
        pgl_status status = settled ? PGL_DECLINED : move_into_shift(call, t, host);
        if (status == PGL_DECLINED) {
            break;
        }
        PGL_TRY(status);
        PGL_TRY(call->backend->copy(call, shift, t->means, (pgl_copy_options){.add = shifts > 0}));
        t->shift = shift;
        pgl_release(call, unprepared);
    }
    PGL_TRY(pgl_copy(call, t->rest, pgl_transpose(t->means)));
    if (t->shift.data == NULL) {
        return PGL_OK;
    }
    return pgl_add_multiple(call, t->means, shift, -1);
}

pgl_status pgl_prepare_operator(pgl_call *call, pgl_operator *t, bool centered, double tolerance) {
    return centered ? center(call, t, tolerance) : prepare_storage(call, t);
}

/* to = t x or t^T x. */
static pgl_status multiply(pgl_call *call, const pgl_operator *t, pgl_matrix to, pgl_matrix x,
                           bool transpose) {
    bool by_transpose_of_a = transpose != (t->a_rows < t->a_cols);
    pgl_mark mark = call->arena;
    PGL_TRY(t->storage->multiply(call, t, to, x, by_transpose_of_a != t->stores_transpose));
    if (t->ones.data) {
        pgl_matrix inner = by_transpose_of_a ? t->ones : t->rest;
        pgl_matrix outer = by_transpose_of_a ? t->rest : t->ones;
        pgl_matrix weights;
        PGL_TRY(pgl_new_block(call, t, 1, x.cols, &weights));
        PGL_TRY(pgl_multiply_in_runs(call, weights, pgl_transpose(inner), x, PGL_SET));
        PGL_TRY(pgl_multiply_in_runs(call, to, outer, weights, PGL_SUBTRACT));
    }
    pgl_release(call, mark);
    return pgl_poll(call);
}

pgl_status pgl_apply(pgl_call *call, const pgl_operator *t, pgl_matrix to, pgl_matrix x) {
    return multiply(call, t, to, x, false);
}

static pgl_status conjugate(pgl_call *call, pgl_matrix a) {
    return pgl_is_complex(a.dtype) ? pgl_copy(call, a, pgl_conjugate(a)) : PGL_OK;
}

pgl_status pgl_apply_adjoint(pgl_call *call, const pgl_operator *t, pgl_matrix to, pgl_matrix x) {
    PGL_TRY(conjugate(call, x));
    PGL_TRY(multiply(call, t, to, x, true));
    PGL_TRY(conjugate(call, x));
    return conjugate(call, to);
}

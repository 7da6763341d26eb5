/* From a v = (q x) r, with r nearly diagonal, to the SVD.

   The off-diagonal parts of the leading rows of r are dropped for as long as that keeps the gate,
   and the trailing block gets an SVD of its own. The cut looks at the entries themselves, since a
   rule on the values alone fails on clusters. Each level resolves about the square of the range of
   the one before, so there are three or four at most. */
#include <math.h>
#include <stdlib.h>

#include "core/arena.h"
#include "dense/products.h"
#include "dense/vectors.h"
#include "svd/routes.h"

#define MAX_DEPTH 10

/* A stack is cut where its earliest matrix needs it, which may leave the others no further on. So
   from this depth, each goes by its own cut. */
#define SHARED_DEPTH 4

/* Up to this size and number, one Jacobi kernel is sooner done than the search for a cut. */
#define MOST_WHOLE_COLUMNS 24
#define MOST_WHOLE_MATRICES 64

/* The number of leading rows that count as diagonal; at least one. The sum of what is dropped
   bounds the residual, and each row of it bounds the error of the values. */
static int64_t find_cut(const pgl_svd_job *job, const double *diagonal, const double *off_diagonal,
                        double *norm) {
    int64_t n = job->a.cols;
    double largest = 0;
    double frobenius = 0;
    for (int64_t row = 0; row < n; row++) {
        largest = pgl_larger(largest, diagonal[row]);
        frobenius += diagonal[row] * diagonal[row];
    }
    *norm = pgl_larger(largest, job->outer_norm);
    double quarter_gate = pgl_gate(job->a.dtype, n) / 4;
    double most_in_all = quarter_gate * pgl_larger(sqrt(frobenius), job->outer_norm);
    double dropped = 0;
    for (int64_t row = 0; row < n; row++) {
        dropped += off_diagonal[row] * off_diagonal[row];
        if (off_diagonal[row] > quarter_gate * *norm || dropped > most_in_all * most_in_all) {
            return pgl_max(row, 1);
        }
    }
    return n;
}

static pgl_status rotate_columns(pgl_call *call, pgl_matrix a, int64_t cut, pgl_matrix rotation) {
    pgl_matrix columns = pgl_cols(a, cut, a.cols - cut);
    return pgl_multiply(call, columns, columns, rotation, PGL_IN_DOUBLE);
}

/* `scales` brings the norm of each whole matrix to 1. The Jacobi kernel needs none. */
static pgl_status solve_trailing_block(pgl_call *call, const pgl_svd_job *job,
                                       const pgl_factors *factors, int64_t cut,
                                       const double *scales) {
    if (job->depth == MAX_DEPTH || !pgl_step_enabled(call, PGL_STEP_REPAIR)) {
        return PGL_NO_CONVERGENCE;
    }
    pgl_record_step(call, PGL_STEP_REPAIR);
    pgl_matrix r = factors->r;
    int64_t size = r.cols - cut;
    pgl_svd_job block = {
        .a = pgl_rows(pgl_cols(r, cut, size), cut, size), .outer_norm = 1, .depth = job->depth + 1};
    PGL_TRY(scales ? pgl_scale_matrices(call, block.a, block.a, scales) : PGL_OK);
    PGL_TRY(pgl_new_column_values(call, block.a, &block.values));
    if (job->u.data) {
        PGL_TRY(pgl_new_square(call, block.a, &block.u));
        PGL_TRY(pgl_new_square(call, block.a, &block.v));
    }
    PGL_TRY(pgl_svd_solve(call, &block));
    for (int64_t item = 0; item < r.count; item++) {
        for (int64_t col = 0; col < size; col++) {
            job->values[(item * r.cols) + cut + col] =
                block.values[(item * size) + col] / (scales ? scales[item] : 1);
        }
    }
    if (job->u.data == NULL) {
        return PGL_OK;
    }
    PGL_TRY(rotate_columns(call, factors->x, cut, block.u));
    return rotate_columns(call, factors->v, cut, block.v);
}

static pgl_status solve_each(pgl_call *call, const pgl_svd_job *job, const pgl_factors *factors,
                             const int64_t *cuts, const double *scales) {
    for (int64_t item = 0; item < job->a.count; item++) {
        if (cuts[item] < job->a.cols) {
            pgl_mark mark = call->arena;
            pgl_svd_job one = *job;
            one.values += item * job->a.cols;
            pgl_factors own = {.x = pgl_items(factors->x, item, 1),
                               .r = pgl_items(factors->r, item, 1),
                               .v = pgl_items(factors->v, item, 1)};
            PGL_TRY(solve_trailing_block(call, &one, &own, cuts[item], scales + item));
            pgl_release(call, mark);
        }
    }
    return PGL_OK;
}

typedef struct {
    double value;
    int32_t col;
} ranked_value;

static int by_falling_value(const void *left, const void *right) {
    const ranked_value *a = left;
    const ranked_value *b = right;
    if (a->value != b->value) {
        return a->value > b->value ? -1 : 1;
    }
    return a->col - b->col;
}

static bool descends(const double *values, int64_t n) {
    bool in_order = true;
    for (int64_t col = 1; col < n; col++) {
        in_order &= values[col] <= values[col - 1];
    }
    return in_order;
}

/* Sorts the values, and the columns of x and v with them. The place of r is used for that. */
static pgl_status sort_descending(pgl_call *call, const pgl_svd_job *job, pgl_factors *factors) {
    int64_t n = job->a.cols;
    int64_t columns = job->a.count * n;
    bool in_order = true;
    for (int64_t first = 0; first < columns && in_order; first += n) {
        in_order = descends(job->values + first, n);
    }
    if (in_order) {
        return PGL_OK;
    }
    ranked_value *ranked = NULL;
    int32_t *order = NULL;
    PGL_TRY(pgl_host_scratch(call, n, sizeof *ranked, (void *)&ranked));
    PGL_TRY(pgl_host_scratch(call, columns, sizeof *order, (void *)&order));
    for (int64_t first = 0; first < columns; first += n) {
        for (int32_t col = 0; col < n; col++) {
            ranked[col] = (ranked_value){job->values[first + col], col};
        }
        if (!descends(job->values + first, n)) {
            qsort(ranked, (size_t)n, sizeof *ranked, by_falling_value);
        }
        for (int32_t col = 0; col < n; col++) {
            job->values[first + col] = ranked[col].value;
            order[first + col] = ranked[col].col;
        }
    }
    if (job->u.data == NULL) {
        return PGL_OK;
    }
    int32_t *on_device = NULL;
    PGL_TRY(pgl_scratch(call, columns, sizeof *on_device, (void *)&on_device));
    PGL_TRY(call->backend->upload(call, on_device, order, columns * (int64_t)sizeof *order));
    pgl_copy_options sorted = {.order = on_device};
    PGL_TRY(call->backend->copy(call, factors->r, factors->x, sorted));
    PGL_TRY(call->backend->copy(call, factors->x, factors->v, sorted));
    factors->v = factors->x;
    factors->x = factors->r;
    return PGL_OK;
}

pgl_status pgl_repair(pgl_call *call, const pgl_svd_job *job, pgl_factors *factors) {
    pgl_mark mark = call->arena;
    pgl_matrix r = factors->r;
    if (r.cols <= MOST_WHOLE_COLUMNS && r.count <= MOST_WHOLE_MATRICES &&
        pgl_jacobi_takes(call, &(pgl_small_svd){.a = r, .u = r, .v = r})) {
        return solve_trailing_block(call, job, factors, 0, NULL);
    }
    double *off_diagonal = NULL;
    double *scales = NULL;
    int64_t *cuts = NULL;
    PGL_TRY(pgl_host_scratch(call, r.count, sizeof *cuts, (void *)&cuts));
    PGL_TRY(pgl_new_column_values(call, r, &off_diagonal));
    PGL_TRY(pgl_host_scratch(call, r.count, sizeof *scales, (void *)&scales));
    PGL_TRY(pgl_fetch_row(call, job->values, pgl_diagonal(r)));
    PGL_TRY(call->backend->fill(call, pgl_diagonal(r), 0));
    PGL_TRY(call->backend->column_norms(call, off_diagonal, pgl_transpose(r)));

    int64_t least_cut = r.cols;
    for (int64_t item = 0; item < r.count; item++) {
        int64_t first = item * r.cols;
        double norm = 0;
        cuts[item] = find_cut(job, job->values + first, off_diagonal + first, &norm);
        least_cut = pgl_min(least_cut, cuts[item]);
        scales[item] = norm > 0 ? 1 / norm : 1;
    }
    if (least_cut < r.cols) {
        PGL_TRY(pgl_store_row(call, pgl_diagonal(r), job->values, false));
        PGL_TRY(job->depth < SHARED_DEPTH
                    ? solve_trailing_block(call, job, factors, least_cut, scales)
                    : solve_each(call, job, factors, cuts, scales));
    }
    PGL_TRY(sort_descending(call, job, factors));
    pgl_release(call, mark);
    return PGL_OK;
}

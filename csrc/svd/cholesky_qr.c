/* QR by repeated Cholesky factorisation of q^H q, at any condition number and any rank.

   Columns that are orthogonal to half of their digits need no factorisation, as its first-order
   terms are exact to rounding. Otherwise each pass factors the Gram matrix of the normalised
   columns as c^H c, and moves c from q to r.
   - If c is well conditioned, that pass is the last, and its product with q is left to the caller.
   - If the factorisation breaks down, the diagonal is shifted. The pass then improves the
     condition of q by about 1e7, and shrinks any column that depends on the others.
   - A column that has shrunk until it no longer matters is replaced with noise, and its row of r
     with zeros. That completes the basis where rank is missing.
   - Leading columns that are well conditioned among themselves, usually most of them, are left as
     they are until the last pass.

   Multiplying by an explicit inverse of c is safe here, since only columns below sqrt(eps) of the
   largest can be far from orthogonal. */
#include <math.h>

#include "core/arena.h"
#include "dense/cholesky.h"
#include "dense/products.h"
#include "dense/vectors.h"
#include "svd/routes.h"

#define MAX_PASSES 16
#define MAX_SHIFTS 6

/* Columns of q start near length 1, so one this short has collapsed. */
#define COLLAPSED 1e-4

/* Above this trace of the inverse Gram matrix, an unshifted factor is mostly rounding error. */
#define BROKEN_DOWN 1e14

/* Fewer leading columns than this are not worth leaving out of a pass. */
#define LEAST_SETTLED 64

typedef struct {
    const pgl_factors *factors;
    double *diagonal; /* Stands for r, on the host, until a pass has written that. */
    const double *negligible;
    int passes;
} progress;

/* Replaces the columns that no longer matter, and finds the first of them; q.cols for none. */
static pgl_status refill(pgl_call *call, const progress *state, const double *lengths,
                         int64_t *first_replaced) {
    pgl_matrix q = state->factors->q;
    pgl_matrix r = state->factors->r;
    int64_t columns = q.count * q.cols;
    bool any_collapsed = false;
    for (int64_t i = 0; i < columns; i++) {
        any_collapsed |= lengths[i] < COLLAPSED;
    }
    *first_replaced = q.cols;
    if (!any_collapsed) {
        return PGL_OK;
    }
    double *weights = state->diagonal;
    double *amplitudes = NULL;
    double *kept = NULL;
    PGL_TRY(pgl_new_column_values(call, q, &amplitudes));
    PGL_TRY(pgl_new_column_values(call, q, &kept));
    if (weights == NULL) {
        PGL_TRY(pgl_new_column_values(call, q, &weights));
        PGL_TRY(call->backend->column_norms(call, weights, pgl_transpose(r)));
    }
    for (int64_t i = 0; i < columns; i++) {
        bool replace =
            lengths[i] < COLLAPSED && lengths[i] * weights[i] <= state->negligible[i / q.cols];
        amplitudes[i] = replace ? sqrt(3.0 / q.rows) : 0;
        kept[i] = !replace;
        weights[i] *= kept[i];
        if (replace) {
            *first_replaced = pgl_min(*first_replaced, i % q.cols);
        }
    }
    if (*first_replaced == q.cols) {
        return PGL_OK;
    }
    pgl_record_step(call, PGL_STEP_REFILL);
    PGL_TRY(pgl_fill_noise(call, q, amplitudes, (uint32_t)state->passes));
    return state->diagonal ? PGL_OK : pgl_scale_rows(call, r, r, kept);
}

typedef struct {
    pgl_matrix h, c, inverse;
    const double *inverse_lengths;
    double *shifts; /* For each column; equal within a matrix. */
    double *norms;  /* Of the columns of the inverse. */
    bool shifted;
} cholesky_pass;

/* Factors every matrix, and raises the shift of those that broke down. */
static pgl_status try_shifts(pgl_call *call, cholesky_pass *pass, bool *accepted) {
    int64_t n = pass->h.cols;
    PGL_TRY(pgl_scale_columns(call, pass->c, pass->h, pass->inverse_lengths));
    PGL_TRY(pgl_scale_rows(call, pass->c, pass->c, pass->inverse_lengths));
    if (pass->shifted) {
        pgl_record_step(call, PGL_STEP_SHIFT);
        PGL_TRY(pgl_store_row(call, pgl_diagonal(pass->c), pass->shifts, true));
    }
    PGL_TRY(call->backend->cholesky(call, pass->c, pass->inverse));
    PGL_TRY(call->backend->column_norms(call, pass->norms, pass->inverse));
    *accepted = true;
    for (int64_t item = 0; item < pass->h.count; item++) {
        double *shifts = pass->shifts + (item * n);
        double trace = 0;
        for (int64_t col = 0; col < n; col++) {
            trace += pass->norms[(item * n) + col] * pass->norms[(item * n) + col];
        }
        if (!(trace < (shifts[0] > 0 ? INFINITY : BROKEN_DOWN))) {
            double shift = fmax(100 * shifts[0], 16 * (double)n * DBL_EPSILON);
            for (int64_t col = 0; col < n; col++) {
                shifts[col] = shift;
            }
            pass->shifted = true;
            *accepted = false;
        }
    }
    return PGL_OK;
}

static pgl_status factor(pgl_call *call, cholesky_pass *pass) {
    pgl_matrix h = pass->h;
    PGL_TRY(pgl_new_square(call, h, &pass->c));
    PGL_TRY(pgl_new_column_values(call, h, &pass->shifts));
    PGL_TRY(pgl_new_column_values(call, h, &pass->norms));
    bool accepted = false;
    for (int attempt = 0; attempt < MAX_SHIFTS && !accepted; attempt++) {
        PGL_TRY(try_shifts(call, pass, &accepted));
    }
    return accepted ? PGL_OK : PGL_NO_CONVERGENCE;
}

/* The number of leading columns that one pass makes orthonormal, with `share` of the error allowed.
   Rounding errors in h reach (q x)^H (q x) multiplied by the inverse of h. That has trace n if the
   columns are orthogonal, and the excess bounds what its Frobenius norm has gained. */
static int64_t well_conditioned_columns(const cholesky_pass *pass, pgl_dtype dtype, double share) {
    int64_t n = pass->h.cols;
    double allowed = share * 2 * sqrt((double)n) * pgl_epsilon(dtype) / DBL_EPSILON;
    int64_t fewest = n;
    for (int64_t item = 0; item < pass->h.count; item++) {
        const double *norms = pass->norms + (item * n);
        double excess = 0;
        for (int64_t col = 0; col < fewest; col++) {
            excess += (norms[col] * norms[col]) - 1;
            fewest = excess > allowed ? col : fewest;
        }
    }
    return fewest;
}

/* a = factor a. */
static pgl_status multiply_from_left(pgl_call *call, pgl_matrix factor, pgl_matrix a) {
    return pgl_multiply(call, pgl_transpose(a), pgl_transpose(a), pgl_transpose(factor),
                        PGL_IN_DOUBLE);
}

/* r = c r. */
static pgl_status move_into_r(pgl_call *call, progress *state, pgl_matrix c) {
    const double *diagonal = state->diagonal;
    state->diagonal = NULL;
    return diagonal ? pgl_scale_columns(call, state->factors->r, c, diagonal)
                    : multiply_from_left(call, c, state->factors->r);
}

/* With the first columns of x replaced by those of I, its inverse is [I, x11 c12; 0, c22]. */
static pgl_status leave_out_columns(pgl_call *call, pgl_matrix c, pgl_matrix x, int64_t settled) {
    pgl_matrix top = pgl_rows(c, 0, settled);
    PGL_TRY(multiply_from_left(call, pgl_cols(pgl_rows(x, 0, settled), 0, settled),
                               pgl_cols(top, settled, c.cols - settled)));
    return pgl_set_identity(call, pgl_cols(top, 0, settled));
}

/* Sets `first_changed` to the first column of q that has changed, which is q.cols once done. */
static pgl_status run_pass(pgl_call *call, progress *state, pgl_matrix h, int64_t *first_changed) {
    const pgl_factors *factors = state->factors;
    pgl_matrix q = factors->q;
    double *lengths = NULL;
    double *inverse_lengths = NULL;
    PGL_TRY(pgl_new_column_values(call, q, &lengths));
    PGL_TRY(pgl_new_column_values(call, q, &inverse_lengths));
    PGL_TRY(pgl_fetch_row(call, lengths, pgl_diagonal(h)));
    for (int64_t i = 0; i < q.count * q.cols; i++) {
        lengths[i] = sqrt(lengths[i]);
        inverse_lengths[i] = 1 / lengths[i];
    }
    PGL_TRY(refill(call, state, lengths, first_changed));
    if (*first_changed < q.cols) {
        return PGL_OK;
    }

    cholesky_pass pass = {.h = h, .inverse = factors->x, .inverse_lengths = inverse_lengths};
    PGL_TRY(factor(call, &pass));
    PGL_TRY(pgl_scale_rows(call, factors->x, factors->x, inverse_lengths));
    PGL_TRY(pgl_scale_columns(call, pass.c, pass.c, lengths));
    if (!pass.shifted && well_conditioned_columns(&pass, q.dtype, 1) == q.cols) {
        return move_into_r(call, state, pass.c);
    }
    int64_t settled = pgl_min(well_conditioned_columns(&pass, q.dtype, 0.5), q.cols - 1);
    settled -= settled % LEAST_SETTLED;
    *first_changed = settled;
    if (settled > 0) {
        pgl_record_step(call, PGL_STEP_PARTIAL_PASS);
        PGL_TRY(leave_out_columns(call, pass.c, factors->x, settled));
    }
    PGL_TRY(move_into_r(call, state, pass.c));
    return pgl_multiply(call, pgl_cols(q, settled, q.cols - settled), q,
                        pgl_cols(factors->x, settled, q.cols - settled), PGL_IN_DOUBLE);
}

/* Whether the two least scales are far enough from the rounding errors of the largest square to
   promise cosines whose squares are `allowed`. A wrong guess costs only time. */
static bool promises_first_order(pgl_matrix q, const double *scales, double allowed) {
    for (const double *s = scales; s < scales + (q.count * q.cols); s += q.cols) {
        double least = s[q.cols - 1] / s[0];
        double cosine = DBL_EPSILON / least / (s[pgl_max(q.cols - 2, 0)] / s[0]);
        if (least * least < 4 * DBL_EPSILON || cosine * cosine > allowed) {
            return false;
        }
    }
    return true;
}

/* What this leaves out of q x and r is a few times the sum of the squared cosines. */
static pgl_status to_first_order(pgl_call *call, const pgl_factors *factors, pgl_matrix h,
                                 const double *scales) {
    double allowed = pgl_gate(factors->q.dtype, h.cols) / 16;
    if (!pgl_step_enabled(call, PGL_STEP_FIRST_ORDER) ||
        !promises_first_order(factors->q, scales, allowed)) {
        return PGL_DECLINED;
    }
    double *squared_cosines = NULL;
    PGL_TRY(pgl_new_column_values(call, h, &squared_cosines));
    PGL_TRY(call->backend->first_order_cholesky(call, squared_cosines, factors->r, factors->x, h));
    for (int64_t item = 0; item < h.count; item++) {
        double sum = 0;
        for (int64_t col = 0; col < h.cols; col++) {
            sum += squared_cosines[(item * h.cols) + col];
        }
        if (!(sum <= allowed)) {
            return PGL_DECLINED;
        }
    }
    pgl_record_step(call, PGL_STEP_FIRST_ORDER);
    return pgl_scale_columns(call, factors->r, factors->r, scales);
}

static pgl_status by_passes(pgl_call *call, progress *state, pgl_matrix h) {
    for (; state->passes < MAX_PASSES; state->passes++) {
        pgl_mark mark = call->arena;
        int64_t first_changed = 0;
        PGL_TRY(run_pass(call, state, h, &first_changed));
        if (first_changed == h.cols) {
            return PGL_OK;
        }
        pgl_release(call, mark);
        PGL_TRY(pgl_update_gram(call, state->factors->q, h, first_changed));
    }
    return PGL_NO_CONVERGENCE;
}

pgl_status pgl_cholesky_qr(pgl_call *call, const pgl_factors *factors, double *scales,
                           const double *negligible) {
    pgl_record_step(call, PGL_STEP_CHOLESKY);
    pgl_mark start = call->arena;
    pgl_matrix h;
    PGL_TRY(pgl_gram(call, factors->q, &h));
    pgl_status status = to_first_order(call, factors, h, scales);
    if (status == PGL_DECLINED) {
        progress state = {.factors = factors, .negligible = negligible};
        state.diagonal = scales;
        status = by_passes(call, &state, h);
    }
    pgl_release(call, start);
    return status;
}

pgl_status pgl_cholesky_touch_up(pgl_call *call, pgl_matrix q) {
    pgl_matrix h;
    pgl_cholesky_factors factors = {0};
    PGL_TRY(pgl_gram(call, q, &h));
    PGL_TRY(pgl_cholesky(call, h, &factors));
    for (int64_t i = 0; i < h.count * h.cols; i++) {
        if (fabs(factors.norms[i] - 1) >= 0.5) {
            return PGL_DECLINED;
        }
    }
    return pgl_multiply(call, q, q, factors.inverse, PGL_IN_DOUBLE);
}

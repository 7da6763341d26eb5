/* The checks, the results, and what is tried next when the residuals miss the tolerance.

   t^H t hides values far below the largest. So after a miss, the leading triples that are good are
   locked, and the rest are searched for at their own scale. Single precision then has double to
   fall back on, and a shortage of memory a frugal attempt. */
#include "svds/svds.h"

#include <inttypes.h>

#include "core/arena.h"
#include "dense/vectors.h"
#include "sparse/products.h"
#include "svd/routes.h"
#include "svd/svd.h"
#include "svds/search.h"

enum {
    RESIDUALS = PGL_SVD_RESULTS,
    MEANS,
    RESULTS
};

/* Shares of the tolerance: what a search aims at, and what is accepted of residuals that have
   rounding errors of their own. */
#define AIM 0.7
#define ACCEPTED 0.9

/* The scratch of a small search. The steps of a larger one outlast their allocations. */
#define RESERVE_PER_COLUMN (6 * PGL_KIB)
#define MOST_RESERVE (24 * PGL_MIB)

typedef struct {
    const pgl_svds_request *request;
    pgl_dtype dtype;
    double tolerance;
    pgl_matrix results[RESULTS];
    pgl_small_svd tall; /* The first three, as the factors of t. */
    double *values, *residuals;
    double best; /* The least that the worst residual has been, relative to the first value. */
    int64_t most_steps, steps_left;
} svds_job;

static pgl_status find_vectors(pgl_call *call, pgl_search *search, bool is_first) {
    pgl_mark mark = call->arena;
    pgl_lanczos_plan plan = pgl_plan_lanczos(call, search, false);
    bool may_form_gram = is_first && pgl_step_enabled(call, PGL_STEP_TOP_OF_GRAM);
    double gram_cost = may_form_gram ? pgl_gram_cost(call, search->t) : INFINITY;
    if (may_form_gram && !pgl_step_enabled(call, PGL_STEP_LANCZOS)) {
        gram_cost = 0;
    }
    bool crowded = false;
    pgl_status status = plan.cost < gram_cost
                            ? pgl_search_by_lanczos(call, search, plan, gram_cost, &crowded)
                            : PGL_DECLINED;
    pgl_release(call, mark);
    if (status == PGL_OK && crowded) {
        pgl_record_step(call, PGL_STEP_WIDE_BLOCK);
        plan = pgl_plan_lanczos(call, search, true);
        status = pgl_search_by_lanczos(call, search, plan, gram_cost, &crowded);
        pgl_release(call, mark);
    }
    return status == PGL_DECLINED ? pgl_search_by_gram(call, search) : status;
}

/* The number of leading triples whose residuals are within this share of the tolerance. */
static int64_t count_within(const svds_job *job, double share) {
    int64_t count = 0;
    while (count < job->request->k &&
           job->residuals[count] <= share * job->tolerance * job->values[0]) {
        count++;
    }
    return count;
}

static pgl_status converge(pgl_call *call, svds_job *job, pgl_search *search) {
    bool single = pgl_is_single(search->t->dtype);
    int64_t k = search->v.cols;
    for (int round = 0; round < (single ? 2 : 5) && search->steps_left > 0; round++) {
        pgl_mark mark = call->arena;
        PGL_TRY(find_vectors(call, search, round == 0));
        pgl_release(call, mark);
        PGL_TRY(pgl_form_triples(call, search, job->tall.u, job->values, job->residuals));
        pgl_release(call, mark);
        if (single && pgl_centering_error(search->t) > job->tolerance * job->values[0]) {
            break;
        }
        if (count_within(job, ACCEPTED) == k) {
            return PGL_OK;
        }
        double worst = 0;
        for (int64_t i = 0; i < k; i++) {
            worst = pgl_larger(worst, job->residuals[i]);
        }
        job->best = fmin(job->best, worst / job->values[0]);
        pgl_record_step(call, PGL_STEP_LOCK);
        search->locked = count_within(job, 0.1);
        search->largest = job->values[0];
        search->tolerance /= 4;
    }
    return PGL_NO_CONVERGENCE;
}

static pgl_status write_results(pgl_call *call, const svds_job *job, const pgl_search *search) {
    const pgl_operator *t = search->t;
    const pgl_small_svd *tall = &job->tall;
    double undo = 1 / t->scale;
    for (int64_t i = 0; i < search->v.cols; i++) {
        job->values[i] *= undo;
        job->residuals[i] *= undo;
    }
    if (job->values[0] > (pgl_is_single(job->dtype) ? FLT_MAX : DBL_MAX)) {
        return PGL_FAIL(call, PGL_OVERFLOW,
                        "the largest singular value of a is too large for %s; scale a down",
                        pgl_dtype_name(tall->s.dtype));
    }
    PGL_TRY(pgl_copy(call, tall->v, search->v));
    PGL_TRY(tall->lead == PGL_LEAD_V ? pgl_orient(call, tall->v, tall->u)
                                     : pgl_orient(call, tall->u, tall->v));
    PGL_TRY(pgl_store_row(call, tall->s, job->values, false));
    return pgl_store_row(call, job->results[RESIDUALS], job->residuals, false);
}

static pgl_status attempt(pgl_call *call, svds_job *job, pgl_operator t) {
    const pgl_svds_request *request = job->request;
    PGL_TRY(pgl_prepare_operator(call, &t, request->center, job->tolerance));
    if (request->center) {
        double undo = 1 / t.scale;
        *request->total_variance = t.squares / (double)pgl_max(t.a_rows - 1, 1) * undo * undo;
        PGL_TRY(pgl_scale_matrices(call, job->results[MEANS], t.means, &undo));
    }
    if (request->k == 0) {
        return PGL_OK;
    }
    pgl_search search = {.t = &t,
                         .tolerance = AIM * job->tolerance,
                         .seed = request->seed,
                         .steps_left = job->steps_left};
    int64_t reserve = pgl_min(t.cols * RESERVE_PER_COLUMN, MOST_RESERVE);
    PGL_TRY(t.frugal ? PGL_OK : pgl_reserve_scratch(call, reserve));
    PGL_TRY(pgl_new_block(call, &t, t.cols, request->k, &search.v));
    pgl_status status = converge(call, job, &search);
    job->steps_left = status == PGL_NO_MEMORY ? job->steps_left : search.steps_left;
    PGL_TRY(status);
    return write_results(call, job, &search);
}

static pgl_status report_miss(pgl_call *call, const svds_job *job) {
    if (job->steps_left <= 0) {
        return PGL_FAIL(call, PGL_NO_CONVERGENCE,
                        "svds did not converge in maxiter=%" PRId64 " steps: a residual is still "
                        "%.2g of S[0], and tol is %.2g; raise either",
                        job->most_steps, job->best, job->tolerance);
    }
    return PGL_FAIL(call, PGL_NO_CONVERGENCE,
                    "svds did not converge: rounding errors keep a residual at %.2g of S[0], and "
                    "tol is %.2g; raise it",
                    job->best, job->tolerance);
}

static pgl_status solve(pgl_call *call, svds_job *job) {
    pgl_operator t;
    PGL_TRY(pgl_open_operator(call, job->request->a, &t));
    job->most_steps = job->request->most_steps > 0 ? job->request->most_steps : 1000 + t.cols;
    job->steps_left = job->most_steps;
    bool too_fine = job->tolerance < pgl_gate(job->dtype, 1);
    t.dtype = too_fine ? pgl_wide_type(job->dtype) : job->dtype;
    pgl_mark mark = call->arena;
    for (;;) {
        pgl_status status = attempt(call, job, t);
        pgl_release(call, mark);
        if (status == PGL_NO_CONVERGENCE && pgl_is_single(t.dtype) && job->steps_left > 0) {
            pgl_record_step(call, PGL_STEP_IN_DOUBLE);
            t.dtype = pgl_wide_type(t.dtype);
        } else if (status == PGL_NO_MEMORY && !t.frugal) {
            pgl_record_step(call, PGL_STEP_FRUGAL);
            t.frugal = true;
            call->panel_bytes /= 8;
        } else {
            return status == PGL_NO_CONVERGENCE ? report_miss(call, job) : status;
        }
    }
}

pgl_status pgl_svds_tolerance(pgl_call *call, pgl_dtype dtype, int64_t short_side,
                              double *tolerance) {
    double usual = pgl_is_single(dtype) ? 1e-4 : 1e-8;
    *tolerance = *tolerance < 0 ? usual : *tolerance;
    *tolerance = *tolerance == 0 ? pgl_gate(dtype, short_side) : *tolerance;
    double least = 8 * pgl_epsilon(dtype);
    if (*tolerance < least) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "tol is %.2g, but results of type %s need at least %.2g; pass 0 for the "
                        "accuracy of svd",
                        *tolerance, pgl_dtype_name(dtype), least);
    }
    return PGL_OK;
}

static pgl_status check_arguments(pgl_call *call, svds_job *job, pgl_shape *shape) {
    const pgl_svds_request *request = job->request;
    PGL_TRY(pgl_read_matrix_shape(call, request->a, shape));
    int64_t short_side = pgl_min(shape->sides[0], shape->sides[1]);
    if (request->k < 0 || request->k > short_side) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "k is %" PRId64 ", but a has shape %s, so it must be from 0 to %" PRId64,
                        request->k, pgl_tuple_text(shape->sides, 2).text, short_side);
    }
    job->tolerance = request->tolerance;
    return pgl_svds_tolerance(call, job->dtype, short_side, &job->tolerance);
}

static pgl_status make_results(pgl_call *call, svds_job *job, pgl_shape shape) {
    int64_t m = shape.sides[0];
    int64_t n = shape.sides[1];
    int64_t k = job->request->k;
    pgl_dtype real = pgl_real_type(job->dtype);
    const struct {
        const char *name;
        pgl_dtype dtype;
        pgl_shape shape;
    } wanted[RESULTS] = {{"U", job->dtype, {2, {m, k}}},
                         {"S", real, {1, {k}}},
                         {"Vh", job->dtype, {2, {k, n}}},
                         {"residuals", real, {1, {k}}},
                         {"mean", job->dtype, {1, {n}}}};
    for (int slot = 0; slot < (job->request->center ? RESULTS : MEANS); slot++) {
        PGL_TRY(pgl_new_dense_result(call, slot, wanted[slot].name, wanted[slot].shape,
                                     wanted[slot].dtype, &job->results[slot]));
    }
    job->tall = pgl_as_tall(&(pgl_array){.ndim = 2, .shape = {m, n}}, job->results[PGL_SVD_U],
                            job->results[PGL_SVD_S], job->results[PGL_SVD_VH]);
    PGL_TRY(pgl_host_scratch(call, k, sizeof *job->values, (void *)&job->values));
    return pgl_host_scratch(call, k, sizeof *job->residuals, (void *)&job->residuals);
}

pgl_status pgl_svds(pgl_call *call, const pgl_svds_request *request) {
    PGL_TRY(pgl_refuse_capture(call, "svds waits for the GPU at every step"));
    svds_job job = {
        .request = request, .dtype = pgl_working_type(request->a->data.dtype), .best = INFINITY};
    pgl_shape shape;
    PGL_TRY(check_arguments(call, &job, &shape));
    PGL_TRY(make_results(call, &job, shape));
    if (pgl_min(shape.sides[0], shape.sides[1]) > 0) {
        return solve(call, &job);
    }
    return request->center ? call->backend->fill(call, job.results[MEANS], NAN) : PGL_OK;
}

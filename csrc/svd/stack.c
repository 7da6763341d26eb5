/* Walks a stack of any length.

   Small matrices go to one kernel. Others are treated in parts whose scratch is bounded; a part
   that runs out of memory, or holds a matrix that does not converge, is halved and tried again. */
#include <math.h>

#include "core/arena.h"
#include "dense/vectors.h"
#include "svd/routes.h"

#define SMALLEST_PANEL_BYTES (256 * PGL_KIB)

static pgl_status in_one_kernel(pgl_call *call, pgl_small_svd svd, pgl_svd_fault *fault) {
    pgl_record_step(call, PGL_STEP_JACOBI);
    if (fault) {
        PGL_TRY(pgl_refuse_capture(call, "reporting bad input waits for the GPU, so pass "
                                         "check_finite=False"));
    }
    return call->backend->jacobi(call, &svd, fault);
}

static bool find_fault(const pgl_svd_job *job, pgl_svd_fault *fault) {
    for (int64_t item = 0; item < job->a.count; item++) {
        double largest = job->values[item * job->a.cols];
        if (!isfinite(pgl_is_single(job->a.dtype) ? (float)largest : largest)) {
            fault->kind = isnan(largest) ? PGL_FAULT_NOT_FINITE : PGL_FAULT_OVERFLOW;
            fault->index = item;
            return true;
        }
    }
    return false;
}

/* Turns the vectors to NaN for each matrix whose values are. */
static pgl_status spoil_vectors(pgl_call *call, const pgl_small_svd *part, const double *values) {
    double *factors = NULL;
    PGL_TRY(pgl_host_scratch(call, part->a.count, sizeof *factors, (void *)&factors));
    bool any = false;
    for (int64_t item = 0; item < part->a.count; item++) {
        bool spoiled = isnan(values[item * part->a.cols]);
        factors[item] = spoiled ? NAN : 1;
        any |= spoiled;
    }
    if (any) {
        PGL_TRY(pgl_scale_matrices(call, part->u, part->u, factors));
        PGL_TRY(pgl_scale_matrices(call, part->v, part->v, factors));
    }
    return PGL_OK;
}

static pgl_status solve_part(pgl_call *call, const pgl_small_svd *part, pgl_svd_fault *fault) {
    int64_t n = part->a.cols;
    pgl_svd_job job = {.a = part->a,
                       .u = pgl_cols(part->u, 0, n),
                       .v = part->v,
                       .lead = part->lead,
                       .largest_only = part->largest_only,
                       .stop_at_non_finite = fault != NULL};
    PGL_TRY(pgl_new_column_values(call, part->a, &job.values));
    pgl_status status = pgl_svd_solve(call, &job);
    if (fault && (status == PGL_OK || status == PGL_NOT_FINITE) && find_fault(&job, fault)) {
        return PGL_OK;
    }
    PGL_TRY(status);
    PGL_TRY(pgl_store_row(call, part->s, job.values, false));
    if (part->u.cols > n) {
        PGL_TRY(pgl_complete_basis(call, part->u, n));
        if (part->lead == PGL_LEAD_U) {
            PGL_TRY(pgl_orient(call, pgl_cols(part->u, n, part->u.cols - n), (pgl_matrix){0}));
        }
    }
    return part->u.data && !fault ? spoil_vectors(call, part, job.values) : PGL_OK;
}

/* For one matrix on which every route failed. */
static pgl_status give_up(pgl_call *call, const pgl_small_svd *part, pgl_svd_fault *fault) {
    if (fault) {
        *fault = (pgl_svd_fault){.kind = PGL_FAULT_NO_CONVERGENCE, .index = 0};
        return PGL_OK;
    }
    PGL_TRY(call->backend->fill(call, part->u, NAN));
    PGL_TRY(call->backend->fill(call, part->v, NAN));
    return call->backend->fill(call, part->s, NAN);
}

static int64_t matrices_per_part(const pgl_call *call, const pgl_small_svd *svd) {
    /* About eight square matrices, and without U a basis of the input's size. */
    int64_t square = (int64_t)svd->a.cols * svd->a.cols;
    int64_t elements = (8 * square) + (svd->u.data ? 0 : (int64_t)svd->a.rows * svd->a.cols);
    int64_t bytes = pgl_times(elements, pgl_dtype_size(pgl_wide_type(svd->a.dtype)));
    int64_t budget = pgl_min(call->backend->stack_bytes, pgl_scratch_room(call) / 2);
    return pgl_max(pgl_min(budget / bytes, call->settings.index_limit / square), 1);
}

static pgl_small_svd part_of(pgl_small_svd svd, int64_t first, int64_t count) {
    svd.a = pgl_items(svd.a, first, count);
    svd.u = pgl_items(svd.u, first, count);
    svd.s = pgl_items(svd.s, first, count);
    svd.v = pgl_items(svd.v, first, count);
    return svd;
}

static pgl_status in_parts(pgl_call *call, pgl_small_svd svd, pgl_svd_fault *fault) {
    int64_t most = matrices_per_part(call, &svd);
    int64_t first = 0;
    while (first < svd.a.count) {
        /* Equal parts, since a short last one would take nearly as long as the others. */
        int64_t left = svd.a.count - first;
        int64_t count = pgl_ceil_div(left, pgl_ceil_div(left, most));
        if (count < svd.a.count) {
            pgl_record_step(call, PGL_STEP_STACK_PARTS);
        }
        pgl_small_svd part = part_of(svd, first, count);
        pgl_mark mark = call->arena;
        pgl_status status = solve_part(call, &part, fault);
        pgl_release(call, mark);
        if ((status == PGL_NO_MEMORY || status == PGL_NO_CONVERGENCE) && count > 1) {
            most = count / 2;
            continue;
        }
        if (status == PGL_NO_MEMORY && call->panel_bytes > SMALLEST_PANEL_BYTES) {
            call->panel_bytes /= 32;
            continue;
        }
        PGL_TRY(status == PGL_NO_CONVERGENCE ? give_up(call, &part, fault) : status);
        if (fault && fault->index >= 0) {
            fault->index += first;
            break;
        }
        first += count;
        PGL_TRY(pgl_poll(call));
    }
    return PGL_OK;
}

pgl_status pgl_svd_stack(pgl_call *call, pgl_small_svd svd, pgl_svd_fault *fault) {
    if (pgl_jacobi_takes(call, &svd)) {
        return in_one_kernel(call, svd, fault);
    }
    PGL_TRY(pgl_refuse_capture(call, "matrices of this size wait for the GPU between steps, so "
                                     "decompose them outside the capture"));
    return in_parts(call, svd, fault);
}

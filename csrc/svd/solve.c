/* The choice of route for a thin SVD, and the fall-backs.

   A route first runs on the input as it is, since nearly all input is finite and of moderate size.
   If it declines, it runs again on a scaled copy. If it does not converge, gesvd takes over; but
   after gesdd, the Gram route comes first. */
#include <math.h>

#include "core/arena.h"
#include "dense/vectors.h"
#include "svd/routes.h"

typedef pgl_status (*svd_route)(pgl_call *call, const pgl_svd_job *job);

double pgl_unit_scale(double size) {
    /* The exponent stops short of the subnormal range, so that scaling stays exact both ways. */
    return size == 0 ? 1 : ldexp(1, -(int)pgl_max(pgl_min(ilogb(size), 1000), -1000));
}

pgl_status pgl_orient(pgl_call *call, pgl_matrix lead, pgl_matrix follower) {
    pgl_matrix phases;
    PGL_TRY(pgl_new_matrix(call, pgl_wide_type(lead.dtype), lead.count, 1, lead.cols, PGL_ROW_MAJOR,
                           &phases));
    PGL_TRY(call->backend->orient(call, phases, lead));
    if (follower.data == NULL) {
        return PGL_OK;
    }
    return call->backend->copy(call, follower, follower, (pgl_copy_options){.factors = &phases});
}

bool pgl_jacobi_takes(pgl_call *call, const pgl_small_svd *svd) {
    return pgl_step_enabled(call, PGL_STEP_JACOBI) && call->backend->jacobi_takes &&
           call->backend->jacobi_takes(call, svd);
}

pgl_status pgl_jacobi_to_host(pgl_call *call, pgl_small_svd svd, double *values) {
    pgl_record_step(call, PGL_STEP_JACOBI);
    PGL_TRY(pgl_is_single(svd.a.dtype)
                ? pgl_new_matrix(call, PGL_F32, svd.a.count, 1, svd.a.cols, PGL_ROW_MAJOR, &svd.s)
                : pgl_new_row_to_fetch(call, svd.a, &svd.s));
    PGL_TRY(call->backend->jacobi(call, &svd, NULL));
    PGL_TRY(pgl_fetch_row(call, values, svd.s));
    for (int64_t item = 0; item < svd.a.count; item++) {
        if (!isfinite(values[item * svd.a.cols])) {
            return PGL_DECLINED;
        }
    }
    return PGL_OK;
}

static pgl_small_svd as_small_svd(const pgl_svd_job *job) {
    return (pgl_small_svd){.a = job->a,
                           .u = job->u,
                           .v = job->v,
                           .lead = job->lead,
                           .largest_only = job->largest_only};
}

static pgl_status by_jacobi(pgl_call *call, const pgl_svd_job *job) {
    return pgl_jacobi_to_host(call, as_small_svd(job), job->values);
}

/* The scale of each matrix, which is 0 for one that is not finite. */
static pgl_status find_scales(pgl_call *call, const pgl_svd_job *job, double *scales) {
    PGL_TRY(call->backend->max_abs(call, scales, job->a));
    bool all_finite = true;
    for (int64_t item = 0; item < job->a.count; item++) {
        bool finite = isfinite(scales[item]);
        scales[item] = finite ? pgl_unit_scale(scales[item]) : 0;
        job->values[item * job->a.cols] = finite ? 0 : NAN;
        all_finite &= finite;
    }
    return all_finite || !job->stop_at_non_finite ? PGL_OK : PGL_NOT_FINITE;
}

static pgl_status on_scaled_copy(pgl_call *call, const pgl_svd_job *job, svd_route route) {
    pgl_record_step(call, PGL_STEP_SCALE);
    pgl_matrix a = job->a;
    double *scales = NULL;
    PGL_TRY(pgl_host_scratch(call, a.count, sizeof *scales, (void *)&scales));
    PGL_TRY(find_scales(call, job, scales));

    pgl_svd_job scaled = *job;
    scaled.scaled = true;
    scaled.a = job->u;
    if (scaled.a.data == NULL) {
        PGL_TRY(pgl_new_matrix(call, a.dtype, a.count, a.rows, a.cols, pgl_order_of(a), &scaled.a));
    }
    PGL_TRY(pgl_scale_matrices(call, scaled.a, a, scales));
    scaled.outer_norm = INFINITY;
    for (int64_t item = 0; item < a.count; item++) {
        scaled.outer_norm = fmin(scaled.outer_norm, job->outer_norm * scales[item]);
    }
    pgl_status status = route(call, &scaled);
    PGL_TRY(status == PGL_DECLINED ? PGL_NO_CONVERGENCE : status);

    for (int64_t item = 0; item < a.count; item++) {
        double undo = scales[item] > 0 ? 1 / scales[item] : NAN;
        for (int64_t col = 0; col < a.cols; col++) {
            job->values[(item * a.cols) + col] *= undo;
        }
    }
    return PGL_OK;
}

static pgl_status run(pgl_call *call, const pgl_svd_job *job, svd_route route) {
    pgl_mark mark = call->arena;
    pgl_status status = route(call, job);
    if (status == PGL_DECLINED) {
        pgl_release(call, mark);
        status = on_scaled_copy(call, job, route);
    }
    pgl_release(call, mark);
    return status;
}

bool pgl_gesvd_goes_first(const pgl_call *call, const pgl_svd_job *job) {
    return pgl_step_enabled(call, PGL_STEP_GESVD_FIRST) && call->backend->gesvd_takes &&
           call->backend->gesvd_takes(job->a, job->u.data == NULL && !job->largest_only);
}

static svd_route general_route(const pgl_call *call) {
    return pgl_step_enabled(call, PGL_STEP_GRAM) ? pgl_svd_by_gram : pgl_svd_by_gesvd;
}

static svd_route first_route(pgl_call *call, const pgl_svd_job *job) {
    pgl_small_svd small = as_small_svd(job);
    if (pgl_jacobi_takes(call, &small)) {
        return by_jacobi;
    }
    if (pgl_gesvd_goes_first(call, job)) {
        pgl_record_step(call, PGL_STEP_GESVD_FIRST);
        return pgl_svd_by_gesvd;
    }
    if (pgl_qr_goes_first(call, job)) {
        return pgl_svd_by_qr;
    }
    return pgl_gesdd_takes(call, job) ? pgl_svd_by_gesdd : general_route(call);
}

pgl_status pgl_svd_solve(pgl_call *call, const pgl_svd_job *job) {
    svd_route route = first_route(call, job);
    pgl_status status = run(call, job, route);
    if (route == pgl_svd_by_gesdd && (status == PGL_NO_CONVERGENCE || status == PGL_NO_MEMORY)) {
        route = general_route(call);
        status = run(call, job, route);
    }
    if (status == PGL_NO_CONVERGENCE && route != pgl_svd_by_gesvd) {
        route = pgl_svd_by_gesvd;
        status = run(call, job, route);
    }
    PGL_TRY(status);
    return job->lead == PGL_LEAD_U && route != by_jacobi ? pgl_orient(call, job->u, job->v)
                                                         : PGL_OK;
}

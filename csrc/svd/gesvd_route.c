/* The SVD by LAPACK's gesvd, or cuSOLVER's, in double precision.

   It is the last resort, and on a host the quickest way for small matrices. A tall matrix is cut
   into panels a_i = u_i s_i v_i^H. The stacked s_i v_i^H have the values and the v of the whole,
   and their own left vectors turn each u_i into its rows of u. */
#include "core/arena.h"
#include "dense/blas.h"
#include "dense/products.h"
#include "dense/vectors.h"
#include "svd/routes.h"

/* `u` and `vh` are optional. */
static pgl_status in_one_piece(pgl_call *call, pgl_matrix a, pgl_matrix u, pgl_matrix vh,
                               double *values) {
    pgl_mark mark = call->arena;
    pgl_dtype wide = pgl_wide_type(a.dtype);
    pgl_matrix work;
    pgl_matrix left = {0};
    pgl_matrix right = {0};
    PGL_TRY(pgl_new_matrix(call, wide, a.count, a.rows, a.cols, PGL_COLUMN_MAJOR, &work));
    if (u.data) {
        PGL_TRY(pgl_new_matrix(call, wide, a.count, a.rows, a.cols, PGL_COLUMN_MAJOR, &left));
    }
    if (vh.data) {
        PGL_TRY(pgl_new_matrix(call, wide, a.count, a.cols, a.cols, PGL_COLUMN_MAJOR, &right));
    }
    PGL_TRY(pgl_copy(call, work, a));
    PGL_TRY(call->backend->gesvd(call, work, left, right, values));
    if (u.data) {
        PGL_TRY(pgl_copy(call, u, left));
    }
    if (vh.data) {
        PGL_TRY(pgl_copy(call, vh, right));
    }
    pgl_release(call, mark);
    return pgl_poll(call);
}

static pgl_matrix panel_of(pgl_matrix a, int64_t panel, int64_t panels) {
    int64_t first = a.rows * panel / panels;
    return pgl_rows(a, first, (a.rows * (panel + 1) / panels) - first);
}

static pgl_status decompose(pgl_call *call, pgl_matrix a, pgl_matrix u, pgl_matrix vh,
                            double *values) {
    pgl_dtype wide = pgl_wide_type(a.dtype);
    int64_t n = a.cols;
    /* Panels of under 2 n rows would leave no less work than they started with. */
    int64_t most_rows = pgl_max(pgl_plan_panel(call, a, n, wide).rows, 2 * n);
    int64_t panels = pgl_ceil_div(a.rows, most_rows);
    if (panels == 1) {
        return in_one_piece(call, a, u, vh, values);
    }
    pgl_matrix cores;
    PGL_TRY(pgl_new_matrix(call, wide, a.count, panels * n, n, PGL_ROW_MAJOR, &cores));
    for (int64_t panel = 0; panel < panels; panel++) {
        pgl_mark mark = call->arena;
        pgl_matrix core = pgl_rows(cores, panel * n, n);
        PGL_TRY(in_one_piece(call, panel_of(a, panel, panels), panel_of(u, panel, panels), core,
                             values));
        PGL_TRY(pgl_scale_rows(call, core, core, values));
        pgl_release(call, mark);
    }
    PGL_TRY(decompose(call, cores, u.data ? cores : u, vh, values));
    for (int64_t panel = 0; panel < panels && u.data; panel++) {
        pgl_matrix rows = panel_of(u, panel, panels);
        PGL_TRY(pgl_multiply(call, rows, rows, pgl_rows(cores, panel * n, n), PGL_IN_DOUBLE));
    }
    return PGL_OK;
}

pgl_status pgl_svd_by_gesvd(pgl_call *call, const pgl_svd_job *job) {
    if (!job->scaled) {
        return PGL_DECLINED; /* It may loop on NaN, and loses accuracy on tiny input. */
    }
    if (!pgl_step_enabled(call, PGL_STEP_GESVD)) {
        return PGL_NO_CONVERGENCE;
    }
    pgl_record_step(call, PGL_STEP_GESVD);
    PGL_TRY(decompose(call, job->a, job->u, pgl_adjoint(job->v), job->values));
    return job->lead == PGL_LEAD_V ? pgl_orient(call, job->v, job->u) : PGL_OK;
}

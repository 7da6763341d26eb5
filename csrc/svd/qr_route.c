/* The values of a tall matrix in double precision, from the triangle of its QR factorisation.

   On a host, Householder reflections of one panel of rows after another cost less than the repair
   of the Gram route. */
#include "core/arena.h"
#include "dense/vectors.h"
#include "svd/routes.h"

/* A panel stays in the cache, and its sums are too short for equal terms to bias them much. */
#define PANEL_ROWS 256

/* Each panel adds a rounding error to the triangle, so more than this many are merged as a tree. */
#define MOST_PANELS_IN_A_CHAIN 32

/* Up to this many rows for each column, the Gram matrix saves too little to be worth a try. */
#define MOST_ROWS_TO_GO_FIRST 16

bool pgl_qr_takes(const pgl_call *call, const pgl_svd_job *job) {
    return pgl_step_enabled(call, PGL_STEP_QR) && call->backend->absorb_rows &&
           job->u.data == NULL && !job->largest_only && !pgl_is_single(job->a.dtype) &&
           job->a.rows > job->a.cols;
}

bool pgl_qr_goes_first(const pgl_call *call, const pgl_svd_job *job) {
    return pgl_qr_takes(call, job) && job->a.rows < MOST_ROWS_TO_GO_FIRST * (int64_t)job->a.cols;
}

static pgl_status absorb_in_a_chain(pgl_call *call, pgl_matrix r, pgl_matrix a) {
    PGL_TRY(call->backend->fill(call, r, 0));
    for (int64_t first = 0; first < a.rows; first += PANEL_ROWS) {
        pgl_mark mark = call->arena;
        int64_t rows = pgl_min(PANEL_ROWS, a.rows - first);
        pgl_matrix panel;
        PGL_TRY(pgl_new_matrix(call, a.dtype, a.count, rows, a.cols, PGL_COLUMN_MAJOR, &panel));
        PGL_TRY(pgl_copy(call, panel, pgl_rows(a, first, rows)));
        PGL_TRY(call->backend->absorb_rows(call, r, panel));
        pgl_release(call, mark);
        PGL_TRY(pgl_poll(call));
    }
    return PGL_OK;
}

static pgl_status new_triangle(pgl_call *call, pgl_matrix a, pgl_matrix *r) {
    /* A merge costs as much as a.cols rows do. */
    if (a.rows <= pgl_max((int64_t)PANEL_ROWS * MOST_PANELS_IN_A_CHAIN, 16 * (int64_t)a.cols)) {
        PGL_TRY(pgl_new_square(call, a, r));
        return absorb_in_a_chain(call, *r, a);
    }
    int64_t half = a.rows / 2;
    PGL_TRY(new_triangle(call, pgl_rows(a, 0, half), r));
    pgl_mark mark = call->arena;
    pgl_matrix lower;
    PGL_TRY(new_triangle(call, pgl_rows(a, half, a.rows - half), &lower));
    PGL_TRY(call->backend->absorb_rows(call, *r, lower));
    pgl_release(call, mark);
    return PGL_OK;
}

pgl_status pgl_values_by_qr(pgl_call *call, const pgl_svd_job *job) {
    pgl_record_step(call, PGL_STEP_QR);
    pgl_svd_job triangle = *job;
    triangle.scaled = false;
    PGL_TRY(new_triangle(call, job->a, &triangle.a));
    return pgl_svd_solve(call, &triangle);
}

pgl_status pgl_svd_by_qr(pgl_call *call, const pgl_svd_job *job) {
    if (!job->scaled) {
        double *largest = NULL;
        PGL_TRY(pgl_host_scratch(call, job->a.count, sizeof *largest, (void *)&largest));
        PGL_TRY(call->backend->max_abs(call, largest, job->a));
        for (int64_t item = 0; item < job->a.count; item++) {
            if (!pgl_is_moderate_square(largest[item] * largest[item])) {
                return PGL_DECLINED;
            }
        }
    }
    return pgl_values_by_qr(call, job);
}

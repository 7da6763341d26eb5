/* The SVD by LAPACK's gesdd, for nearly square matrices in double precision.

   There it is nearly as quick as the Gram route at its best, at any condition number. But it can
   miss the gate, on tight clusters and where entries repeat. So its residual is measured. */
#include "core/arena.h"
#include "dense/products.h"
#include "dense/vectors.h"
#include "svd/routes.h"

/* LAPACK indexes a workspace of up to so many times the matrix. */
#define MOST_WORKSPACE 6

bool pgl_gesdd_takes(const pgl_call *call, const pgl_svd_job *job) {
    pgl_matrix a = job->a;
    return pgl_step_enabled(call, PGL_STEP_GESDD) && call->backend->gesdd && job->u.data &&
           job->u.data != a.data && !pgl_is_single(a.dtype) && a.rows < 2 * (int64_t)a.cols &&
           (int64_t)a.rows * a.cols <= call->settings.index_limit / MOST_WORKSPACE;
}

/* Each column of a v - u s bounds the error of its value, and all of them make the residual. */
static bool keeps_gate(pgl_matrix a, const double *values, const double *misses) {
    double allowed = pgl_gate(a.dtype, a.cols) / 2;
    double squared_values = 0;
    double squared_misses = 0;
    for (int64_t col = 0; col < a.cols; col++) {
        if (!(misses[col] <= allowed * values[0])) {
            return false;
        }
        squared_values += values[col] * values[col];
        squared_misses += misses[col] * misses[col];
    }
    return squared_misses <= allowed * allowed * squared_values;
}

static pgl_status check(pgl_call *call, const pgl_svd_job *job, pgl_matrix u, pgl_matrix v,
                        pgl_matrix spare) {
    double *misses = NULL;
    PGL_TRY(pgl_new_column_values(call, u, &misses));
    PGL_TRY(pgl_multiply(call, spare, job->a, v, PGL_IN_DOUBLE));
    PGL_TRY(pgl_negate(call, spare));
    PGL_TRY(pgl_add_scaled_columns(call, spare, u, job->values));
    PGL_TRY(call->backend->column_norms(call, misses, spare));
    for (int64_t first = 0; first < u.count * u.cols; first += u.cols) {
        if (!keeps_gate(u, job->values + first, misses + first)) {
            return PGL_NO_CONVERGENCE;
        }
    }
    return PGL_OK;
}

pgl_status pgl_svd_by_gesdd(pgl_call *call, const pgl_svd_job *job) {
    if (!job->scaled) {
        return PGL_DECLINED;
    }
    pgl_record_step(call, PGL_STEP_GESDD);
    pgl_matrix a = job->a;
    pgl_matrix work;
    pgl_matrix u;
    pgl_matrix vh;
    PGL_TRY(pgl_new_matrix(call, a.dtype, a.count, a.rows, a.cols, PGL_COLUMN_MAJOR, &work));
    PGL_TRY(pgl_new_matrix(call, a.dtype, a.count, a.rows, a.cols, PGL_COLUMN_MAJOR, &u));
    PGL_TRY(pgl_new_square(call, a, &vh));
    PGL_TRY(pgl_copy(call, work, a));
    PGL_TRY(call->backend->gesdd(call, work, u, vh, job->values));
    PGL_TRY(check(call, job, u, pgl_adjoint(vh), work));
    PGL_TRY(pgl_copy(call, job->u, u));
    PGL_TRY(pgl_copy(call, job->v, pgl_adjoint(vh)));
    return job->lead == PGL_LEAD_V ? pgl_orient(call, job->v, job->u) : PGL_OK;
}

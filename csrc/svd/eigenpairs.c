/* The eigenpairs of a^H a.

   The Gram matrix doubles as the check on the input: its diagonal shows NaN, infinity, overflow and
   underflow, so ordinary input needs no pass of its own for scaling. */
#include <math.h>

#include "core/arena.h"
#include "dense/products.h"
#include "dense/vectors.h"
#include "svd/routes.h"

/* Within this range of squares, all that matters to the result has a normal square too. */
static bool is_usable(const pgl_svd_job *job, double largest_square) {
    return job->scaled || (largest_square > 1e-150 && largest_square < 1e150);
}

/* The SVD of a positive semidefinite matrix is its eigendecomposition. */
static pgl_status by_jacobi(pgl_call *call, const pgl_svd_job *job, pgl_small_svd svd) {
    PGL_TRY(pgl_jacobi_to_host(call, svd, job->values));
    for (int64_t item = 0; item < svd.a.count; item++) {
        if (!is_usable(job, job->values[item * svd.a.cols])) {
            return PGL_DECLINED;
        }
    }
    return PGL_OK;
}

/* The negated matrix is solved, since its ascending order is the descending one that we want. */
static pgl_status by_eigh(pgl_call *call, const pgl_svd_job *job, pgl_matrix g, bool vectors,
                          pgl_matrix v) {
    int64_t n = g.cols;
    double *scales = NULL;
    PGL_TRY(pgl_host_scratch(call, g.count, sizeof *scales, (void *)&scales));
    PGL_TRY(pgl_fetch_row(call, job->values, pgl_diagonal(g)));
    for (int64_t item = 0; item < g.count; item++) {
        double trace = 0;
        for (int64_t col = 0; col < n; col++) {
            trace += job->values[(item * n) + col];
        }
        if (!is_usable(job, trace)) {
            return PGL_DECLINED;
        }
        scales[item] = -pgl_unit_scale(trace);
    }
    if (!pgl_step_enabled(call, PGL_STEP_EIGH)) {
        return PGL_NO_CONVERGENCE;
    }
    pgl_record_step(call, PGL_STEP_EIGH);
    PGL_TRY(pgl_scale_matrices(call, v, g, scales));
    PGL_TRY(call->backend->eigh(call, v, vectors, job->values));
    for (int64_t i = 0; i < g.count * n; i++) {
        job->values[i] /= scales[i / n];
    }
    return PGL_OK;
}

pgl_status pgl_gram_eigenpairs(pgl_call *call, const pgl_svd_job *job, bool vectors,
                               pgl_matrix *v) {
    pgl_matrix a = job->a;
    PGL_TRY(
        pgl_new_matrix(call, pgl_wide_type(a.dtype), a.count, a.cols, a.cols, PGL_COLUMN_MAJOR, v));
    pgl_mark mark = call->arena;
    pgl_small_svd small = {.v = vectors ? *v : (pgl_matrix){0}};
    PGL_TRY(pgl_gram(call, a, &small.a));
    PGL_TRY(pgl_jacobi_takes(call, &small) ? by_jacobi(call, job, small)
                                           : by_eigh(call, job, small.a, vectors, *v));
    pgl_release(call, mark);
    return pgl_poll(call);
}

/* The eigenpairs of a^H a.

   The Gram matrix doubles as the check on the input: its diagonal shows NaN, infinity, overflow and
   underflow, so ordinary input needs no pass of its own for scaling. */
#include <math.h>

#include "core/arena.h"
#include "dense/products.h"
#include "dense/reduce.h"
#include "dense/vectors.h"
#include "svd/routes.h"

static bool is_usable(bool scaled, double largest_square) {
    return scaled ? isfinite(largest_square) : pgl_is_moderate_square(largest_square);
}

/* The left singular vectors of a positive semidefinite matrix are eigenvectors. */
static pgl_status by_jacobi(pgl_call *call, const pgl_eigen_job *job, pgl_small_svd svd) {
    PGL_TRY(pgl_jacobi_to_host(call, svd, job->values));
    for (int64_t item = 0; item < svd.a.count; item++) {
        if (!is_usable(job->scaled, job->values[item * svd.a.cols])) {
            return PGL_DECLINED;
        }
    }
    return PGL_OK;
}

/* Adds noise the size of one rounding error, with `spare` as a buffer. Exact structure, such as
   equal or vanishing entries, is what makes the reduction to tridiagonal form underflow. */
static pgl_status perturb(pgl_call *call, pgl_matrix g, pgl_matrix spare) {
    pgl_matrix largest = pgl_transpose(pgl_diagonal(g));
    pgl_matrix amplitudes;
    PGL_TRY(pgl_reduce_columns(call, &largest, PGL_LARGEST));
    PGL_TRY(pgl_new_matrix(call, PGL_F64, g.count, 1, g.cols, PGL_ROW_MAJOR, &amplitudes));
    largest.cols = g.cols;
    largest.col_stride = 0;
    PGL_TRY(pgl_copy(call, amplitudes, largest));
    PGL_TRY(call->backend->fill(call, spare, 0));
    PGL_TRY(call->backend->fill_noise(call, spare, (const double *)amplitudes.data, 0));
    return pgl_add_multiple(call, g, spare, DBL_EPSILON);
}

/* The negated matrix is solved, since its ascending order is the descending one that we want. */
static pgl_status by_eigh(pgl_call *call, const pgl_eigen_job *job, pgl_matrix v) {
    pgl_matrix g = job->g;
    int64_t n = g.cols;
    double *scales = NULL;
    PGL_TRY(pgl_host_scratch(call, g.count, sizeof *scales, (void *)&scales));
    PGL_TRY(pgl_fetch_totals(call, scales, pgl_transpose(pgl_diagonal(g)), PGL_SUM));
    for (int64_t item = 0; item < g.count; item++) {
        if (!is_usable(job->scaled, scales[item])) {
            return PGL_DECLINED;
        }
        scales[item] = -pgl_unit_scale(scales[item]);
    }

    /* Without vectors a failure would go unseen, so then the matrix is perturbed from the start. */
    pgl_status status = PGL_NO_CONVERGENCE;
    for (int step = job->vectors > 0 ? PGL_STEP_EIGH : PGL_STEP_PERTURBED_EIGH;
         step <= PGL_STEP_PERTURBED_EIGH && status == PGL_NO_CONVERGENCE; step++) {
        if (!pgl_step_enabled(call, (pgl_step)step)) {
            continue;
        }
        pgl_record_step(call, (pgl_step)step);
        if (step == PGL_STEP_PERTURBED_EIGH) {
            PGL_TRY(perturb(call, g, v));
        }
        PGL_TRY(pgl_scale_matrices(call, v, g, scales));
        status = call->backend->eigh(call, v, job->vectors, job->values);
    }
    PGL_TRY(status);
    for (int64_t item = 0; item < g.count; item++) {
        double undo = 1 / scales[item];
        for (int64_t col = 0; col < n; col++) {
            job->values[(item * n) + col] *= undo;
        }
    }
    return PGL_OK;
}

pgl_status pgl_eigenpairs(pgl_call *call, const pgl_eigen_job *job, pgl_matrix v) {
    pgl_mark mark = call->arena;
    pgl_small_svd small = {
        .a = job->g, .is_gram = true, .u = job->vectors > 0 ? v : (pgl_matrix){0}};
    PGL_TRY(pgl_jacobi_takes(call, &small) ? by_jacobi(call, job, small) : by_eigh(call, job, v));
    pgl_release(call, mark);
    return pgl_poll(call);
}

pgl_status pgl_gram_eigenpairs(pgl_call *call, const pgl_svd_job *job, bool vectors,
                               pgl_matrix *v) {
    pgl_matrix a = job->a;
    PGL_TRY(pgl_new_square(call, a, v));
    pgl_mark mark = call->arena;
    pgl_eigen_job eigen = {
        .vectors = vectors ? a.cols : 0, .values = job->values, .scaled = job->scaled};
    PGL_TRY(pgl_gram(call, a, &eigen.g));
    PGL_TRY(pgl_eigenpairs(call, &eigen, *v));
    pgl_release(call, mark);
    return PGL_OK;
}

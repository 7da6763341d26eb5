/* What the files of the SVD share. Here a = u diag(s) v^H, and a is never wide. */
#ifndef PGL_SVD_ROUTES_H
#define PGL_SVD_ROUTES_H

#include "core/backend.h"

/* The thin SVD of a stack that is small enough to be treated at once. */
typedef struct {
    pgl_matrix a;
    pgl_matrix u, v; /* Both or neither. `u` may be `a`. */
    double *values;  /* Host, descending. NaN for a matrix that is not finite. */
    pgl_lead lead;
    bool largest_only;
    bool stop_at_non_finite; /* Return PGL_NOT_FINITE at once, with only those NaN values set. */
    bool scaled;             /* Each matrix is known to be finite, and zero or near 1 in size. */
    /* For a block cut from a larger problem: errors count relative to this norm, if it is the
       larger, and `depth` is the number of such cuts. */
    double outer_norm;
    int depth;
} pgl_svd_job;

/* Picks a route, and falls back to others. */
pgl_status pgl_svd_solve(pgl_call *call, const pgl_svd_job *job);

/* The routes. Each returns PGL_DECLINED, before it writes, for input that needs scaling. */
pgl_status pgl_svd_by_gram(pgl_call *call, const pgl_svd_job *job);
pgl_status pgl_svd_by_gesvd(pgl_call *call, const pgl_svd_job *job);
pgl_status pgl_svd_by_gesdd(pgl_call *call, const pgl_svd_job *job);
pgl_status pgl_svd_by_qr(pgl_call *call, const pgl_svd_job *job);

/* The last of those, for input that is known to be finite and of moderate size. */
pgl_status pgl_values_by_qr(pgl_call *call, const pgl_svd_job *job);

bool pgl_qr_takes(const pgl_call *call, const pgl_svd_job *job);
bool pgl_qr_goes_first(const pgl_call *call, const pgl_svd_job *job);
bool pgl_gesdd_takes(const pgl_call *call, const pgl_svd_job *job);
bool pgl_gesvd_goes_first(const pgl_call *call, const pgl_svd_job *job);

/* Whether the one-kernel Jacobi method can do this. */
bool pgl_jacobi_takes(pgl_call *call, const pgl_small_svd *svd);

/* Runs it for an algorithm that needs the values on the host. `s` is ignored. */
pgl_status pgl_jacobi_to_host(pgl_call *call, pgl_small_svd svd, double *values);

/* Whether, beside this largest square, all that matters to a result has a normal square too. */
static inline bool pgl_is_moderate_square(double largest) {
    return largest > 1e-150 && largest < 1e150;
}

/* The eigenpairs of a stack of positive semidefinite matrices of a wide type. */
typedef struct {
    pgl_matrix g;    /* It may be changed by a rounding error. */
    int64_t vectors; /* How many of the leading ones are wanted. */
    double *values;  /* Host, descending; all of them. */
    bool scaled;     /* Otherwise a matrix that is near the ends of the range is declined. */
} pgl_eigen_job;

/* `v` is packed and column-major, with the shape of g. */
pgl_status pgl_eigenpairs(pgl_call *call, const pgl_eigen_job *job, pgl_matrix v);

/* Descending eigenvalues of the Gram matrix of job->a, into job->values, and new eigenvectors.
   Without `vectors`, `v` is not set. */
pgl_status pgl_gram_eigenpairs(pgl_call *call, const pgl_svd_job *job, bool vectors, pgl_matrix *v);

/* A factorisation a v = (q x) r in the making. All but q are square and of the wide type. */
typedef struct {
    pgl_matrix q, x, r, v;
    int64_t roll; /* Of the rows of q; see pgl_plan_roll. */
} pgl_factors;

/* Factors q diag(scales) as (q x) r, by changing q, with q x orthonormal and r upper triangular. A
   column that adds less than the matrix's number in `negligible` to that product may be replaced.
   The scales are on the host, descend, and are destroyed. */
pgl_status pgl_cholesky_qr(pgl_call *call, const pgl_factors *factors, double *scales,
                           const double *negligible);

/* One pass of it, in place. It declines unless q is nearly orthonormal already. */
pgl_status pgl_cholesky_touch_up(pgl_call *call, pgl_matrix q);

/* Diagonalises r by rotating columns of x and v, and sets job->values to it in descending order. */
pgl_status pgl_repair(pgl_call *call, const pgl_svd_job *job, pgl_factors *factors);

/* Fills the columns of `u` after the first `known`, which are orthonormal, to a unitary matrix. */
pgl_status pgl_complete_basis(pgl_call *call, pgl_matrix u, int64_t known);

/* Fixes the phases of the columns of `lead`, and turns those of the optional `follower` alike. */
pgl_status pgl_orient(pgl_call *call, pgl_matrix lead, pgl_matrix follower);

/* A power of two that brings `size`, which is finite, near 1. It is 1 for 0. */
double pgl_unit_scale(double size);

/* The SVD of a stack of any length, with `u` thin or full. With `fault`, it stops at a bad matrix;
   without, that matrix gives NaN. */
pgl_status pgl_svd_stack(pgl_call *call, pgl_small_svd svd, pgl_svd_fault *fault);

#endif

/* What the files of svds share. The right singular vectors of t are searched for as eigenvectors of
   t^H t, and then turned into triples whose residuals are measured. */
#ifndef PGL_SVDS_SEARCH_H
#define PGL_SVDS_SEARCH_H

#include "svds/operator.h"

typedef struct {
    const pgl_operator *t;
    pgl_matrix v;   /* A block that gets the k vectors. */
    int64_t locked; /* So many of its first columns are known, and stay as they are. */
    double largest; /* The first singular value, if any are locked. */
    double tolerance;
    uint32_t seed;      /* It changes with each use. */
    int64_t steps_left; /* At zero, Lanczos gives the best that it has. */
} pgl_search;

/* ---- plan.c. Times are in the back end's flops. ---- */

typedef struct {
    int64_t width;    /* Of a block. */
    int64_t capacity; /* The most columns of the basis, apart from the locked ones. */
    int64_t first_check;
    double step_cost;
    double cost; /* For a spectrum that falls as those of real data do. */
} pgl_lanczos_plan;

/* With `wide`, a block has a column for each value that is wanted. */
pgl_lanczos_plan pgl_plan_lanczos(const pgl_call *call, const pgl_search *search, bool wide);

double pgl_eigen_cost(const pgl_call *call, pgl_dtype dtype, int64_t size);

/* Infinite if t^H t is too large to be formed. */
double pgl_gram_cost(const pgl_call *call, const pgl_operator *t);

/* ---- lanczos.c ---- */

/* Declines once it has spent the budget. Sets `crowded` if so many values are equal that a block
   might have missed further copies. */
pgl_status pgl_search_by_lanczos(pgl_call *call, pgl_search *search, pgl_lanczos_plan plan,
                                 double budget, bool *crowded);

/* ---- basis.c ---- */

/* Subtracts from a block its part along an orthonormal basis, which `overlaps` gets as a new
 * matrix. */
pgl_status pgl_project_out(pgl_call *call, pgl_matrix block, pgl_matrix basis,
                           pgl_matrix *overlaps);

/* Projects out the columns that the corner stands for, and writes that. */
pgl_status pgl_couple(pgl_call *call, const pgl_extension *extension);

/* Does that, and makes the block orthonormal. Where it lacks rank, noise comes in. It clears the
   errand unless that has run on the finished block. */
pgl_status pgl_extend_basis(pgl_call *call, pgl_extension *extension, uint32_t *seed);

/* The thin SVD, with the values on the host and a new v of the wide type. `u` may be the block. */
pgl_status pgl_factor_block(pgl_call *call, pgl_matrix block, pgl_matrix u, double *values,
                            pgl_matrix *v);

/* Takes the rounding errors off columns that are orthonormal but for those. */
pgl_status pgl_polish(pgl_call *call, pgl_matrix block);

pgl_status pgl_fill_with_noise(pgl_call *call, pgl_matrix block, uint32_t *seed);

/* ---- triples.c ---- */

pgl_status pgl_search_by_gram(pgl_call *call, const pgl_search *search);

/* Rotates search->v to the best triples in its span. `u` may have any layout, and be of single
   precision. The values and the residuals go to the host. */
pgl_status pgl_form_triples(pgl_call *call, const pgl_search *search, pgl_matrix u, double *values,
                            double *residuals);

#endif

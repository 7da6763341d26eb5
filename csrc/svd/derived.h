/* What people build from an SVD, for users' arrays. Each makes its results through the caller. */
#ifndef PGL_SVD_DERIVED_H
#define PGL_SVD_DERIVED_H

#include "core/backend.h"

/* A value counts if it is above so many times the largest of its matrix. */
typedef struct {
    const pgl_array *array; /* Optional. It broadcasts to the stack. */
    double number;          /* Below zero, the long side times eps. */
} pgl_tolerance;

pgl_status pgl_pinv(pgl_call *call, const pgl_array *x, pgl_tolerance rtol);

pgl_status pgl_matrix_rank(pgl_call *call, const pgl_array *x, pgl_tolerance rtol,
                           pgl_dtype result_type);

/* Declines unless each value of each matrix is sure to count. x is not empty. */
pgl_status pgl_prove_full_rank(pgl_call *call, const pgl_array *x, double rtol);

typedef enum {
    PGL_OF_ENTRIES,
    PGL_OF_COLUMN_SUMS,
    PGL_OF_ROW_SUMS,
    PGL_OF_SINGULAR_VALUES
} pgl_norm_terms;

pgl_status pgl_matrix_norm(pgl_call *call, const pgl_array *x, pgl_norm_terms terms,
                           pgl_reduction reduction, bool keepdims);

/* Results 0 and 1 are the factor with orthonormal columns or rows, and the Hermitian one. */
pgl_status pgl_polar(pgl_call *call, const pgl_array *x, pgl_polar_form form, bool check_finite);

/* The gradient with respect to x, for the matrices whose polar factors one kernel makes. Those of
   the two factors are optional, and have x's shape. */
pgl_status pgl_polar_gradient(pgl_call *call, const pgl_array *x, const pgl_array *const given[2],
                              pgl_polar_form form, double tie_width);

typedef struct {
    int64_t max_rank;
    double atol, rtol, max_discarded;
} pgl_truncation;

/* Copies the leading part of the thin SVD of one matrix, and sets the share of s^2 that is dropped.
 */
pgl_status pgl_truncate(pgl_call *call, const pgl_array factors[3], pgl_truncation rules,
                        double *discarded);

#endif

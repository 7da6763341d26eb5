/* The Cholesky factors of a stack of Gram matrices. */
#ifndef PGL_DENSE_CHOLESKY_H
#define PGL_DENSE_CHOLESKY_H

#include "core/backend.h"

typedef struct {
    pgl_matrix c, inverse; /* Packed and column-major, with g = c^H c. */
    double *norms;         /* Host; of the columns of the inverse. */
} pgl_cholesky_factors;

/* Makes all of them, except a `c` that is given. Declines unless each g is positive definite. */
pgl_status pgl_cholesky(pgl_call *call, pgl_matrix g, pgl_cholesky_factors *factors);

#endif

/* The k largest singular triples of a user's dense or sparse matrix. */
#ifndef PGL_SVDS_SVDS_H
#define PGL_SVDS_SVDS_H

#include "sparse/operations.h"

typedef struct {
    const pgl_operand *a;
    int64_t k;
    bool center;
    double tolerance;   /* Below zero, the default; zero for the accuracy gate. */
    int64_t most_steps; /* Zero for the default. */
    unsigned seed;
    double *total_variance; /* Host. It is set if `center` is. */
} pgl_svds_request;

/* The results are U, S, Vh, the residuals, and with `center` the means. */
pgl_status pgl_svds(pgl_call *call, const pgl_svds_request *request);

/* Replaces a request's tolerance with the one that it means, or refuses it. */
pgl_status pgl_svds_tolerance(pgl_call *call, pgl_dtype dtype, int64_t short_side,
                              double *tolerance);

#endif

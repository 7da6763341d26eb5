/* The SVD of a user's array: checks, results and errors. */
#ifndef PGL_SVD_SVD_H
#define PGL_SVD_SVD_H

#include "core/backend.h"

enum {
    PGL_SVD_U,
    PGL_SVD_S,
    PGL_SVD_VH,
    PGL_SVD_RESULTS
};

/* What a matrix that is not finite, or that does not converge, leads to. */
typedef enum {
    PGL_GIVE_NAN,
    PGL_RAISE_AND_ADVISE, /* The message names check_finite=False. */
    PGL_RAISE
} pgl_bad_input;

typedef struct {
    const pgl_array *x;
    bool vectors, full_matrices;
    pgl_bad_input bad_input;
    const pgl_array *out; /* PGL_SVD_RESULTS arrays to write to, or NULL for new results. */
} pgl_svd_request;

pgl_status pgl_svd(pgl_call *call, const pgl_svd_request *request);

/* Refuse an array that is no stack of matrices, or none that can be decomposed. */
pgl_status pgl_check_matrices(pgl_call *call, const pgl_array *x);
pgl_status pgl_check_svd_input(pgl_call *call, const pgl_array *x);

/* The targets for x = u s vh, as those for x or its transpose, whichever is not wide. */
pgl_small_svd pgl_as_tall(const pgl_array *x, pgl_matrix u, pgl_matrix s, pgl_matrix vh);

/* Fills such targets from an x that is checked and not empty. */
pgl_status pgl_decompose(pgl_call *call, const pgl_array *x, pgl_small_svd svd,
                         pgl_bad_input bad_input);

#endif

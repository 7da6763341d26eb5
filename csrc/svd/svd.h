/* The SVD of a user's array: checks, results and errors. */
#ifndef PGL_SVD_SVD_H
#define PGL_SVD_SVD_H

#include "core/array.h"

enum {
    PGL_SVD_U,
    PGL_SVD_S,
    PGL_SVD_VH,
    PGL_SVD_RESULTS
};

typedef struct {
    const pgl_array *x;
    bool vectors, full_matrices, check_finite;
    const pgl_array *out; /* PGL_SVD_RESULTS arrays to write to, or NULL for new results. */
} pgl_svd_request;

pgl_status pgl_svd(pgl_call *call, const pgl_svd_request *request);

#endif

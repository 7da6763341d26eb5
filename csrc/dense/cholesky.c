#include "dense/cholesky.h"

#include "dense/vectors.h"

pgl_status pgl_cholesky(pgl_call *call, pgl_matrix g, pgl_cholesky_factors *factors) {
    if (factors->c.data == NULL) {
        PGL_TRY(pgl_new_square(call, g, &factors->c));
    }
    PGL_TRY(pgl_new_square(call, g, &factors->inverse));
    PGL_TRY(pgl_new_column_values(call, g, &factors->norms));
    PGL_TRY(pgl_copy(call, factors->c, g));
    PGL_TRY(call->backend->cholesky(call, factors->c, factors->inverse));
    PGL_TRY(call->backend->column_norms(call, factors->norms, factors->inverse));
    for (int64_t i = 0; i < g.count * g.cols; i++) {
        if (!isfinite(factors->norms[i])) {
            return PGL_DECLINED;
        }
    }
    return PGL_OK;
}

/* Sparse results, in the caller's memory. */
#include "sparse/sparse.h"

pgl_status pgl_new_vector(pgl_call *call, int slot, const char *name, pgl_dtype dtype,
                          int64_t length, char **data) {
    pgl_array array = pgl_vector(name, NULL, dtype, length);
    PGL_TRY(pgl_new_result(call, slot, &array, "free some memory, or work on fewer rows at once"));
    *data = array.data;
    return PGL_OK;
}

pgl_status pgl_place_structure(pgl_call *call, pgl_csr *c) {
    if (c->nnz > call->settings.index_limit) {
        c->index_type = PGL_I64;
    }
    PGL_TRY(pgl_new_vector(call, PGL_RESULT_INDICES, "the result's indices", c->index_type, c->nnz,
                           &c->indices));
    return pgl_new_vector(call, PGL_RESULT_INDPTR, "the result's indptr", c->index_type,
                          (int64_t)c->rows + 1, &c->pointers);
}

pgl_status pgl_place_matrix(pgl_call *call, pgl_csr *c) {
    pgl_status status =
        pgl_new_vector(call, PGL_RESULT_DATA, "the result's data", c->dtype, c->nnz, &c->values);
    if (status == PGL_OK) {
        status = pgl_place_structure(call, c);
    }
    /* A retry should have all the memory that there is. */
    for (int slot = PGL_RESULT_DATA; slot <= PGL_RESULT_INDPTR && status == PGL_NO_MEMORY; slot++) {
        PGL_TRY(call->caller.set_result(call->caller.self, slot, NULL));
    }
    return status;
}

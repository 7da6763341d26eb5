/* Sparse results, in the caller's memory. */
#include <inttypes.h>

#include "sparse/sparse.h"

pgl_status pgl_place_structure(pgl_call *call, pgl_csr *c) {
    pgl_widen_if_needed(call, c);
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
    if (status == PGL_NO_MEMORY) {
        pgl_widen_if_needed(call, c);
        double index_bytes = (double)pgl_dtype_size(c->index_type);
        double bytes = ((double)c->nnz * ((double)pgl_dtype_size(c->dtype) + index_bytes)) +
                       ((c->rows + 1.0) * index_bytes);
        return PGL_FAIL(call, status,
                        "the result has %" PRId64 " entries and needs %s, which could not be "
                        "allocated; free some memory, or work on fewer rows at once",
                        c->nnz, pgl_bytes_text(bytes).text);
    }
    return status;
}

/* A dense product, at the places that a structure stores. That is the gradient of its values. */
#include "sparse/sparse.h"

static pgl_status read_packed(pgl_call *call, const pgl_array *array, pgl_dtype dtype,
                              pgl_matrix *packed) {
    pgl_matrix given;
    PGL_TRY(pgl_read_as_stack(call, array, 2, dtype, &given));
    return pgl_pack_dense_operand(call, given, packed);
}

pgl_status pgl_sample(pgl_call *call, const pgl_operand *a, const pgl_array *left,
                      const pgl_array *right) {
    pgl_csr sampled = a->structure;
    if (left->ndim != 2 || right->ndim != 2 || left->shape[0] != sampled.rows ||
        right->shape[0] != sampled.cols || left->shape[1] != right->shape[1]) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "the factors have shapes %s and %s, which do not fit the sparse array",
                        pgl_tuple_text(left->shape, left->ndim).text,
                        pgl_tuple_text(right->shape, right->ndim).text);
    }
    sampled.dtype = pgl_promote(left->dtype, right->dtype);
    PGL_TRY(pgl_new_vector(call, PGL_RESULT_DATA, "the gradient", sampled.dtype, sampled.nnz,
                           &sampled.values));
    if (sampled.nnz == 0) {
        return PGL_OK;
    }
    pgl_matrix packed[2];
    PGL_TRY(read_packed(call, left, sampled.dtype, &packed[0]));
    PGL_TRY(read_packed(call, right, sampled.dtype, &packed[1]));
    return call->backend->csr_sample(call, &sampled, packed[0], packed[1]);
}

/* Dense arrays that are read out of one of our own matrices. None of these waits for the device. */
#include "sparse/sparse.h"

pgl_status pgl_copy_indices(pgl_call *call, const pgl_operand *a, pgl_index_array which, bool wide,
                            int base) {
    const pgl_csr *stored = &a->structure;
    int64_t length = which == PGL_POINTERS ? (int64_t)stored->rows + 1 : stored->nnz;
    wide |= stored->nnz + base > call->settings.index_limit;
    pgl_indices copy = {.type = wide ? PGL_I64 : PGL_I32};
    PGL_TRY(pgl_new_vector(call, PGL_RESULT_DATA, "the copy", copy.type, length, &copy.data));
    if (which == PGL_MAJOR_INDICES) {
        return call->backend->expand_rows(call, copy, stored, base);
    }
    pgl_indices source =
        which == PGL_POINTERS ? pgl_pointers_from(stored, 0) : pgl_indices_from(stored, 0);
    return call->backend->shift_indices(call, copy, source, length, base);
}

pgl_status pgl_render(pgl_call *call, const pgl_operand *a, pgl_rendering what, int64_t diagonal,
                      int64_t height, int64_t width) {
    pgl_csr stored;
    PGL_TRY(pgl_describe(call, a, pgl_working_type(a->data.dtype), &stored));
    pgl_array result = {
        .name = "the dense array", .dtype = stored.dtype, .ndim = 2, .shape = {a->rows, a->cols}};
    if (what == PGL_DIAGONAL) {
        result.ndim = 1;
        result.shape[0] =
            pgl_max(pgl_min(a->rows + pgl_min(diagonal, 0), a->cols - pgl_max(diagonal, 0)), 0);
    } else if (what == PGL_PICTURE) {
        result.shape[0] = height;
        result.shape[1] = width;
    }
    PGL_TRY(pgl_new_result(call, PGL_RESULT_DATA, &result, "keep the matrix sparse"));
    pgl_matrix target;
    PGL_TRY(pgl_view_as_stack(call, &result, result.ndim, &target));
    PGL_TRY(call->backend->fill(call, target, 0));
    bool transposed = a->format == PGL_CSC;
    return call->backend->csr_render(
        call, transposed && what != PGL_DIAGONAL ? pgl_transpose(target) : target, &stored, what,
        transposed ? -diagonal : diagonal);
}

pgl_status pgl_map_values(pgl_call *call, const pgl_array *values, pgl_dtype dtype,
                          pgl_value_map map, bool as_scalar) {
    pgl_array result = *values;
    result.dtype = dtype;
    result.ndim = as_scalar ? 0 : values->ndim;
    PGL_TRY(pgl_new_result(call, PGL_RESULT_DATA, &result, "free some memory"));
    result.ndim = values->ndim;
    pgl_pack_strides(&result);
    result.conj = map.conj && pgl_is_complex(dtype);
    PGL_TRY(call->backend->repack(call, &result, values));
    return pgl_apply_factor(call, result.data, dtype, pgl_array_size(&result), map);
}

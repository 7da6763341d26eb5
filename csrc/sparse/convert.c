/* Copies and conversions of checked CSR matrices, into the arena. */
#include "core/arena.h"
#include "sparse/sparse.h"

static pgl_status new_pointers(pgl_call *call, pgl_csr *csr) {
    return pgl_scratch(call, (int64_t)csr->rows + 1, pgl_dtype_size(csr->index_type),
                       (void *)&csr->pointers);
}

static pgl_status new_indices(pgl_call *call, pgl_csr *csr) {
    return pgl_scratch(call, csr->nnz, pgl_dtype_size(csr->index_type), (void *)&csr->indices);
}

pgl_status pgl_new_entries(pgl_call *call, pgl_csr *csr) {
    PGL_TRY(new_indices(call, csr));
    return pgl_scratch(call, csr->nnz, pgl_dtype_size(csr->dtype), (void *)&csr->values);
}

pgl_status pgl_place_in_arena(pgl_call *call, pgl_csr *csr) {
    PGL_TRY(new_pointers(call, csr));
    return pgl_new_entries(call, csr);
}

pgl_status pgl_fetch_index(pgl_call *call, pgl_indices at, int64_t *value) {
    if (at.type == PGL_I64) {
        return call->backend->download(call, value, at.data, sizeof *value);
    }
    int32_t narrow = 0;
    PGL_TRY(call->backend->download(call, &narrow, at.data, sizeof narrow));
    *value = narrow;
    return PGL_OK;
}

pgl_status pgl_make_canonical(pgl_call *call, pgl_csr *csr, bool transpose) {
    if (csr->canonical && csr->pointers && !transpose) {
        return PGL_OK;
    }
    pgl_record_step(call, PGL_STEP_REORDER);
    pgl_csr from = *csr;
    if (transpose) {
        csr->rows = from.cols;
        csr->cols = from.rows;
    }
    csr->canonical = true;
    csr->row_indices = NULL;
    PGL_TRY(pgl_place_in_arena(call, csr));
    pgl_mark mark = call->arena;
    PGL_TRY(call->backend->csr_reorder(call, csr, &from, transpose, NULL));
    pgl_release(call, mark);
    return PGL_OK;
}

pgl_status pgl_set_index_type(pgl_call *call, pgl_csr *csr, pgl_dtype index_type) {
    if (csr->index_type == index_type) {
        return PGL_OK;
    }
    pgl_csr from = *csr;
    csr->index_type = index_type;
    PGL_TRY(new_pointers(call, csr));
    PGL_TRY(new_indices(call, csr));
    PGL_TRY(call->backend->shift_indices(call, pgl_pointers_from(csr, 0),
                                         pgl_pointers_from(&from, 0), (int64_t)csr->rows + 1, 0));
    return call->backend->shift_indices(call, pgl_indices_from(csr, 0), pgl_indices_from(&from, 0),
                                        csr->nnz, 0);
}

pgl_status pgl_copy_entries(pgl_call *call, const pgl_csr *to, int64_t offset,
                            const pgl_csr *from) {
    PGL_TRY(call->backend->shift_indices(call, pgl_indices_from(to, offset),
                                         pgl_indices_from(from, 0), from->nnz, 0));
    char *target = to->values + (offset * pgl_dtype_size(to->dtype));
    pgl_array to_values = pgl_vector("data", target, to->dtype, from->nnz);
    pgl_array from_values = pgl_vector("data", from->values, from->dtype, from->nnz);
    return call->backend->repack(call, &to_values, &from_values);
}

pgl_status pgl_copy_rows(pgl_call *call, const pgl_csr *csr, int64_t first, int64_t end,
                         pgl_csr *rows, pgl_placer place) {
    int64_t first_entry = 0;
    int64_t end_entry = 0;
    PGL_TRY(pgl_fetch_index(call, pgl_pointers_from(csr, first), &first_entry));
    PGL_TRY(pgl_fetch_index(call, pgl_pointers_from(csr, end), &end_entry));
    pgl_csr entries = *csr;
    entries.nnz = end_entry - first_entry;
    entries.indices = pgl_indices_from(csr, first_entry).data;
    entries.values += first_entry * pgl_dtype_size(csr->dtype);

    rows->nnz = entries.nnz;
    rows->rows = (int32_t)(end - first);
    PGL_TRY(place(call, rows));
    PGL_TRY(call->backend->shift_indices(call, pgl_pointers_from(rows, 0),
                                         pgl_pointers_from(csr, first), end - first + 1,
                                         -first_entry));
    return pgl_copy_entries(call, rows, 0, &entries);
}

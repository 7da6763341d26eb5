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

static pgl_status new_values(pgl_call *call, pgl_csr *csr) {
    return pgl_scratch(call, csr->nnz, pgl_dtype_size(csr->dtype), (void *)&csr->values);
}

static pgl_status new_arrays(pgl_call *call, pgl_csr *csr) {
    PGL_TRY(new_pointers(call, csr));
    PGL_TRY(new_indices(call, csr));
    return new_values(call, csr);
}

pgl_status pgl_place_in_arena(pgl_call *call, pgl_csr *csr) {
    pgl_widen_if_needed(call, csr);
    return new_arrays(call, csr);
}

pgl_status pgl_keep_place(pgl_call *call, pgl_csr *csr) {
    return PGL_OK;
}

pgl_status pgl_new_unit_rows(pgl_call *call, pgl_csr *csr, bool diagonal, int64_t shift) {
    csr->nnz = csr->rows;
    csr->canonical = true;
    PGL_TRY(new_arrays(call, csr));
    PGL_TRY(call->backend->shift_indices(call, pgl_pointers_from(csr, 0), (pgl_indices){0},
                                         csr->nnz + 1, 0));
    PGL_TRY(diagonal ? call->backend->shift_indices(call, pgl_indices_from(csr, 0),
                                                    (pgl_indices){0}, csr->nnz, shift)
                     : call->backend->set_bytes(call, csr->indices, 0,
                                                csr->nnz * pgl_dtype_size(csr->index_type)));
    return call->backend->fill(
        call, pgl_packed(csr->values, csr->dtype, 1, 1, csr->nnz, PGL_ROW_MAJOR), 1);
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

pgl_status pgl_add_row_lengths(pgl_call *call, int64_t *host, const pgl_csr *csr) {
    pgl_mark mark = call->arena;
    int64_t bytes = ((int64_t)csr->rows + 1) * pgl_dtype_size(csr->index_type);
    char *pointers = NULL;
    PGL_TRY(pgl_host_scratch(call, bytes, 1, (void *)&pointers));
    PGL_TRY(call->backend->download(call, pointers, csr->pointers, bytes));
    for (int64_t row = 0; row < csr->rows; row++) {
        host[row] += pgl_load_index(csr->index_type, pointers, row + 1) -
                     pgl_load_index(csr->index_type, pointers, row);
    }
    pgl_release(call, mark);
    return PGL_OK;
}

pgl_status pgl_reorder_into(pgl_call *call, pgl_csr *to, const pgl_csr *from, bool transpose) {
    pgl_record_step(call, PGL_STEP_REORDER);
    pgl_dtype index_type = to->index_type;
    *to = pgl_shaped_like(from, transpose);
    to->index_type = index_type;
    to->nnz = from->nnz;
    to->canonical = true;
    PGL_TRY(pgl_place_in_arena(call, to));
    pgl_mark mark = call->arena;
    PGL_TRY(call->backend->csr_reorder(call, to, from, transpose, pgl_keep_place));
    pgl_release(call, mark);
    return PGL_OK;
}

pgl_status pgl_make_canonical(pgl_call *call, pgl_csr *csr, bool transpose) {
    pgl_csr from = *csr;
    return csr->canonical && csr->pointers && !transpose
               ? PGL_OK
               : pgl_reorder_into(call, csr, &from, transpose);
}

pgl_status pgl_read_canonical(pgl_call *call, const pgl_operand *operand, pgl_dtype dtype,
                              bool by_columns, pgl_csr *csr) {
    PGL_TRY(pgl_refuse_building(call));
    PGL_TRY(pgl_describe(call, operand, dtype, csr));
    PGL_TRY(pgl_check_structure(call, operand, csr));
    return pgl_make_canonical(call, csr, by_columns != (operand->format == PGL_CSC));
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

static pgl_status move_values(pgl_call *call, char *to, const pgl_csr *from, bool conj) {
    pgl_array to_values = pgl_vector("data", to, from->dtype, from->nnz);
    pgl_array from_values = pgl_vector("data", from->values, from->dtype, from->nnz);
    from_values.conj = conj;
    return call->backend->repack(call, &to_values, &from_values);
}

pgl_status pgl_copy_values(pgl_call *call, pgl_csr *csr, bool conj) {
    pgl_csr from = *csr;
    PGL_TRY(new_values(call, csr));
    return move_values(call, csr->values, &from, conj);
}

static pgl_status copy_entries(pgl_call *call, const pgl_csr *to, int64_t offset,
                               const pgl_csr *from) {
    PGL_TRY(call->backend->shift_indices(call, pgl_indices_from(to, offset),
                                         pgl_indices_from(from, 0), from->nnz, 0));
    return move_values(call, to->values + (offset * pgl_dtype_size(to->dtype)), from, false);
}

pgl_status pgl_append_rows(pgl_call *call, pgl_csr *to, const pgl_csr *rows) {
    PGL_TRY(call->backend->shift_indices(call, pgl_pointers_from(to, to->rows),
                                         pgl_pointers_from(rows, 0), (int64_t)rows->rows + 1,
                                         to->nnz));
    PGL_TRY(copy_entries(call, to, to->nnz, rows));
    to->rows += rows->rows;
    to->nnz += rows->nnz;
    return PGL_OK;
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
    return copy_entries(call, rows, 0, &entries);
}

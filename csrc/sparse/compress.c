/* From any operand to the canonical arrays that one of our own matrices keeps. */
#include "core/arena.h"
#include "sparse/sparse.h"

static pgl_status from_dense(pgl_call *call, const pgl_array *dense, bool by_columns,
                             pgl_dtype dtype) {
    if (dense->ndim != 2) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "%s has shape %s, but a sparse array has two dimensions", dense->name,
                        pgl_tuple_text(dense->shape, dense->ndim).text);
    }
    pgl_matrix a;
    PGL_TRY(pgl_read_as_stack(call, dense, 2, dtype, &a));
    a = by_columns ? pgl_transpose(a) : a;
    pgl_matrix packed = a;
    if (!pgl_is_packed_by_rows(a)) {
        PGL_TRY(pgl_new_matrix(call, dtype, 1, a.rows, a.cols, PGL_ROW_MAJOR, &packed));
        PGL_TRY(pgl_copy(call, packed, a));
    }
    pgl_csr full = {.rows = a.rows,
                    .cols = a.cols,
                    .nnz = (int64_t)a.rows * a.cols,
                    .dtype = dtype,
                    .index_type = PGL_I32,
                    .values = packed.data};
    pgl_csr result = pgl_shaped_like(&full, false);
    return call->backend->csr_drop_zeros(call, &result, &full, pgl_place_matrix);
}

static pgl_status from_sparse(pgl_call *call, const pgl_operand *a, bool by_columns,
                              pgl_dtype dtype, int64_t shape[2]) {
    pgl_csr stored;
    PGL_TRY(pgl_describe(call, a, dtype, &stored));
    PGL_TRY(pgl_check_structure(call, a, &stored));
    shape[a->format == PGL_CSC] = stored.rows;
    shape[a->format != PGL_CSC] = stored.cols;
    bool transpose = by_columns != (a->format == PGL_CSC);
    pgl_csr result = pgl_shaped_like(&stored, transpose);
    if (transpose || !stored.canonical) {
        pgl_record_step(call, PGL_STEP_REORDER);
        return call->backend->csr_reorder(call, &result, &stored, transpose, pgl_place_matrix);
    }
    result.nnz = stored.nnz;
    PGL_TRY(pgl_place_structure(call, &result));
    PGL_TRY(call->backend->shift_indices(call, pgl_indices_from(&result, 0),
                                         pgl_indices_from(&stored, 0), stored.nnz, 0));
    if (a->format == PGL_COO) {
        return call->backend->count_rows(call, pgl_pointers_from(&result, 0), &stored);
    }
    return call->backend->shift_indices(call, pgl_pointers_from(&result, 0),
                                        pgl_pointers_from(&stored, 0), (int64_t)stored.rows + 1, 0);
}

pgl_status pgl_compress(pgl_call *call, const pgl_operand *a, bool by_columns, pgl_dtype dtype,
                        int64_t shape[2]) {
    PGL_TRY(pgl_refuse_building(call));
    if (a->format == PGL_DENSE) {
        PGL_TRY(from_dense(call, &a->data, by_columns, dtype));
        shape[0] = a->data.shape[0];
        shape[1] = a->data.shape[1];
    } else {
        PGL_TRY(from_sparse(call, a, by_columns, dtype, shape));
    }
    return call->backend->wait(call);
}

pgl_status pgl_drop_zeros(pgl_call *call, const pgl_operand *a) {
    PGL_TRY(pgl_refuse_building(call));
    pgl_csr stored;
    PGL_TRY(pgl_describe(call, a, pgl_working_type(a->data.dtype), &stored));
    pgl_csr result = pgl_shaped_like(&stored, false);
    PGL_TRY(call->backend->csr_drop_zeros(call, &result, &stored, pgl_place_matrix));
    return call->backend->wait(call);
}

pgl_status pgl_add(pgl_call *call, const pgl_operand *a, const pgl_operand *b, bool subtract) {
    PGL_TRY(pgl_refuse_building(call));
    pgl_dtype dtype = pgl_promote(a->data.dtype, b->data.dtype);
    pgl_csr left;
    pgl_csr right;
    PGL_TRY(pgl_describe(call, a, dtype, &left));
    PGL_TRY(pgl_describe(call, b, dtype, &right));
    pgl_dtype index_type = left.index_type == PGL_I64 ? PGL_I64 : right.index_type;
    PGL_TRY(pgl_set_index_type(call, &left, index_type));
    PGL_TRY(pgl_set_index_type(call, &right, index_type));
    pgl_csr result = pgl_shaped_like(&left, false);
    PGL_TRY(call->backend->csr_add(call, &result, &left, &right, subtract, pgl_place_matrix));
    return call->backend->wait(call);
}

pgl_status pgl_slice_rows(pgl_call *call, const pgl_operand *a, int64_t first, int64_t end) {
    PGL_TRY(pgl_refuse_building(call));
    pgl_csr stored;
    PGL_TRY(pgl_describe(call, a, pgl_working_type(a->data.dtype), &stored));
    pgl_csr result = pgl_shaped_like(&stored, false);
    PGL_TRY(pgl_copy_rows(call, &stored, first, end, &result, pgl_place_matrix));
    return call->backend->wait(call);
}

/* The sources have the type of the indices. */
static pgl_status place_with_sources(pgl_call *call, pgl_csr *c) {
    PGL_TRY(pgl_place_structure(call, c));
    return pgl_new_vector(call, PGL_RESULT_DATA, "the plan", c->index_type, c->nnz, &c->values);
}

pgl_status pgl_transpose_structure(pgl_call *call, const pgl_operand *a, int layers) {
    PGL_TRY(pgl_refuse_building(call));
    pgl_csr stored = a->structure;
    pgl_csr result = pgl_shaped_like(&stored, true);
    result.rows *= layers;
    PGL_TRY(call->backend->csr_sort_sources(call, &result, &stored, place_with_sources));
    return call->backend->wait(call);
}

pgl_status pgl_plan(pgl_call *call, const pgl_operand *a, pgl_csr_plan *plan) {
    PGL_TRY(pgl_refuse_building(call));
    PGL_TRY(call->backend->csr_plan(call, plan, &a->structure));
    return call->backend->wait(call);
}

/* From a foreign sparse matrix to a checked descriptor. No kernel follows an index before this. */
#include <inttypes.h>

#include "core/arena.h"
#include "sparse/sparse.h"

static pgl_status check_is_vector(pgl_call *call, const pgl_array *array) {
    if (array->ndim != 1) {
        return PGL_FAIL(call, PGL_BAD_VALUE, "%s has shape %s, but it must be one-dimensional",
                        array->name, pgl_tuple_text(array->shape, array->ndim).text);
    }
    return PGL_OK;
}

static pgl_status check_is_index_vector(pgl_call *call, const pgl_array *array) {
    if (array->dtype != PGL_I32 && array->dtype != PGL_I64) {
        return PGL_FAIL(call, PGL_BAD_TYPE, "%s has type %s; convert it to int32 or int64",
                        array->name, pgl_dtype_name(array->dtype));
    }
    return check_is_vector(call, array);
}

static pgl_status check_lengths(pgl_call *call, const pgl_operand *operand, int64_t majors) {
    PGL_TRY(check_is_vector(call, &operand->data));
    PGL_TRY(check_is_index_vector(call, &operand->indices));
    PGL_TRY(check_is_index_vector(call, &operand->indptr));
    if (operand->indptr.shape[0] != majors + 1) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "%s has length %" PRId64 ", but %" PRId64 " %s need %" PRId64,
                        operand->indptr.name, operand->indptr.shape[0], majors,
                        operand->format == PGL_CSR ? "rows" : "columns", majors + 1);
    }
    if (operand->indices.shape[0] != operand->data.shape[0]) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "%s has length %" PRId64 " and %s has length %" PRId64
                        ", but they must be equal",
                        operand->indices.name, operand->indices.shape[0], operand->data.name,
                        operand->data.shape[0]);
    }
    return PGL_OK;
}

/* The array's own memory if it is a packed, aligned run of `dtype`, and otherwise a copy. */
static pgl_status borrow(pgl_call *call, const pgl_array *array, pgl_dtype dtype, char **data) {
    *data = array->data;
    if (array->dtype == dtype && !array->conj && pgl_is_packed(array) &&
        (uintptr_t)array->data % PGL_SPARSE_ALIGNMENT == 0) {
        return PGL_OK;
    }
    pgl_array copy;
    PGL_TRY(pgl_new_array_like(call, array, dtype, &copy));
    *data = copy.data;
    return call->backend->repack(call, &copy, array);
}

static pgl_status borrow_indices(pgl_call *call, const pgl_array *array, pgl_dtype index_type,
                                 char **data) {
    PGL_TRY(borrow(call, array, array->dtype, data));
    if (array->dtype == index_type) {
        return PGL_OK;
    }
    pgl_indices narrow = {*data, array->dtype};
    PGL_TRY(pgl_scratch(call, array->shape[0], pgl_dtype_size(index_type), (void *)data));
    return call->backend->shift_indices(call, (pgl_indices){*data, index_type}, narrow,
                                        array->shape[0], 0);
}

static pgl_status report_pointer(pgl_call *call, const pgl_operand *operand, const pgl_csr *csr,
                                 int64_t position) {
    int64_t value = 0;
    PGL_TRY(pgl_fetch_index(call, pgl_pointers_from(csr, position), &value));
    return PGL_FAIL(call, PGL_BAD_VALUE,
                    "%s[%" PRId64 "] is %" PRId64 ", but the pointers must start at 0, never fall, "
                    "and end at the number of stored entries, %" PRId64,
                    operand->indptr.name, position, value, csr->nnz);
}

static pgl_status report_index(pgl_call *call, const pgl_operand *operand, const pgl_csr *csr,
                               int64_t position) {
    int64_t value = 0;
    PGL_TRY(pgl_fetch_index(call, pgl_indices_from(csr, position), &value));
    return PGL_FAIL(call, PGL_BAD_VALUE,
                    "%s[%" PRId64 "] is %" PRId64
                    ", but a %s index must be at least 0 and below %d",
                    operand->indices.name, position, value,
                    operand->format == PGL_CSR ? "column" : "row", csr->cols);
}

pgl_status pgl_read_csr(pgl_call *call, const pgl_operand *operand, pgl_dtype dtype, pgl_csr *csr) {
    int64_t majors = operand->format == PGL_CSR ? operand->rows : operand->cols;
    int64_t minors = operand->format == PGL_CSR ? operand->cols : operand->rows;
    PGL_TRY(check_lengths(call, operand, majors));
    bool any_wide = operand->indices.dtype == PGL_I64 || operand->indptr.dtype == PGL_I64;
    *csr = (pgl_csr){.rows = (int32_t)majors,
                     .cols = (int32_t)minors,
                     .nnz = operand->data.shape[0],
                     .dtype = dtype,
                     .index_type = any_wide ? PGL_I64 : PGL_I32};
    PGL_TRY(borrow_indices(call, &operand->indptr, csr->index_type, &csr->pointers));
    PGL_TRY(borrow_indices(call, &operand->indices, csr->index_type, &csr->indices));

    pgl_csr_report report;
    PGL_TRY(call->backend->csr_inspect(call, csr, &report));
    if (report.bad_pointer != INT64_MAX) {
        return report_pointer(call, operand, csr, report.bad_pointer);
    }
    if (report.bad_index != INT64_MAX) {
        return report_index(call, operand, csr, report.bad_index);
    }
    csr->canonical = report.canonical;
    return borrow(call, &operand->data, dtype, &csr->values);
}

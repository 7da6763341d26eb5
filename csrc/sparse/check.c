/* From a sparse operand to a descriptor, and the check of a foreign one's structure. */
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

/* An empty array may be of any type, as an empty list is. */
static pgl_status check_is_index_vector(pgl_call *call, const pgl_array *array) {
    PGL_TRY(check_is_vector(call, array));
    if (array->dtype < PGL_I8 && array->shape[0] > 0) {
        return PGL_FAIL(call, PGL_BAD_TYPE, "%s has type %s; convert it to int32 or int64",
                        array->name, pgl_dtype_name(array->dtype));
    }
    return PGL_OK;
}

static pgl_status check_same_length(pgl_call *call, const pgl_array *a, const pgl_array *b) {
    if (a->shape[0] != b->shape[0]) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "%s has length %" PRId64 " and %s has length %" PRId64
                        ", but they must be equal",
                        a->name, a->shape[0], b->name, b->shape[0]);
    }
    return PGL_OK;
}

/* Also finds the number of rows that are stored, if it was not given. */
static pgl_status check_lengths(pgl_call *call, const pgl_operand *operand, int64_t *majors) {
    const pgl_array *major = &operand->major;
    PGL_TRY(check_is_index_vector(call, &operand->minor));
    PGL_TRY(check_is_index_vector(call, major));
    PGL_TRY(check_same_length(call, &operand->minor, &operand->data));
    if (operand->format == PGL_COO) {
        return check_same_length(call, major, &operand->data);
    }
    *majors = *majors < 0 ? pgl_max(major->shape[0] - 1, 0) : *majors;
    if (major->shape[0] != *majors + 1) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "%s has length %" PRId64 ", but %" PRId64 " %s need %" PRId64, major->name,
                        major->shape[0], *majors, operand->format == PGL_CSR ? "rows" : "columns",
                        *majors + 1);
    }
    return PGL_OK;
}

/* The array's own memory if it is a packed, aligned run of `dtype`, and otherwise a copy. */
static pgl_status borrow(pgl_call *call, const pgl_array *array, pgl_dtype dtype, char **data) {
    *data = array->data;
    if (array->dtype == dtype && !array->conj && pgl_is_packed(array) &&
        (uintptr_t)array->data % (uintptr_t)pgl_dtype_size(dtype) == 0) {
        return PGL_OK;
    }
    pgl_array copy;
    PGL_TRY(pgl_new_array_like(call, array, dtype, &copy));
    *data = copy.data;
    return call->backend->repack(call, &copy, array);
}

static pgl_status borrow_indices(pgl_call *call, const pgl_array *array, pgl_dtype type, int base,
                                 char **data) {
    PGL_TRY(borrow(call, array, type, data));
    if (base == 0) {
        return PGL_OK;
    }
    pgl_indices based = {*data, type};
    PGL_TRY(pgl_scratch(call, array->shape[0], pgl_dtype_size(type), (void *)data));
    return call->backend->shift_indices(call, (pgl_indices){*data, type}, based, array->shape[0],
                                        -base);
}

static pgl_status describe_foreign(pgl_call *call, const pgl_operand *operand, pgl_csr *csr) {
    int64_t majors = operand->format == PGL_CSC ? operand->cols : operand->rows;
    int64_t minors = operand->format == PGL_CSC ? operand->rows : operand->cols;
    PGL_TRY(check_lengths(call, operand, &majors));
    PGL_TRY(pgl_check_side(call, operand->name, pgl_max(majors, minors)));
    *csr = (pgl_csr){.rows = majors < 0 ? INT32_MAX : (int32_t)majors,
                     .cols = minors < 0 ? INT32_MAX : (int32_t)minors,
                     .nnz = operand->data.shape[0],
                     .index_type = pgl_foreign_index_type(operand)};
    char **major = operand->format == PGL_COO ? &csr->row_indices : &csr->pointers;
    int base = operand->index_base;
    PGL_TRY(borrow_indices(call, &operand->major, csr->index_type, base, major));
    return borrow_indices(call, &operand->minor, csr->index_type, base, &csr->indices);
}

pgl_status pgl_describe(pgl_call *call, const pgl_operand *operand, pgl_dtype dtype, pgl_csr *csr) {
    PGL_TRY(check_is_vector(call, &operand->data));
    if (!operand->is_ours) {
        PGL_TRY(pgl_refuse_capture(call, "checking a foreign sparse matrix waits for the GPU, so "
                                         "make a csr_array of it beforehand"));
        PGL_TRY(describe_foreign(call, operand, csr));
    } else if (operand->data.shape[0] == operand->structure.nnz) {
        *csr = operand->structure;
    } else {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "%s has length %" PRId64 ", but there are %" PRId64 " entries",
                        operand->data.name, operand->data.shape[0], operand->structure.nnz);
    }
    csr->dtype = dtype;
    return borrow(call, &operand->data, dtype, &csr->values);
}

/* The value at a position of a borrowed array, as the user wrote it. */
static pgl_status fetch(pgl_call *call, const pgl_operand *operand, const pgl_csr *csr, char *array,
                        int64_t position, int64_t *value) {
    pgl_indices at = {array + (position * pgl_dtype_size(csr->index_type)), csr->index_type};
    PGL_TRY(pgl_fetch_index(call, at, value));
    *value = (int64_t)((uint64_t)*value + (uint64_t)operand->index_base);
    return PGL_OK;
}

static pgl_status report_pointer(pgl_call *call, const pgl_operand *operand, const pgl_csr *csr,
                                 int64_t position) {
    int64_t value = 0;
    PGL_TRY(fetch(call, operand, csr, csr->pointers, position, &value));
    return PGL_FAIL(call, PGL_BAD_VALUE,
                    "%s[%" PRId64 "] is %" PRId64 ", but the pointers must start at %d, never "
                    "fall, and end just past the stored entries, at %" PRId64,
                    operand->major.name, position, value, operand->index_base,
                    csr->nnz + operand->index_base);
}

static pgl_status report_index(pgl_call *call, const pgl_operand *operand, const pgl_csr *csr,
                               bool major, int64_t position) {
    int64_t value = 0;
    PGL_TRY(fetch(call, operand, csr, major ? csr->row_indices : csr->indices, position, &value));
    return PGL_FAIL(call, PGL_BAD_VALUE,
                    "%s[%" PRId64 "] is %" PRId64
                    ", but a %s index must be at least %d and below %" PRId64,
                    (major ? operand->major : operand->minor).name, position, value,
                    major || operand->format == PGL_CSC ? "row" : "column", operand->index_base,
                    (int64_t)(major ? csr->rows : csr->cols) + operand->index_base);
}

pgl_status pgl_check_structure(pgl_call *call, const pgl_operand *operand, pgl_csr *csr) {
    if (operand->is_ours) {
        return PGL_OK;
    }
    pgl_csr_report report;
    PGL_TRY(call->backend->csr_inspect(call, csr, &report));
    if (report.bad_major != INT64_MAX) {
        return operand->format == PGL_COO ? report_index(call, operand, csr, true, report.bad_major)
                                          : report_pointer(call, operand, csr, report.bad_major);
    }
    if (report.bad_index != INT64_MAX) {
        return report_index(call, operand, csr, false, report.bad_index);
    }
    csr->canonical = report.canonical;
    if (operand->rows < 0) {
        csr->rows = operand->format == PGL_COO ? (int32_t)report.rows_used : csr->rows;
        csr->cols = (int32_t)report.cols_used;
    }
    return PGL_OK;
}

#include "core/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/arena.h"
#include "core/backend.h"

/* Far above any memory, and low enough that sums of a few spans cannot overflow. */
#define MAX_SPAN_BYTES (INT64_MAX / 8)

int64_t pgl_array_size(const pgl_array *array) {
    int64_t size = 1;
    for (int axis = 0; axis < array->ndim; axis++) {
        size = pgl_times(size, array->shape[axis]);
    }
    return size;
}

bool pgl_same_shape(const pgl_array *a, const pgl_array *b) {
    return a->ndim == b->ndim &&
           memcmp(a->shape, b->shape, sizeof *a->shape * (size_t)a->ndim) == 0;
}

void pgl_pack_strides(pgl_array *array) {
    int64_t stride = pgl_dtype_size(array->dtype);
    for (int axis = array->ndim - 1; axis >= 0; axis--) {
        array->strides[axis] = stride;
        stride = pgl_times(stride, pgl_max(array->shape[axis], 1));
    }
}

bool pgl_is_packed(const pgl_array *array) {
    int64_t stride = pgl_dtype_size(array->dtype);
    for (int axis = array->ndim - 1; axis >= 0; axis--) {
        if (array->shape[axis] > 1 && array->strides[axis] != stride) {
            return false;
        }
        stride = pgl_times(stride, array->shape[axis]);
    }
    return true;
}

pgl_array pgl_vector(const char *name, void *data, pgl_dtype dtype, int64_t length) {
    return (pgl_array){.name = name,
                       .data = data,
                       .dtype = dtype,
                       .writable = true,
                       .ndim = 1,
                       .shape = {length},
                       .strides = {pgl_dtype_size(dtype)}};
}

pgl_status pgl_check_extent(pgl_call *call, const pgl_array *array) {
    int64_t span = 0;
    for (int axis = 0; axis < array->ndim; axis++) {
        int64_t stride = pgl_abs(pgl_max(array->strides[axis], -INT64_MAX));
        int64_t reach = pgl_times(stride, pgl_max(array->shape[axis] - 1, 0));
        span = pgl_min(span + pgl_min(reach, MAX_SPAN_BYTES), MAX_SPAN_BYTES);
    }
    int64_t size = pgl_array_size(array);
    if (size > 0 && pgl_max(span, size) >= MAX_SPAN_BYTES) {
        return PGL_FAIL(call, PGL_OVERFLOW,
                        "%s has shape %s and strides %s, which span more than any memory holds",
                        array->name, pgl_tuple_text(array->shape, array->ndim).text,
                        pgl_tuple_text(array->strides, array->ndim).text);
    }
    if (size > 0 && array->data == NULL) {
        return PGL_FAIL(call, PGL_BAD_VALUE, "%s has shape %s but a null data pointer", array->name,
                        pgl_tuple_text(array->shape, array->ndim).text);
    }
    return PGL_OK;
}

pgl_status pgl_check_side(pgl_call *call, const char *name, int64_t side) {
    if (side > INT32_MAX) {
        return PGL_FAIL(call, PGL_OVERFLOW,
                        "%s has a side of %" PRId64 ", but rows and columns are limited to "
                        "2**31 - 1; split the matrix",
                        name, side);
    }
    return PGL_OK;
}

/* The stride of an axis in elements. False if it is not a whole number of them. */
static bool element_stride(const pgl_array *array, int axis, int64_t *stride) {
    int64_t bytes = array->shape[axis] > 1 ? array->strides[axis] : 0;
    *stride = bytes / pgl_dtype_size(array->dtype);
    return bytes % pgl_dtype_size(array->dtype) == 0;
}

/* False unless one stride walks through all of the first `axes` axes. */
static bool merge_axes(const pgl_array *array, int axes, pgl_matrix *stack) {
    bool merged = true;
    stack->count = 1;
    for (int axis = axes - 1; axis >= 0; axis--) {
        int64_t stride = 0;
        merged &= element_stride(array, axis, &stride);
        if (stack->count == 1) {
            stack->step = stride;
        } else if (array->shape[axis] > 1) {
            merged &= stride == stack->step * stack->count;
        }
        stack->count = pgl_times(stack->count, array->shape[axis]);
    }
    return merged;
}

pgl_status pgl_view_as_stack(pgl_call *call, const pgl_array *array, int matrix_dims,
                             pgl_matrix *stack) {
    int last = array->ndim - 1;
    int64_t rows = matrix_dims == 2 ? array->shape[last - 1] : 1;
    int64_t cols = array->shape[last];
    PGL_TRY(pgl_check_side(call, array->name, pgl_max(rows, cols)));
    *stack = pgl_packed(array->data, array->dtype, 1, rows, cols, PGL_ROW_MAJOR);
    stack->conj = array->conj && pgl_is_complex(array->dtype);
    if (pgl_array_size(array) == 0) {
        stack->count = rows * cols == 0; /* One matrix without elements stands for any number. */
        return array->dtype <= PGL_C128 ? PGL_OK : PGL_DECLINED;
    }
    bool viewable = array->dtype <= PGL_C128 &&
                    (uintptr_t)array->data % (uintptr_t)pgl_dtype_size(array->dtype) == 0 &&
                    element_stride(array, last, &stack->col_stride) &&
                    (matrix_dims == 1 || element_stride(array, last - 1, &stack->row_stride)) &&
                    merge_axes(array, array->ndim - matrix_dims, stack);
    return viewable ? PGL_OK : PGL_DECLINED;
}

pgl_status pgl_new_array_like(pgl_call *call, const pgl_array *model, pgl_dtype dtype,
                              pgl_array *array) {
    *array = *model;
    array->dtype = dtype;
    array->conj = false;
    pgl_pack_strides(array);
    return pgl_scratch(call, pgl_array_size(array), pgl_dtype_size(dtype), (void *)&array->data);
}

pgl_status pgl_read_as_stack(pgl_call *call, const pgl_array *array, int matrix_dims,
                             pgl_dtype dtype, pgl_matrix *stack) {
    pgl_status status = pgl_view_as_stack(call, array, matrix_dims, stack);
    if (status != PGL_DECLINED && (status != PGL_OK || array->dtype == dtype)) {
        return status;
    }
    pgl_array copy;
    PGL_TRY(pgl_new_array_like(call, array, dtype, &copy));
    PGL_TRY(call->backend->repack(call, &copy, array));
    return pgl_view_as_stack(call, &copy, matrix_dims, stack);
}

pgl_status pgl_new_result(pgl_call *call, int slot, pgl_array *array, const char *advice) {
    array->conj = false;
    array->writable = true;
    pgl_pack_strides(array);
    double bytes = (double)pgl_dtype_size(array->dtype);
    for (int axis = 0; axis < array->ndim; axis++) {
        bytes *= (double)array->shape[axis];
    }
    pgl_status status = bytes < (double)MAX_SPAN_BYTES
                            ? call->caller.set_result(call->caller.self, slot, array)
                            : PGL_NO_MEMORY;
    if (status == PGL_NO_MEMORY) {
        return PGL_FAIL(call, status, "%s, of shape %s, needs %s, which could not be allocated; %s",
                        array->name, pgl_tuple_text(array->shape, array->ndim).text,
                        pgl_bytes_text(bytes).text, advice);
    }
    return status;
}

pgl_status pgl_new_vector(pgl_call *call, int slot, const char *name, pgl_dtype dtype,
                          int64_t length, char **data) {
    pgl_array array = pgl_vector(name, NULL, dtype, length);
    PGL_TRY(pgl_new_result(call, slot, &array, "free some memory, or work on fewer rows at once"));
    *data = array.data;
    return PGL_OK;
}

pgl_text pgl_tuple_text(const int64_t *values, int count) {
    pgl_text result = {"("};
    size_t used = 1;
    const size_t longest_item = 32;
    int shown = 0;
    for (; shown < count && used + longest_item < sizeof result.text; shown++) {
        used += (size_t)snprintf(result.text + used, longest_item, "%s%" PRId64,
                                 shown > 0 ? ", " : "", values[shown]);
    }
    const char *end = count == 1 ? ",)" : ")";
    (void)snprintf(result.text + used, sizeof result.text - used, "%s",
                   shown < count ? ", ...)" : end);
    return result;
}

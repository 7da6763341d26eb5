/* An array as the user holds it, and the one checked way from there to a pgl_matrix. */
#ifndef PGL_CORE_ARRAY_H
#define PGL_CORE_ARRAY_H

#include "core/matrix.h"

enum {
    PGL_MAX_DIMS = 64
};

struct pgl_array {
    const char *name; /* The argument, for messages. */
    char *data;
    pgl_dtype dtype;
    bool conj;
    bool writable;
    int ndim;
    int64_t shape[PGL_MAX_DIMS];
    int64_t strides[PGL_MAX_DIMS]; /* In bytes. Neither they nor `data` need be aligned. */
};

int64_t pgl_array_size(const pgl_array *array);

bool pgl_same_shape(const pgl_array *a, const pgl_array *b);

/* Sets C-contiguous strides. */
void pgl_pack_strides(pgl_array *array);

bool pgl_is_packed(const pgl_array *array);

pgl_array pgl_vector(const char *name, void *data, pgl_dtype dtype, int64_t length);

/* Refuses a null pointer, and sizes or spans that do not fit 64 bits. */
pgl_status pgl_check_extent(pgl_call *call, const pgl_array *array);

/* Refuses a number of rows or columns that does not fit a descriptor. */
pgl_status pgl_check_side(pgl_call *call, const char *name, int64_t side);

/* Describes the last `matrix_dims` axes (2, or 1 for a row) as a matrix and the rest as a stack.
   Returns PGL_DECLINED if the type, the alignment or the strides need a repacked copy. */
pgl_status pgl_view_as_stack(pgl_call *call, const pgl_array *array, int matrix_dims,
                             pgl_matrix *stack);

/* An uninitialised C-contiguous array in the arena, of the same shape as `model`. */
pgl_status pgl_new_array_like(pgl_call *call, const pgl_array *model, pgl_dtype dtype,
                              pgl_array *array);

/* A view of an input as a stack of `dtype` where it allows one, and of a copy where not. */
pgl_status pgl_read_as_stack(pgl_call *call, const pgl_array *array, int matrix_dims,
                             pgl_dtype dtype, pgl_matrix *stack);

/* Asks the caller for a result with the array's shape and type. `advice` ends the message if it
   does not fit. */
pgl_status pgl_new_result(pgl_call *call, int slot, pgl_array *array, const char *advice);

pgl_status pgl_new_vector(pgl_call *call, int slot, const char *name, pgl_dtype dtype,
                          int64_t length, char **data);

/* "(3, 4)", for messages. */
pgl_text pgl_tuple_text(const int64_t *values, int count);

#endif

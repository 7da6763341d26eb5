/* The descriptor that algorithms work with: a stack of equal matrices, and views of it. */
#ifndef PGL_CORE_MATRIX_H
#define PGL_CORE_MATRIX_H

#include "core/call.h"
#include "core/dtype.h"
#include "core/sizes.h"

typedef struct {
    char *data;      /* Aligned to the element size. NULL marks a factor that is not wanted. */
    pgl_dtype dtype; /* One of the four working types. */
    bool conj;       /* Memory holds the conjugate of what is meant, for reads and for writes. */
    int32_t rows, cols;
    int64_t count;
    int64_t row_stride, col_stride,
        step; /* In elements, of any sign; `step` is between matrices. */
} pgl_matrix;

typedef enum {
    PGL_COLUMN_MAJOR,
    PGL_ROW_MAJOR
} pgl_order;

static inline pgl_matrix pgl_packed(void *data, pgl_dtype dtype, int64_t count, int64_t rows,
                                    int64_t cols, pgl_order order) {
    pgl_matrix packed = {
        .data = (char *)data,
        .dtype = dtype,
        .conj = false,
        .rows = (int32_t)rows,
        .cols = (int32_t)cols,
        .count = count,
        .row_stride = order == PGL_ROW_MAJOR ? cols : 1,
        .col_stride = order == PGL_ROW_MAJOR ? 1 : rows,
        .step = rows * cols,
    };
    return packed;
}

/* The order in which neighbours in memory are nearest. */
static inline pgl_order pgl_order_of(pgl_matrix a) {
    if (a.rows == 1 || a.cols == 1) {
        return a.cols == 1 ? PGL_COLUMN_MAJOR : PGL_ROW_MAJOR;
    }
    return pgl_abs(a.col_stride) < pgl_abs(a.row_stride) ? PGL_ROW_MAJOR : PGL_COLUMN_MAJOR;
}

/* Whether one matrix is just its values, row after row. */
PGL_ELEMENT_FUNCTION bool pgl_has_packed_rows(pgl_matrix a) {
    return (a.cols == 1 || a.col_stride == 1) && (a.rows == 1 || a.row_stride == a.cols);
}

/* And whether memory holds them as they are meant. */
static inline bool pgl_is_packed_by_rows(pgl_matrix a) {
    return !a.conj && pgl_has_packed_rows(a);
}

static inline pgl_matrix pgl_advance(pgl_matrix a, int64_t elements) {
    if (a.data) {
        a.data += elements * pgl_dtype_size(a.dtype);
    }
    return a;
}

static inline pgl_matrix pgl_rows(pgl_matrix a, int64_t first, int64_t count) {
    a.rows = (int32_t)count;
    return pgl_advance(a, first * a.row_stride);
}

static inline pgl_matrix pgl_cols(pgl_matrix a, int64_t first, int64_t count) {
    a.cols = (int32_t)count;
    return pgl_advance(a, first * a.col_stride);
}

static inline pgl_matrix pgl_items(pgl_matrix a, int64_t first, int64_t count) {
    a.count = count;
    return pgl_advance(a, first * a.step);
}

/* One matrix as a stack of its runs of `length` rows, without the rows that are left over. */
static inline pgl_matrix pgl_row_runs(pgl_matrix a, int64_t length) {
    a.count = a.rows / length;
    a.step = length * a.row_stride;
    a.rows = (int32_t)length;
    return a;
}

static inline pgl_matrix pgl_transpose(pgl_matrix a) {
    pgl_matrix transposed = a;
    transposed.rows = a.cols;
    transposed.cols = a.rows;
    transposed.row_stride = a.col_stride;
    transposed.col_stride = a.row_stride;
    return transposed;
}

static inline pgl_matrix pgl_conjugate(pgl_matrix a) {
    a.conj = pgl_is_complex(a.dtype) && !a.conj;
    return a;
}

static inline pgl_matrix pgl_adjoint(pgl_matrix a) {
    return pgl_conjugate(pgl_transpose(a));
}

/* The diagonal, as one row. */
static inline pgl_matrix pgl_diagonal(pgl_matrix a) {
    a.cols = (int32_t)pgl_min(a.rows, a.cols);
    a.rows = 1;
    a.col_stride += a.row_stride;
    return a;
}

/* A complex column counts as two. */
static inline int64_t pgl_real_width(pgl_matrix a) {
    return (int64_t)a.cols * (pgl_is_complex(a.dtype) ? 2 : 1);
}

static inline int64_t pgl_elements(pgl_matrix a) {
    return pgl_times(a.count, (int64_t)a.rows * a.cols);
}

/* An uninitialised packed stack in the arena. */
pgl_status pgl_new_matrix(pgl_call *call, pgl_dtype dtype, int64_t count, int64_t rows,
                          int64_t cols, pgl_order order, pgl_matrix *matrix);

/* The same, column-major and of the wide type, with as many rows and columns as `a` has columns. */
pgl_status pgl_new_square(pgl_call *call, pgl_matrix a, pgl_matrix *square);

#endif

/* The descriptor of a sparse matrix. A CSC matrix is the CSR of its transpose. */
#ifndef PGL_CORE_CSR_H
#define PGL_CORE_CSR_H

#include "core/call.h"
#include "core/dtype.h"

typedef struct {
    int32_t rows, cols;
    int64_t nnz;
    pgl_dtype dtype;                   /* One of the four working types. */
    pgl_dtype index_type;              /* PGL_I32 or PGL_I64, for all of the index arrays alike. */
    bool canonical;                    /* The entries are sorted, and free of duplicates. */
    char *pointers, *indices, *values; /* Packed. */
    /* In place of `pointers`, for the primitives that say they take COO: the row of each entry. */
    char *row_indices;
} pgl_csr;

enum {
    PGL_SPARSE_ALIGNMENT = 16, /* Of dense operands, which kernels read so many bytes at a time. */
    PGL_MOST_DENSE_COLUMNS = 1 << 27 /* So that the bytes of such an operand's row fit 32 bits. */
};

/* Gives a matrix whose `nnz` has become known its arrays, and may widen its index type. */
typedef pgl_status (*pgl_placer)(pgl_call *call, pgl_csr *matrix);

/* What a back end has worked out from a structure, to multiply by it sooner. All may be zero. */
typedef struct {
    char *tiles, *offsets, *order;
    int longest_split_row; /* In entries. */
    /* Above 1, the arrays are those of so many matrices of this shape, one below the other, whose
       sum is meant. Only for a product with a vector. */
    int layers;
} pgl_csr_plan;

typedef struct {
    int64_t first, end;
} pgl_row_range;

/* A run of pointers or indices. */
typedef struct {
    char *data;
    pgl_dtype type;
} pgl_indices;

/* These two are for memory that the code which calls them can reach. */
static inline int64_t pgl_load_index(pgl_dtype type, const void *data, int64_t at) {
    return type == PGL_I32 ? ((const int32_t *)data)[at] : ((const int64_t *)data)[at];
}

PGL_ELEMENT_FUNCTION void pgl_store_index(pgl_indices to, int64_t at, int64_t value) {
    if (to.type == PGL_I32) {
        ((int32_t *)to.data)[at] = (int32_t)value;
    } else {
        ((int64_t *)to.data)[at] = value;
    }
}

static inline pgl_indices pgl_pointers_from(const pgl_csr *a, int64_t row) {
    pgl_indices run = {a->pointers + (row * pgl_dtype_size(a->index_type)), a->index_type};
    return run;
}

/* A view of some rows. Its pointers still count from the start of the entries, and its `nnz` is
 * only an estimate. */
static inline pgl_csr pgl_csr_rows(pgl_csr a, int64_t first, int64_t count) {
    a.pointers = pgl_pointers_from(&a, first).data;
    a.nnz = (int64_t)((double)a.nnz * (double)count / a.rows);
    a.rows = (int32_t)count;
    return a;
}

static inline pgl_indices pgl_indices_from(const pgl_csr *a, int64_t entry) {
    pgl_indices run = {a->indices + (entry * pgl_dtype_size(a->index_type)), a->index_type};
    return run;
}

#endif

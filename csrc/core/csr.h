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
    PGL_SPARSE_ALIGNMENT = 16 /* cuSPARSE 13.0 misreads arrays that are aligned to less. */
};

/* Gives a matrix whose `nnz` has become known its arrays, and may widen its index type. */
typedef pgl_status (*pgl_placer)(pgl_call *call, pgl_csr *matrix);

/* What a back end has worked out from a structure, to multiply by it sooner. All may be zero. */
typedef struct {
    char *tiles, *offsets;
    bool splits_rows;
} pgl_csr_plan;

/* A run of pointers or indices. */
typedef struct {
    char *data;
    pgl_dtype type;
} pgl_indices;

static inline pgl_indices pgl_pointers_from(const pgl_csr *a, int64_t row) {
    pgl_indices run = {a->pointers + (row * pgl_dtype_size(a->index_type)), a->index_type};
    return run;
}

static inline pgl_indices pgl_indices_from(const pgl_csr *a, int64_t entry) {
    pgl_indices run = {a->indices + (entry * pgl_dtype_size(a->index_type)), a->index_type};
    return run;
}

#endif

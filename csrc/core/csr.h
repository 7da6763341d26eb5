/* The descriptor of a compressed sparse matrix. A CSC matrix is the CSR of its transpose. */
#ifndef PGL_CORE_CSR_H
#define PGL_CORE_CSR_H

#include "core/dtype.h"

typedef struct {
    int32_t rows, cols;
    int64_t nnz;
    pgl_dtype dtype;      /* One of the four working types. */
    pgl_dtype index_type; /* PGL_I32 or PGL_I64, for the pointers and the indices alike. */
    bool canonical;       /* Each row is sorted and free of duplicates. */
    char *pointers, *indices, *values; /* Packed, and aligned to PGL_SPARSE_ALIGNMENT. */
} pgl_csr;

enum {
    PGL_SPARSE_ALIGNMENT = 16 /* cuSPARSE 13.0 misreads arrays that are aligned to less. */
};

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

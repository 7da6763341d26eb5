/* The product of two operands as users hold them, of which at least one is sparse. */
#ifndef PGL_SPARSE_MATMUL_H
#define PGL_SPARSE_MATMUL_H

#include "core/array.h"

typedef enum {
    PGL_DENSE,
    PGL_CSR,
    PGL_CSC
} pgl_format;

typedef struct {
    const char *name;
    pgl_format format;
    pgl_array data;
    /* Only for sparse formats. Nothing is known yet about their content. */
    pgl_array indices, indptr;
    int64_t rows, cols;
} pgl_operand;

enum {
    PGL_PRODUCT_DATA, /* All of a dense result. A sparse one has the format of `a`. */
    PGL_PRODUCT_INDICES,
    PGL_PRODUCT_INDPTR
};

pgl_status pgl_matmul(pgl_call *call, const pgl_operand *a, const pgl_operand *b);

#endif

/* Typed access to untyped memory.

   A loop is written once, in a PGL_SPECIALISED function that takes its types as arguments. Called
   with constants, through PGL_FOR_TYPE, it compiles to a plain typed loop. */
#ifndef PGL_HOST_ACCESS_H
#define PGL_HOST_ACCESS_H

#include "core/csr.h"
#include "core/element.h"
#include "core/matrix.h"

#define PGL_SPECIALISED static inline __attribute__((always_inline))

/* For a function whose loops gain from wider vectors. Both versions give the same bits. */
#if defined(__x86_64__) && defined(__GLIBC__)
#define PGL_VECTORISED static __attribute__((target_clones("avx2", "default")))
#else
#define PGL_VECTORISED static
#endif

/* GCC does not find these vectors in plain loops. */
#define PGL_VECTOR_BYTES 32
typedef float pgl_floats __attribute__((vector_size(PGL_VECTOR_BYTES), aligned(4), may_alias));
typedef double pgl_doubles __attribute__((vector_size(PGL_VECTOR_BYTES), aligned(4), may_alias));

/* Calls function(dtype, ...) with a constant for the first argument. */
#define PGL_FOR_TYPE(dtype, function, ...)                                                         \
    ((dtype) == PGL_F32   ? function(PGL_F32, __VA_ARGS__)                                         \
     : (dtype) == PGL_F64 ? function(PGL_F64, __VA_ARGS__)                                         \
     : (dtype) == PGL_C64 ? function(PGL_C64, __VA_ARGS__)                                         \
                          : function(PGL_C128, __VA_ARGS__))

PGL_SPECIALISED pgl_number pgl_load(pgl_dtype dtype, const void *data, int64_t at) {
    const float *floats = data;
    const double *doubles = data;
    switch (dtype) {
    case PGL_F32:
        return (pgl_number){floats[at], 0};
    case PGL_F64:
        return (pgl_number){doubles[at], 0};
    case PGL_C64:
        return (pgl_number){floats[2 * at], floats[(2 * at) + 1]};
    default:
        return (pgl_number){doubles[2 * at], doubles[(2 * at) + 1]};
    }
}

PGL_SPECIALISED void pgl_store(pgl_dtype dtype, void *data, int64_t at, pgl_number value) {
    float *floats = data;
    double *doubles = data;
    switch (dtype) {
    case PGL_F32:
        floats[at] = (float)value.re;
        break;
    case PGL_F64:
        doubles[at] = value.re;
        break;
    case PGL_C64:
        floats[2 * at] = (float)value.re;
        floats[(2 * at) + 1] = (float)value.im;
        break;
    default:
        doubles[2 * at] = value.re;
        doubles[(2 * at) + 1] = value.im;
    }
}

PGL_SPECIALISED pgl_number pgl_product_of(pgl_dtype dtype, pgl_number a, pgl_number b) {
    if (!pgl_is_complex(dtype)) {
        return (pgl_number){a.re * b.re, 0};
    }
    return (pgl_number){(a.re * b.re) - (a.im * b.im), (a.re * b.im) + (a.im * b.re)};
}

PGL_SPECIALISED pgl_number pgl_conjugate_of(pgl_number z) {
    return (pgl_number){z.re, -z.im};
}

PGL_SPECIALISED pgl_number pgl_sum_of(pgl_number a, pgl_number b) {
    return (pgl_number){a.re + b.re, a.im + b.im};
}

/* data[at] += value. */
PGL_SPECIALISED void pgl_accumulate(pgl_dtype dtype, void *data, int64_t at, pgl_number value) {
    pgl_store(dtype, data, at, pgl_sum_of(pgl_load(dtype, data, at), value));
}

PGL_SPECIALISED int64_t pgl_offset(const pgl_matrix *a, int64_t item, int64_t row, int64_t col) {
    return (item * a->step) + (row * a->row_stride) + (col * a->col_stride);
}

PGL_SPECIALISED pgl_number pgl_get(pgl_dtype dtype, const pgl_matrix *a, int64_t item, int64_t row,
                                   int64_t col) {
    pgl_number value = pgl_load(dtype, a->data, pgl_offset(a, item, row, col));
    value.im = a->conj ? -value.im : value.im;
    return value;
}

PGL_SPECIALISED void pgl_set(pgl_dtype dtype, const pgl_matrix *a, int64_t item, int64_t row,
                             int64_t col, pgl_number value) {
    value.im = a->conj ? -value.im : value.im;
    pgl_store(dtype, a->data, pgl_offset(a, item, row, col), value);
}

/* For a matrix that is first only counted, and then with `fill` written. */
static inline void pgl_append(pgl_csr *to, bool fill, int64_t col, pgl_number value) {
    if (fill) {
        pgl_store_index(pgl_indices_from(to, 0), to->nnz, col);
        pgl_store(to->dtype, to->values, to->nnz, value);
    }
    to->nnz++;
}

/* The end of row -1 is the first pointer. */
static inline void pgl_end_row(pgl_csr *to, bool fill, int64_t row) {
    if (fill) {
        pgl_store_index(pgl_pointers_from(to, 0), row + 1, row < 0 ? 0 : to->nnz);
    }
}

#endif

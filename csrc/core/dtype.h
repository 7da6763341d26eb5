/* Element types. Work is done in the first four; the others are converted on the way in. */
#ifndef PGL_CORE_DTYPE_H
#define PGL_CORE_DTYPE_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* For what kernels call too. */
#ifdef __CUDACC__
#define PGL_ELEMENT_FUNCTION static inline __host__ __device__
#else
#define PGL_ELEMENT_FUNCTION static inline
#endif

typedef enum {
    PGL_F32,
    PGL_F64,
    PGL_C64,
    PGL_C128,
    PGL_F16,
    PGL_BF16,
    PGL_BOOL,
    PGL_I8,
    PGL_I16,
    PGL_I32,
    PGL_I64,
    PGL_U8,
    PGL_U16,
    PGL_U32,
    PGL_U64,
    PGL_DTYPE_COUNT
} pgl_dtype;

static inline int64_t pgl_dtype_size(pgl_dtype dtype) {
    static const int8_t sizes[PGL_DTYPE_COUNT] = {4, 8, 8, 16, 2, 2, 1, 1, 2, 4, 8, 1, 2, 4, 8};
    return sizes[dtype];
}

static inline const char *pgl_dtype_name(pgl_dtype dtype) {
    static const char *const names[PGL_DTYPE_COUNT] = {
        "float32", "float64", "complex64", "complex128", "float16", "bfloat16", "bool",  "int8",
        "int16",   "int32",   "int64",     "uint8",      "uint16",  "uint32",   "uint64"};
    return names[dtype];
}

static inline bool pgl_is_complex(pgl_dtype dtype) {
    return dtype == PGL_C64 || dtype == PGL_C128;
}

static inline bool pgl_is_single(pgl_dtype dtype) {
    return dtype == PGL_F32 || dtype == PGL_C64;
}

/* The type of a modulus. */
static inline pgl_dtype pgl_real_type(pgl_dtype dtype) {
    return pgl_is_single(dtype) ? PGL_F32 : PGL_F64;
}

/* The double-precision type of the same kind. */
static inline pgl_dtype pgl_wide_type(pgl_dtype dtype) {
    return pgl_is_complex(dtype) ? PGL_C128 : PGL_F64;
}

/* The type that input of this type is computed and returned in. */
static inline pgl_dtype pgl_working_type(pgl_dtype dtype) {
    if (dtype <= PGL_C128) {
        return dtype;
    }
    return dtype == PGL_F16 || dtype == PGL_BF16 ? PGL_F32 : PGL_F64;
}

static inline pgl_dtype pgl_promote(pgl_dtype left, pgl_dtype right) {
    bool single = pgl_is_single(pgl_working_type(left)) && pgl_is_single(pgl_working_type(right));
    if (pgl_is_complex(left) || pgl_is_complex(right)) {
        return single ? PGL_C64 : PGL_C128;
    }
    return single ? PGL_F32 : PGL_F64;
}

static inline double pgl_epsilon(pgl_dtype dtype) {
    return pgl_is_single(dtype) ? FLT_EPSILON : DBL_EPSILON;
}

/* The relative error that is promised for factors with k columns. */
static inline double pgl_gate(pgl_dtype dtype, int64_t k) {
    return (100 + (10 * sqrt((double)k))) * pgl_epsilon(dtype);
}

#endif

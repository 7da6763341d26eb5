/* Integer helpers for counts and byte sizes. */
#ifndef PGL_CORE_SIZES_H
#define PGL_CORE_SIZES_H

#include <assert.h>
#include <stdint.h>

#define PGL_KIB ((int64_t)1 << 10)
#define PGL_MIB ((int64_t)1 << 20)

static inline int64_t pgl_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t pgl_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Unlike fmax, this compiles to one instruction. `a` must not be NaN. */
static inline double pgl_larger(double a, double b) {
    return b > a ? b : a;
}

static inline int64_t pgl_abs(int64_t a) {
    return a < 0 ? -a : a;
}

static inline int64_t pgl_ceil_div(int64_t a, int64_t b) {
    assert(b > 0);
    return (a / b) + (a % b != 0);
}

/* The product of two sizes. It sticks at INT64_MAX, which no allocation or limit accepts. */
static inline int64_t pgl_times(int64_t a, int64_t b) {
    return b != 0 && a > INT64_MAX / b ? INT64_MAX : a * b;
}

#endif

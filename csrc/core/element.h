/* Rules for single elements that both back ends follow, so this is C and device code at once. */
#ifndef PGL_CORE_ELEMENT_H
#define PGL_CORE_ELEMENT_H

#include <math.h>
#include <string.h>

#include "core/dtype.h"

#ifdef __CUDACC__
#define PGL_ELEMENT_FUNCTION static inline __host__ __device__
#else
#define PGL_ELEMENT_FUNCTION static inline
#endif

/* An element of any type. */
typedef struct {
    double re, im;
} pgl_number;

/* The bytes of an element, gathered where they are aligned. */
typedef union {
    unsigned char bytes[16];
    float f32[2];
    double f64[2];
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
} pgl_raw;

/* A 16-bit float with this many fraction bits: 10 for float16, 7 for bfloat16. */
PGL_ELEMENT_FUNCTION double pgl_decode_short_float(uint16_t bits, int fraction_bits) {
    int top_exponent = 0x7fff >> fraction_bits;
    int exponent = (bits & 0x7fff) >> fraction_bits;
    int fraction = bits & ((1 << fraction_bits) - 1);
    int lowest_bit = 1 - (top_exponent / 2) - fraction_bits;
    double magnitude = 0;
    if (exponent == top_exponent) {
        magnitude = fraction == 0 ? INFINITY : NAN;
    } else if (exponent == 0) {
        magnitude = ldexp((double)fraction, lowest_bit);
    } else {
        magnitude = ldexp((double)(fraction + (1 << fraction_bits)), lowest_bit + exponent - 1);
    }
    return bits >> 15 ? -magnitude : magnitude;
}

PGL_ELEMENT_FUNCTION double pgl_decode_real(const pgl_raw *raw, pgl_dtype dtype) {
    switch (dtype) {
    case PGL_F32:
    case PGL_C64:
        return raw->f32[0];
    case PGL_F16:
        return pgl_decode_short_float(raw->u16, 10);
    case PGL_BF16:
        return pgl_decode_short_float(raw->u16, 7);
    case PGL_BOOL:
        return raw->u8 != 0;
    case PGL_I8:
        return raw->i8;
    case PGL_I16:
        return raw->i16;
    case PGL_I32:
        return raw->i32;
    case PGL_I64:
        return (double)raw->i64;
    case PGL_U8:
        return raw->u8;
    case PGL_U16:
        return raw->u16;
    case PGL_U32:
        return raw->u32;
    case PGL_U64:
        return (double)raw->u64;
    default:
        return raw->f64[0];
    }
}

/* Converts an element of any type to a working type, in place. */
PGL_ELEMENT_FUNCTION void pgl_convert(pgl_raw *raw, pgl_dtype to, pgl_dtype from, bool conj) {
    pgl_number value = {pgl_decode_real(raw, from), 0};
    if (from == PGL_C64 || from == PGL_C128) {
        value.im = from == PGL_C64 ? raw->f32[1] : raw->f64[1];
        value.im = conj ? -value.im : value.im;
    }
    if (to == PGL_F32 || to == PGL_C64) {
        raw->f32[0] = (float)value.re;
        raw->f32[1] = (float)value.im;
    } else {
        raw->f64[0] = value.re;
        raw->f64[1] = value.im;
    }
}

/* A number in [-1, 1) that looks random but depends only on its place, so results repeat. */
PGL_ELEMENT_FUNCTION double pgl_noise(uint32_t seed, int32_t row, int32_t col) {
    uint64_t bits = (((uint64_t)col << 32) | (uint32_t)row) + ((seed + 1ULL) * 0x9e3779b97f4a7c15U);
    for (int round = 0; round < 3; round++) {
        bits = (bits ^ (bits >> 31)) * 0xd6e8feb86659fd93U;
    }
    return ((double)(bits >> 11) * 0x1p-52) - 1;
}

/* Adds to a sum whose rounding errors are collected, exactly, in `lost`. */
PGL_ELEMENT_FUNCTION void pgl_add_compensated(double *sum, double *lost, double term) {
    double total = *sum + term;
    double taken = total - *sum;
    *lost += (*sum - (total - taken)) + (term - taken);
    *sum = total;
}

/* The search for the first largest entry of a unit vector. Start from pgl_no_pivot(). */
typedef struct {
    pgl_number value;
    double size, runner_up; /* Moduli, squared if the entries are complex. */
    int32_t row;
} pgl_pivot;

PGL_ELEMENT_FUNCTION pgl_pivot pgl_no_pivot(void) {
    pgl_pivot none = {{1, 0}, 0, 0, INT32_MAX};
    return none;
}

PGL_ELEMENT_FUNCTION pgl_pivot pgl_pivot_at(pgl_number value, int32_t row, bool is_complex) {
    double size = is_complex ? (value.re * value.re) + (value.im * value.im) : fabs(value.re);
    pgl_pivot pivot = {value, size, 0, row};
    return pivot;
}

PGL_ELEMENT_FUNCTION pgl_pivot pgl_better_pivot(pgl_pivot a, pgl_pivot b) {
    bool b_wins = b.size > a.size || (b.size == a.size && b.row < a.row);
    pgl_pivot winner = b_wins ? b : a;
    double beaten = b_wins ? a.size : b.size;
    winner.runner_up = beaten > winner.runner_up ? beaten : winner.runner_up;
    return winner;
}

/* The unit factor that makes the pivot real and positive. */
PGL_ELEMENT_FUNCTION pgl_number pgl_pivot_phase(pgl_pivot pivot, bool is_complex) {
    pgl_number phase = {pivot.value.re < 0 ? -1.0 : 1.0, 0};
    if (is_complex && pivot.size > 0) {
        double modulus = sqrt(pivot.size);
        phase.re = pivot.value.re / modulus;
        phase.im = -pivot.value.im / modulus;
    }
    return phase;
}

/* What a complex pivot becomes. Turning the other entries rounds them, so in a near tie the pivot
   is raised by a few units in the last place to stay the largest. */
PGL_ELEMENT_FUNCTION double pgl_pivot_modulus(pgl_pivot pivot, double epsilon) {
    return fmax(sqrt(pivot.size), sqrt(pivot.runner_up) * (1 + (4 * epsilon)));
}

#endif

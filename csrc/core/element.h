/* Rules for single elements that both back ends follow, so this is C and device code at once. */
#ifndef PGL_CORE_ELEMENT_H
#define PGL_CORE_ELEMENT_H

#include <math.h>
#include <string.h>

#include "core/dtype.h"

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

/* Converts an element of any type to a working type, or an integer to PGL_I64, in place. An integer
   of over 53 bits is only kept large, which is enough for an index to be refused. */
PGL_ELEMENT_FUNCTION void pgl_convert(pgl_raw *raw, pgl_dtype to, pgl_dtype from, bool conj) {
    pgl_number value = {pgl_decode_real(raw, from), 0};
    if (from == PGL_C64 || from == PGL_C128) {
        value.im = from == PGL_C64 ? raw->f32[1] : raw->f64[1];
        value.im = conj ? -value.im : value.im;
    }
    if (to == PGL_I64) {
        raw->i64 = fabs(value.re) < 0x1p62 ? (int64_t)value.re : INT64_MAX;
    } else if (to == PGL_F32 || to == PGL_C64) {
        raw->f32[0] = (float)value.re;
        raw->f32[1] = (float)value.im;
    } else {
        raw->f64[0] = value.re;
        raw->f64[1] = value.im;
    }
}

typedef struct {
    pgl_number factor;
    bool divide, conj;
} pgl_value_map;

/* value * factor or value / factor. A real factor leaves an infinite part to itself. */
PGL_ELEMENT_FUNCTION pgl_number pgl_scaled(pgl_number value, pgl_value_map map) {
    pgl_number by = map.factor;
    pgl_number result;
    if (by.im == 0) {
        result.re = map.divide ? value.re / by.re : value.re * by.re;
        result.im = map.divide ? value.im / by.re : value.im * by.re;
        return result;
    }
    double modulus = 1;
    if (map.divide) {
        modulus = hypot(by.re, by.im);
        by.re /= modulus;
        by.im /= -modulus;
    }
    result.re = ((value.re * by.re) - (value.im * by.im)) / modulus;
    result.im = ((value.re * by.im) + (value.im * by.re)) / modulus;
    return result;
}

/* The dense arrays that a sparse matrix can be written into. */
typedef enum {
    PGL_WHOLE,
    PGL_DIAGONAL, /* As one row. */
    PGL_PICTURE   /* A smaller matrix, with 1 wherever an entry falls. */
} pgl_rendering;

typedef struct {
    int64_t row, col; /* A row below zero is nowhere. */
} pgl_cell;

PGL_ELEMENT_FUNCTION pgl_cell pgl_cell_of(pgl_rendering what, int64_t diagonal, int64_t row,
                                          int64_t col, int64_t rows, int64_t cols, int64_t height,
                                          int64_t width) {
    pgl_cell cell = {row, col};
    if (what == PGL_DIAGONAL) {
        cell.row = col - row == diagonal ? 0 : -1;
        cell.col = row < col ? row : col;
    } else if (what == PGL_PICTURE) {
        cell.row = row * height / rows;
        cell.col = col * width / cols;
    }
    return cell;
}

/* An integer that orders numbers as their magnitudes do. NaN comes above all, so none is hidden. */
PGL_ELEMENT_FUNCTION int64_t pgl_magnitude_key(pgl_number value) {
    pgl_raw raw;
    raw.f64[0] = value.im == 0 ? fabs(value.re) : hypot(value.re, value.im);
    return isnan(value.re) || isnan(value.im) ? INT64_MAX - 1 : raw.i64;
}

/* Ways to bring the magnitudes of numbers together. NaN comes through each. */
typedef enum {
    PGL_SUM,
    PGL_LENGTH, /* The root of the sum of squares, for any range, but slowly. */
    PGL_LARGEST,
    PGL_SMALLEST,
    PGL_SQUARES /* The quick way to the length, if pgl_are_safe_squares. */
} pgl_reduction;

PGL_ELEMENT_FUNCTION double pgl_reduction_start(pgl_reduction reduction) {
    return reduction == PGL_SMALLEST ? INFINITY : 0;
}

PGL_ELEMENT_FUNCTION bool pgl_are_safe_squares(double sum) {
    return sum > 0x1p-900 && sum < INFINITY;
}

/* hypot takes ten times as long as a root. */
PGL_ELEMENT_FUNCTION double pgl_magnitude(pgl_number value) {
    if (value.im == 0) {
        return fabs(value.re);
    }
    double squares = (value.re * value.re) + (value.im * value.im);
    return pgl_are_safe_squares(squares) ? sqrt(squares) : hypot(value.re, value.im);
}

PGL_ELEMENT_FUNCTION double pgl_reduced(pgl_reduction reduction, double total, pgl_number value) {
    if (reduction == PGL_SQUARES) {
        return total + ((value.re * value.re) + (value.im * value.im));
    }
    double size = pgl_magnitude(value);
    if (reduction == PGL_SUM || isnan(total) || isnan(size)) {
        return total + size;
    }
    if (reduction == PGL_LENGTH) {
        const pgl_number both = {total, size};
        return pgl_magnitude(both);
    }
    return (size > total) == (reduction == PGL_LARGEST) ? size : total;
}

PGL_ELEMENT_FUNCTION double pgl_joined(pgl_reduction reduction, double total, double other) {
    const pgl_number value = {other, 0};
    if (reduction == PGL_SQUARES) {
        reduction = PGL_SUM;
    }
    return pgl_reduced(reduction, total, value);
}

/* Whether a singular value counts towards the rank. Zero never does. */
PGL_ELEMENT_FUNCTION bool pgl_counts(double value, double bar) {
    return value > 0 && value > bar;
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

/* Turning the entries of a complex column rounds them. So in a near tie, the pivot is raised to
   this many eps above the runner-up, to stay the largest. */
enum {
    PGL_PIVOT_MARGIN = 6
};

#endif

#include <math.h>
#include <string.h>

#include "host/access.h"
#include "host/primitives.h"

/* Magnitudes order as their bits do, with NaN last, and a loop over those takes vectors. */
PGL_SPECIALISED double largest_of_run(bool single, const char *start, int64_t count,
                                      int64_t stride) {
    int32_t narrow = 0;
    int64_t wide = 0;
    for (int64_t i = 0; i < count && single; i++) {
        int32_t bits = 0;
        memcpy(&bits, (const float *)start + (i * stride), sizeof bits);
        narrow = (bits & INT32_MAX) > narrow ? bits & INT32_MAX : narrow;
    }
    for (int64_t i = 0; i < count && !single; i++) {
        int64_t bits = 0;
        memcpy(&bits, (const double *)start + (i * stride), sizeof bits);
        wide = pgl_max(wide, bits & INT64_MAX);
    }
    float as_float = 0;
    double as_double = 0;
    memcpy(&as_float, &narrow, sizeof narrow);
    memcpy(&as_double, &wide, sizeof wide);
    double largest = single ? as_float : as_double;
    return isnan(largest) ? INFINITY : largest;
}

PGL_VECTORISED double largest_part(pgl_matrix column) {
    bool single = pgl_is_single(column.dtype);
    int64_t parts = pgl_is_complex(column.dtype) ? 2 : 1;
    if (column.row_stride == 1) {
        return largest_of_run(single, column.data, parts * column.rows, 1);
    }
    double largest = 0;
    for (int64_t part = 0; part < parts; part++) {
        const char *start = column.data + (part * pgl_dtype_size(pgl_real_type(column.dtype)));
        largest =
            fmax(largest, largest_of_run(single, start, column.rows, parts * column.row_stride));
    }
    return largest;
}

pgl_status pgl_host_max_abs(pgl_call *call, double *host, pgl_matrix a) {
    a = pgl_order_of(a) == PGL_ROW_MAJOR ? pgl_transpose(a) : a;
    /* Short columns would not pay for a loop each. */
    a = a.rows <= 8 && a.cols > a.rows ? pgl_transpose(a) : a;
    for (int64_t item = 0; item < a.count; item++) {
        host[item] = 0;
        for (int64_t col = 0; col < a.cols; col++) {
            host[item] = fmax(host[item], largest_part(pgl_cols(pgl_items(a, item, 1), col, 1)));
        }
    }
    return PGL_OK;
}

PGL_SPECIALISED double column_norm(pgl_dtype dtype, const pgl_matrix *a, int64_t item,
                                   int64_t col) {
    double sum = 0;
    for (int64_t row = 0; row < a->rows; row++) {
        pgl_number value = pgl_get(dtype, a, item, row, col);
        sum += (value.re * value.re) + (value.im * value.im);
    }
    return sqrt(sum);
}

pgl_status pgl_host_column_norms(pgl_call *call, double *host, pgl_matrix a) {
    for (int64_t item = 0; item < a.count; item++) {
        for (int64_t col = 0; col < a.cols; col++) {
            host[(item * a.cols) + col] = PGL_FOR_TYPE(a.dtype, column_norm, &a, item, col);
        }
    }
    return PGL_OK;
}

pgl_status pgl_host_sum_stack(pgl_call *call, pgl_matrix to, pgl_matrix parts, bool add) {
    if (pgl_order_of(to) == PGL_ROW_MAJOR) {
        to = pgl_transpose(to);
        parts = pgl_transpose(parts);
    }
    for (int64_t col = 0; col < to.cols; col++) {
        for (int64_t row = 0; row < to.rows; row++) {
            pgl_number sum = add ? pgl_get(to.dtype, &to, 0, row, col) : (pgl_number){0, 0};
            pgl_number lost = {0, 0};
            for (int64_t item = 0; item < parts.count; item++) {
                pgl_number term = pgl_get(parts.dtype, &parts, item, row, col);
                pgl_add_compensated(&sum.re, &lost.re, term.re);
                pgl_add_compensated(&sum.im, &lost.im, term.im);
            }
            pgl_set(to.dtype, &to, 0, row, col, pgl_sum_of(sum, lost));
        }
    }
    return PGL_OK;
}

PGL_SPECIALISED pgl_number orient_column(pgl_dtype dtype, const pgl_matrix *a, int64_t item,
                                         int64_t col) {
    bool is_complex = pgl_is_complex(dtype);
    int64_t pivot_row = 0;
    double largest = 0; /* These two are squared for complex types. */
    double runner_up = 0;
    for (int64_t row = 0; row < a->rows; row++) {
        pgl_number value = pgl_get(dtype, a, item, row, col);
        double size = is_complex ? (value.re * value.re) + (value.im * value.im) : fabs(value.re);
        double beaten = size > largest ? largest : size;
        runner_up = beaten > runner_up ? beaten : runner_up;
        pivot_row = size > largest ? row : pivot_row;
        largest = size > largest ? size : largest;
    }
    pgl_number pivot = pgl_get(dtype, a, item, pivot_row, col);
    double modulus = is_complex ? sqrt(largest) : largest;
    if (modulus == 0 || (!is_complex && pivot.re > 0)) {
        return (pgl_number){1, 0};
    }
    pgl_number phase = {pivot.re / modulus, -pivot.im / modulus};
    for (int64_t row = 0; row < a->rows; row++) {
        pgl_set(dtype, a, item, row, col,
                pgl_product_of(dtype, pgl_get(dtype, a, item, row, col), phase));
    }
    if (is_complex) {
        double above_rest = sqrt(runner_up) * (1 + (PGL_PIVOT_MARGIN * pgl_epsilon(dtype)));
        pgl_set(dtype, a, item, pivot_row, col, (pgl_number){fmax(modulus, above_rest), 0});
    }
    return phase;
}

pgl_status pgl_host_orient(pgl_call *call, pgl_matrix phases, pgl_matrix a) {
    for (int64_t item = 0; item < a.count; item++) {
        for (int64_t col = 0; col < a.cols; col++) {
            pgl_number phase = PGL_FOR_TYPE(a.dtype, orient_column, &a, item, col);
            pgl_set(phases.dtype, &phases, item, 0, col, phase);
        }
    }
    return PGL_OK;
}

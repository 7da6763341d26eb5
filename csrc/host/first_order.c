/* The Cholesky factor of a nearly diagonal matrix and its inverse, entry by entry. */
#include <math.h>

#include "core/arena.h"
#include "host/access.h"
#include "host/primitives.h"

PGL_SPECIALISED pgl_number times(pgl_number value, double factor) {
    return (pgl_number){value.re * factor, value.im * factor};
}

/* Adds this column's own to the `inverse_lengths` of those before it. */
PGL_SPECIALISED double factor_column(pgl_dtype dtype, const pgl_matrix *c,
                                     const pgl_matrix *inverse, const pgl_matrix *a, int64_t item,
                                     int64_t col, double *inverse_lengths) {
    double square = pgl_get(dtype, a, item, col, col).re;
    double length = sqrt(square);
    inverse_lengths[col] = 1 / length;
    pgl_set(dtype, c, item, col, col, (pgl_number){length, 0});
    pgl_set(dtype, inverse, item, col, col, (pgl_number){inverse_lengths[col], 0});
    double sum = square > PGL_LEAST_FIRST_ORDER_SQUARE ? 0 : INFINITY;
    for (int64_t row = 0; row < col; row++) {
        pgl_number entry = times(pgl_get(dtype, a, item, row, col), inverse_lengths[row]);
        pgl_number cosine = times(entry, inverse_lengths[col]);
        pgl_set(dtype, c, item, row, col, entry);
        pgl_set(dtype, inverse, item, row, col, times(cosine, -inverse_lengths[row]));
        sum += (cosine.re * cosine.re) + (cosine.im * cosine.im);
    }
    for (int64_t row = col + 1; row < a->rows; row++) {
        pgl_set(dtype, c, item, row, col, (pgl_number){0, 0});
        pgl_set(dtype, inverse, item, row, col, (pgl_number){0, 0});
    }
    return sum;
}

pgl_status pgl_host_first_order_cholesky(pgl_call *call, double *host, pgl_matrix c,
                                         pgl_matrix inverse, pgl_matrix a) {
    double *inverse_lengths = NULL;
    PGL_TRY(pgl_host_scratch(call, a.cols, sizeof *inverse_lengths, (void *)&inverse_lengths));
    for (int64_t item = 0; item < a.count; item++) {
        for (int64_t col = 0; col < a.cols; col++) {
            host[(item * a.cols) + col] =
                PGL_FOR_TYPE(a.dtype, factor_column, &c, &inverse, &a, item, col, inverse_lengths);
        }
    }
    return PGL_OK;
}

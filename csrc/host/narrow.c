/* Products with a matrix of very few columns, such as a cloud of points.

   BLAS would spend most of its time on copying and padding tiles. Here a row is read where it lies,
   in its own type, and the small matrix stays in registers. */
#include <string.h>

#include "host/access.h"
#include "host/primitives.h"

#define MOST PGL_HOST_NARROW_WIDTH
#define ROWS_BETWEEN_POLLS PGL_MIB

PGL_SPECIALISED void read_row(pgl_dtype dtype, int cols, const pgl_matrix *a, int64_t row,
                              pgl_number entries[MOST]) {
#pragma GCC unroll 4
    for (int col = 0; col < cols; col++) {
        entries[col] = pgl_get(dtype, a, 0, row, col);
    }
}

/* Sets the lower half of `sums`. */
PGL_SPECIALISED void sum_chain(pgl_dtype dtype, int cols, pgl_matrix a,
                               pgl_number sums[MOST][MOST]) {
    pgl_number own[MOST][MOST] = {{{0}}};
    for (int64_t row = 0; row < a.rows; row++) {
        pgl_number entries[MOST];
        read_row(dtype, cols, &a, row, entries);
#pragma GCC unroll 4
        for (int i = 0; i < cols; i++) {
#pragma GCC unroll 4
            for (int j = 0; j <= i; j++) {
                own[i][j] = pgl_sum_of(
                    own[i][j], pgl_product_of(dtype, pgl_conjugate_of(entries[i]), entries[j]));
            }
        }
    }
    memcpy(sums, own, sizeof own);
}

PGL_SPECIALISED pgl_status gram_of_one(pgl_dtype dtype, int cols, pgl_call *call, pgl_matrix g,
                                       pgl_matrix a) {
    pgl_number totals[MOST][MOST] = {{{0}}};
    pgl_number lost[MOST][MOST] = {{{0}}};
    for (int64_t first = 0; first < a.rows; first += PGL_CHAIN_ROWS) {
        PGL_TRY(first % ROWS_BETWEEN_POLLS == 0 ? pgl_poll(call) : PGL_OK);
        pgl_number sums[MOST][MOST];
        sum_chain(dtype, cols, pgl_rows(a, first, pgl_min(PGL_CHAIN_ROWS, a.rows - first)), sums);
        for (int i = 0; i < cols; i++) {
            for (int j = 0; j <= i; j++) {
                pgl_add_compensated(&totals[i][j].re, &lost[i][j].re, sums[i][j].re);
                pgl_add_compensated(&totals[i][j].im, &lost[i][j].im, sums[i][j].im);
            }
        }
    }
    for (int i = 0; i < cols; i++) {
        for (int j = 0; j <= i; j++) {
            pgl_number total = pgl_sum_of(totals[i][j], lost[i][j]);
            pgl_set(pgl_wide_type(dtype), &g, 0, j, i, pgl_conjugate_of(total));
            pgl_set(pgl_wide_type(dtype), &g, 0, i, j, total);
        }
    }
    return PGL_OK;
}

PGL_SPECIALISED void multiply_one(pgl_dtype dtype, int cols, pgl_matrix c, pgl_matrix a,
                                  pgl_matrix x) {
    pgl_number factors[MOST][MOST] = {{{0}}};
    x = pgl_transpose(x);
    for (int j = 0; j < c.cols; j++) {
        read_row(pgl_wide_type(dtype), cols, &x, j, factors[j]);
    }
    for (int64_t row = 0; row < a.rows; row++) {
        pgl_number entries[MOST];
        read_row(dtype, cols, &a, row, entries);
#pragma GCC unroll 4
        for (int j = 0; j < cols; j++) {
            pgl_number sum = pgl_product_of(dtype, entries[0], factors[j][0]);
#pragma GCC unroll 4
            for (int i = 1; i < cols; i++) {
                sum = pgl_sum_of(sum, pgl_product_of(dtype, entries[i], factors[j][i]));
            }
            if (j < c.cols) {
                pgl_set(dtype, &c, 0, row, j, sum);
            }
        }
    }
}

/* Calls function(dtype, cols, ...) with constants for the first two arguments. */
#define FOR_SHAPE(a, function, ...)                                                                \
    ((a).cols == 1   ? PGL_FOR_TYPE((a).dtype, function, 1, __VA_ARGS__)                           \
     : (a).cols == 2 ? PGL_FOR_TYPE((a).dtype, function, 2, __VA_ARGS__)                           \
     : (a).cols == 3 ? PGL_FOR_TYPE((a).dtype, function, 3, __VA_ARGS__)                           \
                     : PGL_FOR_TYPE((a).dtype, function, 4, __VA_ARGS__))

pgl_status pgl_host_direct_gram(pgl_call *call, pgl_matrix g, pgl_matrix a) {
    for (int64_t item = 0; item < a.count; item++) {
        PGL_TRY(FOR_SHAPE(a, gram_of_one, call, pgl_items(g, item, 1), pgl_items(a, item, 1)));
    }
    return PGL_OK;
}

pgl_status pgl_host_narrow_multiply(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix x) {
    for (int64_t item = 0; item < a.count; item++) {
        for (int64_t first = 0; first < a.rows; first += ROWS_BETWEEN_POLLS) {
            int64_t rows = pgl_min(ROWS_BETWEEN_POLLS, a.rows - first);
            pgl_matrix to = pgl_rows(pgl_items(c, item, 1), first, rows);
            pgl_matrix from = pgl_rows(pgl_items(a, item, 1), first, rows);
            FOR_SHAPE(a, multiply_one, to, from, pgl_items(x, item, 1));
            PGL_TRY(pgl_poll(call));
        }
    }
    return PGL_OK;
}

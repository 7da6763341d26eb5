/* The steps of norms, ranks and pseudo-inverses that follow the rules of core/element.h. */
#include "host/access.h"
#include "host/primitives.h"

/* So many chains run side by side, as each addition waits for the one before it. */
#define CHAINS 4

PGL_SPECIALISED double reduce_run(pgl_dtype dtype, const pgl_matrix *run, int64_t item, int64_t col,
                                  pgl_reduction reduction) {
    double total = pgl_reduction_start(reduction);
    for (int64_t row = 0; row < run->rows;) {
        int64_t end = pgl_min(row + ((int64_t)CHAINS * PGL_CHAIN_ROWS), run->rows);
        double chains[CHAINS];
        for (int i = 0; i < CHAINS; i++) {
            chains[i] = pgl_reduction_start(reduction);
        }
        for (; row + CHAINS <= end; row += CHAINS) {
            for (int i = 0; i < CHAINS; i++) {
                chains[i] =
                    pgl_reduced(reduction, chains[i], pgl_get(dtype, run, item, row + i, col));
            }
        }
        for (; row < end; row++) {
            chains[0] = pgl_reduced(reduction, chains[0], pgl_get(dtype, run, item, row, col));
        }
        for (int i = 0; i < CHAINS; i++) {
            total = pgl_joined(reduction, total, chains[i]);
        }
    }
    return total;
}

PGL_SPECIALISED double total_of(pgl_dtype dtype, const pgl_matrix *run, int64_t item, int64_t col,
                                pgl_reduction reduction) {
    if (reduction == PGL_SUM) {
        return reduce_run(dtype, run, item, col, PGL_SUM);
    }
    double squares = reduction == PGL_LENGTH ? reduce_run(dtype, run, item, col, PGL_SQUARES) : 0;
    return pgl_are_safe_squares(squares) ? sqrt(squares)
                                         : reduce_run(dtype, run, item, col, reduction);
}

PGL_SPECIALISED void reduce_rows(pgl_dtype dtype, pgl_matrix to, pgl_matrix a,
                                 pgl_reduction reduction) {
    int64_t height = pgl_ceil_div(a.rows, to.rows);
    for (int64_t item = 0; item < a.count; item++) {
        for (int64_t row = 0; row < to.rows; row++) {
            pgl_matrix run = pgl_rows(a, row * height, pgl_min(height, a.rows - (row * height)));
            for (int64_t col = 0; col < a.cols; col++) {
                pgl_number total = {total_of(dtype, &run, item, col, reduction), 0};
                pgl_set(to.dtype, &to, item, row, col, total);
            }
        }
    }
}

pgl_status pgl_host_reduce_rows(pgl_call *call, pgl_matrix to, pgl_matrix a,
                                pgl_reduction reduction) {
    PGL_FOR_TYPE(a.dtype, reduce_rows, to, a, reduction);
    return PGL_OK;
}

pgl_status pgl_host_cut_values(pgl_call *call, pgl_matrix s, const pgl_cutoff *cutoff) {
    for (int64_t item = 0; item < s.count; item++) {
        double largest = pgl_get(s.dtype, &s, item, 0, 0).re;
        double bar = (cutoff->rtols ? cutoff->rtols[item] : cutoff->rtol) * largest;
        int64_t rank = 0;
        for (int64_t col = 0; col < s.cols; col++) {
            double value = pgl_get(s.dtype, &s, item, 0, col).re;
            rank += pgl_counts(value, bar);
            if (cutoff->inverses) {
                cutoff->inverses[(item * s.cols) + col] = pgl_counts(value, bar) ? 1 / value : 0;
            }
        }
        if (cutoff->ranks.data) {
            pgl_store_index(cutoff->ranks, item, rank);
        }
    }
    return PGL_OK;
}

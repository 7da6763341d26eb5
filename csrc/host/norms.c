/* The steps of norms, ranks and pseudo-inverses that follow the rules of core/element.h. */
#include <string.h>

#include "host/access.h"
#include "host/primitives.h"

/* Chains run side by side, in vectors. They share one column, or each has its own. */
#define FEW_CHAINS 4
#define MOST_CHAINS 512

typedef struct {
    const char *start;
    int64_t count, stride;
} element_run;

PGL_SPECIALISED element_run part_of(pgl_dtype dtype, element_run run, int64_t first,
                                    int64_t count) {
    return (element_run){run.start + (first * run.stride * pgl_dtype_size(dtype)), count,
                         run.stride};
}

PGL_SPECIALISED void extend_by_stride(pgl_dtype dtype, bool squares, double *restrict chains,
                                      element_run run) {
    for (int64_t i = 0; i < run.count; i++) {
        pgl_number value = pgl_load(dtype, run.start, i * run.stride);
        double square = value.re * value.re;
        if (pgl_is_complex(dtype)) {
            square += value.im * value.im;
        }
        if (squares) {
            chains[i] += square;
        } else {
            chains[i] += pgl_is_complex(dtype) ? sqrt(square) : fabs(value.re);
        }
    }
}

/* Each chain takes the magnitude of one element, or its square, without care for the range. */
PGL_SPECIALISED void extend(pgl_dtype dtype, bool squares, double *restrict chains,
                            element_run run) {
    if (run.stride == 1) {
        extend_by_stride(dtype, squares, chains, (element_run){run.start, run.count, 1});
    } else {
        extend_by_stride(dtype, squares, chains, run);
    }
}

/* The sums of those down each column of a block, from its first row and its first column. */
PGL_SPECIALISED void sum_across(pgl_dtype dtype, bool squares, double *sums, element_run top,
                                element_run left) {
    double chains[MOST_CHAINS];
    memset(sums, 0, (size_t)top.count * sizeof *sums);
    for (int64_t first = 0; first < left.count; first += PGL_CHAIN_ROWS) {
        memset(chains, 0, (size_t)top.count * sizeof *chains);
        for (int64_t row = first; row < pgl_min(first + PGL_CHAIN_ROWS, left.count); row++) {
            top.start = part_of(dtype, left, row, 1).start;
            extend(dtype, squares, chains, top);
        }
        for (int64_t col = 0; col < top.count; col++) {
            sums[col] += chains[col];
        }
    }
}

PGL_SPECIALISED double sum_of_short(pgl_dtype dtype, bool squares, element_run run) {
    double chains[FEW_CHAINS] = {0};
    int64_t done = 0;
    for (; done + FEW_CHAINS <= run.count; done += FEW_CHAINS) {
        extend_by_stride(dtype, squares, chains, part_of(dtype, run, done, FEW_CHAINS));
    }
    double sum = (chains[0] + chains[1]) + (chains[2] + chains[3]);
    for (; done < run.count; done++) {
        extend_by_stride(dtype, squares, &sum, part_of(dtype, run, done, 1));
    }
    return sum;
}

PGL_SPECIALISED double sum_down(pgl_dtype dtype, bool squares, element_run run) {
    enum {
        CHAINS = PGL_HOST_CHAINS_PER_TOTAL
    };
    if (run.count < (pgl_is_complex(dtype) && !squares ? CHAINS / 2 : 4 * CHAINS)) {
        return sum_of_short(dtype, squares, run);
    }
    double chains[CHAINS] = {0};
    for (int64_t done = 0; done < run.count; done += CHAINS) {
        extend(dtype, squares, chains,
               part_of(dtype, run, done, pgl_min(CHAINS, run.count - done)));
    }
    return sum_of_short(PGL_F64, false, (element_run){(const char *)chains, CHAINS, 1});
}

/* For any reduction and any range. */
PGL_SPECIALISED double reduce_with_care(pgl_dtype dtype, element_run run, pgl_reduction reduction) {
    double total = pgl_reduction_start(reduction);
    for (int64_t first = 0; first < run.count; first += PGL_CHAIN_ROWS) {
        double chain = pgl_reduction_start(reduction);
        for (int64_t i = first; i < pgl_min(first + PGL_CHAIN_ROWS, run.count); i++) {
            chain = pgl_reduced(reduction, chain, pgl_load(dtype, run.start, i * run.stride));
        }
        total = pgl_joined(reduction, total, chain);
    }
    return total;
}

PGL_SPECIALISED void reduce_block(pgl_dtype dtype, pgl_reduction reduction, double *totals,
                                  element_run top, element_run left, bool across) {
    bool squares = reduction == PGL_LENGTH;
    bool adds = squares || reduction == PGL_SUM;
    if (adds && across) {
        sum_across(dtype, squares, totals, top, left);
    }
    for (int64_t col = 0; col < top.count; col++) {
        left.start = part_of(dtype, top, col, 1).start;
        double sum = 0;
        if (adds) {
            sum = across ? totals[col] : sum_down(dtype, squares, left);
        }
        if (pgl_are_safe_squares(squares ? sum : sum * sum)) {
            totals[col] = squares ? sqrt(sum) : sum;
        } else {
            totals[col] = reduce_with_care(dtype, left, reduction);
        }
    }
}

PGL_SPECIALISED void reduce_rows(pgl_dtype dtype, pgl_matrix to, pgl_matrix a,
                                 pgl_reduction reduction) {
    int64_t height = pgl_ceil_div(a.rows, to.rows);
    bool across = a.cols >= 2 * FEW_CHAINS && pgl_order_of(a) == PGL_ROW_MAJOR;
    double totals[MOST_CHAINS];
    for (int64_t item = 0; item < a.count; item++) {
        for (int64_t row = 0; row < to.rows; row++) {
            for (int64_t col = 0; col < a.cols; col += MOST_CHAINS) {
                const char *corner =
                    a.data + (pgl_offset(&a, item, row * height, col) * pgl_dtype_size(dtype));
                element_run top = {corner, pgl_min(MOST_CHAINS, a.cols - col), a.col_stride};
                element_run left = {corner, pgl_min(height, a.rows - (row * height)), a.row_stride};
                reduce_block(dtype, reduction, totals, top, left, across);
                for (int64_t i = 0; i < top.count; i++) {
                    pgl_set(to.dtype, &to, item, row, col + i, (pgl_number){totals[i], 0});
                }
            }
        }
    }
}

PGL_VECTORISED void reduce_any_rows(pgl_matrix to, pgl_matrix a, pgl_reduction reduction) {
    if (reduction == PGL_SUM) {
        PGL_FOR_TYPE(a.dtype, reduce_rows, to, a, PGL_SUM);
    } else if (reduction == PGL_LENGTH) {
        PGL_FOR_TYPE(a.dtype, reduce_rows, to, a, PGL_LENGTH);
    } else {
        PGL_FOR_TYPE(a.dtype, reduce_rows, to, a, reduction);
    }
}

/* A stack of single columns as one matrix, which has less to do for each. */
static pgl_matrix side_by_side(pgl_matrix a) {
    if (a.cols == 1 && a.count <= INT32_MAX) {
        a.cols = (int32_t)a.count;
        a.col_stride = a.step;
        a.count = 1;
    }
    return a;
}

pgl_status pgl_host_reduce_rows(pgl_call *call, pgl_matrix to, pgl_matrix a,
                                pgl_reduction reduction) {
    reduce_any_rows(side_by_side(to), side_by_side(a), reduction);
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

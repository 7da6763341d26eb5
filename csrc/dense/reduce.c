#include "dense/reduce.h"

#include "core/arena.h"
#include "dense/vectors.h"

pgl_status pgl_reduce_into(pgl_call *call, pgl_matrix to, pgl_matrix a, pgl_reduction reduction) {
    for (;;) {
        int64_t chains = pgl_reduces_across(a) ? 1 : call->backend->chains_per_total;
        int64_t rows = pgl_ceil_div(a.rows, chains * PGL_CHAIN_ROWS);
        if (rows == 1) {
            return call->backend->reduce_rows(call, to, a, reduction);
        }
        pgl_matrix from = a;
        PGL_TRY(pgl_new_matrix(call, PGL_F64, a.count, rows, a.cols, pgl_order_of(a), &a));
        PGL_TRY(call->backend->reduce_rows(call, a, from, reduction));
    }
}

pgl_status pgl_reduce_columns(pgl_call *call, pgl_matrix *a, pgl_reduction reduction) {
    pgl_matrix from = *a;
    PGL_TRY(pgl_new_matrix(call, PGL_F64, from.count, 1, from.cols, pgl_order_of(from), a));
    return pgl_reduce_into(call, *a, from, reduction);
}

pgl_matrix pgl_for_entries(pgl_matrix a) {
    pgl_matrix along_memory = pgl_order_of(a) == PGL_ROW_MAJOR ? pgl_transpose(a) : a;
    int64_t entries = (int64_t)a.rows * a.cols;
    if (pgl_has_packed_rows(pgl_transpose(along_memory)) && entries <= INT32_MAX) {
        pgl_matrix column = pgl_packed(a.data, a.dtype, a.count, entries, 1, PGL_COLUMN_MAJOR);
        column.step = a.step;
        return column;
    }
    bool is_long = along_memory.rows >= pgl_min(along_memory.cols, 4 * (int64_t)PGL_CHAIN_ROWS);
    return is_long ? along_memory : pgl_transpose(along_memory);
}

pgl_status pgl_fetch_totals(pgl_call *call, double *host, pgl_matrix a, pgl_reduction reduction) {
    pgl_mark mark = call->arena;
    pgl_matrix totals;
    PGL_TRY(pgl_new_row_to_fetch(call, a, &totals));
    PGL_TRY(pgl_reduce_into(call, totals, a, reduction));
    PGL_TRY(pgl_fetch_row(call, host, totals));
    pgl_release(call, mark);
    return PGL_OK;
}

pgl_status pgl_add_squares(pgl_call *call, double *host, pgl_matrix a) {
    pgl_mark mark = call->arena;
    a = pgl_for_entries(a);
    PGL_TRY(pgl_reduce_columns(call, &a, PGL_LENGTH));
    double norm = 0;
    PGL_TRY(pgl_fetch_totals(call, &norm, pgl_transpose(a), PGL_LENGTH));
    *host += norm * norm;
    pgl_release(call, mark);
    return PGL_OK;
}

/* Blocks of rows are taken as the matrices of a stack, whose sum has that many times fewer rows. */
pgl_status pgl_add_column_sums(pgl_call *call, pgl_matrix sums, pgl_matrix a) {
    pgl_mark mark = call->arena;
    while (a.rows > PGL_CHAIN_ROWS) {
        int64_t height = pgl_ceil_div(a.rows, PGL_CHAIN_ROWS);
        pgl_matrix blocks = pgl_row_runs(a, height);
        pgl_matrix rest = pgl_rows(a, blocks.count * height, a.rows % height);
        PGL_TRY(pgl_new_matrix(call, sums.dtype, 1, height, a.cols, pgl_order_of(a), &a));
        PGL_TRY(call->backend->sum_stack(call, a, blocks, false));
        PGL_TRY(call->backend->sum_stack(call, pgl_rows(a, 0, rest.rows), rest, true));
    }
    PGL_TRY(call->backend->sum_stack(call, sums, pgl_row_runs(a, 1), true));
    pgl_release(call, mark);
    return PGL_OK;
}

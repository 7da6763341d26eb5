/* c = a x, a panel of rows at a time, staging whichever operands BLAS cannot use in place. */
#include "core/arena.h"
#include "core/backend.h"
#include "dense/blas.h"
#include "dense/products.h"

static pgl_status make_ready(pgl_call *call, pgl_matrix *x, pgl_dtype dtype) {
    if (pgl_blas_ready(call, *x, dtype)) {
        return PGL_OK;
    }
    pgl_matrix original = *x;
    PGL_TRY(pgl_new_matrix(call, dtype, x->count, x->rows, x->cols, pgl_order_of(*x), x));
    return pgl_copy(call, *x, original);
}

static pgl_status multiply_by_panels(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix x,
                                     pgl_dtype dtype) {
    PGL_TRY(make_ready(call, &x, dtype));
    pgl_panel panel = pgl_plan_panel(call, a, pgl_max(a.cols, c.cols), dtype);
    pgl_matrix a_stage;
    pgl_matrix c_stage;
    bool in_place = c.cols <= a.cols &&
                    (c.data == a.data || c.data == pgl_cols(a, a.cols - c.cols, c.cols).data);
    PGL_TRY(pgl_new_stage(call, a, panel, dtype, false, &a_stage));
    PGL_TRY(pgl_new_stage(call, c, panel, dtype, in_place && !a_stage.data, &c_stage));
    for (int64_t item = 0; item < a.count; item += panel.count) {
        for (int64_t row = 0; row < a.rows; row += panel.rows) {
            pgl_matrix a_part = pgl_panel_at(a, panel, item, row);
            pgl_matrix c_part = pgl_panel_at(c, panel, item, row);
            pgl_matrix a_ready = pgl_staged(a_stage, a_part);
            pgl_matrix c_ready = pgl_staged(c_stage, c_part);
            if (a_stage.data) {
                PGL_TRY(pgl_copy(call, a_ready, a_part));
            }
            PGL_TRY(pgl_blas_multiply(call, c_ready, a_ready, pgl_items(x, item, a_part.count),
                                      PGL_SET));
            if (c_stage.data) {
                PGL_TRY(pgl_copy(call, c_part, c_ready));
            }
            PGL_TRY(pgl_poll(call));
        }
    }
    return PGL_OK;
}

pgl_status pgl_multiply(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix x,
                        pgl_precision precision) {
    if (pgl_is_narrow(call, a) && c.dtype == a.dtype && c.cols <= a.cols) {
        return call->backend->narrow_multiply(call, c, a, x);
    }
    pgl_mark mark = call->arena;
    pgl_status status =
        multiply_by_panels(call, c, a, x, precision == PGL_IN_DOUBLE ? x.dtype : c.dtype);
    pgl_release(call, mark);
    return status;
}

int64_t pgl_plan_roll(pgl_call *call, pgl_matrix q) {
    pgl_dtype wide = pgl_wide_type(q.dtype);
    if (q.dtype != wide || pgl_is_narrow(call, q)) {
        return 0;
    }
    pgl_panel panel = pgl_plan_panel(call, q, q.cols, wide);
    return q.count == 1 && panel.rows < q.rows ? panel.rows : 0;
}

pgl_status pgl_multiply_rolling(pgl_call *call, pgl_matrix q, pgl_matrix a, pgl_matrix x,
                                int64_t roll) {
    int64_t rest = a.rows - roll;
    if (roll > 0) {
        PGL_TRY(
            pgl_multiply(call, pgl_rows(q, 0, roll), pgl_rows(a, rest, roll), x, PGL_IN_DOUBLE));
    }
    return pgl_multiply(call, pgl_rows(q, roll, rest), pgl_rows(a, 0, rest), x, PGL_IN_DOUBLE);
}

pgl_status pgl_multiply_unrolling(pgl_call *call, pgl_matrix q, pgl_matrix x, int64_t roll) {
    if (roll == 0) {
        return pgl_multiply(call, q, q, x, PGL_IN_DOUBLE);
    }
    pgl_mark mark = call->arena;
    int64_t rest = q.rows - roll;
    pgl_matrix last_rows;
    PGL_TRY(pgl_new_matrix(call, q.dtype, q.count, roll, q.cols, pgl_order_of(q), &last_rows));
    PGL_TRY(pgl_multiply(call, last_rows, pgl_rows(q, 0, roll), x, PGL_IN_DOUBLE));
    for (int64_t row = 0; row < rest; row += roll) {
        int64_t rows = pgl_min(roll, rest - row);
        PGL_TRY(pgl_multiply(call, pgl_rows(q, row, rows), pgl_rows(q, row + roll, rows), x,
                             PGL_IN_DOUBLE));
    }
    PGL_TRY(pgl_copy(call, pgl_rows(q, rest, roll), last_rows));
    pgl_release(call, mark);
    return PGL_OK;
}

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
    bool in_place = c.cols <= a.cols && c.data == pgl_cols(a, a.cols - c.cols, c.cols).data;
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
            PGL_TRY(
                pgl_blas_multiply(call, c_ready, a_ready, pgl_items(x, item, a_part.count), false));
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
    pgl_mark mark = call->arena;
    pgl_status status = PGL_DECLINED;
    if (call->backend->narrow_multiply && pgl_step_enabled(call, PGL_STEP_NARROW)) {
        status = call->backend->narrow_multiply(call, c, a, x);
    }
    if (status == PGL_DECLINED) {
        status = multiply_by_panels(call, c, a, x, precision == PGL_IN_DOUBLE ? x.dtype : c.dtype);
    }
    pgl_release(call, mark);
    return status;
}

#include "dense/adjusted.h"

#include "core/arena.h"
#include "dense/blas.h"
#include "dense/products.h"
#include "dense/reduce.h"

pgl_status pgl_stage_adjusted(pgl_call *call, pgl_matrix *stage, const pgl_adjusted *from,
                              int64_t first) {
    stage->rows = (int32_t)pgl_min(stage->rows, from->a.rows - first);
    pgl_matrix part = pgl_rows(from->a, first, stage->rows);
    pgl_copy_options options = {.factors = from->scale.data ? &from->scale : NULL,
                                .shifts = pgl_advance(from->shift, from->by_rows ? first : 0).data};
    PGL_TRY(from->by_rows
                ? call->backend->copy(call, pgl_transpose(*stage), pgl_transpose(part), options)
                : call->backend->copy(call, *stage, part, options));
    return pgl_poll(call);
}

static pgl_status new_wide_stage(pgl_call *call, pgl_matrix a, pgl_matrix *stage) {
    pgl_dtype wide = pgl_wide_type(a.dtype);
    return pgl_new_stage(call, a, pgl_plan_panel(call, a, a.cols, wide), wide, true, stage);
}

pgl_status pgl_adjusted_gram(pgl_call *call, const pgl_adjusted *from, pgl_matrix *g) {
    pgl_matrix a = from->a;
    if (from->scale.data == NULL && from->shift.data == NULL) {
        return pgl_gram(call, a, g);
    }
    pgl_matrix part;
    pgl_matrix stage;
    PGL_TRY(pgl_new_matrix(call, pgl_wide_type(a.dtype), 1, a.cols, a.cols, pgl_order_of(a), g));
    pgl_mark mark = call->arena;
    PGL_TRY(pgl_new_matrix(call, g->dtype, 1, a.cols, a.cols, pgl_order_of(a), &part));
    PGL_TRY(new_wide_stage(call, a, &stage));
    for (int64_t row = 0; row < a.rows; row += stage.rows) {
        PGL_TRY(pgl_stage_adjusted(call, &stage, from, row));
        PGL_TRY(pgl_update_gram(call, stage, part, 0));
        PGL_TRY(call->backend->copy(call, *g, part, (pgl_copy_options){.add = row > 0}));
    }
    pgl_release(call, mark);
    return PGL_OK;
}

/* The sums are of the distances from the first row, so that a constant column comes to zero. */
static pgl_status find_negated_means(pgl_call *call, const pgl_adjusted *centered) {
    pgl_mark mark = call->arena;
    pgl_matrix a = centered->a;
    pgl_matrix shift = centered->shift;
    pgl_matrix sums;
    pgl_matrix stage;
    PGL_TRY(pgl_new_matrix(call, shift.dtype, 1, 1, a.cols, PGL_ROW_MAJOR, &sums));
    PGL_TRY(new_wide_stage(call, a, &stage));
    PGL_TRY(call->backend->fill(call, sums, 0));
    PGL_TRY(pgl_copy(call, shift, pgl_rows(a, 0, 1)));
    PGL_TRY(pgl_scale(call, shift.data, shift.dtype, a.cols, (pgl_number){-1, 0}));
    for (int64_t row = 0; row < a.rows; row += stage.rows) {
        PGL_TRY(pgl_stage_adjusted(call, &stage, centered, row));
        PGL_TRY(pgl_add_column_sums(call, sums, stage));
    }
    PGL_TRY(pgl_scale(call, sums.data, sums.dtype, a.cols, (pgl_number){-1 / (double)a.rows, 0}));
    PGL_TRY(call->backend->copy(call, shift, sums, (pgl_copy_options){.add = true}));
    pgl_release(call, mark);
    return PGL_OK;
}

pgl_status pgl_centered_gram(pgl_call *call, pgl_matrix a, pgl_matrix *g) {
    pgl_adjusted centered = {.a = a};
    PGL_TRY(
        pgl_new_matrix(call, pgl_wide_type(a.dtype), 1, 1, a.cols, PGL_ROW_MAJOR, &centered.shift));
    PGL_TRY(find_negated_means(call, &centered));
    return pgl_adjusted_gram(call, &centered, g);
}

pgl_status pgl_subtract_outer(pgl_call *call, pgl_matrix g, pgl_matrix row, double weight) {
    pgl_matrix left;
    PGL_TRY(pgl_new_matrix(call, g.dtype, 1, g.rows, 1, PGL_ROW_MAJOR, &left));
    PGL_TRY(pgl_copy(call, left, pgl_adjoint(row)));
    PGL_TRY(pgl_scale(call, left.data, g.dtype, g.rows, (pgl_number){weight, 0}));
    return pgl_multiply_in_runs(call, g, left, row, PGL_SUBTRACT);
}

/* g = a^H a for a less its column means. Those are taken off a panel at a time, in double precision
   and before the product, so nothing cancels however large they are. */
#include "core/arena.h"
#include "core/backend.h"
#include "dense/blas.h"
#include "dense/products.h"

/* Copies the rows from `first` on to the stage, and adds a row to each of them. */
static pgl_status stage_shifted(pgl_call *call, pgl_matrix *stage, pgl_matrix a, int64_t first,
                                pgl_matrix shift) {
    stage->rows = (int32_t)pgl_min(stage->rows, a.rows - first);
    PGL_TRY(call->backend->copy(call, *stage, pgl_rows(a, first, stage->rows),
                                (pgl_copy_options){.shifts = shift.data}));
    return pgl_poll(call);
}

/* The sums are of the distances from the first row, which keeps their rounding errors small. */
static pgl_status find_negated_means(pgl_call *call, pgl_matrix shift, pgl_matrix a,
                                     pgl_matrix stage) {
    pgl_matrix weights;
    pgl_matrix sums;
    PGL_TRY(pgl_new_matrix(call, shift.dtype, 1, 1, stage.rows, PGL_ROW_MAJOR, &weights));
    PGL_TRY(pgl_new_matrix(call, shift.dtype, 1, 1, a.cols, PGL_ROW_MAJOR, &sums));
    PGL_TRY(call->backend->fill(call, weights, -1 / (double)a.rows));
    PGL_TRY(pgl_copy(call, shift, pgl_rows(a, 0, 1)));
    PGL_TRY(pgl_scale(call, shift.data, shift.dtype, a.cols, (pgl_number){-1, 0}));
    for (int64_t row = 0; row < a.rows; row += stage.rows) {
        PGL_TRY(stage_shifted(call, &stage, a, row, shift));
        PGL_TRY(pgl_blas_multiply(call, sums, pgl_cols(weights, 0, stage.rows), stage, row > 0));
    }
    return call->backend->copy(call, shift, sums, (pgl_copy_options){.add = true});
}

pgl_status pgl_centered_gram(pgl_call *call, pgl_matrix a, pgl_matrix *g) {
    pgl_dtype wide = pgl_wide_type(a.dtype);
    pgl_matrix shift;
    pgl_matrix part;
    pgl_matrix stage;
    PGL_TRY(pgl_new_matrix(call, wide, 1, a.cols, a.cols, pgl_order_of(a), g));
    PGL_TRY(pgl_new_matrix(call, wide, 1, a.cols, a.cols, pgl_order_of(a), &part));
    PGL_TRY(pgl_new_matrix(call, wide, 1, 1, a.cols, PGL_ROW_MAJOR, &shift));
    PGL_TRY(pgl_new_stage(call, a, pgl_plan_panel(call, a, a.cols, wide), wide, true, &stage));
    PGL_TRY(find_negated_means(call, shift, a, stage));
    for (int64_t row = 0; row < a.rows; row += stage.rows) {
        PGL_TRY(stage_shifted(call, &stage, a, row, shift));
        PGL_TRY(pgl_update_gram(call, stage, part, 0));
        PGL_TRY(call->backend->copy(call, *g, part, (pgl_copy_options){.add = row > 0}));
    }
    return PGL_OK;
}

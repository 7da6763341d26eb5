/* g = a^H a.

   Rows are cut into runs that BLAS multiplies as one batch, and the results are then summed. That
   fills a GPU when g is small, and keeps the rounding error from growing with the number of rows,
   as it would in one long sum over a constant column. */
#include "core/arena.h"
#include "core/backend.h"
#include "dense/blas.h"
#include "dense/products.h"

#define SHORTEST_RUN 1024

/* Only the blocks on and above the diagonal are multiplied, if there is work enough to save. */
static int64_t block_width(pgl_matrix a) {
    bool large = pgl_times(pgl_elements(a), a.cols) >= ((int64_t)1 << 31);
    int64_t blocks = large ? pgl_max(pgl_min(a.cols / 256, 4), 1) : 1;
    return blocks == 1 ? a.cols : 64 * pgl_ceil_div(a.cols, 64 * blocks);
}

static pgl_status multiply_upper_blocks(pgl_call *call, pgl_matrix g, pgl_matrix a, int64_t width,
                                        bool add) {
    for (int64_t first = 0; first < a.cols; first += width) {
        int64_t end = pgl_min(first + width, a.cols);
        pgl_matrix block = pgl_rows(pgl_cols(g, first, end - first), 0, end);
        PGL_TRY(pgl_blas_multiply(call, block, pgl_adjoint(pgl_cols(a, 0, end)),
                                  pgl_cols(a, first, end - first), add));
    }
    return PGL_OK;
}

static pgl_status mirror_upper_blocks(pgl_call *call, pgl_matrix g, int64_t width) {
    for (int64_t first = width; first < g.cols; first += width) {
        int64_t size = pgl_min(width, g.cols - first);
        pgl_matrix upper = pgl_rows(pgl_cols(g, first, size), 0, first);
        PGL_TRY(pgl_copy(call, pgl_cols(pgl_rows(g, first, size), 0, first), pgl_adjoint(upper)));
    }
    return PGL_OK;
}

/* The runs of one matrix as a batch. */
static pgl_status sum_runs(pgl_call *call, pgl_matrix g, pgl_matrix a, pgl_matrix parts,
                           int64_t run, int64_t width, bool add) {
    int64_t whole_runs = a.rows / run;
    pgl_matrix runs = pgl_rows(a, 0, run);
    runs.count = whole_runs;
    runs.step = run * a.row_stride;
    PGL_TRY(multiply_upper_blocks(call, pgl_items(parts, 0, whole_runs), runs, width, false));
    if (a.rows % run != 0) {
        PGL_TRY(multiply_upper_blocks(call, pgl_items(parts, whole_runs, 1),
                                      pgl_rows(a, whole_runs * run, a.rows % run), width, false));
    }
    return call->backend->sum_stack(call, g, parts, add);
}

static pgl_status add_panel(pgl_call *call, pgl_matrix g, pgl_matrix a, int64_t width, bool add) {
    int64_t run = pgl_max(SHORTEST_RUN, 2 * (int64_t)a.cols);
    int64_t run_count = pgl_ceil_div(a.rows, run);
    if (run_count <= pgl_max(a.count, 2)) {
        for (int64_t row = 0; row < a.rows; row += run) {
            pgl_matrix rows = pgl_rows(a, row, pgl_min(run, a.rows - row));
            PGL_TRY(multiply_upper_blocks(call, g, rows, width, add || row > 0));
        }
        return PGL_OK;
    }
    pgl_mark mark = call->arena;
    pgl_matrix parts;
    PGL_TRY(pgl_new_matrix(call, g.dtype, run_count, g.rows, g.cols, pgl_order_of(g), &parts));
    for (int64_t item = 0; item < a.count; item++) {
        PGL_TRY(
            sum_runs(call, pgl_items(g, item, 1), pgl_items(a, item, 1), parts, run, width, add));
    }
    pgl_release(call, mark);
    return PGL_OK;
}

static pgl_status gram_by_panels(pgl_call *call, pgl_matrix g, pgl_matrix a) {
    pgl_panel panel = pgl_plan_panel(call, a, a.cols, g.dtype);
    pgl_matrix stage;
    PGL_TRY(pgl_new_stage(call, a, panel, g.dtype, false, &stage));
    int64_t width = block_width(a);
    for (int64_t item = 0; item < a.count; item += panel.count) {
        for (int64_t row = 0; row < a.rows; row += panel.rows) {
            pgl_matrix part = pgl_panel_at(a, panel, item, row);
            pgl_matrix ready = pgl_staged(stage, part);
            if (stage.data) {
                PGL_TRY(pgl_copy(call, ready, part));
            }
            PGL_TRY(add_panel(call, pgl_items(g, item, part.count), ready, width, row > 0));
            PGL_TRY(pgl_poll(call));
        }
    }
    return mirror_upper_blocks(call, g, width);
}

pgl_status pgl_gram(pgl_call *call, pgl_matrix a, pgl_matrix *g) {
    bool conj = a.conj;
    a.conj = false;
    PGL_TRY(
        pgl_new_matrix(call, pgl_wide_type(a.dtype), a.count, a.cols, a.cols, pgl_order_of(a), g));
    pgl_mark mark = call->arena;
    pgl_status status = PGL_DECLINED;
    if (call->backend->narrow_gram && pgl_step_enabled(call, PGL_STEP_NARROW)) {
        status = call->backend->narrow_gram(call, *g, a);
    }
    if (status == PGL_DECLINED) {
        status = gram_by_panels(call, *g, a);
    } else {
        pgl_record_step(call, PGL_STEP_NARROW);
    }
    pgl_release(call, mark);
    g->conj = conj;
    return status;
}

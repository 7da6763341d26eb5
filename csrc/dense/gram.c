/* g = a^H a.

   Rows are cut into runs that BLAS multiplies as one batch, and the results are then summed. That
   fills a GPU when g is small, and keeps the rounding error from growing with the number of rows,
   as it would in one long sum over a constant column. Double precision has no digits to spare, so
   its runs are as short as the accuracy gate needs. */
#include "core/arena.h"
#include "core/backend.h"
#include "dense/blas.h"
#include "dense/products.h"

/* From this many columns on, one product fills a GPU, and the runs are added one by one. */
#define WIDE_ENOUGH 1536

typedef struct {
    int64_t first_col; /* The columns before it are known. */
    int64_t width;     /* Of the blocks of columns, of which only the upper part is multiplied. */
    int64_t run;
} gram_plan;

/* Where terms repeat, so do their rounding errors: a sum of n is off by up to n / 8 eps. */
static double bias_per_row(pgl_matrix a) {
    return (pgl_is_complex(a.dtype) ? 2 : 1) * DBL_EPSILON / 8;
}

static int64_t rows_per_run(pgl_matrix a) {
    int64_t quickest = a.cols <= 256 ? 1024 : 2048;
    double safe = 0.4 * pgl_gate(a.dtype, a.cols) / bias_per_row(a);
    return safe < (double)quickest ? (int64_t)safe / 64 * 64 : quickest;
}

double pgl_gram_bias(pgl_matrix a) {
    return (double)pgl_min(a.rows, rows_per_run(a)) * bias_per_row(a);
}

static gram_plan plan_for(pgl_matrix a, int64_t first_col) {
    bool worth_blocks = pgl_times(pgl_elements(a), a.cols) >= ((int64_t)1 << 32) && a.cols > 128;
    return (gram_plan){.first_col = first_col,
                       .width = worth_blocks ? 128 * pgl_ceil_div(a.cols, 512) : a.cols,
                       .run = rows_per_run(a)};
}

static pgl_status multiply_upper_blocks(pgl_call *call, pgl_matrix g, pgl_matrix a, gram_plan plan,
                                        bool add) {
    for (int64_t first = plan.first_col; first < a.cols; first += plan.width) {
        int64_t end = pgl_min(first + plan.width, a.cols);
        pgl_matrix block = pgl_rows(pgl_cols(g, first, end - first), 0, end);
        PGL_TRY(pgl_blas_multiply(call, block, pgl_adjoint(pgl_cols(a, 0, end)),
                                  pgl_cols(a, first, end - first), pgl_add_if(add)));
    }
    return PGL_OK;
}

static pgl_status mirror_upper_blocks(pgl_call *call, pgl_matrix g, gram_plan plan) {
    for (int64_t first = plan.first_col; first < g.cols; first += plan.width) {
        int64_t size = pgl_min(plan.width, g.cols - first);
        pgl_matrix upper = pgl_rows(pgl_cols(g, first, size), 0, first);
        PGL_TRY(pgl_copy(call, pgl_cols(pgl_rows(g, first, size), 0, first), pgl_adjoint(upper)));
    }
    return PGL_OK;
}

/* The runs of one matrix as a batch. */
static pgl_status sum_runs(pgl_call *call, pgl_matrix g, pgl_matrix a, pgl_matrix parts,
                           gram_plan plan, bool add) {
    int64_t whole_runs = a.rows / plan.run;
    pgl_matrix runs = pgl_row_runs(a, plan.run);
    PGL_TRY(multiply_upper_blocks(call, pgl_items(parts, 0, whole_runs), runs, plan, false));
    if (whole_runs < parts.count) {
        pgl_matrix rest = pgl_rows(a, whole_runs * plan.run, a.rows % plan.run);
        PGL_TRY(multiply_upper_blocks(call, pgl_items(parts, whole_runs, 1), rest, plan, false));
    }
    for (int64_t first = plan.first_col; first < a.cols; first += plan.width) {
        int64_t end = pgl_min(first + plan.width, a.cols);
        PGL_TRY(call->backend->sum_stack(call, pgl_rows(pgl_cols(g, first, end - first), 0, end),
                                         pgl_rows(pgl_cols(parts, first, end - first), 0, end),
                                         add));
    }
    return PGL_OK;
}

static pgl_status add_panel(pgl_call *call, pgl_matrix g, pgl_matrix a, gram_plan plan, bool add) {
    int64_t run_count = pgl_ceil_div(a.rows, plan.run);
    if (run_count <= pgl_max(a.count, 2) || a.cols >= WIDE_ENOUGH) {
        for (int64_t row = 0; row < a.rows; row += plan.run) {
            pgl_matrix rows = pgl_rows(a, row, pgl_min(plan.run, a.rows - row));
            PGL_TRY(multiply_upper_blocks(call, g, rows, plan, add || row > 0));
        }
        return PGL_OK;
    }
    pgl_mark mark = call->arena;
    pgl_matrix parts;
    PGL_TRY(pgl_new_matrix(call, g.dtype, run_count, g.rows, g.cols, pgl_order_of(g), &parts));
    for (int64_t item = 0; item < a.count; item++) {
        PGL_TRY(sum_runs(call, pgl_items(g, item, 1), pgl_items(a, item, 1), parts, plan, add));
    }
    pgl_release(call, mark);
    return PGL_OK;
}

static pgl_status gram_by_panels(pgl_call *call, pgl_matrix g, pgl_matrix a, gram_plan plan) {
    /* Without a stage, only the results of the runs take room, so panels can be longer. */
    int64_t room_per_row = pgl_max(pgl_ceil_div((int64_t)a.cols * a.cols, plan.run), a.cols / 4);
    pgl_panel panel = pgl_plan_panel(call, a, pgl_min(room_per_row, a.cols), g.dtype);
    pgl_matrix stage = {0};
    if (!pgl_blas_ready(call, pgl_panel_at(a, panel, 0, 0), g.dtype)) {
        panel = pgl_plan_panel(call, a, a.cols, g.dtype);
        PGL_TRY(pgl_new_stage(call, a, panel, g.dtype, false, &stage));
    }
    for (int64_t item = 0; item < a.count; item += panel.count) {
        for (int64_t row = 0; row < a.rows; row += panel.rows) {
            pgl_matrix part = pgl_panel_at(a, panel, item, row);
            pgl_matrix ready = pgl_staged(stage, part);
            if (stage.data) {
                PGL_TRY(pgl_copy(call, ready, part));
            }
            PGL_TRY(add_panel(call, pgl_items(g, item, part.count), ready, plan, row > 0));
            PGL_TRY(pgl_poll(call));
        }
    }
    return mirror_upper_blocks(call, g, plan);
}

pgl_status pgl_update_gram(pgl_call *call, pgl_matrix a, pgl_matrix g, int64_t first_col) {
    a.conj = false;
    g.conj = false;
    pgl_mark mark = call->arena;
    bool direct =
        pgl_step_enabled(call, PGL_STEP_NARROW) && call->backend->direct_gram_takes(call, a);
    if (direct) {
        pgl_record_step(call, PGL_STEP_NARROW);
    }
    pgl_status status = direct ? call->backend->direct_gram(call, g, a)
                               : gram_by_panels(call, g, a, plan_for(a, first_col));
    pgl_release(call, mark);
    return status;
}

pgl_status pgl_gram(pgl_call *call, pgl_matrix a, pgl_matrix *g) {
    PGL_TRY(
        pgl_new_matrix(call, pgl_wide_type(a.dtype), a.count, a.cols, a.cols, pgl_order_of(a), g));
    g->conj = a.conj;
    return pgl_update_gram(call, a, *g, 0);
}

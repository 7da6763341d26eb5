#include "dense/blas.h"

#include "core/arena.h"

/* The leading dimension of `a` as a column-major matrix, or 0 if it is not one. */
static int64_t leading_dimension(pgl_matrix a) {
    if ((a.rows > 1 && a.row_stride != 1) || (a.cols > 1 && a.col_stride < a.rows)) {
        return 0;
    }
    return a.cols > 1 ? a.col_stride : a.rows;
}

int64_t pgl_blas_span(pgl_matrix a) {
    if (leading_dimension(a) == 0) {
        a = pgl_transpose(a);
    }
    return pgl_times(leading_dimension(a), a.cols);
}

bool pgl_blas_ready(const pgl_call *call, pgl_matrix a, pgl_dtype dtype) {
    int64_t span = pgl_blas_span(a);
    return a.dtype == dtype && !a.conj && span > 0 && span <= call->settings.index_limit &&
           (a.count == 1 || a.step >= 0);
}

static bool describe_operand(pgl_matrix a, pgl_gemm_operand *operand) {
    int64_t leading = a.conj ? 0 : leading_dimension(a);
    operand->op = 'N';
    if (leading == 0) {
        leading = leading_dimension(pgl_transpose(a));
        operand->op = a.conj ? 'C' : 'T';
    }
    operand->data = a.data;
    operand->leading = (int32_t)leading;
    operand->step = a.step;
    return leading > 0;
}

static bool describe_product(pgl_matrix c, pgl_matrix a, pgl_matrix b, pgl_gemm *gemm) {
    gemm->m = c.rows;
    gemm->n = c.cols;
    gemm->k = a.cols;
    return describe_operand(c, &gemm->c) && gemm->c.op == 'N' && describe_operand(a, &gemm->a) &&
           describe_operand(b, &gemm->b);
}

pgl_status pgl_blas_multiply(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix b,
                             pgl_update update) {
    pgl_gemm gemm = {.dtype = c.dtype, .count = c.count, .update = update};
    if (!describe_product(c, a, b, &gemm) &&
        !describe_product(pgl_transpose(c), pgl_transpose(b), pgl_transpose(a), &gemm)) {
        return PGL_FAIL(call, PGL_RUNTIME_ERROR, "internal error: operands in no BLAS layout");
    }
    return call->backend->gemm(call, &gemm);
}

pgl_panel pgl_plan_panel(pgl_call *call, pgl_matrix stack, int64_t width, pgl_dtype dtype) {
    /* Fewer rows than columns would starve BLAS, so that many are allowed if memory is plenty. */
    int64_t row_bytes = width * pgl_dtype_size(dtype);
    int64_t bytes = call->panel_bytes;
    if (bytes == call->backend->panel_bytes) {
        bytes = pgl_max(bytes, pgl_times(row_bytes, pgl_min(width, 4096)));
    }
    bytes = pgl_min(bytes, pgl_scratch_room(call) / 4);
    /* Two rows at least, since the layout of one row says nothing about that of the matrix. */
    int64_t rows = pgl_max(pgl_min(bytes / row_bytes, call->settings.index_limit / width), 2);
    if (rows >= stack.rows) {
        return (pgl_panel){.count = pgl_min(stack.count, rows / stack.rows), .rows = stack.rows};
    }
    pgl_record_step(call, PGL_STEP_ROW_PANELS);
    return (pgl_panel){.count = 1,
                       .rows = pgl_ceil_div(stack.rows, pgl_ceil_div(stack.rows, rows))};
}

pgl_matrix pgl_panel_at(pgl_matrix stack, pgl_panel panel, int64_t item, int64_t row) {
    pgl_matrix items = pgl_items(stack, item, pgl_min(panel.count, stack.count - item));
    return pgl_rows(items, row, pgl_min(panel.rows, stack.rows - row));
}

pgl_status pgl_new_stage(pgl_call *call, pgl_matrix stack, pgl_panel panel, pgl_dtype dtype,
                         bool always, pgl_matrix *stage) {
    if (!always && pgl_blas_ready(call, pgl_panel_at(stack, panel, 0, 0), dtype)) {
        *stage = (pgl_matrix){0};
        return PGL_OK;
    }
    return pgl_new_matrix(call, dtype, panel.count, panel.rows, stack.cols, pgl_order_of(stack),
                          stage);
}

pgl_matrix pgl_staged(pgl_matrix stage, pgl_matrix part) {
    return stage.data ? pgl_rows(pgl_items(stage, 0, part.count), 0, part.rows) : part;
}

/* c = a b for sparse a and b: count the entries, allocate the result once, fill it.

   Counting takes scratch for each row. Where that is not to be had, or where the product is not to
   be stored at all, it is done in panels of rows. */
#include "core/arena.h"
#include "sparse/products.h"

int64_t pgl_panel_entries(const pgl_call *call, pgl_dtype dtype) {
    int64_t bytes = pgl_min(4 * call->panel_bytes, pgl_scratch_room(call) / 3);
    return bytes / (pgl_dtype_size(dtype) + pgl_dtype_size(PGL_I32));
}

double pgl_guess_entries(const pgl_spgemm *product) {
    const pgl_csr *a = &product->a;
    const pgl_csr *b = &product->b;
    double products = (double)a->nnz * (double)b->nnz / (double)pgl_max(b->rows, 1);
    return fmin(products, (double)a->rows * b->cols);
}

/* So many rows that they stay a little below the most entries, going by a sample. */
static int64_t rows_to_try(int64_t most_entries, int64_t rows, double entries) {
    return (int64_t)fmin(0.8 * (double)most_entries * (double)rows / (entries + 1), INT32_MAX);
}

pgl_status pgl_for_panels(pgl_call *call, const pgl_spgemm *product, int64_t first,
                          int64_t most_entries, pgl_panel_visitor visit, void *context) {
    int64_t most_rows =
        pgl_step_enabled(call, PGL_STEP_ALL_ROWS) ? product->a.rows : product->a.rows / 3;
    int64_t rows = rows_to_try(most_entries, product->a.rows, pgl_guess_entries(product));
    while (first < product->a.rows) {
        rows = pgl_max(pgl_min(pgl_min(rows, most_rows), product->a.rows - first), 1);
        if (rows < product->a.rows) {
            pgl_record_step(call, PGL_STEP_ROW_PANELS);
        }
        pgl_spgemm panel = {.a = pgl_csr_rows(product->a, first, rows), .b = product->b};
        pgl_mark mark = call->arena;
        pgl_status status = pgl_count_product(call, &panel, product->a.nnz);
        bool fits = status == PGL_OK && (panel.nnz <= most_entries || rows == 1);
        if (fits) {
            status = visit(call, context, first, &panel);
        }
        pgl_release(call, mark);
        if (status == PGL_NO_MEMORY && rows > 1) {
            most_rows = rows / 2;
            continue;
        }
        PGL_TRY(status);
        first += fits ? rows : 0;
        rows = pgl_min(rows_to_try(most_entries, rows, (double)panel.nnz), 8 * rows);
        PGL_TRY(pgl_poll(call));
    }
    return PGL_OK;
}

pgl_csr pgl_shape_of_product(const pgl_spgemm *product) {
    return (pgl_csr){.rows = product->a.rows,
                     .cols = product->b.cols,
                     .nnz = product->nnz,
                     .dtype = product->a.dtype,
                     .index_type = PGL_I32,
                     .canonical = true};
}

pgl_status pgl_compute_panel(pgl_call *call, const pgl_spgemm *counted, pgl_csr *panel) {
    *panel = pgl_shape_of_product(counted);
    PGL_TRY(pgl_place_in_arena(call, panel));
    return call->backend->spgemm_fill(call, counted, panel, 0);
}

typedef struct {
    const pgl_csr *c; /* NULL while counting. */
    int64_t nnz;
} progress;

static pgl_status add_panel(pgl_call *call, void *context, int64_t first_row,
                            const pgl_spgemm *counted) {
    progress *done = context;
    if (done->c) {
        if (done->nnz + counted->nnz > done->c->nnz) {
            return PGL_FAIL(call, PGL_RUNTIME_ERROR, "an operand changed during the product");
        }
        pgl_csr rows = pgl_csr_rows(*done->c, first_row, counted->a.rows);
        PGL_TRY(call->backend->spgemm_fill(call, counted, &rows, done->nnz));
    }
    done->nnz += counted->nnz;
    return PGL_OK;
}

pgl_status pgl_sparse_product(pgl_call *call, pgl_csr *c, pgl_spgemm product, pgl_placer place) {
    pgl_dtype index_type = c->index_type;
    pgl_mark mark = call->arena;
    pgl_spgemm whole = product;
    bool at_once = pgl_step_enabled(call, PGL_STEP_ALL_ROWS) || product.a.rows == 0;
    pgl_status status = at_once ? pgl_count_product(call, &whole, whole.a.nnz) : PGL_NO_MEMORY;
    *c = pgl_shape_of_product(&whole);
    c->index_type = index_type;
    if (status == PGL_OK) {
        PGL_TRY(place(call, c));
        return call->backend->spgemm_fill(call, &whole, c, 0);
    }
    pgl_release(call, mark);
    if (status != PGL_NO_MEMORY || c->rows == 0) {
        return status;
    }
    if (!product.a.canonical || !product.b.canonical) {
        return PGL_DECLINED;
    }
    progress counted = {0};
    PGL_TRY(pgl_for_panels(call, &product, 0, INT64_MAX, add_panel, &counted));
    c->nnz = counted.nnz;
    PGL_TRY(place(call, c));
    return pgl_for_panels(call, &product, 0, INT64_MAX, add_panel, &(progress){.c = c});
}

static pgl_status render_panel(pgl_call *call, void *dense, int64_t first_row,
                               const pgl_spgemm *counted) {
    pgl_csr panel;
    PGL_TRY(pgl_compute_panel(call, counted, &panel));
    return call->backend->csr_render(call, pgl_rows(*(pgl_matrix *)dense, first_row, panel.rows),
                                     &panel, PGL_WHOLE, 0);
}

pgl_status pgl_product_as_dense(pgl_call *call, pgl_matrix y, const pgl_spgemm *product) {
    PGL_TRY(call->backend->fill(call, y, 0));
    return pgl_for_panels(call, product, 0, pgl_panel_entries(call, y.dtype), render_panel, &y);
}

/* A sparse operator, in panels of rows that each have a transposed copy.

   A product with the transpose then gathers, which repeats its bits, and from few enough rows to
   find them in the cache. Panels also bound the scratch of transposing, and keep its indices to 32
   bits. A frugal operator keeps no copies, and makes them again for every product. */
#include "core/arena.h"
#include "dense/reduce.h"
#include "dense/vectors.h"
#include "sparse/products.h"
#include "svds/operator.h"

struct pgl_sparse_panel {
    pgl_sparse_panel *next;
    int64_t first_row;
    pgl_csr source; /* Its pointers still count from the start of the whole matrix. */
    int64_t first_entry;
    pgl_csr rows, transposed; /* Without arrays until they are made. */
};

static pgl_matrix values_of(const pgl_csr *a) {
    return pgl_packed(a->values, a->dtype, 1, a->nnz, 1, PGL_ROW_MAJOR);
}

static pgl_status without_zeros(pgl_call *call, pgl_matrix dense, pgl_csr *sparse) {
    *sparse = (pgl_csr){.rows = dense.rows,
                        .cols = dense.cols,
                        .dtype = dense.dtype,
                        .index_type = PGL_I32,
                        .canonical = true};
    pgl_csr full = *sparse;
    full.nnz = pgl_elements(dense);
    full.values = dense.data;
    return call->backend->csr_drop_zeros(call, sparse, &full, pgl_place_in_arena);
}

/* Adds the outer product of ones and the shift, which is zero but for a few full columns. */
static pgl_status add_shift(pgl_call *call, const pgl_operator *t, int64_t first_row,
                            pgl_csr *rows) {
    pgl_matrix left = t->stores_transpose ? pgl_transpose(t->shift) : t->ones;
    pgl_matrix right = t->stores_transpose ? pgl_transpose(t->ones) : t->shift;
    pgl_spgemm outer = {0};
    PGL_TRY(without_zeros(call, pgl_rows(left, first_row, rows->rows), &outer.a));
    PGL_TRY(without_zeros(call, right, &outer.b));
    pgl_csr unshifted = *rows;
    pgl_csr shift = {.index_type = rows->index_type};
    PGL_TRY(pgl_sparse_product(call, &shift, outer, pgl_place_in_arena));
    PGL_TRY(pgl_set_index_type(call, &unshifted, shift.index_type));
    return call->backend->csr_add(call, rows, &unshifted, &shift, false, pgl_place_in_arena);
}

static pgl_status make_rows(pgl_call *call, const pgl_operator *t, pgl_sparse_panel *panel) {
    pgl_csr *rows = &panel->rows;
    *rows = panel->source;
    PGL_TRY(pgl_scratch(call, (int64_t)rows->rows + 1, pgl_dtype_size(rows->index_type),
                        (void *)&rows->pointers));
    PGL_TRY(call->backend->shift_indices(call, pgl_pointers_from(rows, 0),
                                         pgl_pointers_from(&panel->source, 0),
                                         (int64_t)rows->rows + 1, -panel->first_entry));
    if (t->scale != 1 || rows->dtype != t->dtype) {
        pgl_matrix values;
        PGL_TRY(pgl_new_block(call, t, rows->nnz, 1, &values));
        PGL_TRY(pgl_scale_matrices(call, values, values_of(rows), &t->scale));
        rows->values = values.data;
        rows->dtype = t->dtype;
    }
    return t->shift.data ? add_shift(call, t, panel->first_row, rows) : PGL_OK;
}

/* Makes whatever the panel lacks. */
static pgl_status complete(pgl_call *call, const pgl_operator *t, pgl_sparse_panel *panel,
                           bool transposed) {
    PGL_TRY(panel->rows.pointers ? PGL_OK : make_rows(call, t, panel));
    if (!transposed || panel->transposed.pointers) {
        return PGL_OK;
    }
    panel->transposed = (pgl_csr){.index_type = PGL_I32};
    return pgl_reorder_into(call, &panel->transposed, &panel->rows, true);
}

/* Each panel adds a whole result to the transposed product, so it should have many entries for each
   column. But sorting takes about 32 bytes for each. */
static int64_t entries_per_panel(const pgl_call *call, const pgl_operator *t) {
    int64_t usual = call->panel_bytes / 16;
    int64_t wanted = t->frugal ? usual : pgl_min(pgl_max(usual, 32LL * t->csr.cols), 16 * usual);
    return pgl_max(
        pgl_min(pgl_min(wanted, pgl_scratch_room(call) / 256), call->settings.index_limit / 4), 1);
}

/* A panel that starts where `panel` says, with about `wanted` entries unless one row has more. */
static pgl_status cut_panel(pgl_call *call, const pgl_csr *whole, int64_t wanted,
                            pgl_sparse_panel *panel) {
    int64_t panels_left = pgl_max(pgl_ceil_div(whole->nnz - panel->first_entry, wanted), 1);
    int64_t count = pgl_ceil_div(whole->rows - panel->first_row, panels_left);
    int64_t end = 0;
    for (;; count /= 2) {
        PGL_TRY(pgl_fetch_index(call, pgl_pointers_from(whole, panel->first_row + count), &end));
        if (count == 1 || end - panel->first_entry <= 2 * wanted) {
            break;
        }
    }
    panel->source = pgl_csr_rows(*whole, panel->first_row, count);
    panel->source.nnz = end - panel->first_entry;
    panel->source.indices = pgl_indices_from(whole, panel->first_entry).data;
    panel->source.values = pgl_advance(values_of(whole), panel->first_entry).data;
    return PGL_OK;
}

static pgl_status prepare(pgl_call *call, pgl_operator *t) {
    int64_t wanted = entries_per_panel(call, t);
    pgl_sparse_panel **link = &t->panels;
    for (int64_t row = 0, entry = 0; row < t->csr.rows; link = &(*link)->next) {
        PGL_TRY(pgl_host_scratch(call, 1, sizeof **link, (void *)link));
        **link = (pgl_sparse_panel){.first_row = row, .first_entry = entry};
        PGL_TRY(cut_panel(call, &t->csr, wanted, *link));
        PGL_TRY(t->frugal ? PGL_OK : complete(call, t, *link, true));
        row += (*link)->source.rows;
        entry += (*link)->source.nnz;
        PGL_TRY(pgl_poll(call));
    }
    return PGL_OK;
}

/* Updates `to` with a x. It may be of the wide type. */
static pgl_status update(pgl_call *call, pgl_matrix to, const pgl_csr *a, pgl_matrix x, bool add) {
    if (a->nnz == 0) {
        return add ? PGL_OK : call->backend->fill(call, to, 0);
    }
    pgl_matrix x_ready;
    pgl_matrix product;
    PGL_TRY(pgl_pack_dense_operand(call, x, &x_ready));
    PGL_TRY(add ? pgl_new_matrix(call, x.dtype, 1, to.rows, to.cols, PGL_ROW_MAJOR, &product)
                : pgl_stage_dense_operand(call, to, &product));
    PGL_TRY(call->backend->csr_multiply(call, product, &(pgl_csr_product){.a = *a, .checked = true},
                                        x_ready));
    return product.data == to.data
               ? PGL_OK
               : call->backend->copy(call, to, product, (pgl_copy_options){.add = add});
}

static pgl_status multiply_panel(pgl_call *call, const pgl_sparse_panel *panel, pgl_matrix to,
                                 pgl_matrix x, bool transpose, bool add) {
    int64_t first = panel->first_row;
    int64_t count = panel->rows.rows;
    return transpose
               ? update(call, to, &panel->transposed, pgl_rows(x, first, count), add || first > 0)
               : update(call, pgl_rows(to, first, count), &panel->rows, x, add);
}

static pgl_status multiply(pgl_call *call, const pgl_operator *t, pgl_matrix to, pgl_matrix x,
                           bool transpose) {
    for (const pgl_sparse_panel *kept = t->panels; kept; kept = kept->next) {
        pgl_mark mark = call->arena;
        pgl_sparse_panel panel = *kept;
        PGL_TRY(complete(call, t, &panel, transpose));
        PGL_TRY(multiply_panel(call, &panel, to, x, transpose, false));
        pgl_release(call, mark);
        PGL_TRY(pgl_poll(call));
    }
    return PGL_OK;
}

static pgl_status measure(pgl_call *call, const pgl_operator *t, pgl_matrix sums, double *squares) {
    for (const pgl_sparse_panel *kept = t->panels; kept; kept = kept->next) {
        pgl_mark mark = call->arena;
        pgl_sparse_panel panel = *kept;
        PGL_TRY(complete(call, t, &panel, !t->stores_transpose));
        PGL_TRY(
            multiply_panel(call, &panel, pgl_transpose(sums), t->ones, !t->stores_transpose, true));
        PGL_TRY(panel.rows.nnz > 0 ? pgl_add_squares(call, squares, values_of(&panel.rows))
                                   : PGL_OK);
        pgl_release(call, mark);
    }
    return PGL_OK;
}

/* A shift fills its column. It is needed only where that is mostly filled already, since the zeros
   of any other column are a spread as large as its mean. */
static pgl_status limit_shift(pgl_call *call, const pgl_operator *t, double *means) {
    int64_t *counts = NULL;
    PGL_TRY(pgl_host_scratch(call, t->a_cols, sizeof *counts, (void *)&counts));
    for (const pgl_sparse_panel *kept = t->panels; kept; kept = kept->next) {
        pgl_mark mark = call->arena;
        pgl_sparse_panel panel = *kept;
        PGL_TRY(complete(call, t, &panel, !t->stores_transpose));
        PGL_TRY(t->stores_transpose
                    ? pgl_add_row_lengths(call, counts + panel.first_row, &panel.rows)
                    : pgl_add_row_lengths(call, counts, &panel.transposed));
        pgl_release(call, mark);
    }
    int64_t parts = pgl_is_complex(t->dtype) ? 2 : 1;
    for (int64_t i = 0; i < t->a_cols * parts; i++) {
        means[i] = 2 * counts[i / parts] > t->a_rows ? means[i] : 0;
    }
    return PGL_OK;
}

/* Rows of x come from the cache, at about four times the rate of memory. */
static double cost(const pgl_call *call, const pgl_operator *t, int64_t width) {
    int64_t row_bytes = width * pgl_dtype_size(t->dtype);
    double entry_bytes = 28 + ((double)pgl_max(row_bytes, 64) / 4);
    double bytes = ((double)t->csr.nnz * entry_bytes) + ((double)t->rows * (double)row_bytes);
    return (bytes * call->backend->flops_per_sparse_byte) + (3 * call->backend->flops_per_step);
}

const pgl_storage pgl_sparse_storage = {.prepare = prepare,
                                        .multiply = multiply,
                                        .measure = measure,
                                        .limit_shift = limit_shift,
                                        .cost = cost};

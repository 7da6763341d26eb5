/* Products in which a few rows of a hold much of the work, as in a^T a for a narrow a.

   A row goes to one block, so those rows would leave most of a GPU idle. They are cut into parts,
   which are multiplied as rows of their own. What is left is the product that adds them up again.
 */
#include "core/arena.h"
#include "sparse/products.h"

enum {
    PART_ENTRIES = 1024,
    SHORTEST_TO_CUT = 8192,
    BLOCKS_TO_FILL = 128
};

static int64_t parts_of(int64_t length, int64_t longest) {
    return length > longest ? pgl_ceil_div(length, PART_ENTRIES) : 1;
}

/* The parts of some rows, on the host: where each starts, and the first of each row. */
typedef struct {
    int64_t count;
    char *starts; /* Of a's index type. */
    int32_t *firsts;
} row_parts;

static pgl_status find_parts(pgl_call *call, const pgl_csr *a, pgl_row_range rows, int64_t longest,
                             row_parts *parts) {
    pgl_dtype type = a->index_type;
    int64_t size = pgl_dtype_size(type);
    int64_t length = rows.end - rows.first;
    char *pointers = NULL;
    PGL_TRY(pgl_host_scratch(call, length + 1, size, (void *)&pointers));
    PGL_TRY(call->backend->download(call, pointers, pgl_pointers_from(a, rows.first).data,
                                    (length + 1) * size));
    int64_t entries = pgl_load_index(type, pointers, length) - pgl_load_index(type, pointers, 0);
    if (a->rows + (entries / PART_ENTRIES) >= INT32_MAX) {
        return PGL_NO_MEMORY;
    }
    PGL_TRY(
        pgl_host_scratch(call, length + (entries / PART_ENTRIES), size, (void *)&parts->starts));
    PGL_TRY(pgl_host_scratch(call, length, sizeof *parts->firsts, (void *)&parts->firsts));
    parts->count = 0;
    for (int64_t row = 0; row < length; row++) {
        int64_t start = pgl_load_index(type, pointers, row);
        int64_t pieces = parts_of(pgl_load_index(type, pointers, row + 1) - start, longest);
        parts->firsts[row] = (int32_t)(rows.first + parts->count);
        for (int64_t piece = 0; piece < pieces; piece++) {
            pgl_store_index((pgl_indices){parts->starts, type}, parts->count++,
                            start + (piece * PART_ENTRIES));
        }
    }
    return PGL_OK;
}

/* Makes `cut` a view of a with more pointers, and `sums` the matrix that adds its rows. */
static pgl_status cut_rows(pgl_call *call, const pgl_csr *a, pgl_row_range rows, int64_t longest,
                           pgl_csr *cut, pgl_csr *sums) {
    const pgl_backend *backend = call->backend;
    row_parts parts;
    PGL_TRY(find_parts(call, a, rows, longest, &parts));
    int64_t size = pgl_dtype_size(a->index_type);
    int64_t resumed = rows.first + parts.count;
    int64_t pointers_after = (int64_t)a->rows - rows.end + 1;
    *cut = *a;
    cut->rows = (int32_t)(resumed + pointers_after - 1);
    PGL_TRY(pgl_scratch(call, (int64_t)cut->rows + 1, size, (void *)&cut->pointers));
    PGL_TRY(backend->shift_indices(call, pgl_pointers_from(cut, 0), pgl_pointers_from(a, 0),
                                   rows.first, 0));
    PGL_TRY(backend->upload(call, pgl_pointers_from(cut, rows.first).data, parts.starts,
                            parts.count * size));
    PGL_TRY(backend->shift_indices(call, pgl_pointers_from(cut, resumed),
                                   pgl_pointers_from(a, rows.end), pointers_after, 0));

    *sums =
        (pgl_csr){.rows = cut->rows, .cols = cut->rows, .dtype = a->dtype, .index_type = PGL_I32};
    PGL_TRY(pgl_new_unit_rows(call, sums, true, 0));
    sums->rows = a->rows;
    PGL_TRY(backend->upload(call, pgl_pointers_from(sums, rows.first).data, parts.firsts,
                            (rows.end - rows.first) * pgl_dtype_size(PGL_I32)));
    return backend->shift_indices(call, pgl_pointers_from(sums, rows.end), (pgl_indices){0},
                                  pointers_after, resumed);
}

/* Returns PGL_NO_MEMORY also if the parts of the product are more than scratch should be. */
static pgl_status multiply_parts(pgl_call *call, pgl_spgemm *product, int64_t longest) {
    pgl_spgemm by_parts = {.b = product->b};
    pgl_spgemm rest = {0};
    PGL_TRY(cut_rows(call, &product->a, product->long_rows, longest, &by_parts.a, &rest.a));
    PGL_TRY(call->backend->spgemm_count(call, &by_parts));
    if (by_parts.nnz > pgl_panel_entries(call, product->a.dtype)) {
        return PGL_NO_MEMORY;
    }
    PGL_TRY(pgl_compute_panel(call, &by_parts, &rest.b));
    PGL_TRY(call->backend->spgemm_count(call, &rest));
    pgl_record_step(call, PGL_STEP_CUT_ROWS);
    *product = rest;
    return PGL_OK;
}

pgl_status pgl_count_product(pgl_call *call, pgl_spgemm *product, int64_t all_entries) {
    bool forced = !pgl_step_enabled(call, PGL_STEP_WHOLE_ROWS);
    int64_t longest =
        forced ? PART_ENTRIES : pgl_max(all_entries / BLOCKS_TO_FILL, SHORTEST_TO_CUT);
    pgl_mark mark = call->arena;
    product->longest_row = longest;
    PGL_TRY(call->backend->spgemm_count(call, product));
    if (forced && product->long_rows.end == 0) {
        product->long_rows.end = product->a.rows;
    }
    if (product->long_rows.end == 0) {
        return PGL_OK;
    }
    pgl_release(call, mark);
    product->longest_row = 0;
    pgl_status status = pgl_step_enabled(call, PGL_STEP_CUT_ROWS)
                            ? multiply_parts(call, product, longest)
                            : PGL_NO_MEMORY;
    if (status != PGL_NO_MEMORY) {
        return status;
    }
    pgl_release(call, mark);
    return call->backend->spgemm_count(call, product);
}

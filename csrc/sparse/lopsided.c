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

/* Makes `parts` a view of a with more pointers, and `sums` the matrix that adds its rows. */
static pgl_status cut_rows(pgl_call *call, const pgl_csr *a, int64_t longest, pgl_csr *parts,
                           pgl_csr *sums) {
    pgl_dtype type = a->index_type;
    int64_t size = pgl_dtype_size(type);
    char *pointers = NULL;
    int32_t *firsts = NULL;
    PGL_TRY(pgl_host_scratch(call, (int64_t)a->rows + 1, size, (void *)&pointers));
    PGL_TRY(pgl_host_scratch(call, (int64_t)a->rows + 1, sizeof *firsts, (void *)&firsts));
    PGL_TRY(call->backend->download(call, pointers, a->pointers, ((int64_t)a->rows + 1) * size));
    int64_t last = pgl_load_index(type, pointers, a->rows);
    int64_t most = a->rows + (2 * (last - pgl_load_index(type, pointers, 0)) / PART_ENTRIES);
    if (most >= INT32_MAX) {
        return PGL_NO_MEMORY;
    }
    char *cuts = NULL;
    PGL_TRY(pgl_host_scratch(call, most + 1, size, (void *)&cuts));
    int32_t count = 0;
    for (int32_t row = 0; row < a->rows; row++) {
        int64_t start = pgl_load_index(type, pointers, row);
        int64_t pieces =
            parts_of(pgl_load_index(type, pointers, (int64_t)row + 1) - start, longest);
        for (int64_t piece = 0; piece < pieces; piece++) {
            pgl_store_index(type, cuts, count++, start + (piece * PART_ENTRIES));
        }
        firsts[row + 1] = count;
    }
    pgl_store_index(type, cuts, count, last);

    *parts = *a;
    parts->rows = count;
    PGL_TRY(pgl_scratch(call, (int64_t)count + 1, size, (void *)&parts->pointers));
    PGL_TRY(call->backend->upload(call, parts->pointers, cuts, ((int64_t)count + 1) * size));
    *sums = (pgl_csr){.rows = count, .cols = count, .dtype = a->dtype, .index_type = PGL_I32};
    PGL_TRY(pgl_new_unit_rows(call, sums, true, 0));
    sums->rows = a->rows;
    return call->backend->upload(call, sums->pointers, firsts,
                                 ((int64_t)a->rows + 1) * (int64_t)sizeof *firsts);
}

/* Returns PGL_NO_MEMORY also if the parts of the product are more than scratch should be. */
static pgl_status multiply_parts(pgl_call *call, pgl_spgemm *product, int64_t longest) {
    pgl_spgemm by_parts = {.b = product->b};
    pgl_spgemm rest = {0};
    PGL_TRY(cut_rows(call, &product->a, longest, &by_parts.a, &rest.a));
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
    if (product->nnz >= 0 && !forced) {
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

/* The sparse product on the vendor's algorithms: ALG1, then ALG2, then ALG3, then panels of rows.

   A step is left when it runs out of memory or of cuSPARSE's "resources". A panel on which all
   three fail is cut where half of its products are done. The vendor only ever sees panels whose
   result is sure to fit its indices, since it does not report an overflow reliably. */
#include "core/arena.h"
#include "sparse/sparse.h"

typedef enum {
    WHOLE,
    COUNT,
    FILL
} ladder_pass;

typedef struct {
    pgl_ladder *ladder;
    ladder_pass pass;
} placement;

static int64_t products_in(pgl_row_range rows) {
    return rows.work_after - rows.work_before;
}

/* The vendor writes straight into the result only if that is all of it, in its own index type.
   Values could go there too, but at an offset they would not be aligned. */
static pgl_status place_entries(pgl_call *call, void *context, pgl_csr *panel) {
    const placement *where = context;
    pgl_product *product = where->ladder->product;
    if (where->pass == COUNT) {
        return PGL_OK;
    }
    if (where->pass == FILL) {
        bool fits = where->ladder->nnz + panel->nnz <= product->c.nnz;
        return fits ? pgl_new_entries(call, panel)
                    : PGL_FAIL(call, PGL_RUNTIME_ERROR, "an operand changed during the product");
    }
    product->c.nnz = panel->nnz;
    PGL_TRY(pgl_place_matrix(call, &product->c));
    panel->values = product->c.values;
    panel->indices = product->c.indices;
    if (panel->index_type == product->c.index_type) {
        return PGL_OK;
    }
    return pgl_scratch(call, panel->nnz, pgl_dtype_size(panel->index_type),
                       (void *)&panel->indices);
}

static pgl_status store_panel(pgl_call *call, const placement *where, int64_t first_row,
                              const pgl_csr *panel) {
    const pgl_csr *c = &where->ladder->product->c;
    int64_t offset = where->ladder->nnz;
    PGL_TRY(call->backend->shift_indices(call, pgl_pointers_from(c, first_row),
                                         pgl_pointers_from(panel, 0), (int64_t)panel->rows + 1,
                                         offset));
    if (where->pass == FILL) {
        return pgl_copy_entries(call, c, offset, panel);
    }
    if (panel->indices == c->indices) {
        return PGL_OK;
    }
    return call->backend->shift_indices(call, pgl_indices_from(c, 0), pgl_indices_from(panel, 0),
                                        panel->nnz, 0);
}

static pgl_status run_algorithm(pgl_call *call, placement *where, pgl_row_range rows,
                                pgl_spgemm_algorithm algorithm) {
    const pgl_product *product = where->ladder->product;
    pgl_csr a = product->a;
    if (rows.end - rows.first < a.rows) {
        PGL_TRY(pgl_copy_rows(call, &product->a, rows.first, rows.end, &a, pgl_place_in_arena));
    }
    pgl_csr panel = {
        .rows = a.rows, .cols = product->b.cols, .dtype = a.dtype, .index_type = a.index_type};
    int64_t pointer_bytes = ((int64_t)a.rows + 1) * pgl_dtype_size(a.index_type);
    PGL_TRY(pgl_scratch(call, pointer_bytes, 1, (void *)&panel.pointers));
    PGL_TRY(call->backend->set_bytes(call, panel.pointers, 0, pointer_bytes));
    pgl_spgemm spgemm = {.a = &a,
                         .b = &product->b,
                         .c = &panel,
                         .products = products_in(rows),
                         .algorithm = algorithm,
                         .place = place_entries,
                         .context = where};
    PGL_TRY(spgemm.products > 0 ? call->backend->spgemm(call, &spgemm)
                                : place_entries(call, where, &panel));
    if (where->pass != COUNT) {
        PGL_TRY(store_panel(call, where, rows.first, &panel));
    }
    where->ladder->nnz += panel.nnz;
    return PGL_OK;
}

/* Returns PGL_DECLINED if the rows have to be split. */
static pgl_status try_algorithms(pgl_call *call, placement *where, pgl_row_range rows) {
    pgl_ladder *ladder = where->ladder;
    int64_t products = products_in(rows);
    int64_t limit = call->settings.index_limit;
    int64_t most_entries = pgl_min(products, (rows.end - rows.first) * ladder->product->b.cols);
    bool can_split = rows.end - rows.first > 1;
    if (can_split && (most_entries > limit || products >= ladder->too_much_work)) {
        return PGL_DECLINED;
    }
    pgl_status status = PGL_NO_MEMORY;
    /* ALG1 and ALG2 index every product. */
    for (int algorithm = products > limit ? PGL_SPGEMM_ALG3 : PGL_SPGEMM_ALG1;
         algorithm < PGL_SPGEMM_ALGORITHMS && status == PGL_NO_MEMORY; algorithm++) {
        pgl_step step = (pgl_step)(PGL_STEP_ALG1 + algorithm);
        if (!pgl_step_enabled(call, step)) {
            pgl_explain(call, "%s is disabled", pgl_step_name(step));
            continue;
        }
        pgl_mark mark = call->arena;
        status = run_algorithm(call, where, rows, (pgl_spgemm_algorithm)algorithm);
        pgl_release(call, mark);
        if (status == PGL_OK) {
            pgl_record_step(call, step);
        }
        PGL_TRY(pgl_poll(call));
    }
    if (status != PGL_NO_MEMORY || !can_split) {
        return status;
    }
    /* Halves are never quite equal, so one that is a little smaller is not worth a try. */
    ladder->too_much_work = pgl_max(products - (products / 4), 1);
    return PGL_DECLINED;
}

/* Cuts two or more rows near the middle of their work. */
static pgl_status split(pgl_call *call, const pgl_product *product, pgl_row_range rows,
                        pgl_row_range halves[2]) {
    int64_t target = rows.work_before + (products_in(rows) / 2);
    int64_t low = rows.first + 1;
    int64_t high = rows.end - 1;
    int64_t work = 0;
    for (;;) {
        int64_t middle = low + ((high - low) / 2);
        PGL_TRY(call->backend->download(call, &work, product->work + middle, sizeof work));
        if (low == high || work == target) {
            halves[0] = (pgl_row_range){rows.first, middle, rows.work_before, work};
            halves[1] = (pgl_row_range){middle, rows.end, work, rows.work_after};
            return PGL_OK;
        }
        if (work < target) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
}

static pgl_status descend(pgl_call *call, placement *where, pgl_row_range rows) {
    pgl_status status = try_algorithms(call, where, rows);
    if (status != PGL_DECLINED) {
        return status;
    }
    pgl_record_step(call, PGL_STEP_ROW_PANELS);
    pgl_row_range halves[2];
    PGL_TRY(split(call, where->ladder->product, rows, halves));
    PGL_TRY(descend(call, where, halves[0]));
    return descend(call, where, halves[1]);
}

pgl_status pgl_ladder_whole(pgl_call *call, pgl_ladder *ladder, pgl_row_range rows) {
    return try_algorithms(call, &(placement){ladder, WHOLE}, rows);
}

pgl_status pgl_ladder_count(pgl_call *call, pgl_ladder *ladder, pgl_row_range rows) {
    return descend(call, &(placement){ladder, COUNT}, rows);
}

pgl_status pgl_ladder_fill(pgl_call *call, pgl_ladder *ladder, pgl_row_range rows) {
    return descend(call, &(placement){ladder, FILL}, rows);
}

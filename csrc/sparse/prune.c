/* The largest entries of each row of a sparse product, which is made and cut down a panel at a
   time.

   The size of the result is known only at the end. Until then what is kept goes to a store of
   bounded size, and the rows that it has no room for are computed a second time. */
#include "core/arena.h"
#include "sparse/products.h"

typedef struct {
    pgl_pruning rule;
    pgl_csr store; /* Its `rows` and `nnz` are what it holds. */
    int64_t room;  /* In entries. Below zero, there is no store. */
    int64_t nnz;   /* Of all rows so far. */
} collection;

static pgl_status prune_panel(pgl_call *call, const pgl_spgemm *counted, pgl_pruning rule,
                              pgl_csr *kept, pgl_placer place) {
    pgl_csr full;
    PGL_TRY(pgl_compute_panel(call, counted, &full));
    return call->backend->csr_prune(call, kept, &full, rule, place);
}

static pgl_status collect(pgl_call *call, void *context, int64_t first_row,
                          const pgl_spgemm *counted) {
    collection *so_far = context;
    pgl_csr kept = pgl_shape_of_product(counted);
    PGL_TRY(prune_panel(call, counted, so_far->rule, &kept, pgl_place_in_arena));
    if (first_row == so_far->store.rows && so_far->nnz + kept.nnz <= so_far->room) {
        PGL_TRY(pgl_append_rows(call, &so_far->store, &kept));
    }
    so_far->nnz += kept.nnz;
    return PGL_OK;
}

static pgl_status new_store(pgl_call *call, const pgl_csr *c, collection *so_far) {
    pgl_csr *store = &so_far->store;
    *store = *c;
    store->index_type = PGL_I32;
    store->nnz = pgl_min(pgl_panel_entries(call, c->dtype),
                         (int64_t)c->rows * pgl_min(so_far->rule.most, c->cols));
    bool affordable = c->rows * pgl_dtype_size(PGL_I32) <= pgl_scratch_room(call) / 4;
    pgl_mark mark = call->arena;
    pgl_status status = affordable ? pgl_place_in_arena(call, store) : PGL_NO_MEMORY;
    so_far->room = status == PGL_OK ? store->nnz : -1;
    store->rows = 0;
    store->nnz = 0;
    if (status == PGL_NO_MEMORY) {
        pgl_release(call, mark);
    }
    return status == PGL_NO_MEMORY ? PGL_OK : status;
}

static pgl_status by_panels(pgl_call *call, pgl_csr *c, const pgl_spgemm *product,
                            pgl_pruning rule) {
    /* Cutting rows depends on the memory that is left, and a second pass must get the same bits. */
    call->settings.disabled_steps |= rule.bar >= 0 ? UINT64_C(1) << PGL_STEP_CUT_ROWS : 0;
    collection first = {.rule = rule};
    pgl_mark mark = call->arena;
    PGL_TRY(new_store(call, c, &first));
    PGL_TRY(pgl_for_panels(call, product, 0, pgl_panel_entries(call, c->dtype), collect, &first));
    c->nnz = first.nnz;
    PGL_TRY(pgl_place_matrix(call, c));

    collection second = {.rule = rule, .store = *c, .room = c->nnz, .nnz = first.store.nnz};
    second.store.rows = 0;
    second.store.nnz = 0;
    PGL_TRY(first.store.rows > 0 ? pgl_append_rows(call, &second.store, &first.store) : PGL_OK);
    pgl_release(call, mark);
    if (first.store.rows < c->rows) {
        pgl_record_step(call, PGL_STEP_SECOND_PASS);
    }
    PGL_TRY(pgl_for_panels(call, product, first.store.rows, pgl_panel_entries(call, c->dtype),
                           collect, &second));
    if (second.store.rows < c->rows || second.store.nnz < c->nnz) {
        return PGL_FAIL(call, PGL_RUNTIME_ERROR, "an operand changed during the product");
    }
    return PGL_OK;
}

/* A small product needs no store. Returns PGL_DECLINED for any other. */
static pgl_status at_once(pgl_call *call, pgl_csr *c, pgl_spgemm product, pgl_pruning rule) {
    int64_t most_entries = pgl_panel_entries(call, c->dtype);
    if (pgl_guess_entries(&product) > (double)most_entries) {
        return PGL_DECLINED;
    }
    PGL_TRY(pgl_count_product(call, &product, product.a.nnz));
    return product.nnz > most_entries ? PGL_DECLINED
                                      : prune_panel(call, &product, rule, c, pgl_place_matrix);
}

pgl_status pgl_pruned_matmul(pgl_call *call, const pgl_operand *a, const pgl_operand *b,
                             int64_t top_k, double threshold) {
    pgl_shape shape;
    PGL_TRY(pgl_product_shape(call, a, b, &shape));
    pgl_spgemm product;
    PGL_TRY(
        pgl_read_product(call, a, b, pgl_promote(a->data.dtype, b->data.dtype), false, &product));
    pgl_pruning rule = {.bar = threshold < 0 ? -1 : pgl_magnitude_key((pgl_number){threshold, 0}),
                        .most = (int32_t)pgl_min(top_k, INT32_MAX)};
    pgl_csr c = pgl_shape_of_product(&product);
    c.index_type = pgl_result_index_type(a);
    pgl_mark mark = call->arena;
    pgl_status status = at_once(call, &c, product, rule);
    pgl_release(call, mark);
    if (status == PGL_DECLINED || (status == PGL_NO_MEMORY && c.rows > 0)) {
        status = by_panels(call, &c, &product, rule);
    }
    PGL_TRY(status);
    return pgl_finish_result(call, a);
}

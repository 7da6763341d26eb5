/* c = a b for sparse a and b.

   The driver counts the scalar products of each row in 64 bits, and hands ranges of rows to a
   method: count the entries, allocate the result once, fill it. The vendor's ladder is the only
   method so far, and it may also take all rows in a single go. */
#include "core/arena.h"
#include "sparse/sparse.h"

static pgl_status new_result(pgl_call *call, int slot, const char *name, pgl_dtype dtype,
                             int64_t length, char **data) {
    pgl_array array = pgl_vector(name, NULL, dtype, length);
    PGL_TRY(pgl_new_result(call, slot, &array, "free some memory, or multiply fewer rows at once"));
    *data = array.data;
    return PGL_OK;
}

pgl_status pgl_place_product(pgl_call *call, pgl_product *product, int64_t nnz) {
    pgl_csr *c = &product->c;
    c->nnz = nnz;
    if (nnz > call->settings.index_limit) {
        c->index_type = PGL_I64;
    }
    pgl_status status =
        new_result(call, PGL_PRODUCT_DATA, "the product's data", c->dtype, nnz, &c->values);
    if (status == PGL_OK) {
        status = new_result(call, PGL_PRODUCT_INDICES, "the product's indices", c->index_type, nnz,
                            &c->indices);
    }
    if (status == PGL_OK) {
        status = new_result(call, PGL_PRODUCT_INDPTR, "the product's indptr", c->index_type,
                            (int64_t)c->rows + 1, &c->pointers);
    }
    for (int slot = PGL_PRODUCT_DATA; slot <= PGL_PRODUCT_INDPTR && status == PGL_NO_MEMORY;
         slot++) {
        PGL_TRY(call->caller.set_result(call->caller.self, slot, NULL));
    }
    return status;
}

static pgl_status count_products(pgl_call *call, pgl_product *product, int64_t *total) {
    int64_t *work = NULL;
    PGL_TRY(pgl_scratch(call, (int64_t)product->a.rows + 1, sizeof *work, (void *)&work));
    product->work = work;
    pgl_mark mark = call->arena;
    PGL_TRY(call->backend->count_products(call, work, &product->a, &product->b));
    pgl_release(call, mark);
    return call->backend->download(call, total, work + product->a.rows, sizeof *total);
}

pgl_status pgl_sparse_product(pgl_call *call, pgl_csr a, pgl_csr b, pgl_dtype index_type) {
    pgl_product product = {
        .a = a,
        .b = b,
        .c = {.rows = a.rows, .cols = b.cols, .dtype = a.dtype, .index_type = index_type}};
    /* 32-bit indices are much faster, whatever the caller stores. */
    pgl_dtype working = pgl_max(a.nnz, b.nnz) > call->settings.index_limit ? PGL_I64 : PGL_I32;
    PGL_TRY(pgl_set_index_type(call, &product.a, working));
    PGL_TRY(pgl_set_index_type(call, &product.b, working));
    pgl_row_range rows = {.first = 0, .end = a.rows};
    PGL_TRY(count_products(call, &product, &rows.work_after));

    pgl_ladder ladder = {.product = &product, .too_much_work = INT64_MAX};
    pgl_status status = pgl_ladder_whole(call, &ladder, rows);
    if (status != PGL_DECLINED) {
        return status;
    }
    PGL_TRY(pgl_ladder_count(call, &ladder, rows));
    PGL_TRY(pgl_place_product(call, &product, ladder.nnz));
    ladder.nnz = 0;
    return pgl_ladder_fill(call, &ladder, rows);
}

/* c = a b for sparse a and b.

   The driver counts the scalar products of each row in 64 bits, and hands ranges of rows to a
   method: count the entries, allocate the result once, fill it. The vendor's ladder is the only
   method so far, and it may also take all rows in a single go. */
#include "core/arena.h"
#include "sparse/sparse.h"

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
    product.c.nnz = ladder.nnz;
    PGL_TRY(pgl_place_matrix(call, &product.c));
    ladder.nnz = 0;
    return pgl_ladder_fill(call, &ladder, rows);
}

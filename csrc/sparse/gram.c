/* The dense a^H a of a dense or sparse a, perhaps less its column means.

   Centring a sparse matrix would fill it, so the means are taken off the result: a^H a - s^H s / m,
   for the column sums s. That cancels only in a column that is mostly filled, since the zeros of
   any other are a spread as large as its mean. So those few are centred beforehand. */
#include "core/arena.h"
#include "dense/adjusted.h"
#include "dense/products.h"
#include "sparse/products.h"

/* The product is of a^T and a. */
static pgl_status sum_columns(pgl_call *call, const pgl_spgemm *product, pgl_matrix sums) {
    pgl_mark mark = call->arena;
    pgl_matrix ones;
    PGL_TRY(pgl_new_matrix(call, sums.dtype, 1, product->a.cols, 1, PGL_ROW_MAJOR, &ones));
    PGL_TRY(call->backend->fill(call, ones, 1));
    PGL_TRY(call->backend->csr_multiply(
        call, pgl_transpose(sums), &(pgl_csr_product){.a = product->a, .checked = true}, ones));
    pgl_release(call, mark);
    return PGL_OK;
}

/* A sparse row with the means of the columns that are more than half filled. */
static pgl_status means_of_full_columns(pgl_call *call, const pgl_csr *transposed, pgl_matrix sums,
                                        pgl_csr *means) {
    int64_t count = transposed->rows;
    int64_t parts = pgl_real_width(sums) / count;
    int64_t *lengths = NULL;
    double *values = NULL;
    int32_t *indices = NULL;
    PGL_TRY(pgl_host_scratch(call, count, sizeof *lengths, (void *)&lengths));
    PGL_TRY(pgl_host_scratch(call, count * parts, sizeof *values, (void *)&values));
    PGL_TRY(pgl_host_scratch(call, count, sizeof *indices, (void *)&indices));
    PGL_TRY(pgl_add_row_lengths(call, lengths, transposed));
    PGL_TRY(call->backend->download(call, values, sums.data, count * pgl_dtype_size(sums.dtype)));
    int32_t found = 0;
    for (int32_t col = 0; col < count; col++) {
        for (int64_t part = 0; part < parts; part++) {
            values[(found * parts) + part] = values[(col * parts) + part] / transposed->cols;
        }
        indices[found] = col;
        found += 2 * lengths[col] > transposed->cols;
    }
    *means = (pgl_csr){.rows = 1,
                       .cols = transposed->rows,
                       .nnz = found,
                       .dtype = sums.dtype,
                       .index_type = PGL_I32,
                       .canonical = true};
    PGL_TRY(pgl_place_in_arena(call, means));
    PGL_TRY(call->backend->upload(call, means->pointers, (int32_t[]){0, found}, 2 * sizeof found));
    PGL_TRY(call->backend->upload(call, means->indices, indices, found * (int64_t)sizeof found));
    return call->backend->upload(call, means->values, values, found * pgl_dtype_size(sums.dtype));
}

static pgl_status center_full_columns(pgl_call *call, pgl_spgemm *product, pgl_matrix sums) {
    pgl_spgemm centered = {
        .a = {.rows = product->b.rows, .cols = 1, .dtype = sums.dtype, .index_type = PGL_I32}};
    PGL_TRY(means_of_full_columns(call, &product->a, sums, &centered.b));
    if (centered.b.nnz == 0) {
        return PGL_OK;
    }
    PGL_TRY(pgl_new_unit_rows(call, &centered.a, false, 0));
    PGL_TRY(
        pgl_append_summand(call, &centered, (pgl_number){-1, 0}, product->b, (pgl_number){1, 0}));
    PGL_TRY(pgl_sparse_product(call, &product->b, centered, pgl_place_in_arena));
    product->a = product->b;
    PGL_TRY(pgl_make_canonical(call, &product->a, true));
    return sum_columns(call, product, sums);
}

/* The product is of a^T and a, and g of their type. */
static pgl_status multiply(pgl_call *call, pgl_matrix g, pgl_spgemm product) {
    if (pgl_is_complex(g.dtype)) {
        PGL_TRY(pgl_copy_values(call, &product.a, true));
    }
    return pgl_product_as_dense(call, g, &product);
}

static pgl_status of_sparse(pgl_call *call, pgl_matrix result, const pgl_operand *a, bool center) {
    /* Products sum in double precision anyway, except across the parts of a lopsided one. So a
       large result is spared the copy. */
    bool wide =
        center || pgl_elements(result) * pgl_dtype_size(result.dtype) <= call->panel_bytes / 4;
    pgl_dtype dtype = wide ? pgl_wide_type(result.dtype) : result.dtype;
    bool by_columns = a->format == PGL_CSC;
    pgl_csr stored;
    PGL_TRY(pgl_read_canonical(call, a, dtype, by_columns, &stored));
    pgl_spgemm product = {.a = stored, .b = stored};
    PGL_TRY(pgl_make_canonical(call, by_columns ? &product.b : &product.a, true));
    if (stored.nnz == 0) {
        return call->backend->fill(call, result, 0);
    }
    pgl_matrix sums = {0};
    if (center) {
        PGL_TRY(pgl_new_matrix(call, dtype, 1, 1, result.cols, PGL_ROW_MAJOR, &sums));
        PGL_TRY(sum_columns(call, &product, sums));
        PGL_TRY(center_full_columns(call, &product, sums));
    }
    pgl_matrix g = result;
    if (dtype != result.dtype) {
        PGL_TRY(pgl_new_matrix(call, dtype, 1, g.rows, g.cols, PGL_ROW_MAJOR, &g));
    }
    PGL_TRY(multiply(call, g, product));
    PGL_TRY(center ? pgl_subtract_outer(call, g, sums, 1 / (double)a->rows) : PGL_OK);
    return g.data == result.data ? PGL_OK : pgl_copy(call, result, g);
}

static pgl_status of_dense(pgl_call *call, pgl_matrix result, const pgl_array *array, bool center) {
    if (pgl_array_size(array) == 0) {
        return call->backend->fill(call, result, 0);
    }
    pgl_matrix a;
    pgl_matrix g;
    PGL_TRY(pgl_read_as_stack(call, array, 2, result.dtype, &a));
    PGL_TRY((center ? pgl_centered_gram : pgl_gram)(call, a, &g));
    return pgl_copy(call, result, g);
}

pgl_status pgl_gram_of(pgl_call *call, const pgl_operand *a, bool center) {
    PGL_TRY(pgl_refuse_capture(call, "gram may wait for the GPU"));
    pgl_shape shape;
    PGL_TRY(pgl_read_matrix_shape(call, a, &shape));
    shape.sides[0] = shape.sides[1];
    pgl_matrix result;
    PGL_TRY(pgl_new_dense_result(call, PGL_RESULT_DATA, "the result", shape,
                                 pgl_working_type(a->data.dtype), &result));
    return a->format == PGL_DENSE ? of_dense(call, result, &a->data, center)
                                  : of_sparse(call, result, a, center);
}

/* What the files of the products share. */
#ifndef PGL_SPARSE_PRODUCTS_H
#define PGL_SPARSE_PRODUCTS_H

#include "sparse/sparse.h"

/* ---- matmul.c: operands as users hold them ---- */

/* A vector has its length as both sides. */
typedef struct {
    int ndim;
    int64_t sides[2];
} pgl_shape;

pgl_status pgl_read_shape(pgl_call *call, const pgl_operand *operand, pgl_shape *shape);

/* The same, refusing a vector. */
pgl_status pgl_read_matrix_shape(pgl_call *call, const pgl_operand *a, pgl_shape *shape);

/* The shape of a b, for at least one sparse operand. */
pgl_status pgl_product_shape(pgl_call *call, const pgl_operand *a, const pgl_operand *b,
                             pgl_shape *shape);

/* The operands of a b, or with `by_columns` of b^T a^T, made canonical. */
pgl_status pgl_read_product(pgl_call *call, const pgl_operand *a, const pgl_operand *b,
                            pgl_dtype dtype, bool by_columns, pgl_spgemm *product);

/* Makes a dense result. A vector is described as a row. */
pgl_status pgl_new_dense_result(pgl_call *call, int slot, const char *name, pgl_shape shape,
                                pgl_dtype dtype, pgl_matrix *y);

/* Writes a b to such a result. */
pgl_status pgl_multiply_into(pgl_call *call, pgl_matrix y, const pgl_operand *a,
                             const pgl_operand *b);

/* The index type that a sparse result starts from, which is that of a foreign first operand. */
pgl_dtype pgl_result_index_type(const pgl_operand *first);

/* A result that becomes one of our arrays must be good on any stream. */
static inline pgl_status pgl_finish_result(pgl_call *call, const pgl_operand *first) {
    return first->is_ours ? call->backend->wait(call) : PGL_OK;
}

/* ---- sparse_product.c ---- */

/* `c` comes with its index type alone. Returns PGL_DECLINED, with nothing placed, if the operands
   have to be checked and made canonical first. All functions after this one need them so. */
pgl_status pgl_sparse_product(pgl_call *call, pgl_csr *c, pgl_spgemm product, pgl_placer place);

pgl_status pgl_product_as_dense(pgl_call *call, pgl_matrix y, const pgl_spgemm *product);

/* Gets a panel once it is counted. After PGL_NO_MEMORY it gets the same rows again, in parts. */
typedef pgl_status (*pgl_panel_visitor)(pgl_call *call, void *context, int64_t first_row,
                                        const pgl_spgemm *counted);

/* Visits the rows from `first` on, in order. Only a single row may pass `most_entries`. */
pgl_status pgl_for_panels(pgl_call *call, const pgl_spgemm *product, int64_t first,
                          int64_t most_entries, pgl_panel_visitor visit, void *context);

/* The most entries for a panel that is held as scratch. */
int64_t pgl_panel_entries(const pgl_call *call, pgl_dtype dtype);

/* From the mean length of the rows. */
double pgl_guess_entries(const pgl_spgemm *product);

/* A descriptor without arrays. */
pgl_csr pgl_shape_of_product(const pgl_spgemm *product);

/* Fills a counted product into the arena. */
pgl_status pgl_compute_panel(pgl_call *call, const pgl_spgemm *counted, pgl_csr *panel);

/* ---- lopsided.c ---- */

/* The back end's count. It may first replace the operands with others that have the same product.
 * `all_entries` are those of the whole `a`, so that a panel gets the same bits. */
pgl_status pgl_count_product(pgl_call *call, pgl_spgemm *product, int64_t all_entries);

/* ---- addmm.c ---- */

/* beta c + alpha a b, as one product. */
pgl_status pgl_append_summand(pgl_call *call, pgl_spgemm *product, pgl_number alpha, pgl_csr c,
                              pgl_number beta);

#endif

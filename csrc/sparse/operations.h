/* The operations on sparse matrices as users hold them. Each makes its results through the caller.
 */
#ifndef PGL_SPARSE_OPERATIONS_H
#define PGL_SPARSE_OPERATIONS_H

#include "core/backend.h"

typedef enum {
    PGL_DENSE,
    PGL_CSR,
    PGL_CSC,
    PGL_COO
} pgl_format;

typedef struct {
    const char *name;
    pgl_format format;
    pgl_array data;
    int64_t rows,
        cols; /* Of a sparse operand. Below zero, they are to be found from its indices. */

    /* One of our own arrays brings a structure that is known to be canonical. */
    bool is_ours;
    pgl_csr structure;
    pgl_csr_plan plan;
    char *sources; /* See pgl_csr_product. Only for a product with a dense operand. */

    /* Nothing is known yet about those of any other. For COO, they are the columns and the rows. */
    pgl_array minor, major;
    int index_base;
} pgl_operand;

enum {
    PGL_RESULT_DATA, /* Also the slot of a lone result. */
    PGL_RESULT_INDICES,
    PGL_RESULT_INDPTR
};

/* a b, where at least one is sparse. A sparse result is CSC if `a` is, and otherwise CSR. */
pgl_status pgl_matmul(pgl_call *call, const pgl_operand *a, const pgl_operand *b);

/* y = a x or a^T x, for x and y of any layout and of one type. */
pgl_status pgl_dense_product(pgl_call *call, pgl_matrix y, const pgl_operand *operand,
                             bool transpose, pgl_matrix x);

/* The CSR product of two sparse operands, cut down as pgl_pruning says. */
pgl_status pgl_pruned_matmul(pgl_call *call, const pgl_operand *a, const pgl_operand *b,
                             int64_t top_k, double threshold);

/* beta c + alpha a b. The result has c's format, and c is sparse only if a and b are. */
typedef struct {
    const pgl_operand *c, *a;
    const pgl_operand *b; /* NULL if `a` is the dense product already. */
    pgl_number alpha, beta;
    bool complex_factors;
} pgl_addmm_request;

pgl_status pgl_addmm(pgl_call *call, const pgl_addmm_request *job);

/* The dense a^H a of any operand. */
pgl_status pgl_gram_of(pgl_call *call, const pgl_operand *a, bool center);

/* The canonical form of any operand, as CSR or CSC, with the narrowest indices that will do. The
   data is left out where the operand's own will do. Sets the shape. */
pgl_status pgl_compress(pgl_call *call, const pgl_operand *a, bool by_columns, pgl_dtype dtype,
                        int64_t shape[2]);

/* The rest take our own arrays, and work on what they store: for CSC, the transpose. */

/* a + b or a - b, for operands of one format. */
pgl_status pgl_add(pgl_call *call, const pgl_operand *a, const pgl_operand *b, bool subtract);

/* The entries of left right^T that `a` stores, for matrices of as many rows as it has rows and
 * columns. */
pgl_status pgl_sample(pgl_call *call, const pgl_operand *a, const pgl_array *left,
                      const pgl_array *right);

pgl_status pgl_drop_zeros(pgl_call *call, const pgl_operand *a);

pgl_status pgl_slice_rows(pgl_call *call, const pgl_operand *a, int64_t first, int64_t end);

typedef enum {
    PGL_POINTERS,
    PGL_MINOR_INDICES,
    PGL_MAJOR_INDICES
} pgl_index_array;

pgl_status pgl_copy_indices(pgl_call *call, const pgl_operand *a, pgl_index_array which, bool wide,
                            int base);

/* Unlike the others, this is of the operand itself. The sides are only for PGL_PICTURE. */
pgl_status pgl_render(pgl_call *call, const pgl_operand *a, pgl_rendering what, int64_t diagonal,
                      int64_t height, int64_t width);

/* The structure of the transpose, with `sources` in the place of data. The entries are dealt out to
   the layers of pgl_csr_plan, an equal run to each. */
pgl_status pgl_transpose_structure(pgl_call *call, const pgl_operand *a, int layers);

/* Makes the plan's arrays, of which all but the first may be left out. */
pgl_status pgl_plan(pgl_call *call, const pgl_operand *a, pgl_csr_plan *plan);

/* A new array of `dtype`: the values, perhaps conjugated, times `factor` or over it. */
pgl_status pgl_map_values(pgl_call *call, const pgl_array *values, pgl_dtype dtype,
                          pgl_value_map map, bool as_scalar);

#endif

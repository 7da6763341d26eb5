/* The matrix of svds, as something to multiply by.

   What is stored is the user's matrix a or its transpose, and is never written. Its panels are
   scaled if its entries are extreme, and shifted if its means are so large that they would cancel.
   Means that are left come off each product, as an outer product. The operator t is the result, or
   its transpose if that would be wide. */
#ifndef PGL_SVDS_OPERATOR_H
#define PGL_SVDS_OPERATOR_H

#include "sparse/operations.h"

typedef struct pgl_operator pgl_operator;
typedef struct pgl_sparse_panel pgl_sparse_panel;

/* What dense and sparse storage each do, with the scale and the shift applied. */
typedef struct {
    /* Optional. Runs whenever those change. */
    pgl_status (*prepare)(pgl_call *call, pgl_operator *t);
    /* to = stored x or stored^T x, for packed row-major operands. */
    pgl_status (*multiply)(pgl_call *call, const pgl_operator *t, pgl_matrix to, pgl_matrix x,
                           bool transpose);
    /* Adds to the sums of a's columns, a row of the wide type, and to the sum of all squares. */
    pgl_status (*measure)(pgl_call *call, const pgl_operator *t, pgl_matrix sums, double *squares);
    /* Optional. Zeroes the host's means of the columns that must not be shifted. */
    pgl_status (*limit_shift)(pgl_call *call, const pgl_operator *t, double *means);
    /* Optional. A new t^H t of the wide type. */
    pgl_status (*gram)(pgl_call *call, const pgl_operator *t, pgl_matrix *g);
    /* The time of one product with so many columns, in the back end's flops. */
    double (*cost)(const pgl_call *call, const pgl_operator *t, int64_t width);
} pgl_storage;

extern const pgl_storage pgl_dense_storage;
extern const pgl_storage pgl_sparse_storage;

struct pgl_operator {
    const pgl_storage *storage;
    int64_t a_rows, a_cols;
    int64_t rows, cols; /* Of t. */
    bool stores_transpose;
    pgl_matrix dense;
    pgl_csr csr;
    double scale;

    /* From here on, all belongs to one attempt. */
    pgl_dtype dtype; /* Of the products. */
    bool frugal;     /* Nothing is kept that can be made again. */
    pgl_sparse_panel *panels;
    pgl_matrix shift;      /* Optional. A row that is added to each of a's. */
    pgl_matrix ones, rest; /* Optional columns: ones rest^T is subtracted from a. */
    pgl_matrix means;      /* Of the scaled a, as a row of the wide type. */
    double rest_norm;      /* Of that outer product. */
    double squares;        /* The sum over t, if it is centred. */
};

/* Describes an operand that is not empty, and refuses it if it is not finite. */
pgl_status pgl_open_operator(pgl_call *call, const pgl_operand *a, pgl_operator *t);

/* Makes it ready for products, once `dtype` and `frugal` are set. */
pgl_status pgl_prepare_operator(pgl_call *call, pgl_operator *t, bool centered, double tolerance);

/* to = t x, and to = t^H x, for packed row-major operands. The second needs x to be writable. */
pgl_status pgl_apply(pgl_call *call, const pgl_operator *t, pgl_matrix to, pgl_matrix x);
pgl_status pgl_apply_adjoint(pgl_call *call, const pgl_operator *t, pgl_matrix to, pgl_matrix x);

/* A new operand for those. */
pgl_status pgl_new_block(pgl_call *call, const pgl_operator *t, int64_t rows, int64_t cols,
                         pgl_matrix *block);

/* The time of multiplying so many elements by so many columns, in the back end's flops. */
double pgl_dense_cost(const pgl_call *call, pgl_dtype dtype, double elements, int64_t width);

/* A generous bound on what the cancelling of the means adds to a product with a unit vector. */
static inline double pgl_centering_error(const pgl_operator *t) {
    return 8 * pgl_epsilon(t->dtype) * t->rest_norm;
}

#endif

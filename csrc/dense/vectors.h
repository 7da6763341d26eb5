/* Moves the few numbers that decisions rest on (norms, diagonals, scales) to and from the host.
   A host vector holds one row after another, a row for each matrix of the stack. */
#ifndef PGL_DENSE_VECTORS_H
#define PGL_DENSE_VECTORS_H

#include "core/matrix.h"

/* A zeroed host vector with a number for each column of each matrix. */
pgl_status pgl_new_column_values(pgl_call *call, pgl_matrix a, double **host);

/* A row for each matrix, in double precision, that must be fetched as soon as it is written. */
pgl_status pgl_new_row_to_fetch(pgl_call *call, pgl_matrix a, pgl_matrix *row);

/* Reads the real parts of a stack of single rows. */
pgl_status pgl_fetch_row(pgl_call *call, double *host, pgl_matrix row);

/* Writes, or adds to, a stack of single rows. */
pgl_status pgl_store_row(pgl_call *call, pgl_matrix row, const double *host, bool add);

/* to = from diag(host). `to` may be `from`. */
pgl_status pgl_scale_columns(pgl_call *call, pgl_matrix to, pgl_matrix from, const double *host);

/* to = diag(host) from. `to` may be `from`. */
pgl_status pgl_scale_rows(pgl_call *call, pgl_matrix to, pgl_matrix from, const double *host);

/* Scales each matrix by its own number. `to` may be `from`. */
pgl_status pgl_scale_matrices(pgl_call *call, pgl_matrix to, pgl_matrix from, const double *host);

/* The `factors` of a copy that multiplies everything by one number. */
pgl_status pgl_new_factor(pgl_call *call, double factor, pgl_matrix *factors);

/* These add `from` times a factor, and from diag(host). */
pgl_status pgl_add_multiple(pgl_call *call, pgl_matrix to, pgl_matrix from, double factor);
pgl_status pgl_add_scaled_columns(pgl_call *call, pgl_matrix to, pgl_matrix from,
                                  const double *host);

pgl_status pgl_negate(pgl_call *call, pgl_matrix a);

/* Overwrites each column whose amplitude is not zero with repeatable noise of that amplitude. */
pgl_status pgl_fill_noise(pgl_call *call, pgl_matrix to, const double *host, uint32_t seed);

#endif

/* Sums down columns of any length. Each is a tree of short runs in double precision, so that it
   fills a GPU, and its rounding errors hardly grow with the number of rows. */
#ifndef PGL_DENSE_REDUCE_H
#define PGL_DENSE_REDUCE_H

#include "core/backend.h"

/* `to` is a real stack of single rows, and gets the reduced magnitudes. `a` is not empty. */
pgl_status pgl_reduce_into(pgl_call *call, pgl_matrix to, pgl_matrix a, pgl_reduction reduction);

/* The same into a new stack in double precision, which replaces `a`. */
pgl_status pgl_reduce_columns(pgl_call *call, pgl_matrix *a, pgl_reduction reduction);

/* The same into host memory. */
pgl_status pgl_fetch_totals(pgl_call *call, double *host, pgl_matrix a, pgl_reduction reduction);

/* A view of the same entries that is quicker to reduce, for one total of them all. */
pgl_matrix pgl_for_entries(pgl_matrix a);

/* These two take one matrix. `sums` is a row of the wide type. */
pgl_status pgl_add_squares(pgl_call *call, double *host, pgl_matrix a);
pgl_status pgl_add_column_sums(pgl_call *call, pgl_matrix sums, pgl_matrix a);

#endif

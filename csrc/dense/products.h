/* Products with a tall matrix, for any type, layout and size, in bounded scratch. */
#ifndef PGL_DENSE_PRODUCTS_H
#define PGL_DENSE_PRODUCTS_H

#include "core/backend.h"

/* A new g = a^H a, summed in double precision, in whichever layout is cheapest. */
pgl_status pgl_gram(pgl_call *call, pgl_matrix a, pgl_matrix *g);

/* The relative error that an entry of g has at most, as when the entries of `a` are all of one
   size. For random ones it is a few eps. */
double pgl_gram_bias(pgl_matrix a);

/* Renews such a g after the columns of a from `first_col` on have changed. */
pgl_status pgl_update_gram(pgl_call *call, pgl_matrix a, pgl_matrix g, int64_t first_col);

typedef enum {
    PGL_IN_DOUBLE,       /* Compute in double precision, then round. */
    PGL_IN_OWN_PRECISION /* The precision of c is enough. */
} pgl_precision;

/* c = a x, for a small x of the wide type. c may be a, or its first or last columns. */
pgl_status pgl_multiply(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix x,
                        pgl_precision precision);

/* Updates c with a b, for single matrices of one type and any size, whose layouts suit BLAS. */
pgl_status pgl_multiply_in_runs(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix b,
                                pgl_update update);

/* BLAS cannot multiply in place, so each panel of q = q x would be copied back. That is saved if
   q was made with its rows rolled down by a panel, as they can then move up as they are multiplied.
   This returns the number of rows to roll by, or 0 if nothing would be gained. */
int64_t pgl_plan_roll(pgl_call *call, pgl_matrix q);

/* q = a x, in double precision, with the last `roll` rows first. q may be a only if `roll` is 0. */
pgl_status pgl_multiply_rolling(pgl_call *call, pgl_matrix q, pgl_matrix a, pgl_matrix x,
                                int64_t roll);

/* q = q x, in double precision, with those rows put back. */
pgl_status pgl_multiply_unrolling(pgl_call *call, pgl_matrix q, pgl_matrix x, int64_t roll);

#endif

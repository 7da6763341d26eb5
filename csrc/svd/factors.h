/* The thin SVD of a user's array as a step towards something else. */
#ifndef PGL_SVD_FACTORS_H
#define PGL_SVD_FACTORS_H

#include "svd/svd.h"

typedef struct {
    pgl_matrix u, s, vh;
} pgl_usv;

/* Makes a result with x's stack axes, and then these sides. */
pgl_status pgl_new_stack_result(pgl_call *call, int slot, const pgl_array *x, int side_count,
                                const int64_t *sides, pgl_array *result);

/* A new row for the singular values of each matrix of an x that is checked and not empty. */
pgl_status pgl_new_values(pgl_call *call, const pgl_array *x, pgl_matrix *s);

/* The same, and it finds them. */
pgl_status pgl_find_values(pgl_call *call, const pgl_array *x, bool largest_only, pgl_matrix *s);

/* For such an x. The factor of its shape goes to `room`, and the other to the arena. */
pgl_status pgl_factorise(pgl_call *call, const pgl_array *x, pgl_bad_input bad_input,
                         pgl_matrix room, pgl_usv *usv);

/* Overwrites the room with u diag(weights) vh. The weights, in double precision, are optional. */
pgl_status pgl_recombine(pgl_call *call, pgl_usv usv, const pgl_matrix *weights);

/* A new copy of `a` in the wide type, with its rows scaled by the optional weights. */
pgl_status pgl_weighted_rows(pgl_call *call, pgl_matrix a, const pgl_matrix *weights,
                             pgl_matrix *copy);

#endif

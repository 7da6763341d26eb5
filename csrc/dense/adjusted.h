/* A matrix that is scaled and shifted on its way into a product, a panel at a time. So its means
   can be taken off before anything cancels, without a copy of the whole. */
#ifndef PGL_DENSE_ADJUSTED_H
#define PGL_DENSE_ADJUSTED_H

#include "core/matrix.h"

/* a * scale + shift. Both are optional. */
typedef struct {
    pgl_matrix a;
    pgl_matrix scale; /* From pgl_new_factor. */
    pgl_matrix shift; /* A packed row of the stage's type, with a number for each column. */
    bool by_rows;     /* It has one for each row instead. */
} pgl_adjusted;

/* Fills the stage with the rows from `first` on, and shortens it if fewer are left. */
pgl_status pgl_stage_adjusted(pgl_call *call, pgl_matrix *stage, const pgl_adjusted *from,
                              int64_t first);

/* As pgl_gram, with a shift of the wide type. */
pgl_status pgl_adjusted_gram(pgl_call *call, const pgl_adjusted *from, pgl_matrix *g);

/* As pgl_gram, for one matrix less its column means. */
pgl_status pgl_centered_gram(pgl_call *call, pgl_matrix a, pgl_matrix *g);

/* g -= weight row^H row, which centres a Gram matrix whose means are too small to cancel. */
pgl_status pgl_subtract_outer(pgl_call *call, pgl_matrix g, pgl_matrix row, double weight);

#endif

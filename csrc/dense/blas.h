/* From descriptors to BLAS calls: what BLAS can read in place, and how much to stage at a time. */
#ifndef PGL_DENSE_BLAS_H
#define PGL_DENSE_BLAS_H

#include "core/backend.h"

/* The elements that BLAS indexes to read one matrix in place, or 0 if its layout is none of BLAS's.
 */
int64_t pgl_blas_span(pgl_matrix a);

/* Whether BLAS can use `a` where it is, as an unconjugated operand of `dtype`. */
bool pgl_blas_ready(const pgl_call *call, pgl_matrix a, pgl_dtype dtype);

/* Updates c with a b, for ready operands. An operand may be conjugated if its order is not c's. */
pgl_status pgl_blas_multiply(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix b,
                             pgl_update update);

/* The part of a stack that is treated at once: some whole matrices, or some rows of one. */
typedef struct {
    int64_t count, rows;
} pgl_panel;

/* The panel of `stack` that fits both a staging buffer and the index limit, at `width` elements
   of `dtype` a row. */
pgl_panel pgl_plan_panel(pgl_call *call, pgl_matrix stack, int64_t width, pgl_dtype dtype);

/* The panel that starts at this matrix and row; shorter at the ends. */
pgl_matrix pgl_panel_at(pgl_matrix stack, pgl_panel panel, int64_t item, int64_t row);

/* Makes a buffer for the panels of `stack`, or leaves `data` NULL if BLAS can use them in place. */
pgl_status pgl_new_stage(pgl_call *call, pgl_matrix stack, pgl_panel panel, pgl_dtype dtype,
                         bool always, pgl_matrix *stage);

/* Where BLAS finds a panel: in the stage if there is one, and otherwise in place. */
pgl_matrix pgl_staged(pgl_matrix stage, pgl_matrix part);

#endif

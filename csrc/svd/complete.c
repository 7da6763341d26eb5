/* Completes orthonormal columns q = [q1; q2], with q1 square, to a unitary matrix.

   With the SVD q1 = p diag(c) w^H, the block reflector that takes q to [-p w^H; 0] has the other
   columns

       [ -p w^H q2^H ;  I - q2 w diag(1 / (1 + c)) w^H q2^H ].

   Every divisor lies between 1 and 2, so this is stable for any q, and it is all matrix products,
   for a whole stack at once. */
#include "core/arena.h"
#include "dense/blas.h"
#include "dense/products.h"
#include "dense/vectors.h"
#include "svd/routes.h"

/* top = -p w^H and bottom = -w diag(1 / (1 + c)) w^H. */
static pgl_status find_reflector(pgl_call *call, pgl_matrix q1, pgl_matrix top, pgl_matrix bottom) {
    pgl_mark mark = call->arena;
    pgl_svd_job job = {.a = bottom, .u = top};
    PGL_TRY(
        pgl_new_matrix(call, top.dtype, top.count, top.rows, top.cols, PGL_COLUMN_MAJOR, &job.v));
    PGL_TRY(pgl_new_column_values(call, top, &job.values));
    /* Errors count against the unit columns of q, however small q1 is. */
    job.outer_norm = 1;
    PGL_TRY(pgl_copy(call, job.a, q1));
    PGL_TRY(pgl_svd_solve(call, &job));

    int64_t columns = top.count * top.cols;
    for (int64_t i = 0; i < columns; i++) {
        job.values[i] = -1 / (1 + job.values[i]);
    }
    PGL_TRY(pgl_scale_columns(call, bottom, job.v, job.values));
    PGL_TRY(pgl_multiply(call, bottom, bottom, pgl_adjoint(job.v), PGL_IN_DOUBLE));
    for (int64_t i = 0; i < columns; i++) {
        job.values[i] = -1;
    }
    PGL_TRY(pgl_scale_columns(call, top, top, job.values));
    PGL_TRY(pgl_multiply(call, top, top, pgl_adjoint(job.v), PGL_IN_DOUBLE));
    pgl_release(call, mark);
    return PGL_OK;
}

/* Fills `columns`, the columns of the completion that go with the rows of q2 from `first` on. */
static pgl_status fill_columns(pgl_call *call, pgl_matrix columns, pgl_matrix q2, int64_t first,
                               pgl_matrix top, pgl_matrix bottom) {
    pgl_mark mark = call->arena;
    int64_t known = q2.cols;
    pgl_matrix rows = pgl_rows(q2, first, columns.cols);
    pgl_matrix product;
    PGL_TRY(pgl_new_matrix(call, top.dtype, rows.count, rows.rows, known, PGL_ROW_MAJOR, &product));
    /* Both small factors are applied as adjoints, which puts the tall operand on the left. */
    PGL_TRY(pgl_multiply(call, pgl_adjoint(pgl_rows(columns, 0, known)), rows, pgl_adjoint(top),
                         PGL_IN_OWN_PRECISION));
    PGL_TRY(pgl_multiply(call, product, rows, pgl_adjoint(bottom), PGL_IN_DOUBLE));
    PGL_TRY(pgl_multiply(call, pgl_rows(columns, known, q2.rows), q2, pgl_adjoint(product),
                         PGL_IN_OWN_PRECISION));

    pgl_matrix diagonal = pgl_diagonal(pgl_rows(columns, known + first, columns.cols));
    pgl_matrix ones;
    PGL_TRY(pgl_new_matrix(call, PGL_F64, diagonal.count, 1, diagonal.cols, PGL_ROW_MAJOR, &ones));
    PGL_TRY(call->backend->fill(call, ones, 1));
    PGL_TRY(call->backend->copy(call, diagonal, ones, (pgl_copy_options){.add = true}));
    pgl_release(call, mark);
    return PGL_OK;
}

pgl_status pgl_complete_basis(pgl_call *call, pgl_matrix u, int64_t known) {
    pgl_mark mark = call->arena;
    pgl_dtype wide = pgl_wide_type(u.dtype);
    pgl_matrix q = pgl_cols(u, 0, known);
    pgl_matrix q2 = pgl_rows(q, known, u.rows - known);
    pgl_matrix top;
    pgl_matrix bottom;
    PGL_TRY(pgl_new_matrix(call, wide, u.count, known, known, PGL_COLUMN_MAJOR, &top));
    PGL_TRY(pgl_new_matrix(call, wide, u.count, known, known, PGL_COLUMN_MAJOR, &bottom));
    PGL_TRY(find_reflector(call, pgl_rows(q, 0, known), top, bottom));

    pgl_panel panel = pgl_plan_panel(call, q2, known, wide);
    for (int64_t item = 0; item < u.count; item += panel.count) {
        int64_t count = pgl_min(panel.count, u.count - item);
        for (int64_t first = 0; first < q2.rows; first += panel.rows) {
            pgl_matrix columns = pgl_cols(u, known + first, pgl_min(panel.rows, q2.rows - first));
            PGL_TRY(fill_columns(call, pgl_items(columns, item, count), pgl_items(q2, item, count),
                                 first, pgl_items(top, item, count),
                                 pgl_items(bottom, item, count)));
        }
    }
    pgl_release(call, mark);
    return PGL_OK;
}

/* Completes orthonormal columns q = [q1; q2], with q1 square, to a unitary matrix.

   With the SVD q1 = p diag(c) w^H, the block reflector that takes q to [-p w^H; 0] has the other
   columns

       [ -p w^H q2^H ;  I - q2 w diag(1 / (1 + c)) w^H q2^H ].

   Every divisor lies between 1 and 2, so this is stable for any q, and it is all matrix products,
   for a whole stack at once. If only a few columns are missing, that SVD would be most of the
   work, so then noise is made orthogonal to q instead. */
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
    PGL_TRY(pgl_negate(call, top));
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

static pgl_status by_reflector(pgl_call *call, pgl_matrix u, int64_t known) {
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
    return PGL_OK;
}

/* z = an orthonormal basis of z - q q^H z. Says whether that took little from any direction. */
static pgl_status project_out(pgl_call *call, pgl_matrix q, pgl_matrix z, bool *settled) {
    pgl_svd_job job = {.u = z};
    pgl_matrix overlaps;
    PGL_TRY(pgl_new_matrix(call, z.dtype, z.count, q.cols, z.cols, PGL_COLUMN_MAJOR, &overlaps));
    PGL_TRY(pgl_new_matrix(call, z.dtype, z.count, z.rows, z.cols, PGL_COLUMN_MAJOR, &job.a));
    PGL_TRY(pgl_new_matrix(call, z.dtype, z.count, z.cols, z.cols, PGL_COLUMN_MAJOR, &job.v));
    PGL_TRY(pgl_new_column_values(call, z, &job.values));
    PGL_TRY(pgl_multiply(call, overlaps, pgl_adjoint(q), z, PGL_IN_DOUBLE));
    PGL_TRY(pgl_negate(call, overlaps));
    PGL_TRY(pgl_multiply(call, job.a, q, overlaps, PGL_IN_DOUBLE));
    PGL_TRY(call->backend->copy(call, job.a, z, (pgl_copy_options){.add = true}));
    PGL_TRY(pgl_svd_solve(call, &job));
    *settled = true;
    for (int64_t item = 1; item <= z.count; item++) {
        *settled &= job.values[(item * z.cols) - 1] > 0.99;
    }
    return PGL_OK;
}

/* Returns PGL_DECLINED if the noise happens to lie in the span of q. */
static pgl_status by_projection(pgl_call *call, pgl_matrix q, pgl_matrix missing) {
    pgl_matrix z;
    double *amplitudes = NULL;
    PGL_TRY(pgl_new_matrix(call, pgl_wide_type(q.dtype), q.count, q.rows, missing.cols,
                           PGL_COLUMN_MAJOR, &z));
    PGL_TRY(pgl_new_column_values(call, z, &amplitudes));
    for (int64_t i = 0; i < z.count * z.cols; i++) {
        amplitudes[i] = 1.0 / z.rows; /* Too short for the first round to count as settled. */
    }
    PGL_TRY(pgl_fill_noise(call, z, amplitudes, UINT32_MAX));
    bool settled = false;
    for (int round = 0; round < 4 && !settled; round++) {
        pgl_mark mark = call->arena;
        PGL_TRY(project_out(call, q, z, &settled));
        pgl_release(call, mark);
    }
    return settled ? pgl_copy(call, missing, z) : PGL_DECLINED;
}

pgl_status pgl_complete_basis(pgl_call *call, pgl_matrix u, int64_t known) {
    pgl_mark mark = call->arena;
    int64_t missing = u.cols - known;
    pgl_status status = PGL_DECLINED;
    if (3 * missing <= known && known * u.rows <= call->settings.index_limit) {
        status = by_projection(call, pgl_cols(u, 0, known), pgl_cols(u, known, missing));
        pgl_release(call, mark);
    }
    if (status == PGL_DECLINED) {
        status = by_reflector(call, u, known);
        pgl_release(call, mark);
    }
    return status;
}

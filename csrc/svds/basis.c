/* Orthonormal blocks, by Gram-Schmidt against the basis and Cholesky QR within the block.

   One round of each leaves errors that grow with the block's condition, so both are repeated until
   the Gram matrix shows that little was left to do. */
#include "core/arena.h"
#include "dense/cholesky.h"
#include "dense/products.h"
#include "dense/vectors.h"
#include "svd/routes.h"
#include "svds/search.h"

#define MOST_PASSES 8

/* A direction of an orthonormal block that a projection leaves this short is only rounding error.
 */
#define COLLAPSED 1e-3

/* Replaces the columns from `first` on. */
static pgl_status refill(pgl_call *call, pgl_matrix block, int64_t first, uint32_t *seed) {
    double *amplitudes = NULL;
    PGL_TRY(pgl_new_column_values(call, block, &amplitudes));
    for (int64_t col = first; col < block.cols; col++) {
        amplitudes[col] = sqrt(3.0 / block.rows);
    }
    return pgl_fill_noise(call, block, amplitudes, (*seed)++);
}

pgl_status pgl_fill_with_noise(pgl_call *call, pgl_matrix block, uint32_t *seed) {
    return refill(call, block, 0, seed);
}

pgl_status pgl_project_out(pgl_call *call, pgl_matrix block, pgl_matrix basis,
                           pgl_matrix *overlaps) {
    PGL_TRY(pgl_new_matrix(call, block.dtype, 1, basis.cols, block.cols, PGL_ROW_MAJOR, overlaps));
    if (basis.cols == 0) {
        return PGL_OK;
    }
    PGL_TRY(pgl_multiply_in_runs(call, *overlaps, pgl_adjoint(basis), block, PGL_SET));
    return pgl_multiply_in_runs(call, block, basis, *overlaps, PGL_SUBTRACT);
}

/* Declines if the Gram matrix g is not positive definite. */
static pgl_status by_cholesky(pgl_call *call, pgl_matrix block, pgl_matrix g, pgl_matrix factor) {
    pgl_cholesky_factors factors = {.c = factor};
    PGL_TRY(pgl_cholesky(call, g, &factors));
    return pgl_multiply(call, block, block, factors.inverse, PGL_IN_DOUBLE);
}

pgl_status pgl_factor_block(pgl_call *call, pgl_matrix block, pgl_matrix u, double *values,
                            pgl_matrix *v) {
    pgl_svd_job job = {.a = block, .u = u, .stop_at_non_finite = true};
    job.values = values;
    PGL_TRY(pgl_new_matrix(call, block.dtype, 1, block.cols, block.cols, PGL_COLUMN_MAJOR, &job.v));
    PGL_TRY(pgl_new_square(call, block, v));
    pgl_status status = pgl_svd_solve(call, &job);
    PGL_TRY(status == PGL_NOT_FINITE ? PGL_NO_CONVERGENCE : status);
    return pgl_copy(call, *v, job.v);
}

/* Directions up to the length `least` are replaced with noise. */
static pgl_status by_svd(pgl_call *call, pgl_matrix block, pgl_matrix factor, double least,
                         uint32_t *seed) {
    double *values = NULL;
    pgl_matrix v;
    PGL_TRY(pgl_new_column_values(call, block, &values));
    PGL_TRY(pgl_factor_block(call, block, block, values, &v));
    PGL_TRY(factor.data ? pgl_scale_rows(call, factor, pgl_adjoint(v), values) : PGL_OK);
    int64_t rank = 0;
    while (rank < block.cols && values[rank] > least) {
        rank++;
    }
    return rank < block.cols ? refill(call, block, rank, seed) : PGL_OK;
}

/* The Frobenius norm of g - I, for a packed g. */
static pgl_status distance_from_identity(pgl_call *call, pgl_matrix g, double *distance) {
    int64_t line = pgl_real_width(g);
    int64_t diagonal_step = line + (line / g.cols);
    double *host = NULL;
    PGL_TRY(pgl_host_scratch(call, line * g.rows, sizeof *host, (void *)&host));
    PGL_TRY(call->backend->download(call, host, g.data, line * g.rows * (int64_t)sizeof *host));
    for (int64_t row = 0; row < g.rows; row++) {
        host[row * diagonal_step] -= 1;
    }
    double sum = 0;
    for (int64_t i = 0; i < line * g.rows; i++) {
        sum += host[i] * host[i];
    }
    *distance = sqrt(sum);
    return PGL_OK;
}

/* Declines unless the block is so near to orthonormal that one step finishes it. */
static pgl_status finish(pgl_call *call, pgl_matrix block) {
    pgl_matrix g;
    double distance = 0;
    PGL_TRY(pgl_gram(call, block, &g));
    PGL_TRY(distance_from_identity(call, g, &distance));
    if (distance <= 16 * pgl_epsilon(block.dtype) * sqrt(block.cols)) {
        return PGL_OK;
    }
    return distance < PGL_NEARLY_ORTHONORMAL ? by_cholesky(call, block, g, (pgl_matrix){0})
                                             : PGL_DECLINED;
}

pgl_status pgl_polish(pgl_call *call, pgl_matrix block) {
    pgl_mark mark = call->arena;
    pgl_status status = finish(call, block);
    pgl_release(call, mark);
    return status == PGL_DECLINED ? PGL_NO_CONVERGENCE : status;
}

static pgl_status orthonormalise(pgl_call *call, pgl_matrix block, pgl_matrix basis,
                                 pgl_matrix factor, uint32_t *seed) {
    pgl_mark mark = call->arena;
    pgl_matrix g;
    PGL_TRY(pgl_gram(call, block, &g));
    pgl_status status = by_cholesky(call, block, g, factor);
    PGL_TRY(status == PGL_DECLINED ? by_svd(call, block, factor, 0, seed) : status);
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        pgl_matrix overlaps;
        PGL_TRY(pgl_project_out(call, block, basis, &overlaps));
        status = finish(call, block);
        pgl_release(call, mark);
        if (status != PGL_DECLINED) {
            return status;
        }
        PGL_TRY(by_svd(call, block, (pgl_matrix){0}, COLLAPSED, seed));
    }
    return PGL_NO_CONVERGENCE;
}

pgl_status pgl_couple(pgl_call *call, const pgl_extension *extension) {
    pgl_matrix corner = extension->corner;
    pgl_matrix basis = extension->basis;
    if (corner.rows == 0) {
        return PGL_OK;
    }
    pgl_matrix overlaps;
    PGL_TRY(pgl_project_out(call, extension->block,
                            pgl_cols(basis, basis.cols - corner.rows, corner.rows), &overlaps));
    int64_t first = corner.rows - overlaps.cols;
    PGL_TRY(pgl_copy(call, pgl_cols(corner, first, overlaps.cols), overlaps));
    return pgl_copy(call, pgl_rows(corner, first, overlaps.cols), pgl_adjoint(overlaps));
}

pgl_status pgl_extend_basis(pgl_call *call, pgl_extension *extension, uint32_t *seed) {
    pgl_status status = pgl_extension_is_fused(call, extension->block, extension->basis.cols)
                            ? call->backend->extend_basis(call, extension)
                            : PGL_DECLINED;
    if (status != PGL_DECLINED) {
        return status;
    }
    extension->ahead.run = NULL;
    PGL_TRY(pgl_couple(call, extension));
    return orthonormalise(call, extension->block, extension->basis, extension->factor, seed);
}

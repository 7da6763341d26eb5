/* The eigenpairs of a stack of Hermitian matrices; the host waits only at the end.

   1. A persistent kernel reduces each matrix to tridiagonal form.
   2. Values alone come from bisection. Otherwise divide and conquer solves the tridiagonal problem,
      and its last merge makes only the vectors that are wanted.
   3. Blocks of reflectors take those back, as matrix products.

   Matrices that are too large for the first step go to cuSOLVER. */
#include "cuda/eigh.h"

#include <string.h>

#include "cuda/primitives.h"
#include "dense/blas.h"

/* Wide blocks make fewer and better products, but add to the work, which counts in a long stack. */
static int64_t block_width(pgl_matrix a) {
    int64_t widest = a.cols >= 1024 ? PGL_WIDEST_REFLECTOR_BLOCK : 128;
    widest = a.count * a.cols >= 16384 ? 64 : widest;
    return 8 * pgl_ceil_div(a.cols, 8 * pgl_ceil_div(a.cols, widest));
}

static pgl_status new_zeros(pgl_call *call, int64_t bytes, void *pointer) {
    PGL_TRY(pgl_scratch(call, bytes, 1, pointer));
    return pgl_cuda_set_bytes(call, *(void **)pointer, 0, bytes);
}

static pgl_status new_tridiagonal(pgl_call *call, pgl_matrix a, bool vectors, pgl_tridiagonal *t) {
    *t = (pgl_tridiagonal){.n = a.cols, .count = a.count};
    PGL_TRY(pgl_scratch(call, a.count * a.cols, sizeof(double), (void *)&t->diagonal));
    PGL_TRY(pgl_scratch(call, a.count * a.cols, sizeof(double), (void *)&t->below));
    if (!vectors) {
        return PGL_OK;
    }
    int64_t cols = block_width(a) * pgl_ceil_div(a.cols, block_width(a));
    int64_t row_bytes = a.count * cols * pgl_dtype_size(a.dtype);
    t->reflectors = pgl_packed(NULL, a.dtype, a.count, a.rows, cols, PGL_COLUMN_MAJOR);
    PGL_TRY(new_zeros(call, row_bytes * (a.rows + 1), (void *)&t->reflectors.data));
    t->taus = t->reflectors.data + (row_bytes * a.rows);
    return PGL_OK;
}

/* `vectors` gets the real eigenvectors, as many as it has columns. */
static pgl_status divide_and_conquer(pgl_call *call, const pgl_tridiagonal *t, pgl_matrix values,
                                     pgl_matrix vectors, int *failed) {
    int64_t leaves = 2; /* Only a merge sorts. */
    while (leaves * PGL_LARGEST_LEAF < t->n) {
        leaves *= 2;
    }
    int64_t size = pgl_ceil_div(t->n, leaves);
    int64_t padded = size * leaves;
    int64_t rows = t->count * padded;
    /* The levels write to each of two buffers in turn. The last but one fills half a square. */
    int64_t last_bytes = rows * pgl_max(vectors.cols, padded / 2) * (int64_t)sizeof(double);
    char *buffers[2] = {NULL};
    char *mix_buffer = NULL;
    double *scratch = NULL;
    pgl_parts parts = {.padded = (int)padded};
    PGL_TRY(pgl_scratch(call, last_bytes, 1, (void *)&buffers[0]));
    PGL_TRY(pgl_scratch(call, rows * padded / 2, sizeof(double), (void *)&buffers[1]));
    PGL_TRY(pgl_scratch(call, last_bytes, 1, (void *)&mix_buffer));
    PGL_TRY(pgl_scratch(call, rows, PGL_MERGE_NUMBERS * sizeof *scratch, (void *)&scratch));
    PGL_TRY(pgl_scratch(call, rows, sizeof *parts.values, (void *)&parts.values));

    int levels = __builtin_ctzll((uint64_t)leaves);
    parts.vectors =
        pgl_packed(buffers[levels % 2], PGL_F64, rows / size, size, size, PGL_ROW_MAJOR);
    PGL_TRY(pgl_cuda_solve_leaves(call, t, &parts, failed));
    for (; levels > 0; levels--, size *= 2) {
        int64_t cols = levels == 1 ? vectors.cols : 2 * size;
        pgl_matrix mixes =
            pgl_packed(mix_buffer, PGL_F64, rows / size, size, cols, PGL_COLUMN_MAJOR);
        char *target = buffers[(levels - 1) % 2];
        PGL_TRY(pgl_cuda_merge(call, t, &parts, mixes, scratch));
        PGL_TRY(pgl_blas_multiply(
            call, pgl_packed(target, PGL_F64, rows / size, size, cols, PGL_ROW_MAJOR),
            parts.vectors, mixes, PGL_SET));
        parts.vectors = pgl_packed(target, PGL_F64, rows / size / 2, 2 * size, cols, PGL_ROW_MAJOR);
    }
    pgl_matrix found = pgl_packed(parts.values, PGL_F64, t->count, 1, padded, PGL_ROW_MAJOR);
    PGL_TRY(pgl_copy(call, values, pgl_cols(found, 0, t->n)));
    return pgl_copy(call, vectors, pgl_rows(parts.vectors, 0, t->n));
}

static pgl_status transform_back(pgl_call *call, const pgl_tridiagonal *t, int64_t width,
                                 pgl_matrix vectors) {
    pgl_matrix u = t->reflectors;
    int64_t blocks = u.count * (u.cols / width);
    pgl_matrix u_blocks = pgl_packed(u.data, u.dtype, blocks, u.rows, width, PGL_COLUMN_MAJOR);
    pgl_matrix grams;
    pgl_matrix factors;
    pgl_matrix uf_blocks;
    pgl_matrix along;
    PGL_TRY(pgl_new_matrix(call, u.dtype, blocks, width, width, PGL_COLUMN_MAJOR, &grams));
    PGL_TRY(pgl_new_matrix(call, u.dtype, blocks, width, width, PGL_ROW_MAJOR, &factors));
    PGL_TRY(pgl_new_matrix(call, u.dtype, blocks, u.rows, width, PGL_COLUMN_MAJOR, &uf_blocks));
    PGL_TRY(pgl_new_matrix(call, u.dtype, u.count, width, vectors.cols, PGL_COLUMN_MAJOR, &along));
    PGL_TRY(pgl_blas_multiply(call, grams, pgl_adjoint(u_blocks), u_blocks, PGL_SET));
    PGL_TRY(pgl_cuda_block_factors(call, factors, grams, t->taus));
    PGL_TRY(pgl_blas_multiply(call, uf_blocks, u_blocks, factors, PGL_SET));
    pgl_matrix uf = u;
    uf.data = uf_blocks.data;
    for (int64_t first = u.cols - width; first >= 0; first -= width) {
        int64_t rows = u.rows - first;
        pgl_matrix z = pgl_rows(vectors, first, rows);
        PGL_TRY(pgl_blas_multiply(call, along,
                                  pgl_adjoint(pgl_rows(pgl_cols(u, first, width), first, rows)), z,
                                  PGL_SET));
        PGL_TRY(pgl_blas_multiply(call, z, pgl_rows(pgl_cols(uf, first, width), first, rows), along,
                                  PGL_SUBTRACT));
    }
    return PGL_OK;
}

static pgl_status by_own_kernels(pgl_call *call, pgl_matrix a, int64_t vectors, double *host) {
    int64_t count = a.count * a.cols;
    /* The flag follows the values, so that one wait brings both. */
    int64_t bytes = (count + 1) * (int64_t)sizeof *host;
    double *values = NULL;
    double *found = NULL;
    pgl_tridiagonal t;
    PGL_TRY(new_zeros(call, bytes, (void *)&values));
    PGL_TRY(pgl_host_scratch(call, bytes, 1, (void *)&found));
    PGL_TRY(new_tridiagonal(call, a, vectors > 0, &t));
    pgl_mark mark = call->arena;
    PGL_TRY(pgl_cuda_reduce(call, &t, a));
    pgl_record_step(call, PGL_STEP_OWN_EIGH);
    if (vectors == 0) {
        PGL_TRY(pgl_cuda_bisect(call, &t, values));
    } else {
        PGL_TRY(divide_and_conquer(call, &t,
                                   pgl_packed(values, PGL_F64, a.count, 1, a.cols, PGL_ROW_MAJOR),
                                   pgl_cols(a, 0, vectors), (int *)(values + count)));
        pgl_release(call, mark);
        PGL_TRY(transform_back(call, &t, block_width(a), pgl_cols(a, 0, vectors)));
    }
    PGL_TRY(pgl_cuda_download(call, found, values, bytes));
    int failed = 0;
    memcpy(&failed, found + count, sizeof failed);
    for (int64_t i = 0; i < count; i++) {
        host[i] = found[i];
        failed |= !isfinite(host[i]);
    }
    return failed ? PGL_NO_CONVERGENCE : PGL_OK;
}

pgl_status pgl_cuda_eigh(pgl_call *call, pgl_matrix a, int64_t vectors, double *host) {
    pgl_mark mark = call->arena;
    if (pgl_step_enabled(call, PGL_STEP_OWN_EIGH) && pgl_cuda_reduction_takes(call, a)) {
        pgl_status status = by_own_kernels(call, a, vectors, host);
        pgl_release(call, mark);
        if (status != PGL_DECLINED) {
            return status;
        }
    }
    for (int64_t item = 0; item < a.count; item++) {
        PGL_TRY(pgl_cuda_syevd(call, pgl_items(a, item, 1), vectors > 0, host + (item * a.cols)));
        pgl_release(call, mark);
        PGL_TRY(pgl_poll(call));
    }
    return PGL_OK;
}

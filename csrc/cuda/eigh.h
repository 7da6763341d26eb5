/* The kernels of our Hermitian eigensolver, which eigh.c puts in order. Each takes a whole stack.
 */
#ifndef PGL_CUDA_EIGH_H
#define PGL_CUDA_EIGH_H

#include "cuda/session.h"

/* q^H a q is real and tridiagonal, for q the product of the reflectors I - tau u u^H. */
typedef struct {
    int n;
    int64_t count;
    double *diagonal, *below; /* n for each matrix; the last of `below` is not set. */
    /* Optional, packed and zero at the start. Column k gets u from row k + 1 on. There may be spare
       columns, and there is a tau for each. */
    pgl_matrix reflectors;
    char *taus;
} pgl_tridiagonal;

/* Whether the reduction is quicker than cuSOLVER's. */
bool pgl_cuda_reduction_takes(const pgl_call *call, pgl_matrix a);

/* Reads the lower triangle of `a`, whose norm is near 1 or zero, and may destroy it. It declines
   before that if the device will not run enough blocks at once. */
pgl_status pgl_cuda_reduce(pgl_call *call, const pgl_tridiagonal *t, pgl_matrix a);

/* The ascending eigenvalues alone, n for each matrix. */
pgl_status pgl_cuda_bisect(pgl_call *call, const pgl_tridiagonal *t, double *values);

/* A level of divide and conquer. Each matrix is padded to `padded` rows, and torn into parts. */
typedef struct {
    int padded;
    double *values;     /* `padded` for each matrix. They ascend in a part that has been merged. */
    pgl_matrix vectors; /* Of all the parts, as a packed row-major stack. */
} pgl_parts;

enum {
    PGL_LARGEST_LEAF = 16,
    PGL_MERGE_NUMBERS = 6 /* The doubles of scratch that a merge needs for each row. */
};

/* Solves the smallest parts, and sets the flag if one does not converge. */
pgl_status pgl_cuda_solve_leaves(pgl_call *call, const pgl_tridiagonal *t, const pgl_parts *parts,
                                 int *failed);

/* Replaces the values with those of the merged pairs of parts. Each part gets a column-major matrix
   in `mixes`, whose product with its vectors is its rows of the first merged vectors. */
pgl_status pgl_cuda_merge(pgl_call *call, const pgl_tridiagonal *t, const pgl_parts *parts,
                          pgl_matrix mixes, double *scratch);

enum {
    PGL_WIDEST_REFLECTOR_BLOCK = 256
};

/* For blocks u of reflectors, whose products are I - u f u^H: the row-major f from u^H u. */
pgl_status pgl_cuda_block_factors(pgl_call *call, pgl_matrix f, pgl_matrix grams, const char *taus);

#endif

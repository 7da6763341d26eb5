/* CUDA's implementations of the entries of pgl_backend, which describes them. The kernels include
   this header, and with it every C declaration that they need, inside extern "C". */
#ifndef PGL_CUDA_PRIMITIVES_H
#define PGL_CUDA_PRIMITIVES_H

#include "core/arena.h"
#include "cuda/eigh.h"
#include "cuda/mailbox.h"
#include "cuda/session.h"

/* ---- On vendor libraries ---- */

pgl_status pgl_cuda_gemm(pgl_call *call, const pgl_gemm *gemm);
pgl_status pgl_cuda_syevd(pgl_call *call, pgl_matrix a, bool vectors, double *host);
pgl_status pgl_cuda_eigh(pgl_call *call, pgl_matrix a, int64_t vectors, double *host);
pgl_status pgl_cuda_cholesky(pgl_call *call, pgl_matrix a, pgl_matrix inverse);
pgl_status pgl_cuda_gesvd(pgl_call *call, pgl_matrix a, pgl_matrix u, pgl_matrix vh, double *host);

/* ---- On our kernels ---- */

pgl_status pgl_cuda_repack(pgl_call *call, const pgl_array *to, const pgl_array *from);
pgl_status pgl_cuda_copy(pgl_call *call, pgl_matrix to, pgl_matrix from, pgl_copy_options options);
pgl_status pgl_cuda_fill(pgl_call *call, pgl_matrix to, double value);
pgl_status pgl_cuda_fill_noise(pgl_call *call, pgl_matrix to, const double *amplitudes,
                               uint32_t seed);
pgl_status pgl_cuda_scale_values(pgl_call *call, void *values, pgl_dtype dtype, int64_t count,
                                 pgl_value_map map);

pgl_status pgl_cuda_max_abs(pgl_call *call, double *host, pgl_matrix a);
pgl_status pgl_cuda_column_norms(pgl_call *call, double *host, pgl_matrix a);
pgl_status pgl_cuda_sum_stack(pgl_call *call, pgl_matrix to, pgl_matrix parts, bool add);
pgl_status pgl_cuda_orient(pgl_call *call, pgl_matrix phases, pgl_matrix a);
pgl_status pgl_cuda_reduce_rows(pgl_call *call, pgl_matrix to, pgl_matrix a,
                                pgl_reduction reduction);
pgl_status pgl_cuda_reduce_sums(pgl_call *call, pgl_matrix to, pgl_matrix a,
                                pgl_reduction reduction);
pgl_status pgl_cuda_cut_values(pgl_call *call, pgl_matrix s, const pgl_cutoff *cutoff);

enum {
    PGL_CUDA_NARROW_WIDTH = 64,
    PGL_CUDA_CHAINS_PER_TOTAL = 256
};

bool pgl_cuda_direct_gram_takes(const pgl_call *call, pgl_matrix a);
pgl_status pgl_cuda_direct_gram(pgl_call *call, pgl_matrix g, pgl_matrix a);
pgl_status pgl_cuda_narrow_multiply(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix x);

double pgl_cuda_thin_cost(const pgl_call *call, pgl_dtype dtype, double elements, int64_t width);
pgl_status pgl_cuda_thin_multiply(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix b,
                                  bool add);

bool pgl_cuda_extension_takes(const pgl_call *call, pgl_matrix block, int64_t basis_cols);
pgl_status pgl_cuda_extend_basis(pgl_call *call, const pgl_extension *extension);

pgl_status pgl_cuda_first_order_cholesky(pgl_call *call, double *host, pgl_matrix c,
                                         pgl_matrix inverse, pgl_matrix a);

bool pgl_cuda_jacobi_takes(pgl_call *call, const pgl_small_svd *svd);
pgl_status pgl_cuda_jacobi(pgl_call *call, const pgl_small_svd *svd, pgl_svd_fault *fault);
pgl_status pgl_cuda_polar_gradient(pgl_call *call, const pgl_polar_gradient_job *job);

pgl_status pgl_cuda_csr_inspect(pgl_call *call, const pgl_csr *a, pgl_csr_report *host);
pgl_status pgl_cuda_shift_indices(pgl_call *call, pgl_indices to, pgl_indices from, int64_t count,
                                  int64_t shift);
pgl_status pgl_cuda_count_rows(pgl_call *call, pgl_indices pointers, const pgl_csr *a);
pgl_status pgl_cuda_expand_rows(pgl_call *call, pgl_indices rows, const pgl_csr *a, int64_t shift);
pgl_status pgl_cuda_csr_reorder(pgl_call *call, pgl_csr *to, const pgl_csr *from, bool transpose,
                                pgl_placer place);
pgl_status pgl_cuda_csr_drop_zeros(pgl_call *call, pgl_csr *to, const pgl_csr *from,
                                   pgl_placer place);
pgl_status pgl_cuda_csr_add(pgl_call *call, pgl_csr *c, const pgl_csr *a, const pgl_csr *b,
                            bool subtract, pgl_placer place);
pgl_status pgl_cuda_csr_render(pgl_call *call, pgl_matrix to, const pgl_csr *a, pgl_rendering what,
                               int64_t diagonal);
pgl_status pgl_cuda_csr_multiply(pgl_call *call, pgl_matrix y, const pgl_csr_product *product,
                                 pgl_matrix x);
pgl_status pgl_cuda_csr_sample(pgl_call *call, const pgl_csr *a, pgl_matrix left, pgl_matrix right);
pgl_status pgl_cuda_csr_plan(pgl_call *call, pgl_csr_plan *plan, const pgl_csr *a);
pgl_status pgl_cuda_csr_sort_sources(pgl_call *call, pgl_csr *to, const pgl_csr *from,
                                     pgl_placer place);
pgl_status pgl_cuda_spgemm_count(pgl_call *call, pgl_spgemm *product);
pgl_status pgl_cuda_spgemm_fill(pgl_call *call, const pgl_spgemm *product, const pgl_csr *c,
                                int64_t first_entry);
pgl_status pgl_cuda_csr_prune(pgl_call *call, pgl_csr *to, const pgl_csr *from, pgl_pruning rule,
                              pgl_placer place);

/* ---- Kernels that the wrappers above use ---- */

/* The norms of the columns of a - shift I, on the device. */
pgl_status pgl_cuda_shifted_norms(pgl_call *call, double *norms, pgl_matrix a, double shift);

/* Zeroes what is below the diagonal. */
pgl_status pgl_cuda_keep_upper(pgl_call *call, pgl_matrix a);

enum {
    PGL_CUDA_SMALL_CHOLESKY = 64
};

/* cholesky in one kernel, up to that size and for any strides. */
pgl_status pgl_cuda_small_cholesky(pgl_call *call, pgl_matrix a, pgl_matrix inverse);

#endif

/* The host's implementations of the entries of pgl_backend, which describes them. */
#ifndef PGL_HOST_PRIMITIVES_H
#define PGL_HOST_PRIMITIVES_H

#include "core/backend.h"

pgl_status pgl_host_repack(pgl_call *call, const pgl_array *to, const pgl_array *from);
pgl_status pgl_host_copy(pgl_call *call, pgl_matrix to, pgl_matrix from, pgl_copy_options options);
pgl_status pgl_host_fill(pgl_call *call, pgl_matrix to, double value);
pgl_status pgl_host_fill_noise(pgl_call *call, pgl_matrix to, const double *amplitudes,
                               uint32_t seed);
pgl_status pgl_host_scale_values(pgl_call *call, void *values, pgl_dtype dtype, int64_t count,
                                 pgl_value_map map);

pgl_status pgl_host_max_abs(pgl_call *call, double *host, pgl_matrix a);
pgl_status pgl_host_column_norms(pgl_call *call, double *host, pgl_matrix a);
pgl_status pgl_host_sum_stack(pgl_call *call, pgl_matrix to, pgl_matrix parts, bool add);
pgl_status pgl_host_orient(pgl_call *call, pgl_matrix phases, pgl_matrix a);
enum {
    PGL_HOST_CHAINS_PER_TOTAL = 32
};

pgl_status pgl_host_reduce_rows(pgl_call *call, pgl_matrix to, pgl_matrix a,
                                pgl_reduction reduction);
pgl_status pgl_host_cut_values(pgl_call *call, pgl_matrix s, const pgl_cutoff *cutoff);

double pgl_host_thin_cost(const pgl_call *call, pgl_dtype dtype, double elements, int64_t width);
/* Declines a product that is better left to BLAS. */
pgl_status pgl_host_thin_gemm(const pgl_call *call, const pgl_gemm *gemm);
pgl_status pgl_host_gemm(pgl_call *call, const pgl_gemm *gemm);
enum {
    PGL_HOST_NARROW_WIDTH = 4
};

pgl_status pgl_host_direct_gram(pgl_call *call, pgl_matrix g, pgl_matrix a);
pgl_status pgl_host_narrow_multiply(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix x);
pgl_status pgl_host_eigh(pgl_call *call, pgl_matrix a, int64_t vectors, double *host);
pgl_status pgl_host_cholesky(pgl_call *call, pgl_matrix a, pgl_matrix inverse);
pgl_status pgl_host_first_order_cholesky(pgl_call *call, double *host, pgl_matrix c,
                                         pgl_matrix inverse, pgl_matrix a);
pgl_status pgl_host_absorb_rows(pgl_call *call, pgl_matrix r, pgl_matrix rows);
pgl_status pgl_host_gesdd(pgl_call *call, pgl_matrix a, pgl_matrix u, pgl_matrix vh, double *host);
pgl_status pgl_host_gesvd(pgl_call *call, pgl_matrix a, pgl_matrix u, pgl_matrix vh, double *host);

pgl_status pgl_host_csr_inspect(pgl_call *call, const pgl_csr *a, pgl_csr_report *host);
pgl_status pgl_host_shift_indices(pgl_call *call, pgl_indices to, pgl_indices from, int64_t count,
                                  int64_t shift);
pgl_status pgl_host_count_rows(pgl_call *call, pgl_indices pointers, const pgl_csr *a);
pgl_status pgl_host_expand_rows(pgl_call *call, pgl_indices rows, const pgl_csr *a, int64_t shift);
pgl_status pgl_host_csr_reorder(pgl_call *call, pgl_csr *to, const pgl_csr *from, bool transpose,
                                pgl_placer place);
pgl_status pgl_host_csr_drop_zeros(pgl_call *call, pgl_csr *to, const pgl_csr *from,
                                   pgl_placer place);
pgl_status pgl_host_csr_add(pgl_call *call, pgl_csr *c, const pgl_csr *a, const pgl_csr *b,
                            bool subtract, pgl_placer place);
pgl_status pgl_host_csr_render(pgl_call *call, pgl_matrix to, const pgl_csr *a, pgl_rendering what,
                               int64_t diagonal);
pgl_status pgl_host_csr_multiply(pgl_call *call, pgl_matrix y, const pgl_csr_product *product,
                                 pgl_matrix x);
pgl_status pgl_host_csr_sample(pgl_call *call, const pgl_csr *a, pgl_matrix left, pgl_matrix right);
pgl_status pgl_host_spgemm_count(pgl_call *call, pgl_spgemm *product);
pgl_status pgl_host_spgemm_fill(pgl_call *call, const pgl_spgemm *product, const pgl_csr *c,
                                int64_t first_entry);
pgl_status pgl_host_csr_prune(pgl_call *call, pgl_csr *to, const pgl_csr *from, pgl_pruning rule,
                              pgl_placer place);

#endif

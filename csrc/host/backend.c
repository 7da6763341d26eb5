#include <string.h>

#include "core/arena.h"
#include "host/host.h"
#include "host/primitives.h"

static pgl_status do_nothing(pgl_call *call) {
    return PGL_OK;
}

static void end(pgl_call *call) {}

static pgl_status move_bytes(pgl_call *call, void *to, const void *from, int64_t bytes) {
    memcpy(to, from, (size_t)bytes);
    return PGL_OK;
}

static pgl_status set_bytes(pgl_call *call, void *to, int value, int64_t bytes) {
    memset(to, value, (size_t)bytes);
    return PGL_OK;
}

/* Without vectors gesvd is quick at any size and condition, unless the matrix is tall. */
static bool gesvd_takes(pgl_matrix a, bool values_alone) {
    if (values_alone && !pgl_is_single(a.dtype) && a.rows < 4 * (int64_t)a.cols) {
        return true;
    }
    /* A stack shares the fixed costs of the Gram route, which single precision keeps short. */
    if (pgl_is_single(a.dtype) && a.count >= 4) {
        return false;
    }
    return a.cols <= (a.dtype == PGL_F64 ? 20 : 12) && a.rows <= 4 * a.cols;
}

const pgl_backend pgl_host_backend = {
    .panel_bytes = 8 * PGL_MIB,
    .stack_bytes = 4 * PGL_MIB,
    .flops_per_byte = 6,
    .flops_per_step = 5e4,
    .flops_per_sparse_byte = 1.2,
    .thin_cost = pgl_host_thin_cost,
    .begin = do_nothing,
    .end = end,
    .wait = do_nothing,
    .upload = move_bytes,
    .download = move_bytes,
    .set_bytes = set_bytes,
    .landing = pgl_scratch,
    .repack = pgl_host_repack,
    .copy = pgl_host_copy,
    .fill = pgl_host_fill,
    .fill_noise = pgl_host_fill_noise,
    .scale_values = pgl_host_scale_values,
    .max_abs = pgl_host_max_abs,
    .column_norms = pgl_host_column_norms,
    .sum_stack = pgl_host_sum_stack,
    .orient = pgl_host_orient,
    .chains_per_total = PGL_HOST_CHAINS_PER_TOTAL,
    .reduce_rows = pgl_host_reduce_rows,
    .cut_values = pgl_host_cut_values,
    .gemm = pgl_host_gemm,
    .direct_gram_takes = pgl_is_narrow,
    .direct_gram = pgl_host_direct_gram,
    .narrow_width = PGL_HOST_NARROW_WIDTH,
    .narrow_multiply = pgl_host_narrow_multiply,
    .eigh = pgl_host_eigh,
    .cholesky = pgl_host_cholesky,
    .first_order_cholesky = pgl_host_first_order_cholesky,
    .gesvd = pgl_host_gesvd,
    .gesdd = pgl_host_gesdd,
    .absorb_rows = pgl_host_absorb_rows,
    .gesvd_takes = gesvd_takes,
    .csr_inspect = pgl_host_csr_inspect,
    .shift_indices = pgl_host_shift_indices,
    .csr_reorder = pgl_host_csr_reorder,
    .count_rows = pgl_host_count_rows,
    .expand_rows = pgl_host_expand_rows,
    .csr_drop_zeros = pgl_host_csr_drop_zeros,
    .csr_add = pgl_host_csr_add,
    .csr_render = pgl_host_csr_render,
    .csr_multiply = pgl_host_csr_multiply,
    .csr_sample = pgl_host_csr_sample,
    .spgemm_count = pgl_host_spgemm_count,
    .spgemm_fill = pgl_host_spgemm_fill,
    .csr_prune = pgl_host_csr_prune,
};

#include "dense/vectors.h"

#include "core/arena.h"
#include "core/backend.h"

static int64_t bytes_of(pgl_matrix a) {
    return pgl_elements(a) * pgl_dtype_size(a.dtype);
}

static bool is_packed(pgl_matrix row) {
    return (row.cols == 1 || row.col_stride == 1) && (row.count == 1 || row.step == row.cols);
}

/* The buffer stays in the arena until the caller's own release: it is small, and taking it again
   for every step would cost more than keeping it. */
static pgl_status upload_row(pgl_call *call, const double *host, int64_t count, int64_t length,
                             pgl_matrix *row) {
    PGL_TRY(pgl_new_matrix(call, PGL_F64, count, 1, length, PGL_ROW_MAJOR, row));
    return call->backend->upload(call, row->data, host, bytes_of(*row));
}

pgl_status pgl_new_column_values(pgl_call *call, pgl_matrix a, double **host) {
    return pgl_host_scratch(call, pgl_times(a.count, a.cols), sizeof **host, (void *)host);
}

pgl_status pgl_fetch_row(pgl_call *call, double *host, pgl_matrix row) {
    pgl_matrix packed = row;
    if (row.dtype != PGL_F64 || !is_packed(row)) {
        PGL_TRY(pgl_new_matrix(call, PGL_F64, row.count, 1, row.cols, PGL_ROW_MAJOR, &packed));
        PGL_TRY(pgl_copy(call, packed, row));
    }
    return call->backend->download(call, host, packed.data, bytes_of(packed));
}

pgl_status pgl_store_row(pgl_call *call, pgl_matrix row, const double *host, bool add) {
    if (row.dtype == PGL_F64 && is_packed(row) && !add) {
        return call->backend->upload(call, row.data, host, bytes_of(row));
    }
    if (row.dtype == PGL_F32 && is_packed(row) && !add) {
        float *rounded = NULL;
        PGL_TRY(pgl_host_scratch(call, pgl_elements(row), sizeof *rounded, (void *)&rounded));
        for (int64_t i = 0; i < pgl_elements(row); i++) {
            rounded[i] = (float)host[i];
        }
        return call->backend->upload(call, row.data, rounded, bytes_of(row));
    }
    pgl_matrix packed;
    PGL_TRY(upload_row(call, host, row.count, row.cols, &packed));
    return call->backend->copy(call, row, packed, (pgl_copy_options){.add = add});
}

pgl_status pgl_scale_columns(pgl_call *call, pgl_matrix to, pgl_matrix from, const double *host) {
    pgl_matrix factors;
    PGL_TRY(upload_row(call, host, to.count, to.cols, &factors));
    return call->backend->copy(call, to, from, (pgl_copy_options){.factors = &factors});
}

pgl_status pgl_scale_rows(pgl_call *call, pgl_matrix to, pgl_matrix from, const double *host) {
    return pgl_scale_columns(call, pgl_transpose(to), pgl_transpose(from), host);
}

pgl_status pgl_scale_matrices(pgl_call *call, pgl_matrix to, pgl_matrix from, const double *host) {
    pgl_matrix factors;
    PGL_TRY(upload_row(call, host, to.count, 1, &factors));
    factors.cols = to.cols;
    factors.col_stride = 0;
    return call->backend->copy(call, to, from, (pgl_copy_options){.factors = &factors});
}

pgl_status pgl_new_factor(pgl_call *call, double factor, pgl_matrix *factors) {
    PGL_TRY(upload_row(call, &factor, 1, 1, factors));
    factors->step = factors->col_stride = 0;
    return PGL_OK;
}

pgl_status pgl_negate(pgl_call *call, pgl_matrix a) {
    pgl_matrix factors;
    PGL_TRY(pgl_new_factor(call, -1, &factors));
    return call->backend->copy(call, a, a, (pgl_copy_options){.factors = &factors});
}

pgl_status pgl_fill_noise(pgl_call *call, pgl_matrix to, const double *host, uint32_t seed) {
    pgl_matrix amplitudes;
    PGL_TRY(upload_row(call, host, to.count, to.cols, &amplitudes));
    return call->backend->fill_noise(call, to, (const double *)amplitudes.data, seed);
}

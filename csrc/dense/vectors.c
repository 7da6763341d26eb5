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

pgl_status pgl_new_row_to_fetch(pgl_call *call, pgl_matrix a, pgl_matrix *row) {
    *row = pgl_packed(NULL, PGL_F64, a.count, 1, a.cols, PGL_ROW_MAJOR);
    return call->backend->landing(call, pgl_elements(*row), sizeof(double), (void *)&row->data);
}

pgl_status pgl_fetch_row(pgl_call *call, double *host, pgl_matrix row) {
    pgl_matrix packed = row;
    if (row.dtype != PGL_F64 || !is_packed(row)) {
        PGL_TRY(pgl_new_row_to_fetch(call, row, &packed));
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

static pgl_status scale(pgl_call *call, pgl_matrix to, pgl_matrix from, const double *host,
                        int64_t per_matrix, int64_t per_column, bool add) {
    pgl_matrix factors = pgl_packed((void *)host, PGL_F64, to.count, 1, to.cols, PGL_ROW_MAJOR);
    factors.step = per_matrix;
    factors.col_stride = per_column;
    pgl_copy_options options = {
        .factors = &factors, .host_factors = pgl_max(to.count * per_matrix, 1), .add = add};
    return pgl_elements(to) > 0 ? call->backend->copy(call, to, from, options) : PGL_OK;
}

pgl_status pgl_scale_columns(pgl_call *call, pgl_matrix to, pgl_matrix from, const double *host) {
    return scale(call, to, from, host, to.cols, 1, false);
}

pgl_status pgl_scale_rows(pgl_call *call, pgl_matrix to, pgl_matrix from, const double *host) {
    return pgl_scale_columns(call, pgl_transpose(to), pgl_transpose(from), host);
}

pgl_status pgl_scale_matrices(pgl_call *call, pgl_matrix to, pgl_matrix from, const double *host) {
    return scale(call, to, from, host, 1, 0, false);
}

pgl_status pgl_new_factor(pgl_call *call, double factor, pgl_matrix *factors) {
    PGL_TRY(upload_row(call, &factor, 1, 1, factors));
    factors->step = factors->col_stride = 0;
    return PGL_OK;
}

pgl_status pgl_add_multiple(pgl_call *call, pgl_matrix to, pgl_matrix from, double factor) {
    return scale(call, to, from, &factor, 0, 0, true);
}

pgl_status pgl_add_scaled_columns(pgl_call *call, pgl_matrix to, pgl_matrix from,
                                  const double *host) {
    return scale(call, to, from, host, to.cols, 1, true);
}

pgl_status pgl_negate(pgl_call *call, pgl_matrix a) {
    return scale(call, a, a, (const double[]){-1}, 0, 0, false);
}

pgl_status pgl_fill_noise(pgl_call *call, pgl_matrix to, const double *host, uint32_t seed) {
    pgl_matrix amplitudes;
    PGL_TRY(upload_row(call, host, to.count, to.cols, &amplitudes));
    return call->backend->fill_noise(call, to, (const double *)amplitudes.data, seed);
}

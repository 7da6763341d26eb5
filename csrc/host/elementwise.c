#include <string.h>

#include "host/access.h"
#include "host/primitives.h"

/* Tiles keep both operands in cache when their layouts differ. */
#define TILE 64

static void repack_axis(const pgl_array *to, const pgl_array *from, int axis, char *target,
                        const char *source) {
    if (axis < to->ndim - 1) {
        for (int64_t i = 0; i < to->shape[axis]; i++) {
            repack_axis(to, from, axis + 1, target + (i * to->strides[axis]),
                        source + (i * from->strides[axis]));
        }
        return;
    }
    bool conj = to->conj != from->conj;
    for (int64_t i = 0; i < to->shape[axis]; i++) {
        pgl_raw raw = {{0}};
        memcpy(&raw, source + (i * from->strides[axis]), (size_t)pgl_dtype_size(from->dtype));
        if (to->dtype != from->dtype || conj) {
            pgl_convert(&raw, to->dtype, from->dtype, conj);
        }
        memcpy(target + (i * to->strides[axis]), &raw, (size_t)pgl_dtype_size(to->dtype));
    }
}

pgl_status pgl_host_repack(pgl_call *call, const pgl_array *to, const pgl_array *from) {
    int64_t size = pgl_array_size(to);
    if (size == 0) {
        return PGL_OK;
    }
    if (to->dtype == from->dtype && to->conj == from->conj && pgl_is_packed(to) &&
        pgl_is_packed(from)) {
        memcpy(to->data, from->data, (size_t)(size * pgl_dtype_size(to->dtype)));
    } else {
        repack_axis(to, from, 0, to->data, from->data);
    }
    return PGL_OK;
}

/* A run of elements along the axis on which `to` is densest. */
typedef struct {
    int64_t item, row, col;
    int64_t length;
    bool along_row;
} element_run;

PGL_SPECIALISED void copy_run(pgl_dtype to_type, pgl_dtype from_type, const pgl_matrix *to,
                              const pgl_matrix *from, const pgl_copy_options *options,
                              element_run run) {
    const pgl_matrix *factors = options->factors;
    for (int64_t i = 0; i < run.length; i++) {
        int64_t row = run.along_row ? run.row : run.row + i;
        int64_t col = run.along_row ? run.col + i : run.col;
        int64_t source = options->order ? options->order[(run.item * to->cols) + col] : col;
        pgl_number value = pgl_get(from_type, from, run.item, row, source);
        if (factors) {
            pgl_number factor = factors->dtype == PGL_F64
                                    ? pgl_get(PGL_F64, factors, run.item, 0, col)
                                    : pgl_get(PGL_C128, factors, run.item, 0, col);
            bool zero = factor.re == 0 && factor.im == 0;
            value = zero ? factor : pgl_product_of(to_type, value, factor);
        }
        if (options->shifts) {
            value = pgl_sum_of(value, pgl_load(to_type, options->shifts, col));
        }
        if (options->add) {
            value = pgl_sum_of(value, pgl_get(to_type, to, run.item, row, col));
        }
        pgl_set(to_type, to, run.item, row, col, value);
    }
}

PGL_SPECIALISED void copy_tiles(pgl_dtype to_type, pgl_dtype from_type, pgl_matrix to,
                                pgl_matrix from, pgl_copy_options options) {
    bool along_row = pgl_order_of(to) == PGL_ROW_MAJOR;
    int64_t inner = along_row ? to.cols : to.rows;
    int64_t outer = along_row ? to.rows : to.cols;
    int64_t tile = pgl_order_of(from) == pgl_order_of(to) ? inner : TILE;
    for (int64_t item = 0; item < to.count; item++) {
        for (int64_t start = 0; start < inner; start += tile) {
            for (int64_t line = 0; line < outer; line++) {
                element_run run = {item, along_row ? line : start, along_row ? start : line,
                                   pgl_min(tile, inner - start), along_row};
                copy_run(to_type, from_type, &to, &from, &options, run);
            }
        }
    }
}

PGL_SPECIALISED void copy_from(pgl_dtype from_type, pgl_matrix to, pgl_matrix from,
                               pgl_copy_options options) {
    if (options.factors || options.shifts || options.order || options.add) {
        PGL_FOR_TYPE(to.dtype, copy_tiles, from_type, to, from, options);
    } else {
        PGL_FOR_TYPE(to.dtype, copy_tiles, from_type, to, from, (pgl_copy_options){0});
    }
}

pgl_status pgl_host_copy(pgl_call *call, pgl_matrix to, pgl_matrix from, pgl_copy_options options) {
    PGL_FOR_TYPE(from.dtype, copy_from, to, from, options);
    return PGL_OK;
}

pgl_status pgl_host_fill(pgl_call *call, pgl_matrix to, double value) {
    pgl_matrix constant = to;
    constant.data = (char *)&value;
    constant.dtype = PGL_F64;
    constant.conj = false;
    constant.row_stride = constant.col_stride = constant.step = 0;
    return pgl_host_copy(call, to, constant, (pgl_copy_options){0});
}

pgl_status pgl_host_fill_noise(pgl_call *call, pgl_matrix to, const double *amplitudes,
                               uint32_t seed) {
    for (int64_t item = 0; item < to.count; item++) {
        for (int32_t row = 0; row < to.rows; row++) {
            for (int32_t col = 0; col < to.cols; col++) {
                double amplitude = amplitudes[(item * to.cols) + col];
                if (amplitude != 0) {
                    pgl_number noise = {amplitude * pgl_noise(seed, row, col), 0};
                    pgl_set(to.dtype, &to, item, row, col, noise);
                }
            }
        }
    }
    return PGL_OK;
}

pgl_status pgl_host_scale_values(pgl_call *call, void *values, pgl_dtype dtype, int64_t count,
                                 pgl_value_map map) {
    for (int64_t i = 0; i < count; i++) {
        pgl_store(dtype, values, i, pgl_scaled(pgl_load(dtype, values, i), map));
    }
    return PGL_OK;
}

#include <string.h>

#include "host/access.h"
#include "host/primitives.h"

/* Tiles keep both operands in cache when their layouts differ. */
#define TILE 64
#define SHORT_RUN 16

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

typedef struct {
    int64_t item, row, col;
    int64_t length;
    bool along_row;
} element_run;

PGL_SPECIALISED pgl_number factor_for(const pgl_matrix *factors, int64_t item, int64_t col) {
    return factors->dtype == PGL_F64 ? pgl_get(PGL_F64, factors, item, 0, col)
                                     : pgl_get(PGL_C128, factors, item, 0, col);
}

PGL_SPECIALISED bool is_zero(pgl_number value) {
    return value.re == 0 && value.im == 0;
}

PGL_SPECIALISED void copy_any_run(pgl_dtype to_type, pgl_dtype from_type, const pgl_matrix *to,
                                  const pgl_matrix *from, const pgl_copy_options *options,
                                  element_run run) {
    for (int64_t i = 0; i < run.length; i++) {
        int64_t row = run.along_row ? run.row : run.row + i;
        int64_t col = run.along_row ? run.col + i : run.col;
        int64_t source = options->order ? options->order[(run.item * to->cols) + col] : col;
        pgl_number value = pgl_get(from_type, from, run.item, row, source);
        if (options->factors) {
            pgl_number factor = factor_for(options->factors, run.item, col);
            value = is_zero(factor) ? factor : pgl_product_of(to_type, value, factor);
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

/* The usual run, with one real factor. If it is packed, its loop can take a vector at a time. */
typedef struct {
    void *to;
    const void *from;
    int64_t length;
    bool add;
    pgl_number factors; /* For each of the two parts, so that they can conjugate too. */
} plain_run;

PGL_SPECIALISED void copy_plain_run(pgl_dtype to_type, pgl_dtype from_type, plain_run run,
                                    int64_t to_stride, int64_t from_stride) {
#ifndef __clang__ /* Which does not know this pragma. */
#pragma GCC ivdep
#endif
    for (int64_t i = 0; i < run.length; i++) {
        pgl_number value = pgl_load(from_type, run.from, i * from_stride);
        value = (pgl_number){value.re * run.factors.re, value.im * run.factors.im};
        if (run.add) {
            pgl_accumulate(to_type, run.to, i * to_stride, value);
        } else {
            pgl_store(to_type, run.to, i * to_stride, value);
        }
    }
}

PGL_SPECIALISED void copy_run(pgl_dtype to_type, pgl_dtype from_type, const pgl_matrix *to,
                              const pgl_matrix *from, const pgl_copy_options *options,
                              element_run run) {
    const pgl_matrix *factors = options->factors;
    pgl_number factor = factors ? factor_for(factors, run.item, run.col) : (pgl_number){1, 0};
    bool varies = run.along_row && (options->order || (factors && factors->col_stride != 0));
    if (varies || options->shifts || factor.re == 0 || factor.im != 0) {
        copy_any_run(to_type, from_type, to, from, options, run);
        return;
    }
    int64_t source = options->order ? options->order[(run.item * to->cols) + run.col] : run.col;
    plain_run plain = {
        to->data + (pgl_offset(to, run.item, run.row, run.col) * pgl_dtype_size(to_type)),
        from->data + (pgl_offset(from, run.item, run.row, source) * pgl_dtype_size(from_type)),
        run.length,
        options->add,
        {factor.re, to->conj == from->conj ? factor.re : -factor.re}};
    int64_t to_stride = run.along_row ? to->col_stride : to->row_stride;
    int64_t from_stride = run.along_row ? from->col_stride : from->row_stride;
    if (to_stride == 1 && from_stride == 1) {
        copy_plain_run(to_type, from_type, plain, 1, 1);
    } else {
        copy_plain_run(to_type, from_type, plain, to_stride, from_stride);
    }
}

/* Runs go along the axis on which `to` is densest, unless that is too short to pay for them. */
static bool runs_along_rows(pgl_matrix to) {
    bool by_rows = pgl_order_of(to) == PGL_ROW_MAJOR;
    int64_t length = by_rows ? to.cols : to.rows;
    return by_rows != (length <= SHORT_RUN && (by_rows ? to.rows : to.cols) > 2 * length);
}

PGL_SPECIALISED void copy_tiles(pgl_dtype to_type, pgl_dtype from_type, pgl_matrix to,
                                pgl_matrix from, pgl_copy_options options) {
    bool columns_are_alike = !options.factors && !options.shifts && !options.order;
    if (columns_are_alike && pgl_has_packed_rows(to) && pgl_has_packed_rows(from) &&
        (int64_t)to.rows * to.cols <= INT32_MAX) {
        to.cols = from.cols = to.rows * to.cols;
        to.rows = from.rows = 1;
        to.col_stride = from.col_stride = 1;
    }
    bool along_row = runs_along_rows(to);
    pgl_order order = along_row ? PGL_ROW_MAJOR : PGL_COLUMN_MAJOR;
    int64_t inner = along_row ? to.cols : to.rows;
    int64_t outer = along_row ? to.rows : to.cols;
    int64_t tile = pgl_order_of(from) == order && pgl_order_of(to) == order ? inner : TILE;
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
    PGL_FOR_TYPE(to.dtype, copy_tiles, from_type, to, from, options);
}

PGL_VECTORISED void copy_stack(pgl_matrix to, pgl_matrix from, pgl_copy_options options) {
    PGL_FOR_TYPE(from.dtype, copy_from, to, from, options);
}

pgl_status pgl_host_copy(pgl_call *call, pgl_matrix to, pgl_matrix from, pgl_copy_options options) {
    copy_stack(to, from, options);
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

/* Products of a CSR matrix with dense operands. */
#include <string.h>

#include "host/access.h"
#include "host/primitives.h"

/* The products check what they read, and return false if it is wrong. */
PGL_SPECIALISED bool times_vector(pgl_dtype dtype, pgl_dtype type, void *restrict y, pgl_csr a,
                                  const void *restrict x) {
    for (int64_t row = 0, entry = 0; row < a.rows; row++) {
        int64_t end = pgl_load_index(type, a.pointers, row + 1);
        if (end < entry || end > a.nnz) {
            return false;
        }
        pgl_number sum = {0, 0};
        for (; entry < end; entry++) {
            int64_t col = pgl_load_index(type, a.indices, entry);
            if ((uint64_t)col >= (uint64_t)a.cols) {
                return false;
            }
            sum = pgl_sum_of(sum, pgl_product_of(dtype, pgl_load(dtype, a.values, entry),
                                                 pgl_load(dtype, x, col)));
        }
        pgl_store(dtype, y, row, sum);
    }
    return true;
}

PGL_SPECIALISED void add_multiple(pgl_dtype dtype, void *restrict y, int64_t target,
                                  pgl_number value, const void *restrict x, int64_t source,
                                  int64_t width) {
    for (int64_t i = 0; i < width; i++) {
        if (dtype == PGL_F32) {
            /* Converting each number to double and back would take most of the time. */
            ((float *)y)[target + i] += (float)value.re * ((const float *)x)[source + i];
        } else {
            pgl_accumulate(dtype, y, target + i,
                           pgl_product_of(dtype, value, pgl_load(dtype, x, source + i)));
        }
    }
}

/* Adds a multiple of a row of x to a row of y, for each entry. */
PGL_SPECIALISED bool add_rows(pgl_dtype dtype, pgl_dtype type, void *restrict y, pgl_csr a,
                              bool transpose, const void *restrict x, int64_t width) {
    for (int64_t row = 0, entry = 0; row < a.rows; row++) {
        int64_t end = pgl_load_index(type, a.pointers, row + 1);
        if (end < entry || end > a.nnz) {
            return false;
        }
        for (; entry < end; entry++) {
            int64_t col = pgl_load_index(type, a.indices, entry);
            if ((uint64_t)col >= (uint64_t)a.cols) {
                return false;
            }
            add_multiple(dtype, y, (transpose ? col : row) * width,
                         pgl_load(dtype, a.values, entry), x, (transpose ? row : col) * width,
                         width);
        }
    }
    return true;
}

PGL_SPECIALISED bool times_dense(pgl_dtype dtype, pgl_dtype type, pgl_matrix y, pgl_csr a,
                                 bool transpose, pgl_matrix x) {
    if (pgl_load_index(type, a.pointers, 0) != 0 ||
        pgl_load_index(type, a.pointers, a.rows) != a.nnz) {
        return false;
    }
    if (x.cols == 1 && !transpose) {
        return times_vector(dtype, type, y.data, a, x.data);
    }
    memset(y.data, 0, (size_t)(pgl_elements(y) * pgl_dtype_size(dtype)));
    return x.cols == 1 ? add_rows(dtype, type, y.data, a, true, x.data, 1)
                       : add_rows(dtype, type, y.data, a, transpose, x.data, x.cols);
}

pgl_status pgl_host_csr_multiply(pgl_call *call, pgl_matrix y, const pgl_csr_product *product,
                                 pgl_matrix x) {
    pgl_csr a = product->a;
    bool sound = a.index_type == PGL_I32
                     ? PGL_FOR_TYPE(a.dtype, times_dense, PGL_I32, y, a, product->transpose, x)
                     : PGL_FOR_TYPE(a.dtype, times_dense, PGL_I64, y, a, product->transpose, x);
    return sound ? PGL_OK : PGL_BAD_VALUE;
}

PGL_SPECIALISED void sample(pgl_dtype dtype, const pgl_csr *a, pgl_matrix left, pgl_matrix right) {
    int64_t width = left.cols;
    for (int64_t row = 0, entry = 0; row < a->rows; row++) {
        for (int64_t end = pgl_load_index(a->index_type, a->pointers, row + 1); entry < end;
             entry++) {
            int64_t col = pgl_load_index(a->index_type, a->indices, entry);
            pgl_number sum = {0, 0};
            for (int64_t i = 0; i < width; i++) {
                sum = pgl_sum_of(
                    sum, pgl_product_of(dtype, pgl_load(dtype, left.data, (row * width) + i),
                                        pgl_load(dtype, right.data, (col * width) + i)));
            }
            pgl_store(dtype, a->values, entry, sum);
        }
    }
}

pgl_status pgl_host_csr_sample(pgl_call *call, const pgl_csr *a, pgl_matrix left,
                               pgl_matrix right) {
    PGL_FOR_TYPE(a->dtype, sample, a, left, right);
    return PGL_OK;
}

/* Products of a CSR matrix with dense operands. */
#include <string.h>

#include "host/access.h"
#include "host/primitives.h"

/* So many bytes of a row of y are summed in registers. */
#define WIDEST_BAND 128

typedef union {
    pgl_doubles vectors[WIDEST_BAND / PGL_VECTOR_BYTES];
    float f32[WIDEST_BAND / sizeof(float)];
    double f64[WIDEST_BAND / sizeof(double)];
} band;

PGL_SPECIALISED void clear(band *sums, int64_t bytes) {
    for (int64_t i = 0; i < bytes / PGL_VECTOR_BYTES; i++) {
        sums->vectors[i] = (pgl_doubles){0};
    }
    memset(sums, 0, (size_t)(bytes % PGL_VECTOR_BYTES));
}

/* `bytes` is a power of two. */
PGL_SPECIALISED void store(void *to, const band *sums, int64_t bytes) {
    for (int64_t i = 0; i < bytes / PGL_VECTOR_BYTES; i++) {
        ((pgl_doubles *)to)[i] = sums->vectors[i];
    }
    memcpy(to, sums, (size_t)(bytes % PGL_VECTOR_BYTES));
}

/* Rows are walked once for each band, so many at a time that they stay in the cache. */
#define ROWS_AT_ONCE 64

typedef enum {
    SUM_IN_BAND,
    SCATTER
} method;

/* The part of a product that one walk does. The matrices are packed, so x's pitch is y's. */
typedef struct {
    void *y;
    const void *x;
    int64_t pitch;
    pgl_row_range rows;
} tile;

PGL_SPECIALISED void add_multiple(pgl_dtype dtype, void *restrict y, int64_t target,
                                  pgl_number value, const void *restrict x, int64_t source,
                                  int64_t width) {
    int64_t lanes = PGL_VECTOR_BYTES / pgl_dtype_size(dtype);
    int64_t i = 0;
    for (; !pgl_is_complex(dtype) && i + lanes <= width; i += lanes) {
        if (dtype == PGL_F32) {
            *(pgl_floats *)((float *)y + target + i) +=
                (float)value.re * *(const pgl_floats *)((const float *)x + source + i);
        } else {
            *(pgl_doubles *)((double *)y + target + i) +=
                value.re * *(const pgl_doubles *)((const double *)x + source + i);
        }
    }
    for (; i < width; i++) {
        if (dtype == PGL_F32) {
            /* Converting each number to double and back would take most of the time. */
            ((float *)y)[target + i] += (float)value.re * ((const float *)x)[source + i];
        } else {
            pgl_accumulate(dtype, y, target + i,
                           pgl_product_of(dtype, value, pgl_load(dtype, x, source + i)));
        }
    }
}

/* Returns false if an index is wrong. The pointers have been checked. */
PGL_SPECIALISED bool walk(pgl_dtype dtype, pgl_dtype type, method how, int64_t width, pgl_csr a,
                          tile part) {
    int64_t size = pgl_dtype_size(dtype);
    int64_t entry = pgl_load_index(type, a.pointers, part.rows.first);
    for (int64_t row = part.rows.first; row < part.rows.end; row++) {
        band sums;
        clear(&sums, how == SUM_IN_BAND ? width * size : 0);
        for (int64_t end = pgl_load_index(type, a.pointers, row + 1); entry < end; entry++) {
            int64_t col = pgl_load_index(type, a.indices, entry);
            if (__builtin_expect((uint64_t)col >= (uint64_t)a.cols, 0)) {
                return false;
            }
            pgl_number value = pgl_load(dtype, a.values, entry);
            if (how == SUM_IN_BAND) {
                add_multiple(dtype, &sums, 0, value, part.x, col * part.pitch, width);
            } else {
                add_multiple(dtype, part.y, col * part.pitch, value, part.x, row * part.pitch,
                             width);
            }
        }
        if (how == SUM_IN_BAND) {
            store((char *)part.y + (row * part.pitch * size), &sums, width * size);
        }
    }
    return true;
}

PGL_SPECIALISED bool walk_band(pgl_dtype dtype, pgl_dtype type, method how, int64_t bytes,
                               pgl_csr a, tile part) {
    int64_t width = bytes / pgl_dtype_size(dtype);
    return how == SCATTER ? walk(dtype, type, SCATTER, width, a, part)
                          : walk(dtype, type, SUM_IN_BAND, width, a, part);
}

/* Each width of a band gets a loop of its own. Only rows that are scattered have other widths. */
PGL_SPECIALISED bool walk_tile(pgl_dtype dtype, pgl_dtype type, method how, int64_t bytes,
                               pgl_csr a, tile part) {
    if (part.pitch == 1) {
        part.pitch = 1; /* As a constant, which saves a product for each entry. */
        return walk(dtype, type, SCATTER, 1, a, part);
    }
    switch (bytes) {
    case WIDEST_BAND:
        return walk_band(dtype, type, how, WIDEST_BAND, a, part);
    case 64:
        return walk_band(dtype, type, how, 64, a, part);
    case 32:
        return walk_band(dtype, type, how, 32, a, part);
    case 16:
        return walk_band(dtype, type, how, 16, a, part);
    case 8:
        return walk_band(dtype, type, how, 8, a, part);
    case 4:
        return walk_band(dtype, type, how, 4, a, part);
    default:
        return walk_band(dtype, type, SCATTER, bytes, a, part);
    }
}

PGL_VECTORISED bool multiply_tile(method how, int64_t bytes, const pgl_csr *a, const tile *part) {
    return a->index_type == PGL_I32
               ? PGL_FOR_TYPE(a->dtype, walk_tile, PGL_I32, how, bytes, *a, *part)
               : PGL_FOR_TYPE(a->dtype, walk_tile, PGL_I64, how, bytes, *a, *part);
}

PGL_SPECIALISED bool pointers_rise(pgl_dtype type, pgl_csr a) {
    int falls = 0;
    for (int64_t row = 0; row < a.rows; row++) {
        falls |= pgl_load_index(type, a.pointers, row) > pgl_load_index(type, a.pointers, row + 1);
    }
    return !falls && pgl_load_index(type, a.pointers, 0) == 0 &&
           pgl_load_index(type, a.pointers, a.rows) == a.nnz;
}

PGL_VECTORISED bool has_sound_pointers(const pgl_csr *a) {
    return a->index_type == PGL_I32 ? pointers_rise(PGL_I32, *a) : pointers_rise(PGL_I64, *a);
}

/* Adds one entry's term or the sum of two, which halves the chain of additions that wait for each
   other. Returns false if an index is wrong. */
PGL_SPECIALISED bool add_terms(pgl_dtype dtype, pgl_dtype type, bool checked, const pgl_csr *a,
                               const void *x, int64_t first, int count, pgl_number *sum) {
    pgl_number terms[2];
    for (int i = 0; i < count; i++) {
        int64_t col = pgl_load_index(type, a->indices, first + i);
        if (!checked && __builtin_expect((uint64_t)col >= (uint64_t)a->cols, 0)) {
            return false;
        }
        pgl_number value = pgl_load(dtype, a->values, first + i);
        pgl_number element = pgl_load(dtype, x, col);
        terms[i] = dtype == PGL_F32 ? (pgl_number){(float)value.re * (float)element.re, 0}
                                    : pgl_product_of(dtype, value, element);
    }
    *sum = pgl_sum_of(*sum, count == 2 ? pgl_sum_of(terms[0], terms[1]) : terms[0]);
    return true;
}

/* y = a x for a vector, summed in double precision. */
PGL_SPECIALISED bool sum_rows(pgl_dtype dtype, pgl_dtype type, bool checked, pgl_csr a, void *y,
                              const void *x) {
    int64_t entry = pgl_load_index(type, a.pointers, 0);
    for (int64_t row = 0; row < a.rows; row++) {
        int64_t end = pgl_load_index(type, a.pointers, row + 1);
        pgl_number sum = {0, 0};
        int64_t odd = (end - entry) & 1;
        if (odd && !add_terms(dtype, type, checked, &a, x, entry, 1, &sum)) {
            return false;
        }
        for (entry += odd; entry < end; entry += 2) {
            if (!add_terms(dtype, type, checked, &a, x, entry, 2, &sum)) {
                return false;
            }
        }
        entry = end;
        pgl_store(dtype, y, row, sum);
    }
    return true;
}

PGL_SPECIALISED bool sum_rows_of(pgl_dtype type, const pgl_csr_product *product, void *y,
                                 const void *x) {
    pgl_csr a = product->a;
    return product->checked ? PGL_FOR_TYPE(a.dtype, sum_rows, type, true, a, y, x)
                            : PGL_FOR_TYPE(a.dtype, sum_rows, type, false, a, y, x);
}

static bool multiply_vector(const pgl_csr_product *product, void *y, const void *x) {
    return product->a.index_type == PGL_I32 ? sum_rows_of(PGL_I32, product, y, x)
                                            : sum_rows_of(PGL_I64, product, y, x);
}

/* Bands are powers of two. The last may overlap the one before it, which saves further walks. */
static bool gather_rows(const pgl_csr *a, pgl_matrix y, pgl_matrix x, pgl_row_range rows) {
    int64_t row_bytes = x.cols * pgl_dtype_size(a->dtype);
    for (int64_t done = 0, bytes = WIDEST_BAND; done < row_bytes; done += bytes) {
        while (bytes > row_bytes || bytes / 2 >= row_bytes - done) {
            bytes /= 2;
        }
        int64_t start = pgl_min(done, row_bytes - bytes);
        tile part = {y.data + start, x.data + start, x.cols, rows};
        if (!multiply_tile(SUM_IN_BAND, bytes, a, &part)) {
            return false;
        }
    }
    return true;
}

pgl_status pgl_host_csr_multiply(pgl_call *call, pgl_matrix y, const pgl_csr_product *product,
                                 pgl_matrix x) {
    const pgl_csr *a = &product->a;
    int64_t row_bytes = x.cols * pgl_dtype_size(a->dtype);
    bool sound = product->checked || has_sound_pointers(a);
    if (product->transpose) {
        /* Sums that are scattered stay in no register, so they gain nothing from bands. */
        memset(y.data, 0, (size_t)(y.rows * row_bytes));
        tile whole = {y.data, x.data, x.cols, {0, a->rows}};
        return sound && multiply_tile(SCATTER, row_bytes, a, &whole) ? PGL_OK : PGL_BAD_VALUE;
    }
    if (x.cols == 1) {
        return sound && multiply_vector(product, y.data, x.data) ? PGL_OK : PGL_BAD_VALUE;
    }
    /* Where writing y takes most of the time, it must be written in order to be fetched ahead. */
    bool streams = a->nnz < 4 * (int64_t)a->rows && row_bytes >= 4 * (int64_t)WIDEST_BAND &&
                   y.rows * row_bytes > 16 * PGL_MIB;
    int64_t height = streams ? 1 : ROWS_AT_ONCE;
    for (int64_t first = 0; sound && first < a->rows; first += height) {
        sound = gather_rows(a, y, x, (pgl_row_range){first, pgl_min(first + height, a->rows)});
    }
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

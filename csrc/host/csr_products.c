/* Products of a CSR matrix with dense and with sparse operands. */
#include <stdlib.h>
#include <string.h>

#include "core/arena.h"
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
            int64_t target = (transpose ? col : row) * width;
            int64_t source = (transpose ? row : col) * width;
            pgl_number value = pgl_load(dtype, a.values, entry);
            for (int64_t i = 0; i < width; i++) {
                pgl_accumulate(dtype, y, target + i,
                               pgl_product_of(dtype, value, pgl_load(dtype, x, source + i)));
            }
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

pgl_status pgl_host_count_products(pgl_call *call, int64_t *work, const pgl_csr *a,
                                   const pgl_csr *b) {
    pgl_dtype type = a->index_type;
    work[0] = 0;
    for (int64_t row = 0, entry = 0; row < a->rows; row++) {
        work[row + 1] = work[row];
        for (int64_t end = pgl_load_index(type, a->pointers, row + 1); entry < end; entry++) {
            int64_t inner = pgl_load_index(type, a->indices, entry);
            work[row + 1] += pgl_load_index(type, b->pointers, inner + 1) -
                             pgl_load_index(type, b->pointers, inner);
        }
    }
    return PGL_OK;
}

/* Gustavson's method: one row of the product at a time, in dense arrays as long as a row. */
typedef struct {
    int32_t *last_row; /* For each column, the last row in which it was seen. */
    int32_t *columns;  /* Those seen in this row. */
    void *sums;        /* NULL while counting. */
} row_accumulator;

PGL_SPECIALISED int64_t accumulate_row(pgl_dtype dtype, pgl_dtype type, pgl_csr a, pgl_csr b,
                                       int32_t row, row_accumulator into) {
    int64_t found = 0;
    int64_t end = pgl_load_index(type, a.pointers, (int64_t)row + 1);
    for (int64_t entry = pgl_load_index(type, a.pointers, row); entry < end; entry++) {
        int64_t inner = pgl_load_index(type, a.indices, entry);
        pgl_number left = pgl_load(dtype, a.values, entry);
        int64_t inner_end = pgl_load_index(type, b.pointers, inner + 1);
        for (int64_t other = pgl_load_index(type, b.pointers, inner); other < inner_end; other++) {
            int32_t col = (int32_t)pgl_load_index(type, b.indices, other);
            into.columns[found] = col;
            found += into.last_row[col] != row;
            into.last_row[col] = row;
            if (into.sums) {
                pgl_accumulate(dtype, into.sums, col,
                               pgl_product_of(dtype, left, pgl_load(dtype, b.values, other)));
            }
        }
    }
    return found;
}

static int by_column(const void *left, const void *right) {
    return *(const int32_t *)left - *(const int32_t *)right;
}

static void sort_columns(row_accumulator row, int64_t count, int32_t row_number, int32_t cols) {
    if (count * 32 >= cols) {
        for (int32_t col = 0, found = 0; found < count; col++) {
            row.columns[found] = col;
            found += row.last_row[col] == row_number;
        }
    } else if (count > 256) {
        qsort(row.columns, (size_t)count, sizeof *row.columns, by_column);
    } else {
        /* Short rows arrive as a few sorted runs, on which insertion is quickest. */
        for (int64_t next = 1; next < count; next++) {
            int32_t col = row.columns[next];
            int64_t place = next;
            for (; place > 0 && row.columns[place - 1] > col; place--) {
                row.columns[place] = row.columns[place - 1];
            }
            row.columns[place] = col;
        }
    }
}

/* Sets the pointers of c, and its entries too if there are sums to form them in. */
PGL_SPECIALISED pgl_status multiply_rows(pgl_dtype dtype, pgl_dtype type, pgl_call *call,
                                         const pgl_spgemm *product, row_accumulator into) {
    pgl_csr *c = product->c;
    memset(into.last_row, 0xff, (size_t)c->cols * sizeof *into.last_row);
    int64_t nnz = 0;
    for (int32_t row = 0; row < c->rows; row++) {
        int64_t count = accumulate_row(dtype, type, *product->a, *product->b, row, into);
        if (into.sums) {
            sort_columns(into, count, row, c->cols);
            for (int64_t i = 0; i < count; i++) {
                pgl_store_index(type, c->indices, nnz + i, into.columns[i]);
                pgl_store(dtype, c->values, nnz + i, pgl_load(dtype, into.sums, into.columns[i]));
                pgl_store(dtype, into.sums, into.columns[i], (pgl_number){0, 0});
            }
        }
        nnz += count;
        pgl_store_index(type, c->pointers, (int64_t)row + 1, nnz);
        if (row % 64 == 0) {
            PGL_TRY(pgl_poll(call));
        }
    }
    c->nnz = nnz;
    return PGL_OK;
}

static pgl_status run_pass(pgl_call *call, const pgl_spgemm *product, row_accumulator into) {
    pgl_dtype dtype = product->a->dtype;
    return product->a->index_type == PGL_I32
               ? PGL_FOR_TYPE(dtype, multiply_rows, PGL_I32, call, product, into)
               : PGL_FOR_TYPE(dtype, multiply_rows, PGL_I64, call, product, into);
}

pgl_status pgl_host_spgemm(pgl_call *call, const pgl_spgemm *product) {
    pgl_csr *c = product->c;
    row_accumulator into = {0};
    PGL_TRY(pgl_scratch(call, c->cols, sizeof *into.last_row, (void *)&into.last_row));
    PGL_TRY(pgl_scratch(call, pgl_min(c->cols, product->products) + 1, sizeof *into.columns,
                        (void *)&into.columns));
    PGL_TRY(run_pass(call, product, into));
    PGL_TRY(product->place(call, product->context, c));
    if (c->values == NULL) {
        return PGL_OK;
    }
    PGL_TRY(pgl_scratch(call, c->cols, pgl_dtype_size(c->dtype), (void *)&into.sums));
    memset(into.sums, 0, (size_t)(c->cols * pgl_dtype_size(c->dtype)));
    return run_pass(call, product, into);
}

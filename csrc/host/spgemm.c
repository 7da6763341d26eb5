/* The product of two CSR matrices, by Gustavson's method: one row at a time, with a slot for each
   column of b. */
#include <stdlib.h>
#include <string.h>

#include "core/arena.h"
#include "host/access.h"
#include "host/primitives.h"

typedef struct {
    /* A slot is a column. But if b has far more columns than entries, they share a hash table, and
       this holds the column of each slot, or -1. */
    int32_t *hashed;
    int64_t slots;
    int32_t *last_row; /* For each slot, the last row in which it was seen. */
    int32_t *columns;  /* Those seen in this row. */
    void *sums;        /* Of the wide type. */
} accumulator;

PGL_SPECIALISED int64_t slot_of(const accumulator *row, int32_t col) {
    if (row->hashed == NULL) {
        return col;
    }
    int64_t slot =
        (int64_t)(((uint64_t)((uint32_t)col * 0x9e3779b1U) * (uint64_t)row->slots) >> 32);
    while (row->hashed[slot] != col && row->hashed[slot] >= 0) {
        slot = slot + 1 == row->slots ? 0 : slot + 1;
    }
    row->hashed[slot] = col;
    return slot;
}

/* `type` is that of b's indices. Returns the number of columns. */
PGL_SPECIALISED int64_t accumulate_row(pgl_dtype dtype, pgl_dtype type, bool with_values, pgl_csr a,
                                       pgl_csr b, int32_t row, accumulator into) {
    int64_t found = 0;
    int64_t end = pgl_load_index(a.index_type, a.pointers, (int64_t)row + 1);
    for (int64_t entry = pgl_load_index(a.index_type, a.pointers, row); entry < end; entry++) {
        int64_t inner = pgl_load_index(a.index_type, a.indices, entry);
        pgl_number left = with_values ? pgl_load(dtype, a.values, entry) : (pgl_number){0, 0};
        int64_t inner_end = pgl_load_index(type, b.pointers, inner + 1);
        for (int64_t other = pgl_load_index(type, b.pointers, inner); other < inner_end; other++) {
            int32_t col = (int32_t)pgl_load_index(type, b.indices, other);
            int64_t slot = slot_of(&into, col);
            if (with_values) {
                into.columns[found] = col;
                pgl_accumulate(pgl_wide_type(dtype), into.sums, slot,
                               pgl_product_of(dtype, left, pgl_load(dtype, b.values, other)));
            }
            found += into.last_row[slot] != row;
            into.last_row[slot] = row;
        }
    }
    return found;
}

static int by_column(const void *left, const void *right) {
    return *(const int32_t *)left - *(const int32_t *)right;
}

static void sort_columns(accumulator row, int64_t count, int32_t row_number) {
    if (row.hashed == NULL && count * 32 >= row.slots) {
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

/* Advances `c->nnz`. Without values, that is all it does to c. */
PGL_SPECIALISED pgl_status multiply_rows(pgl_dtype dtype, pgl_dtype type, bool with_values,
                                         pgl_call *call, const pgl_spgemm *product, pgl_csr *c) {
    accumulator into = *(const accumulator *)product->plan;
    pgl_dtype wide = pgl_wide_type(dtype);
    memset(into.last_row, 0xff, (size_t)into.slots * sizeof *into.last_row);
    for (int32_t row = 0; row < product->a.rows; row++) {
        int64_t count = accumulate_row(dtype, type, with_values, product->a, product->b, row, into);
        if (with_values) {
            sort_columns(into, count, row);
            for (int64_t i = 0; i < count; i++) {
                int64_t slot = slot_of(&into, into.columns[i]);
                pgl_store_index(pgl_indices_from(c, 0), c->nnz + i, into.columns[i]);
                pgl_store(dtype, c->values, c->nnz + i, pgl_load(wide, into.sums, slot));
                pgl_store(wide, into.sums, slot, (pgl_number){0, 0});
            }
        }
        c->nnz += count;
        pgl_end_row(c, with_values, row);
        if (row % 64 == 0) {
            PGL_TRY(pgl_poll(call));
        }
    }
    return PGL_OK;
}

static pgl_status new_accumulator(pgl_call *call, const pgl_csr *b, accumulator *into) {
    bool hashed = b->cols / 4 > b->nnz;
    into->slots = hashed ? (2 * b->nnz) + 1 : b->cols;
    if (hashed) {
        PGL_TRY(pgl_scratch(call, into->slots, sizeof *into->hashed, (void *)&into->hashed));
        memset(into->hashed, 0xff, (size_t)into->slots * sizeof *into->hashed);
    }
    int64_t sum_bytes = into->slots * pgl_dtype_size(pgl_wide_type(b->dtype));
    PGL_TRY(pgl_scratch(call, sum_bytes, 1, (void *)&into->sums));
    memset(into->sums, 0, (size_t)sum_bytes);
    PGL_TRY(pgl_scratch(call, into->slots + 1, sizeof *into->columns, (void *)&into->columns));
    return pgl_scratch(call, into->slots, sizeof *into->last_row, (void *)&into->last_row);
}

static pgl_status find_if_canonical(pgl_call *call, pgl_csr *a) {
    if (!a->canonical) {
        pgl_csr_report report;
        PGL_TRY(pgl_host_csr_inspect(call, a, &report));
        a->canonical =
            report.canonical && report.bad_major == INT64_MAX && report.bad_index == INT64_MAX;
    }
    return a->canonical ? PGL_OK : PGL_DECLINED;
}

pgl_status pgl_host_spgemm_count(pgl_call *call, pgl_spgemm *product) {
    PGL_TRY(find_if_canonical(call, &product->a));
    PGL_TRY(find_if_canonical(call, &product->b));
    PGL_TRY(pgl_host_scratch(call, 1, sizeof(accumulator), (void *)&product->plan));
    PGL_TRY(new_accumulator(call, &product->b, product->plan));
    pgl_csr c = {0};
    PGL_TRY(product->b.index_type == PGL_I32
                ? multiply_rows(PGL_F64, PGL_I32, false, call, product, &c)
                : multiply_rows(PGL_F64, PGL_I64, false, call, product, &c));
    product->nnz = c.nnz;
    return PGL_OK;
}

pgl_status pgl_host_spgemm_fill(pgl_call *call, const pgl_spgemm *product, const pgl_csr *c,
                                int64_t first_entry) {
    pgl_csr rows = *c;
    rows.nnz = first_entry;
    pgl_store_index(pgl_pointers_from(&rows, 0), 0, first_entry);
    return product->b.index_type == PGL_I32
               ? PGL_FOR_TYPE(c->dtype, multiply_rows, PGL_I32, true, call, product, &rows)
               : PGL_FOR_TYPE(c->dtype, multiply_rows, PGL_I64, true, call, product, &rows);
}

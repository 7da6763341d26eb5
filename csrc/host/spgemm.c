/* The product of two CSR matrices, by Gustavson's method: one row at a time, with a slot for each
   column of b. */
#include <stdlib.h>
#include <string.h>

#include "core/arena.h"
#include "host/access.h"
#include "host/primitives.h"

#define ROWS_BETWEEN_POLLS 128

typedef struct {
    /* A slot is a column. But if b has far more columns than entries, they share a hash table, and
       this holds the column of each slot, or -1. */
    int32_t *hashed;
    int64_t slots;
    int32_t *last_row; /* For each slot, the last row in which it was seen. */
    int32_t *columns;  /* Those seen in this row. */
    void *sums;        /* Of the wide type. */
    /* For sorting, unless hashed: a bit for each column, and one for each word of those. */
    uint64_t *marks, *marked_words;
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

/* Returns the number of columns. */
PGL_SPECIALISED int64_t accumulate_row(pgl_dtype dtype, bool with_values, pgl_csr a, pgl_csr b,
                                       int32_t row, accumulator into) {
    pgl_dtype type = b.index_type;
    int64_t found = 0;
    int64_t end = pgl_load_index(a.index_type, a.pointers, (int64_t)row + 1);
    for (int64_t entry = pgl_load_index(a.index_type, a.pointers, row); entry < end; entry++) {
        int64_t inner = pgl_load_index(a.index_type, a.indices, entry);
        pgl_number left = with_values ? pgl_load(dtype, a.values, entry) : (pgl_number){0, 0};
        int64_t inner_end = pgl_load_index(type, b.pointers, inner + 1);
        for (int64_t other = pgl_load_index(type, b.pointers, inner); other < inner_end; other++) {
            int32_t col = (int32_t)pgl_load_index(type, b.indices, other);
            int64_t slot = slot_of(&into, col);
            bool is_new = into.last_row[slot] != row;
            if (with_values) {
                pgl_accumulate(pgl_wide_type(dtype), into.sums, slot,
                               pgl_product_of(dtype, left, pgl_load(dtype, b.values, other)));
                /* Without the branch, each load would wait for the address of this store. */
                if (is_new) {
                    into.columns[found++] = col;
                    into.last_row[slot] = row;
                }
            } else {
                found += is_new;
                into.last_row[slot] = row;
            }
        }
    }
    return found;
}

static int by_column(const void *left, const void *right) {
    return *(const int32_t *)left - *(const int32_t *)right;
}

#define MOST_INSERTED 10

PGL_SPECIALISED void sort_by_insertion(int32_t *columns, int64_t count) {
    for (int64_t next = 1; next < count; next++) {
        int32_t col = columns[next];
        int64_t place = next;
        for (; place > 0 && columns[place - 1] > col; place--) {
            columns[place] = columns[place - 1];
        }
        columns[place] = col;
    }
}

/* Up to this many columns are sorted by counting, for each, those before it. That has no branch to
   mispredict, and takes a vector of them at a time. */
#define MOST_RANKED 48
#define RANKED_AT_ONCE 8

PGL_SPECIALISED void find_ranks(int32_t *restrict ranks, const int32_t *restrict columns,
                                int64_t count) {
    typedef int32_t lanes __attribute__((vector_size(RANKED_AT_ONCE * sizeof(int32_t))));
    for (int64_t first = 0; first < count; first += RANKED_AT_ONCE) {
        lanes own;
        lanes before = {0};
        memcpy(&own, columns + first, sizeof own);
        for (int64_t other = 0; other < count; other++) {
            before -= own > columns[other];
        }
        memcpy(ranks + first, &before, sizeof before);
    }
}

/* Of no bits, it takes the last. */
PGL_SPECIALISED int64_t take_lowest_bit(uint64_t *bits) {
    int64_t bit = __builtin_ctzll(*bits | ((uint64_t)1 << 63));
    *bits &= *bits - 1;
    return bit;
}

#define LISTED_AT_ONCE 4

/* Writes a few too many, as a test for the last one would often be mispredicted. */
PGL_SPECIALISED void list_marks(int32_t *columns, uint64_t bits, int64_t first_col) {
    do {
#pragma GCC unroll 4
        for (int i = 0; i < LISTED_AT_ONCE; i++) {
            *columns++ = (int32_t)(first_col + take_lowest_bit(&bits));
        }
    } while (bits != 0);
}

/* Leaves the marks clear. */
PGL_SPECIALISED void sort_by_marks(accumulator row, int64_t count, int32_t least) {
    for (int64_t i = 0; i < count; i++) {
        uint32_t col = (uint32_t)row.columns[i];
        row.marks[col / 64] |= (uint64_t)1 << (col % 64);
        row.marked_words[col / 4096] |= (uint64_t)1 << (col / 64 % 64);
    }
    for (int64_t group = least / 4096, found = 0; found < count; group++) {
        for (uint64_t words = row.marked_words[group]; words != 0;) {
            int64_t word = (64 * group) + take_lowest_bit(&words);
            list_marks(row.columns + found, row.marks[word], 64 * word);
            found += __builtin_popcountll(row.marks[word]);
            row.marks[word] = 0;
        }
        row.marked_words[group] = 0;
    }
}

PGL_VECTORISED void sort_columns(accumulator row, int64_t count) {
    int32_t least = INT32_MAX;
    int32_t most = 0;
    for (int64_t i = 0; i < count; i++) {
        least = row.columns[i] < least ? row.columns[i] : least;
        most = row.columns[i] > most ? row.columns[i] : most;
    }
    if (row.marks && (most - least) / 4096 < 64 * count) {
        sort_by_marks(row, count, least);
    } else {
        qsort(row.columns, (size_t)count, sizeof *row.columns, by_column);
    }
}

PGL_SPECIALISED void move_entry(pgl_dtype dtype, pgl_csr c, int64_t place, accumulator from,
                                int32_t col) {
    pgl_dtype wide = pgl_wide_type(dtype);
    int64_t slot = slot_of(&from, col);
    pgl_store_index(pgl_indices_from(&c, 0), c.nnz + place, col);
    pgl_store(dtype, c.values, c.nnz + place, pgl_load(wide, from.sums, slot));
    pgl_store(wide, from.sums, slot, (pgl_number){0, 0});
}

PGL_SPECIALISED void write_row(pgl_dtype dtype, pgl_csr c, accumulator from, int64_t count) {
    if (count <= MOST_INSERTED || count > MOST_RANKED) {
        if (count <= MOST_INSERTED) {
            sort_by_insertion(from.columns, count);
        } else {
            sort_columns(from, count);
        }
        for (int64_t i = 0; i < count; i++) {
            move_entry(dtype, c, i, from, from.columns[i]);
        }
        return;
    }
    int32_t ranks[MOST_RANKED];
    find_ranks(ranks, from.columns, count);
    for (int64_t i = 0; i < count; i++) {
        move_entry(dtype, c, ranks[i], from, from.columns[i]);
    }
}

/* Advances the count of entries. Without values, that is all it does. */
PGL_SPECIALISED void multiply_rows(pgl_dtype dtype, bool with_values, pgl_csr a, pgl_csr b,
                                   accumulator into, pgl_row_range rows, pgl_csr to, int64_t *nnz) {
    for (int64_t row = rows.first; row < rows.end; row++) {
        int64_t count = accumulate_row(dtype, with_values, a, b, (int32_t)row, into);
        if (with_values) {
            write_row(dtype, to, into, count);
        }
        to.nnz += count;
        pgl_end_row(&to, with_values, row);
    }
    *nnz = to.nnz;
}

/* The same where no column is hashed, and all indices are of this type. */
PGL_SPECIALISED void multiply_usual(pgl_dtype dtype, pgl_dtype type, bool with_values,
                                    const pgl_spgemm *product, pgl_row_range rows, pgl_csr *c) {
    accumulator into = *(const accumulator *)product->plan;
    pgl_csr a = product->a;
    pgl_csr b = product->b;
    pgl_csr to = *c;
    into.hashed = NULL;
    a.index_type = b.index_type = to.index_type = type;
    multiply_rows(dtype, with_values, a, b, into, rows, to, &c->nnz);
}

PGL_SPECIALISED void multiply_typed(pgl_dtype dtype, bool with_values, const pgl_spgemm *product,
                                    pgl_row_range rows, pgl_csr *c) {
    if (product->b.index_type == PGL_I32) {
        multiply_usual(dtype, PGL_I32, with_values, product, rows, c);
    } else {
        multiply_usual(dtype, PGL_I64, with_values, product, rows, c);
    }
}

/* In one function for all types, the compiler leaves the inner loops too few registers. */
PGL_VECTORISED void fill_f32(const pgl_spgemm *product, pgl_row_range rows, pgl_csr *c) {
    multiply_typed(PGL_F32, true, product, rows, c);
}

PGL_VECTORISED void fill_f64(const pgl_spgemm *product, pgl_row_range rows, pgl_csr *c) {
    multiply_typed(PGL_F64, true, product, rows, c);
}

PGL_VECTORISED void fill_c64(const pgl_spgemm *product, pgl_row_range rows, pgl_csr *c) {
    multiply_typed(PGL_C64, true, product, rows, c);
}

PGL_VECTORISED void fill_c128(const pgl_spgemm *product, pgl_row_range rows, pgl_csr *c) {
    multiply_typed(PGL_C128, true, product, rows, c);
}

static bool is_usual(const pgl_spgemm *product) {
    const accumulator *into = product->plan;
    return into->hashed == NULL && product->a.index_type == product->b.index_type;
}

static void count_some(const pgl_spgemm *product, pgl_row_range rows, pgl_csr *c) {
    if (is_usual(product)) {
        multiply_typed(PGL_F64, false, product, rows, c);
    } else {
        multiply_rows(PGL_F64, false, product->a, product->b, *(const accumulator *)product->plan,
                      rows, *c, &c->nnz);
    }
}

typedef void row_worker(const pgl_spgemm *product, pgl_row_range rows, pgl_csr *c);

static void fill_some(const pgl_spgemm *product, pgl_row_range rows, pgl_csr *c) {
    static row_worker *const by_type[] = {
        [PGL_F32] = fill_f32, [PGL_F64] = fill_f64, [PGL_C64] = fill_c64, [PGL_C128] = fill_c128};
    if (is_usual(product) && c->index_type == product->b.index_type) {
        by_type[c->dtype](product, rows, c);
    } else {
        PGL_FOR_TYPE(c->dtype, multiply_rows, true, product->a, product->b,
                     *(const accumulator *)product->plan, rows, *c, &c->nnz);
    }
}

static pgl_status multiply(pgl_call *call, const pgl_spgemm *product, pgl_csr *c,
                           row_worker *some) {
    const accumulator *into = product->plan;
    memset(into->last_row, 0xff, (size_t)into->slots * sizeof *into->last_row);
    for (int64_t first = 0; first < product->a.rows; first += ROWS_BETWEEN_POLLS) {
        some(product, (pgl_row_range){first, pgl_min(first + ROWS_BETWEEN_POLLS, product->a.rows)},
             c);
        PGL_TRY(pgl_poll(call));
    }
    return PGL_OK;
}

static pgl_status new_filled(pgl_call *call, int64_t count, int64_t item_bytes, int byte,
                             void *pointer) {
    void *data = NULL;
    PGL_TRY(pgl_scratch(call, count, item_bytes, (void *)&data));
    memset(data, byte, (size_t)(count * item_bytes));
    memcpy(pointer, (const void *)&data, sizeof data);
    return PGL_OK;
}

static pgl_status new_accumulator(pgl_call *call, const pgl_csr *b, accumulator *into) {
    bool hashed = b->cols / 4 > b->nnz;
    int64_t slots = into->slots = hashed ? (2 * b->nnz) + 1 : b->cols;
    if (hashed) {
        PGL_TRY(new_filled(call, slots, sizeof *into->hashed, 0xff, (void *)&into->hashed));
    } else {
        int64_t words = pgl_ceil_div(slots, 64);
        PGL_TRY(new_filled(call, words + pgl_ceil_div(words, 64), sizeof *into->marks, 0,
                           (void *)&into->marks));
        into->marked_words = into->marks + words;
    }
    PGL_TRY(
        new_filled(call, slots, pgl_dtype_size(pgl_wide_type(b->dtype)), 0, (void *)&into->sums));
    PGL_TRY(pgl_scratch(call, slots + pgl_max(RANKED_AT_ONCE, LISTED_AT_ONCE),
                        sizeof *into->columns, (void *)&into->columns));
    return pgl_scratch(call, slots, sizeof *into->last_row, (void *)&into->last_row);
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
    pgl_csr c = {.index_type = PGL_I32};
    PGL_TRY(multiply(call, product, &c, count_some));
    product->nnz = c.nnz;
    return PGL_OK;
}

pgl_status pgl_host_spgemm_fill(pgl_call *call, const pgl_spgemm *product, const pgl_csr *c,
                                int64_t first_entry) {
    pgl_csr rows = *c;
    rows.nnz = first_entry;
    pgl_store_index(pgl_pointers_from(&rows, 0), 0, first_entry);
    return multiply(call, product, &rows, fill_some);
}

/* Checking and reordering CSR and COO matrices. */
#include <stdlib.h>
#include <string.h>

#include "core/arena.h"
#include "host/access.h"
#include "host/primitives.h"

/* The position of the first index that is not below `limit`, and one more than the largest. */
PGL_SPECIALISED int64_t first_outside(pgl_dtype type, const void *indices, int64_t count,
                                      int64_t limit, int64_t *used) {
    /* Free of branches, so that it is vectorised. */
    int64_t lowest = 0;
    int64_t highest = -1;
    for (int64_t entry = 0; entry < count; entry++) {
        lowest = pgl_min(lowest, pgl_load_index(type, indices, entry));
        highest = pgl_max(highest, pgl_load_index(type, indices, entry));
    }
    *used = pgl_min(highest, limit) + 1;
    for (int64_t entry = 0; lowest < 0 || highest >= limit; entry++) {
        if (entry == count || (uint64_t)pgl_load_index(type, indices, entry) >= (uint64_t)limit) {
            return entry;
        }
    }
    return INT64_MAX;
}

/* Also takes the falls of the indices at the starts of rows off `falls`. */
PGL_SPECIALISED int64_t first_bad_pointer(pgl_dtype type, const pgl_csr *a, int64_t *falls) {
    int64_t previous = 0;
    for (int64_t row = 0; row <= a->rows; row++) {
        int64_t start = pgl_load_index(type, a->pointers, row);
        if (start < previous || start > a->nnz || (row == 0 && start != 0) ||
            (row == a->rows && start != a->nnz)) {
            return row;
        }
        if (start > previous && start < a->nnz) {
            *falls -= pgl_load_index(type, a->indices, start - 1) >=
                      pgl_load_index(type, a->indices, start);
        }
        previous = start;
    }
    return INT64_MAX;
}

PGL_SPECIALISED pgl_csr_report inspect(pgl_dtype type, const pgl_csr *a) {
    pgl_csr_report report = {0};
    int64_t falls = 0;
    report.bad_major =
        a->pointers ? first_bad_pointer(type, a, &falls)
                    : first_outside(type, a->row_indices, a->nnz, a->rows, &report.rows_used);
    report.bad_index = first_outside(type, a->indices, a->nnz, a->cols, &report.cols_used);
    for (int64_t entry = 1; entry < a->nnz; entry++) {
        bool fell =
            pgl_load_index(type, a->indices, entry - 1) >= pgl_load_index(type, a->indices, entry);
        if (a->pointers == NULL) {
            int64_t previous = pgl_load_index(type, a->row_indices, entry - 1);
            int64_t row = pgl_load_index(type, a->row_indices, entry);
            fell = previous > row || (previous == row && fell);
        }
        falls += fell;
    }
    report.canonical = falls == 0;
    return report;
}

PGL_VECTORISED pgl_csr_report report_on(const pgl_csr *a) {
    return a->index_type == PGL_I32 ? inspect(PGL_I32, a) : inspect(PGL_I64, a);
}

pgl_status pgl_host_csr_inspect(pgl_call *call, const pgl_csr *a, pgl_csr_report *host) {
    *host = report_on(a);
    return PGL_OK;
}

pgl_status pgl_host_shift_indices(pgl_call *call, pgl_indices to, pgl_indices from, int64_t count,
                                  int64_t shift) {
    for (int64_t i = 0; i < count; i++) {
        int64_t value = from.data ? pgl_load_index(from.type, from.data, i) : i;
        pgl_store_index(to, i, value + shift);
    }
    return PGL_OK;
}

/* An entry's place in its new row, and where it came from. */
typedef struct {
    int64_t index, source;
} moved_entry;

static int by_index_then_source(const void *left, const void *right) {
    const moved_entry *a = left;
    const moved_entry *b = right;
    if (a->index != b->index) {
        return a->index < b->index ? -1 : 1;
    }
    return (a->source > b->source) - (a->source < b->source);
}

static void sort_row(moved_entry *row, int64_t count) {
    bool in_order = true;
    for (int64_t i = 1; i < count && in_order; i++) {
        in_order = row[i - 1].index <= row[i].index;
    }
    if (!in_order) {
        qsort(row, (size_t)count, sizeof *row, by_index_then_source);
    }
}

/* Lists the entries in their new order, and sets ends[row] to where that row ends. */
static void sort_entries(pgl_indices rows, pgl_indices cols, int64_t nnz, int64_t row_count,
                         moved_entry *moved, int64_t *ends) {
    memset(ends, 0, ((size_t)row_count + 1) * sizeof *ends);
    for (int64_t entry = 0; entry < nnz; entry++) {
        ends[pgl_load_index(rows.type, rows.data, entry) + 1]++;
    }
    for (int64_t row = 1; row < row_count; row++) {
        ends[row] += ends[row - 1];
    }
    for (int64_t entry = 0; entry < nnz; entry++) {
        moved[ends[pgl_load_index(rows.type, rows.data, entry)]++] =
            (moved_entry){pgl_load_index(cols.type, cols.data, entry), entry};
    }
    for (int64_t row = 0, start = 0; row < row_count; start = ends[row++]) {
        sort_row(moved + start, ends[row] - start);
    }
}

static void sum_duplicates(pgl_csr *to, const void *values, const moved_entry *moved,
                           const int64_t *ends, bool fill) {
    to->nnz = 0;
    pgl_end_row(to, fill, -1);
    for (int64_t row = 0, entry = 0; row < to->rows; row++) {
        for (int64_t start = entry; entry < ends[row]; entry++) {
            pgl_number value =
                fill ? pgl_load(to->dtype, values, moved[entry].source) : (pgl_number){0, 0};
            if (entry == start || moved[entry].index != moved[entry - 1].index) {
                pgl_append(to, fill, moved[entry].index, value);
            } else if (fill) {
                pgl_accumulate(to->dtype, to->values, to->nnz - 1, value);
            }
        }
        pgl_end_row(to, fill, row);
    }
}

pgl_status pgl_host_csr_reorder(pgl_call *call, pgl_csr *to, const pgl_csr *from, bool transpose,
                                pgl_placer place) {
    pgl_indices rows = {from->row_indices, from->index_type};
    pgl_indices cols = pgl_indices_from(from, 0);
    if (from->pointers) {
        rows.type = PGL_I32;
        PGL_TRY(pgl_scratch(call, from->nnz, sizeof(int32_t), (void *)&rows.data));
        PGL_TRY(pgl_host_expand_rows(call, rows, from, 0));
    }
    moved_entry *moved = NULL;
    int64_t *ends = NULL;
    PGL_TRY(pgl_scratch(call, from->nnz, sizeof *moved, (void *)&moved));
    PGL_TRY(pgl_scratch(call, (int64_t)to->rows + 1, sizeof *ends, (void *)&ends));
    sort_entries(transpose ? cols : rows, transpose ? rows : cols, from->nnz, to->rows, moved,
                 ends);
    to->nnz = from->nnz;
    if (!from->canonical) {
        sum_duplicates(to, from->values, moved, ends, false);
    }
    PGL_TRY(place(call, to));
    sum_duplicates(to, from->values, moved, ends, true);
    return PGL_OK;
}

/* Checking and reordering CSR matrices. */
#include <stdlib.h>
#include <string.h>

#include "core/arena.h"
#include "host/access.h"
#include "host/primitives.h"

PGL_SPECIALISED pgl_csr_report inspect(pgl_dtype type, const pgl_csr *a) {
    pgl_csr_report report = {.bad_pointer = INT64_MAX, .bad_index = INT64_MAX};
    /* Rows are in order if the indices fail to rise only where a row starts. */
    int64_t falls = 0;
    int64_t previous = 0;
    for (int64_t row = 0; row <= a->rows; row++) {
        int64_t start = pgl_load_index(type, a->pointers, row);
        if (start < previous || start > a->nnz || (row == 0 && start != 0) ||
            (row == a->rows && start != a->nnz)) {
            report.bad_pointer = row;
            return report;
        }
        if (start > previous && start < a->nnz) {
            falls -= pgl_load_index(type, a->indices, start - 1) >=
                     pgl_load_index(type, a->indices, start);
        }
        previous = start;
    }
    /* Free of branches, so that it is vectorised. */
    int64_t outside =
        a->nnz > 0 && (uint64_t)pgl_load_index(type, a->indices, 0) >= (uint64_t)a->cols;
    for (int64_t entry = 1; entry < a->nnz; entry++) {
        int64_t index = pgl_load_index(type, a->indices, entry);
        outside |= (index < 0) | (index >= a->cols);
        falls += pgl_load_index(type, a->indices, entry - 1) >= index;
    }
    for (int64_t entry = 0; outside && report.bad_index == INT64_MAX; entry++) {
        if ((uint64_t)pgl_load_index(type, a->indices, entry) >= (uint64_t)a->cols) {
            report.bad_index = entry;
        }
    }
    report.canonical = falls == 0;
    return report;
}

pgl_status pgl_host_csr_inspect(pgl_call *call, const pgl_csr *a, pgl_csr_report *host) {
    *host = a->index_type == PGL_I32 ? inspect(PGL_I32, a) : inspect(PGL_I64, a);
    return PGL_OK;
}

pgl_status pgl_host_shift_indices(pgl_call *call, pgl_indices to, pgl_indices from, int64_t count,
                                  int64_t shift) {
    for (int64_t i = 0; i < count; i++) {
        pgl_store_index(to.type, to.data, i, pgl_load_index(from.type, from.data, i) + shift);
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

/* Both of these list the entries in their new order, and set ends[row] to where that row ends. */
static void sort_within_rows(const pgl_csr *from, moved_entry *moved, int64_t *ends) {
    for (int64_t entry = 0; entry < from->nnz; entry++) {
        moved[entry] = (moved_entry){pgl_load_index(from->index_type, from->indices, entry), entry};
    }
    for (int64_t row = 0; row < from->rows; row++) {
        int64_t start = pgl_load_index(from->index_type, from->pointers, row);
        ends[row] = pgl_load_index(from->index_type, from->pointers, row + 1);
        qsort(moved + start, (size_t)(ends[row] - start), sizeof *moved, by_index_then_source);
    }
}

static void sort_by_column(const pgl_csr *from, moved_entry *moved, int64_t *ends) {
    pgl_dtype type = from->index_type;
    memset(ends, 0, ((size_t)from->cols + 1) * sizeof *ends);
    for (int64_t entry = 0; entry < from->nnz; entry++) {
        ends[pgl_load_index(type, from->indices, entry) + 1]++;
    }
    for (int64_t col = 1; col < from->cols; col++) {
        ends[col] += ends[col - 1];
    }
    for (int64_t row = 0, entry = 0; row < from->rows; row++) {
        for (int64_t end = pgl_load_index(type, from->pointers, row + 1); entry < end; entry++) {
            moved[ends[pgl_load_index(type, from->indices, entry)]++] = (moved_entry){row, entry};
        }
    }
}

pgl_status pgl_host_csr_reorder(pgl_call *call, pgl_csr *to, const pgl_csr *from, bool transpose) {
    moved_entry *moved = NULL;
    int64_t *ends = NULL;
    PGL_TRY(pgl_scratch(call, from->nnz, sizeof *moved, (void *)&moved));
    PGL_TRY(pgl_scratch(call, (int64_t)to->rows + 1, sizeof *ends, (void *)&ends));
    (transpose ? sort_by_column : sort_within_rows)(from, moved, ends);

    to->nnz = 0;
    pgl_store_index(to->index_type, to->pointers, 0, 0);
    for (int64_t row = 0, entry = 0; row < to->rows; row++) {
        for (int64_t start = entry; entry < ends[row]; entry++) {
            pgl_number value = pgl_load(to->dtype, from->values, moved[entry].source);
            if (entry > start && moved[entry].index == moved[entry - 1].index) {
                pgl_accumulate(to->dtype, to->values, to->nnz - 1, value);
            } else {
                pgl_store_index(to->index_type, to->indices, to->nnz, moved[entry].index);
                pgl_store(to->dtype, to->values, to->nnz++, value);
            }
        }
        pgl_store_index(to->index_type, to->pointers, row + 1, to->nnz);
    }
    return PGL_OK;
}

/* Between CSR, the rows of COO, and dense arrays; and the sum of two matrices. */
#include "host/access.h"
#include "host/primitives.h"

static int64_t pointer_at(const pgl_csr *a, int64_t row) {
    return a->pointers ? pgl_load_index(a->index_type, a->pointers, row) : row * a->cols;
}

static int64_t index_at(const pgl_csr *a, int64_t entry) {
    return pgl_load_index(a->index_type, a->indices, entry);
}

pgl_status pgl_host_count_rows(pgl_call *call, pgl_indices pointers, const pgl_csr *a) {
    for (int64_t row = 0, entry = 0; row <= a->rows; row++) {
        while (entry < a->nnz && pgl_load_index(a->index_type, a->row_indices, entry) < row) {
            entry++;
        }
        pgl_store_index(pointers, row, entry);
    }
    return PGL_OK;
}

pgl_status pgl_host_expand_rows(pgl_call *call, pgl_indices rows, const pgl_csr *a, int64_t shift) {
    for (int64_t row = 0, entry = 0; row < a->rows; row++) {
        for (int64_t end = pointer_at(a, row + 1); entry < end; entry++) {
            pgl_store_index(rows, entry, row + shift);
        }
    }
    return PGL_OK;
}

pgl_status pgl_host_csr_render(pgl_call *call, pgl_matrix to, const pgl_csr *a, pgl_rendering what,
                               int64_t diagonal) {
    for (int64_t row = 0, entry = 0; row < a->rows; row++) {
        for (int64_t end = pointer_at(a, row + 1); entry < end; entry++) {
            pgl_cell cell = pgl_cell_of(what, diagonal, row, index_at(a, entry), a->rows, a->cols,
                                        to.rows, to.cols);
            if (cell.row >= 0) {
                pgl_number value =
                    what == PGL_PICTURE ? (pgl_number){1, 0} : pgl_load(a->dtype, a->values, entry);
                pgl_set(a->dtype, &to, 0, cell.row, cell.col, value);
            }
        }
    }
    return PGL_OK;
}

/* Both of these run twice: to count, and then with `fill` to write. */
static void keep_nonzeros(pgl_csr *to, const pgl_csr *from, bool fill) {
    to->nnz = 0;
    for (int64_t row = 0, entry = 0; row < from->rows; row++) {
        for (int64_t start = entry, end = pointer_at(from, row + 1); entry < end; entry++) {
            pgl_number value = pgl_load(from->dtype, from->values, entry);
            if (value.re != 0 || value.im != 0) {
                pgl_append(to, fill, from->pointers ? index_at(from, entry) : entry - start, value);
            }
        }
        pgl_end_row(to, fill, row);
    }
}

static void merge_rows(pgl_csr *c, const pgl_csr *a, const pgl_csr *b, double sign, bool fill) {
    c->nnz = 0;
    for (int64_t row = 0, left = 0, right = 0; row < a->rows; row++) {
        int64_t left_end = pointer_at(a, row + 1);
        int64_t right_end = pointer_at(b, row + 1);
        while (left < left_end || right < right_end) {
            int64_t left_col = left < left_end ? index_at(a, left) : INT64_MAX;
            int64_t right_col = right < right_end ? index_at(b, right) : INT64_MAX;
            pgl_number sum =
                left_col <= right_col ? pgl_load(a->dtype, a->values, left++) : (pgl_number){0, 0};
            if (right_col <= left_col) {
                pgl_number term = pgl_load(b->dtype, b->values, right++);
                sum = pgl_sum_of(sum, (pgl_number){sign * term.re, sign * term.im});
            }
            pgl_append(c, fill, pgl_min(left_col, right_col), sum);
        }
        pgl_end_row(c, fill, row);
    }
}

pgl_status pgl_host_csr_drop_zeros(pgl_call *call, pgl_csr *to, const pgl_csr *from,
                                   pgl_placer place) {
    keep_nonzeros(to, from, false);
    PGL_TRY(place(call, to));
    pgl_end_row(to, true, -1);
    keep_nonzeros(to, from, true);
    return PGL_OK;
}

pgl_status pgl_host_csr_add(pgl_call *call, pgl_csr *c, const pgl_csr *a, const pgl_csr *b,
                            bool subtract, pgl_placer place) {
    merge_rows(c, a, b, 1, false);
    PGL_TRY(place(call, c));
    pgl_end_row(c, true, -1);
    merge_rows(c, a, b, subtract ? -1 : 1, true);
    return PGL_OK;
}

/* Keeping the largest entries of each row. */
#include "core/arena.h"
#include "host/access.h"
#include "host/primitives.h"

static int64_t key_at(const pgl_csr *a, int64_t entry) {
    return pgl_magnitude_key(pgl_load(a->dtype, a->values, entry));
}

/* Replaces the least key of a heap. */
static void replace_least(int64_t *heap, int64_t size, int64_t key) {
    int64_t place = 0;
    for (int64_t child = 1; child < size; child = (2 * place) + 1) {
        child += child + 1 < size && heap[child + 1] < heap[child];
        if (heap[child] >= key) {
            break;
        }
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = key;
}

/* Raises the bar to the least key that is kept, and returns how many with that key are. */
static int64_t raise_bar(const pgl_csr *a, int64_t first, int64_t end, pgl_pruning *rule,
                         int64_t *heap) {
    if (end - first <= rule->most || rule->most == 0) {
        rule->bar = rule->most == 0 ? INT64_MAX : rule->bar;
        return 0;
    }
    for (int64_t i = 0; i < rule->most; i++) {
        heap[i] = rule->bar;
    }
    for (int64_t entry = first; entry < end; entry++) {
        int64_t key = key_at(a, entry);
        if (key > heap[0]) {
            replace_least(heap, rule->most, key);
        }
    }
    int64_t ties = 0;
    for (int64_t i = 0; i < rule->most; i++) {
        ties += heap[i] == heap[0] && heap[0] > rule->bar;
    }
    rule->bar = heap[0];
    return ties;
}

pgl_status pgl_host_csr_prune(pgl_call *call, pgl_csr *to, const pgl_csr *from, pgl_pruning rule,
                              pgl_placer place) {
    int64_t *heap = NULL;
    PGL_TRY(pgl_scratch(call, rule.most < pgl_min(from->cols, from->nnz) ? rule.most : 0,
                        sizeof *heap, (void *)&heap));
    pgl_csr kept = *from; /* It overwrites what has been read. */
    kept.nnz = 0;
    for (int64_t row = 0, entry = 0; row < from->rows; row++) {
        int64_t end = pgl_load_index(from->index_type, from->pointers, row + 1);
        pgl_pruning in_row = rule;
        for (int64_t ties = raise_bar(from, entry, end, &in_row, heap); entry < end; entry++) {
            int64_t key = key_at(from, entry);
            if (key > in_row.bar || (key == in_row.bar && ties-- > 0)) {
                pgl_append(&kept, true, pgl_load_index(from->index_type, from->indices, entry),
                           pgl_load(from->dtype, from->values, entry));
            }
        }
        pgl_end_row(&kept, true, row);
    }
    to->nnz = kept.nnz;
    PGL_TRY(place(call, to));
    memcpy(to->values, kept.values, (size_t)(kept.nnz * pgl_dtype_size(kept.dtype)));
    PGL_TRY(pgl_host_shift_indices(call, pgl_indices_from(to, 0), pgl_indices_from(&kept, 0),
                                   kept.nnz, 0));
    return pgl_host_shift_indices(call, pgl_pointers_from(to, 0), pgl_pointers_from(&kept, 0),
                                  (int64_t)kept.rows + 1, 0);
}

/* What the files of the sparse operations share. */
#ifndef PGL_SPARSE_SPARSE_H
#define PGL_SPARSE_SPARSE_H

#include "core/backend.h"
#include "sparse/operations.h"

/* Describes what a sparse operand stores (for CSC, the transpose), with values of `dtype`. Its
   arrays are copied only if they are not packed, aligned and of the right type. Those of
   a foreign operand may still hold anything. */
pgl_status pgl_describe(pgl_call *call, const pgl_operand *operand, pgl_dtype dtype, pgl_csr *csr);

static inline pgl_dtype pgl_foreign_index_type(const pgl_operand *operand) {
    return operand->minor.dtype == PGL_I32 && operand->major.dtype == PGL_I32 ? PGL_I32 : PGL_I64;
}

/* Raises for what is wrong in such a descriptor, and fills in its order and any missing shape. */
pgl_status pgl_check_structure(pgl_call *call, const pgl_operand *operand, pgl_csr *csr);

/* Whatever makes a structure ends with a wait, so that the structure is good on any stream. */
static inline pgl_status pgl_refuse_building(pgl_call *call) {
    return pgl_refuse_capture(call, "making or planning a sparse matrix waits for the GPU, so do "
                                    "that, and its first product, beforehand");
}

/* A descriptor without entries or arrays. */
static inline pgl_csr pgl_shaped_like(const pgl_csr *a, bool transpose) {
    return (pgl_csr){.rows = transpose ? a->cols : a->rows,
                     .cols = transpose ? a->rows : a->cols,
                     .dtype = a->dtype,
                     .index_type = PGL_I32};
}

static inline void pgl_widen_if_needed(const pgl_call *call, pgl_csr *csr) {
    if (csr->nnz > call->settings.index_limit) {
        csr->index_type = PGL_I64;
    }
}

/* Placers that make the caller's results, in the place of any earlier ones. */
pgl_status pgl_place_structure(pgl_call *call, pgl_csr *c);
pgl_status pgl_place_matrix(pgl_call *call, pgl_csr *c);

/* The placer for scratch, and one for a matrix that has its arrays already. */
pgl_status pgl_place_in_arena(pgl_call *call, pgl_csr *csr);
pgl_status pgl_keep_place(pgl_call *call, pgl_csr *csr);

/* The canonical CSR of an operand, or with `by_columns` of its transpose. */
pgl_status pgl_read_canonical(pgl_call *call, const pgl_operand *operand, pgl_dtype dtype,
                              bool by_columns, pgl_csr *csr);

/* Replaces a descriptor with that of the canonical form of the matrix, or of its transpose. */
pgl_status pgl_make_canonical(pgl_call *call, pgl_csr *csr, bool transpose);

/* The same into another descriptor, which comes with its index type alone. */
pgl_status pgl_reorder_into(pgl_call *call, pgl_csr *to, const pgl_csr *from, bool transpose);

/* Replaces a descriptor with one whose index type is given; the indices must fit. */
pgl_status pgl_set_index_type(pgl_call *call, pgl_csr *csr, pgl_dtype index_type);

/* A copy of the rows from `first` up to `end`, in a matrix that has its types already. */
pgl_status pgl_copy_rows(pgl_call *call, const pgl_csr *csr, int64_t first, int64_t end,
                         pgl_csr *rows, pgl_placer place);

/* Copies `rows` after those of `to`, which has room for them, and counts them in. */
pgl_status pgl_append_rows(pgl_call *call, pgl_csr *to, const pgl_csr *rows);

/* Gives a descriptor values of its own, in the arena. */
pgl_status pgl_copy_values(pgl_call *call, pgl_csr *csr, bool conj);

/* Places a matrix that has its shape and types, with a 1 in each row: in the first column, or
   with `diagonal` in column `shift` + row. */
pgl_status pgl_new_unit_rows(pgl_call *call, pgl_csr *csr, bool diagonal, int64_t shift);

pgl_status pgl_fetch_index(pgl_call *call, pgl_indices at, int64_t *value);

pgl_status pgl_add_row_lengths(pgl_call *call, int64_t *host, const pgl_csr *csr);

/* A view of a dense operand that the back end's product can take, or else room for a copy. */
pgl_status pgl_stage_dense_operand(pgl_call *call, pgl_matrix a, pgl_matrix *ready);

/* The same, with the copy made. */
pgl_status pgl_pack_dense_operand(pgl_call *call, pgl_matrix a, pgl_matrix *ready);

#endif

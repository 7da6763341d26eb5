/* What the files of the sparse products share. */
#ifndef PGL_SPARSE_SPARSE_H
#define PGL_SPARSE_SPARSE_H

#include "core/backend.h"
#include "sparse/operations.h"

/* Describes what a sparse operand stores (for CSC, the transpose), with values of `dtype`. Its
   arrays are copied only if they are not packed, of the right type, and aligned as given. Those of
   a foreign operand may still hold anything. */
pgl_status pgl_describe(pgl_call *call, const pgl_operand *operand, pgl_dtype dtype,
                        int64_t alignment, pgl_csr *csr);

/* Raises for what is wrong in such a descriptor, and fills in its order and any missing shape. */
pgl_status pgl_check_structure(pgl_call *call, const pgl_operand *operand, pgl_csr *csr);

/* Whatever makes a structure ends with a wait, so that the structure is good on any stream. */
static inline pgl_status pgl_refuse_building(pgl_call *call) {
    return pgl_refuse_capture(call, "making or planning a sparse matrix waits for the GPU, so do "
                                    "that, and its first product, beforehand");
}

pgl_status pgl_new_vector(pgl_call *call, int slot, const char *name, pgl_dtype dtype,
                          int64_t length, char **data);

/* Placers that make the caller's results, in the place of any earlier ones. */
pgl_status pgl_place_structure(pgl_call *call, pgl_csr *c);
pgl_status pgl_place_matrix(pgl_call *call, pgl_csr *c);

/* The placer for scratch. */
pgl_status pgl_place_in_arena(pgl_call *call, pgl_csr *csr);

/* Replaces a descriptor with that of the canonical form of the matrix, or of its transpose. */
pgl_status pgl_make_canonical(pgl_call *call, pgl_csr *csr, bool transpose);

/* Replaces a descriptor with one whose index type is given; the indices must fit. */
pgl_status pgl_set_index_type(pgl_call *call, pgl_csr *csr, pgl_dtype index_type);

/* A copy of the rows from `first` up to `end`, in a matrix that has its types already. */
pgl_status pgl_copy_rows(pgl_call *call, const pgl_csr *csr, int64_t first, int64_t end,
                         pgl_csr *rows, pgl_placer place);

/* Room in the arena for `nnz` indices and values. */
pgl_status pgl_new_entries(pgl_call *call, pgl_csr *csr);

/* Copies all entries of `from` into `to`, from position `offset` on. */
pgl_status pgl_copy_entries(pgl_call *call, const pgl_csr *to, int64_t offset, const pgl_csr *from);

pgl_status pgl_fetch_index(pgl_call *call, pgl_indices at, int64_t *value);

/* y = a x or a^T x, for x and y of any layout. */
pgl_status pgl_dense_product(pgl_call *call, pgl_matrix y, const pgl_operand *operand,
                             bool transpose, pgl_matrix x);

/* A sparse product in the making. */
typedef struct {
    pgl_csr a, b;        /* Canonical, with one index type. */
    const int64_t *work; /* On the device: the running count of scalar products, by row. */
    pgl_csr c;           /* The caller's results, once they are placed. */
} pgl_product;

/* Makes the results of c = a b, for canonical operands. Indices are int64 if those of `a` are, or
   if the entries need it. */
pgl_status pgl_sparse_product(pgl_call *call, pgl_csr a, pgl_csr b, pgl_dtype index_type);

/* A range of rows of the product, with its range of `work`. */
typedef struct {
    int64_t first, end;
    int64_t work_before, work_after;
} pgl_row_range;

/* The vendor's algorithms, from the fastest to the leanest, then on ever smaller panels of rows.
   `ladder_whole` does all rows in one go, results included, or returns PGL_DECLINED.
   `ladder_count` adds the entries of some rows to `nnz`. `ladder_fill` writes them, and their
   pointers, from position `nnz` on, which it advances. */
typedef struct {
    pgl_product *product;
    int64_t too_much_work; /* The fewest products on which every algorithm has failed. */
    int64_t nnz;
} pgl_ladder;

pgl_status pgl_ladder_whole(pgl_call *call, pgl_ladder *ladder, pgl_row_range rows);
pgl_status pgl_ladder_count(pgl_call *call, pgl_ladder *ladder, pgl_row_range rows);
pgl_status pgl_ladder_fill(pgl_call *call, pgl_ladder *ladder, pgl_row_range rows);

#endif

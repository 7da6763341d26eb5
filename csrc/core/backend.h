/* The primitives that every algorithm is written on, implemented once for CUDA and once for hosts.

   Matrices and CSR arrays live on the call's device, and work on them is only queued. Parameters
   marked "host" are ordinary memory, and a primitive that fills one has waited for the device.
   Each dense primitive treats every matrix of a stack. Unless it says otherwise it takes any
   strides, and the elementwise ones take empty operands too. */
#ifndef PGL_CORE_BACKEND_H
#define PGL_CORE_BACKEND_H

#include "core/array.h"
#include "core/csr.h"
#include "core/element.h"
#include "core/matrix.h"

/* to[:, j] = from[:, order[j]] * factors[j] + shifts[j], where every part is optional. */
typedef struct {
    /* A row for each matrix, of a wide type. A factor of zero gives zero, even from NaN. */
    const pgl_matrix *factors;
    int64_t host_factors; /* If not zero, they are real and a view of so many host numbers. */
    const void *shifts;   /* One packed row of the type of `to`, for all matrices. */
    const int32_t *order; /* `cols` numbers for each matrix. */
    bool add;             /* Add to what `to` holds. */
} pgl_copy_options;

/* What a product does to its target. */
typedef enum {
    PGL_SET,
    PGL_ADD,
    PGL_SUBTRACT
} pgl_update;

static inline pgl_update pgl_add_if(bool add) {
    return add ? PGL_ADD : PGL_SET;
}

/* C is updated with op(A) op(B), in the terms of a column-major BLAS. */
typedef struct {
    char *data;
    char op; /* 'N', 'T' or 'C'. */
    int32_t leading;
    int64_t step;
} pgl_gemm_operand;

typedef struct {
    pgl_dtype dtype;
    int32_t m, n, k;
    int64_t count;
    pgl_gemm_operand a, b, c;
    pgl_update update;
} pgl_gemm;

/* The factor of a = u diag(s) v^H in whose columns the largest entry is real and positive. */
typedef enum {
    PGL_LEAD_NONE,
    PGL_LEAD_U,
    PGL_LEAD_V
} pgl_lead;

typedef enum {
    PGL_FAULT_NOT_FINITE,
    PGL_FAULT_NO_CONVERGENCE,
    PGL_FAULT_OVERFLOW,
    PGL_FAULT_KINDS
} pgl_fault;

/* The first matrix of a stack whose SVD went wrong. */
typedef struct {
    pgl_fault kind;
    int64_t index; /* Stays below zero if none did. */
} pgl_svd_fault;

typedef struct {
    bool left, proper;
} pgl_polar_form;

/* Up to this size, a GPU has one kernel for square polar factors, and one for their gradient. */
enum {
    PGL_FUSED_POLAR_SIZE = 4
};

/* A whole SVD in one kernel. `a` is not wide. `u` is optional, may be `a`, and may have up to as
   many columns as rows; `v` is optional given `u`. A matrix that is not finite or does not converge
   gives NaN. */
typedef struct {
    pgl_matrix a, u, s, v;
    pgl_lead lead;
    bool is_gram;      /* Then eigh is the other way to do it. */
    bool largest_only; /* Without vectors: the other values may be right to half of their digits. */
    /* Only if `jacobi_takes` it: `u` and `v` get the unitary and the Hermitian polar factor. */
    const pgl_polar_form *polar;
} pgl_small_svd;

/* The gradient of a loss with respect to `a`, from those with respect to its polar factors. */
typedef struct {
    pgl_matrix to, a;
    pgl_matrix of_unitary, of_hermitian; /* Each is optional. */
    pgl_polar_form form;
    double tie_width; /* A sum of two values counts as zero up to this share of the largest. */
} pgl_polar_gradient_job;

typedef struct {
    pgl_status (*run)(pgl_call *call, void *state); /* NULL for nothing. */
    void *state;
} pgl_errand;

/* A block that is to become orthonormal, and orthogonal to an orthonormal, row-major basis of its
   type. That may be empty. The rest is optional, and of the wide type. */
typedef struct {
    pgl_matrix block, basis;
    /* A Hermitian square for as many of the basis's last columns. Its own last columns and rows get
       the block's overlaps with those. */
    pgl_matrix corner;
    pgl_matrix
        factor; /* Column-major. It gets f, with f^H f the Gram matrix of what those leave. */
    /* What `extend_basis` queues before it waits, on the chance that it will not decline. */
    pgl_errand ahead;
} pgl_extension;

/* One Cholesky QR finishes a block whose Gram matrix is this near to I in the Frobenius norm. */
#define PGL_NEARLY_ORTHONORMAL 0.5

/* A column that was to be 1 long, but has a square this small, may be all rounding error. */
#define PGL_LEAST_FIRST_ORDER_SQUARE 0.25

/* What to find from the singular values that count. Each pointer is optional, and packed. */
typedef struct {
    double rtol;
    const double *rtols; /* In the place of `rtol`, one for each matrix. */
    double *inverses;    /* Of the values, or 0. */
    pgl_indices ranks;
} pgl_cutoff;

/* A sum in one chain loses accuracy with its length, so totals are made of chains this short. */
enum {
    PGL_CHAIN_ROWS = 64
};

/* Whether columns are better reduced side by side, in one chain each, as they share their lines of
   memory and do not fit a cache. */
static inline bool pgl_reduces_across(pgl_matrix a) {
    return pgl_order_of(a) == PGL_ROW_MAJOR && pgl_elements(a) > 2 * PGL_MIB;
}

/* What a look at a sparse matrix found. Positions are INT64_MAX where nothing is wrong. */
typedef struct {
    int64_t bad_major, bad_index; /* The first is of a pointer, or for COO of a row. */
    int64_t rows_used, cols_used; /* One more than the largest index. The first is only for COO. */
    bool canonical;
} pgl_csr_report;

/* The sparse side of a product with a dense operand. Its entries may be in any order. */
typedef struct {
    pgl_csr a;
    bool transpose;
    bool checked; /* Otherwise its arrays may hold anything. */
    /* Optional, and only for back ends that plan: where in `values` each entry's value is. */
    const char *sources;
    pgl_csr_plan plan;
} pgl_csr_product;

/* The product of two CSR matrices of one value type. An operand that is not marked as canonical may
   hold anything. `a` may be some of the rows of a canonical matrix, with its pointers as they are.
 */
typedef struct {
    pgl_csr a, b;
    /* Optional. If `a` has a longer row, the count may give up, and set a range that holds all
     * such. */
    int64_t longest_row;
    pgl_row_range long_rows;
    int64_t nnz; /* These two come from the count. */
    void *plan;
} pgl_spgemm;

/* In each row: the entries whose pgl_magnitude_key is above `bar`, and of those the `most` largest.
   Ties go to the lower column. */
typedef struct {
    int64_t bar;
    int32_t most;
} pgl_pruning;

struct pgl_backend {
    int64_t panel_bytes; /* A good size for a buffer that a tall matrix is streamed through. */
    int64_t stack_bytes; /* A good amount of scratch for the matrices that are treated at once. */
    int64_t parallel_elements; /* The size of a product that keeps the whole device busy. */
    /* For choosing between methods: the operations of a large product that take as long as reading
       a byte of memory, and as one small step. They are fixed, so that results repeat. */
    double flops_per_byte, flops_per_step;
    double flops_per_sparse_byte;
    /* In those terms, a product of so many elements with so many columns, if the back end has a
       quicker way than BLAS; otherwise infinity. */
    double (*thin_cost)(const pgl_call *call, pgl_dtype dtype, double elements, int64_t width);

    /* `end` runs after the arena is freed, and only if `begin` succeeded. */
    pgl_status (*begin)(pgl_call *call);
    void (*end)(pgl_call *call);

    pgl_status (*wait)(pgl_call *call);
    pgl_status (*upload)(pgl_call *call, void *to, const void *host, int64_t bytes);
    pgl_status (*download)(pgl_call *call, void *host, const void *from, int64_t bytes);
    pgl_status (*set_bytes)(pgl_call *call, void *to, int value, int64_t bytes);
    /* Scratch that is quick to download, which must be the very next step after its writing. */
    pgl_status (*landing)(pgl_call *call, int64_t count, int64_t item_bytes, void *pointer);

    /* ---- Elementwise ---- */

    /* Copies between arrays of one shape and any alignment. `from` may be of any type. */
    pgl_status (*repack)(pgl_call *call, const pgl_array *to, const pgl_array *from);
    /* Converts too; a real `to` takes the real part. Without `order`, `to` may be `from`. */
    pgl_status (*copy)(pgl_call *call, pgl_matrix to, pgl_matrix from, pgl_copy_options options);
    pgl_status (*fill)(pgl_call *call, pgl_matrix to, double value);
    /* Overwrites the columns whose amplitude is not zero with pgl_noise times that amplitude. */
    pgl_status (*fill_noise)(pgl_call *call, pgl_matrix to, const double *amplitudes,
                             uint32_t seed);

    /* Applies pgl_scaled to a packed run, in place. */
    pgl_status (*scale_values)(pgl_call *call, void *values, pgl_dtype dtype, int64_t count,
                               pgl_value_map map);

    /* ---- Reductions ---- */

    /* The largest real or imaginary part of each matrix; infinity if it holds a NaN. */
    pgl_status (*max_abs)(pgl_call *call, double *host, pgl_matrix a);
    pgl_status (*column_norms)(pgl_call *call, double *host, pgl_matrix a);
    /* The compensated sum of a stack, as one matrix of the same or the wide type. */
    pgl_status (*sum_stack)(pgl_call *call, pgl_matrix to, pgl_matrix parts, bool add);
    /* Scales each column by the phase that makes its first largest entry real and positive, and
       writes that phase to `phases`, a packed row of the wide type. */
    pgl_status (*orient)(pgl_call *call, pgl_matrix phases, pgl_matrix a);

    /* Each row of the real `to` gets up to `chains_per_total` chains of the rows of `a`, or one if
       pgl_reduces_across. */
    int64_t chains_per_total;
    pgl_status (*reduce_rows)(pgl_call *call, pgl_matrix to, pgl_matrix a, pgl_reduction reduction);
    /* Optional, in one step, or it declines. Each matrix gets the largest or the smallest of its
       sums of magnitudes down columns. */
    pgl_status (*reduce_sums)(pgl_call *call, pgl_matrix to, pgl_matrix a, pgl_reduction reduction);
    pgl_status (*cut_values)(pgl_call *call, pgl_matrix s, const pgl_cutoff *cutoff);

    /* ---- Products ---- */

    pgl_status (*gemm)(pgl_call *call, const pgl_gemm *gemm);
    /* Optional. c = a b or c += a b, for single matrices of any size whose layouts suit BLAS. It
       declines unless c has so few columns that it beats gemm. */
    pgl_status (*thin_multiply)(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix b, bool add);
    /* These compute in double precision, straight from the caller's array. g = a^H a is wide. */
    bool (*direct_gram_takes)(const pgl_call *call, pgl_matrix a);
    pgl_status (*direct_gram)(pgl_call *call, pgl_matrix g, pgl_matrix a);
    /* c = a x, for a wide x and any a of up to `narrow_width` real columns. c is of a's type, is no
     * wider, and may be part of it. */
    int64_t narrow_width;
    pgl_status (*narrow_multiply)(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix x);

    /* Optional, in one kernel. It waits, and declines an ill-conditioned block without changing it.
     */
    bool (*extension_takes)(const pgl_call *call, pgl_matrix block, int64_t basis_cols);
    pgl_status (*extend_basis)(pgl_call *call, const pgl_extension *extension);

    /* ---- Factorisations of finite, well-scaled, packed column-major stacks of a wide type ---- */

    /* Ascending eigenvalues, from the lower triangle. `a` is left holding the first `vectors`
       eigenvectors, and PGL_NO_CONVERGENCE also means that they are not orthogonal. */
    pgl_status (*eigh)(pgl_call *call, pgl_matrix a, int64_t vectors, double *host);
    /* Overwrites a = c^H c, of which both triangles are read, with the upper triangular c, and sets
       `inverse` to its inverse. That holds a NaN if the matrix is not positive definite. This one
       is safe on any content. */
    pgl_status (*cholesky)(pgl_call *call, pgl_matrix a, pgl_matrix inverse);
    /* The same to first order in e, for a = l (I + e + e^H) l with l diagonal and e strictly upper
       triangular: c = (I + e) l. `host` gets the sum of squares of each column of e, or infinity
       where a's diagonal is not above PGL_LEAST_FIRST_ORDER_SQUARE. */
    pgl_status (*first_order_cholesky)(pgl_call *call, double *host, pgl_matrix c,
                                       pgl_matrix inverse, pgl_matrix a);
    /* The thin SVD of `a`, which is not wide and is destroyed. `u` and `vh` are optional. */
    pgl_status (*gesvd)(pgl_call *call, pgl_matrix a, pgl_matrix u, pgl_matrix vh, double *host);
    /* Optional. The same with both of those, sooner and less accurately. */
    pgl_status (*gesdd)(pgl_call *call, pgl_matrix a, pgl_matrix u, pgl_matrix vh, double *host);
    /* Optional. The upper triangle `r` becomes that of a QR factorisation of itself on top of
       `rows`, which are destroyed. */
    pgl_status (*absorb_rows)(pgl_call *call, pgl_matrix r, pgl_matrix rows);

    /* ---- Whole small SVDs. Each `*_takes` may be NULL, for never. ---- */

    bool (*jacobi_takes)(pgl_call *call, const pgl_small_svd *svd);
    /* Waits only if it is given `host_fault`. */
    pgl_status (*jacobi)(pgl_call *call, const pgl_small_svd *svd, pgl_svd_fault *host_fault);
    /* For the matrices whose polar factors `jacobi` takes. */
    pgl_status (*polar_gradient)(pgl_call *call, const pgl_polar_gradient_job *job);
    /* Whether gesvd is faster than the Gram route. The flag asks for all values, alone. */
    bool (*gesvd_takes)(pgl_matrix a, bool values_alone);

    /* ---- Sparse. A new matrix comes with its shape, and gets its `nnz` before `place` runs. ----
     */

    /* For CSR or COO. Safe on any content of the arrays. */
    pgl_status (*csr_inspect)(pgl_call *call, const pgl_csr *a, pgl_csr_report *host);
    /* to[i] = from[i] + shift, or i + shift if `from` has no data. `to` may be `from`. */
    pgl_status (*shift_indices)(pgl_call *call, pgl_indices to, pgl_indices from, int64_t count,
                                int64_t shift);
    /* The pointers of a COO matrix whose rows are in order, and the reverse. */
    pgl_status (*count_rows)(pgl_call *call, pgl_indices pointers, const pgl_csr *a);
    pgl_status (*expand_rows)(pgl_call *call, pgl_indices rows, const pgl_csr *a, int64_t shift);
    /* The canonical form of a CSR or COO matrix or of its transpose, with duplicates summed in
       stored order. */
    pgl_status (*csr_reorder)(pgl_call *call, pgl_csr *to, const pgl_csr *from, bool transpose,
                              pgl_placer place);
    /* Without pointers and indices, `from` is dense and row-major. */
    pgl_status (*csr_drop_zeros)(pgl_call *call, pgl_csr *to, const pgl_csr *from,
                                 pgl_placer place);
    /* For canonical operands of one value type and one index type. */
    pgl_status (*csr_add)(pgl_call *call, pgl_csr *c, const pgl_csr *a, const pgl_csr *b,
                          bool subtract, pgl_placer place);
    /* Writes a canonical matrix to the cells of pgl_cell_of. */
    pgl_status (*csr_render)(pgl_call *call, pgl_matrix to, const pgl_csr *a, pgl_rendering what,
                             int64_t diagonal);

    /* y = a x or a^T x, for packed, aligned, row-major x and y, of which none is empty or wider
       than PGL_MOST_DENSE_COLUMNS. It returns PGL_BAD_VALUE, without a message, if the structure
       is wrong, and may decline a^T x. */
    pgl_status (*csr_multiply)(pgl_call *call, pgl_matrix y, const pgl_csr_product *product,
                               pgl_matrix x);
    /* Sets the values of a checked `a` to those of left right^T, for packed row-major operands. */
    pgl_status (*csr_sample)(pgl_call *call, const pgl_csr *a, pgl_matrix left, pgl_matrix right);
    /* These two are NULL in a back end that needs no plans. One makes the plan's arrays as results.
       The other gives the transposed structure, with its sources in the place of values, in as many
       layers as `to` has rows for.
     */
    pgl_status (*csr_plan)(pgl_call *call, pgl_csr_plan *plan, const pgl_csr *a);
    pgl_status (*csr_sort_sources)(pgl_call *call, pgl_csr *to, const pgl_csr *from,
                                   pgl_placer place);

    /* Waits. Marks the operands that it finds canonical, and declines unless both are. */
    pgl_status (*spgemm_count)(pgl_call *call, pgl_spgemm *product);
    /* Writes a counted product's rows to `c`, from `first_entry` on. This can be done once. Sums
       are formed in double precision, in the order of a's row. */
    pgl_status (*spgemm_fill)(pgl_call *call, const pgl_spgemm *product, const pgl_csr *c,
                              int64_t first_entry);
    /* Destroys the entries of `from`. */
    pgl_status (*csr_prune)(pgl_call *call, pgl_csr *to, const pgl_csr *from, pgl_pruning rule,
                            pgl_placer place);
};

static inline pgl_status pgl_copy(pgl_call *call, pgl_matrix to, pgl_matrix from) {
    const pgl_copy_options plain = {
        .factors = 0, .host_factors = 0, .shifts = 0, .order = 0, .add = false};
    return call->backend->copy(call, to, from, plain);
}

/* Multiplies or divides a packed run in place. */
static inline pgl_status pgl_apply_factor(pgl_call *call, void *values, pgl_dtype dtype,
                                          int64_t count, pgl_value_map map) {
    return map.factor.re == 1 && map.factor.im == 0
               ? PGL_OK
               : call->backend->scale_values(call, values, dtype, count, map);
}

static inline pgl_status pgl_scale(pgl_call *call, void *values, pgl_dtype dtype, int64_t count,
                                   pgl_number factor) {
    const pgl_value_map map = {.factor = factor, .divide = false, .conj = false};
    return pgl_apply_factor(call, values, dtype, count, map);
}

static inline bool pgl_is_narrow(const pgl_call *call, pgl_matrix a) {
    return pgl_real_width(a) <= call->backend->narrow_width &&
           pgl_step_enabled(call, PGL_STEP_NARROW);
}

static inline bool pgl_extension_is_fused(const pgl_call *call, pgl_matrix block,
                                          int64_t basis_cols) {
    return pgl_step_enabled(call, PGL_STEP_FUSED_EXTENSION) && call->backend->extension_takes &&
           call->backend->extension_takes(call, block, basis_cols);
}

static inline pgl_status pgl_set_identity(pgl_call *call, pgl_matrix a) {
    PGL_TRY(call->backend->fill(call, a, 0));
    return call->backend->fill(call, pgl_diagonal(a), 1);
}

#endif

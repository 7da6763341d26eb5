/* Matrix norms: a number for each column, row or singular value, and then one for all of those. */
#include "dense/reduce.h"
#include "svd/derived.h"
#include "svd/factors.h"

static pgl_status of_entries(pgl_call *call, pgl_matrix norms, pgl_matrix a,
                             pgl_reduction reduction) {
    a = pgl_for_entries(a);
    if (a.cols > 1) {
        PGL_TRY(pgl_reduce_columns(call, &a, reduction));
        a = pgl_transpose(a);
    }
    return pgl_reduce_into(call, norms, a, reduction);
}

static pgl_status of_column_sums(pgl_call *call, pgl_matrix norms, pgl_matrix a,
                                 pgl_reduction reduction) {
    pgl_status status = call->backend->reduce_sums
                            ? call->backend->reduce_sums(call, norms, a, reduction)
                            : PGL_DECLINED;
    if (status != PGL_DECLINED) {
        return status;
    }
    PGL_TRY(pgl_reduce_columns(call, &a, PGL_SUM));
    return pgl_reduce_into(call, norms, pgl_transpose(a), reduction);
}

pgl_status pgl_matrix_norm(pgl_call *call, const pgl_array *x, pgl_norm_terms terms,
                           pgl_reduction reduction, bool keepdims) {
    PGL_TRY((terms == PGL_OF_SINGULAR_VALUES ? pgl_check_svd_input : pgl_check_matrices)(call, x));
    bool no_rows = x->shape[x->ndim - 2] == 0 && terms != PGL_OF_COLUMN_SUMS;
    bool no_cols = x->shape[x->ndim - 1] == 0 && terms != PGL_OF_ROW_SUMS;
    if (reduction == PGL_SMALLEST && (no_rows || no_cols)) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "x has shape %s, so a negative ord has nothing to take the smallest of",
                        pgl_tuple_text(x->shape, x->ndim).text);
    }
    pgl_array result = {.name = "the norm", .dtype = pgl_real_type(pgl_working_type(x->dtype))};
    PGL_TRY(pgl_new_stack_result(call, 0, x, keepdims ? 2 : 0, (const int64_t[]){1, 1}, &result));
    pgl_matrix norms =
        pgl_packed(result.data, result.dtype, pgl_array_size(&result), 1, 1, PGL_ROW_MAJOR);
    if (pgl_array_size(x) == 0) {
        return call->backend->fill(call, norms, 0);
    }
    pgl_matrix a;
    if (terms == PGL_OF_SINGULAR_VALUES) {
        PGL_TRY(pgl_find_values(call, x, reduction == PGL_LARGEST, &a));
        return pgl_reduce_into(call, norms, pgl_transpose(a), reduction);
    }
    PGL_TRY(pgl_read_as_stack(call, x, 2, pgl_working_type(x->dtype), &a));
    return terms == PGL_OF_ENTRIES
               ? of_entries(call, norms, a, reduction)
               : of_column_sums(call, norms, terms == PGL_OF_ROW_SUMS ? pgl_transpose(a) : a,
                                reduction);
}

/* A proof that matrices have full rank, which spares the rank their singular values.

   With a^H a = c^H c, the product of the Frobenius norms of c and of its inverse bounds the
   condition number. That takes a fraction of the time of the eigensolver, whose vectors double
   precision needs even for values alone. */
#include "core/arena.h"
#include "dense/cholesky.h"
#include "dense/products.h"
#include "dense/reduce.h"
#include "svd/derived.h"
#include "svd/routes.h"

/* The least inverse square of that bound that outweighs the tolerance and all rounding errors. */
static double least_margin(pgl_matrix a, double rtol) {
    return (4 * rtol * rtol) + (32 * pgl_gram_bias(a)) + (4 * DBL_EPSILON * a.cols);
}

/* A proof that fails is wasted. So it must be cheap beside the values, and likely for a stack of
   Gaussian matrices. */
static bool is_worth_trying(pgl_call *call, pgl_matrix a, double margin) {
    /* The eigensolver takes about a step for each column. */
    bool gram_is_cheap = a.rows <= 4 * (int64_t)a.cols ||
                         16 * (double)pgl_elements(a) <= call->backend->flops_per_step;
    pgl_svd_job values = {.a = a};
    bool values_are_cheap = pgl_gesvd_goes_first(call, &values) ||
                            (a.cols <= 12 && pgl_jacobi_takes(call, &(pgl_small_svd){.a = a}));
    double freedom = 1.0 + a.rows - a.cols;
    double likely = a.cols * sqrt(a.rows / freedom) * pow((double)a.count, 1 / freedom);
    return gram_is_cheap && !values_are_cheap && a.count * a.cols <= 32 * PGL_KIB &&
           4 * likely * likely * margin < 1;
}

static pgl_status prove(pgl_call *call, const pgl_array *x, double margin) {
    pgl_matrix a;
    PGL_TRY(pgl_read_as_stack(call, x, 2, pgl_working_type(x->dtype), &a));
    a = a.rows < a.cols ? pgl_transpose(a) : a;
    pgl_matrix g;
    double *traces = NULL;
    pgl_cholesky_factors factors = {0};
    PGL_TRY(pgl_host_scratch(call, a.count, sizeof *traces, (void *)&traces));
    PGL_TRY(pgl_gram(call, a, &g));
    PGL_TRY(pgl_cholesky(call, g, &factors));
    PGL_TRY(pgl_fetch_totals(call, traces, pgl_transpose(pgl_diagonal(g)), PGL_SUM));
    for (int64_t item = 0; item < a.count; item++) {
        double inverse_trace = 0;
        for (int64_t i = item * a.cols; i < (item + 1) * a.cols; i++) {
            inverse_trace += factors.norms[i] * factors.norms[i];
        }
        if (!pgl_is_moderate_square(traces[item]) || traces[item] * inverse_trace * margin >= 1) {
            return PGL_DECLINED;
        }
    }
    pgl_record_step(call, PGL_STEP_FULL_RANK);
    return PGL_OK;
}

pgl_status pgl_prove_full_rank(pgl_call *call, const pgl_array *x, double rtol) {
    int64_t rows = x->shape[x->ndim - 2];
    int64_t cols = x->shape[x->ndim - 1];
    pgl_matrix shape =
        pgl_packed(NULL, pgl_working_type(x->dtype), pgl_array_size(x) / (rows * cols),
                   pgl_max(rows, cols), pgl_min(rows, cols), PGL_ROW_MAJOR);
    double margin = least_margin(shape, rtol);
    if (pgl_is_single(shape.dtype) || call->capturing ||
        !pgl_step_enabled(call, PGL_STEP_FULL_RANK) || !is_worth_trying(call, shape, margin)) {
        return PGL_DECLINED;
    }
    pgl_mark mark = call->arena;
    pgl_status status = prove(call, x, margin);
    pgl_release(call, mark);
    return status == PGL_NO_MEMORY ? PGL_DECLINED : status;
}

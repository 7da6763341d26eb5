/* a = q p or p q, from a = u s vh: q = u vh, and p = vh^H s vh or u s u^H. */
#include "core/arena.h"
#include "dense/products.h"
#include "dense/vectors.h"
#include "svd/derived.h"
#include "svd/factors.h"
#include "svd/routes.h"

/* Ones, but for a last -1 where u vh reflects.

   The singular values of I + u vh come in pairs, apart from a 2 for each eigenvalue 1 and a 0 for
   each -1. So their alternating sum tells whether the number of either is odd. */
static pgl_status find_signs(pgl_call *call, pgl_usv usv, pgl_matrix *signs) {
    pgl_matrix vh;
    pgl_matrix sum;
    int64_t n = usv.s.cols;
    double *values = NULL;
    PGL_TRY(pgl_new_matrix(call, PGL_F64, usv.s.count, 1, n, PGL_ROW_MAJOR, signs));
    pgl_mark mark = call->arena;
    PGL_TRY(pgl_weighted_rows(call, usv.vh, NULL, &vh));
    PGL_TRY(pgl_new_matrix(call, usv.u.dtype, usv.u.count, n, n, PGL_ROW_MAJOR, &sum));
    PGL_TRY(pgl_multiply(call, sum, usv.u, vh, PGL_IN_DOUBLE));
    pgl_matrix found = usv.s;
    PGL_TRY(pgl_new_matrix(call, found.dtype, found.count, 1, n, PGL_ROW_MAJOR, &found));
    PGL_TRY(call->backend->fill(call, found, 1));
    PGL_TRY(call->backend->copy(call, pgl_diagonal(sum), found, (pgl_copy_options){.add = true}));
    PGL_TRY(pgl_svd_stack(call, (pgl_small_svd){.a = sum, .s = found}, NULL));
    PGL_TRY(pgl_new_column_values(call, found, &values));
    PGL_TRY(pgl_fetch_row(call, values, found));
    for (double *row = values; row < values + pgl_elements(found); row += n) {
        double alternating = 0;
        for (int64_t i = 0; i < n; i++) {
            alternating += i % 2 == 0 ? row[i] : -row[i];
            row[i] = 1;
        }
        row[n - 1] = (alternating > 1) == (n % 2 == 1) ? 1 : -1;
    }
    PGL_TRY(pgl_store_row(call, *signs, values, false));
    pgl_release(call, mark);
    return PGL_OK;
}

/* p = f^H diag(s signs) f, as a half plus its adjoint, so that it is exactly Hermitian. */
static pgl_status form_hermitian(pgl_call *call, pgl_matrix p, pgl_matrix f, pgl_matrix s,
                                 const pgl_matrix *signs) {
    pgl_mark mark = call->arena;
    pgl_matrix weights;
    pgl_matrix weighted;
    pgl_matrix half;
    PGL_TRY(pgl_new_matrix(call, PGL_F64, s.count, 1, s.cols, PGL_ROW_MAJOR, &weights));
    PGL_TRY(call->backend->copy(call, weights, s, (pgl_copy_options){.factors = signs}));
    PGL_TRY(pgl_scale(call, weights.data, PGL_F64, pgl_elements(weights), (pgl_number){0.5, 0}));
    PGL_TRY(pgl_weighted_rows(call, f, &weights, &weighted));
    PGL_TRY(pgl_new_matrix(call, p.dtype, p.count, p.rows, p.cols, PGL_ROW_MAJOR, &half));
    PGL_TRY(pgl_multiply(call, half, pgl_adjoint(f), weighted, PGL_IN_DOUBLE));
    PGL_TRY(pgl_copy(call, p, half));
    PGL_TRY(call->backend->copy(call, p, pgl_adjoint(half), (pgl_copy_options){.add = true}));
    pgl_release(call, mark);
    return PGL_OK;
}

static pgl_status from_factors(pgl_call *call, const pgl_array *x, pgl_polar_form form,
                               pgl_bad_input bad_input, pgl_matrix q, pgl_matrix p) {
    pgl_usv usv;
    pgl_matrix signs;
    PGL_TRY(pgl_factorise(call, x, bad_input, q, &usv));
    PGL_TRY(form.proper ? find_signs(call, usv, &signs) : PGL_OK);
    const pgl_matrix *weights = form.proper ? &signs : NULL;
    PGL_TRY(form_hermitian(call, p, form.left ? pgl_adjoint(usv.u) : usv.vh, usv.s, weights));
    return pgl_recombine(call, usv, weights);
}

pgl_status pgl_polar(pgl_call *call, const pgl_array *x, pgl_polar_form form, bool check_finite) {
    PGL_TRY(pgl_check_svd_input(call, x));
    const int64_t *sides = x->shape + x->ndim - 2;
    if (form.proper && (sides[0] != sides[1] || pgl_is_complex(x->dtype))) {
        return PGL_FAIL(call, sides[0] != sides[1] ? PGL_BAD_VALUE : PGL_BAD_TYPE,
                        "x has shape %s and type %s, but proper=True needs real, square matrices",
                        pgl_tuple_text(x->shape, x->ndim).text, pgl_dtype_name(x->dtype));
    }
    pgl_array results[] = {{.name = "U", .dtype = pgl_working_type(x->dtype)},
                           {.name = "P", .dtype = pgl_working_type(x->dtype)}};
    int64_t side = sides[form.left ? 0 : 1];
    pgl_matrix q;
    pgl_matrix p;
    PGL_TRY(pgl_new_stack_result(call, 0, x, 2, sides, &results[0]));
    PGL_TRY(pgl_new_stack_result(call, 1, x, 2, (const int64_t[]){side, side}, &results[1]));
    PGL_TRY(pgl_view_as_stack(call, &results[0], 2, &q));
    PGL_TRY(pgl_view_as_stack(call, &results[1], 2, &p));
    if (pgl_array_size(x) == 0) {
        return call->backend->fill(call, p, 0);
    }
    pgl_bad_input bad_input = check_finite ? PGL_RAISE_AND_ADVISE : PGL_GIVE_NAN;
    pgl_small_svd fused = {.a = q, .u = q, .v = p, .polar = &form};
    return pgl_jacobi_takes(call, &fused) ? pgl_decompose(call, x, fused, bad_input)
                                          : from_factors(call, x, form, bad_input, q, p);
}

static pgl_status read_gradient(pgl_call *call, const pgl_array *given, const pgl_array *x,
                                pgl_matrix *stack) {
    if (given == NULL) {
        return PGL_OK;
    }
    if (!pgl_same_shape(given, x)) {
        return PGL_FAIL(call, PGL_BAD_VALUE, "%s has shape %s, but it needs that of x, %s",
                        given->name, pgl_tuple_text(given->shape, given->ndim).text,
                        pgl_tuple_text(x->shape, x->ndim).text);
    }
    return pgl_read_as_stack(call, given, 2, pgl_working_type(x->dtype), stack);
}

pgl_status pgl_polar_gradient(pgl_call *call, const pgl_array *x, const pgl_array *const given[2],
                              pgl_polar_form form, double tie_width) {
    PGL_TRY(pgl_check_matrices(call, x));
    pgl_array result = {.name = "the gradient", .dtype = pgl_working_type(x->dtype)};
    pgl_polar_gradient_job job = {.form = form, .tie_width = tie_width};
    PGL_TRY(pgl_new_stack_result(call, 0, x, 2, x->shape + x->ndim - 2, &result));
    if (pgl_array_size(x) == 0) {
        return PGL_OK;
    }
    PGL_TRY(pgl_view_as_stack(call, &result, 2, &job.to));
    PGL_TRY(pgl_read_as_stack(call, x, 2, result.dtype, &job.a));
    pgl_small_svd fused = {.a = job.a, .polar = &form};
    if (call->backend->polar_gradient == NULL || !call->backend->jacobi_takes(call, &fused)) {
        return PGL_FAIL(call, PGL_BAD_VALUE, "no kernel has the gradient for x of shape %s",
                        pgl_tuple_text(x->shape, x->ndim).text);
    }
    PGL_TRY(read_gradient(call, given[0], x, &job.of_unitary));
    PGL_TRY(read_gradient(call, given[1], x, &job.of_hermitian));
    return call->backend->polar_gradient(call, &job);
}

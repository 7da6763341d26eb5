/* The pseudo-inverse and the rank, from the singular values above a tolerance. */
#include "core/arena.h"
#include "svd/derived.h"
#include "svd/factors.h"

static pgl_status check_tolerance(pgl_call *call, const pgl_array *x, const pgl_array *rtol) {
    if (pgl_is_complex(rtol->dtype)) {
        return PGL_FAIL(call, PGL_BAD_TYPE, "rtol has type %s, but it must be real",
                        pgl_dtype_name(rtol->dtype));
    }
    int missing = x->ndim - 2 - rtol->ndim;
    bool fits = missing >= 0;
    for (int axis = 0; fits && axis < rtol->ndim; axis++) {
        fits = rtol->shape[axis] == 1 || rtol->shape[axis] == x->shape[missing + axis];
    }
    if (!fits) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "rtol has shape %s, but it must broadcast to that of the stack, %s",
                        pgl_tuple_text(rtol->shape, rtol->ndim).text,
                        pgl_tuple_text(x->shape, x->ndim - 2).text);
    }
    return PGL_OK;
}

static pgl_status check_arguments(pgl_call *call, const pgl_array *x, pgl_tolerance rtol) {
    PGL_TRY(pgl_check_svd_input(call, x));
    return rtol.array ? check_tolerance(call, x, rtol.array) : PGL_OK;
}

static pgl_status read_tolerance(pgl_call *call, const pgl_array *x, pgl_tolerance rtol,
                                 pgl_cutoff *cutoff) {
    double long_side = (double)pgl_max(x->shape[x->ndim - 2], x->shape[x->ndim - 1]);
    cutoff->rtol =
        rtol.number < 0 ? long_side * pgl_epsilon(pgl_working_type(x->dtype)) : rtol.number;
    cutoff->rtols = NULL;
    if (rtol.array == NULL) {
        return PGL_OK;
    }
    /* With a last axis of length 1, so that it has one even for a single matrix. */
    pgl_array spread = *rtol.array;
    spread.ndim = x->ndim - 1;
    for (int axis = 0; axis < spread.ndim; axis++) {
        int own = axis - (x->ndim - 2 - rtol.array->ndim);
        bool varies = own >= 0 && own < rtol.array->ndim && rtol.array->shape[own] > 1;
        spread.shape[axis] = axis < x->ndim - 2 ? x->shape[axis] : 1;
        spread.strides[axis] = varies ? rtol.array->strides[own] : 0;
    }
    pgl_array packed;
    PGL_TRY(pgl_new_array_like(call, &spread, PGL_F64, &packed));
    cutoff->rtols = (const double *)packed.data;
    return call->backend->repack(call, &packed, &spread);
}

pgl_status pgl_pinv(pgl_call *call, const pgl_array *x, pgl_tolerance rtol) {
    PGL_TRY(check_arguments(call, x, rtol));
    pgl_array result = {.name = "the pseudo-inverse", .dtype = pgl_working_type(x->dtype)};
    int64_t sides[] = {x->shape[x->ndim - 1], x->shape[x->ndim - 2]};
    PGL_TRY(pgl_new_stack_result(call, 0, x, 2, sides, &result));
    if (pgl_array_size(x) == 0) {
        return PGL_OK;
    }
    pgl_matrix inverse;
    pgl_usv usv;
    PGL_TRY(pgl_view_as_stack(call, &result, 2, &inverse));
    PGL_TRY(pgl_factorise(call, x, PGL_RAISE, pgl_adjoint(inverse), &usv));
    pgl_cutoff cutoff = {0};
    pgl_matrix weights;
    PGL_TRY(read_tolerance(call, x, rtol, &cutoff));
    PGL_TRY(pgl_new_matrix(call, PGL_F64, usv.s.count, 1, usv.s.cols, PGL_ROW_MAJOR, &weights));
    cutoff.inverses = (double *)weights.data;
    PGL_TRY(call->backend->cut_values(call, usv.s, &cutoff));
    return pgl_recombine(call, usv, &weights);
}

pgl_status pgl_matrix_rank(pgl_call *call, const pgl_array *x, pgl_tolerance rtol,
                           pgl_dtype result_type) {
    PGL_TRY(check_arguments(call, x, rtol));
    pgl_array result = {.name = "the rank", .dtype = result_type};
    PGL_TRY(pgl_new_stack_result(call, 0, x, 0, NULL, &result));
    if (pgl_array_size(x) == 0) {
        int64_t bytes = pgl_array_size(&result) * pgl_dtype_size(result_type);
        return bytes > 0 ? call->backend->set_bytes(call, result.data, 0, bytes) : PGL_OK;
    }
    pgl_cutoff cutoff = {.ranks = {result.data, result_type}};
    PGL_TRY(read_tolerance(call, x, rtol, &cutoff));
    pgl_matrix s;
    pgl_status status = cutoff.rtols ? PGL_DECLINED : pgl_prove_full_rank(call, x, cutoff.rtol);
    if (status == PGL_DECLINED) {
        PGL_TRY(pgl_find_values(call, x, false, &s));
    } else {
        /* Then equal values give the same rank as the true ones. */
        PGL_TRY(status);
        PGL_TRY(pgl_new_values(call, x, &s));
        PGL_TRY(call->backend->fill(call, s, 1));
    }
    return call->backend->cut_values(call, s, &cutoff);
}

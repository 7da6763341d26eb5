#include "svd/svd.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/overlap.h"
#include "svd/routes.h"

static const char *const result_names[PGL_SVD_RESULTS] = {"U", "S", "Vh"};

static int matrix_dims(int slot) {
    return slot == PGL_SVD_S ? 1 : 2;
}

/* The shape and type of one result. */
static void describe_result(const pgl_svd_request *request, int slot, pgl_array *result) {
    const pgl_array *x = request->x;
    int row_axis = x->ndim - 2;
    int64_t short_side = pgl_min(x->shape[row_axis], x->shape[row_axis + 1]);
    *result = *x;
    result->name = result_names[slot];
    result->dtype = pgl_working_type(x->dtype);
    if (slot == PGL_SVD_S) {
        result->dtype = pgl_real_type(result->dtype);
        result->ndim--;
        result->shape[row_axis] = short_side;
    } else if (slot == PGL_SVD_U) {
        result->shape[row_axis + 1] = request->full_matrices ? x->shape[row_axis] : short_side;
    } else {
        result->shape[row_axis] = request->full_matrices ? x->shape[row_axis + 1] : short_side;
    }
}

static pgl_status check_out(pgl_call *call, const pgl_svd_request *request, int slot,
                            const pgl_array *wanted) {
    const pgl_array *out = &request->out[slot];
    if (!pgl_same_shape(out, wanted)) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "%s has shape %s, but with full_matrices=%s it needs %s", out->name,
                        pgl_tuple_text(out->shape, out->ndim).text,
                        request->full_matrices ? "True" : "False",
                        pgl_tuple_text(wanted->shape, wanted->ndim).text);
    }
    if (out->dtype != wanted->dtype) {
        return PGL_FAIL(call, PGL_BAD_TYPE, "%s has type %s, but x of type %s needs %s", out->name,
                        pgl_dtype_name(out->dtype), pgl_dtype_name(request->x->dtype),
                        pgl_dtype_name(wanted->dtype));
    }
    if (!out->writable) {
        return PGL_FAIL(call, PGL_BAD_VALUE, "%s is read-only; pass a writable array", out->name);
    }
    if (pgl_overlaps_itself(out)) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "%s has strides %s, so its elements overlap; pass an array of its own",
                        out->name, pgl_tuple_text(out->strides, out->ndim).text);
    }
    for (int earlier = -1; earlier < slot; earlier++) {
        const pgl_array *other = earlier < 0 ? request->x : &request->out[earlier];
        if (pgl_arrays_overlap(out, other)) {
            return PGL_FAIL(call, PGL_BAD_VALUE, "%s overlaps %s in memory; pass separate arrays",
                            out->name, other->name);
        }
    }
    return PGL_OK;
}

/* A result, and the stack that the algorithm writes: a view of it, or of `detour` if its strides
   allow none. */
typedef struct {
    pgl_array array, detour;
    pgl_matrix stack;
    bool detoured;
} svd_result;

static pgl_status open_result(pgl_call *call, const pgl_svd_request *request, int slot,
                              svd_result *result) {
    describe_result(request, slot, &result->array);
    if (request->out) {
        PGL_TRY(check_out(call, request, slot, &result->array));
        result->array = request->out[slot];
    } else {
        bool thin_would_help = request->full_matrices && slot != PGL_SVD_S;
        PGL_TRY(pgl_new_result(call, slot, &result->array,
                               thin_would_help ? "pass full_matrices=False for the thin SVD"
                                               : "free some memory"));
    }
    pgl_status status = pgl_view_as_stack(call, &result->array, matrix_dims(slot), &result->stack);
    result->detoured = status == PGL_DECLINED;
    if (!result->detoured) {
        return status;
    }
    PGL_TRY(pgl_new_array_like(call, &result->array, result->array.dtype, &result->detour));
    return pgl_view_as_stack(call, &result->detour, matrix_dims(slot), &result->stack);
}

/* "x" or "x[2, 0]". */
static pgl_text matrix_name(const pgl_array *x, int64_t index) {
    pgl_text name = {"x"};
    int axes = x->ndim - 2;
    if (axes == 0) {
        return name;
    }
    int64_t position[PGL_MAX_DIMS];
    for (int axis = axes - 1; axis >= 0; axis--) {
        position[axis] = index % x->shape[axis];
        index /= x->shape[axis];
    }
    pgl_text tuple = pgl_tuple_text(position, axes);
    int inner_length = (int)strlen(tuple.text) - (axes == 1 ? 3 : 2);
    (void)snprintf(name.text, sizeof name.text, "x[%.*s]", inner_length, tuple.text + 1);
    return name;
}

static pgl_status report(pgl_call *call, const pgl_array *x, pgl_svd_fault fault, bool advise) {
    pgl_text name = matrix_name(x, fault.index);
    if (fault.kind == PGL_FAULT_NOT_FINITE) {
        return PGL_FAIL(call, PGL_NOT_FINITE,
                        "%s is not finite: it holds NaN or infinity; remove them%s", name.text,
                        advise ? ", or pass check_finite=False to get NaN for that matrix" : "");
    }
    if (fault.kind == PGL_FAULT_OVERFLOW) {
        return PGL_FAIL(call, PGL_OVERFLOW,
                        "the largest singular value of %s is too large for %s; scale x down%s",
                        name.text, pgl_dtype_name(pgl_real_type(pgl_working_type(x->dtype))),
                        advise ? ", or pass check_finite=False to get inf" : "");
    }
    return PGL_FAIL(call, PGL_NO_CONVERGENCE, "the SVD of %s did not converge%s", name.text,
                    advise ? "; pass check_finite=False to get NaN for that matrix" : "");
}

static bool is_wide(const pgl_array *x) {
    return x->shape[x->ndim - 2] < x->shape[x->ndim - 1];
}

pgl_small_svd pgl_as_tall(const pgl_array *x, pgl_matrix u, pgl_matrix s, pgl_matrix vh) {
    /* From a^T = vh^T s conj(u)^H. */
    return is_wide(x) ? (pgl_small_svd){.u = pgl_transpose(vh),
                                        .s = s,
                                        .v = pgl_conjugate(u),
                                        .lead = PGL_LEAD_U}
                      : (pgl_small_svd){.u = u, .s = s, .v = pgl_adjoint(vh), .lead = PGL_LEAD_V};
}

pgl_status pgl_decompose(pgl_call *call, const pgl_array *x, pgl_small_svd svd,
                         pgl_bad_input bad_input) {
    PGL_TRY(pgl_read_as_stack(call, x, 2, pgl_working_type(x->dtype), &svd.a));
    svd.a = is_wide(x) ? pgl_transpose(svd.a) : svd.a;
    pgl_svd_fault fault = {.index = -1};
    PGL_TRY(pgl_svd_stack(call, svd, bad_input == PGL_GIVE_NAN ? NULL : &fault));
    return fault.index < 0 ? PGL_OK : report(call, x, fault, bad_input == PGL_RAISE_AND_ADVISE);
}

static pgl_status decompose(pgl_call *call, const pgl_svd_request *request, pgl_matrix u,
                            pgl_matrix s, pgl_matrix vh) {
    if (pgl_array_size(request->x) == 0) {
        PGL_TRY(pgl_set_identity(call, u));
        return pgl_set_identity(call, vh);
    }
    pgl_small_svd svd = pgl_as_tall(request->x, u, s, vh);
    svd.lead = request->vectors ? svd.lead : PGL_LEAD_NONE;
    return pgl_decompose(call, request->x, svd, request->bad_input);
}

pgl_status pgl_check_matrices(pgl_call *call, const pgl_array *x) {
    if (x->ndim < 2) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "x has shape %s, but it needs at least two dimensions, (..., M, N)",
                        pgl_tuple_text(x->shape, x->ndim).text);
    }
    return pgl_check_side(call, x->name, pgl_max(x->shape[x->ndim - 2], x->shape[x->ndim - 1]));
}

pgl_status pgl_check_svd_input(pgl_call *call, const pgl_array *x) {
    PGL_TRY(pgl_check_matrices(call, x));
    int64_t short_side = pgl_min(x->shape[x->ndim - 2], x->shape[x->ndim - 1]);
    if (pgl_array_size(x) > 0 && short_side * short_side > call->settings.index_limit) {
        return PGL_FAIL(call, PGL_OVERFLOW,
                        "x has a short side of %" PRId64 ", whose square passes the %" PRId64
                        " elements that the eigensolver can index; decompose a smaller matrix",
                        short_side, call->settings.index_limit);
    }
    return PGL_OK;
}

pgl_status pgl_svd(pgl_call *call, const pgl_svd_request *request) {
    PGL_TRY(pgl_check_svd_input(call, request->x));
    svd_result results[PGL_SVD_RESULTS];
    for (int slot = 0; slot < PGL_SVD_RESULTS; slot++) {
        results[slot].stack = (pgl_matrix){0};
        results[slot].detoured = false;
        if (request->vectors || slot == PGL_SVD_S) {
            PGL_TRY(open_result(call, request, slot, &results[slot]));
        }
    }
    PGL_TRY(decompose(call, request, results[PGL_SVD_U].stack, results[PGL_SVD_S].stack,
                      results[PGL_SVD_VH].stack));
    for (int slot = 0; slot < PGL_SVD_RESULTS; slot++) {
        if (results[slot].detoured) {
            PGL_TRY(call->backend->repack(call, &results[slot].array, &results[slot].detour));
        }
    }
    return PGL_OK;
}

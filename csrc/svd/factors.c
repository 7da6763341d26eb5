#include "svd/factors.h"

#include "dense/products.h"

pgl_status pgl_new_stack_result(pgl_call *call, int slot, const pgl_array *x, int side_count,
                                const int64_t *sides, pgl_array *result) {
    result->ndim = x->ndim - 2 + side_count;
    for (int axis = 0; axis < result->ndim; axis++) {
        result->shape[axis] = axis < x->ndim - 2 ? x->shape[axis] : sides[axis - (x->ndim - 2)];
    }
    return pgl_new_result(call, slot, result, "free some memory");
}

pgl_status pgl_new_values(pgl_call *call, const pgl_array *x, pgl_matrix *s) {
    PGL_TRY(pgl_refuse_capture(call, "it waits for the GPU between steps"));
    int64_t rows = x->shape[x->ndim - 2];
    int64_t cols = x->shape[x->ndim - 1];
    return pgl_new_matrix(call, pgl_real_type(pgl_working_type(x->dtype)),
                          pgl_array_size(x) / (rows * cols), 1, pgl_min(rows, cols), PGL_ROW_MAJOR,
                          s);
}

pgl_status pgl_find_values(pgl_call *call, const pgl_array *x, bool largest_only, pgl_matrix *s) {
    PGL_TRY(pgl_new_values(call, x, s));
    return pgl_decompose(call, x, (pgl_small_svd){.s = *s, .largest_only = largest_only},
                         PGL_RAISE);
}

pgl_status pgl_factorise(pgl_call *call, const pgl_array *x, pgl_bad_input bad_input,
                         pgl_matrix room, pgl_usv *usv) {
    *usv = (pgl_usv){.u = room, .vh = room};
    PGL_TRY(pgl_new_values(call, x, &usv->s));
    PGL_TRY(pgl_new_matrix(call, room.dtype, room.count, usv->s.cols, usv->s.cols, PGL_ROW_MAJOR,
                           room.rows < room.cols ? &usv->u : &usv->vh));
    pgl_small_svd svd = pgl_as_tall(x, usv->u, usv->s, usv->vh);
    svd.lead = PGL_LEAD_NONE;
    return pgl_decompose(call, x, svd, bad_input);
}

pgl_status pgl_weighted_rows(pgl_call *call, pgl_matrix a, const pgl_matrix *weights,
                             pgl_matrix *copy) {
    PGL_TRY(pgl_new_matrix(call, pgl_wide_type(a.dtype), a.count, a.rows, a.cols, pgl_order_of(a),
                           copy));
    return call->backend->copy(call, pgl_transpose(*copy), pgl_transpose(a),
                               (pgl_copy_options){.factors = weights});
}

pgl_status pgl_recombine(pgl_call *call, pgl_usv usv, const pgl_matrix *weights) {
    bool wide = usv.u.rows < usv.vh.cols;
    pgl_matrix room = wide ? pgl_transpose(usv.vh) : usv.u;
    pgl_matrix square;
    PGL_TRY(pgl_weighted_rows(call, wide ? pgl_transpose(usv.u) : usv.vh, weights, &square));
    return pgl_multiply(call, room, room, square, PGL_IN_DOUBLE);
}

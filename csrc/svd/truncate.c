/* Cutting a thin SVD down to the values that every rule keeps. */
#include "core/arena.h"
#include "dense/vectors.h"
#include "svd/derived.h"
#include "svd/svd.h"

/* The squares are summed from the small end, in a type whose range holds that of any double. */
static int64_t choose_rank(const double *values, int64_t count, pgl_truncation rules,
                           double *discarded) {
    long double total = 0;
    for (int64_t i = count - 1; i >= 0; i--) {
        total += (long double)values[i] * values[i];
    }
    long double dropped = 0;
    int64_t rank = count;
    for (; rank > 1; rank--) {
        double last = values[rank - 1];
        long double with_last = dropped + ((long double)last * last);
        if (rank <= rules.max_rank && last > rules.atol && last > rules.rtol * values[0] &&
            with_last > rules.max_discarded * total) {
            break;
        }
        dropped = with_last;
    }
    *discarded = total > 0 ? (double)(dropped / total) : 0;
    return rank;
}

pgl_status pgl_truncate(pgl_call *call, const pgl_array factors[3], pgl_truncation rules,
                        double *discarded) {
    pgl_matrix s;
    double *values = NULL;
    PGL_TRY(pgl_view_as_stack(call, &factors[PGL_SVD_S], 1, &s));
    PGL_TRY(pgl_host_scratch(call, s.cols, sizeof *values, (void *)&values));
    PGL_TRY(s.cols > 0 ? pgl_fetch_row(call, values, s) : PGL_OK);
    int64_t rank = choose_rank(values, s.cols, rules, discarded);
    for (int slot = 0; slot < PGL_SVD_RESULTS; slot++) {
        pgl_array part = factors[slot];
        part.shape[slot == PGL_SVD_U] = rank;
        pgl_array result = part;
        PGL_TRY(pgl_new_result(call, slot, &result, "free some memory"));
        PGL_TRY(call->backend->repack(call, &result, &part));
    }
    return PGL_OK;
}

#include "core/call.h"

#include <stdarg.h>
#include <stdio.h>

void pgl_explain(pgl_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(call->message, sizeof call->message, format, arguments);
    va_end(arguments);
}

pgl_text pgl_bytes_text(double bytes) {
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    while (bytes >= 999.5 && unit + 1 < sizeof units / sizeof *units) {
        bytes /= 1000;
        unit++;
    }
    pgl_text result;
    (void)snprintf(result.text, sizeof result.text, "%.3g %s", bytes, units[unit]);
    return result;
}

pgl_status pgl_refuse_capture(pgl_call *call, const char *reason) {
    if (!call->capturing) {
        return PGL_OK;
    }
    return PGL_FAIL(call, PGL_RUNTIME_ERROR,
                    "this call cannot be captured in a CUDA graph: %s. The capture is intact",
                    reason);
}

const char *pgl_step_name(pgl_step step) {
    static const char *const names[PGL_STEP_COUNT] = {
        [PGL_STEP_JACOBI] = "jacobi",
        [PGL_STEP_GRAM] = "gram",
        [PGL_STEP_GESVD] = "gesvd",
        [PGL_STEP_GESVD_FIRST] = "gesvd_first",
        [PGL_STEP_GESDD] = "gesdd",
        [PGL_STEP_QR] = "qr",
        [PGL_STEP_EIGH] = "eigh",
        [PGL_STEP_PERTURBED_EIGH] = "perturbed_eigh",
        [PGL_STEP_OWN_EIGH] = "own_eigh",
        [PGL_STEP_WHOLE_CHIP] = "whole_chip",
        [PGL_STEP_SCALE] = "scale",
        [PGL_STEP_NEWTON] = "newton",
        [PGL_STEP_LAST_COLUMNS] = "last_columns",
        [PGL_STEP_CHOLESKY] = "cholesky",
        [PGL_STEP_FIRST_ORDER] = "first_order",
        [PGL_STEP_PARTIAL_PASS] = "partial_pass",
        [PGL_STEP_SHIFT] = "shift",
        [PGL_STEP_REFILL] = "refill",
        [PGL_STEP_REPAIR] = "repair",
        [PGL_STEP_FULL_RANK] = "full_rank",
        [PGL_STEP_NARROW] = "narrow",
        [PGL_STEP_THIN] = "thin",
        [PGL_STEP_ROW_PANELS] = "row_panels",
        [PGL_STEP_STACK_PARTS] = "stack_parts",
        [PGL_STEP_REORDER] = "reorder",
        [PGL_STEP_EARLY_CHECK] = "early_check",
        [PGL_STEP_ALL_ROWS] = "all_rows",
        [PGL_STEP_FEW_ROWS] = "few_rows",
        [PGL_STEP_WHOLE_ROWS] = "whole_rows",
        [PGL_STEP_CUT_ROWS] = "cut_rows",
        [PGL_STEP_SPILL] = "spill",
        [PGL_STEP_SECOND_PASS] = "second_pass",
        [PGL_STEP_TOP_OF_GRAM] = "top_of_gram",
        [PGL_STEP_LANCZOS] = "lanczos",
        [PGL_STEP_FUSED_EXTENSION] = "fused_extension",
        [PGL_STEP_RESTART] = "restart",
        [PGL_STEP_WIDE_BLOCK] = "wide_block",
        [PGL_STEP_LOCK] = "lock",
        [PGL_STEP_SUBTRACT_MEANS] = "subtract_means",
        [PGL_STEP_IN_DOUBLE] = "in_double",
        [PGL_STEP_FRUGAL] = "frugal",
    };
    return names[step];
}

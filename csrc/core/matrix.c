#include "core/matrix.h"

#include "core/arena.h"

pgl_status pgl_new_matrix(pgl_call *call, pgl_dtype dtype, int64_t count, int64_t rows,
                          int64_t cols, pgl_order order, pgl_matrix *matrix) {
    *matrix = pgl_packed(NULL, dtype, count, rows, cols, order);
    return pgl_scratch(call, pgl_elements(*matrix), pgl_dtype_size(dtype), (void *)&matrix->data);
}

pgl_status pgl_new_square(pgl_call *call, pgl_matrix a, pgl_matrix *square) {
    return pgl_new_matrix(call, pgl_wide_type(a.dtype), a.count, a.cols, a.cols, PGL_COLUMN_MAJOR,
                          square);
}

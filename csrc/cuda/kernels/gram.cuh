// The kernels for g = a^H a. Each leaves the real Gram matrices of shares of the rows, which are
// then summed.
#pragma once

#include "cuda/kernels/narrow.cuh"

namespace pgl {

pgl_status narrow_gram(pgl_call *call, pgl_matrix g, pgl_matrix a);

bool wide_gram_takes(const pgl_call *call, pgl_matrix a);
pgl_status wide_gram(pgl_call *call, pgl_matrix g, pgl_matrix a);

// `partials` has so many packed squares for each matrix, of which only the upper halves are read.
pgl_status finish_gram(pgl_call *call, pgl_matrix g, const double *partials, int shares);

} // namespace pgl

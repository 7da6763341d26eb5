// The device-wide algorithms that we take from CUB, compiled once.
#pragma once

#include "cuda/kernels/launch.cuh"

namespace pgl {

// Replaces each value with the sum of those before it.
pgl_status exclusive_sum(pgl_call *call, int64_t *values, int64_t count);

// A stable sort by the key bits from `first_bit` up to `end_bit`. The pointers may be changed to
// other places in the arena.
pgl_status sort_pairs(pgl_call *call, uint64_t *&keys, int64_t *&values, int64_t count,
                      int first_bit, int end_bit);

} // namespace pgl

// The check of a sparse matrix that may hold anything, for kernels that follow it on the stream.
#pragma once

#include "cuda/kernels/csr.cuh"

namespace pgl {

// It starts as all zeros, which also stands for a matrix that needs no check.
struct Findings {
    unsigned long long bad_major, bad_index; // INT64_MAX less the first position that is wrong.
    unsigned long long rows_used, cols_used;
    unsigned long long falls; // Where the entries fail to rise, other than at the start of a row.

    __host__ __device__ bool is_canonical() const {
        return (bad_major | bad_index | falls) == 0;
    }
};

pgl_status inspect(pgl_call *call, Findings *findings, const pgl_csr &a);

} // namespace pgl

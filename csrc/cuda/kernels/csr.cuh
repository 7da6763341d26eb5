// A typed view of a CSR descriptor, and the search that kernels over its entries need.
#pragma once

#include "cuda/kernels/scalar.cuh"

namespace pgl {

template <typename Index, typename T = char>
struct Csr {
    Index *pointers, *indices;
    T *values;
    int64_t nnz;
    int rows, cols;

    explicit Csr(const pgl_csr &a)
        : pointers(reinterpret_cast<Index *>(a.pointers)),
          indices(reinterpret_cast<Index *>(a.indices)), values(reinterpret_cast<T *>(a.values)),
          nnz(a.nnz), rows(a.rows), cols(a.cols) {}
};

// How many of `count` ascending values are below `bound`.
template <typename T, typename Bound>
__device__ int64_t count_below(const T *values, int64_t count, Bound bound) {
    int64_t low = 0;
    while (low < count) {
        const int64_t middle = (low + count) / 2;
        if (values[middle] < bound) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

template <typename Index, typename T>
__device__ int64_t row_of(const Csr<Index, T> &a, int64_t entry) {
    return count_below(a.pointers + 1, a.rows, entry + 1);
}

// Calls function(Index, T) with the types of the matrix.
template <typename Function>
pgl_status with_csr_types(const pgl_csr &a, Function function) {
    return with_index_type(a.index_type, [&](auto index) {
        return with_type(a.dtype, [&](auto zero) { return function(index, zero); });
    });
}

} // namespace pgl

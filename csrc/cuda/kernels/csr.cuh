// A typed view of a CSR descriptor, and what kernels over its entries need.
#pragma once

#include "cuda/kernels/scalar.cuh"

namespace pgl {

template <typename Index, typename T = char>
struct Csr {
    const Index *pointers, *indices, *row_indices;
    const T *values;
    int64_t nnz;
    int rows, cols;

    explicit Csr(const pgl_csr &a)
        : pointers(reinterpret_cast<Index *>(a.pointers)),
          indices(reinterpret_cast<Index *>(a.indices)),
          row_indices(reinterpret_cast<Index *>(a.row_indices)),
          values(reinterpret_cast<T *>(a.values)), nnz(a.nnz), rows(a.rows), cols(a.cols) {}
};

template <typename T>
struct Output {
    pgl_indices pointers, indices;
    T *values;
    int rows;

    explicit Output(const pgl_csr &c)
        : pointers(pgl_pointers_from(&c, 0)), indices(pgl_indices_from(&c, 0)),
          values(reinterpret_cast<T *>(c.values)), rows(c.rows) {}

    // For a loop that should ask for the index type only once.
    template <typename Function>
    __device__ void with_indices(Function function) const {
        if (indices.type == PGL_I32) {
            function(reinterpret_cast<int32_t *>(indices.data));
        } else {
            function(reinterpret_cast<int64_t *>(indices.data));
        }
    }

    __device__ void store(int64_t at, int64_t col, T value) const {
        pgl_store_index(indices, at, col);
        values[at] = value;
    }
};

// How many bits the indices below `count` need.
inline int bits_for(int count) {
    int bits = 1;
    while (((int64_t{count} - 1) >> bits) > 0) {
        bits++;
    }
    return bits;
}

// The first position from `low` up to `high` at which `holds` fails; it must fail from there on.
template <typename Position, typename Predicate>
__device__ Position first_failure(Position low, Position high, Predicate holds) {
    while (low < high) {
        const Position middle = low + ((high - low) >> 1);
        if (holds(middle)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

// Finds the row of any entry in a few steps, from the row of every so many.
template <typename Index>
struct RowFinder {
    static constexpr int spacing = 64;
    const Index *pointers;
    int *landmarks;

    __device__ int search(int64_t entry, int low, int high) const {
        return first_failure(low, high, [&](int row) { return pointers[row + 1] <= entry; });
    }

    __device__ int operator()(int64_t entry) const {
        const int *near = landmarks + (static_cast<uint64_t>(entry) / spacing);
        return search(entry, near[0], near[1]);
    }
};

template <typename Index>
__global__ void landmarks_kernel(RowFinder<Index> finder, int64_t count, int rows) {
    for (int64_t i = thread_index(); i < count; i += thread_count()) {
        finder.landmarks[i] = finder.search(i * RowFinder<Index>::spacing, 0, rows);
    }
}

// For COO it does nothing.
template <typename Index, typename T>
pgl_status new_row_finder(pgl_call *call, const Csr<Index, T> &a, RowFinder<Index> &finder) {
    const int64_t count = a.pointers ? (a.nnz / RowFinder<Index>::spacing) + 2 : 0;
    finder.pointers = a.pointers;
    PGL_TRY(scratch(call, count, finder.landmarks));
    return launch(call, landmarks_kernel<Index>, strided_grid(call, count), finder, count, a.rows);
}

// Calls function(Index, T) with the types of the matrix.
template <typename Function>
pgl_status with_csr_types(const pgl_csr &a, Function function) {
    return with_index_type(a.index_type, [&](auto index) {
        return with_type(a.dtype, [&](auto zero) { return function(index, zero); });
    });
}

} // namespace pgl

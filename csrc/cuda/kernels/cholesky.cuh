// The Cholesky factor of a small matrix and its inverse, by one block.
//
// Eliminating on [a | I] gives [c | c^-H] but for the lengths of the rows. Those are an upper and a
// lower triangle, so one square in registers holds both, and a step needs one barrier.
#pragma once

#include "cuda/kernels/scalar.cuh"

namespace pgl::cholesky {

// The threads make a square of this side, and each has the same place in every such tile of the
// matrix.
constexpr int side = 16;
constexpr int threads = side * side;

template <typename T, int Tiles>
struct Elimination {
    int own_row = thread_in_block() % side;
    int own_col = thread_in_block() / side;
    T entries[Tiles][Tiles];

    // Subtracts row k, which is in this row of tiles, from those below it. Returns its pivot.
    // Entries below the diagonal are garbage until the step of their column replaces them.
    __device__ double step(int tile, int k, T *pivot_row) {
        if (own_row == k % side) {
#pragma unroll
            for (int col = 0; col < Tiles; col++) {
                pivot_row[(col * side) + own_col] = entries[tile][col];
            }
        }
        __syncthreads();
        const double pivot = real(pivot_row[k]);
        const double inverse = inverse_of(pivot);
#pragma unroll
        for (int row = 0; row < Tiles; row++) {
            if (row > tile || (row == tile && own_row > k % side)) {
                const T factor = conj(pivot_row[(row * side) + own_row]) * -inverse;
#pragma unroll
                for (int col = 0; col < Tiles; col++) {
                    T &entry = entries[row][col];
                    entry = col == tile && own_col == k % side
                                ? factor
                                : multiply_add(factor, pivot_row[(col * side) + own_col], entry);
                }
            }
        }
        return pivot;
    }

    template <typename Body>
    __device__ void for_entries(Body body) {
#pragma unroll
        for (int row = 0; row < Tiles; row++) {
#pragma unroll
            for (int col = 0; col < Tiles; col++) {
                body((row * side) + own_row, (col * side) + own_col, entries[row][col]);
            }
        }
    }
};

// Overwrites the matrix, of which the upper triangle is read, and says whether it was positive
// definite. It ends with a barrier.
template <int Tiles, typename T>
__device__ bool factor(const Matrix<T> &a, const Matrix<T> &inverse, int64_t item) {
    __shared__ T pivot_rows[2][Tiles * side];
    __shared__ double pivots[Tiles * side];
    const int n = a.cols;
    Elimination<T, Tiles> square;
    square.for_entries([&](int row, int col, T &entry) {
        entry = row <= col && col < n ? a.get(item, row, col) : T{};
    });
#pragma unroll
    for (int tile = 0; tile < Tiles; tile++) {
#pragma unroll 2
        for (int k = tile * side; k < lesser((tile + 1) * side, n); k++) {
            const double pivot = square.step(tile, k, pivot_rows[k & 1]);
            if (thread_in_block() == 0) {
                pivots[k] = pivot;
            }
        }
    }
    __syncthreads();
    bool usable = true;
    square.for_entries([&](int row, int col, T entry) {
        if (row >= n || col >= n) {
            return;
        }
        const double pivot = pivots[row];
        const double scale = inverse_root(pivot);
        usable &= pivot > 1e-300 && pivot < 1e300;
        const T upper = row == col ? make<T>(pivot) : entry;
        const T lower = row == col ? make<T>(1.0) : conj(entry);
        a.set(item, row, col, row <= col ? upper * scale : T{});
        inverse.set(item, col, row, row >= col ? lower * scale : T{});
    });
    return __syncthreads_and(usable ? 1 : 0) != 0;
}

} // namespace pgl::cholesky

// Products and copies of matrices of up to a warp's width of columns, by the threads of one block.
// None of them has a barrier.
#pragma once

#include "cuda/kernels/narrow.cuh"
#include "cuda/kernels/pack.cuh"

namespace pgl::by_block {

constexpr int threads = block_threads;
constexpr int warps = threads / warp_size;
constexpr int widest = warp_size;
constexpr int tile_height = 16;

template <typename T>
struct Tile {
    double re[4] = {}, im[4] = {};

    __device__ void add(T top, T bottom, T right) {
        multiply_tile(re, real(top), real(bottom), real(right));
        if constexpr (is_complex<T>) {
            multiply_tile(re, top.im, bottom.im, -right.im);
            multiply_tile(im, top.re, bottom.re, right.im);
            multiply_tile(im, top.im, bottom.im, right.re);
        }
    }

    __device__ Vector<T, 4> entries() const {
        return {{make<T>(re[0], im[0]), make<T>(re[1], im[1]), make<T>(re[2], im[2]),
                 make<T>(re[3], im[3])}};
    }
};

// A small matrix in device or in shared memory. With 32-bit strides, addresses take few
// instructions.
template <typename T, bool Adjoint = false>
struct View {
    T *data;
    int rows, cols, pitch;

    __device__ T &stored(int row, int col) const {
        return data[Adjoint ? (col * pitch) + row : (row * pitch) + col];
    }

    __device__ View<T, true> adjoint() const {
        return {data, cols, rows, pitch};
    }

    __device__ Matrix<T> matrix() const {
        Matrix<T> a(pgl_matrix{});
        a.data = reinterpret_cast<char *>(data);
        a.rows = rows;
        a.cols = cols;
        a.row_stride = pitch;
        a.col_stride = 1;
        return a;
    }
};

// Rows of a matrix of any layout.
template <typename T>
struct Rows {
    Matrix<T> whole;
    int first, rows, cols;

    __device__ T &stored(int row, int col) const {
        return *whole.address(0, first + row, col);
    }
};

// The tile in which this lane supplies the rows `top` and `top` + 8, and the column `col`.
template <typename Left, bool Adjoint, typename T>
__device__ Vector<T, 4> tile_of_product(const View<Left, Adjoint> &left, const View<T> &right,
                                        int top, int col) {
    constexpr int batch = is_complex<T> ? 4 : 8;
    const int rows[2] = {lesser(top, left.rows - 1), lesser(top + 8, left.rows - 1)};
    col = lesser(col, right.cols - 1);
    Tile<T> tiles[2];
#pragma unroll 1
    for (int first = 0; first < left.cols; first += 4 * batch) {
        Left lefts[batch][2];
        T rights[batch];
#pragma unroll
        for (int i = 0; i < batch; i++) {
            const int k = first + (4 * i) + place_in_quad();
            const bool inside = k < left.cols;
            lefts[i][0] = inside ? left.stored(rows[0], k) : Left{};
            lefts[i][1] = inside ? left.stored(rows[1], k) : Left{};
            rights[i] = inside ? right.stored(k, col) : T{};
        }
#pragma unroll
        for (int i = 0; i < batch; i++) {
            tiles[i % 2].add(conj_if(Adjoint, convert<T>(lefts[i][0])),
                             conj_if(Adjoint, convert<T>(lefts[i][1])), rights[i]);
        }
    }
    return tiles[0].entries() + tiles[1].entries();
}

// Calls store(row, col, entry) for each entry of left right, on the threads of the block.
template <typename Left, typename T, typename Store>
__device__ void multiply(const Left &left, const View<T> &right, Store store) {
    // As a power of two, so that a warp keeps to one column of tiles.
    const int across_bits =
        (right.cols > tile_width ? 1 : 0) + (right.cols > 2 * tile_width ? 1 : 0);
    const int warp = warp_in_block();
    const int first_col = (warp & ((1 << across_bits) - 1)) * tile_width;
#pragma unroll 1
    for (int start = (warp >> across_bits) * tile_height; start < left.rows;
         start += (warps >> across_bits) * tile_height) {
        const Vector<T, 4> tile = tile_of_product(left, right, start + quad(), first_col + quad());
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const int row = start + quad() + (8 * (i / 2));
            const int col = first_col + (2 * place_in_quad()) + (i % 2);
            if (row < left.rows && col < right.cols) {
                store(row, col, tile.items[i]);
            }
        }
    }
}

// The same for each entry of a matrix, with several loads in flight.
template <typename Source, typename Store>
__device__ void for_entries(const Source &a, Store store) {
    constexpr int batch = 4;
    const int col = lane_index();
#pragma unroll 1
    for (int first = thread_in_block() / warp_size; first < a.rows && col < a.cols;
         first += batch * warps) {
        std::decay_t<decltype(a.stored(0, 0))> entries[batch];
#pragma unroll
        for (int i = 0; i < batch; i++) {
            entries[i] = a.stored(lesser(first + (i * warps), a.rows - 1), col);
        }
#pragma unroll
        for (int i = 0; i < batch; i++) {
            if (first + (i * warps) < a.rows) {
                store(first + (i * warps), col, entries[i]);
            }
        }
    }
}

// As a `store` for those two.
template <typename Target>
__device__ auto into(const Target &to) {
    using T = std::decay_t<decltype(to.stored(0, 0))>;
    return [to](int row, int col, auto entry) { to.stored(row, col) = convert<T>(entry); };
}

template <typename T>
__device__ auto out_of(const View<T> &to) {
    return [to](int row, int col, T entry) { to.stored(row, col) = to.stored(row, col) - entry; };
}

} // namespace pgl::by_block

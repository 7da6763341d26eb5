// Makes a narrow block orthonormal, and orthogonal to a basis, in one cooperative kernel.
//
// As separate steps that takes a score of launches and two waits, which outlast the arithmetic of
// any but a large basis. Here each block keeps its slab of rows in shared memory, in double
// precision, and the grid meets only to add up three sets of inner products:
//
// 1. those with the columns that the block is coupled to, which are projected out;
// 2. its Gram matrix, for a first Cholesky QR;
// 3. those with the whole basis and with itself, for a second projection and Cholesky QR.
//
// All blocks factor the same small matrices, so they agree on when to give up.
#include <cooperative_groups.h>

#include "cuda/kernels/cholesky.cuh"
#include "cuda/kernels/narrow.cuh"

namespace pgl {
namespace {

constexpr int threads = cholesky::threads;
constexpr int warps = threads / warp_size;
constexpr int widest = 2 * cholesky::side;
constexpr int tile_height = 16;

// Beyond so many real multiplications with the basis, BLAS makes up for its launches.
constexpr int64_t most_work = 300'000'000;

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
};

// Calls store(row, col, entry) for each entry of left right, on the threads of the block. Either
// operand may be in device or in shared memory.
template <typename Left, typename T, typename Store>
__device__ void multiply(const Matrix<Left> &left, const Matrix<T> &right, Store store) {
    constexpr int batch = is_complex<T> ? 4 : 8;
    const int across = (right.cols + tile_width - 1) / tile_width;
    const int tiles = (left.rows + tile_height - 1) / tile_height * across;
#pragma unroll 1
    for (int number = warp_in_block(); number < tiles; number += warps) {
        const int top = (number / across * tile_height) + quad();
        const int first_col = number % across * tile_width;
        const Left *const rows[2] = {left.address(0, lesser(top, left.rows - 1), 0),
                                     left.address(0, lesser(top + 8, left.rows - 1), 0)};
        const T *const column = right.address(0, 0, lesser(first_col + quad(), right.cols - 1));
        Tile<T> tile;
#pragma unroll 1
        for (int first = 0; first < left.cols; first += 4 * batch) {
            Left lefts[batch][2];
            T rights[batch];
#pragma unroll
            for (int i = 0; i < batch; i++) {
                const int k = first + (4 * i) + place_in_quad();
                const bool inside = k < left.cols;
                lefts[i][0] = inside ? rows[0][k * left.col_stride] : Left{};
                lefts[i][1] = inside ? rows[1][k * left.col_stride] : Left{};
                rights[i] = inside ? column[k * right.row_stride] : T{};
            }
#pragma unroll
            for (int i = 0; i < batch; i++) {
                tile.add(conj_if(left.conj, convert<T>(lefts[i][0])),
                         conj_if(left.conj, convert<T>(lefts[i][1])), rights[i]);
            }
        }
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const int row = top + (8 * (i / 2));
            const int col = first_col + (2 * place_in_quad()) + (i % 2);
            if (row < left.rows && col < right.cols) {
                store(row, col, make<T>(tile.re[i], tile.im[i]));
            }
        }
    }
}

template <typename T>
__device__ Matrix<T> adjoint(Matrix<T> a) {
    const Matrix<T> given = a;
    a.rows = given.cols;
    a.cols = given.rows;
    a.row_stride = given.col_stride;
    a.col_stride = given.row_stride;
    a.conj = !given.conj;
    return a;
}

template <typename T>
__device__ Matrix<T> part_of(Matrix<T> a, int row, int col, int rows, int cols) {
    a.data = reinterpret_cast<char *>(a.address(0, row, col));
    a.rows = rows;
    a.cols = cols;
    return a;
}

template <typename T>
__device__ Matrix<T> by_rows(T *data, int rows, int cols, int pitch) {
    Matrix<T> a(pgl_matrix{});
    a.data = reinterpret_cast<char *>(data);
    a.row_stride = pitch;
    a.col_stride = 1;
    return part_of(a, 0, 0, rows, cols);
}

// Calls body(row, col), with the entries spread over the block.
template <typename Body>
__device__ void for_entries(int rows, int cols, Body body) {
    for (int i = thread_in_block(); i < rows * cols; i += threads) {
        body(i / cols, i % cols);
    }
}

struct Layout {
    int blocks, slab_rows;
    int pitch; // Of rows in shared memory, so that fragments are free of bank conflicts.
    int64_t shared_bytes;

    Layout(const pgl_call *call, pgl_matrix block) {
        const int64_t even = pgl_ceil_div(block.rows, pgl_session_of(call)->multiprocessors);
        slab_rows = static_cast<int>(pgl_max(pgl_ceil_div(even, tile_height), 2) * tile_height);
        blocks = static_cast<int>(pgl_ceil_div(block.rows, slab_rows));
        pitch = static_cast<int>(pgl_ceil_div(block.cols, tile_width) * tile_width) + 4;
        shared_bytes = int64_t{2} * (slab_rows + block.cols) * pitch *
                       pgl_dtype_size(pgl_wide_type(block.dtype));
    }
};

// More than the kernel and the Cholesky factorisation declare.
constexpr int64_t static_bytes = 2 * PGL_KIB;

template <typename T>
struct Job {
    pgl_extension given;
    Layout layout;
    int most_entries;
    Wide<T> *totals; // Of the inner products. Those of each block follow.
    int *succeeded;
};

template <typename T>
struct Slab {
    using W = Wide<T>;
    const Job<T> &job;
    int width = job.given.block.cols;
    int first_row = static_cast<int>(blockIdx.x) * job.layout.slab_rows;
    int rows = lesser(job.layout.slab_rows, job.given.block.rows - first_row);
    Matrix<W> gram = in_shared(0, width);
    Matrix<W> inverse = in_shared(width, width);
    Matrix<W> first = in_shared(2 * width, rows); // The slab before and after the first QR.
    Matrix<W> second = in_shared((2 * width) + job.layout.slab_rows, rows);

    __device__ Matrix<W> in_shared(int row, int count) const {
        const int pitch = job.layout.pitch;
        return by_rows(reinterpret_cast<W *>(dynamic_shared()) + (row * pitch), count, width,
                       pitch);
    }

    __device__ Matrix<T> last_of_basis(int cols) const {
        const Matrix<T> basis(job.given.basis);
        return part_of(basis, first_row, basis.cols - cols, rows, cols);
    }

    __device__ W *sent_by(int block) const {
        return job.totals + ((block + int64_t{1}) * job.most_entries);
    }

    __device__ void sum_over_grid(int entries) const {
        constexpr int lanes = 8;
        constexpr int batch = 16;
        const int blocks = job.layout.blocks;
        cooperative_groups::this_grid().sync();
        for (auto start = static_cast<int>(blockIdx.x) * (threads / lanes); start < entries;
             start += blocks * (threads / lanes)) {
            const int entry = start + (thread_in_block() / lanes);
            W sum{};
            for (int sender = lane_index() % lanes; sender < blocks; sender += lanes * batch) {
                W parts[batch];
#pragma unroll
                for (int i = 0; i < batch; i++) {
                    const int from = sender + (i * lanes);
                    parts[i] = from < blocks && entry < entries ? sent_by(from)[entry] : W{};
                }
#pragma unroll
                for (const W part : parts) {
                    sum = sum + part;
                }
            }
            sum = sum_over<lanes>(sum);
            if (entry < entries && lane_index() % lanes == 0) {
                job.totals[entry] = sum;
            }
        }
        cooperative_groups::this_grid().sync();
    }

    // Returns known^H slab over all rows, and may put slab^H slab in `gram`.
    __device__ Matrix<W> inner_products(const Matrix<T> &known, const Matrix<W> &slab,
                                        bool with_gram) const {
        const int entries = (known.cols + (with_gram ? width : 0)) * width;
        const int gram_start = known.cols * width;
        W *const own = sent_by(static_cast<int>(blockIdx.x));
        __syncthreads();
        multiply(adjoint(known), slab,
                 [&](int row, int col, W entry) { own[(row * width) + col] = entry; });
        if (with_gram) {
            multiply(adjoint(slab), slab, [&](int row, int col, W entry) {
                own[gram_start + (row * width) + col] = entry;
            });
        }
        sum_over_grid(entries);
        for_entries(with_gram ? width : 0, width, [&](int row, int col) {
            gram.set(0, row, col, job.totals[gram_start + (row * width) + col]);
        });
        __syncthreads();
        return by_rows(job.totals, known.cols, width, width);
    }

    template <typename Left>
    __device__ static void subtract(const Matrix<W> &to, const Matrix<Left> &left,
                                    const Matrix<W> &right) {
        multiply(left, right, [&](int row, int col, W entry) {
            to.set(0, row, col, to.get(0, row, col) - entry);
        });
    }

    __device__ void write_corner(const Matrix<W> &overlaps) const {
        const Matrix<W> corner(job.given.corner);
        for_entries(overlaps.rows, width, [&](int row, int col) {
            if (const int own = overlaps.rows - width + col; row <= own) {
                corner.set(0, own, row, conj(overlaps.get(0, row, col)));
                corner.set(0, row, own, overlaps.get(0, row, col));
            }
        });
    }

    __device__ bool is_near_identity() const {
        __shared__ double squares[warps];
        double sum = 0;
        __syncthreads();
        for_entries(width, width, [&](int row, int col) {
            sum += abs2(gram.get(0, row, col) - make<W>(row == col ? 1.0 : 0.0));
        });
        sum = sum_over<warp_size>(sum);
        if (lane_index() == 0) {
            squares[thread_in_block() / warp_size] = sum;
        }
        __syncthreads();
        return sum_over<warps>(squares[lane_index() % warps]) <
               PGL_NEARLY_ORTHONORMAL * PGL_NEARLY_ORTHONORMAL;
    }

    __device__ bool run() const {
        const Matrix<T> block = part_of(Matrix<T>(job.given.block), first_row, 0, rows, width);
        // Small results are written by the last block, whose slab is the shortest.
        const bool writes = blockIdx.x == gridDim.x - 1;
        for_entries(rows, width, [&](int row, int col) {
            first.set(0, row, col, convert<W>(block.get(0, row, col)));
        });
        if (const Matrix<T> coupled = last_of_basis(job.given.corner.rows); coupled.cols > 0) {
            const Matrix<W> overlaps = inner_products(coupled, first, false);
            subtract(first, coupled, overlaps);
            if (writes) {
                write_corner(overlaps);
            }
        }

        inner_products(last_of_basis(0), first, true);
        if (!cholesky::factor<2>(gram, inverse, 0)) {
            return false;
        }
        for_entries(writes && job.given.factor.data ? width : 0, width, [&](int row, int col) {
            Matrix<W>(job.given.factor).set(0, row, col, gram.get(0, row, col));
        });
        multiply(first, inverse,
                 [&](int row, int col, W entry) { second.set(0, row, col, entry); });

        const Matrix<T> basis = last_of_basis(job.given.basis.cols);
        const Matrix<W> overlaps = inner_products(basis, second, true);
        subtract(second, basis, overlaps);
        subtract(gram, adjoint(overlaps), overlaps);
        if (!is_near_identity()) {
            return false;
        }
        cholesky::factor<2>(gram, inverse, 0);
        multiply(second, inverse,
                 [&](int row, int col, W entry) { block.set(0, row, col, convert<T>(entry)); });
        return true;
    }
};

template <typename T>
__global__ void __launch_bounds__(threads, 1) extend_kernel(const __grid_constant__ Job<T> job) {
    const bool succeeded = Slab<T>{job}.run();
    if (thread_index() == 0) {
        *job.succeeded = succeeded ? 1 : 0;
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

bool pgl_cuda_extension_takes(const pgl_call *call, pgl_matrix block, int64_t basis_cols) {
    const int64_t per_entry =
        pgl_max(block.cols, tile_width) * (pgl_is_complex(block.dtype) ? 4 : 1);
    return block.cols <= widest && pgl_times(block.rows * basis_cols, per_entry) <= most_work &&
           Layout(call, block).shared_bytes + static_bytes <= pgl_session_of(call)->shared_bytes;
}

pgl_status pgl_cuda_extend_basis(pgl_call *call, const pgl_extension *extension) {
    const Layout layout(call, extension->block);
    const int64_t width = extension->block.cols;
    const int64_t most_entries = (extension->basis.cols + width) * width;
    return with_type(extension->block.dtype, [&](auto zero) {
        using T = decltype(zero);
        Job<T> job{*extension, layout, static_cast<int>(most_entries), nullptr, nullptr};
        PGL_TRY(scratch(call, (layout.blocks + 1) * most_entries, job.totals));
        PGL_TRY(pgl_mailbox(call, reinterpret_cast<void **>(&job.succeeded)));
        Grid grid{layout.blocks, threads, layout.shared_bytes, static_bytes};
        grid.together = true;
        PGL_TRY(launch(call, extend_kernel<T>, grid, job));
        PGL_TRY(pgl_cuda_wait(call));
        return *job.succeeded != 0 ? PGL_OK : PGL_DECLINED;
    });
}

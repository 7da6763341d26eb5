// c = a x in one pass over a matrix of few columns.
//
// x waits in shared memory, in fragment order. A warp loads 16 whole rows of a before it stores
// any of c, so c may be part of a. It loads the next 16 while it works on those.
#include "cuda/kernels/narrow.cuh"

namespace pgl {
namespace {

constexpr int warp_rows = 16;
constexpr int block_rows = narrow_warps * warp_rows;

template <int Tiles>
constexpr int resident_blocks = 6 - (Tiles / 2);

// The real matrix that multiplies rows of interleaved real and imaginary parts as x does.
struct RealFactor {
    pgl_matrix x;
    bool conjugate_input, conjugate_output;

    __device__ double at(int64_t item, int row, int col) const {
        if (x.dtype == PGL_F64) {
            return row < x.rows && col < x.cols ? Matrix<double>(x).get(item, row, col) : 0;
        }
        if (row / 2 >= x.rows || col / 2 >= x.cols) {
            return 0;
        }
        const Complex<double> z = Matrix<Complex<double>>(x).get(item, row / 2, col / 2);
        const bool from_imaginary = row % 2 == 1;
        const bool to_imaginary = col % 2 == 1;
        const double crossed = to_imaginary ? z.im : -z.im;
        const double value = from_imaginary == to_imaginary ? z.re : crossed;
        return (from_imaginary && conjugate_input) != (to_imaginary && conjugate_output) ? -value
                                                                                         : value;
    }
};

// Writes a lane's two columns of a tile. With `paired`, they are one aligned run, and fill sectors
// in one store.
template <typename R, int Tiles>
__device__ void store_tile(const RealColumns<R, Tiles> &c, bool paired, R *start, unsigned row,
                           int tile, const double (&sums)[4]) {
    const int col = (tile * tile_width) + (2 * place_in_quad());
    const unsigned ends[2] = {c.rows_with(col), c.rows_with(col + 1)};
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
        const unsigned own_row = row + (4 * i);
        R *const target = start + c.row_offset(own_row) + c.offset(tile * tile_width);
        if (paired && own_row < ends[1]) {
            *reinterpret_cast<Complex<R> *>(target) = make<Complex<R>>(sums[i], sums[i + 1]);
            continue;
        }
        if (own_row < ends[0]) {
            *target = static_cast<R>(sums[i]);
        }
        if (own_row < ends[1]) {
            target[c.offset(1)] = static_cast<R>(sums[i + 1]);
        }
    }
}

template <typename R, int Tiles>
__global__ void __launch_bounds__(narrow_threads, resident_blocks<Tiles>)
    multiply_kernel(RealColumns<R, Tiles> c, RealColumns<R, Tiles> a, RealFactor x, int shares,
                    bool paired) {
    constexpr int depth = 2 * Tiles;
    __shared__ double fragments[depth][Tiles][warp_size];
    int64_t item = blockIdx.x;
    const int share = take_remainder(item, shares);
    const int warp = thread_in_block() / warp_size;
#pragma unroll 4
    for (int index = warp; index < depth * Tiles; index += narrow_warps) {
        const int row = (4 * (index / Tiles)) + place_in_quad();
        const int col = (tile_width * (index % Tiles)) + quad();
        fragments[index / Tiles][index % Tiles][lane_index()] =
            a.slot(row) == a.slot(col) ? x.at(item, a.place(row), a.place(col)) : 0;
    }
    __syncthreads();

    const Reader<R, Tiles, depth, 4> reader(a, item, place_in_quad());
    R *const target = c.data + (item * c.step) + c.offset(2 * place_in_quad());
    const unsigned end = a.folded_rows();
    const unsigned stride = shares * block_rows;
    unsigned first = (share * block_rows) + (warp * warp_rows);
    R loaded[2][depth];
    reader.read(loaded[0], first + quad(), end);
    reader.read(loaded[1], first + quad() + 8, end);
#pragma unroll 1
    for (; first < end; first += stride) {
        double values[2][depth];
#pragma unroll
        for (int half = 0; half < 2; half++) {
#pragma unroll
            for (int k = 0; k < depth; k++) {
                values[half][k] = loaded[half][k];
            }
            reader.read(loaded[half], first + stride + quad() + (8 * half), end);
        }
        __syncwarp();
#pragma unroll 2
        for (int tile = 0; tile < Tiles; tile++) {
            double sums[4] = {};
#pragma unroll
            for (int k = 0; k < depth; k++) {
                multiply_tile(sums, values[0][k], values[1][k], fragments[k][tile][lane_index()]);
            }
            store_tile(c, paired, target, first + quad(), tile, sums);
        }
    }
}

template <typename R, int Tiles>
pgl_status launch_multiply(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix x) {
    const int64_t widest = pgl_real_width(a);
    const RealColumns<R, Tiles> target(c, widest);
    const bool neighbours =
        widest == 1 ? c.row_stride == 1 : c.col_stride == 1 && c.row_stride % 2 == 0;
    const bool paired =
        target.split == 1 || (neighbours && (c.count == 1 || c.step % 2 == 0) &&
                              reinterpret_cast<uintptr_t>(c.data) % (2 * sizeof(R)) == 0);
    const int64_t resident = resident_blocks<Tiles> * pgl_session_of(call)->multiprocessors;
    const int shares = static_cast<int>(
        pgl_min(pgl_ceil_div(target.folded_rows(), block_rows), pgl_max(resident / a.count, 1)));
    return launch(call, multiply_kernel<R, Tiles>, {a.count * shares, narrow_threads}, target,
                  RealColumns<R, Tiles>(a, widest), RealFactor{x, a.conj, c.conj}, shares, paired);
}

constexpr int most_tiny_cols = 8;

// A matrix of a few rows would leave most of a block idle, so each row gets a thread.
template <typename T>
__global__ void tiny_multiply_kernel(Matrix<T> c, Matrix<T> a, Matrix<Wide<T>> x) {
    for (int64_t task = thread_index(); task < a.count * a.rows; task += thread_count()) {
        int64_t item = task;
        const int row = take_remainder(item, a.rows);
        Wide<T> entries[most_tiny_cols];
#pragma unroll
        for (int i = 0; i < most_tiny_cols; i++) {
            entries[i] = i < a.cols ? convert<Wide<T>>(a.get(item, row, i)) : Wide<T>{};
        }
        for (int col = 0; col < c.cols; col++) {
            Wide<T> sum{};
#pragma unroll
            for (int i = 0; i < most_tiny_cols; i++) {
                sum = i < a.cols ? multiply_add(entries[i], x.get(item, i, col), sum) : sum;
            }
            c.set(item, row, col, convert<T>(sum));
        }
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_narrow_multiply(pgl_call *call, pgl_matrix c, pgl_matrix a, pgl_matrix x) {
    if (a.cols <= most_tiny_cols && a.rows <= warp_size) {
        return with_type(a.dtype, [&](auto zero) {
            using T = decltype(zero);
            return launch(call, tiny_multiply_kernel<T>, strided_grid(call, a.count * a.rows),
                          Matrix<T>(c), Matrix<T>(a), Matrix<Wide<T>>(x));
        });
    }
    return with_tiles(a.dtype, pgl_real_width(a), [&](auto zero, auto tiles) {
        return launch_multiply<decltype(zero), decltype(tiles)::value>(call, c, a, x);
    });
}

// g = a^H a in one pass over a matrix of few columns.
//
// For a^T a, the left and right fragments of four rows are the same registers, so a warp loads each
// element once and keeps the upper half of g in its accumulators. Sums have three levels
// (registers, shared memory, compensated over blocks), so their error does not grow with the rows.
#include "cuda/kernels/gram.cuh"

namespace pgl {
namespace {

// Rows that a block sums in registers, and the most that it sums in all.
constexpr int slab_rows = 256 * narrow_warps;
constexpr int64_t most_block_rows = int64_t{64} * slab_rows;

// Groups of four rows that a warp loads at once.
template <typename R, int Tiles>
constexpr int groups =
    lesser(Tiles == 2 ? 8 : 4, 128 / power_of_two_from(Tiles * static_cast<int>(sizeof(R))));

template <typename R, int Tiles>
using Loaded = R[groups<R, Tiles>][Tiles];

template <int Tiles>
constexpr int resident_blocks = greater(5 - (Tiles / 2), 2);

template <int Tiles>
__device__ void add_group(double (&sums)[Tiles / 2][Tiles][4], const double (&values)[Tiles]) {
#pragma unroll
    for (int pair = 0; pair < Tiles / 2; pair++) {
#pragma unroll
        for (int tile = 2 * pair; tile < Tiles; tile++) {
            multiply_tile(sums[pair][tile], values[2 * pair], values[(2 * pair) + 1], values[tile]);
        }
    }
}

// Adds the groups that are loaded, and starts on those from `next` on as their registers come free.
template <typename R, int Tiles>
__device__ void add_rows(double (&sums)[Tiles / 2][Tiles][4], Loaded<R, Tiles> &loaded,
                         const Reader<R, Tiles, Tiles, tile_width> &reader, unsigned next,
                         unsigned end) {
#pragma unroll
    for (int group = 0; group < groups<R, Tiles>; group++) {
        double values[Tiles];
#pragma unroll
        for (int tile = 0; tile < Tiles; tile++) {
            values[tile] = loaded[group][tile];
        }
        add_group(sums, values);
        reader.read(loaded[group], next + (4 * group) + place_in_quad(), end);
    }
}

template <int Tiles>
__device__ void add_to_total(double *total, const double (&sums)[Tiles / 2][Tiles][4]) {
#pragma unroll
    for (int pair = 0; pair < Tiles / 2; pair++) {
#pragma unroll
        for (int tile = 2 * pair; tile < Tiles; tile++) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int row = (((2 * pair) + (i / 2)) * tile_width) + quad();
                const int col = (tile * tile_width) + (2 * place_in_quad()) + (i % 2);
                total[(row * ((Tiles * tile_width) + 1)) + col] += sums[pair][tile][i];
            }
        }
    }
}

// Each block writes the real Gram matrix of its rows, of which only the upper half is right.
template <typename R, int Tiles>
__global__ void __launch_bounds__(narrow_threads, resident_blocks<Tiles>)
    partial_gram_kernel(double *partials, RealColumns<R, Tiles> a, int shares,
                        unsigned block_rows) {
    constexpr int pitch = (Tiles * tile_width) + 1;
    constexpr int warp_rows = 4 * groups<R, Tiles>;
    __shared__ double total[Tiles * tile_width * pitch];
    for (int i = thread_in_block(); i < Tiles * tile_width * pitch; i += narrow_threads) {
        total[i] = 0;
    }
    __syncthreads();

    int64_t item = blockIdx.x;
    const unsigned first = take_remainder(item, shares) * block_rows;
    const unsigned end = lesser(first + block_rows, a.folded_rows());
    const int warp = thread_in_block() / warp_size;
    const Reader<R, Tiles, Tiles, tile_width> reader(a, item, quad());
    unsigned row = first + (warp * warp_rows);
    Loaded<R, Tiles> loaded;
#pragma unroll
    for (int group = 0; group < groups<R, Tiles>; group++) {
        reader.read(loaded[group], row + (4 * group) + place_in_quad(), end);
    }
    for (unsigned slab = first; slab < end; slab += slab_rows) {
        double sums[Tiles / 2][Tiles][4] = {};
#pragma unroll 1
        while (row < lesser(slab + slab_rows, end)) {
            row += narrow_warps * warp_rows;
            add_rows(sums, loaded, reader, row, end);
        }
        for (int turn = 0; turn < narrow_warps; turn++) {
            if (turn == warp) {
                add_to_total<Tiles>(total, sums);
            }
            __syncthreads();
        }
    }
    double *partial = partials + (int64_t{blockIdx.x} * a.width * a.width);
    for (int i = thread_in_block(); i < a.width * a.width; i += narrow_threads) {
        double sum = 0;
        for (int slot = 0; slot < Tiles * tile_width; slot += a.slot_width()) {
            sum += total[((slot + (i / a.width)) * pitch) + slot + (i % a.width)];
        }
        partial[i] = sum;
    }
}

template <typename R, int Tiles>
pgl_status launch_gram(pgl_call *call, pgl_matrix g, pgl_matrix a) {
    const RealColumns<R, Tiles> columns(a, pgl_real_width(a));
    const int64_t rows = columns.folded_rows();
    const int64_t partial_size = int64_t{columns.width} * columns.width;
    const int64_t resident = resident_blocks<Tiles> * pgl_session_of(call)->multiprocessors;
    const int64_t affordable =
        pgl_scratch_room(call) / 2 / (partial_size * int64_t{sizeof(double)});
    const int64_t wanted = pgl_max(pgl_min(resident, affordable) / a.count, 1);
    constexpr int64_t step = narrow_warps * 4 * groups<R, Tiles>;
    const int64_t block_rows = pgl_min(
        pgl_ceil_div(pgl_max(pgl_ceil_div(rows, wanted), 256), step) * step, most_block_rows);
    const int shares = static_cast<int>(pgl_ceil_div(rows, block_rows));

    double *partials = nullptr;
    PGL_TRY(scratch(call, a.count * shares * partial_size, partials));
    PGL_TRY(launch(call, partial_gram_kernel<R, Tiles>, {a.count * shares, narrow_threads},
                   partials, columns, shares, static_cast<unsigned>(block_rows)));
    return finish_gram(call, g, partials, shares);
}

} // namespace

pgl_status narrow_gram(pgl_call *call, pgl_matrix g, pgl_matrix a) {
    return with_tiles(a.dtype, pgl_real_width(a), [&](auto zero, auto tiles) {
        return launch_gram<decltype(zero), decltype(tiles)::value>(call, g, a);
    });
}

} // namespace pgl

// y = a x for a row-major x, a tile to a block.
//
// Lanes lie across the columns of x, up to 16 bytes each. A group of lanes takes an equal share of
// the tile, and has several rows of x in flight whatever rows of a they are for. All tiles are done
// for one band of columns before the next, so that this band of x stays in the cache.
#include "cuda/kernels/csr_tiles.cuh"
#include "cuda/kernels/pack.cuh"

namespace pgl::tiles {
namespace {

template <typename T, typename P>
struct Staged {
    P unfinished[block_threads]; // Each thread's sum for the row that its share ends in.
    T values[capacity];
    int cols[capacity];
    uint16_t bounds[capacity + 2];
    uint16_t last_rows[block_threads]; // That row, for each group.
};

struct Place {
    int row, entry;
};

__device__ Place place_of(const uint16_t *bounds, int rows, int step) {
    const int row =
        first_failure(0, rows, [&](int other) { return bounds[other + 1] + other < step; });
    return {row, step - row};
}

// Stores the rows that lie wholly in the share. Returns the sum for the row that it ends in, and
// sets `head` to that for the first row to end in it.
template <typename T, typename P>
__device__ P walk(const Staged<T, P> &staged, Place from, Place to, const P *x, P *y, int packs,
                  P &head) {
    constexpr int batch = 8;
    P sum{};
    int row = from.row;
    int row_end = staged.bounds[row + 1];
    auto end_row = [&] {
        if (row == from.row) {
            head = sum;
        } else {
            store_once(y + (int64_t{row} * packs), sum);
        }
        sum = {};
        row++;
        return staged.bounds[row + 1];
    };
    for (int first = from.entry; first < to.entry; first += batch) {
        P rows_of_x[batch];
#pragma unroll
        for (int i = 0; i < batch; i++) {
            rows_of_x[i] =
                load_constant(x + (int64_t{staged.cols[lesser(first + i, to.entry - 1)]} * packs));
        }
#pragma unroll
        for (int i = 0; i < batch; i++) {
            if (first + i < to.entry) {
#pragma unroll 1
                while (row_end <= first + i) {
                    row_end = end_row();
                }
                sum = multiply_add(staged.values[first + i], rows_of_x[i], sum);
            }
        }
    }
#pragma unroll 1
    while (row < to.row) {
        end_row();
    }
    return sum;
}

// For rows of like lengths. Neighbouring rows tend to need the same rows of x, and this way ask
// for them at the same time, while they are in the L1 cache.
template <typename T, typename P>
__device__ void take_turns(const Staged<T, P> &staged, int first_row, int rows, int groups,
                           const P *x, P *y, int packs, P *carry) {
    for (int row = first_row; row < rows + (carry ? 1 : 0); row += groups) {
        P sum{};
        const int end = staged.bounds[row + 1];
#pragma unroll 4
        for (int entry = staged.bounds[row]; entry < end; entry++) {
            sum = multiply_add(staged.values[entry],
                               load_constant(x + (int64_t{staged.cols[entry]} * packs)), sum);
        }
        store_once(row < rows ? y + (int64_t{row} * packs) : carry, sum);
    }
}

// Short rows would leave too few loads in flight, and few rows too many groups idle.
__device__ bool suits_turns(const uint16_t *bounds, int rows, int entries, int groups) {
    if (rows < 2 * groups || entries < 8 * rows) {
        return false;
    }
    const int row = thread_in_block();
    return !__syncthreads_or(row <= rows && (bounds[row + 1] - bounds[row]) * rows > 2 * entries);
}

template <typename Index, typename T, typename P>
__global__ void __launch_bounds__(block_threads, 4)
    matrix_kernel(const __grid_constant__ Product<Index, T, P> job, int lane_bits) {
    __shared__ Staged<T, P> staged;
    int64_t band = blockIdx.x;
    const int turn = take_remainder(band, static_cast<int>(job.tiling.count));
    Tile<Index, T> tile(job.a, job.tiling, turn);
    int cols[capacity / block_threads];
    T values[capacity / block_threads];
    tile.load(cols, values, job.sources);
    if (thread_in_block() == block_threads - 1) {
        tile.later(turn).prefetch_all(job.sources);
    }
    tile.load_bounds(staged.bounds);
#pragma unroll
    for (int i = 0; i < capacity / block_threads; i++) {
        staged.cols[thread_in_block() + (i * block_threads)] = cols[i];
        staged.values[thread_in_block() + (i * block_threads)] = values[i];
    }
    if (!tile.is_sound()) {
        return;
    }

    const int group = thread_in_block() >> lane_bits;
    const int groups = block_threads >> lane_bits;
    const int64_t pack = (band << lane_bits) + (thread_in_block() - (group << lane_bits));
    P *const y = job.y + (int64_t{tile.start.row} * job.packs) + pack;
    P *const carry = job.carries ? job.carries + (tile.index * job.packs) + pack : nullptr;
    if (suits_turns(staged.bounds, tile.rows, tile.entries, groups)) {
        if (pack < job.packs) {
            take_turns(staged, group, tile.rows, groups, job.x + pack, y, job.packs, carry);
        }
        return;
    }

    const int steps = tile.rows + tile.entries;
    const Place from =
        place_of(staged.bounds, tile.rows, (steps * group << lane_bits) / block_threads);
    const Place to =
        place_of(staged.bounds, tile.rows, (steps * (group + 1) << lane_bits) / block_threads);
    P head{};
    P tail{};
    if (pack < job.packs) {
        tail = walk(staged, from, to, job.x + pack, y, job.packs, head);
    }
    staged.unfinished[thread_in_block()] = tail;
    if (thread_in_block() == group << lane_bits) {
        staged.last_rows[group] = static_cast<uint16_t>(to.row);
    }
    __syncthreads();

    auto with_earlier_parts = [&](P sum, int row) {
        for (int back = 1; back <= group && staged.last_rows[group - back] == row; back++) {
            sum = sum + staged.unfinished[thread_in_block() - (back << lane_bits)];
        }
        return sum;
    };
    if (pack < job.packs && from.row < to.row) {
        y[int64_t{from.row} * job.packs] = with_earlier_parts(head, from.row);
    }
    if (pack < job.packs && group + 1 == groups && carry) {
        *carry = with_earlier_parts(tail, to.row);
    }
}

template <typename Index, typename T, int Size>
pgl_status launch_with_packs(pgl_call *call, pgl_matrix y, const pgl_csr_product &product,
                             const Tiling &tiling, pgl_matrix x, char *carries) {
    if constexpr (Size > 1) {
        if (x.cols % Size != 0) {
            return launch_with_packs<Index, T, Size / 2>(call, y, product, tiling, x, carries);
        }
    }
    using P = Pack<T, Size>;
    const Product<Index, T, P> job(product, tiling, y, x, carries);
    int lane_bits = 0;
    while (lane_bits < 5 && (1 << lane_bits) < job.packs) {
        lane_bits++;
    }
    auto blocks = [&](int bits) { return tiling.count * pgl_ceil_div(job.packs, 1 << bits); };
    // While the device has room, narrower bands give each group a shorter walk.
    while (lane_bits > 2 &&
           blocks(lane_bits - 1) <= int64_t{2} * pgl_session_of(call)->multiprocessors) {
        lane_bits--;
    }
    return launch(call, matrix_kernel<Index, T, P>, {blocks(lane_bits)}, job, lane_bits);
}

} // namespace

pgl_status multiply_matrix(pgl_call *call, pgl_matrix y, const pgl_csr_product &product,
                           const Tiling &tiling, pgl_matrix x, char *carries) {
    return with_csr_types(product.a, [&](auto index, auto zero) {
        using T = decltype(zero);
        return launch_with_packs<decltype(index), T, PGL_SPARSE_ALIGNMENT / sizeof(T)>(
            call, y, product, tiling, x, carries);
    });
}

} // namespace pgl::tiles

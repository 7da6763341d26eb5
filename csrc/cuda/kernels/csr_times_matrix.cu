// y = a x for a row-major x, a tile to a block.
//
// Lanes lie across the columns of x, up to 16 bytes each. A group of lanes takes an equal share of
// the tile, and has several rows of x in flight whatever rows of a they are for. All tiles are done
// for one band of columns before the next, so that this band of x stays in the cache. If all of x
// does, the bands of a tile run side by side instead, and their parts of y meet in the cache.
//
// Rows whose length is no multiple of 16 bytes allow only shorter loads. If they are long, a lane
// makes up for that with several, a warp's width apart.
#include "cuda/kernels/csr_tiles.cuh"
#include "cuda/kernels/pack.cuh"

namespace pgl::tiles {
namespace {

constexpr int64_t cached_bytes = 20 * PGL_MIB; // What stays in the L2 cache beside y.

// The columns of one lane, in x and in y.
template <typename P, int Loads>
struct Columns {
    using Row = Pack<P, Loads>;
    const P *x;
    P *y;
    unsigned row_bytes;
    int remaining; // The packs of a row from this lane's first on.

    // With 32-bit factors this is one instruction.
    template <typename Pointer>
    __device__ Pointer in_row(Pointer first, int row) const {
        const uint64_t bytes = uint64_t{static_cast<unsigned>(row)} * row_bytes;
        return reinterpret_cast<Pointer>(reinterpret_cast<uintptr_t>(first) + bytes);
    }

    __device__ Row load(int row) const {
        const P *const from = in_row(x, row);
        Row loaded{};
#pragma unroll
        for (int i = 0; i < Loads; i++) {
            if (i == 0 || i * warp_size < remaining) {
                loaded.items[i] = load_constant(from + (i * warp_size));
            }
        }
        return loaded;
    }

    __device__ P *result(int row) const {
        return in_row(y, row);
    }

    __device__ void store(P *to, Row sum) const {
#pragma unroll
        for (int i = 0; i < Loads; i++) {
            if (i == 0 || i * warp_size < remaining) {
                store_once(to + (i * warp_size), sum.items[i]);
            }
        }
    }
};

template <typename T, typename Row>
struct Staged {
    Row unfinished[block_threads]; // Each thread's sum for the row that its share ends in.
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
template <typename T, typename Row, typename Lane>
__device__ Row walk(const Staged<T, Row> &staged, Place from, Place to, const Lane &lane,
                    Row &head) {
    constexpr int batch = 8;
    Row sum{};
    int row = from.row;
    int row_end = staged.bounds[row + 1];
    auto end_row = [&] {
        if (row == from.row) {
            head = sum;
        } else {
            lane.store(lane.result(row), sum);
        }
        sum = {};
        row++;
        return staged.bounds[row + 1];
    };
    for (int first = from.entry; first < to.entry; first += batch) {
        Row rows_of_x[batch];
#pragma unroll
        for (int i = 0; i < batch; i++) {
            rows_of_x[i] = lane.load(staged.cols[lesser(first + i, to.entry - 1)]);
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
template <typename T, typename Row, typename Lane, typename P>
__device__ void take_turns(const Staged<T, Row> &staged, int first_row, int rows, int groups,
                           const Lane &lane, P *carry) {
    for (int row = first_row; row < rows + (carry ? 1 : 0); row += groups) {
        Row sum{};
        const int end = staged.bounds[row + 1];
#pragma unroll 4
        for (int entry = staged.bounds[row]; entry < end; entry++) {
            sum = multiply_add(staged.values[entry], lane.load(staged.cols[entry]), sum);
        }
        lane.store(row < rows ? lane.result(row) : carry, sum);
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

template <typename Index, typename T, typename P, int Loads>
__global__ void __launch_bounds__(block_threads, 4)
    matrix_kernel(const __grid_constant__ Product<Index, T, P> job, int lane_bits,
                  int bands_at_once) {
    using Row = typename Columns<P, Loads>::Row;
    __shared__ Staged<T, Row> staged;
    int64_t quotient = blockIdx.x;
    const int inner_band = take_remainder(quotient, bands_at_once);
    const int turn = take_remainder(quotient, static_cast<int>(job.tiling.count));
    const int64_t band = (quotient * bands_at_once) + inner_band;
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
    const int64_t pack = (Loads * band << lane_bits) + (thread_in_block() - (group << lane_bits));
    const Columns<P, Loads> lane{job.x + pack, job.y + (int64_t{tile.start.row} * job.packs) + pack,
                                 static_cast<unsigned>(job.packs * sizeof(P)),
                                 static_cast<int>(job.packs - pack)};
    P *const carry = job.carries ? job.carries + (tile.index * job.packs) + pack : nullptr;
    if (suits_turns(staged.bounds, tile.rows, tile.entries, groups)) {
        if (lane.remaining > 0) {
            take_turns(staged, group, tile.rows, groups, lane, carry);
        }
        return;
    }

    const int steps = tile.rows + tile.entries;
    const Place from =
        place_of(staged.bounds, tile.rows, (steps * group << lane_bits) / block_threads);
    const Place to =
        place_of(staged.bounds, tile.rows, (steps * (group + 1) << lane_bits) / block_threads);
    Row head{};
    Row tail{};
    if (lane.remaining > 0) {
        tail = walk(staged, from, to, lane, head);
    }
    staged.unfinished[thread_in_block()] = tail;
    if (thread_in_block() == group << lane_bits) {
        staged.last_rows[group] = static_cast<uint16_t>(to.row);
    }
    __syncthreads();

    auto with_earlier_parts = [&](Row sum, int row) {
        for (int back = 1; back <= group && staged.last_rows[group - back] == row; back++) {
            sum = sum + staged.unfinished[thread_in_block() - (back << lane_bits)];
        }
        return sum;
    };
    if (lane.remaining > 0 && from.row < to.row) {
        lane.store(lane.result(from.row), with_earlier_parts(head, from.row));
    }
    if (lane.remaining > 0 && group + 1 == groups && carry) {
        lane.store(carry, with_earlier_parts(tail, to.row));
    }
}

template <int Loads, typename Index, typename T, typename P>
pgl_status launch_with_loads(pgl_call *call, const Product<Index, T, P> &job) {
    constexpr int warp_bits = 5;
    auto blocks = [&](int bits) {
        return job.tiling.count * pgl_ceil_div(job.packs, Loads << bits);
    };
    // While the device has room, narrower bands give each group a shorter walk.
    auto can_halve = [&](int bits) {
        return blocks(bits - 1) <= int64_t{2} * pgl_session_of(call)->multiprocessors;
    };
    int lane_bits = 0;
    while (lane_bits < warp_bits && (1 << lane_bits) < job.packs) {
        lane_bits++;
    }
    if constexpr (Loads > 1) {
        if (job.packs <= Loads / 2 * warp_size || can_halve(warp_bits)) {
            return launch_with_loads<Loads / 2>(call, job);
        }
    }
    while (lane_bits > 2 && can_halve(lane_bits)) {
        lane_bits--;
    }
    const auto bands = static_cast<int>(blocks(lane_bits) / job.tiling.count);
    const bool cached = int64_t{job.a.cols} * job.packs <= cached_bytes / int64_t{sizeof(P)};
    return launch(call, matrix_kernel<Index, T, P, Loads>, {blocks(lane_bits)}, job, lane_bits,
                  cached ? bands : 1);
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
    return launch_with_loads<PGL_SPARSE_ALIGNMENT / sizeof(P)>(
        call, Product<Index, T, P>(product, tiling, y, x, carries));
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

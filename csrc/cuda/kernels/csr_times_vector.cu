// y = a x and y = a^T x for a vector x, a tile to a block.
//
// Threads form the products in the order of memory, whatever rows they belong to, and only then sum
// them by rows, from shared memory.
#include "cuda/kernels/csr_tiles.cuh"
#include "cuda/kernels/warp.cuh"

namespace pgl::tiles {
namespace {

template <typename T>
__device__ T sum_from(const T *products, int first, int end, int stride) {
    T sum{};
#pragma unroll 2
    for (int at = first; at < end; at += stride) {
        sum = sum + products[at];
    }
    return sum;
}

// As many lanes share a row as the block has for each. A row that is too long for them is left to
// their whole warp.
template <int Threads, typename T, typename Store>
__device__ void sum_rows(const T *products, const uint16_t *bounds, int rows, Store store) {
    int lane_bits = 0;
    while (lane_bits < 5 && (rows << (lane_bits + 1)) <= Threads) {
        lane_bits++;
    }
    const int lanes = 1 << lane_bits;
    const int lane = thread_in_block() & (lanes - 1);
    const int warp_start = thread_in_block() - lane_index();
    for (int done = 0; done + (warp_start >> lane_bits) < rows; done += Threads >> lane_bits) {
        const int row = done + (thread_in_block() >> lane_bits);
        const int first = row < rows ? bounds[row] : 0;
        const int end = row < rows ? bounds[row + 1] : 0;
        const bool is_long = end - first > 24 * lanes;
        T sum = sum_over(lanes, sum_from(products, first + lane, is_long ? 0 : end, lanes));
        for (unsigned waiting = __ballot_sync(all_lanes, is_long && lane == 0); waiting != 0;
             waiting &= waiting - 1) {
            const int owner = __ffs(static_cast<int>(waiting)) - 1;
            const int long_row = done + ((warp_start + owner) >> lane_bits);
            const T total = sum_over<warp_size>(sum_from(products, bounds[long_row] + lane_index(),
                                                         bounds[long_row + 1], warp_size));
            sum = lane_index() == owner ? total : sum;
        }
        if (row < rows && lane == 0) {
            store(row, sum);
        }
    }
}

// Each warp's share of what the tile's first row has in earlier tiles.
template <int Threads, typename Index, typename T>
__device__ void reach_back(const Product<Index, T> &job, Cut start, T *heads) {
    T sum{};
#pragma unroll 4
    for (int64_t entry = job.a.pointers[start.row] + thread_in_block(); entry < start.entry;
         entry += Threads) {
        sum = multiply_add(job.a.values[job.sources ? job.sources[entry] : entry],
                           job.x[job.a.indices[entry]], sum);
    }
    sum = sum_over<warp_size>(sum);
    if (lane_index() == 0) {
        heads[thread_in_block() / warp_size] = sum;
    }
}

template <typename Index, typename T, int Threads>
__global__ void __launch_bounds__(Threads, 1024 / Threads)
    gather_kernel(const __grid_constant__ Product<Index, T> job) {
    __shared__ T products[capacity];
    __shared__ T heads[Threads / warp_size];
    __shared__ uint16_t bounds[capacity + 2];
    Tile<Index, T, Threads> tile(job.a, job.tiling, blockIdx.x);
    const auto later = tile.later(blockIdx.x);
    int cols[capacity / Threads];
    T values[capacity / Threads];
    T factors[capacity / Threads];
    tile.load(cols, values, job.sources);
#pragma unroll
    for (int i = 0; i < capacity / Threads; i++) {
        factors[i] = load_constant(job.x + cols[i]);
    }
    // Without a plan, only the columns themselves show whether they are scattered.
    const bool are_close = warp_max(cols[0]) - warp_min(cols[0]) <= UINT16_MAX;
    if (job.tiling.lead > 0 && are_close && thread_in_block() == 0) {
        later.prefetch_all(job.sources);
    }
    tile.load_bounds(bounds);
#pragma unroll
    for (int i = 0; i < capacity / Threads; i++) {
        products[thread_in_block() + (i * Threads)] = values[i] * factors[i];
    }
    if (job.tiling.reaches_back) {
        reach_back<Threads>(job, tile.start, heads);
    }
    if (!tile.is_sound()) {
        return;
    }
    sum_rows<Threads>(products, bounds, tile.rows + (job.carries ? 1 : 0), [&](int row, T sum) {
        if (job.tiling.reaches_back && row == 0) {
            for (const T head : heads) {
                sum = sum + head;
            }
        }
        store_once(row < tile.rows ? job.y + tile.start.row + row : job.carries + tile.index, sum);
    });
}

template <typename Index, typename T>
__global__ void __launch_bounds__(block_threads)
    scatter_kernel(const __grid_constant__ Product<Index, T> job) {
    __shared__ uint16_t bounds[capacity + 2];
    Tile<Index, T> tile(job.a, job.tiling, blockIdx.x);
    int cols[capacity / block_threads];
    T values[capacity / block_threads];
    tile.load(cols, values, job.sources);
    tile.load_bounds(bounds);
    if (!tile.is_sound()) {
        return;
    }
#pragma unroll
    for (int i = 0; i < capacity / block_threads; i++) {
        const int at = thread_in_block() + (i * block_threads);
        const int row = tile.start.row + first_failure(0, tile.rows, [&](int other) {
                            return bounds[other + 1] <= at;
                        });
        if (at < tile.entries && row < job.a.rows) {
            const T product = values[i] * job.x[row];
            auto *target = reinterpret_cast<Real<T> *>(job.y + cols[i]);
            atomicAdd(target, real(product));
            if constexpr (is_complex<T>) {
                atomicAdd(target + 1, product.im);
            }
        }
    }
}

} // namespace

pgl_status multiply_vector(pgl_call *call, pgl_matrix y, const pgl_csr_product &product,
                           const Tiling &tiling, pgl_matrix x, char *carries) {
    if (product.transpose) {
        PGL_TRY(pgl_cuda_set_bytes(call, y.data, 0, y.rows * pgl_dtype_size(y.dtype)));
    }
    return with_csr_types(product.a, [&](auto index, auto zero) {
        using Index = decltype(index);
        using T = decltype(zero);
        const Product<Index, T> job(product, tiling, y, x, carries);
        if (product.transpose) {
            return launch(call, scatter_kernel<Index, T>, {tiling.count}, job);
        }
        // Few threads spread the fixed work of a tile over more entries each, as registers allow.
        constexpr int threads = sizeof(T) <= 8 ? 128 : 256;
        Grid grid{tiling.count, threads};
        // Where columns are scattered, a larger cache for the popular ones is worth a few blocks.
        grid.shared_percent =
            product.plan.tiles && !product.plan.offsets && sizeof(T) == 8 ? 43 : 0;
        return launch(call, gather_kernel<Index, T, threads>, grid, job);
    });
}

} // namespace pgl::tiles

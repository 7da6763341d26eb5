// Filling the rows of a sparse product that are too much for a warp.
//
// For a window of columns, the block first finds which of them occur. That gives each its place in
// the result, so the sums need no more room than they fill. Warps load their pieces and look up the
// places side by side, and then add in turn.
#include "cuda/kernels/spgemm_order.cuh"
#include "cuda/kernels/spgemm_windows.cuh"

namespace pgl::spgemm {
namespace {

// Where a block keeps its sums. If a window has more, the block goes through the entries of a once
// for each fill of them. That is too slow for a lengthy row, so those spill to global memory.
template <typename T>
struct Space {
    int shared_at, shared_capacity;
    Wide<T> *spill; // Optional. The first `spilling_blocks` have a part each.
    int spill_capacity;
    int spilling_blocks; // Only these take lengthy rows.
};

// Adds to the sums of the set's columns from rank `first` on, which are those in the window.
template <int Warps, typename T, typename Set, typename Sums>
__device__ void add_up(const Job &job, Span entries, Window window, const Set &set, int first,
                       Sums sums, Batch<Warps, T> &batch) {
    constexpr int steps = is_complex<T> ? 3 : 6;
    constexpr int size = steps * warp_size;
    const int warp = Team<Warps>::warp();
    for (; entries.first < entries.end; entries.first += Team<Warps>::threads) {
        const int products = batch.load(job, entries, window);
        for (int start = 0, last_entry = 0; start < products; start += Warps * size) {
            const int end = lesser(start + (Warps * size), products);
            const int first_entry = batch.entry_of(start, last_entry);
            last_entry = batch.entry_of(end - 1, first_entry);
            Piece<steps, T> piece{};
            int slots[steps];
#pragma unroll
            for (int &slot : slots) {
                slot = -1;
            }
            if (const int own = start + (warp * size); own < end) {
                int entry = batch.entry_of(own, first_entry);
                piece = batch.template piece_at<steps>(job.b, own, products, entry);
#pragma unroll
                for (int i = 0; i < steps; i++) {
                    const int rank = set.rank_of(greater(piece.cols[i], window.first));
                    slots[i] = piece.cols[i] < 0 ? -1 : rank - first;
                }
            }
            add_round(piece, slots, sums, (end - start + size - 1) / size, first_entry, last_entry);
        }
    }
}

// Writes the set's `count` entries from `start` on.
template <int Warps, typename T, typename Set, typename Sums>
__device__ void fill_window(const Job &job, const Target<T> &c, Span entries, Window window,
                            const Set &set, int count, int64_t start, Sums space, int capacity,
                            Batch<Warps, T> &batch) {
    int *const cols = reinterpret_cast<int *>(space.sums);
    for (int first = 0; first < count; first += capacity) {
        const int length = lesser(count - first, capacity);
        auto for_entries = [&](auto body) {
#pragma unroll 2
            for (int at = thread_in_block(); at < length; at += Team<Warps>::threads) {
                body(at);
            }
        };
        set.list(first, length, cols);
        __syncthreads();
        const Window part{first > 0 ? cols[0] : window.first,
                          first + length < count ? cols[length - 1] + 1 : window.end};
        c.with_indices([&](auto *indices) {
            for_entries([&](int at) { indices[start + first + at] = cols[at]; });
        });
        __syncthreads();
        for_entries([&](int at) { space.sums[at] = {}; });
        add_up(job, entries, part, set, first, space, batch);
        for_entries([&](int at) { c.values[start + first + at] = convert<T>(space.sums[at]); });
        __syncthreads();
    }
}

template <int Warps, typename T>
__device__ void fill_row(const Job &job, const Target<T> &c, int row, const Space<T> &space,
                         bool may_spill, Shared<Warps, T> &shared) {
    const Span entries = job.a.row(row);
    int64_t start = c.first_entry + job.starts[row];
    for_windows(job, entries, job.starts[row + 1] - job.starts[row], shared,
                [&](const auto &set, Window window, int count) {
                    auto fill = [&](auto sums, int capacity) {
                        fill_window(job, c, entries, window, set, count, start, sums, capacity,
                                    shared.values);
                    };
                    if (may_spill && count > space.shared_capacity) {
                        fill(GlobalSums<Wide<T>>{space.spill +
                                                 (int64_t{blockIdx.x} * space.spill_capacity)},
                             space.spill_capacity);
                    } else {
                        fill(SharedSums<Wide<T>>{reinterpret_cast<Wide<T> *>(dynamic_shared() +
                                                                             space.shared_at)},
                             space.shared_capacity);
                    }
                    start += count;
                });
}

template <typename T>
__global__ void __launch_bounds__(Team<large_block>::threads, 2)
    large_fill_kernel(const __grid_constant__ Job job, const __grid_constant__ Target<T> c,
                      const __grid_constant__ Space<T> space) {
    __shared__ Shared<large_block, T> shared;
    const bool takes_lengthy = static_cast<int>(blockIdx.x) < space.spilling_blocks;
#pragma unroll 1
    for (int kind = takes_lengthy ? lengthy_to_fill : large_to_fill; kind <= large_to_fill;
         kind++) {
        take_rows(job, static_cast<Kind>(kind), shared.next_place, [&](int row) {
            fill_row(job, c, row, space, kind == lengthy_to_fill && space.spill, shared);
        });
    }
}

template <typename T>
__global__ void __launch_bounds__(Team<small_block>::threads, 6)
    medium_fill_kernel(const __grid_constant__ Job job, const __grid_constant__ Target<T> c,
                       const __grid_constant__ Space<T> space) {
    __shared__ Shared<small_block, T> shared;
    fill_row(job, c, job.queued_at(medium_to_fill, static_cast<int>(blockIdx.x)), space, false,
             shared);
}

// Without the memory, lengthy rows only take longer.
template <typename T>
pgl_status add_spill(pgl_call *call, const Queue &lengthy, Space<T> &space) {
    const int64_t room =
        pgl_min(pgl_scratch_room(call) / 2, call->panel_bytes / 2) / int64_t{sizeof(Wide<T>)};
    const int64_t blocks =
        pgl_min(lengthy.length, int64_t{2} * pgl_session_of(call)->multiprocessors);
    const int64_t capacity = pgl_min(pgl_min(lengthy.most_entries, Bitmap<large_block>::widest),
                                     room / pgl_max(blocks, 1));
    if (capacity <= space.shared_capacity || !pgl_step_enabled(call, PGL_STEP_SPILL)) {
        return PGL_OK;
    }
    const pgl_status status = scratch(call, blocks * capacity, space.spill);
    if (status == PGL_OK) {
        pgl_record_step(call, PGL_STEP_SPILL);
        space.spill_capacity = static_cast<int>(capacity);
        space.spilling_blocks = static_cast<int>(blocks);
    }
    return status == PGL_NO_MEMORY ? PGL_OK : status;
}

// Room for the sums of any row, or else so much that two blocks share a multiprocessor.
template <int Warps, typename T>
Space<T> plan_space(const pgl_call *call, const Job &job, int most_entries, Grid &grid) {
    constexpr int64_t size = sizeof(Wide<T>);
    const int set_bytes = Bitmap<Warps>::bytes_for(job.cols);
    grid.threads = Team<Warps>::threads;
    grid.static_shared_bytes = sizeof(Shared<Warps, T>);
    const int64_t all = pgl_session_of(call)->shared_bytes;
    const int64_t taken = set_bytes + grid.static_shared_bytes;
    const int64_t in_half = (all / 2) - PGL_KIB - taken;
    const int64_t capacity =
        pgl_min(most_entries, (in_half >= 16 * PGL_KIB ? in_half : all - taken) / size);
    grid.shared_bytes = set_bytes + (capacity * size);
    return {set_bytes, static_cast<int>(capacity), nullptr, 0, static_cast<int>(grid.blocks)};
}

template <typename T>
pgl_status fill(pgl_call *call, const Job &job, const Tally &tally, const Target<T> &c) {
    const Queue &lengthy = tally.queues[lengthy_to_fill];
    const Queue &large = tally.queues[large_to_fill];
    const Queue &medium = tally.queues[medium_to_fill];
    Grid grid{pgl_min(int64_t{lengthy.length} + large.length, most_blocks<large_block>(call))};
    Space<T> space = plan_space<large_block, T>(
        call, job, greater(lengthy.most_entries, large.most_entries), grid);
    PGL_TRY(add_spill(call, lengthy, space));
    PGL_TRY(launch(call, large_fill_kernel<T>, grid, job, c, space));
    grid.blocks = medium.length;
    space = plan_space<small_block, T>(call, job, medium.most_entries, grid);
    return launch(call, medium_fill_kernel<T>, grid, job, c, space);
}

} // namespace

pgl_status fill_by_blocks(pgl_call *call, const Job &job, const Tally &tally, const pgl_csr &c,
                          int64_t first_entry) {
    return with_type(c.dtype, [&](auto zero) {
        return fill(call, job, tally, Target<decltype(zero)>(c, first_entry));
    });
}

} // namespace pgl::spgemm

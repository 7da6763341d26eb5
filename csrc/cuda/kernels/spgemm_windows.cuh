// Rows of a sparse product of any size, a block to each, a window of columns at a time.
#pragma once

#include "cuda/kernels/spgemm_sets.cuh"

namespace pgl::spgemm {

// A block's static shared memory. The dynamic part starts with the set.
template <int Warps, typename T>
struct alignas(16) Shared {
    union {
        Batch<Warps, Pattern> pattern;
        Batch<Warps, T> values;
    };
    int next_place, set_size;
};

// Calls visit(row) for rows from a queue, until it is empty.
template <typename Visit>
__device__ void take_rows(const Job &job, Kind kind, int &next_place, Visit visit) {
    Queue &queue = job.tally()->queues[kind];
    const int length = queue.length;
    while (length > 0) {
        __syncthreads();
        if (thread_in_block() == 0) {
            next_place = atomicAdd(&queue.taken, 1);
        }
        __syncthreads();
        if (next_place >= length) {
            return;
        }
        visit(job.queued_at(kind, next_place));
    }
}

// Calls visit(set, window, count) for windows that cover the row in order. If the set is to be
// ranked, `size` is the row's number of entries, and otherwise a guess that is usually too high.
template <int Warps, typename T, typename Visit>
__device__ void for_windows(const Job &job, Span entries, int64_t size, Shared<Warps, T> &shared,
                            Visit visit) {
    constexpr bool ranked = has_values<T>;
    constexpr int widest = Bitmap<Warps>::widest;
    auto window_of = [&](int64_t first, int64_t width) {
        return Window{static_cast<int>(first),
                      first + width >= job.cols ? no_column : static_cast<int>(first + width)};
    };
    if (job.cols <= widest || (job.cols - 1) / widest < size / 1024) {
        for (int64_t first = 0; first < job.cols; first += widest) {
            const Window window = window_of(first, widest);
            const Bitmap<Warps> set(dynamic_shared(), window.first,
                                    lesser(job.cols - window.first, widest));
            visit(set, window, set.gather(job, entries, window, shared.pattern, ranked));
        }
        return;
    }
    constexpr int capacity = SortedSet<Warps>::capacity;
    SortedSet<Warps> set{reinterpret_cast<int *>(dynamic_shared()), &shared.set_size};
    int64_t width = ranked && size > capacity ? job.cols / size * (capacity * 3 / 4) : job.cols;
    for (int64_t first = 0; first < job.cols;) {
        width = greater<int64_t>(lesser(width, job.cols - first), capacity);
        const Window window = window_of(first, width);
        const int count = set.gather(job, entries, window, shared.pattern, ranked);
        if (count > capacity) {
            width /= 2;
            continue;
        }
        visit(set, window, count);
        first += width;
        width *= lesser(greater(capacity * 3 / 4 / (count + 1), 1), 8);
    }
}

// More than this are never resident.
template <int Warps>
int64_t most_blocks(const pgl_call *call) {
    return int64_t{2048 / Team<Warps>::threads} * pgl_session_of(call)->multiprocessors;
}

} // namespace pgl::spgemm

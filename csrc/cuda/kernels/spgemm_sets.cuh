// The two ways in which a block finds the columns that one row of a product has in a window. Each
// can then list them in order, and give the rank of any of them.
#pragma once

#include "cuda/kernels/spgemm_table.cuh"
#include "cuda/kernels/spgemm_walk.cuh"

namespace pgl::spgemm {

constexpr int small_block = 4; // In warps.
constexpr int large_block = 12;
constexpr int pattern_steps = 4;

// A bit for each column. Its cost grows with the width of the window, but it needs no sorting.
template <int Warps>
struct Bitmap {
    using Block = Team<Warps>;
    using Word = unsigned long long;
    static constexpr int word_bits = 64;
    static constexpr int widest = Warps == small_block ? 1 << 17 : 1 << 18;

    Word *words;
    int *before; // For each word, the bits set in those before it.
    int first_col, width;

    __host__ __device__ static constexpr int words_for(int width) {
        return (width + word_bits - 1) / word_bits;
    }

    static constexpr int bytes_for(int cols) {
        constexpr int for_two_words = 2 * (sizeof(Word) + sizeof(int));
        return (words_for(lesser(cols, widest)) + 3) / 4 * 2 * for_two_words;
    }

    __device__ Bitmap(char *memory, int first, int cols)
        : words(reinterpret_cast<Word *>(memory)),
          before(reinterpret_cast<int *>(words + words_for(cols))), first_col(first), width(cols) {}

    // Returns the number of columns. `ranked` is needed for the two functions after this.
    __device__ int gather(const Job &job, Span entries, Window window, Batch<Warps, Pattern> &batch,
                          bool ranked) const {
        for (int at = Block::rank(); at < words_for(width); at += Block::threads) {
            words[at] = 0;
        }
        for (; entries.first < entries.end; entries.first += Block::threads) {
            const int products = batch.load(job, entries, window);
            batch.template walk<pattern_steps>(job.b, products, [&](const auto &piece) {
#pragma unroll
                for (const int col : piece.cols) {
                    const auto bit = static_cast<unsigned>(col - first_col);
                    if (col >= 0) {
                        atomicOr(reinterpret_cast<unsigned *>(words) + (bit / 32), 1U << bit % 32);
                    }
                }
                return true;
            });
            __syncthreads();
            if (products > 2 * width && is_full()) {
                break;
            }
        }
        return count(batch, ranked);
    }

    __device__ int rank_of(int col) const {
        const auto bit = static_cast<unsigned>(col - first_col);
        return before[bit / word_bits] + __popcll(words[bit / word_bits] << (~bit % word_bits)) - 1;
    }

    // Those of the ranks from `first` on.
    __device__ void list(int first, int count, int *cols) const {
        const int start = first_failure(0, first > 0 ? words_for(width) - 1 : 0,
                                        [&](int at) { return before[at + 1] <= first; });
        for (int at = start + Block::rank(); at < words_for(width) && before[at] < first + count;
             at += Block::threads) {
            auto place = static_cast<unsigned>(before[at] - first);
            const Word word = words[at];
#pragma unroll
            for (int half = 0; half < word_bits; half += 32) {
                for (auto bits = static_cast<unsigned>(word >> half); bits != 0;
                     bits &= bits - 1, place++) {
                    if (place < static_cast<unsigned>(count)) {
                        cols[place] =
                            first_col + (at * word_bits) + half - 1 + __ffs(static_cast<int>(bits));
                    }
                }
            }
        }
    }

  private:
    __device__ bool is_full() const {
        bool has_gap = false;
        for (int at = Block::rank(); at < words_for(width); at += Block::threads) {
            has_gap |= __popcll(words[at]) < lesser(width - (at * word_bits), word_bits);
        }
        return __syncthreads_or(has_gap) == 0;
    }

    // An odd number of words for each thread keeps them in different banks.
    __device__ int count(Batch<Warps, Pattern> &batch, bool ranked) const {
        const int share = ((words_for(width) + Block::threads - 1) / Block::threads) | 1;
        const int first = Block::rank() * share;
        const int end = lesser(first + share, words_for(width));
        int own = 0;
        for (int at = first; at < end; at++) {
            own += __popcll(words[at]);
        }
        const int through = inclusive_sum(own);
        int total = 0;
        int sum = Block::sum_before(through, batch.totals[0], total) + through - own;
        for (int at = first; ranked && at < end; at++) {
            before[at] = sum;
            sum += __popcll(words[at]);
        }
        __syncthreads();
        return total;
    }
};

// A hash table, whose columns are then sorted. Its cost does not depend on the width of the window.
template <int Warps>
struct SortedSet {
    using Block = Team<Warps>;
    static constexpr int capacity = Warps == small_block ? most_in_medium_row : 4096;
    static constexpr unsigned slots = Warps == small_block ? 4091 : 8191;
    static_assert(slots < 2 * capacity && Block::threads * pattern_steps < slots - capacity,
                  "the table has room for a last piece from each warp");
    static_assert(3 * sizeof(int) * capacity <= Bitmap<Warps>::bytes_for(Bitmap<Warps>::widest));

    int *memory;
    int *size; // Shared.
    int *sorted = nullptr;
    int length = 0;

    // As for the bitmap, but the result is above the capacity if the columns do not fit.
    __device__ int gather(const Job &job, Span entries, Window window, Batch<Warps, Pattern> &batch,
                          bool ranked) {
        const Table table{memory, slots};
        table.clear<Block>();
        if (Block::rank() == 0) {
            *size = 0;
        }
        sorted = memory + (ptrdiff_t{2} * capacity);
        length = 0;
        for (; entries.first < entries.end && length <= capacity; entries.first += Block::threads) {
            const int products = batch.load(job, entries, window);
            batch.template walk<pattern_steps>(job.b, products, [&](const auto &piece) {
                int places[pattern_steps];
                unsigned added[pattern_steps];
                table.insert(piece.cols, places, added);
                const int count = count_added(added);
                const int earlier =
                    __shfl_sync(all_lanes, lane_index() == 0 ? atomicAdd(size, count) : 0, 0);
                if (ranked && earlier + count <= capacity) {
                    list_added(added, sorted + earlier, [&](int step) { return piece.cols[step]; });
                }
                return earlier + count <= capacity;
            });
            __syncthreads();
            length = *size;
        }
        __syncthreads();
        if (ranked && length <= capacity) {
            sort(memory);
        }
        return length;
    }

    // The same steps for every column, so that several searches can overlap.
    __device__ int rank_of(int col) const {
        int rank = 0;
#pragma unroll
        for (int step = capacity / 2; step > 0; step /= 2) {
            rank += rank + step < length && sorted[rank + step] <= col ? step : 0;
        }
        return rank;
    }

    __device__ void list(int first, int count, int *cols) const {
        for (int at = Block::rank(); at < count; at += Block::threads) {
            cols[at] = sorted[first + at];
        }
    }

  private:
    // Warps sort a run each. Runs are then merged in pairs, each key finding its own place.
    __device__ void sort(int *spare) {
        int run =
            length > Warps * longest_warp_sort / 2 ? longest_warp_sort : longest_warp_sort / 2;
        static_assert(capacity <= Warps * longest_warp_sort);
        if (const int first = Block::warp() * run; first < length) {
            warp_sort<longest_warp_sort / 2 / warp_size>(sorted + first,
                                                         lesser(length - first, run));
        }
        for (__syncthreads(); run < length; run *= 2) {
            for (int at = Block::rank(); at < length; at += Block::threads) {
                const int key = sorted[at];
                const int other = (at ^ run) & -run;
                const int below = first_failure(other, lesser(other + run, length),
                                                [&](int place) { return sorted[place] < key; });
                spare[(at & ~run) + below - other] = key;
            }
            int *const merged = spare;
            spare = sorted;
            sorted = merged;
            __syncthreads();
        }
    }
};

} // namespace pgl::spgemm

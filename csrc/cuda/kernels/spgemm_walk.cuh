// How a team of warps goes through the scalar products of one row.
//
// Each thread looks up the row of b for one entry of a. Those rows are then laid end to end and cut
// into pieces, so all lanes are busy however long the rows are. A warp loads a whole piece before
// it uses any of it.
#pragma once

#include "cuda/kernels/spgemm.cuh"

namespace pgl::spgemm {

// The columns from `first` up to `end`.
struct Window {
    int first = 0, end = no_column;
};

template <int Warps>
struct Team {
    static constexpr int threads = Warps * warp_size;

    __device__ static int rank() {
        return Warps == 1 ? lane_index() : thread_in_block();
    }

    // Every lane must call this.
    __device__ static int warp() {
        return Warps == 1 ? 0 : warp_in_block();
    }

    __device__ static void sync() {
        if constexpr (Warps == 1) {
            __syncwarp();
        } else {
            __syncthreads();
        }
    }

    // From a value for each warp, which its last lane holds: the sum for the warps before this one,
    // and the total. `totals` must not be in use since the last barrier.
    __device__ static int sum_before(int value, int (&totals)[Warps], int &total) {
        if constexpr (Warps == 1) {
            total = __shfl_sync(all_lanes, value, warp_size - 1);
            return 0;
        } else {
            const int own = warp();
            if (lane_index() == warp_size - 1) {
                totals[own] = value;
            }
            __syncthreads();
            const int other = lane_index() < Warps ? totals[lane_index()] : 0;
            total = warp_sum(other);
            return warp_sum(lane_index() < own ? other : 0);
        }
    }
};

// Which of a warp's rows an entry belongs to. Each lane has the end of the row with its number.
__device__ inline int rows_ended(int row_end, int rows, int entry) {
    const int end = lane_index() < rows - 1 ? row_end : INT32_MAX;
    int row = 0;
#pragma unroll 1
    for (int step = rows > 1 ? 1 << (31 - __clz(rows - 1)) : 0; step > 0; step /= 2) {
        row += __shfl_sync(all_lanes, end, row + step - 1) <= entry ? step : 0;
    }
    return row;
}

// A step is a product for each lane.
template <int Steps, typename T>
struct Piece {
    int cols[Steps];       // Below zero past the end.
    int entries[Steps];    // Of a, as numbered in the batch.
    int firsts[Steps + 1]; // The entry that each step starts in.
    Wide<T> terms[Steps];
};

// Where a row of b would start if it had all the products before it in the batch.
template <typename T>
struct alignas(16) Origin {
    const char *cols;
    const T *values;
};

template <>
struct Origin<Pattern> {
    const char *cols;
};

// The rows of b for a batch of entries of a, without the empty ones. It lives in shared memory.
template <int Warps, typename T>
struct Batch {
    using Team = spgemm::Team<Warps>;
    // Rows are cut off here, so that their sum fits an int. No window that long is ever completed.
    static constexpr int longest_row = 1 << 20;

    Origin<T> origins[Team::threads];
    Wide<T> factors[has_values<T> ? Team::threads : 1];
    int lasts[Team::threads + warp_size]; // The last product of each, but the last row has none.
    int tags[Warps == 1 ? warp_size : 1]; // What a warp adds to the columns.
    int totals[2][Warps];

    // Both ends are sought at once, as each step waits for memory.
    __device__ static Span narrowed(const Operand &b, Span row, Window window) {
        Span first{row.first, window.first > 0 ? row.end : row.first};
        Span end{window.end < no_column ? row.first : row.end, row.end};
        auto middle = [](Span span) { return span.first + ((span.end - span.first) >> 1); };
        auto halved = [&](Span span, bool upper) {
            return upper ? Span{middle(span) + 1, span.end} : Span{span.first, middle(span)};
        };
        while (first.first < first.end || end.first < end.end) {
            const int at_first = first.first < first.end ? b.col(middle(first)) : no_column;
            const int at_end = end.first < end.end ? b.col(middle(end)) : no_column;
            first = halved(first, at_first < window.first);
            end = halved(end, at_end < window.end);
        }
        return {first.first, end.first};
    }

    // The row of b that one entry of a names.
    struct Source {
        int64_t end;
        int length;
        T factor;
    };

    // For the entry of the span that has this thread's rank.
    __device__ static Source look_up(const Job &job, Span entries, Window window = {}) {
        const int64_t entry = entries.first + Team::rank();
        Span row{0, 0};
        T factor{};
        if (entry < entries.end) {
            const int inner = job.a.col(entry);
            if constexpr (has_values<T>) {
                factor = job.a.value<T>(entry);
            }
            row = job.b.row(inner);
            if constexpr (Warps > 1) {
                row = narrowed(job.b, row, window);
            }
        }
        return {row.end, static_cast<int>(lesser<int64_t>(row.end - row.first, longest_row)),
                factor};
    }

    // Takes a source from each thread, and returns their number of products.
    __device__ int arrange(const Operand &b, Source source, int tag) {
        const int length = source.length;
        const unsigned filled = __ballot_sync(all_lanes, length > 0);
        int end = inclusive_sum(length);
        int products = 0;
        int count = __popc(filled);
        int place = lanes_before(filled);
        end += Team::sum_before(end, totals[0], products);
        if constexpr (Warps > 1) {
            place += Team::sum_before(count, totals[1], count);
        } else {
            __syncwarp();
        }
        if (length > 0) {
            lasts[place] = place + 1 == count ? INT32_MAX : end - 1;
            if constexpr (Warps == 1) {
                tags[place] = tag;
            }
            origins[place].cols = reinterpret_cast<const char *>(b.col_address(source.end - end));
            if constexpr (has_values<T>) {
                origins[place].values = reinterpret_cast<const T *>(b.values) + (source.end - end);
                factors[place] = convert<Wide<T>>(source.factor);
            }
        }
        if (Team::rank() < warp_size) {
            lasts[count + Team::rank()] = INT32_MAX;
        }
        Team::sync();
        return products;
    }

    // Takes the first entries of the span, and returns their number of products.
    __device__ int load(const Job &job, Span entries, Window window, int tag = 0) {
        return arrange(job.b, look_up(job, entries, window), tag);
    }

    // `entry` is that of the product `first`, and moves on past the piece.
    template <int Steps>
    __device__ Piece<Steps, T> piece_at(const Operand &b, int first, int products,
                                        int &entry) const {
        Piece<Steps, T> piece;
        T values[Steps];
#pragma unroll
        for (int i = 0; i < Steps; i++) {
            const int step = first + (i * warp_size);
            // A bit for the lane in which a row ends. The funnel shift gives 0 past the last lane.
            const unsigned bit = __funnelshift_lc(0, 1, lasts[entry + lane_index()] - step);
            const auto row_ends = static_cast<unsigned>(warp_sum(static_cast<int>(bit)));
            piece.firsts[i] = entry;
            piece.entries[i] = entry + lanes_before(row_ends);
            entry += __popc(row_ends);
            // Lanes past the end load the last product again, which is cheaper than a branch.
            const auto at = static_cast<unsigned>(lesser(step + lane_index(), products - 1));
            const Origin<T> origin = origins[piece.entries[i]];
            piece.cols[i] = load_constant(
                reinterpret_cast<const int *>(origin.cols + (uint64_t{at} * b.index_bytes)));
            if constexpr (has_values<T>) {
                values[i] = load_constant(origin.values + at);
            }
        }
        piece.firsts[Steps] = entry;
#pragma unroll
        for (int i = 0; i < Steps; i++) {
            if constexpr (Warps == 1) {
                piece.cols[i] += tags[piece.entries[i]];
            }
            piece.cols[i] = first + (i * warp_size) + lane_index() < products ? piece.cols[i] : -1;
            if constexpr (has_values<T>) {
                piece.terms[i] = term(factors[piece.entries[i]], convert<Wide<T>>(values[i]));
            }
        }
        return piece;
    }

    // The entry that a product belongs to, which is `entry` or a later one.
    __device__ int entry_of(int product, int entry) const {
        for (int passed = warp_size; passed == warp_size; entry += passed) {
            passed = __popc(__ballot_sync(all_lanes, lasts[entry + lane_index()] < product));
        }
        return entry;
    }

    // Warps take the pieces in turn. A warp stops once `visit` returns false.
    template <int Steps, typename Visit>
    __device__ void walk(const Operand &b, int products, Visit visit) const {
        constexpr int size = Steps * warp_size;
        int entry = 0;
        for (int first = Team::warp() * size; first < products; first += Warps * size) {
            entry = Warps > 1 ? entry_of(first, entry) : entry;
            if (!visit(piece_at<Steps>(b, first, products, entry))) {
                return;
            }
        }
    }
};

} // namespace pgl::spgemm

// Short rows of a sparse product that read scattered rows of b.
//
// A warp takes as many whole rows at a time as make one piece. Each product finds its place by
// counting the smaller columns in its row, which for so few costs less than a table and a sort.
#include "cuda/kernels/spgemm_walk.cuh"

namespace pgl::spgemm {
namespace {

constexpr int warps = 4;
constexpr int rows_of_warp = 64;
constexpr int steps = 4;
constexpr int most_products = steps * warp_size;

using Quad = Pack<int, 4>;

// A key is a column with the number of its row above it, or no_column past the last product.
template <typename T>
struct alignas(16) Space {
    int keys[most_products];
    int sorted[most_products];
    Batch<1, T> batch;
    Wide<T> terms[has_values<T> ? most_products : 1];
    int repeats[warp_size];

    __device__ bool starts_entry(int at) const {
        return sorted[at] != no_column && (at == 0 || sorted[at] != sorted[at - 1]);
    }
};

// The products of the row that has this lane's number.
struct Run {
    int first, end;
};

// 1 or 0, where the difference fits an int. A comparison would take an instruction more.
__device__ int is_below(int key, int bound) {
    return static_cast<int>(static_cast<unsigned>(key - bound) >> 31);
}

// The places of the keys in a stable sort. Those of earlier rows are smaller and those of later
// ones greater, so any stretch that covers a key's row will do, and all can be equally long.
__device__ void find_ranks(const int (&all_keys)[most_products], const int (&keys)[steps], Run run,
                           int col_bits, int (&ranks)[steps]) {
    const auto *const quads = reinterpret_cast<const Quad *>(all_keys);
    const int length = warp_max(run.first < run.end ? ((run.end + 3) / 4) - (run.first / 4) : 0);
    const int first_of_row = lesser(run.first / 4, (most_products / 4) - length);
    int firsts[steps];
    int earlier[steps]; // The quads of the stretch that come before the key's own.
#pragma unroll
    for (int i = 0; i < steps; i++) {
        const int at = (i * warp_size) + lane_index();
        firsts[i] = __shfl_sync(all_lanes, first_of_row, keys[i] >> col_bits);
        earlier[i] = (at / 4) - firsts[i];
        ranks[i] = 4 * firsts[i];
        const Quad own = quads[at / 4];
#pragma unroll
        for (int j = 0; j < 3; j++) {
            ranks[i] += j < at % 4 && own.items[j] == keys[i] ? 1 : 0;
        }
    }
#pragma unroll 1
    for (int done = 0; done < length; done++) {
#pragma unroll
        for (int i = 0; i < steps; i++) {
            const int bound = keys[i] + is_below(done, earlier[i]);
            const Quad others = quads[firsts[i] + done];
#pragma unroll
            for (const int other : others.items) {
                ranks[i] += is_below(other, bound);
            }
        }
    }
}

template <typename T>
__device__ void sort_products(const Job &job, int products, Run run, Space<T> &space) {
    int entry = 0;
    const auto piece = space.batch.template piece_at<steps>(job.b, 0, products, entry);
    int keys[steps];
#pragma unroll
    for (int i = 0; i < steps; i++) {
        space.keys[(i * warp_size) + lane_index()] = piece.cols[i] < 0 ? no_column : piece.cols[i];
        keys[i] = greater(piece.cols[i], 0);
    }
    __syncwarp();
    int ranks[steps];
    find_ranks(space.keys, keys, run, job.col_bits, ranks);
#pragma unroll
    for (int i = 0; i < steps; i++) {
        const bool is_past = piece.cols[i] < 0;
        const int place = is_past ? (i * warp_size) + lane_index() : ranks[i];
        space.sorted[place] = is_past ? no_column : keys[i];
        if constexpr (has_values<T>) {
            space.terms[place] = piece.terms[i];
        }
    }
    __syncwarp();
}

__device__ int leading_lanes(bool condition) {
    return __clz(static_cast<int>(__brev(__ballot_sync(all_lanes, !condition))));
}

// Goes through the warp's rows, and calls either leave(first row, rows) for those that are too much
// for one piece, or visit(first row, rows, run) with their products sorted.
template <typename T, typename Leave, typename Visit>
__device__ void for_pieces(const Job &job, Space<T> &space, Leave leave, Visit visit) {
    const int lane = lane_index();
    const int64_t start = ((int64_t{blockIdx.x} * warps) + warp_in_block()) * rows_of_warp;
    const auto end = static_cast<int>(lesser<int64_t>(start + rows_of_warp, job.rows));
    const int most_rows = greater(INT32_MAX >> job.col_bits, 1); // Whose numbers fit in a key.
    for (auto first = static_cast<int>(lesser<int64_t>(start, end)); first < end;) {
        const bool is_present = lane < lesser(end - first, most_rows);
        const Span own = job.a.row(first + (is_present ? lane : 0));
        const int64_t base = __shfl_sync(all_lanes, own.first, 0);
        const bool is_loaded = is_present && own.end - base <= warp_size;
        const int entry_end = is_loaded ? static_cast<int>(own.end - base) : INT32_MAX;
        auto source = space.batch.look_up(job, {base, base + warp_max(is_loaded ? entry_end : 0)});
        const int ends = inclusive_sum(source.length);
        auto products_before = [&](int64_t entry) {
            const int sum = __shfl_sync(all_lanes, ends, static_cast<int>(entry - base) - 1);
            return entry > base ? sum : 0;
        };
        const Run run{products_before(own.first), products_before(own.end)};
        const int rows = leading_lanes(is_loaded && run.end <= most_products);
        if (rows == 0) {
            const int left =
                leading_lanes(is_loaded ? run.end - run.first > most_products
                                        : is_present && own.end - own.first > warp_size);
            leave(first, left);
            first += left;
            continue;
        }
        const Run taken = lane < rows ? run : Run{};
        if (const int products = warp_max(taken.end); products > 0) {
            source.length = ends <= products ? source.length : 0;
            space.batch.arrange(job.b, source, rows_ended(entry_end, rows, lane) << job.col_bits);
            sort_products(job, products, taken, space);
            visit(first, rows, taken);
        }
        first += rows;
    }
}

// The counts are zero beforehand.
__global__ void __launch_bounds__(warps *warp_size)
    rank_count_kernel(const __grid_constant__ Job job) {
    __shared__ Space<Pattern> spaces[warps];
    Space<Pattern> &space = spaces[warp_in_block()];
    Tally &tally = *job.tally();
    if (job.merges() || !tally.operands_are_canonical() || tally.long_rows_end > 0) {
        return;
    }
    const int lane = lane_index();
    for_pieces(
        job, space,
        [&](int first, int rows) {
            const int place = reserve_places(&tally.listed, lane < rows);
            if (lane < rows) {
                job.listed[place] = first + lane;
            }
        },
        [&](int first, int rows, Run run) {
            space.repeats[lane] = 0;
            __syncwarp();
#pragma unroll
            for (int at = lane; at < most_products; at += warp_size) {
                if (space.sorted[at] != no_column && !space.starts_entry(at)) {
                    atomicAdd(space.repeats + (space.sorted[at] >> job.col_bits), 1);
                }
            }
            __syncwarp();
            if (lane < rows) {
                job.starts[first + lane] = run.end - run.first - space.repeats[lane];
            }
        });
}

template <typename T, typename Index>
__device__ void write_entries(const Space<T> &space, int col_bits, Index *indices, T *values) {
    int written = 0;
#pragma unroll
    for (int i = 0; i < steps; i++) {
        int at = (i * warp_size) + lane_index();
        const int key = space.sorted[at];
        const bool starts = space.starts_entry(at);
        const unsigned starters = __ballot_sync(all_lanes, starts);
        if (starts) {
            Wide<T> sum{};
            do {
                sum = sum + space.terms[at++];
            } while (at < most_products && space.sorted[at] == key);
            const int place = written + lanes_before(starters);
            indices[place] = key & static_cast<int>((1U << col_bits) - 1);
            values[place] = convert<T>(sum);
        }
        written += __popc(starters);
    }
}

template <typename T>
__global__ void __launch_bounds__(warps *warp_size)
    rank_fill_kernel(const __grid_constant__ Job job, const __grid_constant__ Target<T> c) {
    __shared__ Space<T> spaces[warps];
    Space<T> &space = spaces[warp_in_block()];
    for_pieces(
        job, space, [](int, int) {},
        [&](int first, int, Run) {
            const int64_t start = c.first_entry + job.starts[first];
            c.with_indices([&](auto *indices) {
                write_entries(space, job.col_bits, indices + start, c.values + start);
            });
        });
}

Grid grid_for(const Job &job) {
    return {pgl_ceil_div(job.rows, int64_t{warps} * rows_of_warp), warps * warp_size};
}

} // namespace

pgl_status count_by_ranks(pgl_call *call, const Job &job) {
    return job.ranks ? launch(call, rank_count_kernel, grid_for(job), job) : PGL_OK;
}

pgl_status fill_by_ranks(pgl_call *call, const Job &job, const pgl_csr &c, int64_t first_entry) {
    if (!job.ranks) {
        return PGL_OK;
    }
    return with_type(c.dtype, [&](auto zero) {
        using T = decltype(zero);
        return launch(call, rank_fill_kernel<T>, grid_for(job), job, Target<T>(c, first_entry));
    });
}

} // namespace pgl::spgemm

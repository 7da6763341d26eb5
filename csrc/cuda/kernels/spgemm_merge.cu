// The first kernel of each pass, with a thread for each row of a sparse product.
//
// Where rows have very few products, the thread keeps its place in each of the rows of b in
// registers and merges them, so its entries come out in order. All other rows it lists for warps,
// unless those look for short rows to rank.
#include "cuda/kernels/spgemm.cuh"

namespace pgl::spgemm {
namespace {

constexpr int threads = 128;

template <int Ways, typename T>
struct Merge {
    static constexpr int most_products = Ways * (Ways + 2);
    int64_t at[Ways];
    int left[Ways];
    int cols[Ways];
    T factors[Ways], values[Ways];
    bool fits; // Otherwise it acts as an empty row.

    __device__ Merge(const Job &job, Span entries, bool merges)
        : fits(merges && entries.end - entries.first <= Ways) {
        const int length = fits ? static_cast<int>(entries.end - entries.first) : 0;
        int inner[Ways];
#pragma unroll
        for (int i = 0; i < Ways; i++) {
            inner[i] = i < length ? job.a.col(entries.first + i) : -1;
            if constexpr (has_values<T>) {
                factors[i] = i < length ? job.a.value<T>(entries.first + i) : T{};
            }
        }
        // An absent entry reads the first pointer twice, so that no load needs a branch.
        int64_t ends[Ways];
        job.b.with_pointers([&](const auto *pointers) {
#pragma unroll
            for (int i = 0; i < Ways; i++) {
                at[i] = load_constant(pointers + greater(inner[i], 0));
                ends[i] = load_constant(pointers + inner[i] + 1);
            }
        });
        int products = 0;
#pragma unroll
        for (int i = 0; i < Ways; i++) {
            left[i] = static_cast<int>(ends[i] - at[i]);
            products += lesser(left[i], most_products + 1);
        }
        fits &= products <= most_products;
#pragma unroll
        for (int i = 0; i < Ways; i++) {
            left[i] = fits ? left[i] : 0;
            load_head(job.b, i);
        }
    }

    // Nothing waits for these loads before the next entry.
    __device__ void load_head(const Operand &b, int way) {
        cols[way] = no_column;
        if (left[way] > 0) {
            cols[way] = b.col(at[way]);
            if constexpr (has_values<T>) {
                values[way] = b.value<T>(at[way]);
            }
        }
    }

    __device__ int next_col() const {
        int least = cols[0];
#pragma unroll
        for (int i = 1; i < Ways; i++) {
            least = lesser(least, cols[i]);
        }
        return least;
    }

    // Moves past a column, and returns its sum.
    __device__ Wide<T> take(const Operand &b, int col) {
        Wide<T> sum{};
        if constexpr (has_values<T>) {
#pragma unroll
            for (int i = 0; i < Ways; i++) {
                if (cols[i] == col) {
                    sum = sum + term(convert<Wide<T>>(factors[i]), convert<Wide<T>>(values[i]));
                }
            }
        }
#pragma unroll
        for (int i = 0; i < Ways; i++) {
            if (cols[i] == col) {
                at[i]++;
                left[i]--;
                load_head(b, i);
            }
        }
        return sum;
    }
};

// Threads that read scattered rows of b would push each other's out of the cache.
__global__ void locality_kernel(const __grid_constant__ Job job) {
    constexpr int near = 64;
    const Tally &tally = *job.tally();
    if (!tally.findings[0].is_canonical()) {
        return;
    }
    const auto row = static_cast<int>(__umulhi((lane_index() + 1) * 0x9e3779b1U, job.rows - 1));
    const Span own = job.a.row(row);
    const Span next = job.a.row(row + 1);
    const bool far = own.first < own.end && next.first < next.end &&
                     abs(job.a.col(own.end - 1) - job.a.col(next.end - 1)) > near;
    if (warp_sum(far ? 1 : 0) > warp_size / 3 && lane_index() == 0) {
        job.tally()->is_scattered = 1;
    }
}

template <int Ways>
__global__ void __launch_bounds__(threads) merge_count_kernel(const __grid_constant__ Job job) {
    Tally &tally = *job.tally();
    const int64_t row = thread_index();
    const Span entries = row < job.rows ? job.a.row(row) : Span{};
    if (!tally.operands_are_canonical()) {
        return;
    }
    Merge<Ways, Pattern> merge(job, entries, job.merges());
    int count = 0;
    for (int col = merge.next_col(); col != no_column; col = merge.next_col()) {
        merge.take(job.b, col);
        count++;
    }
    if (row < job.rows) {
        job.starts[row] = count;
    }
    if (job.merges()) {
        const int place = reserve_places(&tally.listed, !merge.fits);
        if (!merge.fits) {
            job.listed[place] = static_cast<int>(row);
        }
    } else if (!job.ranks && row * job.group < job.rows) {
        job.listed[row] = static_cast<int>(row * job.group);
        if ((row + 1) * job.group >= job.rows) {
            tally.listed = static_cast<int>(row + 1);
        }
    }
    if (entries.end - entries.first > job.longest_row) {
        atomicMax(&tally.long_rows_end, static_cast<int>(row + 1));
        atomicMax(&tally.long_rows_from_end, static_cast<int>(job.rows - row));
    }
}

// Each thread makes this many entries, and then its warp writes them out in runs.
constexpr int run = 8;

template <typename T>
struct Runs {
    T values[warp_size][run + 1];
    int cols[warp_size][run + 1];
    int64_t places[warp_size];

    template <typename Index>
    __device__ void write(Index *indices, T *results) const {
        const int i = lane_index() % run;
#pragma unroll
        for (int first = 0; first < warp_size; first += warp_size / run) {
            if (const int owner = first + (lane_index() / run); cols[owner][i] != no_column) {
                indices[places[owner] + i] = cols[owner][i];
                results[places[owner] + i] = values[owner][i];
            }
        }
    }
};

template <int Ways, typename T>
__global__ void __launch_bounds__(threads)
    merge_fill_kernel(const __grid_constant__ Job job, const __grid_constant__ Target<T> c) {
    __shared__ Runs<T> all_runs[threads / warp_size];
    Runs<T> &runs = all_runs[warp_in_block()];
    const int lane = lane_index();
    const int64_t row = thread_index();
    int64_t place = c.first_entry + (row <= job.rows ? job.starts[row] : 0);
    Merge<Ways, T> merge(job, row < job.rows ? job.a.row(row) : Span{}, job.merge_ways > 0);
    if (row <= job.rows) {
        pgl_store_index(c.pointers, row, place);
    }
    for (; __any_sync(all_lanes, merge.next_col() != no_column); place += run) {
        runs.places[lane] = place;
#pragma unroll 1
        for (int i = 0; i < run; i++) {
            const int col = merge.next_col();
            runs.cols[lane][i] = col;
            if (col != no_column) {
                runs.values[lane][i] = convert<T>(merge.take(job.b, col));
            }
        }
        __syncwarp();
        c.with_indices([&](auto *indices) { runs.write(indices, c.values); });
        __syncwarp();
    }
}

} // namespace

pgl_status sample_locality(pgl_call *call, const Job &job) {
    return launch(call, locality_kernel, {1, warp_size}, job);
}

pgl_status count_by_threads(pgl_call *call, const Job &job) {
    return launch(call, job.merge_ways > 4 ? merge_count_kernel<8> : merge_count_kernel<4>,
                  {pgl_ceil_div(job.rows, threads), threads}, job);
}

pgl_status fill_by_threads(pgl_call *call, const Job &job, const pgl_csr &c, int64_t first_entry) {
    return with_type(c.dtype, [&](auto zero) {
        using T = decltype(zero);
        return launch(call, job.merge_ways > 4 ? merge_fill_kernel<8, T> : merge_fill_kernel<4, T>,
                      {(job.rows / threads) + 1, threads}, job, Target<T>(c, first_entry));
    });
}

} // namespace pgl::spgemm

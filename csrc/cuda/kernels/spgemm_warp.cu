// Rows of a sparse product that have up to 512 entries, a warp and a hash table to each.
//
// Short rows go in groups, which are treated as one row with the columns of each after the last.
#include "cuda/kernels/spgemm_order.cuh"
#include "cuda/kernels/spgemm_table.cuh"

namespace pgl::spgemm {
namespace {

using Warp = Team<1>;

constexpr int warps = 2;
constexpr int steps = 4;
constexpr int most_entries = most_in_class(warp_classes - 1);
constexpr int most_products = 16384; // Beyond this, one warp would keep all others waiting.

struct Group {
    int first, rows;
    Span entries;

    __device__ Group(const Job &job, int first_row, int count)
        : first(first_row), rows(count), entries{} {
        job.a.with_pointers([&](const auto *pointers) {
            entries = {load_constant(pointers + first), load_constant(pointers + first + rows)};
        });
    }

    __device__ Group of_lane(int lane) const {
        auto from = [&](auto value) { return __shfl_sync(all_lanes, value, lane); };
        Group group = *this;
        group.first = from(first);
        group.rows = from(rows);
        group.entries = {from(entries.first), from(entries.end)};
        return group;
    }

    // Calls visit(number of products) with each batch loaded, for as long as it returns true.
    template <typename T, typename Visit>
    __device__ void for_batches(const Job &job, Batch<1, T> &batch, Visit visit) const {
        const auto length = static_cast<int>(entries.end - entries.first);
        int row_end = INT32_MAX;
        if (lane_index() < rows - 1) {
            row_end = static_cast<int>(job.a.row(first + lane_index()).end - entries.first);
        }
        for (int done = 0; done < length; done += warp_size) {
            const int row = rows_ended(row_end, rows, done + lane_index());
            if (!visit(batch.load(job, {entries.first + done, entries.end}, {},
                                  row << job.col_bits))) {
                return;
            }
        }
    }
};

// The list is looked up several places at a time, since those loads depend on each other. One lane
// asks `wanted` about each group, and all then call visit(group, that lane, its place).
template <typename Wanted, typename Visit>
__device__ void for_groups(const Job &job, int groups, int singles, Wanted wanted, Visit visit) {
    const auto teams = static_cast<int>(gridDim.x * warps);
    const int listed = groups + singles;
    const int size = job.merges() ? 1 : job.group;
    const int run = greater(lesser(listed / teams, 8), 1);
    for (int64_t first = ((int64_t{blockIdx.x} * warps) + warp_in_block()) * run; first < listed;
         first += int64_t{teams} * run) {
        const int64_t place = first + lane_index();
        const int row = lane_index() < run && place < listed ? job.listed[place] : -1;
        const Group own(job, greater(row, 0),
                        place < groups ? lesser(size, job.rows - greater(row, 0)) : 1);
        for (unsigned waiting = __ballot_sync(all_lanes, row >= 0 && wanted(own)); waiting != 0;
             waiting &= waiting - 1) {
            const int lane = __ffs(static_cast<int>(waiting)) - 1;
            visit(own.of_lane(lane), lane, static_cast<int>(first) + lane);
        }
    }
}

struct alignas(16) CountSpace {
    static constexpr unsigned slots = 1319;
    int keys[slots + 1];
    int counts[warp_size];
    Batch<1, Pattern> batch;
};

// Sets the counts of the group's rows, and returns their sum. If that is too much for a warp, it
// returns less than zero, and sets the first count to an estimate of the products.
__device__ int count_group(const Job &job, const Group &group, CountSpace &space) {
    const Table table{space.keys, CountSpace::slots};
    const int64_t length = group.entries.end - group.entries.first;
    const auto batches =
        static_cast<int>(lesser<int64_t>((length + warp_size - 1) / warp_size, 1 << 20));
    int64_t estimate = 0;
    int seen = 0;
    int total = 0;
    __syncwarp();
    table.clear<Warp>();
    space.counts[lane_index()] = 0;
    Group capped = group;
    capped.entries.end = lesser(group.entries.end, group.entries.first + longest_common_row);
    // Rows that already have every column need no more counting, as in a^T a for a narrow a.
    const auto enough =
        static_cast<int>(lesser<int64_t>(int64_t{job.cols} * group.rows, most_entries + 1));
    bool is_long = false;
    capped.for_batches(job, space.batch, [&](int products) {
        estimate = seen == 0 ? int64_t{products} * batches : estimate;
        seen += products;
        is_long =
            greater<int64_t>(seen, estimate / 2) > most_products || length > longest_common_row;
        if (is_long) {
            return false;
        }
        space.batch.walk<steps>(job.b, products, [&](const auto &piece) {
            int slots[steps];
            unsigned added[steps];
            table.insert(piece.cols, slots, added);
            total += count_added(added);
#pragma unroll
            for (int i = 0; i < steps; i++) {
                if (group.rows > 1 && (added[i] >> lane_index() & 1) != 0) {
                    atomicAdd(space.counts + (piece.cols[i] >> job.col_bits), 1);
                }
            }
            return total < enough;
        });
        return total < enough;
    });
    const bool fits = !is_long && total <= most_entries;
    __syncwarp();
    if (lane_index() < group.rows) {
        const int count = group.rows > 1 ? space.counts[lane_index()] : total;
        job.starts[group.first + lane_index()] = fits ? count : estimate;
    }
    return fits ? total : -1;
}

// Notes what became of a group, and returns 1 in the lane that has the number of its class.
__device__ int note_count(const Job &job, const Group &group, int place, int count) {
    const int lane = lane_index();
    if (lane == 0) {
        job.listed[place] = count < 0 ? -1 : group.first;
    }
    if (lane == 0 && count < 0 && group.rows == 1) {
        const bool is_lengthy = group.entries.end - group.entries.first > longest_common_row;
        job.enqueue(is_lengthy ? lengthy_to_count : common_to_count, group.first, 0);
    }
    return count > most_in_class(lane - 1) && count <= most_in_class(lane) ? 1 : 0;
}

// Counts the whole group, or if that fails each of its rows, which go to the end of the list.
__device__ int count_and_note(const Job &job, Group group, int place, int groups,
                              CountSpace &space) {
    int in_class = 0;
    for (const int end = group.first + group.rows;; place++) {
        const int count = count_group(job, group, space);
        in_class += note_count(job, group, place, count);
        int next = group.first + group.rows;
        if (count < 0 && group.rows > 1) {
            const int singles =
                lane_index() == 0 ? atomicAdd(&job.tally()->singles, group.rows) : 0;
            place = groups + __shfl_sync(all_lanes, singles, 0) - 1;
            next = group.first;
        }
        if (next == end) {
            return in_class;
        }
        group = Group(job, next, 1);
    }
}

__global__ void __launch_bounds__(warps *warp_size)
    warp_count_kernel(const __grid_constant__ Job job) {
    __shared__ CountSpace spaces[warps];
    CountSpace &space = spaces[warp_in_block()];
    Tally &tally = *job.tally();
    const int groups = tally.long_rows_end > 0 ? 0 : tally.listed;
    int in_class = 0; // Of the class with this lane's number.
    for_groups(
        job, groups, 0, [](const Group &) { return true; },
        [&](const Group &group, int, int place) {
            in_class += count_and_note(job, group, place, groups, space);
        });
    if (in_class > 0) {
        atomicAdd(&tally.in_class[lane_index()], in_class);
    }
}

// A warp's part of the shared memory, for rows of `fewest` to `most` entries.
template <typename T>
struct FillSpace {
    int fewest, most;
    int slots; // One more than the table's.

    __host__ __device__ int keys_at() const {
        return sums_at + (slots * static_cast<int>(sizeof(Wide<T>)));
    }

    __host__ __device__ int bytes() const {
        return keys_at() + ((slots + most) * static_cast<int>(sizeof(int)));
    }

    static constexpr int sums_at = sizeof(Batch<1, T>);
};

constexpr int slots_of_class[warp_classes] = {384, 720, 968};
constexpr int slot_bits = 10;

template <typename T>
__device__ void fill_group(const Job &job, const Target<T> &c, const Group &group, int64_t start,
                           int count, const FillSpace<T> &space, char *memory) {
    auto &batch = *reinterpret_cast<Batch<1, T> *>(memory);
    auto *const sums = reinterpret_cast<Wide<T> *>(memory + space.sums_at);
    const Table table{reinterpret_cast<int *>(memory + space.keys_at()),
                      static_cast<unsigned>(space.slots - 1)};
    int *const keys = table.keys + space.slots;
    // Where there are bits to spare, a column takes its slot through the sort, to save a search.
    const bool carries_slot = int64_t{job.group} << (job.col_bits + slot_bits) <= INT32_MAX;
    const auto col_mask = static_cast<int>((1U << job.col_bits) - 1);
    __syncwarp();
    table.clear<Warp>();
#pragma unroll 4
    for (int at = lane_index(); at < space.slots * (is_complex<T> ? 2 : 1) / 2; at += warp_size) {
        reinterpret_cast<Pack<double, 2> *>(sums)[at] = {};
    }
    int *end = keys;
    group.for_batches(job, batch, [&](int products) {
        batch.template walk<steps>(job.b, products, [&](const auto &piece) {
            int slots[steps];
            unsigned added[steps];
            table.insert(piece.cols, slots, added);
            list_added(added, end, [&](int step) {
                return carries_slot ? (piece.cols[step] << slot_bits) + slots[step]
                                    : piece.cols[step];
            });
            end += count_added(added);
            Turns<steps>(piece, slots).add(SharedSums<Wide<T>>{sums}, slots, piece.terms);
            return true;
        });
        return true;
    });
    warp_sort(keys, count);
    c.with_indices([&](auto *indices) {
#pragma unroll 1
        for (int at = lane_index(); at < count; at += warp_size) {
            const int key = keys[at];
            const int slot = carries_slot ? key & ((1 << slot_bits) - 1) : table.slot_of(key);
            indices[start + at] = (carries_slot ? key >> slot_bits : key) & col_mask;
            c.values[start + at] = convert<T>(sums[slot]);
        }
    });
}

template <typename T>
__global__ void __launch_bounds__(warps *warp_size)
    warp_fill_kernel(const __grid_constant__ Job job, const __grid_constant__ Target<T> c,
                     int groups, int singles, FillSpace<T> space) {
    char *const memory = dynamic_shared() + (warp_in_block() * space.bytes());
    int64_t start = 0;
    int count = 0;
    for_groups(
        job, groups, singles,
        [&](const Group &group) {
            start = job.starts[group.first];
            count = static_cast<int>(job.starts[group.first + group.rows] - start);
            return count >= space.fewest && count <= space.most;
        },
        [&](const Group &group, int lane, int) {
            fill_group(job, c, group, c.first_entry + __shfl_sync(all_lanes, start, lane),
                       __shfl_sync(all_lanes, count, lane), space, memory);
        });
}

// Several times what a card holds at once, so that none of it waits long for the last.
Grid grid_for(const pgl_call *call, int64_t groups, int blocks_each, int64_t shared_bytes) {
    const int64_t enough = int64_t{blocks_each} * pgl_session_of(call)->multiprocessors;
    return {pgl_min(pgl_ceil_div(groups, warps), enough), warps * warp_size, shared_bytes};
}

} // namespace

pgl_status count_by_warps(pgl_call *call, const Job &job) {
    return launch(call, warp_count_kernel,
                  grid_for(call, pgl_ceil_div(job.rows, job.group), 128, 0), job);
}

pgl_status fill_by_warps(pgl_call *call, const Job &job, const Tally &tally, const pgl_csr &c,
                         int64_t first_entry) {
    return with_type(c.dtype, [&](auto zero) {
        using T = decltype(zero);
        // A few rows are done sooner in one launch, in whatever space the longest needs.
        const int listed = tally.listed + tally.singles;
        const bool together = listed < 6 * warps_to_fill(call);
        for (int index = warp_classes - 1; index >= 0; index--) {
            if (tally.in_class[index] == 0) {
                continue;
            }
            const FillSpace<T> space{together ? 1 : most_in_class(index - 1) + 1,
                                     most_in_class(index), slots_of_class[index]};
            PGL_TRY(launch(call, warp_fill_kernel<T>,
                           grid_for(call, listed, 256, int64_t{warps} * space.bytes()), job,
                           Target<T>(c, first_entry), tally.listed, tally.singles, space));
            if (together) {
                break;
            }
        }
        return PGL_OK;
    });
}

} // namespace pgl::spgemm

// Cutting a CSR matrix into tiles, and the plan that keeps them.
#include "cuda/kernels/csr_tiles.cuh"
#include "cuda/kernels/cub.cuh"
#include "cuda/kernels/warp.cuh"

namespace pgl::tiles {
namespace {

// This thread's share of the check.
template <typename Index>
__device__ bool is_in_range(const Csr<Index> &a) {
    using Unsigned = std::make_unsigned_t<Index>;
    constexpr int batch = 8;
    bool sound = a.pointers[0] == 0 && a.pointers[a.rows] == a.nnz;
#pragma unroll 4
    for (int64_t row = thread_index(); row < a.rows; row += thread_count()) {
        sound &= a.pointers[row] <= a.pointers[row + 1];
    }
    for (int64_t first = thread_index(); first < a.nnz; first += batch * thread_count()) {
#pragma unroll
        for (int i = 0; i < batch; i++) {
            const Index col = a.indices[lesser(first + (i * thread_count()), a.nnz - 1)];
            sound &= static_cast<Unsigned>(col) < static_cast<Unsigned>(a.cols);
        }
    }
    return sound;
}

template <typename Index>
__global__ void cuts_kernel(Tiling tiling, Csr<Index> a) {
    for (int64_t index = thread_index(); index <= tiling.count; index += thread_count()) {
        const int64_t place = index * spacing;
        Cut cut{index == 0 ? 0 : a.nnz, index == 0 ? 0 : a.rows, -1};
        if (index > 0 && index < tiling.count) {
            // No more rows than `place` can end before it, nor fewer than the entries leave over.
            const auto fewest = static_cast<int>(greater(place - a.nnz, int64_t{0}));
            const auto most = static_cast<int>(lesser(place, int64_t{a.rows} - 1));
            cut.row = first_failure(fewest, most,
                                    [&](int row) { return a.pointers[row + 1] < place - row; });
            const int64_t start = a.pointers[cut.row];
            const bool is_short =
                start >= 0 && a.pointers[cut.row + 1] - longest_unsplit_row <= start;
            cut.entry = is_short ? start : place - cut.row;
        }
        tiling.cuts[index] = cut;
    }
    if (tiling.fault && !is_in_range(a)) {
        *tiling.fault = 1;
    }
}

constexpr int far_apart = 1 << 17;

struct Census {
    unsigned long long narrow_tiles;
    int longest_split_row;
    int restarts; // Whether the columns ever jump far back.
};

// A warp gives one tile its row ends, and its base if its columns lie close enough together.
template <typename Index>
__global__ void survey_kernel(Census *census, Tiling tiling, Csr<Index> a) {
    const int64_t index = thread_index() / warp_size;
    if (index >= tiling.count) {
        return;
    }
    Cut *const cut = tiling.cuts + index;
    const int64_t first = cut[0].entry;
    const int64_t end = cut[1].entry;
    int highest = 0;
    int lowest = INT32_MAX;
#pragma unroll 4
    for (int64_t entry = first + lane_index(); entry < end; entry += warp_size) {
        const auto col = static_cast<int>(a.indices[entry]);
        highest = greater(highest, col);
        lowest = lesser(lowest, col);
    }
    for (int64_t row = int64_t{cut[0].row} + lane_index(); row < cut[1].row; row += warp_size) {
        tiling.row_ends[row] = static_cast<uint16_t>(a.pointers[row + 1] - first);
    }
    lowest = warp_min(lowest);
    const bool narrow = warp_max(highest) - lowest <= UINT16_MAX;
    if (lane_index() == 0 && narrow) {
        cut->base = lowest;
        atomicAdd(&census->narrow_tiles, 1ULL);
    }
    if (lane_index() == 0 && end < a.nnz && a.indices[first] - a.indices[end] > far_apart) {
        census->restarts = 1;
    }
    if (lane_index() == 0 && first != a.pointers[cut->row]) {
        const auto length = static_cast<int>(a.pointers[cut->row + 1] - a.pointers[cut->row]);
        atomicMax(&census->longest_split_row, length);
    }
}

template <typename Index>
__global__ void offsets_kernel(Tiling tiling, Csr<Index> a) {
    const Cut cut = tiling.cuts[blockIdx.x];
    const int64_t end = tiling.cuts[blockIdx.x + 1].entry;
    for (int64_t entry = cut.entry + thread_in_block(); entry < end; entry += block_threads) {
        tiling.offsets[entry] = static_cast<uint16_t>(a.indices[entry] - cut.base);
    }
}

__global__ void bases_kernel(uint64_t *keys, int64_t *tiles, Tiling tiling) {
    for (int64_t index = thread_index(); index < tiling.count; index += thread_count()) {
        keys[index] = tiling.cuts[index].base + 1U;
        tiles[index] = index;
    }
}

// Banded matrices that are stacked, as the parts of a gradient are, each pass over all of x. Taken
// in the order of their columns, their tiles find it in the cache.
pgl_status order_by_columns(pgl_call *call, pgl_csr_plan &plan, const Tiling &tiling) {
    uint64_t *keys = nullptr;
    int64_t *tiles = nullptr;
    PGL_TRY(scratch(call, tiling.count, keys));
    PGL_TRY(scratch(call, tiling.count, tiles));
    PGL_TRY(launch(call, bases_kernel, strided_grid(call, tiling.count), keys, tiles, tiling));
    PGL_TRY(sort_pairs(call, keys, tiles, tiling.count, 8, 32));
    PGL_TRY(pgl_new_vector(call, 2, "the plan", PGL_I32, tiling.count, &plan.order));
    return pgl_cuda_shift_indices(call, {plan.order, PGL_I32},
                                  {reinterpret_cast<char *>(tiles), PGL_I64}, tiling.count, 0);
}

template <typename Index>
pgl_status make_plan(pgl_call *call, pgl_csr_plan &plan, const pgl_csr &a) {
    constexpr int64_t short_bytes = sizeof(uint16_t);
    const int64_t count = count_for(a);
    PGL_TRY(pgl_new_vector(call, 0, "the plan", PGL_U8,
                           ((count + 1) * int64_t{sizeof(Cut)}) + (a.rows * short_bytes),
                           &plan.tiles));
    Census *on_device = nullptr;
    PGL_TRY(scratch(call, 1, on_device));
    PGL_TRY(pgl_cuda_set_bytes(call, on_device, 0, sizeof *on_device));
    PGL_TRY(find_cuts(call, Tiling::of(a, plan), a));
    PGL_TRY(launch(call, survey_kernel<Index>, {pgl_ceil_div(count * warp_size, block_threads)},
                   on_device, Tiling::of(a, plan), Csr<Index>(a)));
    Census census{};
    PGL_TRY(pgl_cuda_download(call, &census, on_device, sizeof census));
    plan.longest_split_row = census.longest_split_row;
    if (static_cast<int64_t>(census.narrow_tiles) < count / 2 || a.nnz == 0) {
        return PGL_OK;
    }
    PGL_TRY(pgl_new_vector(call, 1, "the plan", PGL_U8, a.nnz * short_bytes, &plan.offsets));
    PGL_TRY(launch(call, offsets_kernel<Index>, {count}, Tiling::of(a, plan), Csr<Index>(a)));
    return census.restarts ? order_by_columns(call, plan, Tiling::of(a, plan)) : PGL_OK;
}

} // namespace

pgl_status find_cuts(pgl_call *call, const Tiling &tiling, const pgl_csr &a) {
    return with_index_type(a.index_type, [&](auto index) {
        using Index = decltype(index);
        return launch(call, cuts_kernel<Index>,
                      strided_grid(call, tiling.fault ? tiling.count * 40 : tiling.count + 1),
                      tiling, Csr<Index>(a));
    });
}

} // namespace pgl::tiles

using namespace pgl;

pgl_status pgl_cuda_csr_plan(pgl_call *call, pgl_csr_plan *plan, const pgl_csr *a) {
    return with_index_type(a->index_type, [&](auto index) {
        return tiles::make_plan<decltype(index)>(call, *plan, *a);
    });
}

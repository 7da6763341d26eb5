// Cutting a CSR matrix into tiles, and the plan that keeps them.
#include "cuda/kernels/csr_tiles.cuh"

namespace pgl::tiles {
namespace {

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
}

struct Census {
    unsigned long long narrow_tiles, split_rows;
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
    int lowest_negated = -INT32_MAX;
#pragma unroll 4
    for (int64_t entry = first + lane_index(); entry < end; entry += warp_size) {
        const auto col = static_cast<int>(a.indices[entry]);
        highest = greater(highest, col);
        lowest_negated = greater(lowest_negated, -col);
    }
    for (int64_t row = int64_t{cut[0].row} + lane_index(); row < cut[1].row; row += warp_size) {
        tiling.row_ends[row] = static_cast<uint16_t>(a.pointers[row + 1] - first);
    }
    const int lowest = -max_over(warp_size, lowest_negated);
    const bool narrow = max_over(warp_size, highest) - lowest <= UINT16_MAX;
    if (lane_index() == 0 && narrow) {
        cut->base = lowest;
        atomicAdd(&census->narrow_tiles, 1ULL);
    }
    if (lane_index() == 0 && first != a.pointers[cut->row]) {
        atomicAdd(&census->split_rows, 1ULL);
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

pgl_status new_plan_array(pgl_call *call, int slot, int64_t bytes, char *&data) {
    pgl_array array = pgl_vector("the plan", nullptr, PGL_U8, bytes);
    PGL_TRY(pgl_new_result(call, slot, &array, "free some memory"));
    data = array.data;
    return PGL_OK;
}

template <typename Index>
pgl_status make_plan(pgl_call *call, pgl_csr_plan &plan, const pgl_csr &a) {
    constexpr int64_t short_bytes = sizeof(uint16_t);
    const int64_t count = count_for(a);
    PGL_TRY(new_plan_array(call, 0, ((count + 1) * int64_t{sizeof(Cut)}) + (a.rows * short_bytes),
                           plan.tiles));
    Census *on_device = nullptr;
    PGL_TRY(scratch(call, 1, on_device));
    PGL_TRY(pgl_cuda_set_bytes(call, on_device, 0, sizeof *on_device));
    PGL_TRY(find_cuts(call, Tiling::of(a, plan), a));
    PGL_TRY(launch(call, survey_kernel<Index>, {pgl_ceil_div(count * warp_size, block_threads)},
                   on_device, Tiling::of(a, plan), Csr<Index>(a)));
    Census census{};
    PGL_TRY(pgl_cuda_download(call, &census, on_device, sizeof census));
    plan.splits_rows = census.split_rows > 0;
    if (static_cast<int64_t>(census.narrow_tiles) < count / 2 || a.nnz == 0) {
        return PGL_OK;
    }
    PGL_TRY(new_plan_array(call, 1, a.nnz * short_bytes, plan.offsets));
    return launch(call, offsets_kernel<Index>, {count}, Tiling::of(a, plan), Csr<Index>(a));
}

} // namespace

pgl_status find_cuts(pgl_call *call, const Tiling &tiling, const pgl_csr &a) {
    return with_index_type(a.index_type, [&](auto index) {
        using Index = decltype(index);
        return launch(call, cuts_kernel<Index>, strided_grid(call, tiling.count + 1), tiling,
                      Csr<Index>(a));
    });
}

} // namespace pgl::tiles

using namespace pgl;

pgl_status pgl_cuda_csr_plan(pgl_call *call, pgl_csr_plan *plan, const pgl_csr *a) {
    return with_index_type(a->index_type, [&](auto index) {
        return tiles::make_plan<decltype(index)>(call, *plan, *a);
    });
}

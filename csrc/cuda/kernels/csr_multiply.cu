// The steps of a product with a dense operand: the cuts, the tiles, and the rows that were split.
#include "cuda/kernels/csr_tiles.cuh"

namespace pgl::tiles {
namespace {

// The tile in which a split row ends has stored its own part. This adds those of the tiles before.
template <typename Index, typename T>
__global__ void join_kernel(const __grid_constant__ Product<Index, T> job) {
    for (int64_t task = thread_index(); task < job.tiling.count * job.packs;
         task += thread_count()) {
        int64_t index = task;
        const int col = take_remainder(index, job.packs);
        const Cut cut = job.tiling.cuts[index];
        if (cut.row >= job.tiling.cuts[index + 1].row) {
            continue;
        }
        const int64_t start = job.a.pointers[cut.row];
        if (start < 0 || start >= cut.entry || start > job.a.nnz) {
            continue;
        }
        // In double precision, as a row may have millions of parts.
        Wide<T> sum{};
#pragma unroll 8
        for (int64_t earlier = (start + cut.row) / spacing; earlier < index; earlier++) {
            sum = sum + convert<Wide<T>>(job.carries[(earlier * job.packs) + col]);
        }
        T &target = job.y[(int64_t{cut.row} * job.packs) + col];
        target = convert<T>(sum + convert<Wide<T>>(target));
    }
}

// About as many tiles as start while one is fetched. Where the columns of a vector product are
// scattered, the cache is better spent on x.
int64_t lead_for(const pgl_call *call, const pgl_csr_plan &plan, pgl_matrix x) {
    const int64_t multiprocessors = pgl_session_of(call)->multiprocessors;
    if (x.cols > 1) {
        return multiprocessors * 3 / 4;
    }
    return plan.offsets ? 8 * multiprocessors : 0;
}

pgl_status multiply(pgl_call *call, pgl_matrix y, const pgl_csr_product &product,
                    const Tiling &tiling, pgl_matrix x) {
    char *carries = nullptr;
    if (!product.transpose && (product.plan.splits_rows || !product.plan.tiles)) {
        PGL_TRY(scratch(call, pgl_times(tiling.count, x.cols * pgl_dtype_size(x.dtype)), carries));
    }
    PGL_TRY(
        (x.cols == 1 ? multiply_vector : multiply_matrix)(call, y, product, tiling, x, carries));
    return with_csr_types(product.a, [&](auto index, auto zero) {
        using Index = decltype(index);
        using T = decltype(zero);
        return launch(call, join_kernel<Index, T>,
                      strided_grid(call, carries ? tiling.count * x.cols : 0),
                      Product<Index, T>(product, tiling, y, x, carries));
    });
}

} // namespace
} // namespace pgl::tiles

using namespace pgl;

// For several columns, transposing the matrix costs less than the atomic adds of a scatter.
pgl_status pgl_cuda_csr_multiply(pgl_call *call, pgl_matrix y, const pgl_csr_product *product,
                                 pgl_matrix x) {
    if (product->transpose && x.cols > 1) {
        return PGL_DECLINED;
    }
    tiles::Tiling tiling = tiles::Tiling::of(product->a, product->plan);
    tiling.lead = tiles::lead_for(call, product->plan, x);
    if (tiling.cuts == nullptr) {
        PGL_TRY(scratch(call, tiling.count + 1, tiling.cuts));
        PGL_TRY(tiles::find_cuts(call, tiling, product->a));
    }
    if (product->checked) {
        return tiles::multiply(call, y, *product, tiling, x);
    }
    PGL_TRY(pgl_mailbox(call, reinterpret_cast<void **>(&tiling.fault)));
    *tiling.fault = 0;
    const pgl_status status = tiles::multiply(call, y, *product, tiling, x);
    PGL_TRY(pgl_cuda_wait(call));
    return *tiling.fault ? PGL_BAD_VALUE : status;
}

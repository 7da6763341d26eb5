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

// Eight threads share a row, since there may be hundreds of layers of few rows.
template <typename T>
__global__ void fold_kernel(T *y, const T *layers, int rows, int count) {
    constexpr int lanes = 8;
    const int64_t row = thread_index() / lanes;
    Wide<T> sum{};
#pragma unroll 4
    for (int layer = lane_index() % lanes; layer < count && row < rows; layer += lanes) {
        sum = sum + convert<Wide<T>>(layers[(int64_t{layer} * rows) + row]);
    }
    sum = sum_over<lanes>(sum);
    if (row < rows && lane_index() % lanes == 0) {
        y[row] = convert<T>(sum);
    }
}

// About as many tiles as start while one is fetched. Where the columns of a vector product are
// scattered, the cache is better spent on x.
int64_t lead_for(const pgl_call *call, const pgl_csr_plan &plan, pgl_matrix x) {
    const int64_t multiprocessors = pgl_session_of(call)->multiprocessors;
    if (x.cols > 1) {
        return multiprocessors * 3 / 4;
    }
    return plan.tiles && !plan.offsets ? 0 : 4 * multiprocessors;
}

// In a small product, a second launch costs more than reading the long rows twice.
bool should_reach_back(const pgl_call *call, const Tiling &tiling, const pgl_csr_plan &plan) {
    return plan.longest_split_row > 0 && plan.longest_split_row <= 4 * capacity &&
           tiling.count <= int64_t{8} * pgl_session_of(call)->multiprocessors;
}

pgl_status multiply(pgl_call *call, pgl_matrix y, const pgl_csr_product &product,
                    const Tiling &tiling, pgl_matrix x) {
    char *carries = nullptr;
    const bool may_split = product.plan.longest_split_row > 0 || !product.plan.tiles;
    if (may_split && !product.transpose && !tiling.reaches_back) {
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

// The host has to wait for the verdict. If the tiles give it, the indices are read only once, but
// the device is then idle until the next call. That is the lesser cost only for a long product with
// a vector. Otherwise the check goes with the cuts, and the product is left running.
pgl_status check_and_multiply(pgl_call *call, pgl_matrix y, const pgl_csr_product &product,
                              Tiling tiling, pgl_matrix x) {
    int *fault = nullptr;
    PGL_TRY(pgl_mailbox(call, reinterpret_cast<void **>(&fault)));
    *fault = 0;
    const bool in_tiles = x.cols == 1 && (product.a.nnz > 32 * PGL_MIB ||
                                          !pgl_step_enabled(call, PGL_STEP_EARLY_CHECK));
    tiling.fault = in_tiles ? nullptr : fault;
    PGL_TRY(find_cuts(call, tiling, product.a));
    cudaEvent_t checked = nullptr;
    const pgl_status marked = in_tiles ? PGL_OK : pgl_cuda_mark(call, &checked);
    tiling.fault = in_tiles ? fault : nullptr;
    const pgl_status status = marked == PGL_OK ? multiply(call, y, product, tiling, x) : marked;
    PGL_TRY(checked ? pgl_cuda_wait_for(call, checked) : pgl_cuda_wait(call));
    return *fault ? PGL_BAD_VALUE : status;
}

pgl_status multiply_layers(pgl_call *call, pgl_matrix y, pgl_csr_product product, pgl_matrix x) {
    const int count = product.plan.layers;
    product.plan.layers = 1;
    product.a.rows *= count;
    pgl_matrix layers = y;
    layers.rows = product.a.rows;
    PGL_TRY(scratch(call, layers.rows * pgl_dtype_size(y.dtype), layers.data));
    PGL_TRY(pgl_cuda_csr_multiply(call, layers, &product, x));
    return with_type(y.dtype, [&](auto zero) {
        using T = decltype(zero);
        return launch(call, fold_kernel<T>, {pgl_ceil_div(int64_t{8} * y.rows, block_threads)},
                      reinterpret_cast<T *>(y.data), reinterpret_cast<const T *>(layers.data),
                      y.rows, count);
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
    if (product->plan.layers > 1) {
        return tiles::multiply_layers(call, y, *product, x);
    }
    tiles::Tiling tiling = tiles::Tiling::of(product->a, product->plan);
    tiling.lead = tiles::lead_for(call, product->plan, x);
    tiling.reaches_back = x.cols == 1 && tiles::should_reach_back(call, tiling, product->plan);
    if (tiling.cuts == nullptr) {
        PGL_TRY(scratch(call, tiling.count + 1, tiling.cuts));
    }
    if (!product->checked) {
        return tiles::check_and_multiply(call, y, *product, tiling, x);
    }
    PGL_TRY(product->plan.tiles ? PGL_OK : tiles::find_cuts(call, tiling, product->a));
    return tiles::multiply(call, y, *product, tiling, x);
}

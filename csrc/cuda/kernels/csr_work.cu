// The number of scalar products in each row of a sparse product.
#include "cuda/kernels/csr.cuh"
#include "cuda/kernels/cub.cuh"

namespace pgl {
namespace {

// `lanes` lanes share a row. The row after the last counts as empty, so that the scan gives a
// total.
template <typename Index>
__global__ void row_work_kernel(int64_t *work, Csr<Index> a, Csr<Index> b, int lanes) {
    const int64_t row = thread_index() / lanes;
    const int lane = lane_index() % lanes;
    long long products = 0;
    if (row < a.rows) {
        const int64_t end = a.pointers[row + 1];
        for (int64_t entry = int64_t{a.pointers[row]} + lane; entry < end; entry += lanes) {
            const int64_t inner = a.indices[entry];
            products += b.pointers[inner + 1] - b.pointers[inner];
        }
    }
    products = sum_over(lanes, products);
    if (row <= a.rows && lane == 0) {
        work[row] = products;
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_count_products(pgl_call *call, int64_t *work, const pgl_csr *a,
                                   const pgl_csr *b) {
    const int64_t length = int64_t{a->rows} + 1;
    const int lanes = power_of_two_from(static_cast<int>(pgl_min(a->nnz / length, warp_size)));
    PGL_TRY(with_index_type(a->index_type, [&](auto index) {
        using Index = decltype(index);
        return launch(call, row_work_kernel<Index>, {pgl_ceil_div(length * lanes, block_threads)},
                      work, Csr<Index>(*a), Csr<Index>(*b), lanes);
    }));
    return exclusive_sum(call, work, length);
}

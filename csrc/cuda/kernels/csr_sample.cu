// The entries of left right^T that a structure stores, by a group of lanes for each.
#include "cuda/kernels/csr.cuh"

namespace pgl {
namespace {

template <typename Index, typename T>
__global__ void sample_kernel(T *values, Csr<Index, T> a, RowFinder<Index> row_of, const T *left,
                              const T *right, int width, int lanes) {
    const int64_t own = thread_index() / lanes;
    const int64_t entry = lesser(own, a.nnz - 1);
    const T *const left_row = left + (int64_t{row_of(entry)} * width);
    const T *const right_row = right + (int64_t{a.indices[entry]} * width);
    Wide<T> sum{};
#pragma unroll 4
    for (int64_t i = lane_index() % lanes; i < width; i += lanes) {
        sum = multiply_add(convert<Wide<T>>(left_row[i]), convert<Wide<T>>(right_row[i]), sum);
    }
    sum = sum_over(lanes, sum);
    if (own < a.nnz && lane_index() % lanes == 0) {
        values[entry] = convert<T>(sum);
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_csr_sample(pgl_call *call, const pgl_csr *a, pgl_matrix left,
                               pgl_matrix right) {
    const int lanes = power_of_two_from(lesser(left.cols / 8, warp_size));
    return with_csr_types(*a, [&](auto index, auto zero) {
        using Index = decltype(index);
        using T = decltype(zero);
        const Csr<Index, T> structure(*a);
        RowFinder<Index> row_of{};
        PGL_TRY(new_row_finder(call, structure, row_of));
        return launch(call, sample_kernel<Index, T>, {pgl_ceil_div(a->nnz * lanes, block_threads)},
                      reinterpret_cast<T *>(a->values), structure, row_of,
                      reinterpret_cast<const T *>(left.data),
                      reinterpret_cast<const T *>(right.data), left.cols, lanes);
    });
}

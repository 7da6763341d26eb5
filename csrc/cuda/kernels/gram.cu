// The choice of kernel for a Gram matrix, and the sum of its shares.
#include "cuda/kernels/gram.cuh"

namespace pgl {
namespace {

// `lanes` lanes sum the blocks' results for one element of g.
template <typename T>
__global__ void finish_gram_kernel(Matrix<T> g, const double *partials, int shares, int lanes) {
    const int width = is_complex<T> ? 2 * g.cols : g.cols;
    const int64_t task = thread_index() / lanes;
    const int64_t tasks = g.count * g.cols * g.cols;
    int64_t item = lesser(task, tasks - 1);
    const int col = take_remainder(item, g.cols);
    const int row = take_remainder(item, g.cols);
    // The upper half is read along its rows, and gives both.
    const int summed = row <= col ? shares : 0;
    auto sum_of = [&](int i, int j) {
        const double *first = partials + (item * shares * width * width) +
                              (int64_t{lesser(i, j)} * width) + greater(i, j);
        double sum = 0;
        double lost = 0;
#pragma unroll 4
        for (int share = lane_index() % lanes; share < summed; share += lanes) {
            pgl_add_compensated(&sum, &lost, first[int64_t{share} * width * width]);
        }
        return sum_over(lanes, sum + lost);
    };
    T value;
    if constexpr (is_complex<T>) {
        value = {sum_of(2 * row, 2 * col) + sum_of((2 * row) + 1, (2 * col) + 1),
                 sum_of(2 * row, (2 * col) + 1) - sum_of((2 * row) + 1, 2 * col)};
    } else {
        value = sum_of(row, col);
    }
    if (task < tasks && lane_index() % lanes == 0 && row <= col) {
        g.set(item, col, row, conj(value));
        g.set(item, row, col, value);
    }
}

} // namespace

pgl_status finish_gram(pgl_call *call, pgl_matrix g, const double *partials, int shares) {
    // Lanes share an element only where there are too few elements to fill the device.
    const int most = pgl_elements(g) > 128 * PGL_KIB ? 1 : warp_size;
    const int lanes = lesser(most, power_of_two_from(static_cast<int>(pgl_ceil_div(shares, 4))));
    const Grid grid{pgl_ceil_div(pgl_elements(g) * lanes, block_threads)};
    return with_type(g.dtype, [&](auto zero) {
        using T = Wide<decltype(zero)>;
        return launch(call, finish_gram_kernel<T>, grid, Matrix<T>(g), partials, shares, lanes);
    });
}

} // namespace pgl

using namespace pgl;

bool pgl_cuda_direct_gram_takes(const pgl_call *call, pgl_matrix a) {
    return pgl_real_width(a) <= PGL_CUDA_NARROW_WIDTH || wide_gram_takes(call, a);
}

pgl_status pgl_cuda_direct_gram(pgl_call *call, pgl_matrix g, pgl_matrix a) {
    return (pgl_real_width(a) <= PGL_CUDA_NARROW_WIDTH ? narrow_gram : wide_gram)(call, g, a);
}

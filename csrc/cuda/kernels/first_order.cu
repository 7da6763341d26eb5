// The Cholesky factor of a nearly diagonal matrix and its inverse, by one warp a column.
#include "cuda/kernels/scalar.cuh"

namespace pgl {
namespace {

template <typename T>
__global__ void first_order_kernel(double *sums, Matrix<T> c, Matrix<T> inverse, Matrix<T> a) {
    const int64_t column = thread_index() / warp_size;
    if (column >= a.count * a.cols) {
        return;
    }
    int64_t item = column;
    const int col = take_remainder(item, a.cols);
    const double square = real(a.get(item, col, col));
    const double own_inverse_length = inverse_root(square);
    double sum = square > PGL_LEAST_FIRST_ORDER_SQUARE ? 0 : INFINITY;
    for (int row = lane_index(); row < a.rows; row += warp_size) {
        T entry{};
        T inverse_entry{};
        if (row < col) {
            const double inverse_length = inverse_root(real(a.get(item, row, row)));
            entry = a.get(item, row, col) * inverse_length;
            const T cosine = entry * own_inverse_length;
            inverse_entry = cosine * -inverse_length;
            sum += abs2(cosine);
        } else if (row == col) {
            entry = make<T>(sqrt(square));
            inverse_entry = make<T>(own_inverse_length);
        }
        c.set(item, row, col, entry);
        inverse.set(item, row, col, inverse_entry);
    }
    sum = sum_over(warp_size, sum);
    if (lane_index() == 0) {
        sums[column] = sum;
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_first_order_cholesky(pgl_call *call, double *host, pgl_matrix c,
                                         pgl_matrix inverse, pgl_matrix a) {
    const int64_t columns = a.count * a.cols;
    double *sums = nullptr;
    PGL_TRY(pgl_cuda_landing(call, columns, sizeof *sums, static_cast<void *>(&sums)));
    PGL_TRY(with_type(a.dtype, [&](auto zero) {
        using T = Wide<decltype(zero)>;
        return launch(call, first_order_kernel<T>,
                      {pgl_ceil_div(columns * warp_size, block_threads)}, sums, Matrix<T>(c),
                      Matrix<T>(inverse), Matrix<T>(a));
    }));
    return pgl_cuda_download(call, host, sums, columns * int64_t{sizeof *host});
}

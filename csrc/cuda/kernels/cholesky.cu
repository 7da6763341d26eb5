// The Cholesky factors of small matrices and their inverses, by one block a matrix.
//
// Eliminating on [a | I] gives [c | c^-H] but for the lengths of the rows. Those are an upper and a
// lower triangle, so one square in shared memory holds both, and a step needs one barrier.
#include "cuda/kernels/scalar.cuh"

namespace pgl {
namespace {

// Odd, so that neither rows nor columns meet in a bank.
__host__ __device__ int pitch_for(int n) {
    return n | 1;
}

// Subtracts row k from those below it. Its own entry in the inverse is an implied 1.
template <typename T>
__device__ void eliminate(T *square, int n, int k, double inverse_pivot) {
    const int pitch = pitch_for(n);
    const T *const pivot_row = square + (k * pitch);
    const int warps = static_cast<int>(blockDim.x) / warp_size;
    for (int row = k + 1 + (thread_in_block() / warp_size); row < n; row += warps) {
        const T factor = conj(pivot_row[row]) * -inverse_pivot;
        for (int col = lane_index(); col < n; col += warp_size) {
            T &entry = square[(row * pitch) + col];
            if (col <= k || col >= row) {
                entry = col == k ? factor : multiply_add(factor, pivot_row[col], entry);
            }
        }
    }
}

template <typename T>
__global__ void __launch_bounds__(1024) cholesky_kernel(Matrix<T> a, Matrix<T> inverse, int *info) {
    const int n = a.cols;
    const int pitch = pitch_for(n);
    const int64_t item = blockIdx.x;
    auto *const square = reinterpret_cast<T *>(dynamic_shared());
    for (int at = thread_in_block(); at < n * n; at += static_cast<int>(blockDim.x)) {
        square[((at % n) * pitch) + (at / n)] = a.get(item, at % n, at / n);
    }
    bool failed = false;
    for (int k = 0; k < n; k++) {
        __syncthreads();
        const double pivot = real(square[(k * pitch) + k]);
        failed |= !(pivot >= DBL_MIN && pivot < INFINITY);
        const double root = inverse_root(pivot);
        eliminate(square, n, k, root * root);
    }
    for (int at = thread_in_block(); at < n * n; at += static_cast<int>(blockDim.x)) {
        const int row = at % n;
        const int col = at / n;
        const double row_pivot = real(square[(row * pitch) + row]);
        const T upper = row == col ? make<T>(row_pivot) : square[(row * pitch) + col];
        const T lower = row == col ? make<T>(1.0) : conj(square[(col * pitch) + row]);
        a.set(item, row, col, row <= col ? upper * inverse_root(row_pivot) : T{});
        inverse.set(item, row, col,
                    row <= col ? lower * inverse_root(real(square[(col * pitch) + col])) : T{});
    }
    if (thread_in_block() == 0 && failed) {
        info[item] = 1;
    }
}

int64_t shared_bytes_for(pgl_matrix a) {
    return int64_t{a.cols} * pitch_for(a.cols) * pgl_dtype_size(a.dtype);
}

} // namespace
} // namespace pgl

using namespace pgl;

bool pgl_cuda_small_cholesky_takes(const pgl_call *call, pgl_matrix a) {
    return a.cols <= 64 && shared_bytes_for(a) <= pgl_session_of(call)->shared_bytes;
}

pgl_status pgl_cuda_small_cholesky(pgl_call *call, pgl_matrix a, pgl_matrix inverse, int *info) {
    const int most_warps = a.count > pgl_session_of(call)->multiprocessors ? 8 : 32;
    const Grid grid{a.count, warp_size * lesser((a.cols + 1) / 2, most_warps), shared_bytes_for(a)};
    return with_type(a.dtype, [&](auto zero) {
        using T = Wide<decltype(zero)>;
        return launch(call, cholesky_kernel<T>, grid, Matrix<T>(a), Matrix<T>(inverse), info);
    });
}

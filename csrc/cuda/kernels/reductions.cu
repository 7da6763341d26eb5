// Reductions over matrices and columns. Each gives the same bits on every run.
#include "cuda/kernels/pivot.cuh"

namespace pgl {
namespace {

__device__ int64_t warp_index() {
    return thread_index() / warp_size;
}

__device__ int64_t warp_count() {
    return thread_count() / warp_size;
}

// How many warps share each of `jobs` jobs of this many elements, so as to fill the device.
int warps_per_job(const pgl_call *call, int64_t jobs, int64_t elements) {
    const int64_t wanted = pgl_ceil_div(int64_t{64} * pgl_session_of(call)->multiprocessors, jobs);
    return static_cast<int>(pgl_min(wanted, pgl_ceil_div(elements, 1024)));
}

// The bits of non-negative doubles order as integers do.
template <typename T>
__global__ void max_abs_kernel(unsigned long long *largest, Matrix<T> a, int shares) {
    constexpr int batch = 8;
    const int64_t size = int64_t{a.rows} * a.cols;
    const int64_t stride = int64_t{shares} * warp_size;
    const bool packed = a.row_stride == 1 && (a.cols == 1 || a.col_stride == a.rows);
    for (int64_t task = warp_index(); task < a.count * shares; task += warp_count()) {
        int64_t item = task;
        const int share = take_remainder(item, shares);
        Real<T> found = 0;
        for (int64_t first = (share * warp_size) + lane_index(); first < size;
             first += batch * stride) {
            T values[batch];
#pragma unroll
            for (int i = 0; i < batch; i++) {
                int64_t index = lesser(first + (i * stride), size - 1);
                if (packed) {
                    values[i] = a.address(item, 0, 0)[index];
                } else {
                    const int row = take_remainder(index, a.rows);
                    values[i] = *a.address(item, row, index);
                }
            }
#pragma unroll
            for (const T value : values) {
                found = greater(found, largest_part(value));
            }
        }
        found = max_over(warp_size, found);
        if (lane_index() == 0) {
            atomicMax(largest + item, static_cast<unsigned long long>(__double_as_longlong(found)));
        }
    }
}

template <typename T>
__global__ void column_norms_kernel(double *norms, Matrix<T> a, double shift) {
    for (int64_t task = warp_index(); task < a.count * a.cols; task += warp_count()) {
        int64_t item = task;
        const int col = take_remainder(item, a.cols);
        double sum = 0;
        for (int64_t row = lane_index(); row < a.rows; row += warp_size) {
            sum += abs2(convert<Wide<T>>(a.get(item, row, col)) -
                        make<Wide<T>>(row == col ? shift : 0));
        }
        sum = sum_over(warp_size, sum);
        if (lane_index() == 0) {
            norms[task] = sqrt(sum);
        }
    }
}

// `lanes` neighbouring lanes sum one element.
template <typename To, typename T>
__global__ void sum_stack_kernel(Matrix<To> to, Matrix<T> parts, bool add, int lanes) {
    const int64_t size = int64_t{to.rows} * to.cols;
    const int share = lane_index() % lanes;
    const int64_t index = thread_index() / lanes;
    int64_t col = lesser(index, size - 1);
    const int row = take_remainder(col, to.rows);
    const bool writes = share == 0 && index < size;
    const To start = add && writes ? to.get(0, row, col) : To{};
    pgl_number sum{real(start), imag(start)};
    pgl_number lost{0, 0};
#pragma unroll 8
    for (int64_t item = share; item < parts.count; item += lanes) {
        const T term = parts.get(item, row, col);
        pgl_add_compensated(&sum.re, &lost.re, real(term));
        pgl_add_compensated(&sum.im, &lost.im, imag(term));
    }
    const Wide<T> total = sum_over(lanes, make<Wide<T>>(sum.re + lost.re, sum.im + lost.im));
    if (writes) {
        to.set(0, row, col, convert<To>(total));
    }
}

// One warp's share of a column: every `shares`th run of a warp's width.
struct ColumnShare {
    int64_t column, item;
    int col, share;

    __device__ ColumnShare(int64_t task, int cols, int shares)
        : column(task), item(0), col(0), share(take_remainder(column, shares)) {
        item = column;
        col = take_remainder(item, cols);
    }

    __device__ int64_t first_row() const {
        return (int64_t{share} * warp_size) + lane_index();
    }
};

template <typename T>
__device__ Pivot<T> search(const Matrix<T> &a, const ColumnShare &at, int shares) {
    Pivot<T> pivot;
#pragma unroll 4
    for (int64_t row = at.first_row(); row < a.rows; row += int64_t{shares} * warp_size) {
        pivot.offer_next(a.get(at.item, row, at.col), static_cast<int>(row));
    }
    pivot.merge_over(warp_size);
    return pivot;
}

template <typename T>
__global__ void find_pivots_kernel(Pivot<T> *pivots, Matrix<T> a, int shares) {
    for (int64_t task = warp_index(); task < a.count * a.cols * shares; task += warp_count()) {
        const Pivot<T> pivot = search(a, ColumnShare(task, a.cols, shares), shares);
        if (lane_index() == 0) {
            pivots[task] = pivot;
        }
    }
}

// Without `pivots`, a warp has its column to itself and searches it first.
template <typename T>
__global__ void orient_kernel(Matrix<Wide<T>> phases, Matrix<T> a, const Pivot<T> *pivots,
                              int shares) {
    for (int64_t task = warp_index(); task < a.count * a.cols * shares; task += warp_count()) {
        const ColumnShare at(task, a.cols, shares);
        Pivot<T> pivot;
        if (pivots) {
            for (int share = lane_index(); share < shares; share += warp_size) {
                pivot.merge(pivots[(at.column * shares) + share]);
            }
            pivot.merge_over(warp_size);
        } else {
            pivot = search(a, at, shares);
        }
        const T phase = pivot.phase();
        if (at.first_row() == 0) {
            phases.set(at.item, 0, at.col, convert<Wide<T>>(phase));
        }
        if (!is_complex<T> && real(phase) > 0) {
            continue;
        }
        for (int64_t row = at.first_row(); row < a.rows; row += int64_t{shares} * warp_size) {
            a.set(at.item, row, at.col,
                  row == pivot.row ? pivot.turned() : a.get(at.item, row, at.col) * phase);
        }
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_max_abs(pgl_call *call, double *host, pgl_matrix a) {
    a = pgl_order_of(a) == PGL_ROW_MAJOR ? pgl_transpose(a) : a;
    const int shares = warps_per_job(call, a.count, int64_t{a.rows} * a.cols);
    const int64_t bytes = a.count * int64_t{sizeof *host};
    unsigned long long *largest = nullptr;
    PGL_TRY(scratch(call, a.count, largest));
    PGL_TRY(pgl_cuda_set_bytes(call, largest, 0, bytes));
    PGL_TRY(with_type(a.dtype, [&](auto zero) {
        using T = decltype(zero);
        return launch(call, max_abs_kernel<T>, strided_grid(call, a.count * shares * warp_size),
                      largest, Matrix<T>(a), shares);
    }));
    return pgl_cuda_download(call, host, largest, bytes);
}

pgl_status pgl_cuda_shifted_norms(pgl_call *call, double *norms, pgl_matrix a, double shift) {
    return with_type(a.dtype, [&](auto zero) {
        using T = decltype(zero);
        return launch(call, column_norms_kernel<T>,
                      strided_grid(call, a.count * a.cols * warp_size), norms, Matrix<T>(a), shift);
    });
}

pgl_status pgl_cuda_column_norms(pgl_call *call, double *host, pgl_matrix a) {
    const int64_t columns = a.count * a.cols;
    double *norms = nullptr;
    PGL_TRY(pgl_cuda_landing(call, columns, sizeof *norms, static_cast<void *>(&norms)));
    PGL_TRY(pgl_cuda_shifted_norms(call, norms, a, 0));
    return pgl_cuda_download(call, host, norms, columns * int64_t{sizeof *host});
}

pgl_status pgl_cuda_sum_stack(pgl_call *call, pgl_matrix to, pgl_matrix parts, bool add) {
    if (pgl_order_of(to) == PGL_ROW_MAJOR) {
        to = pgl_transpose(to);
        parts = pgl_transpose(parts);
    }
    // Lanes share an element only where there are too few elements to fill the device.
    const int64_t size = pgl_elements(to);
    const int64_t wanted = pgl_min(parts.count / 16, 32 * PGL_KIB / pgl_max(size, 1));
    const int lanes = power_of_two_from(static_cast<int>(pgl_min(wanted, warp_size)));
    const Grid grid{pgl_ceil_div(size * lanes, block_threads)};
    return with_type(parts.dtype, [&](auto zero) {
        using T = decltype(zero);
        return to.dtype == parts.dtype ? launch(call, sum_stack_kernel<T, T>, grid, Matrix<T>(to),
                                                Matrix<T>(parts), add, lanes)
                                       : launch(call, sum_stack_kernel<Wide<T>, T>, grid,
                                                Matrix<Wide<T>>(to), Matrix<T>(parts), add, lanes);
    });
}

pgl_status pgl_cuda_orient(pgl_call *call, pgl_matrix phases, pgl_matrix a) {
    const int64_t columns = a.count * a.cols;
    const int shares = warps_per_job(call, columns, a.rows);
    const Grid grid = strided_grid(call, columns * shares * warp_size);
    return with_type(a.dtype, [&](auto zero) {
        using T = decltype(zero);
        Pivot<T> *pivots = nullptr;
        if (shares > 1) {
            PGL_TRY(scratch(call, columns * shares, pivots));
            PGL_TRY(launch(call, find_pivots_kernel<T>, grid, pivots, Matrix<T>(a), shares));
        }
        return launch(call, orient_kernel<T>, grid, Matrix<Wide<T>>(phases), Matrix<T>(a), pivots,
                      shares);
    });
}

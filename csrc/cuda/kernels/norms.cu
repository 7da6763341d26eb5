// The steps of norms, ranks and pseudo-inverses that follow the rules of core/element.h.
#include "cuda/kernels/scalar.cuh"

namespace pgl {
namespace {

// With a batch above 1, zeros must not change the total.
template <int Batch, typename T>
__device__ double reduce_run(pgl_reduction reduction, const T *start, int64_t stride, int count) {
    double total = pgl_reduction_start(reduction);
#pragma unroll 1
    for (int first = 0; first < count; first += Batch) {
        T values[Batch];
#pragma unroll
        for (int i = 0; i < Batch; i++) {
            values[i] = first + i < count ? start[(first + i) * stride] : T{};
        }
#pragma unroll
        for (const T value : values) {
            total = pgl_reduced(reduction, total, {real(value), imag(value)});
        }
    }
    return total;
}

// A thread takes every so many rows of a column, so that its neighbours read neighbouring memory.
template <typename T>
__global__ void reduce_rows_kernel(Matrix<double> to, Matrix<T> a, pgl_reduction reduction,
                                   bool row_major, int64_t tasks) {
    for (int64_t task = thread_index(); task < tasks; task += thread_count()) {
        int64_t item = task;
        const int inner = take_remainder(item, row_major ? to.cols : to.rows);
        const int outer = take_remainder(item, row_major ? to.rows : to.cols);
        const int first = row_major ? outer : inner;
        const int col = row_major ? inner : outer;
        const T *const start = a.address(item, first, col);
        const int64_t stride = a.row_stride * to.rows;
        const int count = ((a.rows - 1 - first) / to.rows) + 1;
        double total = 0;
        if (reduction == PGL_SUM) {
            total = reduce_run<8>(PGL_SUM, start, stride, count);
        } else {
            const double squares =
                reduction == PGL_LENGTH ? reduce_run<8>(PGL_SQUARES, start, stride, count) : 0;
            total = pgl_are_safe_squares(squares) ? sqrt(squares)
                                                  : reduce_run<1>(reduction, start, stride, count);
        }
        to.set(item, first, col, total);
    }
}

template <typename R>
__global__ void cut_values_kernel(Matrix<R> s, pgl_cutoff cutoff) {
    for (int64_t item = thread_index(); item < s.count; item += thread_count()) {
        const double bar = (cutoff.rtols ? cutoff.rtols[item] : cutoff.rtol) * s.get(item, 0, 0);
        int rank = 0;
        for (int col = 0; col < s.cols; col++) {
            const double value = s.get(item, 0, col);
            rank += pgl_counts(value, bar) ? 1 : 0;
            if (cutoff.inverses) {
                cutoff.inverses[(item * s.cols) + col] = pgl_counts(value, bar) ? 1 / value : 0;
            }
        }
        if (cutoff.ranks.data) {
            pgl_store_index(cutoff.ranks, item, rank);
        }
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_reduce_rows(pgl_call *call, pgl_matrix to, pgl_matrix a,
                                pgl_reduction reduction) {
    const int64_t tasks = pgl_elements(to);
    return with_type(a.dtype, [&](auto zero) {
        using T = decltype(zero);
        return launch(call, reduce_rows_kernel<T>, strided_grid(call, tasks), Matrix<double>(to),
                      Matrix<T>(a), reduction, pgl_order_of(a) == PGL_ROW_MAJOR, tasks);
    });
}

pgl_status pgl_cuda_cut_values(pgl_call *call, pgl_matrix s, const pgl_cutoff *cutoff) {
    return with_type(s.dtype, [&](auto zero) {
        using R = Real<decltype(zero)>;
        return launch(call, cut_values_kernel<R>, strided_grid(call, s.count), Matrix<R>(s),
                      *cutoff);
    });
}

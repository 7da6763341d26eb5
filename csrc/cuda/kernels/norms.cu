// The steps of norms, ranks and pseudo-inverses that follow the rules of core/element.h.
#include "cuda/kernels/scalar.cuh"

namespace pgl {
namespace {

static_assert(PGL_CUDA_CHAINS_PER_TOTAL == block_threads);

// Every lane of the warp must call this.
__device__ double join_lanes(double total, int lanes, pgl_reduction reduction) {
#pragma unroll 1
    for (int mask = lesser(lanes, warp_size) / 2; mask > 0; mask /= 2) {
        total = pgl_joined(reduction, total, exchange(total, mask));
    }
    return total;
}

// Every thread of the block must call this. The first of each group gets its total.
__device__ double join_warps(double total, int lanes, pgl_reduction reduction) {
    __shared__ double totals[block_threads / warp_size];
    const int warps = lanes / warp_size;
    if (warps <= 1) {
        return total;
    }
    if (lane_index() == 0) {
        totals[thread_in_block() / warp_size] = total;
    }
    __syncthreads();
    if (thread_in_block() % lanes >= warp_size) {
        return total;
    }
    return join_lanes(totals[(thread_in_block() / warp_size) + (lane_index() % warps)], warps,
                      reduction);
}

__device__ void store_total(const pgl_matrix &to, int64_t item, int row, int col, double total) {
    if (to.dtype == PGL_F64) {
        Matrix<double>(to).set(item, row, col, total);
    } else {
        Matrix<float>(to).set(item, row, col, static_cast<float>(total));
    }
}

// The rows that one lane reads. A group of lanes, up to a block, makes one total.
template <typename T>
struct Run {
    const T *start;
    int64_t stride;
    int count, lanes;

    template <int Batch, bool Whole>
    __device__ double take(pgl_reduction reduction, double total, int first) const {
        T values[Batch];
        const T *from = start + (first * stride);
#pragma unroll
        for (int i = 0; i < Batch; i++, from += stride) {
            values[i] = Whole || first + i < count ? load_constant(from) : T{};
        }
#pragma unroll
        for (int i = 0; i < Batch; i++) {
            const double next = pgl_reduced(reduction, total, {real(values[i]), imag(values[i])});
            total = reduction != PGL_SMALLEST || first + i < count ? next : total;
        }
        return total;
    }

    // Every lane of the warp must call this, unless each is a group of its own.
    template <int Batch>
    __device__ double reduce(pgl_reduction reduction) const {
        double total = pgl_reduction_start(reduction);
        int first = 0;
        // Narrow elements need more loads in flight to keep the memory busy.
        if constexpr (Batch > 1 && sizeof(T) == 4) {
#pragma unroll 1
            for (; first + (2 * Batch) <= count; first += 2 * Batch) {
                total = take<2 * Batch, true>(reduction, total, first);
            }
        }
#pragma unroll 1
        for (; first < count; first += Batch) {
            total = take<Batch, false>(reduction, total, first);
        }
        return join_lanes(total, lanes, reduction);
    }

    __device__ double length() const {
        const double squares = reduce<8>(PGL_SQUARES);
        const bool safe = pgl_are_safe_squares(squares);
        const double careful =
            __any_sync(all_lanes, count > 0 && !safe) ? reduce<1>(PGL_LENGTH) : 0;
        return safe ? sqrt(squares) : careful;
    }
};

// A lane takes every so many rows of a column, so that its neighbours read neighbouring memory.
// Where columns are contiguous, a group keeps to one stretch of them, which spares the TLB.
template <typename T>
__global__ void reduce_rows_kernel(pgl_matrix to, Matrix<T> a, pgl_reduction reduction,
                                   bool row_major, int lanes, int64_t tasks) {
    int64_t item = thread_index();
    const int lane = take_remainder(item, lanes);
    const bool active = item < tasks;
    const int inner = take_remainder(item, row_major ? to.cols : to.rows);
    const int outer = take_remainder(item, row_major ? to.rows : to.cols);
    const int share = row_major ? outer : inner;
    const int col = row_major ? inner : outer;
    const int share_rows = (((a.rows - 1) / (to.rows * lanes)) + 1) * lanes;
    const int64_t first = (int64_t{share} * (row_major ? lanes : share_rows)) + lane;
    const int64_t end = row_major ? a.rows : lesser<int64_t>(first - lane + share_rows, a.rows);
    const int step = row_major ? to.rows * lanes : lanes;
    const int count = active && first < end ? (static_cast<int>(end - 1 - first) / step) + 1 : 0;
    const Run<T> run{a.address(item, first, col), a.row_stride * step, count, lanes};
    double total = 0;
    if (reduction == PGL_SUM) {
        total = run.template reduce<8>(PGL_SUM);
    } else if (reduction == PGL_LENGTH) {
        total = run.length();
    } else {
        total = run.template reduce<8>(reduction == PGL_LARGEST ? PGL_LARGEST : PGL_SMALLEST);
    }
    total = join_warps(total, lanes, reduction);
    if (active && lane == 0) {
        store_total(to, item, share, col, total);
    }
}

// A group of lanes has a matrix, and a lane whole columns.
template <typename T>
__global__ void reduce_sums_kernel(pgl_matrix to, Matrix<T> a, pgl_reduction reduction, int lanes) {
    int64_t item = thread_index();
    const int lane = take_remainder(item, lanes);
    double total = pgl_reduction_start(reduction);
    for (int col = lane; col < a.cols && item < a.count; col += lanes) {
        const Run<T> column{a.address(item, 0, col), a.row_stride, a.rows, 1};
        total = pgl_joined(reduction, total,
                           a.rows <= 4 ? column.template take<4, false>(PGL_SUM, 0, 0)
                                       : column.template reduce<8>(PGL_SUM));
    }
    total = join_warps(join_lanes(total, lanes, reduction), lanes, reduction);
    if (item < a.count && lane == 0) {
        store_total(to, item, 0, 0, total);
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
    const int64_t rows = pgl_ceil_div(a.rows, to.rows);
    // More than a warp is for chains that would be too long, or for a device that is far from full.
    const bool few = tasks <= int64_t{2} * pgl_session_of(call)->multiprocessors;
    const int64_t most =
        few ? block_threads : pgl_max(pgl_ceil_div(rows, PGL_CHAIN_ROWS), warp_size);
    const int64_t wanted = pgl_reduces_across(a) ? 1 : pgl_min(rows / 8, most);
    const int lanes = power_of_two_from(static_cast<int>(wanted));
    return with_type(a.dtype, [&](auto zero) {
        using T = decltype(zero);
        return launch(call, reduce_rows_kernel<T>, {pgl_ceil_div(tasks * lanes, block_threads)}, to,
                      Matrix<T>(a), reduction, pgl_order_of(a) == PGL_ROW_MAJOR, lanes, tasks);
    });
}

pgl_status pgl_cuda_reduce_sums(pgl_call *call, pgl_matrix to, pgl_matrix a,
                                pgl_reduction reduction) {
    // Longer columns are read better by several lanes, once that outweighs a second launch.
    const int longest = pgl_elements(a) <= PGL_MIB ? 2 * PGL_CHAIN_ROWS : 8;
    const int64_t entries = int64_t{a.rows} * a.cols;
    if (a.rows > longest || entries > int64_t{PGL_CHAIN_ROWS} * block_threads) {
        return PGL_DECLINED;
    }
    const int64_t wanted = pgl_min(pgl_ceil_div(entries, 16), pgl_min(a.cols, block_threads));
    const int lanes = power_of_two_from(static_cast<int>(wanted));
    return with_type(a.dtype, [&](auto zero) {
        using T = decltype(zero);
        return launch(call, reduce_sums_kernel<T>, {pgl_ceil_div(a.count * lanes, block_threads)},
                      to, Matrix<T>(a), reduction, lanes);
    });
}

pgl_status pgl_cuda_cut_values(pgl_call *call, pgl_matrix s, const pgl_cutoff *cutoff) {
    return with_type(s.dtype, [&](auto zero) {
        using R = Real<decltype(zero)>;
        return launch(call, cut_values_kernel<R>, strided_grid(call, s.count), Matrix<R>(s),
                      *cutoff);
    });
}

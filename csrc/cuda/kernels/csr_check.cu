// Checking a CSR or COO matrix that may hold anything, and moving indices between types.
#include "cuda/kernels/csr_check.cuh"

namespace pgl {
namespace {

struct Tally {
    int64_t bad_major = INT64_MAX, bad_index = INT64_MAX;
    long long largest_row = -1, largest_col = -1, falls = 0;

    __device__ void report(Findings *findings) {
        if (bad_major != INT64_MAX) {
            atomicMax(&findings->bad_major, static_cast<unsigned long long>(INT64_MAX - bad_major));
        }
        if (bad_index != INT64_MAX) {
            atomicMax(&findings->bad_index, static_cast<unsigned long long>(INT64_MAX - bad_index));
        }
        // Atomics on one address take turns, so each block makes only one set of them.
        __shared__ long long of_warps[3][warp_size];
        auto of_block = [](long long value, long long *shared, auto over_lanes, long long none) {
            const long long of_warp = over_lanes(warp_size, value);
            if (lane_index() == 0) {
                shared[thread_in_block() / warp_size] = of_warp;
            }
            __syncthreads();
            return over_lanes(
                warp_size, lane_index() < block_threads / warp_size ? shared[lane_index()] : none);
        };
        auto sum = [](int lanes, long long value) { return sum_over(lanes, value); };
        auto most = [](int lanes, long long value) { return max_over(lanes, value); };
        falls = of_block(falls, of_warps[0], sum, 0);
        largest_row = of_block(largest_row, of_warps[1], most, -1);
        largest_col = of_block(largest_col, of_warps[2], most, -1);
        if (thread_in_block() == 0 && falls != 0) {
            atomicAdd(&findings->falls, static_cast<unsigned long long>(falls));
        }
        if (thread_in_block() == 0 && largest_row >= 0) {
            atomicMax(&findings->rows_used, static_cast<unsigned long long>(largest_row) + 1);
        }
        if (thread_in_block() == 0 && largest_col >= 0) {
            atomicMax(&findings->cols_used, static_cast<unsigned long long>(largest_col) + 1);
        }
    }
};

// Calls look(place, the value before or else its own, its value). A thread starts the loads for
// several places before it looks at any.
template <typename Index, typename Look>
__device__ void for_places(const Index *values, int64_t count, Look look) {
    constexpr int batch = 4;
    for (int64_t first = thread_index(); first < count; first += batch * thread_count()) {
        Index before[batch];
        Index at[batch];
#pragma unroll
        for (int i = 0; i < batch; i++) {
            const int64_t place = lesser(first + (i * thread_count()), count - 1);
            before[i] = values[greater<int64_t>(place - 1, 0)];
            at[i] = values[place];
        }
#pragma unroll
        for (int i = 0; i < batch; i++) {
            if (const int64_t place = first + (i * thread_count()); place < count) {
                look(place, before[i], at[i]);
            }
        }
    }
}

template <typename Index>
__device__ void inspect_pointers(Tally &tally, const Csr<Index> &a) {
    for_places(a.pointers, int64_t{a.rows} + 1, [&](int64_t row, Index previous, Index start) {
        if (start < previous || start < 0 || start > a.nnz || (row == 0 && start != 0) ||
            (row == a.rows && start != a.nnz)) {
            tally.bad_major = lesser(tally.bad_major, row);
        } else if (start > previous && start > 0 && start < a.nnz) {
            tally.falls -= a.indices[start - 1] >= a.indices[start];
        }
    });
}

template <bool IsCoo, typename Index>
__device__ void inspect_entries(Tally &tally, const Csr<Index> &a) {
    Index largest = -1;
    for_places(a.indices, a.nnz, [&](int64_t entry, Index previous_col, Index col) {
        if (col < 0 || col >= a.cols) {
            tally.bad_index = lesser(tally.bad_index, entry);
        }
        largest = greater(largest, col);
        bool falls = entry > 0 && previous_col >= col;
        if constexpr (IsCoo) {
            const Index row = a.row_indices[entry];
            const Index previous = a.row_indices[greater<int64_t>(entry - 1, 0)];
            tally.bad_major =
                row < 0 || row >= a.rows ? lesser(tally.bad_major, entry) : tally.bad_major;
            tally.largest_row = greater<long long>(tally.largest_row, row);
            falls = previous > row || (previous == row && falls);
        }
        tally.falls += falls;
    });
    tally.largest_col = largest;
}

template <typename Index>
__global__ void inspect_kernel(Findings *findings, Csr<Index> a) {
    Tally tally;
    if (a.pointers) {
        inspect_pointers(tally, a);
        inspect_entries<false>(tally, a);
    } else {
        inspect_entries<true>(tally, a);
    }
    tally.report(findings);
}

template <typename To, typename From>
__global__ void shift_kernel(To *to, const From *from, int64_t count, int64_t shift) {
    for (int64_t i = thread_index(); i < count; i += thread_count()) {
        to[i] = static_cast<To>((from ? from[i] : i) + shift);
    }
}

} // namespace

pgl_status inspect(pgl_call *call, Findings *findings, const pgl_csr &a) {
    // Few blocks, since each ends with atomics on one place.
    Grid grid = strided_grid(call, pgl_max(a.nnz / 4, a.pointers ? a.rows : 0) + 1);
    grid.blocks = pgl_min(grid.blocks, int64_t{8} * pgl_session_of(call)->multiprocessors);
    return with_index_type(a.index_type, [&](auto index) {
        using Index = decltype(index);
        return launch(call, inspect_kernel<Index>, grid, findings, Csr<Index>(a));
    });
}

} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_csr_inspect(pgl_call *call, const pgl_csr *a, pgl_csr_report *host) {
    Findings *on_device = nullptr;
    PGL_TRY(scratch(call, 1, on_device));
    PGL_TRY(pgl_cuda_set_bytes(call, on_device, 0, sizeof *on_device));
    PGL_TRY(inspect(call, on_device, *a));
    Findings findings{};
    PGL_TRY(pgl_cuda_download(call, &findings, on_device, sizeof findings));
    host->bad_major = INT64_MAX - static_cast<int64_t>(findings.bad_major);
    host->bad_index = INT64_MAX - static_cast<int64_t>(findings.bad_index);
    host->rows_used = static_cast<int64_t>(findings.rows_used);
    host->cols_used = static_cast<int64_t>(findings.cols_used);
    host->canonical = findings.is_canonical();
    return PGL_OK;
}

pgl_status pgl_cuda_shift_indices(pgl_call *call, pgl_indices to, pgl_indices from, int64_t count,
                                  int64_t shift) {
    return with_index_type(to.type, [&](auto to_zero) {
        return with_index_type(from.type, [&](auto from_zero) {
            using To = decltype(to_zero);
            using From = decltype(from_zero);
            return launch(call, shift_kernel<To, From>, strided_grid(call, count),
                          reinterpret_cast<To *>(to.data),
                          reinterpret_cast<const From *>(from.data), count, shift);
        });
    });
}

// Checking a CSR or COO matrix that may hold anything, and moving indices between types.
#include "cuda/kernels/csr.cuh"

namespace pgl {
namespace {

// All bits set is the starting state of each field.
struct Findings {
    unsigned long long bad_major, bad_index;
    long long largest_row, largest_col;
    // One less than the places where the entries fail to rise. Those that start a row do not count.
    unsigned long long falls;
};

struct Tally {
    int64_t bad_major = INT64_MAX, bad_index = INT64_MAX;
    long long largest_row = -1, largest_col = -1, falls = 0;

    __device__ void report(Findings *findings) {
        if (bad_major != INT64_MAX) {
            atomicMin(&findings->bad_major, static_cast<unsigned long long>(bad_major));
        }
        if (bad_index != INT64_MAX) {
            atomicMin(&findings->bad_index, static_cast<unsigned long long>(bad_index));
        }
        falls = sum_over(warp_size, falls);
        largest_row = max_over(warp_size, largest_row);
        largest_col = max_over(warp_size, largest_col);
        if (lane_index() == 0 && falls != 0) {
            atomicAdd(&findings->falls, static_cast<unsigned long long>(falls));
        }
        if (lane_index() == 0 && largest_row >= 0) {
            atomicMax(&findings->largest_row, largest_row);
        }
        if (lane_index() == 0 && largest_col >= 0) {
            atomicMax(&findings->largest_col, largest_col);
        }
    }
};

template <typename Index>
__device__ void inspect_pointers(Tally &tally, const Csr<Index> &a) {
    for (int64_t row = thread_index(); row <= a.rows; row += thread_count()) {
        const int64_t start = a.pointers[row];
        const int64_t previous = row > 0 ? a.pointers[row - 1] : 0;
        if (start < previous || start < 0 || start > a.nnz || (row == 0 && start != 0) ||
            (row == a.rows && start != a.nnz)) {
            tally.bad_major = lesser(tally.bad_major, row);
        } else if (start > previous && start > 0 && start < a.nnz) {
            tally.falls -= a.indices[start - 1] >= a.indices[start];
        }
    }
}

template <typename Index>
__global__ void inspect_kernel(Findings *findings, Csr<Index> a) {
    Tally tally;
    if (a.pointers) {
        inspect_pointers(tally, a);
    }
#pragma unroll 4
    for (int64_t entry = thread_index(); entry < a.nnz; entry += thread_count()) {
        const Index col = a.indices[entry];
        tally.bad_index =
            col < 0 || col >= a.cols ? lesser(tally.bad_index, entry) : tally.bad_index;
        tally.largest_col = greater<long long>(tally.largest_col, col);
        bool falls = entry > 0 && a.indices[entry - 1] >= col;
        if (!a.pointers) {
            const Index row = a.row_indices[entry];
            const Index previous = entry > 0 ? a.row_indices[entry - 1] : row;
            tally.bad_major =
                row < 0 || row >= a.rows ? lesser(tally.bad_major, entry) : tally.bad_major;
            tally.largest_row = greater<long long>(tally.largest_row, row);
            falls = previous > row || (previous == row && falls);
        }
        tally.falls += falls;
    }
    tally.report(findings);
}

template <typename To, typename From>
__global__ void shift_kernel(To *to, const From *from, int64_t count, int64_t shift) {
    for (int64_t i = thread_index(); i < count; i += thread_count()) {
        to[i] = static_cast<To>(from[i] + shift);
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_csr_inspect(pgl_call *call, const pgl_csr *a, pgl_csr_report *host) {
    Findings *on_device = nullptr;
    PGL_TRY(scratch(call, 1, on_device));
    PGL_TRY(pgl_cuda_set_bytes(call, on_device, 0xff, sizeof *on_device));
    // Few blocks, since every warp ends with an atomic add to one place.
    Grid grid = strided_grid(call, pgl_max(a->nnz / 4, a->pointers ? a->rows : 0) + 1);
    grid.blocks = pgl_min(grid.blocks, int64_t{8} * pgl_session_of(call)->multiprocessors);
    PGL_TRY(with_index_type(a->index_type, [&](auto index) {
        using Index = decltype(index);
        return launch(call, inspect_kernel<Index>, grid, on_device, Csr<Index>(*a));
    }));
    Findings findings{};
    PGL_TRY(pgl_cuda_download(call, &findings, on_device, sizeof findings));
    const unsigned long long none = INT64_MAX;
    host->bad_major = static_cast<int64_t>(lesser(findings.bad_major, none));
    host->rows_used = lesser<int64_t>(findings.largest_row, INT32_MAX) + 1;
    host->cols_used = lesser<int64_t>(findings.largest_col, INT32_MAX) + 1;
    host->bad_index = static_cast<int64_t>(lesser(findings.bad_index, none));
    host->canonical = findings.falls + 1 == 0;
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

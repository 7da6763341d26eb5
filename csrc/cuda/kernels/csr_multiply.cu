// y = a x for CSR a and row-major x, in a fixed order of summation.
//
// Lanes lie across the columns of x, up to 16 bytes each, and walk a row of a together. So that a
// long row does not hold up the rest, the entries are cut into runs of equal length, and those that
// lie wholly within one row are summed beforehand, in parallel.
#include "cuda/kernels/csr.cuh"
#include "cuda/kernels/pack.cuh"

namespace pgl {
namespace {

constexpr int shortest_run = 128;

template <typename Index, typename T, int Size>
struct Product {
    using P = Pack<T, Size>;
    Csr<Index, T> a;
    const P *x;
    P *y, *run_sums;
    int packs; // In a row of x.
    int lanes; // That share a row of a.
    int64_t run;

    __device__ void add_entries(P &sum, int64_t first, int64_t end, int pack) const {
#pragma unroll 4
        for (int64_t entry = first; entry < end; entry++) {
            sum = multiply_add(a.values[entry], x[(int64_t{a.indices[entry]} * packs) + pack], sum);
        }
    }
};

// The run or row of a thread, and its pack. All rows are done for one tile of columns before the
// next, so that this tile of x stays in the cache.
template <typename Index, typename T, int Size>
__device__ int64_t find_task(const Product<Index, T, Size> &job, int blocks_per_tile, int &pack) {
    int64_t tile = blockIdx.x;
    const int64_t block = take_remainder(tile, blocks_per_tile);
    pack = static_cast<int>(
        lesser((tile * job.lanes) + (thread_in_block() % job.lanes), int64_t{job.packs}));
    return (block * (block_threads / job.lanes)) + (thread_in_block() / job.lanes);
}

template <typename Index, typename T, int Size>
__global__ void sum_runs_kernel(Product<Index, T, Size> job, int blocks_per_tile) {
    int pack = 0;
    const int64_t index = find_task(job, blocks_per_tile, pack);
    const int64_t first = index * job.run;
    if (pack == job.packs || first + job.run > job.a.nnz ||
        job.a.pointers[row_of(job.a, first) + 1] < first + job.run) {
        return;
    }
    Pack<T, Size> sum{};
    job.add_entries(sum, first, first + job.run, pack);
    job.run_sums[(index * job.packs) + pack] = sum;
}

template <typename Index, typename T, int Size>
__global__ void sum_rows_kernel(Product<Index, T, Size> job, int blocks_per_tile) {
    int pack = 0;
    const int64_t row = find_task(job, blocks_per_tile, pack);
    if (pack == job.packs || row >= job.a.rows) {
        return;
    }
    int64_t start = job.a.pointers[row];
    const int64_t end = job.a.pointers[row + 1];
    Pack<T, Size> sum{};
    if (end - start >= job.run) {
        const int64_t first_run = (start + job.run - 1) / job.run;
        const int64_t end_run = end / job.run;
        job.add_entries(sum, start, first_run * job.run, pack);
#pragma unroll 4
        for (int64_t index = first_run; index < end_run; index++) {
            sum = sum + job.run_sums[(index * job.packs) + pack];
        }
        start = end_run * job.run;
    }
    job.add_entries(sum, start, end, pack);
    job.y[(row * job.packs) + pack] = sum;
}

template <typename Index, typename T, int Size>
pgl_status launch_product(pgl_call *call, pgl_matrix y, const pgl_csr &a, pgl_matrix x) {
    if constexpr (Size > 1) {
        if (x.cols % Size != 0) {
            return launch_product<Index, T, Size / 2>(call, y, a, x);
        }
    }
    using P = Pack<T, Size>;
    const int packs = x.cols / Size;
    // With runs as long as x is wide, their sums take no more room than the values of a.
    Product<Index, T, Size> job{Csr<Index, T>(a),
                                reinterpret_cast<const P *>(x.data),
                                reinterpret_cast<P *>(y.data),
                                nullptr,
                                packs,
                                power_of_two_from(lesser(packs, warp_size)),
                                pgl_max(shortest_run, x.cols)};
    auto launch_for = [&](auto kernel, int64_t tasks) {
        const int64_t blocks = pgl_ceil_div(tasks * job.lanes, block_threads);
        return launch(call, kernel, {blocks * pgl_ceil_div(packs, job.lanes)}, job,
                      static_cast<int>(blocks));
    };
    const int64_t runs = a.nnz / job.run;
    PGL_TRY(scratch(call, runs * packs, job.run_sums));
    PGL_TRY(launch_for(sum_runs_kernel<Index, T, Size>, runs));
    return launch_for(sum_rows_kernel<Index, T, Size>, a.rows);
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_gather_product(pgl_call *call, pgl_matrix y, const pgl_csr *a, pgl_matrix x) {
    return with_csr_types(*a, [&](auto index, auto zero) {
        using T = decltype(zero);
        return launch_product<decltype(index), T, PGL_SPARSE_ALIGNMENT / sizeof(T)>(call, y, *a, x);
    });
}

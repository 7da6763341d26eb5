// y = a x for CSR a and row-major x, in a fixed order of summation.
//
// Lanes lie across the columns of x, up to 16 bytes each, and walk a row of a together. So that a
// long row does not hold up the rest, the entries are cut into runs of equal length, and those that
// lie wholly within one row are summed beforehand, in parallel.
#include "cuda/kernels/csr.cuh"

namespace pgl {
namespace {

constexpr int shortest_run = 128;

template <typename T, int Size>
struct alignas(sizeof(T) * Size) Pack {
    T items[Size];
};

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
            const T value = a.values[entry];
            const P factor = x[(int64_t{a.indices[entry]} * packs) + pack];
#pragma unroll
            for (int i = 0; i < Size; i++) {
                sum.items[i] = multiply_add(value, factor.items[i], sum.items[i]);
            }
        }
    }
};

template <typename Index, typename T, int Size>
__global__ void sum_runs_kernel(Product<Index, T, Size> job) {
    const int64_t index = thread_index() / job.lanes;
    const int64_t first = index * job.run;
    if (first + job.run > job.a.nnz || job.a.pointers[row_of(job.a, first) + 1] < first + job.run) {
        return;
    }
    for (int pack = lane_index() % job.lanes; pack < job.packs; pack += job.lanes) {
        Pack<T, Size> sum{};
        job.add_entries(sum, first, first + job.run, pack);
        job.run_sums[(index * job.packs) + pack] = sum;
    }
}

template <typename Index, typename T, int Size>
__global__ void sum_rows_kernel(Product<Index, T, Size> job) {
    const int64_t row = thread_index() / job.lanes;
    if (row >= job.a.rows) {
        return;
    }
    const int64_t start = job.a.pointers[row];
    const int64_t end = job.a.pointers[row + 1];
    const bool is_long = end - start >= job.run;
    const int64_t first_run = is_long ? (start + job.run - 1) / job.run : 0;
    const int64_t end_run = is_long ? end / job.run : 0;
    for (int pack = lane_index() % job.lanes; pack < job.packs; pack += job.lanes) {
        Pack<T, Size> sum{};
        job.add_entries(sum, start, is_long ? first_run * job.run : end, pack);
        if (is_long) {
#pragma unroll 4
            for (int64_t index = first_run; index < end_run; index++) {
                const Pack<T, Size> part = job.run_sums[(index * job.packs) + pack];
#pragma unroll
                for (int i = 0; i < Size; i++) {
                    sum.items[i] = sum.items[i] + part.items[i];
                }
            }
            job.add_entries(sum, end_run * job.run, end, pack);
        }
        job.y[(row * job.packs) + pack] = sum;
    }
}

template <typename Index, typename T, int Size>
pgl_status launch_product(pgl_call *call, pgl_matrix y, const pgl_csr &a, pgl_matrix x) {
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
    const int64_t runs = a.nnz / job.run;
    PGL_TRY(scratch(call, runs * packs, job.run_sums));
    PGL_TRY(launch(call, sum_runs_kernel<Index, T, Size>,
                   {pgl_ceil_div(runs * job.lanes, block_threads)}, job));
    return launch(call, sum_rows_kernel<Index, T, Size>,
                  {pgl_ceil_div(int64_t{a.rows} * job.lanes, block_threads)}, job);
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_gather_product(pgl_call *call, pgl_matrix y, const pgl_csr *a, pgl_matrix x) {
    return with_csr_types(*a, [&](auto index, auto zero) {
        using Index = decltype(index);
        using T = decltype(zero);
        constexpr int widest = PGL_SPARSE_ALIGNMENT / sizeof(T);
        return x.cols % widest == 0 ? launch_product<Index, T, widest>(call, y, *a, x)
                                    : launch_product<Index, T, 1>(call, y, *a, x);
    });
}

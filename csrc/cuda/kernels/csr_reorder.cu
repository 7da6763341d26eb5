// The canonical form of a CSR matrix or of its transpose, by one stable sort of (row, column) keys.
// Unlike cuSPARSE's conversions, it takes any number of entries.
#include "cuda/kernels/csr.cuh"
#include "cuda/kernels/cub.cuh"

namespace pgl {
namespace {

struct Sorted {
    uint64_t *keys; // The new row above the new column, which has `column_bits` bits.
    int64_t *sources;
    int64_t count;
    int column_bits;
    // For each entry and one more, its place once duplicates are summed. Null if there are none.
    int64_t *places;

    __device__ bool starts_run(int64_t entry) const {
        return entry < count && (entry == 0 || keys[entry] != keys[entry - 1]);
    }

    __device__ int64_t place_of(int64_t entry) const {
        return places ? places[entry] : entry;
    }
};

int bits_for(int count) {
    int bits = 1;
    while (((int64_t{count} - 1) >> bits) > 0) {
        bits++;
    }
    return bits;
}

template <typename Index>
__global__ void keys_kernel(Sorted sorted, Csr<Index> a, bool transpose) {
    for (int64_t entry = thread_index(); entry < a.nnz; entry += thread_count()) {
        const auto row = static_cast<uint64_t>(row_of(a, entry));
        const auto col = static_cast<uint64_t>(a.indices[entry]);
        sorted.keys[entry] =
            transpose ? (col << sorted.column_bits) | row : (row << sorted.column_bits) | col;
        sorted.sources[entry] = entry;
    }
}

__global__ void mark_runs_kernel(Sorted sorted) {
    for (int64_t entry = thread_index(); entry <= sorted.count; entry += thread_count()) {
        sorted.places[entry] = sorted.starts_run(entry);
    }
}

template <typename Index, typename T>
__global__ void assemble_kernel(Csr<Index, T> to, const T *values, Sorted sorted) {
    for (int64_t row = thread_index(); row <= to.rows; row += thread_count()) {
        const uint64_t first_key = static_cast<uint64_t>(row) << sorted.column_bits;
        to.pointers[row] =
            static_cast<Index>(sorted.place_of(count_below(sorted.keys, sorted.count, first_key)));
    }
    for (int64_t entry = thread_index(); entry < sorted.count; entry += thread_count()) {
        if (!sorted.starts_run(entry)) {
            continue;
        }
        const uint64_t key = sorted.keys[entry];
        T sum = values[sorted.sources[entry]];
        for (int64_t next = entry + 1; next < sorted.count && sorted.keys[next] == key; next++) {
            sum = sum + values[sorted.sources[next]];
        }
        const int64_t place = sorted.place_of(entry);
        to.indices[place] = static_cast<Index>(key & ((uint64_t{1} << sorted.column_bits) - 1));
        to.values[place] = sum;
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_csr_reorder(pgl_call *call, pgl_csr *to, const pgl_csr *from, bool transpose) {
    Sorted sorted{nullptr, nullptr, from->nnz, bits_for(to->cols), nullptr};
    const Grid grid = strided_grid(call, pgl_max(from->nnz, to->rows) + 1);
    PGL_TRY(scratch(call, sorted.count, sorted.keys));
    PGL_TRY(scratch(call, sorted.count, sorted.sources));
    PGL_TRY(with_index_type(from->index_type, [&](auto index) {
        using Index = decltype(index);
        return launch(call, keys_kernel<Index>, grid, sorted, Csr<Index>(*from), transpose);
    }));
    // The old rows are in order already, so a transposition need not sort by them.
    PGL_TRY(sort_pairs(call, sorted.keys, sorted.sources, sorted.count,
                       transpose ? sorted.column_bits : 0,
                       sorted.column_bits + bits_for(to->rows)));
    to->nnz = sorted.count;
    if (!from->canonical) {
        PGL_TRY(scratch(call, sorted.count + 1, sorted.places));
        PGL_TRY(launch(call, mark_runs_kernel, grid, sorted));
        PGL_TRY(exclusive_sum(call, sorted.places, sorted.count + 1));
        PGL_TRY(pgl_cuda_download(call, &to->nnz, sorted.places + sorted.count, sizeof to->nnz));
    }
    return with_csr_types(*to, [&](auto index, auto zero) {
        using Index = decltype(index);
        using T = decltype(zero);
        return launch(call, assemble_kernel<Index, T>, grid, Csr<Index, T>(*to),
                      reinterpret_cast<const T *>(from->values), sorted);
    });
}

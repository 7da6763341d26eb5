// The canonical form of a CSR or COO matrix or of its transpose, by one stable sort of
// (row, column) keys. Unlike cuSPARSE's conversions, it takes any number of entries.
#include "cuda/kernels/csr.cuh"
#include "cuda/kernels/selection.cuh"

namespace pgl {
namespace {

// A value that fits travels through the sort. Otherwise its position does, at the cost of a gather.
struct Position {};

template <typename T>
constexpr bool travels = sizeof(T) <= sizeof(int64_t) && !std::is_same_v<T, Position>;

struct Sorted {
    uint64_t *keys; // The new row above the new column, which has `column_bits` bits.
    int64_t *payloads;
    int64_t count;
    int column_bits;
    Selection firsts; // Of each run of equal keys. Null if there are no duplicates.

    __device__ bool operator()(int64_t entry) const {
        return entry == 0 || keys[entry] != keys[entry - 1];
    }

    __device__ int64_t place_of(int64_t entry) const {
        return firsts.words ? firsts.before(entry) : entry;
    }

    template <typename T>
    __device__ T value(int64_t entry, const T *values) const {
        if constexpr (travels<T>) {
            return *reinterpret_cast<const T *>(payloads + entry);
        } else {
            return values[payloads[entry]];
        }
    }
};

template <typename Index, typename T>
__global__ void keys_kernel(Sorted sorted, Csr<Index, T> a, RowFinder<Index> row_of, bool transpose,
                            int64_t layer_entries) {
    for (int64_t entry = thread_index(); entry < a.nnz; entry += thread_count()) {
        const auto row = static_cast<uint64_t>(a.pointers ? row_of(entry) : a.row_indices[entry]);
        const auto col = static_cast<uint64_t>(
            a.indices[entry] + (layer_entries > 0 ? entry / layer_entries * a.cols : 0));
        sorted.keys[entry] =
            transpose ? (col << sorted.column_bits) | row : (row << sorted.column_bits) | col;
        int64_t payload = entry;
        if constexpr (travels<T>) {
            const T value = a.values[entry];
            memcpy(&payload, &value, sizeof value);
        }
        sorted.payloads[entry] = payload;
    }
}

template <typename T>
__global__ void assemble_kernel(Output<T> to, const T *values, Sorted sorted) {
    for (int64_t row = thread_index(); row <= to.rows; row += thread_count()) {
        const uint64_t first_key = static_cast<uint64_t>(row) << sorted.column_bits;
        const int64_t entry = first_failure(
            int64_t{0}, sorted.count, [&](int64_t at) { return sorted.keys[at] < first_key; });
        pgl_store_index(to.pointers, row, sorted.place_of(entry));
    }
    for (int64_t entry = thread_index(); entry < sorted.count; entry += thread_count()) {
        const auto col =
            static_cast<int64_t>(sorted.keys[entry] & ((uint64_t{1} << sorted.column_bits) - 1));
        if constexpr (std::is_same_v<T, Position>) {
            pgl_store_index(to.indices, entry, col);
            pgl_store_index({reinterpret_cast<char *>(to.values), to.indices.type}, entry,
                            sorted.payloads[entry]);
        } else if (!sorted.firsts.words || sorted.firsts.has(entry)) {
            T sum = sorted.value(entry, values);
            for (int64_t next = entry + 1;
                 sorted.firsts.words && next < sorted.count && !sorted.firsts.has(next); next++) {
                sum = sum + sorted.value(next, values);
            }
            to.store(sorted.place_of(entry), col, sum);
        }
    }
}

template <typename Index, typename T>
pgl_status reorder(pgl_call *call, pgl_csr *to, const pgl_csr &from, bool transpose,
                   pgl_placer place) {
    const Csr<Index, T> a(from);
    Sorted sorted{nullptr, nullptr, a.nnz, bits_for(to->cols), {}};
    const Grid grid = strided_grid(call, pgl_max(a.nnz, to->rows) + 1);
    RowFinder<Index> row_of{};
    PGL_TRY(new_row_finder(call, a, row_of));
    PGL_TRY(scratch(call, sorted.count, sorted.keys));
    PGL_TRY(scratch(call, sorted.count, sorted.payloads));
    const int64_t layer_entries =
        transpose && to->rows > a.cols ? pgl_ceil_div(a.nnz, to->rows / a.cols) : 0;
    PGL_TRY(launch(call, keys_kernel<Index, T>, grid, sorted, a, row_of, transpose, layer_entries));
    // Where the old rows are in order already, a transposition need not sort by them.
    const bool rows_in_order = a.pointers || from.canonical;
    if (transpose || !from.canonical) {
        PGL_TRY(sort_pairs(call, sorted.keys, sorted.payloads, sorted.count,
                           transpose && rows_in_order ? sorted.column_bits : 0,
                           sorted.column_bits + bits_for(to->rows)));
    }
    to->nnz = sorted.count;
    if (!from.canonical) {
        Selection firsts{};
        PGL_TRY(select(call, sorted.count, sorted, firsts, to->nnz));
        sorted.firsts = to->nnz < sorted.count ? firsts : Selection{};
    }
    PGL_TRY(place(call, to));
    return launch(call, assemble_kernel<T>, grid, Output<T>(*to), a.values, sorted);
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_csr_reorder(pgl_call *call, pgl_csr *to, const pgl_csr *from, bool transpose,
                                pgl_placer place) {
    return with_csr_types(*from, [&](auto index, auto zero) {
        return reorder<decltype(index), decltype(zero)>(call, to, *from, transpose, place);
    });
}

pgl_status pgl_cuda_csr_sort_sources(pgl_call *call, pgl_csr *to, const pgl_csr *from,
                                     pgl_placer place) {
    return with_index_type(from->index_type, [&](auto index) {
        return reorder<decltype(index), Position>(call, to, *from, true, place);
    });
}

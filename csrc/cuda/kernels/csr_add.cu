// c = a + b or a - b, with a thread for each entry, so that the lengths of the rows do not matter.
//
// Each entry of a looks up its rank in the same row of b. Its place in c is then its own position,
// plus that rank, minus the shared entries before it. The entries of b that are not shared find
// theirs likewise.
#include "cuda/kernels/csr.cuh"
#include "cuda/kernels/selection.cuh"

namespace pgl {
namespace {

template <typename Index>
struct Lookup {
    Csr<Index> own, other;
    RowFinder<Index> row_of;

    // How many entries of the other matrix come before this one, and whether it has it too.
    __device__ Index rank(int64_t entry, bool &shared) const {
        const int row = row_of(entry);
        const Index col = own.indices[entry];
        const Index start = other.pointers[row];
        const Index end = other.pointers[row + 1];
        // Operands often have one pattern, which puts the entry at the same place in both rows.
        const auto guess =
            static_cast<Index>(lesser(start + (entry - own.pointers[row]), int64_t{end}));
        const bool guessed = guess < end && other.indices[guess] == col;
        const Index found =
            guessed ? guess
                    : first_failure(start, end, [&](Index at) { return other.indices[at] < col; });
        shared = guessed || (found < end && other.indices[found] == col);
        return found;
    }
};

// Notes each rank, and selects the entries that are shared.
template <typename Index>
struct Ranking {
    Lookup<Index> lookup;
    Index *ranks;

    __device__ bool operator()(int64_t entry) const {
        bool shared = false;
        ranks[entry] = lookup.rank(entry, shared);
        return shared;
    }
};

template <typename Index, typename T>
__global__ void place_left_kernel(Output<T> c, Csr<Index, T> a, Csr<Index, T> b, const Index *ranks,
                                  Selection shared, bool subtract) {
    for (int64_t row = thread_index(); row <= a.rows; row += thread_count()) {
        const int64_t start = a.pointers[row];
        pgl_store_index(c.pointers, row, start + b.pointers[row] - shared.before(start));
    }
#pragma unroll 2
    for (int64_t entry = thread_index(); entry < a.nnz; entry += thread_count()) {
        const int64_t rank = ranks[entry];
        T value = a.values[entry];
        if (shared.has(entry)) {
            value = subtract ? value - b.values[rank] : value + b.values[rank];
        }
        c.store(entry + rank - shared.before(entry), a.indices[entry], value);
    }
}

template <typename Index, typename T>
__global__ void place_right_kernel(Output<T> c, Lookup<Index> lookup, const T *values,
                                   Selection shared, bool subtract) {
    for (int64_t entry = thread_index(); entry < lookup.own.nnz; entry += thread_count()) {
        bool is_shared = false;
        const int64_t rank = lookup.rank(entry, is_shared);
        if (!is_shared) {
            c.store(entry + rank - shared.before(rank), lookup.own.indices[entry],
                    subtract ? T{} - values[entry] : values[entry]);
        }
    }
}

template <typename Index, typename T>
pgl_status add(pgl_call *call, pgl_csr *c, const pgl_csr &a, const pgl_csr &b, bool subtract,
               pgl_placer place) {
    Ranking<Index> left{{Csr<Index>(a), Csr<Index>(b), {}}, nullptr};
    PGL_TRY(new_row_finder(call, left.lookup.own, left.lookup.row_of));
    PGL_TRY(scratch(call, a.nnz, left.ranks));
    Selection shared{};
    int64_t shared_count = 0;
    PGL_TRY(select(call, a.nnz, left, shared, shared_count));
    c->nnz = a.nnz + b.nnz - shared_count;
    PGL_TRY(place(call, c));
    const Csr<Index, T> typed_b(b);
    PGL_TRY(launch(call, place_left_kernel<Index, T>,
                   strided_grid(call, pgl_max(a.nnz, a.rows) + 1), Output<T>(*c), Csr<Index, T>(a),
                   typed_b, left.ranks, shared, subtract));
    if (shared_count == b.nnz) {
        return PGL_OK;
    }
    Lookup<Index> right{Csr<Index>(b), Csr<Index>(a), {}};
    PGL_TRY(new_row_finder(call, right.own, right.row_of));
    return launch(call, place_right_kernel<Index, T>, strided_grid(call, b.nnz), Output<T>(*c),
                  right, typed_b.values, shared, subtract);
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_csr_add(pgl_call *call, pgl_csr *c, const pgl_csr *a, const pgl_csr *b,
                            bool subtract, pgl_placer place) {
    return with_csr_types(*a, [&](auto index, auto zero) {
        return add<decltype(index), decltype(zero)>(call, c, *a, *b, subtract, place);
    });
}

// Between CSR, the rows of COO, and dense arrays.
#include "cuda/kernels/csr.cuh"
#include "cuda/kernels/selection.cuh"

namespace pgl {
namespace {

template <typename Index>
__global__ void count_rows_kernel(pgl_indices pointers, Csr<Index> a) {
    for (int64_t row = thread_index(); row <= a.rows; row += thread_count()) {
        pgl_store_index(pointers, row, first_failure(int64_t{0}, a.nnz, [&](int64_t at) {
                            return a.row_indices[at] < row;
                        }));
    }
}

template <typename Index>
__global__ void expand_rows_kernel(pgl_indices rows, int64_t nnz, RowFinder<Index> row_of,
                                   int64_t shift) {
    for (int64_t entry = thread_index(); entry < nnz; entry += thread_count()) {
        pgl_store_index(rows, entry, row_of(entry) + shift);
    }
}

template <typename Index, typename T>
__global__ void render_kernel(Matrix<T> to, Csr<Index, T> a, RowFinder<Index> row_of,
                              pgl_rendering what, int64_t diagonal) {
    for (int64_t entry = thread_index(); entry < a.nnz; entry += thread_count()) {
        const pgl_cell cell = pgl_cell_of(what, diagonal, row_of(entry), a.indices[entry], a.rows,
                                          a.cols, to.rows, to.cols);
        if (cell.row >= 0) {
            to.set(0, cell.row, cell.col, what == PGL_PICTURE ? make<T>(1.0F) : a.values[entry]);
        }
    }
}

template <typename T>
struct IsNonzero {
    const T *values;

    __device__ bool operator()(int64_t entry) const {
        return real(values[entry]) != 0 || imag(values[entry]) != 0;
    }
};

template <typename Index, typename T>
__global__ void keep_kernel(Output<T> to, Csr<Index, T> a, Selection kept) {
    for (int64_t row = thread_index(); row <= a.rows; row += thread_count()) {
        pgl_store_index(to.pointers, row, kept.before(a.pointers ? a.pointers[row] : row * a.cols));
    }
    for (int64_t entry = thread_index(); entry < a.nnz; entry += thread_count()) {
        if (kept.has(entry)) {
            int64_t row = entry;
            to.store(kept.before(entry),
                     a.pointers ? a.indices[entry] : take_remainder(row, a.cols), a.values[entry]);
        }
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_count_rows(pgl_call *call, pgl_indices pointers, const pgl_csr *a) {
    return with_index_type(a->index_type, [&](auto index) {
        using Index = decltype(index);
        return launch(call, count_rows_kernel<Index>, strided_grid(call, int64_t{a->rows} + 1),
                      pointers, Csr<Index>(*a));
    });
}

pgl_status pgl_cuda_expand_rows(pgl_call *call, pgl_indices rows, const pgl_csr *a, int64_t shift) {
    return with_index_type(a->index_type, [&](auto index) {
        using Index = decltype(index);
        RowFinder<Index> row_of{};
        PGL_TRY(new_row_finder(call, Csr<Index>(*a), row_of));
        return launch(call, expand_rows_kernel<Index>, strided_grid(call, a->nnz), rows, a->nnz,
                      row_of, shift);
    });
}

pgl_status pgl_cuda_csr_render(pgl_call *call, pgl_matrix to, const pgl_csr *a, pgl_rendering what,
                               int64_t diagonal) {
    return with_csr_types(*a, [&](auto index, auto zero) {
        using Index = decltype(index);
        using T = decltype(zero);
        const Csr<Index, T> from(*a);
        RowFinder<Index> row_of{};
        PGL_TRY(new_row_finder(call, from, row_of));
        return launch(call, render_kernel<Index, T>, strided_grid(call, a->nnz), Matrix<T>(to),
                      from, row_of, what, diagonal);
    });
}

pgl_status pgl_cuda_csr_drop_zeros(pgl_call *call, pgl_csr *to, const pgl_csr *from,
                                   pgl_placer place) {
    return with_csr_types(*from, [&](auto index, auto zero) {
        using Index = decltype(index);
        using T = decltype(zero);
        const Csr<Index, T> a(*from);
        Selection kept{};
        PGL_TRY(select(call, a.nnz, IsNonzero<T>{a.values}, kept, to->nnz));
        PGL_TRY(place(call, to));
        return launch(call, keep_kernel<Index, T>, strided_grid(call, pgl_max(a.nnz, a.rows) + 1),
                      Output<T>(*to), a, kept);
    });
}

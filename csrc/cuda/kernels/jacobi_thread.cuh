// The SVD of a matrix of up to four rows in the registers of one thread.
//
// The matrix is padded with zero columns to a square. Those are never rotated, and sort last.
#pragma once

#include "cuda/kernels/jacobi_plan.cuh"
#include "cuda/kernels/jacobi_rules.cuh"
#include "cuda/kernels/pack.cuh"
#include "cuda/kernels/pivot.cuh"

namespace pgl::jacobi::by_thread {

constexpr int threads = 128;

template <typename T, int Size>
struct Factors {
    using R = Real<T>;
    Vector<T, Size> u[Size], v[Size]; // By columns.
    R squares[Size];

    __device__ Scale<R> load(const Matrix<T> &a, int64_t item) {
        R largest = 0;
#pragma unroll
        for (int col = 0; col < Size; col++) {
#pragma unroll
            for (int row = 0; row < Size; row++) {
                const bool inside = item < a.count && col < a.cols;
                u[col].items[row] = inside ? a.get(item, row, col) : T{};
                v[col].items[row] = make<T>(row == col ? 1.0F : 0.0F);
            }
            largest = fmax(largest, largest_part(u[col]));
        }
        const Scale<R> scale(largest);
#pragma unroll
        for (Vector<T, Size> &column : u) {
            column = scale.finite ? scale.applied(column) : Vector<T, Size>{};
        }
        return scale;
    }

    __device__ static void rotate(Vector<T, Size> &x, Vector<T, Size> &y,
                                  const Rotation<T> &rotation) {
        const Vector<T, Size> first = rotation.first(x, y);
        y = rotation.second(x, y);
        x = first;
    }

    // Says whether the matrix converged.
    template <bool Vectors>
    __device__ bool orthogonalise() {
        bool busy = Size > 1;
#pragma unroll 1
        for (int number = 1; number <= most_sweeps && busy; number++) {
            const Thresholds<R> thresholds(number, Size, true);
            busy = false;
#pragma unroll
            for (int p = 0; p < Size; p++) {
#pragma unroll
                for (int q = p + 1; q < Size; q++) {
                    const Rotation<T> rotation =
                        find_rotation(add_squares(u[p], R{0}), add_squares(u[q], R{0}),
                                      dot(u[p], u[q]), false, thresholds);
                    rotate(u[p], u[q], rotation);
                    if constexpr (Vectors) {
                        rotate(v[p], v[q], rotation);
                    }
                    busy |= rotation.significant;
                }
            }
        }
        return !busy;
    }

    template <typename Value>
    __device__ static void swap_if(bool wanted, Value &a, Value &b) {
        const Value first = wanted ? b : a;
        b = wanted ? a : b;
        a = first;
    }

    // A bubble sort, which is stable.
    __device__ void sort() {
#pragma unroll
        for (int col = 0; col < Size; col++) {
            squares[col] = add_squares(u[col], R{0});
        }
#pragma unroll
        for (int end = Size - 1; end > 0; end--) {
#pragma unroll
            for (int col = 0; col < end; col++) {
                const bool wanted = squares[col] < squares[col + 1];
                swap_if(wanted, squares[col], squares[col + 1]);
                swap_if(wanted, u[col], u[col + 1]);
                swap_if(wanted, v[col], v[col + 1]);
            }
        }
    }

    // The unit vector that the first columns of u cover least, made orthogonal to them.
    __device__ Vector<T, Size> complement(int known) const {
        Vector<T, Size> x{};
        R least = INFINITY;
#pragma unroll
        for (int row = 0; row < Size; row++) {
            R weight = 0;
#pragma unroll
            for (int col = 0; col < Size; col++) {
                weight += col < known ? abs2(u[col].items[row]) : 0;
            }
            if (weight < least) {
                least = weight;
                x = {};
                x.items[row] = make<T>(1.0F);
            }
        }
#pragma unroll 1
        for (int pass = 0; pass < 2; pass++) {
#pragma unroll
            for (int col = 0; col < Size; col++) {
                if (col < known) {
                    x = multiply_add(dot(u[col], x) * R{-1}, u[col], x);
                }
            }
        }
        return x * inverse_root(add_squares(x, R{0}));
    }

    __device__ void normalise(int wanted_cols) {
#pragma unroll
        for (int col = 0; col < Size; col++) {
            const bool missing = squares[col] < negligible_square<T> && col < wanted_cols;
            u[col] = missing ? complement(col) : u[col] * inverse_root(squares[col]);
        }
    }

    __device__ static void orient(Vector<T, Size> &lead, Vector<T, Size> &follower) {
        Pivot<T> pivot;
#pragma unroll
        for (int row = 0; row < Size; row++) {
            pivot.offer_next(lead.items[row], row);
        }
        const T phase = pivot.phase();
        const T turned = pivot.turned();
        follower = follower * phase;
#pragma unroll
        for (int row = 0; row < Size; row++) {
            lead.items[row] = is_complex<T> && row == pivot.row ? turned : lead.items[row] * phase;
        }
    }
};

__device__ inline bool is_packed(const pgl_matrix &a) {
    const bool by_cols = a.row_stride == 1 && a.col_stride == a.rows;
    return (pgl_has_packed_rows(a) || by_cols) && a.step == int64_t{a.rows} * a.cols;
}

// A packed stack goes through shared memory, since scattered stores would take longer than the SVD.
template <typename T, int Size>
__device__ void store(const pgl_matrix &a, const Vector<T, Size> (&columns)[Size], bool valid) {
    __shared__ T staged[threads * Size * Size];
    const int size = a.rows * a.cols;
    const int64_t first = int64_t{blockIdx.x} * threads;
    const auto present = static_cast<int>(lesser(int64_t{threads}, a.count - first));
    const bool packed = is_packed(a);
    const Matrix<T> target(a);
    auto for_entries = [&](auto body) {
#pragma unroll
        for (int col = 0; col < Size; col++) {
#pragma unroll
            for (int row = 0; row < Size; row++) {
                if (row < a.rows && col < a.cols) {
                    body(row, col,
                         valid ? conj_if(a.conj, columns[col].items[row]) : make<T>(NAN, NAN));
                }
            }
        }
    };
    if (!packed) {
        if (thread_in_block() < present) {
            for_entries([&](int row, int col, T value) {
                *target.address(thread_index(), row, col) = value;
            });
        }
        return;
    }
    const auto row_stride = static_cast<int>(a.row_stride);
    const auto col_stride = static_cast<int>(a.col_stride);
    for_entries([&](int row, int col, T value) {
        staged[(thread_in_block() * size) + (row * row_stride) + (col * col_stride)] = value;
    });
    __syncthreads();
    T *const start = target.address(first, 0, 0);
#pragma unroll
    for (int i = 0; i < Size * Size; i++) {
        const int index = (i * threads) + thread_in_block();
        if (index < present * size) {
            start[index] = staged[index];
        }
    }
    __syncthreads();
}

// Launches choose(T, size) on the stack `a`, with the size as a std::integral_constant.
template <int Size = 1, typename Argument, typename Choose>
pgl_status launch_sized(pgl_call *call, const pgl_matrix &a, const Argument &argument,
                        Choose choose) {
    if constexpr (Size < most_thread_rows) {
        if (a.rows > Size) {
            return launch_sized<Size + 1>(call, a, argument, choose);
        }
    }
    return with_type(a.dtype, [&](auto zero) {
        return launch(call, choose(zero, std::integral_constant<int, Size>{}),
                      {pgl_ceil_div(a.count, threads), threads}, argument);
    });
}

} // namespace pgl::jacobi::by_thread

// The reduction of a matrix that fits in the registers of one block, which needs no exchange.
//
// Indices count from the end, and a step multiplies by the column as it is, as in eigh_team.cuh. A
// lane has every 32nd row and a warp every 16th column, so all stay busy as the matrix shrinks.
// Between the passes over the matrix, a thread has one entry of each vector.
#include "cuda/kernels/eigh_team.cuh"

namespace pgl::reduction {
namespace {

template <typename T>
constexpr int most_row_slots = is_complex<T> ? 3 : 5;

template <typename T, int Size>
struct Exchanged {
    T u[Size], w[Size]; // Of the update that is still to be made.
    T x[Size];          // Column m, beyond the entry next to the diagonal.
    T next[Size];       // Column m - 1.
    T products[most_warps][Size];
    Pack<double, 2> sums[Size / warp_size]; // Of x^H x and x^H a x.
    T tops[2]; // The entries next to the diagonal of this column and the next.
    T last_product;
};

template <typename T, int Slots>
struct Held {
    static constexpr int size = Slots * warp_size;
    static constexpr int col_slots = size / most_warps;

    const pgl_tridiagonal &t;
    Exchanged<T, size> &shared;
    int own = thread_in_block();
    int m = t.n - 1;
    T entries[Slots][col_slots];

    __device__ static int row_at(int slot) {
        return (slot * warp_size) + lane_index();
    }

    __device__ static int col_at(int slot) {
        return (slot * most_warps) + (thread_in_block() / warp_size);
    }

    __device__ T load(const T *a, int row, int col) const {
        const int n = t.n;
        const int at = ((n - 1 - greater(row, col)) * n) + (n - 1 - lesser(row, col));
        return greater(row, col) < n ? conj_if(row > col, a[at]) : T{};
    }

    // With a pass for each term, only one vector at a time needs registers.
    template <int Live>
    __device__ void subtract_outer(const T *left, const T *right) {
        T lefts[Live];
#pragma unroll
        for (int i = 0; i < Live; i++) {
            lefts[i] = left[row_at(i)] * -1.0;
        }
#pragma unroll
        for (int j = 0; j < Live * col_slots / Slots; j++) {
            const T factor = conj(right[col_at(j)]);
#pragma unroll
            for (int i = 0; i < Live; i++) {
                entries[i][j] = multiply_add(lefts[i], factor, entries[i][j]);
            }
        }
    }

    template <int Live>
    __device__ void pass() {
        constexpr int live_cols = Live * col_slots / Slots;
        subtract_outer<Live>(shared.u, shared.w);
        subtract_outer<Live>(shared.w, shared.u);
        T products[Live] = {};
#pragma unroll
        for (int j = 0; j < live_cols; j++) {
            const T factor = shared.x[col_at(j)];
#pragma unroll
            for (int i = 0; i < Live; i++) {
                products[i] = multiply_add(entries[i][j], factor, products[i]);
            }
        }
#pragma unroll
        for (int i = 0; i < Live; i++) {
            shared.products[own / warp_size][row_at(i)] = products[i];
        }
#pragma unroll
        for (int j = live_cols - (col_slots / Slots); j < live_cols; j++) {
#pragma unroll
            for (int i = 0; i < Live && col_at(j) == m - 1; i++) {
                shared.next[row_at(i)] = entries[i][j];
            }
        }
    }

    template <int Count>
    __device__ T sum_of_products(int first = 0) const {
        if constexpr (Count == 1) {
            return shared.products[first][own];
        } else {
            return sum_of_products<Count / 2>(first) +
                   sum_of_products<Count / 2>(first + (Count / 2));
        }
    }

    // Takes this thread's entry of the next column to be reduced.
    __device__ void take_column(T entry, int col) const {
        if (own == col) {
            t.diagonal[(int64_t{blockIdx.x} * t.n) + (t.n - 1 - col)] = real(entry);
        }
        if (own == col - 1) {
            shared.tops[col & 1] = entry;
        }
        shared.x[own] = own < col - 1 ? entry : T{};
    }

    __device__ void write_reflector(const Reflector<T> &reflector, T u) const {
        const int k = t.n - 1 - m;
        const int64_t column = (int64_t{blockIdx.x} * t.reflectors.cols) + k;
        if (own == 0) {
            t.below[(int64_t{blockIdx.x} * t.n) + k] = reflector.beta;
        }
        if (own == 0 && t.taus) {
            reinterpret_cast<T *>(t.taus)[column] = reflector.tau;
        }
        if (own < m && t.taus) {
            reinterpret_cast<T *>(t.reflectors.data)[(column * t.n) + (t.n - 1 - own)] = u;
        }
    }

    // Leaves the sums of each warp, and returns this thread's entry of a x.
    __device__ T sum_up() const {
        const T product = sum_of_products<most_warps>();
        const T x = shared.x[own];
        const Pack<double, 2> terms{{abs2(x), real(conj(x) * product)}};
        const Pack<double, 2> sums = sum_over<warp_size>(terms);
        if (lane_index() == 0) {
            shared.sums[own / warp_size] = sums;
        }
        if (own == m - 1) {
            shared.last_product = product;
        }
        return product;
    }

    // With u = (scale x, 1), the product a u and the number u^H a u follow from those with x.
    template <int Live>
    __device__ void advance(T product) {
        Pack<double, 2> sums = shared.sums[0];
#pragma unroll
        for (int i = 1; i < Live; i++) {
            sums = sums + shared.sums[i];
        }
        const Reflector<T> reflector(shared.tops[m & 1], sums.items[0]);
        const T scaled_last = reflector.scale * shared.last_product;
        const T last = scaled_last + shared.next[m - 1];
        const double dot = (abs2(reflector.scale) * sums.items[1]) + real(scaled_last + last);
        const T share = make<T>(-0.5 * abs2(reflector.tau) * dot);
        const T next = shared.next[own];
        const T u = own == m - 1 ? make<T>(1.0) : shared.x[own] * reflector.scale;
        const T w =
            multiply_add(share, u, reflector.tau * multiply_add(reflector.scale, product, next));
        shared.u[own] = u;
        shared.w[own] = own < m ? w : T{};
        write_reflector(reflector, u);
        take_column(next - w - (u * conj(multiply_add(reflector.tau, last, share))), m - 1);
    }

    // The steps whose column m - 1 ends in row slot `Live` - 1, and then the others.
    template <int Live>
    __device__ void run() {
        const bool has_entry = own < Live * warp_size;
#pragma unroll 1
        for (; m > (Live - 1) * warp_size; m--) {
            __syncthreads();
            pass<Live>();
            __syncthreads();
            const T product = has_entry ? sum_up() : T{};
            __syncthreads();
            if (has_entry) {
                advance<Live>(product);
            }
        }
        if constexpr (Live > 1) {
            run<Live - 1>();
        }
    }
};

template <typename T, int Slots>
__global__ void __launch_bounds__(most_threads, 1)
    registers_kernel(const __grid_constant__ pgl_tridiagonal t, const T *stack) {
    using Matrix = Held<T, Slots>;
    __shared__ Exchanged<T, Matrix::size> shared;
    const T *const a = stack + (int64_t{blockIdx.x} * t.n * t.n);
    Matrix matrix{t, shared};
#pragma unroll
    for (int j = 0; j < Matrix::col_slots; j++) {
#pragma unroll
        for (int i = 0; i < Slots; i++) {
            matrix.entries[i][j] = matrix.load(a, Matrix::row_at(i), Matrix::col_at(j));
        }
    }
    if (const int own = thread_in_block(); own < Matrix::size) {
        shared.u[own] = shared.w[own] = T{};
        matrix.take_column(matrix.load(a, own, t.n - 1), t.n - 1);
    }
    matrix.template run<Slots>();
}

template <typename T, int Slots = 3>
pgl_status launch_sized(pgl_call *call, const pgl_tridiagonal &t, const T *a) {
    if constexpr (Slots < most_row_slots<T>) {
        if (t.n > Slots * warp_size) {
            return launch_sized<T, Slots + 1>(call, t, a);
        }
    }
    return launch(call, registers_kernel<T, Slots>, {t.count, most_threads}, t, a);
}

} // namespace

pgl_status reduce_in_registers(pgl_call *call, const pgl_tridiagonal &t, pgl_matrix a) {
    return with_type(a.dtype, [&](auto zero) {
        using T = Wide<decltype(zero)>;
        const bool fits =
            t.n <= most_row_slots<T> * warp_size && pgl_step_enabled(call, PGL_STEP_WHOLE_CHIP);
        return fits ? launch_sized(call, t, reinterpret_cast<const T *>(a.data)) : PGL_DECLINED;
    });
}

} // namespace pgl::reduction

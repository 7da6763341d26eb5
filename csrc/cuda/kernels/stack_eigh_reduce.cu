// The reduction to tridiagonal form, by one block a matrix.
//
// Each step's rank-2 update is put off until the next step's product, so the trailing matrix is
// read and written once a step. It moves to shared memory as soon as it fits there.
#include "cuda/kernels/stack_eigh.cuh"

namespace pgl::eigh {
namespace {

// A part of a column that is this small is dropped. Its squares might underflow.
constexpr double negligible_square = 1e-60;

// The update a -= v w^H + w v^H that is due, and the reflector that is being applied.
template <typename T>
struct Entry {
    T v, w, u;
};

template <typename T>
struct Shared {
    Entry<T> *entries; // n
    T *partials;       // One for each thread.
    T *warp_sums;      // 2 warp_size, and then the entry below the diagonal.
    T *matrix;

    __device__ explicit Shared(int n)
        : entries(reinterpret_cast<Entry<T> *>(dynamic_shared())),
          partials(reinterpret_cast<T *>(entries + n)), warp_sums(partials + blockDim.x),
          matrix(warp_sums + warp_size + warp_size + 1) {}

    static int64_t bytes_without_matrix(int64_t n, int threads) {
        return ((3 * n) + threads + warp_size + warp_size + 1) * int64_t{sizeof(T)};
    }
};

// The sum over the block, in every thread. `slots` must not be in use from the last sum.
template <typename T>
__device__ T block_sum(T *slots, T value) {
    value = sum_over<warp_size>(value);
    if (lane_index() == 0) {
        slots[thread_in_block() / warp_size] = value;
    }
    __syncthreads();
    return sum_over<warp_size>(
        lane_index() * warp_size < static_cast<int>(blockDim.x) ? slots[lane_index()] : T{});
}

template <typename T>
__device__ T updated(T element, const Entry<T> &row, const Entry<T> &col) {
    return multiply_add(row.v * -1.0, conj(col.w),
                        multiply_add(row.w * -1.0, conj(col.v), element));
}

// Updates the `size` last rows and columns, which start at `corner`, and multiplies them by u.
// Threads lie along rows, in as many slices of the columns as the block has room for.
template <typename T>
__device__ void update_and_multiply(const Shared<T> &shared, T *corner, int pitch, int first,
                                    int size, int slice_threads) {
    const int slices = static_cast<int>(blockDim.x) / slice_threads;
    const int slice = thread_in_block() / slice_threads;
    const int row = thread_in_block() - (slice * slice_threads);
    if (row >= size || slice >= slices) {
        return;
    }
    constexpr int batch = is_complex<T> ? 4 : 8;
    const Entry<T> *entries = shared.entries + first;
    const Entry<T> own = entries[row];
    T sum{};
    for (int start = slice; start < size; start += batch * slices) {
        T elements[batch];
#pragma unroll
        for (int i = 0; i < batch; i++) {
            const int col = start + (i * slices);
            elements[i] = col < size ? corner[(col * pitch) + row] : T{};
        }
#pragma unroll
        for (int i = 0; i < batch; i++) {
            const int col = start + (i * slices);
            if (col < size) {
                const Entry<T> other = entries[col];
                const T element = updated(elements[i], own, other);
                corner[(col * pitch) + row] = element;
                sum = multiply_add(element, other.u, sum);
            }
        }
    }
    shared.partials[thread_in_block()] = sum;
}

// (I - tau u u^H)^H takes (top, rest) to (beta, 0), where u = (1, rest * scale).
template <typename T>
struct Reflector {
    T tau{}, scale{};
    double beta;

    __device__ Reflector(T top, double rest_square) : beta(real(top)) {
        if (rest_square + (imag(top) * imag(top)) > negligible_square) {
            const double square = abs2(top) + rest_square;
            const double inverse_beta = -copysign(inverse_root(square), real(top));
            beta = square * inverse_beta;
            const T step = top - make<T>(beta);
            tau = step * -inverse_beta;
            scale = conj(step) * (1 / abs2(step));
        }
    }
};

// One step, on the matrix whose element (k, k) is at `corner`. A thread looks after one row.
template <typename T>
__device__ void reduce_column(const Shared<T> &shared, const Tridiagonal &t, T *corner, int pitch,
                              int k) {
    const int row = thread_in_block();
    const int64_t place = (int64_t{blockIdx.x} * t.n) + k;
    const bool below = row > k && row < t.n;
    T &top = shared.warp_sums[warp_size + warp_size];
    const T x =
        below || row == k ? updated(corner[row - k], shared.entries[row], shared.entries[k]) : T{};
    if (row == k) {
        t.diagonal[place] = real(x);
    }
    if (k + 1 == t.n) {
        return;
    }
    if (row == k + 1) {
        top = x;
    }
    const double rest_square =
        real(block_sum(shared.warp_sums, make<T>(row > k + 1 ? abs2(x) : 0)));
    const Reflector<T> reflector(top, rest_square);
    const T u = row == k + 1 ? make<T>(1.0) : x * reflector.scale;
    if (below) {
        shared.entries[row].u = u;
    }
    if (row == k) {
        t.below[place] = reflector.beta;
    }
    if (t.reflectors && (below || row == k)) {
        reinterpret_cast<T *>(t.reflectors)[(place * t.n) + row] = below ? u : reflector.tau;
    }
    __syncthreads();

    const int size = t.n - k - 1;
    const int slice_threads = greater((size + warp_size - 1) / warp_size, 1) * warp_size;
    update_and_multiply(shared, corner + pitch + 1, pitch, k + 1, size, slice_threads);
    __syncthreads();
    T product{};
    for (int start = 0; below && start + slice_threads <= static_cast<int>(blockDim.x);
         start += slice_threads) {
        product = product + shared.partials[start + row - k - 1];
    }
    product = product * reflector.tau;
    const T along = block_sum(shared.warp_sums + warp_size, below ? conj(product) * u : T{});
    if (below) {
        shared.entries[row].v = u;
        shared.entries[row].w = multiply_add(reflector.tau * along * -0.5, u, product);
    }
    __syncthreads();
}

template <typename T>
__global__ void __launch_bounds__(2 * most_columns)
    reduce_kernel(Tridiagonal t, T *stack, int resident) {
    const int n = t.n;
    const Shared<T> shared(n);
    T *const a = stack + (int64_t{blockIdx.x} * n * n);
    for (int index = thread_in_block(); index < n * n; index += static_cast<int>(blockDim.x)) {
        const int col = index / n;
        const int row = index - (col * n);
        if (row < col) {
            a[index] = conj(a[(row * n) + col]);
        }
    }
    if (thread_in_block() < n) {
        shared.entries[thread_in_block()] = {};
    }
    __syncthreads();

    const int moved = n - resident;
    for (int k = 0; k < moved; k++) {
        reduce_column(shared, t, &a[(k * n) + k], n, k);
    }
    for (int index = thread_in_block(); index < resident * resident;
         index += static_cast<int>(blockDim.x)) {
        shared.matrix[index] = a[((moved + (index / resident)) * n) + moved + (index % resident)];
    }
    __syncthreads();
    for (int k = 0; k < resident; k++) {
        reduce_column(shared, t, &shared.matrix[(k * resident) + k], resident, moved + k);
    }
}

} // namespace

pgl_status reduce(pgl_call *call, const Tridiagonal &t, pgl_matrix a) {
    return with_type(a.dtype, [&](auto zero) {
        using T = Wide<decltype(zero)>;
        const int threads = t.n <= 160 ? most_columns : 2 * most_columns;
        const int64_t fixed = Shared<T>::bytes_without_matrix(t.n, threads);
        const int64_t room = (pgl_session_of(call)->shared_bytes - fixed) / int64_t{sizeof(T)};
        const int resident = lesser(t.n, static_cast<int>(sqrt(static_cast<double>(room))));
        const Grid grid{t.count, threads, fixed + (int64_t{sizeof(T)} * resident * resident)};
        return launch(call, reduce_kernel<T>, grid, t, reinterpret_cast<T *>(a.data), resident);
    });
}

} // namespace pgl::eigh

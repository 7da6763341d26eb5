// The sign convention on a GPU: groups of lanes find the first largest entry of a unit column.
#pragma once

#include "cuda/kernels/scalar.cuh"

namespace pgl {

template <typename T>
struct Pivot {
    using R = Real<T>;
    T value{};
    R runner_up = 0; // Only kept for complex types.
    int row = INT32_MAX;

    __device__ static R size_of(T entry) {
        if constexpr (is_complex<T>) {
            return abs2(entry);
        } else {
            return fabs(entry);
        }
    }

    // For entries in the order of their rows.
    __device__ void offer_next(T entry, int entry_row) {
        if constexpr (is_complex<T>) {
            runner_up = fmax(runner_up, fmin(size_of(value), size_of(entry)));
        }
        if (size_of(entry) > size_of(value)) {
            value = entry;
            row = entry_row;
        }
    }

    // Partner lanes must break a near tie alike, so both put the two in order and then do the same
    // arithmetic. A choice between whole pivots would move them from registers to local memory.
    __device__ void merge(Pivot other) {
        if (other.row < row) {
            const Pivot own = *this;
            *this = other;
            other = own;
        }
        runner_up = fmax(runner_up, other.runner_up);
        offer_next(other.value, other.row);
    }

    __device__ void merge_over(int lanes) {
#pragma unroll 1
        for (int mask = lanes / 2; mask > 0; mask /= 2) {
            merge({exchange(value, mask), is_complex<T> ? exchange(runner_up, mask) : 0,
                   exchange(row, mask)});
        }
    }

    // The unit factor that makes the pivot real and positive.
    __device__ T phase() const {
        if constexpr (is_complex<T>) {
            return abs2(value) > 0 ? conj(value) * inverse_root(abs2(value)) : make<T>(R{1});
        } else {
            return value < 0 ? -1 : 1;
        }
    }

    // What the pivot becomes.
    __device__ T turned() const {
        if constexpr (is_complex<T>) {
            return make<T>(greater(sqrt(abs2(value)),
                                   sqrt(runner_up) * (1 + (PGL_PIVOT_MARGIN * epsilon<T>))));
        } else {
            return fabs(value);
        }
    }
};

} // namespace pgl

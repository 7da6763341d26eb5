// The sign convention on a GPU: groups of lanes find a column's pivot, and turn its entries.
#pragma once

#include "cuda/kernels/scalar.cuh"

namespace pgl {

template <typename T>
__device__ pgl_pivot with_entry(pgl_pivot pivot, T value, int row) {
    return pgl_better_pivot(pivot, pgl_pivot_at({real(value), imag(value)}, row, is_complex<T>));
}

template <typename T>
__device__ pgl_pivot best_pivot_over(int lanes, pgl_pivot pivot) {
    for (int mask = lanes / 2; mask > 0; mask /= 2) {
        pgl_pivot other = pivot;
        other.value.re = exchange(pivot.value.re, mask);
        other.row = exchange(pivot.row, mask);
        other.size = exchange(pivot.size, mask);
        if constexpr (is_complex<T>) {
            other.value.im = exchange(pivot.value.im, mask);
            other.runner_up = exchange(pivot.runner_up, mask);
        }
        pivot = pgl_better_pivot(pivot, other);
    }
    return pivot;
}

template <typename T>
__device__ Wide<T> phase_of(pgl_pivot pivot) {
    const pgl_number phase = pgl_pivot_phase(pivot, is_complex<T>);
    return make<Wide<T>>(phase.re, phase.im);
}

template <typename T>
__device__ T turned(T value, Wide<T> phase, pgl_pivot pivot, bool is_pivot) {
    if constexpr (is_complex<T>) {
        return is_pivot ? make<T>(pgl_pivot_modulus(pivot, epsilon<T>))
                        : convert<T>(convert<Wide<T>>(value) * phase);
    } else {
        return phase < 0 ? -value : value;
    }
}

} // namespace pgl

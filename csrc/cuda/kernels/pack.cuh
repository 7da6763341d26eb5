// Neighbouring elements that move in one instruction, and arithmetic on all of them.
#pragma once

#include "cuda/kernels/scalar.cuh"

namespace pgl {

template <typename T, int Size, size_t Alignment = sizeof(T) * Size>
struct alignas(Alignment) Pack {
    T items[Size];
};

// For registers only.
template <typename T, int Size>
using Vector = Pack<T, Size, alignof(T)>;

template <typename T, int Size, size_t A>
__device__ Pack<T, Size, A> operator+(Pack<T, Size, A> a, Pack<T, Size, A> b) {
#pragma unroll
    for (int i = 0; i < Size; i++) {
        a.items[i] = a.items[i] + b.items[i];
    }
    return a;
}

template <typename T, int Size, size_t A, typename Factor>
__device__ Pack<T, Size, A> operator*(Pack<T, Size, A> a, Factor factor) {
#pragma unroll
    for (int i = 0; i < Size; i++) {
        a.items[i] = a.items[i] * factor;
    }
    return a;
}

template <typename T, int Size, size_t A>
__device__ Pack<T, Size, A> conj_if(bool wanted, Pack<T, Size, A> a) {
#pragma unroll
    for (int i = 0; i < Size; i++) {
        a.items[i] = conj_if(wanted, a.items[i]);
    }
    return a;
}

// Several sums over lanes in the time of one, through sum_over.
template <typename T, int Size, size_t A>
__device__ Pack<T, Size, A> exchange(Pack<T, Size, A> a, int mask) {
#pragma unroll
    for (int i = 0; i < Size; i++) {
        a.items[i] = exchange(a.items[i], mask);
    }
    return a;
}

// factor x + sum.
template <typename T, int Size, size_t A, typename Factor>
__device__ Pack<T, Size, A> multiply_add(Factor factor, Pack<T, Size, A> x, Pack<T, Size, A> sum) {
#pragma unroll
    for (int i = 0; i < Size; i++) {
        sum.items[i] = multiply_add(factor, x.items[i], sum.items[i]);
    }
    return sum;
}

// x^H y + sum.
template <typename T, int Size, size_t A>
__device__ T dot(Pack<T, Size, A> x, Pack<T, Size, A> y, T sum = T{}) {
#pragma unroll
    for (int i = 0; i < Size; i++) {
        sum = multiply_add(conj(x.items[i]), y.items[i], sum);
    }
    return sum;
}

template <typename T, int Size, size_t A>
__device__ Real<T> add_squares(Pack<T, Size, A> x, Real<T> sum) {
#pragma unroll
    for (int i = 0; i < Size; i++) {
        sum = fma(real(x.items[i]), real(x.items[i]), sum);
        if constexpr (is_complex<T>) {
            sum = fma(x.items[i].im, x.items[i].im, sum);
        }
    }
    return sum;
}

template <typename T, int Size, size_t A>
__device__ Real<T> largest_part(Pack<T, Size, A> x) {
    Real<T> largest = 0;
#pragma unroll
    for (int i = 0; i < Size; i++) {
        largest = fmax(largest, largest_part(x.items[i]));
    }
    return largest;
}

} // namespace pgl

// Numbers that pass between running blocks, without a flag, a fence or a barrier.
//
// The last bit of each double is a tag, which the sender flips each time it uses a place. So a reader
// knows a new number from an old one by looking at it, at the price of one more rounding error. Places
// start as zero, and their first tag is 1. No place may be used again before all have read it.
#pragma once

#include "cuda/kernels/scalar.cuh"

namespace pgl {

__device__ inline void post(double *place, double value, int tag) {
    const long long bits = (__double_as_longlong(value) & ~1LL) | tag;
#ifdef __CUDA_ARCH__
    asm volatile("st.relaxed.gpu.b64 [%0], %1;" ::"l"(place), "l"(bits));
#else
    *place = __longlong_as_double(bits);
#endif
}

__device__ inline void post(Complex<double> *place, Complex<double> value, int tag) {
    post(&place->re, value.re, tag);
    post(&place->im, value.im, tag);
}

__device__ inline double peek(const double *place) {
    double value = 0;
#ifdef __CUDA_ARCH__
    asm volatile("ld.relaxed.gpu.f64 %0, [%1];" : "=d"(value) : "l"(place));
#else
    value = *place;
#endif
    return value;
}

__device__ inline Complex<double> peek(const Complex<double> *place) {
    Complex<double> value{};
#ifdef __CUDA_ARCH__
    asm volatile("ld.relaxed.gpu.v2.f64 {%0, %1}, [%2];" : "=d"(value.re), "=d"(value.im) : "l"(place));
#else
    value = *place;
#endif
    return value;
}

// Two neighbours, in one instruction if they are real.
template <typename T>
__device__ void peek_pair(const T *place, T &first, T &second) {
    if constexpr (is_complex<T>) {
        first = peek(place);
        second = peek(place + 1);
    } else {
        const Complex<double> both = peek(reinterpret_cast<const Complex<double> *>(place));
        first = both.re;
        second = both.im;
    }
}

template <typename T>
__device__ bool has_tag(T value, int tag) {
    const bool in_real = (__double_as_longlong(real(value)) & 1) == tag;
    return is_complex<T> ? in_real && (__double_as_longlong(imag(value)) & 1) == tag : in_real;
}

} // namespace pgl

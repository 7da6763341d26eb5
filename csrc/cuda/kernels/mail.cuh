// Numbers that pass between running blocks, without a flag, a fence or a barrier.
//
// The last bit of each double is a tag, which the sender flips each time it uses a place. So a
// reader knows a new number from an old one by looking at it, at the price of one more rounding
// error. Places start as zero, and their first tag is 1. No place may be used again before all have
// read it.
#pragma once

#include "cuda/kernels/scalar.cuh"

namespace pgl {

__device__ inline double with_tag(double value, int tag) {
    return __longlong_as_double((__double_as_longlong(value) & ~1LL) | static_cast<unsigned>(tag));
}

__device__ inline void post(double *place, double value, int tag) {
    value = with_tag(value, tag);
#ifdef __CUDA_ARCH__
    asm volatile("st.relaxed.gpu.f64 [%0], %1;" ::"l"(place), "d"(value));
#else
    *place = value;
#endif
}

__device__ inline void post(Complex<double> *place, Complex<double> value, int tag) {
    value = {with_tag(value.re, tag), with_tag(value.im, tag)};
#ifdef __CUDA_ARCH__
    asm volatile("st.relaxed.gpu.v2.f64 [%0], {%1, %2};" ::"l"(place), "d"(value.re),
                 "d"(value.im));
#else
    *place = value;
#endif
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
    asm volatile("ld.relaxed.gpu.v2.f64 {%0, %1}, [%2];"
                 : "=d"(value.re), "=d"(value.im)
                 : "l"(place));
#else
    value = *place;
#endif
    return value;
}

// These two move neighbours, in one instruction if they are real.
template <typename T>
__device__ void post_pair(T *place, T first, T second, int tag) {
    if constexpr (is_complex<T>) {
        post(place, first, tag);
        post(place + 1, second, tag);
    } else {
        post(reinterpret_cast<Complex<double> *>(place), {first, second}, tag);
    }
}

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
    const auto wrong = static_cast<int>(__double_as_longlong(real(value))) ^ tag;
    const auto wrong_imag = static_cast<int>(__double_as_longlong(imag(value))) ^ tag;
    return ((is_complex<T> ? wrong | wrong_imag : wrong) & 1) == 0;
}

} // namespace pgl

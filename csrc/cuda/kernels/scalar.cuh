// The four scalar types under one set of names, and typed views of descriptors.
#pragma once

#include <type_traits>

#include "cuda/kernels/launch.cuh"

namespace pgl {

// Without the NaN recovery that makes the standard type's product slow.
template <typename R>
struct alignas(2 * sizeof(R)) Complex {
    R re, im;
};

template <typename T>
struct Traits {
    using Real = T;
    using Wide = double;
};

template <typename R>
struct Traits<Complex<R>> {
    using Real = R;
    using Wide = Complex<double>;
};

template <typename T>
using Real = typename Traits<T>::Real;

template <typename T>
using Wide = typename Traits<T>::Wide;

template <typename T>
constexpr bool is_complex = !std::is_same_v<T, Real<T>>;

template <typename T>
constexpr Real<T> epsilon = sizeof(Real<T>) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;

template <typename T>
__device__ Real<T> real(T a) {
    if constexpr (is_complex<T>) {
        return a.re;
    } else {
        return a;
    }
}

template <typename T>
__device__ Real<T> imag(T a) {
    if constexpr (is_complex<T>) {
        return a.im;
    } else {
        return 0;
    }
}

// A real type drops `im`.
template <typename T, typename R>
__device__ T make(R re, R im = 0) {
    if constexpr (is_complex<T>) {
        return {static_cast<Real<T>>(re), static_cast<Real<T>>(im)};
    } else {
        return static_cast<T>(re);
    }
}

template <typename To, typename From>
__device__ To convert(From a) {
    return make<To>(real(a), imag(a));
}

template <typename T>
__device__ T conj(T a) {
    return make<T>(real(a), -imag(a));
}

template <typename T>
__device__ T conj_if(bool wanted, T a) {
    return make<T>(real(a), wanted ? -imag(a) : imag(a));
}

template <typename T>
__device__ Real<T> abs2(T a) {
    if constexpr (is_complex<T>) {
        return (a.re * a.re) + (a.im * a.im);
    } else {
        return a * a;
    }
}

// The larger of the real and imaginary parts in size; infinity for NaN.
template <typename T>
__device__ Real<T> largest_part(T a) {
    // fmin returns the argument that is not NaN.
    const Real<T> size = fmin(fabs(real(a)), Real<T>{INFINITY});
    return is_complex<T> ? fmax(size, fmin(fabs(imag(a)), Real<T>{INFINITY})) : size;
}

template <typename R>
__device__ Complex<R> operator+(Complex<R> a, Complex<R> b) {
    return {a.re + b.re, a.im + b.im};
}

template <typename R>
__device__ Complex<R> operator-(Complex<R> a, Complex<R> b) {
    return {a.re - b.re, a.im - b.im};
}

template <typename R>
__device__ Complex<R> operator*(Complex<R> a, Complex<R> b) {
    return {(a.re * b.re) - (a.im * b.im), (a.re * b.im) + (a.im * b.re)};
}

template <typename R>
__device__ Complex<R> operator*(Complex<R> a, R b) {
    return {a.re * b, a.im * b};
}

// a b + c, in fused operations only.
template <typename T>
__device__ T multiply_add(T a, T b, T c) {
    if constexpr (is_complex<T>) {
        return {fma(a.re, b.re, fma(-a.im, b.im, c.re)), fma(a.re, b.im, fma(a.im, b.re, c.im))};
    } else {
        return fma(a, b, c);
    }
}

// The hardware's own estimates, good to about 20 bits, for normal numbers.
template <typename R>
__device__ R rough_rsqrt(R x) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<R, float>) {
        asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    } else {
        asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(x));
    }
    return x;
#else
    return 1 / sqrt(x);
#endif
}

template <typename R>
__device__ R rough_inverse(R x) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<R, float>) {
        asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    } else {
        asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(x));
    }
    return x;
#else
    return 1 / x;
#endif
}

// 1 / sqrt(x) for a normal x, to an ulp, without the branches for other numbers.
template <typename R>
__device__ R inverse_root(R x) {
    const R guess = rough_rsqrt(x);
    const R missing = fma(-x * guess, guess, R{1});
    return fma(guess * missing, fma(R{0.375}, missing, R{0.5}), guess);
}

// 1 / x, likewise.
__device__ inline double inverse_of(double x) {
    const double guess = rough_inverse(x);
    const double missing = fma(-x, guess, 1.0);
    return fma(guess, fma(missing, missing, missing), guess);
}

// For an exponent in the normal range.
template <typename R>
__device__ R power_of_two(int exponent) {
    if constexpr (std::is_same_v<R, float>) {
        return __int_as_float((exponent + 127) << 23);
    } else {
        return __longlong_as_double(static_cast<long long>(exponent + 1023) << 52);
    }
}

// The value that lane ^ mask holds. Every lane of the warp must call this.
template <typename T>
__device__ T exchange(T value, int mask) {
    if constexpr (is_complex<T>) {
        return {exchange(value.re, mask), exchange(value.im, mask)};
    } else {
        return __shfl_xor_sync(all_lanes, value, mask);
    }
}

template <typename T>
__device__ T value_of_lane(T value, int lane) {
    if constexpr (is_complex<T>) {
        return {value_of_lane(value.re, lane), value_of_lane(value.im, lane)};
    } else {
        return __shfl_sync(all_lanes, value, lane);
    }
}

// The sum over each aligned group of `lanes` lanes, with the same bits in all of them.
template <typename T>
__device__ T sum_over(int lanes, T value) {
#pragma unroll 1
    for (int mask = lanes / 2; mask > 0; mask /= 2) {
        value = value + exchange(value, mask);
    }
    return value;
}

template <int Lanes, typename T>
__device__ T sum_over(T value) {
#pragma unroll
    for (int mask = Lanes / 2; mask > 0; mask /= 2) {
        value = value + exchange(value, mask);
    }
    return value;
}

template <typename T>
__device__ T max_over(int lanes, T value) {
#pragma unroll 1
    for (int mask = lanes / 2; mask > 0; mask /= 2) {
        value = greater(value, exchange(value, mask));
    }
    return value;
}

template <typename T>
struct Matrix : pgl_matrix {
    __host__ __device__ explicit Matrix(const pgl_matrix &a) : pgl_matrix(a) {}

    __device__ T *address(int64_t item, int64_t row, int64_t col) const {
        return reinterpret_cast<T *>(data) + (item * step) + (row * row_stride) +
               (col * col_stride);
    }

    __device__ T get(int64_t item, int64_t row, int64_t col) const {
        return conj_if(conj, *address(item, row, col));
    }

    __device__ void set(int64_t item, int64_t row, int64_t col, T value) const {
        *address(item, row, col) = conj_if(conj, value);
    }
};

// Calls `function` with a value of the C++ type that goes with `dtype`.
template <typename Function>
auto with_type(pgl_dtype dtype, Function function) {
    switch (dtype) {
    case PGL_F32:
        return function(float{});
    case PGL_F64:
        return function(double{});
    case PGL_C64:
        return function(Complex<float>{});
    default:
        return function(Complex<double>{});
    }
}

template <typename Function>
auto with_index_type(pgl_dtype type, Function function) {
    return type == PGL_I32 ? function(int32_t{}) : function(int64_t{});
}

} // namespace pgl

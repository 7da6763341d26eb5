// What the two Jacobi kernels share: scaling, the rotation of a pair of columns, when to stop, and
// how a bad matrix is reported.
#pragma once

#include "cuda/kernels/scalar.cuh"

namespace pgl::jacobi {

// The largest entry is scaled to 2^16: fourth powers of norms then stay in range in float32, from
// the whole matrix down to the negligible columns.
constexpr int scaled_exponent = 16;

template <typename T>
constexpr Real<T> negligible_square = Real<T>{0x1p32} * epsilon<T> * epsilon<T> * epsilon<T>;

// A power of two. It is applied in two halves, since the whole may be out of range.
template <typename R>
struct Scale {
    int exponent = 0;
    bool finite;

    __device__ explicit Scale(R largest) : finite(isfinite(largest)) {
        if (largest > 0 && finite) {
            exponent = scaled_exponent - ilogb(largest);
        }
    }

    template <typename Value>
    __device__ Value applied(Value value) const {
        const int half = exponent / 2;
        return value * power_of_two<R>(half) * power_of_two<R>(exponent - half);
    }

    __device__ R undone(R value) const {
        const int half = exponent / 2;
        return value * power_of_two<R>(-half) * power_of_two<R>(half - exponent);
    }
};

// A guard, not a count: sweeps end when the matrix has converged, after about ten.
constexpr int most_sweeps = 100;

// A matrix has converged after a sweep without a significant rotation. What the others leave behind
// is of second order, or is the error of their angle.
template <typename R>
struct Thresholds {
    R rotate;      // Of the squared cosine between two columns.
    R significant; // Of that, and of the squared tangent of the rotation.

    // A matrix that is not `busy` is left as it is, so that its neighbours do not change its bits.
    __device__ Thresholds(int sweep, int cols, bool busy)
        : rotate(2), significant(sizeof(R) == sizeof(float)
                                     ? 16 * epsilon<R> * rough_inverse(static_cast<R>(cols))
                                     : R{1e-19}) {
        // Late on, what is left can only be rounding error in the dot products.
        const R tolerance = (sweep < most_sweeps / 2 ? 3 : 10) * epsilon<R>;
        rotate = busy ? tolerance * tolerance : rotate;
    }
};

// first = c x - conj(s) y and second = s x + c y.
template <typename T>
struct Rotation {
    Real<T> c;
    T s;
    Real<T> second_square;
    bool significant;

    template <typename Value>
    __device__ Value first(Value x, Value y) const {
        return multiply_add(make<T>(-real(s), imag(s)), y, x * c);
    }

    template <typename Value>
    __device__ Value second(Value x, Value y) const {
        return multiply_add(s, x, y * c);
    }
};

// The small rotation that makes x and y orthogonal; with `swap`, a quarter turn more.
//
// The angle need only be good to 20 bits, since what it leaves is found again. But c^2 + |s|^2 must
// be 1 without bias, as the errors of a thousand rotations add up.
template <typename T>
__device__ Rotation<T> find_rotation(Real<T> xx, Real<T> yy, T xy, bool swap,
                                     Thresholds<Real<T>> thresholds) {
    using R = Real<T>;
    const R overlap = abs2(xy);
    const R squares = xx * yy;
    const bool needed =
        overlap > thresholds.rotate * squares && fmin(xx, yy) >= negligible_square<T>;
    const R gap = (yy - xx) / 2;
    const R radius_squared = (gap * gap) + overlap;
    const R inverse = rough_inverse(fma(radius_squared, rough_rsqrt(radius_squared), fabs(gap)));
    const R step = needed ? copysign(inverse, gap) : 0;
    const T tangent = xy * step;
    const R shift = overlap * step;

    R c = rough_rsqrt(fma(shift, step, R{1}));
    T s = tangent * c;
    if constexpr (is_complex<T>) {
        const R inverse_modulus = rough_rsqrt(overlap);
        const T phase = needed ? xy * inverse_modulus : make<T>(R{1});
        const R sine = needed ? shift * inverse_modulus * c : 0;
        s = swap ? phase * -c : s;
        c = swap ? sine : c;
    } else {
        const R sine = s;
        s = swap ? -c : s;
        c = swap ? sine : c;
    }
    R missing = fma(-real(s), real(s), fma(-c, c, R{1}));
    if constexpr (is_complex<T>) {
        missing = fma(-s.im, s.im, missing);
    }
    const R growth =
        missing * (sizeof(R) == sizeof(float) ? R{0.5} : R{0.5} + (R{0.375} * missing));

    // The updated norm is only as good as the angle, so it may not fall further than that.
    const R square = swap ? fmax(xx - shift, R{1e-6} * xx) : fmax(yy + shift, R{1e-6} * yy);
    const bool large =
        overlap > thresholds.significant * squares || shift * step > thresholds.significant;
    return {fma(c, growth, c), (s * growth) + s, square, needed && large};
}

// Lowers the optional word to PGL_FAULT_KINDS * item + pgl_fault, if the largest value is bad.
template <typename R>
__device__ void report(unsigned long long *first_fault, int64_t item, R largest, bool finite) {
    if (first_fault == nullptr || isfinite(largest)) {
        return;
    }
    const pgl_fault failure = finite ? PGL_FAULT_NO_CONVERGENCE : PGL_FAULT_NOT_FINITE;
    const unsigned long long fault =
        (item * PGL_FAULT_KINDS) + (isnan(largest) ? failure : PGL_FAULT_OVERFLOW);
    // The word is on the host, where a million atomics would take seconds.
    if (fault < *static_cast<volatile unsigned long long *>(first_fault)) {
        atomicMin(first_fault, fault);
    }
}

} // namespace pgl::jacobi

// The polar factors of a square matrix of up to four rows, and their gradient, a thread to each.
#include "cuda/kernels/jacobi_thread.cuh"

namespace pgl::jacobi {
namespace {

using namespace by_thread;

// By cofactors: of the columns from `Col` on and the rows that have a bit in `Rows`, with only the
// terms from `Row` on.
template <int Size, int Col = 0, unsigned Rows = (1U << Size) - 1, int Row = 0, typename R>
__device__ R determinant(const Vector<R, Size> (&columns)[Size]) {
    if constexpr (Col == Size || Row == Size) {
        return Col == Size ? 1 : 0;
    } else if constexpr ((Rows >> Row & 1) == 0) {
        return determinant<Size, Col, Rows, Row + 1>(columns);
    } else {
        return (columns[Col].items[Row] * determinant<Size, Col + 1, Rows ^ (1U << Row)>(columns)) -
               determinant<Size, Col, Rows, Row + 1>(columns);
    }
}

// What the last value and its left vector are multiplied by.
template <typename T, int Size>
__device__ Real<T> last_sign_of(const Factors<T, Size> &factors, pgl_polar_form form) {
    if constexpr (is_complex<T>) {
        return 1;
    } else {
        return form.proper && determinant(factors.u) * determinant(factors.v) < 0 ? -1 : 1;
    }
}

template <typename T, int Size>
__global__ void __launch_bounds__(threads) polar_kernel(const __grid_constant__ Job job) {
    using R = Real<T>;
    Factors<T, Size> factors;
    const Scale<R> scale = factors.load(Matrix<T>(job.svd.a), thread_index());
    const bool valid = factors.template orthogonalise<true>() && scale.finite;
    factors.sort();
    report(job.first_fault, thread_index(), valid ? scale.undone(sqrt(factors.squares[0])) : NAN,
           scale.finite);
    factors.normalise(Size);
    const R last_sign = last_sign_of(factors, job.polar);
    Vector<T, Size> q[Size]{};
    Vector<T, Size> p[Size]{};
#pragma unroll
    for (int j = 0; j < Size; j++) {
        const R sign = j == Size - 1 ? last_sign : 1;
        const R value = sign * sqrt(factors.squares[j]);
        const Vector<T, Size> side = job.polar.left ? factors.u[j] : factors.v[j];
#pragma unroll
        for (int col = 0; col < Size; col++) {
            q[col] = multiply_add(conj(factors.v[j].items[col]) * sign, factors.u[j], q[col]);
            p[col] = multiply_add(conj(side.items[col]) * value, side, p[col]);
        }
    }
#pragma unroll
    for (int col = 0; col < Size; col++) {
#pragma unroll
        for (int row = 0; row <= col; row++) {
            const T entry = p[col].items[row];
            p[col].items[row] =
                make<T>(scale.undone(real(entry)), row == col ? 0 : scale.undone(imag(entry)));
            p[row].items[col] = conj_if(row != col, p[col].items[row]);
        }
    }
    store<T, Size>(job.svd.u, q, valid);
    store<T, Size>(job.svd.v, p, valid);
}

// to = left^H g right, by columns. An absent g is zero.
template <typename T, int Size>
__device__ void read_in_bases(Vector<T, Size> (&to)[Size], const Vector<T, Size> (&left)[Size],
                              const pgl_matrix &g, const Vector<T, Size> (&right)[Size]) {
    const bool present = g.data != nullptr && thread_index() < g.count;
#pragma unroll
    for (int k = 0; k < Size; k++) {
        Vector<T, Size> turned{};
#pragma unroll
        for (int row = 0; row < Size; row++) {
            const T entry = present ? Matrix<T>(g).get(thread_index(), row, k) : T{};
#pragma unroll
            for (int i = 0; i < Size; i++) {
                turned.items[i] = multiply_add(conj(left[i].items[row]), entry, turned.items[i]);
            }
        }
#pragma unroll
        for (int col = 0; col < Size; col++) {
            to[col] = multiply_add(right[col].items[k], turned, to[col]);
        }
    }
}

// In the bases of the SVD, let g and h be the gradients of the unitary and the Hermitian factor.
// That of a is h + (w - w^H) / (s_i + s_j), with w = g + s h^H, or on the left g + h^H s.
template <typename T, int Size>
__global__ void __launch_bounds__(threads)
    gradient_kernel(const __grid_constant__ pgl_polar_gradient_job job) {
    using R = Real<T>;
    Factors<T, Size> factors;
    const Scale<R> scale = factors.load(Matrix<T>(job.a), thread_index());
    const bool valid = factors.template orthogonalise<true>() && scale.finite;
    factors.sort();
    factors.normalise(Size);
    const R last_sign = last_sign_of(factors, job.form);
    factors.u[Size - 1] = factors.u[Size - 1] * last_sign;
    R s[Size];
    Vector<T, Size> side[Size];
#pragma unroll
    for (int j = 0; j < Size; j++) {
        s[j] = (j == Size - 1 ? last_sign : 1) * sqrt(factors.squares[j]);
        side[j] = job.form.left ? factors.u[j] : factors.v[j];
    }
    Vector<T, Size> g[Size]{};
    Vector<T, Size> h[Size]{};
    read_in_bases(g, factors.u, job.of_unitary, factors.v);
    read_in_bases(h, side, job.of_hermitian, side);

    const R blur = static_cast<R>(job.tie_width) * s[0];
    Vector<T, Size> gradient[Size]{};
#pragma unroll
    for (int j = 0; j < Size; j++) {
        Vector<T, Size> column{};
#pragma unroll
        for (int i = 0; i < Size; i++) {
            const R inverse = fabs(s[i] + s[j]) > blur ? 1 / (s[i] + s[j]) : 0;
            const R own_share = (job.form.left ? s[i] : s[j]) * inverse;
            const R mirror_share = (job.form.left ? s[j] : s[i]) * inverse;
            const T core = scale.applied((g[j].items[i] - conj(g[i].items[j])) * inverse) +
                           (h[j].items[i] * (1 - own_share)) + (conj(h[i].items[j]) * mirror_share);
            column = multiply_add(core, factors.u[i], column);
        }
#pragma unroll
        for (int col = 0; col < Size; col++) {
            gradient[col] = multiply_add(conj(factors.v[j].items[col]), column, gradient[col]);
        }
    }
    store<T, Size>(job.to, gradient, valid);
}

} // namespace

pgl_status launch_polar(pgl_call *call, const Job &job) {
    return launch_sized(call, job.svd.a, job, [&](auto zero, auto size) {
        return polar_kernel<decltype(zero), decltype(size)::value>;
    });
}

} // namespace pgl::jacobi

using namespace pgl::jacobi;

pgl_status pgl_cuda_polar_gradient(pgl_call *call, const pgl_polar_gradient_job *job) {
    return launch_sized(call, job->a, *job, [&](auto zero, auto size) {
        return gradient_kernel<decltype(zero), decltype(size)::value>;
    });
}

// The polar factors of a square matrix of up to four rows, a thread to each.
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
    R last_sign = 1;
    if constexpr (!is_complex<T>) {
        last_sign =
            job.polar.proper && determinant(factors.u) * determinant(factors.v) < 0 ? -1 : 1;
    }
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

} // namespace

pgl_status launch_polar(pgl_call *call, const Job &job) {
    return launch_sized(call, job, [&](auto zero, auto size) {
        using T = decltype(zero);
        return polar_kernel<T, decltype(size)::value>;
    });
}

} // namespace pgl::jacobi

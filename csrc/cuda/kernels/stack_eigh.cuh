// The eigenpairs of a stack of mid-sized Hermitian matrices, in four launches for the whole stack.
//
// 1. A block reduces each matrix to tridiagonal form with Householder reflectors.
// 2. A warp runs the implicit QR iteration on it, and only records the rotations.
// 3. A thread replays them on each row of the identity, many sweeps in one pass.
// 4. A group of lanes applies the reflectors to each of the resulting columns, in registers.
//
// Step 2 is serial, so one matrix takes longer than cuSOLVER needs for it. But all of a stack's
// matrices wait at once, and the vectors are orthogonal whatever the spectrum.
#pragma once

#include "cuda/kernels/scalar.cuh"

namespace pgl::eigh {

constexpr int most_columns = 512;

// Each array has a run for each matrix. Square ones are column-major.
struct Tridiagonal {
    int n;
    int64_t count;
    double *diagonal, *below;
    // Column k holds u, from row k + 1 on, and row k holds tau, for the reflector I - tau u u^H.
    // Null if no vectors are wanted.
    char *reflectors;
};

// Destroys `a`, of which it reads the lower triangle. Its norm must be near 1, or zero.
pgl_status reduce(pgl_call *call, const Tridiagonal &t, pgl_matrix a);

// Leaves the eigenvalues on the diagonal, in no order, and sets `info` to 1 where they did not
// converge. Sets the optional `vectors` to the real eigenvectors.
pgl_status solve(pgl_call *call, const Tridiagonal &t, double *vectors, int *info);

} // namespace pgl::eigh

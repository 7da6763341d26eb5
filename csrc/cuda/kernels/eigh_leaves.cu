// The smallest parts of divide and conquer, by the implicit QR iteration with Wilkinson's shift.
#include "cuda/kernels/scalar.cuh"

namespace pgl {
namespace {

// Rows of padding have this value, which is above every eigenvalue.
constexpr double padding_value = 1024;

constexpr int most_sweeps = 30 * PGL_LARGEST_LEAF;

struct alignas(16) Givens {
    double c, s;
};

// It rotates columns (first, first + 1), and so on up to `last`.
struct Sweep {
    int first, last;
};

// Chases the bulge down one unreduced block. The loads run a step ahead of the arithmetic.
__device__ void chase(double *d, double *e, Sweep sweep, Givens *record) {
    const double coupling = e[sweep.last - 1];
    const double gap = (d[sweep.last - 1] - d[sweep.last]) / 2;
    const double radius = copysign(sqrt((gap * gap) + (coupling * coupling)), gap);
    const double shift = d[sweep.last] - (coupling * coupling / (gap + radius));

    Givens rotation{1, 1};
    double here = d[sweep.first];
    double lead = here - shift;
    double moved = 0;
    double next_e = e[sweep.first];
    double next_d = d[sweep.first + 1];
#pragma unroll 2
    for (int i = sweep.first; i < sweep.last; i++) {
        const double bulge = rotation.s * next_e;
        const double kept = rotation.c * next_e;
        const double ahead = next_d;
        next_e = e[i + 1];
        next_d = d[lesser(i + 2, sweep.last)];
        const double square = fma(lead, lead, bulge * bulge);
        const double inverse = inverse_root(square);
        const double start = here - moved;
        const double mixed = fma(ahead - start, bulge, 2 * kept * lead) * inverse;
        rotation = {lead * inverse, bulge * inverse};
        moved = rotation.s * mixed;
        lead = fma(rotation.c, mixed, -kept);
        if (i > sweep.first) {
            e[i - 1] = square * inverse;
        }
        d[i] = start + moved;
        here = ahead;
        record[i] = rotation;
    }
    d[sweep.last] = here - moved;
    e[sweep.last - 1] = lead;
}

__device__ void rotate_row(double *row, Sweep sweep, const Givens *rotations) {
    double carried = row[sweep.first];
    for (int i = sweep.first; i < sweep.last; i++) {
        const Givens rotation = rotations[i];
        const double next = row[i + 1];
        row[i] = fma(rotation.s, next, rotation.c * carried);
        carried = fma(rotation.c, next, -rotation.s * carried);
    }
    row[sweep.last] = carried;
}

struct Leaf {
    Givens rotations[PGL_LARGEST_LEAF];
    double d[PGL_LARGEST_LEAF], e[PGL_LARGEST_LEAF];
    double vectors[PGL_LARGEST_LEAF][PGL_LARGEST_LEAF + 1];
};

// A part is torn from its neighbours by taking the entries between them off the diagonal.
__device__ double load_row(Leaf &leaf, const pgl_tridiagonal &t, int padded, int size) {
    const int lane = lane_index();
    int64_t item = (int64_t{blockIdx.x} * size) + lane;
    const int row = take_remainder(item, padded);
    const int64_t at = (item * t.n) + row;
    const double after = row + 1 < t.n ? t.below[at] : 0;
    const double before = lane == 0 && row > 0 && row < t.n ? t.below[at - 1] : 0;
    const double torn = fabs(before) + (lane == size - 1 ? fabs(after) : 0);
    leaf.d[lane] = row < t.n ? t.diagonal[at] - torn : padding_value;
    leaf.e[lane] = after;
    for (int col = 0; col < size; col++) {
        leaf.vectors[lane][col] = col == lane ? 1 : 0;
    }
    return row < t.n ? fabs(leaf.d[lane]) + fabs(after) : 0;
}

// One lane chases the bulge, and then each lane rotates a row of the vectors.
__global__ void __launch_bounds__(warp_size)
    leaf_kernel(pgl_tridiagonal t, pgl_parts parts, int *failed) {
    __shared__ Leaf leaf;
    const int size = parts.vectors.cols;
    const int lane = lane_index();
    const double norm =
        max_over(warp_size, lane < size ? load_row(leaf, t, parts.padded, size) : 0);
    const double tolerance = fmax(norm * (DBL_EPSILON / 2), 0x1p-80);
    __syncwarp();
    for (int sweeps = 0;; sweeps++) {
        const unsigned coupled =
            __ballot_sync(all_lanes, lane < size - 1 && fabs(leaf.e[lane]) > tolerance);
        if (coupled == 0) {
            break;
        }
        if (sweeps == most_sweeps) {
            *failed = 1;
            break;
        }
        const int last = warp_size - __clz(static_cast<int>(coupled));
        const Sweep sweep{warp_size - __clz(static_cast<int>(~coupled & ((1U << last) - 1))), last};
        __syncwarp();
        if (lane == 0) {
            chase(leaf.d, leaf.e, sweep, leaf.rotations);
        }
        __syncwarp();
        if (lane < size) {
            rotate_row(leaf.vectors[lane], sweep, leaf.rotations);
        }
    }
    __syncwarp();
    if (lane < size) {
        parts.values[(int64_t{blockIdx.x} * size) + lane] = leaf.d[lane];
        for (int row = 0; row < size; row++) {
            Matrix<double>(parts.vectors).set(blockIdx.x, row, lane, leaf.vectors[row][lane]);
        }
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_solve_leaves(pgl_call *call, const pgl_tridiagonal *t, const pgl_parts *parts,
                                 int *failed) {
    return launch(call, leaf_kernel, {parts->vectors.count, warp_size}, *t, *parts, failed);
}

// The eigenpairs of tridiagonal matrices, by the implicit QR iteration with Wilkinson's shift.
#include "cuda/kernels/stack_eigh.cuh"

namespace pgl::eigh {
namespace {

struct alignas(16) Givens {
    double c, s;
};

// A sweep rotates columns (first, first + 1), and so on up to `last`. The list ends with an empty one.
struct alignas(8) Sweep {
    int first, last;
};

// An eigenvalue takes under two sweeps on average, of half the matrix. This is over twice that.
struct Record {
    Givens *rotations;
    Sweep *sweeps;

    __host__ __device__ static int most_sweeps(int n) {
        return (5 * n) + 30;
    }

    __host__ __device__ static int most_rotations(int n) {
        return 2 * n * (n + 8);
    }

    __device__ Record of(int64_t item, int n) const {
        return {rotations + (item * (most_rotations(n) + warp_size)), sweeps + (item * (most_sweeps(n) + 2))};
    }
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
        if (record) {
            record[i - sweep.first] = rotation;
        }
    }
    d[sweep.last] = here - moved;
    e[sweep.last - 1] = lead;
}

// The first row of the unreduced block that ends at `last`.
__device__ int start_of_block(const double *e, int last, double tolerance) {
    for (int end = last;; end -= warp_size) {
        const int above = end - 1 - lane_index();
        const unsigned splits = __ballot_sync(all_lanes, above < 0 || fabs(e[above]) <= tolerance);
        if (splits != 0) {
            return end + 1 - __ffs(static_cast<int>(splits));
        }
    }
}

__global__ void __launch_bounds__(warp_size) iterate_kernel(Tridiagonal t, Record all, int *info) {
    const int n = t.n;
    const int64_t item = blockIdx.x;
    const Record record = all.rotations ? all.of(item, n) : all;
    auto *d = reinterpret_cast<double *>(dynamic_shared());
    double *e = d + n;
    double norm = 0;
    for (int i = lane_index(); i < n; i += warp_size) {
        d[i] = t.diagonal[(item * n) + i];
        e[i] = i + 1 < n ? t.below[(item * n) + i] : 0;
        norm = fmax(norm, fabs(d[i]) + fabs(e[i]));
    }
    // Relative to the whole matrix, as the errors of the reduction are.
    const double tolerance = max_over(warp_size, norm) * (DBL_EPSILON / 2);
    __syncwarp();

    int last = n - 1;
    int sweeps = 0;
    int rotations = 0;
    while (last > 0 && sweeps < Record::most_sweeps(n) && rotations + last <= Record::most_rotations(n)) {
        const Sweep sweep{start_of_block(e, last, tolerance), last};
        if (sweep.first == last) {
            last--;
            continue;
        }
        __syncwarp();
        if (lane_index() == 0) {
            chase(d, e, sweep, record.rotations ? record.rotations + rotations : nullptr);
            if (record.sweeps) {
                record.sweeps[sweeps] = sweep;
            }
        }
        __syncwarp();
        sweeps++;
        rotations += last - sweep.first;
    }
    for (int i = lane_index(); i < n; i += warp_size) {
        t.diagonal[(item * n) + i] = d[i];
    }
    if (lane_index() == 0) {
        info[item] = last > 0;
        if (record.sweeps) {
            record.sweeps[sweeps] = {0, 0};
        }
    }
}

// Applies rotations to a thread's row, whose entries are a warp apart, from the one at `z` on. That
// one is `carried` instead, and so is the last one afterwards.
template <int Count>
__device__ void rotate_entries(double *z, const Givens *rotations, double &carried) {
    Givens rotation[Count];
    double ahead[Count];
#pragma unroll
    for (int i = 0; i < Count; i++) {
        rotation[i] = rotations[i];
        ahead[i] = z[(i + 1) * warp_size];
    }
#pragma unroll
    for (int i = 0; i < Count; i++) {
        z[i * warp_size] = fma(rotation[i].c, carried, rotation[i].s * ahead[i]);
        carried = fma(-rotation[i].s, carried, rotation[i].c * ahead[i]);
    }
}

__global__ void __launch_bounds__(warp_size) replay_kernel(double *vectors, Record all, int n, int warps) {
    int64_t item = blockIdx.x;
    const int row = (take_remainder(item, warps) * warp_size) + lane_index();
    const Record record = all.of(item, n);
    auto *staged = reinterpret_cast<Givens *>(dynamic_shared());
    double *z = reinterpret_cast<double *>(staged + warp_size) + lane_index();
    for (int col = 0; col < n; col++) {
        z[col * warp_size] = col == row;
    }

    // The record is read a warp's width at a time, and one read ahead. It has room for that.
    const Givens *unread = record.rotations;
    Givens upcoming = unread[lane_index()];
    Sweep sweep = record.sweeps[0];
    for (int number = 1; sweep.first < sweep.last; number++) {
        const Sweep next = record.sweeps[number];
        double carried = z[sweep.first * warp_size];
        for (int start = sweep.first; start < sweep.last; start += warp_size) {
            const int count = lesser(sweep.last - start, warp_size);
            __syncwarp();
            staged[lane_index()] = upcoming;
            unread += count;
            upcoming = unread[lane_index()];
            __syncwarp();
            constexpr int batch = 8;
            int done = 0;
            for (; done + batch <= count; done += batch) {
                rotate_entries<batch>(&z[(start + done) * warp_size], staged + done, carried);
            }
            for (; done < count; done++) {
                rotate_entries<1>(&z[(start + done) * warp_size], staged + done, carried);
            }
        }
        z[sweep.last * warp_size] = carried;
        sweep = next;
    }
    for (int col = 0; col < n && row < n; col++) {
        vectors[(((item * n) + col) * n) + row] = z[col * warp_size];
    }
}

int64_t replay_bytes(int64_t n) {
    return warp_size * (int64_t{sizeof(Givens)} + (n * int64_t{sizeof(double)}));
}

} // namespace

bool can_solve(const pgl_call *call, int n) {
    return n <= most_columns && replay_bytes(n) <= pgl_session_of(call)->shared_bytes;
}

pgl_status solve(pgl_call *call, const Tridiagonal &t, double *vectors, int *info) {
    Record record{};
    if (vectors) {
        PGL_TRY(scratch(call, t.count * (Record::most_rotations(t.n) + warp_size), record.rotations));
        PGL_TRY(scratch(call, t.count * (Record::most_sweeps(t.n) + 2), record.sweeps));
    }
    PGL_TRY(launch(call, iterate_kernel, {t.count, warp_size, int64_t{2 * sizeof(double)} * t.n}, t, record, info));
    const auto warps = static_cast<int>(pgl_ceil_div(t.n, warp_size));
    return launch(call, replay_kernel, {vectors ? t.count * warps : 0, warp_size, replay_bytes(t.n)}, vectors,
                  record, t.n, warps);
}

} // namespace pgl::eigh

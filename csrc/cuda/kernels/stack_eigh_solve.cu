// The eigenpairs of tridiagonal matrices, by the implicit QR iteration with Wilkinson's shift.
#include "cuda/kernels/stack_eigh.cuh"

namespace pgl::eigh {
namespace {

struct alignas(16) Givens {
    double c, s;
};

// A sweep rotates columns (first, first + 1), and so on up to `last`. The list ends with an empty
// one.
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
        return {rotations + (item * most_rotations(n)), sweeps + (item * (most_sweeps(n) + 1))};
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
    while (last > 0 && sweeps < Record::most_sweeps(n) &&
           rotations + last <= Record::most_rotations(n)) {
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

constexpr int replay_threads = 128;
constexpr int wave = 16; // Sweeps that pass over a row together, each a column behind the last.
constexpr int tile_steps = 32; // Steps of the wave whose rotations are in shared memory at once.

struct Wave {
    int first, last; // The columns that any of its sweeps touches; none after the last sweep.
    // For the sweep that this thread stages, which may be empty.
    Sweep own;
    const Givens *own_rotations;
};

// Reads the next sweeps, and moves the record past them. It stops at the empty one.
__device__ Wave next_wave(Record &record) {
    Wave found{INT32_MAX, 0, {0, 0}, nullptr};
    for (int number = 0; number < wave && record.sweeps->first < record.sweeps->last; number++) {
        const Sweep sweep = *record.sweeps++;
        found.first = lesser(found.first, sweep.first);
        found.last = greater(found.last, sweep.last);
        if (number == thread_in_block() % wave) {
            found.own = sweep;
            found.own_rotations = record.rotations;
        }
        record.rotations += sweep.last - sweep.first;
    }
    return found;
}

// At step t, sweep j rotates columns (t - j, t - j + 1). Outside its range, it passes them on.
__device__ void stage(Givens (&tile)[tile_steps][wave], const Wave &current, int first_step) {
    const int number = thread_in_block() % wave;
    __syncthreads();
#pragma unroll
    for (int start = 0; start < tile_steps; start += replay_threads / wave) {
        const int step = start + (thread_in_block() / wave);
        const int col = first_step + step - number;
        const bool inside = col >= current.own.first && col < current.own.last;
        tile[step][number] = inside ? current.own_rotations[col - current.own.first] : Givens{1, 0};
    }
    __syncthreads();
}

// Each sweep carries one entry of the row along, and hands the one before it to the next sweep.
__device__ double pass_through(const Givens (&rotations)[wave], double (&carried)[wave],
                               double entry) {
#pragma unroll
    for (int number = 0; number < wave; number++) {
        const Givens rotation = rotations[number];
        const double finished = fma(rotation.s, entry, rotation.c * carried[number]);
        carried[number] = fma(rotation.c, entry, -rotation.s * carried[number]);
        entry = finished;
    }
    return entry;
}

__device__ void replay_wave(double *z, int n, bool has_row, const Wave &current) {
    constexpr int batch = 4;
    __shared__ Givens tile[tile_steps][wave];
    auto entry_at = [&](int col) {
        return has_row && col <= current.last ? z[int64_t{col} * n] : 0;
    };
    double carried[wave] = {};
    double ahead[batch];
#pragma unroll
    for (int i = 0; i < batch; i++) {
        ahead[i] = entry_at(current.first + i);
    }
    for (int taken = 0; taken <= current.last - current.first + wave; taken += batch) {
        const int step = current.first - 1 + taken;
        if (taken % tile_steps == 0) {
            stage(tile, current, step);
        }
#pragma unroll
        for (int i = 0; i < batch; i++) {
            const double entry = ahead[i];
            ahead[i] = entry_at(step + i + 1 + batch);
            if (!has_row) {
                continue;
            }
            const double finished = pass_through(tile[(taken % tile_steps) + i], carried, entry);
            const int col = step + i + 1 - wave;
            if (col >= current.first && col <= current.last) {
                z[int64_t{col} * n] = finished;
            }
        }
    }
}

__global__ void __launch_bounds__(replay_threads, 4)
    replay_kernel(double *vectors, Record all, int n, int blocks) {
    int64_t item = blockIdx.x;
    const int row = (take_remainder(item, blocks) * replay_threads) + thread_in_block();
    double *z = vectors + (item * n * n) + lesser(row, n - 1);
    for (int col = 0; col < n && row < n; col++) {
        z[int64_t{col} * n] = col == row;
    }
    Record record = all.of(item, n);
    for (Wave current = next_wave(record); current.first < current.last;
         current = next_wave(record)) {
        replay_wave(z, n, row < n, current);
    }
}

} // namespace

pgl_status solve(pgl_call *call, const Tridiagonal &t, double *vectors, int *info) {
    Record record{};
    if (vectors) {
        PGL_TRY(scratch(call, t.count * Record::most_rotations(t.n), record.rotations));
        PGL_TRY(scratch(call, t.count * (Record::most_sweeps(t.n) + 1), record.sweeps));
    }
    PGL_TRY(launch(call, iterate_kernel, {t.count, warp_size, int64_t{2 * sizeof(double)} * t.n}, t,
                   record, info));
    const auto blocks = static_cast<int>(pgl_ceil_div(t.n, replay_threads));
    return launch(call, replay_kernel, {vectors ? t.count * blocks : 0, replay_threads}, vectors,
                  record, t.n, blocks);
}

} // namespace pgl::eigh

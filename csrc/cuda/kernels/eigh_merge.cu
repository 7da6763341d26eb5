// A merge of divide and conquer: the eigenpairs of diag(d) + rho z z^T, for pairs of parts.
//
// Each root of the secular equation is kept as an offset from its nearest pole. z is then worked
// out again from the roots, after Gu and Eisenstat, which makes the vectors orthogonal however
// close the roots lie. That holds for any distinct poles and nonzero z. So nothing is deflated:
// equal poles are moved apart, and zeros raised, by far less than a rounding error. Every merge is
// thereby the same parallel work, whose size the host knows without asking.
#include "cuda/kernels/pack.cuh"

namespace pgl {
namespace {

constexpr double pole_spacing = 0x1p-100;
constexpr double least_z = 0x1p-60;
constexpr double least_rho = 0x1p-80;
constexpr double least_offset = 0x1p-400;
constexpr double least_value = 0x1p-72; // Any less comes from those.

// A root takes about four steps, and rarely fifteen. Bisection finishes any that takes more.
constexpr int most_model_steps = 40;
constexpr int most_iterations = most_model_steps + 64;

struct alignas(16) Pole {
    double value;
    double weight; // rho z^2, and later the new z.
};

struct alignas(16) Root {
    double origin; // The value of the nearest pole.
    double offset;
};

struct Merge {
    pgl_tridiagonal t;
    pgl_parts parts;
    int size;     // Of a merged part.
    int64_t rows; // Of all of them.
    Pole *poles;  // Ascending.
    Root *roots;
    double *z;    // In the order of the rows.
    int *origins; // The numbers of those poles.
    int *ranks;   // The pole of each row.

    __device__ double rho_with_sign(int64_t first) const {
        int64_t item = first + (size / 2);
        const int row = take_remainder(item, parts.padded);
        const double torn = row < t.n ? t.below[(item * t.n) + row - 1] : 0;
        return copysign(fmax(fabs(torn), least_rho), torn);
    }
};

// A group of lanes has one index of one merge. Groups past the last repeat it, and store nothing.
template <int Lanes>
struct Task {
    int64_t merge, first;
    int index;
    int lane = lane_index() % Lanes;
    bool active;

    __device__ Task(const Merge &job, int per_merge) {
        const int64_t tasks = job.parts.vectors.count / 2 * per_merge;
        active = thread_index() / Lanes < tasks;
        merge = lesser(thread_index() / Lanes, tasks - 1);
        index = take_remainder(merge, per_merge);
        first = merge * job.size;
    }

    __device__ bool stores() const {
        return active && lane == 0;
    }
};

__device__ double distance(double to, int to_index, double from, int from_index) {
    return fma(static_cast<double>(to_index - from_index), pole_spacing, to - from);
}

// z is the last row of the first part's vectors, and then the first row of the second's.
template <int Lanes>
__global__ void sort_kernel(Merge job) {
    const Task<Lanes> task(job, job.size);
    const double *const values = job.parts.values + task.first;
    const double own = values[task.index];
    int rank = 0;
    for (int j = task.lane; j < job.size; j += Lanes) {
        rank += values[j] < own || (values[j] == own && j < task.index) ? 1 : 0;
    }
    rank = sum_over<Lanes>(rank);
    if (task.stores()) {
        const int half = job.size / 2;
        const double rho = job.rho_with_sign(task.first);
        const double z =
            Matrix<double>(job.parts.vectors).get(2 * task.merge, half - 1, task.index);
        const double raised = fmax(fabs(z), least_z);
        job.poles[task.first + rank] = {own, fabs(rho) * raised * raised};
        job.z[task.first + task.index] = task.index >= half && rho < 0 ? -z : z;
        job.ranks[task.first + task.index] = rank;
    }
}

// The terms weight / (pole - root) of the poles on either side, and their derivatives.
struct Terms {
    double left, left_slope, right, right_slope;

    __device__ double value() const {
        return 1 + left + right;
    }
};

template <int Lanes>
__device__ Terms evaluate(const Task<Lanes> &task, const Pole *poles, int size, int origin,
                          double offset) {
    const double from = poles[origin].value;
    Vector<double, 4> sums{};
#pragma unroll 4
    for (int j = task.lane; j < size; j += Lanes) {
        const Pole pole = poles[j];
        const double inverse = inverse_of(distance(pole.value, j, from, origin) - offset);
        const double term = pole.weight * inverse;
        if (j <= task.index) {
            sums.items[0] += term;
            sums.items[1] = fma(term, inverse, sums.items[1]);
        } else {
            sums.items[2] += term;
            sums.items[3] = fma(term, inverse, sums.items[3]);
        }
    }
    sums = sum_over<Lanes>(sums);
    return {sums.items[0], sums.items[1], sums.items[2], sums.items[3]};
}

// The root of a function that rises from a pole at 0 to one at `gap`, and is not below zero
// halfway.
struct Bracket {
    double gap;
    double at = gap / 2, low = least_offset, high = at;
    bool done = false;

    // Moves to the root of c - near / x + far / (gap - x), which has the same value and slopes.
    __device__ void step(const Terms &terms, bool mirrored, int iteration) {
        const double value = mirrored ? -terms.value() : terms.value();
        const double near_slope = mirrored ? terms.right_slope : terms.left_slope;
        const double far_slope = mirrored ? terms.left_slope : terms.right_slope;
        const double noise = 2 * DBL_EPSILON * (1 - terms.left + terms.right);
        (value < 0 ? low : high) = at;
        const double rest = gap - at;
        const double near = near_slope * at * at;
        const double far = far_slope * rest * rest;
        const double c = value + (near_slope * at) - (far_slope * rest);
        const double middle = fma(c, gap, near + far);
        const double skew = fma(c, gap, far - near);
        const double root = sqrt(fma(skew, skew, 4 * near * far));
        const double next =
            middle > 0 ? 2 * near * gap / (middle + root) : (middle - root) / (2 * c);
        // The error of a step is about the square of its length.
        const bool short_step = fabs(next - at) <= 2e-9 * at;
        done = short_step || fabs(value) <= noise || high - low <= 2 * DBL_EPSILON * high;
        if (done) {
            at = short_step ? next : at;
        } else {
            const bool trusted = next > low && next < high && iteration < most_model_steps;
            at = trusted ? next : sqrt(low * high);
        }
    }
};

template <int Lanes>
__global__ void roots_kernel(Merge job) {
    const Task<Lanes> task(job, job.size);
    const Pole *const poles = job.poles + task.first;
    const int i = task.index;
    const bool is_last = i == job.size - 1;
    // The squares of z add up to 2, which bounds the last root.
    Bracket bracket{is_last ? 4.01 * fabs(job.rho_with_sign(task.first))
                            : distance(poles[i + 1].value, i + 1, poles[i].value, i)};
    bool from_right = false;
    for (int iteration = 0; iteration < most_iterations && __any_sync(all_lanes, !bracket.done);
         iteration++) {
        const Terms terms = evaluate(task, poles, job.size, from_right ? i + 1 : i,
                                     from_right ? -bracket.at : bracket.at);
        from_right |= iteration == 0 && terms.value() < 0 && !is_last;
        if (!bracket.done) {
            bracket.step(terms, from_right, iteration);
        }
    }
    if (task.stores()) {
        const int origin = from_right ? i + 1 : i;
        const Root root{poles[origin].value, from_right ? -bracket.at : bracket.at};
        const double value = root.origin + root.offset;
        job.roots[task.first + i] = root;
        job.origins[task.first + i] = origin;
        job.parts.values[task.first + i] = fabs(value) < least_value ? 0 : value;
    }
}

// z^2 is a product over the roots. Each is paired with a pole beyond it, so every ratio is below 1.
template <int Lanes>
__global__ void weights_kernel(Merge job) {
    const Task<Lanes> task(job, job.size);
    Pole *const poles = job.poles + task.first;
    const int own = job.ranks[task.first + task.index];
    const double from = poles[own].value;
    double product = 1;
#pragma unroll 4
    for (int i = task.lane; i < job.size; i += Lanes) {
        const Root root = job.roots[task.first + i];
        const int beyond = i < own ? i : i + 1;
        const double to_root =
            distance(root.origin, job.origins[task.first + i], from, own) + root.offset;
        product *=
            to_root / (beyond < job.size ? distance(poles[beyond].value, beyond, from, own) : 1);
    }
#pragma unroll
    for (int mask = Lanes / 2; mask > 0; mask /= 2) {
        product *= exchange(product, mask);
    }
    if (task.stores()) {
        poles[own].weight = copysign(sqrt(product), job.z[task.first + task.index]);
    }
}

template <int Lanes>
__global__ void vectors_kernel(Merge job, Matrix<double> mixes) {
    const Task<Lanes> task(job, mixes.cols);
    const Root root = job.roots[task.first + task.index];
    const int origin = job.origins[task.first + task.index];
    auto entry_for = [&](int rank) {
        const Pole pole = job.poles[task.first + rank];
        return pole.weight *
               inverse_of(distance(pole.value, rank, root.origin, origin) - root.offset);
    };
    double square = 0;
#pragma unroll 4
    for (int rank = task.lane; rank < job.size; rank += Lanes) {
        square += abs2(entry_for(rank));
    }
    const double scale = inverse_root(sum_over<Lanes>(square));
#pragma unroll 4
    for (int row = task.lane; row < job.size && task.active; row += Lanes) {
        const int part = row < mixes.rows ? 0 : 1;
        mixes.set((2 * task.merge) + part, row - (part * mixes.rows), task.index,
                  scale * entry_for(job.ranks[task.first + row]));
    }
}

template <int Lanes>
pgl_status merge(pgl_call *call, const Merge &job, pgl_matrix mixes) {
    constexpr int threads = 128;
    const Grid grid{pgl_ceil_div(job.rows * Lanes, threads), threads};
    PGL_TRY(launch(call, sort_kernel<Lanes>, grid, job));
    PGL_TRY(launch(call, roots_kernel<Lanes>, grid, job));
    PGL_TRY(launch(call, weights_kernel<Lanes>, grid, job));
    return launch(call, vectors_kernel<Lanes>,
                  {pgl_ceil_div(mixes.count / 2 * mixes.cols * Lanes, threads), threads}, job,
                  Matrix<double>(mixes));
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_merge(pgl_call *call, const pgl_tridiagonal *t, const pgl_parts *parts,
                          pgl_matrix mixes, double *scratch) {
    Merge job{*t, *parts, 2 * mixes.rows, mixes.count * mixes.rows};
    job.poles = reinterpret_cast<Pole *>(scratch);
    job.roots = reinterpret_cast<Root *>(job.poles + job.rows);
    job.z = reinterpret_cast<double *>(job.roots + job.rows);
    job.origins = reinterpret_cast<int *>(job.z + job.rows);
    job.ranks = job.origins + job.rows;
    // With plenty of roots, fewer lanes for each spend less on their sums.
    const bool plenty = job.rows >= int64_t{128} * pgl_session_of(call)->multiprocessors;
    return plenty ? merge<4>(call, job, mixes) : merge<warp_size>(call, job, mixes);
}

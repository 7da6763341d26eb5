// The whole SVD of small matrices in one kernel, by one-sided Jacobi rotations.
//
// A team of threads holds one matrix in shared memory, each column of a above the same column of v.
// The team is made of groups of lanes, one for each pair of columns that a round rotates. Once the
// columns are orthogonal, their norms are the values. Scaling, the finite check, sorting,
// completing the basis and the sign convention all happen here, so the host never has to wait.
//
// Control flow is uniform over the block, since barriers and shuffles are.
#include "cuda/kernels/pivot.cuh"

namespace pgl {
namespace {

constexpr int most_columns = 64;
constexpr int most_rows = 1024;
constexpr int most_threads = 512;
constexpr int most_sweeps = 60;

// The largest entry is scaled to 2^16: fourth powers of norms then stay in range in float32, from
// the whole matrix down to the negligible columns.
constexpr int scaled_exponent = 16;

template <typename T>
__device__ Real<T> negligible_square() {
    return Real<T>{0x1p32} * epsilon<T> * epsilon<T> * epsilon<T>;
}

struct Layout {
    int rows, cols;
    int width;  // Columns of u.
    int height; // Rows of a, plus those of v if it is wanted.
    int pitch;
    int lanes, groups, teams; // Per group, per team and per block.
    int team_bytes;
};

template <typename T>
struct Team {
    using R = Real<T>;
    Layout layout;
    int size, thread, group, lane;
    T *columns;
    T *overlaps;  // width
    R *norms;     // width
    R *weights;   // 2 width
    int *order;   // width
    int *rotated; // 1

    __device__ explicit Team(const Layout &shape)
        : layout(shape), size(shape.lanes * shape.groups), thread(thread_in_block() % size),
          group(thread / shape.lanes), lane(thread % shape.lanes),
          columns(reinterpret_cast<T *>(dynamic_shared() +
                                        ((thread_in_block() / size) * shape.team_bytes))),
          overlaps(columns + (shape.width * shape.pitch)),
          norms(reinterpret_cast<R *>(overlaps + shape.width)), weights(norms + shape.width),
          order(reinterpret_cast<int *>(weights + shape.width + shape.width)),
          rotated(order + shape.width) {}

    static int bytes_for(const Layout &shape) {
        const size_t bytes = (sizeof(T) * shape.width * (shape.pitch + 1)) +
                             (sizeof(R) * 3 * shape.width) + (sizeof(int) * (shape.width + 1));
        return static_cast<int>(pgl_ceil_div(static_cast<int64_t>(bytes), sizeof(T)) * sizeof(T));
    }

    __device__ T *column(int col) const {
        return columns + (col * layout.pitch);
    }

    // Calls body(col, rows) in every group at once. A group without a column gets no rows.
    template <typename Body>
    __device__ void for_columns(int count, Body body) const {
        for (int first = 0; first < count; first += layout.groups) {
            const bool active = first + group < count;
            body(active ? first + group : 0, active);
        }
    }

    // x^H y over the first `rows` rows, in every lane of the group.
    __device__ T dot(const T *x, const T *y, int rows) const {
        T sum{};
        for (int row = lane; row < rows; row += layout.lanes) {
            sum = multiply_add(conj(x[row]), y[row], sum);
        }
        return sum_over(layout.lanes, sum);
    }

    // Calls body(row, col) for each element of `a`, neighbours in memory in neighbouring threads.
    template <typename Body>
    __device__ void for_elements(const pgl_matrix &a, Body body) const {
        const bool by_rows = llabs(a.col_stride) < llabs(a.row_stride);
        const int inner = by_rows ? a.cols : a.rows;
        for (int index = thread; inner > 0 && index < a.rows * a.cols; index += size) {
            const int outer = index / inner;
            const int within = index - (outer * inner);
            body(by_rows ? outer : within, by_rows ? within : outer);
        }
    }
};

// Loads and scales the matrix, and returns its largest part. One that is not finite becomes zero.
template <typename T>
__device__ Real<T> load(const Team<T> &team, const Matrix<T> &a, int64_t item, int &exponent) {
    using R = Real<T>;
    const Layout &layout = team.layout;
    R largest = 0;
    team.for_elements(a, [&](int row, int col) {
        const T value = a.get(item, row, col);
        team.column(col)[row] = value;
        largest = greater(largest, largest_part(value));
    });
    largest = max_over(layout.lanes, largest);
    if (team.lane == 0) {
        team.weights[team.group] = largest;
    }
    __syncthreads();
    for (int group = 0; group < layout.groups; group++) {
        largest = greater(largest, team.weights[group]);
    }
    const bool usable = largest > 0 && isfinite(largest);
    exponent = usable ? scaled_exponent - ilogb(largest) : 0;
    // In two halves, since the whole factor may be out of range.
    const R half = ldexp(R{1}, exponent / 2);
    const R rest = ldexp(R{1}, exponent - (exponent / 2));
    team.for_columns(layout.width, [&](int col, bool active) {
        T *x = team.column(col);
        for (int row = team.lane; active && row < layout.height; row += layout.lanes) {
            const bool of_a = usable && row < layout.rows && col < layout.cols;
            x[row] = of_a ? x[row] * half * rest : make<T>(row - layout.rows == col ? R{1} : R{0});
        }
    });
    __syncthreads();
    return largest;
}

// Makes two columns orthogonal, and says whether they were not.
template <typename T>
__device__ bool rotate(const Team<T> &team, T *x, T *y, bool active, Real<T> tolerance) {
    using R = Real<T>;
    const Layout &layout = team.layout;
    R xx = 0;
    R yy = 0;
    T xy{};
    for (int row = team.lane; active && row < layout.rows; row += layout.lanes) {
        xx += abs2(x[row]);
        yy += abs2(y[row]);
        xy = multiply_add(conj(x[row]), y[row], xy);
    }
    xx = sum_over(layout.lanes, xx);
    yy = sum_over(layout.lanes, yy);
    xy = sum_over(layout.lanes, xy);
    if (lesser(xx, yy) < negligible_square<T>() || abs2(xy) <= tolerance * tolerance * xx * yy) {
        return false;
    }
    const R gap = (yy - xx) / 2;
    const R inverse_radius = rsqrt((gap * gap) + abs2(xy));
    const R cosine_squared = R{0.5} + (R{0.5} * fabs(gap) * inverse_radius);
    const R inverse_cosine = rsqrt(cosine_squared);
    const T sine = xy * copysign(R{0.5} * inverse_radius * inverse_cosine, gap);
    // Adding a small correction loses less than multiplying by a rounded cosine.
    const R versine = abs2(sine) / (1 + (cosine_squared * inverse_cosine));
    for (int row = team.lane; row < layout.height; row += layout.lanes) {
        const T left = x[row];
        const T right = y[row];
        x[row] = left - multiply_add(conj(sine), right, left * versine);
        y[row] = right + multiply_add(sine, left, right * -versine);
    }
    return true;
}

// Sweeps in round-robin order until one rotates nothing, and says whether that happened. A matrix
// that has converged is left alone by further sweeps, so its neighbours do not change its bits.
template <typename T>
__device__ bool orthogonalise(const Team<T> &team) {
    const int cols = team.layout.cols;
    const int last = cols - 1 + (cols % 2);
    bool rotated = true;
    for (int sweep = 0; sweep < most_sweeps && __syncthreads_or(rotated); sweep++) {
        // Late on, what is left can only be rounding error in the dot products.
        const Real<T> tolerance = (sweep < most_sweeps / 2 ? 3 : 10) * epsilon<T>;
        rotated = false;
        for (int round = 0; round < last; round++) {
            const int ahead = round + team.group;
            const int behind = round - team.group;
            const int p = ahead >= last ? ahead - last : ahead;
            const int wrapped = behind < 0 ? behind + last : behind;
            const int q = team.group == 0 ? last : wrapped;
            const bool active = 2 * team.group < last && q < cols;
            rotated |= rotate(team, team.column(active ? p : 0), team.column(active ? q : 0),
                              active, tolerance);
            __syncthreads();
        }
    }
    if (team.thread == 0) {
        *team.rotated = 0;
    }
    __syncthreads();
    if (rotated) {
        atomicOr(team.rotated, 1);
    }
    __syncthreads();
    return *team.rotated == 0;
}

// Sets the squared norms and their order. Columns get unit length, or zero if they are negligible.
template <typename T>
__device__ void normalise(const Team<T> &team) {
    using R = Real<T>;
    const Layout &layout = team.layout;
    team.for_columns(layout.width, [&](int col, bool active) {
        T *x = team.column(col);
        const int rows = active ? layout.rows : 0;
        const R square = real(team.dot(x, x, rows));
        const R factor = square < negligible_square<T>() ? 0 : 1 / sqrt(square);
        for (int row = team.lane; row < rows; row += layout.lanes) {
            x[row] = x[row] * factor;
        }
        if (active && team.lane == 0) {
            team.norms[col] = square;
        }
    });
    __syncthreads();
    for (int col = team.thread; col < layout.width; col += team.size) {
        int place = 0;
        for (int other = 0; other < layout.width; other++) {
            const R difference = team.norms[other] - team.norms[col];
            place += difference > 0 || (difference == 0 && other < col);
        }
        team.order[place] = col;
    }
    __syncthreads();
}

// The unit vector that the columns so far cover least. Some row among the first 2 width is good.
template <typename T>
__device__ int least_covered_row(const Team<T> &team) {
    const int candidates = lesser(team.layout.rows, 2 * team.layout.width);
    for (int row = team.thread; row < candidates; row += team.size) {
        Real<T> weight = 0;
        for (int col = 0; col < team.layout.width; col++) {
            weight += abs2(team.column(col)[row]);
        }
        team.weights[row] = weight;
    }
    __syncthreads();
    int least = 0;
    for (int row = 1; row < candidates; row++) {
        least = team.weights[row] < team.weights[least] ? row : least;
    }
    return least;
}

// x -= u (u^H x), over the other columns.
template <typename T>
__device__ void project_out(const Team<T> &team, int target, int rows) {
    T *x = team.column(target);
    team.for_columns(team.layout.width, [&](int col, bool active) {
        const T overlap = team.dot(team.column(col), x, active ? rows : 0);
        if (active && team.lane == 0) {
            team.overlaps[col] = col == target ? T{} : overlap;
        }
    });
    __syncthreads();
    for (int row = team.thread; row < rows; row += team.size) {
        T along{};
        for (int col = 0; col < team.layout.width; col++) {
            along = multiply_add(team.column(col)[row], team.overlaps[col], along);
        }
        x[row] = x[row] - along;
    }
    __syncthreads();
}

// Fills the zero columns of u by Gram-Schmidt, run twice.
template <typename T>
__device__ void complete_basis(const Team<T> &team) {
    const int width = team.layout.width;
    auto is_missing = [&](int place) {
        return team.norms[team.order[place]] < negligible_square<T>();
    };
    if (!__syncthreads_or(is_missing(width - 1))) {
        return;
    }
    for (int place = 0; place < width; place++) {
        if (!__syncthreads_or(is_missing(place))) {
            continue;
        }
        const int rows = is_missing(place) ? team.layout.rows : 0;
        const int target = team.order[place];
        T *x = team.column(target);
        const int start = least_covered_row(team);
        if (rows > 0 && team.thread == 0) {
            x[start] = make<T>(1.0F);
        }
        __syncthreads();
        project_out(team, target, rows);
        project_out(team, target, rows);
        const Real<T> length = sqrt(real(team.dot(x, x, rows)));
        __syncthreads();
        for (int row = team.thread; row < rows; row += team.size) {
            x[row] = x[row] * (1 / length);
        }
    }
    __syncthreads();
}

template <typename T>
__device__ void orient(const Team<T> &team, pgl_lead lead) {
    const Layout &layout = team.layout;
    const int first = lead == PGL_LEAD_U ? 0 : layout.rows;
    const int end = lead == PGL_LEAD_U ? layout.rows : layout.height;
    team.for_columns(lead == PGL_LEAD_U ? layout.width : layout.cols, [&](int col, bool active) {
        T *x = team.column(col);
        pgl_pivot pivot = pgl_no_pivot();
        for (int row = first + team.lane; active && row < end; row += layout.lanes) {
            pivot = with_entry(pivot, x[row], row);
        }
        pivot = best_pivot_over<T>(layout.lanes, pivot);
        const Wide<T> phase = phase_of<T>(pivot);
        __syncwarp();
        for (int row = team.lane; active && row < layout.height; row += layout.lanes) {
            x[row] = turned(x[row], phase, pivot, row == pivot.row);
        }
    });
    __syncthreads();
}

template <typename T>
__device__ void store(const Team<T> &team, const pgl_matrix &factor, int64_t item, int first_row,
                      bool valid) {
    if (factor.data == nullptr) {
        return;
    }
    team.for_elements(factor, [&](int row, int col) {
        const T value = team.column(team.order[col])[first_row + row];
        Matrix<T>(factor).set(item, row, col, valid ? value : make<T>(NAN, NAN));
    });
}

template <typename T>
__global__ void __launch_bounds__(most_threads) jacobi_kernel(pgl_small_svd svd, Layout layout) {
    using R = Real<T>;
    const Team<T> team(layout);
    // Teams past the end of the stack work on zeros, and store nothing.
    const int64_t item = thread_index() / team.size;
    const bool present = item < svd.a.count;
    Matrix<T> a(svd.a);
    a.rows = present ? a.rows : 0;

    int exponent = 0;
    const bool finite = isfinite(load(team, a, item, exponent));
    const bool valid = orthogonalise(team) && finite;
    normalise(team);
    if (svd.u.data) {
        complete_basis(team);
    }
    if (svd.lead != PGL_LEAD_NONE) {
        orient(team, svd.lead);
    }
    if (!present) {
        return;
    }
    store(team, svd.u, item, 0, valid);
    store(team, svd.v, item, layout.rows, valid);
    for (int col = team.thread; col < layout.cols; col += team.size) {
        const R value = valid ? ldexp(sqrt(team.norms[team.order[col]]), -exponent) : NAN;
        Matrix<R>(svd.s).set(item, 0, col, value);
        if (col == 0 && svd.first_fault && !isfinite(value)) {
            const pgl_fault failure = finite ? PGL_FAULT_NO_CONVERGENCE : PGL_FAULT_NOT_FINITE;
            atomicMin(reinterpret_cast<unsigned long long *>(svd.first_fault),
                      (item * PGL_FAULT_KINDS) + (valid ? PGL_FAULT_OVERFLOW : failure));
        }
    }
}

// `teams` is 0 if the matrix does not fit.
template <typename T>
Layout plan(const pgl_call *call, const pgl_small_svd &svd) {
    Layout layout{};
    layout.rows = svd.a.rows;
    layout.cols = svd.a.cols;
    layout.width = svd.u.data ? svd.u.cols : svd.a.cols;
    if (layout.width > most_columns || layout.rows > most_rows) {
        return layout;
    }
    layout.height = layout.rows + (svd.v.data ? layout.cols : 0);
    layout.groups = power_of_two_from((layout.cols + 1) / 2);
    layout.lanes = lesser(lesser(power_of_two_from((layout.rows + 3) / 4), warp_size),
                          most_threads / layout.groups);
    // Neighbouring groups take neighbouring columns, which then fall in different banks.
    layout.pitch = static_cast<int>((pgl_ceil_div(layout.height, layout.lanes) | 1) * layout.lanes);
    layout.team_bytes = Team<T>::bytes_for(layout);
    const int team_size = layout.lanes * layout.groups;
    const int fitting = pgl_session_of(call)->shared_bytes / layout.team_bytes;
    layout.teams = greater(1, 64 / team_size);
    layout.teams = layout.teams <= fitting ? layout.teams : 0;
    return layout;
}

} // namespace
} // namespace pgl

using namespace pgl;

bool pgl_cuda_jacobi_takes(pgl_call *call, const pgl_small_svd *svd) {
    return with_type(svd->a.dtype,
                     [&](auto zero) { return plan<decltype(zero)>(call, *svd).teams > 0; });
}

pgl_status pgl_cuda_jacobi(pgl_call *call, const pgl_small_svd *svd) {
    return with_type(svd->a.dtype, [&](auto zero) {
        using T = decltype(zero);
        const Layout layout = plan<T>(call, *svd);
        const Grid grid{pgl_ceil_div(svd->a.count, layout.teams),
                        layout.teams * layout.groups * layout.lanes,
                        int64_t{layout.teams} * layout.team_bytes};
        return launch(call, jacobi_kernel<T>, grid, *svd, layout);
    });
}

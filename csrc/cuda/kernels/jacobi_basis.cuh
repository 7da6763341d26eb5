// From orthogonal columns to orthonormal bases, in shared memory. Each step ends with a barrier.
#pragma once

#include "cuda/kernels/jacobi_team.cuh"

namespace pgl::jacobi {

// Writes the squared norms to a table. Columns get unit length, or zero if their square is below
// `least`. Returns the least square that this group saw, apart from those.
template <int Used, typename T, int Packs>
__device__ Real<T> normalise(const Team<T, Packs> &team, Columns columns, int cols, int table,
                             Real<T> least, bool wanted = true) {
    using Share = Column<T, Used>;
    Real<T> least_kept = INFINITY;
    team.for_each_by_group(0, cols, [&](int col, bool in_range) {
        const bool active = in_range && wanted;
        Share x = active ? Share::load(columns[col]) : Share::zeros();
        const Real<T> square = sum_over(team.lanes, x.square());
        x.scale(square < least ? 0 : inverse_root(square));
        least_kept = square < least ? least_kept : fmin(least_kept, square);
        if (active) {
            x.store(columns[col]);
        }
        if (active && team.lane == 0) {
            team.number(table, col) = square;
        }
    });
    __syncthreads();
    return least_kept;
}

template <typename T, int Packs>
__device__ void sort_columns(const Team<T, Packs> &team) {
    const Layout &layout = team.layout;
    team.for_each(layout.u.cols, [&](int col) {
        const Real<T> square = team.number(layout.squares, col);
        int place = 0;
#pragma unroll 4
        for (int other = 0; other < layout.u.cols; other++) {
            const Real<T> rival = team.number(layout.squares, other);
            place += rival > square || (rival == square && other < col);
        }
        team.order(place) = col;
    });
    __syncthreads();
}

// A unit column with a smaller square than this left is taken to depend on the others.
template <typename T>
constexpr Real<T> dependent_square = Real<T>{1} / 1024;

// Takes the direction of one column of v out of those after it, `Each` of them to a group. A group
// that is short of columns reads the pivot in their place, which nobody writes.
template <int Used, int Each, typename T, int Packs>
__device__ void project_later_columns(const Team<T, Packs> &team, int done, bool wanted) {
    using Share = Column<T, Used>;
    const Share pivot = Share::load(team.v[done]);
    Share x[Each];
    int cols[Each];
    Vector<T, Each + 1> sums;
#pragma unroll
    for (int i = 0; i < Each; i++) {
        const int col = done + 1 + team.group + (i * team.layout.groups);
        cols[i] = wanted && team.is_member() && col < team.layout.v.cols ? col : done;
        x[i] = Share::load(team.v[cols[i]]);
        sums.items[i] = pivot.dot(x[i]);
    }
    sums.items[Each] = make<T>(pivot.square());
    sums = sum_over(team.lanes, sums);
    const Real<T> square = real(sums.items[Each]);
    const Real<T> inverse_length = inverse_root(square);
    const Real<T> weight = square < dependent_square<T> ? 0 : -inverse_length * inverse_length;
#pragma unroll
    for (int i = 0; i < Each; i++) {
        const T factor = sums.items[i] * weight;
        pivot.each(
            [&](int j) { x[i].rows[j] = multiply_add(factor, pivot.rows[j], x[i].rows[j]); });
        if (cols[i] != done) {
            x[i].store(team.v[cols[i]]);
        }
    }
    __syncthreads();
}

// Modified Gram-Schmidt on v, whose columns are in descending order. They are nearly orthogonal
// unless they are rounding noise, so one pass is the rule. Dependent columns become zero.
template <int Used, typename T, int Packs>
__device__ void orthonormalise(const Team<T, Packs> &team) {
    const int cols = team.layout.v.cols;
    bool wanted = true; // A further pass for a neighbour must not change this matrix's bits.
#pragma unroll 1
    for (int pass = 0; pass <= 4; pass++) {
        int done = pass == 0 ? cols : 0;
#pragma unroll 1
        for (; done + 1 + team.layout.groups < cols; done++) {
            project_later_columns<Used, 2>(team, done, wanted);
        }
#pragma unroll 1
        for (; done + 1 < cols; done++) {
            project_later_columns<Used, 1>(team, done, wanted);
        }
        const Real<T> shortest =
            normalise<Used>(team, team.v, cols, team.layout.v_squares,
                            pass == 0 ? negligible_square<T> : dependent_square<T>, wanted);
        if (pass == 0) {
            continue;
        }
        const Busy shrank = team.poll(shortest < Real<T>{0.99}, most_sweeps + pass);
        if (!shrank.block) {
            break;
        }
        wanted = shrank.team;
    }
}

// The columns of v are shorter than those of a tall u, and have a power of two of packs, or as
// many.
template <int Used = 1, typename T, int Packs>
__device__ void orthonormalise_with(const Team<T, Packs> &team) {
    if constexpr (Used < Packs) {
        if (team.v.packs > Used) {
            orthonormalise_with<lesser(2 * Used, Packs)>(team);
            return;
        }
    }
    orthonormalise<Used>(team);
}

// One factor of the SVD, whose zero columns are to be filled.
template <typename T, int Packs>
struct Basis {
    const Team<T, Packs> &team;
    const Sheet &sheet;
    Columns columns;

    __device__ T &at(int row, int col) const {
        return shared_at<T>(team.address_of(sheet, columns, row, col));
    }

    // The unit vector that the columns so far cover least, for the team's first thread. One of the
    // first 2 cols rows is good enough.
    __device__ int least_covered_row() const {
        const int weights = team.layout.weights;
        const int candidates = lesser(sheet.rows, 2 * sheet.cols);
        team.for_each(candidates, [&](int row) {
            Real<T> weight = 0;
#pragma unroll 2
            for (int col = 0; col < sheet.cols; col++) {
                weight += abs2(at(row, col));
            }
            team.number(weights, row) = weight;
        });
        __syncthreads();
        int least = 0;
#pragma unroll 1
        for (int row = 1; row < candidates && team.is_first(); row++) {
            least = team.number(weights, row) < team.number(weights, least) ? row : least;
        }
        return least;
    }

    // x -= q (q^H x), for the other columns q.
    __device__ void project_out(int target, bool wanted) const {
        auto overlap = [&](int col) -> T & {
            return team.template entry<T>(team.layout.overlaps, col);
        };
        const auto x = team.load(columns, target, wanted);
        team.for_each_by_group(0, sheet.cols, [&](int col, bool active) {
            const T dot = sum_over(team.lanes, team.load(columns, col, active).dot(x));
            if (active && team.lane == 0) {
                overlap(col) = col == target ? T{} : dot;
            }
        });
        __syncthreads();
        team.for_each(wanted ? sheet.rows : 0, [&](int row) {
            T along{};
#pragma unroll 2
            for (int col = 0; col < sheet.cols; col++) {
                along = multiply_add(at(row, col), overlap(col), along);
            }
            at(row, target) = at(row, target) - along;
        });
        __syncthreads();
    }

    // Ends without a barrier.
    __device__ void fill(int col, bool wanted) const {
        const int start = least_covered_row();
        if (wanted && team.is_first()) {
            at(start, col) = make<T>(1.0F);
        }
        __syncthreads();
#pragma unroll 1
        for (int pass = 0; pass < 2; pass++) {
            project_out(col, wanted);
        }
        const bool active = wanted && team.group == 0;
        auto x = team.load(columns, col, active);
        x.scale(inverse_root(sum_over(team.lanes, x.square())));
        if (active) {
            x.store(columns[col]);
        }
    }
};

// Fills the columns of u and v that were set to zero, or never were in a.
template <typename T, int Packs>
__device__ void complete_bases(const Team<T, Packs> &team, bool wanted) {
    const Layout &layout = team.layout;
    auto is_missing = [&](int index) {
        return wanted &&
               (index < layout.u.cols
                    ? team.number(layout.squares, index) < negligible_square<T>
                    : team.number(layout.v_squares, index - layout.u.cols) < dependent_square<T>);
    };
    const int count = layout.u.cols + layout.v.cols;
    bool any_missing = false;
    team.for_each(count, [&](int index) { any_missing |= is_missing(index); });
    if (!__syncthreads_or(any_missing)) {
        return;
    }
#pragma unroll 1
    for (int index = 0; index < count; index++) {
        if (__syncthreads_or(is_missing(index))) {
            const bool of_u = index < layout.u.cols;
            const Basis<T, Packs> basis{team, of_u ? layout.u : layout.v, of_u ? team.u : team.v};
            basis.fill(of_u ? index : index - layout.u.cols, is_missing(index));
        }
    }
    __syncthreads();
}

} // namespace pgl::jacobi

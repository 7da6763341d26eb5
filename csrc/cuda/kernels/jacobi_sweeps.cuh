// The sweeps of a team: rotate pairs of columns until all are orthogonal.
//
// Pairs meet in round-robin order, arranged so that a group changes only one of its two columns
// from round to round. The other stays in registers, which halves the traffic in shared memory.
// The columns form a ring of odd length. A group that holds (older, newer) next holds
// (newer, older + 1), which leaves one column out in each round. If there is one column more, it
// stays with a last group, and meets the one left out.
#pragma once

#include "cuda/kernels/jacobi_precondition.cuh"

namespace pgl::jacobi {

// Where a group's columns are, from round to round.
struct Schedule {
    SharedAddress x, y, ring_end;
    int advance, ring_bytes;
    bool x_stays;

    template <typename T, int Packs>
    __device__ Schedule(const Team<T, Packs> &team, int ring)
        : x(team.u[team.group + 1]), y(team.u[ring - team.group]), ring_end(team.u[ring]),
          advance(team.u.pitch), ring_bytes(ring * team.u.pitch), x_stays(team.group >= ring / 2) {
        if (x_stays) {
            // The column left out moves on by half the ring in each round.
            advance *= (ring / 2) + 1;
            x = ring_end;
            y = team.u.first + advance;
        }
        y = wrapped(y);
        const Layout &layout = team.layout;
        const int idle_thread =
            thread_in_block() - ((layout.groups * layout.teams) << layout.lane_bits);
        const SharedAddress zeros =
            shared_address(layout.idle + (idle_thread * layout.u.lane_pitch));
        if (!team.is_member()) {
            x = y = zeros;
            advance = ring_bytes = 0;
        }
    }

    __device__ SharedAddress wrapped(SharedAddress column) const {
        return column >= ring_end ? column - ring_bytes : column;
    }

    __device__ SharedAddress leaving() const {
        return x_stays ? y : x;
    }

    __device__ void next_round() {
        const SharedAddress next = wrapped(leaving() + advance);
        x = x_stays ? x : y;
        y = next;
    }
};

// Says whether this group made a significant rotation. Ends without a barrier.
template <typename T, int Packs, int Lanes>
__device__ bool sweep(Schedule at, int rounds, Thresholds<Real<T>> thresholds) {
    using Share = Column<T, Packs>;
    Share x = Share::load(at.x);
    Real<T> xx = sum_over<Lanes>(x.square());
    int significant = 0;
#pragma unroll 1
    for (int round = rounds; round > 0; round--) {
        const Share y = Share::load(at.y);
        const T xy = sum_over<Lanes>(x.dot(y));
        const Real<T> yy = sum_over<Lanes>(y.square());
        const Rotation<T> rotation = find_rotation(xx, yy, xy, at.x_stays, thresholds);
        Share leaving = y;
        y.each([&](int i) { leaving.rows[i] = rotation.first(x.rows[i], y.rows[i]); });
        leaving.store(at.leaving());
        y.each([&](int i) { x.rows[i] = rotation.second(x.rows[i], y.rows[i]); });
        xx = rotation.second_square;
        significant = rotation.significant ? 1 : significant;
        at.next_round();
        __syncthreads();
    }
    x.store(at.x);
    return significant;
}

// The number of lanes is a constant in the loop, where branches would cost a third of the time.
template <typename T, int Packs, int Bits = 0>
__device__ bool sweep_with(int lane_bits, Schedule at, int rounds, Thresholds<Real<T>> thresholds) {
    if constexpr (Bits < most_lane_bits) {
        if (lane_bits > Bits) {
            return sweep_with<T, Packs, Bits + 1>(lane_bits, at, rounds, thresholds);
        }
    }
    return sweep<T, Packs, 1 << Bits>(at, rounds, thresholds);
}

// Says whether the matrix converged.
template <typename T, int Packs>
__device__ bool orthogonalise(const Team<T, Packs> &team, int cols) {
    const int ring = cols - 1 + (cols % 2);
    const Schedule start(team, ring);
    Busy busy{cols > 1, cols > 1};
    for (int number = 1; number <= most_sweeps && busy.block; number++) {
        const bool rotated =
            sweep_with<T, Packs>(team.layout.lane_bits, start, ring, {number, cols, busy.team});
        busy = team.poll(rotated && team.lane == 0, number);
        precondition(team, cols, number, busy.team);
    }
    return !busy.team;
}

} // namespace pgl::jacobi

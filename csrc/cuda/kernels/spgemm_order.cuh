// Adding the terms of a piece so that those for one sum follow the order of a's row.
//
// One row of b has no column twice, so it is enough that the entries of a take turns.
#pragma once

#include "cuda/kernels/spgemm_walk.cuh"

namespace pgl::spgemm {

// Sums in shared memory. All that are due are read before any is written, to wait only once.
template <typename W>
struct SharedSums {
    W *sums;

    __device__ W read(int slot) const {
        return sums[slot];
    }

    __device__ void add(int slot, W old, W value) const {
        sums[slot] = old + value;
    }
};

// Sums in global memory. These adds are atomic only so that nothing waits for them.
template <typename W>
struct GlobalSums {
    W *sums;

    __device__ W read(int /*slot*/) const {
        return {};
    }

    __device__ void add(int slot, W /*old*/, W value) const {
        auto *const parts = reinterpret_cast<double *>(sums + slot);
        atomicAdd(parts, real(value));
        if constexpr (is_complex<W>) {
            atomicAdd(parts + 1, value.im);
        }
    }
};

// The terms whose turn it is, of which no two are for one sum.
template <int Steps, typename Sums, typename W>
__device__ void add_due(const int (&turns)[Steps], int turn, Sums sums, const int (&slots)[Steps],
                        const W (&terms)[Steps]) {
    W old[Steps];
#pragma unroll
    for (int i = 0; i < Steps; i++) {
        old[i] = turns[i] == turn ? sums.read(slots[i]) : W{};
    }
#pragma unroll
    for (int i = 0; i < Steps; i++) {
        if (turns[i] == turn) {
            sums.add(slots[i], old[i], terms[i]);
        }
    }
}

// Within one warp.
template <int Steps>
struct Turns {
    int mine[Steps]; // Below zero for a lane that has no term.
    int counts[Steps];
    int entries; // Those of the whole piece, if they are few enough to be the turns. Otherwise 0.

    // With many entries, the steps go one by one. With very many, it pays to find the lanes that
    // really meet.
    template <typename T>
    __device__ Turns(const Piece<Steps, T> &piece, const int (&slots)[Steps]) {
        const int count = piece.firsts[Steps] - piece.firsts[0] + 1;
        entries = count <= Steps ? count : 0;
#pragma unroll
        for (int i = 0; i < Steps; i++) {
            mine[i] = piece.entries[i] - (entries > 0 ? piece.firsts[0] : piece.firsts[i]);
            counts[i] = piece.firsts[i + 1] - piece.firsts[i] + 1;
        }
        if (count > 5 * Steps) {
#pragma unroll
            for (int i = 0; i < Steps; i++) {
                mine[i] = lanes_before(__match_any_sync(all_lanes, slots[i]));
                counts[i] = warp_max(slots[i] < 0 ? -1 : mine[i]) + 1;
            }
        }
#pragma unroll
        for (int i = 0; i < Steps; i++) {
            mine[i] = slots[i] < 0 ? -1 : mine[i];
        }
    }

    template <typename Sums, typename W>
    __device__ void add(Sums sums, const int (&slots)[Steps], const W (&terms)[Steps]) const {
        if (entries > 0) {
#pragma unroll 1
            for (int turn = 0; turn < entries; turn++) {
                add_due(mine, turn, sums, slots, terms);
                __syncwarp();
            }
            return;
        }
#pragma unroll
        for (int i = 0; i < Steps; i++) {
            auto take = [&](int turn) {
                if (mine[i] == turn) {
                    sums.add(slots[i], sums.read(slots[i]), terms[i]);
                }
                __syncwarp();
            };
            take(0);
            take(1);
#pragma unroll 1
            for (int turn = 2; turn < counts[i]; turn++) {
                take(turn);
            }
        }
    }
};

// One piece for each of `warps` warps, which together hold these entries of a. All of the block
// must call this, and it ends with a barrier. The entries take turns, unless the warps are fewer.
template <int Steps, typename T, typename Sums>
__device__ void add_round(Piece<Steps, T> piece, const int (&slots)[Steps], Sums sums, int warps,
                          int first_entry, int last_entry) {
    if (last_entry - first_entry < warps + (warps / 2)) {
#pragma unroll
        for (int i = 0; i < Steps; i++) {
            piece.entries[i] = slots[i] < 0 ? -1 : piece.entries[i];
        }
#pragma unroll 1
        for (int entry = first_entry; entry <= last_entry; entry++) {
            if (piece.firsts[0] <= entry && entry <= piece.firsts[Steps]) {
                add_due(piece.entries, entry, sums, slots, piece.terms);
            }
            __syncthreads();
        }
        return;
    }
    const Turns<Steps> turns(piece, slots);
    const int own = warp_in_block();
#pragma unroll 1
    for (int warp = 0; warp < warps; warp++) {
        if (warp == own) {
            turns.add(sums, slots, piece.terms);
        }
        __syncthreads();
    }
}

} // namespace pgl::spgemm

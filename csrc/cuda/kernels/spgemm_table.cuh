// A set of columns in shared memory: a hash table that must never become full.
#pragma once

#include "cuda/kernels/spgemm.cuh"

namespace pgl::spgemm {

struct Table {
    static constexpr int unused = -1;
    int *keys;
    unsigned
        slots; // A prime, so that every stride reaches every slot. One less than a multiple of 4.

    template <typename Team>
    __device__ void clear() const {
#pragma unroll 2
        for (int at = Team::rank(); at <= static_cast<int>(slots / 4); at += Team::threads) {
            reinterpret_cast<Pack<int, 4> *>(keys)[at] = {{unused, unused, unused, unused}};
        }
    }

    // The golden ratio spreads the even steps of grids evenly, and a stride for each column keeps
    // down the longest search, for which the whole warp waits.
    __device__ static unsigned hash_of(int col) {
        return static_cast<unsigned>(col) * 0x9e3779b1U;
    }

    __device__ int home_of(int col) const {
        return static_cast<int>(__umulhi(hash_of(col), slots));
    }

    __device__ int after(int slot, int col) const {
        const unsigned next = slot + (((hash_of(col) >> 13) & 0xff) | 1);
        return static_cast<int>(lesser(next, next - slots));
    }

    // Sets the slot of each column, or -1 for none, and the lanes that have added theirs. The lanes
    // loop together, since they are slow to meet again after a loop of atomics.
    template <int Steps>
    __device__ void insert(const int (&cols)[Steps], int (&places)[Steps],
                           unsigned (&added)[Steps]) const {
        int seen[Steps];
#pragma unroll
        for (int i = 0; i < Steps; i++) {
            places[i] = home_of(cols[i]);
            seen[i] = cols[i] < 0 ? unused : atomicCAS(keys + places[i], unused, cols[i]);
        }
#pragma unroll
        for (int i = 0; i < Steps; i++) {
            auto missed = [&] { return seen[i] != unused && seen[i] != cols[i]; };
            while (__any_sync(all_lanes, missed())) {
                if (missed()) {
                    places[i] = after(places[i], cols[i]);
                    seen[i] = atomicCAS(keys + places[i], unused, cols[i]);
                }
            }
            added[i] = __ballot_sync(all_lanes, seen[i] != cols[i]);
            places[i] = cols[i] < 0 ? -1 : places[i];
        }
    }

    __device__ int slot_of(int col) const {
        int slot = home_of(col);
        while (keys[slot] != col) {
            slot = after(slot, col);
        }
        return slot;
    }
};

template <int Steps>
__device__ int count_added(const unsigned (&added)[Steps]) {
    int count = 0;
#pragma unroll
    for (const unsigned lanes : added) {
        count += __popc(lanes);
    }
    return count;
}

// Writes key_of(step) to the end of a list, for each column that was added.
template <int Steps, typename Key>
__device__ void list_added(const unsigned (&added)[Steps], int *end, Key key_of) {
#pragma unroll
    for (int i = 0; i < Steps; i++) {
        if ((added[i] >> lane_index() & 1) != 0) {
            end[lanes_before(added[i])] = key_of(i);
        }
        end += __popc(added[i]);
    }
}

} // namespace pgl::spgemm

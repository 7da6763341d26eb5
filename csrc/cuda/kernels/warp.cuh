// What the lanes of a warp do together with integers. Every lane must make each of these calls.
#pragma once

#include "cuda/kernels/pack.cuh"

namespace pgl {

// How many of the lanes before this one are in the mask.
__device__ inline int lanes_before(unsigned mask) {
    return __popc(mask & ((1U << lane_index()) - 1));
}

__device__ inline int warp_sum(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(all_lanes, value);
#else
    return sum_over<warp_size>(value);
#endif
}

__device__ inline int warp_max(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(all_lanes, value);
#else
    return max_over(warp_size, value);
#endif
}

// Not as the maximum of negated values: ptxas 13.0 drops a sign when it fuses two such maxima.
__device__ inline int warp_min(int value) {
    return ~warp_max(~value);
}

__device__ inline int inclusive_sum(int value) {
#pragma unroll
    for (int distance = 1; distance < warp_size; distance *= 2) {
        const int earlier = __shfl_up_sync(all_lanes, value, distance);
        value += lane_index() >= distance ? earlier : 0;
    }
    return value;
}

// A place in a list for each lane that wants one, with one atomic add for all of them.
__device__ inline int reserve_places(int *length, bool wanted) {
    const unsigned mask = __ballot_sync(all_lanes, wanted);
    const int first = lane_index() == 0 && mask != 0 ? atomicAdd(length, __popc(mask)) : 0;
    return __shfl_sync(all_lanes, first, 0) + lanes_before(mask);
}

// Compares each key of a lane with the one whose position differs by the bits of `Mask`.
template <int Mask, int Size>
__device__ void compare_in_lane(Vector<int, Size> &keys) {
#pragma unroll
    for (int i = 0; i < Size; i++) {
        if (const int other = i ^ Mask; i < other) {
            const int least = lesser(keys.items[i], keys.items[other]);
            keys.items[other] = greater(keys.items[i], keys.items[other]);
            keys.items[i] = least;
        }
    }
}

template <int Distance, int Size>
__device__ void merge_in_lane(Vector<int, Size> &keys) {
    if constexpr (Distance > 0) {
        compare_in_lane<Distance>(keys);
        merge_in_lane<Distance / 2>(keys);
    }
}

template <int Run, int Size>
__device__ void sort_in_lane(Vector<int, Size> &keys) {
    if constexpr (Run > 1) {
        sort_in_lane<Run / 2>(keys);
        compare_in_lane<Run - 1>(keys);
        merge_in_lane<Run / 4>(keys);
    }
}

template <bool Mirrored, int Size>
__device__ void compare_with_lane(Vector<int, Size> &keys, int mask) {
    const Vector<int, Size> others = exchange(keys, mask);
    const bool is_first = lane_index() < (lane_index() ^ mask);
#pragma unroll
    for (int i = 0; i < Size; i++) {
        const int other = others.items[Mirrored ? Size - 1 - i : i];
        keys.items[i] = is_first ? lesser(keys.items[i], other) : greater(keys.items[i], other);
    }
}

// A bitonic network, whose first stage for each run mirrors its upper half, so that all runs
// ascend. Unrolled, the large ones would not fit the instruction cache.
template <int Size>
__device__ void sort_across_lanes(Vector<int, Size> &keys) {
    sort_in_lane<Size>(keys);
#pragma unroll 1
    for (int lanes = 2; lanes <= warp_size; lanes *= 2) {
        compare_with_lane<true>(keys, lanes - 1);
#pragma unroll 1
        for (int distance = lanes / 4; distance > 0; distance /= 2) {
            compare_with_lane<false>(keys, distance);
        }
        merge_in_lane<Size / 2>(keys);
    }
}

constexpr int longest_warp_sort = 16 * warp_size;

// Sorts keys in shared memory, which is aligned to 16 bytes and has room for a multiple of that.
template <int Size = 1>
__device__ void warp_sort(int *keys, int count) {
    if constexpr (Size * warp_size < longest_warp_sort) {
        if (count > Size * warp_size) {
            warp_sort<2 * Size>(keys, count);
            return;
        }
    }
    Vector<int, Size> held;
#pragma unroll
    for (int i = 0; i < Size; i++) {
        const int at = (i * warp_size) + lane_index();
        held.items[i] = at < count ? keys[at] : INT32_MAX;
    }
    sort_across_lanes(held);
    __syncwarp();
    constexpr int width = lesser(Size, 4);
#pragma unroll
    for (int first = 0; first < Size; first += width) {
        Pack<int, width> pack;
#pragma unroll
        for (int i = 0; i < width; i++) {
            pack.items[i] = held.items[first + i];
        }
        const int at = (lane_index() * Size) + first;
        if (at < count) {
            *reinterpret_cast<Pack<int, width> *>(keys + at) = pack;
        }
    }
    __syncwarp();
}

} // namespace pgl

// A subset of positions, as one bit each, that can tell how many of them come before any position.
#pragma once

#include "cuda/kernels/cub.cuh"

namespace pgl {

struct Selection {
    unsigned *words;
    int64_t *counts; // For each word, of the words before it.

    __device__ bool has(int64_t at) const {
        return (words[at >> 5] >> (at & 31)) & 1;
    }

    // For any position up to the size.
    __device__ int64_t before(int64_t at) const {
        return counts[at >> 5] + __popc(words[at >> 5] & ((1U << (at & 31)) - 1));
    }
};

template <typename Predicate>
__global__ void select_kernel(Selection selection, int64_t size, int64_t words,
                              Predicate is_chosen) {
    for (int64_t at = thread_index(); at < words * warp_size; at += thread_count()) {
        const unsigned word = __ballot_sync(all_lanes, at < size && is_chosen(at));
        if (lane_index() == 0) {
            selection.words[at / warp_size] = word;
            selection.counts[at / warp_size] = __popc(word);
        }
    }
}

// Waits for the number chosen.
template <typename Predicate>
pgl_status select(pgl_call *call, int64_t size, Predicate is_chosen, Selection &selection,
                  int64_t &chosen) {
    const int64_t words = (size / warp_size) + 2; // The last is empty, so it counts all.
    PGL_TRY(scratch(call, words, selection.words));
    PGL_TRY(scratch(call, words, selection.counts));
    PGL_TRY(launch(call, select_kernel<Predicate>, strided_grid(call, words * warp_size), selection,
                   size, words, is_chosen));
    PGL_TRY(exclusive_sum(call, selection.counts, words));
    return pgl_cuda_download(call, &chosen, selection.counts + words - 1, sizeof chosen);
}

} // namespace pgl

// Keeping the largest entries of each row, a warp to a row.
//
// The warp reads its row once, and moves the entries that beat a bar to the front. Whenever those
// are well over the number wanted, it cuts them down to that number, which raises the bar.
#include "cuda/kernels/csr.cuh"
#include "cuda/kernels/cub.cuh"
#include "cuda/kernels/warp.cuh"

namespace pgl {
namespace {

template <typename T>
__device__ int64_t key_of(T value) {
    return pgl_magnitude_key({real(value), imag(value)});
}

template <typename Index, typename T>
struct Front {
    Index *cols;
    T *values;
    int length = 0;

    // Every lane offers an entry that lies at the front's end or beyond.
    __device__ void append(bool wanted, int64_t at, T value) {
        const unsigned mask = __ballot_sync(all_lanes, wanted);
        if (mask == 0) {
            return;
        }
        const Index col = wanted ? cols[at] : 0;
        __syncwarp();
        if (wanted) {
            cols[length + lanes_before(mask)] = col;
            values[length + lanes_before(mask)] = value;
        }
        __syncwarp();
        length += __popc(mask);
    }

    __device__ int count_from(int64_t key) const {
        int count = 0;
        for (int64_t at = lane_index(); at < length; at += warp_size) {
            count += key_of(values[at]) >= key ? 1 : 0;
        }
        return warp_sum(count);
    }

    // Returns a key that all those kept reach, and that none of those dropped exceeds.
    __device__ int64_t cut_to(int most) {
        int64_t bar = 0;
        int reaching = length;
        for (int bit = 62; bit >= 0 && reaching > most; bit--) {
            const int count = count_from(bar | (int64_t{1} << bit));
            bar |= count >= most ? int64_t{1} << bit : 0;
            reaching = count >= most ? count : reaching;
        }
        int ties_left = most - count_from(bar + 1);
        const int old_length = length;
        length = 0;
        for (int64_t at = lane_index(); at - lane_index() < old_length; at += warp_size) {
            const T value = at < old_length ? values[at] : T{};
            const int64_t key = at < old_length ? key_of(value) : -1;
            const unsigned ties = __ballot_sync(all_lanes, key == bar);
            append(key > bar || (key == bar && lanes_before(ties) < ties_left), at, value);
            ties_left -= __popc(ties);
        }
        return bar;
    }
};

// The row after the last counts as empty, so that the scan gives a total.
template <typename Index, typename T>
__global__ void prune_kernel(int64_t *counts, Csr<Index, T> a, pgl_pruning rule) {
    constexpr int batch = 8;
    constexpr int64_t lanes = warp_size;
    const int64_t row = thread_index() / warp_size;
    if (row > a.rows) {
        return;
    }
    const int64_t start = a.pointers[row];
    const int64_t length = row < a.rows ? a.pointers[row + 1] - start : 0;
    Front<Index, T> front{const_cast<Index *>(a.indices) + start,
                          const_cast<T *>(a.values) + start};
    int64_t bar = rule.bar;
    for (int64_t first = lane_index(); first - lane_index() < length; first += batch * lanes) {
        T values[batch];
#pragma unroll
        for (int i = 0; i < batch; i++) {
            values[i] = first + (i * lanes) < length ? front.values[first + (i * lanes)] : T{};
        }
#pragma unroll
        for (int i = 0; i < batch; i++) {
            const int64_t at = first + (i * lanes);
            front.append(at < length && key_of(values[i]) > bar, at, values[i]);
        }
        const bool is_last = first - lane_index() + (batch * lanes) >= length;
        if (front.length > (is_last ? rule.most : (int64_t{2} * rule.most) + 64)) {
            bar = greater(bar, front.cut_to(rule.most));
        }
    }
    if (lane_index() == 0) {
        counts[row] = front.length;
    }
}

template <typename Index, typename T>
__global__ void collect_kernel(Output<T> to, const int64_t *starts, Csr<Index, T> a) {
    const int64_t row = thread_index() / warp_size;
    if (row <= a.rows && lane_index() == 0) {
        pgl_store_index(to.pointers, row, starts[row]);
    }
    const int64_t length = row < a.rows ? starts[row + 1] - starts[row] : 0;
    for (int64_t at = lane_index(); at < length; at += warp_size) {
        const int64_t source = a.pointers[row] + at;
        to.store(starts[row] + at, a.indices[source], a.values[source]);
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_csr_prune(pgl_call *call, pgl_csr *to, const pgl_csr *from, pgl_pruning rule,
                              pgl_placer place) {
    const int64_t length = int64_t{from->rows} + 1;
    const Grid grid{pgl_ceil_div(length, 2), 2 * warp_size};
    int64_t *starts = nullptr;
    PGL_TRY(scratch(call, length, starts));
    return with_csr_types(*from, [&](auto index, auto zero) {
        using Index = decltype(index);
        using T = decltype(zero);
        const Csr<Index, T> a(*from);
        PGL_TRY(launch(call, prune_kernel<Index, T>, grid, starts, a, rule));
        PGL_TRY(exclusive_sum(call, starts, length));
        PGL_TRY(pgl_cuda_download(call, &to->nnz, starts + from->rows, sizeof to->nnz));
        PGL_TRY(place(call, to));
        return launch(call, collect_kernel<Index, T>, grid, Output<T>(*to), starts, a);
    });
}

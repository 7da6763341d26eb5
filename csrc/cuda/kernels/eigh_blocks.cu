// The triangular factors of blocks of reflectors.
#include "cuda/kernels/scalar.cuh"

namespace pgl {
namespace {

constexpr int rows_per_block = block_threads / warp_size;

// f[row, j] = -tau[j] (f[row, :j] . gram[:j, j]), so the rows are independent. A warp has one, and
// adds each entry that it finds to the sums of all later ones. The width is a multiple of a block's
// rows.
template <typename T, int Slots>
__global__ void __launch_bounds__(block_threads)
    factors_kernel(Matrix<T> f, Matrix<T> grams, const T *all_taus) {
    constexpr int widest = Slots * warp_size;
    constexpr int staged = lesser<int>(32 * PGL_KIB / (widest * sizeof(T)), warp_size);
    __shared__ T overlaps[staged][widest];
    const int width = f.cols;
    int64_t item = int64_t{blockIdx.x} * rows_per_block;
    const int first_row = take_remainder(item, width);
    const int row = first_row + warp_in_block();
    T sums[Slots];
#pragma unroll
    for (int slot = 0; slot < Slots; slot++) {
        sums[slot] = make<T>((slot * warp_size) + lane_index() == row ? 1.0 : 0.0);
    }
#pragma unroll
    for (int slot = 0; slot < Slots; slot++) {
        const int own = (slot * warp_size) + lane_index();
        const T tau = own < width ? all_taus[(item * width) + own] : T{};
#pragma unroll 1
        for (int first = greater(slot * warp_size, first_row / staged * staged);
             first < lesser((slot + 1) * warp_size, width); first += staged) {
            __syncthreads();
#pragma unroll
            for (int start = 0; start < staged * widest; start += block_threads) {
                const int j = first + ((start + thread_in_block()) / widest);
                const int col = (start + thread_in_block()) % widest;
                overlaps[j - first][col] =
                    col > j && col < width ? conj(load_constant(grams.address(item, col, j))) : T{};
            }
            __syncthreads();
#pragma unroll 4
            for (int j = 0; j < staged; j++) {
                const T found = value_of_lane(sums[slot] * tau, (first + j) % warp_size) * -1.0;
#pragma unroll
                for (int later = slot; later < Slots; later++) {
                    sums[later] = multiply_add(
                        found, overlaps[j][(later * warp_size) + lane_index()], sums[later]);
                }
            }
        }
        if (own < width) {
            f.set(item, row, own, sums[slot] * tau);
        }
    }
}

template <typename T, int Slots = 2>
pgl_status find_factors(pgl_call *call, pgl_matrix f, pgl_matrix grams, const T *taus) {
    if constexpr (Slots * warp_size < PGL_WIDEST_REFLECTOR_BLOCK) {
        if (f.cols > Slots * warp_size) {
            return find_factors<T, 2 * Slots>(call, f, grams, taus);
        }
    }
    return launch(call, factors_kernel<T, Slots>, {f.count * f.rows / rows_per_block}, Matrix<T>(f),
                  Matrix<T>(grams), taus);
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_block_factors(pgl_call *call, pgl_matrix f, pgl_matrix grams,
                                  const char *taus) {
    return with_type(f.dtype, [&](auto zero) {
        return find_factors(call, f, grams, reinterpret_cast<const Wide<decltype(zero)> *>(taus));
    });
}

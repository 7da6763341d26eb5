// The triangular factors of blocks of reflectors.
#include "cuda/kernels/scalar.cuh"

namespace pgl {
namespace {

// f[row, j] = -tau[j] (f[row, :j] . gram[:j, j]), so the rows are independent. A warp has one, and
// adds each entry that it finds to the sums of all later ones.
template <typename T, int Slots>
__global__ void factors_kernel(Matrix<T> f, Matrix<T> grams, const T *all_taus) {
    const int width = f.cols;
    int64_t item = thread_index() / warp_size;
    const int row = take_remainder(item, width);
    if (item >= f.count) {
        return;
    }
    T sums[Slots];
#pragma unroll
    for (int slot = 0; slot < Slots; slot++) {
        sums[slot] = make<T>((slot * warp_size) + lane_index() == row ? 1.0 : 0.0);
    }
#pragma unroll
    for (int slot = 0; slot < Slots; slot++) {
        const int first = slot * warp_size;
        const int own = first + lane_index();
        const T tau = own < width ? all_taus[(item * width) + own] : T{};
#pragma unroll 4
        for (int j = greater(first, row); j < lesser(first + warp_size, width); j++) {
            const T found = value_of_lane(sums[slot] * tau, j - first) * -1.0;
#pragma unroll
            for (int later = slot; later < Slots; later++) {
                const int col = (later * warp_size) + lane_index();
                const T overlap = col > j && col < width ? load_constant(grams.address(item, col, j)) : T{};
                sums[later] = multiply_add(found, conj(overlap), sums[later]);
            }
        }
        if (own < width) {
            f.set(item, row, own, sums[slot] * tau);
        }
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

pgl_status pgl_cuda_block_factors(pgl_call *call, pgl_matrix f, pgl_matrix grams,
                                  const char *taus) {
    return with_type(f.dtype, [&](auto zero) {
        using T = Wide<decltype(zero)>;
        constexpr int threads = 128;
        const auto kernel = f.cols <= 2 * warp_size
                                ? factors_kernel<T, 2>
                                : factors_kernel<T, PGL_WIDEST_REFLECTOR_BLOCK / warp_size>;
        return launch(call, kernel, {pgl_ceil_div(f.count * f.rows * warp_size, threads), threads},
                      Matrix<T>(f), Matrix<T>(grams), reinterpret_cast<const T *>(taus));
    });
}

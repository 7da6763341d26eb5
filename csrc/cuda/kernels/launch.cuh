// Launching on the call's stream, and the place of a thread in its grid.
#pragma once

#include <cuda_runtime.h>
#include <type_traits>

#include "core/element.h"

extern "C" {
#include "cuda/primitives.h"
}

namespace pgl {

constexpr int warp_size = 32;
constexpr unsigned all_lanes = 0xffffffffU;
constexpr int block_threads = 256;

struct Grid {
    int64_t blocks;
    int threads = block_threads;
    int64_t shared_bytes = 0;
    int64_t static_shared_bytes = 0; // It counts against the same limits.
    unsigned shared_percent = 0;     // How much of the L1 cache may be shared memory; 0 for any.
    // The blocks wait for each other, so all must run at once. If they cannot, the launch declines.
    bool together = false;
};

// A grid for a loop of `threads` iterations that strides by thread_count().
inline Grid strided_grid(const pgl_call *call, int64_t threads) {
    const int64_t enough = int64_t{64} * pgl_session_of(call)->multiprocessors;
    return {pgl_min(pgl_ceil_div(threads, block_threads), enough)};
}

template <typename... Parameters, typename... Arguments>
pgl_status launch(pgl_call *call, void (*kernel)(Parameters...), Grid grid,
                  Arguments... arguments) {
    if (grid.blocks == 0) {
        return PGL_OK;
    }
    if (grid.blocks > INT32_MAX) {
        return PGL_FAIL(call, PGL_OVERFLOW, "the stack is too long for one launch; split it");
    }
    // Always the device's most, so that calls from other threads cannot lower it under us.
    if (grid.shared_bytes + grid.static_shared_bytes > 48 * PGL_KIB) {
        const auto most = static_cast<int>(pgl_session_of(call)->shared_bytes -
                                           (pgl_ceil_div(grid.static_shared_bytes, 16) * 16));
        PGL_TRY(pgl_check_cuda(
            call, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
            "reserve shared memory"));
    }
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
    config.blockDim = dim3(grid.threads);
    config.dynamicSmemBytes = grid.shared_bytes;
    config.stream = pgl_stream(call);
    cudaLaunchAttribute attributes[2] = {};
    config.attrs = attributes;
    if (grid.shared_percent > 0) {
        attributes[config.numAttrs].id = cudaLaunchAttributePreferredSharedMemoryCarveout;
        attributes[config.numAttrs++].val.sharedMemCarveout = grid.shared_percent;
    }
    if (grid.together) {
        attributes[config.numAttrs].id = cudaLaunchAttributeCooperative;
        attributes[config.numAttrs++].val.cooperative = 1;
    }
    const cudaError_t error = cudaLaunchKernelEx(&config, kernel, arguments...);
    const pgl_status status = pgl_check_cuda(call, error, "launch a kernel");
    const bool refused =
        error == cudaErrorCooperativeLaunchTooLarge || error == cudaErrorNotSupported;
    return grid.together && refused ? PGL_DECLINED : status;
}

template <typename T>
pgl_status scratch(pgl_call *call, int64_t count, T *&pointer) {
    return pgl_scratch(call, count, sizeof(T), static_cast<void *>(&pointer));
}

__device__ inline char *dynamic_shared() {
    extern __shared__ __align__(16) char shared[];
    return shared;
}

__device__ inline int thread_in_block() {
    return static_cast<int>(threadIdx.x);
}

__device__ inline int lane_index() {
    return thread_in_block() % warp_size;
}

// Every lane must call this. The shuffle tells the compiler that all get the same value.
__device__ inline int warp_in_block() {
    return __shfl_sync(all_lanes, thread_in_block() / warp_size, 0);
}

// A place in dynamic shared memory, for kernels that do much arithmetic on such places.
using SharedAddress = int;

// Every lane of the warp must call this. The shuffle changes nothing, but it keeps the compiler
// from working the address out again at each use, from special registers that are slow to read.
__device__ inline SharedAddress shared_address(int offset) {
#ifdef __CUDA_ARCH__
    offset += static_cast<int>(__cvta_generic_to_shared(dynamic_shared()));
#endif
    return __shfl_sync(all_lanes, offset, lane_index());
}

template <typename T>
__device__ T &shared_at(SharedAddress address) {
#ifdef __CUDA_ARCH__
    return *static_cast<T *>(__cvta_shared_to_generic(static_cast<unsigned>(address)));
#else
    return *reinterpret_cast<T *>(dynamic_shared() + address);
#endif
}

// The word that moves a value of this size in one instruction. A double that came as two halves
// would be copied to a pair of registers, which makes the thread wait for the load at once.
template <typename T>
using Word = std::conditional_t<
    sizeof(T) == 2, unsigned short,
    std::conditional_t<
        sizeof(T) == 4, int,
        std::conditional_t<sizeof(T) == 8,
                           std::conditional_t<std::is_arithmetic_v<T>, long long, int2>, int4>>>;

template <typename To, typename From>
__device__ To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

// For data that streams past, and should not push other data out of the caches.
template <typename T>
__device__ T load_once(const T *from) {
    return same_bits<T>(__ldcs(reinterpret_cast<const Word<T> *>(from)));
}

template <typename T>
__device__ void store_once(T *to, T value) {
    __stcs(reinterpret_cast<Word<T> *>(to), same_bits<Word<T>>(value));
}

// Starts a run of memory on its way to the L2 cache, as data that streams past. It needs the copy
// engine of Hopper and later cards.
template <typename T>
__device__ void prefetch([[maybe_unused]] const T *from, [[maybe_unused]] int count) {
#if __CUDA_ARCH__ >= 900
    constexpr size_t unit = 16;
    const size_t start = (__cvta_generic_to_global(from) + unit - 1) / unit * unit;
    const size_t end = __cvta_generic_to_global(from + count) / unit * unit;
    if (start < end) {
        uint64_t policy = 0;
        asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
        asm volatile("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;" ::"l"(start),
                     "r"(static_cast<unsigned>(end - start)), "l"(policy));
    }
#endif
}

// For data that the kernel never writes, so that the load may move ahead of its stores.
template <typename T>
__device__ T load_constant(const T *from) {
    return same_bits<T>(__ldg(reinterpret_cast<const Word<T> *>(from)));
}

__device__ inline int64_t thread_index() {
    return (int64_t{blockIdx.x} * blockDim.x) + threadIdx.x;
}

__device__ inline int64_t thread_count() {
    return int64_t{gridDim.x} * blockDim.x;
}

// Returns the remainder and leaves the quotient in `value`. 64-bit division is several times
// slower.
__device__ inline int take_remainder(int64_t &value, int divisor) {
    const int64_t quotient = value <= UINT32_MAX
                                 ? static_cast<uint32_t>(value) / static_cast<uint32_t>(divisor)
                                 : value / divisor;
    const int remainder = static_cast<int>(value - (quotient * divisor));
    value = quotient;
    return remainder;
}

__host__ __device__ constexpr int power_of_two_from(int least) {
    int power = 1;
    while (power < least) {
        power *= 2;
    }
    return power;
}

template <typename T>
__host__ __device__ constexpr T lesser(T a, T b) {
    return a < b ? a : b;
}

template <typename T>
__host__ __device__ constexpr T greater(T a, T b) {
    return a > b ? a : b;
}

} // namespace pgl

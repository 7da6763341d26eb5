#include "cuda/kernels/cub.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

namespace pgl {
namespace {

// CUB is called twice: without a workspace, to learn its size, and then with it.
template <typename Algorithm>
pgl_status run(pgl_call *call, const char *action, Algorithm algorithm) {
    size_t bytes = 0;
    char *workspace = nullptr;
    PGL_TRY(pgl_check_cuda(call, algorithm(nullptr, bytes), action));
    PGL_TRY(scratch(call, static_cast<int64_t>(bytes), workspace));
    return pgl_check_cuda(call, algorithm(workspace, bytes), action);
}

} // namespace

pgl_status exclusive_sum(pgl_call *call, int64_t *values, int64_t count) {
    return run(call, "scan", [&](void *workspace, size_t &bytes) {
        return cub::DeviceScan::ExclusiveSum(workspace, bytes, values, count, pgl_stream(call));
    });
}

pgl_status sort_pairs(pgl_call *call, uint64_t *&keys, int64_t *&values, int64_t count,
                      int first_bit, int end_bit) {
    uint64_t *spare_keys = nullptr;
    int64_t *spare_values = nullptr;
    PGL_TRY(scratch(call, count, spare_keys));
    PGL_TRY(scratch(call, count, spare_values));
    cub::DoubleBuffer<uint64_t> key_buffers(keys, spare_keys);
    cub::DoubleBuffer<int64_t> value_buffers(values, spare_values);
    PGL_TRY(run(call, "sort", [&](void *workspace, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(workspace, bytes, key_buffers, value_buffers, count,
                                               first_bit, end_bit, pgl_stream(call));
    }));
    keys = key_buffers.Current();
    values = value_buffers.Current();
    return PGL_OK;
}

} // namespace pgl

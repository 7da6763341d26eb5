#include "cuda/library.h"

#include <cusparse.h>
#include <pthread.h>
#include <string.h>

#include "cuda/backend.h"
#include "cuda/handles.h"

#define MAX_DEVICES 64

/* Freed memory that our pool keeps for the next call; the rest goes back to the driver. */
#define KEPT_BYTES (1024 * PGL_MIB)

static pgl_cuda_versions versions(void) {
    pgl_cuda_versions found = {0};
    int major = 0;
    int minor = 0;
    (void)cudaDriverGetVersion(&found.driver);
    found.runtime = CUDART_VERSION;
    (void)cublasGetVersion(NULL, &found.cublas);
    (void)cusolverGetVersion(&found.cusolver);
    (void)cusparseGetProperty(MAJOR_VERSION, &major);
    (void)cusparseGetProperty(MINOR_VERSION, &minor);
    (void)cusparseGetProperty(PATCH_LEVEL, &found.cusparse);
    found.cusparse += (1000 * major) + (100 * minor);
    return found;
}

static int device_count(void) {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

static pgl_status describe_device(pgl_call *call, pgl_device_info *info) {
    struct cudaDeviceProp properties;
    PGL_TRY(pgl_check_cuda(call, cudaGetDeviceProperties(&properties, call->device),
                           "query the device"));
    memcpy(info->name, properties.name, sizeof info->name);
    info->major = properties.major;
    info->minor = properties.minor;
    info->bytes = (int64_t)properties.totalGlobalMem;
    return PGL_OK;
}

static pgl_status find_device(pgl_call *call, const char *name, const void *pointer) {
    if (pointer == NULL) {
        return pgl_check_cuda(call, cudaGetDevice(&call->device), "find a device");
    }
    struct cudaPointerAttributes attributes;
    PGL_TRY(
        pgl_check_cuda(call, cudaPointerGetAttributes(&attributes, pointer), "look up a pointer"));
    if (attributes.type == cudaMemoryTypeUnregistered) {
        return PGL_FAIL(call, PGL_BAD_VALUE,
                        "%s has the data pointer %p, which no GPU can read; copy it to a GPU", name,
                        pointer);
    }
    call->device = attributes.device;
    return PGL_OK;
}

static cudaError_t get_pool(int device, cudaMemPool_t *pool) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static cudaMemPool_t pools[MAX_DEVICES];
    if (device >= MAX_DEVICES) {
        return cudaErrorInvalidDevice;
    }
    cudaError_t error = cudaSuccess;
    (void)pthread_mutex_lock(&lock);
    if (pools[device] == NULL) {
        struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                              .location = {cudaMemLocationTypeDevice, device}};
        uint64_t kept = KEPT_BYTES;
        error = cudaMemPoolCreate(pool, &properties);
        if (error == cudaSuccess) {
            pools[device] = *pool;
            error = cudaMemPoolSetAttribute(*pool, cudaMemPoolAttrReleaseThreshold, &kept);
        }
    }
    *pool = pools[device];
    (void)pthread_mutex_unlock(&lock);
    return error;
}

static pgl_status allocate(pgl_call *call, int64_t bytes, char **data) {
    void *previous = NULL;
    PGL_TRY(pgl_select_device(call, &previous));
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaError_t error = cudaStreamIsCapturing(pgl_stream(call), &capture);
    call->capturing = capture != cudaStreamCaptureStatusNone;
    cudaMemPool_t pool = NULL;
    if (error == cudaSuccess && !call->capturing) {
        error = get_pool(call->device, &pool);
    }
    if (pool != NULL) {
        error = cudaMallocFromPoolAsync((void **)data, (size_t)bytes, pool, pgl_stream(call));
    }
    pgl_restore_context(previous);
    PGL_TRY(pgl_refuse_capture(call, "only CuPy and PyTorch arrays have a pool for that"));
    return pgl_check_cuda(call, error, "allocate memory");
}

static pgl_status release(pgl_call *call, char *data, bool shared) {
    void *previous = NULL;
    PGL_TRY(pgl_select_device(call, &previous));
    cudaError_t error = shared ? cudaDeviceSynchronize() : cudaSuccess;
    if (error == cudaSuccess) {
        error = cudaFreeAsync(data, shared ? cudaStreamLegacy : pgl_stream(call));
    }
    pgl_restore_context(previous);
    return pgl_check_cuda(call, error, "free memory");
}

static pgl_status transfer(pgl_call *call, void *to, const void *from, int64_t bytes) {
    void *previous = NULL;
    PGL_TRY(pgl_select_device(call, &previous));
    cudaError_t error = cudaSuccess;
    if (bytes > 0) {
        error = cudaMemcpyAsync(to, from, (size_t)bytes, cudaMemcpyDefault, pgl_stream(call));
    }
    if (error == cudaSuccess) {
        error = cudaStreamSynchronize(pgl_stream(call));
    }
    pgl_restore_context(previous);
    return pgl_check_cuda(call, error, "finish its work");
}

__attribute__((visibility("default"))) const pgl_cuda_library pgl_cuda = {
    .backend = &pgl_cuda_backend,
    .versions = versions,
    .device_count = device_count,
    .describe_device = describe_device,
    .find_device = find_device,
    .allocate = allocate,
    .release = release,
    .transfer = transfer,
};

#include "cuda/session.h"

#include <cuda.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/handles.h"
#include "cuda/mailbox.h"

pgl_status pgl_check_cuda(pgl_call *call, cudaError_t error, const char *action) {
    if (error == cudaSuccess) {
        return PGL_OK;
    }
    (void)cudaGetLastError(); /* Or the next launch would report it again. */
    bool starved = error == cudaErrorMemoryAllocation;
    call->driver_starved |= starved;
    return PGL_FAIL(call, starved ? PGL_NO_MEMORY : PGL_RUNTIME_ERROR, "CUDA failed to %s: %s (%s)",
                    action, cudaGetErrorString(error), cudaGetErrorName(error));
}

/* Switching back with cudaSetDevice would create a context on device 0 in a thread that had none,
   so the driver's own context calls are used. They are looked up, as libcuda is never linked. */
static CUresult (*get_context)(CUcontext *);
static CUresult (*set_context)(CUcontext);
static cudaError_t lookup_error;

static void look_up_driver(void) {
    const unsigned version = 12000;
    lookup_error = cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", (void **)&get_context,
                                                    version, cudaEnableDefault, NULL);
    if (lookup_error == cudaSuccess) {
        lookup_error = cudaGetDriverEntryPointByVersion("cuCtxSetCurrent", (void **)&set_context,
                                                        version, cudaEnableDefault, NULL);
    }
}

pgl_status pgl_select_device(pgl_call *call, void **previous) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, look_up_driver);
    PGL_TRY(pgl_check_cuda(call, lookup_error, "reach the driver"));
    CUcontext context = NULL;
    (void)get_context(&context);
    *previous = context;
    return pgl_check_cuda(call, cudaSetDevice(call->device), "select the device");
}

void pgl_restore_context(void *previous) {
    (void)set_context((CUcontext)previous);
}

static cudaError_t order_streams(cudaStream_t earlier, cudaStream_t later) {
    cudaEvent_t event = NULL;
    cudaError_t error = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    if (error != cudaSuccess) {
        return error;
    }
    error = cudaEventRecord(event, earlier);
    if (error == cudaSuccess) {
        error = cudaStreamWaitEvent(later, event, 0);
    }
    (void)cudaEventDestroy(event);
    return error;
}

static pgl_status open_session(pgl_call *call, pgl_session *session) {
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    PGL_TRY(pgl_check_cuda(call, cudaStreamIsCapturing(pgl_stream(call), &capture),
                           "query the stream"));
    call->capturing = capture != cudaStreamCaptureStatusNone;
    if (call->other_stream_count > 0) {
        PGL_TRY(pgl_refuse_capture(call, "its arrays are on different streams, so use one"));
    }
    for (int i = 0; i < call->other_stream_count; i++) {
        PGL_TRY(pgl_check_cuda(call, order_streams(call->other_streams[i], pgl_stream(call)),
                               "wait for an operand's stream"));
    }
    (void)cudaDeviceGetAttribute(&session->multiprocessors, cudaDevAttrMultiProcessorCount,
                                 call->device);
    return pgl_check_cuda(call,
                          cudaDeviceGetAttribute(&session->shared_bytes,
                                                 cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                                 call->device),
                          "query the device");
}

pgl_status pgl_cuda_begin(pgl_call *call) {
    pgl_session *session = calloc(1, sizeof *session);
    if (session == NULL) {
        return PGL_FAIL(call, PGL_NO_MEMORY, "the host is out of memory");
    }
    pgl_status status = pgl_select_device(call, &session->previous_context);
    if (status == PGL_OK) {
        status = open_session(call, session);
        if (status != PGL_OK) {
            pgl_restore_context(session->previous_context);
        }
    }
    if (status != PGL_OK) {
        free(session);
        return status;
    }
    call->backend_state = session;
    return PGL_OK;
}

/* A failure here means a lost context, which the caller's next CUDA call reports. */
void pgl_cuda_end(pgl_call *call) {
    pgl_session *session = pgl_session_of(call);
    pgl_return_handles(call);
    pgl_return_mailbox(call);
    for (int i = 0; i < call->other_stream_count; i++) {
        (void)order_streams(pgl_stream(call), call->other_streams[i]);
    }
    pgl_restore_context(session->previous_context);
    free(session);
    call->backend_state = NULL;
}

/* The source is pageable, so it has been read by the time this returns. */
pgl_status pgl_cuda_upload(pgl_call *call, void *to, const void *host, int64_t bytes) {
    return pgl_check_cuda(
        call, cudaMemcpyAsync(to, host, (size_t)bytes, cudaMemcpyHostToDevice, pgl_stream(call)),
        "copy to the device");
}

pgl_status pgl_cuda_wait(pgl_call *call) {
    return pgl_check_cuda(call, cudaStreamSynchronize(pgl_stream(call)), "finish its work");
}

pgl_status pgl_cuda_mark(pgl_call *call, cudaEvent_t *mark) {
    PGL_TRY(pgl_check_cuda(call, cudaEventCreateWithFlags(mark, cudaEventDisableTiming),
                           "create an event"));
    return pgl_check_cuda(call, cudaEventRecord(*mark, pgl_stream(call)), "record an event");
}

pgl_status pgl_cuda_wait_for(pgl_call *call, cudaEvent_t mark) {
    cudaError_t error = cudaEventSynchronize(mark);
    (void)cudaEventDestroy(mark);
    return pgl_check_cuda(call, error, "finish its work");
}

pgl_status pgl_cuda_download(pgl_call *call, void *host, const void *from, int64_t bytes) {
    void *landing = host;
    if (bytes <= PGL_MAILBOX_BYTES) {
        PGL_TRY(pgl_mailbox(call, &landing));
    }
    if (landing != from) {
        PGL_TRY(pgl_check_cuda(
            call,
            cudaMemcpyAsync(landing, from, (size_t)bytes, cudaMemcpyDeviceToHost, pgl_stream(call)),
            "copy to the host"));
    }
    PGL_TRY(pgl_cuda_wait(call));
    if (landing != host) {
        memcpy(host, landing, (size_t)bytes);
    }
    return PGL_OK;
}

pgl_status pgl_cuda_set_bytes(pgl_call *call, void *to, int value, int64_t bytes) {
    return pgl_check_cuda(call, cudaMemsetAsync(to, value, (size_t)bytes, pgl_stream(call)),
                          "set memory");
}

/* A set of handles serves one call at a time, and then goes back to a pool for good: creating one
   takes milliseconds. Handles own device memory, so the next call's stream first waits for the work
   that the last one left queued. */
#include "cuda/handles.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/arena.h"

struct pgl_handles {
    pgl_handles *next;
    int device;
    void *last_stream;
    cudaEvent_t last_use;
    cublasHandle_t blas;
    pgl_solver solver;
};

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pgl_handles *pool;

/* Prefers the set that this stream had last, which adds no dependency on another stream. */
static pgl_handles *take_from_pool(const pgl_call *call) {
    (void)pthread_mutex_lock(&pool_lock);
    pgl_handles **best = NULL;
    for (pgl_handles **link = &pool; *link != NULL; link = &(*link)->next) {
        if ((*link)->device == call->device) {
            best = link;
            if ((*link)->last_stream == call->stream) {
                break;
            }
        }
    }
    pgl_handles *handles = best ? *best : NULL;
    if (handles) {
        *best = handles->next;
    }
    (void)pthread_mutex_unlock(&pool_lock);
    return handles;
}

static pgl_status hold_handles(pgl_call *call, pgl_handles **held) {
    pgl_session *session = pgl_session_of(call);
    *held = session->handles;
    if (*held) {
        return PGL_OK;
    }
    *held = session->handles = take_from_pool(call);
    if (*held) {
        return pgl_check_cuda(call, cudaStreamWaitEvent(pgl_stream(call), (*held)->last_use, 0),
                              "order streams");
    }
    cudaEvent_t event = NULL;
    PGL_TRY(pgl_check_cuda(call, cudaEventCreateWithFlags(&event, cudaEventDisableTiming),
                           "create an event"));
    *held = session->handles = calloc(1, sizeof **held);
    if (*held == NULL) {
        (void)cudaEventDestroy(event);
        return PGL_FAIL(call, PGL_NO_MEMORY, "the host is out of memory");
    }
    **held = (pgl_handles){.device = call->device, .last_use = event};
    return PGL_OK;
}

void pgl_return_handles(pgl_call *call) {
    pgl_handles *handles = pgl_session_of(call)->handles;
    if (handles == NULL) {
        return;
    }
    handles->last_stream = call->stream;
    (void)cudaEventRecord(handles->last_use, pgl_stream(call));
    (void)pthread_mutex_lock(&pool_lock);
    handles->next = pool;
    pool = handles;
    (void)pthread_mutex_unlock(&pool_lock);
}

pgl_status pgl_cublas(pgl_call *call, cublasHandle_t *handle) {
    pgl_handles *held = NULL;
    PGL_TRY(hold_handles(call, &held));
    if (held->blas == NULL) {
        PGL_TRY(pgl_check_cublas(call, cublasCreate(handle), "cublasCreate"));
        held->blas = *handle;
    }
    *handle = held->blas;
    return pgl_check_cublas(call, cublasSetStream(*handle, pgl_stream(call)), "cublasSetStream");
}

pgl_status pgl_cusolver(pgl_call *call, pgl_solver *solver) {
    pgl_handles *held = NULL;
    PGL_TRY(hold_handles(call, &held));
    if (held->solver.params == NULL) {
        PGL_TRY(pgl_check_cusolver(call, cusolverDnCreateParams(&solver->params),
                                   "cusolverDnCreateParams"));
        held->solver.params = solver->params;
    }
    if (held->solver.handle == NULL) {
        PGL_TRY(pgl_check_cusolver(call, cusolverDnCreate(&solver->handle), "cusolverDnCreate"));
        held->solver.handle = solver->handle;
    }
    *solver = held->solver;
    return pgl_check_cusolver(call, cusolverDnSetStream(solver->handle, pgl_stream(call)),
                              "cusolverDnSetStream");
}

/* Handles, kernels and their stacks take less than this from the driver. */
#define AMPLE_FREE_BYTES ((size_t)1 << 30)

/* Libraries report a shortage as any of several errors, "internal" and "not initialised" too. */
static bool is_nearly_full(void) {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    bool known = cudaMemGetInfo(&free_bytes, &total_bytes) == cudaSuccess;
    (void)cudaGetLastError();
    return known && free_bytes < AMPLE_FREE_BYTES;
}

static pgl_status report_failure(pgl_call *call, const char *routine, const char *reason,
                                 bool in_allocation) {
    if (!in_allocation && !is_nearly_full()) {
        return PGL_FAIL(call, PGL_RUNTIME_ERROR, "%s failed: %s", routine, reason);
    }
    call->driver_starved = true;
    return PGL_FAIL(call, PGL_NO_MEMORY, "%s failed (%s), as memory is short; free some", routine,
                    reason);
}

pgl_status pgl_check_cublas(pgl_call *call, cublasStatus_t status, const char *routine) {
    return status == CUBLAS_STATUS_SUCCESS
               ? PGL_OK
               : report_failure(call, routine, cublasGetStatusString(status),
                                status == CUBLAS_STATUS_ALLOC_FAILED);
}

pgl_status pgl_check_cusolver(pgl_call *call, cusolverStatus_t status, const char *routine) {
    if (status == CUSOLVER_STATUS_SUCCESS) {
        return PGL_OK;
    }
    pgl_text reason;
    (void)snprintf(reason.text, sizeof reason.text, "cuSOLVER's status %d", (int)status);
    return report_failure(call, routine, reason.text, status == CUSOLVER_STATUS_ALLOC_FAILED);
}

pgl_status pgl_vendor_workspace(pgl_call *call, size_t bytes, void **workspace) {
    /* A negative size reads as a huge one, which the arena refuses like any other. */
    return pgl_scratch(call, bytes > INT64_MAX ? INT64_MAX : (int64_t)bytes, 1, (void *)workspace);
}

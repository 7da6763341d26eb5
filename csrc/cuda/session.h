/* A call's hold on its device: the current context, stream order, vendor handles and errors. */
#ifndef PGL_CUDA_SESSION_H
#define PGL_CUDA_SESSION_H

#include <cuda_runtime_api.h>

#include "core/backend.h"

typedef struct pgl_handles pgl_handles;

typedef struct {
    void *previous_context;
    pgl_handles *handles; /* These two are taken from their pools at first use. */
    void *mailbox;
    int multiprocessors;
    int shared_bytes; /* The most that one block can ask for. */
} pgl_session;

static inline pgl_session *pgl_session_of(const pgl_call *call) {
    return (pgl_session *)call->backend_state;
}

static inline cudaStream_t pgl_stream(const pgl_call *call) {
    return (cudaStream_t)call->stream;
}

pgl_status pgl_check_cuda(pgl_call *call, cudaError_t error, const char *action);

/* Makes the call's device current. Pass `previous` to pgl_restore_context afterwards. */
pgl_status pgl_select_device(pgl_call *call, void **previous);
void pgl_restore_context(void *previous);

/* Marks the work that is queued so far. A mark must be waited for, which also frees it. */
pgl_status pgl_cuda_mark(pgl_call *call, cudaEvent_t *mark);
pgl_status pgl_cuda_wait_for(pgl_call *call, cudaEvent_t mark);

pgl_status pgl_cuda_begin(pgl_call *call);
void pgl_cuda_end(pgl_call *call);
pgl_status pgl_cuda_wait(pgl_call *call);
pgl_status pgl_cuda_upload(pgl_call *call, void *to, const void *host, int64_t bytes);
pgl_status pgl_cuda_download(pgl_call *call, void *host, const void *from, int64_t bytes);
pgl_status pgl_cuda_set_bytes(pgl_call *call, void *to, int value, int64_t bytes);

#endif

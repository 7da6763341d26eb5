/* A little pinned host memory for each call, which the device reaches at the same address. Small
   results arrive through it sooner than by a copy to ordinary memory. */
#ifndef PGL_CUDA_MAILBOX_H
#define PGL_CUDA_MAILBOX_H

#include "cuda/session.h"

#define PGL_MAILBOX_BYTES (512 * PGL_KIB)

/* Whoever queues a write to it waits for that write before anything else uses it. */
pgl_status pgl_mailbox(pgl_call *call, void **mailbox);

pgl_status pgl_cuda_landing(pgl_call *call, int64_t count, int64_t item_bytes, void *pointer);

/* A further number, whose write may stay queued while the mailbox serves others. */
pgl_status pgl_mailbox_flag(pgl_call *call, int **flag);

void pgl_return_mailbox(pgl_call *call);

#endif

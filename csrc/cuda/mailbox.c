#include "cuda/mailbox.h"

#include <pthread.h>

#include "core/arena.h"

/* A kernel's writes cross the bus one by one, so beyond this a copy is quicker. */
#define MOST_LANDING_BYTES (4 * PGL_KIB)

/* Pinning memory is slow, so mailboxes are kept for good. A free one points to the next. */
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static void *pool;

pgl_status pgl_mailbox(pgl_call *call, void **mailbox) {
    pgl_session *session = pgl_session_of(call);
    if (session->mailbox == NULL) {
        (void)pthread_mutex_lock(&pool_lock);
        session->mailbox = pool;
        pool = pool ? *(void **)pool : NULL;
        (void)pthread_mutex_unlock(&pool_lock);
    }
    if (session->mailbox == NULL) {
        PGL_TRY(pgl_check_cuda(call,
                               cudaHostAlloc(mailbox, PGL_MAILBOX_BYTES + sizeof(int),
                                             cudaHostAllocPortable | cudaHostAllocMapped),
                               "pin host memory"));
        session->mailbox = *mailbox;
    }
    *mailbox = session->mailbox;
    return PGL_OK;
}

pgl_status pgl_cuda_landing(pgl_call *call, int64_t count, int64_t item_bytes, void *pointer) {
    return pgl_times(count, item_bytes) <= MOST_LANDING_BYTES
               ? pgl_mailbox(call, (void **)pointer)
               : pgl_scratch(call, count, item_bytes, pointer);
}

pgl_status pgl_mailbox_flag(pgl_call *call, int **flag) {
    void *mailbox = NULL;
    PGL_TRY(pgl_mailbox(call, &mailbox));
    *flag = (int *)((char *)mailbox + PGL_MAILBOX_BYTES);
    return PGL_OK;
}

void pgl_return_mailbox(pgl_call *call) {
    void *mailbox = pgl_session_of(call)->mailbox;
    if (mailbox) {
        (void)pthread_mutex_lock(&pool_lock);
        *(void **)mailbox = pool;
        pool = mailbox;
        (void)pthread_mutex_unlock(&pool_lock);
    }
}

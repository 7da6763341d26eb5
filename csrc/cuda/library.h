/* What the CUDA shared object exports. This header needs no CUDA toolkit. */
#ifndef PGL_CUDA_LIBRARY_H
#define PGL_CUDA_LIBRARY_H

#include "core/backend.h"

typedef struct {
    char name[256];
    int major, minor;
    int64_t bytes;
} pgl_device_info;

typedef struct {
    int driver, runtime, cublas, cusolver, cusparse; /* Each in its vendor's own encoding. */
} pgl_cuda_versions;

/* Of `call`, these use only the device, the stream and the message. */
typedef struct {
    const pgl_backend *backend;
    pgl_cuda_versions (*versions)(void);
    int (*device_count)(void);
    pgl_status (*describe_device)(pgl_call *call, pgl_device_info *info);
    /* Sets the device to that of the memory; for NULL, to the current one. */
    pgl_status (*find_device)(pgl_call *call, const char *name, const void *pointer);

    /* A stream-ordered pool, for producers of arrays that have none to lend. */
    pgl_status (*allocate)(pgl_call *call, int64_t bytes, char **data);
    /* With `shared`, any stream may still be using the memory, so the whole device is awaited. */
    pgl_status (*release)(pgl_call *call, char *data, bool shared);
    /* Copies in either direction, and waits for the stream. With no bytes, it only waits. */
    pgl_status (*transfer)(pgl_call *call, void *to, const void *from, int64_t bytes);
} pgl_cuda_library;

#define PGL_CUDA_LIBRARY_SYMBOL "pgl_cuda"

#endif

#include "core/arena.h"

#include <stdlib.h>
#include <string.h>

#include "core/sizes.h"

/* Each request to the caller's pool costs microseconds, so small ones share a block. */
#define SHARED_BLOCK_BYTES (256 * PGL_KIB)
#define ALIGNMENT ((int64_t)256)

struct pgl_block {
    pgl_block *below;
    void *owner; /* The caller's handle, or NULL if the block is the `host` bytes. */
    max_align_t host[];
};

static pgl_status push_block(pgl_call *call, int64_t host_bytes) {
    pgl_block *block = calloc(1, sizeof *block + (size_t)host_bytes);
    if (block == NULL) {
        return PGL_FAIL(call, PGL_NO_MEMORY, "could not allocate %s of host memory",
                        pgl_bytes_text((double)host_bytes).text);
    }
    block->below = call->arena.top;
    call->arena.top = block;
    return PGL_OK;
}

static pgl_status take_from_caller(pgl_call *call, int64_t bytes, char **data) {
    if (bytes > pgl_scratch_room(call)) {
        return PGL_FAIL(call, PGL_NO_MEMORY,
                        "the work needs at least %s of scratch memory, but the workspace limit is "
                        "%s; raise the limit",
                        pgl_bytes_text((double)call->arena.held_bytes + (double)bytes).text,
                        pgl_bytes_text((double)call->settings.workspace_limit).text);
    }
    PGL_TRY(push_block(call, 0));
    pgl_status status =
        call->caller.allocate(call->caller.self, bytes, data, &call->arena.top->owner);
    if (status == PGL_NO_MEMORY) {
        return PGL_FAIL(call, status,
                        "could not allocate %s of scratch memory on top of %s; free some memory",
                        pgl_bytes_text((double)bytes).text,
                        pgl_bytes_text((double)call->arena.held_bytes).text);
    }
    PGL_TRY(status);
    call->arena.held_bytes += bytes;
    call->peak_bytes = pgl_max(call->peak_bytes, call->arena.held_bytes);
    return PGL_OK;
}

pgl_status pgl_scratch(pgl_call *call, int64_t count, int64_t item_bytes, void *pointer) {
    int64_t bytes = pgl_max(pgl_times(count, item_bytes), 1);
    bytes = pgl_times(pgl_ceil_div(bytes, ALIGNMENT), ALIGNMENT);
    char *data = call->arena.spare;
    if (bytes <= call->arena.spare_bytes) {
        call->arena.spare += bytes;
        call->arena.spare_bytes -= bytes;
    } else {
        int64_t shared_bytes = pgl_min(SHARED_BLOCK_BYTES, pgl_scratch_room(call) / 8);
        bool shared = bytes <= shared_bytes / 2;
        PGL_TRY(take_from_caller(call, shared ? shared_bytes : bytes, &data));
        if (shared) {
            call->arena.spare = data + bytes;
            call->arena.spare_bytes = shared_bytes - bytes;
        }
    }
    memcpy(pointer, (const void *)&data, sizeof data);
    return PGL_OK;
}

pgl_status pgl_reserve_scratch(pgl_call *call, int64_t bytes) {
    bytes = bytes / ALIGNMENT * ALIGNMENT;
    if (bytes <= SHARED_BLOCK_BYTES || bytes > pgl_scratch_room(call) / 8) {
        return PGL_OK;
    }
    char *data = NULL;
    PGL_TRY(take_from_caller(call, bytes, &data));
    call->arena.spare = data;
    call->arena.spare_bytes = bytes;
    return PGL_OK;
}

pgl_status pgl_host_scratch(pgl_call *call, int64_t count, int64_t item_bytes, void *pointer) {
    PGL_TRY(push_block(call, pgl_times(count, item_bytes)));
    void *data = call->arena.top->host;
    memcpy(pointer, (const void *)&data, sizeof data);
    return PGL_OK;
}

void pgl_release(pgl_call *call, pgl_mark mark) {
    while (call->arena.top != mark.top) {
        pgl_block *block = call->arena.top;
        call->arena.top = block->below;
        if (block->owner != NULL) {
            call->caller.release(call->caller.self, block->owner);
        }
        free(block);
    }
    call->arena = mark;
}

int64_t pgl_scratch_room(const pgl_call *call) {
    return call->settings.workspace_limit - call->arena.held_bytes;
}

/* Scratch memory for one call, from the caller's pool and within the workspace limit.

   The arena is a stack. `pgl_mark mark = call->arena;` notes its height, and pgl_release frees all
   that came after. Whatever is left is freed when the call ends, so error paths just return. */
#ifndef PGL_CORE_ARENA_H
#define PGL_CORE_ARENA_H

#include "core/call.h"

/* Memory on the call's device, aligned for any vendor call. `pointer` is the address of a pointer
   of any type. */
pgl_status pgl_scratch(pgl_call *call, int64_t count, int64_t item_bytes, void *pointer);

/* Takes one block for the requests that follow to share, if there is room to spare. It pays where
   many short steps would each ask the caller's pool. */
pgl_status pgl_reserve_scratch(pgl_call *call, int64_t bytes);

/* Zeroed memory that the algorithm itself can read and write, whatever the device. */
pgl_status pgl_host_scratch(pgl_call *call, int64_t count, int64_t item_bytes, void *pointer);

void pgl_release(pgl_call *call, pgl_mark mark);

/* Bytes left under the workspace limit. */
int64_t pgl_scratch_room(const pgl_call *call);

#endif

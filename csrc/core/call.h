/* The state of one public call: where it runs, whom it asks for memory, and what went wrong. */
#ifndef PGL_CORE_CALL_H
#define PGL_CORE_CALL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    PGL_OK,
    PGL_BAD_VALUE,
    PGL_BAD_TYPE,
    PGL_OVERFLOW,
    PGL_NO_MEMORY,
    PGL_NOT_FINITE,
    PGL_NO_CONVERGENCE,
    PGL_RUNTIME_ERROR,
    PGL_CALLER_ERROR, /* A callback failed, and the caller holds the reason. */
    PGL_DECLINED      /* This route cannot take the input; another one must. Never reaches users. */
} pgl_status;

/* Leaves the function on failure. Nothing leaks: all memory belongs to the arena. */
#define PGL_TRY(expression)                                                                        \
    do {                                                                                           \
        const pgl_status try_status = (expression);                                                \
        if (try_status != PGL_OK) {                                                                \
            return try_status;                                                                     \
        }                                                                                          \
    } while (0)

typedef struct pgl_array pgl_array;
typedef struct pgl_backend pgl_backend;
typedef struct pgl_block pgl_block;

/* The framework whose arrays we were given. Its memory is ordered on the call's stream. */
typedef struct {
    void *self;
    pgl_status (*allocate)(void *self, int64_t bytes, char **data, void **owner);
    void (*release)(void *self, void *owner);
    /* Makes result number `slot`, C-contiguous with the array's shape and type, and sets `data`.
       NULL drops that result again. */
    pgl_status (*set_result)(void *self, int slot, pgl_array *array);
    /* Fails once the user has asked to stop. */
    pgl_status (*poll)(void *self, double progress);
} pgl_caller;

/* The routes and fall-backs. A call records those it took, and tests can disable each. */
typedef enum {
    PGL_STEP_JACOBI,
    PGL_STEP_GRAM,
    PGL_STEP_GESVD,
    PGL_STEP_GESVD_FIRST,
    PGL_STEP_GESDD,
    PGL_STEP_QR,
    PGL_STEP_EIGH,
    PGL_STEP_PERTURBED_EIGH,
    PGL_STEP_OWN_EIGH,
    PGL_STEP_WHOLE_CHIP,
    PGL_STEP_SCALE,
    PGL_STEP_NEWTON,
    PGL_STEP_LAST_COLUMNS,
    PGL_STEP_CHOLESKY,
    PGL_STEP_FIRST_ORDER,
    PGL_STEP_PARTIAL_PASS,
    PGL_STEP_SHIFT,
    PGL_STEP_REFILL,
    PGL_STEP_REPAIR,
    PGL_STEP_FULL_RANK,
    PGL_STEP_NARROW,
    PGL_STEP_THIN,
    PGL_STEP_ROW_PANELS,
    PGL_STEP_STACK_PARTS,
    PGL_STEP_REORDER,
    PGL_STEP_EARLY_CHECK,
    PGL_STEP_ALL_ROWS,
    PGL_STEP_FEW_ROWS,
    PGL_STEP_WHOLE_ROWS,
    PGL_STEP_CUT_ROWS,
    PGL_STEP_SPILL,
    PGL_STEP_SECOND_PASS,
    PGL_STEP_TOP_OF_GRAM,
    PGL_STEP_LANCZOS,
    PGL_STEP_FUSED_EXTENSION,
    PGL_STEP_RESTART,
    PGL_STEP_WIDE_BLOCK,
    PGL_STEP_LOCK,
    PGL_STEP_SUBTRACT_MEANS,
    PGL_STEP_IN_DOUBLE,
    PGL_STEP_FRUGAL,
    PGL_STEP_COUNT
} pgl_step;

typedef struct {
    int64_t workspace_limit; /* Bytes of scratch. */
    int64_t index_limit;     /* The most elements that one vendor call may have to index. */
    uint64_t disabled_steps;
} pgl_settings;

/* A position in the arena, which is a stack of blocks. */
typedef struct {
    pgl_block *top;
    char *spare; /* The unused end of the newest block that small requests share. */
    int64_t spare_bytes;
    int64_t held_bytes;
} pgl_mark;

enum {
    PGL_HOST_DEVICE = -1,
    PGL_MAX_OTHER_STREAMS = 4,
    PGL_MESSAGE_BYTES = 512
};

typedef struct {
    const pgl_backend *backend;
    void *backend_state;
    int device;
    void *stream;
    /* Streams of operands from other frameworks. The call is ordered after and before them. */
    void *other_streams[PGL_MAX_OTHER_STREAMS];
    int other_stream_count;
    bool capturing;      /* The stream is recording a CUDA graph, so the host cannot wait for it. */
    bool driver_starved; /* Memory ran out where it does not come from the caller's pool. */

    pgl_caller caller;
    pgl_settings settings;
    int64_t panel_bytes; /* The size of staging buffers. It shrinks when memory runs short. */

    pgl_mark arena;
    int64_t peak_bytes;
    uint64_t taken_steps;
    double progress; /* The share of the work that is done, where an algorithm has a guess. */
    char message[PGL_MESSAGE_BYTES];
} pgl_call;

/* Stores the message for the user. Use it through PGL_FAIL. */
void pgl_explain(pgl_call *call, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define PGL_FAIL(call, status, ...) (pgl_explain((call), __VA_ARGS__), (status))

typedef struct {
    char text[160];
} pgl_text;

/* "400 MB", for messages. */
pgl_text pgl_bytes_text(double bytes);

/* Refuses work that waits for the host while a graph is captured, before it touches the stream. */
pgl_status pgl_refuse_capture(pgl_call *call, const char *reason);

const char *pgl_step_name(pgl_step step);

static inline bool pgl_step_enabled(const pgl_call *call, pgl_step step) {
    return (call->settings.disabled_steps & (UINT64_C(1) << step)) == 0;
}

static inline void pgl_record_step(pgl_call *call, pgl_step step) {
    call->taken_steps |= UINT64_C(1) << step;
}

static inline pgl_status pgl_poll(pgl_call *call) {
    return call->caller.poll(call->caller.self, call->progress);
}

#endif

/* Runs an operation without the GIL, taking it back for each request to the caller's framework. */
#include "python/binding.h"

#include <time.h>

#include "core/arena.h"
#include "host/host.h"

/* Taking the GIL may mean waiting for another thread, so Ctrl-C is looked for only this often. */
#define POLL_SECONDS 0.05

typedef struct {
    PyObject *adapter;
    PyObject *report; /* Optional. */
    PyObject *results[PGL_RESULT_SLOTS];
    PyThreadState *thread;
    double last_poll;
    bool on_host;
} python_caller;

/* The adapter's methods. A name that is not interned would miss the cache of its type each time. */
static PyObject *empty_name;
static PyObject *scratch_name;

int pgl_prepare_callbacks(void) {
    empty_name = PyUnicode_InternFromString("empty");
    scratch_name = PyUnicode_InternFromString("scratch");
    return empty_name && scratch_name ? 0 : -1;
}

/* Takes over the references to the arguments. The second is optional. */
static PyObject *call_adapter(PyObject *adapter, PyObject *name, PyObject *first,
                              PyObject *second) {
    PyObject *answer =
        PyErr_Occurred() ? NULL : PyObject_CallMethodObjArgs(adapter, name, first, second, NULL);
    Py_XDECREF(first);
    Py_XDECREF(second);
    return answer;
}

static void take_gil(python_caller *caller) {
    PyEval_RestoreThread(caller->thread);
}

static void give_gil(python_caller *caller) {
    caller->thread = PyEval_SaveThread();
}

/* Takes over the reference to an adapter's (owner, address). */
static pgl_status read_allocation(PyObject *pair, char **data, PyObject **owner) {
    unsigned long long address = 0;
    PyObject *borrowed = NULL;
    bool allocated = pair && PyArg_ParseTuple(pair, "OK", &borrowed, &address);
    if (allocated) {
        *owner = Py_NewRef(borrowed);
        *data = (char *)(uintptr_t)address;
    }
    Py_XDECREF(pair);
    if (!allocated && PyErr_ExceptionMatches(PyExc_MemoryError)) {
        PyErr_Clear();
        return PGL_NO_MEMORY;
    }
    return allocated ? PGL_OK : PGL_CALLER_ERROR;
}

static pgl_status allocate(void *self, int64_t bytes, char **data, void **owner) {
    python_caller *caller = self;
    PyObject *memory = NULL;
    take_gil(caller);
    pgl_status status = read_allocation(
        call_adapter(caller->adapter, scratch_name, PyLong_FromLongLong(bytes), NULL), data,
        &memory);
    give_gil(caller);
    *owner = memory;
    if (status == PGL_OK && caller->on_host) {
        pgl_host_prefer_huge_pages(*data, bytes);
    }
    return status;
}

static void release(void *self, void *owner) {
    take_gil(self);
    Py_DECREF((PyObject *)owner);
    give_gil(self);
}

static PyObject *make_result(PyObject *adapter, const pgl_array *array) {
    PyObject *shape = PyTuple_New(array->ndim);
    for (int axis = 0; shape && axis < array->ndim; axis++) {
        PyObject *extent = PyLong_FromLongLong(array->shape[axis]);
        if (extent == NULL || PyTuple_SetItem(shape, axis, extent) < 0) {
            Py_CLEAR(shape);
        }
    }
    return shape ? call_adapter(adapter, empty_name, shape,
                                PyUnicode_FromString(pgl_dtype_name(array->dtype)))
                 : NULL;
}

static pgl_status set_result(void *self, int slot, pgl_array *array) {
    python_caller *caller = self;
    pgl_status status = PGL_OK;
    take_gil(caller);
    Py_CLEAR(caller->results[slot]);
    if (array) {
        status = read_allocation(make_result(caller->adapter, array), &array->data,
                                 &caller->results[slot]);
    }
    give_gil(caller);
    if (array && status == PGL_OK && caller->on_host) {
        pgl_host_prefer_huge_pages(array->data,
                                   pgl_array_size(array) * pgl_dtype_size(array->dtype));
    }
    return status;
}

static double seconds_now(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (1e-9 * (double)now.tv_nsec);
}

static pgl_status poll_signals(void *self, double progress) {
    python_caller *caller = self;
    if (seconds_now() - caller->last_poll < POLL_SECONDS) {
        return PGL_OK;
    }
    take_gil(caller);
    bool interrupted = PyErr_CheckSignals() < 0;
    if (caller->report && !interrupted) {
        PyObject *none = PyObject_CallFunction(caller->report, "d", progress);
        interrupted = none == NULL;
        Py_XDECREF(none);
    }
    give_gil(caller);
    caller->last_poll = seconds_now();
    return interrupted ? PGL_CALLER_ERROR : PGL_OK;
}

static void raise_linalg_error(const char *message) {
    PyObject *linalg = PyImport_ImportModule("numpy.linalg");
    PyObject *error = linalg ? PyObject_GetAttrString(linalg, "LinAlgError") : NULL;
    if (error) {
        PyErr_SetString(error, message);
    }
    Py_XDECREF(error);
    Py_XDECREF(linalg);
}

PyObject *pgl_raise(const pgl_call *call, pgl_status status) {
    switch (status) {
    case PGL_CALLER_ERROR:
        break;
    case PGL_NOT_FINITE:
    case PGL_NO_CONVERGENCE:
        raise_linalg_error(call->message);
        break;
    case PGL_BAD_VALUE:
        PyErr_SetString(PyExc_ValueError, call->message);
        break;
    case PGL_BAD_TYPE:
        PyErr_SetString(PyExc_TypeError, call->message);
        break;
    case PGL_OVERFLOW:
        PyErr_SetString(PyExc_OverflowError, call->message);
        break;
    case PGL_NO_MEMORY:
        PyErr_SetString(PyExc_MemoryError, call->message);
        break;
    default:
        PyErr_SetString(PyExc_RuntimeError, call->message);
    }
    return NULL;
}

/* SciPy's Cython modules export each routine in a capsule. */
static void *find_in_scipy(const char *name, bool in_lapack) {
    PyObject *module = PyImport_ImportModule(in_lapack ? "scipy.linalg.cython_lapack"
                                                       : "scipy.linalg.cython_blas");
    PyObject *table = module ? PyObject_GetAttrString(module, "__pyx_capi__") : NULL;
    PyObject *capsule = table ? PyMapping_GetItemString(table, name) : NULL;
    void *routine = capsule ? PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)) : NULL;
    Py_XDECREF(capsule);
    Py_XDECREF(table);
    Py_XDECREF(module);
    return routine;
}

static const pgl_backend *find_backend(int device) {
    static bool host_is_bound;
    if (device != PGL_HOST_DEVICE) {
        const pgl_cuda_library *cuda = pgl_loaded_cuda();
        return cuda ? cuda->backend : NULL;
    }
    host_is_bound = host_is_bound || pgl_host_bind(find_in_scipy);
    return host_is_bound ? &pgl_host_backend : NULL;
}

static int parse_context(PyObject *context, pgl_call *call, PyObject **adapter, PyObject **log) {
    unsigned long long stream = 0;
    PyObject *other_streams = NULL;
    long long workspace_limit = 0;
    long long index_limit = 0;
    unsigned long long disabled_steps = 0;
    if (!PyArg_ParseTuple(context, "OiKO!(LLKO)", adapter, &call->device, &stream, &PyList_Type,
                          &other_streams, &workspace_limit, &index_limit, &disabled_steps, log)) {
        return -1;
    }
    call->stream = (void *)(uintptr_t)stream;
    call->settings.workspace_limit = workspace_limit;
    call->settings.index_limit = index_limit;
    call->settings.disabled_steps = disabled_steps;
    call->other_stream_count = (int)pgl_min(PyList_Size(other_streams), PGL_MAX_OTHER_STREAMS);
    for (int i = 0; i < call->other_stream_count; i++) {
        call->other_streams[i] = PyLong_AsVoidPtr(PyList_GetItem(other_streams, i));
    }
    call->backend = PyErr_Occurred() ? NULL : find_backend(call->device);
    return call->backend ? 0 : -1;
}

static PyObject *collect(const pgl_call *call, const python_caller *caller, PyObject *log) {
    if (log != Py_None) {
        PyObject *none = PyObject_CallMethod(log, "record", "LK", (long long)call->peak_bytes,
                                             (unsigned long long)call->taken_steps);
        if (none == NULL) {
            return NULL;
        }
        Py_DECREF(none);
    }
    int count = PGL_RESULT_SLOTS;
    while (count > PGL_LEAST_RESULTS && caller->results[count - 1] == NULL) {
        count--;
    }
    PyObject *results = PyTuple_New(count);
    for (int slot = 0; results && slot < count; slot++) {
        PyObject *result = caller->results[slot];
        (void)PyTuple_SetItem(results, slot, Py_NewRef(result ? result : Py_None));
    }
    return results;
}

static pgl_status attempt(pgl_call *call, pgl_operation operation, const void *arguments) {
    call->panel_bytes = call->backend->panel_bytes;
    give_gil(call->caller.self);
    pgl_status status = call->backend->begin(call);
    if (status == PGL_OK) {
        status = operation(call, arguments);
        pgl_release(call, (pgl_mark){0});
        call->backend->end(call);
    }
    take_gil(call->caller.self);
    return status;
}

static void drop_results(python_caller *caller) {
    for (int slot = 0; slot < PGL_RESULT_SLOTS; slot++) {
        Py_CLEAR(caller->results[slot]);
    }
}

/* A pool keeps what it has freed, so it may hold the whole card while the driver needs a little for
   a handle or a kernel. No operation writes its input, so each can start over. */
static pgl_status attempt_with_empty_cache(pgl_call *call, pgl_operation operation,
                                           const void *arguments) {
    python_caller *caller = call->caller.self;
    drop_results(caller);
    PyObject *none = PyObject_CallMethod(caller->adapter, "empty_cache", NULL);
    if (none == NULL) {
        return PGL_CALLER_ERROR;
    }
    Py_DECREF(none);
    return attempt(call, operation, arguments);
}

PyObject *pgl_run(PyObject *context, pgl_operation operation, const void *arguments) {
    return pgl_run_reporting(context, operation, arguments, NULL);
}

PyObject *pgl_run_reporting(PyObject *context, pgl_operation operation, const void *arguments,
                            PyObject *report) {
    python_caller caller = {.report = report, .last_poll = seconds_now()};
    pgl_call call = {.caller = {&caller, allocate, release, set_result, poll_signals}};
    PyObject *log = NULL;
    if (parse_context(context, &call, &caller.adapter, &log) < 0) {
        return NULL;
    }
    caller.on_host = call.device == PGL_HOST_DEVICE;
    pgl_status status = attempt(&call, operation, arguments);
    if (status == PGL_NO_MEMORY && call.driver_starved && !call.capturing) {
        status = attempt_with_empty_cache(&call, operation, arguments);
    }
    PyObject *results = status == PGL_OK ? collect(&call, &caller, log) : pgl_raise(&call, status);
    drop_results(&caller);
    return results;
}

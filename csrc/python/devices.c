/* Loading the CUDA back end, and the device services that Python needs outside a call. */
#include "python/binding.h"

#include <dlfcn.h>

static const pgl_cuda_library *cuda;

const pgl_cuda_library *pgl_loaded_cuda(void) {
    if (cuda == NULL) {
        PyErr_SetString(PyExc_RuntimeError, "the CUDA back end is not loaded");
    }
    return cuda;
}

static PyObject *load_cuda(PyObject *module, PyObject *arguments) {
    const char *path = NULL;
    if (!PyArg_ParseTuple(arguments, "s", &path)) {
        return NULL;
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    cuda = library ? dlsym(library, PGL_CUDA_LIBRARY_SYMBOL) : NULL;
    if (cuda == NULL) {
        return PyErr_Format(PyExc_RuntimeError, "could not load the CUDA back end: %s", dlerror());
    }
    pgl_cuda_versions found = cuda->versions();
    return Py_BuildValue("{sisisisisi}", "driver", found.driver, "runtime", found.runtime, "cublas",
                         found.cublas, "cusolver", found.cusolver, "cusparse", found.cusparse);
}

static PyObject *device_count(PyObject *module, PyObject *unused) {
    return pgl_loaded_cuda() ? PyLong_FromLong(cuda->device_count()) : NULL;
}

static PyObject *describe_device(PyObject *module, PyObject *arguments) {
    pgl_call call = {0};
    if (!PyArg_ParseTuple(arguments, "i", &call.device) || !pgl_loaded_cuda()) {
        return NULL;
    }
    pgl_device_info info;
    pgl_status status = cuda->describe_device(&call, &info);
    return status == PGL_OK
               ? Py_BuildValue("siiL", info.name, info.major, info.minor, (long long)info.bytes)
               : pgl_raise(&call, status);
}

static PyObject *find_device(PyObject *module, PyObject *arguments) {
    PyObject *interface = NULL;
    const char *name = NULL;
    pgl_array array;
    if (!PyArg_ParseTuple(arguments, "Os", &interface, &name) ||
        pgl_parse_array(interface, name, &array) < 0 || !pgl_loaded_cuda()) {
        return NULL;
    }
    pgl_call call = {0};
    pgl_status status = cuda->find_device(&call, name, pgl_array_size(&array) ? array.data : NULL);
    return status == PGL_OK ? PyLong_FromLong(call.device) : pgl_raise(&call, status);
}

static PyObject *allocate(PyObject *module, PyObject *arguments) {
    pgl_call call = {0};
    long long bytes = 0;
    if (!PyArg_ParseTuple(arguments, "iO&L", &call.device, pgl_as_pointer, &call.stream, &bytes) ||
        !pgl_loaded_cuda()) {
        return NULL;
    }
    char *data = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    pgl_status status = cuda->allocate(&call, bytes, &data);
    PyEval_RestoreThread(thread);
    return status == PGL_OK ? PyLong_FromVoidPtr(data) : pgl_raise(&call, status);
}

static PyObject *release(PyObject *module, PyObject *arguments) {
    pgl_call call = {0};
    void *data = NULL;
    int shared = 0;
    if (!PyArg_ParseTuple(arguments, "iO&O&p", &call.device, pgl_as_pointer, &call.stream,
                          pgl_as_pointer, &data, &shared) ||
        !pgl_loaded_cuda()) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    pgl_status status = cuda->release(&call, data, shared);
    PyEval_RestoreThread(thread);
    return status == PGL_OK ? Py_NewRef(Py_None) : pgl_raise(&call, status);
}

static PyObject *transfer(PyObject *module, PyObject *arguments) {
    pgl_call call = {0};
    void *to = NULL;
    void *from = NULL;
    long long bytes = 0;
    if (!PyArg_ParseTuple(arguments, "iO&|O&O&L", &call.device, pgl_as_pointer, &call.stream,
                          pgl_as_pointer, &to, pgl_as_pointer, &from, &bytes) ||
        !pgl_loaded_cuda()) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    pgl_status status = cuda->transfer(&call, to, from, bytes);
    PyEval_RestoreThread(thread);
    return status == PGL_OK ? Py_NewRef(Py_None) : pgl_raise(&call, status);
}

PyMethodDef pgl_device_methods[] = {
    {"load_cuda", load_cuda, METH_VARARGS, "Load the back end at a path; return its versions."},
    {"device_count", device_count, METH_NOARGS, "The number of usable GPUs."},
    {"describe_device", describe_device, METH_VARARGS, "(name, major, minor, bytes) of a GPU."},
    {"find_device", find_device, METH_VARARGS, "The GPU that holds an interface's memory."},
    {"allocate", allocate, METH_VARARGS, "Take memory from our own pool, in stream order."},
    {"release", release, METH_VARARGS, "Give such memory back."},
    {"transfer", transfer, METH_VARARGS, "Copy bytes, if any are given, and wait for the stream."},
    {"to_dlpack", pgl_to_dlpack, METH_VARARGS, "A DLPack capsule for a packed GPU array."},
    {NULL, NULL, 0, NULL},
};

/* Exports our own GPU arrays through DLPack. The structs are that standard's unversioned ABI. */
#include "python/binding.h"

#include <stdlib.h>

#define UNUSED_CAPSULE "dltensor"

enum {
    DEVICE_CUDA = 2
};

enum {
    CODE_INT = 0,
    CODE_FLOAT = 2,
    CODE_COMPLEX = 5
};

typedef struct managed_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
    void *owner;
    void (*deleter)(struct managed_tensor *self);
    /* Ours, past the end of the standard's struct. */
    int64_t shape_storage[PGL_MAX_DIMS], stride_storage[PGL_MAX_DIMS];
} managed_tensor;

/* A consumer may call this from any thread, even after the interpreter has gone. */
static void delete_tensor(managed_tensor *tensor) {
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF((PyObject *)tensor->owner);
        PyGILState_Release(state);
    }
    free(tensor);
}

/* A consumer renames the capsule when it takes the tensor over. */
static void delete_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, UNUSED_CAPSULE)) {
        delete_tensor(PyCapsule_GetPointer(capsule, UNUSED_CAPSULE));
    }
}

static uint8_t type_code(pgl_dtype dtype) {
    if (pgl_is_complex(dtype)) {
        return CODE_COMPLEX;
    }
    return dtype == PGL_I32 || dtype == PGL_I64 ? CODE_INT : CODE_FLOAT;
}

PyObject *pgl_to_dlpack(PyObject *module, PyObject *arguments) {
    PyObject *owner = NULL;
    PyObject *interface = NULL;
    int device = 0;
    pgl_array array;
    if (!PyArg_ParseTuple(arguments, "OOi", &owner, &interface, &device) ||
        pgl_parse_array(interface, "the array", &array) < 0) {
        return NULL;
    }
    managed_tensor *tensor = malloc(sizeof *tensor);
    if (tensor == NULL) {
        return PyErr_NoMemory();
    }
    int64_t size = pgl_dtype_size(array.dtype);
    *tensor = (managed_tensor){.data = array.data,
                               .device_type = DEVICE_CUDA,
                               .device_id = device,
                               .ndim = array.ndim,
                               .code = type_code(array.dtype),
                               .bits = (uint8_t)(8 * size),
                               .lanes = 1,
                               .shape = tensor->shape_storage,
                               .strides = tensor->stride_storage,
                               .owner = Py_NewRef(owner),
                               .deleter = delete_tensor};
    for (int axis = 0; axis < array.ndim; axis++) {
        tensor->shape[axis] = array.shape[axis];
        tensor->strides[axis] = array.strides[axis] / size;
    }
    PyObject *capsule = PyCapsule_New(tensor, UNUSED_CAPSULE, delete_capsule);
    if (capsule == NULL) {
        delete_tensor(tensor);
    }
    return capsule;
}

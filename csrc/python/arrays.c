/* From Python's descriptions of arrays to pgl_array. */
#include "python/binding.h"

#include <numpy/arrayobject.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEY_SHAPE,
    KEY_STRIDES,
    KEY_TYPESTR,
    KEY_DATA,
    KEY_MASK,
    KEY_CONJ,
    KEY_COUNT
};

/* Made once, since making and hashing them would be most of the time that parsing takes. */
static PyObject *keys[KEY_COUNT];

int pgl_prepare_parsing(void) {
    static const char *const names[KEY_COUNT] = {"shape", "strides", "typestr",
                                                 "data",  "mask",    "conj"};
    for (int key = 0; key < KEY_COUNT; key++) {
        keys[key] = PyUnicode_InternFromString(names[key]);
        if (keys[key] == NULL) {
            return -1;
        }
    }
    return PyArray_ImportNumPyAPI();
}

static bool find_dtype(char kind, long size, pgl_dtype *dtype) {
    static const char kinds[PGL_DTYPE_COUNT] = {'f', 'f', 'c', 'c', 'f', '\0', 'b', 'i',
                                                'i', 'i', 'i', 'u', 'u', 'u',  'u'};
    for (int candidate = 0; candidate < PGL_DTYPE_COUNT; candidate++) {
        *dtype = (pgl_dtype)candidate;
        if (kinds[candidate] == kind && pgl_dtype_size(*dtype) == size) {
            return true;
        }
    }
    return false;
}

static int refuse_type(const char *name, PyObject *type) {
    PyErr_Format(PyExc_TypeError,
                 "%s has type %S; convert it to float32, float64, complex64 or complex128, in "
                 "native byte order",
                 name, type);
    return -1;
}

static int parse_numpy(PyArrayObject *source, pgl_array *array) {
    PyArray_Descr *type = PyArray_DESCR(source);
    if (!PyTypeNum_ISNUMBER(type->type_num) || !PyArray_ISNOTSWAPPED(source) ||
        !find_dtype(type->kind, (long)PyArray_ITEMSIZE(source), &array->dtype)) {
        return refuse_type(array->name, (PyObject *)type);
    }
    array->data = PyArray_BYTES(source);
    array->writable = PyArray_ISWRITEABLE(source);
    array->ndim = PyArray_NDIM(source);
    for (int axis = 0; axis < array->ndim; axis++) {
        array->shape[axis] = PyArray_DIM(source, axis);
        array->strides[axis] = PyArray_STRIDE(source, axis);
    }
    return 0;
}

static int refuse_entry(const char *name, const char *key, PyObject *value, const char *wanted) {
    PyErr_Format(PyExc_TypeError, "the array interface of %s has %s %R, but it must be %s", name,
                 key, value ? value : Py_None, wanted);
    return -1;
}

/* Returns the number of integers. */
static int parse_integers(const char *name, const char *key, PyObject *source, int64_t *values) {
    const char *wanted = "a tuple of at most 64 integers";
    bool is_tuple = source && PyTuple_Check(source);
    if (!is_tuple && !(source && PyList_Check(source))) {
        return refuse_entry(name, key, source, wanted);
    }
    Py_ssize_t count = PySequence_Size(source);
    if (count > PGL_MAX_DIMS) {
        return refuse_entry(name, key, source, wanted);
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = is_tuple ? PyTuple_GetItem(source, i) : PyList_GetItem(source, i);
        if (item == NULL || !PyIndex_Check(item)) {
            return refuse_entry(name, key, source, wanted);
        }
        int overflow = 0;
        values[i] = PyLong_AsLongLongAndOverflow(item, &overflow);
        if (overflow) {
            PyErr_Format(PyExc_OverflowError, "%s has %s %R, which does not fit 64 bits", name, key,
                         source);
        }
        if (PyErr_Occurred()) {
            return -1;
        }
    }
    return (int)count;
}

static int parse_typestr(PyObject *typestr, pgl_array *array) {
    if (typestr == NULL || !PyUnicode_Check(typestr)) {
        return refuse_entry(array->name, "typestr", typestr, "a string such as '<f4'");
    }
    Py_ssize_t length = 0;
    const char *text = PyUnicode_AsUTF8AndSize(typestr, &length);
    if (text == NULL) {
        return -1;
    }
    if (strcmp(text, "bfloat16") == 0) {
        array->dtype = PGL_BF16;
        return 0;
    }
    char *end = NULL;
    if (length < 3 || strchr("<|=", text[0]) == NULL ||
        !find_dtype(text[1], strtol(text + 2, &end, 10), &array->dtype) || *end != '\0') {
        return refuse_type(array->name, typestr);
    }
    return 0;
}

static int parse_data(PyObject *data, pgl_array *array) {
    if (data == NULL || !PyTuple_Check(data) || PyTuple_Size(data) != 2 ||
        !PyLong_Check(PyTuple_GetItem(data, 0))) {
        return refuse_entry(array->name, "data", data, "a tuple (pointer, read_only)");
    }
    array->data = (char *)(uintptr_t)PyLong_AsUnsignedLongLong(PyTuple_GetItem(data, 0));
    if (PyErr_Occurred()) {
        PyErr_Clear();
        return refuse_entry(array->name, "data", data, "a pointer from 0 to 2**64 - 1");
    }
    array->writable = PyObject_Not(PyTuple_GetItem(data, 1)) == 1;
    return PyErr_Occurred() ? -1 : 0;
}

static int parse_strides(PyObject *strides, pgl_array *array) {
    if (strides == NULL || strides == Py_None) {
        pgl_pack_strides(array);
        return 0;
    }
    int count = parse_integers(array->name, "strides", strides, array->strides);
    if (count >= 0 && count != array->ndim) {
        PyErr_Format(PyExc_ValueError, "%s has %d dimensions, but strides %R", array->name,
                     array->ndim, strides);
    }
    return count == array->ndim ? 0 : -1;
}

static int parse_interface(PyObject *interface, pgl_array *array) {
    if (!PyDict_Check(interface)) {
        return refuse_entry(array->name, "the value", interface, "a dict");
    }
    PyObject *mask = PyDict_GetItem(interface, keys[KEY_MASK]);
    if (mask && mask != Py_None) {
        PyErr_Format(PyExc_TypeError, "%s has a mask; fill the masked entries first", array->name);
        return -1;
    }
    array->conj = PyDict_GetItem(interface, keys[KEY_CONJ]) == Py_True;
    array->ndim = parse_integers(array->name, "shape", PyDict_GetItem(interface, keys[KEY_SHAPE]),
                                 array->shape);
    if (array->ndim < 0 || parse_typestr(PyDict_GetItem(interface, keys[KEY_TYPESTR]), array) < 0 ||
        parse_data(PyDict_GetItem(interface, keys[KEY_DATA]), array) < 0) {
        return -1;
    }
    for (int axis = 0; axis < array->ndim; axis++) {
        if (array->shape[axis] < 0) {
            PyErr_Format(PyExc_ValueError, "%s has shape %s; no extent may be negative",
                         array->name, pgl_tuple_text(array->shape, array->ndim).text);
            return -1;
        }
    }
    return parse_strides(PyDict_GetItem(interface, keys[KEY_STRIDES]), array);
}

int pgl_parse_array(PyObject *source, const char *name, pgl_array *array) {
    array->name = name;
    array->conj = false;
    if ((PyArray_Check(source) ? parse_numpy((PyArrayObject *)source, array)
                               : parse_interface(source, array)) < 0) {
        return -1;
    }
    pgl_call call;
    pgl_status status = pgl_check_extent(&call, array);
    if (status != PGL_OK) {
        pgl_raise(&call, status);
        return -1;
    }
    return 0;
}

PyObject *pgl_address_of(PyObject *module, PyObject *array) {
    if (!PyArray_Check(array)) {
        return PyErr_Format(PyExc_TypeError, "%R is not a NumPy array", (PyObject *)Py_TYPE(array));
    }
    return PyLong_FromVoidPtr(PyArray_DATA((PyArrayObject *)array));
}

int pgl_as_pointer(PyObject *number, void *pointer) {
    *(void **)pointer = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

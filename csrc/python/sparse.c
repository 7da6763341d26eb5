/* The operations of sparse arrays: arguments in, a call to the algorithm, results out. */
#include "python/binding.h"

/* The arguments of any operation. Each reads the numbers that it has. */
typedef struct {
    pgl_operand a, b;
    long long numbers[4];
    pgl_value_map map;
    int64_t *shape;
    pgl_csr_plan *plan;
} request;

/* Parses (context, a, numbers...), or with `two_operands` (context, a, b, numbers...), and runs. */
static PyObject *run(PyObject *arguments, bool two_operands, pgl_operation operation,
                     request *job) {
    PyObject *context = NULL;
    PyObject *a = NULL;
    PyObject *b = NULL;
    long long *n = job->numbers;
    bool parsed = two_operands
                      ? PyArg_ParseTuple(arguments, "O!OO|L", &PyTuple_Type, &context, &a, &b, n)
                      : PyArg_ParseTuple(arguments, "O!O|LLLL", &PyTuple_Type, &context, &a, n,
                                         n + 1, n + 2, n + 3);
    if (!parsed || pgl_parse_operand(a, b ? PGL_ROLE_A : PGL_ROLE_ARG, &job->a) < 0 ||
        (b && pgl_parse_operand(b, PGL_ROLE_B, &job->b) < 0)) {
        return NULL;
    }
    return pgl_run(context, operation, job);
}

static pgl_status do_add(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_add(call, &job->a, &job->b, job->numbers[0]);
}

static PyObject *add(PyObject *module, PyObject *arguments) {
    return run(arguments, true, do_add, &(request){0});
}

static pgl_status do_compress(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_compress(call, &job->a, job->numbers[0], (pgl_dtype)job->numbers[1], job->shape);
}

static PyObject *compress(PyObject *module, PyObject *arguments) {
    int64_t shape[2] = {0, 0};
    PyObject *results = run(arguments, false, do_compress, &(request){.shape = shape});
    return results ? Py_BuildValue("N(LL)", results, (long long)shape[0], (long long)shape[1])
                   : NULL;
}

static pgl_status do_drop_zeros(pgl_call *call, const void *job) {
    return pgl_drop_zeros(call, &((const request *)job)->a);
}

static PyObject *drop_zeros(PyObject *module, PyObject *arguments) {
    return run(arguments, false, do_drop_zeros, &(request){0});
}

static pgl_status do_slice_rows(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_slice_rows(call, &job->a, job->numbers[0], job->numbers[1]);
}

static PyObject *slice_rows(PyObject *module, PyObject *arguments) {
    return run(arguments, false, do_slice_rows, &(request){0});
}

static pgl_status do_copy_indices(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_copy_indices(call, &job->a, (pgl_index_array)job->numbers[0], job->numbers[1],
                            (int)job->numbers[2]);
}

static PyObject *copy_indices(PyObject *module, PyObject *arguments) {
    return run(arguments, false, do_copy_indices, &(request){0});
}

static pgl_status do_render(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_render(call, &job->a, (pgl_rendering)job->numbers[0], job->numbers[1],
                      job->numbers[2], job->numbers[3]);
}

static PyObject *render(PyObject *module, PyObject *arguments) {
    return run(arguments, false, do_render, &(request){0});
}

static pgl_status do_transpose_structure(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_transpose_structure(call, &job->a, (int)job->numbers[0]);
}

static PyObject *transpose_structure(PyObject *module, PyObject *arguments) {
    return run(arguments, false, do_transpose_structure, &(request){0});
}

static pgl_status do_plan(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_plan(call, &job->a, job->plan);
}

static PyObject *plan(PyObject *module, PyObject *arguments) {
    pgl_csr_plan made = {0};
    PyObject *results = run(arguments, false, do_plan, &(request){.plan = &made});
    return results ? Py_BuildValue("Ni", results, made.longest_split_row) : NULL;
}

static pgl_status do_map_values(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_map_values(call, &job->a.data, (pgl_dtype)job->numbers[0], job->map,
                          job->numbers[1]);
}

static PyObject *map_values(PyObject *module, PyObject *arguments) {
    PyObject *context = NULL;
    PyObject *values = NULL;
    request job = {0};
    int divide = 0;
    int conj = 0;
    if (!PyArg_ParseTuple(arguments, "O!OLLddpp", &PyTuple_Type, &context, &values, &job.numbers[0],
                          &job.numbers[1], &job.map.factor.re, &job.map.factor.im, &divide,
                          &conj) ||
        pgl_parse_array(values, "data", &job.a.data) < 0) {
        return NULL;
    }
    job.map.divide = divide;
    job.map.conj = conj;
    return pgl_run(context, do_map_values, &job);
}

static PyObject *describe(PyObject *module, PyObject *arguments) {
    PyObject *source = NULL;
    const char *name = NULL;
    pgl_array array;
    if (!PyArg_ParseTuple(arguments, "Os", &source, &name) ||
        pgl_parse_array(source, name, &array) < 0) {
        return NULL;
    }
    return Py_BuildValue("Nss", PyLong_FromVoidPtr(array.data), pgl_dtype_name(array.dtype),
                         pgl_dtype_name(pgl_working_type(array.dtype)));
}

PyMethodDef pgl_sparse_methods[] = {
    {"add", add, METH_VARARGS, "The sum or difference of two of our matrices."},
    {"compress", compress, METH_VARARGS, "((data or None, indices, indptr), shape), in order."},
    {"drop_zeros", drop_zeros, METH_VARARGS, "One of our matrices without its stored zeros."},
    {"slice_rows", slice_rows, METH_VARARGS, "A range of the stored rows."},
    {"copy_indices", copy_indices, METH_VARARGS, "A copy of one index array."},
    {"render", render, METH_VARARGS, "The dense array, a diagonal, or a picture."},
    {"transpose_structure", transpose_structure, METH_VARARGS, "(sources, indices, indptr)."},
    {"plan", plan, METH_VARARGS,
     "((tiles, offsets or None, order or None), the longest split row)."},
    {"map_values", map_values, METH_VARARGS, "A converted, scaled or conjugated copy."},
    {"describe", describe, METH_VARARGS, "(address, type, working type) of an exported array."},
    {NULL, NULL, 0, NULL},
};

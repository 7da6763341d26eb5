/* The operations: arguments in, a call to the algorithm, results out. */
#include "python/binding.h"

#include "sparse/matmul.h"
#include "svd/svd.h"

static pgl_status run_svd(pgl_call *call, const void *request) {
    return pgl_svd(call, request);
}

static PyObject *svd(PyObject *module, PyObject *arguments) {
    static const char *const out_names[PGL_SVD_RESULTS] = {"out[0] (U)", "out[1] (S)",
                                                           "out[2] (Vh)"};
    PyObject *context = NULL;
    PyObject *source = NULL;
    PyObject *targets[PGL_SVD_RESULTS] = {NULL};
    int vectors = 0;
    int full_matrices = 0;
    int check_finite = 0;
    pgl_array x;
    pgl_array out[PGL_SVD_RESULTS];
    if (!PyArg_ParseTuple(arguments, "O!Oppp|(OOO)", &PyTuple_Type, &context, &source, &vectors,
                          &full_matrices, &check_finite, &targets[0], &targets[1], &targets[2]) ||
        pgl_parse_array(source, "x", &x) < 0) {
        return NULL;
    }
    for (int slot = 0; slot < PGL_SVD_RESULTS && targets[slot]; slot++) {
        if (pgl_parse_array(targets[slot], out_names[slot], &out[slot]) < 0) {
            return NULL;
        }
    }
    pgl_svd_request request = {&x, vectors, full_matrices, check_finite, targets[0] ? out : NULL};
    return pgl_run(context, run_svd, &request);
}

/* A dense array, or (is_csc, rows, cols, data, indices, indptr). `names` has the operand's own,
   and then those of the three arrays. */
static int parse_operand(PyObject *source, const char *const names[4], pgl_operand *operand) {
    operand->name = names[0];
    operand->format = PGL_DENSE;
    if (!PyTuple_Check(source)) {
        return pgl_parse_array(source, names[0], &operand->data);
    }
    int is_csc = 0;
    long long rows = 0;
    long long cols = 0;
    PyObject *data = NULL;
    PyObject *indices = NULL;
    PyObject *indptr = NULL;
    if (!PyArg_ParseTuple(source, "pLLOOO", &is_csc, &rows, &cols, &data, &indices, &indptr) ||
        pgl_parse_array(data, names[1], &operand->data) < 0 ||
        pgl_parse_array(indices, names[2], &operand->indices) < 0) {
        return -1;
    }
    operand->format = is_csc ? PGL_CSC : PGL_CSR;
    operand->rows = rows;
    operand->cols = cols;
    return pgl_parse_array(indptr, names[3], &operand->indptr);
}

static pgl_status run_matmul(pgl_call *call, const void *arguments) {
    const pgl_operand *operands = arguments;
    return pgl_matmul(call, &operands[0], &operands[1]);
}

static PyObject *matmul(PyObject *module, PyObject *arguments) {
    static const char *const names[2][4] = {{"a", "a.data", "a.indices", "a.indptr"},
                                            {"b", "b.data", "b.indices", "b.indptr"}};
    PyObject *context = NULL;
    PyObject *a = NULL;
    PyObject *b = NULL;
    pgl_operand operands[2];
    if (!PyArg_ParseTuple(arguments, "O!OO", &PyTuple_Type, &context, &a, &b) ||
        parse_operand(a, names[0], &operands[0]) < 0 ||
        parse_operand(b, names[1], &operands[1]) < 0) {
        return NULL;
    }
    if (operands[0].format == PGL_DENSE && operands[1].format == PGL_DENSE) {
        return PyErr_Format(PyExc_TypeError, "a or b must be sparse");
    }
    return pgl_run(context, run_matmul, operands);
}

static PyObject *step_names(PyObject *module, PyObject *unused) {
    PyObject *names = PyTuple_New(PGL_STEP_COUNT);
    for (int step = 0; names && step < PGL_STEP_COUNT; step++) {
        PyObject *name = PyUnicode_FromString(pgl_step_name((pgl_step)step));
        if (name == NULL || PyTuple_SetItem(names, step, name) < 0) {
            Py_CLEAR(names);
        }
    }
    return names;
}

static PyMethodDef methods[] = {
    {"svd", svd, METH_VARARGS, "(U, S, Vh), with None for what is not made."},
    {"matmul", matmul, METH_VARARGS, "(data, indices, indptr), or (dense, None, None)."},
    {"step_names", step_names, METH_NOARGS,
     "The routes and fall-backs, in the order of their bits."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "pygpulinalg._core",
    .m_doc = "The compiled core of pygpulinalg.",
    .m_size = -1,
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__core(void) {
    PyObject *module = pgl_import_numpy() < 0 ? NULL : PyModule_Create(&definition);
    if (module && PyModule_AddFunctions(module, pgl_device_methods) < 0) {
        Py_CLEAR(module);
    }
    return module;
}

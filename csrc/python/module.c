/* The module, and its SVD: arguments in, a call to the algorithm, results out. */
#include "python/binding.h"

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
    int bad_input = 0;
    pgl_array x;
    pgl_array out[PGL_SVD_RESULTS];
    if (!PyArg_ParseTuple(arguments, "O!Oppi|(OOO)", &PyTuple_Type, &context, &source, &vectors,
                          &full_matrices, &bad_input, &targets[0], &targets[1], &targets[2]) ||
        pgl_parse_array(source, "x", &x) < 0) {
        return NULL;
    }
    for (int slot = 0; slot < PGL_SVD_RESULTS && targets[slot]; slot++) {
        if (pgl_parse_array(targets[slot], out_names[slot], &out[slot]) < 0) {
            return NULL;
        }
    }
    pgl_svd_request request = {&x, vectors, full_matrices, (pgl_bad_input)bad_input,
                               targets[0] ? out : NULL};
    return pgl_run(context, run_svd, &request);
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
    {"address_of", pgl_address_of, METH_O, "That of a NumPy array's first element."},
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
    PyObject *module = pgl_prepare_parsing() < 0 || pgl_prepare_callbacks() < 0
                           ? NULL
                           : PyModule_Create(&definition);
    if (module && (PyModule_AddFunctions(module, pgl_sparse_methods) < 0 ||
                   PyModule_AddFunctions(module, pgl_product_methods) < 0 ||
                   PyModule_AddFunctions(module, pgl_derived_methods) < 0 ||
                   PyModule_AddFunctions(module, pgl_device_methods) < 0 ||
                   PyModule_AddIntConstant(module, "FUSED_POLAR_SIZE", PGL_FUSED_POLAR_SIZE) < 0)) {
        Py_CLEAR(module);
    }
    return module;
}

/* The products: arguments in, a call to the algorithm, results out. */
#include "python/binding.h"

typedef struct {
    pgl_operand a, b;
    long long top_k; /* Below zero, the product is kept whole. */
    double threshold;
} matmul_request;

static pgl_status do_matmul(pgl_call *call, const void *arguments) {
    const matmul_request *job = arguments;
    return job->top_k < 0 ? pgl_matmul(call, &job->a, &job->b)
                          : pgl_pruned_matmul(call, &job->a, &job->b, job->top_k, job->threshold);
}

static PyObject *matmul(PyObject *module, PyObject *arguments) {
    PyObject *context = NULL;
    PyObject *a = NULL;
    PyObject *b = NULL;
    matmul_request job;
    job.top_k = -1;
    if (!PyArg_ParseTuple(arguments, "O!OO|Ld", &PyTuple_Type, &context, &a, &b, &job.top_k,
                          &job.threshold) ||
        pgl_parse_operand(a, PGL_ROLE_A, &job.a) < 0 ||
        pgl_parse_operand(b, PGL_ROLE_B, &job.b) < 0) {
        return NULL;
    }
    return pgl_run(context, do_matmul, &job);
}

typedef struct {
    pgl_operand a;
    pgl_matrix x, y;
} packed_request;

static pgl_status do_multiply_packed(pgl_call *call, const void *arguments) {
    const packed_request *job = arguments;
    return pgl_dense_product(call, job->y, &job->a, false, job->x);
}

static PyObject *multiply_packed(PyObject *module, PyObject *arguments) {
    PyObject *context = NULL;
    PyObject *structure = NULL;
    int rows = 0;
    int cols = 0;
    int width = 0;
    int dtype = 0;
    void *addresses[3] = {NULL};
    if (!PyArg_ParseTuple(arguments, "O!OiiiiO&O&O&", &PyTuple_Type, &context, &structure, &rows,
                          &cols, &width, &dtype, pgl_as_pointer, addresses, pgl_as_pointer,
                          addresses + 1, pgl_as_pointer, addresses + 2)) {
        return NULL;
    }
    packed_request job;
    job.a.name = "a";
    job.a.format = PGL_CSR;
    job.a.rows = rows;
    job.a.cols = cols;
    job.a.is_ours = true;
    if (pgl_parse_structure(structure, &job.a) < 0) {
        return NULL;
    }
    job.a.data = pgl_vector("a.data", addresses[0], (pgl_dtype)dtype, job.a.structure.nnz);
    job.x = pgl_packed(addresses[1], (pgl_dtype)dtype, 1, cols, width, PGL_ROW_MAJOR);
    job.y = pgl_packed(addresses[2], (pgl_dtype)dtype, 1, rows, width, PGL_ROW_MAJOR);
    return pgl_run(context, do_multiply_packed, &job);
}

static pgl_status do_addmm(pgl_call *call, const void *job) {
    return pgl_addmm(call, job);
}

static PyObject *addmm(PyObject *module, PyObject *arguments) {
    PyObject *context = NULL;
    PyObject *sources[3] = {NULL};
    pgl_operand c;
    pgl_operand a;
    pgl_operand b;
    pgl_addmm_request job = {.c = &c, .a = &a};
    int complex_factors = 0;
    if (!PyArg_ParseTuple(arguments, "O!(dd)(dd)pOO|O", &PyTuple_Type, &context, &job.alpha.re,
                          &job.alpha.im, &job.beta.re, &job.beta.im, &complex_factors, sources,
                          sources + 1, sources + 2) ||
        pgl_parse_operand(sources[0], PGL_ROLE_C, &c) < 0 ||
        pgl_parse_operand(sources[1], PGL_ROLE_A, &a) < 0 ||
        (sources[2] && pgl_parse_operand(sources[2], PGL_ROLE_B, &b) < 0)) {
        return NULL;
    }
    job.b = sources[2] ? &b : NULL;
    job.complex_factors = complex_factors;
    return pgl_run(context, do_addmm, &job);
}

typedef struct {
    pgl_operand a;
    int center;
} gram_request;

static pgl_status do_gram(pgl_call *call, const void *arguments) {
    const gram_request *job = arguments;
    return pgl_gram_of(call, &job->a, job->center);
}

static PyObject *gram(PyObject *module, PyObject *arguments) {
    PyObject *context = NULL;
    PyObject *a = NULL;
    gram_request job;
    if (!PyArg_ParseTuple(arguments, "O!Op", &PyTuple_Type, &context, &a, &job.center) ||
        pgl_parse_operand(a, PGL_ROLE_A, &job.a) < 0) {
        return NULL;
    }
    return pgl_run(context, do_gram, &job);
}

typedef struct {
    pgl_operand a;
    pgl_array left, right;
} sample_request;

static pgl_status do_sample(pgl_call *call, const void *arguments) {
    const sample_request *job = arguments;
    return pgl_sample(call, &job->a, &job->left, &job->right);
}

static PyObject *sample(PyObject *module, PyObject *arguments) {
    PyObject *context = NULL;
    PyObject *sources[3] = {NULL};
    sample_request job;
    if (!PyArg_ParseTuple(arguments, "O!OOO", &PyTuple_Type, &context, sources, sources + 1,
                          sources + 2) ||
        pgl_parse_operand(sources[0], PGL_ROLE_A, &job.a) < 0 ||
        pgl_parse_array(sources[1], "left", &job.left) < 0 ||
        pgl_parse_array(sources[2], "right", &job.right) < 0) {
        return NULL;
    }
    return pgl_run(context, do_sample, &job);
}

PyMethodDef pgl_product_methods[] = {
    {"sample", sample, METH_VARARGS,
     "The entries of left right^T that one of our matrices stores."},
    {"matmul", matmul, METH_VARARGS, "(data, indices, indptr), or (dense, None, None)."},
    {"multiply_packed", multiply_packed, METH_VARARGS, "y = a x, for addresses of checked arrays."},
    {"addmm", addmm, METH_VARARGS, "Results as for matmul. Without b, a is the dense product."},
    {"gram", gram, METH_VARARGS, "(dense, None, None)."},
    {NULL, NULL, 0, NULL},
};

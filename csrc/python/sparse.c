/* The sparse operations: arguments in, a call to the algorithm, results out. */
#include "python/binding.h"

#include "sparse/operations.h"

/* The operand's own name, and then those of its data, and its minor and major indices. */
typedef const char *const operand_names[2][4];

static operand_names names_of_a = {{"a", "a.data", "a.indices", "a.indptr"},
                                   {"a", "a.data", "a.col", "a.row"}};
static operand_names names_of_b = {{"b", "b.data", "b.indices", "b.indptr"},
                                   {"b", "b.data", "b.col", "b.row"}};
static operand_names names_of_arg = {{"arg", "data", "indices", "indptr"},
                                     {"arg", "data", "col", "row"}};

/* (is_wide, nnz, then the addresses of pointers, indices, sources, tiles and offsets, splits_rows).
 */
static int parse_structure(PyObject *source, pgl_operand *operand) {
    pgl_csr *csr = &operand->structure;
    int is_wide = 0;
    int splits_rows = 0;
    long long nnz = 0;
    *csr = (pgl_csr){.canonical = true};
    if (!PyArg_ParseTuple(source, "pLO&O&O&O&O&p", &is_wide, &nnz, pgl_as_pointer, &csr->pointers,
                          pgl_as_pointer, &csr->indices, pgl_as_pointer, &operand->sources,
                          pgl_as_pointer, &operand->plan.tiles, pgl_as_pointer,
                          &operand->plan.offsets, &splits_rows)) {
        return -1;
    }
    csr->rows = (int32_t)(operand->format == PGL_CSC ? operand->cols : operand->rows);
    csr->cols = (int32_t)(operand->format == PGL_CSC ? operand->rows : operand->cols);
    csr->nnz = nnz;
    csr->index_type = is_wide ? PGL_I64 : PGL_I32;
    operand->plan.splits_rows = splits_rows;
    return 0;
}

/* A dense array; or (format, rows, cols, data, structure) for one of ours; or
   (format, rows, cols, data, minor, major, index_base). */
static int parse_operand(PyObject *source, operand_names all_names, pgl_operand *operand) {
    operand->name = all_names[0][0];
    operand->format = PGL_DENSE;
    operand->sources = NULL;
    operand->plan = (pgl_csr_plan){0};
    operand->index_base = 0;
    if (!PyTuple_Check(source)) {
        return pgl_parse_array(source, operand->name, &operand->data);
    }
    int format = 0;
    long long rows = 0;
    long long cols = 0;
    PyObject *data = NULL;
    PyObject *minor = NULL;
    PyObject *major = NULL;
    if (!PyArg_ParseTuple(source, "iLLOO|Oi", &format, &rows, &cols, &data, &minor, &major,
                          &operand->index_base)) {
        return -1;
    }
    operand->format = (pgl_format)format;
    operand->rows = rows;
    operand->cols = cols;
    operand->is_ours = major == NULL;
    const char *const *names = all_names[format == PGL_COO];
    if (pgl_parse_array(data, names[1], &operand->data) < 0) {
        return -1;
    }
    if (operand->is_ours) {
        return parse_structure(minor, operand);
    }
    return pgl_parse_array(minor, names[2], &operand->minor) < 0
               ? -1
               : pgl_parse_array(major, names[3], &operand->major);
}

/* The arguments of any operation. Each reads the numbers that it has. */
typedef struct {
    pgl_operand a, b;
    long long numbers[4];
    pgl_value_map map;
    int64_t *shape;
    pgl_csr_plan *plan;
} request;

/* Parses (context, a, numbers...), or with `two_operands` (context, a, b, numbers...), and runs. */
static PyObject *run(PyObject *arguments, operand_names names, bool two_operands,
                     pgl_operation operation, request *job) {
    PyObject *context = NULL;
    PyObject *a = NULL;
    PyObject *b = NULL;
    long long *n = job->numbers;
    bool parsed = two_operands
                      ? PyArg_ParseTuple(arguments, "O!OO|L", &PyTuple_Type, &context, &a, &b, n)
                      : PyArg_ParseTuple(arguments, "O!O|LLLL", &PyTuple_Type, &context, &a, n,
                                         n + 1, n + 2, n + 3);
    if (!parsed || parse_operand(a, names, &job->a) < 0 ||
        (b && parse_operand(b, names_of_b, &job->b) < 0)) {
        return NULL;
    }
    return pgl_run(context, operation, job);
}

static pgl_status do_matmul(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_matmul(call, &job->a, &job->b);
}

static PyObject *matmul(PyObject *module, PyObject *arguments) {
    request job;
    return run(arguments, names_of_a, true, do_matmul, &job);
}

static pgl_status do_add(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_add(call, &job->a, &job->b, job->numbers[0]);
}

static PyObject *add(PyObject *module, PyObject *arguments) {
    return run(arguments, names_of_a, true, do_add, &(request){0});
}

static pgl_status do_compress(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_compress(call, &job->a, job->numbers[0], (pgl_dtype)job->numbers[1], job->shape);
}

static PyObject *compress(PyObject *module, PyObject *arguments) {
    int64_t shape[2] = {0, 0};
    PyObject *results =
        run(arguments, names_of_arg, false, do_compress, &(request){.shape = shape});
    return results ? Py_BuildValue("N(LL)", results, (long long)shape[0], (long long)shape[1])
                   : NULL;
}

static pgl_status do_drop_zeros(pgl_call *call, const void *job) {
    return pgl_drop_zeros(call, &((const request *)job)->a);
}

static PyObject *drop_zeros(PyObject *module, PyObject *arguments) {
    return run(arguments, names_of_arg, false, do_drop_zeros, &(request){0});
}

static pgl_status do_slice_rows(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_slice_rows(call, &job->a, job->numbers[0], job->numbers[1]);
}

static PyObject *slice_rows(PyObject *module, PyObject *arguments) {
    return run(arguments, names_of_arg, false, do_slice_rows, &(request){0});
}

static pgl_status do_copy_indices(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_copy_indices(call, &job->a, (pgl_index_array)job->numbers[0], job->numbers[1],
                            (int)job->numbers[2]);
}

static PyObject *copy_indices(PyObject *module, PyObject *arguments) {
    return run(arguments, names_of_arg, false, do_copy_indices, &(request){0});
}

static pgl_status do_render(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_render(call, &job->a, (pgl_rendering)job->numbers[0], job->numbers[1],
                      job->numbers[2], job->numbers[3]);
}

static PyObject *render(PyObject *module, PyObject *arguments) {
    return run(arguments, names_of_arg, false, do_render, &(request){0});
}

static pgl_status do_transpose_structure(pgl_call *call, const void *job) {
    return pgl_transpose_structure(call, &((const request *)job)->a);
}

static PyObject *transpose_structure(PyObject *module, PyObject *arguments) {
    return run(arguments, names_of_arg, false, do_transpose_structure, &(request){0});
}

static pgl_status do_plan(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_plan(call, &job->a, job->plan);
}

static PyObject *plan(PyObject *module, PyObject *arguments) {
    pgl_csr_plan made = {0};
    PyObject *results = run(arguments, names_of_arg, false, do_plan, &(request){.plan = &made});
    return results ? Py_BuildValue("Ni", results, made.splits_rows) : NULL;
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
    {"matmul", matmul, METH_VARARGS, "(data, indices, indptr), or (dense, None, None)."},
    {"add", add, METH_VARARGS, "The sum or difference of two of our matrices."},
    {"compress", compress, METH_VARARGS, "((data or None, indices, indptr), shape), in order."},
    {"drop_zeros", drop_zeros, METH_VARARGS, "One of our matrices without its stored zeros."},
    {"slice_rows", slice_rows, METH_VARARGS, "A range of the stored rows."},
    {"copy_indices", copy_indices, METH_VARARGS, "A copy of one index array."},
    {"render", render, METH_VARARGS, "The dense array, a diagonal, or a picture."},
    {"transpose_structure", transpose_structure, METH_VARARGS, "(sources, indices, indptr)."},
    {"plan", plan, METH_VARARGS, "((tiles, offsets or None, None), splits_rows)."},
    {"map_values", map_values, METH_VARARGS, "A converted, scaled or conjugated copy."},
    {"describe", describe, METH_VARARGS, "(address, type, working type) of an exported array."},
    {NULL, NULL, 0, NULL},
};

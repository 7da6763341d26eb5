/* What is built from an SVD: arguments in, a call to the algorithm, results out. */
#include "python/binding.h"

#include "svd/derived.h"
#include "svds/svds.h"

/* The arguments of any of these. Each reads the numbers that it has. */
typedef struct {
    pgl_array x, rtol_array;
    pgl_tolerance rtol;
    int numbers[3];
} request;

/* Parses (context, x, numbers...), and runs. */
static PyObject *run(PyObject *arguments, pgl_operation operation) {
    PyObject *context = NULL;
    PyObject *x = NULL;
    request job;
    int *n = job.numbers;
    if (!PyArg_ParseTuple(arguments, "O!Oiii", &PyTuple_Type, &context, &x, n, n + 1, n + 2) ||
        pgl_parse_array(x, "x", &job.x) < 0) {
        return NULL;
    }
    return pgl_run(context, operation, &job);
}

/* The same for (context, x, rtol, an optional number). rtol is a float or an array. */
static PyObject *run_with_rtol(PyObject *arguments, pgl_operation operation) {
    PyObject *context = NULL;
    PyObject *x = NULL;
    PyObject *rtol = NULL;
    request job;
    if (!PyArg_ParseTuple(arguments, "O!OO|i", &PyTuple_Type, &context, &x, &rtol, job.numbers) ||
        pgl_parse_array(x, "x", &job.x) < 0) {
        return NULL;
    }
    job.rtol = PyFloat_Check(rtol) ? (pgl_tolerance){.number = PyFloat_AsDouble(rtol)}
                                   : (pgl_tolerance){.array = &job.rtol_array};
    if (job.rtol.array && pgl_parse_array(rtol, "rtol", &job.rtol_array) < 0) {
        return NULL;
    }
    return pgl_run(context, operation, &job);
}

static pgl_status do_pinv(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_pinv(call, &job->x, job->rtol);
}

static PyObject *pinv(PyObject *module, PyObject *arguments) {
    return run_with_rtol(arguments, do_pinv);
}

static pgl_status do_matrix_rank(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_matrix_rank(call, &job->x, job->rtol, job->numbers[0] ? PGL_I64 : PGL_I32);
}

static PyObject *matrix_rank(PyObject *module, PyObject *arguments) {
    return run_with_rtol(arguments, do_matrix_rank);
}

static pgl_status do_matrix_norm(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    return pgl_matrix_norm(call, &job->x, (pgl_norm_terms)job->numbers[0],
                           (pgl_reduction)job->numbers[1], job->numbers[2]);
}

static PyObject *matrix_norm(PyObject *module, PyObject *arguments) {
    return run(arguments, do_matrix_norm);
}

static pgl_status do_polar(pgl_call *call, const void *arguments) {
    const request *job = arguments;
    pgl_polar_form form = {.left = job->numbers[0], .proper = job->numbers[1]};
    return pgl_polar(call, &job->x, form, job->numbers[2]);
}

static PyObject *polar(PyObject *module, PyObject *arguments) {
    return run(arguments, do_polar);
}

typedef struct {
    pgl_array x, arrays[2];
    const pgl_array *given[2];
    int left, proper;
    double tie_width;
} gradient_request;

static pgl_status do_polar_gradient(pgl_call *call, const void *arguments) {
    const gradient_request *job = arguments;
    pgl_polar_form form = {.left = job->left, .proper = job->proper};
    return pgl_polar_gradient(call, &job->x, job->given, form, job->tie_width);
}

static PyObject *polar_gradient(PyObject *module, PyObject *arguments) {
    static const char *const names[] = {"grad_u", "grad_p"};
    PyObject *context = NULL;
    PyObject *x = NULL;
    PyObject *sources[2] = {NULL};
    gradient_request job;
    if (!PyArg_ParseTuple(arguments, "O!OOOppd", &PyTuple_Type, &context, &x, sources, sources + 1,
                          &job.left, &job.proper, &job.tie_width) ||
        pgl_parse_array(x, "x", &job.x) < 0) {
        return NULL;
    }
    for (int i = 0; i < 2; i++) {
        job.given[i] = sources[i] == Py_None ? NULL : &job.arrays[i];
        if (job.given[i] && pgl_parse_array(sources[i], names[i], &job.arrays[i]) < 0) {
            return NULL;
        }
    }
    return pgl_run(context, do_polar_gradient, &job);
}

typedef struct {
    pgl_array factors[3];
    pgl_truncation rules;
    double *discarded;
} truncate_request;

static pgl_status do_truncate(pgl_call *call, const void *arguments) {
    const truncate_request *job = arguments;
    return pgl_truncate(call, job->factors, job->rules, job->discarded);
}

static PyObject *truncate_svd(PyObject *module, PyObject *arguments) {
    static const char *const names[] = {"U", "S", "Vh"};
    PyObject *context = NULL;
    PyObject *sources[3] = {NULL};
    long long max_rank = 0;
    double discarded = 0;
    truncate_request job = {.discarded = &discarded};
    if (!PyArg_ParseTuple(arguments, "O!(OOO)Lddd", &PyTuple_Type, &context, sources, sources + 1,
                          sources + 2, &max_rank, &job.rules.atol, &job.rules.rtol,
                          &job.rules.max_discarded)) {
        return NULL;
    }
    job.rules.max_rank = max_rank;
    for (int slot = 0; slot < 3; slot++) {
        if (pgl_parse_array(sources[slot], names[slot], &job.factors[slot]) < 0) {
            return NULL;
        }
    }
    PyObject *results = pgl_run(context, do_truncate, &job);
    return results ? Py_BuildValue("Nd", results, discarded) : NULL;
}

static pgl_status do_svds(pgl_call *call, const void *job) {
    return pgl_svds(call, job);
}

static PyObject *svds(PyObject *module, PyObject *arguments) {
    PyObject *context = NULL;
    PyObject *source = NULL;
    PyObject *report = NULL;
    long long k = 0;
    long long most_steps = 0;
    int center = 0;
    double total_variance = 0;
    pgl_operand a;
    pgl_svds_request job = {.a = &a, .total_variance = &total_variance};
    if (!PyArg_ParseTuple(arguments, "O!OLpdLIO", &PyTuple_Type, &context, &source, &k, &center,
                          &job.tolerance, &most_steps, &job.seed, &report) ||
        pgl_parse_operand(source, PGL_ROLE_A, &a) < 0) {
        return NULL;
    }
    job.k = k;
    job.center = center;
    job.most_steps = most_steps;
    PyObject *results = pgl_run_reporting(context, do_svds, &job, report);
    return results ? Py_BuildValue("Nd", results, total_variance) : NULL;
}

static PyObject *svds_tolerance(PyObject *module, PyObject *arguments) {
    double tolerance = 0;
    int single = 0;
    long long short_side = 0;
    if (!PyArg_ParseTuple(arguments, "dpL", &tolerance, &single, &short_side)) {
        return NULL;
    }
    pgl_call call = {0};
    pgl_status status =
        pgl_svds_tolerance(&call, single ? PGL_F32 : PGL_F64, short_side, &tolerance);
    return status == PGL_OK ? PyFloat_FromDouble(tolerance) : pgl_raise(&call, status);
}

PyMethodDef pgl_derived_methods[] = {
    {"svds_tolerance", svds_tolerance, METH_VARARGS, "The tolerance that svds would work to."},
    {"svds", svds, METH_VARARGS, "((U, S, Vh, residuals, perhaps mean), the total variance)."},
    {"pinv", pinv, METH_VARARGS, "(the pseudo-inverse, None, None)."},
    {"matrix_rank", matrix_rank, METH_VARARGS, "(the ranks, None, None)."},
    {"matrix_norm", matrix_norm, METH_VARARGS, "(the norms, None, None)."},
    {"polar", polar, METH_VARARGS, "(U, P, None)."},
    {"polar_gradient", polar_gradient, METH_VARARGS, "(the gradient of x, None, None)."},
    {"truncate", truncate_svd, METH_VARARGS, "((U, S, Vh), the share that is dropped)."},
    {NULL, NULL, 0, NULL},
};

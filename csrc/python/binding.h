/* The extension module pygpulinalg._core. Only this folder includes Python.h. */
#ifndef PGL_PYTHON_BINDING_H
#define PGL_PYTHON_BINDING_H

#include <Python.h>

#include "core/array.h"
#include "cuda/library.h"
#include "sparse/operations.h"

/* ---- arrays.c ---- */

int pgl_prepare_parsing(void);

/* Reads a NumPy array, or an array interface's dict. In the dict we also take the key "conj" and
   the typestr "bfloat16". Returns -1 with an exception set, as all of this folder does. */
int pgl_parse_array(PyObject *source, const char *name, pgl_array *array);

PyObject *pgl_address_of(PyObject *module, PyObject *array);

/* A converter for "O&", from an address to a pointer. */
int pgl_as_pointer(PyObject *number, void *pointer);

/* ---- context.c ---- */

enum {
    PGL_LEAST_RESULTS = 3,
    PGL_RESULT_SLOTS = 5
};

int pgl_prepare_callbacks(void);

typedef pgl_status (*pgl_operation)(pgl_call *call, const void *arguments);

/* Runs an operation without the GIL, as the tuple from pygpulinalg._call.Call.context directs.
   Returns a tuple of PGL_LEAST_RESULTS or more, with None for those not made. */
PyObject *pgl_run(PyObject *context, pgl_operation operation, const void *arguments);

/* The same, with a callable that is told now and then what share of the work is done. */
PyObject *pgl_run_reporting(PyObject *context, pgl_operation operation, const void *arguments,
                            PyObject *report);

/* Sets the exception that goes with a status other than PGL_OK, and returns NULL. */
PyObject *pgl_raise(const pgl_call *call, pgl_status status);

/* ---- operands.c ---- */

/* The argument that an operand is, for messages. */
typedef enum {
    PGL_ROLE_A,
    PGL_ROLE_B,
    PGL_ROLE_C,
    PGL_ROLE_ARG,
    PGL_ROLES
} pgl_role;

/* Reads a dense array; or (format, rows, cols, data, structure) for one of ours; or
   (format, rows, cols, data, minor, major, index_base). */
int pgl_parse_operand(PyObject *source, pgl_role role, pgl_operand *operand);

/* Reads (is_wide, nnz, the addresses of pointers, indices, sources, tiles, offsets and order, the
   longest split row, the layers) into an operand that has its format and shape. */
int pgl_parse_structure(PyObject *source, pgl_operand *operand);

/* ---- derived.c, products.c and sparse.c ---- */

extern PyMethodDef pgl_derived_methods[];
extern PyMethodDef pgl_product_methods[];
extern PyMethodDef pgl_sparse_methods[];

/* ---- devices.c ---- */

/* NULL, with an exception set, unless load_cuda has succeeded. */
const pgl_cuda_library *pgl_loaded_cuda(void);

extern PyMethodDef pgl_device_methods[];

/* ---- dlpack.c ---- */

PyObject *pgl_to_dlpack(PyObject *module, PyObject *arguments);

#endif

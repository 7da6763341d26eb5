/* From Python's descriptions of sparse operands to pgl_operand. */
#include "python/binding.h"

/* The operand's own name, and then those of its data, and its minor and major indices. */
static const char *const all_names[PGL_ROLES][2][4] = {
    [PGL_ROLE_A] = {{"a", "a.data", "a.indices", "a.indptr"}, {"a", "a.data", "a.col", "a.row"}},
    [PGL_ROLE_B] = {{"b", "b.data", "b.indices", "b.indptr"}, {"b", "b.data", "b.col", "b.row"}},
    [PGL_ROLE_C] = {{"c", "c.data", "c.indices", "c.indptr"}, {"c", "c.data", "c.col", "c.row"}},
    [PGL_ROLE_ARG] = {{"arg", "data", "indices", "indptr"}, {"arg", "data", "col", "row"}},
};

int pgl_parse_structure(PyObject *source, pgl_operand *operand) {
    pgl_csr *csr = &operand->structure;
    int is_wide = 0;
    long long nnz = 0;
    *csr = (pgl_csr){.canonical = true};
    if (!PyArg_ParseTuple(source, "pLO&O&O&O&O&O&ii", &is_wide, &nnz, pgl_as_pointer,
                          &csr->pointers, pgl_as_pointer, &csr->indices, pgl_as_pointer,
                          &operand->sources, pgl_as_pointer, &operand->plan.tiles, pgl_as_pointer,
                          &operand->plan.offsets, pgl_as_pointer, &operand->plan.order,
                          &operand->plan.longest_split_row, &operand->plan.layers)) {
        return -1;
    }
    csr->rows = (int32_t)(operand->format == PGL_CSC ? operand->cols : operand->rows);
    csr->cols = (int32_t)(operand->format == PGL_CSC ? operand->rows : operand->cols);
    csr->nnz = nnz;
    csr->index_type = is_wide ? PGL_I64 : PGL_I32;
    return 0;
}

int pgl_parse_operand(PyObject *source, pgl_role role, pgl_operand *operand) {
    operand->name = all_names[role][0][0];
    operand->format = PGL_DENSE;
    operand->sources = NULL;
    operand->plan = (pgl_csr_plan){0};
    operand->index_base = 0;
    operand->is_ours = false;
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
    const char *const *names = all_names[role][format == PGL_COO];
    if (pgl_parse_array(data, names[1], &operand->data) < 0) {
        return -1;
    }
    if (operand->is_ours) {
        return pgl_parse_structure(minor, operand);
    }
    return pgl_parse_array(minor, names[2], &operand->minor) < 0
               ? -1
               : pgl_parse_array(major, names[3], &operand->major);
}

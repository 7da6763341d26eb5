/* The host back end. */
#ifndef PGL_HOST_HOST_H
#define PGL_HOST_HOST_H

#include "core/backend.h"

extern const pgl_backend pgl_host_backend;

/* Looks up a routine of BLAS or LAPACK by its name, such as "dgemm". NULL is failure. */
typedef void *(*pgl_routine_finder)(const char *name, bool in_lapack);

/* Must succeed once before the back end is used. Routines take 32-bit integers. */
bool pgl_host_bind(pgl_routine_finder find);

/* For fresh memory, whose page faults would otherwise take longer than filling it. */
void pgl_host_prefer_huge_pages(char *data, int64_t bytes);

#endif

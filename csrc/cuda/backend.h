#ifndef PGL_CUDA_BACKEND_H
#define PGL_CUDA_BACKEND_H

#include "core/backend.h"

extern const pgl_backend pgl_cuda_backend;

#endif

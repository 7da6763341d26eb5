/* cuBLAS and cuSOLVER handles, bound to the call's stream, and their errors. */
#ifndef PGL_CUDA_HANDLES_H
#define PGL_CUDA_HANDLES_H

#include <cublas_v2.h>
#include <cusolverDn.h>

#include "cuda/session.h"

typedef struct {
    cusolverDnHandle_t handle;
    cusolverDnParams_t params;
} pgl_solver;

pgl_status pgl_cublas(pgl_call *call, cublasHandle_t *handle);
pgl_status pgl_cusolver(pgl_call *call, pgl_solver *solver);

void pgl_return_handles(pgl_call *call);

pgl_status pgl_check_cublas(pgl_call *call, cublasStatus_t status, const char *routine);
pgl_status pgl_check_cusolver(pgl_call *call, cusolverStatus_t status, const char *routine);

/* Scratch of a size that a vendor has asked for, which may have wrapped around. */
pgl_status pgl_vendor_workspace(pgl_call *call, size_t bytes, void **workspace);

static inline cudaDataType pgl_cuda_type(pgl_dtype dtype) {
    static const cudaDataType types[] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};
    return types[dtype];
}

/* A pointer to -1, 0 or 1 in the type, for alpha and beta. */
static inline const void *pgl_scalar(pgl_dtype dtype, int value) {
    _Alignas(16) static const float floats[3][2] = {{-1, 0}, {0, 0}, {1, 0}};
    _Alignas(16) static const double doubles[3][2] = {{-1, 0}, {0, 0}, {1, 0}};
    return pgl_is_single(dtype) ? (const void *)floats[value + 1]
                                : (const void *)doubles[value + 1];
}

#endif

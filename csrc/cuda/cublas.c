#include "cuda/handles.h"
#include "cuda/primitives.h"

/* Batches lie along a grid axis of 16 bits in some of cuBLAS's kernels. */
#define MAX_BATCH 65535

static cublasOperation_t operation(char op) {
    if (op == 'N') {
        return CUBLAS_OP_N;
    }
    return op == 'T' ? CUBLAS_OP_T : CUBLAS_OP_C;
}

pgl_status pgl_cuda_gemm(pgl_call *call, const pgl_gemm *gemm) {
    cublasHandle_t handle = NULL;
    PGL_TRY(pgl_cublas(call, &handle));
    cudaDataType type = pgl_cuda_type(gemm->dtype);
    /* Pedantic, so that no setting in the environment can bring in TF32. */
    cublasComputeType_t compute =
        pgl_is_single(gemm->dtype) ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_64F;
    const pgl_gemm_operand *a = &gemm->a;
    const pgl_gemm_operand *b = &gemm->b;
    const pgl_gemm_operand *c = &gemm->c;
    for (int64_t first = 0; first < gemm->count; first += MAX_BATCH) {
        int64_t skipped = first * pgl_dtype_size(gemm->dtype);
        cublasStatus_t status = cublasGemmStridedBatchedEx(
            handle, operation(a->op), operation(b->op), gemm->m, gemm->n, gemm->k,
            pgl_scalar(gemm->dtype, gemm->update == PGL_SUBTRACT ? -1 : 1),
            a->data + (skipped * a->step), type, a->leading, a->step, b->data + (skipped * b->step),
            type, b->leading, b->step, pgl_scalar(gemm->dtype, gemm->update != PGL_SET),
            c->data + (skipped * c->step), type, c->leading, c->step,
            (int)pgl_min(MAX_BATCH, gemm->count - first), compute, CUBLAS_GEMM_DEFAULT);
        PGL_TRY(pgl_check_cublas(call, status, "cuBLAS's gemm"));
    }
    return PGL_OK;
}

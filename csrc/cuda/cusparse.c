/* The product of two sparse matrices on cuSPARSE. */
#include "cuda/handles.h"
#include "cuda/primitives.h"

/* ALG3 does this share of the products at a time, or fewer if that would be more than the count. */
#define CHUNK_FRACTION 0.2
#define CHUNK_PRODUCTS 2.5e8

#define NOT_TRANSPOSED CUSPARSE_OPERATION_NON_TRANSPOSE

/* Destroyed together by `destroy`, whichever were made. */
typedef struct {
    cusparseSpMatDescr_t a, b, c;
    cusparseSpGEMMDescr_t product;
} descriptors;

static void destroy(const descriptors *made) {
    const cusparseSpMatDescr_t matrices[] = {made->a, made->b, made->c};
    for (int i = 0; i < 3; i++) {
        if (matrices[i]) {
            (void)cusparseDestroySpMat(matrices[i]);
        }
    }
    if (made->product) {
        (void)cusparseSpGEMM_destroyDescr(made->product);
    }
}

static pgl_status describe_matrix(pgl_call *call, const pgl_csr *a, cusparseSpMatDescr_t *matrix) {
    cusparseIndexType_t index = a->index_type == PGL_I32 ? CUSPARSE_INDEX_32I : CUSPARSE_INDEX_64I;
    cusparseStatus_t status =
        cusparseCreateCsr(matrix, a->rows, a->cols, a->nnz, a->pointers, a->indices, a->values,
                          index, index, CUSPARSE_INDEX_BASE_ZERO, pgl_cuda_type(a->dtype));
    return pgl_check_cusparse(call, status, "CreateCsr");
}

/* The arguments that all steps of SpGEMM share. */
typedef struct {
    cusparseHandle_t handle;
    const void *one, *zero;
    cudaDataType type;
    cusparseSpGEMMAlg_t algorithm;
    descriptors made;
} spgemm_steps;

#define SPGEMM_ARGUMENTS(steps)                                                                    \
    (steps)->handle, NOT_TRANSPOSED, NOT_TRANSPOSED, (steps)->one, (steps)->made.a,                \
        (steps)->made.b, (steps)->zero, (steps)->made.c, (steps)->type, (steps)->algorithm,        \
        (steps)->made.product

static pgl_status estimate_work(pgl_call *call, const spgemm_steps *steps) {
    size_t bytes = 0;
    void *buffer = NULL;
    PGL_TRY(pgl_check_cusparse(
        call, cusparseSpGEMM_workEstimation(SPGEMM_ARGUMENTS(steps), &bytes, NULL), "SpGEMM"));
    PGL_TRY(pgl_vendor_workspace(call, bytes, &buffer));
    return pgl_check_cusparse(
        call, cusparseSpGEMM_workEstimation(SPGEMM_ARGUMENTS(steps), &bytes, buffer), "SpGEMM");
}

static pgl_status size_compute_buffer(pgl_call *call, const spgemm_steps *steps, int64_t products,
                                      size_t *compute_bytes) {
    if (steps->algorithm == CUSPARSE_SPGEMM_ALG1) {
        return pgl_check_cusparse(
            call, cusparseSpGEMM_compute(SPGEMM_ARGUMENTS(steps), compute_bytes, NULL), "SpGEMM");
    }
    double bounded = CHUNK_PRODUCTS / (double)products;
    float fraction = (float)(bounded < CHUNK_FRACTION ? bounded : CHUNK_FRACTION);
    pgl_mark mark = call->arena;
    size_t bytes = 0;
    void *buffer = NULL;
    PGL_TRY(pgl_check_cusparse(
        call, cusparseSpGEMM_estimateMemory(SPGEMM_ARGUMENTS(steps), fraction, &bytes, NULL, NULL),
        "SpGEMM"));
    PGL_TRY(pgl_vendor_workspace(call, bytes, &buffer));
    PGL_TRY(pgl_check_cusparse(call,
                               cusparseSpGEMM_estimateMemory(SPGEMM_ARGUMENTS(steps), fraction,
                                                             &bytes, buffer, compute_bytes),
                               "SpGEMM"));
    pgl_release(call, mark);
    return PGL_OK;
}

static pgl_status count_entries(pgl_call *call, const spgemm_steps *steps,
                                const pgl_spgemm *product) {
    size_t bytes = 0;
    void *buffer = NULL;
    PGL_TRY(estimate_work(call, steps));
    PGL_TRY(size_compute_buffer(call, steps, product->products, &bytes));
    PGL_TRY(pgl_vendor_workspace(call, bytes, &buffer));
    PGL_TRY(pgl_check_cusparse(
        call, cusparseSpGEMM_compute(SPGEMM_ARGUMENTS(steps), &bytes, buffer), "SpGEMM"));
    int64_t rows = 0;
    int64_t cols = 0;
    pgl_csr *c = product->c;
    PGL_TRY(pgl_check_cusparse(call, cusparseSpMatGetSize(steps->made.c, &rows, &cols, &c->nnz),
                               "SpMatGetSize"));
    /* An overflow inside cuSPARSE shows as success with an impossible count. */
    if (c->nnz <= 0 || c->nnz > product->products) {
        return PGL_FAIL(call, PGL_NO_MEMORY, "cuSPARSE's SpGEMM overflowed");
    }
    return PGL_OK;
}

static pgl_status spgemm(pgl_call *call, const pgl_spgemm *product, spgemm_steps *steps) {
    pgl_csr *c = product->c;
    PGL_TRY(pgl_cusparse(call, &steps->handle));
    PGL_TRY(describe_matrix(call, product->a, &steps->made.a));
    PGL_TRY(describe_matrix(call, product->b, &steps->made.b));
    PGL_TRY(describe_matrix(call, c, &steps->made.c));
    PGL_TRY(pgl_check_cusparse(call, cusparseSpGEMM_createDescr(&steps->made.product), "SpGEMM"));
    PGL_TRY(count_entries(call, steps, product));
    PGL_TRY(product->place(call, product->context, c));
    if (c->values == NULL) {
        return PGL_OK;
    }
    PGL_TRY(pgl_check_cusparse(
        call, cusparseCsrSetPointers(steps->made.c, c->pointers, c->indices, c->values),
        "CsrSetPointers"));
    return pgl_check_cusparse(call, cusparseSpGEMM_copy(SPGEMM_ARGUMENTS(steps)), "SpGEMM");
}

pgl_status pgl_cuda_spgemm(pgl_call *call, const pgl_spgemm *product) {
    static const cusparseSpGEMMAlg_t algorithms[PGL_SPGEMM_ALGORITHMS] = {
        CUSPARSE_SPGEMM_ALG1, CUSPARSE_SPGEMM_ALG2, CUSPARSE_SPGEMM_ALG3};
    pgl_dtype dtype = product->a->dtype;
    spgemm_steps steps = {.one = pgl_scalar(dtype, true),
                          .zero = pgl_scalar(dtype, false),
                          .type = pgl_cuda_type(dtype),
                          .algorithm = algorithms[product->algorithm]};
    pgl_status status = spgemm(call, product, &steps);
    destroy(&steps.made);
    return status;
}

/* Factorisations on cuSOLVER. Only its 64-bit interface is asked for workspace sizes. */
#include <math.h>

#include "cuda/handles.h"
#include "cuda/primitives.h"

typedef struct {
    size_t device_bytes, host_bytes;
    void *device, *host;
} workspace;

static pgl_status allocate_workspace(pgl_call *call, cusolverStatus_t query, const char *routine,
                                     pgl_matrix a, workspace *work) {
    if (query == CUSOLVER_STATUS_INVALID_VALUE || work->host_bytes > INT64_MAX) {
        return PGL_FAIL(call, PGL_OVERFLOW,
                        "x needs cuSOLVER's %s on %d by %d, which is more than it can index; "
                        "decompose a smaller matrix",
                        routine, a.rows, a.cols);
    }
    PGL_TRY(pgl_check_cusolver(call, query, routine));
    PGL_TRY(pgl_host_scratch(call, (int64_t)work->host_bytes, 1, (void *)&work->host));
    return pgl_vendor_workspace(call, work->device_bytes, &work->device);
}

/* What a routine reports for a stack: the values of every matrix, and then each one's `info`. They
   lie together so that one wait fetches both. */
typedef struct {
    double *values;
    int *info;
    int64_t value_count, count;
} outcome;

static int64_t bytes_of(outcome result) {
    return (result.value_count * (int64_t)sizeof(double)) + (result.count * (int64_t)sizeof(int));
}

static pgl_status new_outcome(pgl_call *call, int64_t count, int64_t values_each, outcome *result) {
    *result = (outcome){.value_count = count * values_each, .count = count};
    PGL_TRY(pgl_scratch(call, bytes_of(*result), 1, (void *)&result->values));
    result->info = (int *)(result->values + result->value_count);
    return PGL_OK;
}

static pgl_status fetch_outcome(pgl_call *call, const char *routine, outcome result,
                                double *values) {
    double *host = NULL;
    PGL_TRY(pgl_host_scratch(call, bytes_of(result), 1, (void *)&host));
    PGL_TRY(pgl_cuda_download(call, host, result.values, bytes_of(result)));
    const int *info = (const int *)(host + result.value_count);
    for (int64_t item = 0; item < result.count; item++) {
        if (info[item] < 0) {
            return PGL_FAIL(call, PGL_RUNTIME_ERROR, "cuSOLVER's %s refused its argument %d",
                            routine, -info[item]);
        }
        if (info[item] > 0) {
            return PGL_NO_CONVERGENCE;
        }
    }
    for (int64_t i = 0; i < result.value_count; i++) {
        if (!isfinite(host[i])) {
            return PGL_NO_CONVERGENCE;
        }
        values[i] = host[i];
    }
    return PGL_OK;
}

static pgl_status syevd(pgl_call *call, pgl_matrix a, bool vectors, outcome result) {
    pgl_solver solver;
    PGL_TRY(pgl_cusolver(call, &solver));
    cusolverEigMode_t mode = vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
    cudaDataType type = pgl_cuda_type(a.dtype);
    pgl_mark mark = call->arena;
    workspace work = {0};
    cusolverStatus_t status = cusolverDnXsyevd_bufferSize(
        solver.handle, solver.params, mode, CUBLAS_FILL_MODE_LOWER, a.cols, type, a.data, a.cols,
        CUDA_R_64F, result.values, type, &work.device_bytes, &work.host_bytes);
    PGL_TRY(allocate_workspace(call, status, "syevd", a, &work));
    status = cusolverDnXsyevd(solver.handle, solver.params, mode, CUBLAS_FILL_MODE_LOWER, a.cols,
                              type, a.data, a.cols, CUDA_R_64F, result.values, type, work.device,
                              work.device_bytes, work.host, work.host_bytes, result.info);
    pgl_release(call, mark);
    return pgl_check_cusolver(call, status, "syevd");
}

/* The column norms of v^H v - I. */
static pgl_status measure_orthogonality(pgl_call *call, pgl_matrix v, double *gaps) {
    pgl_matrix product;
    PGL_TRY(pgl_new_matrix(call, v.dtype, 1, v.cols, v.cols, PGL_COLUMN_MAJOR, &product));
    pgl_gemm gemm = {.dtype = v.dtype,
                     .m = v.cols,
                     .n = v.cols,
                     .k = v.cols,
                     .count = 1,
                     .a = {v.data, 'C', v.cols, 0},
                     .b = {v.data, 'N', v.cols, 0},
                     .c = {product.data, 'N', v.cols, 0}};
    PGL_TRY(pgl_cuda_gemm(call, &gemm));
    return pgl_cuda_shifted_norms(call, gaps, product, 1);
}

/* syevd reports success with vectors that are far from orthogonal on some matrices of low rank or
   with graded entries, so they are measured. */
pgl_status pgl_cuda_syevd(pgl_call *call, pgl_matrix a, bool vectors, double *host) {
    int64_t n = a.cols;
    outcome result;
    PGL_TRY(new_outcome(call, 1, vectors ? 2 * n : n, &result));
    PGL_TRY(syevd(call, a, vectors, result));
    if (vectors) {
        PGL_TRY(measure_orthogonality(call, a, result.values + n));
    }
    double *fetched = NULL;
    PGL_TRY(pgl_host_scratch(call, 2 * n, sizeof *fetched, (void *)&fetched));
    PGL_TRY(fetch_outcome(call, "syevd", result, fetched));
    double mean_square = 0;
    for (int64_t col = 0; col < n; col++) {
        host[col] = fetched[col];
        mean_square += fetched[n + col] * fetched[n + col] / (double)n;
    }
    return sqrt(mean_square) <= pgl_gate(a.dtype, n) / 3 ? PGL_OK : PGL_NO_CONVERGENCE;
}

pgl_status pgl_cuda_gesvd(pgl_call *call, pgl_matrix a, pgl_matrix u, pgl_matrix vh, double *host) {
    pgl_solver solver;
    PGL_TRY(pgl_cusolver(call, &solver));
    pgl_mark mark = call->arena;
    cudaDataType type = pgl_cuda_type(a.dtype);
    signed char job_u = u.data ? 'S' : 'N';
    signed char job_vh = vh.data ? 'S' : 'N';
    outcome result;
    PGL_TRY(new_outcome(call, a.count, a.cols, &result));
    workspace work = {0};
    cusolverStatus_t status = cusolverDnXgesvd_bufferSize(
        solver.handle, solver.params, job_u, job_vh, a.rows, a.cols, type, a.data, a.rows,
        CUDA_R_64F, result.values, type, u.data, a.rows, type, vh.data, a.cols, type,
        &work.device_bytes, &work.host_bytes);
    PGL_TRY(allocate_workspace(call, status, "gesvd", a, &work));
    for (int64_t item = 0; item < a.count; item++) {
        status = cusolverDnXgesvd(
            solver.handle, solver.params, job_u, job_vh, a.rows, a.cols, type,
            pgl_items(a, item, 1).data, a.rows, CUDA_R_64F, result.values + (item * a.cols), type,
            pgl_items(u, item, 1).data, a.rows, type, pgl_items(vh, item, 1).data, a.cols, type,
            work.device, work.device_bytes, work.host, work.host_bytes, result.info + item);
        PGL_TRY(pgl_check_cusolver(call, status, "gesvd"));
        PGL_TRY(pgl_poll(call));
    }
    PGL_TRY(fetch_outcome(call, "gesvd", result, host));
    pgl_release(call, mark);
    return PGL_OK;
}

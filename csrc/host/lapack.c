/* BLAS and LAPACK. This is the only host file that knows their S, D, C and Z names. */
#include <string.h>

#include "core/arena.h"
#include "host/access.h"
#include "host/host.h"
#include "host/primitives.h"

typedef void gemm_routine(const char *, const char *, const int *, const int *, const int *,
                          const void *, const void *, const int *, const void *, const int *,
                          const void *, void *, const int *);
typedef void herk_routine(const char *, const char *, const int *, const int *, const void *,
                          const void *, const int *, const void *, void *, const int *);
typedef void potrf_routine(const char *, const int *, void *, const int *, int *);
typedef void trtri_routine(const char *, const char *, const int *, void *, const int *, int *);
typedef void tpqrt_routine(const int *, const int *, const int *, const int *, void *, const int *,
                           void *, const int *, void *, const int *, void *, int *);
typedef void syevd_routine(const char *, const char *, const int *, void *, const int *, double *,
                           void *, const int *, int *, const int *, int *);
typedef void heevd_routine(const char *, const char *, const int *, void *, const int *, double *,
                           void *, const int *, double *, const int *, int *, const int *, int *);
typedef void dgesvd_routine(const char *, const char *, const int *, const int *, void *,
                            const int *, double *, void *, const int *, void *, const int *, void *,
                            const int *, int *);
typedef void zgesvd_routine(const char *, const char *, const int *, const int *, void *,
                            const int *, double *, void *, const int *, void *, const int *, void *,
                            const int *, double *, int *);
typedef void dgesdd_routine(const char *, const int *, const int *, void *, const int *, double *,
                            void *, const int *, void *, const int *, void *, const int *, int *,
                            int *);
typedef void zgesdd_routine(const char *, const int *, const int *, void *, const int *, double *,
                            void *, const int *, void *, const int *, void *, const int *, double *,
                            int *, int *);

static struct {
    gemm_routine *gemm[4]; /* By dtype. */
    herk_routine *herk[2]; /* Real, complex. */
    potrf_routine *potrf[2];
    trtri_routine *trtri[2];
    tpqrt_routine *tpqrt[2];
    syevd_routine *dsyevd;
    heevd_routine *zheevd;
    dgesvd_routine *dgesvd;
    zgesvd_routine *zgesvd;
    dgesdd_routine *dgesdd;
    zgesdd_routine *zgesdd;
} routines;

bool pgl_host_bind(pgl_routine_finder find) {
    const struct {
        const char *name;
        bool in_lapack;
        void *slot;
    } wanted[] = {
        {"sgemm", false, (void *)&routines.gemm[PGL_F32]},
        {"dgemm", false, (void *)&routines.gemm[PGL_F64]},
        {"cgemm", false, (void *)&routines.gemm[PGL_C64]},
        {"zgemm", false, (void *)&routines.gemm[PGL_C128]},
        {"dsyrk", false, (void *)&routines.herk[0]},
        {"zherk", false, (void *)&routines.herk[1]},
        {"dpotrf", true, (void *)&routines.potrf[0]},
        {"zpotrf", true, (void *)&routines.potrf[1]},
        {"dtrtri", true, (void *)&routines.trtri[0]},
        {"ztrtri", true, (void *)&routines.trtri[1]},
        {"dtpqrt", true, (void *)&routines.tpqrt[0]},
        {"ztpqrt", true, (void *)&routines.tpqrt[1]},
        {"dsyevd", true, (void *)&routines.dsyevd},
        {"zheevd", true, (void *)&routines.zheevd},
        {"dgesvd", true, (void *)&routines.dgesvd},
        {"zgesvd", true, (void *)&routines.zgesvd},
        {"dgesdd", true, (void *)&routines.dgesdd},
        {"zgesdd", true, (void *)&routines.zgesdd},
    };
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        void *routine = find(wanted[i].name, wanted[i].in_lapack);
        if (routine == NULL) {
            return false;
        }
        memcpy(wanted[i].slot, (const void *)&routine, sizeof routine);
    }
    return true;
}

static pgl_status check_info(pgl_call *call, const char *routine, int info) {
    if (info < 0) {
        return PGL_FAIL(call, PGL_RUNTIME_ERROR, "LAPACK's %s refused its argument %d", routine,
                        -info);
    }
    return info > 0 ? PGL_NO_CONVERGENCE : PGL_OK;
}

/* Sizes are worked out here, in 64 bits, since LAPACK's own workspace queries wrap around. */
static pgl_status new_workspace(pgl_call *call, int64_t count, int64_t item_bytes, void *pointer,
                                int *length) {
    if (count > INT32_MAX) {
        return PGL_FAIL(call, PGL_OVERFLOW,
                        "x needs a LAPACK workspace of more than 2**31 - 1 elements; decompose a "
                        "smaller matrix");
    }
    *length = (int)count;
    return pgl_scratch(call, count, item_bytes, pointer);
}

static char *item_data(pgl_matrix a, int64_t item) {
    return pgl_items(a, item, 1).data;
}

/* Whether c is set to a^H a or a a^H, and large enough to gain from skipping half of it. */
static bool is_gram(const pgl_gemm *gemm) {
    const pgl_gemm_operand *a = &gemm->a;
    const pgl_gemm_operand *b = &gemm->b;
    char adjoint = pgl_is_complex(gemm->dtype) ? 'C' : 'T';
    return gemm->update == PGL_SET && !pgl_is_single(gemm->dtype) && gemm->m == gemm->n &&
           gemm->n >= 16 && a->data == b->data && a->leading == b->leading && a->step == b->step &&
           ((a->op == adjoint && b->op == 'N') || (a->op == 'N' && b->op == adjoint));
}

static pgl_status by_herk(pgl_call *call, const pgl_gemm *gemm) {
    pgl_matrix c =
        pgl_packed(gemm->c.data, gemm->dtype, gemm->count, gemm->n, gemm->n, PGL_COLUMN_MAJOR);
    c.col_stride = gemm->c.leading;
    c.step = gemm->c.step;
    for (int64_t item = 0; item < c.count; item++) {
        routines.herk[pgl_is_complex(c.dtype)](
            "U", &gemm->a.op, &gemm->n, &gemm->k, &(double){1},
            gemm->a.data + (item * gemm->a.step * pgl_dtype_size(c.dtype)), &gemm->a.leading,
            &(double){0}, item_data(c, item), &gemm->c.leading);
        for (int64_t col = 0; col < c.cols; col++) {
            for (int64_t row = col + 1; row < c.rows; row++) {
                pgl_number upper = pgl_get(c.dtype, &c, item, col, row);
                pgl_set(c.dtype, &c, item, row, col, pgl_conjugate_of(upper));
            }
        }
    }
    return PGL_OK;
}

pgl_status pgl_host_gemm(pgl_call *call, const pgl_gemm *gemm) {
    if (is_gram(gemm)) {
        return by_herk(call, gemm);
    }
    if (pgl_host_thin_gemm(call, gemm) == PGL_OK) {
        return PGL_OK;
    }
    pgl_raw alpha;
    pgl_raw beta;
    pgl_store(gemm->dtype, &alpha, 0, (pgl_number){gemm->update == PGL_SUBTRACT ? -1 : 1, 0});
    pgl_store(gemm->dtype, &beta, 0, (pgl_number){gemm->update != PGL_SET, 0});
    int64_t size = pgl_dtype_size(gemm->dtype);
    for (int64_t item = 0; item < gemm->count; item++) {
        routines.gemm[gemm->dtype](&gemm->a.op, &gemm->b.op, &gemm->m, &gemm->n, &gemm->k, &alpha,
                                   gemm->a.data + (item * gemm->a.step * size), &gemm->a.leading,
                                   gemm->b.data + (item * gemm->b.step * size), &gemm->b.leading,
                                   &beta, gemm->c.data + (item * gemm->c.step * size),
                                   &gemm->c.leading);
    }
    return PGL_OK;
}

/* Room for LAPACK's blocked algorithms, in columns. */
#define BLOCK 64

pgl_status pgl_host_eigh(pgl_call *call, pgl_matrix a, int64_t vectors, double *host) {
    pgl_mark mark = call->arena;
    int64_t n = a.cols;
    bool is_complex = pgl_is_complex(a.dtype);
    int64_t square = vectors ? n * n : 0;
    void *work = NULL;
    double *reals = NULL;
    int *integers = NULL;
    int work_length = 0;
    int real_length = 0;
    int integer_length = 0;
    /* The last term is the triangular factor that the back-transformation keeps for a block. */
    int64_t blocked = ((BLOCK + 6) * n) + ((int64_t)(BLOCK + 1) * BLOCK);
    PGL_TRY(new_workspace(call, ((is_complex ? 1 : 2) * square) + blocked, pgl_dtype_size(a.dtype),
                          (void *)&work, &work_length));
    PGL_TRY(new_workspace(call, is_complex ? (2 * square) + (5 * n) + 1 : 1, sizeof *reals,
                          (void *)&reals, &real_length));
    PGL_TRY(new_workspace(call, (5 * n) + 3, sizeof *integers, (void *)&integers, &integer_length));
    const char *job = vectors ? "V" : "N";
    for (int64_t item = 0; item < a.count; item++) {
        int info = 0;
        if (is_complex) {
            routines.zheevd(job, "L", &a.cols, item_data(a, item), &a.cols, host + (item * n), work,
                            &work_length, reals, &real_length, integers, &integer_length, &info);
        } else {
            routines.dsyevd(job, "L", &a.cols, item_data(a, item), &a.cols, host + (item * n), work,
                            &work_length, integers, &integer_length, &info);
        }
        PGL_TRY(check_info(call, "syevd", info));
    }
    pgl_release(call, mark);
    return PGL_OK;
}

pgl_status pgl_host_cholesky(pgl_call *call, pgl_matrix a, pgl_matrix inverse) {
    bool is_complex = pgl_is_complex(a.dtype);
    int64_t size = pgl_dtype_size(a.dtype);
    int64_t n = a.cols;
    for (int64_t item = 0; item < a.count; item++) {
        char *factor = item_data(a, item);
        int info = 0;
        routines.potrf[is_complex]("U", &a.cols, factor, &a.cols, &info);
        for (int64_t col = 0; col < n; col++) {
            memset(factor + (((col * n) + col + 1) * size), 0, (size_t)((n - col - 1) * size));
        }
        memcpy(item_data(inverse, item), factor, (size_t)(n * n * size));
        if (info == 0) {
            routines.trtri[is_complex]("U", "N", &a.cols, item_data(inverse, item), &a.cols, &info);
        }
        if (info > 0) {
            pgl_set(a.dtype, &inverse, item, 0, 0, (pgl_number){NAN, 0});
        }
        PGL_TRY(check_info(call, "potrf", info > 0 ? 0 : info));
    }
    return PGL_OK;
}

pgl_status pgl_host_absorb_rows(pgl_call *call, pgl_matrix r, pgl_matrix rows) {
    pgl_mark mark = call->arena;
    int block = (int)pgl_min(r.cols, r.cols < 160 ? 16 : 32);
    pgl_matrix spaces; /* For the triangular factors of the reflectors, and for their products. */
    PGL_TRY(pgl_new_matrix(call, r.dtype, 2, block, r.cols, PGL_COLUMN_MAJOR, &spaces));
    for (int64_t item = 0; item < r.count; item++) {
        int info = 0;
        routines.tpqrt[pgl_is_complex(r.dtype)](&rows.rows, &r.cols, &(int){0}, &block,
                                                item_data(r, item), &r.rows, item_data(rows, item),
                                                &rows.rows, item_data(spaces, 0), &block,
                                                item_data(spaces, 1), &info);
        PGL_TRY(check_info(call, "tpqrt", info));
    }
    pgl_release(call, mark);
    return PGL_OK;
}

pgl_status pgl_host_gesvd(pgl_call *call, pgl_matrix a, pgl_matrix u, pgl_matrix vh, double *host) {
    pgl_mark mark = call->arena;
    int64_t n = a.cols;
    void *work = NULL;
    double *reals = NULL;
    int work_length = 0;
    /* Rows beyond 2 n are folded by a QR factorisation first, which needs no room for them. */
    int64_t blocked = (BLOCK * (pgl_min(a.rows, 2 * n) + n)) + a.rows + (5 * n);
    PGL_TRY(new_workspace(call, (u.data ? n * n : 0) + blocked, pgl_dtype_size(a.dtype),
                          (void *)&work, &work_length));
    PGL_TRY(pgl_scratch(call, 5 * n, sizeof *reals, (void *)&reals));
    const char *job_u = u.data ? "S" : "N";
    const char *job_vh = vh.data ? "S" : "N";
    for (int64_t item = 0; item < a.count; item++) {
        int info = 0;
        if (pgl_is_complex(a.dtype)) {
            routines.zgesvd(job_u, job_vh, &a.rows, &a.cols, item_data(a, item), &a.rows,
                            host + (item * n), item_data(u, item), &a.rows, item_data(vh, item),
                            &a.cols, work, &work_length, reals, &info);
        } else {
            routines.dgesvd(job_u, job_vh, &a.rows, &a.cols, item_data(a, item), &a.rows,
                            host + (item * n), item_data(u, item), &a.rows, item_data(vh, item),
                            &a.cols, work, &work_length, &info);
        }
        PGL_TRY(check_info(call, "gesvd", info));
    }
    pgl_release(call, mark);
    return PGL_OK;
}

pgl_status pgl_host_gesdd(pgl_call *call, pgl_matrix a, pgl_matrix u, pgl_matrix vh, double *host) {
    pgl_mark mark = call->arena;
    int64_t n = a.cols;
    bool is_complex = pgl_is_complex(a.dtype);
    void *work = NULL;
    double *reals = NULL;
    int *integers = NULL;
    int work_length = 0;
    int64_t blocked = (BLOCK * (a.rows + n + BLOCK + 1)) + (7 * n);
    int64_t real_count = pgl_max(5 * n * (n + 1), (2 * n * (a.rows + n)) + n);
    PGL_TRY(new_workspace(call, ((is_complex ? 1 : 4) * n * n) + blocked, pgl_dtype_size(a.dtype),
                          (void *)&work, &work_length));
    PGL_TRY(pgl_scratch(call, is_complex ? real_count : 1, sizeof *reals, (void *)&reals));
    PGL_TRY(pgl_scratch(call, 8 * n, sizeof *integers, (void *)&integers));
    for (int64_t item = 0; item < a.count; item++) {
        int info = 0;
        if (is_complex) {
            routines.zgesdd("S", &a.rows, &a.cols, item_data(a, item), &a.rows, host + (item * n),
                            item_data(u, item), &a.rows, item_data(vh, item), &a.cols, work,
                            &work_length, reals, integers, &info);
        } else {
            routines.dgesdd("S", &a.rows, &a.cols, item_data(a, item), &a.rows, host + (item * n),
                            item_data(u, item), &a.rows, item_data(vh, item), &a.cols, work,
                            &work_length, integers, &info);
        }
        PGL_TRY(check_info(call, "gesdd", info));
    }
    pgl_release(call, mark);
    return PGL_OK;
}

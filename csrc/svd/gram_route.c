/* The SVD by a Gram matrix, and repair.

   1. v and s^2 are the eigenpairs of a^H a, in double precision. That is accurate relative to
      s[0]^2, so u = a v / s is orthonormal only where the values do not fall far. If they do not,
      we are done: two passes over a. If they fall a little further, s and v hold, and one Newton
      step makes u orthonormal.
   2. Otherwise a v = q r. The columns of a v are nearly orthogonal, so Cholesky QR is stable.
   3. Row i of r is diagonal to within eps s[0]^2 / s[i], and never worse than sqrt(eps) s[0], in
      double-precision eps. So single precision is finished at any condition number, and in double
      precision only a trailing block of r needs an SVD of its own. */
#include <math.h>

#include "core/arena.h"
#include "dense/products.h"
#include "dense/vectors.h"
#include "svd/routes.h"

/* An error of double precision that is magnified so far is one of single precision. */
#define SINGLE_GROWTH (FLT_EPSILON / DBL_EPSILON)

/* How far the error of a product in single precision may be magnified. */
#define SAFE_PRODUCT_GROWTH 4.0

/* A run of matrices that is treated apart must have about this many elements to pay for it. */
#define RUN_ELEMENTS (1 << 20)

typedef enum {
    PRODUCT_IN_OWN_PRECISION,
    PRODUCT_IN_DOUBLE,
    NEWTON_STEP,
    REPAIR
} treatment;

/* How far the eigensolver's error may be magnified and stay well inside the gate. It is a few eps,
   and in a large matrix grows as the gate does. */
static double safe_growth(int64_t n) {
    return fmin(pgl_gate(PGL_F64, n) / (25 * DBL_EPSILON), 16);
}

static bool may_need_second_pass(const pgl_svd_job *job) {
    return job->u.data || !(pgl_is_single(job->a.dtype) || job->largest_only);
}

/* Whether errors of the Gram matrix may be multiplied by `growth`. The eigensolver's are relative
   to the largest eigenvalue, and the bias to the mean, which is given as a share of that. */
static bool is_harmless(pgl_matrix a, double growth, double mean) {
    return growth * mean * pgl_gram_bias(a) <= 0.8 * pgl_gate(a.dtype, a.cols) &&
           growth <= (pgl_is_single(a.dtype) ? SINGLE_GROWTH : safe_growth(a.cols));
}

/* The cheapest treatment that keeps the gate, from the eigenvalues of one matrix. */
static treatment treatment_for(const pgl_svd_job *job, const double *squares) {
    int64_t n = job->a.cols;
    if (!may_need_second_pass(job)) {
        return PRODUCT_IN_DOUBLE;
    }
    if (squares[n - 1] <= 0) {
        return REPAIR;
    }
    double total = 0;
    double inverses = 0;
    double squared_inverses = 0;
    for (int64_t col = 0; col < n; col++) {
        double inverse = squares[0] / squares[col];
        total += squares[col];
        inverses += inverse;
        squared_inverses += inverse * inverse;
    }
    double mean = total / squares[0] / (double)n;
    /* What errors of the Gram matrix are multiplied by in s, in u^H u, and in the residual once u
       is made orthonormal. */
    double in_values = sqrt(squares[0] / squares[n - 1]);
    double in_u = sqrt(squared_inverses / (double)n);
    double in_residual = sqrt(inverses / (double)n / mean);
    if (!is_harmless(job->a, job->u.data ? in_u : in_values, mean)) {
        bool one_step = job->u.data && !pgl_is_single(job->a.dtype) &&
                        is_harmless(job->a, fmax(in_values, in_residual), mean);
        return one_step ? NEWTON_STEP : REPAIR;
    }
    /* The same for errors of the product a (v / s). */
    double product_growth = sqrt(mean * inverses / (double)n);
    bool normal_floats = squares[n - 1] > 1e-40 && squares[0] < 1e40;
    return normal_floats && product_growth <= SAFE_PRODUCT_GROWTH ? PRODUCT_IN_OWN_PRECISION
                                                                  : PRODUCT_IN_DOUBLE;
}

/* Writes v. Signs are fixed on the small x of u = q x, which saves a pass over u. */
static pgl_status write_v(pgl_call *call, const pgl_svd_job *job, pgl_matrix v, pgl_matrix x) {
    PGL_TRY(pgl_copy(call, job->v, v));
    return job->lead == PGL_LEAD_V ? pgl_orient(call, job->v, x) : PGL_OK;
}

/* The least value that the Gram matrix resolves. */
static double resolution(const double *values) {
    return values[0] > 0 ? sqrt(DBL_EPSILON) * values[0] : 1;
}

/* A new x = v / s, with s raised to that. Columns of a x are then at most about 1 long, whatever
   the scale of a. */
static pgl_status divide_by_values(pgl_call *call, pgl_matrix v, const double *values,
                                   pgl_matrix *x) {
    double *inverses = NULL;
    PGL_TRY(pgl_new_column_values(call, v, &inverses));
    for (int64_t first = 0; first < v.count * v.cols; first += v.cols) {
        double least = resolution(values + first);
        for (int64_t i = first; i < first + v.cols; i++) {
            inverses[i] = 1 / pgl_larger(values[i], least);
        }
    }
    PGL_TRY(pgl_new_square(call, v, x));
    return pgl_scale_columns(call, *x, v, inverses);
}

static int64_t roll_for(pgl_call *call, const pgl_svd_job *job) {
    return job->u.data && job->u.data != job->a.data ? pgl_plan_roll(call, job->u) : 0;
}

/* Sets q = a x, and raises s likewise. */
static pgl_status start_factors(pgl_call *call, const pgl_svd_job *job, pgl_factors *factors,
                                double *negligible) {
    pgl_matrix a = job->a;
    for (int64_t item = 0; item < a.count; item++) {
        double *values = job->values + (item * a.cols);
        double least = resolution(values);
        negligible[item] = DBL_EPSILON / 4 * pgl_larger(values[0], job->outer_norm);
        for (int64_t col = 0; col < a.cols; col++) {
            values[col] = pgl_larger(values[col], least);
        }
    }
    factors->q = job->u.data || !job->scaled ? job->u : a;
    if (factors->q.data == NULL) {
        PGL_TRY(
            pgl_new_matrix(call, a.dtype, a.count, a.rows, a.cols, pgl_order_of(a), &factors->q));
    }
    PGL_TRY(divide_by_values(call, factors->v, job->values, &factors->x));
    factors->roll = roll_for(call, job);
    PGL_TRY(pgl_multiply_rolling(call, factors->q, a, factors->x, factors->roll));
    return pgl_new_square(call, a, &factors->r);
}

static pgl_status factor_and_repair(pgl_call *call, const pgl_svd_job *job, pgl_matrix v) {
    pgl_factors factors = {.v = v};
    double *negligible = NULL;
    PGL_TRY(pgl_host_scratch(call, v.count, sizeof *negligible, (void *)&negligible));
    PGL_TRY(start_factors(call, job, &factors, negligible));
    PGL_TRY(pgl_cholesky_qr(call, &factors, job->values, negligible));
    PGL_TRY(pgl_repair(call, job, &factors));
    if (job->u.data == NULL) {
        return PGL_OK;
    }
    PGL_TRY(write_v(call, job, factors.v, factors.x));
    return pgl_multiply_unrolling(call, job->u, factors.x, factors.roll);
}

/* Writes v, and u = a v / s. */
static pgl_status write_vectors(pgl_call *call, const pgl_svd_job *job, pgl_matrix v,
                                pgl_precision precision) {
    pgl_matrix x;
    PGL_TRY(divide_by_values(call, v, job->values, &x));
    PGL_TRY(write_v(call, job, v, x));
    return pgl_multiply(call, job->u, job->a, x, precision);
}

/* The same, and then u = u (3 I - u^H u) / 2, which needs no wait. */
static pgl_status write_with_newton_step(pgl_call *call, const pgl_svd_job *job, pgl_matrix v) {
    pgl_record_step(call, PGL_STEP_NEWTON);
    int64_t roll = roll_for(call, job);
    pgl_matrix x;
    PGL_TRY(divide_by_values(call, v, job->values, &x));
    PGL_TRY(write_v(call, job, v, x));
    PGL_TRY(pgl_multiply_rolling(call, job->u, job->a, x, roll));
    pgl_matrix h;
    PGL_TRY(pgl_gram(call, job->u, &h));
    PGL_TRY(call->backend->fill(call, x, 0));
    PGL_TRY(call->backend->fill(call, pgl_diagonal(x), 1.5));
    PGL_TRY(pgl_add_multiple(call, x, h, -0.5));
    return pgl_multiply_unrolling(call, job->u, x, roll);
}

/* The columns of a v / s before this one are orthogonal to all others in single precision. It is 0
   if the Gram matrix has hardly resolved the last value. */
static int64_t first_doubtful_column(const pgl_svd_job *job) {
    int64_t n = job->a.cols;
    int64_t first = n - 1;
    for (const double *s = job->values; s < job->values + (job->a.count * n); s += n) {
        if (s[n - 1] < 4 * resolution(s)) {
            return 0;
        }
        while (s[0] * s[0] > SINGLE_GROWTH * s[first] * s[n - 1]) {
            first--;
        }
    }
    return pgl_min(first + 1, n - 1);
}

/* In single precision r is s, so it need not be formed where one pass makes q. */
static pgl_status orthonormalise_u(pgl_call *call, const pgl_svd_job *job, pgl_matrix v) {
    pgl_matrix u = job->u;
    if (!pgl_is_single(job->a.dtype) || u.data == NULL || u.data == job->a.data) {
        return PGL_DECLINED;
    }
    bool fused = pgl_extension_is_fused(call, u, 0);
    int64_t first = pgl_step_enabled(call, PGL_STEP_LAST_COLUMNS) ? first_doubtful_column(job) : 0;
    if (!fused && first == 0) {
        return PGL_DECLINED;
    }
    PGL_TRY(write_vectors(call, job, v, PGL_IN_DOUBLE));
    if (fused) {
        return call->backend->extend_basis(call, &(pgl_extension){.block = u});
    }
    pgl_record_step(call, PGL_STEP_LAST_COLUMNS);
    return pgl_cholesky_touch_up(call, pgl_cols(u, first, u.cols - first));
}

static pgl_status finish(pgl_call *call, const pgl_svd_job *job, pgl_matrix v, treatment needed) {
    if (needed == REPAIR) {
        if (pgl_qr_takes(call, job)) {
            return pgl_values_by_qr(call, job);
        }
        pgl_status status = orthonormalise_u(call, job, v);
        return status == PGL_DECLINED ? factor_and_repair(call, job, v) : status;
    }
    if (needed == NEWTON_STEP) {
        return write_with_newton_step(call, job, v);
    }
    pgl_precision precision = needed == PRODUCT_IN_DOUBLE ? PGL_IN_DOUBLE : PGL_IN_OWN_PRECISION;
    return job->u.data ? write_vectors(call, job, v, precision) : PGL_OK;
}

static bool is_costly(treatment needed) {
    return needed >= NEWTON_STEP;
}

/* A long stack nearly always holds a few matrices that need more passes. If they make few runs, the
   others are spared them. */
static pgl_status finish_by_runs(pgl_call *call, const pgl_svd_job *job, pgl_matrix v,
                                 const treatment *needs) {
    int64_t count = job->a.count;
    int64_t changes = 0;
    for (int64_t item = 1; item < count; item++) {
        changes += is_costly(needs[item]) != is_costly(needs[item - 1]);
    }
    bool apart = changes <= pgl_elements(job->a) / RUN_ELEMENTS;
    for (int64_t first = 0, end = 0; first < count; first = end) {
        treatment needed = needs[first];
        for (; end < count && (!apart || is_costly(needs[end]) == is_costly(needed)); end++) {
            if (needs[end] > needed) {
                needed = needs[end];
            }
        }
        pgl_svd_job run = *job;
        run.a = pgl_items(job->a, first, end - first);
        run.u = pgl_items(job->u, first, end - first);
        run.v = pgl_items(job->v, first, end - first);
        run.values += first * job->a.cols;
        pgl_mark mark = call->arena;
        PGL_TRY(finish(call, &run, pgl_items(v, first, end - first), needed));
        pgl_release(call, mark);
    }
    return PGL_OK;
}

pgl_status pgl_svd_by_gram(pgl_call *call, const pgl_svd_job *job) {
    pgl_record_step(call, PGL_STEP_GRAM);
    pgl_matrix a = job->a;
    pgl_matrix v = {0};
    treatment *needs = NULL;
    PGL_TRY(pgl_host_scratch(call, a.count, sizeof *needs, (void *)&needs));
    bool vectors = may_need_second_pass(job) && !pgl_qr_takes(call, job);
    PGL_TRY(pgl_gram_eigenpairs(call, job, vectors, &v));
    for (int64_t item = 0; item < a.count; item++) {
        double *values = job->values + (item * a.cols);
        needs[item] = treatment_for(job, values);
        for (int64_t col = 0; col < a.cols; col++) {
            values[col] = sqrt(pgl_larger(0, values[col]));
        }
    }
    return finish_by_runs(call, job, v, needs);
}

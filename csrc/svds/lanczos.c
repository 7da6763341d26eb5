/* Block Lanczos on t^H t, with full reorthogonalisation and thick restarts.

   Only the basis of the short side is kept. Each step adds a block to it, and a block column to the
   projection h. The eigenpairs of h estimate their own residuals, but may cost as much as many
   steps. So each check predicts, from the gap in the spectrum, when the next is worth making. A
   full basis is rotated to its best vectors, and goes on from those. */
#include "core/arena.h"
#include "dense/products.h"
#include "dense/vectors.h"
#include "svd/routes.h"
#include "svds/search.h"

typedef struct {
    pgl_search *search;
    pgl_lanczos_plan plan;
    int64_t wanted, space; /* Without what is locked. */
    pgl_matrix basis;      /* The locked columns, and then those of this search. */
    pgl_matrix block;      /* The next columns. */
    pgl_matrix image;
    bool has_image; /* It is t block already. */
    pgl_matrix h;
    pgl_matrix factor;          /* Of what the last product had outside the basis. */
    int64_t size;               /* Of h. */
    int64_t coupled;            /* The next product has no part along the columns before this. */
    double *values, *residuals; /* Of t^H t. */
} lanczos;

static pgl_matrix own_columns(const lanczos *state, int64_t first, int64_t end) {
    return pgl_cols(state->basis, state->search->locked + first, end - first);
}

static pgl_matrix with_width(pgl_matrix block, int64_t width) {
    return pgl_packed(block.data, block.dtype, 1, block.rows, width, PGL_ROW_MAJOR);
}

static pgl_status find_image(pgl_call *call, void *state) {
    const lanczos *own = state;
    return pgl_apply(call, own->search->t, with_width(own->image, own->block.cols), own->block);
}

/* block = t^H t block, less its part along the locked vectors. */
static pgl_status multiply(pgl_call *call, lanczos *state) {
    const pgl_search *search = state->search;
    pgl_matrix overlaps;
    PGL_TRY(state->has_image ? PGL_OK : find_image(call, state));
    state->has_image = false;
    PGL_TRY(pgl_apply_adjoint(call, search->t, state->block,
                              with_width(state->image, state->block.cols)));
    return pgl_project_out(call, state->block, pgl_cols(state->basis, 0, search->locked),
                           &overlaps);
}

static pgl_extension extension_of(const lanczos *state) {
    return (pgl_extension){.block = state->block,
                           .basis = pgl_cols(state->basis, 0, state->search->locked + state->size)};
}

/* If a product is sure to follow, it keeps the device busy while the host learns how this went. */
static pgl_status extend(pgl_call *call, lanczos *state, pgl_extension extension, bool goes_on) {
    extension.ahead = (pgl_errand){goes_on ? find_image : NULL, state};
    PGL_TRY(pgl_extend_basis(call, &extension, &state->search->seed));
    state->has_image = extension.ahead.run != NULL;
    return PGL_OK;
}

/* The noise itself would add little to the basis, so that starts from its product. */
static pgl_status start(pgl_call *call, lanczos *state) {
    const pgl_operator *t = state->search->t;
    pgl_dtype wide = pgl_wide_type(t->dtype);
    int64_t locked = state->search->locked;
    int64_t capacity = state->plan.capacity;
    int64_t width = state->plan.width;
    PGL_TRY(pgl_new_block(call, t, t->cols, pgl_ceil_div(locked + capacity, 4) * 4, &state->basis));
    PGL_TRY(pgl_new_block(call, t, t->cols, width, &state->block));
    PGL_TRY(pgl_new_block(call, t, t->rows, width, &state->image));
    PGL_TRY(pgl_new_matrix(call, wide, 1, capacity, capacity, PGL_COLUMN_MAJOR, &state->h));
    PGL_TRY(pgl_new_matrix(call, wide, 1, width, width, PGL_COLUMN_MAJOR, &state->factor));
    PGL_TRY(pgl_new_column_values(call, state->h, &state->values));
    PGL_TRY(pgl_new_column_values(call, state->h, &state->residuals));
    PGL_TRY(call->backend->fill(call, state->h, 0));
    PGL_TRY(
        pgl_copy(call, pgl_cols(state->basis, 0, locked), pgl_cols(state->search->v, 0, locked)));
    PGL_TRY(pgl_fill_with_noise(call, state->block, &state->search->seed));
    PGL_TRY(locked > 0 ? extend(call, state, extension_of(state), true) : PGL_OK);
    PGL_TRY(multiply(call, state));
    return extend(call, state, extension_of(state), true);
}

/* Then the rest of the space is one narrow block, which no product is needed to find. */
static bool is_near_the_end(const lanczos *state) {
    return state->space - state->size < state->plan.width;
}

static pgl_status step(pgl_call *call, lanczos *state, bool goes_on) {
    pgl_mark mark = call->arena;
    int64_t first = state->size;
    int64_t end = first + state->block.cols;
    int64_t side = end - state->coupled;
    PGL_TRY(pgl_copy(call, own_columns(state, first, end), state->block));
    PGL_TRY(multiply(call, state));
    state->size = end;
    pgl_extension extension = extension_of(state);
    extension.corner = pgl_rows(pgl_cols(state->h, state->coupled, side), state->coupled, side);
    extension.factor = state->factor;
    state->coupled = first;
    state->search->steps_left--;
    PGL_TRY(is_near_the_end(state) ? pgl_couple(call, &extension)
                                   : extend(call, state, extension, goes_on));
    if (is_near_the_end(state) && end < state->space) {
        state->block = with_width(state->block, state->space - end);
        PGL_TRY(pgl_fill_with_noise(call, state->block, &state->search->seed));
        PGL_TRY(extend(call, state, extension_of(state), true));
    }
    pgl_release(call, mark);
    return PGL_OK;
}

/* Sets the values and the residuals, and makes the first `count` eigenvectors of h. */
static pgl_status solve_projection(pgl_call *call, const lanczos *state, int64_t count,
                                   pgl_matrix *vectors) {
    int64_t size = state->size;
    pgl_eigen_job job = {.g = pgl_rows(pgl_cols(state->h, 0, size), 0, size),
                         .vectors = count,
                         .values = state->values,
                         .scaled = true};
    PGL_TRY(pgl_new_matrix(call, job.g.dtype, 1, size, size, PGL_COLUMN_MAJOR, vectors));
    pgl_status status = pgl_eigenpairs(call, &job, *vectors);
    PGL_TRY(status == PGL_DECLINED ? PGL_NO_CONVERGENCE : status);
    *vectors = pgl_cols(*vectors, 0, count);
    if (size == state->space) {
        memset(state->residuals, 0, (size_t)state->wanted * sizeof *state->residuals);
        return PGL_OK;
    }
    int64_t width = state->plan.width;
    pgl_matrix outside;
    pgl_matrix last_rows = pgl_rows(pgl_cols(*vectors, 0, state->wanted), size - width, width);
    PGL_TRY(pgl_new_matrix(call, job.g.dtype, 1, width, state->wanted, PGL_COLUMN_MAJOR, &outside));
    PGL_TRY(pgl_multiply(call, pgl_transpose(outside), pgl_transpose(last_rows),
                         pgl_transpose(state->factor), PGL_IN_DOUBLE));
    return call->backend->column_norms(call, state->residuals, outside);
}

static double singular_value(const lanczos *state, int64_t index) {
    return sqrt(pgl_larger(0, state->values[index]));
}

/* The residual that a triple may have. */
static double allowed_residual(const lanczos *state) {
    return state->search->tolerance * pgl_larger(state->search->largest, singular_value(state, 0));
}

static double rounding_level(const lanczos *state) {
    return pgl_epsilon(state->block.dtype) * state->values[0];
}

/* The worst ratio of a residual to what is allowed. That of t^H t is that of t times the value. */
static double worst_excess(const lanczos *state) {
    double allowed = allowed_residual(state);
    double worst = 0;
    for (int64_t i = 0; i < state->wanted; i++) {
        double bar = pgl_larger(allowed * pgl_larger(singular_value(state, i), allowed),
                                pgl_larger(DBL_MIN, rounding_level(state) / 16));
        worst = pgl_larger(worst, state->residuals[i] / bar);
    }
    return worst;
}

/* At the rate of the Chebyshev polynomial on the values that lie a block beyond the wanted ones. */
static double predict_steps(const lanczos *state, double excess) {
    double last = state->values[state->wanted - 1];
    double beyond = state->values[pgl_min(state->wanted + state->plan.width, state->size) - 1];
    double rate = acosh((2 * last / fmax(beyond, last / 1e6)) - 1);
    return log(excess) / fmax(rate, 1e-3);
}

/* A block finds as many copies of a value as it has columns. More would matter only if they pushed
   a smaller value out of the result. */
static bool is_crowded(const lanczos *state) {
    int64_t width = state->plan.width;
    double bar = singular_value(state, state->wanted - 1) + (allowed_residual(state) / 2);
    for (int64_t first = 0; first + width < state->wanted && state->size < state->space; first++) {
        double blur = rounding_level(state);
        for (int64_t i = first; i < first + width; i++) {
            blur = pgl_larger(blur, state->residuals[i]);
        }
        if (singular_value(state, first) > bar &&
            state->values[first] - state->values[first + width - 1] <= 16 * blur) {
            return true;
        }
    }
    return false;
}

static pgl_status restart(pgl_call *call, lanczos *state, pgl_matrix vectors) {
    pgl_record_step(call, PGL_STEP_RESTART);
    PGL_TRY(pgl_multiply(call, own_columns(state, 0, vectors.cols),
                         own_columns(state, 0, state->size), vectors, PGL_IN_OWN_PRECISION));
    state->size = vectors.cols;
    state->coupled = 0;
    PGL_TRY(call->backend->fill(call, state->h, 0));
    return pgl_store_row(call, pgl_cols(pgl_diagonal(state->h), 0, state->size), state->values,
                         false);
}

static bool is_full(const lanczos *state) {
    return state->size == state->space || state->size + state->block.cols > state->plan.capacity;
}

/* Sets the steps that are likely to remain, which is 0 if the vectors are written. */
static pgl_status check(pgl_call *call, lanczos *state, double *remaining) {
    const pgl_search *search = state->search;
    pgl_mark mark = call->arena;
    int64_t kept = state->wanted + (is_full(state) ? (state->size - state->wanted) / 3 : 0);
    pgl_matrix vectors;
    PGL_TRY(solve_projection(call, state, kept, &vectors));
    double excess = worst_excess(state);
    if (excess <= 1 || search->steps_left <= 0) {
        *remaining = 0;
        PGL_TRY(pgl_multiply(call, pgl_cols(search->v, search->locked, state->wanted),
                             own_columns(state, 0, state->size),
                             pgl_cols(vectors, 0, state->wanted), PGL_IN_OWN_PRECISION));
    } else {
        *remaining = fmax(predict_steps(state, excess), 0.5);
        PGL_TRY(is_full(state) ? restart(call, state, vectors) : PGL_OK);
    }
    pgl_release(call, mark);
    return PGL_OK;
}

pgl_status pgl_search_by_lanczos(pgl_call *call, pgl_search *search, pgl_lanczos_plan plan,
                                 double budget, bool *crowded) {
    pgl_record_step(call, PGL_STEP_LANCZOS);
    lanczos state = {.search = search,
                     .plan = plan,
                     .wanted = search->v.cols - search->locked,
                     .space = search->t->cols - search->locked};
    PGL_TRY(start(call, &state));
    double next_check = (double)plan.first_check / (double)plan.width;
    double expected_steps = 2 * next_check;
    double spent = 0;
    for (int64_t steps = 1;; steps++) {
        PGL_TRY(step(call, &state, (double)steps < next_check));
        spent += plan.step_cost;
        call->progress = (double)steps / fmax(expected_steps, (double)steps + 1);
        bool due = (double)steps >= next_check || search->steps_left <= 0;
        if (!is_full(&state) && (!due || state.size < state.wanted || is_near_the_end(&state))) {
            continue;
        }
        double check_cost = pgl_eigen_cost(call, state.h.dtype, state.size);
        double remaining = 0;
        PGL_TRY(check(call, &state, &remaining));
        if (remaining == 0) {
            *crowded = search->steps_left > 0 && is_crowded(&state);
            return PGL_OK;
        }
        spent += check_cost;
        if (spent > budget / 2 && spent + (remaining * plan.step_cost) > budget) {
            return PGL_DECLINED;
        }
        expected_steps = (double)steps + remaining;
        next_check = expected_steps + (fmin(check_cost / plan.step_cost, 4) / 4);
    }
}

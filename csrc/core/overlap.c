/* Count a's elements up from its lowest address and b's down from its highest. They meet if some
   sum of strides, each taken at most (extent - 1) times, closes the gap between those addresses.
   A search from the largest stride down has few choices at each level for ordinary views. */
#include "core/overlap.h"

#define SEARCH_STEPS (1 << 22)

typedef struct {
    int count;
    struct {
        int64_t stride, most_times;
    } terms[2 * PGL_MAX_DIMS]; /* By falling stride. */
    int64_t steps_left;
} stride_sum;

/* Adds the array's axes to the sum and returns its lowest address. */
static int64_t add_axes(stride_sum *sum, const pgl_array *array) {
    int64_t lowest = (int64_t)(intptr_t)array->data;
    for (int axis = 0; axis < array->ndim; axis++) {
        int64_t times = array->shape[axis] - 1;
        if (times == 0) {
            continue;
        }
        int64_t stride = pgl_abs(array->strides[axis]);
        lowest += pgl_min(array->strides[axis], 0) * times;
        int place = sum->count++;
        for (; place > 0 && sum->terms[place - 1].stride < stride; place--) {
            sum->terms[place] = sum->terms[place - 1];
        }
        sum->terms[place].stride = stride;
        sum->terms[place].most_times = times;
    }
    return lowest;
}

static int64_t largest_sum(const stride_sum *sum, int first_term) {
    int64_t total = 0;
    for (int term = first_term; term < sum->count; term++) {
        total += sum->terms[term].stride * sum->terms[term].most_times;
    }
    return total;
}

static bool can_reach(stride_sum *sum, int term, int64_t low, int64_t high) {
    if (term == sum->count || sum->terms[term].stride == 0) {
        return low <= 0 && 0 <= high;
    }
    int64_t stride = sum->terms[term].stride;
    int64_t most_times = 0;
    for (; term < sum->count && sum->terms[term].stride == stride; term++) {
        most_times += sum->terms[term].most_times;
    }
    int64_t fewest_times = pgl_ceil_div(pgl_max(low - largest_sum(sum, term), 0), stride);
    for (int64_t times = fewest_times; times <= most_times && times * stride <= high; times++) {
        if (--sum->steps_left < 0 ||
            can_reach(sum, term, low - (times * stride), high - (times * stride))) {
            return true;
        }
    }
    return false;
}

bool pgl_arrays_overlap(const pgl_array *a, const pgl_array *b) {
    if (pgl_array_size(a) == 0 || pgl_array_size(b) == 0) {
        return false;
    }
    stride_sum sum = {.steps_left = SEARCH_STEPS};
    int64_t b_highest = add_axes(&sum, b);
    b_highest += largest_sum(&sum, 0);
    int64_t gap = b_highest - add_axes(&sum, a);
    return can_reach(&sum, 0, gap - pgl_dtype_size(a->dtype) + 1,
                     gap + pgl_dtype_size(b->dtype) - 1);
}

bool pgl_overlaps_itself(const pgl_array *array) {
    if (pgl_array_size(array) == 0) {
        return false;
    }
    stride_sum sum = {0};
    (void)add_axes(&sum, array);
    for (int term = 0; term < sum.count; term++) {
        if (sum.terms[term].stride < largest_sum(&sum, term + 1) + pgl_dtype_size(array->dtype)) {
            return true;
        }
    }
    return false;
}

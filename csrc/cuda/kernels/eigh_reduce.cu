// The teams of the reduction to tridiagonal form: how many blocks, and what each of them keeps.
#include "cuda/kernels/eigh_reduce.cuh"

namespace pgl::reduction {
namespace {

// The entries of each vector that a thread can hold. With the most, some spill from its registers.
constexpr int square_slots = 4;
template <typename T>
constexpr int triangle_slots = is_complex<T> ? 4 : 8;
template <typename T>
constexpr int most_slots = 3 * triangle_slots<T> / 2;

struct Chip {
    int blocks;
    int64_t shared_bytes;

    // Tests take a sliver of it, so that small matrices need teams and triangles.
    explicit Chip(const pgl_call *call)
        : blocks(pgl_session_of(call)->multiprocessors),
          shared_bytes(pgl_session_of(call)->shared_bytes) {
        if (!pgl_step_enabled(call, PGL_STEP_WHOLE_CHIP)) {
            blocks = lesser(blocks, 5);
            shared_bytes = 12 * PGL_KIB;
        }
    }
};

int round_up(int64_t value, int unit) {
    return static_cast<int>(pgl_ceil_div(value, unit)) * unit;
}

int knob(const char *name, int usual) { //KNOB
    return getenv(name) ? atoi(getenv(name)) : usual; //KNOB
} //KNOB

template <typename T>
Job<T> square_job(int size, int team) {
    Job<T> job{};
    job.size = size;
    job.team = team;
    job.width = lesser(round_up(pgl_ceil_div(size, knob("SL", 1)), warp_size), most_threads);
    const auto lines = static_cast<int>(pgl_ceil_div(size, team));
    job.lines = round_up(lines, batch<T>);
    job.room = lines * (size - 1);
    return job;
}

template <typename T>
int64_t shared_bytes_of(const Job<T> &job) {
    return job.bytes_without_lines() + (job.room * int64_t{sizeof(T)});
}

template <typename T>
bool fits(Chip chip, int size, int team) {
    return size <= square_slots * most_threads &&
           shared_bytes_of(square_job<T>(size, team)) <= chip.shared_bytes;
}

// The largest square that the whole chip holds, up to `size`.
template <typename T>
int largest_square(Chip chip, int size) {
    while (!fits<T>(chip, size, chip.blocks)) {
        size--;
    }
    return size;
}

// More blocks shorten the pass, until each has one batch of lines. But a single block needs no
// exchange, and a long stack is best served by the smallest teams.
template <typename T>
int choose_team(Chip chip, int size, int64_t count) {
    int fewest = 1;
    while (!fits<T>(chip, size, fewest)) {
        fewest++;
    }
    if (fewest == 1 && (size <= knob("ONE", 128) || 4 * count > chip.blocks)) {
        return 1;
    }
    const int64_t waves = pgl_ceil_div(count, chip.blocks / fewest);
    const int64_t most = chip.blocks / pgl_ceil_div(count, waves);
    return static_cast<int>(pgl_max(pgl_min(most, pgl_ceil_div(size, knob("LN", batch<T>))), fewest));
}

template <typename T>
pgl_status reduce_squares(pgl_call *call, const pgl_tridiagonal &t, T *a, int size) {
    const Chip chip(call);
    Job<T> job = square_job<T>(size, choose_team<T>(chip, size, t.count));
    job.t = t;
    job.a = a;
    const int64_t at_once = job.team == 1 ? t.count : chip.blocks / job.team;
    if (job.team > 1) {
        PGL_TRY(scratch(call, t.count * job.mail_for_vectors(), job.mail));
        PGL_TRY(pgl_cuda_set_bytes(call, job.mail, 0,
                                   t.count * job.mail_for_vectors() * int64_t{sizeof(T)}));
    }
    const int slices = lesser(knob("TH", most_threads) / job.width, job.lines / batch<T>);
    const auto kernel = size <= job.width ? reduce_kernel<T, 1, false>
                                          : reduce_kernel<T, square_slots, false>;
    for (; job.first_item < t.count; job.first_item += at_once) {
        Grid grid{lesser(at_once, t.count - job.first_item) * job.team, greater(slices, 1) * job.width,
                  shared_bytes_of(job)};
        grid.together = job.team > 1;
        PGL_TRY(launch(call, kernel, grid, job));
        job.mail += job.team > 1 ? at_once * job.mail_for_vectors() : 0;
    }
    return PGL_OK;
}

template <typename T>
pgl_status reduce_triangles(pgl_call *call, const pgl_tridiagonal &t, T *a, int size, int stop) {
    const Chip chip(call);
    Job<T> job{t, a, 0, size, stop, chip.blocks, lesser(round_up(size / 2, warp_size), most_threads)};
    job.lines = round_up(pgl_ceil_div(size, job.team), batch<T>);
    job.room = static_cast<int>((chip.shared_bytes - job.bytes_without_lines()) / sizeof(T));
    const int64_t mail = job.mail_for_vectors() + ((job.team + int64_t{1}) * job.part_pitch());
    PGL_TRY(scratch(call, mail, job.mail));
    Grid grid{job.team, job.width, shared_bytes_of(job)};
    grid.together = true;
    const auto kernel = size <= triangle_slots<T> * job.width
                            ? reduce_kernel<T, triangle_slots<T>, true>
                            : reduce_kernel<T, most_slots<T>, true>;
    for (; job.first_item < t.count; job.first_item++) {
        PGL_TRY(pgl_cuda_set_bytes(call, job.mail, 0, mail * int64_t{sizeof(T)}));
        PGL_TRY(launch(call, kernel, grid, job));
    }
    return PGL_OK;
}

} // namespace
} // namespace pgl::reduction

using namespace pgl;

// Lines in device memory are read and written at every step, so those must not be nearly all.
bool pgl_cuda_reduction_takes(const pgl_call *call, pgl_matrix a) {
    return with_type(a.dtype, [&](auto zero) {
        using namespace reduction;
        using T = Wide<decltype(zero)>;
        const Chip chip(call);
        const int third = greater(a.cols * 3 / 10, 1);
        return a.cols <= most_slots<T> * most_threads && fits<T>(chip, third, chip.blocks);
    });
}

pgl_status pgl_cuda_reduce(pgl_call *call, const pgl_tridiagonal *t, pgl_matrix a) {
    return with_type(a.dtype, [&](auto zero) {
        using namespace reduction;
        using T = Wide<decltype(zero)>;
        T *const data = reinterpret_cast<T *>(a.data);
        const int square = largest_square<T>(Chip(call), t->n);
        int size = t->n;
        for (const int stop : {greater(triangle_slots<T> * most_threads, square), square}) {
            if (size > stop) {
                PGL_TRY(reduce_triangles(call, *t, data, size, stop));
                size = stop;
            }
        }
        return reduce_squares(call, *t, data, size);
    });
}

// The reduction of a matrix whose whole lines fit in the shared memory of a team, and the choice of
// teams.
#include "cuda/kernels/eigh_team.cuh"

namespace pgl::reduction {
namespace {

// A tile is 32 entries of each strand of a batch.
constexpr int strand_bytes = warp_size * entry_bytes;
constexpr int tile_bytes = batch * strand_bytes;

template <typename T, int Warps, int Slots>
struct Square : Member<T, Warps, Slots> {
    using Base = Member<T, Warps, Slots>;
    using Base::job, Base::lines, Base::live, Base::m, Base::rank, Base::slice;

    int stride = batch * static_cast<int>(blockDim.x / Base::width);
    int strand_pitch = job.pitch() * entry_bytes;
    int entries = job.entries_offset();
    int own_entries = entries + place_of(this->col);

    __device__ static int place_of(unsigned j) {
        return static_cast<int>((j / warp_size * tile_bytes) + (j % warp_size * entry_bytes));
    }

    // For the batch that starts at strand `first`.
    __device__ Entry<T> &own_entry(int first, int within, int slot) const {
        return at_offset<Entry<T>>(own_entries + (first * strand_pitch) + (within * strand_bytes) +
                                   (slot * Warps * tile_bytes));
    }

    __device__ explicit Square(const Job<T> &given) : Base(given) {
#pragma unroll 1
        for (int first = slice * batch; first < live; first += stride) {
            this->for_slots(m, [&](int slot, int j) {
#pragma unroll
                for (int i = 0; i < batch; i++) {
                    own_entry(first, i, slot) = this->load_entry(first + i, j);
                }
            });
        }
    }

    // A warp that has run out of entries makes one last pass, which zeroes its sums.
    __device__ void pass() const {
        const int end = this->warp_start <= m ? live : 0;
#pragma unroll 1
        for (int first = slice * batch; first < end; first += stride) {
            Entry<T> own_u[batch];
            Entry<T> own_w[batch];
#pragma unroll
            for (int i = 0; i < batch; i++) {
                own_u[i] = this->strand(first + i).u;
                own_w[i] = this->strand(first + i).w;
            }
            T line_sums[batch * lines] = {};
            this->for_slots(m, [&](int slot, int /*j*/) {
                Entry<T> held[batch];
#pragma unroll
                for (int i = 0; i < batch; i++) {
                    held[i] = own_entry(first, i, slot);
                }
#pragma unroll
                for (int i = 0; i < batch; i++) {
                    this->update(held[i], own_u[i], own_w[i], slot, line_sums + (i * lines));
                    own_entry(first, i, slot) = held[i];
                }
            });
            this->store_sums(first, line_sums);
        }
    }

    __device__ void send() const {
        this->for_sums([&](unsigned local, int within, int line, T sum) {
            const unsigned in_batch = local % batch;
            const T next =
                at_offset<T>(entries + place_of(m - 1) + ((local - in_batch) * strand_pitch) +
                             (in_batch * strand_bytes) + (within * sizeof(T)));
            post_pair(this->mailbox() + (2 * line), sum, conj(next), this->tag());
        });
    }

    __device__ void run() {
        for (this->take_column(); m > 0; this->take_column()) {
            pass();
            __syncthreads();
            send();
            // Nobody would wait for it from here on, so its mail might be overwritten.
            if (rank > 0 && rank * lines >= m - 1) {
                return;
            }
            const Reflector<T> reflector = this->reflect();
            this->receive();
            this->advance(reflector);
        }
        this->write_diagonal();
    }
};

// Long lines leave no room for several slices, and need the registers of those.
constexpr int most_square_slots = 8;
constexpr int most_square_warps = 8;

__host__ __device__ constexpr int threads_for(int slots) {
    return slots > 2 ? most_square_warps * warp_size : most_threads;
}

template <typename T, int Warps, int Slots>
__global__ void __launch_bounds__(threads_for(Slots), 1)
    square_kernel(const __grid_constant__ Job<T> job) {
    Square<T, Warps, Slots>(job).run();
}

template <typename T>
Job<T> square_job(int size, int team) {
    Job<T> job{};
    job.size = size;
    job.team = team;
    job.warps = size <= 4 * warp_size ? 4 : most_square_warps;
    job.strands = round_up(static_cast<int>(pgl_ceil_div(size, team * strand_lines<T>)), batch);
    job.room = job.strands * job.pitch();
    return job;
}

template <typename T>
bool fits(Chip chip, int size, int team) {
    return size <= most_square_slots * most_square_warps * warp_size &&
           square_job<T>(size, team).shared_bytes() <= chip.shared_bytes;
}

// The largest square that the whole chip holds, up to `size`.
template <typename T>
int largest_square(Chip chip, int size) {
    while (!fits<T>(chip, size, chip.blocks)) {
        size = (size - 1) / 8 * 8;
    }
    return size;
}

// More blocks shorten the pass, until each has one batch of strands. But a single block needs no
// exchange, and a long stack is best served by the smallest teams.
template <typename T>
int choose_team(Chip chip, int size, int64_t count) {
    int fewest = 1;
    while (!fits<T>(chip, size, fewest)) {
        fewest++;
    }
    if (fewest == 1 && 4 * count > chip.blocks) {
        return 1;
    }
    const int64_t waves = pgl_ceil_div(count, chip.blocks / fewest);
    const int64_t most = chip.blocks / pgl_ceil_div(count, waves);
    const int64_t useful = pgl_ceil_div(size, batch * strand_lines<T>);
    return static_cast<int>(pgl_max(pgl_min(most, useful), fewest));
}

template <typename T, int Warps, int Slots>
pgl_status launch_waves(pgl_call *call, Job<T> job) {
    constexpr int width = Warps * warp_size;
    if constexpr (Warps == most_square_warps && Slots < most_square_slots) {
        if (job.size > Slots * width) {
            return launch_waves<T, Warps, 2 * Slots>(call, job);
        }
    }
    const int64_t count = job.t.count;
    const int64_t at_once = job.team == 1 ? count : Chip(call).blocks / job.team;
    const int slices = lesser(threads_for(Slots) / width, job.strands / batch);
    for (; job.first_item < count; job.first_item += at_once) {
        Grid grid{lesser(at_once, count - job.first_item) * job.team, slices * width,
                  job.shared_bytes()};
        grid.together = job.team > 1;
        PGL_TRY(launch(call, square_kernel<T, Warps, Slots>, grid, job));
        job.mail += job.team > 1 ? at_once * job.vector_mail() : 0;
    }
    return PGL_OK;
}

template <typename T>
pgl_status reduce_squares(pgl_call *call, const pgl_tridiagonal &t, T *a, int size) {
    Job<T> job = square_job<T>(size, choose_team<T>(Chip(call), size, t.count));
    job.t = t;
    job.a = a;
    if (job.team > 1) {
        const int64_t mail = t.count * job.vector_mail();
        PGL_TRY(scratch(call, mail, job.mail));
        PGL_TRY(pgl_cuda_set_bytes(call, job.mail, 0, mail * int64_t{sizeof(T)}));
    }
    return job.warps < most_square_warps ? launch_waves<T, 4, 1>(call, job)
                                         : launch_waves<T, most_square_warps, 1>(call, job);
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
        return a.cols <= most_slots<T> * most_threads &&
               fits<T>(chip, greater(a.cols * 2 / 7, 1), chip.blocks);
    });
}

pgl_status pgl_cuda_reduce(pgl_call *call, const pgl_tridiagonal *t, pgl_matrix a) {
    if (const pgl_status status = reduction::reduce_in_registers(call, *t, a);
        status != PGL_DECLINED) {
        return status;
    }
    return with_type(a.dtype, [&](auto zero) {
        using namespace reduction;
        using T = Wide<decltype(zero)>;
        const int size = largest_square<T>(Chip(call), t->n);
        PGL_TRY(size < t->n ? reduce_triangles(call, *t, a, size) : PGL_OK);
        return reduce_squares(call, *t, reinterpret_cast<T *>(a.data), size);
    });
}

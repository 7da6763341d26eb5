// The reduction of a matrix that is too large to lie in shared memory as a square.
//
// Lines end with the 32 entries that hold their diagonal, and the longest are left in device
// memory. Each line then also adds to the whole product, whose parts take a second exchange to sum.
#include "cuda/kernels/eigh_team.cuh"

namespace pgl::reduction {
namespace {

template <typename T>
__host__ __device__ int length_of_strand(int number) {
    return round_up((number + 1) * strand_lines<T>, warp_size);
}

template <typename T, int Slots>
struct Triangle : Member<T, most_warps, Slots> {
    using Base = Member<T, most_warps, Slots>;
    using Base::col, Base::job, Base::lines, Base::live, Base::m, Base::rank, Base::step,
        Base::strand, Base::sums, Base::sum_pitch, Base::warp_start, Base::width;

    __device__ explicit Triangle(const Job<T> &given) : Base(given) {
        auto *const kept = reinterpret_cast<Entry<T> *>(dynamic_shared() + job.entries_offset());
        Entry<T> *overflow = job.overflow + (rank * job.overflow_entries);
        for (int local = 0, used = 0; local < live; local++) {
            const int length = length_of_strand<T>(rank + (local * job.team));
            const bool fits = used + length <= job.room;
            Entry<T> *const start = fits ? kept + used : overflow;
            used += length;
            overflow += fits ? 0 : length;
            if (thread_in_block() == 0) {
                strand(local).start = start;
                strand(local).last_chunk = length - warp_size;
            }
            this->for_slots(length,
                            [&](int /*slot*/, int j) { start[j] = this->load_entry(local, j); });
        }
    }

    __device__ T *part_from(int sender) const {
        return job.mail + job.vector_mail() + (sender * job.pitch());
    }

    __device__ int part_tag() const {
        return (step & 1) ^ 1;
    }

    __device__ void pass_over(const Strand<T> &shared, T *line_sums, T (&parts)[Slots]) const {
        constexpr int in_flight = Slots % 4 == 0 ? 4 : 3;
        const Strand<T> own = shared;
        Entry<T> *const entries = own.start + col;
        const int reach = own.last_chunk - warp_start;
#pragma unroll
        for (int first = 0; first < Slots; first += in_flight) {
            if (first * width > reach) {
                break;
            }
            Entry<T> held[in_flight];
#pragma unroll
            for (int slot = first; slot < first + in_flight; slot++) {
                if (slot * width <= reach) {
                    held[slot - first] = entries[slot * width];
                }
            }
#pragma unroll
            for (int slot = first; slot < first + in_flight; slot++) {
                Entry<T> &entry = held[slot - first];
                if (slot * width <= reach) {
                    this->update(entry, own.u, own.w, slot, line_sums);
                    entries[slot * width] = entry;
                }
#pragma unroll
                for (int i = 0; i < lines && slot * width < reach; i++) {
                    parts[slot] = multiply_add(entry.items[i], own.x.items[i], parts[slot]);
                }
            }
        }
    }

    __device__ void pass() const {
        T parts[Slots] = {};
        const int batches = (live + batch - 1) / batch;
#pragma unroll 1
        for (int turn = 0; turn < batches; turn++) {
            // Back and forth, so that each pass starts on the lines that are still in the cache.
            const int first = batch * ((step & 1) == 0 ? batches - 1 - turn : turn);
            T line_sums[batch * lines] = {};
#pragma unroll
            for (int i = 0; i < batch; i++) {
                if (first + i < live) {
                    pass_over(strand(first + i), line_sums + (i * lines), parts);
                }
            }
            this->store_sums(first, line_sums);
        }
        T *const own_part = part_from(rank);
        this->for_slots(m >= job.stop ? m : 0,
                        [&](int slot, int j) { post(own_part + j, parts[slot], part_tag()); });
    }

    __device__ void send() const {
        this->for_sums([&](int /*local*/, int /*within*/, int line, T sum) {
            post(part_from(job.team) + line, sum, part_tag());
        });
        if (const int within = m - 1 - this->first_line(live - 1); within < lines) {
            const Entry<T> *const entries = strand(live - 1).start;
            T *const to = this->mailbox() + 1;
            T column[Slots];
            this->for_slots(m, [&](int slot, int j) { column[slot] = entries[j].items[within]; });
            this->for_slots(
                m, [&](int slot, int j) { post(to + (2 * j), column[slot], this->tag()); });
        }
    }

    __device__ T gather_parts(int j) const {
        constexpr int in_flight = is_complex<T> ? 5 : 9;
        T total{};
#pragma unroll 1
        for (int first = warp_start / warp_size; first <= job.team;
             first += in_flight * most_warps) {
            T parts[in_flight];
            for (bool arrived = false; !arrived;) {
                arrived = true;
#pragma unroll
                for (int i = 0; i < in_flight; i++) {
                    parts[i] = peek(part_from(lesser(first + (i * most_warps), job.team)) + j);
                }
#pragma unroll
                for (const T part : parts) {
                    arrived &= has_tag(part, part_tag());
                }
            }
#pragma unroll
            for (int i = 0; i < in_flight; i++) {
                total = total + (first + (i * most_warps) <= job.team ? parts[i] : T{});
            }
        }
        return total;
    }

    // Each block sums a warp's width of the product at a time, over all senders. The first block
    // has the reflectors to write, so this starts from the last.
    __device__ void sum_parts() const {
        const int lane = col - warp_start;
        const int own_sums = sums + (lane * sum_pitch);
#pragma unroll 1
        for (int start = (job.team - 1 - rank) * warp_size; start < m;
             start += job.team * warp_size) {
            const int j = start + lane;
            at_offset<T>(own_sums + (warp_start / warp_size * sizeof(T))) =
                gather_parts(lesser(j, m - 1));
            __syncthreads();
            if (warp_start == 0 && j < m) {
                post(this->mailbox() + (2 * j), sum_at<most_warps, T>(own_sums), this->tag());
            }
            __syncthreads();
        }
    }

    __device__ void write_line(int line, int j, T value) const {
        if (j <= line) {
            *this->in_memory(line, j) = value;
        }
    }

    __device__ void write_back() const {
        for (int own = 0; own < live * lines; own++) {
            const int line = this->first_line(own / lines) + (own % lines);
            const Entry<T> *const entries = strand(own / lines).start;
            this->for_slots(line < m ? line + 1 : 0, [&](int /*slot*/, int j) {
                write_line(line, j, entries[j].items[own % lines]);
            });
        }
    }

    __device__ void run() {
        for (;;) {
            this->for_slots(m < job.stop && rank == 0 ? m + 1 : 0,
                            [&](int slot, int j) { write_line(m, j, this->x[slot]); });
            this->take_column();
            pass();
            if (m < job.stop) {
                break;
            }
            __syncthreads();
            send();
            const Reflector<T> reflector = this->reflect();
            sum_parts();
            this->receive();
            this->advance(reflector);
        }
        write_back();
    }
};

template <typename T, int Slots>
__global__ void __launch_bounds__(most_threads, 1)
    triangle_kernel(const __grid_constant__ Job<T> job) {
    Triangle<T, Slots>(job).run();
}

template <typename T>
int64_t most_overflow(const Job<T> &job) {
    int64_t most = 0;
    for (int rank = 0; rank < job.team; rank++) {
        int64_t used = 0;
        int64_t overflow = 0;
        for (int number = rank; number * strand_lines<T> < job.size; number += job.team) {
            used += length_of_strand<T>(number);
            overflow += used > job.room ? length_of_strand<T>(number) : 0;
        }
        most = pgl_max(most, overflow);
    }
    return most;
}

template <typename T, int Slots>
pgl_status reduce(pgl_call *call, const pgl_tridiagonal &t, T *a, int size, int stop) {
    const Chip chip(call);
    const pgl_mark mark = call->arena;
    Job<T> job{t, a, 0, size, stop, chip.blocks, most_warps};
    job.strands = round_up(static_cast<int>(pgl_ceil_div(size, job.team * strand_lines<T>)), batch);
    job.room = static_cast<int>((chip.shared_bytes - job.entries_offset()) / entry_bytes);
    job.overflow_entries = most_overflow(job);
    const int64_t mail = job.vector_mail() + ((job.team + int64_t{1}) * job.pitch());
    PGL_TRY(scratch(call, mail, job.mail));
    PGL_TRY(scratch(call, job.team * job.overflow_entries, job.overflow));
    Grid grid{job.team, most_threads, job.shared_bytes()};
    grid.together = true;
    for (; job.first_item < t.count; job.first_item++) {
        PGL_TRY(pgl_cuda_set_bytes(call, job.mail, 0, mail * int64_t{sizeof(T)}));
        PGL_TRY(launch(call, triangle_kernel<T, Slots>, grid, job));
    }
    pgl_release(call, mark);
    return PGL_OK;
}

} // namespace

pgl_status reduce_triangles(pgl_call *call, const pgl_tridiagonal &t, pgl_matrix a, int stop) {
    return with_type(a.dtype, [&](auto zero) {
        using T = Wide<decltype(zero)>;
        T *const data = reinterpret_cast<T *>(a.data);
        const int size = lesser(t.n, triangle_slots<T> * most_threads);
        PGL_TRY(size < t.n ? (reduce<T, most_slots<T>>(call, t, data, t.n, size)) : PGL_OK);
        return size > stop ? reduce<T, triangle_slots<T>>(call, t, data, size, stop) : PGL_OK;
    });
}

} // namespace pgl::reduction

// The reduction to tridiagonal form, by a team of blocks that stays on the device for every column.
//
// Indices count from the end of the matrix here, so what is left of it is always 0 to m - 1. Its
// columns, called lines, are dealt out to the blocks in strands of 16 bytes: two real lines, or one
// complex line. Every block has all of the current vectors, and works out the same reflector.
//
// A step is one pass over the lines and one exchange. The pass makes the rank-2 update of the step
// before, and multiplies by the column x as it is. Its reflector is found while the product
// travels, together with the next column, from which the product with the reflector follows.
//
// The time of a step is mostly the length of its chain of instructions. So shapes are constants,
// and entries that have left the matrix are not masked: x is zero there, and the rest is never
// read.
#pragma once

#include "cuda/kernels/mail.cuh"
#include "cuda/kernels/pack.cuh"

namespace pgl::reduction {

constexpr int most_warps = 16;
constexpr int most_threads = most_warps * warp_size;

template <typename T>
constexpr int strand_lines = is_complex<T> ? 1 : 2;

// Entry j of each line of a strand.
template <typename T>
using Entry = Pack<T, strand_lines<T>>;
constexpr int entry_bytes = 16;

// So many strands have their sums go through a warp together.
constexpr int batch = 4;

// A part of a column that is this small is dropped. Its squares might underflow.
constexpr double negligible_square = 1e-60;

__host__ __device__ constexpr int round_up(int value, int unit) {
    return (value + unit - 1) / unit * unit;
}

// (I - tau u u^H)^H takes (top, rest) to (beta, 0), where u = (1, rest * scale).
template <typename T>
struct Reflector {
    T tau{}, scale{};
    double beta;

    __device__ Reflector(T top, double rest_square) : beta(real(top)) {
        if (rest_square + (imag(top) * imag(top)) > negligible_square) {
            const double square = abs2(top) + rest_square;
            const double inverse_beta = -copysign(inverse_root(square), real(top));
            beta = square * inverse_beta;
            const T step = top - make<T>(beta);
            tau = step * -inverse_beta;
            scale = conj(step) * inverse_of(abs2(step));
        }
    }
};

template <typename T>
struct Strand {
    Entry<T> u, w, x; // Its own entries of the vectors.
    Entry<T> *start;  // These two are for a triangle.
    int last_chunk;   // Where the 32 entries start that hold its diagonal.
};

template <typename T>
struct alignas(16) Scalars {
    double squares[most_warps], dots[most_warps];
    T top, diagonal, last_product;
};

template <typename T>
struct Job {
    pgl_tridiagonal t;
    T *a;
    int64_t first_item;
    int size;    // Of what is left at the start.
    int stop;    // A triangle is written back when it has shrunk to this.
    int team;    // Blocks for each matrix.
    int warps;   // That share a line. A block may have several such slices.
    int strands; // For each block, as whole batches.
    int room;    // The entries that shared memory holds.
    T *mail;     // Null for a team of one, which has it in shared memory.
    Entry<T> *overflow;
    int64_t overflow_entries; // For each block.

    __host__ __device__ int pitch() const {
        return round_up(size, warp_size);
    }

    // Two sets of (product, next column). In a triangle's mail, the parts of the product follow.
    __host__ __device__ int vector_mail() const {
        return 4 * pitch();
    }

    // Shared memory holds the scalars, the strands, the sums, any mail and then the entries. A line
    // has a sum for each warp, and a gap that keeps lines in different banks.
    __host__ __device__ int sums_offset() const {
        return sizeof(Scalars<T>) + (strands * sizeof(Strand<T>));
    }

    __host__ __device__ int mail_offset() const {
        const int lines = greater(strands * strand_lines<T>, stop > 0 ? warp_size : 0);
        return sums_offset() + (lines * ((warps * static_cast<int>(sizeof(T))) + entry_bytes));
    }

    __host__ __device__ int entries_offset() const {
        return mail_offset() + (team == 1 ? vector_mail() * static_cast<int>(sizeof(T)) : 0);
    }

    int64_t shared_bytes() const {
        return entries_offset() + (int64_t{room} * entry_bytes);
    }
};

// Sums each of the values over the warp. Lane i * (32 / Count) and those after it get the sum of
// value i.
template <int Count, int Mask = warp_size / 2, typename T>
__device__ T sum_each(T *values) {
    if constexpr (Count == 1) {
        return sum_over<2 * Mask>(values[0]);
    } else {
        const bool upper = (lane_index() & Mask) != 0;
#pragma unroll
        for (int i = 0; i < Count / 2; i++) {
            const T low = values[i];
            const T high = values[i + (Count / 2)];
            values[i] = (upper ? high : low) + exchange(upper ? low : high, Mask);
        }
        return sum_each<Count / 2, Mask / 2>(values);
    }
}

// Not shared_at, with which nvcc 13.0 never finishes compiling the complex kernels.
template <typename T>
__device__ T &at_offset(int offset) {
    return *reinterpret_cast<T *>(dynamic_shared() + offset);
}

// The sum of neighbours in shared memory, as a tree.
template <int Count, typename T>
__device__ T sum_at(int offset) {
    if constexpr (Count == strand_lines<T>) {
        const Entry<T> entry = at_offset<Entry<T>>(offset);
        return Count == 1 ? entry.items[0] : entry.items[0] + entry.items[Count - 1];
    } else {
        return sum_at<Count / 2, T>(offset) +
               sum_at<Count / 2, T>(offset + (Count / 2 * static_cast<int>(sizeof(T))));
    }
}

// What a block does whichever way its lines are kept. A thread has the entries col, col + width,
// and so on, of each vector.
template <typename T, int Warps, int Slots>
struct Member {
    static constexpr int width = Warps * warp_size;
    static constexpr int lines = strand_lines<T>;
    static constexpr int sum_pitch = (Warps * sizeof(T)) + entry_bytes;

    const Job<T> &job;
    int rank = static_cast<int>(blockIdx.x) % job.team;
    int64_t item = job.first_item + (static_cast<int>(blockIdx.x) / job.team);
    int slice = Warps == most_warps ? 0 : warp_in_block() / Warps;
    int warp_start = warp_in_block() % Warps * warp_size;
    int col = warp_start + lane_index();
    int sums = job.sums_offset();
    T *mail = job.team == 1 ? reinterpret_cast<T *>(dynamic_shared() + job.mail_offset())
                            : job.mail + ((item - job.first_item) * job.vector_mail());
    unsigned team_inverse = UINT32_MAX / job.team; // To divide by it with a product.
    unsigned own_slots = 0;                        // Those whose index is a line of this block.

    int m = job.size - 1;
    int live = ((m + lines - 1) / lines + job.team - 1 - rank) / job.team; // Its strands below m.
    int step = 0;
    T u[Slots] = {}, w[Slots] = {}, x[Slots] = {};

    __device__ explicit Member(const Job<T> &job) : job(job) {
        for (int at = thread_in_block() * entry_bytes; at < job.entries_offset();
             at += static_cast<int>(blockDim.x) * entry_bytes) {
            at_offset<Entry<T>>(at) = {};
        }
        for_slots(job.size, [&](int slot, int j) {
            x[slot] = load(m, j);
            own_slots |=
                slice == 0 && j < job.size && j / lines % job.team == rank ? 1U << slot : 0;
        });
        __syncthreads();
    }

    // Calls body(slot, index) wherever the warp has any index below `end`.
    template <typename Body>
    __device__ void for_slots(int end, Body body) const {
#pragma unroll
        for (int slot = 0; slot < Slots; slot++) {
            if (warp_start + (slot * width) < end) {
                body(slot, col + (slot * width));
            }
        }
    }

    __device__ Scalars<T> &scalars() const {
        return at_offset<Scalars<T>>(0);
    }

    __device__ Strand<T> &strand(int local) const {
        return at_offset<Strand<T>>(sizeof(Scalars<T>) + (local * sizeof(Strand<T>)));
    }

    __device__ int first_line(int local) const {
        return (rank + (local * job.team)) * lines;
    }

    // An index as it counts outside this kernel.
    __device__ int forwards(int index) const {
        return job.t.n - 1 - index;
    }

    __device__ T *in_memory(int line, int j) const {
        const int n = job.t.n;
        return job.a + (item * n * n) + ((forwards(line) * n) + forwards(j));
    }

    __device__ T load(int line, int j) const {
        return greater(line, j) < job.size
                   ? conj_if(j > line, *in_memory(greater(line, j), lesser(line, j)))
                   : T{};
    }

    __device__ Entry<T> load_entry(int local, int j) const {
        Entry<T> entry;
#pragma unroll
        for (int i = 0; i < lines; i++) {
            entry.items[i] = load(first_line(local) + i, j);
        }
        return entry;
    }

    __device__ T *mailbox() const {
        return mail + ((step & 1) * 2 * job.pitch());
    }

    __device__ int tag() const {
        return ((step >> 1) & 1) ^ 1;
    }

    // x is column m. This leaves in it only what lies beyond the entry next to the diagonal.
    __device__ void take_column() {
        for_slots(m + 1, [&](int slot, int j) {
            if (j == m && slice == 0) {
                scalars().diagonal = x[slot];
            }
            if (j == m - 1 && slice == 0) {
                scalars().top = x[slot];
            }
            x[slot] = j < m - 1 ? x[slot] : T{};
            if (((own_slots >> slot) & 1) != 0) {
                const auto number = static_cast<unsigned>(j);
                Strand<T> &own =
                    strand(static_cast<int>(__umulhi((number / lines) + 1, team_inverse)));
                own.u.items[number % lines] = u[slot];
                own.w.items[number % lines] = w[slot];
                own.x.items[number % lines] = x[slot];
            }
        });
        __syncthreads();
    }

    // Makes the update on an entry, and adds to the sums of its lines.
    __device__ void update(Entry<T> &entry, const Entry<T> &own_u, const Entry<T> &own_w, int slot,
                           T *line_sums) const {
#pragma unroll
        for (int i = 0; i < lines; i++) {
            T &value = entry.items[i];
            value = multiply_add(u[slot] * -1.0, conj(own_w.items[i]),
                                 multiply_add(w[slot] * -1.0, conj(own_u.items[i]), value));
            line_sums[i] = multiply_add(conj(value), x[slot], line_sums[i]);
        }
    }

    __device__ void store_sums(int first_strand, T *line_sums) const {
        constexpr unsigned lanes = warp_size / (batch * lines);
        const T sum = sum_each<batch * lines>(line_sums);
        const auto lane = static_cast<unsigned>(col - warp_start);
        if (lane % lanes == 0) {
            const int line = (first_strand * lines) + static_cast<int>(lane / lanes);
            at_offset<T>(sums + (line * sum_pitch) + ((warp_start >> 5) * sizeof(T))) = sum;
        }
    }

    // Calls body(strand, line in it, line, its sum) for each line that is left.
    template <typename Body>
    __device__ void for_sums(Body body) const {
#pragma unroll 1
        for (unsigned own = threadIdx.x; own < live * lines; own += blockDim.x) {
            const auto local = static_cast<int>(own / lines);
            const auto within = static_cast<int>(own % lines);
            body(local, within, first_line(local) + within,
                 sum_at<Warps, T>(sums + (own * sum_pitch)));
        }
    }

    // The sum over a slice, with the same bits in every thread of the team.
    __device__ double sum_of_slice(int offset, double value) const {
        value = sum_over<warp_size>(value);
        if (slice == 0 && col == warp_start) {
            at_offset<double>(offset + (warp_start >> 2)) = value;
        }
        __syncthreads();
        return sum_at<Warps, double>(offset);
    }

    __device__ void write_diagonal() const {
        if (rank == 0 && thread_in_block() == 0) {
            job.t.diagonal[(item * job.t.n) + forwards(m)] = real(scalars().diagonal);
        }
    }

    // Sets u.
    __device__ Reflector<T> reflect() {
        double square = 0;
        for_slots(m, [&](int slot, int /*j*/) { square += abs2(x[slot]); });
        const T top = scalars().top;
        const Reflector<T> reflector(top, sum_of_slice(offsetof(Scalars<T>, squares), square));
        for_slots(m, [&](int slot, int j) {
            u[slot] = j == m - 1 ? make<T>(1.0) : x[slot] * reflector.scale;
        });
        if (rank == 0 && slice == 0) {
            write_reflector(reflector);
        }
        return reflector;
    }

    __device__ void write_reflector(const Reflector<T> &reflector) const {
        const pgl_tridiagonal &t = job.t;
        const int k = forwards(m);
        const int64_t column = (item * t.reflectors.cols) + k;
        write_diagonal();
        if (col == width - 1) {
            t.below[(item * t.n) + k] = reflector.beta;
            if (t.taus) {
                reinterpret_cast<T *>(t.taus)[column] = reflector.tau;
            }
        }
        T *const last = reinterpret_cast<T *>(t.reflectors.data) + (column * t.n) + forwards(0);
        for_slots(t.taus ? m : 0, [&](int slot, int j) {
            if (j < m) {
                store_once(last - j, u[slot]);
            }
        });
    }

    // Puts the product with x in w, and the next column in x.
    __device__ void receive() {
        const T *const from = mailbox();
        for (bool arrived = false; !arrived;) {
            arrived = true;
            for_slots(m, [&](int slot, int j) {
                peek_pair(from + (2 * lesser(j, m - 1)), w[slot], x[slot]);
            });
            for_slots(m, [&](int slot, int /*j*/) {
                arrived &= has_tag(w[slot], tag()) && has_tag(x[slot], tag());
            });
        }
    }

    // Finds the w of the update a -= u w^H + w u^H, and makes that update on the next column.
    __device__ void advance(const Reflector<T> &reflector) {
        double dot = 0;
        for_slots(m, [&](int slot, int j) {
            const T product = multiply_add(reflector.scale, w[slot], x[slot]);
            dot += real(conj(u[slot]) * product);
            w[slot] = product * reflector.tau;
            if (j == m - 1 && slice == 0) {
                scalars().last_product = w[slot];
            }
        });
        const T share =
            make<T>(-0.5 * abs2(reflector.tau) * sum_of_slice(offsetof(Scalars<T>, dots), dot));
        const T last = conj(scalars().last_product + share) * -1.0;
        for_slots(m, [&](int slot, int /*j*/) {
            w[slot] = multiply_add(share, u[slot], w[slot]);
            x[slot] = multiply_add(u[slot], last, x[slot] - w[slot]);
        });
        m--;
        step++;
        live -= first_line(live - 1) >= m ? 1 : 0;
    }
};

// The part of the device that teams may use. Tests take a sliver of it, so that small matrices need
// teams and triangles.
struct Chip {
    int blocks;
    int64_t shared_bytes;

    explicit Chip(const pgl_call *call)
        : blocks(pgl_session_of(call)->multiprocessors),
          shared_bytes(pgl_session_of(call)->shared_bytes) {
        if (!pgl_step_enabled(call, PGL_STEP_WHOLE_CHIP)) {
            blocks = lesser(blocks, 5);
            shared_bytes = 14 * PGL_KIB;
        }
    }
};

// A triangle's vectors take this many registers of each thread, and with the most, some spill.
template <typename T>
constexpr int triangle_slots = is_complex<T> ? 4 : 8;
template <typename T>
constexpr int most_slots = 3 * triangle_slots<T> / 2;

// Declines a matrix that is too large.
pgl_status reduce_in_registers(pgl_call *call, const pgl_tridiagonal &t, pgl_matrix a);

// Reduces each matrix until `stop` columns are left, which it leaves in the lower triangle.
pgl_status reduce_triangles(pgl_call *call, const pgl_tridiagonal &t, pgl_matrix a, int stop);

} // namespace pgl::reduction

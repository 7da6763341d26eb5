// The reduction to tridiagonal form, by a team of blocks that stays on the device for every column.
//
// Indices count from the end of the matrix here, so what is left of it is always 0 to m - 1. Its
// columns, called lines, are dealt out to the blocks, which keep them in shared memory. Every block
// has all of the current vectors, an entry to a thread, and works out the same reflector.
//
// A step is one pass over the lines and one exchange. The pass makes the rank-2 update of the step
// before, and multiplies by the column x as it is. Its reflector is found while the product travels,
// together with the next column, from which the product with the reflector follows.
//
// A matrix that is too large for that is kept as a triangle, with its longest lines left in device
// memory. Each line then adds to the whole product, which takes a second exchange to sum.
#pragma once

#include "cuda/kernels/mail.cuh"

namespace pgl::reduction {

constexpr int most_threads = 512;
constexpr int most_warps = most_threads / warp_size;

// Lines that a thread has in flight, and whose sums go through the warp together.
template <typename T>
constexpr int batch = is_complex<T> ? 4 : 8;

// A part of a column that is this small is dropped. Its squares might underflow.
constexpr double negligible_square = 1e-60;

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
struct alignas(16) Line {
    T u, w, x; // Its own entries of the vectors.
    T *start;  // In a triangle, entry j is at start - j.
};

template <typename T>
struct alignas(16) Scalars {
    double squares[most_warps], dots[most_warps];
    T top, last_product;
};

template <typename T>
struct Job {
    pgl_tridiagonal t;
    T *a;
    int64_t first_item;
    int size; // Of what is left at the start.
    int stop; // A triangle is written back when it has shrunk to this.
    int team; // Blocks for each matrix.
    int width; // Threads that share a line. A block may have several such slices.
    int lines; // For each block, as whole batches.
    int room;  // The entries of lines that shared memory holds.
    T *mail;   // Null for a team of one, which has it in shared memory.

    // Two sets of (product, next column), and for a triangle the parts of the product.
    __host__ __device__ int mail_for_vectors() const {
        return 4 * size;
    }

    __host__ __device__ int part_pitch() const {
        return (size + warp_size - 1) / warp_size * warp_size;
    }

    __host__ __device__ int sums() const {
        return greater(lines, stop > 0 ? warp_size : 0) * (width / warp_size);
    }

    int64_t bytes_without_lines() const {
        const int64_t numbers = sums() + (team == 1 ? mail_for_vectors() : 0);
        return int64_t{sizeof(Scalars<T>)} + (lines * int64_t{sizeof(Line<T>)}) +
               (numbers * int64_t{sizeof(T)});
    }
};

// Sums each of the values over the warp. Lane i * (32 / Count) and those after it get the sum of value i.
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

// A thread has the entries col, col + width, and so on, of each vector: at most `Slots`.
template <typename T, int Slots, bool Triangle>
class Member {
  public:
    __device__ explicit Member(const Job<T> &job)
        : job(job), rank(static_cast<int>(blockIdx.x) % job.team),
          item(job.first_item + (static_cast<int>(blockIdx.x) / job.team)),
          slice(Triangle ? 0 : thread_in_block() / job.width),
          col(thread_in_block() - (slice * job.width)),
          scalars(reinterpret_cast<Scalars<T> *>(dynamic_shared())),
          lines(reinterpret_cast<Line<T> *>(scalars + 1)),
          sums(reinterpret_cast<T *>(lines + job.lines)), mail(sums + job.sums()), kept(mail) {
        if (job.team == 1) {
            kept += job.mail_for_vectors();
        } else {
            mail = job.mail + ((item - job.first_item) * job.mail_for_vectors());
        }
    }

    __device__ void run() {
        load();
        int live = (job.size - 1 - rank + job.team - 1) / job.team;
        for (int m = job.size - 1;; m--) {
            take_column(m);
            live -= rank + ((live - 1) * job.team) >= m ? 1 : 0;
            if (m == 0) {
                return;
            }
            __syncthreads();
            pass(m, live);
            if (Triangle && m < job.stop) {
                write_back(live);
                return;
            }
            __syncthreads();
            send(m, live);
            // Nobody would wait for it from here on, so its mail might be overwritten.
            if (rank >= m - 1 && rank > 0) {
                return;
            }
            const Reflector<T> reflector = reflect(m);
            if constexpr (Triangle) {
                sum_parts(m);
            }
            receive(m);
            update_vectors(m, reflector);
        }
    }

  private:
    static constexpr int group = batch<T>;

    const Job<T> &job;
    int rank;
    int64_t item;
    int slice, col;
    Scalars<T> *scalars;
    Line<T> *lines;
    T *sums, *mail, *kept;
    unsigned own_lines = 0; // The slots whose index is that of one of this block's lines.
    T u[Slots] = {}, w[Slots] = {}, x[Slots] = {};

    // Calls body(slot, index) for the indices below `end`.
    template <typename Body>
    __device__ void for_slots(int end, Body body) const {
#pragma unroll
        for (int slot = 0; slot < Slots; slot++) {
            if (const int j = col + (slot * job.width); j < end) {
                body(slot, j);
            }
        }
    }

    __device__ T *in_memory(int line) const {
        const int64_t n = job.t.n;
        return job.a + (((item + 1) * n * n) - 1) - (line * n);
    }

    __device__ T *vector_mail(int m) const {
        return mail + (((job.size - 1 - m) % 2) * 2 * job.size);
    }

    __device__ int vector_tag(int m) const {
        return 1 - (((job.size - 1 - m) / 2) % 2);
    }

    __device__ T *part_mail(int sender) const {
        return mail + job.mail_for_vectors() + (sender * job.part_pitch());
    }

    __device__ int part_tag(int m) const {
        return (job.size - m) % 2;
    }

    __device__ void load() {
        const int threads = static_cast<int>(blockDim.x);
        for (int i = thread_in_block(); i < most_warps; i += threads) {
            scalars->squares[i] = scalars->dots[i] = 0;
        }
        for (int i = thread_in_block(); job.team == 1 && i < job.mail_for_vectors(); i += threads) {
            mail[i] = T{};
        }
        for (int local = thread_in_block(); local < job.lines; local += threads) {
            const int line = lesser(rank + (local * job.team), job.size - 1);
            const int64_t end = (local + 1) * ((int64_t{local} * job.team) + (2 * (rank + 1))) / 2;
            lines[local] = {T{}, T{}, T{}, end <= job.room ? kept + end - 1 : in_memory(line)};
        }
        __syncthreads();
        for (int local = slice; rank + (local * job.team) < job.size - 1; local += slices()) {
            const int line = rank + (local * job.team);
            for_slots(Triangle ? line + 1 : job.size - 1, [&](int /*slot*/, int j) {
                *entry(local, j) = j <= line ? in_memory(line)[-j] : conj(in_memory(j)[-line]);
            });
        }
        for_slots(job.size, [&](int slot, int j) {
            x[slot] = in_memory(job.size - 1)[-j];
            own_lines |= slice == 0 && j % job.team == rank ? 1U << slot : 0;
        });
    }

    __device__ int slices() const {
        return Triangle ? 1 : static_cast<int>(blockDim.x) / job.width;
    }

    __device__ T *entry(int local, int j) const {
        return Triangle ? lines[local].start - j : kept + (local * (job.size - 1)) + j;
    }

    // x is column m. This leaves in it only what lies beyond the entry next to the diagonal.
    __device__ void take_column(int m) {
        if (Triangle && m < job.stop && m % job.team == rank) {
            for_slots(m + 1, [&](int slot, int j) { in_memory(m)[-j] = x[slot]; });
        }
        for_slots(m + 1, [&](int slot, int j) {
            if (j == m && rank == 0 && slice == 0) {
                job.t.diagonal[((item + 1) * job.t.n) - 1 - m] = real(x[slot]);
            }
            if (j == m - 1 && slice == 0) {
                scalars->top = x[slot];
            }
            x[slot] = j < m - 1 ? x[slot] : T{};
            if (((own_lines >> slot) & 1) != 0 && j < m) {
                Line<T> &line = lines[j / job.team];
                line.u = u[slot];
                line.w = w[slot];
                line.x = x[slot];
            }
        });
    }

    // Updates entry j of a batch of lines, and adds to their sums and to the entry of this block's part.
    __device__ void pass_over(int first, int live, int slot, int j, T *line_sums, T &part) const {
        auto has = [&](int i) {
            return first + i < live && (!Triangle || j <= rank + ((first + i) * job.team));
        };
        T values[group];
#pragma unroll
        for (int i = 0; i < group; i++) {
            values[i] = has(i) ? *entry(first + i, j) : T{};
        }
#pragma unroll
        for (int i = 0; i < group; i++) {
            const Line<T> &line = lines[first + i];
            const T value = multiply_add(u[slot] * -1.0, conj(line.w),
                                         multiply_add(w[slot] * -1.0, conj(line.u), values[i]));
            values[i] = has(i) ? value : T{};
            line_sums[i] = multiply_add(conj(values[i]), x[slot], line_sums[i]);
            if (Triangle && j < rank + ((first + i) * job.team)) {
                part = multiply_add(values[i], line.x, part);
            }
        }
#pragma unroll
        for (int i = 0; i < group; i++) {
            if (has(i)) {
                *entry(first + i, j) = values[i];
            }
        }
    }

    __device__ void pass(int m, int live) const {
        T parts[Slots] = {};
        const int groups = (live + group - 1) / group;
        for (int turn = slice; turn < groups; turn += slices()) {
            // Back and forth, so that each pass starts on the lines that are still in the cache.
            const int first = group * (Triangle && m % 2 == 0 ? groups - 1 - turn : turn);
            const int longest = rank + ((lesser(first + group, live) - 1) * job.team) + 1;
            T line_sums[group] = {};
            for_slots(Triangle ? longest : m, [&](int slot, int j) {
                pass_over(first, live, slot, j, line_sums, parts[slot]);
            });
            const T sum = sum_each<group>(line_sums);
            if (constexpr int lanes = warp_size / group; lane_index() % lanes == 0) {
                sums[((col / warp_size) * job.lines) + first + (lane_index() / lanes)] = sum;
            }
        }
        if (Triangle && m >= job.stop) {
            for_slots(m, [&](int slot, int j) { post(part_mail(rank) + j, parts[slot], part_tag(m)); });
        }
    }

    __device__ T sum_over_warps(const T *first, int pitch) const {
        const int warps = job.width / warp_size;
        T totals[4] = {};
#pragma unroll
        for (int warp = 0; warp < most_warps; warp++) {
            totals[warp % 4] = totals[warp % 4] + (warp < warps ? first[warp * pitch] : T{});
        }
        return (totals[0] + totals[1]) + (totals[2] + totals[3]);
    }

    __device__ void send(int m, int live) const {
        for (int local = thread_in_block(); local < live; local += static_cast<int>(blockDim.x)) {
            const int line = rank + (local * job.team);
            const T sum = sum_over_warps(sums + local, job.lines);
            if constexpr (Triangle) {
                post(part_mail(job.team) + line, sum, part_tag(m));
            } else {
                post(vector_mail(m) + (2 * line), sum, vector_tag(m));
                post(vector_mail(m) + (2 * line) + 1, conj(*entry(local, m - 1)), vector_tag(m));
            }
        }
        if (Triangle && rank + ((live - 1) * job.team) == m - 1) {
            for_slots(m, [&](int /*slot*/, int j) {
                post(vector_mail(m) + (2 * j) + 1, *entry(live - 1, j), vector_tag(m));
            });
        }
    }

    // The sum over a slice, with the same bits in every thread of the team.
    __device__ double sum_of_slice(double *places, double value) const {
        value = sum_over<warp_size>(value);
        if (slice == 0 && lane_index() == 0) {
            places[col / warp_size] = value;
        }
        __syncthreads();
        double totals[4] = {};
#pragma unroll
        for (int warp = 0; warp < most_warps; warp++) {
            totals[warp % 4] += places[warp];
        }
        return (totals[0] + totals[1]) + (totals[2] + totals[3]);
    }

    // Sets u.
    __device__ Reflector<T> reflect(int m) {
        double square = 0;
        for_slots(m, [&](int slot, int /*j*/) { square += abs2(x[slot]); });
        const T top = scalars->top;
        const Reflector<T> reflector(top, sum_of_slice(scalars->squares, square));
        const pgl_tridiagonal &t = job.t;
        const int k = t.n - 1 - m;
        const int64_t column = (item * t.reflectors.cols) + k;
        const bool writes = t.taus && slice == 0 && rank == (Triangle ? m % job.team : 0);
        for_slots(m, [&](int slot, int j) {
            u[slot] = j == m - 1 ? make<T>(1.0) : x[slot] * reflector.scale;
            if (writes) {
                store_once(reinterpret_cast<T *>(t.reflectors.data) + ((column + 1) * t.n) - 1 - j,
                           u[slot]);
            }
        });
        if (rank == 0 && thread_in_block() == 0) {
            t.below[(item * t.n) + k] = reflector.beta;
            if (t.taus) {
                reinterpret_cast<T *>(t.taus)[column] = reflector.tau;
            }
        }
        return reflector;
    }

    // Each block sums a warp's width of the product at a time, over all senders.
    __device__ void sum_parts(int m) const {
        constexpr int in_flight = is_complex<T> ? 5 : 9;
        const int warp = col / warp_size;
        const int warps = job.width / warp_size;
        for (int start = rank * warp_size; start < m; start += job.team * warp_size) {
            const int j = lesser(start + lane_index(), m - 1);
            T total{};
            for (int first = warp; first <= job.team; first += in_flight * warps) {
                T parts[in_flight];
                for (bool arrived = false; !arrived;) {
                    arrived = true;
#pragma unroll
                    for (int i = 0; i < in_flight; i++) {
                        parts[i] = peek(part_mail(lesser(first + (i * warps), job.team)) + j);
                    }
#pragma unroll
                    for (const T part : parts) {
                        arrived &= has_tag(part, part_tag(m));
                    }
                }
#pragma unroll
                for (int i = 0; i < in_flight; i++) {
                    total = total + (first + (i * warps) <= job.team ? parts[i] : T{});
                }
            }
            sums[col] = total;
            __syncthreads();
            if (warp == 0 && start + col < m) {
                post(vector_mail(m) + (2 * j), sum_over_warps(sums + col, warp_size), vector_tag(m));
            }
            __syncthreads();
        }
    }

    // Puts the product with x in w, and the next column in x.
    __device__ void receive(int m) {
        const T *const from = vector_mail(m);
        const int tag = vector_tag(m);
        for (bool arrived = false; !arrived;) {
            arrived = true;
            for_slots(m, [&](int slot, int j) { peek_pair(from + (2 * j), w[slot], x[slot]); });
            for_slots(m, [&](int slot, int /*j*/) {
                arrived &= has_tag(w[slot], tag) && has_tag(x[slot], tag);
            });
        }
    }

    // Finds the w of the update a -= u w^H + w u^H, and makes that update on the next column.
    __device__ void update_vectors(int m, const Reflector<T> &reflector) {
        double dot = 0;
        for_slots(m, [&](int slot, int j) {
            const T product = multiply_add(reflector.scale, w[slot], x[slot]);
            dot += real(conj(u[slot]) * product);
            w[slot] = product * reflector.tau;
            if (j == m - 1 && slice == 0) {
                scalars->last_product = w[slot];
            }
        });
        const T share = make<T>(-0.5 * abs2(reflector.tau) * sum_of_slice(scalars->dots, dot));
        const T last = conj(scalars->last_product + share) * -1.0;
        for_slots(m, [&](int slot, int /*j*/) {
            w[slot] = multiply_add(share, u[slot], w[slot]);
            x[slot] = multiply_add(u[slot], last, x[slot] - w[slot]);
        });
    }

    __device__ void write_back(int live) const {
        for (int local = 0; local < live; local++) {
            const int line = rank + (local * job.team);
            for_slots(line + 1, [&](int /*slot*/, int j) { in_memory(line)[-j] = *entry(local, j); });
        }
    }
};

template <typename T, int Slots, bool Triangle>
__global__ void __launch_bounds__(most_threads, 1) reduce_kernel(const __grid_constant__ Job<T> job) {
    Member<T, Slots, Triangle>(job).run();
}

} // namespace pgl::reduction

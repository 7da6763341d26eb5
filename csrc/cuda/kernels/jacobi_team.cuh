// A thread's view of its team in the Jacobi kernel: its columns, tables and loops.
//
// Control flow is uniform over the block, since barriers and shuffles are.
#pragma once

#include "cuda/kernels/jacobi_plan.cuh"
#include "cuda/kernels/jacobi_rules.cuh"
#include "cuda/kernels/pack.cuh"

namespace pgl::jacobi {

template <typename T>
constexpr int pack_size = pack_bytes / static_cast<int>(sizeof(T));

template <typename T>
using Rows = Pack<T, pack_size<T>>;

// A lane's share of a column, in registers. Only the first `packs` packs are touched.
template <typename T, int Packs>
struct Column {
    Rows<T> rows[Packs];
    int packs;

    template <typename Body>
    __device__ void each(Body body) const {
#pragma unroll
        for (int i = 0; i < Packs; i++) {
            if (i > 0 && i >= packs) {
                break;
            }
            body(i);
        }
    }

    __device__ static Column zeros(int packs = Packs) {
        return {{}, packs};
    }

    __device__ static Column load(SharedAddress from, int packs = Packs) {
        Column column;
        column.packs = packs;
        column.each([&](int i) { column.rows[i] = shared_at<Rows<T>>(from + (i * pack_bytes)); });
        return column;
    }

    __device__ void store(SharedAddress to) const {
        each([&](int i) { shared_at<Rows<T>>(to + (i * pack_bytes)) = rows[i]; });
    }

    template <typename Factor>
    __device__ void scale(Factor factor) {
        each([&](int i) { rows[i] = rows[i] * factor; });
    }

    // These two are summed in two chains, for latency.
    __device__ T dot(const Column &y) const {
        T sums[2] = {};
        each([&](int i) { sums[i % 2] = pgl::dot(rows[i], y.rows[i], sums[i % 2]); });
        return Packs > 1 ? sums[0] + sums[1] : sums[0];
    }

    __device__ Real<T> square() const {
        Real<T> sums[2] = {};
        each([&](int i) { sums[i % 2] = add_squares(rows[i], sums[i % 2]); });
        return Packs > 1 ? sums[0] + sums[1] : sums[0];
    }
};

// A sheet, as one lane sees it.
struct Columns {
    SharedAddress first;
    int pitch, packs;

    __device__ SharedAddress operator[](int col) const {
        return first + (col * pitch);
    }
};

struct Busy {
    bool team, block;
};

template <typename T, int Packs>
struct Team {
    using R = Real<T>;
    using Share = Column<T, Packs>;
    const Layout &layout;
    int lanes, lane, group;
    int64_t item;
    Columns u, v;
    SharedAddress tables;

    __device__ explicit Team(const Layout &plan)
        : layout(plan), lanes(1 << plan.lane_bits), lane(thread_in_block() & (lanes - 1)),
          group((thread_in_block() >> plan.lane_bits) / plan.teams), item(0), u{}, v{}, tables(0) {
        const int slot = thread_in_block() - ((group * plan.teams) << plan.lane_bits);
        const int team = slot >> plan.lane_bits;
        item = (int64_t{blockIdx.x} * plan.teams) + team;
        u = {shared_address(plan.u.offset + (slot * plan.u.lane_pitch)), plan.u.pitch, Packs};
        v = {shared_address(plan.v.offset + (slot * plan.v.lane_pitch)), plan.v.pitch,
             plan.v.packs};
        tables = shared_address(plan.tables + (team * plan.table_pitch));
    }

    // False for the threads that only fill up the last warp.
    __device__ bool is_member() const {
        return group < layout.groups;
    }

    __device__ bool is_first() const {
        return group == 0 && lane == 0;
    }

    // The row at which this lane's pack starts.
    __device__ int first_row(int pack) const {
        return ((pack << layout.lane_bits) + lane) * pack_size<T>;
    }

    __device__ SharedAddress address_of(const Sheet &sheet, Columns columns, int row,
                                        int col) const {
        const auto pack = static_cast<int>(static_cast<unsigned>(row) / pack_size<T>);
        return columns[col] + (((pack & (lanes - 1)) - lane) * sheet.lane_pitch) +
               ((pack >> layout.lane_bits) * pack_bytes) +
               ((row & (pack_size<T> - 1)) * static_cast<int>(sizeof(T)));
    }

    template <typename Entry>
    __device__ Entry &entry(int table, int index) const {
        return shared_at<Entry>(tables + table + (index * static_cast<int>(sizeof(Entry))));
    }

    __device__ R &number(int table, int index) const {
        return entry<R>(table, index);
    }

    // The column of u that is at this place once they are sorted.
    __device__ int &order(int place) const {
        return entry<int>(layout.order, place);
    }

    // Whether any thread of this team, and of the block, is busy. It is a barrier, and another must
    // come before the next poll. Each poll has a `stamp` of its own, so that nothing needs a reset.
    __device__ Busy poll(bool busy, int stamp) const {
        int &last_busy = entry<int>(layout.last_busy, 0);
        if (busy) {
            atomicExch(&last_busy, stamp);
        }
        const bool block = __syncthreads_or(busy);
        return {last_busy == stamp, block};
    }

    // A group that is not `active` must not read a column that another may be writing.
    __device__ Share load(Columns columns, int col, bool active) const {
        return active ? Share::load(columns[col], columns.packs) : Share::zeros(columns.packs);
    }

    // Calls body(index) for each index below `count`, in one thread of the team.
    template <typename Body>
    __device__ void for_each(int count, Body body) const {
        const int size = layout.groups << layout.lane_bits;
#pragma unroll 1
        for (int index = is_member() ? (group << layout.lane_bits) + lane : count; index < count;
             index += size) {
            body(index);
        }
    }

    // Calls body(index, active) in all groups at once. A group that has no index gets `first`.
    template <typename Body>
    __device__ void for_each_by_group(int first, int end, Body body) const {
#pragma unroll 1
        for (int start = first; start < end; start += layout.groups) {
            const bool active = is_member() && start + group < end;
            body(active ? start + group : first, active);
        }
    }

    // Calls move(element, entry) for this lane's rows of a column in global memory: for whole packs
    // if the column allows it, as single elements would each take a transaction of their own.
    template <typename Move>
    __device__ void for_rows(const pgl_matrix &a, int col, Share &share, Move move) const {
        T *start = Matrix<T>(a).address(item, first_row(0), col);
        const int64_t pack_step = a.row_stride * (pack_size<T> << layout.lane_bits);
        if (pack_size<T> > 1 && a.row_stride == 1 && a.rows % pack_size<T> == 0 &&
            reinterpret_cast<uintptr_t>(start) % pack_bytes == 0) {
            share.each([&](int pack) {
                if (first_row(pack) < a.rows) {
                    move(*reinterpret_cast<Rows<T> *>(start), share.rows[pack]);
                }
                start += pack_step;
            });
            return;
        }
        share.each([&](int pack) {
            const int rows_left = a.rows - first_row(pack);
#pragma unroll
            for (int i = 0; i < pack_size<T>; i++) {
                if (i < rows_left) {
                    move(start[i * a.row_stride], share.rows[pack].items[i]);
                }
            }
            start += pack_step;
        });
    }

    __device__ Share read(const pgl_matrix &a, int col, bool active) const {
        Share share = Share::zeros();
        if (active && item < a.count) {
            for_rows(a, col, share, [](const auto &element, auto &entry) { entry = element; });
            share.each([&](int i) { share.rows[i] = conj_if(a.conj, share.rows[i]); });
        }
        return share;
    }

    __device__ void write(const pgl_matrix &a, int col, Share share) const {
        share.each([&](int i) { share.rows[i] = conj_if(a.conj, share.rows[i]); });
        for_rows(a, col, share, [](auto &element, const auto &entry) { element = entry; });
    }
};

} // namespace pgl::jacobi

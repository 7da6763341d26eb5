// How products with a dense operand share a CSR matrix out among blocks.
//
// Entries and row ends together are cut into tiles of equal length, so each block has the same work
// whatever the rows look like. A cut moves back to the start of a short row. A long row is split,
// and a second kernel adds up its parts in order, so the bits are the same on every run.
//
// A plan keeps the cuts, and 16-bit forms of the row ends and of columns that lie close together.
// Without one, the cuts are found first. A tile checks all that it reads, so a foreign matrix needs
// no pass of its own.
#pragma once

#include "cuda/kernels/csr.cuh"

namespace pgl::tiles {

constexpr int capacity = 5 * block_threads;
constexpr int longest_unsplit_row = 128;
constexpr int spacing = capacity - longest_unsplit_row;

struct alignas(16) Cut {
    int64_t entry;
    int row;
    int base; // What the tile's 16-bit columns count from; below zero if it has none.
};

inline int64_t count_for(const pgl_csr &a) {
    return pgl_max(pgl_ceil_div(a.nnz + a.rows, spacing), 1);
}

struct Tiling {
    int64_t count;
    Cut *cuts;          // One more than the tiles.
    uint16_t *row_ends; // From the start of the tile in which the row ends. Optional.
    uint16_t *offsets;  // Optional.
    int64_t lead;       // How many tiles ahead a block prefetches; 0 for not at all.
    int *fault;         // Optional. Set to 1 if the structure is wrong.

    static Tiling of(const pgl_csr &a, const pgl_csr_plan &plan) {
        auto *cuts = reinterpret_cast<Cut *>(plan.tiles);
        return {count_for(a),
                cuts,
                cuts ? reinterpret_cast<uint16_t *>(cuts + count_for(a) + 1) : nullptr,
                reinterpret_cast<uint16_t *>(plan.offsets),
                0,
                nullptr};
    }
};

// Safe on any content of the pointers.
pgl_status find_cuts(pgl_call *call, const Tiling &tiling, const pgl_csr &a);

// One block's tile. It has `rows` rows that end in it, and then the start of another, perhaps
// empty.
template <typename Index, typename T, int Threads = block_threads>
struct Tile {
    static constexpr int per_thread = capacity / Threads;
    const Csr<Index, T> &a;
    const Tiling &tiling;
    Cut start;
    int rows = 0, entries = 0;
    bool bad;

    __device__ Tile(const Csr<Index, T> &matrix, const Tiling &cuts, int64_t index)
        : a(matrix), tiling(cuts), start(cuts.cuts[index]), bad(true) {
        const Cut end = cuts.cuts[index + 1];
        if (start.entry >= 0 && start.entry <= end.entry && end.entry <= a.nnz &&
            end.entry - start.entry <= capacity && start.row <= end.row &&
            end.row - start.row <= capacity) {
            bad = false;
            rows = end.row - start.row;
            entries = static_cast<int>(end.entry - start.entry);
        }
    }

    // This thread's entries are a block's width apart. One that is not there gets column 0 and
    // value 0.
    __device__ void load(int (&cols)[per_thread], T (&values)[per_thread], const Index *sources) {
        const int64_t first = start.entry + thread_in_block();
        auto for_entries = [&](auto body) {
#pragma unroll
            for (int i = 0; i < per_thread; i++) {
                body(i, i * Threads, thread_in_block() + (i * Threads) < entries);
            }
        };
        if (sources) {
            for_entries([&](int i, int at, bool there) {
                values[i] = there ? a.values[load_once(sources + first + at)] : T{};
            });
        } else {
            for_entries([&](int i, int at, bool there) {
                values[i] = there ? load_once(a.values + first + at) : T{};
            });
        }
        if (start.base >= 0 && tiling.offsets) {
            for_entries([&](int i, int at, bool there) {
                cols[i] = there ? start.base + load_once(tiling.offsets + first + at) : 0;
            });
            return;
        }
        Index raw[per_thread];
        for_entries([&](int i, int at, bool there) {
            raw[i] = there ? load_once(a.indices + first + at) : 0;
        });
        for_entries([&](int i, int, bool) {
            const bool inside = raw[i] >= 0 && raw[i] < a.cols;
            bad |= !inside;
            cols[i] = inside ? static_cast<int>(raw[i]) : 0;
        });
    }

    // A block's loads depend on each other, so blocks alone keep too few bytes in flight to fill
    // the memory's bandwidth. This has those of a later tile arrive in the cache beforehand.
    __device__ void prefetch_later(int64_t index, const Index *sources) const {
        if (thread_in_block() != Threads - 1 || tiling.lead == 0 ||
            index + tiling.lead >= tiling.count) {
            return;
        }
        const Tile later(a, tiling, index + tiling.lead);
        const int64_t first = later.bad ? 0 : later.start.entry;
        if (sources) {
            prefetch(sources + first, later.entries);
        } else {
            prefetch(a.values + first, later.entries);
        }
        if (later.start.base >= 0 && tiling.offsets) {
            prefetch(tiling.offsets + first, later.entries);
        } else {
            prefetch(a.indices + first, later.entries);
        }
        if (tiling.row_ends) {
            prefetch(tiling.row_ends + later.start.row, later.rows);
        } else {
            prefetch(a.pointers + later.start.row, later.rows);
        }
    }

    // Row i then has the entries from bounds[i] up to bounds[i + 1], for i up to `rows`.
    __device__ void load_bounds(uint16_t (&bounds)[capacity + 2]) {
        if (tiling.row_ends) {
            const uint16_t *ends = tiling.row_ends + start.row;
#pragma unroll 4
            for (int i = thread_in_block(); i < rows; i += Threads) {
                bounds[i + 1] = load_once(ends + i);
            }
        } else {
            const Index *pointers = a.pointers + start.row;
#pragma unroll 4
            for (int i = thread_in_block(); i < rows; i += Threads) {
                const Index end = pointers[i + 1];
                bad |= end < pointers[i] || end < start.entry || end > start.entry + entries;
                bounds[i + 1] = static_cast<uint16_t>(end - start.entry);
            }
            if (thread_in_block() == 0 && (start.row == 0 || start.row + rows == a.rows)) {
                bad |= a.pointers[0] != 0 || a.pointers[a.rows] != a.nnz;
            }
        }
        if (thread_in_block() == 0) {
            bounds[0] = 0;
            bounds[rows + 1] = static_cast<uint16_t>(entries);
        }
    }

    // A barrier. After a fault, the block must stop.
    __device__ bool is_sound() const {
        if (!__syncthreads_or(bad)) {
            return true;
        }
        if (thread_in_block() == 0 && tiling.fault) {
            *tiling.fault = 1;
        }
        return false;
    }
};

// The operands of y = a x. x and y have `packs` packs in a row.
template <typename Index, typename T, typename P = T>
struct Product {
    Csr<Index, T> a;
    const Index *sources;
    Tiling tiling;
    const P *x;
    P *y;
    P *carries; // A row for each tile: the sum of its last, unfinished row. Null if none is split.
    int packs;

    Product(const pgl_csr_product &product, const Tiling &tiles, pgl_matrix result,
            pgl_matrix operand, char *spare)
        : a(product.a), sources(reinterpret_cast<const Index *>(product.sources)), tiling(tiles),
          x(reinterpret_cast<const P *>(operand.data)), y(reinterpret_cast<P *>(result.data)),
          carries(reinterpret_cast<P *>(spare)),
          packs(static_cast<int>(operand.cols * pgl_dtype_size(operand.dtype) / sizeof(P))) {}
};

pgl_status multiply_vector(pgl_call *call, pgl_matrix y, const pgl_csr_product &product,
                           const Tiling &tiling, pgl_matrix x, char *carries);
pgl_status multiply_matrix(pgl_call *call, pgl_matrix y, const pgl_csr_product &product,
                           const Tiling &tiling, pgl_matrix x, char *carries);

} // namespace pgl::tiles

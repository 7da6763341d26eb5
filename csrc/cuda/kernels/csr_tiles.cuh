// How products with a dense operand share a CSR matrix out among blocks.
//
// Entries and row ends together are cut into tiles of equal length, so each block has the same work
// whatever the rows look like. A cut moves back to the start of a short row. A long row is split,
// and (unless the product is small) a second kernel adds up its parts in order, so the bits are the
// same on every run.
//
// A plan keeps the cuts, and 16-bit forms of the row ends and of columns that lie close together.
// Without one, the cuts are found first. A tile checks all that it reads, so it is safe on a
// foreign matrix.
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
    const int *order;   // Optional. The tile that each block takes.
    int64_t lead;       // How many tiles ahead a block prefetches; 0 for not at all.
    int *fault;         // Optional. Set to 1 if the structure is wrong.
    bool reaches_back;  // The tile in which a split row ends reads all of it.

    static Tiling of(const pgl_csr &a, const pgl_csr_plan &plan) {
        auto *cuts = reinterpret_cast<Cut *>(plan.tiles);
        return {count_for(a),
                cuts,
                cuts ? reinterpret_cast<uint16_t *>(cuts + count_for(a) + 1) : nullptr,
                reinterpret_cast<uint16_t *>(plan.offsets),
                reinterpret_cast<int *>(plan.order),
                0,
                nullptr,
                false};
    }
};

// Safe on any content of the pointers. Given a `fault`, it also checks the whole structure.
pgl_status find_cuts(pgl_call *call, const Tiling &tiling, const pgl_csr &a);

// One block's tile. It has `rows` rows that end in it, and then the start of another, perhaps
// empty. The calls that only start loads come first, so that the block waits for all of them once.
template <typename Index, typename T, int Threads = block_threads>
struct Tile {
    static constexpr int per_thread = capacity / Threads;
    static constexpr int early_ends = 512 / Threads;
    const Csr<Index, T> &a;
    const Tiling &tiling;
    int64_t index;
    Cut start;
    int rows = 0, entries = 0;
    bool bad;
    uint16_t ends[early_ends];

    __device__ Tile(const Csr<Index, T> &matrix, const Tiling &cuts, int64_t turn)
        : a(matrix), tiling(cuts), index(cuts.order ? cuts.order[turn] : turn),
          start(cuts.cuts[index]), bad(true), ends{} {
        const Cut end = cuts.cuts[index + 1];
        if (start.entry >= 0 && start.entry <= end.entry && end.entry <= a.nnz &&
            end.entry - start.entry <= capacity && start.row <= end.row &&
            end.row - start.row <= capacity) {
            bad = false;
            rows = end.row - start.row;
            entries = static_cast<int>(end.entry - start.entry);
        }
    }

    // A block's loads depend on each other, so blocks alone keep too few bytes in flight to fill
    // the memory's bandwidth. Each has those of this later tile arrive in the cache beforehand.
    __device__ Tile later(int64_t turn) const {
        return Tile(a, tiling, lesser(turn + tiling.lead, tiling.count - 1));
    }

    // For one thread to call.
    __device__ void prefetch_all(const Index *sources) const {
        if (bad) {
            return;
        }
        if (sources) {
            prefetch(sources + start.entry, entries);
        } else {
            prefetch(a.values + start.entry, entries);
        }
        if (start.base >= 0 && tiling.offsets) {
            prefetch(tiling.offsets + start.entry, entries);
        } else {
            prefetch(a.indices + start.entry, entries);
        }
        if (tiling.row_ends) {
            prefetch(tiling.row_ends + start.row, rows);
        } else {
            prefetch(a.pointers + start.row, rows);
        }
    }

    // This thread's entries are a block's width apart. Past the end it gets some other entry, which
    // is cheaper than a branch.
    __device__ void load(int (&cols)[per_thread], T (&values)[per_thread], const Index *sources) {
        const int64_t first = entries > 0 ? start.entry : 0;
        auto load_all = [&](const auto *from, auto &to) {
#pragma unroll
            for (int i = 0; i < per_thread; i++) {
                const int at = lesser(thread_in_block() + (i * Threads), greater(entries - 1, 0));
                to[i] = load_once(from + first + static_cast<unsigned>(at));
            }
        };
#pragma unroll
        for (int i = 0; i < early_ends; i++) {
            if (const int row = thread_in_block() + (i * Threads); tiling.row_ends && row < rows) {
                ends[i] = load_once(tiling.row_ends + start.row + row);
            }
        }
        Index raw[per_thread];
        if (sources) {
            load_all(sources, raw);
#pragma unroll
            for (int i = 0; i < per_thread; i++) {
                values[i] = a.values[raw[i]];
            }
        } else {
            load_all(a.values, values);
        }
        if (start.base >= 0 && tiling.offsets && entries > 0) {
            load_all(tiling.offsets, cols);
#pragma unroll
            for (int &col : cols) {
                col += start.base;
            }
            return;
        }
        load_all(a.indices, raw);
#pragma unroll
        for (int i = 0; i < per_thread; i++) {
            const bool inside = raw[i] >= 0 && raw[i] < a.cols;
            bad |= !inside;
            cols[i] = inside ? static_cast<int>(raw[i]) : 0;
        }
    }

    // Row i then has the entries from bounds[i] up to bounds[i + 1], for i up to `rows`.
    __device__ void load_bounds(uint16_t (&bounds)[capacity + 2]) {
        if (tiling.row_ends) {
#pragma unroll
            for (int i = 0; i < early_ends; i++) {
                if (const int row = thread_in_block() + (i * Threads); row < rows) {
                    bounds[row + 1] = ends[i];
                }
            }
#pragma unroll 1
            for (int row = thread_in_block() + (early_ends * Threads); row < rows; row += Threads) {
                bounds[row + 1] = load_once(tiling.row_ends + start.row + row);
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

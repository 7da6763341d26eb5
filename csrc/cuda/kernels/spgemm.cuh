// c = a b for sparse a and b, in two passes: one counts the entries of each row, one fills them in.
//
// A row goes to the smallest team that can take it, which it finds out by trying:
//   a thread  merges the few short rows of b that the row names      (spgemm_merge.cu)
//   a warp    ranks the products of several short rows at once       (spgemm_ranks.cu)
//   or        collects up to 512 entries in a hash table, and sorts  (spgemm_warp.cu)
//   a block   takes any row, a window of columns at a time           (spgemm_block_*.cu)
// Each hands on what it cannot take through a list on the device, so the host waits only once.
//
// Every team adds the terms of an entry in the order of a's row, in double precision. So the bits
// depend neither on the team nor on the run.
#pragma once

#include "cuda/kernels/csr_check.cuh"
#include "cuda/kernels/warp.cuh"

namespace pgl::spgemm {

constexpr int no_column = INT32_MAX;

// The type of the values in a pass that reads none.
struct Pattern {};

template <typename T>
constexpr bool has_values = !std::is_same_v<T, Pattern>;

struct Span {
    int64_t first, end;
};

// Of any types, so that the kernels need be compiled only for the type of the values.
struct Operand {
    const char *pointers, *indices, *values;
    unsigned index_bytes;

    explicit Operand(const pgl_csr &a)
        : pointers(a.pointers), indices(a.indices), values(a.values),
          index_bytes(static_cast<unsigned>(pgl_dtype_size(a.index_type))) {}

    template <typename Function>
    __device__ void with_pointers(Function function) const {
        if (index_bytes == sizeof(int32_t)) {
            function(reinterpret_cast<const int32_t *>(pointers));
        } else {
            function(reinterpret_cast<const int64_t *>(pointers));
        }
    }

    __device__ Span row(int64_t index) const {
        Span span{};
        with_pointers([&](const auto *all) {
            span = {load_constant(all + index), load_constant(all + index + 1)};
        });
        return span;
    }

    // A checked index has nothing in its upper half, so this reads the lower one alone.
    __device__ const int *col_address(int64_t entry) const {
        return reinterpret_cast<const int *>(indices +
                                             (static_cast<uint64_t>(entry) * index_bytes));
    }

    __device__ int col(int64_t entry) const {
        return load_constant(col_address(entry));
    }

    template <typename T>
    __device__ T value(int64_t entry) const {
        return load_constant(reinterpret_cast<const T *>(values) + entry);
    }
};

// One term of a sum. It is rounded by itself, since only some teams could fuse it with the add.
template <typename W>
__device__ W term(W a, W b) {
    if constexpr (is_complex<W>) {
        return {__dmul_rn(a.re, b.re) - __dmul_rn(a.im, b.im),
                __dmul_rn(a.re, b.im) + __dmul_rn(a.im, b.re)};
    } else {
        return __dmul_rn(a, b);
    }
}

// A warp's table is sized for the rows of one class.
constexpr int warp_classes = 3;

__host__ __device__ constexpr int most_in_class(int index) {
    return index < 0 ? 0 : lesser(128 + (192 * index), longest_warp_sort);
}

// A row of a with more entries than this takes long, so it is started early.
constexpr int longest_common_row = 1024;

constexpr int most_in_medium_row = 2048; // For a small block.

// The queues of rows for blocks.
enum Kind : int {
    lengthy_to_count,
    common_to_count,
    lengthy_to_fill,
    large_to_fill,
    medium_to_fill,
    kinds
};

struct Queue {
    int length, taken, most_entries;
};

// It starts as all zeros.
struct Tally {
    int64_t nnz;
    Findings findings[2];
    int is_scattered; // Neighbouring rows read far-apart rows of b, so threads take none.
    // The rows that are longer than the job allows, from either end. With any, the count is given
    // up.
    int long_rows_end, long_rows_from_end;
    int listed;  // The groups that threads have left.
    int singles; // The rows of groups that were too much.
    int in_class[warp_classes];
    Queue queues[kinds];

    __host__ __device__ bool operands_are_canonical() const {
        return findings[0].is_canonical() && findings[1].is_canonical();
    }
};

struct Job {
    Operand a, b;
    int rows, cols;
    int64_t longest_row;
    int merge_ways;  // The most entries of a in a row that a thread takes; 0 if they take none.
    bool ranks;      // If they take none, whether warps rank the products of the short rows.
    int group;       // Failing both, a warp takes so many rows at once, as one wider row.
    int col_bits;    // Its columns have the row above these bits.
    int64_t *starts; // First the entries of each row. The tally follows, so its `nnz` is the last.
    int *listed;     // The first row of each group, and then single ones. -1 for what was too much.
    int *queued;     // Two for each row. Queues share these arrays, one growing from each end.

    __host__ __device__ Tally *tally() const {
        return reinterpret_cast<Tally *>(starts + rows);
    }

    __device__ bool merges() const {
        return merge_ways > 0 && tally()->is_scattered == 0;
    }

    // The lengthy rows stay where they are from one pass to the next.
    __device__ int &queued_at(Kind kind, int place) const {
        int *const pair = queued + (kind >= large_to_fill ? rows : 0);
        return pair[kind == common_to_count || kind == medium_to_fill ? rows - 1 - place : place];
    }

    __device__ void enqueue(Kind kind, int row, int entries) const {
        Queue &queue = tally()->queues[kind];
        const int place = atomicAdd(&queue.length, 1);
        if (kind != lengthy_to_fill) {
            queued_at(kind, place) = row;
        }
        if (entries > 0) {
            atomicMax(&queue.most_entries, entries);
        }
    }
};

// Where the rows of a job go in the result.
template <typename T>
struct Target : Output<T> {
    int64_t first_entry;

    Target(const pgl_csr &c, int64_t first) : Output<T>(c), first_entry(first) {}
};

// About as many warps as keep the card busy. With fewer rows than some multiple of this, the time
// for one row counts, not that for all.
inline int64_t warps_to_fill(const pgl_call *call) {
    return pgl_step_enabled(call, PGL_STEP_FEW_ROWS)
               ? int64_t{16} * pgl_session_of(call)->multiprocessors
               : 1;
}

pgl_status sample_locality(pgl_call *call, const Job &job);
pgl_status count_by_threads(pgl_call *call, const Job &job);
pgl_status count_by_ranks(pgl_call *call, const Job &job);
pgl_status count_by_warps(pgl_call *call, const Job &job);
pgl_status count_by_blocks(pgl_call *call, const Job &job);

// The first also writes all of the pointers.
pgl_status fill_by_threads(pgl_call *call, const Job &job, const pgl_csr &c, int64_t first_entry);
pgl_status fill_by_ranks(pgl_call *call, const Job &job, const pgl_csr &c, int64_t first_entry);
pgl_status fill_by_warps(pgl_call *call, const Job &job, const Tally &tally, const pgl_csr &c,
                         int64_t first_entry);
pgl_status fill_by_blocks(pgl_call *call, const Job &job, const Tally &tally, const pgl_csr &c,
                          int64_t first_entry);

} // namespace pgl::spgemm

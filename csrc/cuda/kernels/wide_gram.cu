// g = a^H a in double precision, straight from a single-precision matrix that is stored by rows.
//
// cuBLAS would need a copy in double precision, and coarser blocks to skip the lower half. Here a
// warp has a tile of 32 by 64 real columns, and loads its fragments for the tensor cores itself.
// Which column of a group a fragment calls which is free, so a lane takes four neighbours in one
// load.
#include "cuda/kernels/gram.cuh"
#include "cuda/kernels/pack.cuh"

namespace pgl {
namespace {

constexpr int group_cols = 32;
constexpr int loads_ahead = 4; // Each is of four rows.
constexpr int slab_rows = 2048;
constexpr int most_slabs = 64;

using Four = Pack<float, 4>;

struct WideGram {
    const float *data;
    int64_t step, row_stride, tasks;
    int rows, width;
    int shares, share_rows;
    double *partials;

    __host__ __device__ int groups() const {
        return (width + group_cols - 1) / group_cols;
    }

    // Each pair of groups on the right goes with every group up to its own on the left.
    __host__ __device__ int tiles() const {
        const int pairs = groups() / 2;
        return (pairs * (pairs + 1)) + (groups() % 2 * groups());
    }
};

// Columns past the last repeat it. Their sums are not stored.
template <bool Aligned>
__device__ Four load_four(const float *row, int col, int width) {
    if constexpr (Aligned) {
        return load_constant(reinterpret_cast<const Four *>(row + lesser(col, width - 4)));
    } else {
        Four four;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            four.items[i] = load_constant(row + lesser(col + i, width - 1));
        }
        return four;
    }
}

template <bool Aligned, int Groups>
struct Tile {
    const WideGram &job;
    const float *matrix;
    int left, right; // The first columns.
    int end;
    Four loaded[loads_ahead][1 + Groups];

    __device__ void load(int slot, int first_row) {
        const int row = first_row + (4 * slot) + place_in_quad();
        const float *const from = matrix + (row * job.row_stride);
#pragma unroll
        for (int group = 0; group <= Groups; group++) {
            const int col = (group == Groups ? left : right + (group * group_cols)) + (4 * quad());
            loaded[slot][group] = row < end ? load_four<Aligned>(from, col, job.width) : Four{};
        }
    }

    __device__ void add_rows(double (&sums)[2][4 * Groups][4], int next_row) {
#pragma unroll
        for (int slot = 0; slot < loads_ahead; slot++) {
            double values[4 * (1 + Groups)];
#pragma unroll
            for (int i = 0; i < 4 * (1 + Groups); i++) {
                values[i] = loaded[slot][i / 4].items[i % 4];
            }
            load(slot, next_row);
#pragma unroll
            for (int i = 0; i < 8 * Groups; i++) {
                const double *const pair = values + (4 * Groups) + (2 * (i % 2));
                multiply_tile(sums[i % 2][i / 2], pair[0], pair[1], values[i / 2]);
            }
        }
    }

    __device__ void store(double *partial, const double (&sums)[2][4 * Groups][4], bool add) const {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const int row = left + (4 * quad()) + i;
#pragma unroll
            for (int j = 0; j < 8 * Groups; j++) {
                const int col = right + (j / 8 * group_cols) + (8 * place_in_quad()) + (j % 8);
                const double sum = sums[i / 2][(j / 8 * 4) + (j % 4)][(i % 2 * 2) + (j % 8 / 4)];
                if (row <= col && col < job.width) {
                    double &total = partial[(row * job.width) + col];
                    total = add ? total + sum : sum;
                }
            }
        }
    }

    // Sums have three levels, as in the narrow kernel: registers, this share's result, and the
    // shares.
    __device__ void run(double *partial) {
#pragma unroll
        for (int slot = 0; slot < loads_ahead; slot++) {
            load(slot, 0);
        }
        for (int row = 0; row < end;) {
            double sums[2][4 * Groups][4] = {};
            const int slab = row;
#pragma unroll 1
            while (row < lesser(slab + slab_rows, end)) {
                row += 4 * loads_ahead;
                add_rows(sums, row);
            }
            store(partial, sums, slab > 0);
        }
    }
};

template <bool Aligned>
__global__ void __launch_bounds__(narrow_threads, 2)
    wide_gram_kernel(const __grid_constant__ WideGram job) {
    int64_t item = (int64_t{blockIdx.x} * narrow_warps) + warp_in_block();
    if (item >= job.tasks) {
        return;
    }
    int left = take_remainder(item, job.tiles());
    double *const partial = job.partials + (item * job.width * job.width);
    const int first = take_remainder(item, job.shares) * job.share_rows;
    int right = 0;
    for (; left >= right + 2; right += 2) {
        left -= right + 2;
    }
    const float *const matrix = job.data + (item * job.step) + (first * job.row_stride);
    const int rows = lesser(job.share_rows, job.rows - first);
    if (left > right || right + 1 == job.groups()) {
        Tile<Aligned, 1>{job,  matrix, left * group_cols, greater(left, right) * group_cols,
                         rows, {}}
            .run(partial);
    } else {
        Tile<Aligned, 2>{job, matrix, left * group_cols, right * group_cols, rows, {}}.run(partial);
    }
}

WideGram plan(const pgl_call *call, pgl_matrix a) {
    const int parts = pgl_is_complex(a.dtype) ? 2 : 1;
    WideGram job{reinterpret_cast<float *>(a.data),
                 a.step * parts,
                 a.row_stride * parts,
                 0,
                 a.rows,
                 a.cols * parts};
    // Four waves of warps, so that those with half a tile leave little of the device idle.
    const int64_t warps = int64_t{4} * 2 * narrow_warps * pgl_session_of(call)->multiprocessors;
    const int64_t wanted = pgl_max(warps / (a.count * job.tiles()), 1);
    const int64_t rows =
        pgl_min(pgl_max(pgl_ceil_div(a.rows, wanted), 256), int64_t{most_slabs} * slab_rows);
    job.share_rows = static_cast<int>(pgl_ceil_div(rows, 16) * 16);
    job.shares = static_cast<int>(pgl_ceil_div(a.rows, job.share_rows));
    job.tasks = a.count * job.shares * job.tiles();
    return job;
}

} // namespace

// In a very wide matrix, the copy and the blocks cost cuBLAS little.
bool wide_gram_takes(const pgl_call *call, pgl_matrix a) {
    const int64_t width = pgl_real_width(a);
    if (!pgl_is_single(a.dtype) || a.col_stride != 1 || width > 1536 || a.rows < 2 * a.cols) {
        return false;
    }
    const int64_t bytes = a.count * plan(call, a).shares * width * width * int64_t{sizeof(double)};
    return bytes <= pgl_min(pgl_scratch_room(call) / 2, 4 * call->panel_bytes);
}

pgl_status wide_gram(pgl_call *call, pgl_matrix g, pgl_matrix a) {
    WideGram job = plan(call, a);
    PGL_TRY(scratch(call, a.count * job.shares * job.width * job.width, job.partials));
    const bool aligned = reinterpret_cast<uintptr_t>(a.data) % sizeof(Four) == 0 &&
                         (job.width | job.row_stride | (a.count > 1 ? job.step : 0)) % 4 == 0;
    PGL_TRY(launch(call, aligned ? wide_gram_kernel<true> : wide_gram_kernel<false>,
                   {pgl_ceil_div(job.tasks, narrow_warps), narrow_threads}, job));
    return finish_gram(call, g, job.partials, job.shares);
}

} // namespace pgl

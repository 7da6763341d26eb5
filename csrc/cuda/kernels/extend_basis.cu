// Makes a narrow block orthonormal, and orthogonal to a basis, in one cooperative kernel.
//
// As separate steps that takes a score of launches and two waits, which outlast the arithmetic of
// any but a large basis. Here each block keeps its slab of rows in shared memory, in double
// precision, and the grid meets only to add up three sets of inner products:
//
// 1. those with the columns that the block is coupled to, which are projected out;
// 2. its Gram matrix, for a first Cholesky QR;
// 3. those with the whole basis and with itself, for a second projection and Cholesky QR.
//
// All blocks factor the same small matrices, so they agree on when to give up.
#include <cooperative_groups.h>

#include "cuda/kernels/block_algebra.cuh"
#include "cuda/kernels/cholesky.cuh"

namespace pgl {
namespace {

using namespace by_block;

static_assert(threads == cholesky::threads && widest == 2 * cholesky::side);

// Beyond so many real multiplications with the basis, BLAS makes up for its launches.
constexpr int64_t most_work = 300'000'000;

struct Layout {
    int blocks, slab_rows;
    int pitch; // Of rows in shared memory, so that fragments are free of bank conflicts.
    int64_t most_products, shared_bytes, scratch_bytes;

    Layout(const pgl_call *call, pgl_matrix block, int64_t basis_cols)
        : most_products((basis_cols + block.cols) * block.cols) {
        const int64_t size = pgl_dtype_size(pgl_wide_type(block.dtype));
        const int64_t even = pgl_ceil_div(block.rows, pgl_session_of(call)->multiprocessors);
        slab_rows = static_cast<int>(pgl_max(pgl_ceil_div(even, tile_height), 2) * tile_height);
        blocks = static_cast<int>(pgl_ceil_div(block.rows, slab_rows));
        pitch = static_cast<int>(pgl_ceil_div(block.cols, tile_width) * tile_width) + 4;
        shared_bytes = 2 * (int64_t{slab_rows} + block.cols) * pitch * size;
        scratch_bytes = (blocks + 1) * most_products * size;
    }
};

// More than the kernel and the Cholesky factorisation declare.
constexpr int64_t static_bytes = 2 * PGL_KIB;

template <typename T>
struct Job {
    pgl_extension given;
    Layout layout;
    Wide<T> *totals; // Of the inner products. Those of each block follow.
    int *succeeded;
};

template <typename T>
struct Slab {
    using W = Wide<T>;
    const Job<T> &job;
    int width = job.given.block.cols;
    int first_row = static_cast<int>(blockIdx.x) * job.layout.slab_rows;
    int rows = lesser(job.layout.slab_rows, job.given.block.rows - first_row);
    View<W> gram = in_shared(0, width);
    View<W> inverse = in_shared(width, width);
    View<W> first = in_shared(2 * width, rows); // The slab before and after the first QR.
    View<W> second = in_shared((2 * width) + job.layout.slab_rows, rows);

    __device__ View<W> in_shared(int row, int count) const {
        const int pitch = job.layout.pitch;
        return {reinterpret_cast<W *>(dynamic_shared()) + (row * pitch), count, width, pitch};
    }

    __device__ View<T> last_of_basis(int cols) const {
        const Matrix<T> basis(job.given.basis);
        return {basis.address(0, first_row, basis.cols - cols), rows, cols,
                static_cast<int>(basis.row_stride)};
    }

    __device__ W *sent_by(int block) const {
        return job.totals + ((block + int64_t{1}) * job.layout.most_products);
    }

    __device__ void sum_over_grid(int entries) const {
        constexpr int lanes = 8;
        constexpr int batch = 16;
        const int blocks = job.layout.blocks;
        cooperative_groups::this_grid().sync();
        for (auto start = static_cast<int>(blockIdx.x) * (threads / lanes); start < entries;
             start += blocks * (threads / lanes)) {
            const int entry = start + (thread_in_block() / lanes);
            W sum{};
            for (int sender = lane_index() % lanes; sender < blocks; sender += lanes * batch) {
                W parts[batch];
#pragma unroll
                for (int i = 0; i < batch; i++) {
                    const int from = sender + (i * lanes);
                    parts[i] = from < blocks && entry < entries ? sent_by(from)[entry] : W{};
                }
#pragma unroll
                for (const W part : parts) {
                    sum = sum + part;
                }
            }
            sum = sum_over<lanes>(sum);
            if (entry < entries && lane_index() % lanes == 0) {
                job.totals[entry] = sum;
            }
        }
        cooperative_groups::this_grid().sync();
    }

    // Returns known^H slab over all rows, and may put slab^H slab in `gram`.
    __device__ View<W> inner_products(const View<T> &known, const View<W> &slab,
                                      bool with_gram) const {
        auto along_known = [&](W *start) { return View<W>{start, known.cols, width, width}; };
        auto along_slab = [&](W *start) {
            return View<W>{start + (known.cols * width), width, width, width};
        };
        W *const own = sent_by(static_cast<int>(blockIdx.x));
        __syncthreads();
        multiply(known.adjoint(), slab, into(along_known(own)));
        if (with_gram) {
            multiply(slab.adjoint(), slab, into(along_slab(own)));
        }
        sum_over_grid((known.cols + (with_gram ? width : 0)) * width);
        if (with_gram) {
            for_entries(along_slab(job.totals), into(gram));
            __syncthreads();
        }
        return along_known(job.totals);
    }

    __device__ void write_corner(const View<W> &overlaps) const {
        const Matrix<W> corner(job.given.corner);
        for_entries(overlaps, [&](int row, int col, W entry) {
            if (const int own = overlaps.rows - width + col; row <= own) {
                corner.set(0, own, row, conj(entry));
                corner.set(0, row, own, entry);
            }
        });
    }

    // Of `gram` from I. It leaves in `inverse` the inverse square root, to first order in that.
    __device__ double squared_distance() const {
        __shared__ double squares[warps];
        double sum = 0;
        __syncthreads();
        for_entries(gram, [&](int row, int col, W entry) {
            const W identity = make<W>(row == col ? 1.0 : 0.0);
            sum += abs2(entry - identity);
            inverse.stored(row, col) = identity - ((entry - identity) * 0.5);
        });
        sum = sum_over<warp_size>(sum);
        if (lane_index() == 0) {
            squares[thread_in_block() / warp_size] = sum;
        }
        __syncthreads();
        return sum_over<warps>(squares[lane_index() % warps]);
    }

    __device__ bool factor() const {
        return cholesky::factor<2>(gram.matrix(), inverse.matrix(), 0);
    }

    __device__ bool run() const {
        const pgl_extension &given = job.given;
        const Rows<T> block{Matrix<T>(given.block), first_row, rows, width};
        // Small results are written by the last block, whose slab is the shortest.
        const bool writes = blockIdx.x == gridDim.x - 1;
        for_entries(block, into(first));
        if (const View<T> coupled = last_of_basis(given.corner.rows); coupled.cols > 0) {
            const View<W> overlaps = inner_products(coupled, first, false);
            multiply(coupled, overlaps, out_of(first));
            if (writes) {
                write_corner(overlaps);
            }
        }

        inner_products(last_of_basis(0), first, true);
        if (!factor()) {
            return false;
        }
        if (writes && given.factor.data) {
            for_entries(gram, [&](int row, int col, W entry) {
                Matrix<W>(given.factor).set(0, row, col, entry);
            });
        }
        multiply(first, inverse, into(second));

        const View<T> basis = last_of_basis(given.basis.cols);
        const View<W> overlaps = inner_products(basis, second, true);
        multiply(basis, overlaps, out_of(second));
        multiply(overlaps.adjoint(), overlaps, out_of(gram));
        const double distance = squared_distance();
        const bool is_near = distance < PGL_NEARLY_ORTHONORMAL * PGL_NEARLY_ORTHONORMAL;
        if (!is_near || (distance > epsilon<T> / 4 && !factor())) {
            return false;
        }
        multiply(second, inverse, into(block));
        return true;
    }
};

template <typename T>
__global__ void __launch_bounds__(threads, 1) extend_kernel(const __grid_constant__ Job<T> job) {
    const bool succeeded = Slab<T>{job}.run();
    if (thread_index() == 0) {
        *job.succeeded = succeeded ? 1 : 0;
    }
}

} // namespace
} // namespace pgl

using namespace pgl;

bool pgl_cuda_extension_takes(const pgl_call *call, pgl_matrix block, int64_t basis_cols) {
    const int64_t per_entry =
        pgl_max(block.cols, tile_width) * (pgl_is_complex(block.dtype) ? 4 : 1);
    if (block.count > 1 || block.cols > widest ||
        pgl_times(block.rows * basis_cols, per_entry) > most_work) {
        return false;
    }
    const Layout layout(call, block, basis_cols);
    return layout.shared_bytes + static_bytes <= pgl_session_of(call)->shared_bytes &&
           layout.scratch_bytes <= pgl_scratch_room(call) / 4;
}

pgl_status pgl_cuda_extend_basis(pgl_call *call, const pgl_extension *extension) {
    const pgl_mark mark = call->arena;
    const Layout layout(call, extension->block, extension->basis.cols);
    int *succeeded = nullptr;
    PGL_TRY(pgl_mailbox_flag(call, &succeeded));
    const pgl_status launched = with_type(extension->block.dtype, [&](auto zero) {
        using T = decltype(zero);
        Job<T> job{*extension, layout, nullptr, succeeded};
        PGL_TRY(pgl_scratch(call, layout.scratch_bytes, 1, static_cast<void *>(&job.totals)));
        Grid grid{layout.blocks, threads, layout.shared_bytes, static_bytes};
        grid.together = true;
        return launch(call, extend_kernel<T>, grid, job);
    });
    pgl_release(call, mark);
    PGL_TRY(launched);
    cudaEvent_t finished = nullptr;
    PGL_TRY(pgl_cuda_mark(call, &finished));
    const pgl_errand ahead = extension->ahead;
    const pgl_status queued = ahead.run ? ahead.run(call, ahead.state) : PGL_OK;
    PGL_TRY(pgl_cuda_wait_for(call, finished));
    PGL_TRY(queued);
    if (*succeeded == 0) {
        return PGL_DECLINED;
    }
    pgl_record_step(call, PGL_STEP_FUSED_EXTENSION);
    return PGL_OK;
}

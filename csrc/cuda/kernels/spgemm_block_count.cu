// Counting the rows of a sparse product that are too much for a warp, and queueing them by size.
#include "cuda/kernels/spgemm_windows.cuh"

namespace pgl::spgemm {
namespace {

__global__ void __launch_bounds__(Team<large_block>::threads, 4)
    block_count_kernel(const __grid_constant__ Job job) {
    __shared__ Shared<large_block, Pattern> shared;
#pragma unroll 1
    for (int kind = lengthy_to_count; kind <= common_to_count; kind++) {
        take_rows(job, static_cast<Kind>(kind), shared.next_place, [&](int row) {
            int total = 0;
            for_windows(job, job.a.row(row), job.starts[row], shared,
                        [&](const auto &, Window, int count) { total += count; });
            if (thread_in_block() == 0) {
                const Kind by_size = total <= most_in_medium_row ? medium_to_fill : large_to_fill;
                job.starts[row] = total;
                job.enqueue(kind == lengthy_to_count ? lengthy_to_fill : by_size, row, total);
            }
        });
    }
}

} // namespace

pgl_status count_by_blocks(pgl_call *call, const Job &job) {
    return launch(call, block_count_kernel,
                  {pgl_min(job.rows, most_blocks<large_block>(call)), Team<large_block>::threads,
                   Bitmap<large_block>::bytes_for(job.cols), sizeof(Shared<large_block, Pattern>)},
                  job);
}

} // namespace pgl::spgemm

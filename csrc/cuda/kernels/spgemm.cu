// The order of the kernels in a sparse product.
#include "cuda/kernels/spgemm.cuh"

#include <new>

#include "cuda/kernels/cub.cuh"

namespace pgl::spgemm {
namespace {

struct Plan {
    Job job;
    bool samples_locality;
    Tally tally;
};

double mean_length(const pgl_csr &a) {
    return static_cast<double>(a.nnz) / greater(a.rows, 1);
}

// How many rows a warp takes at once: a little under a size that warps sort.
int group_for(const pgl_call *call, const Job &job, double products) {
    const auto fitting = static_cast<int64_t>(216 / (products + 1));
    const int64_t most =
        job.rows > INT32_MAX / 2 ? 1 : pgl_min(warp_size, INT32_MAX >> job.col_bits);
    return static_cast<int>(
        pgl_max(pgl_min(pgl_min(fitting, job.rows / warps_to_fill(call)), most), 1));
}

// This goes by the mean number of products, and affects the speed alone. It returns whether threads
// should give way to warps if the rows turn out to be scattered.
bool choose_teams(const pgl_call *call, const pgl_spgemm &product, Job &job) {
    const double entries = mean_length(product.a);
    const double products = entries * mean_length(product.b);
    // A long merge is one thread's serial work, which pays only where there are plenty of them.
    if (entries < 3.5 && products < 16) {
        job.merge_ways = 4;
    } else if (entries < 7.5 && products < 56 && job.rows > 8 * warps_to_fill(call)) {
        job.merge_ways = 8;
    }
    // With so few products in a row, threads are quickest wherever in b they read.
    const bool always_merges = job.merge_ways > 0 && products <= 6;
    // Ranking takes time with the square of a row's length, and two launches that few rows cannot
    // make up for.
    job.ranks =
        !always_merges && entries < 16 && products < 32 && job.rows > 96 * warps_to_fill(call);
    job.col_bits = bits_for(job.cols);
    job.group = job.ranks ? 1 : group_for(call, job, products);
    return job.merge_ways > 0 && !always_merges && (job.ranks || job.group > 1);
}

pgl_status new_plan(pgl_call *call, const pgl_spgemm &product, Plan *&plan) {
    const int rows = product.a.rows;
    const int64_t longest_row = product.longest_row > 0 ? product.longest_row : INT64_MAX;
    Job job{Operand(product.a),
            Operand(product.b),
            rows,
            product.b.cols,
            longest_row,
            0,
            false,
            1,
            0,
            {},
            {},
            {}};
    const bool samples_locality = choose_teams(call, product, job);
    const int64_t listed = rows + (job.group > 1 ? pgl_ceil_div(rows, job.group) : 0);
    PGL_TRY(
        scratch(call, rows + static_cast<int64_t>(sizeof(Tally) / sizeof(int64_t)), job.starts));
    PGL_TRY(scratch(call, listed + (int64_t{2} * rows), job.listed));
    job.queued = job.listed + listed;
    void *memory = nullptr;
    PGL_TRY(pgl_host_scratch(call, 1, sizeof(Plan), static_cast<void *>(&memory)));
    plan = new (memory) Plan{job, samples_locality, {}};
    return pgl_cuda_set_bytes(call, job.tally(), 0, sizeof(Tally));
}

} // namespace
} // namespace pgl::spgemm

using namespace pgl;
using namespace pgl::spgemm;

pgl_status pgl_cuda_spgemm_count(pgl_call *call, pgl_spgemm *product) {
    Plan *plan = nullptr;
    PGL_TRY(new_plan(call, *product, plan));
    Job &job = plan->job;
    PGL_TRY(product->a.canonical ? PGL_OK : inspect(call, job.tally()->findings, product->a));
    PGL_TRY(product->b.canonical ? PGL_OK : inspect(call, job.tally()->findings + 1, product->b));
    PGL_TRY(plan->samples_locality ? sample_locality(call, job) : PGL_OK);
    PGL_TRY(count_by_threads(call, job));
    PGL_TRY(count_by_ranks(call, job));
    PGL_TRY(count_by_warps(call, job));
    PGL_TRY(count_by_blocks(call, job));
    PGL_TRY(exclusive_sum(call, job.starts, int64_t{job.rows} + 1));
    PGL_TRY(pgl_cuda_download(call, &plan->tally, job.tally(), sizeof(Tally)));
    job.merge_ways = plan->tally.is_scattered ? 0 : job.merge_ways;
    job.group = job.merge_ways > 0 ? 1 : job.group;
    job.ranks &= job.merge_ways == 0;
    product->a.canonical = plan->tally.findings[0].is_canonical();
    product->b.canonical = plan->tally.findings[1].is_canonical();
    if (plan->tally.long_rows_end > 0) {
        product->long_rows = {job.rows - plan->tally.long_rows_from_end, plan->tally.long_rows_end};
    }
    product->nnz = plan->tally.nnz;
    product->plan = plan;
    return product->a.canonical && product->b.canonical ? PGL_OK : PGL_DECLINED;
}

pgl_status pgl_cuda_spgemm_fill(pgl_call *call, const pgl_spgemm *product, const pgl_csr *c,
                                int64_t first_entry) {
    const Plan &plan = *static_cast<const Plan *>(product->plan);
    PGL_TRY(fill_by_blocks(call, plan.job, plan.tally, *c, first_entry));
    PGL_TRY(fill_by_warps(call, plan.job, plan.tally, *c, first_entry));
    PGL_TRY(fill_by_ranks(call, plan.job, *c, first_entry));
    return fill_by_threads(call, plan.job, *c, first_entry);
}

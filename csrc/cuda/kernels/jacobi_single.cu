#include "cuda/kernels/jacobi_team_kernel.cuh"

pgl_status pgl::jacobi::launch_single_teams(pgl_call *call, const Job &job, const Layout &layout) {
    return pgl_is_complex(job.svd.a.dtype) ? launch_teams<Complex<float>>(call, job, layout)
                                           : launch_teams<float>(call, job, layout);
}

#include "cuda/kernels/jacobi_team_kernel.cuh"

pgl_status pgl::jacobi::launch_double_teams(pgl_call *call, const Job &job, const Layout &layout) {
    return pgl_is_complex(job.svd.a.dtype) ? launch_teams<Complex<double>>(call, job, layout)
                                           : launch_teams<double>(call, job, layout);
}

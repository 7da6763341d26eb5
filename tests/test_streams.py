"""The caller's stream, memory pool and graph capture."""

import numpy as np
import pytest

import pygpulinalg as pgl

from .support import frameworks
from .support.dense import gaussian
from .support.gate import assert_valid
from .support.sparse import PATTERNS, assert_dense_product, ours, random_sparse


def late_array(fw, host):
    """An array whose values arrive on the current stream only after tens of milliseconds."""
    source, late = fw.array(host), fw.array(np.zeros_like(host))
    load = fw.gaussian((4096, 4096), np.float64)
    fw.synchronize()
    for _ in range(10):
        load @ load
    late[...] = source
    return late


@pytest.mark.parametrize("shape", [(100, 4, 4), (5000, 20), (200, 150)], ids=str)
def test_work_goes_on_the_current_stream(gpu_fw, shape):
    host = gaussian(shape)
    with gpu_fw.new_stream():
        result = pgl.svd(late_array(gpu_fw, host), full_matrices=False, check_finite=False)
        assert_valid(host, *map(gpu_fw.host, result))


def test_operands_of_two_frameworks_on_two_streams(cupy_fw):
    if reason := frameworks.why_missing("torch-cuda"):
        pytest.skip(reason)
    torch_fw = frameworks.load("torch-cuda")
    a, x = random_sparse(50, 40, 0.2), gaussian((40, 3))
    with cupy_fw.new_stream(), torch_fw.new_stream():
        result = pgl.matmul(cupy_fw.sparse(a), late_array(torch_fw, x))
        assert cupy_fw.is_array(result)
        assert_dense_product(cupy_fw.host(result), a, x)


def test_scratch_and_results_come_from_cupys_pool(cupy_fw):
    cupy = cupy_fw.xp
    x = cupy_fw.array(gaussian((300, 300)))
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        result = pgl.svd(x)
    assert pool.total_bytes() > pool.used_bytes() >= sum(factor.nbytes for factor in result)
    del result
    assert pool.used_bytes() == 0


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("shape", [(1000, 3, 3), (20, 30, 50), (300, 64, 12), (64, 64)], ids=str)
def test_small_matrices_replay_in_a_graph(gpu_fw, shape, dtype):
    x = gpu_fw.array(gaussian(shape, dtype))
    result, replay = gpu_fw.capture(lambda: pgl.svd(x, check_finite=False))
    host = gaussian(shape, dtype, seed=1)
    x[...] = gpu_fw.array(host)
    replay()
    assert_valid(host, *map(gpu_fw.host, result))


@pytest.mark.parametrize("width", [(), (8,)], ids=str)
@pytest.mark.parametrize("pattern", ["stencil", "long rows"])
def test_planned_sparse_products_replay_in_a_graph(gpu_fw, pattern, width):
    host = PATTERNS[pattern]()
    host.sum_duplicates()  # As our array does; the error bound knows only the sums.
    a = ours(gpu_fw, host)
    operands = [gpu_fw.array(np.zeros((side, *width))) for side in host.shape[::-1]]

    def products():
        return a @ operands[0], a.T @ operands[1]

    products()
    results, replay = gpu_fw.capture(products)
    values = [gaussian(tuple(x.shape)) for x in operands]
    for x, new in zip(operands, values, strict=True):
        x[...] = gpu_fw.array(new)
    a.data *= 2
    replay()
    for result, matrix, x in zip(results, (host, host.T), values, strict=True):
        assert_dense_product(gpu_fw.host(result), 2 * matrix, x)


def test_calls_that_cannot_be_captured_leave_the_capture_intact(gpu_fw):
    small, large = gpu_fw.array(np.diag([1.0, 2.0])), gpu_fw.array(gaussian((600, 600)))
    sparse = gpu_fw.sparse(random_sparse(2, 2, 1))
    unplanned = pgl.csr_array(sparse)

    def body():
        for call in (
            lambda: pgl.svd(small),
            lambda: pgl.svd(large, check_finite=False),
            lambda: pgl.matmul(sparse, small),
            lambda: unplanned @ small,
            lambda: unplanned + unplanned,
            lambda: unplanned @ unplanned,
            lambda: pgl.gram(small),
            lambda: pgl.pinv(small),
            lambda: pgl.polar(large, check_finite=False),
        ):
            with pytest.raises(RuntimeError, match="cannot be captured"):
                call()
        return pgl.svdvals(small, check_finite=False)

    values, replay = gpu_fw.capture(body)
    replay()
    np.testing.assert_array_equal(gpu_fw.host(values), [2, 1])

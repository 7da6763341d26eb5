"""JAX arrays, on the CPU and on a GPU."""

import numpy as np
import pytest

import pygpulinalg as pgl

from .support.dense import gaussian
from .support.gate import assert_valid

jax = pytest.importorskip("jax")


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "gpu" and jax.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    return jax.devices(request.param)[0]


@pytest.mark.parametrize("shape", [(4, 5, 3), (3000, 70)], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_results_are_jax_arrays_on_the_same_device(device, shape, dtype):
    host = gaussian(shape, dtype)
    first = pgl.svd(jax.device_put(host, device) * 2, full_matrices=False)
    second = pgl.svd(jax.device_put(host, device), full_matrices=False)
    assert all(isinstance(f, jax.Array) and f.devices() == {device} for f in first)
    assert_valid(2 * host, *map(np.asarray, first))
    assert_valid(host, *map(np.asarray, second))


@pytest.mark.parametrize("dtype", ["bfloat16", "int32"])
def test_other_types_give_the_default_float(device, dtype):
    x = jax.device_put(np.diag([1, 4, 2]), device).astype(dtype)
    np.testing.assert_array_equal(pgl.svdvals(x), np.float32([4, 2, 1]), strict=True)


def test_sparse_arrays_of_jax_arrays(device):
    host = np.float32([[0, 2, 0], [3, 0, 4]])
    data, row, col = (
        jax.device_put(np.array(x, t), device)
        for x, t in (([4, 2, 3], "f4"), ([1, 0, 1], "i4"), ([2, 1, 0], "i4"))
    )
    a = pgl.csr_array((data, (row, col)))
    product = a.T @ a.sum(1)
    assert isinstance(product, jax.Array)
    np.testing.assert_array_equal(product, host.T @ host.sum(1))
    np.testing.assert_array_equal((a + a).to_scipy().toarray(), 2 * host)


def test_transformations_and_out_are_refused(device):
    x = jax.device_put(np.eye(3, dtype=np.float32), device)
    for transformed in (jax.jit(pgl.svdvals), jax.grad(lambda x: pgl.svdvals(x).sum())):
        with pytest.raises(TypeError, match="tracer"):
            transformed(x)
    with pytest.raises(TypeError, match="cannot be written"):
        pgl.svd(x, out=(x + 0, x[0], x + 0))


def test_ranks_have_the_default_integer_type(device):
    ranks = pgl.matrix_rank(jax.device_put(np.ones((2, 3, 3), np.float32), device))
    np.testing.assert_array_equal(ranks, np.int32([1, 1]), strict=True)

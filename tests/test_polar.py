"""The polar decomposition."""

import numpy as np
import pytest

import pygpulinalg as pgl

from .support.dense import DTYPES, gaussian, hard_matrices
from .support.polar import check_polar


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize(
    "shape", [(1, 1), (2, 2), (3, 3), (4, 4), (4, 2), (5, 9), (140, 133)], ids=str
)
def test_hard_matrices(fw, shape, side, dtype):
    matrices = hard_matrices(*shape, dtype)
    chosen = list(matrices.values())[:: 1 if max(shape) < 100 else 5]
    check_polar(fw, np.stack(chosen), side=side)


def test_a_tall_matrix(fw):
    check_polar(fw, gaussian((20_000, 70), np.float32))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 6, 41])
def test_proper_gives_the_nearest_rotation(fw, n, side, dtype):
    special = [np.eye(n), -np.eye(n), np.eye(n)[::-1], np.zeros((n, n)), np.ones((n, n))]
    host = np.concatenate([gaussian((40, n, n), dtype), np.array(special, dtype)])
    u = check_polar(fw, host, side=side, proper=True)
    np.testing.assert_allclose(np.linalg.det(u), 1, atol=1e-3)
    values = np.linalg.svdvals(host.astype(float))
    values[:, -1] *= np.sign(np.linalg.det(host.astype(float)))
    np.testing.assert_allclose((u * host).sum((1, 2)), values.sum(1), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("n", [3, 7])
def test_one_bad_matrix(fw, n):
    host = gaussian((3, n, n))
    host[1, 0, 0] = np.inf
    with pytest.raises(np.linalg.LinAlgError, match=r"x\[1\] is not finite"):
        pgl.polar(fw.array(host))
    for factor in map(fw.host, pgl.polar(fw.array(host), proper=True, check_finite=False)):
        assert np.isnan(factor[1]).all()
        assert np.isfinite(factor[::2]).all()


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 3), (4, 0)], ids=str)
def test_empty_input(fw, shape):
    u, p = pgl.polar(fw.array(np.ones(shape)))
    assert tuple(u.shape) == shape
    np.testing.assert_array_equal(fw.host(p), np.zeros((*shape[:-2], shape[-1], shape[-1])))


def test_small_matrices_replay_in_a_graph(gpu_fw):
    x = gpu_fw.array(gaussian((100, 3, 3)))
    result, replay = gpu_fw.capture(lambda: pgl.polar(x, check_finite=False))
    host = gaussian((100, 3, 3), seed=1)
    x[...] = gpu_fw.array(host)
    replay()
    np.testing.assert_allclose(gpu_fw.host(result.U) @ gpu_fw.host(result.P), host, atol=1e-13)


def test_bad_arguments(fw):
    with pytest.raises(ValueError, match="side is 'up'"):
        pgl.polar(fw.array(np.eye(2)), side="up")
    with pytest.raises(ValueError, match="needs real, square"):
        pgl.polar(fw.array(np.ones((3, 2))), proper=True)
    with pytest.raises(TypeError, match="needs real, square"):
        pgl.polar(fw.array(np.eye(2, dtype=complex)), proper=True)

"""Bugs that other libraries' dense SVDs have had."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from ..support.dense import DTYPES, gaussian, hard_matrices, with_values
from ..support.gate import (
    assert_within_gate,
    check_svd,
    gate,
    orthogonality_error,
    residual_error,
    widen,
)


def test_jax_9793_a_very_long_column(fw):
    """https://github.com/jax-ml/jax/issues/9793"""
    x = fw.gaussian((100_000_000 if fw.on_gpu else 3_000_000, 1), np.float32)
    with traced() as trace:
        u, s, vh = pgl.svd(x, full_matrices=False)
    assert_within_gate(x, u, s, vh)
    assert float(s[0]) == pytest.approx(float((widen(x) ** 2).sum()) ** 0.5, rel=2e-7)
    assert trace.peak_bytes <= x.nbytes


@pytest.mark.large
def test_galore_7_a_full_factor_of_more_than_two_billion_entries(gpu_fw):
    """https://github.com/jiaweizzhao/GaLore/issues/7"""
    n = 50_000
    x = gpu_fw.gaussian((1024, n), np.float32)
    u, s, vh = pgl.svd(x)
    assert tuple(vh.shape) == (n, n)
    assert residual_error(x, u, s, vh) <= gate(1024, np.float32)
    assert orthogonality_error(u) <= gate(1024, np.float32)
    # For Gaussian p, the mean square of (VᴴV − I) p estimates that of VᴴV − I, without forming it.
    probes = gpu_fw.gaussian((n, 32), np.float64, seed=1)
    blocks = (widen(vh[first : first + 5000]) for first in range(0, n, 5000))
    misfit = sum(block.T @ (block @ probes) for block in blocks) - probes
    assert float((misfit**2).mean()) ** 0.5 <= gate(n, np.float32) / 2


@pytest.mark.large
def test_cupy_7611_a_very_large_square_matrix(gpu_fw):
    """https://github.com/cupy/cupy/issues/7611"""
    x = gpu_fw.gaussian((19_000, 19_000), np.float32)
    assert_within_gate(x, *pgl.svd(x))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pytorch_120912_the_covariance_of_few_samples(fw, dtype):
    """https://github.com/pytorch/pytorch/issues/120912"""
    check_svd(fw, np.cov(gaussian((300, 20))).astype(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [30, 300])
def test_pytorch_28293_an_orthogonal_matrix(fw, n, dtype):
    """https://github.com/pytorch/pytorch/issues/28293"""
    check_svd(fw, np.linalg.qr(gaussian((n, n))).Q.astype(dtype))


@pytest.mark.parametrize("shape", [(3, 3), (16, 4)], ids=str)
def test_pytorch_136085_zeros(fw, shape):
    """https://github.com/pytorch/pytorch/issues/136085"""
    _, s, _ = check_svd(fw, np.zeros(shape, np.float32), full_matrices=True)
    assert not s.any()


def test_itensors_1753_rank_one_with_exact_zeros(fw):
    """https://github.com/ITensor/ITensors.jl/issues/1753"""
    left, right = gaussian(26) * (np.arange(26) % 3 == 0), gaussian(13) * (np.arange(13) % 2)
    check_svd(fw, np.outer(left, right))


def test_pytorch_43567_nan_and_infinity(fw):
    """https://github.com/pytorch/pytorch/issues/43567"""
    with_nan, with_infinity = gaussian((8, 8), np.float32), np.ones((3, 3))
    with_nan[2, 5], with_infinity[1, 1] = np.nan, np.inf
    for host in (np.array([[np.nan, 1]]), with_nan, with_infinity):
        for function in (pgl.svd, pgl.svdvals):
            with pytest.raises(np.linalg.LinAlgError, match="x is not finite"):
                function(fw.array(host))


def test_pytorch_51109_the_full_svd_of_no_rows(fw):
    """https://github.com/pytorch/pytorch/issues/51109"""
    np.testing.assert_array_equal(fw.host(pgl.svd(fw.array(np.zeros((0, 7)))).Vh), np.eye(7))


@pytest.mark.parametrize("shape", [(5, 3), (3, 5), (1200, 9), (80, 100)], ids=str)
def test_cupy_842_the_input_is_unchanged(fw, shape):
    """https://github.com/cupy/cupy/issues/842"""
    for host in hard_matrices(*shape, np.float64).values():
        x = fw.array(host)
        pgl.svd(x, full_matrices=False)
        pgl.svdvals(x)
        np.testing.assert_array_equal(fw.host(x), host)


def test_cupy_2045_two_threads(fw):
    """https://github.com/cupy/cupy/issues/2045"""
    x = fw.array(gaussian((500, 100), np.float32))
    expected = [fw.host(factor) for factor in pgl.svd(x, full_matrices=False)]

    def count_equal_results(_):
        results = (map(fw.host, pgl.svd(x, full_matrices=False)) for _ in range(100))
        return sum(all(map(np.array_equal, result, expected)) for result in results)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(count_equal_results, range(2))) == [100, 100]


def test_mjlab_732_many_small_matrices(fw):
    """https://github.com/mujocolab/mjlab/issues/732"""
    x = fw.gaussian((40_000, 3, 3), np.float32)
    assert_within_gate(x, *pgl.svd(x))


def test_cupy_7261_millions_of_small_complex_matrices(fw):
    """https://github.com/cupy/cupy/issues/7261"""
    shape = (2_100_000 if fw.on_gpu else 21_000, 4, 4)
    x = fw.gaussian(shape, np.float32) + 1j * fw.gaussian(shape, np.float32, seed=1)
    assert_within_gate(x, *pgl.svd(x))


def test_warp_281_nearly_the_identity(fw):
    """https://github.com/NVIDIA/warp/issues/281"""
    check_svd(fw, np.eye(3) + 1e-4 * gaussian((2000, 3, 3)))


@pytest.mark.parametrize("shape", [(6, 4), (1100, 7), (70, 80)], ids=str)
@pytest.mark.parametrize(
    "view",
    [lambda x: x.conj(), lambda x: x.mH, lambda x: x.conj().imag],
    ids=["conj", "mH", "imag"],
)
def test_pytorch_lazy_conjugation_and_negation(torch_fw, view, shape):
    """PyTorch's __cuda_array_interface__ drops both bits."""
    x = view(torch_fw.array(gaussian(shape, np.complex64)))
    check_svd(torch_fw, torch_fw.host(x), x=x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_lapack_matrix_types(fw, dtype):
    """The types of LAPACK's SVD tests. test_svd_accuracy.py has them at many more shapes."""
    matrices = hard_matrices(210, 200, dtype)
    spectra = ["even", "geometric", "one large"]
    scaled = [f"{scale} {name}" for scale in ("huge", "tiny") for name in spectra]
    for name in ["zero", "identity", *spectra, *scaled]:
        check_svd(fw, matrices[name])


@pytest.mark.parametrize(
    "values",
    [
        [1, 1e-5, *np.linspace(1.4e-11, 7e-12, 398)],
        [1, *(1 / 15.9 + 1e-10 * np.linspace(1, -1, 399))],
    ],
    ids=["far below", "just below"],
)
def test_clusters_that_defeat_a_simple_repair(fw, values):
    """A cut that looks only at the singular values misses the gate on these."""
    check_svd(fw, with_values(500, 400, values))


def test_tensorflow_58523_the_pseudo_inverse_of_nan_is_never_zero(fw):
    """https://github.com/tensorflow/tensorflow/issues/58523"""
    host = gaussian((3, 4, 4))
    host[2] = np.nan
    with pytest.raises(np.linalg.LinAlgError, match=r"x\[2\] is not finite"):
        pgl.pinv(fw.array(host))

"""Bugs that other libraries' partial SVDs have had."""

import numpy as np
import pytest
import scipy.sparse

from pygpulinalg._testing import traced

from ..support.dense import gaussian
from ..support.svds import check_svds


@pytest.fixture(params=["lanczos", "top_of_gram"], autouse=True)
def _without_one_method(request):
    with traced(disable=[request.param]):
        yield


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cupy_8009_five_ones_on_the_diagonal(fw, dtype):
    """https://github.com/cupy/cupy/issues/8009"""
    host = scipy.sparse.csr_array((np.ones(5, dtype), (range(5), range(5))), (100, 1000))
    np.testing.assert_allclose(fw.host(check_svds(fw, host, 6).S), [1, 1, 1, 1, 1, 0], atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cupy_7157_a_binary_matrix(fw, dtype):
    """https://github.com/cupy/cupy/issues/7157"""
    ones = np.random.default_rng(0).random((1000, 1000)) < 0.1
    check_svds(fw, scipy.sparse.csr_array(ones.astype(dtype)), 40)


def test_cupy_5000_k_above_the_rank(fw):
    """https://github.com/cupy/cupy/issues/5000"""
    host = gaussian((10, 4)) @ gaussian((4, 10), seed=1)
    check_svds(fw, host, 5)
    check_svds(fw, scipy.sparse.csr_array(host), 5)

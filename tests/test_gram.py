"""The dense aᴴa."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from .support.dense import DTYPES, gaussian
from .support.sparse import ours, random_sparse
from .support.strategies import operands


def assert_gram(found, a, center):
    """Each entry is right relative to the norms of its two columns, after any centring."""
    assert found.dtype == a.dtype
    wide = a.astype(np.clongdouble)
    wide = wide - wide.mean(0) if center and len(a) else wide
    norms = np.sqrt((abs(wide) ** 2).sum(0))
    eps = 2 * np.finfo(a.dtype).eps + 100 * np.finfo(float).eps
    assert found.shape == (a.shape[1],) * 2
    assert (abs(found - wide.conj().T @ wide) <= eps * np.outer(norms, norms)).all()


@given(data=st.data(), shape=st.tuples(*[st.integers(0, 40)] * 2), center=st.booleans())
def test_any_matrix(fw, data, shape, center):
    a = data.draw(operands(*shape))
    for placed in (fw.sparse(a), ours(fw, a).tocoo(), fw.array(a.toarray())):
        result = pgl.gram(placed, center=center)
        assert fw.is_array(result)
        assert_gram(fw.host(result), a.toarray(), center)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("sparse", [False, True])
def test_large_means_cost_no_accuracy(fw, sparse, dtype):
    a = random_sparse(3000, 12, 0.1, dtype).toarray()
    a[:, [2, 7]] = gaussian((3000, 2), dtype) + 1e6
    a[5:, 9] = 3e4
    placed = fw.sparse(scipy.sparse.csr_array(a)) if sparse else fw.array(a)
    assert_gram(fw.host(pgl.gram(placed, center=True)), a, True)


@pytest.mark.parametrize("center", [False, True])
def test_long_sums_are_formed_in_double_precision(fw, center):
    a = np.float32(np.arange(200_000)[:, None] % [2, 3] * 0.1)
    for placed in (fw.array(a), fw.sparse(scipy.sparse.csr_array(a))):
        assert_gram(fw.host(pgl.gram(placed, center=center)), a, center)


@pytest.mark.parametrize("center", [False, True])
def test_views_and_panels(fw, center):
    a = gaussian((70, 2001), np.complex64)
    with pgl.workspace_limit(2**20), traced() as trace:
        result = pgl.gram(fw.array(a).T.conj()[::2], center=center)
    assert "row_panels" in trace.steps
    assert_gram(fw.host(result), a.T.conj()[::2], center)


def test_a_sparse_matrix_in_panels(fw):
    a = random_sparse(50, 300, 0.1)
    with pgl.workspace_limit(300_000), traced() as trace:
        result = pgl.gram(fw.sparse(a), center=True)
    assert "row_panels" in trace.steps
    assert_gram(fw.host(result), a.toarray(), True)


def test_integers_give_double_precision(fw):
    result = fw.host(pgl.gram(fw.array(np.int16([[1, 2], [3, 4]]))))
    np.testing.assert_array_equal(result, np.array([[10.0, 14], [14, 20]]), strict=True)


@pytest.mark.parametrize("shape", [(3,), (2, 3, 3)], ids=str)
def test_only_matrices_are_taken(fw, shape):
    with pytest.raises(ValueError, match="must be one matrix"):
        pgl.gram(fw.array(np.ones(shape)))

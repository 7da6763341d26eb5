"""Sparse products that keep only the largest entries of each row."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from .support.sparse import PRODUCTS, assert_pruned, ours, random_sparse
from .support.strategies import operands


def check(fw, a, b, top_k=None, threshold=None):
    full = fw.scipy(pgl.matmul(fw.sparse(a), fw.sparse(b))).tocsr()
    with traced() as trace:
        result = pgl.matmul(fw.sparse(a), fw.sparse(b), top_k=top_k, threshold=threshold)
    assert_pruned(fw.scipy(result), full, top_k, threshold)
    return trace


@given(
    data=st.data(),
    sides=st.tuples(*[st.integers(0, 40)] * 3),
    top_k=st.sampled_from([0, 1, 3, 39, 2**40]),
    threshold=st.sampled_from([None, -1, 0, 0.7, np.inf]),
)
def test_any_operands(fw, data, sides, top_k, threshold):
    m, k, n = sides
    check(fw, data.draw(operands(m, k)), data.draw(operands(k, n)), top_k, threshold)


@pytest.mark.parametrize(("top_k", "threshold"), [(10, None), (700, None), (None, 2), (40, 3)])
def test_long_rows(fw, top_k, threshold):
    check(fw, *PRODUCTS["bitmap"](), top_k, threshold)


@pytest.mark.parametrize("top_k", [1, 5, 300])
@pytest.mark.parametrize(
    "row",
    [
        np.ones(2000),
        np.arange(1, 2000),
        np.arange(2000) % 3 - 1.0,
        np.tile([5, 3 + 4j, -5j, 1], 500),
    ],
    ids=["equal", "rising", "ties and zeros", "complex ties"],
)
def test_ties_go_to_the_lower_column(fw, row, top_k):
    b = scipy.sparse.csr_array((row + 0.0, np.arange(len(row)), [0, len(row)]))
    check(fw, scipy.sparse.csr_array([[1.0], [-2.0]]), b, top_k)


def test_nan_is_never_dropped_in_silence(fw):
    b = scipy.sparse.csr_array([[1, np.inf, 5, np.nan, 0.1]])
    kept = pgl.matmul(
        fw.sparse(scipy.sparse.csr_array([[1.0]])), fw.sparse(b), top_k=1, threshold=9
    )
    np.testing.assert_array_equal(fw.scipy(kept).indices, [3])


@pytest.mark.parametrize(("top_k", "threshold"), [(3, None), (None, 0.5)])
def test_the_full_product_is_never_stored(fw, top_k, threshold):
    a = random_sparse(500, 40, 0.2)
    with pgl.workspace_limit(300_000):
        trace = check(fw, a, a.T.tocsr(), top_k, threshold)
    assert "row_panels" in trace.steps
    assert ("second_pass" in trace.steps) == (top_k is None)


def test_our_arrays_give_a_csr_array(fw):
    a = random_sparse(30, 20, 0.3)
    result = pgl.matmul(ours(fw, a.tocsc()), ours(fw, a).T, top_k=2)
    assert type(result) is pgl.csr_array
    assert_pruned(result.to_scipy(), (ours(fw, a) @ ours(fw, a).T).to_scipy(), 2, None)


def test_bad_arguments(fw):
    a = fw.sparse(random_sparse(3, 3, 1))
    with pytest.raises(ValueError, match="top_k is -1"):
        pgl.matmul(a, a, top_k=-1)
    with pytest.raises(ValueError, match="threshold is nan"):
        pgl.matmul(a, a, threshold=np.nan)
    with pytest.raises(TypeError, match="integer"):
        pgl.matmul(a, a, top_k=1.5)
    with pytest.raises(TypeError, match="b is dense"):
        pgl.matmul(a, fw.array(np.ones((3, 3))), top_k=1)


@pytest.mark.large
def test_the_nearest_neighbours_of_a_million_documents(gpu_fw):
    """The full product has over 10**10 entries."""
    rows, words, per_row = 1_000_000, 100_000, 30
    rng = np.random.default_rng(0)
    indices = (words * rng.random(rows * per_row, np.float32) ** 1.5).astype(np.int32)
    arrays = rng.random(len(indices), np.float32), indices, np.arange(rows + 1) * per_row
    a = pgl.csr_array(tuple(map(gpu_fw.array, arrays)), (rows, words + 1))
    b = a.T.tocsr()
    with traced() as trace:
        nearest = pgl.matmul(a, b, top_k=10)
    assert nearest.nnz == 10 * rows
    assert trace.peak_bytes < 2 * 2**30
    for first in (0, 456_789, rows - 200):
        full = (a[first : first + 200] @ b).to_scipy()
        assert full.nnz > 200 * 10_000
        assert_pruned(nearest[first : first + 200].to_scipy(), full, 10, None)

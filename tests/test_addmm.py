"""beta * c + alpha * (a @ b)."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from .support.dense import gaussian
from .support.sparse import is_canonical, ours, random_sparse
from .support.strategies import operands

FACTORS = st.sampled_from([1, 0, -2.5, 0.5 - 2j])


def assert_close(found, c, a, b, alpha, beta):
    assert found.dtype == np.result_type(c, a, b, alpha, beta)
    c, a, b = (x.astype(complex) for x in (c, a, b))
    expected = beta * c + alpha * (a @ b)
    scale = abs(beta * c) + abs(alpha) * (abs(a) @ abs(b))
    assert found.shape == expected.shape
    assert (abs(found - expected) <= 50 * np.finfo(found.dtype).eps * scale).all()


@given(data=st.data(), sides=st.tuples(*[st.integers(0, 30)] * 3), alpha=FACTORS, beta=FACTORS)
def test_sparse_results(fw, data, sides, alpha, beta):
    m, k, n = sides
    c, a, b = (data.draw(operands(*shape)) for shape in ((m, n), (m, k), (k, n)))
    result = fw.scipy(pgl.addmm(*map(fw.sparse, (c, a, b)), alpha=alpha, beta=beta))
    assert result.format == c.format
    assert is_canonical(result.indices, result.indptr)
    c, a, b = c.toarray(), a.toarray(), b.toarray()
    assert result.nnz == np.count_nonzero(((a != 0) @ (b != 0)) | ((c != 0) & (beta != 0)))
    assert_close(result.toarray(), c, a, b, alpha, beta)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize(
    "kinds", list(itertools.product(["dense", "foreign", "ours"], repeat=3)), ids="-".join
)
def test_every_mix_of_operands(fw, kinds, dtype):
    hosts = [
        random_sparse(*shape, 0.3, dtype, seed).asformat(form)
        for seed, (shape, form) in enumerate([((9, 11), "coo"), ((9, 7), "csc"), ((7, 11), "csr")])
    ]
    place = {
        "dense": lambda x: fw.array(x.toarray()),
        "foreign": fw.sparse,
        "ours": lambda x: ours(fw, x),
    }
    placed = [place[kind](host) for kind, host in zip(kinds, hosts, strict=True)]
    result = pgl.addmm(*placed, alpha=3, beta=-0.5)
    if "dense" in kinds:
        assert fw.is_array(result)
        found = fw.host(result)
    else:
        assert isinstance(result, pgl.csr_array) == (kinds[0] == "ours")
        found = pgl.csr_array(result).to_scipy().toarray()
    assert_close(found, *(host.toarray() for host in hosts), 3, -0.5)


@pytest.mark.parametrize("beta", [1, 2j])
@pytest.mark.parametrize(
    ("c_shape", "b_shape"),
    [((), (5, 4)), ((4,), (5, 4)), ((6, 1), (5, 4)), ((6, 4), (5, 4)), ((6,), (5,)), ((), (5,))],
    ids=str,
)
def test_a_dense_c_broadcasts_and_stays_as_it_is(fw, c_shape, b_shape, beta):
    a, b, c = random_sparse(6, 5, 0.5), gaussian(b_shape), np.array(gaussian(c_shape))
    placed = fw.array(c)
    result = pgl.addmm(placed, fw.sparse(a), fw.array(b), beta=beta)
    assert_close(fw.host(result), c, a.toarray(), b, 1, beta)
    np.testing.assert_array_equal(fw.host(placed), c)


def test_the_product_is_not_stored_on_the_way(fw):
    a, c = random_sparse(1500, 20, 0.3), scipy.sparse.eye_array(1500, format="csr")
    with traced() as trace:
        result = fw.scipy(pgl.addmm(fw.sparse(c), fw.sparse(a), fw.sparse(a.T), beta=4))
    assert trace.peak_bytes < result.data.nbytes / 8
    assert_close(result.toarray(), c.toarray(), a.toarray(), a.T.toarray(), 1, 4)


def test_bad_arguments(fw):
    a = fw.sparse(random_sparse(3, 3, 1))
    with pytest.raises(ValueError, match=r"c has shape \(3, 1\), but a @ b has shape \(3, 3\)"):
        pgl.addmm(fw.sparse(random_sparse(3, 1, 1)), a, a)
    with pytest.raises(ValueError, match=r"c has shape \(2, 3, 3\)"):
        pgl.addmm(fw.array(np.ones((2, 3, 3))), a, a)
    with pytest.raises(TypeError, match="alpha is a str"):
        pgl.addmm(a, a, a, alpha="2")
    bad = fw.compressed(
        "csr", (3, 3), *map(fw.array, (np.ones(1), np.int32([3]), np.int32([0, 1, 1, 1])))
    )
    with pytest.raises(ValueError, match=r"c\.indices\[0\] is 3"):
        pgl.addmm(bad, a, a)

"""The product of two sparse matrices, and each step of its ladder."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from .support.dense import DTYPES
from .support.sparse import check_sparse_product, random_sparse, scrambled, stencil, with_index_type

ALGORITHMS = ["alg1", "alg2", "alg3"]


@st.composite
def operands(draw, m, n):
    density = draw(st.sampled_from([0, 0.02, 0.2, 1]))
    matrix = random_sparse(m, n, density, draw(st.sampled_from(DTYPES)), draw(st.integers(0, 99)))
    matrix = matrix.asformat(draw(st.sampled_from(["csr", "csc"])))
    matrix = scrambled(matrix) if draw(st.booleans()) else matrix
    return with_index_type(matrix, draw(st.sampled_from([np.int32, np.int64])))


@given(data=st.data(), sides=st.tuples(*[st.integers(0, 40)] * 3))
def test_any_formats_types_and_order(fw, data, sides):
    m, k, n = sides
    a, b = data.draw(operands(m, k)), data.draw(operands(k, n))
    assert check_sparse_product(fw, a, b).dtype == np.result_type(a.dtype, b.dtype)


def test_entries_that_cancel_stay_stored(fw):
    a = scipy.sparse.csr_array([[1.0, 1.0], [0.0, 2.0]])
    b = scipy.sparse.csr_array([[3.0, 0.0], [-3.0, 1.0]])
    np.testing.assert_array_equal(check_sparse_product(fw, a, b).data, [0, 1, -6, 2])


def test_the_operands_are_not_sorted_in_place(fw):
    host = scrambled(random_sparse(20, 20, 0.3))
    a = fw.sparse(host)
    pgl.matmul(a, a)
    np.testing.assert_array_equal(fw.scipy(a).indices, host.indices)
    np.testing.assert_array_equal(fw.scipy(a).data, host.data)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csc_matrix])
def test_the_result_has_the_class_of_the_left_operand(kind):
    a = random_sparse(5, 5, 0.5)
    assert type(pgl.matmul(kind(a), a)) is kind


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("failing", range(3))
def test_each_algorithm_takes_over_from_the_one_before(fw, failing, dtype):
    a = random_sparse(300, 200, 0.05, dtype)
    with traced(disable=ALGORITHMS[:failing]) as trace:
        first = check_sparse_product(fw, a, a.T)
        again = check_sparse_product(fw, a, a.T)
    assert trace.steps == {"reorder", ALGORITHMS[failing]}
    np.testing.assert_array_equal(first.data, again.data)


def test_more_products_than_can_be_indexed_go_straight_to_alg3(fw):
    a = random_sparse(30, 200, 0.5)
    with traced(index_limit=5000) as trace:
        check_sparse_product(fw, a, a.T.tocsr())
    assert trace.steps == {"alg3"}


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("limit", [300, 8000], ids=["operands too long", "result too long"])
def test_panels_at_the_index_limit(fw, limit, index_type):
    a = random_sparse(120, 120, 0.1).toarray()
    a[:20], a[50:70], a[100:] = 0, 0, 0
    a[30] = 1
    a = with_index_type(scipy.sparse.csr_array(a), index_type)
    b = random_sparse(120, 400, 0.1)
    with traced(index_limit=limit) as trace:
        check_sparse_product(fw, a, b)
    assert "row_panels" in trace.steps


def test_indices_widen_when_the_result_needs_it(torch_fw):
    a = torch_fw.sparse(random_sparse(60, 60, 0.2))
    assert pgl.matmul(a, a).col_indices().dtype == torch_fw.xp.int32
    with traced(index_limit=1000):
        assert pgl.matmul(a, a).col_indices().dtype == torch_fw.xp.int64


def test_panels_under_a_workspace_limit(fw):
    a = stencil(16) if fw.on_gpu else random_sparse(40_000, 30, 0.1)
    b = a if fw.on_gpu else random_sparse(30, 30, 0.2)
    limit = 4_000_000 if fw.on_gpu else 450_000
    with pgl.workspace_limit(limit), traced() as trace:
        check_sparse_product(fw, a, b)
    assert "row_panels" in trace.steps
    assert trace.peak_bytes <= limit


def test_memory_error_once_single_rows_fail(fw):
    a = random_sparse(20, 20, 0.3)
    with traced(disable=ALGORITHMS), pytest.raises(MemoryError):
        pgl.matmul(fw.sparse(a), fw.sparse(a))
    check_sparse_product(fw, a, a)

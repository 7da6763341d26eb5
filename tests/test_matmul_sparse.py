"""The product of two sparse matrices."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from .support.dense import DTYPES
from .support.sparse import (
    PRODUCTS,
    banded,
    check_sparse_product,
    outer_factors,
    prolongation,
    random_sparse,
    scrambled,
    stencil,
    sums_in_order,
    with_index_type,
    with_row_lengths,
    with_values,
)
from .support.strategies import operands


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
@pytest.mark.parametrize("case", PRODUCTS)
def test_each_kind_of_row(fw, case, dtype):
    a, b = (with_values(factor, dtype) for factor in PRODUCTS[case]())
    with traced(disable=["few_rows"]):
        check_sparse_product(fw, a, b)


@pytest.mark.parametrize("case", PRODUCTS)
def test_sums_follow_the_order_of_a_whatever_the_route(fw, case):
    a, b = PRODUCTS[case]()
    expected = sums_in_order(a, b)
    for disable in ([], ["spill"], ["few_rows"], ["all_rows"]):
        with traced(disable=disable) as trace:
            result = fw.scipy(pgl.matmul(fw.sparse(a), fw.sparse(b)))
        np.testing.assert_array_equal(result.data, expected)
        spills = fw.on_gpu and case == "lengthy rows" and disable != ["spill"]
        assert ("spill" in trace.steps) == spills


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("disable", [["whole_rows"], ["whole_rows", "all_rows"]], ids=str)
def test_long_rows_in_parts(fw, disable, dtype):
    a, b = (with_values(factor, dtype) for factor in PRODUCTS["lengthy rows"]())
    with traced(disable=disable) as trace:
        check_sparse_product(fw, with_index_type(a, np.int64), b)
    assert "cut_rows" in trace.steps


@pytest.mark.parametrize("disable", [[], ["cut_rows"]], ids=str)
def test_a_row_with_most_of_the_work_is_cut(gpu_fw, disable):
    a, b = (
        with_row_lengths([3] * 500 + [20_000, 0, 9, 12_000, 5, 5], 50_000),
        with_row_lengths([4] * 50_000, 9000),
    )
    with traced(disable=disable) as trace:
        check_sparse_product(gpu_fw, a, b)
    assert ("cut_rows" in trace.steps) == (not disable)


@pytest.mark.parametrize("per_row", [2, 5, 12])
def test_many_short_rows(fw, per_row):
    a = with_row_lengths(np.random.default_rng(0).poisson(per_row, 20_000), 20_000)
    check_sparse_product(fw, a, a)
    check_sparse_product(fw, *[banded(20_000, per_row)] * 2)


def test_a_multigrid_coarsening(fw):
    a = stencil(12)
    p = prolongation(a, 12)
    check_sparse_product(fw, p.T.tocsr(), check_sparse_product(fw, a, p))


@pytest.mark.parametrize("width", [2**27, 2**29, 2**30, 2**31 - 1])
def test_short_rows_of_a_wide_matrix(fw, width):
    a, narrow = PRODUCTS["ranks, with repeats"]()
    shift = width - narrow.shape[1]
    parts = narrow.data, (narrow.indices + shift).astype(np.int32), narrow.indptr
    b = fw.compressed("csr", (narrow.shape[0], width), *map(fw.array, parts))
    with traced(disable=["few_rows"]):
        _, data, indices, _ = fw.parts(pgl.matmul(fw.sparse(a), b))
    expected = check_sparse_product(fw, a, narrow)
    np.testing.assert_array_equal(fw.host(data), expected.data)
    np.testing.assert_array_equal(fw.host(indices), expected.indices + shift)


def test_the_widest_matrix(fw):
    a, narrow = PRODUCTS["wide"]()
    a = with_row_lengths([2, 6, 20, 200], a.shape[1])

    def widened(matrix):
        indices = np.where(matrix.indices == narrow.indices.max(), 2**31 - 2, matrix.indices * 429)
        return matrix.data, indices.astype(np.int32), matrix.indptr

    b = fw.compressed("csr", (narrow.shape[0], 2**31 - 1), *map(fw.array, widened(narrow)))
    with traced() as trace:
        _, *found = fw.parts(pgl.matmul(fw.sparse(a), b))
    assert trace.peak_bytes < 4 * 2**20
    for array, expected in zip(found, widened(check_sparse_product(fw, a, narrow)), strict=True):
        np.testing.assert_array_equal(fw.host(array), expected)


def test_long_sums_keep_single_precision(fw):
    column = scipy.sparse.csr_array(np.full((300_000, 1), 0.1, np.float32))
    total = fw.scipy(pgl.matmul(fw.sparse(column.T.tocsr()), fw.sparse(column))).data
    assert total == pytest.approx([300_000 * float(np.float32(0.1)) ** 2], rel=1e-7)


@pytest.mark.parametrize("case", ["threads", "stencil", "bitmap"])
def test_infinity_spoils_only_its_own_entries(fw, case):
    a, b = PRODUCTS[case]()
    a.data[0] = b.data[-1] = np.inf
    result = fw.scipy(pgl.matmul(fw.sparse(a), fw.sparse(b)))
    np.testing.assert_array_equal(result.data, sums_in_order(a, b))


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("limit", [300, 8000], ids=["operands too long", "result too long"])
def test_at_the_index_limit(fw, limit, index_type):
    a = with_index_type(random_sparse(120, 120, 0.1), index_type)
    with traced(index_limit=limit):
        check_sparse_product(fw, a, random_sparse(120, 400, 0.1).tocsc())


def test_indices_widen_when_the_result_needs_it(torch_fw):
    a = torch_fw.sparse(random_sparse(60, 60, 0.2))
    assert pgl.matmul(a, a).col_indices().dtype == torch_fw.xp.int32
    with traced(index_limit=1000):
        assert pgl.matmul(a, a).col_indices().dtype == torch_fw.xp.int64


def test_scratch_does_not_grow_with_the_products(fw):
    a = random_sparse(600, 600, 0.5)
    with traced() as trace:
        check_sparse_product(fw, a, a)
    assert trace.peak_bytes <= 2**18


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_the_same_bits_under_a_workspace_limit(fw, form):
    a, b = random_sparse(20_000, 30, 0.15), random_sparse(30, 700, 0.2)
    a, b = (a, b) if form == "csr" else (b.T, a.T)
    whole = check_sparse_product(fw, a, b)
    with pgl.workspace_limit(60_000), traced() as trace:
        limited = check_sparse_product(fw, a, b)
    assert ("row_panels" in trace.steps) == fw.on_gpu  # The host needs nothing for each row.
    assert trace.peak_bytes <= 60_000
    np.testing.assert_array_equal(limited.data, whole.data)


def test_memory_error_once_single_rows_fail(fw):
    a = random_sparse(20, 20, 0.3)
    with pgl.workspace_limit(300), pytest.raises(MemoryError, match="workspace limit"):
        pgl.matmul(fw.sparse(a), fw.sparse(a))
    check_sparse_product(fw, a, a)


def test_a_result_that_cannot_fit_is_refused_with_its_size(gpu_fw):
    with pytest.raises(MemoryError, match="has 40000000000 entries and needs 480 GB"):
        pgl.matmul(*outer_factors(gpu_fw, 200_000, 200_000))
    check_sparse_product(gpu_fw, stencil(3), stencil(3))

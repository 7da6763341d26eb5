"""Products of a sparse matrix with a vector or a dense matrix."""

import numpy as np
import pytest
import scipy.sparse

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from .support.dense import DTYPES, gaussian
from .support.sparse import (
    PATTERNS,
    assert_dense_product,
    check_dense_product,
    gradient,
    ours,
    random_sparse,
    scrambled,
    with_index_type,
    with_row_lengths,
    with_values,
)

both_formats = pytest.mark.parametrize("layout", ["csr", "csc"])


@both_formats
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_every_width(fw, layout, dtype, index_type):
    a = with_index_type(random_sparse(70, 45, 0.1, dtype).asformat(layout), index_type)
    for width in [(), (1,), (2,), (3,), (7,), (8,), (15,), (33,), (45,), (200,)]:
        assert check_dense_product(fw, a, gaussian((45, *width), dtype)).dtype == dtype


@pytest.mark.large
def test_rows_of_more_than_two_to_the_32_bytes(gpu_fw):
    width = 2**29 + 3
    x = gpu_fw.broadcast(np.array([[1.0], [10.0]]), (2, width)) + 0
    x[:, -1] *= 2
    y = ours(gpu_fw, scipy.sparse.csr_array([[1.0, 2.0], [0.0, 3.0]])) @ x
    for row, expected in zip(y, (21, 30), strict=True):
        assert float(row[:-1].min()) == float(row[:-1].max()) == float(row[-1]) / 2 == expected


@both_formats
@pytest.mark.parametrize("shape", [(70,), (1, 70), (9, 70)], ids=str)
def test_dense_on_the_left(fw, layout, shape):
    a = random_sparse(70, 45, 0.1, np.complex128).asformat(layout)
    x = gaussian(shape, np.complex128)
    assert_dense_product(fw.host(pgl.matmul(fw.array(x), fw.sparse(a))), x, a)


@both_formats
@pytest.mark.parametrize("width", [(), (4,), (150,)], ids=str)
def test_rows_of_very_different_lengths(fw, layout, width):
    lengths = np.array([0, 3000, 1, 127, 128, 129, 0, 0, 256, 1000, 2, 0])
    a = scipy.sparse.csr_array(gaussian((12, 3000)) * (np.arange(3000) < lengths[:, None]))
    check_dense_product(fw, a.asformat(layout), gaussian((3000, *width)))


@both_formats
@pytest.mark.parametrize("width", [(), (5,)], ids=str)
def test_unsorted_and_duplicate_entries(fw, layout, width):
    a = scrambled(random_sparse(40, 30, 0.7).asformat(layout))
    check_dense_product(fw, a, gaussian((30, *width)))


@both_formats
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[:, 1],
        lambda x: x[:, 1:4],
        lambda x: x[:, ::2],
        lambda x: x[:9].T,
        lambda x: x[1],
    ],
    ids=["column", "columns", "stepped", "column-major", "misaligned"],
)
def test_views_of_the_dense_operand(fw, layout, view):
    a = random_sparse(20, 31, 0.3, np.float32).asformat(layout)
    host = gaussian((31, 31), np.float32)
    assert_dense_product(fw.host(pgl.matmul(fw.sparse(a), view(fw.array(host)))), a, view(host))


@pytest.mark.parametrize("step", [1, 2])
def test_misaligned_and_strided_sparse_arrays(fw, step):
    a = random_sparse(30, 30, 0.2, np.float32)
    arrays = (np.repeat(np.insert(p, 0, 0), step) for p in (a.data, a.indices, a.indptr))
    matrix = fw.compressed("csr", a.shape, *(fw.array(array)[step::step] for array in arrays))
    x = gaussian(30, np.float32)
    np.testing.assert_array_equal(
        fw.host(pgl.matmul(matrix, fw.array(x))), check_dense_product(fw, a, x)
    )


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("float32", "float64", "float64"),
        ("float64", "complex64", "complex128"),
        ("complex64", "float32", "complex64"),
        ("float32", "float16", "float32"),
        ("float32", "int32", "float64"),
        ("bool", "bool", "float64"),
        ("int64", "complex64", "complex128"),
    ],
)
def test_types_promote(fw, left, right, expected):
    a = scipy.sparse.csr_array(np.round(abs(gaussian((9, 8)))).astype(left))
    x = np.round(3 * abs(gaussian((8, 2)))).astype(right)
    assert check_dense_product(fw, a, x).dtype == expected


@both_formats
def test_indices_that_are_stored_in_64_bits(fw, layout):
    with traced(index_limit=100):
        check_dense_product(fw, random_sparse(40, 30, 0.5).asformat(layout), gaussian(30))


@both_formats
@pytest.mark.parametrize("width", [(), (2,), (32,), (70,)], ids=str)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns_that_span_many_tiles(fw, pattern, layout, width):
    a = PATTERNS[pattern]().asformat(layout)
    check_dense_product(fw, a, gaussian((a.shape[1], *width)))


@pytest.mark.parametrize("width", [(), (3,)], ids=str)
def test_nan_in_rows_of_x_that_no_entry_meets(fw, width):
    a = scipy.sparse.csr_array([[0, 2.0], [0, 0]])
    x = np.ones((2, *width))
    x[0] = np.nan
    np.testing.assert_array_equal(
        fw.host(pgl.matmul(fw.sparse(a), fw.array(x))).T.reshape(-1, 2)[0], [2, 0]
    )


def test_columns_are_split_to_fit_the_workspace_limit(fw):
    a = random_sparse(50, 400, 0.05)
    host = gaussian((300, 400))
    with pgl.workspace_limit(100_000), traced() as trace:
        result = pgl.matmul(fw.sparse(a), fw.array(host).T)
    assert_dense_product(fw.host(result), a, host.T)
    assert trace.peak_bytes <= 100_000


def test_two_dense_operands_go_to_their_framework(fw):
    a, b = gaussian((2, 3, 4)), gaussian((4, 5))
    result = pgl.matmul(fw.array(a), fw.array(b))
    np.testing.assert_array_equal(fw.host(result), fw.host(fw.array(a) @ fw.array(b)))


def test_a_banded_matrix_gets_short_indices_however_far_its_columns_are(gpu_fw):
    host = gradient(400)
    a = ours(gpu_fw, host)
    assert a._structure.plan(False).has_short_indices
    check_dense_product(gpu_fw, host, gaussian(host.shape[1]))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_a_scattered_transpose_goes_in_layers(gpu_fw, dtype, monkeypatch):
    monkeypatch.setattr("pygpulinalg._sparse.structure._CACHED_ENTRIES", 1000)
    host = with_values(with_row_lengths([1, *[0] * 9] * 14_000, 301), dtype)
    a = ours(gpu_fw, host)
    x = gaussian((host.shape[0], 2), dtype)
    for operand in (x[:, 0], x[:, 0], x, x[:, :1]):
        assert_dense_product(gpu_fw.host(a.T @ gpu_fw.array(operand)), host.T, operand)
    assert_dense_product(gpu_fw.host(gpu_fw.array(x[:, 1]) @ a), host.T, x[:, 1])
    assert a._structure.plan(True).vector_plan


def test_unusual_operands_once_there_is_a_plan(gpu_fw):
    """The usual ones then take a short cut, which must leave all others alone."""
    host = random_sparse(40, 30, 0.3, np.complex64)
    a, x = ours(gpu_fw, host), gaussian((30, 6), np.complex64)
    placed = gpu_fw.array(x)
    views = [
        lambda x: x,
        lambda x: x[:, 1],
        lambda x: x.conj(),
        lambda x: x.imag,
        lambda x: x[:, :0],
    ]
    for view in [*views, lambda x: x.reshape(-1)[1:121].reshape(30, 4)]:
        assert_dense_product(gpu_fw.host(a @ view(placed)), host, view(x))
    assert gpu_fw.host(a @ gpu_fw.array(np.ones(30))).dtype == np.complex128
    with pytest.raises(ValueError, match="inner sizes"):
        a @ placed[:29]
    with pytest.raises(ValueError, match="a vector or a matrix"):
        a @ placed[..., None]
    a.data = gpu_fw.array(np.repeat(2 * host.data, 2))[::2]
    assert_dense_product(gpu_fw.host(a @ placed), 2 * host, x)

"""Our sparse arrays against SciPy's."""

import copy
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from .support import frameworks
from .support.dense import DTYPES, gaussian
from .support.sparse import (
    PATTERNS,
    assert_sparse_product,
    ours,
    random_sparse,
    scrambled,
    with_index_type,
)

FORMATS = ("csr", "csc", "coo")
formats = st.sampled_from(FORMATS)
sides = st.sampled_from([0, 1, 2, 7, 40])
every_format = pytest.mark.parametrize("layout", FORMATS)


def kind(layout):
    return getattr(pgl, f"{layout}_array")


@st.composite
def matrices(draw, shape=None):
    """COO with repeats and zeros, in random order. Values are small integers, so sums are exact."""
    m, n = shape or (draw(sides), draw(sides))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    count = draw(st.sampled_from([0, 1, 10, 300])) if m * n else 0
    dtype = draw(st.sampled_from(DTYPES))
    data = np.round(2 * gaussian(count, dtype, rng.integers(99)))
    places = (rng.integers(max(side, 1), size=count, dtype=np.int32) for side in (m, n))
    return scipy.sparse.coo_array((data, tuple(places)), shape=(m, n))


def assert_same(fw, array, expected, layout):
    """The same entries in the same order, zeros included."""
    assert type(array) is kind(layout)
    assert array.shape == expected.shape
    stored = "csc" if layout == "csc" else "csr"
    expected = expected.asformat(stored, copy=True)
    expected.sum_duplicates()
    assert array.nnz == expected.nnz
    data, indices, indptr = kind(stored)(array).to_arrays()
    assert all(fw.is_array(part) for part in (data, indices, indptr))
    np.testing.assert_array_equal(fw.host(data), expected.data, strict=True)
    np.testing.assert_array_equal(fw.host(indices), expected.indices)
    np.testing.assert_array_equal(fw.host(indptr), expected.indptr)


@given(host=matrices(), source=formats, target=formats, base=st.sampled_from([0, 1]))
def test_construction_and_conversion(fw, host, source, target, base):
    places = fw.array(host.row + base), fw.array(host.col + base)
    a = kind(source)((fw.array(host.data), places), host.shape, index_base=base)
    assert_same(fw, a, host, source)
    assert_same(fw, getattr(a, f"to{target}")(), host, target)
    assert_same(fw, getattr(a.T, f"to{target}")(), host.T, target)
    assert_same(fw, kind(target)(fw.sparse(host.asformat(source))), host, target)
    np.testing.assert_array_equal(fw.host(a.T.toarray()), host.toarray().T, strict=True)

    data, first, second = a.T.to_arrays(index_base=base)
    arg = (data, (first, second)) if source == "coo" else (data, first, second)
    assert_same(fw, type(a.T)(arg, a.T.shape, index_base=base), host.T, a.T.format)


@given(host=matrices(), layout=formats)
def test_dense_input_and_dropping_zeros(fw, host, layout):
    without_zeros = scipy.sparse.csr_array(host.toarray())
    assert_same(fw, kind(layout)(fw.array(host.toarray())), without_zeros, layout)
    a = kind(layout)(fw.sparse(host))
    assert a.eliminate_zeros() is None
    assert_same(fw, a, without_zeros, layout)


@given(host=matrices(), layout=formats, k=st.integers(-45, 45), flip=st.booleans())
def test_diagonals_and_sums(fw, host, layout, k, flip):
    a, dense = kind(layout)(fw.sparse(host)), host.toarray()
    a, dense = (a.T, dense.T) if flip else (a, dense)
    np.testing.assert_array_equal(fw.host(a.diagonal(k)), dense.diagonal(k), strict=True)
    for axis in (None, 0, 1, -1):
        np.testing.assert_array_equal(
            fw.host(a.sum(axis)), np.asarray(dense.sum(axis)), strict=True
        )


def test_the_total_of_many_rows_keeps_single_precision(fw):
    host = scipy.sparse.csr_array(np.full((1_000_000, 1), 0.1, np.float32))
    np.testing.assert_allclose(
        fw.host(ours(fw, host).sum()), 100_000, 10 * np.finfo(np.float32).eps
    )


@given(host=matrices(), layout=formats, key=st.slices(45))
def test_row_slices(fw, host, layout, key):
    a = kind(layout)(fw.sparse(host))
    assert_same(fw, a[key], host.tocsr()[np.arange(host.shape[0])[key]], layout)
    assert a[key, :].shape == a[key].shape


@given(data=st.data(), shape=st.tuples(sides, sides), left=formats, right=formats)
def test_sums_and_differences_keep_what_cancels(fw, data, shape, left, right):
    first, second = data.draw(matrices(shape)), data.draw(matrices(shape))
    a, b = kind(left)(fw.sparse(first)), kind(right)(fw.sparse(second))
    places = np.concatenate([first.coords, second.coords], axis=1)
    for sign, result in ((1, a + b), (-1, a - b), (-1, a - fw.sparse(second))):
        expected = scipy.sparse.coo_array(
            (np.concatenate([first.data, sign * second.data]), places), shape
        )
        assert_same(fw, result, expected, "csc" if left == "csc" else "csr")


@pytest.mark.parametrize("pattern", PATTERNS)
def test_sums_of_uneven_patterns(fw, pattern):
    a = PATTERNS[pattern]()
    a.sum_duplicates()
    b = 0.3 * scipy.sparse.vstack([a[1:], a[:1]], format="csr")
    assert_same(fw, ours(fw, a) + ours(fw, b), a + b, "csr")
    assert_same(fw, ours(fw, a) + ours(fw, a), 2 * a, "csr")


@given(data=st.data(), inner=sides, left=formats, right=formats)
def test_products_of_our_arrays_and_foreign_ones(fw, data, inner, left, right):
    first = data.draw(matrices((data.draw(sides), inner)))
    second = data.draw(matrices((inner, data.draw(sides))))
    a, b = kind(left)(fw.sparse(first)), kind(right)(fw.sparse(second))
    stored = first.asformat("csc" if left == "csc" else "csr"), second.tocsr()
    assert_sparse_product((a @ b).to_scipy(), *stored)
    assert_sparse_product((a @ fw.sparse(second)).to_scipy(), *stored)
    assert_sparse_product(fw.scipy(pgl.matmul(fw.sparse(first.asformat(left)), b)), *stored)
    expected = first.toarray() @ second.toarray()
    dense_products = (
        a @ fw.array(second.toarray()),
        fw.array(first.toarray()) @ b,
        pgl.matmul(fw.sparse(first), fw.array(second.toarray())),
        pgl.matmul(fw.array(first.toarray()), fw.sparse(second)),
    )
    for product in dense_products:
        np.testing.assert_array_equal(fw.host(product), expected, strict=True)


@every_format
@pytest.mark.parametrize("dtype", DTYPES)
def test_operations_on_the_values(fw, layout, dtype):
    host = random_sparse(6, 5, 0.5, dtype)
    a, dense = kind(layout)(fw.sparse(host)), host.toarray()
    other = gaussian((6, 5), dtype)
    cases = [
        (a * 3, dense * 3),
        (0.5j * a, 0.5j * dense),
        (np.float64(2) * a, np.float64(2) * dense),
        (a / 7, dense / 7),
        (a / (1 - 2j), dense / (1 - 2j)),
        (a * fw.array(np.ones(2, dtype)).sum(), dense * 2),
        (-a, -dense),
        (a.conj(), dense.conj()),
        (a.astype(np.complex128), dense.astype(np.complex128)),
        (0 + a, dense),
    ]
    for result, expected in cases:
        assert type(result) is type(a)
        np.testing.assert_allclose(
            fw.host(result.toarray()), expected, 4 * np.finfo(dtype).eps, strict=True
        )
    np.testing.assert_array_equal(fw.host(a + fw.array(other)), dense + other)
    np.testing.assert_array_equal(fw.host(fw.array(other) - a), other - dense)


def test_data_is_shared_and_indices_are_not(fw):
    host = random_sparse(50, 40, 0.3)
    data, indices, indptr = (fw.array(part) for part in (host.data, host.indices, host.indptr))
    a = pgl.csr_array((data, indices, indptr), host.shape)
    assert a.data is data
    independent = a.copy()
    x = gaussian(50)
    before = fw.host(a.T @ fw.array(x))
    for index_array in (indices, indptr, a.indices, a.indptr, a.tocoo().row):
        index_array[...] = 10**6
    data *= 2
    a.data *= 2
    np.testing.assert_array_equal(fw.host(a.T @ fw.array(x)), 4 * before)
    np.testing.assert_array_equal(fw.host(independent.toarray()), host.toarray())
    a.data = fw.array(np.ones(a.nnz, np.int32))
    assert float(a.sum()) == a.nnz
    with pytest.raises(ValueError, match="data has shape"):
        a.data = data[1:]


def test_input_that_is_out_of_order_is_left_as_it_was(fw):
    host = scrambled(random_sparse(20, 20, 0.3))
    arrays = tuple(fw.array(part) for part in (host.data, host.indices, host.indptr))
    assert_same(fw, pgl.csr_array(arrays, (20, 20)), host, "csr")
    np.testing.assert_array_equal(fw.host(arrays[0]), host.data)
    np.testing.assert_array_equal(fw.host(arrays[1]), host.indices)


def test_duplicates_are_summed_in_the_order_given(fw):
    data = fw.array(np.tile([1e20, 1, -1e20, 1], 500))
    places = fw.array(np.repeat(np.arange(500)[::-1], 4)), fw.array(np.zeros(2000, np.int64))
    np.testing.assert_array_equal(fw.host(pgl.coo_array((data, places)).data), np.ones(500))


@pytest.mark.parametrize("index_type", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_index_types(fw, index_type):
    places = fw.array(np.array([2, 0], index_type)), fw.array(np.array([1, 4], index_type))
    a = pgl.csr_array((fw.array(np.array([5, 6])), places))
    assert a.shape == (3, 5)
    expected = "int64" if index_type.endswith("64") else "int32"
    np.testing.assert_array_equal(fw.host(a.indices), np.array([4, 1], expected), strict=True)
    np.testing.assert_array_equal(fw.host(a.data), np.array([6.0, 5.0]), strict=True)


@every_format
def test_everything_works_with_indices_stored_in_64_bits(fw, layout):
    host, small = random_sparse(30, 20, 0.5), random_sparse(30, 20, 0.02, seed=3)
    with traced(index_limit=100):
        a = kind(layout)(fw.sparse(scrambled(host)))
        assert fw.host(a.to_arrays()[1]).dtype == np.int64
        assert_same(fw, a.tocsc(), host, "csc")
        assert_same(fw, ours(fw, small) + a, host + small, "csr")
        assert_same(fw, a[3:5], host[3:5], layout)
        np.testing.assert_allclose(fw.host(a.sum(0)), host.sum(0))
    assert fw.host(ours(fw, with_index_type(host, np.int64)).indptr).dtype == np.int64


def test_lists_shapes_and_other_scipy_formats():
    assert pgl.csr_array(([1, 2], [0, 2], [0, 1, 2])).shape == (2, 3)
    assert pgl.csc_array(([1, 2], [0, 2], [0, 1, 2])).shape == (3, 2)
    assert pgl.coo_array(([], ([], [])), (2, 3)).nnz == 0
    assert pgl.csr_array([[0, True]]).dtype == np.float64
    empty = pgl.csc_array((3, 4), dtype="complex64")
    np.testing.assert_array_equal(empty.toarray(), np.zeros((3, 4), np.complex64), strict=True)
    host = random_sparse(6, 6, 0.4)
    for layout in ("bsr", "dia", "dok", "lil"):
        np.testing.assert_array_equal(
            pgl.csr_array(host.asformat(layout)).toarray(), host.toarray()
        )
    assert type(pgl.matmul(scipy.sparse.coo_matrix(host), host)) is scipy.sparse.csr_matrix
    assert type(host.todia() @ pgl.csr_array(host)) is scipy.sparse.csr_array


@pytest.mark.parametrize(
    ("arg", "options", "error", "message"),
    [
        (([1], ([-1], [0])), {}, ValueError, r"row\[0\] is -1"),
        (
            ([1, 1], ([1, 1], [1, 0])),
            {"index_base": 1},
            ValueError,
            r"col\[1\] is 0, .* at least 1",
        ),
        (([1], ([0], [2**31 - 1])), {}, ValueError, r"col\[0\] is 2147483647"),
        (([1], ([0], np.uint64([2**63]))), {}, ValueError, r"col\[0\] is "),
        (([1], [1], [0, 1]), {"index_base": 1}, ValueError, r"indptr\[0\] is 0, .* start at 1"),
        (([1, 2], ([0], [0, 1])), {}, ValueError, "row has length 1 and data has length 2"),
        (([1], [0, 1], [0, 2]), {}, ValueError, "indices has length 2 and data has length 1"),
        (([[1]], [0], [0, 1]), {}, ValueError, r"data has shape \(1, 1\)"),
        (([], [], []), {}, ValueError, "indptr has length 0"),
        (([1], [0.0], [0, 1]), {}, TypeError, "indices has type float64"),
        (([1], [0], [0, 1]), {"shape": (1, 2**31)}, OverflowError, "limited to"),
        (([1], [0], [0, 1]), {"index_base": 2}, ValueError, "index_base is 2"),
        ((2, -1), {}, ValueError, "at least 0"),
        ((1, 2, 3, 4), {}, TypeError, "arg is a tuple"),
        (np.eye(2), {"shape": (3, 3)}, ValueError, r"arg has shape \(2, 2\)"),
        (np.eye(2), {"dtype": int}, TypeError, "dtype is int64"),
        (np.ones(3), {}, ValueError, "two dimensions"),
    ],
)
def test_bad_arguments(fw, arg, options, error, message):
    def placed(part):
        if isinstance(part, tuple):
            return tuple(map(placed, part))
        return part if isinstance(part, int) else fw.array(np.asarray(part))

    with pytest.raises(error, match=message):
        pgl.csr_array(placed(arg), **options)


def test_operations_that_are_refused(fw):
    a = ours(fw, random_sparse(3, 4, 0.5, np.complex64))
    with pytest.raises(ValueError, match=r"\(3, 4\) and b has \(4, 3\)"):
        a + a.T
    with pytest.raises(NotImplementedError, match="would fill"):
        a + 1
    with pytest.raises(TypeError):
        a * a
    with pytest.raises(IndexError, match="slices of rows"):
        a[0]
    with pytest.raises(TypeError, match="sparse csr_array"):
        pgl.svd(a)
    with pytest.warns(np.exceptions.ComplexWarning):
        a.astype(np.float32)


@every_format
@pytest.mark.parametrize("shape", [(0, 3), (5, 4)], ids=str)
def test_copies_for_other_libraries(fw, layout, shape):
    host = random_sparse(*shape, 0.5, np.complex64)
    a = kind(layout)(fw.sparse(host.T.tocsr())).T
    exported = a.to_scipy()
    assert exported.format == a.format
    np.testing.assert_array_equal(exported.toarray(), host.toarray(), strict=True)
    exported.data[...] = 0
    if not frameworks.why_missing("torch-cuda" if fw.on_gpu else "torch-cpu"):
        tensor = a.to_torch()
        assert tensor.is_cuda == fw.on_gpu
        np.testing.assert_array_equal(pgl.csr_array(tensor).to_scipy().toarray(), host.toarray())
    if not frameworks.why_missing("cupy"):
        np.testing.assert_array_equal(a.to_cupy().get().toarray(), host.toarray())


@every_format
def test_pickles_and_copies(fw, layout):
    host = random_sparse(7, 9, 0.4, np.complex64)
    a = kind(layout)(fw.sparse(host))
    for restored in (pickle.loads(pickle.dumps(a)), copy.deepcopy(a), copy.copy(a)):
        assert_same(fw, restored, host, layout)


@pytest.mark.parametrize(
    "stored",
    [
        b"cpygpulinalg\ncsr_array\n(((F1.5\nF2.5\nl(I2\nI0\nl(I0\nI1\nI2\nlt(I2\nI3\nttR.",
        b"cpygpulinalg\ncsc_array\n(((F2.5\nF1.5\nl(I1\nI0\nl(I0\nI1\nI1\nI2\nlt(I2\nI3\nttR.",
        b"cpygpulinalg\ncoo_array\n(((F1.5\nF2.5\nl((I0\nI1\nl(I2\nI0\nltt(I2\nI3\nttR.",
    ],
    ids=FORMATS,
)
def test_the_pickle_format_is_a_call_of_the_constructor(stored):
    """These have lists where a real pickle has its framework's arrays."""
    a = pickle.loads(stored)
    np.testing.assert_array_equal(a.toarray(), [[0, 0, 1.5], [2.5, 0, 0]])
    assert a.__reduce__()[0] is type(a)
    assert b"_sparse" not in pickle.dumps(a)


@every_format
@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (3, 3), (1000, 70)], ids=str)
def test_printing(fw, layout, shape):
    a = kind(layout)(fw.sparse(scipy.sparse.eye_array(*shape, format="csr")))
    assert f"{layout}_array {shape[0]} x {shape[1]}, {min(shape)} stored" in repr((a, 1))
    page = ElementTree.fromstring(a._repr_html_().replace("<br>", ""))
    assert page.find("code").text == repr(a)
    path = page.find("svg/path").get("d")
    assert len(path) < 200
    if shape == (3, 3):
        assert path == "M0 0H1v1H0zM1 1H2v1H1zM2 2H3v1H2z"


@pytest.mark.gpu
def test_arrays_of_other_producers():
    host = random_sparse(30, 20, 0.3)
    a = pgl.csr_array(
        tuple(map(pgl.DeviceArray.from_numpy, (host.data, host.indices, host.indptr)))
    )
    np.testing.assert_allclose((a.T @ a.sum(1)).to_numpy(), host.T @ host.sum(1))
    np.testing.assert_array_equal((a - 2 * a)[::2].to_scipy().toarray(), -host[::2].toarray())


@pytest.mark.large
def test_more_than_two_to_the_31_entries(gpu_fw):
    """A dense 2**15 + 1 by 2**16 pattern, whose entry (i, j) is j % 4."""
    m, n = 2**15 + 1, 2**16
    data = (gpu_fw.broadcast(np.float32(np.arange(n) % 4), (m, n)) + 0).reshape(-1)
    indices = (gpu_fw.broadcast(np.arange(n), (m, n)) + 0).reshape(-1)
    a = pgl.csr_array((data, indices, gpu_fw.array(np.arange(m + 1) * n)), (m, n))
    del indices
    assert a.nnz == m * n > 2**31
    np.testing.assert_array_equal(gpu_fw.host(a.sum(1)), np.full(m, 1.5 * n))
    np.testing.assert_array_equal(
        gpu_fw.host(a @ gpu_fw.array(np.ones((n, 2), np.float32))), np.full((m, 2), 1.5 * n)
    )
    np.testing.assert_array_equal(gpu_fw.host(a[-1:].toarray()), [np.arange(n) % 4])
    np.testing.assert_array_equal(gpu_fw.host(a.diagonal(1)), np.arange(1, m + 1) % 4)
    assert int(a.indptr[-1]) == m * n
    a.eliminate_zeros()
    assert a.nnz == m * n * 3 // 4
    np.testing.assert_array_equal(gpu_fw.host(a.sum(1)), np.full(m, 1.5 * n))

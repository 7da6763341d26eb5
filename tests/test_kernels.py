"""Launches every kernel of ours at small, ragged sizes. This is the file for compute-sanitizer."""

import numpy as np
import pytest

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from .support.dense import DTYPES, gaussian, hard_matrices
from .support.gate import assert_valid, check_svd
from .support.polar import check_polar
from .support.sparse import (
    PATTERNS,
    PRODUCTS,
    assert_pruned,
    check_dense_product,
    check_sparse_product,
    ours,
    random_sparse,
    scrambled,
    with_index_type,
    with_row_lengths,
    with_values,
)
from .support.svds import check_svds


@pytest.fixture
def fw(torch_fw):
    """PyTorch can give each array an allocation of its own, which lets memcheck see overruns."""
    return torch_fw


def mixed_stack(m, n, dtype):
    matrices = hard_matrices(m, n, dtype)
    return np.stack([matrices[name] for name in ("gaussian", "constant", "tiny even")])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape", [(1, 1), (2, 2), (3, 3), (4, 2), (4, 7), (8, 8), (19, 13), (35, 33), (90, 5)], ids=str
)
def test_jacobi(fw, shape, dtype):
    check_svd(fw, mixed_stack(*shape, dtype), full_matrices=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("column_bytes", [1600, 2500, 4096])
def test_jacobi_size_classes(fw, column_bytes, dtype):
    check_svd(fw, mixed_stack(column_bytes // np.dtype(dtype).itemsize, 3, dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(24, 24), (27, 25), (41, 63), (101, 24)], ids=str)
def test_jacobi_on_graded_values(fw, shape, dtype):
    matrices = hard_matrices(*shape, dtype)
    names = ("geometric", "gaussian", "half rank", "graded rows", "hilbert")
    check_svd(fw, np.stack([matrices[name] for name in names]), full_matrices=True)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize(
    ("n", "disabled"), [(67, []), (101, []), (139, []), (171, []), (99, ["whole_chip"])], ids=str
)
def test_eigensolver(fw, n, disabled, dtype):
    with traced(disable=["jacobi", *disabled]):
        check_svd(fw, gaussian((2, 2 * n, n), dtype))


@pytest.mark.parametrize("disabled", [[], ["whole_chip"]], ids=str)
def test_eigensolver_on_a_long_stack(fw, disabled):
    host = gaussian((600, 40, 29), np.float32)
    with traced(disable=["jacobi", *disabled]):
        assert_valid(host, *map(fw.host, pgl.svd(fw.array(host), full_matrices=False)))
        assert fw.host(pgl.svdvals(fw.array(host))).shape == (600, 29)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1100, 1), (7, 2500), (301, 21), (70, 37)], ids=str)
def test_gram_route(fw, shape, dtype):
    with traced(disable=["jacobi"]):
        check_svd(fw, mixed_stack(*shape, dtype))


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(3, 6, 5), (19, 35, 37), (71, 69)], ids=str)
def test_first_order_cholesky(fw, shape, dtype):
    with traced(disable=["jacobi", "gesvd_first", "gesdd"]) as trace:
        check_svd(fw, gaussian(shape, dtype) + 2)
    assert "first_order" in trace.steps


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("shape", [(1531, 2), (7, 2500), (601, 21), (131, 32)], ids=str)
def test_one_narrow_matrix_of_any_condition(fw, shape, dtype):
    with traced(disable=["jacobi"]) as trace:
        for host in hard_matrices(*shape, dtype).values():
            check_svd(fw, host)
    assert ("fused_extension" in trace.steps) == fw.on_gpu


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_gram_route_on_blas(fw, dtype):
    with traced(disable=["narrow"]):
        check_svd(fw, gaussian((3500, 5), dtype))
        check_svd(fw, mixed_stack(300, 17, dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("shape", [(2, 301, 68), (531, 101), (290, 130)], ids=str)
def test_wide_gram_kernel_on_few_rows(fw, shape, dtype):
    check_svd(fw, gaussian(shape, dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(2, 1101, 68), (1531, 101), (1290, 130), (3, 67, 1100)], ids=str)
def test_wide_gram_kernel(fw, shape, dtype):
    with traced() as trace:
        check_svd(fw, gaussian(shape, dtype))
    assert ("narrow" in trace.steps) == fw.on_gpu


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_widest_narrow_kernels(fw, dtype):
    check_svd(fw, gaussian((1100, 61), dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [0, 1, 37, 300])
def test_the_gradient_of_sparse_values(fw, width, dtype):
    host = random_sparse(70, 50, 0.2, dtype)
    x, weights = gaussian((50, width), dtype), gaussian((70, width), dtype)
    a = ours(fw, host)
    a.data.requires_grad_()
    (a @ fw.array(x)).backward(fw.array(weights))
    expected = (weights @ x.conj().T)[host.tocoo().coords]
    np.testing.assert_allclose(fw.host(a.data.grad), expected, atol=1e3 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", DTYPES)
def test_svds(fw, dtype):
    with traced(disable=["top_of_gram"]):
        check_svds(fw, gaussian((700, 45), dtype) + 100, 3, center=True)
        check_svds(fw, random_sparse(45, 700, 0.1, dtype), 3, center=True)


def has_thin_kernel(fw):
    return fw.on_gpu and fw.xp.cuda.get_device_capability() in [(8, 0), (9, 0), (10, 0)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [1, 13, 27])
@pytest.mark.parametrize("shape", [(64, 64), (701, 97), (131, 1003)], ids=str)
def test_products_with_a_few_vectors(fw, shape, k, dtype):
    with traced() as trace:
        check_svds(fw, gaussian(shape, dtype), k)
    assert ("thin" in trace.steps) == has_thin_kernel(fw)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("disabled", [[], ["thin"]], ids=str)
def test_products_with_a_few_vectors_in_panels(fw, disabled, dtype):
    with traced(disable=disabled, index_limit=20_000) as trace:
        check_svds(fw, gaussian((701, 97), dtype) + 100, 3, center=True)
    assert "row_panels" in trace.steps
    assert ("thin" in trace.steps) == (has_thin_kernel(fw) and not disabled)


@pytest.mark.parametrize("dtype", DTYPES)
def test_basis_extension(fw, dtype):
    host = gaussian((331, 301), dtype) / np.arange(1, 302, dtype=np.float32)
    with traced(disable=["top_of_gram"]) as trace:
        check_svds(fw, host, 9)
    assert ("fused_extension" in trace.steps) == fw.on_gpu


@pytest.mark.parametrize("dtype", DTYPES)
def test_polar_rank_and_norms(fw, dtype):
    for n in range(1, 5):
        check_polar(
            fw, mixed_stack(n, n, dtype), proper=not np.issubdtype(dtype, np.complexfloating)
        )
    check_polar(fw, mixed_stack(7, 5, dtype))
    host = gaussian((2, 70, 3), dtype)
    x = fw.array(host)
    np.testing.assert_array_equal(fw.host(pgl.matrix_rank(x)), [3, 3])
    np.testing.assert_allclose(fw.host(pgl.pinv(x)), np.linalg.pinv(host), atol=1e-5)
    for order in ("fro", 1, -np.inf):
        found = fw.host(pgl.matrix_norm(x, ord=order))
        np.testing.assert_allclose(found, np.linalg.matrix_norm(host, ord=order), rtol=1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_the_gradient_of_polar(fw, size, dtype):
    """The trace of P is the nuclear norm, whose gradient is U."""
    x = fw.array(gaussian((131, size, size), dtype)).requires_grad_()
    u, p = pgl.polar(x)
    (p.diagonal(0, -2, -1).real.sum() + (u * u.conj()).real.sum() / 1e6).backward()
    np.testing.assert_allclose(fw.host(x.grad), fw.host(u.detach()), atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize(
    "shape", [(3, 17, 5), (2, 100, 90), (2, 2100, 3), (131, 300), (2101, 1003)], ids=str
)
def test_reductions(fw, shape, dtype):
    host = gaussian(shape, dtype)
    host[..., 1] = 0
    for order in ("fro", 1, -1, np.inf, -np.inf):
        found = fw.host(pgl.matrix_norm(fw.array(host), ord=order))
        expected = np.linalg.matrix_norm(host.astype(complex), ord=order)
        np.testing.assert_allclose(found, expected, rtol=50 * np.finfo(dtype).eps)


def test_repack(fw):
    host = np.arange(60, dtype=np.int16).reshape(3, 4, 5)
    check_svd(fw, host.astype(np.float64), x=fw.array(host))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_sparse(fw, dtype, index_type):
    a = with_index_type(scrambled(random_sparse(13, 301, 0.5, dtype)), index_type)
    for width in (1, 3, 8):
        check_dense_product(fw, a, gaussian((301, width), dtype))
    check_sparse_product(fw, a, a.T)
    check_dense_product(fw, a.T, gaussian(13, dtype))

    mine = ours(fw, a)
    total = mine.tocoo() - pgl.coo_array(fw.array(random_sparse(13, 301, 0.1, dtype).toarray()))
    expected = a.toarray() - random_sparse(13, 301, 0.1, dtype).toarray()
    rebuilt = pgl.csr_array(ours(fw, (2 * total.tocoo()).to_scipy()))
    np.testing.assert_allclose(fw.host(rebuilt.toarray()), 2 * expected, atol=1e-5)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_sparse_tiles(fw, pattern):
    a = PATTERNS[pattern]()
    for width in (1, 6, 32):
        check_dense_product(fw, a, gaussian((a.shape[1], width)))


@pytest.mark.parametrize(
    ("dtype", "rows", "width"),
    [
        ("f4", 4000, 33),
        ("f4", 4000, 97),
        ("f4", 4000, 70),
        ("f4", 50_000, 131),
        ("f8", 4000, 65),
        ("c8", 4000, 35),
    ],
    ids=str,
)
def test_many_tiles_times_rows_of_odd_length(fw, dtype, rows, width):
    """Enough tiles to fill a GPU, with even, short, empty and split rows."""
    lengths = [20] * 9000 + [0, 1, 3, 2] * 20_000 + [3000, 0, 1500]
    a = with_values(with_row_lengths(lengths, rows), np.dtype(dtype))
    check_dense_product(fw, a, gaussian((rows, width), dtype))


def test_sparse_product_with_a_long_row(fw):
    check_sparse_product(
        fw, with_row_lengths([2, 9000, 1], 90_000), with_row_lengths([1] * 90_000, 99)
    )


def test_sparse_layers(fw, monkeypatch):
    monkeypatch.setattr("pygpulinalg._sparse.structure._CACHED_ENTRIES", 1000)
    check_dense_product(fw, random_sparse(3000, 5, 0.5).T, gaussian(3000))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("case", PRODUCTS)
def test_sparse_product(fw, case, dtype):
    with traced(disable=["few_rows"]):
        check_sparse_product(fw, *(with_values(factor, dtype) for factor in PRODUCTS[case]()))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_sparse_pruning_and_gram(fw, dtype):
    a, b = (with_values(factor, dtype) for factor in PRODUCTS["nearly dense"]())
    kept = fw.scipy(pgl.matmul(fw.sparse(a), fw.sparse(b), top_k=7))
    assert_pruned(kept, check_sparse_product(fw, a, b), 7, None)
    dense = random_sparse(30, 9, 0.5, dtype).toarray()
    found = pgl.gram(pgl.csr_array(fw.array(dense)), center=True)
    np.testing.assert_allclose(fw.host(found), 29 * np.cov(dense.T.conj()), atol=1e-4)

"""The reports that the project starts from."""

import itertools
from functools import cache

import numpy as np
import pytest
import scipy.sparse

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from ..support.dense import gaussian
from ..support.gate import assert_within_gate, check_svd
from ..support.sparse import (
    check_dense_product,
    check_sparse_product,
    differences,
    gradient,
    is_canonical,
    random_sparse,
    stencil,
)

BOUNDED_SCRATCH = 64 * 2**20


def check_tall(fw, shape, seed=0):
    x = fw.gaussian(shape, np.float32, seed)
    with traced() as trace:
        factors = pgl.svd(x, full_matrices=False)
    assert_within_gate(x, *factors)
    assert trace.peak_bytes <= min(x.nbytes * 2 + 2**20, BOUNDED_SCRATCH)


@pytest.mark.parametrize("rows", [50_000, 10_000_000])
def test_cupy_2351_tall_matrices_do_not_overflow_the_workspace(fw, rows):
    """https://github.com/cupy/cupy/issues/2351"""
    check_tall(fw, (rows if fw.on_gpu else min(rows, 1_000_000), 10))


def test_cupy_2351_single_columns_of_many_lengths(fw):
    """https://github.com/cupy/cupy/issues/2351"""
    for rows in np.linspace(1, 150_000, 200).astype(int):
        check_tall(fw, (int(rows), 1))


@pytest.mark.large
def test_cupy_2351_more_elements_than_int32_can_count(gpu_fw):
    """https://github.com/cupy/cupy/issues/2351"""
    x = gpu_fw.xp.concatenate([gpu_fw.gaussian((10_000_000, 64), np.float32, i) for i in range(4)])
    with traced() as trace:
        factors = pgl.svd(x, full_matrices=False)
    assert_within_gate(x, *factors)
    assert trace.peak_bytes <= BOUNDED_SCRATCH


@pytest.mark.large
@pytest.mark.parametrize("rows", [2**31 - 225, 2**31 - 224, 2**31 - 1])
@pytest.mark.parametrize("disable", [[], ["narrow"]], ids=["kernels", "cuBLAS"])
def test_cupy_2351_the_longest_columns(gpu_fw, rows, disable):
    """https://github.com/cupy/cupy/issues/2351"""
    with traced(disable=disable):
        u, s, _ = pgl.svd(gpu_fw.broadcast(np.float32([3]), (rows, 1)), full_matrices=False)
    assert float(s[0]) == pytest.approx(3 * rows**0.5, rel=1e-6)
    assert float(u.min()) == float(u.max()) == pytest.approx(rows**-0.5, rel=1e-6)


def test_cupy_2351_planning_the_longest_column_on_the_host():
    """https://github.com/cupy/cupy/issues/2351"""
    with traced() as trace:
        s = pgl.svdvals(np.broadcast_to(np.float32(3), (2**31 - 1, 1)))
    assert s[0] == pytest.approx(3 * 2**15.5, rel=1e-6)
    assert trace.peak_bytes <= BOUNDED_SCRATCH


@pytest.mark.parametrize("shape", [(2**31, 1), (1, 2**31)], ids=str)
def test_cupy_2351_a_side_of_two_to_the_31_is_refused_by_name(fw, shape):
    """https://github.com/cupy/cupy/issues/2351"""
    with pytest.raises(OverflowError, match=r"x has a side of 2147483648.*2\*\*31 - 1"):
        pgl.svd(fw.broadcast(np.float32([1]), shape), full_matrices=False)


@pytest.mark.parametrize(("m", "n", "density"), [(100, 100, 0.9), (20, 20, 1), (10_000, 1500, 0.5)])
def test_cupy_3822_spmv_never_returns_leftover_memory(fw, m, n, density):
    """https://github.com/cupy/cupy/issues/3822, https://github.com/NVIDIA/cub/issues/195"""
    a = random_sparse(m, n, density)
    if density == 1:
        a.data[:] = 1
    for matrix in (a, a.T):
        sizes = [m, n, 2**15, 2**20] * 8
        poison = [fw.array(np.full(size, np.nan)) for size in sizes]
        del poison
        check_dense_product(fw, matrix, np.ones(matrix.shape[1]))


@pytest.mark.parametrize(("m", "k", "n"), list(itertools.product([0, 1], repeat=3)))
@pytest.mark.parametrize(("left", "right"), list(itertools.product(["csr", "csc"], repeat=2)))
def test_cuda_jl_2575_matrices_with_a_zero_side(fw, left, right, m, k, n):
    """https://github.com/JuliaGPU/CUDA.jl/issues/2575"""
    a = scipy.sparse.csr_array((m, k)).asformat(left)
    b = scipy.sparse.csr_array((k, n)).asformat(right)
    product = check_sparse_product(fw, a, b)
    np.testing.assert_array_equal(product.indptr, np.zeros((m if left == "csr" else n) + 1))
    ours = getattr(pgl, f"{left}_array")(fw.sparse(a))
    assert f"{m} x {k}, 0 stored" in repr((ours, fw.array(np.ones(k))))
    for converted, majors in ((ours.tocsr(), m), (ours.tocsc(), k), (ours.tocoo().tocsr(), m)):
        for base in (0, 1):
            arrays = converted.to_arrays(index_base=base)
            np.testing.assert_array_equal(fw.host(arrays[2]), np.full(majors + 1, base))
            assert type(converted)(arrays, (m, k), index_base=base).shape == (m, k)
    check_dense_product(fw, a, np.ones(k))
    check_dense_product(fw, a, np.ones((k, n)))
    on_left = pgl.matmul(fw.array(np.ones((m, k))), fw.sparse(b))
    np.testing.assert_array_equal(fw.host(on_left), np.zeros((m, n)), strict=True)


def check_large_product(fw, a, b, entries):
    """The count, the order, and the values through a product with random vectors."""
    product = pgl.matmul(fw.sparse(a), fw.sparse(b))
    _, data, indices, indptr = fw.parts(product)
    assert len(data) == int(indptr[-1]) == entries
    assert is_canonical(indices, indptr)
    probe = gaussian(b.shape[1])
    found = fw.host(pgl.matmul(product, fw.array(probe)))
    expected = a @ (b @ probe)
    assert abs(found - expected).max() <= 1e-13 * abs(expected).max()


@pytest.mark.large
@pytest.mark.parametrize(("n", "entries"), [(2000, 55_948_008), (2500, 87_435_008)])
def test_ginkgo_1794_the_gradient_times_its_transpose(gpu_fw, n, entries):
    """https://github.com/ginkgo-project/ginkgo/issues/1794"""
    g = gradient(n)
    check_large_product(gpu_fw, g, g.T, entries)
    check_large_product(gpu_fw, g.T.tocsr(), g, 5 * n * n - 4 * n)


def test_cuda_library_samples_38_a_long_difference_matrix(fw):
    """https://github.com/NVIDIA/CUDALibrarySamples/issues/38"""
    rows = 4_194_305
    first = np.arange(rows, dtype=np.int32)
    d = differences(np.stack([first, first + 1], 1), rows + 1)
    check_large_product(fw, d, d.T, 3 * rows - 2)


def test_ginkgo_1794_the_fall_back_at_a_small_size(fw):
    """https://github.com/ginkgo-project/ginkgo/issues/1794"""
    g = gradient(40)
    with pgl.workspace_limit(30_000 if fw.on_gpu else 60_000), traced() as trace:
        check_sparse_product(fw, g, g.T.tocsr())
    assert ("row_panels" in trace.steps) == fw.on_gpu


large_stencil = cache(stencil)


@pytest.mark.large
def test_ginkgo_1794_more_products_than_int32_can_count(gpu_fw):
    """https://github.com/ginkgo-project/ginkgo/issues/1794"""
    a = large_stencil(160)
    check_large_product(gpu_fw, a, a, 500_566_184)


def test_ginkgo_1794_a_declared_entry_that_was_never_filled(fw):
    """https://github.com/ginkgo-project/ginkgo/issues/1794"""
    g = gradient(4)
    arrays = np.append(g.data, 0), np.append(g.indices, np.int32(0)), g.indptr
    padded = fw.compressed("csc", g.shape[::-1], *map(fw.array, arrays))
    with pytest.raises(ValueError, match=r"b\.indptr\[24\] is 48, .* entries, at 49"):
        pgl.matmul(fw.sparse(g), padded)


def test_uni20_checks_of_a_careful_binding(fw):
    """The checks in the cuSOLVER SVD of the Uni20 library, and the input that it declines.

    Overlap, devices and spans have many cases of their own in test_svd_out.py and
    test_array_interface.py, and the freeing of scratch in test_process.py.
    """
    check_svd(fw, gaussian((70, 200)))
    assert tuple(pgl.svd(fw.array(np.ones((3, 0)))).U.shape) == (3, 3)
    x = fw.array(gaussian((4, 4)))
    u, s, _ = pgl.svd(x)
    with pytest.raises(ValueError, match="overlaps x"):
        pgl.svd(x, out=(u, s, x))
    with pytest.raises(ValueError, match="overlaps out"):
        pgl.svd(x, out=(u, s, u))
    no_route = traced(disable=["jacobi", "eigh", "perturbed_eigh", "gesvd"])
    with no_route, pytest.raises(np.linalg.LinAlgError, match="did not converge"):
        pgl.svd(x)


@pytest.mark.large
def test_uni20_a_leading_dimension_beyond_int32(gpu_fw):
    """The checks in the cuSOLVER SVD of the Uni20 library."""
    host = gaussian((2, 2000), np.float32)
    buffer = gpu_fw.broadcast(np.float32([0]), (2, 2**31 + 5)) + 0
    x = buffer[:, :2000]
    x[...] = gpu_fw.array(host)
    for disable in ([], ["narrow"]):
        with traced(disable=disable):
            check_svd(gpu_fw, host, x=x)

"""Bugs that other libraries' sparse arrays and products have had."""

import numpy as np
import pytest
import scipy.sparse

import pygpulinalg as pgl

from ..support.dense import gaussian
from ..support.sparse import (
    assert_dense_product,
    check_dense_product,
    ours,
    outer_factors,
    random_sparse,
)


def test_cuda_jl_962_a_dense_operand_without_columns(fw):
    """https://github.com/JuliaGPU/CUDA.jl/issues/962"""
    assert check_dense_product(fw, random_sparse(10, 10, 0.3).tocsc(), np.ones((10, 0))).shape == (
        10,
        0,
    )


def test_cupy_3620_coo_in_column_order(fw):
    """https://github.com/cupy/cupy/issues/3620"""
    a = scipy.sparse.coo_array((np.ones(6), ([0, 1, 2, 1, 2, 2], [0, 0, 0, 1, 1, 2])))
    np.testing.assert_array_equal(check_dense_product(fw, a, np.ones(3)), [1, 2, 3])


def test_pytorch_60277_more_entries_than_places(fw):
    """https://github.com/pytorch/pytorch/issues/60277"""
    a = scipy.sparse.csr_array((np.arange(5.0), np.ones(5, int), [0, 5]), (1, 3))
    np.testing.assert_array_equal(check_dense_product(fw, a, np.ones(3)), [10])


def test_pytorch_138068_a_row_index_out_of_range(fw):
    """https://github.com/pytorch/pytorch/issues/138068"""
    bad = fw.coo((1024, 256), np.ones(2), [3, 1066], [0, 0])
    with pytest.raises(ValueError, match=r"a\.row\[1\] is 1066, .* below 1024"):
        pgl.matmul(bad, fw.array(np.ones((256, 4))))
    with pytest.raises(ValueError, match=r"row\[1\] is 1066"):
        pgl.csr_array(bad)


def test_cupy_7335_eliminate_zeros_keeps_negative_values(fw):
    """https://github.com/cupy/cupy/issues/7335"""
    a = ours(fw, scipy.sparse.csr_array(([1, -5.2, 2, 0], [0, 1, 0, 1], [0, 2, 4])))
    a.eliminate_zeros()
    np.testing.assert_array_equal(fw.host(a.data), [1, -5.2, 2])


def test_trilinos_11926_a_column_of_a_matrix_of_odd_height(fw):
    """https://github.com/trilinos/Trilinos/issues/11926"""
    a, columns = random_sparse(21, 21, 0.3), gaussian((3, 21))
    for matrix in (fw.sparse(a), ours(fw, a)):
        assert_dense_product(fw.host(pgl.matmul(matrix, fw.array(columns)[1])), a, columns[1])


@pytest.mark.parametrize("entries", [0, 20])
def test_cub_280_empty_rows_give_exact_zeros(fw, entries):
    """https://github.com/NVIDIA/cub/issues/280, https://github.com/NVIDIA/cub/issues/659"""
    places = np.random.default_rng(0).integers(1000, size=(2, entries))
    a = scipy.sparse.csr_array((np.ones(entries), places), (1000, 1000))
    poison = [fw.array(np.full(1000, np.nan)) for _ in range(50)]
    del poison
    assert not np.delete(check_dense_product(fw, a, gaussian(1000)), places[0]).any()


def test_cuda_jl_2945_the_conjugate_transpose_of_csc(fw):
    """https://github.com/JuliaGPU/CUDA.jl/issues/2945"""
    a, x = random_sparse(3, 3, 0.8, np.complex128).tocsc(), gaussian(3, np.complex128)
    assert_dense_product(fw.host(ours(fw, a).conj().T @ fw.array(x)), a.conj().T, x)


@pytest.mark.parametrize("width", [(), (50,)], ids=str)
def test_cupy_9323_the_same_bits_every_time(fw, width):
    """https://github.com/cupy/cupy/issues/9323"""
    a = random_sparse(1000, 1000, 0.25, np.float32)
    x = fw.array(gaussian((1000, *width), np.float32))
    for matrix in (fw.sparse(a), ours(fw, a), ours(fw, a).T):
        assert len({fw.host(pgl.matmul(matrix, x)).tobytes() for _ in range(50)}) == 1


@pytest.mark.large
def test_cupy_10033_the_gram_matrix_of_a_well_filled_matrix(gpu_fw):
    """https://github.com/cupy/cupy/issues/10033"""
    dense = gpu_fw.gaussian((50_000, 5000), np.float32)
    dense *= abs(dense) > 1.96
    x = pgl.csr_array(dense)
    expected = pgl.gram(dense)
    for found in ((x.T @ x).toarray(), pgl.gram(x)):
        assert float(abs(found - expected).max()) <= 1e-6 * float(expected.max())
    assert float(expected[0, 0]) == pytest.approx(float((dense[:, 0] ** 2).sum()), rel=1e-5)


@pytest.mark.large
def test_cupy_6864_a_product_with_more_entries_than_int32_can_count(gpu_fw):
    """https://github.com/cupy/cupy/issues/6864"""
    m, n = 50_000, 44_000
    _, data, indices, indptr = gpu_fw.parts(pgl.matmul(*outer_factors(gpu_fw, m, n)))
    np.testing.assert_array_equal(gpu_fw.host(indptr), np.arange(m + 1) * n, strict=True)
    for row in (0, 2**31 // n, m - 1):
        entries = slice(row * n, (row + 1) * n)
        np.testing.assert_array_equal(gpu_fw.host(indices[entries]), np.arange(n), strict=True)
        np.testing.assert_array_equal(gpu_fw.host(data[entries]), row + 1)


def test_ginkgo_1573_a_beta_of_zero_reads_no_value_of_c(fw):
    """https://github.com/ginkgo-project/ginkgo/issues/1573"""
    a = random_sparse(8, 8, 0.3)
    expected, nans = 2 * (a @ a).toarray(), np.full((8, 8), np.nan)
    for c in (fw.array(nans), fw.sparse(scipy.sparse.csr_array(nans))):
        for b in (fw.array(a.toarray()), fw.sparse(a)):
            result = pgl.csr_array(pgl.addmm(c, fw.sparse(a), b, alpha=2, beta=0))
            np.testing.assert_allclose(fw.host(result.toarray()), expected, atol=1e-14)

"""Matrices from the folder given with --matrices."""

from functools import cache

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg

import pygpulinalg as pgl

from .support.dense import gaussian
from .support.gate import assert_within_gate, check_svd
from .support.sparse import check_dense_product, check_sparse_product
from .support.svds import check_svds


def load(file):
    loaded = scipy.sparse.csr_array(scipy.io.mmread(file, spmatrix=False))
    return loaded.astype(np.result_type(loaded.dtype, np.float64))


def in_single(matrix):
    return matrix.astype(np.complex64 if np.iscomplexobj(matrix) else np.float32)


@pytest.fixture
def matrix(matrix_file):
    return load(matrix_file)


@cache
def largest_values(file):
    """By LAPACK, or by ARPACK where that would take minutes."""
    matrix = load(file)
    if min(matrix.shape) <= 3000:
        return scipy.linalg.svdvals(matrix.toarray())
    return np.sort(scipy.sparse.linalg.svds(matrix, 40, return_singular_vectors=False, rng=0))[::-1]


def test_products(fw, matrix):
    for a in (matrix, matrix.T):
        check_dense_product(fw, a, gaussian(a.shape[1]))
        check_dense_product(fw, a, gaussian((a.shape[1], 6)))
    check_sparse_product(fw, matrix, matrix.T)


@pytest.mark.parametrize("single", [False, True], ids=["double", "single"])
def test_svd_of_the_leading_block(fw, matrix, single):
    if single:
        matrix = in_single(matrix)
    check_svd(fw, matrix[:600, :480].toarray())
    if fw.on_gpu:
        x = fw.array(matrix[:3000, :3000].toarray())
        assert_within_gate(x, *pgl.svd(x, full_matrices=False))


@pytest.mark.parametrize("k", [3, 24])
def test_svds(fw, matrix, matrix_file, k):
    for a in (matrix, in_single(matrix)):
        check_svds(fw, a, k, exact=largest_values(matrix_file))

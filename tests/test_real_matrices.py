"""Matrices from the folder given with --matrices."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import pygpulinalg as pgl

from .support.dense import gaussian
from .support.gate import assert_within_gate, check_svd
from .support.sparse import check_dense_product, check_sparse_product


@pytest.fixture
def matrix(matrix_file):
    loaded = scipy.sparse.csr_array(scipy.io.mmread(matrix_file, spmatrix=False))
    return loaded.astype(np.result_type(loaded.dtype, np.float64))


def test_products(fw, matrix):
    for a in (matrix, matrix.T):
        check_dense_product(fw, a, gaussian(a.shape[1]))
        check_dense_product(fw, a, gaussian((a.shape[1], 6)))
    check_sparse_product(fw, matrix, matrix.T)


@pytest.mark.parametrize("single", [False, True], ids=["double", "single"])
def test_svd_of_the_leading_block(fw, matrix, single):
    if single:
        matrix = matrix.astype(np.complex64 if np.iscomplexobj(matrix) else np.float32)
    check_svd(fw, matrix[:600, :480].toarray())
    if fw.on_gpu:
        x = fw.array(matrix[:3000, :3000].toarray())
        assert_within_gate(x, *pgl.svd(x, full_matrices=False))

"""Sparse test matrices, and checks of sparse products."""

import itertools

import numpy as np
import scipy.sparse

import pygpulinalg as pgl

from .dense import gaussian


def random_sparse(m, n, density, dtype=np.float64, seed=0):
    kept = np.random.default_rng(seed).random((m, n), np.float32) < density
    matrix = scipy.sparse.csr_array(kept, dtype=dtype)
    matrix.data = gaussian(matrix.nnz, dtype, seed + 1)
    return matrix


def _from_table(columns, kept, values, width):
    """CSR from a table with a line for each row."""
    indptr = np.zeros(len(columns) + 1, np.int32)
    np.cumsum(kept.sum(1), out=indptr[1:])
    data = np.broadcast_to(values, kept.shape)[kept]
    return scipy.sparse.csr_array((data, columns[kept], indptr), shape=(len(columns), width))


def differences(pairs, width):
    """A row of -1 and 1 for each pair of columns."""
    return _from_table(pairs, np.ones(pairs.shape, bool), np.array([-1.0, 1.0]), width)


def gradient(n):
    """The forward differences of an n × n grid."""
    grid = np.arange(n * n, dtype=np.int32).reshape(n, n)
    across = np.stack([grid[:, :-1].ravel(), grid[:, 1:].ravel()], 1)
    down = np.stack([grid[:-1].ravel(), grid[1:].ravel()], 1)
    return differences(np.concatenate([across, down]), n * n)


def stencil(n):
    """The 27-point stencil of an n³ grid, with a weight of its own for each neighbour."""
    moves = np.array(list(itertools.product((-1, 0, 1), repeat=3)), np.int32)
    x, y, z = ((np.arange(n)[:, None] + moves[:, axis]) for axis in range(3))
    x, y, z = ((axis >= 0) & (axis < n) for axis in (x, y, z))
    kept = (x[:, None, None] & y[None, :, None] & z[None, None, :]).reshape(-1, 27)
    columns = np.arange(n**3, dtype=np.int32)[:, None] + moves @ np.array([n * n, n, 1], np.int32)
    return _from_table(columns, kept, np.linspace(-1.0, 1.7, 27), n**3)


def scrambled(matrix, seed=0):
    """The same CSR or CSC matrix, with each entry stored as two halves, in random order."""
    major = np.repeat(np.arange(len(matrix.indptr) - 1), 2 * np.diff(matrix.indptr))
    order = np.lexsort((np.random.default_rng(seed).random(len(major)), major))
    arrays = np.repeat(matrix.data / 2, 2)[order], np.repeat(matrix.indices, 2)[order]
    return type(matrix)((*arrays, 2 * matrix.indptr), shape=matrix.shape)


def with_index_type(matrix, dtype):
    matrix = matrix.copy()
    matrix.indices, matrix.indptr = matrix.indices.astype(dtype), matrix.indptr.astype(dtype)
    return matrix


def _pattern(matrix):
    ones = np.ones(len(matrix.data))
    return type(matrix)((ones, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)


def _wide(operand):
    return operand.astype(np.result_type(operand.dtype, np.float64))


def _tolerance(dtype):
    return 50 * np.finfo(dtype).eps


def assert_dense_product(result, a, b):
    """Entry by entry, relative to |a| |b|, so that an empty row must give exact zeros."""
    a, b = _wide(a), _wide(b)
    expected = a @ b
    assert result.shape == expected.shape
    assert (abs(result - expected) <= _tolerance(result.dtype) * (abs(a) @ abs(b))).all()


def assert_sparse_product(result, a, b):
    """The structure is that of the patterns' product, in canonical order, and the values right."""
    structure = (_pattern(a) @ _pattern(b)).asformat(a.format)
    structure.sum_duplicates()
    assert (result.format, result.shape) == (a.format, structure.shape)
    np.testing.assert_array_equal(result.indptr, structure.indptr)
    np.testing.assert_array_equal(result.indices, structure.indices)
    a, b = _wide(a), _wide(b)
    excess = abs(_wide(result) - a @ b) - _tolerance(result.dtype) * (abs(a) @ abs(b))
    assert (excess.data <= 0).all()


def check_sparse_product(fw, a, b):
    result = fw.scipy(pgl.matmul(fw.sparse(a), fw.sparse(b)))
    assert_sparse_product(result, a, b)
    return result


def check_dense_product(fw, a, x):
    result = pgl.matmul(fw.sparse(a), fw.array(x))
    assert fw.is_array(result)
    assert_dense_product(fw.host(result), a, x)
    return fw.host(result)


def is_canonical(indices, indptr):
    """For the arrays of any library, where they are."""
    falls = indices[:-1] >= indices[1:]
    starts = indptr[(indptr > 0) & (indptr < len(indices))]
    falls[starts - 1] = False
    return not bool(falls.any())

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


def prolongation(a, n):
    """Multigrid's smoothed aggregation of an n³ grid, in cubes of three points a side."""
    line = scipy.sparse.csr_array((np.ones(n), (np.arange(n), np.arange(n) // 3)))
    cubes = scipy.sparse.kron(scipy.sparse.kron(line, line), line, format="csr")
    smoothed = cubes + 0.1 * (abs(a) @ cubes)
    smoothed.sort_indices()
    return with_index_type(smoothed, np.int32)


def with_row_lengths(lengths, width, seed=0):
    """Columns are random, and may repeat."""
    indptr = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    indices = np.random.default_rng(seed).integers(width, size=indptr[-1], dtype=np.int32)
    return scipy.sparse.csr_array((gaussian(indptr[-1]), indices, indptr), (len(lengths), width))


PATTERNS = {
    "stencil": lambda: stencil(7),
    "gradient": lambda: gradient(40),
    "mostly empty": lambda: with_row_lengths([0] * 3000 + [5] + [0] * 2500 + [700, 0, 0], 50),
    "long rows": lambda: with_row_lengths([4000, 0, 1152, 1151, 3, 2500], 5000),
    "power law": lambda: with_row_lengths(np.random.default_rng(0).zipf(1.6, 400) % 2000, 3000),
    "stacked bands": lambda: scipy.sparse.vstack(
        [scipy.sparse.eye_array(5000, 200_000, k=k) for k in (190_000, 7, 190_500)], format="csr"
    ),
    "near and far columns": lambda: scipy.sparse.vstack(
        [
            with_row_lengths([9] * 500, 100) @ scipy.sparse.eye_array(100, 70_000, k=66_000),
            with_row_lengths([9] * 200, 70_000),
        ],
        format="csr",
    ),
}


def _factors(lengths_of_a, lengths_of_b, width):
    a = with_row_lengths(lengths_of_a, len(lengths_of_b))
    b = with_row_lengths(lengths_of_b, width, seed=1)
    a.sum_duplicates()
    b.sum_duplicates()
    return a, b


def banded(n, width):
    diagonals = [gaussian(n - k, seed=k) for k in range(width)]
    return scipy.sparse.diags_array(diagonals, offsets=range(width), format="csr")


def _crowded_and_wide():
    """Nearly all entries lie in a sliver of the columns."""
    a, b = _factors([60, 3], [150] * 100, 20_000)
    b.resize(100, 5_000_000)
    b.indices[b.indices > 19_900] += 4_000_000
    return a, b


# Pairs (a, b) whose products, on a GPU, take each kernel and each of its ways, provided that the
# step "few_rows" is disabled.
PRODUCTS = {
    "threads": lambda: (gradient(12), gradient(12).T.tocsr()),
    "threads and others": lambda: _factors([1, 4, 0, 5, 2] * 60 + [90], [0, 1, 9, 3, 1] * 60, 60),
    "threads, 8 ways": lambda: (banded(200, 7), banded(200, 5)),
    "ranks": lambda: _factors([3] * 300, [3] * 900, 9000),
    "ranks, with repeats": lambda: _factors([7, 8, 0, 9, 3] * 30 + [2], [0, 8, 9, 3, 5] * 200, 20),
    "ranks, at their limits": lambda: _factors(
        [32, 33, 33, 0, 0, 16, 16, 1, 31, 2, 70] + [0] * 40 + [1] * 70 + [2] * 99 + [32],
        [4] * 90_000,
        900,
    ),
    "ranks and others": lambda: _factors([2, 1, 3, 5] * 80, [0, 1, 2] * 900 + [70] * 300, 500),
    "groups": lambda: _factors([17, 18, 0, 29, 23] * 30 + [2], [0, 8, 9, 3, 5] * 20, 60),
    "full rows": lambda: _factors([900, 1, 1024, 40], [4] * 9000, 30),
    "stencil": lambda: (stencil(5), stencil(5)),
    "warps of each class": lambda: _factors(range(0, 45), [13] * 400, 100_000),
    "groups that split": lambda: _factors(
        [5] * 100 + [40, 100, 0, 300, 1100, 9], [4] * 9000, 3_000_000
    ),
    "short rows of b": lambda: _factors([300, 70, 1500], [1, 2, 0, 3] * 2000, 40),
    "bitmap": lambda: _factors([50, 2, 500, 0, 9], [0, 1, 30, 200] * 200, 9000),
    "more sums than fit": lambda: _factors([40], [900] * 80, 40_000),
    "lengthy rows": lambda: _factors([1500, 5, 1200], [12] * 9000, 60_000),
    "nearly dense": lambda: _factors([700, 30], [60] * 900, 700),
    "several bitmaps": lambda: _factors([25], [400] * 50, 600_000),
    "wide": lambda: _factors([5, 15, 28, 70], [130] * 300, 5_000_000),
    "crowded and wide": _crowded_and_wide,
}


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


def with_values(matrix, dtype):
    return type(matrix)((gaussian(matrix.nnz, dtype), matrix.indices, matrix.indptr), matrix.shape)


def outer_factors(fw, m, n):
    column = scipy.sparse.csr_array(np.arange(1, m + 1, dtype=np.float32)[:, None])
    return fw.sparse(column), fw.sparse(scipy.sparse.csr_array(np.ones((1, n), np.float32)))


def sums_in_order(a, b):
    """The values of a product of canonical CSR matrices, added one by one along each row of a."""
    terms = b[a.indices]
    lengths = np.diff(terms.indptr)
    rows = np.repeat(np.repeat(np.arange(a.shape[0]), np.diff(a.indptr)), lengths)
    _, places = np.unique(rows * b.shape[1] + terms.indices, return_inverse=True)
    return np.bincount(places, np.repeat(a.data, lengths) * terms.data)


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


def assert_pruned(result, full, top_k, threshold):
    """`result` has just those entries of the CSR matrix `full` that the rule keeps."""
    sizes = np.nan_to_num(abs(_wide(full.data)), nan=np.inf, posinf=np.finfo(float).max)
    rows = np.repeat(np.arange(full.shape[0]), np.diff(full.indptr))
    ranks = np.empty(len(rows), int)
    ranks[np.lexsort((-sizes, rows))] = np.arange(len(rows)) - full.indptr[rows]
    kept = (ranks < (np.inf if top_k is None else top_k)) & (
        sizes > (-1 if threshold is None else threshold)
    )
    assert (result.format, result.shape) == ("csr", full.shape)
    np.testing.assert_array_equal(result.indptr, np.append(0, np.cumsum(kept))[full.indptr])
    np.testing.assert_array_equal(result.indices, full.indices[kept])
    np.testing.assert_array_equal(result.data, full.data[kept])


def ours(fw, host):
    return getattr(pgl, f"{host.format}_array")(fw.sparse(host))


def check_sparse_product(fw, a, b):
    result = fw.scipy(pgl.matmul(fw.sparse(a), fw.sparse(b)))
    assert_sparse_product(result, a, b)
    return result


def check_dense_product(fw, a, x):
    """With the framework's matrix, and with our array made from it."""
    for matrix in (ours(fw, a), fw.sparse(a)):
        result = pgl.matmul(matrix, fw.array(x))
        assert fw.is_array(result)
        assert_dense_product(fw.host(result), a, x)
    return fw.host(result)


def is_canonical(indices, indptr):
    """For the arrays of any library, where they are."""
    falls = indices[:-1] >= indices[1:]
    starts = indptr[(indptr > 0) & (indptr < len(indices))]
    falls[starts - 1] = False
    return not bool(falls.any())

"""Dask arrays: every kind of chunk, laziness, memory, and a real cluster that loses a worker."""

import os
import signal
import weakref
from functools import partial
from itertools import pairwise
from uuid import uuid4

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

import pygpulinalg as pgl

from .support import frameworks
from .support.dense import DTYPES, gaussian, hard_matrices, with_values
from .support.gate import assert_right_values, assert_valid, exact_values, gate, widen
from .support.sparse import random_sparse
from .support.svds import assert_good_triples, centered, default_tolerance

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

# Uneven, short and empty, and enough of them for a tree of two levels.
ROWS = (40, 0, 3, 25, 1, 12, 13, 0, 60, 9, 37)


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def fw(request):
    with dask.config.set(scheduler="synchronous"):
        yield frameworks.load(request.param)


def chunked(fw, host, rows=ROWS):
    ends = np.cumsum([0, *rows])
    place = fw.sparse if scipy.sparse.issparse(host) else fw.array
    blocks = [place(host[first:end]) for first, end in pairwise(ends)]
    name = f"x-{uuid4().hex}"
    graph = {(name, number, 0): block for number, block in enumerate(blocks)}
    return da.Array(graph, name, (tuple(rows), (host.shape[1],)), meta=place(host[:0, :0]))


def computed(fw, *arrays):
    assert all(isinstance(array, da.Array) for array in arrays)
    results = dask.compute(*arrays)
    for lazy, result in zip(arrays, results, strict=True):
        assert (lazy.shape, lazy.dtype) == (result.shape, result.dtype)
        assert type(result) is type(lazy._meta) or lazy.ndim == 0
    return [fw.host(result) for result in results]


@pytest.mark.parametrize("dtype", DTYPES)
def test_hard_matrices(fw, dtype):
    for host in hard_matrices(sum(ROWS), 12, dtype).values():
        x = chunked(fw, host)
        *factors, values = computed(fw, *pgl.svd(x, full_matrices=False), pgl.svdvals(x))
        assert_valid(host, *factors)
        assert_right_values(values, exact_values(host))


@pytest.mark.parametrize(
    "rows", [(2, 3), (7,), (2,) * 70], ids=["wide", "one chunk", "three levels"]
)
def test_other_trees(fw, rows):
    host = gaussian((sum(rows), 6), np.complex64)
    assert_valid(host, *computed(fw, *pgl.svd(chunked(fw, host, rows), full_matrices=False)))


def test_integers_and_chunks_of_columns():
    host = np.random.default_rng(0).integers(9, size=(50, 6))
    factors = pgl.svd(da.from_array(host, (20, 4)), full_matrices=False)
    assert_valid(host.astype(float), *dask.compute(*factors))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_sparse_chunks(fw, dtype):
    host = random_sparse(sum(ROWS), 12, 0.3, dtype)
    assert_valid(host.toarray(), *computed(fw, *pgl.svd(chunked(fw, host), full_matrices=False)))


def with_large_means(sparse, dtype):
    host = random_sparse(sum(ROWS), 30, 0.3, dtype).toarray()
    host[:, ::4] += 1e4 + gaussian((sum(ROWS), 8), dtype)
    return host, scipy.sparse.csr_array(host) if sparse else host


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("center", [False, True])
def test_gram(fw, center, sparse, dtype):
    host, stored = with_large_means(sparse, dtype)
    a = centered(widen(host)) if center else widen(host)
    expected = a.conj().T @ a
    (found,) = computed(fw, pgl.gram(chunked(fw, stored), center=center))
    assert abs(found - expected).max() <= max(gate(1, dtype), 1e-12) * abs(expected).max()


def check_largest(fw, host, x, k, center):
    result = pgl.svds(x, k, center=center)
    u, s, vh, residuals = computed(fw, *result, result.residuals)
    a = centered(widen(host)) if center else widen(host)
    tol = default_tolerance(host.dtype)
    assert_good_triples(a, u, s, vh, tol)
    assert abs(s - scipy.linalg.svdvals(a)[:k]).max() <= tol * s[0]
    assert residuals.max() <= tol * s[0]
    return result


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("center", [False, True])
def test_svds(fw, center, sparse, dtype):
    host, stored = with_large_means(sparse, dtype)
    result = check_largest(fw, host, chunked(fw, stored), 11, center)
    if center:
        mean, variance = computed(fw, result.mean, result.total_variance)
        np.testing.assert_allclose(mean, widen(host).mean(0), atol=1e4 * gate(1, dtype))
        np.testing.assert_allclose(variance, widen(host).var(0, ddof=1).sum(), rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_svds_of_hard_matrices(fw, dtype):
    matrices = hard_matrices(sum(ROWS), 20, dtype)
    tol = default_tolerance(dtype)
    matrices["hidden"] = with_values(sum(ROWS), 20, np.r_[1, 3 * tol * 0.9 ** np.arange(19)], dtype)
    for name, host in matrices.items():
        try:
            check_largest(fw, host, chunked(fw, host), 5, False)
        except Exception as error:
            raise AssertionError(name) from error


def test_bad_input():
    x = da.ones((9, 3), chunks=(4, 3))
    for call, message in (
        (lambda: pgl.svd(x), "full_matrices=False"),
        (lambda: pgl.svdvals(x[None]), "one matrix"),
        (lambda: pgl.gram(x[x[:, 0] > 0]), "compute_chunk_sizes"),
        (lambda: pgl.svds(x, 4), "k is 4"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="Dask array"):
        pgl.pinv(x)
    for lazy in (pgl.svdvals(x * np.nan), pgl.svds(x * np.nan, 1).S):
        with pytest.raises(np.linalg.LinAlgError, match="not finite"):
            lazy.compute()
    assert np.isnan(pgl.svdvals(x * np.nan, check_finite=False).compute()).all()


def generated(make, count, rows, meta):
    """Chunk i is make(i)."""
    numbers = da.arange(count, chunks=1)[:, None]
    return numbers.map_blocks(lambda i: make(int(i[0, 0])), chunks=(rows, meta.shape[1]), meta=meta)


@pytest.mark.parametrize(
    "function", [partial(pgl.svd, full_matrices=False), partial(pgl.svds, center=True)]
)
def test_nothing_runs_early_and_chunks_are_not_kept(function):
    made, most = [], []

    def make(number):
        chunk = gaussian((50, 8), seed=number)
        made.append(weakref.ref(chunk))
        most.append(sum(reference() is not None for reference in made))
        return chunk

    u, s, _ = function(generated(make, 40, 50, np.empty((0, 8))))
    assert not made
    squares, _ = dask.compute((u * u).sum(0), s, scheduler="synchronous")
    np.testing.assert_allclose(squares, 1)
    assert max(most) <= 4


def _dies_once(marker, number):
    if number == 13 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return gaussian((300, 10), seed=number)


def test_a_cluster_of_processes_that_loses_a_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    host = np.concatenate([gaussian((300, 10), seed=number) for number in range(20)])
    x = generated(partial(_dies_once, tmp_path / "died"), 20, 300, np.empty((0, 10)))
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster),
    ):
        assert_valid(host, *dask.compute(*pgl.svd(x, full_matrices=False)))
        assert (tmp_path / "died").exists()
        kept = x.persist()
        assert_valid(host, *dask.compute(*pgl.svd(kept, full_matrices=False)))
        assert_good_triples(centered(host), *dask.compute(*pgl.svds(kept, 3, center=True)), 1e-8)


@pytest.mark.large
def test_a_matrix_larger_than_the_card(cupy_fw):
    xp, rows, cols = cupy_fw.xp, 4_000_000, 64
    count = int(1.2 * xp.cuda.Device().mem_info[1]) // (rows * cols * 4)
    scales = xp.asarray(0.9 ** np.arange(cols), np.float32)
    meta = xp.empty((0, cols), np.float32)
    x = generated(
        lambda seed: cupy_fw.gaussian((rows, cols), np.float32, seed) * scales, count, rows, meta
    )
    with dask.config.set(scheduler="synchronous"):
        u, s, vh = pgl.svd(x, full_matrices=False)
        s, vh, products, last_u, last_x = dask.compute(s, vh, pgl.gram(u), u[-1000:], x[-1000:])
    bar = gate(cols, np.float32)
    assert xp.linalg.norm(products - xp.eye(cols)) <= bar * cols**0.5
    assert xp.linalg.norm((last_u * s) @ vh - last_x) <= bar * xp.linalg.norm(last_x)

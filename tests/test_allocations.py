"""Each allocation of each function fails in turn, alone and with all that follow it."""

import weakref
from functools import partial

import numpy as np
import pytest

import pygpulinalg as pgl
from pygpulinalg._adapters import adapter_type
from pygpulinalg._testing import traced

from .support.dense import gaussian, with_values
from .support.sparse import random_sparse, scrambled


def graded(fw):
    return fw.array(with_values(200, 140, np.logspace(0, -15, 140)))


def tall(fw):
    return fw.array(with_values(9000, 6, np.logspace(0, -15, 6)))


def plain(fw):
    return fw.array(gaussian((2, 200, 140), np.complex64))


def foreign(fw):
    return fw.sparse(scrambled(random_sparse(600, 600, 0.03)))


def ours(fw):
    return pgl.csr_array(foreign(fw))


def with_means(fw):
    host = random_sparse(900, 300, 0.03).toarray()
    host[:, :2] += 1e4
    return pgl.csr_array(fw.array(host))


def rebuilt(u, s, vh):
    """Unlike the factors, this does not depend on the route."""
    return (u[..., : s.shape[-1]] * s[..., None, :]) @ vh


def largest(a):
    with traced(disable=["top_of_gram"]):
        return pgl.svds(a, 3, center=True)


def with_dense(a):
    return pgl.matmul(a, a.data[:600]), pgl.matmul(a.data[:1800].reshape(3, 600), a)


CASES = {
    "svd": (graded, pgl.svd),
    "svd of a stack": (plain, partial(pgl.svd, full_matrices=False)),
    "svdvals": (graded, pgl.svdvals),
    "svdvals of a tall matrix": (tall, pgl.svdvals),
    "svd_truncated": (graded, partial(pgl.svd_truncated, max_rank=5)),
    "svds": (graded, partial(pgl.svds, k=3)),
    "dense Lanczos": (graded, largest),
    "sparse Lanczos": (with_means, largest),
    "polar": (plain, pgl.polar),
    "pinv": (plain, pgl.pinv),
    "matrix_rank": (plain, pgl.matrix_rank),
    "matrix_norm": (plain, partial(pgl.matrix_norm, ord="nuc")),
    "dense gram": (graded, partial(pgl.gram, center=True)),
    "sparse gram": (with_means, partial(pgl.gram, center=True)),
    "product": (foreign, lambda a: pgl.matmul(a, a)),
    "pruned product": (foreign, lambda a: pgl.matmul(a, a, top_k=5)),
    "first dense products": (ours, lambda a: with_dense(pgl.csr_array(a.to_arrays(), a.shape))),
    "addmm": (foreign, lambda a: pgl.addmm(a, a, a, alpha=2)),
    "constructor": (foreign, pgl.csc_array),
    "methods": (ours, lambda a: ((a + a.T) * 2, a[5:50], a.toarray(), a.diagonal(), a.sum())),
}


def on_host(fw, result):
    if isinstance(result, pgl.SVDResult):
        return [rebuilt(*map(fw.host, result))]
    if isinstance(result, tuple):
        return [array for part in result for array in on_host(fw, part)]
    if fw.is_array(result) and "sparse" not in str(getattr(result, "layout", "")):
        return [fw.host(result).copy()]
    return [pgl.csr_array(result).to_scipy().toarray()]


class FailingPool:
    def __init__(self, allocate):
        self.allocate = allocate
        self.failing = range(0)
        self.made = []

    def empty(self, adapter, shape, dtype):
        if len(self.made) in self.failing:
            self.made.append(lambda: None)
            raise MemoryError
        array, address = self.allocate(adapter, shape, dtype)
        self.made.append(weakref.ref(array))
        return array, address

    def run(self, call, failing):
        self.failing, self.made = failing, []
        try:
            return call()
        finally:
            self.failing = range(0)


@pytest.mark.parametrize("name", CASES)
def test_a_right_result_or_a_memory_error_and_no_leak(fw, name, monkeypatch):
    make, function = CASES[name]
    call = partial(function, make(fw))
    adapter = adapter_type(fw.array(np.ones(1)))
    pool = FailingPool(adapter.empty)
    monkeypatch.setattr(adapter, "empty", lambda *arguments: pool.empty(*arguments))
    result = pool.run(call, range(0))
    count = len(pool.made)
    expected = on_host(fw, result)
    for first in range(count):
        for failing in (range(first, first + 1), range(first, 10**9)):
            try:
                found = on_host(fw, pool.run(call, failing))
            except MemoryError as error:
                message = str(error)
                assert "could not" in message
            else:
                for array, right in zip(found, expected, strict=True):
                    assert abs(array - right).max() <= 1e-5 * abs(right).max()
            assert all(reference() is None for reference in pool.made)

"""Threads, signals, failing allocations and imports."""

import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pygpulinalg as pgl
from pygpulinalg._adapters import adapter_type

from .support.dense import gaussian, with_values
from .support.gate import assert_valid
from .support.sparse import assert_pruned, assert_sparse_product, random_sparse


def run_python(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, check=True
    ).stdout


def test_import_loads_no_framework_and_no_cuda():
    script = "import sys, pygpulinalg; print(*sys.modules); print(open('/proc/self/maps').read())"
    loaded = run_python("-c", script)
    assert {"scipy", "torch", "cupy", "jax", "cuda"}.isdisjoint(loaded.split())
    assert "_cuda_backend" not in loaded


@pytest.mark.parametrize("place", ["anywhere", pytest.param("GPU 0", marks=pytest.mark.gpu)])
def test_the_demonstration(place):
    lines = run_python("-m", "pygpulinalg").splitlines()
    assert lines[0].startswith(f"pygpulinalg {pgl.__version__}")
    assert place == "anywhere" or f"On {place}:" in lines
    assert sum(line.endswith(" ok") for line in lines) == 4


def test_the_workspace_limit_belongs_to_its_thread():
    host = gaussian((200, 100))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with pgl.workspace_limit(0):
            assert_valid(host, *pool.submit(pgl.svd, host).result())


def test_ctrl_c_stops_a_long_call(fw):
    """The signal comes from a thread that can run only if the call has released the GIL."""
    endless = fw.broadcast(gaussian((3000, 100), np.float32), (300_000, 3000, 100))
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        pgl.svdvals(endless)
    np.testing.assert_array_equal(fw.host(pgl.svdvals(fw.array(np.eye(2)))), [1, 1])


def svd_case(fw):
    host = with_values(300, 200, np.logspace(0, -15, 200))
    x = fw.array(host)
    return lambda: pgl.svd(x), lambda result: assert_valid(host, *map(fw.host, result))


def product_case(fw):
    host = random_sparse(900, 900, 0.03)
    a, b = fw.sparse(host), fw.sparse(host.T.tocsr())
    return lambda: pgl.matmul(a, b), lambda c: assert_sparse_product(fw.scipy(c), host, host.T)


def pruned_case(fw):
    host = random_sparse(900, 900, 0.03)
    a = fw.sparse(host)
    full = fw.scipy(pgl.matmul(a, a))
    return lambda: pgl.matmul(a, a, top_k=5), lambda c: assert_pruned(fw.scipy(c), full, 5, None)


@pytest.mark.parametrize("case", [svd_case, product_case, pruned_case])
def test_any_one_allocation_may_fail(fw, case, monkeypatch):
    call, check = case(fw)
    adapter = adapter_type(fw.array(np.ones(1)))
    allocate = adapter.empty
    made = []
    failing = None

    def failing_empty(self, shape, dtype):
        if len(made) == failing:
            made.append(lambda: None)
            raise MemoryError
        array, address = allocate(self, shape, dtype)
        made.append(weakref.ref(array))
        return array, address

    monkeypatch.setattr(adapter, "empty", failing_empty)
    call()
    recovered = 0
    for failing in range(0, len(made), len(made) // 25 + 1):  # noqa: B007
        made.clear()
        try:
            check(call())
            recovered += 1
        except MemoryError as error:
            message = str(error)
            assert "could not" in message
        assert all(reference() is None for reference in made)
    assert recovered > 0

"""Threads, signals, memory, forks and imports."""

import gc
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import pygpulinalg as pgl

from .support import frameworks
from .support.dense import gaussian
from .support.gate import assert_valid, assert_within_gate
from .support.sparse import ours, random_sparse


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


@pytest.fixture
def ctrl_c_raises():
    """A shell starts its background jobs with that signal ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("ctrl_c_raises")
def test_ctrl_c_stops_a_long_call(fw):
    """The signal comes from a thread that can run only if the call has released the GIL."""
    endless = fw.broadcast(gaussian((3000, 100), np.float32), (300_000, 3000, 100))
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        pgl.svdvals(endless)
    np.testing.assert_array_equal(fw.host(pgl.svdvals(fw.array(np.eye(2)))), [1, 1])


def test_a_forked_child_can_use_it(fw):
    """The parent has only imported it, as a data loader's would have."""
    script = f"""
import multiprocessing, numpy as np, pygpulinalg as pgl
from tests.support import frameworks
def child():
    fw = frameworks.load({fw.name!r})
    print(fw.host(pgl.svdvals(fw.array(np.diag([1.0, 2.0])))).tolist(), flush=True)
process = multiprocessing.get_context("fork").Process(target=child)
process.start()
process.join()
"""
    assert run_python("-c", script).strip() == "[2.0, 1.0]"


@pytest.mark.gpu
@pytest.mark.parametrize("order", ["pygpulinalg, torch, cupy", "cupy, torch, pygpulinalg"])
def test_either_order_of_imports(order):
    if reason := frameworks.why_missing("cupy") or frameworks.why_missing("torch-cuda"):
        pytest.skip(reason)
    script = f"""
for name in {order!r}.split(", "):
    module = globals()[name] = __import__(name)
    if name == "pygpulinalg":
        module.svd(module.DeviceArray.from_numpy(__import__("numpy").eye(200)))
for x, linalg in ((torch.eye(200, device="cuda"), torch.linalg), (cupy.eye(200), cupy.linalg)):
    print(round(float(pygpulinalg.svdvals(x).sum() + linalg.svd(x)[1].sum())))
"""
    assert run_python("-c", script).split() == ["400", "400"]


def test_sixteen_threads_on_their_own_streams(fw):
    dense = fw.array(gaussian((400, 150), np.float32))
    sparse = ours(fw, random_sparse(600, 400, 0.02, np.float32))

    def work(_=None):
        with fw.new_stream() if fw.on_gpu else nullcontext():
            results = (
                pgl.svd(dense).U,
                pgl.svds(sparse, 3).U,
                sparse @ dense,
                (sparse @ sparse.T).data,
            )
            return [fw.host(result) for result in results]

    expected = work()
    with ThreadPoolExecutor(16) as pool:
        for found in pool.map(work, range(32)):
            assert all(map(np.array_equal, found, expected))


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def python_blocks():
    """The cache of attribute look-ups holds on to a few thousand names, which is no leak."""
    gc.collect()
    sys._clear_type_cache()
    return sys.getallocatedblocks()


def test_memory_is_flat_over_a_hundred_thousand_calls(fw):
    x, sparse = fw.array(gaussian((4, 4))), fw.sparse(random_sparse(4, 4, 0.5))
    array, bad = pgl.csr_array(sparse), fw.array(np.full((2, 2), np.nan))

    def fail():
        with suppress(np.linalg.LinAlgError):
            pgl.svd(bad)

    cheap = [
        partial(f, x) for f in (pgl.svd, pgl.polar, pgl.pinv, pgl.matrix_norm, array.__matmul__)
    ]
    dear = [fail, partial(pgl.svds, x, 2), partial(pgl.matmul, sparse, sparse), array.tocsc]

    def run(rounds):
        for _ in range(rounds):
            for call in 20 * cheap + dear:
                call()

    run(50)
    before = resident_bytes(), python_blocks()
    run(1000)
    assert resident_bytes() - before[0] < 4e6
    assert python_blocks() - before[1] < 500


@pytest.mark.gpu
def test_a_shortage_is_a_memory_error_with_the_cache_of_pytorch_off(monkeypatch):
    if reason := frameworks.why_missing("torch-cuda"):
        pytest.skip(reason)
    monkeypatch.setenv("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")
    script = """
import torch, pygpulinalg as pgl
x = torch.ones(1_000_000, 1, device="cuda")
try:
    pgl.svd(x, full_matrices=True)
except MemoryError:
    print(round(pgl.svdvals(x).item()))
"""
    assert run_python("-c", script).split() == ["1000"]


@pytest.mark.large
def test_a_nearly_full_card(cupy_fw):
    x = cupy_fw.gaussian((1_000_000, 100), np.float64)
    x *= cupy_fw.xp.logspace(0, -12, 100)
    pgl.svd(x[:1000], full_matrices=False)
    cupy_fw.free_memory()
    ballast = cupy_fw.xp.empty(
        cupy_fw.xp.cuda.Device().mem_info[0] - x.nbytes - 60 * 2**20, np.uint8
    )
    factors = pgl.svd(x, full_matrices=False)
    with pytest.raises(MemoryError, match=r"U, of shape .* could not be allocated"):
        pgl.svd(x, full_matrices=False)
    del ballast
    cupy_fw.free_memory()  # CuPy makes its handles outside its pool.
    assert_within_gate(x, *factors)


@pytest.mark.large
@pytest.mark.parametrize("name", ["cupy", "torch-cuda"])
def test_a_first_call_on_a_card_that_the_pool_has_filled(name):
    if reason := frameworks.why_missing(name):
        pytest.skip(reason)
    script = f"""
import numpy as np, pygpulinalg as pgl
from pygpulinalg._adapters import adapter_type
from pygpulinalg._testing import traced
from tests.support import frameworks
fw = frameworks.load({name!r})
x = fw.array(np.diag(np.arange(300.0)))
adapter = adapter_type(x)(x, "x")
spare = [adapter.scratch(size) for size in 8 * [2**19] + [2**28]]
ballast = []
for bits in range(36, 19, -1):
    try:
        while True:
            ballast.append(adapter.scratch(2**bits))
    except MemoryError:
        pass

def largest():
    with traced(disable=["own_eigh"]):
        return round(fw.host(pgl.svd(x).S)[0])

del spare
try:
    print(largest())
except MemoryError:
    print("full")
del ballast
print(largest())
"""
    assert run_python("-c", script).split() in (["full", "299"], ["299", "299"])

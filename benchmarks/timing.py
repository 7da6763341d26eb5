"""Times one contender on one case, after checking its result."""

import gc
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from . import arrays

OURS = (f"ours, {arrays.NAME}", "ours, PyTorch")


@dataclass(frozen=True)
class Contender:
    name: str
    # Builds the operands, untimed, and returns the call to time.
    prepare: Callable[[], Callable[[], Any]]
    # The error of a result, as a share of what is allowed.
    judge: Callable[[Any], float]
    # Whose pool its memory comes from: "torch", arrays.POOL, or None where that cannot be read.
    pool: str | None = "torch"
    # A peer that loops over a stack gets part of it, and its time is multiplied by this.
    scale: float = 1.0


@dataclass(frozen=True)
class Measurement:
    milliseconds: float | None = None
    error: float | None = None
    peak_bytes: int | None = None
    failure: str | None = None

    @property
    def right(self) -> bool:
        return self.error is not None and self.error <= 1


def synchronize() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def free_pools() -> None:
    """So that no contender is short of memory that another has cached."""
    torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()


def _with_peak(call: Callable[[], Any], pool: str | None) -> tuple[Any, int | None]:
    """The result, and the most that the pool had lent at once for it, the result included."""
    if pool is None or not torch.cuda.is_available():
        return call(), None
    if pool == "torch":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        return call(), torch.cuda.max_memory_allocated() - before

    cupy = sys.modules["cupy"]
    default_pool = cupy.get_default_memory_pool()
    before = peak = default_pool.used_bytes()

    def allocate(nbytes: int) -> Any:
        nonlocal peak
        memory = default_pool.malloc(nbytes)
        peak = max(peak, default_pool.used_bytes())
        return memory

    with cupy.cuda.using_allocator(allocate):
        result = call()
    return result, peak - before


def _milliseconds(call: Callable[[], Any], repeats: int = 1) -> float:
    synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    synchronize()
    return 1e3 * (time.perf_counter() - start) / repeats


def milliseconds_for(call: Callable[[], Any]) -> float:
    first = _milliseconds(call)
    if first > 300:
        return first
    repeats = 10 if _milliseconds(call) < 1 else 1
    return statistics.median(_milliseconds(call, repeats) for _ in range(5))


def measure(contender: Contender) -> Measurement:
    free_pools()
    try:
        call = contender.prepare()
        result, peak_bytes = _with_peak(call, contender.pool)
        synchronize()
    except Exception as error:
        failure = f"{type(error).__name__}: {error}"[:200]
    else:
        share = contender.judge(result)
        del result
        if contender.scale != 1:
            peak_bytes = None
        return Measurement(milliseconds_for(call) * contender.scale, share, peak_bytes)
    gc.collect()  # The traceback held the contender's memory.
    return Measurement(failure=failure)

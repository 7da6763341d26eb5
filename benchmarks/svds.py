"""The contenders for the largest singular triples, and their judge."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch

import pygpulinalg as pgl

from . import arrays
from .timing import OURS, Contender

# Each value must be this near to the right one, relative to the largest.
TOLERANCE = 1e-4

LOWRANK = {f"lowrank-{iterations}": iterations for iterations in (2, 4, 10)}


def _reference_values(a: torch.Tensor, k: int, center: bool) -> torch.Tensor:
    """In double precision: from the Gram matrix, or for a sparse matrix by a Lanczos solver."""
    a = a.double()
    if a.layout is torch.strided:
        a = a - a.mean(0) if center else a
        return torch.linalg.eigvalsh(a.T @ a).flip(0)[:k].sqrt()
    values = _in_other(arrays.from_torch(a), k + 5, center)[1]
    return arrays.to_torch(values).sort(descending=True).values[:k]


def _lowrank(a: torch.Tensor, k: int, iterations: int, center: bool) -> Any:
    return torch.svd_lowrank(a - a.mean(0) if center else a, q=2 * k, niter=iterations)


def _in_other(a: Any, k: int, center: bool) -> Any:
    return arrays.svds(a - a.mean(0) if center else a, k)


def contenders(k: int, center: bool, a: torch.Tensor) -> list[Contender]:
    exact = cache(partial(_reference_values, a, k, center))

    def judge(factors: Any) -> float:
        found = arrays.to_torch(factors[1]).sort(descending=True).values[:k]
        return float((found - exact()).abs().max() / exact()[0]) / TOLERANCE

    def entry(name: str, function: Callable[..., Any], pool: str = "torch") -> Contender:
        def prepare() -> Callable[[], Any]:
            operand = a if pool == "torch" else arrays.from_torch(a)
            return partial(function, operand, k, center=center)

        return Contender(name, prepare, judge, pool)

    found = [entry(OURS[1], pgl.svds)]
    found += [entry(name, partial(_lowrank, iterations=n)) for name, n in LOWRANK.items()]
    if arrays.INSTALLED:
        found += [entry(OURS[0], pgl.svds, arrays.POOL), entry(arrays.NAME, _in_other, arrays.POOL)]
    return found

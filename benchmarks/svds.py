"""The contenders for the largest singular triples, and their judge."""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import scipy.sparse.linalg
import torch

import pygpulinalg as pgl

from .products import as_cupy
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
    if a.is_cuda:
        values = _cupy_svds(as_cupy(a), k + 5, center)[1].get()
    else:
        host = scipy.sparse.csr_array((a.values(), a.col_indices(), a.crow_indices()), a.shape)
        values = scipy.sparse.linalg.svds(host, k + 5, return_singular_vectors=False)
    return torch.tensor(sorted(values, reverse=True)[:k], device=a.device)


def _lowrank(a: torch.Tensor, k: int, iterations: int, center: bool) -> Any:
    return torch.svd_lowrank(a - a.mean(0) if center else a, q=2 * k, niter=iterations)


def _cupy_svds(a: Any, k: int, center: bool) -> Any:
    return import_module("cupyx.scipy.sparse.linalg").svds(a - a.mean(0) if center else a, k)


def contenders(k: int, center: bool, a: torch.Tensor) -> list[Contender]:
    exact = cache(partial(_reference_values, a, k, center))

    def judge(factors: Any) -> float:
        values = torch.from_dlpack(factors[1].copy()) if hasattr(factors[1], "get") else factors[1]
        found = values.sort(descending=True).values[:k]
        return float((found - exact()).abs().max() / exact()[0]) / TOLERANCE

    def entry(name: str, function: Callable[..., Any], through_cupy: bool = False) -> Contender:
        def prepare() -> Callable[[], Any]:
            return partial(function, as_cupy(a) if through_cupy else a, k, center=center)

        return Contender(name, prepare, judge, "cupy" if through_cupy else "torch")

    found = [entry(OURS[1], pgl.svds)]
    found += [entry(name, partial(_lowrank, iterations=n)) for name, n in LOWRANK.items()]
    if a.is_cuda and find_spec("cupy"):
        found += [
            entry(OURS[0], pgl.svds, through_cupy=True),
            entry("CuPy", _cupy_svds, through_cupy=True),
        ]
    return found

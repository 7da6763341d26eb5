"""The contenders for what is built on the SVD, and their judges."""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch

import pygpulinalg as pgl
from tests.support import gate

from .svd import SAMPLE, reference_values
from .timing import OURS, Contender


def _pinv(linalg: Any, x: Any) -> Any:
    """With one tolerance for all, as their defaults differ."""
    return linalg.pinv(x, rtol=1e-7) if linalg in (pgl, torch.linalg) else linalg.pinv(x, 1e-7)


def _two_norm(linalg: Any, x: Any) -> Any:
    if linalg in (pgl, torch.linalg):
        return linalg.matrix_norm(x, ord=2)
    return linalg.svd(x, compute_uv=False)[..., 0]


def _polar(linalg: Any, x: Any) -> Any:
    """The frameworks are spared the Hermitian factor."""
    if linalg is pgl:
        return pgl.polar(x).U
    u, _, vh = linalg.svd(x, full_matrices=False)
    return u @ vh


# Each takes a framework's linalg, or our package.
FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "pinv": _pinv,
    "matrix_rank": lambda linalg, x: linalg.matrix_rank(x),
    "2-norm": _two_norm,
    "polar": _polar,
}


def _error(name: str, x: torch.Tensor, exact: Callable[[], torch.Tensor], result: Any) -> float:
    """As a share of the gate, on the first matrices of a stack. None of the inputs is wide."""
    found = result if torch.is_tensor(result) else torch.from_dlpack(result)
    if found.shape[: x.ndim - 2] != x.shape[:-2]:
        return float("inf")
    x, found = (x[:SAMPLE], found[:SAMPLE]) if x.ndim == 3 else (x, found)
    values = exact()
    if name == "matrix_rank":
        bar = values[..., :1] * max(x.shape[-2:]) * torch.finfo(x.dtype).eps
        return float((found - (values > bar).sum(-1)).abs().max()) * 2
    if name == "2-norm":
        errors = found / values[..., 0] - 1
    elif name == "pinv":
        misses = gate.widen(found) @ gate.widen(x) - torch.eye(x.shape[-1], device=x.device)
        errors = torch.linalg.matrix_norm(misses) * values[..., -1] / values.norm(dim=-1)
    else:
        errors = (gate.widen(found).conj() * x).sum((-2, -1)).real / values.sum(-1) - 1
    return float(errors.abs().max()) / gate.gate(x.shape[-1], gate.type_name(x))


def contenders(name: str, x: torch.Tensor) -> list[Contender]:
    exact = cache(partial(reference_values, x[:SAMPLE] if x.ndim == 3 else x))

    def entry(label: str, linalg: Any, operand: Any, pool: str) -> Contender:
        prepare = partial(partial, FUNCTIONS[name], linalg, operand)
        return Contender(label, prepare, partial(_error, name, x, exact), pool)

    found = [entry(OURS[1], pgl, x, "torch"), entry("PyTorch", torch.linalg, x, "torch")]
    if x.is_cuda and find_spec("cupy"):
        cupy = import_module("cupy")
        operand = cupy.from_dlpack(x)
        found += [entry(OURS[0], pgl, operand, "cupy"), entry("CuPy", cupy.linalg, operand, "cupy")]
    return found

"""The contenders for forward and backward passes in PyTorch, and for Dask arrays."""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch

import pygpulinalg as pgl
from tests.support import gate

from . import arrays
from .inputs import generator
from .timing import OURS, Contender

CHUNKS = 16

Gradients = tuple[torch.Tensor, ...]


def _differentiate(function: Callable[..., torch.Tensor], weights: Any, *inputs: Any) -> Gradients:
    return torch.autograd.grad(function(*inputs), inputs, weights)


def _values_of(grad: torch.Tensor) -> torch.Tensor:
    return grad if grad.layout is torch.strided else grad.values()


def _with_gradient(
    ours: Callable[..., torch.Tensor], peer: Callable[..., torch.Tensor], *inputs: torch.Tensor
) -> list[Contender]:
    """Nine tenths of a gradient must be within the gate of the peer's in double precision.

    The rest may lie near a tie or a zero, where no gradient is well conditioned.
    """
    leaves = [x.detach().requires_grad_() for x in inputs]
    # Weights that fall with the index keep a function of the values smooth where two of them meet.
    with torch.no_grad():
        weights = peer(*inputs).normal_(generator=generator()).abs().sort(descending=True).values

    @cache
    def exact() -> Gradients:
        wide = [x.detach().double().requires_grad_() for x in inputs]
        return _differentiate(peer, weights.double(), *wide)

    def judge(found: Gradients) -> float:
        errors = []
        for grad, right in zip(map(_values_of, found), map(_values_of, exact()), strict=True):
            misses = (grad - right).abs().flatten()[: 10**6]
            errors.append(float(misses.quantile(0.9) / right.abs().median()))
        return max(errors) / gate.gate(weights.shape[-1], gate.type_name(weights))

    def entry(name: str, function: Callable[..., torch.Tensor]) -> Contender:
        return Contender(name, partial(partial, _differentiate, function, weights, *leaves), judge)

    return [entry(OURS[1], ours), entry("PyTorch", peer)]


def _polar_by_svd(x: torch.Tensor) -> torch.Tensor:
    u, _, vh = torch.linalg.svd(x, full_matrices=False)
    return u @ vh


def polar_gradient(x: torch.Tensor) -> list[Contender]:
    return _with_gradient(lambda x: pgl.polar(x).U, _polar_by_svd, x)


def values_gradient(x: torch.Tensor) -> list[Contender]:
    driver = "gesvd" if x.is_cuda else None  # The default misses the gate.
    return _with_gradient(pgl.svdvals, partial(torch.linalg.svdvals, driver=driver), x)


def product_gradient(a: torch.Tensor) -> list[Contender]:
    """We get our own array, as a model would hold it."""
    x = torch.randn(a.shape[1], 32, dtype=a.dtype, device=a.device, generator=generator())
    array = pgl.csr_array(a)

    def ours(values: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        array.data = values
        return array @ x

    def peer(values: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        return torch.sparse.mm(_SparseOf.apply(values, a), x)

    return _with_gradient(ours, peer, a.values(), x)


class _SparseOf(torch.autograd.Function):
    """The gradient of PyTorch's own constructor goes through a dense matrix."""

    @staticmethod
    def forward(ctx: Any, values: torch.Tensor, model: torch.Tensor) -> torch.Tensor:
        return torch.sparse_csr_tensor(
            model.crow_indices(), model.col_indices(), values, model.shape
        )

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor, None]:
        return grad.values(), None


def dask_svd(x: torch.Tensor) -> list[Contender]:
    """All three factors, from chunks that are in memory, with U left in its chunks."""
    if not find_spec("dask"):
        return []
    dask, da = import_module("dask"), import_module("dask.array")
    source = arrays.from_torch(x)
    array = da.from_array(source, (len(x) // CHUNKS, -1), asarray=False, name=False).persist()

    def run(svd: Callable[[Any], Any]) -> Any:
        u, s, vh = svd(array)
        return dask.compute(list(u.to_delayed().ravel()), s, vh, scheduler="synchronous")

    def judge(factors: Any) -> float:
        blocks, s, vh = factors
        u = torch.cat([torch.from_dlpack(block) for block in blocks])
        return max(gate.shares_of_gate(x, u, torch.from_dlpack(s), torch.from_dlpack(vh)).values())

    ours = partial(pgl.svd, full_matrices=False)
    return [
        Contender(OURS[0], partial(partial, run, ours), judge, arrays.POOL),
        Contender("Dask", partial(partial, run, da.linalg.svd), judge, arrays.POOL),
    ]

"""The contenders for the thin SVD, and their judge: the accuracy gate."""

from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import torch

import pygpulinalg as pgl
from tests.support import gate

from . import arrays
from .timing import OURS, Contender

# Of a stack, this many matrices are compared with reference values, and given to a peer that loops.
SAMPLE = 16

# Above this side, the frameworks' default routines loop over a stack.
LARGEST_BATCHED = 32


def is_looped_over(x: torch.Tensor) -> bool:
    return x.is_cuda and x.ndim == 3 and max(x.shape[-2:]) > LARGEST_BATCHED


def reference_values(x: torch.Tensor) -> torch.Tensor:
    """By Householder QR and gesvd, in double precision."""
    tall = gate.widen(x if x.shape[-2] >= x.shape[-1] else x.mT)
    core = torch.linalg.qr(tall, mode="r").R if tall.shape[-2] > tall.shape[-1] else tall
    return torch.linalg.svdvals(core, driver="gesvd" if x.is_cuda else None)


def _gesvdp(x: torch.Tensor) -> Callable[[], Any]:
    import jax

    jax.config.update("jax_enable_x64", True)
    polar = jax.lax.linalg.SvdAlgorithm.POLAR
    svd = jax.jit(partial(jax.lax.linalg.svd, full_matrices=False, algorithm=polar))
    operand = jax.numpy.from_dlpack(x)
    return lambda: jax.block_until_ready(svd(operand))


def contenders(x: torch.Tensor) -> list[Contender]:
    stacked = x.ndim == 3
    sample = x[:SAMPLE] if stacked else x
    exact = cache(partial(reference_values, sample))

    def judge(a: torch.Tensor, factors: Any) -> float:
        u, s, vh = (f if torch.is_tensor(f) else torch.from_dlpack(f) for f in factors)
        values = gate.values_error(s[:SAMPLE] if stacked else s, exact())
        shares = gate.shares_of_gate(a, u, s, vh).values()
        return max(*shares, values / gate.gate(s.shape[-1], gate.type_name(s)))

    def entry(
        name: str,
        prepare: Callable[[torch.Tensor], Callable[[], Any]],
        pool: str | None = "torch",
        loops: bool = False,
    ) -> Contender:
        a = sample if loops else x
        return Contender(name, partial(prepare, a), partial(judge, a), pool, len(x) / len(a))

    def in_torch(function: Callable[..., Any], **options: str) -> Callable[..., Any]:
        return lambda a: partial(function, a, full_matrices=False, **options)

    def in_other(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda a: partial(function, arrays.from_torch(a), full_matrices=False)

    loops = is_looped_over(x)
    found = [
        entry(OURS[1], in_torch(pgl.svd)),
        entry("PyTorch", in_torch(torch.linalg.svd), loops=loops),
    ]
    if arrays.INSTALLED:
        found.append(entry(OURS[0], in_other(pgl.svd), arrays.POOL))
        found.append(entry(arrays.NAME, in_other(arrays.xp.linalg.svd), arrays.POOL, loops))
    if not x.is_cuda:
        return found
    found.append(entry("gesvda", in_torch(torch.linalg.svd, driver="gesvda")))
    if find_spec("jax"):
        found.append(entry("gesvdp", _gesvdp, None, loops=True))
    return found

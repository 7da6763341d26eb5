"""Cases that are drawn from a seed, to find the corners that no table has."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from random import Random

import torch

from tests.support import sparse

from . import derived, inputs, products, svd, svds
from .cases import DRAWN, Case

Maker = Callable[[], torch.Tensor]

# The host is given smaller inputs by this factor.
SHRINK = 1 if inputs.DEVICE == "cuda" else 30

_LAYOUTS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "by rows": torch.Tensor.contiguous,
    "by columns": lambda x: x.mT.contiguous().mT,
    "strided": lambda x: x.repeat_interleave(2, -1)[..., ::2],
}


def _between(random: Random, low: float, high: float) -> int:
    """Each order of magnitude is as likely as any other."""
    return round(math.exp(random.uniform(math.log(low), math.log(max(high, low)))))


def _dense(random: Random, *, may_be_wide: bool) -> tuple[str, Maker]:
    elements = 2e7 / SHRINK
    stacked, wide = random.random() < 0.5, may_be_wide and random.random() < 0.25
    n = _between(random, 2, (300 if stacked else 1500) / SHRINK**0.3)
    m = n if random.random() < 0.4 else _between(random, n, elements / n / (50 if stacked else 1))
    shape = (_between(random, 2, min(elements / (m * n), 1e5)), m, n) if stacked else (m, n)
    kind = random.choice(["f32", "f32", "f64", "f64", "c64", "c128"])
    # A stack's spectrum would take longer to make than all of its timings.
    condition = None if stacked else random.choice([None, 1e3, 1e6, 1e12])
    layout = random.choice(["by rows", "by rows", *_LAYOUTS])

    def make() -> torch.Tensor:
        x = inputs.dense(shape, inputs.DTYPES[kind], condition)
        return _LAYOUTS[layout](x.mT if wide else x)

    sides = f"{n} × {m}" if wide else f"{m} × {n}"
    parts = [f"{shape[0]:,} of {sides}" if stacked else sides, kind, layout]
    return " ".join(parts) + (f", cond {condition:.0e}" if condition else ""), make


def _sparse(random: Random, entries: float) -> tuple[str, Maker]:
    entries = _between(random, 1e4, entries / SHRINK)
    kind = random.choice(["f32", "f64"])
    per_row = _between(random, 2, min(100, entries / 300))
    rows = entries // per_row
    pattern = random.choice(["uniform", "uniform", "rmat", "stencil", "gradient"])
    if pattern == "uniform":
        shape = rows, _between(random, max(rows / 100, 2 * per_row, 100), 4 * rows), per_row
        return f"uniform{shape} {kind}", partial(inputs.uniform, *shape, inputs.DTYPES[kind])
    if pattern == "rmat":
        shape = round(math.log2(rows)), per_row
        return f"rmat{shape} {kind}", partial(inputs.rmat, *shape, inputs.DTYPES[kind])
    side = round((entries / 27) ** (1 / 3) if pattern == "stencil" else (entries / 4) ** 0.5)
    return f"{pattern}({side})", partial(inputs.grid, getattr(sparse, pattern), side)


def _svd_case(random: Random) -> Case:
    name, make = _dense(random, may_be_wide=True)
    return Case(DRAWN, f"svd, {name}", make, svd.contenders)


def _derived_case(random: Random) -> Case:
    function = random.choice(list(derived.FUNCTIONS))
    name, make = _dense(random, may_be_wide=False)
    contenders = partial(derived.contenders, function)
    return Case(DRAWN, f"{function}, {name}", partial(derived.with_reference, make), contenders)


def _svds_case(random: Random) -> Case:
    k = _between(random, 1, 30)
    if random.random() < 0.5:
        name, make = _sparse(random, 5e6)
    else:
        n = _between(random, 100, 4000 / SHRINK**0.5)
        shape, kind = (_between(random, n, 3e7 / SHRINK / n), n), random.choice(["f32", "f64"])
        name, make = f"{shape[0]} × {n} {kind}", partial(inputs.falling, shape, inputs.DTYPES[kind])
    return Case(DRAWN, f"svds, {name}, k = {k}", make, partial(svds.contenders, k, False))


def _dense_product_case(random: Random) -> Case:
    name, make = _sparse(random, 2e7)
    columns = None if random.random() < 0.4 else _between(random, 2, 128)
    contenders = partial(products.with_dense, columns=columns, our_arrays=True)
    return Case(
        DRAWN, f"{name} @ {f'{columns} columns' if columns else 'vector'}", make, contenders
    )


def _sparse_product_case(random: Random) -> Case:
    name, make = _sparse(random, 1e6)
    return Case(DRAWN, f"A @ Aᵀ, {name}", make, products.with_transpose)


def drawn_cases(count: int, seed: int) -> list[Case]:
    """Each depends only on the seed and its own number, with which its name starts."""
    kinds = [_svd_case] * 4 + [_derived_case] * 2
    kinds += [_svds_case, _dense_product_case, _dense_product_case, _sparse_product_case]
    found = []
    for number in range(count):
        random = Random(f"{seed} {number}")
        case = random.choice(kinds)(random)
        found.append(replace(case, name=f"{number}: {case.name}"))
    return found

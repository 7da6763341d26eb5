"""Makes each job ten times as large, and reports how much its time and its scratch memory grow."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from . import inputs, report
from .timing import milliseconds_for

GROWTH = 10
ROWS = 1_000_000 if inputs.DEVICE == "cuda" else 40_000


def _dense(*sides: int, condition: float | None = None) -> Callable[[int], torch.Tensor]:
    return lambda rows: inputs.dense((rows, *sides), torch.double, condition)


def _sparse(cols: int | None) -> Callable[[int], torch.Tensor]:
    return lambda rows: inputs.uniform(rows, cols or rows, 5)


def _times_ones(a: torch.Tensor) -> Any:
    return pgl.matmul(a, a.values().new_ones(a.shape[1], 16))


_thin_svd = partial(pgl.svd, full_matrices=False)

JOBS: dict[str, tuple[Callable[[int], torch.Tensor], Callable[[torch.Tensor], Any]]] = {
    "svd, m × 64": (_dense(64), _thin_svd),
    "svd, m × 64, cond 1e12": (_dense(64, condition=1e12), _thin_svd),
    "svd, m of 5 × 5": (_dense(5, 5), _thin_svd),
    "svdvals, m × 64, cond 1e12": (_dense(64, condition=1e12), pgl.svdvals),
    "pinv, m × 64": (_dense(64), pgl.pinv),
    "polar, m × 64": (_dense(64), pgl.polar),
    "matrix_norm, m × 64": (_dense(64), pgl.matrix_norm),
    "svds, uniform(m, 2000, 5), centred": (_sparse(2000), partial(pgl.svds, center=True)),
    "gram, uniform(m, 200, 5)": (_sparse(200), pgl.gram),
    "uniform(m, m, 5) @ 16 columns": (_sparse(None), _times_ones),
    "uniform(m, m, 5) squared": (_sparse(None), lambda a: pgl.matmul(a, a)),
    "uniform(m, m, 5) to CSC": (_sparse(None), pgl.csc_array),
}


def _cost(call: Callable[[], Any]) -> tuple[float, float]:
    with traced() as trace:
        call()
    return milliseconds_for(call), trace.peak_bytes / 1e6


def main() -> None:
    cells = []
    for name, (make, function) in JOBS.items():
        small, large = (_cost(partial(function, make(rows))) for rows in (ROWS, GROWTH * ROWS))
        pairs = zip(map(report.figure, small), map(report.figure, large), strict=True)
        cells.append([name, *map(" → ".join, pairs)])
    title = f"From m = {ROWS:,} to {GROWTH * ROWS:,}"
    print(report.markdown(title, ["Case", "Milliseconds", "Scratch MB"], cells))


if __name__ == "__main__":
    main()

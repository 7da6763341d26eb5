"""Plots the time per matrix of stacks of square matrices, against their size and their number."""

import argparse
from functools import cache, partial
from pathlib import Path

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import pygpulinalg as pgl
from tests.support import gate

from .inputs import DEVICE, DTYPES, generator
from .timing import milliseconds_for

PLOT = Path(__file__).parent.parent / "docs" / "scaling.png"

# Each boundary between two routes or size classes has a point on both of its sides.
SIDES = (2, 3, 4, 5, 8, 9, 12, 16, 17, 24, 32, 33, 48, 64, 65, 76, 77, 96, 97, 112, 128, 129, 160)
SIDES += (192, 256, 257, 384, 512)
COUNTS = (1, 2, 4, 10, 30, 100, 300, 1000, 10_000, 100_000, 1_000_000)
MOST_ELEMENTS = 2**26


@cache
def microseconds_per_matrix(kind: str, count: int, side: int) -> float:
    x = torch.randn((count, side, side), dtype=DTYPES[kind], device=DEVICE, generator=generator())
    call = partial(pgl.svd, x, full_matrices=False)
    shares = gate.shares_of_gate(x, *call())
    if max(shares.values()) > 1:
        raise SystemExit(f"{count} of {side} × {side} {kind} misses the gate: {shares}")
    time = 1e3 * milliseconds_for(call) / count
    print(f"{count} of {side} × {side} {kind}: {time:.4g} µs each", flush=True)
    return time


def _draw(axes: Axes, kind: str, points: list[tuple[int, int]], along: int, label: str) -> None:
    points = [(count, side) for count, side in points if count * side * side <= MOST_ELEMENTS]
    times = [microseconds_per_matrix(kind, *point) for point in points]
    axes.loglog([point[along] for point in points], times, ".-", label=label)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--output", type=Path, default=PLOT)
    output = parser.parse_args().output
    figure = Figure(figsize=(11, 8), layout="constrained")
    grid = figure.subplots(2, 2, sharey=True)
    for kind, (by_side, by_count) in zip(("f32", "f64"), grid, strict=True):
        for count in (1, 100, 1000, 100_000):
            _draw(by_side, kind, [(count, side) for side in SIDES], 1, f"stack of {count:,}")
        for side in (512, 256, 128, 64, 32, 8, 3):
            _draw(by_count, kind, [(count, side) for count in COUNTS], 0, f"{side} × {side}")
        by_side.set_xscale("log", base=2)
        by_side.xaxis.set_major_formatter("{x:g}")
        by_side.set(xlabel="rows and columns", ylabel=f"µs per matrix, {kind}")
        by_count.set(xlabel="matrices in the stack")
        for axes in (by_side, by_count):
            axes.grid(alpha=0.3)
            axes.legend(fontsize="small")
    place = torch.cuda.get_device_name() if DEVICE == "cuda" else "the host"
    figure.suptitle(f"pygpulinalg.svd of Gaussian stacks on {place}")
    figure.savefig(output, dpi=90)


if __name__ == "__main__":
    main()

"""A small SVG picture of a pattern, for notebooks."""

from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_CELLS = 64
_LONG_SIDE_PIXELS = 192


def grid_for(shape: tuple[int, int]) -> tuple[int, int]:
    """At most a cell for each entry, in the matrix's proportions unless they are extreme."""
    longest = max(*shape, MOST_CELLS)
    height, width = (min(side, max(side * MOST_CELLS // longest, 8)) for side in shape)
    return height, width


def html(caption: str, cells: NDArray[Any]) -> str:
    height, width = cells.shape
    pixels = min(_LONG_SIDE_PIXELS // max(height, width, 1), 16)
    # Each run of filled cells in a row is one rectangle.
    edges = np.diff(np.pad(cells != 0, ((0, 0), (1, 1))).astype(np.int8))
    starts, ends = np.argwhere(edges > 0), np.argwhere(edges < 0)
    path = "".join(
        f"M{start} {row}H{end}v1H{start}z"
        for (row, start), (_, end) in zip(starts, ends, strict=True)
    )
    return (
        f"<div><code>{escape(caption)}</code><br>"
        f'<svg width="{width * pixels}" height="{height * pixels}" viewBox="0 0 {width} {height}" '
        f'shape-rendering="crispEdges" style="border: 1px solid #999">'
        f'<path d="{path}" fill="#3b78b4"/></svg></div>'
    )

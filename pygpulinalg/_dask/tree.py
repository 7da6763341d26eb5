"""The graphs: passes over the chunks, and trees that merge what those give."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.delayed import delayed
from dask.graph_manipulation import bind

from .._sparse.stored import type_names
from .._svd import svd
from . import chunks

FAN_IN = 8

task = partial(delayed, pure=True)


def by_rows(x: Any, name: str) -> Any:
    if x.ndim != 2:
        raise ValueError(f"{name} is a Dask array of shape {x.shape}, but it must be one matrix")
    if np.isnan(x.shape).any():
        raise ValueError(f"{name} has chunks of unknown size; call compute_chunk_sizes() first")
    return x if x.numblocks[1] == 1 else x.rechunk({1: -1})


def blocks_of(x: Any, after: Any = None) -> list[Any]:
    """With ``after``, they are made again once that is known, so that none is kept until then."""
    x = x if after is None else bind(x, after)
    return list(x.to_delayed(optimize_graph=False).ravel())


def working_type(x: Any) -> np.dtype[Any]:
    return np.dtype(type_names(np.empty(0, x.dtype))[1])


def as_array(value: Any, shape: tuple[int, ...], dtype: Any, model: Any) -> Any:
    """A task's result as a Dask array of one chunk, of the dense kind that ``model`` has."""
    meta = chunks.dense(model._meta) if model._meta.ndim == 2 else model._meta
    return da.from_delayed(
        task(_as_type)(value, dtype),
        shape,
        meta=np.empty_like(meta, dtype, shape=(0,) * len(shape)),
    )


def _as_type(array: Any, dtype: Any) -> Any:
    return array.astype(dtype, copy=False)


def stacked(blocks: Sequence[Any], cols: int, dtype: Any, model: Any) -> Any:
    """The Dask array whose chunks are these, with the rows of those of ``model``."""
    pairs = zip(blocks, model.chunks[0], strict=True)
    arrays = [as_array(block, (rows, cols), dtype, model) for block, rows in pairs]
    return da.concatenate(arrays)


def _groups(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[first : first + FAN_IN] for first in range(0, len(items), FAN_IN)]


def merged(merge: Callable[..., Any], items: Sequence[Any]) -> Any:
    while len(items) > 1:
        items = [task(merge)(*group) for group in _groups(items)]
    return items[0]


def total(*terms: Any) -> Any:
    return sum(terms[1:], terms[0])


class Node(NamedTuple):
    """The SVD of some matrices, one below the other. ``u`` has a part for each."""

    u: list[Any]
    s: Any
    vh: Any


def _decompose(check_finite: bool, *parts: Any) -> Node:
    u, s, vh = svd(np.concatenate(parts), full_matrices=False, check_finite=check_finite)
    ends = np.cumsum([0, *map(len, parts)]).tolist()
    return Node([u[first:end] for first, end in pairwise(ends)], s, vh)


def weighted_rows(node: Node) -> Any:
    return node.s[:, None] * node.vh


def _share_of(node: Node, index: int, weights: Any) -> Any:
    return node.u[index] if weights is None else node.u[index] @ weights


def decompose(parts: Sequence[Any], check_finite: bool) -> tuple[Any, list[Any]]:
    """The root of the tree over small matrices, and the rows of U that go with each of them."""
    nodes = [task(_decompose)(check_finite, *group) for group in _groups(parts)]
    if len(nodes) == 1:
        root, weights = nodes[0], [None]
    else:
        root, weights = decompose([task(weighted_rows)(node) for node in nodes], check_finite)
    places = (divmod(number, FAN_IN) for number in range(len(parts)))
    return root, [task(_share_of)(nodes[group], index, weights[group]) for group, index in places]

"""The thin SVD and the Gram matrix."""

from typing import Any

import numpy as np

from . import chunks
from .tree import as_array, blocks_of, by_rows, decompose, merged, stacked, task, working_type


def svd(x: Any, full_matrices: bool, check_finite: bool) -> tuple[Any, Any, Any]:
    x = by_rows(x, "x")
    if full_matrices and x.shape[0] != x.shape[1]:
        raise ValueError("x is a Dask array, which has only the thin SVD; pass full_matrices=False")
    k, dtype = min(x.shape), working_type(x)
    parts = [task(chunks.stand_in)(block, check_finite) for block in blocks_of(x)]
    root, weights = decompose(parts, check_finite)
    vh, phases = task(chunks.oriented, nout=2)(root.vh, dtype)
    pairs = zip(blocks_of(x, after=[phases, weights]), weights, strict=True)
    u = [task(chunks.expand)(block, share, phases, check_finite) for block, share in pairs]
    return (
        stacked(u, k, dtype, x),
        as_array(root.s, (k,), np.finfo(dtype).dtype, x),
        as_array(vh, (k, x.shape[1]), dtype, x),
    )


def moments(a: Any, center: bool) -> Any:
    parts = [task(chunks.moments)(block, center) for block in blocks_of(a)]
    return merged(chunks.merge_moments, parts)


def gram(a: Any, center: bool) -> Any:
    a = by_rows(a, "a")
    whole = moments(a, center)
    return as_array(whole.scatter * whole.unit * whole.unit, (a.shape[1],) * 2, working_type(a), a)

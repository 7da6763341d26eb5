"""The largest triples, in three or four passes over the chunks.

1. The Gram matrix, in double precision, gives right vectors V. That hides values below 1e-8 of the
   largest, so dense chunks in double precision go through the tree of the thin SVD instead.
2. The SVD of A V repairs them, as on one device, and its residuals are measured.
3. U is made, if it is asked for.
"""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._factors import polar
from .._svds import svds
from . import chunks, whole
from .tree import (
    Node,
    as_array,
    blocks_of,
    by_rows,
    decompose,
    merged,
    stacked,
    task,
    total,
    weighted_rows,
    working_type,
)


class Triples(NamedTuple):
    s: Any
    vh: Any
    residuals: Any
    phases: Any  # That the columns of U still have to be turned by.


def _right_vectors(small: Any, k: int, **options: Any) -> Any:
    return svds(small, k, progress=False, **options).Vh.conj().T


def _centred_stand_in(chunk: Any, mean: Any) -> Any:
    return chunks.stand_in(chunks.less_mean(chunks.dense(chunk), mean), True)


def _factor_projection(chunk: Any, v: Any, mean: Any) -> tuple[Any, Any]:
    """The stand-in for the chunk of A V, and Aᴴ times the factor that expands it."""
    image = chunks.project(chunk, v, mean)
    rows, k = image.shape
    if rows <= k:
        identity = np.zeros_like(image, shape=(rows, rows))
        np.fill_diagonal(identity, 1)
        return image, chunks.project_back(chunk, identity, mean)
    factors = polar(image)
    return factors.P, chunks.project_back(chunk, factors.U, mean)


def _checked(root: Node, v: Any, adjoint_product: Any, tol: float, dtype: Any) -> Triples:
    vh = root.vh @ v.conj().T
    size = float(root.s[:1].sum()) or 1.0
    shares = np.linalg.norm((adjoint_product - vh.conj().T * root.s) / size, axis=0)
    if not (shares <= tol).all():
        raise np.linalg.LinAlgError(
            f"svds did not converge: a residual is {float(shares.max()):.2g} of S[0], and tol is "
            f"{tol:.2g}; raise it, or take the thin svd"
        )
    vh, phases = chunks.oriented(vh, dtype)
    return Triples(root.s, vh, shares * size, phases)


def _left_vectors(chunk: Any, v: Any, mean: Any, weights: Any, triples: Triples) -> Any:
    return chunks.expand(chunks.project(chunk, v, mean), weights, triples.phases, True)


def _total_variance(moments: chunks.Moments) -> Any:
    return np.trace(moments.scatter).real / max(moments.rows - 1, 1) * moments.unit * moments.unit


def largest(
    a: Any, k: int, center: bool, tol: float, maxiter: int | None, seed: int
) -> tuple[Any, ...]:
    """U, S, Vh, the residuals, the means and the total variance."""
    a = by_rows(a, "a")
    n, dtype = a.shape[1], working_type(a)
    real = np.finfo(dtype).dtype
    if not 0 <= k <= min(a.shape):
        raise ValueError(
            f"k is {k}, but a has shape {a.shape}, so it must be from 0 to {min(a.shape)}"
        )
    tol = _core.svds_tolerance(tol, real == np.float32, min(a.shape))

    moments = whole.moments(a, center)
    mean = moments.mean if center else None
    if real == np.float64 and not chunks.is_sparse(a._meta):
        blocks = blocks_of(a, after=mean)
        top, _ = decompose([task(_centred_stand_in)(block, mean) for block in blocks], True)
        small, small_tol = task(weighted_rows)(top), max(tol / 2, 1e-13)
    else:
        # A residual of the Gram matrix is that of A times the value.
        small, small_tol = moments.scatter, max(tol / 1e4, 1e-13)
    v = task(_right_vectors)(small, k, tol=small_tol, maxiter=maxiter, rng=seed)
    factored = [
        task(_factor_projection, nout=2)(block, v, mean) for block in blocks_of(a, after=[v, mean])
    ]
    root, weights = decompose([stand_in for stand_in, _ in factored], True)
    terms = [back @ share for (_, back), share in zip(factored, weights, strict=True)]
    triples = task(_checked)(root, v, merged(total, terms), tol, dtype)
    pairs = zip(blocks_of(a, after=[triples, weights]), weights, strict=True)
    u = [task(_left_vectors)(block, v, mean, share, triples) for block, share in pairs]
    return (
        stacked(u, k, dtype, a),
        as_array(triples.s, (k,), real, a),
        as_array(triples.vh, (k, n), dtype, a),
        as_array(triples.residuals, (k,), real, a),
        as_array(moments.mean, (n,), dtype, a),
        as_array(task(_total_variance)(moments), (), np.float64, a),
    )

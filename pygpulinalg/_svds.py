"""The largest singular triples of a dense or sparse matrix."""

import operator
from contextlib import closing
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np

from . import _core
from ._call import Call
from ._dispatch import is_dask
from ._progress import Progress
from ._sparse.stored import export_operand, sparse_form, values_of
from ._standard import at_least_zero
from ._svd import SVDResult


class PartialSVDResult(SVDResult):
    """Unpacks as ``U, S, Vh``, and also tells how good they are."""

    residuals: Any
    """Each ``‖Aᴴu − σv‖``, or for a wide matrix ``‖Av − σu‖``. The other is only rounding."""
    mean: Any
    """With ``center=True``, the column means; otherwise None."""
    total_variance: float | None
    """With ``center=True``, the sum of the columns' variances, over M − 1; otherwise None."""

    def _with(self, residuals: Any, mean: Any, total_variance: float | None) -> Self:
        self.residuals, self.mean, self.total_variance = residuals, mean, total_variance
        return self


def _seed_from(rng: Any) -> int:
    return int(np.random.default_rng(rng).integers(2**32))


# Making a generator takes as long as a step of the search.
_seed_from_number = lru_cache(maxsize=64)(_seed_from)


def svds(
    a: Any,
    /,
    k: int = 6,
    *,
    center: bool = False,
    tol: float | None = None,
    maxiter: int | None = None,
    rng: Any = 0,
    return_singular_vectors: bool | Literal["u", "vh"] = True,
    progress: bool | None = None,
) -> Any:
    """The k largest singular values of a matrix, and their vectors.

    Parameters
    ----------
    a : dense or sparse matrix of shape (M, N)
    k : int
        Up to min(M, N).
    center : bool
        Subtract each column's mean, which makes this a principal component analysis. A sparse
        matrix is not filled for that, and large means cost no accuracy.
    tol : float, optional
        No residual is above ``tol * S[0]``. The default is 1e-4 in single precision and 1e-8 in
        double, and 0 asks for the accuracy of :func:`svd`.
    maxiter : int, optional
        The most steps of the iteration, each of which multiplies a block by a and by aᴴ.
    rng : int, numpy.random.Generator or None
        Seeds the starting block, as for ``numpy.random.default_rng``.
    return_singular_vectors : bool, "u" or "vh"
        False returns S alone. A name keeps that factor, and gives None for the other.
    progress : bool, optional
        Whether to show a bar. By default one appears after two seconds, in a terminal or notebook.

    Returns
    -------
    PartialSVDResult
        ``(U, S, Vh)`` with descending values and the signs of :func:`svd`, and the further
        attributes ``residuals``, ``mean`` and ``total_variance``.

    Raises
    ------
    numpy.linalg.LinAlgError
        If a holds NaN or infinity, or the residuals do not reach the tolerance.
    """
    if return_singular_vectors not in (True, False, "u", "vh"):
        raise ValueError(
            f"return_singular_vectors is {return_singular_vectors!r}, but it must be True, False, "
            "'u' or 'vh'"
        )
    if maxiter is not None and operator.index(maxiter) < 1:
        raise ValueError(f"maxiter is {maxiter}, but it must be at least 1")
    tolerance = -1.0 if tol is None else at_least_zero(tol, "tol")
    seed = (_seed_from_number if type(rng) is int else _seed_from)(rng)
    if is_dask(a):
        from ._dask.largest import largest

        *results, variance = largest(a, operator.index(k), bool(center), tolerance, maxiter, seed)
    else:
        form = sparse_form(a, "a")
        call = Call(values_of(a, form), "a")
        numbers = k, center, tolerance, min(maxiter or 0, 2**62), seed
        operand = export_operand(call.adapter, a, form, "a")
        with closing(Progress("svds", progress)) as report:
            made, variance = _core.svds(call.context(), operand, *numbers, report)
        results = list(call.adapter.finish(made))
    u, s, vh, residuals, *means = results
    if not return_singular_vectors:
        return s
    u = None if return_singular_vectors == "vh" else u
    vh = None if return_singular_vectors == "u" else vh
    mean, total_variance = (means[0], variance) if center else (None, None)
    return PartialSVDResult(u, s, vh)._with(residuals, mean, total_variance)

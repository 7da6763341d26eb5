"""Factorisations that are made from the SVD."""

import operator
from typing import Any, NamedTuple, Self

from . import _core
from ._call import Call
from ._dispatch import is_tracked
from ._standard import at_least_zero
from ._svd import RAISE, SVDResult, decompose


class PolarResult(NamedTuple):
    """The factors of ``x = U @ P``, or with ``side="left"`` of ``x = P @ U``."""

    U: Any
    P: Any


class TruncatedSVDResult(SVDResult):
    """Unpacks as ``U, S, Vh``, and also tells what was cut off."""

    discarded: float
    """The share of the sum of squared singular values that was dropped."""
    spectrum: Any
    """All min(M, N) singular values."""

    def _with(self, discarded: float, spectrum: Any) -> Self:
        self.discarded, self.spectrum = discarded, spectrum
        return self


def polar_factors(x: Any, left: bool, proper: bool, check_finite: bool) -> tuple[Any, Any]:
    call = Call(x, "x")
    results = _core.polar(call.context(), call.adapter.export(x, "x"), left, proper, check_finite)
    u, p, _ = call.adapter.finish(results)
    return u, p


def polar(
    x: Any, /, *, side: str = "right", proper: bool = False, check_finite: bool = True
) -> PolarResult:
    """The polar decomposition of a matrix, or of each matrix in a stack.

    Parameters
    ----------
    x : array of shape (..., M, N)
    side : "right" or "left"
        Where P stands: ``x = U @ P`` with P of N × N, or ``x = P @ U`` with P of M × M.
    proper : bool
        For real, square matrices: make U the nearest rotation, with determinant +1. Where x
        reflects, P then has one negative eigenvalue, the smallest in magnitude.
    check_finite : bool
        As for :func:`svd`.

    Returns
    -------
    PolarResult
        ``(U, P)``. U has x's shape and orthonormal columns or rows, and is the nearest such matrix
        to x. P is Hermitian, and but for ``proper`` positive semidefinite.
    """
    if side not in ("right", "left"):
        raise ValueError(f"side is {side!r}, but it must be 'right' or 'left'")
    flags = side == "left", bool(proper), bool(check_finite)
    if is_tracked(x):
        from ._torch import dense

        return PolarResult(*dense.polar(x, *flags))
    return PolarResult(*polar_factors(x, *flags))


def svd_truncated(
    x: Any,
    /,
    *,
    max_rank: int | None = None,
    atol: float = 0.0,
    rtol: float = 0.0,
    max_discarded: float = 0.0,
) -> TruncatedSVDResult:
    """The leading part of the SVD of one matrix, as accurate as :func:`svd`.

    The strictest rule wins, but the largest value is always kept.

    Parameters
    ----------
    x : array of shape (M, N)
    max_rank : int, optional
        Keep at most so many values.
    atol, rtol : float
        Keep only values above ``atol``, and above ``rtol`` times the largest.
    max_discarded : float
        Drop the smallest values while their squares add up to no more than this share of all.

    Returns
    -------
    TruncatedSVDResult
        ``(U, S, Vh)`` as new arrays, with the further attributes ``discarded`` and ``spectrum``.
    """
    most = 2**31 if max_rank is None else min(operator.index(max_rank), 2**31)
    if most < 1:
        raise ValueError(f"max_rank is {max_rank}, but it must be at least 1")
    limits = {"atol": atol, "rtol": rtol, "max_discarded": max_discarded}
    rules = [at_least_zero(number, name) for name, number in limits.items()]
    tracked = is_tracked(x)
    plain = x.detach() if tracked else x
    call = Call(plain, "x")
    adapter = call.adapter
    source = adapter.export(plain, "x")
    shape = tuple(
        source.get("shape", ()) if isinstance(source, dict) else getattr(source, "shape", ())
    )
    if len(shape) != 2:
        raise ValueError(f"x has shape {shape}, but it must be one matrix, as ranks may differ")
    if tracked:
        from ._torch import dense

        whole = dense.svd(x, False, RAISE)
    else:
        whole = decompose(x, True, False, RAISE)
    exported = tuple(adapter.export(f.detach() if tracked else f, "x") for f in whole)
    kept, discarded = _core.truncate(call.context(), exported, most, *rules)
    u, s, vh = adapter.finish(kept)
    if tracked:
        parts = whole[0][:, : len(s)], whole[1][: len(s)], whole[2][: len(s)]
        u, s, vh = (part.clone() for part in parts)
    return TruncatedSVDResult(u, s, vh)._with(discarded, whole[1])

"""The functions of the array API standard that rest on singular values."""

import math
from numbers import Real
from typing import Any

from . import _core
from ._call import Call
from ._dispatch import is_tracked

# The core's codes: what the terms are, and how they are brought together.
_ENTRIES, _COLUMN_SUMS, _ROW_SUMS, _SINGULAR_VALUES = range(4)
_SUM, _LENGTH, _LARGEST, _SMALLEST = range(4)
_ORDERS: dict[str, tuple[int, int]] = {
    "fro": (_ENTRIES, _LENGTH),
    "nuc": (_SINGULAR_VALUES, _SUM),
    "1": (_COLUMN_SUMS, _LARGEST),
    "-1": (_COLUMN_SUMS, _SMALLEST),
    "2": (_SINGULAR_VALUES, _LARGEST),
    "-2": (_SINGULAR_VALUES, _SMALLEST),
    "inf": (_ROW_SUMS, _LARGEST),
    "-inf": (_ROW_SUMS, _SMALLEST),
}
_ORDER_NAMES: dict[object, str] = {"fro": "fro", "nuc": "nuc"}
_ORDER_NAMES |= {number: str(number) for number in (1, -1, 2, -2, math.inf, -math.inf)}


def at_least_zero(number: Any, name: str) -> float:
    if not number >= 0:
        raise ValueError(f"{name} is {number}, but it must be at least 0")
    return float(number)


def _export_rtol(call: Call, rtol: Any) -> object:
    if rtol is None:
        return -1.0
    if isinstance(rtol, Real):
        return at_least_zero(rtol, "rtol")
    return call.join(rtol, "rtol").export(rtol, "rtol")


def pseudo_inverse(x: Any, rtol: Any) -> Any:
    call = Call(x, "x")
    operands = call.adapter.export(x, "x"), _export_rtol(call, rtol)
    return call.adapter.finish(_core.pinv(call.context(), *operands))[0]


def rank(x: Any, rtol: Any) -> Any:
    call = Call(x, "x")
    operands = call.adapter.export(x, "x"), _export_rtol(call, rtol)
    results = _core.matrix_rank(call.context(), *operands, call.adapter.has_int64())
    return call.adapter.finish(results)[0]


def norm(x: Any, order: str, keepdims: bool) -> Any:
    call = Call(x, "x")
    source = call.adapter.export(x, "x")
    results = _core.matrix_norm(call.context(), source, *_ORDERS[order], keepdims)
    return call.adapter.finish(results)[0]


def pinv(x: Any, /, *, rtol: Any = None) -> Any:
    """The Moore-Penrose pseudo-inverse of a matrix, or of each matrix in a stack.

    Parameters
    ----------
    x : array of shape (..., M, N)
    rtol : float or array, optional
        Singular values up to ``rtol`` times the largest count as zero. An array, on x's device,
        broadcasts to the stack. The default is ``max(M, N) * eps``.

    Returns
    -------
    array of shape (..., N, M)

    Raises
    ------
    numpy.linalg.LinAlgError
        If a matrix holds NaN or infinity.
    """
    if is_tracked(x):
        from ._torch import dense

        return dense.pinv(x, rtol)
    return pseudo_inverse(x, rtol)


def matrix_rank(x: Any, /, *, rtol: Any = None) -> Any:
    """The number of singular values above ``rtol`` times the largest, for each matrix.

    The result has shape (...) and the framework's default integer type. The arguments and errors
    are those of :func:`pinv`.
    """
    if is_tracked(x):
        from ._torch import dense

        return dense.matrix_rank(x, rtol)
    return rank(x, rtol)


def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: float | str = "fro") -> Any:
    """A norm of a matrix, or of each matrix in a stack.

    Parameters
    ----------
    x : array of shape (..., M, N)
    keepdims : bool
        Whether the result has shape (..., 1, 1) rather than (...).
    ord : "fro", "nuc", 1, -1, 2, -2, inf or -inf
        The root of the sum of squares; the sum of the singular values; the largest or smallest sum
        of magnitudes in a column; singular value; or sum of magnitudes in a row.

    Raises
    ------
    numpy.linalg.LinAlgError
        If singular values are needed of a matrix that holds NaN or infinity. The other norms of
        such a matrix are NaN or infinity.
    """
    if not isinstance(ord, (str, int, float, Real)) or ord not in _ORDER_NAMES:
        raise ValueError(f"ord is {ord!r}, but it must be one of {list(_ORDER_NAMES)}")
    if is_tracked(x):
        from ._torch import dense

        return dense.matrix_norm(x, _ORDER_NAMES[ord], bool(keepdims))
    return norm(x, _ORDER_NAMES[ord], bool(keepdims))

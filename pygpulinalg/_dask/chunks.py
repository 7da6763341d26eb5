"""What a task does with one chunk, or with the small matrices that stand for several.

Those are in double precision, so that errors do not add up along a tree, and stay in the framework
and on the device of their chunks.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._matmul import gram, matmul
from .._sparse.arrays import csr_array
from .._sparse.stored import sparse_form, type_names
from .._standard import matrix_norm
from .._svd import svd


def opened(chunk: Any) -> Any:
    """A dense array, or one of our sparse ones."""
    chunk = chunk.to_scipy_sparse() if hasattr(chunk, "to_scipy_sparse") else chunk
    return chunk if sparse_form(chunk, "the chunk") is None else csr_array(chunk)


def is_sparse(chunk: Any) -> bool:
    return isinstance(opened(chunk), csr_array)


def dense(chunk: Any) -> Any:
    chunk = opened(chunk)
    chunk = chunk.toarray() if isinstance(chunk, csr_array) else chunk
    return chunk.astype(type_names(chunk)[1], copy=False)


def widen(array: Any) -> Any:
    wide = np.result_type(array.dtype, np.float64)
    return array if array.dtype == wide else array.astype(wide)


def stand_in(chunk: Any, check_finite: bool) -> Any:
    """At most N rows that have the chunk's values and right vectors: its Hermitian polar factor.

    Unlike a triangle or S Vh, that is unique. So a worker that factors the chunk again agrees with
    this one, whatever its device.
    """
    chunk = dense(chunk)
    if chunk.shape[0] <= chunk.shape[1]:
        return widen(chunk)
    _, s, vh = svd(chunk, full_matrices=False, check_finite=check_finite)
    return (widen(vh).conj().T * s) @ widen(vh)


def expand(chunk: Any, weights: Any, phases: Any, check_finite: bool) -> Any:
    """The chunk's rows of U, from those of its stand-in."""
    chunk, weights = dense(chunk), weights * phases
    if chunk.shape[0] <= chunk.shape[1]:
        return weights.astype(chunk.dtype)
    u, _, vh = svd(chunk, full_matrices=False, check_finite=check_finite)
    return u @ (widen(vh) @ weights).astype(u.dtype)


def oriented(vh: Any, dtype: Any) -> tuple[Any, Any]:
    """Vh in this type, with the signs of ``svd``; and what the columns of U must be turned by.

    Rounding can change which entry of a row is the first largest, so it comes first.
    """
    vh = vh.astype(dtype)
    rows = np.arange(len(vh), like=vh)
    places = abs(vh).argmax(1) if vh.size else rows
    pivots = widen(vh[rows, places])
    with np.errstate(invalid="ignore"):
        phases = pivots / abs(pivots)
    vh = (vh * phases.conj()[:, None]).astype(dtype)
    if vh.dtype.kind == "c" and vh.size:
        vh[rows, places] = abs(vh).max(1) * (1 + np.finfo(dtype).eps)
    return vh, phases


class Moments(NamedTuple):
    rows: int
    mean: Any  # Zero unless it is centred.
    scatter: Any  # The Gram matrix about that mean, of the chunks over `unit`.
    unit: float  # 1 unless their squares would be out of range, and 0 if they are zero.


def _unit_of(chunk: Any) -> float:
    size = float(matrix_norm(chunk.data[None] if isinstance(chunk, csr_array) else chunk))
    if 1e-100 < size < 1e100 or not math.isfinite(size):
        return 1.0
    return size and 2.0 ** max(math.frexp(size)[1] - 1, -1000)


def moments(chunk: Any, center: bool) -> Moments:
    chunk = widen(opened(chunk))
    count, unit = chunk.shape[0], _unit_of(chunk)
    scatter = gram(chunk if unit in (0, 1) else chunk / unit, center=center)
    mean = chunk.sum(0) / count if center and count else np.zeros_like(scatter, shape=len(scatter))
    return Moments(count, mean, scatter, unit)


def merge_moments(*parts: Moments) -> Moments:
    """Only the differences between the means are squared, so large means do not cancel."""
    count, unit = sum(part.rows for part in parts), max(part.unit for part in parts)
    divisor = unit or 1
    mean = sum(part.mean * (part.rows / max(count, 1)) for part in parts)
    spread = np.stack([(part.mean - mean) / divisor * part.rows**0.5 for part in parts])
    within = sum(part.scatter * (part.unit / divisor) ** 2 for part in parts)
    return Moments(count, mean, within + gram(spread), unit)


def less_mean(chunk: Any, mean: Any) -> Any:
    return chunk if mean is None else chunk - mean


def project(chunk: Any, v: Any, mean: Any) -> Any:
    """(chunk − mean) @ v, in double precision. The mean may be None, here and below."""
    chunk = widen(opened(chunk))
    if isinstance(chunk, csr_array):
        return less_mean(matmul(chunk, v), None if mean is None else mean @ v)
    return less_mean(chunk, mean) @ v


def project_back(chunk: Any, u: Any, mean: Any) -> Any:
    """(chunk − mean)ᴴ @ u, in double precision."""
    chunk, u = widen(opened(chunk)), u.conj()
    if isinstance(chunk, csr_array):
        offset = None if mean is None else mean[:, None] * u.sum(0)
        return less_mean(matmul(chunk.T, u), offset).conj()
    return (less_mean(chunk, mean).T @ u).conj()

"""The singular value decomposition."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _core
from ._call import Call
from ._dispatch import is_dask, is_tracked

# In the place of check_finite, for functions that have no such option to point to.
RAISE = 2

_OUT_NAMES = ("out[0] (U)", "out[1] (S)", "out[2] (Vh)")


class SVDResult(NamedTuple):
    """The factors of ``x = (U * S[..., None, :]) @ Vh``."""

    U: Any
    S: Any
    Vh: Any


def decompose(x: Any, vectors: bool, full_matrices: bool, check_finite: int) -> tuple[Any, ...]:
    call = Call(x, "x")
    source = call.adapter.export(x, "x")
    return call.adapter.finish(
        _core.svd(call.context(), source, vectors, full_matrices, check_finite)
    )


def svd(
    x: Any,
    /,
    *,
    full_matrices: bool = True,
    check_finite: bool = True,
    out: Sequence[Any] | None = None,
) -> SVDResult:
    """The singular value decomposition of a matrix, or of each matrix in a stack.

    Parameters
    ----------
    x : array of shape (..., M, N)
        From CuPy, PyTorch, JAX, NumPy or any producer of ``__cuda_array_interface__``, with any
        strides. Half precision is computed in float32, and integers in float64.
    full_matrices : bool
        Whether U and Vh are square. Otherwise they are (..., M, K) and (..., K, N), with
        K = min(M, N), which is what tall data needs.
    check_finite : bool
        Whether a bad matrix raises. Otherwise it alone comes back as NaN, and stacks of small
        matrices never wait for the GPU.
    out : (U, S, Vh), optional
        Arrays to write to, of exactly the results' shapes and types, with any strides.

    Returns
    -------
    SVDResult
        ``(U, S, Vh)``, of x's array type and on its device. S descends, and the first largest
        entry of each row of Vh is real and positive.

    Raises
    ------
    numpy.linalg.LinAlgError
        If a matrix holds NaN or infinity, or does not converge.
    OverflowError
        If a singular value is too large for the type, or a side too long.
    """
    if is_dask(x):
        from ._dask import whole

        if out is not None:
            raise TypeError("x is a Dask array, whose results are lazy; leave out out=")
        return SVDResult(*whole.svd(x, full_matrices, bool(check_finite)))
    if out is None and is_tracked(x):
        from ._torch import dense

        return SVDResult(*dense.svd(x, bool(full_matrices), bool(check_finite)))
    if out is None:
        return SVDResult(*decompose(x, True, full_matrices, bool(check_finite)))

    call = Call(x, "x")
    source = call.adapter.export(x, "x")
    if not isinstance(out, tuple | list) or len(out) != len(_OUT_NAMES):
        raise TypeError(f"out is a {type(out).__name__}, but it must be a tuple (U, S, Vh)")
    targets = tuple(
        call.join(array, name).export_target(array, name)
        for array, name in zip(out, _OUT_NAMES, strict=True)
    )
    call.adapter.finish(
        _core.svd(call.context(), source, True, full_matrices, bool(check_finite), targets)
    )
    return SVDResult(*out)


def svdvals(x: Any, /, *, check_finite: bool = True) -> Any:
    """The singular values of a matrix, or of each matrix in a stack, in descending order.

    The result has shape (..., min(M, N)). The arguments and errors are those of :func:`svd`.
    """
    if is_dask(x):
        return svd(x, full_matrices=False, check_finite=check_finite).S
    if is_tracked(x):
        from ._torch import dense

        return dense.svdvals(x, bool(check_finite))
    return decompose(x, False, False, bool(check_finite))[1]

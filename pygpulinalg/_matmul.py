"""Products with sparse matrices."""

import math
import operator
from typing import Any

import numpy as np

from . import _core
from ._adapters.base import Adapter, Results, SparseParts
from ._call import Call
from ._dispatch import is_dask, is_tracked
from ._sparse.stored import Form, Stored, as_scalar, export_operand, sparse_form, values_of


def _export_factors(
    call: Call, a: Any, left: Form, b: Any, right: Form, a_is_first: bool
) -> tuple[object, object]:
    first = call.adapter if a_is_first else call.join(values_of(a, left), "a")
    second = call.join(values_of(b, right), "b")
    if isinstance(left, Stored) and right is None:
        return left._planned_operand(first, "a", b, False), second.export(b, "b")
    if isinstance(right, Stored) and left is None:
        return first.export(a, "a"), right._planned_operand(second, "b", a, True)
    return export_operand(first, a, left, "a"), export_operand(second, b, right, "b")


def _without_coo(form: Form) -> Form:
    """Our COO may be stored by columns, which would make a product CSC."""
    is_coo = isinstance(form, Stored) and form.format == "coo"
    return Stored.classes["csr"](form) if is_coo else form


def _sparse_result(
    adapter: Adapter, model: Any, by_columns: bool, shape: tuple[int, int], results: Results
) -> Any:
    form = "csc" if by_columns else "csr"
    if isinstance(model, Stored):
        return model._like(results, shape, form)
    return adapter.assemble(model, SparseParts(form, shape, *results))


def _pruning(top_k: int | None, threshold: float | None) -> tuple[int, float]:
    most = 2**31 if top_k is None else operator.index(top_k)
    if most < 0:
        raise ValueError(f"top_k is {most}, but it must be at least 0")
    bar = -1.0 if threshold is None else float(threshold)
    if math.isnan(bar):
        raise ValueError("threshold is nan, but it must be a number")
    return min(most, 2**31), bar


def product(a: Any, b: Any, top_k: int | None, threshold: float | None) -> Any:
    whole = top_k is None and threshold is None
    plan = whole and isinstance(a, Stored) and a._structure.plans[a._by_columns]
    if plan and (result := plan.multiply_plain(a._data, b)) is not None:
        return result
    left, right = sparse_form(a, "a"), sparse_form(b, "b")
    if not whole and (left is None or right is None):
        raise TypeError(
            f"{'a' if left is None else 'b'} is dense, but top_k and threshold need two sparse "
            "operands; make a csr_array of it"
        )
    if left is None and right is None:
        return a @ b
    rule = () if whole else _pruning(top_k, threshold)
    left = left if right is None else _without_coo(left)
    call = Call(values_of(a, left), "a")
    operands = _export_factors(call, a, left, b, right, True)
    results = call.adapter.finish(_core.matmul(call.context(), *operands, *rule))
    if left is None or right is None:
        return results[0]
    shape = left.shape[0], right.shape[1]
    return _sparse_result(call.adapter, a, whole and left.format == "csc", shape, results)


def matmul(a: Any, b: Any, /, *, top_k: int | None = None, threshold: float | None = None) -> Any:
    """The matrix product ``a @ b``.

    Parameters
    ----------
    a, b
        Sparse matrices of ours, CuPy, PyTorch or SciPy, or dense vectors or matrices, on one
        device. Indices may be unsorted and may repeat. Two dense operands go to their own ``@``.
    top_k, threshold : optional
        For two sparse operands. Each row keeps the entries whose magnitude is above ``threshold``,
        and of those the ``top_k`` largest; ties go to the lower column, and NaN counts as largest.
        The full product is never stored, and the result is CSR.

    Returns
    -------
    array or sparse matrix
        From a's library, in the promoted type. A sparse product is CSC if a is,
        and otherwise CSR. It is sorted and free of duplicates; entries that cancel stay stored.

    Raises
    ------
    ValueError
        If the shapes or devices disagree, or an index or pointer is out of range.
    MemoryError
        If the result does not fit. Short of that, work is split to fit the memory that is free.
    """
    left = a._data if isinstance(a, Stored) else a
    right = b._data if isinstance(b, Stored) else b
    if top_k is None and threshold is None and is_tracked(left, right):
        from ._torch import sparse

        if sparse.takes(a, b):
            return sparse.matmul(a, b)
        if sparse.is_dense(a) and sparse.is_dense(b):
            return a @ b
    return product(a, b, top_k, threshold)


def _factor(value: Any, name: str) -> Any:
    if (number := as_scalar(value)) is None:
        raise TypeError(f"{name} is a {type(value).__name__}, but it must be a number")
    return number


def addmm(c: Any, a: Any, b: Any, /, *, alpha: complex = 1, beta: complex = 1) -> Any:
    """``beta * c + alpha * (a @ b)``, as a new array.

    Parameters
    ----------
    c
        Sparse, with the shape of the product; or dense, with a shape that broadcasts to it.
    a, b
        As for :func:`matmul`.
    alpha, beta : number
        If ``beta`` is 0, only the shape and the type of ``c`` count, so it may hold NaN.

    Returns
    -------
    array or sparse matrix
        From c's library. It is sparse if all three operands are, and then CSC if c is and otherwise
        CSR. The product is not stored on the way.
    """
    numbers = _factor(alpha, "alpha"), _factor(beta, "beta")
    scale, weight = ((number.real, number.imag) for number in map(complex, numbers))
    is_complex = any(isinstance(number, complex | np.complexfloating) for number in numbers)
    summand, left, right = sparse_form(c, "c"), sparse_form(a, "a"), sparse_form(b, "b")
    if summand is not None and (left is None or right is None):
        c, summand = Stored.classes["coo"](c).toarray(), None
    summand = _without_coo(summand)
    call = Call(values_of(c, summand), "c")
    if left is None and right is None:
        call.join(a, "a"), call.join(b, "b")
        dense = a @ b
        operands: tuple[object, ...] = (call.join(dense, "a @ b").export(dense, "a @ b"),)
    else:
        operands = _export_factors(call, a, left, b, right, False)
    first = export_operand(call.adapter, c, summand, "c")
    results = call.adapter.finish(
        _core.addmm(call.context(), scale, weight, is_complex, first, *operands)
    )
    if summand is None:
        return results[0]
    shape = summand.shape[0], summand.shape[1]
    return _sparse_result(call.adapter, c, summand.format == "csc", shape, results)


def gram_matrix(a: Any, center: bool) -> Any:
    form = sparse_form(a, "a")
    call = Call(values_of(a, form), "a")
    operand = export_operand(call.adapter, a, form, "a")
    return call.adapter.finish(_core.gram(call.context(), operand, center))[0]


def gram(a: Any, /, *, center: bool = False) -> Any:
    """The dense matrix ``aᴴ @ a``, summed in double precision.

    Parameters
    ----------
    a
        A dense or sparse matrix.
    center : bool
        Subtract each column's mean first, which gives the covariance times ``M - 1``. A sparse
        matrix is not filled for that, and large means cost no accuracy.

    Returns
    -------
    array
        N × N, from a's library, in the type that a is computed in.
    """
    if is_dask(a):
        from ._dask import whole

        return whole.gram(a, bool(center))
    if is_tracked(a):
        from ._torch import dense, sparse

        if sparse.is_dense(a):
            return dense.gram(a, bool(center))
    return gram_matrix(a, center)

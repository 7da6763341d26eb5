"""Products with sparse matrices."""

from typing import Any

from . import _core
from ._adapters.base import Adapter, SparseParts
from ._call import Call
from ._sparse.stored import Stored, export_parts, sparse_form

_Form = Stored | SparseParts | None


def _values(operand: Any, form: _Form) -> Any:
    if form is None:
        return operand
    return form._data if isinstance(form, Stored) else form.data


def _export(adapter: Adapter, operand: Any, form: _Form, name: str) -> object:
    if form is None:
        return adapter.export(operand, name)
    return (
        form._operand(adapter, name)
        if isinstance(form, Stored)
        else export_parts(adapter, form, name)
    )


def matmul(a: Any, b: Any, /) -> Any:
    """The matrix product ``a @ b``.

    Parameters
    ----------
    a, b
        Sparse matrices of ours, CuPy, PyTorch or SciPy, or dense vectors or matrices, on one
        device. Indices may be unsorted and may repeat. Two dense operands go to their own ``@``.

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
    left, right = sparse_form(a, "a"), sparse_form(b, "b")
    if left is None and right is None:
        return a @ b
    if isinstance(left, Stored) and right is None:
        # The inner loop of iterative methods, where the steps below would cost more than the work.
        call = Call(left._data, "a")
        second: object = call.join(b, "b").export(b, "b")
        first = left._planned_operand(call.adapter, "a", False)
        return call.adapter.finish(_core.matmul(call.context(), first, second))[0]
    if isinstance(left, Stored) and left.format == "coo":
        left = Stored.classes["csr"](left)
    call = Call(_values(a, left), "a")
    adapter = call.adapter
    other = call.join(_values(b, right), "b")
    if left is None and isinstance(right, Stored):
        second = right._planned_operand(other, "b", True)
    else:
        second = _export(other, b, right, "b")
    results = adapter.finish(_core.matmul(call.context(), _export(adapter, a, left, "a"), second))
    if left is None or right is None:
        return results[0]
    shape = left.shape[0], right.shape[1]
    if isinstance(left, Stored):
        return left._like(results, shape)
    return adapter.assemble(
        a, SparseParts("csc" if left.format == "csc" else "csr", shape, *results)
    )

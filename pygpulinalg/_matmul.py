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


def _export(adapter: Adapter, operand: Any, form: _Form, name: str, by_dense: bool) -> object:
    if form is None:
        return adapter.export(operand, name)
    if not isinstance(form, Stored):
        return export_parts(adapter, form, name)
    return (
        form._planned_operand(adapter, name, name == "b")
        if by_dense
        else form._operand(adapter, name)
    )


def matmul(a: Any, b: Any, /) -> Any:
    """The matrix product ``a @ b``.

    Parameters
    ----------
    a, b
        Sparse matrices of ours, CuPy, PyTorch or SciPy, or dense vectors or matrices, on one device.
        Indices may be unsorted and may repeat. Two dense operands go to their own ``@``.

    Returns
    -------
    array or sparse matrix
        From a's library, in the promoted type. The product of two sparse matrices is CSC if a is,
        and otherwise CSR. It is sorted and free of duplicates, and entries that cancel stay stored.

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
    if isinstance(left, Stored) and left.format == "coo" and right is not None:
        left = Stored.classes["csr"](left)
    call = Call(_values(a, left), "a")
    adapter = call.adapter
    second = _export(call.join(_values(b, right), "b"), b, right, "b", left is None)
    first = _export(adapter, a, left, "a", right is None)
    results = adapter.finish(_core.matmul(call.context(), first, second))
    if left is None or right is None:
        return results[0]
    shape = left.shape[0], right.shape[1]
    if isinstance(left, Stored):
        return left._like(results, shape)
    return adapter.assemble(
        a, SparseParts("csc" if left.format == "csc" else "csr", shape, *results)
    )

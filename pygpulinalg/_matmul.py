"""Products with sparse matrices."""

from typing import Any

from . import _core
from ._adapters import adapter_type
from ._adapters.base import Adapter, Compressed
from ._call import Call


def _compressed(matrix: Any, name: str) -> Compressed | None:
    if isinstance(matrix, Compressed):
        return matrix
    return adapter_type(matrix).compressed(matrix, name)


def _export(adapter: Adapter, dense: Any, parts: Compressed | None, name: str) -> object:
    if parts is None:
        return adapter.export(dense, name)
    return (
        parts.format == "csc",
        *parts.shape,
        adapter.export(parts.data, f"{name}.data"),
        adapter.export(parts.indices, f"{name}.indices"),
        adapter.export(parts.indptr, f"{name}.indptr"),
    )


def matmul(a: Any, b: Any, /) -> Any:
    """The matrix product ``a @ b``.

    Parameters
    ----------
    a, b
        CSR or CSC matrices of CuPy, PyTorch or SciPy, or dense vectors or matrices, on one device.
        Indices may be unsorted and may repeat. Two dense operands go to their own ``@``.

    Returns
    -------
    array or sparse matrix
        From a's library, in the promoted type. The product of two sparse matrices has a's format;
        it is sorted and free of duplicates, and entries that cancel stay stored.

    Raises
    ------
    ValueError
        If the shapes or devices disagree, or an index or pointer is out of range.
    MemoryError
        If the result does not fit. Short of that, work is split to fit the memory that is free.
    """
    left, right = _compressed(a, "a"), _compressed(b, "b")
    if left is None and right is None:
        return a @ b
    call = Call(a if left is None else left.data, "a")
    other = call.join(b if right is None else right.data, "b")
    operands = _export(call.adapter, a, left, "a"), _export(other, b, right, "b")
    results = call.adapter.finish(_core.matmul(call.context(), *operands))
    if left is None or right is None:
        return results[0]
    product = Compressed(left.format, (left.shape[0], right.shape[1]), *results)
    return product if left is a else call.adapter.assemble(a, product)

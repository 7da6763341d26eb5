"""What a sparse array stores, and how any operand is handed to the core."""

from numbers import Number
from typing import Any, ClassVar, Self

import numpy as np

from .. import _core
from .._adapters import adapter_type
from .._adapters.base import WORKING_TYPES, Adapter, Results, SparseParts
from .._call import Call
from .._dispatch import is_tracked
from .structure import FORMAT_CODES, Structure

# The core's codes.
WHOLE, DIAGONAL, PICTURE = range(3)
POINTERS, MINOR_INDICES, MAJOR_INDICES = range(3)


class Stored:
    """Values in the order of a structure, which is that of the transpose if ``_by_columns``.

    COO is kept in the same way, and spells its rows out on request. Indices are stored in 32 bits
    where they fit, and handed out in 64 if ``_wide``.
    """

    format: ClassVar[str]
    classes: ClassVar[dict[str, Any]] = {}

    shape: tuple[int, int]
    _data: Any
    _structure: Structure
    _by_columns: bool
    _wide: bool

    def _set(self, data: Any, structure: Structure, by_columns: bool, wide: bool) -> Self:
        self._data, self._structure, self._by_columns, self._wide = (
            data,
            structure,
            by_columns,
            wide,
        )
        self.shape = structure.shape[::-1] if by_columns else structure.shape
        return self

    @classmethod
    def _new(cls, form: str, data: Any, structure: Structure, by_columns: bool, wide: bool) -> Any:
        return object.__new__(cls.classes[form])._set(data, structure, by_columns, wide)

    def _with_data(self, data: Any) -> Any:
        return self._new(self.format, data, self._structure, self._by_columns, self._wide)

    def _like(self, results: Results, shape: tuple[int, int], form: str | None = None) -> Any:
        """An array from the core's results, stored as this one is unless CSR or CSC is named."""
        data, indices, indptr = results
        by_columns = self._by_columns if form is None else form == "csc"
        structure = Structure(shape[::-1] if by_columns else shape, indices, indptr)
        return self._new(form or self.format, data, structure, by_columns, self._wide)

    def _operand(self, adapter: Adapter, name: str = "data") -> tuple[Any, ...]:
        code = FORMAT_CODES["csc" if self._by_columns else "csr"]
        return code, *self.shape, adapter.export(self._data, name), self._structure.handle

    def _planned_operand(
        self, adapter: Adapter, name: str, dense: Any, dense_on_left: bool
    ) -> tuple[Any, ...]:
        """On a GPU, the form that gathers: CSR before a dense operand, and CSC after one."""
        if self._structure.on_host:
            return self._operand(adapter, name)
        plan = self._structure.plan(self._by_columns != dense_on_left)
        code = FORMAT_CODES["csc" if dense_on_left else "csr"]
        return (
            code,
            *self.shape,
            adapter.export(self._data, name),
            plan.handle(len(getattr(dense, "shape", ())) == 1),
        )

    def _run(self, operation: Any, *numbers: int) -> Results:
        call = Call(self._data, "data")
        return call.adapter.finish(operation(call.context(), self._operand(call.adapter), *numbers))


Form = Stored | SparseParts | None


def sparse_form(operand: Any, name: str) -> Form:
    """None for a dense array."""
    return (
        operand
        if isinstance(operand, Stored)
        else adapter_type(operand).sparse_parts(operand, name)
    )


def export_parts(adapter: Adapter, parts: SparseParts, name: str) -> tuple[Any, ...]:
    """For the zero-based arrays of one foreign matrix, which share an adapter."""
    arrays = (adapter.export(array, name) for array in (parts.data, parts.minor, parts.major))
    return FORMAT_CODES[parts.format], *parts.shape, *arrays


def values_of(operand: Any, form: Form) -> Any:
    if form is None:
        return operand
    return form._data if isinstance(form, Stored) else form.data


def export_operand(adapter: Adapter, operand: Any, form: Form, name: str) -> object:
    if form is None:
        return adapter.export(operand, name)
    return (
        form._operand(adapter, name)
        if isinstance(form, Stored)
        else export_parts(adapter, form, name)
    )


def as_scalar(value: Any) -> Any:
    """A number, or None. A framework's array of no dimensions counts as a Python number."""
    if isinstance(value, Number | np.bool_):
        return value
    if getattr(value, "shape", None) != ():
        return None
    adapter = Call(value, "the number").adapter
    adapter.export(value, "the number")  # Which refuses one that needs a gradient.
    return adapter.to_numpy(value).item()


def type_names(array: Any, name: str = "data") -> tuple[str, str]:
    """The type of an array as the core sees it, and the type that it is computed in."""
    array = array.detach() if is_tracked(array) else array
    return _core.describe(Call(array, name).adapter.export(array, name), name)[1:]


def map_values(
    values: Any,
    dtype: str | None = None,
    *,
    factor: complex = 1,
    divide: bool = False,
    conj: bool = False,
    as_scalar: bool = False,
) -> Any:
    """A new, packed array in the same framework."""
    call = Call(values, "data")
    source = call.adapter.export(values, "data")
    code = WORKING_TYPES.index(dtype or _core.describe(source, "data")[2])
    results = _core.map_values(
        call.context(), source, code, as_scalar, factor.real, factor.imag, divide, conj
    )
    return call.adapter.finish(results)[0]

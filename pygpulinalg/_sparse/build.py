"""From the arguments of a constructor to what a sparse array stores."""

import operator
import warnings
from typing import Any

import numpy as np

from .. import _core
from .._adapters import adapter_type
from .._adapters.base import WORKING_TYPES, SparseParts
from .._adapters.host import HostAdapter
from .._call import Call
from .._dispatch import is_tracked
from .stored import Form, Stored, map_values, sparse_form, values_of
from .structure import FORMAT_CODES, Structure

Built = tuple[Any, Structure, bool]  # The data, the structure, and whether indices are wide.

_UNKNOWN_SHAPE = (-1, -1)


def working_type(dtype: Any, source_type: str) -> str:
    """The name of a requested type, which may be NumPy's or PyTorch's."""
    text = str(dtype)
    name = text.removeprefix("torch.") if text.startswith("torch.") else np.dtype(dtype).name
    if name not in WORKING_TYPES:
        raise TypeError(f"dtype is {name}, but a sparse array holds one of {WORKING_TYPES}")
    if source_type.startswith("complex") and not name.startswith("complex"):
        message = f"converting {source_type} to {name} discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=3)
    return name


def checked_base(index_base: int) -> int:
    if index_base not in (0, 1):
        raise ValueError(f"index_base is {index_base!r}, but it must be 0 or 1")
    return int(index_base)


def _checked_shape(shape: Any) -> tuple[int, int]:
    sides = tuple(map(operator.index, shape))
    if len(sides) != 2 or min(sides) < 0:
        raise ValueError(f"shape is {sides}, but it must be two sizes of at least 0")
    if max(sides) >= 2**31:
        raise OverflowError(f"shape is {sides}, but rows and columns are limited to 2**31 - 1")
    return sides


def _as_array(values: Any) -> Any:
    is_plain = adapter_type(values) is HostAdapter and not isinstance(values, np.ma.MaskedArray)
    return np.asarray(values) if is_plain else values


def _parts_of_tuple(arg: tuple[Any, ...], form: str, shape: tuple[int, int]) -> SparseParts:
    if len(arg) == 2 and all(isinstance(side, int | np.integer) for side in arg):
        nothing = np.empty(0, np.int32)
        return SparseParts("coo", _checked_shape(arg), np.empty(0), nothing, nothing)
    if len(arg) == 2 and hasattr(arg[1], "__len__") and len(arg[1]) == 2:
        data, (row, col) = arg
        return SparseParts("coo", shape, *map(_as_array, (data, col, row)))
    if len(arg) == 3 and form != "coo":
        return SparseParts(form, shape, *map(_as_array, arg))
    compressed = "" if form == "coo" else "(data, indices, indptr), "
    raise TypeError(f"arg is a tuple, so it must be {compressed}(data, (row, col)) or a shape")


def _export(arg: Any, parts: Form, base: int) -> tuple[Call, Any, Any, bool]:
    """The call, the operand, the array of its values, and whether its indices are wide."""
    if isinstance(parts, Stored):
        call = Call(parts._data, "data")
        return call, parts._operand(call.adapter), parts._data, parts._wide
    if parts is None:
        call = Call(arg, "arg")
        return call, call.adapter.export(arg, "arg"), arg, False
    call = Call(parts.data, "data")
    names = ("col", "row") if parts.format == "coo" else ("indices", "indptr")
    indices = {
        name: call.join(array, name).export_indices(array, name)
        for name, array in zip(names, (parts.minor, parts.major), strict=True)
    }
    wide = any(_core.describe(array, name)[1].endswith("64") for name, array in indices.items())
    data = call.adapter.export(parts.data, "data")
    return (
        call,
        (FORMAT_CODES[parts.format], *parts.shape, data, *indices.values(), base),
        parts.data,
        wide,
    )


def build(arg: Any, form: str, shape: Any = None, dtype: Any = None, index_base: int = 0) -> Built:
    """The matrix in order, by columns if ``form`` is CSC and otherwise by rows."""
    base = checked_base(index_base)
    wanted_shape = _UNKNOWN_SHAPE if shape is None else _checked_shape(shape)
    from_tuple = isinstance(arg, tuple)
    parts = _parts_of_tuple(arg, form, wanted_shape) if from_tuple else sparse_form(arg, "arg")
    if base and not from_tuple:
        raise ValueError("index_base is 1, but arg is no tuple of index arrays; leave it out")
    if parts is not None and is_tracked(values_of(arg, parts)):
        return _build_tracked(parts, form, wanted_shape, dtype, base)
    return _build(arg, parts, form, wanted_shape, dtype, base)


def _build_tracked(
    parts: Stored | SparseParts, form: str, shape: tuple[int, int], dtype: Any, base: int
) -> Built:
    from .._torch.sparse import follow_values

    given = values_of(None, parts)
    values = given.detach()
    plain = parts._with_data(values) if isinstance(parts, Stored) else parts._replace(data=values)
    data, structure, wide = _build(None, plain, form, shape, dtype, base)
    if data is values:
        return given, structure, wide
    made = Stored._new(form, data, structure, form == "csc", wide)
    return follow_values(parts, base, made), structure, wide


def _build(
    arg: Any, parts: Form, form: str, wanted_shape: tuple[int, int], dtype: Any, base: int
) -> Built:
    call, operand, values, wide = _export(arg, parts, base)
    source_type, name = _core.describe(operand if parts is None else operand[3], "data")[1:]
    name = name if dtype is None else working_type(dtype, source_type)

    results, found_shape = _core.compress(
        call.context(), operand, form == "csc", WORKING_TYPES.index(name)
    )
    if wanted_shape not in (_UNKNOWN_SHAPE, found_shape):
        raise ValueError(f"shape is {wanted_shape}, but arg has shape {found_shape}")
    data, indices, indptr = call.adapter.finish(results)
    if data is None:
        # An adapter may convert what it exports, so the array's own word for its type counts too.
        own_type = str(getattr(values, "dtype", name)).removeprefix("torch.")
        data = values if source_type == own_type == name else map_values(values, name)
    return (
        data,
        Structure(found_shape[::-1] if form == "csc" else found_shape, indices, indptr),
        wide,
    )

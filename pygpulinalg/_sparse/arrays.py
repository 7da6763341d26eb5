"""The sparse array classes."""

import operator
from importlib import import_module
from typing import Any, Self

import numpy as np

from .. import _core
from .._adapters.base import HOST
from .._call import Call
from . import picture
from .arithmetic import Arithmetic
from .build import build, checked_base, working_type
from .stored import (
    DIAGONAL,
    MAJOR_INDICES,
    MINOR_INDICES,
    PICTURE,
    POINTERS,
    WHOLE,
    Stored,
    map_values,
    type_names,
)


class SparseArray(Arithmetic):
    """What the three formats share. Entries are always sorted and free of duplicates."""

    ndim = 2

    def __init__(
        self, arg: Any, /, shape: Any = None, *, dtype: Any = None, index_base: int = 0
    ) -> None:
        by_columns = self.format == "csc"
        if isinstance(arg, Stored) and shape is None and dtype is None and index_base == 0:
            by_columns = arg._by_columns if self.format == "coo" else by_columns
            if by_columns == arg._by_columns:
                self._set(arg._data, arg._structure, by_columns, arg._wide)
                return
        data, structure, wide = build(arg, self.format, shape, dtype, index_base)
        self._set(data, structure, by_columns, wide)

    @property
    def data(self) -> Any:
        """The stored values. Edits in place are seen by all later operations."""
        return self._data

    @data.setter
    def data(self, values: Any) -> None:
        if values is self._data:
            return
        Call(self._data, "the array").join(values, "data")
        if tuple(np.shape(values)) != (self.nnz,):
            raise ValueError(
                f"data has shape {tuple(np.shape(values))}, but there are {self.nnz} entries"
            )
        own_type, name = type_names(values)
        self._data = values if own_type == name and hasattr(values, "dtype") else map_values(values)

    @property
    def nnz(self) -> int:
        """The number of stored entries, zeros included."""
        return self._structure.nnz

    @property
    def dtype(self) -> Any:
        """The type of ``data``, as its framework names it."""
        return (
            self._data.dtype
            if hasattr(self._data, "dtype")
            else np.dtype(type_names(self._data)[0])
        )

    @property
    def device(self) -> Any:
        """The device of ``data``, as its framework names it."""
        return (
            self._data.device
            if hasattr(self._data, "device")
            else Call(self._data, "data").adapter.device
        )

    @property
    def T(self) -> Any:
        """The transpose, which shares everything with this array. That of CSR is CSC."""
        form = {"csr": "csc", "csc": "csr", "coo": "coo"}[self.format]
        return self._new(form, self._data, self._structure, not self._by_columns, self._wide)

    def conj(self) -> Any:
        return self._with_data(map_values(self._data, conj=True))

    def astype(self, dtype: Any) -> Any:
        """A copy with values of another type."""
        return self._with_data(
            map_values(self._data, working_type(dtype, type_names(self._data)[0]))
        )

    def copy(self) -> Any:
        return self._with_data(map_values(self._data))

    def tocsr(self) -> "csr_array":
        """Shares ``data`` if the order of the entries stays the same, as the next two do."""
        return csr_array(self)

    def tocsc(self) -> "csc_array":
        return csc_array(self)

    def tocoo(self) -> "coo_array":
        return coo_array(self)

    def toarray(self) -> Any:
        """A dense array, in the framework of ``data``."""
        return self._run(_core.render, WHOLE)[0]

    def diagonal(self, k: int = 0) -> Any:
        """The entries (i, i + k)."""
        return self._run(_core.render, DIAGONAL, max(min(operator.index(k), 2**31), -(2**31)))[0]

    def sum(self, axis: int | None = None) -> Any:
        """Of each column (axis 0) or row (axis 1), or of all entries as a 0-d array."""
        if axis is None:
            sums = self.sum(0 if self._by_columns else 1)
            # They are added up as one row of a product, which keeps a long sum accurate.
            adapter, count = Call(sums, "data").adapter, sums.shape[0]
            structure = np.arange(count, dtype=np.int32), np.array([0, count], np.int32)
            row = csr_array((sums, *map(adapter.from_numpy, structure)), (1, count))
            return map_values(row.sum(1), as_scalar=True)
        if operator.index(axis) not in (-2, -1, 0, 1):
            raise ValueError(f"axis is {axis}, but it must be 0, 1 or None")
        ones = np.ones(self.shape[axis], type_names(self._data)[1])
        placed = Call(self._data, "data").adapter.from_numpy(ones)
        return self @ placed if axis % 2 else placed @ self

    def eliminate_zeros(self) -> None:
        """Drop the stored zeros, in place. ``data`` is then a new array."""
        kept = self._like(self._run(_core.drop_zeros), self.shape)
        self._set(kept._data, kept._structure, self._by_columns, self._wide)

    def __getitem__(self, key: slice | tuple[slice, slice]) -> Any:
        """A copy of a slice of the rows."""
        if (
            isinstance(key, tuple)
            and len(key) == 2
            and isinstance(key[1], slice)
            and key[1] == slice(None)
        ):
            key = key[0]
        if not isinstance(key, slice):
            raise IndexError(f"the index is {key!r}, but only slices of rows, a[i:j], are taken")
        rows, stored = range(self.shape[0])[key], self.tocsr()
        if rows.step == 1:
            results = stored._run(_core.slice_rows, rows.start, rows.start + len(rows))
            return type(self)(stored._like(results, (len(rows), self.shape[1])))
        arrays = (
            np.ones(len(rows), np.float32),
            np.arange(rows.start, rows.stop, rows.step).astype(np.int32),
            np.arange(len(rows) + 1, dtype=np.int32),
        )
        placed = tuple(map(Call(self._data, "data").adapter.from_numpy, arrays))
        picked = csr_array(placed, (len(rows), self.shape[0])) @ stored
        picked._wide = self._wide
        return type(self)(picked)

    def _indices(self, which: int, base: int = 0) -> Any:
        return self._run(_core.copy_indices, which, self._wide, base)[0]

    def to_arrays(self, index_base: int = 0) -> tuple[Any, Any, Any]:
        """``data, indices, indptr``, or for COO ``data, row, col``. Only ``data`` is not a copy."""
        base = checked_base(index_base)
        if self.format != "coo":
            return self._data, self._indices(MINOR_INDICES, base), self._indices(POINTERS, base)
        major, minor = self._indices(MAJOR_INDICES, base), self._indices(MINOR_INDICES, base)
        return (self._data, minor, major) if self._by_columns else (self._data, major, minor)

    def _as_argument(self, arrays: Any) -> tuple[Any, ...]:
        """As constructors in SciPy's style take them."""
        data, first, second = arrays
        return (data, (first, second)) if self.format == "coo" else (data, first, second)

    def _copies_on_host(self) -> Any:
        return [Call(array, "data").adapter.to_numpy(array) for array in self.copy().to_arrays()]

    def _on_host(self) -> bool:
        return Call(self._data, "data").adapter.device == HOST

    def to_scipy(self) -> Any:
        """A copy on the host, as SciPy's array of this format."""
        kind = getattr(import_module("scipy.sparse"), f"{self.format}_array")
        return kind(self._as_argument(self._copies_on_host()), shape=self.shape)

    def to_cupy(self) -> Any:
        """A copy as CuPy's matrix of this format: on the same GPU, or else on the current one."""
        cupy = import_module("cupy")
        kind = getattr(import_module("cupyx.scipy.sparse"), f"{self.format}_matrix")
        if self._on_host():
            return kind(
                self._as_argument(map(cupy.asarray, self._copies_on_host())), shape=self.shape
            )
        with cupy.cuda.Device(Call(self._data, "data").adapter.device):
            return kind(
                self._as_argument(map(cupy.from_dlpack, self.copy().to_arrays())), shape=self.shape
            )

    def to_torch(self) -> Any:
        """A copy as a sparse tensor of this format, on the same device."""
        torch = import_module("torch")
        if self._on_host():
            data, first, second = map(torch.tensor, self._copies_on_host())
        else:
            data, first, second = map(torch.from_dlpack, self.copy().to_arrays())
        options = {"device": data.device, "check_invariants": False}
        if self.format == "coo":
            places = torch.stack([first, second]).long()
            return torch.sparse_coo_tensor(
                places, data, self.shape, is_coalesced=not self._by_columns, **options
            )
        layout = getattr(torch, f"sparse_{self.format}")
        return torch.sparse_compressed_tensor(
            second, first, data, self.shape, layout=layout, **options
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # A call of the public constructor, so that every later release can read it.
        return type(self), (self._as_argument(self.to_arrays()), self.shape)

    def __copy__(self) -> Self:
        return type(self)(self)

    def __repr__(self) -> str:
        rows, cols = self.shape
        entries = f"{self.nnz} stored entries, {self.dtype} on {self.device}"
        return f"<{self.format}_array {rows} x {cols}, {entries}>"

    def _repr_html_(self) -> str | None:
        """With a picture that is drawn where the array lives. None falls back to the text."""
        try:
            cells = self._run(_core.render, PICTURE, 0, *picture.grid_for(self.shape))[0]
        except (MemoryError, RuntimeError):
            return None
        return picture.html(repr(self), Call(cells, "data").adapter.to_numpy(cells))


class _Compressed(SparseArray):
    @property
    def indices(self) -> Any:
        """A copy of the column (CSR) or row (CSC) of each entry."""
        return self._indices(MINOR_INDICES)

    @property
    def indptr(self) -> Any:
        """A copy of where each row (CSR) or column (CSC) starts, and the last one ends."""
        return self._indices(POINTERS)


class csr_array(_Compressed):
    """A sparse matrix in compressed rows, on a GPU or the host.

    Parameters
    ----------
    arg
        ``(data, indices, indptr)``, ``(data, (row, col))``, a shape, a dense array, or any sparse
        matrix. The array lives where these do. Entries are checked once, sorted, and summed where
        they repeat. If they were in order already, ``data`` is shared with the caller.
    shape : (M, N), optional
        By default, the least that holds the indices.
    dtype : optional
        float32, float64, complex64 or complex128. By default, that which ``data`` is computed in.
    index_base : 0 or 1
        What the given indices and pointers count from.
    """

    format = "csr"


class csc_array(_Compressed):
    """A sparse matrix in compressed columns. The arguments are those of :class:`csr_array`."""

    format = "csc"


class coo_array(SparseArray):
    """A sparse matrix as coordinates. The arguments are those of :class:`csr_array`, but for the
    form ``(data, indices, indptr)``."""

    format = "coo"

    @property
    def row(self) -> Any:
        """A copy of the row of each entry."""
        return self._indices(MINOR_INDICES if self._by_columns else MAJOR_INDICES)

    @property
    def col(self) -> Any:
        """A copy of the column of each entry."""
        return self._indices(MAJOR_INDICES if self._by_columns else MINOR_INDICES)


for _class in (csr_array, csc_array, coo_array):
    Stored.classes[_class.format] = _class
    _class.__module__ = "pygpulinalg"  # Pickles name the class, so they get its public name.

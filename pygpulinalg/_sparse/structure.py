"""The indices of a sparse array, and what is worked out from them alone."""

from typing import Any

from .. import _core
from .._adapters.base import HOST, Adapter
from .._call import Call

FORMAT_CODES = {"csr": 1, "csc": 2, "coo": 3}


def _address(adapter: Adapter, array: Any) -> int:
    return 0 if array is None else _core.describe(adapter.export_indices(array, "plan"), "plan")[0]


class Structure:
    """The canonical pattern of a CSR matrix. It never changes, and no user ever holds its arrays.

    With ``sources``, it is the transpose of another one, whose values it reads where they are.
    """

    def __init__(
        self, shape: tuple[int, int], indices: Any, indptr: Any, sources: Any = None
    ) -> None:
        self.shape = shape
        self.nnz: int = indices.shape[0]
        self._arrays = indptr, indices, sources
        adapter = Call(indptr, "indptr").adapter
        is_wide = _core.describe(adapter.export_indices(indptr, "indptr"), "indptr")[1] == "int64"
        addresses = (_address(adapter, array) for array in self._arrays)
        # As the core reads it.
        self.handle: tuple[Any, ...] = (is_wide, self.nnz, *addresses, 0, 0, False)
        self.on_host = adapter.device == HOST
        self._plan: tuple[tuple[Any, ...], Any] | None = None
        self._transposed: Structure | None = None

    def _run(self, operation: Any) -> Any:
        indptr = self._arrays[0]
        call = Call(indptr, "indptr")
        unread_data = call.adapter.export_indices(indptr, "indptr")
        return operation(
            call.context(), (FORMAT_CODES["csr"], *self.shape, unread_data, self.handle)
        )

    def planned(self) -> tuple[Any, ...]:
        """The handle, with a plan for products with dense operands."""
        if self._plan is None:
            (tiles, offsets, _), splits_rows = self._run(_core.plan)
            adapter = Call(tiles, "plan").adapter
            plan = _address(adapter, tiles), _address(adapter, offsets), splits_rows
            made = (*self.handle[:-3], *plan), (tiles, offsets)
            # Another thread may have been quicker, and be using its own plan by now.
            self._plan = self._plan or made
        return self._plan[0]

    def transposed(self) -> "Structure":
        if self._transposed is None:
            sources, indices, indptr = self._run(_core.transpose_structure)
            made = Structure(self.shape[::-1], indices, indptr, sources)
            self._transposed = self._transposed or made
        return self._transposed

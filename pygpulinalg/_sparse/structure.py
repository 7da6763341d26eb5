"""The indices of a sparse array, and what is worked out from them alone."""

from typing import Any, ClassVar
from weakref import WeakValueDictionary

from .. import _core, _settings
from .._adapters.base import HOST, Adapter
from .._call import Call

FORMAT_CODES = {"csr": 1, "csc": 2, "coo": 3}

_NO_PLAN = (0,) * 5
_NO_OTHER_STREAMS: list[int] = []
_CACHED_ENTRIES = 2**21  # So many values stay in a GPU's L2 cache while a product works on them.


def _described(adapter: Adapter, array: Any) -> tuple[int, str, str]:
    if array is None:
        return 0, "", ""
    return _core.describe(adapter.export_indices(array, "indices"), "indices")


class Structure:
    """The canonical pattern of a CSR matrix. It never changes, and no user ever holds its arrays.

    With ``sources``, it is the transpose of another one, whose values it reads where they are.
    """

    _by_address: ClassVar[WeakValueDictionary[int, "Structure"]] = WeakValueDictionary()

    def __init__(
        self, shape: tuple[int, int], indices: Any, indptr: Any, sources: Any = None
    ) -> None:
        self.shape = shape
        self.nnz: int = indices.shape[0]
        self.arrays = indptr, indices, sources
        adapter = Call(indptr, "indptr").adapter
        pointers, *others = (_described(adapter, array) for array in self.arrays)
        addresses = (found[0] for found in (pointers, *others))
        # As the core reads it.
        self.handle: tuple[Any, ...] = (pointers[1] == "int64", self.nnz, *addresses, *_NO_PLAN)
        self.on_host = adapter.device == HOST
        self.plans: list[Plan | None] = [None, None]  # Its own, and that of its transpose.
        self._by_address[pointers[0]] = self

    @classmethod
    def find(cls, shape: tuple[int, int], indices: Any, indptr: Any) -> "Structure":
        """The structure that these tensors are from, or a new one if it is gone."""
        return cls._by_address.get(indptr.data_ptr()) or cls(shape, indices, indptr)

    def run(self, operation: Any, *numbers: int) -> Any:
        indptr = self.arrays[0]
        call = Call(indptr, "indptr")
        unread_data = call.adapter.export_indices(indptr, "indptr")
        return operation(
            call.context(), (FORMAT_CODES["csr"], *self.shape, unread_data, self.handle), *numbers
        )

    def _transposed_plan(self, layers: int) -> "Plan":
        sources, indices, indptr = self.run(_core.transpose_structure, layers)
        rows, cols = self.shape
        return Plan(Structure((layers * cols, rows), indices, indptr, sources), layers)

    def _new_plan(self, transposed: bool) -> "Plan":
        if not transposed:
            return Plan(self)
        plan = self._transposed_plan(1)
        # If the transpose reads values from all over, a vector takes them a cacheful at a time.
        wanted = self.nnz // _CACHED_ENTRIES
        layers = min(wanted, min(self.nnz // 2 + self.nnz // 8, 2**31 - 1) // max(self.shape[1], 1))
        scattered = not plan.has_short_indices or self.nnz > 1000 * self.shape[1]
        if scattered and wanted >= 4 and 2 * layers >= wanted:
            plan.vector_plan = self._transposed_plan(layers)
        return plan

    def plan(self, transposed: bool) -> "Plan":
        made = self.plans[transposed] or self._new_plan(transposed)
        # Another thread may have been quicker, and be using its own plan by now.
        self.plans[transposed] = plan = self.plans[transposed] or made
        return plan


class Plan:
    """A structure on a GPU, made ready for products with dense operands."""

    def __init__(self, structure: Structure, layers: int = 1) -> None:
        arrays, longest_split_row = structure.run(_core.plan)
        self._adapter = Call(arrays[0], "plan").adapter
        self._arrays = structure.arrays, arrays
        self._rows, self._cols = structure.shape
        self._data_shape = (structure.nnz,)
        addresses = (_described(self._adapter, array)[0] for array in arrays)
        self._handle = (*structure.handle[: -len(_NO_PLAN)], *addresses, longest_split_row, layers)
        self.has_short_indices = arrays[1] is not None
        self.vector_plan: Plan | None = None

    def handle(self, for_vector: bool) -> tuple[Any, ...]:
        layered = for_vector and self.vector_plan
        # It needs scratch, of up to 16 bytes for each row of each layer, and a little more.
        if layered and 32 * layered._rows <= _settings.current.get().workspace_limit:
            return layered._handle
        return self._handle

    def multiply_plain(self, data: Any, x: Any) -> Any:
        """The product for the usual operands, and None for any others.

        This is the inner loop of iterative methods, where the general way takes longer than a
        small product does.
        """
        adapter = self._adapter
        if not ((source := adapter.plain_address(x)) and (values := adapter.plain_address(data))):
            return None
        dtype, shape = x.dtype, x.shape
        code, ndim = adapter.working_types.get(dtype), len(shape)
        width = shape[1] if ndim == 2 else ndim
        if code is None or data.dtype != dtype or data.shape != self._data_shape:
            return None
        if not (0 < ndim < 3 and shape[0] == self._cols and width < 2**31):
            return None
        if (source | values) % dtype.itemsize:
            return None
        rows = self._rows
        try:
            y, target, stream = adapter.empty_like(x, (rows, width) if ndim == 2 else (rows,))
        except (MemoryError, RuntimeError):
            return None  # The general way says what is wrong.
        context = adapter, adapter.device, stream, _NO_OTHER_STREAMS, _settings.current.get()
        _core.multiply_packed(
            context, self.handle(ndim == 1), rows, self._cols, width, code, values, source, target
        )
        return y

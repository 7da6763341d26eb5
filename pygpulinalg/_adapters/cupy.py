"""CuPy. The core makes the operand's device current before it asks for memory."""

from typing import Any, ClassVar

import cupy
from cupy import ndarray
from cupy.cuda import get_current_stream
from cupy.cuda.runtime import getDevice
from numpy.typing import NDArray

from .. import _cuda
from .base import WORKING_TYPES, ScipyStyleAdapter, SparseParts, refuse_sparse


class CupyAdapter(ScipyStyleAdapter):
    working_types: ClassVar = {cupy.dtype(name): code for code, name in enumerate(WORKING_TYPES)}

    def __init__(self, array: Any, name: str) -> None:
        if type(array) is not ndarray:
            refuse_sparse(array, name)
        _cuda.load()
        self.device = array.data.device_id
        self.stream = get_current_stream(self.device).ptr

    def serves(self, array: Any) -> bool:
        return type(array) is ndarray and array.data.device_id == self.device

    def plain_address(self, array: Any) -> int:
        if type(array) is not ndarray or not array._c_contiguous:
            return 0
        memory = array.data
        address: int = memory.ptr
        return address if memory.device_id == self.device == getDevice() else 0

    def empty_like(self, array: Any, shape: tuple[int, ...]) -> tuple[Any, int, int]:
        made = ndarray(shape, array.dtype)
        return made, made.data.ptr, get_current_stream(self.device).ptr

    def export(self, array: Any, name: str) -> object:
        dtype = array.dtype
        return {
            "shape": array.shape,
            "strides": array.strides,
            "typestr": dtype.name if dtype.kind == "V" else dtype.str,
            "data": (array.data.ptr, False),
        }

    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        try:
            array = ndarray(shape, dtype)
        except cupy.cuda.runtime.CUDARuntimeError as error:
            # Its pools raise a MemoryError of their own, but its other allocators do not.
            if error.status == cupy.cuda.runtime.errorMemoryAllocation:
                raise MemoryError from error
            raise
        return array, array.data.ptr

    def empty_cache(self) -> None:
        with cupy.cuda.Device(self.device):
            cupy.get_default_memory_pool().free_all_blocks()

    def from_numpy(self, host: NDArray[Any]) -> Any:
        with cupy.cuda.Device(self.device):
            return cupy.asarray(host)

    def to_numpy(self, array: Any) -> NDArray[Any]:
        host: NDArray[Any] = array.get()
        return host

    @staticmethod
    def construct(kind: Any, parts: SparseParts) -> Any:
        # The public constructor checks on the GPU, which takes longer than a small product.
        # It is still the one to narrow wide indices.
        if parts.minor.itemsize == 4 and hasattr(kind, "_from_parts"):
            return kind._from_parts(parts.data, parts.minor, parts.major, parts.shape)
        return ScipyStyleAdapter.construct(kind, parts)

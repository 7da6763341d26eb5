"""PyTorch, on a GPU or the CPU.

Its own ``__cuda_array_interface__`` is not used, as that drops the conjugate and negative bits,
names no stream, and does not describe bfloat16.
"""

import re
from typing import Any, ClassVar

import torch
from numpy.typing import NDArray
from torch import Tensor, strided
from torch.autograd import forward_ad

from .. import _cuda
from .._dispatch import is_recording
from .base import WORKING_TYPES, Adapter, SparseParts, check_is_matrix

_TYPESTRS = {
    torch.float32: "<f4",
    torch.float64: "<f8",
    torch.complex64: "<c8",
    torch.complex128: "<c16",
    torch.float16: "<f2",
    torch.bfloat16: "bfloat16",
    torch.bool: "|b1",
    **{getattr(torch, f"int{8 * size}"): f"<i{size}" for size in (1, 2, 4, 8)},
    **{getattr(torch, f"uint{8 * size}"): f"<u{size}" for size in (1, 2, 4, 8)},
}


_DTYPES = {str(dtype).removeprefix("torch."): dtype for dtype in _TYPESTRS}
_SHORTAGE = re.compile("allocate memory|out of memory")


def _refuse_gradients(tensor: Tensor, name: str) -> None:
    if tensor.requires_grad and torch.is_grad_enabled():
        raise NotImplementedError(
            f"{name} has requires_grad=True, but this operation has no gradient; "
            "detach it, or call under torch.no_grad()"
        )
    refuse_tangent(tensor, name)


def refuse_tangent(tensor: Tensor, name: str) -> None:
    if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
        raise NotImplementedError(
            f"{name} has a forward-mode tangent, but pygpulinalg has only the reverse mode; "
            "pass its primal"
        )


def _alone(values: Tensor) -> Tensor:
    """torch.compile fails on a tensor that is a view of a sparse one."""
    return values if values.requires_grad else values.detach()


class TorchAdapter(Adapter):
    working_types: ClassVar = {_DTYPES[name]: code for code, name in enumerate(WORKING_TYPES)}

    def __init__(self, array: Tensor, name: str) -> None:
        if not torch.compiler.is_compiling() and is_recording(torch):
            raise NotImplementedError(
                f"{name} is being traced, but this operation has no operator to record; "
                "call it outside the trace, or use torch.compile"
            )
        # Results are made like this tensor, which is quicker than naming the device.
        self._model = array if type(array) is Tensor else torch.empty(0, device=array.device)
        if array.layout is not strided:
            raise TypeError(f"{name} has the layout {array.layout}; convert it to a dense tensor")
        if array.is_cuda:
            _cuda.load()
            self.device = array.get_device()
            # The public way to ask builds a Stream object, which takes several microseconds.
            self.stream = torch._C._cuda_getCurrentRawStream(self.device)
        elif not array.is_cpu:
            raise ValueError(f"{name} is on {array.device}; move it to the CPU or a CUDA device")

    def serves(self, array: Any) -> bool:
        is_plain = type(array) is Tensor and array.layout is strided
        return is_plain and array.is_cuda and array.get_device() == self.device

    def plain_address(self, array: Any) -> int:
        if (
            self.serves(array)
            and array.is_contiguous()
            and not (array.requires_grad or array.is_neg() or array.is_conj())
            and forward_ad._current_level < 0
        ):
            address: int = array.data_ptr()
            return address
        return 0

    def empty_like(self, array: Any, shape: tuple[int, ...]) -> tuple[Any, int, int]:
        made = array.new_empty(*shape)
        return made, made.data_ptr(), torch._C._cuda_getCurrentRawStream(self.device)

    def export(self, array: Tensor, name: str) -> object:
        _refuse_gradients(array, name)
        if array.is_neg():
            array = array.resolve_neg()
        if array.dtype is torch.complex32:
            array = array.to(torch.complex64)
        return {
            "shape": array.shape,
            "strides": None
            if array.is_contiguous()
            else [array.itemsize * s for s in array.stride()],
            "typestr": _TYPESTRS.get(array.dtype) or str(array.dtype),
            "data": (array.data_ptr(), False),
            "conj": array.is_conj(),
            "owner": array,
        }

    def export_target(self, array: Tensor, name: str) -> object:
        if array.is_neg():
            raise ValueError(f"{name} is a negated view; pass a plain tensor")
        if array.dtype is torch.complex32:
            raise TypeError(f"{name} has type complex32, which no result has")
        interface = self.export(array, name)
        # So that autograd notices if it had saved this tensor.
        torch.autograd.graph.increment_version(array)
        return interface

    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        try:
            # PyTorch reads separate numbers sooner than a tuple.
            tensor = self._model.new_empty(*shape or [()], dtype=_DTYPES[dtype])
        except RuntimeError as error:
            # On the CPU, or with its cache turned off, it has no error type of its own for this.
            if isinstance(error, torch.OutOfMemoryError) or _SHORTAGE.search(str(error)):
                raise MemoryError from error
            raise
        return tensor, tensor.data_ptr()

    def empty_cache(self) -> None:
        torch.cuda.empty_cache()

    def from_numpy(self, host: NDArray[Any]) -> Any:
        return torch.from_numpy(host).to(self._model.device)

    def to_numpy(self, array: Any) -> NDArray[Any]:
        host: NDArray[Any] = array.numpy(force=True)
        return host

    @staticmethod
    def sparse_parts(matrix: Tensor, name: str) -> SparseParts | None:
        layout = matrix.layout
        if layout is strided:
            return None
        shape = tuple(matrix.shape)
        check_is_matrix(name, shape)
        refuse_tangent(matrix, name)
        if layout is torch.sparse_csr:
            return SparseParts(
                "csr", shape, _alone(matrix.values()), matrix.col_indices(), matrix.crow_indices()
            )
        if layout is torch.sparse_csc:
            return SparseParts(
                "csc", shape, _alone(matrix.values()), matrix.row_indices(), matrix.ccol_indices()
            )
        matrix = matrix.to_sparse_coo()
        if matrix.sparse_dim() != 2:
            raise ValueError(f"{name} has dense rows as its entries; make both dimensions sparse")
        if matrix.requires_grad and torch.is_grad_enabled():
            matrix = matrix.coalesce()
            row, col = matrix.indices()
            return SparseParts("coo", shape, matrix.values(), col, row)
        # The public accessors refuse a tensor that is not coalesced.
        row, col = matrix._indices()
        return SparseParts("coo", shape, matrix._values(), col, row)

    @classmethod
    def assemble(cls, model: Tensor, parts: SparseParts) -> Any:
        return torch.sparse_compressed_tensor(
            parts.major,
            parts.minor,
            parts.data,
            parts.shape,
            layout=getattr(torch, f"sparse_{parts.format}"),
            device=model.device,
            check_invariants=False,
        )

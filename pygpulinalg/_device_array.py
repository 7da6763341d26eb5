"""A minimal GPU array, for results whose producer has no array type that we could allocate."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core, _cuda

LEGACY_STREAM = 1
_DLPACK_CUDA = 2
_DTYPES = ("float32", "float64", "complex64", "complex128", "int32", "int64")


class DeviceMemory:
    """Bytes from our own pool. Unless they are ``shared``, only ``stream`` may use them."""

    # On the class, so that it is still there while the interpreter shuts down.
    _release = staticmethod(_core.release)
    address = 0

    def __init__(self, nbytes: int, device: int, stream: int, *, shared: bool) -> None:
        self._device = device
        # The producer's stream may be gone by the time that shared memory is freed.
        self._stream = LEGACY_STREAM if shared else stream
        self._shared = shared
        self.address = _core.allocate(device, stream, nbytes) if nbytes else 0

    def __del__(self) -> None:
        if self.address:
            self._release(self._device, self._stream, self.address, self._shared)


class DeviceArray:
    """A C-contiguous array on a GPU, which exports ``__cuda_array_interface__`` and DLPack.

    Results have this type when the input comes from neither CuPy, PyTorch nor JAX. Their contents
    are complete when they are returned, so any stream may use them.
    """

    def __init__(
        self, shape: tuple[int, ...], dtype: DTypeLike, device: int, stream: int = LEGACY_STREAM
    ) -> None:
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self.device = device
        self._memory = DeviceMemory(self.nbytes, device, stream, shared=True)

    @classmethod
    def from_numpy(cls, array: ArrayLike, /, device: int = 0) -> "DeviceArray":
        """Copy a host array to a GPU."""
        host = np.asarray(array, order="C")
        if host.dtype.name not in _DTYPES or not host.dtype.isnative:
            raise TypeError(f"array has type {host.dtype}; convert it to one of {_DTYPES}")
        _cuda.load()
        copy = cls(host.shape, host.dtype, device)
        _core.transfer(device, LEGACY_STREAM, copy.address, host.ctypes.data, host.nbytes)
        return copy

    def to_numpy(self) -> NDArray[Any]:
        """Copy the array to the host."""
        host = np.empty(self.shape, self.dtype)
        _core.transfer(self.device, LEGACY_STREAM, host.ctypes.data, self.address, host.nbytes)
        return host

    @property
    def address(self) -> int:
        return self._memory.address

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self.address, False),
            "strides": None,
            "stream": None,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a DeviceArray is only exported in place; see its to_numpy method")
        return _core.to_dlpack(self, self.__cuda_array_interface__, self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        # Copying the address instead would free the memory twice.
        return type(self).from_numpy, (self.to_numpy(), self.device)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device})"

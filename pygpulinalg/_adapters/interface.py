"""Any other producer of ``__cuda_array_interface__``."""

from typing import Any

from numpy.typing import NDArray

from .. import _core, _cuda
from .._device_array import LEGACY_STREAM, DeviceArray, DeviceMemory
from .base import Adapter, Results


class InterfaceAdapter(Adapter):
    def __init__(self, array: Any, name: str) -> None:
        _cuda.load()
        interface = array.__cuda_array_interface__
        self.device = _core.find_device(interface, name)
        stream = interface.get("stream")
        if stream is not None and not (isinstance(stream, int) and 0 < stream < 2**64):
            raise ValueError(
                f"the array interface of {name} has stream {stream!r}, but it must be None, 1 (the "
                "legacy default stream), 2 (the per-thread one) or a stream's handle"
            )
        self.stream = stream or LEGACY_STREAM
        if isinstance(array, DeviceArray):
            self.device = array.device  # An empty one has no pointer to tell it by.

    def export(self, array: Any, name: str) -> object:
        return array.__cuda_array_interface__

    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        array = DeviceArray(shape, dtype, self.device, self.stream)
        return array, array.address

    def scratch(self, nbytes: int) -> tuple[Any, int]:
        memory = DeviceMemory(nbytes, self.device, self.stream, shared=False)
        return memory, memory.address

    def finish(self, results: Results) -> Results:
        # The results may outlive the producer's stream, so they cannot name it to consumers.
        _core.transfer(self.device, self.stream)
        return results

    def from_numpy(self, host: NDArray[Any]) -> Any:
        return DeviceArray.from_numpy(host, self.device)

    def to_numpy(self, array: Any) -> NDArray[Any]:
        host: NDArray[Any] = array.to_numpy()
        return host

"""Gathers the operands of one call, which runs where its first operand lives."""

from typing import Any

from . import _settings
from ._adapters import adapter_type
from ._adapters.base import HOST, Adapter
from ._device_array import LEGACY_STREAM


def _place(adapter: Adapter) -> str:
    return "the host" if adapter.device == HOST else f"GPU {adapter.device}"


class Call:
    def __init__(self, first: Any, name: str) -> None:
        self.adapter = adapter_type(first)(first, name)
        self._name = name
        self._other_streams: list[int] = []

    def join(self, array: Any, name: str) -> Adapter:
        """The adapter of a further operand, which may come from another framework."""
        if self.adapter.serves(array):
            return self.adapter
        adapter = adapter_type(array)(array, name)
        if adapter.device != self.adapter.device:
            raise ValueError(
                f"{name} is on {_place(adapter)}, but {self._name} is on {_place(self.adapter)}; "
                "move them to one device"
            )
        stream = adapter.stream or LEGACY_STREAM
        if stream not in (self.adapter.stream or LEGACY_STREAM, *self._other_streams):
            self._other_streams.append(stream)
        return adapter

    def context(self) -> tuple[Any, ...]:
        """The first argument of each operation in the core."""
        adapter = self.adapter
        return adapter, adapter.device, adapter.stream, self._other_streams, _settings.current.get()

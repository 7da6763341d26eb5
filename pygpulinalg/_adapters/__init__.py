"""One adapter for each framework. None is imported before one of its arrays is seen."""

from functools import lru_cache
from importlib import import_module
from typing import Any

from .base import Adapter
from .host import HostAdapter
from .interface import InterfaceAdapter

_ADAPTER_OF_PACKAGE = {
    "numpy": ("host", "HostAdapter"),
    "scipy": ("host", "HostAdapter"),
    "cupy": ("cupy", "CupyAdapter"),
    "cupyx": ("cupy", "CupyAdapter"),
    "torch": ("torch", "TorchAdapter"),
    "jax": ("jax", "JaxAdapter"),
    "jaxlib": ("jax", "JaxAdapter"),
}


@lru_cache(maxsize=256)
def _framework_adapter(array_type: type) -> type[Adapter] | None:
    for ancestor in array_type.__mro__:
        if found := _ADAPTER_OF_PACKAGE.get(ancestor.__module__.partition(".")[0]):
            module, name = found
            adapter: type[Adapter] = getattr(import_module(f"{__name__}.{module}"), name)
            return adapter
    return None


def adapter_type(array: Any) -> type[Adapter]:
    array_type: type = type(array)
    return _framework_adapter(array_type) or (
        InterfaceAdapter if hasattr(array, "__cuda_array_interface__") else HostAdapter
    )

"""JAX, outside of its transformations.

JAX has no current stream and runs ahead of the host, so we wait for its arrays, work on the legacy
default stream, and wait for that. It holds most of the card, so memory comes from arrays that it
has just made for us, which nothing else can see yet.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from .. import _core, _cuda
from .._device_array import LEGACY_STREAM
from .base import HOST, Adapter, Results, refuse_sparse
from .host import HostAdapter


class _Scratch:
    """Waits for our work before JAX gets the memory back."""

    def __init__(self, array: jax.Array, device: int) -> None:
        self._array = array
        self._device = device

    def __del__(self) -> None:
        _core.transfer(self._device, LEGACY_STREAM)


class JaxAdapter(Adapter):
    def __init__(self, array: Any, name: str) -> None:
        refuse_sparse(array, name)
        if isinstance(array, jax.core.Tracer):
            raise TypeError(
                f"{name} is a JAX tracer, but pygpulinalg only runs eagerly; "
                "call it outside jit, grad and vmap"
            )
        if len(array.devices()) != 1:
            raise ValueError(f"{name} is spread over {array.devices()}; move it to one device")
        (self._device,) = array.devices()
        self._host = HostAdapter(None, name)
        if self._device.platform == "gpu":
            _cuda.load()
            self.device = self._device.local_hardware_id
            self.stream = LEGACY_STREAM
        elif self._device.platform != "cpu":
            raise ValueError(f"{name} is on {self._device}; move it to the CPU or a CUDA device")

    def export(self, array: Any, name: str) -> object:
        with jax.ensure_compile_time_eval():
            if array.dtype == jnp.bfloat16:
                array = array.astype(jnp.float32)
            elif not jnp.issubdtype(array.dtype, jnp.inexact):
                array = array.astype(float)  # Which is float32, unless 64 bits are enabled.
        return self.export_indices(array, name)

    def export_indices(self, array: Any, name: str) -> object:
        if self.device == HOST:
            return np.asarray(array)
        return {**array.block_until_ready().__cuda_array_interface__, "owner": array}

    def export_target(self, array: Any, name: str) -> object:
        raise TypeError(f"{name} is a JAX array, which cannot be written; leave out `out`")

    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        if jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise TypeError(f"the result has type {dtype}, which needs JAX's jax_enable_x64")
        if self.device == HOST:
            return self._host.empty(shape, dtype)
        try:
            with jax.ensure_compile_time_eval():
                array = jnp.empty(shape, dtype, device=self._device).block_until_ready()
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            if "RESOURCE_EXHAUSTED" in str(error):
                raise MemoryError from error
            raise
        return array, array.unsafe_buffer_pointer()

    def scratch(self, nbytes: int) -> tuple[Any, int]:
        if self.device == HOST:
            return self._host.scratch(nbytes)
        # JAX compiles a program for each shape, so sizes are rounded up to eight in an octave.
        unit = 1 << max(nbytes.bit_length() - 4, 8)
        array, address = self.empty((-(-nbytes // unit), unit), "uint8")
        return _Scratch(array, self.device), address

    def has_int64(self) -> bool:
        return bool(jax.dtypes.canonicalize_dtype("int64") == "int64")

    def finish(self, results: Results) -> Results:
        if self.device == HOST:
            with jax.ensure_compile_time_eval():
                on_device: Results = jax.device_put(results, self._device)
            return on_device
        _core.transfer(self.device, LEGACY_STREAM)
        return results

    def from_numpy(self, host: NDArray[Any]) -> Any:
        return jax.device_put(host, self._device)

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

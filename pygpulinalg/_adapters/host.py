"""NumPy, SciPy, and whatever NumPy can read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._dispatch import is_dask
from .base import ScipyStyleAdapter, refuse_sparse


class HostAdapter(ScipyStyleAdapter):
    def __init__(self, array: Any, name: str) -> None:
        if type(array) is np.ndarray:
            return
        refuse_sparse(array, name)
        if is_dask(array):
            raise TypeError(
                f"{name} is a Dask array, which only svd, svdvals, svds and gram take; "
                "compute it first"
            )
        if isinstance(array, np.ma.MaskedArray):
            raise TypeError(f"{name} is a masked array; fill the masked entries first")

    def serves(self, array: Any) -> bool:
        return type(array) is np.ndarray

    def export(self, array: Any, name: str) -> object:
        array = np.asarray(array)
        dtype = array.dtype
        if not dtype.isnative:
            return array.astype(dtype.newbyteorder())
        if dtype.kind == "V" and dtype.name == "bfloat16":
            return array.astype(np.float32)
        return array

    def export_target(self, array: Any, name: str) -> object:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"{name} is a {type(array).__name__}, but it must be an array")
        return array

    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        array = np.empty(shape, dtype)
        # The core reads the address much sooner than NumPy can tell it.
        return array, _core.address_of(array)

    def from_numpy(self, host: NDArray[Any]) -> Any:
        return host

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

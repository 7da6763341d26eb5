"""Loads the CUDA back end, at the first device array."""

from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from . import _core

# CUDA 12 has a libcusparse.so.12 too. This is the first that belongs to CUDA 13.
_OLDEST_CUSPARSE = 12600


class Libraries(NamedTuple):
    versions: dict[str, int]
    paths: dict[str, str | None]


@cache
def load() -> Libraries:
    """Raises RuntimeError, with the cause, where the back end cannot be used."""
    backend = find_spec("pygpulinalg._cuda_backend")
    if backend is None or backend.origin is None:
        raise RuntimeError(
            "pygpulinalg was built with PYGPULINALG_CUDA=0, so it takes no GPU arrays; "
            "install it again without that setting"
        )
    from cuda.pathfinder import load_nvidia_dynamic_lib

    # These are the copies that PyTorch or CuPy have loaded, or would. cuSOLVER needs the other two.
    names = ("cublas", "cusparse", "cusolver")
    paths = {name: load_nvidia_dynamic_lib(name).abs_path for name in names}
    versions = _core.load_cuda(backend.origin)
    if versions["cusparse"] < _OLDEST_CUSPARSE:
        raise RuntimeError(
            f"{paths['cusparse']} is CUDA 12's cuSPARSE, but pygpulinalg needs CUDA 13's; "
            "install the CUDA 13 builds of PyTorch and CuPy"
        )
    return Libraries(versions, paths)


def device_count() -> int:
    """The number of GPUs that we can use, which is 0 without a back end or a driver."""
    try:
        load()
    except RuntimeError:
        return 0
    return _core.device_count()

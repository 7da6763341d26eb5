"""What is installed, for bug reports."""

import platform
import sys

from . import _core, _cuda

__version__ = "0.1.0"


def _cuda_lines() -> list[str]:
    try:
        versions, paths = _cuda.load()
    except RuntimeError as error:
        return [f"CUDA back end: not available ({error})"]

    def release(number: int) -> str:
        return f"{number // 1000}.{number % 1000 // 10}" if number else "none"

    lines = [f"CUDA: runtime {release(versions['runtime'])}, driver {release(versions['driver'])}"]
    for name, path in paths.items():
        major, rest = divmod(versions[name], 10000 if name == "cublas" else 1000)
        lines.append(f"{name} {major}.{rest // 100}.{rest % 100}: {path}")
    for device in range(_core.device_count()):
        name, major, minor, nbytes = _core.describe_device(device)
        lines.append(f"GPU {device}: {name}, sm_{major}{minor}, {nbytes / 2**30:.0f} GiB")
    return lines if _core.device_count() else [*lines, "GPUs: none"]


def show_config() -> None:
    """Print the versions, the libraries that are loaded, and the devices."""
    import scipy

    print(f"pygpulinalg {__version__}, Python {platform.python_version()}")
    print(f"host back end: BLAS and LAPACK of SciPy {scipy.__version__}")
    imported = (sys.modules.get(name) for name in ("numpy", "cupy", "torch", "jax"))
    print("imported:", ", ".join(f"{m.__name__} {m.__version__}" for m in imported if m))
    print(*_cuda_lines(), sep="\n")

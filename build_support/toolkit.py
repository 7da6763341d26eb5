"""Finds the CUDA 13 compiler, headers and libraries, in an installed toolkit or NVIDIA's wheels."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# Pinned as a set: a compiler from one release does not work with the headers of another.
WHEELS = "cuda-toolkit[nvcc,crt,nvvm,cccl,cudart,cublas,cusolver,cusparse,nvjitlink]==13.0.*"

VENDOR_LIBRARIES = ("libcublas.so.13", "libcusolver.so.12", "libcusparse.so.12")
_HEADERS = ("cuda_runtime_api.h", "cublas_v2.h", "cusolverDn.h", "cusparse.h")

# Machine code for the A100 and H100, and PTX that the driver compiles for older and newer cards.
_DEFAULT_TARGETS = (
    "arch=compute_75,code=compute_75",
    "arch=compute_80,code=sm_80",
    "arch=compute_90,code=[sm_90,compute_90]",
)


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path
    include_dirs: tuple[Path, ...]
    library_dirs: tuple[Path, ...]


def cuda_is_wanted() -> bool:
    return os.environ.get("PYGPULINALG_CUDA") != "0"


def target_flags() -> list[str]:
    """For nvcc. PYGPULINALG_ARCH names one card, as 90 or sm_90, or says ``native``."""
    chosen = os.environ.get("PYGPULINALG_ARCH", "").removeprefix("sm_")
    if chosen == "native":
        return ["-arch=native"]
    targets = [f"arch=compute_{chosen},code=sm_{chosen}"] if chosen else _DEFAULT_TARGETS
    return [f"-gencode={target}" for target in targets]


def _candidate_roots() -> list[Path]:
    roots = [Path(os.environ[name]) for name in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(name)]
    if nvcc := shutil.which("nvcc"):
        roots.append(Path(nvcc).resolve().parent.parent)
    roots.append(Path("/usr/local/cuda"))
    roots.extend(Path(entry, "nvidia", "cu13") for entry in sys.path)
    return [root for root in roots if root.is_dir()]


def _has_compiler(root: Path) -> bool:
    nvcc = root / "bin" / "nvcc"
    if not nvcc.is_file():
        return False
    answer = subprocess.run([nvcc, "--version"], capture_output=True, text=True, check=False)
    return re.search(r"release 13\.", answer.stdout) is not None


def _folders_with(names: tuple[str, ...], folders: list[Path]) -> tuple[Path, ...] | None:
    found = [next((f for f in folders if (f / name).is_file()), None) for name in names]
    return None if None in found else tuple(dict.fromkeys(f for f in found if f))


def _assemble(roots: list[Path]) -> Toolkit | None:
    """The compiler of the first root, with each header and library from the first that has it."""
    homes = [home for root in roots for home in (root, *root.glob("targets/*-linux"))]
    includes = _folders_with(_HEADERS, [home / "include" for home in homes])
    libraries = _folders_with(
        ("libcudart_static.a", *VENDOR_LIBRARIES),
        [home / name for home in homes for name in ("lib64", "lib")],
    )
    return (
        Toolkit(roots[0] / "bin" / "nvcc", includes, libraries) if includes and libraries else None
    )


def find_toolkit() -> Toolkit | None:
    """A complete toolkit if there is one, or else a compiler with the libraries of the wheels."""
    roots = _candidate_roots()
    compilers = [root for root in roots if _has_compiler(root)]
    wheels = [root for root in roots if root.name == "cu13"]
    attempts = [[root] for root in compilers] + [[root, *wheels] for root in compilers]
    return next(filter(None, map(_assemble, attempts)), None)

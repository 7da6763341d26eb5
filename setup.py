"""Builds the core extension, and the CUDA back end as a shared object of its own."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, SetupError

sys.path.insert(0, str(Path(__file__).parent / "build_support"))
import toolkit

C_FLAGS = ["-std=c11", "-O3", "-g0", "-fvisibility=hidden", "-fno-math-errno"]
C_WARNINGS = ["-Wall", "-Wextra", "-Wno-unused-parameter"]
NVCC_FLAGS = ["-std=c++17", "-O3", "-Icsrc", "-Xcompiler=-fPIC,-fvisibility=hidden"]
CUDA_BACKEND = "pygpulinalg._cuda_backend"


def files(*patterns: str) -> list[str]:
    return sorted(str(path) for pattern in patterns for path in Path("csrc").glob(pattern))


def extension(name: str, sources: list[str], **options: list[str]) -> Extension:
    return Extension(
        name,
        sources,
        depends=files("**/*.h", "**/*.cuh"),
        include_dirs=["csrc", numpy.get_include()],
        define_macros=[
            ("Py_LIMITED_API", "0x030B0000"),
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
        ],
        extra_compile_args=C_FLAGS + C_WARNINGS,
        py_limited_api=True,
        **options,
    )


class BuildExtensions(build_ext):
    def build_extension(self, ext: Extension) -> None:
        if ext.name == CUDA_BACKEND:
            self.add_cuda(ext)
        super().build_extension(ext)

    def add_cuda(self, ext: Extension) -> None:
        cuda = toolkit.find_toolkit()
        if cuda is None:
            raise SetupError(
                "found no CUDA 13 compiler with cuBLAS, cuSOLVER and cuSPARSE. Point CUDA_HOME at "
                f"a toolkit, or run: pip install '{toolkit.WHEELS}'. To build for the host alone, "
                "set PYGPULINALG_CUDA=0."
            )
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            kernels = files("cuda/kernels/*.cu")
            ext.extra_objects = list(pool.map(lambda path: self.run_nvcc(cuda, path, ext), kernels))
        ext.depends += ext.extra_objects
        ext.extra_compile_args += [f"-isystem{folder}" for folder in cuda.include_dirs]
        ext.library_dirs += [str(folder) for folder in cuda.library_dirs]
        # The wheels have no unversioned links. libcuda is never linked, so no driver is needed.
        ext.libraries += [f":{name}" for name in toolkit.VENDOR_LIBRARIES]
        ext.libraries += ["cudart_static", "stdc++", "rt", "pthread"]
        ext.extra_link_args += ["-Wl,--exclude-libs,ALL", "-Wl,--no-undefined"]

    def run_nvcc(self, cuda: toolkit.Toolkit, source: str, ext: Extension) -> str:
        targets = toolkit.target_flags()
        folder = Path(self.build_temp, "kernels", "".join(filter(str.isalnum, "".join(targets))))
        folder.mkdir(parents=True, exist_ok=True)
        output = folder / f"{Path(source).stem}.o"
        newest = max(os.path.getmtime(path) for path in (source, *ext.depends))
        if self.force or not output.exists() or output.stat().st_mtime < newest:
            command = [str(cuda.nvcc), *NVCC_FLAGS, *targets, "-c", source, "-o", str(output)]
            print(*command, flush=True)
            if subprocess.run(command, check=False).returncode != 0:
                raise CompileError(f"nvcc failed on {source}")
        return str(output)


core = files("core/*.c", "dense/*.c", "svd/*.c", "svds/*.c", "sparse/*.c", "host/*.c", "python/*.c")
extensions = [extension("pygpulinalg._core", core, libraries=["m", "dl"])]
if toolkit.cuda_is_wanted():
    extensions.append(
        extension(
            CUDA_BACKEND, files("core/*.c", "dense/blas.c", "cuda/*.c"), libraries=["m", "dl"]
        )
    )

setup(
    ext_modules=extensions,
    cmdclass={"build_ext": BuildExtensions},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)

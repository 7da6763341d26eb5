"""cuSPARSE's leaner SpGEMM algorithms, called directly, as no framework exposes them."""

import ctypes
from contextlib import ExitStack
from ctypes import byref, c_float, c_int64, c_size_t, c_void_p
from functools import cache
from typing import Any

import torch
from cuda.pathfinder import load_nvidia_dynamic_lib

from .inputs import csr

ALGORITHMS = {"alg2": 4, "alg3": 5}
CHUNK_FRACTION = 0.2

_VALUE_TYPES = {torch.float: 0, torch.double: 1, torch.cfloat: 4, torch.cdouble: 5}
_INDEX_32I = 2


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(load_nvidia_dynamic_lib("cusparse").abs_path)


def _call(routine: str, *arguments: Any) -> None:
    converted = (c_void_p(a.data_ptr()) if torch.is_tensor(a) else a for a in arguments)
    if status := getattr(_library(), f"cusparse{routine}")(*converted):
        raise RuntimeError(f"cusparse{routine} failed with status {status}")


def _create(routine: str, *arguments: Any) -> c_void_p:
    created = c_void_p()
    _call(routine, byref(created), *arguments)
    return created


@cache
def _handle() -> c_void_p:
    return _create("Create")


def spgemm(algorithm: str, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """On the default stream, with memory from PyTorch."""
    shape = a.shape[0], b.shape[1]
    value_type = _VALUE_TYPES[a.dtype]
    one, zero = torch.ones(1, dtype=a.dtype), torch.zeros(1, dtype=a.dtype)

    def empty(length: int, dtype: torch.dtype = torch.uint8) -> torch.Tensor:
        return torch.empty(length, dtype=dtype, device=a.device)

    with ExitStack() as cleanup:

        def describe(sides: tuple[int, ...], nnz: int, *arrays: torch.Tensor | None) -> c_void_p:
            sizes = map(c_int64, (*sides, nnz))
            made = _create("CreateCsr", *sizes, *arrays, _INDEX_32I, _INDEX_32I, 0, value_type)
            cleanup.callback(_call, "DestroySpMat", made)
            return made

        left, right = (
            describe(x.shape, x._nnz(), x.crow_indices(), x.col_indices(), x.values())
            for x in (a, b)
        )
        indptr = empty(shape[0] + 1, torch.int32)
        product = describe(shape, 0, indptr, None, None)
        plan = _create("SpGEMM_createDescr")
        cleanup.callback(_call, "SpGEMM_destroyDescr", plan)
        shared = _handle(), 0, 0, one, left, right, zero, product, value_type
        shared += (ALGORITHMS[algorithm], plan)

        work_size, estimate_size, compute_size = c_size_t(), c_size_t(), c_size_t()
        _call("SpGEMM_workEstimation", *shared, byref(work_size), None)
        work = empty(work_size.value)
        _call("SpGEMM_workEstimation", *shared, byref(work_size), work)
        estimate = "SpGEMM_estimateMemory", *shared, c_float(CHUNK_FRACTION), byref(estimate_size)
        _call(*estimate, None, None)
        _call(*estimate, empty(estimate_size.value), byref(compute_size))
        compute = empty(compute_size.value)
        _call("SpGEMM_compute", *shared, byref(compute_size), compute)

        nnz = c_int64()
        _call("SpMatGetSize", product, byref(c_int64()), byref(c_int64()), byref(nnz))
        indices, data = empty(nnz.value, torch.int32), empty(nnz.value, a.dtype)
        _call("CsrSetPointers", product, indptr, indices, data)
        _call("SpGEMM_copy", *shared)
    return csr(indptr, indices, data, shape)

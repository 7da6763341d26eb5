"""The contenders for sparse products, and their judges."""

import operator
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch

import pygpulinalg as pgl
from tests.support import gate

from . import cusparse
from .cases import DEVICE, csr, generator
from .timing import OURS, Contender

# The relative error that a product may have, in units of its type's eps.
ALLOWED_EPS = 100


def _to_cupy(operand: torch.Tensor) -> Any:
    import cupy
    import cupyx.scipy.sparse

    if operand.layout is torch.strided:
        return cupy.from_dlpack(operand)
    arrays = operand.values(), operand.col_indices(), operand.crow_indices()
    return cupyx.scipy.sparse.csr_matrix(tuple(map(cupy.from_dlpack, arrays)), tuple(operand.shape))


def _to_torch(result: Any) -> torch.Tensor:
    if torch.is_tensor(result):
        return result
    if not hasattr(result, "indptr"):
        return torch.from_dlpack(result)
    return csr(*map(torch.from_dlpack, (result.indptr, result.indices, result.data)), result.shape)


def _apply(operand: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
    """In double precision, and without any contender's routine."""
    if operand.layout is torch.strided:
        return gate.widen(operand.reshape(len(operand), -1)) @ vector
    terms = gate.widen(operand.values()) * vector[operand.col_indices()]
    rows = torch.repeat_interleave(operand.crow_indices().diff(), output_size=len(terms))
    return terms.new_zeros(len(operand)).index_add_(0, rows, terms)


def contenders(a: torch.Tensor, b: torch.Tensor) -> list[Contender]:
    width = b.shape[1] if b.ndim == 2 else 1
    wide = gate.widen(a.values()[:1]).dtype
    probe = torch.randn(width, dtype=wide, device=DEVICE, generator=generator())
    expected = _apply(a, _apply(b, probe))

    def judge(result: Any) -> float:
        product = _to_torch(result)
        if product.layout is not torch.strided and product.crow_indices()[-1] != product._nnz():
            return float("inf")
        error = (_apply(product, probe) - expected).norm() / expected.norm()
        return float(error.nan_to_num(float("inf"))) / (ALLOWED_EPS * torch.finfo(a.dtype).eps)

    def in_torch(name: str, function: Callable[..., Any]) -> Contender:
        return Contender(name, lambda: partial(function, a, b), judge)

    def in_cupy(name: str, function: Callable[..., Any]) -> Contender:
        return Contender(name, lambda: partial(function, _to_cupy(a), _to_cupy(b)), judge, "cupy")

    found = [in_torch(OURS[1], pgl.matmul), in_torch("PyTorch", operator.matmul)]
    if a.is_cuda and find_spec("cupy"):
        found += [in_cupy(OURS[0], pgl.matmul), in_cupy("CuPy", operator.matmul)]
    if a.is_cuda and b.layout is not torch.strided:
        found += [in_torch(name, partial(cusparse.spgemm, name)) for name in cusparse.ALGORITHMS]
    return found


def with_dense(a: torch.Tensor, columns: int | None) -> list[Contender]:
    shape = (a.shape[1],) if columns is None else (a.shape[1], columns)
    return contenders(a, torch.randn(shape, dtype=a.dtype, device=DEVICE, generator=generator()))


def with_transpose(a: torch.Tensor) -> list[Contender]:
    by_columns = a.to_sparse_csc()
    arrays = by_columns.ccol_indices(), by_columns.row_indices(), by_columns.values()
    return contenders(a, csr(*arrays, tuple(a.shape)[::-1]))

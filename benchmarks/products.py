"""The contenders for work on sparse matrices, and their judge."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import torch

import pygpulinalg as pgl
from tests.support import gate

from . import arrays, cusparse
from .inputs import DEVICE, csr, generator
from .timing import OURS, Contender

# The relative error that a product may have, in units of its type's eps.
ALLOWED_EPS = 100

Judge = Callable[[Any], float]


def _to_torch(result: Any) -> torch.Tensor:
    if torch.is_tensor(result):
        return result
    if not hasattr(result, "indptr"):
        return torch.from_dlpack(result)
    return csr(*map(torch.from_dlpack, (result.indptr, result.indices, result.data)), result.shape)


def _rows_of(matrix: torch.Tensor) -> torch.Tensor:
    return torch.repeat_interleave(matrix.crow_indices().diff(), output_size=matrix._nnz())


def _transposed(a: torch.Tensor) -> torch.Tensor:
    by_columns = a.to_sparse_csc()
    parts = by_columns.ccol_indices(), by_columns.row_indices(), by_columns.values()
    return csr(*parts, tuple(a.shape)[::-1])


def _apply(operand: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
    """In double precision, and without any contender's routine."""
    if operand.layout is torch.strided:
        return gate.widen(operand.reshape(len(operand), -1)) @ vector
    terms = gate.widen(operand.values()) * vector[operand.col_indices()]
    return terms.new_zeros(len(operand)).index_add_(0, _rows_of(operand), terms)


def _judge(
    a: torch.Tensor, width: int, apply_exactly: Callable[[torch.Tensor], torch.Tensor]
) -> Judge:
    """Compares a result with the right one, both applied to a random vector."""
    wide = gate.widen(a.values()[:1]).dtype
    probe = torch.randn(width, dtype=wide, device=DEVICE, generator=generator())
    expected = apply_exactly(probe)

    def judge(result: Any) -> float:
        matrix = _to_torch(result)
        if matrix.layout is not torch.strided and matrix.crow_indices()[-1] != matrix._nnz():
            return float("inf")
        error = (_apply(matrix, probe) - expected).norm() / expected.norm()
        return float(error.nan_to_num(float("inf"))) / (ALLOWED_EPS * torch.finfo(a.dtype).eps)

    return judge


def _as_our_array(operand: Any) -> Any:
    is_sparse = hasattr(operand, "indptr") or getattr(operand, "layout", None) is torch.sparse_csr
    return pgl.csr_array(operand) if is_sparse else operand


def _contenders(
    operands: tuple[torch.Tensor, ...],
    judge: Judge,
    functions: tuple[Callable[..., Any], ...],
    our_arrays: bool = False,
) -> list[Contender]:
    """`functions` are ours, PyTorch's and the other library's. Ours may get `our_arrays`."""
    ours, in_torch, in_other = functions

    def entry(name: str, function: Callable[..., Any], pool: str) -> Contender:
        def prepare() -> Callable[[], Any]:
            placed = operands if pool == "torch" else map(arrays.from_torch, operands)
            converted = map(_as_our_array, placed) if our_arrays and name in OURS else placed
            return partial(function, *converted)

        return Contender(name, prepare, judge, pool)

    found = [entry(OURS[1], ours, "torch"), entry("PyTorch", in_torch, "torch")]
    if arrays.INSTALLED:
        found += [entry(OURS[0], ours, arrays.POOL), entry(arrays.NAME, in_other, arrays.POOL)]
    return found


_PRODUCTS = pgl.matmul, operator.matmul, operator.matmul


def _product_judge(a: torch.Tensor, b: torch.Tensor) -> Judge:
    return _judge(a, b.shape[1] if b.ndim == 2 else 1, lambda probe: _apply(a, _apply(b, probe)))


def with_dense(a: torch.Tensor, columns: int | None, *, our_arrays: bool) -> list[Contender]:
    shape = (a.shape[1],) if columns is None else (a.shape[1], columns)
    x = torch.randn(shape, dtype=a.dtype, device=DEVICE, generator=generator())
    return _contenders((a, x), _product_judge(a, x), _PRODUCTS, our_arrays)


def transpose_with_vector(a: torch.Tensor) -> list[Contender]:
    x = torch.randn(a.shape[0], dtype=a.dtype, device=DEVICE, generator=generator())
    functions = (lambda a, x: a.T @ x), (lambda a, x: a.t() @ x), (lambda a, x: a.T @ x)
    return _contenders((a, x), _product_judge(_transposed(a), x), functions, our_arrays=True)


def _chain(*factors: torch.Tensor) -> list[Contender]:
    """Sparse matrices, multiplied from the right."""

    def from_right(multiply: Callable[..., Any], *operands: Any) -> Any:
        return reduce(lambda right, left: multiply(left, right), reversed(operands))

    judge = _judge(factors[0], factors[-1].shape[1], partial(from_right, _apply, *factors))
    direct = [
        Contender(
            name, partial(partial, from_right, partial(cusparse.spgemm, name), *factors), judge
        )
        for name in cusparse.ALGORITHMS
        if DEVICE == "cuda"
    ]
    functions = tuple(partial(from_right, multiply) for multiply in _PRODUCTS)
    return _contenders(factors, judge, functions) + direct


def with_transpose(a: torch.Tensor) -> list[Contender]:
    return _chain(a, _transposed(a))


def transpose_first(a: torch.Tensor) -> list[Contender]:
    return _chain(_transposed(a), a)


def of_pair(pair: tuple[torch.Tensor, torch.Tensor]) -> list[Contender]:
    return _chain(*pair)


def galerkin(a_and_p: tuple[torch.Tensor, torch.Tensor]) -> list[Contender]:
    a, p = a_and_p
    return _chain(_transposed(p), a, p)


def plus_transpose(a: torch.Tensor) -> list[Contender]:
    b = _transposed(a)
    judge = _judge(a, a.shape[1], lambda probe: _apply(a, probe) + _apply(b, probe))
    return _contenders((a, b), judge, (operator.add,) * 3, our_arrays=True)


def from_shuffled(a: torch.Tensor) -> list[Contender]:
    order = torch.randperm(a._nnz(), device=DEVICE, generator=generator())
    places = torch.stack([_rows_of(a), a.col_indices()])[:, order].long()
    coo = torch.sparse_coo_tensor(places, a.values()[order], a.shape, check_invariants=False)
    functions = pgl.csr_array, torch.Tensor.to_sparse_csr, lambda matrix: matrix.tocsr()
    return _contenders((coo,), _judge(a, a.shape[1], partial(_apply, a)), functions)

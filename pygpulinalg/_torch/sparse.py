"""Sparse arrays whose values or dense operands are followed.

An operator takes only tensors and numbers. So it gets the arrays of a structure, and finds the
structure itself, with its plans, by their address.
"""

from typing import Any

import torch
from torch import Tensor

from .. import _core, _matmul
from .._adapters.base import SparseParts
from .._adapters.torch import refuse_tangent
from .._call import Call
from .._sparse.stored import Stored
from .._sparse.structure import Structure
from .operator import like, refuse_second_order, working_type


def _array(data: Tensor, indptr: Tensor, indices: Tensor, cols: int, transposed: bool) -> Any:
    structure = Structure.find((indptr.shape[0] - 1, cols), indices, indptr)
    return Stored._new("csc" if transposed else "csr", data, structure, transposed, False)


@torch.library.custom_op("pygpulinalg::sparse_product", mutates_args=())
def _product(
    data: Tensor, x: Tensor, indptr: Tensor, indices: Tensor, cols: int, transposed: bool
) -> Tensor:
    array = _array(data, indptr, indices, cols, transposed)
    product: Tensor = _matmul.product(array, x, None, None)
    return product


@_product.register_fake
def _(data: Tensor, x: Tensor, indptr: Tensor, _: Tensor, cols: int, transposed: bool) -> Tensor:
    rows = cols if transposed else indptr.shape[0] - 1
    return x.new_empty((rows, *x.shape[1:]), dtype=working_type(data, x))


@torch.library.custom_op("pygpulinalg::sampled_product", mutates_args=())
def _sampled(left: Tensor, right: Tensor, indptr: Tensor, indices: Tensor) -> Tensor:
    """The entries of ``left @ right.T`` that the structure stores."""
    array = _array(indices, indptr, indices, right.shape[0], False)
    call = Call(left, "left")
    operands = (call.adapter.export(x, "the gradient") for x in (left, right))
    values: Tensor = _core.sample(call.context(), array._operand(call.adapter), *operands)[0]
    return values


@_sampled.register_fake
def _(left: Tensor, right: Tensor, _: Tensor, indices: Tensor) -> Tensor:
    return left.new_empty(indices.shape, dtype=working_type(left, right))


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.cols, ctx.transposed = inputs[4:]


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    refuse_second_order()
    data, x, indptr, indices = ctx.saved_tensors
    grad_data = grad_x = None
    if ctx.needs_input_grad[0]:
        sides = [side if side.ndim == 2 else side[:, None] for side in (grad, x.conj())]
        left, right = sides[::-1] if ctx.transposed else sides
        grad_data = like(_sampled(left, right, indptr, indices), data)
    if ctx.needs_input_grad[1]:
        adjoint = _product(data, grad.conj(), indptr, indices, ctx.cols, not ctx.transposed)
        grad_x = like(adjoint.conj(), x)
    return grad_data, grad_x, None, None, None, None


_product.register_autograd(_backward, setup_context=_keep)


def is_dense(operand: Any) -> bool:
    return isinstance(operand, Tensor) and operand.layout is torch.strided


def _is_sparse(operand: Any) -> bool:
    values = operand._data if isinstance(operand, Stored) else operand
    return isinstance(values, Tensor) and not is_dense(operand)


def takes(a: Any, b: Any) -> bool:
    return (_is_sparse(a) and is_dense(b)) or (is_dense(a) and _is_sparse(b))


def matmul(a: Any, b: Any) -> Tensor:
    dense_on_left = is_dense(a)
    sparse, x = (b, a) if dense_on_left else (a, b)
    if x.ndim not in (1, 2) or a.shape[-1] != b.shape[0]:
        raise ValueError(
            f"a has shape {tuple(a.shape)} and b has shape {tuple(b.shape)}, but they must be "
            "vectors or matrices whose inner sizes are equal"
        )
    if not isinstance(sparse, Stored):
        sparse = Stored.classes["csc" if sparse.layout is torch.sparse_csc else "csr"](sparse)
    if not torch.compiler.is_compiling():
        refuse_tangent(sparse._data, "data")
        refuse_tangent(x, "the dense operand")
    indptr, indices, _ = sparse._structure.arrays
    flips = dense_on_left and x.ndim == 2
    product: Tensor = _product(
        sparse._data,
        x.T if flips else x,
        indptr,
        indices,
        sparse._structure.shape[1],
        sparse._by_columns != dense_on_left,
    )
    if not torch.compiler.is_compiling() and product.grad_fn is not None:
        node: Any = product.grad_fn
        node.metadata["structure"] = sparse._structure  # So that its plans outlive this call.
    return product.T if flips else product


class _Sorted(torch.autograd.Function):
    """The values of a new array, of which entry ``places[i]`` holds the given value i."""

    @staticmethod
    def forward(ctx: Any, given: Tensor, made: list[Tensor], places: Tensor) -> Tensor:
        ctx.save_for_backward(places)
        ctx.model = given.new_empty(0)
        return made[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return like(grad[ctx.saved_tensors[0]], ctx.model), None, None


def _keys(parts: SparseParts, base: int, cols: int, by_columns: bool, device: Any) -> Tensor:
    """Numbers that order the entries as an array stores them."""
    minor, major = (torch.as_tensor(a, device=device).long() - base for a in parts[3:])
    if parts.format != "coo":
        major = torch.repeat_interleave(major.diff(), output_size=len(minor))
    return minor * cols + major if (parts.format == "csc") != by_columns else major * cols + minor


def follow_values(given: Stored | SparseParts, base: int, made: Stored) -> Tensor:
    """The values of an array that was made from ``given``, tied to those of ``given``."""

    def parts_of(array: Any) -> SparseParts:
        if not isinstance(array, Stored):
            return SparseParts(*array)
        indptr, indices, _ = array._structure.arrays
        form = "csc" if array._by_columns else "csr"
        return SparseParts(form, array.shape, array._data, indices, indptr)

    parts = parts_of(given)
    layout = made._structure.shape[1], made._by_columns, parts.data.device
    places = torch.searchsorted(_keys(parts_of(made), 0, *layout), _keys(parts, base, *layout))
    tie: Any = _Sorted.apply
    values: Tensor = tie(parts.data, [made._data], places)
    return values

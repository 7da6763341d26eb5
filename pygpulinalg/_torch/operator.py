"""What all of the operators share."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._adapters.torch import refuse_tangent


def working_type(*tensors: Tensor) -> torch.dtype:
    """The type of a result, as the core chooses it."""
    is_single = all(
        (x.is_floating_point() and x.dtype.itemsize <= 4)
        or (x.is_complex() and x.dtype.itemsize <= 8)
        for x in tensors
    )
    if any(x.is_complex() for x in tensors):
        return torch.complex64 if is_single else torch.complex128
    return torch.float32 if is_single else torch.float64


def real_type(x: Tensor) -> torch.dtype:
    return torch.float32 if working_type(x) in (torch.float32, torch.complex64) else torch.float64


def like(grad: Tensor, x: Tensor) -> Tensor:
    """A gradient in the type of its tensor."""
    return (grad.real if grad.is_complex() and not x.is_complex() else grad).to(x.dtype)


def refuse_second_order() -> None:
    if torch.is_grad_enabled():
        raise NotImplementedError(
            "pygpulinalg computes first derivatives only; leave out create_graph=True"
        )


def check_operand(x: Tensor, name: str) -> None:
    """An operator would drop a tangent in silence, and its shapes are worked out before it runs."""
    if not torch.compiler.is_compiling():
        refuse_tangent(x, name)
    if x.ndim < 2:
        raise ValueError(
            f"{name} has shape {tuple(x.shape)}, but it needs at least two dimensions, (..., M, N)"
        )


def _is_eager(x: Tensor) -> bool:
    """Whether nothing but autograd follows the call: no compiler, tracer, mode or subclass."""
    return not (
        torch.compiler.is_compiling()
        or type(x) not in (Tensor, torch.nn.Parameter)
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


def _choosing(eager: Callable[..., Any], operator: Any) -> Callable[..., Any]:
    """The dispatch of a custom operator takes longer than most kernels of a small stack."""

    def run(x: Tensor, *others: Any) -> Any:
        return eager(x, *others) if _is_eager(x) else operator(x, *others)

    return run


def define(
    function: Callable[..., Any],
    shapes: Callable[..., Any],
    gradient: Callable[..., Any] | None = None,
    *,
    keeps_results: bool = False,
) -> Any:
    """The operator that runs ``function``.

    ``shapes`` takes the same arguments, and makes empty results. ``gradient`` takes the gradients
    of the results, then the results if they are kept, and then the arguments. It returns the
    gradient of the first argument.
    """
    name = f"pygpulinalg::{function.__name__.lstrip('_')}"
    operator = torch.library.custom_op(name, function, mutates_args=())
    operator.register_fake(shapes)
    if gradient is None:
        return _choosing(function, operator)

    def keep(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        results = output if isinstance(output, tuple) else (output,)
        values = (*results, *inputs) if keeps_results else inputs
        ctx.save_for_backward(*(v if isinstance(v, Tensor) else None for v in values))
        ctx.others = [None if isinstance(v, Tensor) else v for v in values]
        ctx.count = len(inputs)
        ctx.set_materialize_grads(False)

    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
        values = [other if tensor is None else tensor for tensor, other in pairs]
        x = values[-ctx.count]
        if x.numel() == 0 or all(grad is None for grad in grads):
            return torch.zeros_like(x), *[None] * (ctx.count - 1)
        return like(gradient(*grads, *values), x), *[None] * (ctx.count - 1)

    def forward(ctx: Any, *inputs: Any) -> Any:
        output = function(*inputs)
        keep(ctx, inputs, output)
        return output

    operator.register_autograd(backward, setup_context=keep)
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    eager: Any = type(function.__name__, (torch.autograd.Function,), methods)
    return _choosing(eager.apply, operator)

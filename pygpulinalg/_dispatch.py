"""The operands that do not go straight to the core. No test imports a framework."""

import sys
from typing import Any


def is_recording(torch: Any) -> bool:
    """Whether torch.jit.trace or make_fx is at work, which sees nothing of the core but `empty`."""
    state = torch._C
    return bool(state._is_tracing()) or (
        state._len_torch_dispatch_stack() > 0
        and state._get_dispatch_mode(state._TorchDispatchModeKey.PROXY) is not None
    )


def is_tracked(array: Any, other: Any = None) -> bool:
    """Whether either is a tensor that autograd, torch.compile or a tracer has to follow."""
    torch = sys.modules.get("torch")
    if torch is None:
        return False
    tensor = torch.Tensor
    if isinstance(array, tensor):
        has_gradient = array.requires_grad or (isinstance(other, tensor) and other.requires_grad)
    elif isinstance(other, tensor):
        has_gradient = other.requires_grad
    else:
        return False
    needs_gradient = has_gradient and torch.is_grad_enabled()
    return bool(needs_gradient or torch.compiler.is_compiling() or is_recording(torch))


def is_dask(array: Any) -> bool:
    module = sys.modules.get("dask.array.core")
    return module is not None and isinstance(array, module.Array)

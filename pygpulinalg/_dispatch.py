"""The operands that do not go straight to the core. Neither test imports a framework."""

import sys
from typing import Any


def is_tracked(array: Any) -> bool:
    """Whether it is a tensor that autograd or torch.compile has to follow."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(array, torch.Tensor):
        return False
    return bool((array.requires_grad and torch.is_grad_enabled()) or torch.compiler.is_compiling())


def is_dask(array: Any) -> bool:
    module = sys.modules.get("dask.array.core")
    return module is not None and isinstance(array, module.Array)

"""The library beside PyTorch: CuPy on a GPU, and NumPy with SciPy on the host."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch

from .inputs import DEVICE

NAME = "CuPy" if DEVICE == "cuda" else "NumPy"
POOL = NAME.lower()
INSTALLED = find_spec(POOL) is not None

_SCIPY = "cupyx.scipy" if DEVICE == "cuda" else "scipy"

xp = import_module(POOL) if INSTALLED else None
sparse = import_module(f"{_SCIPY}.sparse") if INSTALLED else None


def svds(a: Any, k: int) -> Any:
    return import_module(f"{_SCIPY}.sparse.linalg").svds(a, k)


def from_torch(operand: torch.Tensor) -> Any:
    if operand.layout is torch.strided:
        return xp.from_dlpack(operand)
    if operand.layout is torch.sparse_coo:
        data, row, col = map(xp.from_dlpack, (operand._values(), *operand._indices().int()))
        return sparse.coo_matrix((data, (row, col)), tuple(operand.shape))
    parts = operand.values(), operand.col_indices(), operand.crow_indices()
    return sparse.csr_matrix(tuple(map(xp.from_dlpack, parts)), tuple(operand.shape))


def to_torch(array: Any) -> torch.Tensor:
    """The copy is for negative strides, and for NumPy's scalars."""
    return array if torch.is_tensor(array) else torch.from_dlpack(xp.array(array, order="C"))

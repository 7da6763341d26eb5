"""The inputs. They are made with PyTorch, on the GPU if there is one."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import scipy.io
import scipy.sparse
import torch

from tests.support import sparse

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
DTYPES = {"f32": torch.float, "f64": torch.double, "c64": torch.cfloat, "c128": torch.cdouble}


def generator() -> torch.Generator:
    return torch.Generator(DEVICE).manual_seed(0)


def _with_values(shape: tuple[int, ...], dtype: torch.dtype, values: torch.Tensor) -> torch.Tensor:
    draw = partial(torch.randn, dtype=dtype, device=DEVICE, generator=generator())
    k = shape[-1]
    return (torch.linalg.qr(draw(shape)).Q * values).to(dtype) @ torch.linalg.qr(draw(k, k)).Q


def dense(shape: tuple[int, ...], dtype: torch.dtype, condition: float | None) -> torch.Tensor:
    if condition is None:
        return torch.randn(shape, dtype=dtype, device=DEVICE, generator=generator())
    places = torch.linspace(0, 1, shape[-1], dtype=torch.double, device=DEVICE)
    return _with_values(shape, dtype, condition**-places)


def falling(shape: tuple[int, int], dtype: torch.dtype, mean: float = 0) -> torch.Tensor:
    """With the values 1/√i, and then a number added to every entry."""
    places = torch.arange(1, shape[-1] + 1, dtype=dtype.to_real(), device=DEVICE)
    return _with_values(shape, dtype, places**-0.5).contiguous().add_(mean)


def csr(
    indptr: torch.Tensor, indices: torch.Tensor, data: torch.Tensor, shape: tuple[int, ...]
) -> torch.Tensor:
    return torch.sparse_csr_tensor(indptr.int(), indices.int(), data, shape, check_invariants=False)


def _from_scipy(matrix: scipy.sparse.csr_array) -> torch.Tensor:
    arrays = (torch.from_numpy(a).to(DEVICE) for a in (matrix.indptr, matrix.indices, matrix.data))
    return csr(*arrays, matrix.shape)


def _from_edges(
    rows: torch.Tensor, cols: torch.Tensor, shape: tuple[int, int], dtype: torch.dtype
) -> torch.Tensor:
    keys = torch.unique(rows * shape[1] + cols)
    indptr = torch.searchsorted(keys, torch.arange(shape[0] + 1, device=DEVICE) * shape[1])
    data = torch.randn(len(keys), dtype=dtype, device=DEVICE, generator=generator())
    return csr(indptr, keys % shape[1], data, shape)


def uniform(m: int, n: int, per_row: int, dtype: torch.dtype = torch.double) -> torch.Tensor:
    rows = torch.arange(m, device=DEVICE).repeat_interleave(per_row)
    cols = torch.randint(n, rows.shape, device=DEVICE, generator=generator())
    return _from_edges(rows, cols, (m, n), dtype)


def skewed(m: int, n: int, per_row: int) -> torch.Tensor:
    rows = torch.arange(m, device=DEVICE).repeat_interleave(per_row)
    cols = n * torch.rand(rows.shape, dtype=torch.double, device=DEVICE, generator=generator()) ** 3
    return _from_edges(rows, cols.long(), (m, n), torch.float)


def one_long_row(n: int, length: int) -> tuple[torch.Tensor, torch.Tensor]:
    """uniform(n, n, 4) with a long first row, and uniform(n, n, 5)."""
    lengths = torch.full((n,), 4, device=DEVICE)
    lengths[0] = length
    rows = torch.repeat_interleave(lengths)
    cols = torch.randint(n, rows.shape, device=DEVICE, generator=generator())
    return _from_edges(rows, cols, (n, n), torch.double), uniform(n, n, 5)


def rmat(scale: int, per_row: int, dtype: torch.dtype = torch.double) -> torch.Tensor:
    """Each edge picks a quadrant at every level, with the odds 0.57, 0.19, 0.19 and 0.05."""
    random = generator()
    rows = cols = torch.zeros(per_row << scale, dtype=torch.long, device=DEVICE)
    for _ in range(scale):
        draw = torch.rand(rows.shape, device=DEVICE, generator=random)
        rows = 2 * rows + (draw >= 0.76)
        cols = 2 * cols + (((draw >= 0.57) & (draw < 0.76)) | (draw >= 0.95))
    return _from_edges(rows, cols, (1 << scale, 1 << scale), dtype)


def read(path: Path) -> torch.Tensor:
    matrix = scipy.sparse.csr_array(scipy.io.mmread(path, spmatrix=False))
    matrix.sum_duplicates()
    return _from_scipy(matrix.astype(complex if matrix.dtype.kind == "c" else float))


def multigrid(n: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A stencil and its prolongation."""
    a = sparse.stencil(n)
    return _from_scipy(a), _from_scipy(sparse.prolongation(a, n))


def laplacian(n: int) -> scipy.sparse.csr_array:
    """The 7-point stencil of an n³ grid."""
    line = scipy.sparse.diags_array([1.0, -2.1, 1.2], offsets=[-1, 0, 1], shape=(n, n))
    return scipy.sparse.csr_array(scipy.sparse.kronsum(scipy.sparse.kronsum(line, line), line))


@lru_cache(maxsize=1)
def grid(make: Callable[[int], scipy.sparse.csr_array], n: int) -> torch.Tensor:
    return _from_scipy(make(n))

"""The inputs. They are made with PyTorch, on the GPU if there is one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import scipy.io
import scipy.sparse
import torch

from tests.support import sparse

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
DTYPES = {"f32": torch.float, "f64": torch.double, "c64": torch.cfloat, "c128": torch.cdouble}

SMALL_SVD = "Tall, small and stacked SVD"
LARGE_SVD = "Large SVD"
DENSE_PRODUCT = "Sparse @ dense"
SPARSE_PRODUCT = "Sparse product A @ Aᵀ"
TABLES = (SMALL_SVD, LARGE_SVD, DENSE_PRODUCT, SPARSE_PRODUCT)


@dataclass(frozen=True)
class Case:
    table: str
    name: str
    make: Callable[[], torch.Tensor]
    columns: int | None = None  # Of the dense operand; None for a vector.


def generator() -> torch.Generator:
    return torch.Generator(DEVICE).manual_seed(0)


def _dense(shape: tuple[int, ...], dtype: torch.dtype, condition: float | None) -> torch.Tensor:
    draw = partial(torch.randn, dtype=dtype, device=DEVICE, generator=generator())
    if condition is None:
        return draw(shape)
    k = shape[-1]
    values = condition ** -torch.linspace(0, 1, k, dtype=torch.double, device=DEVICE)
    return (torch.linalg.qr(draw(shape)).Q * values).to(dtype) @ torch.linalg.qr(draw(k, k)).Q


def svd_case(table: str, shape: tuple[int, ...], kind: str, condition: float | None = None) -> Case:
    name = f"{shape[-2]} × {shape[-1]} {kind}"
    name = f"{shape[0]:,} of {name}" if len(shape) == 3 else name
    name = f"{name}, cond {condition:.0e}".replace("+", "") if condition else name
    return Case(table, name, partial(_dense, shape, DTYPES[kind], condition))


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


def rmat(scale: int, per_row: int, dtype: torch.dtype = torch.double) -> torch.Tensor:
    """Each edge picks a quadrant at every level, with the odds 0.57, 0.19, 0.19 and 0.05."""
    random = generator()
    rows = cols = torch.zeros(per_row << scale, dtype=torch.long, device=DEVICE)
    for _ in range(scale):
        draw = torch.rand(rows.shape, device=DEVICE, generator=random)
        rows = 2 * rows + (draw >= 0.76)
        cols = 2 * cols + (((draw >= 0.57) & (draw < 0.76)) | (draw >= 0.95))
    return _from_edges(rows, cols, (1 << scale, 1 << scale), dtype)


def _read(path: Path) -> torch.Tensor:
    matrix = scipy.sparse.csr_array(scipy.io.mmread(path, spmatrix=False))
    matrix.sum_duplicates()
    return _from_scipy(matrix.astype(complex if matrix.dtype.kind == "c" else float))


@lru_cache(maxsize=1)
def _grid(make: Callable[[int], scipy.sparse.csr_array], n: int) -> torch.Tensor:
    return _from_scipy(make(n))


_SPARSE: dict[str, Callable[[], torch.Tensor]] = {
    "uniform(10000, 10000, 10)": partial(uniform, 10_000, 10_000, 10),
    "gradient(2500)": partial(_grid, sparse.gradient, 2500),
    "stencil(100)": partial(_grid, sparse.stencil, 100),
    "stencil(160)": partial(_grid, sparse.stencil, 160),
    "uniform(2²⁰, 2²⁰, 16)": partial(uniform, 2**20, 2**20, 16),
    "rmat(16, 16)": partial(rmat, 16, 16),
    "rmat(18, 8)": partial(rmat, 18, 8),
    "rmat(22, 16)": partial(rmat, 22, 16),
    "rmat(18, 128) f32": partial(rmat, 18, 128, torch.float),
    "uniform(5000, 50000, 2500) f32": partial(uniform, 5000, 50_000, 2500, torch.float),
}
_WITH_DENSE = {
    "uniform(10000, 10000, 10)": [None],
    "gradient(2500)": [None, 32],
    "stencil(100)": [None, 32],
    "uniform(2²⁰, 2²⁰, 16)": [None, 32],
    "rmat(22, 16)": [None, 32],
    "rmat(18, 128) f32": [602],
}
_SMALL_SVD = [
    ((50_000, 10), "f32"),
    ((1_000_000, 64), "f32"),
    ((1_000_000, 64), "f64"),
    ((1_000_000, 64), "f64", 1e12),
    ((8_000_000, 10), "f32"),
    ((1_000_000, 500), "f64", 1e10),
    ((1_000_000, 3, 3), "f32"),
    ((100_000, 8, 8), "f32"),
    ((50_000, 16, 16), "c64"),
    ((10_000, 32, 32), "f32"),
    ((10_000, 32, 32), "f64"),
    ((20_000, 33, 33), "c64"),
    ((500, 64, 64), "f32"),
    ((1000, 256, 16), "f32"),
    ((100, 128, 128), "f64"),
    ((32, 32), "f32"),
    ((64, 64), "f64"),
]
_LARGE_SVD = [
    ((1024, 512, 100), "c64"),
    ((256, 256), "f32"),
    ((1024, 1024), "f32"),
    ((1024, 1024), "f64"),
    ((1024, 1024), "c128", 1e14),
    ((4096, 4096), "f32"),
    ((4096, 4096), "f64"),
    ((4096, 4096), "f64", 1e14),
    ((11_008, 4096), "f32"),
    ((200_000, 512), "f32"),
    ((16, 512, 512), "f32"),
]


def all_cases(files: Iterable[Path] = ()) -> list[Case]:
    """The sparse products come first, before JAX has taken memory that it never gives back."""
    read = {path.name.partition(".")[0]: partial(_read, path) for path in files}
    makers = _SPARSE | read
    squared = [name for name in makers if name not in ("rmat(22, 16)", "rmat(18, 128) f32")]
    with_dense = _WITH_DENSE | {name: [None, 32] for name in read}
    return [
        *(Case(SPARSE_PRODUCT, name, makers[name]) for name in squared),
        *(
            Case(DENSE_PRODUCT, f"{name} @ {f'{n} columns' if n else 'vector'}", makers[name], n)
            for name, widths in with_dense.items()
            for n in widths
        ),
        *(svd_case(SMALL_SVD, *arguments) for arguments in _SMALL_SVD),
        *(svd_case(LARGE_SVD, *arguments) for arguments in _LARGE_SVD),
    ]

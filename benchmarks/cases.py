"""The rows of the tables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from tests.support import sparse

from . import derived, products, svd, svds, workflows
from .inputs import (
    DTYPES,
    dense,
    falling,
    grid,
    laplacian,
    multigrid,
    one_long_row,
    read,
    rmat,
    skewed,
    uniform,
)
from .timing import Contender

SMALL_SVD = "Tall, small and stacked SVD"
LARGE_SVD = "Large SVD"
LARGEST = "svds"
DERIVED = "Built on the SVD"
WORKFLOWS = "Gradients and Dask"
SPARSE_ARRAYS = "Sparse arrays"
FOREIGN_MATRICES = "Sparse matrices of the frameworks"
SPARSE_PRODUCT = "Sparse product"
DRAWN = "Drawn cases, slowest first"
TABLES = (
    SMALL_SVD,
    LARGE_SVD,
    LARGEST,
    DERIVED,
    WORKFLOWS,
    SPARSE_ARRAYS,
    FOREIGN_MATRICES,
    SPARSE_PRODUCT,
    DRAWN,
)


@dataclass(frozen=True)
class Case:
    table: str
    name: str
    make_input: Callable[[], Any]
    contenders_for: Callable[[Any], list[Contender]]


def svd_case(table: str, shape: tuple[int, ...], kind: str, condition: float | None = None) -> Case:
    name = f"{shape[-2]} × {shape[-1]} {kind}"
    name = f"{shape[0]:,} of {name}" if len(shape) == 3 else name
    name = f"{name}, cond {condition:.0e}".replace("+", "") if condition else name
    return Case(table, name, partial(dense, shape, DTYPES[kind], condition), svd.contenders)


_SPARSE: dict[str, Callable[[], torch.Tensor]] = {
    "uniform(10000, 10000, 10)": partial(uniform, 10_000, 10_000, 10),
    "gradient(2500)": partial(grid, sparse.gradient, 2500),
    "stencil(100)": partial(grid, sparse.stencil, 100),
    "stencil(160)": partial(grid, sparse.stencil, 160),
    "uniform(2²⁰, 2²⁰, 16)": partial(uniform, 2**20, 2**20, 16),
    "rmat(16, 16)": partial(rmat, 16, 16),
    "rmat(18, 8)": partial(rmat, 18, 8),
    "rmat(22, 16)": partial(rmat, 22, 16),
    "rmat(18, 128) f32": partial(rmat, 18, 128, torch.float),
    "uniform(5000, 50000, 2500) f32": partial(uniform, 5000, 50_000, 2500, torch.float),
    "laplacian(110)": partial(grid, laplacian, 110),
    "uniform(4·10⁶, 4·10⁶, 3)": partial(uniform, 4_000_000, 4_000_000, 3),
    "uniform(10⁶, 10⁶, 5)": partial(uniform, 10**6, 10**6, 5),
    "uniform(10⁵, 10⁵, 40)": partial(uniform, 10**5, 10**5, 40),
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
# The input, k, and whether it is centred.
_LARGEST = {
    "uniform(500000, 5000, 200) skewed f32": (partial(skewed, 500_000, 5000, 200), 50, False),
    "uniform(200000, 20000, 100) skewed f32": (partial(skewed, 200_000, 20_000, 100), 50, False),
    "4096 × 4096 f32": (partial(falling, (4096, 4096), torch.float), 16, False),
    "11008 × 4096 f32": (partial(falling, (11_008, 4096), torch.float), 128, False),
    "213082 × 5000 f32": (partial(falling, (213_082, 5000), torch.float), 100, False),
    "rmat(20, 16) f32": (partial(rmat, 20, 16, torch.float), 10, False),
    "1000 × 1000 f32": (partial(falling, (1000, 1000), torch.float), 6, False),
    "20000 × 3000 f64": (partial(falling, (20_000, 3000), torch.double), 40, False),
    "1000000 × 256 f32, centred": (partial(falling, (10**6, 256), torch.float, 1e-4), 10, True),
    "60000 × 784 f32, centred": (partial(falling, (60_000, 784), torch.float, 1e-4), 50, True),
}


def _derived_cases(*arguments: Any) -> list[Case]:
    """One case for each function, on an input that is made once."""
    case = svd_case(DERIVED, *arguments)
    return [
        replace(
            case,
            name=f"{function}, {case.name}",
            make_input=partial(derived.with_reference, case.make_input),
            contenders_for=partial(derived.contenders, function),
        )
        for function in derived.FUNCTIONS
    ]


def all_cases(files: Iterable[Path] = ()) -> list[Case]:
    """The sparse products come first, before JAX has taken memory that it never gives back."""
    from_files = {path.name.partition(".")[0]: partial(read, path) for path in files}
    makers = _SPARSE | from_files
    squared = [name for name in makers if name not in ("rmat(22, 16)", "rmat(18, 128) f32")]
    with_dense = _WITH_DENSE | {name: [None, 32] for name in from_files}
    return [
        *(Case(SPARSE_PRODUCT, name, makers[name], products.with_transpose) for name in squared),
        Case(SPARSE_PRODUCT, "R @ A @ P, stencil(100)", partial(multigrid, 100), products.galerkin),
        Case(
            SPARSE_PRODUCT,
            "Aᵀ @ A, uniform(2·10⁶, 50, 4)",
            partial(uniform, 2_000_000, 50, 4),
            products.transpose_first,
        ),
        Case(
            SPARSE_PRODUCT, "one long row", partial(one_long_row, 10**6, 100_000), products.of_pair
        ),
        *(
            Case(
                table,
                f"{name} @ {f'{n} columns' if n else 'vector'}",
                makers[name],
                partial(products.with_dense, columns=n, our_arrays=table == SPARSE_ARRAYS),
            )
            for name, widths in with_dense.items()
            for n in widths
            for table in (SPARSE_ARRAYS, FOREIGN_MATRICES)
        ),
        *(
            Case(
                SPARSE_ARRAYS, f"Aᵀ @ vector, {name}", makers[name], products.transpose_with_vector
            )
            for name in ("gradient(2500)", "stencil(100)", "uniform(2²⁰, 2²⁰, 16)", "rmat(22, 16)")
        ),
        *(
            Case(SPARSE_ARRAYS, f"{label}, {name}", makers[name], contenders)
            for label, contenders in (
                ("shuffled COO → CSR", products.from_shuffled),
                ("A + Aᵀ", products.plus_transpose),
            )
            for name in ("stencil(100)", "rmat(22, 16)")
        ),
        *(svd_case(SMALL_SVD, *arguments) for arguments in _SMALL_SVD),
        *(svd_case(LARGE_SVD, *arguments) for arguments in _LARGE_SVD),
        *(
            Case(LARGEST, f"{name}, k = {k}", make, partial(svds.contenders, k, center))
            for name, (make, k, center) in _LARGEST.items()
        ),
        *(case for arguments in _SMALL_SVD + _LARGE_SVD for case in _derived_cases(*arguments)),
        *(
            Case(WORKFLOWS, f"{label}, {case.name}", case.make_input, contenders)
            for label, contenders, shape, kind in (
                ("polar and its gradient", workflows.polar_gradient, (100_000, 3, 3), "f32"),
                ("svdvals and its gradient", workflows.values_gradient, (1000, 1000), "f32"),
                ("Dask svd in 16 chunks", workflows.dask_svd, (16_000_000, 64), "f32"),
                ("Dask svd in 16 chunks", workflows.dask_svd, (1_600_000, 300), "f64"),
            )
            for case in [svd_case(WORKFLOWS, shape, kind)]
        ),
        Case(
            WORKFLOWS,
            "uniform(2²⁰, 2²⁰, 16) @ 32 columns and both gradients",
            _SPARSE["uniform(2²⁰, 2²⁰, 16)"],
            workflows.product_gradient,
        ),
    ]

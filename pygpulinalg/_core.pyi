from collections.abc import Callable
from typing import Any, TypeAlias

_Results: TypeAlias = tuple[Any, ...]

FUSED_POLAR_SIZE: int

def svd(
    context: tuple[Any, ...],
    x: object,
    vectors: bool,
    full_matrices: bool,
    check_finite: int,
    out: tuple[object, ...] = ...,
    /,
) -> _Results: ...
def matmul(
    context: tuple[Any, ...], a: object, b: object, top_k: int = ..., threshold: float = ..., /
) -> _Results: ...
def multiply_packed(
    context: tuple[Any, ...],
    structure: tuple[Any, ...],
    rows: int,
    cols: int,
    width: int,
    dtype: int,
    data: int,
    x: int,
    y: int,
    /,
) -> _Results: ...
def addmm(
    context: tuple[Any, ...],
    alpha: tuple[float, float],
    beta: tuple[float, float],
    is_complex: bool,
    c: object,
    a: object,
    b: object = ...,
    /,
) -> _Results: ...
def gram(context: tuple[Any, ...], a: object, center: bool, /) -> _Results: ...
def sample(context: tuple[Any, ...], a: object, left: object, right: object, /) -> _Results: ...
def pinv(context: tuple[Any, ...], x: object, rtol: object, /) -> _Results: ...
def matrix_rank(context: tuple[Any, ...], x: object, rtol: object, wide: bool, /) -> _Results: ...
def matrix_norm(
    context: tuple[Any, ...], x: object, terms: int, reduction: int, keepdims: bool, /
) -> _Results: ...
def polar(
    context: tuple[Any, ...], x: object, left: bool, proper: bool, check_finite: bool, /
) -> _Results: ...
def polar_gradient(
    context: tuple[Any, ...],
    x: object,
    grad_u: object,
    grad_p: object,
    left: bool,
    proper: bool,
    tie_width: float,
    /,
) -> _Results: ...
def truncate(
    context: tuple[Any, ...],
    factors: tuple[object, ...],
    max_rank: int,
    atol: float,
    rtol: float,
    max_discarded: float,
    /,
) -> tuple[_Results, float]: ...
def svds(
    context: tuple[Any, ...],
    a: object,
    k: int,
    center: bool,
    tolerance: float,
    most_steps: int,
    seed: int,
    report: Callable[[float], None],
    /,
) -> tuple[_Results, float]: ...
def svds_tolerance(tolerance: float, single: bool, short_side: int, /) -> float: ...
def add(context: tuple[Any, ...], a: object, b: object, subtract: bool, /) -> _Results: ...
def compress(
    context: tuple[Any, ...], a: object, by_columns: bool, dtype: int, /
) -> tuple[_Results, tuple[int, int]]: ...
def drop_zeros(context: tuple[Any, ...], a: object, /) -> _Results: ...
def slice_rows(context: tuple[Any, ...], a: object, first: int, end: int, /) -> _Results: ...
def copy_indices(
    context: tuple[Any, ...], a: object, which: int, wide: bool, base: int, /
) -> _Results: ...
def render(
    context: tuple[Any, ...],
    a: object,
    what: int,
    diagonal: int = ...,
    height: int = ...,
    width: int = ...,
    /,
) -> _Results: ...
def transpose_structure(context: tuple[Any, ...], a: object, layers: int, /) -> _Results: ...
def plan(context: tuple[Any, ...], a: object, /) -> tuple[_Results, int]: ...
def map_values(
    context: tuple[Any, ...],
    values: object,
    dtype: int,
    as_scalar: bool,
    real: float,
    imag: float,
    divide: bool,
    conj: bool,
    /,
) -> _Results: ...
def address_of(array: object, /) -> int: ...
def describe(array: object, name: str, /) -> tuple[int, str, str]: ...
def step_names() -> tuple[str, ...]: ...
def load_cuda(path: str, /) -> dict[str, int]: ...
def device_count() -> int: ...
def describe_device(device: int, /) -> tuple[str, int, int, int]: ...
def find_device(interface: object, name: str, /) -> int: ...
def allocate(device: int, stream: int, nbytes: int, /) -> int: ...
def release(device: int, stream: int, address: int, shared: bool, /) -> None: ...
def transfer(
    device: int, stream: int, to: int = ..., source: int = ..., nbytes: int = ..., /
) -> None: ...
def to_dlpack(owner: object, interface: dict[str, Any], device: int, /) -> object: ...

"""A short demonstration, on the GPU if there is one: ``python -m pygpulinalg``."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from . import DeviceArray, _cuda, csr_array, show_config, svd

ON_GPU = _cuda.device_count() > 0


def _place(array: NDArray[Any]) -> Any:
    return DeviceArray.from_numpy(array) if ON_GPU else array


def _fetch(array: Any) -> Any:
    return array.to_numpy() if ON_GPU else array


def _timed(function: Callable[[], Any]) -> tuple[Any, float]:
    """The result, and the milliseconds of a second call. Results are complete on return."""
    function()
    start = time.perf_counter()
    result = function()
    return result, 1e3 * (time.perf_counter() - start)


def _report(case: str, milliseconds: float, error: float, bound: float) -> bool:
    passed = bool(error <= bound)
    verdict = "ok" if passed else "WRONG"
    print(f"{case:<52}{milliseconds:>10.2f}{error:>11.1e}{bound:>11.1e}  {verdict}")
    return passed


def _show_svd(case: str, matrix: NDArray[Any]) -> bool:
    x = _place(matrix)
    factors, milliseconds = _timed(lambda: svd(x, full_matrices=False))
    u, s, vh = (_fetch(factor).astype(np.float64) for factor in factors)
    k = s.shape[-1]

    def size(stack: NDArray[Any]) -> Any:
        return np.linalg.norm(stack, axis=(-2, -1))

    error = max(
        np.max(size(matrix - (u * s[..., None, :]) @ vh) / size(matrix)),
        np.max(size(u.mT @ u - np.eye(k))) / np.sqrt(k),
        np.max(size(vh @ vh.mT - np.eye(k))) / np.sqrt(k),
    )
    gate = (100 + 10 * np.sqrt(k)) * np.finfo(matrix.dtype).eps
    shape = " x ".join(f"{side:,}" for side in matrix.shape)
    return _report(f"svd, {shape} {matrix.dtype}{case}", milliseconds, error, gate)


def _show_product(side: int, rng: np.random.Generator) -> bool:
    step = scipy.sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(side - 1, side))
    eye = scipy.sparse.eye_array(side)
    blocks = [scipy.sparse.kron(eye, step, "csr"), scipy.sparse.kron(step, eye, "csr")]
    g = scipy.sparse.vstack(blocks, format="csr")
    placed = csr_array(tuple(map(_place, (g.data, g.indices, g.indptr))), g.shape)
    result, milliseconds = _timed(lambda: placed @ placed.T)
    product = result.to_scipy()
    probe = rng.standard_normal(g.shape[0])
    expected = g @ (g.T @ probe)
    error = float(np.linalg.norm(product @ probe - expected) / np.linalg.norm(expected))
    case = f"G @ G.T, {side} x {side} grid, {product.nnz:,} entries"
    return _report(case, milliseconds, error, 100 * float(np.finfo(np.float64).eps))


def main() -> int:
    show_config()
    print(f"\nOn {'GPU 0' if ON_GPU else 'the host, with smaller cases'}:")
    print(f"{'':<52}{'ms':>10}{'error':>11}{'allowed':>11}")
    rng = np.random.default_rng(0)
    scale = 10 if ON_GPU else 1
    left, right = (np.linalg.qr(rng.standard_normal((500, 500))).Q for _ in range(2))
    passed = [
        _show_svd("", rng.standard_normal((1_000_000 * scale, 10), np.float32)),
        _show_svd(", condition 1e14", (left * np.logspace(0, -14, 500)) @ right),
        _show_svd("", rng.standard_normal((10_000 * scale, 3, 3), np.float32)),
        _show_product(250 * scale, rng),
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    raise SystemExit(main())

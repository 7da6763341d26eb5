"""Dense test matrices: LAPACK's types, and others that have broken SVD codes."""

import numpy as np

DTYPES = (np.float32, np.float64, np.complex64, np.complex128)


def gaussian(shape, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(shape)
    if np.issubdtype(dtype, np.complexfloating):
        values = values + 1j * rng.standard_normal(shape)
    return values.astype(dtype)


def with_values(m, n, values, dtype=np.float64, seed=0):
    wide = np.result_type(dtype, np.float64)
    k = min(m, n)
    left = np.linalg.qr(gaussian((m, k), wide, seed)).Q
    right = np.linalg.qr(gaussian((n, k), wide, seed + 1)).Q
    return ((left * values) @ right.conj().T).astype(dtype)


def _spectra(k, eps):
    place = np.arange(k) / max(k - 1, 1)
    first = np.arange(k) == 0
    return {
        "even": 1 - place * (1 - eps),
        "geometric": eps**place,
        "mildly geometric": 1e-3**place,
        "one large": np.where(first, 1, eps),
        "one small": np.where(first[::-1], eps, 1),
        "equal": np.ones(k),
        "half rank": (place < 0.5) * (1 - place),
        "two clusters": np.where(place < 0.5, 1, 1e-2) * (1 - 1e-13 * place),
        "small close pair": np.where(np.arange(k) < k - 2, 1, 3e-4) * (1 - 1e-14 * place),
        "steps": 10.0 ** -(4 * np.floor(4.99 * place)),
    }


def hard_matrices(m, n, dtype):
    """By name."""
    info = np.finfo(dtype)
    eps = float(info.eps)
    matrices = {
        name: with_values(m, n, values, dtype) for name, values in _spectra(min(m, n), eps).items()
    }
    extreme = 1e31 if info.bits == 32 else 1e292
    for name in ("even", "geometric", "one large"):
        matrices[f"huge {name}"] = matrices[name] * extreme
        matrices[f"tiny {name}"] = matrices[name] / extreme

    random = gaussian((m, n), dtype)
    rows, cols = np.ogrid[:m, :n]
    fourier = np.exp(2j * np.pi * rows * cols / max(m, n))
    matrices |= {
        "gaussian": random,
        "zero": np.zeros((m, n)),
        "identity": np.eye(m, n),
        "constant": np.full((m, n), 0.1),
        "one entry": -3.0 * (rows == m - 1) * (cols == n // 2),
        "repeated columns": random[:, cols[0] // 3],
        "repeated rows": random[rows[:, 0] % 2],
        "zero columns": random * (cols % 2),
        "graded columns": random * 1e-20 ** (cols / n),
        "graded rows": random * 1e-20 ** (rows / m),
        "offset": random * 1e-4 + 1,
        "hilbert": 1 / (rows + cols + 1),
        "kahan": 0.93**rows * ((rows == cols) - 0.36 * (rows < cols)),
        "fourier": fourier if np.iscomplexobj(random) else fourier.real,
    }
    return {name: matrix.astype(dtype) for name, matrix in matrices.items()}


def hard_stack(m, n, dtype):
    return np.stack(list(hard_matrices(m, n, dtype).values()))

"""The accuracy gate, measured in double precision on NumPy, CuPy or PyTorch arrays."""

import math

import numpy as np
import scipy.linalg

import pygpulinalg as pgl

_CHUNK_ELEMENTS = 2**26


def type_name(array):
    return str(array.dtype).removeprefix("torch.")


def gate(k, dtype):
    return (100 + 10 * math.sqrt(k)) * float(np.finfo(dtype).eps)


def widen(array):
    if hasattr(array, "is_complex"):
        return array.cdouble() if array.is_complex() else array.double()
    return array.astype(np.result_type(array.dtype, np.float64))


def _squares(stack):
    return (abs(stack) ** 2).sum(-1).sum(-1)


def _chunks(length, width):
    step = max(_CHUNK_ELEMENTS // max(width, 1), 1)
    return [slice(first, first + step) for first in range(0, length, step)]


def _worst(values):
    """The largest value, or infinity if any is NaN."""
    return math.inf if bool((values != values).any()) else float(values.max())


def orthogonality_error(columns):
    """The worst ‖QᴴQ − I‖_F / √k of a stack."""
    m, k = columns.shape[-2:]
    parts = (widen(columns[..., rows, :]) for rows in _chunks(m, k))
    gram = sum(part.conj().swapaxes(-1, -2) @ part for part in parts)
    gram.reshape(-1, k * k)[:, :: k + 1] -= 1
    return math.sqrt(_worst(_squares(gram)) / k)


def residual_error(a, u, s, vh):
    """The worst ‖A − U S Vh‖_F / ‖A‖_F of a stack."""
    k = s.shape[-1]
    u, vh = u[..., :k], vh[..., :k, :]
    if a.shape[-2] < a.shape[-1]:
        a, u, vh = (array.swapaxes(-1, -2) for array in (a, vh, u))
    # Relative to each matrix's own size, so that no square overflows.
    s = widen(s)
    size = s[..., :1, None] + (s[..., :1, None] == 0)
    right = (s[..., None] / size) * widen(vh)
    misfit = norm = 0
    for rows in _chunks(a.shape[-2], k):
        part = widen(a[..., rows, :]) / size
        misfit = misfit + _squares(part - widen(u[..., rows, :]) @ right)
        norm = norm + _squares(part)
    return math.sqrt(_worst(misfit / (norm + (norm == 0))))


def values_error(s, exact):
    """The worst max |S − exact| / S[0] of a stack."""
    return _worst(abs(widen(s) - exact) / (exact[..., :1] + (exact[..., :1] == 0)))


def shares_of_gate(a, u, s, vh):
    """Each error of the factors, as a share of what the gate allows."""
    dtype = type_name(s)
    return {
        "residual": residual_error(a, u, s, vh) / gate(s.shape[-1], dtype),
        "U": orthogonality_error(u) / gate(u.shape[-1], dtype),
        "Vh": orthogonality_error(vh.swapaxes(-1, -2)) / gate(vh.shape[-2], dtype),
    }


def exact_values(host):
    """By LAPACK's gesvd, in double precision."""
    flat = widen(host).reshape(-1, *host.shape[-2:])
    values = [scipy.linalg.svd(a, compute_uv=False, lapack_driver="gesvd") for a in flat]
    return np.reshape(values, (*host.shape[:-2], -1))


def assert_within_gate(a, u, s, vh):
    """For arrays of any library, where they are."""
    shares = shares_of_gate(a, u, s, vh)
    assert max(shares.values()) <= 1, shares
    assert bool((s[..., :-1] >= s[..., 1:]).all())
    assert bool((s >= 0).all())


def assert_right_values(s, exact):
    assert s.shape == exact.shape
    assert (s[..., :-1] >= s[..., 1:]).all()
    assert values_error(s, exact) <= gate(s.shape[-1], s.dtype)


def assert_valid(host, u, s, vh):
    """Everything that is promised of an SVD, for NumPy arrays."""
    assert_within_gate(host, u, s, vh)
    assert_right_values(s, exact_values(host))
    pivots = np.take_along_axis(vh, abs(vh).argmax(-1)[..., None], -1)
    assert (pivots.real > 0).all()
    assert (pivots.imag == 0).all()


def check_svd(fw, host, *, full_matrices=False, x=None):
    """Runs svd and svdvals on `host`, or on `x` that means the same, and checks the results."""
    x = fw.array(host) if x is None else x
    result = pgl.svd(x, full_matrices=full_matrices)
    assert all(fw.is_array(factor) for factor in result)
    u, s, vh = map(fw.host, result)
    *stack, m, n = host.shape
    k = min(m, n)
    assert u.shape == (*stack, m, m if full_matrices else k)
    assert vh.shape == (*stack, n if full_matrices else k, n)
    assert u.dtype == vh.dtype == host.dtype
    assert s.dtype == host.real.dtype
    assert_valid(host, u, s, vh)
    assert_right_values(fw.host(pgl.svdvals(x)), exact_values(host))
    return u, s, vh

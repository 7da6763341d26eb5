"""Everything that is promised of svds, measured in double precision on the host."""

import numpy as np
import scipy.linalg
import scipy.sparse

import pygpulinalg as pgl

from .gate import gate, orthogonality_error, widen


def default_tolerance(dtype):
    return 1e-4 if np.finfo(dtype).bits == 32 else 1e-8


def centered(host):
    """Twice, since the first means are rounded."""
    once = host - host.mean(0)
    return once - once.mean(0)


def assert_good_triples(a, u, s, vh, tol):
    """For a dense or sparse `a` in double precision. Returns the residuals over S[0]."""
    k = len(s)
    assert (u.shape, vh.shape) == ((a.shape[0], k), (k, a.shape[1]))
    assert orthogonality_error(u) <= gate(k, s.dtype)
    assert orthogonality_error(vh.T) <= gate(k, s.dtype)
    assert (s[:-1] >= s[1:]).all()
    pivots = np.take_along_axis(vh, abs(vh).argmax(1)[:, None], 1)
    assert (pivots.real > 0).all()
    assert (pivots.imag == 0).all()
    size = float(s[0]) or 1.0
    a, u, s, v = a / size, widen(u), widen(s) / size, widen(vh).conj().T
    misses = np.maximum(
        np.linalg.norm(a.conj().T @ u - v * s, axis=0), np.linalg.norm(a @ v - u * s, axis=0)
    )
    assert misses.max() <= tol
    return misses


def check_svds(fw, host, k, *, x=None, exact=None, **options):
    """Runs svds on a dense or sparse `host`, or on an `x` that means the same."""
    is_sparse = scipy.sparse.issparse(host)
    if x is None:
        x = fw.sparse(host) if is_sparse else fw.array(host)
    result = pgl.svds(x, k, **options)
    assert all(fw.is_array(part) for part in (*result, result.residuals))
    u, s, vh = map(fw.host, result)
    assert u.dtype == vh.dtype == host.dtype
    a = widen(host.toarray() if is_sparse and exact is None else host)
    if options.get("center"):
        error = abs(fw.host(result.mean) - a.mean(0))
        assert (error <= 100 * np.finfo(s.dtype).eps * abs(a).max(0)).all()
        a = centered(a)
    exact = scipy.linalg.svdvals(a) if exact is None else exact
    tol = options.get("tol", default_tolerance(s.dtype)) or gate(min(a.shape), s.dtype)
    misses = assert_good_triples(a, u, s, vh, tol)
    assert abs(s - exact[:k]).max() <= tol * exact[0]
    claimed = widen(fw.host(result.residuals)) / (float(s[0]) or 1.0)
    assert claimed.max() <= tol
    assert abs(claimed - misses).max() <= tol / 2
    return result

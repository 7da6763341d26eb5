"""The check of a polar decomposition."""

import numpy as np

import pygpulinalg as pgl

from .gate import gate


def check_polar(fw, host, side="right", proper=False):
    """Returns U. The allowance is twice the gate, for the two products on top of an SVD."""
    found = [fw.host(f) for f in pgl.polar(fw.array(host), side=side, proper=proper)]
    assert [f.dtype for f in found] == [host.dtype] * 2
    wide = np.result_type(host.dtype, np.float64)
    sizes = abs(host).max((-2, -1), keepdims=True).astype(float)
    sizes[sizes == 0] = 1
    a, u, p = host.astype(wide) / sizes, found[0].astype(wide), found[1].astype(wide) / sizes
    k = min(host.shape[-2:])
    allowed = 2 * gate(k, host.dtype.name)
    norm = np.linalg.matrix_norm
    assert (norm((u @ p if side == "right" else p @ u) - a) <= allowed * norm(a)).all()
    square = u.conj().mT @ u if u.shape[-1] == k else u @ u.conj().mT
    assert (norm(square - np.eye(k)) <= allowed * k**0.5).all()
    np.testing.assert_array_equal(found[1], found[1].conj().mT)
    assert proper or (np.linalg.eigvalsh(p)[..., 0] >= -allowed * norm(a)).all()
    return found[0]

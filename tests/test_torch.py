"""What is particular to PyTorch's tensors."""

import numpy as np
import pytest

import pygpulinalg as pgl

from .support.dense import gaussian
from .support.gate import assert_valid, check_svd
from .support.sparse import assert_dense_product, random_sparse


def test_bfloat16_gives_float32(torch_fw):
    x = torch_fw.array(gaussian((9, 6), np.float32)).bfloat16()
    check_svd(torch_fw, torch_fw.host(x.float()), x=x)


def test_missing_gradients_are_refused_not_dropped(torch_fw):
    torch = torch_fw.xp
    x = torch_fw.array(gaussian((3, 3))).requires_grad_()
    sparse = torch_fw.sparse(random_sparse(3, 3, 1))
    planned = pgl.csr_array(sparse)
    learnt = pgl.csr_array(sparse.detach().requires_grad_())
    calls = [
        lambda: pgl.svds(x, 1),
        lambda: pgl.svds(learnt, 1),
        lambda: pgl.csr_array(x),
        lambda: pgl.addmm(x, sparse, sparse),
        lambda: pgl.gram(learnt),
        lambda: planned * x.sum(),
        lambda: learnt * 2,
        lambda: learnt + planned,
        lambda: learnt @ planned,
        lambda: learnt.toarray(),
        lambda: learnt.conj(),
        lambda: pgl.matmul(sparse.detach().requires_grad_(), sparse),
        lambda: pgl.matmul(sparse.detach().to_sparse_coo().requires_grad_(), sparse),
        lambda: pgl.svd(x.detach().clone(), out=(x, x.detach()[0].clone(), x.detach().clone())),
    ]
    for call in calls:
        with pytest.raises(NotImplementedError, match="requires_grad"):
            call()
    with torch.no_grad():
        check_svd(torch_fw, torch_fw.host(x), x=x)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_forward_mode_tangents_are_refused(torch_fw):
    forward_ad = torch_fw.xp.autograd.forward_ad
    x = torch_fw.array(gaussian((3, 3)))
    sparse = pgl.csr_array(x)
    for primal in (x, x.clone().requires_grad_()):
        for call in (pgl.svdvals, sparse.__matmul__):
            with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="tangent"):
                call(forward_ad.make_dual(primal, x))


def test_autograd_notices_that_out_was_overwritten(torch_fw):
    u, s, vh = pgl.svd(torch_fw.array(gaussian((3, 3))))
    loss = (s.clone().requires_grad_() * s).sum()
    pgl.svd(torch_fw.array(np.eye(3)), out=(u, s, vh))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("shape", [(5, 4), (1100, 4), (80, 90)], ids=str)
def test_conjugated_views_as_out(torch_fw, shape):
    host = gaussian(shape, np.complex64)
    u, s, vh = pgl.svd(torch_fw.array(np.zeros_like(host)), full_matrices=False)
    result = pgl.svd(torch_fw.array(host), full_matrices=False, out=(u.conj(), s, vh.conj()))
    assert_valid(host, *map(torch_fw.host, result))


def test_a_conjugated_dense_operand(torch_fw):
    a, x = random_sparse(6, 5, 0.5, np.complex128), gaussian((5, 3), np.complex128)
    result = pgl.matmul(torch_fw.sparse(a), torch_fw.array(x).conj())
    assert_dense_product(torch_fw.host(result), a, x.conj())


def test_what_has_no_plain_memory_is_refused(torch_fw):
    torch = torch_fw.xp
    x = torch_fw.array(np.eye(3))
    with pytest.raises(ValueError, match="x is on meta"):
        pgl.svd(x.to("meta"))
    with pytest.raises(TypeError, match=r"layout torch\.sparse_csr"):
        pgl.svd(x.to_sparse_csr())
    with pytest.raises(ValueError, match="dense rows"):
        pgl.matmul(x.to_sparse(1), x)
    with pytest.raises(TypeError, match=r"torch\.float8_e5m2"):
        pgl.svd(x.to(torch.float8_e5m2))


def test_functional_transforms_raise(torch_fw):
    func, x = torch_fw.xp.func, torch_fw.array(gaussian((2, 3, 3)))
    for transformed in (func.grad(lambda x: pgl.svdvals(x).sum()), func.vmap(pgl.svdvals)):
        with pytest.raises(RuntimeError):
            transformed(x)


def record(tracer, function, x):
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    return torch.jit.trace(function, (x,)) if tracer == "jit" else make_fx(function)(x)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("tracer", ["jit", "fx"])
def test_a_trace_repeats_the_work_or_is_refused(torch_fw, tracer):
    first, second = (torch_fw.array(gaussian((5, 3), seed=seed)) for seed in (0, 1))
    sparse = pgl.csr_array(first.T)
    sparse @ first

    def model(x):
        return *pgl.svd(x), *pgl.polar(x), pgl.pinv(x), pgl.gram(x), sparse @ x

    for found, expected in zip(record(tracer, model, first)(second), model(second), strict=True):
        np.testing.assert_allclose(torch_fw.host(found), torch_fw.host(expected), atol=1e-12)
    for unrecorded in (lambda x: pgl.svds(x, 1).S, lambda x: pgl.csr_array(x).toarray()):
        with pytest.raises(NotImplementedError, match="is being traced"):
            record(tracer, unrecorded, first)

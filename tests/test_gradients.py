"""Gradients through PyTorch: against differences, at ties, at extreme scales, and compiled."""

import math
from functools import partial

import numpy as np
import pytest
import scipy.sparse

import pygpulinalg as pgl

from .support.dense import gaussian, with_values
from .support.sparse import random_sparse, scrambled

torch = pytest.importorskip("torch")

WIDE_TYPES = (np.float64, np.complex128)
ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)

thin_svd = partial(pgl.svd, full_matrices=False)
SMOOTH_AT_TIES = {
    "polar": lambda x: tuple(pgl.polar(x)),
    "left polar": lambda x: tuple(pgl.polar(x, side="left")),
    "pinv": pgl.pinv,
    "nuclear norm": partial(pgl.matrix_norm, ord="nuc"),
    "sum of cubes": lambda x: (pgl.svdvals(x) ** 3).sum(-1),
}
FUNCTIONS = {
    **SMOOTH_AT_TIES,
    "svd": lambda x: tuple(thin_svd(x)),
    "svdvals": pgl.svdvals,
    **{f"norm {order}": partial(pgl.matrix_norm, ord=order, keepdims=True) for order in ORDERS},
}


def leaf(fw, host):
    return fw.array(host).requires_grad_()


def gradcheck(function, *inputs):
    assert torch.autograd.gradcheck(function, inputs)


def gradient_of(function, x):
    """Of a fixed linear function of all results."""
    results = function(x)
    results = results if isinstance(results, tuple) else (results,)
    loss = sum(
        (
            part * torch.arange(1, part.numel() + 1, device=x.device).cos().view(part.shape)
        ).real.sum()
        for part in results
    )
    return torch.autograd.grad(loss, x)[0]


@pytest.mark.parametrize("dtype", WIDE_TYPES)
@pytest.mark.parametrize("shape", [(2, 3, 3), (6, 3), (2, 5), (1, 1)], ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_against_differences(torch_fw, name, shape, dtype):
    gradcheck(FUNCTIONS[name], leaf(torch_fw, gaussian(shape, dtype)))


@pytest.mark.parametrize("dtype", WIDE_TYPES)
@pytest.mark.parametrize("values", [(1, 1, 1), (2, 2, 1), (3, 1, 1)], ids=str)
@pytest.mark.parametrize("name", SMOOTH_AT_TIES)
def test_at_ties(torch_fw, name, values, dtype):
    for host in (np.diag(values).astype(dtype), with_values(5, 3, np.array(values), dtype)):
        gradcheck(SMOOTH_AT_TIES[name], leaf(torch_fw, host))


@pytest.mark.parametrize("values", [(1, 1, 1), (3, 2, -1), (2, 2, -1), (2, 1, 0)], ids=str)
@pytest.mark.parametrize("side", ["right", "left"])
def test_rotations(torch_fw, side, values):
    x = leaf(
        torch_fw,
        np.stack([np.diag(values), with_values(3, 3, np.add(np.abs(values), [1, 0.5, 0]))]),
    )
    gradcheck(lambda x: tuple(pgl.polar(x, side=side, proper=True)), x)


@pytest.mark.parametrize("dtype", WIDE_TYPES)
def test_the_further_columns_of_full_factors(torch_fw, dtype):
    def projectors(x):
        u, _, vh = pgl.svd(x)
        return u[:, 2:] @ u[:, 2:].mH, vh[2:].mH @ vh[2:]

    for shape in ((5, 2), (2, 5)):
        gradcheck(projectors, leaf(torch_fw, gaussian(shape, dtype)))


@pytest.mark.parametrize("dtype", WIDE_TYPES)
def test_truncation_with_ties_in_what_is_dropped(torch_fw, dtype):
    x = leaf(torch_fw, with_values(6, 4, np.array([3, 2, 0.5, 0.5]), dtype))
    gradcheck(lambda x: tuple(pgl.svd_truncated(x, max_rank=2)), x)
    gradcheck(lambda x: pgl.svd_truncated(x, atol=1).spectrum.sum(), x)
    gradcheck(partial(pgl.pinv, rtol=0.3), x)
    gradcheck(partial(pgl.pinv, rtol=torch_fw.array(np.array(0.3))), x)


@pytest.mark.parametrize("center", [False, True])
def test_gram(torch_fw, center):
    gradcheck(partial(pgl.gram, center=center), leaf(torch_fw, gaussian((5, 3), np.complex128)))


def test_the_two_norm_shares_its_gradient_among_ties(torch_fw):
    x = leaf(torch_fw, np.diag([2.0, 2, 1]))
    pgl.matrix_norm(x, ord=2).backward()
    np.testing.assert_allclose(torch_fw.host(x.grad), np.diag([0.5, 0.5, 0]), atol=1e-15)


@pytest.mark.parametrize("scale", [1e-19, 1e19])
@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "sum of cubes"])
def test_extreme_scales_in_single_precision(torch_fw, name, scale):
    ties = [6, 6, 4] if name in SMOOTH_AT_TIES else [8, 6, 4]
    host = (with_values(4, 3, np.array(ties)) * scale).astype(np.float32)
    found = torch_fw.host(gradient_of(FUNCTIONS[name], leaf(torch_fw, host)))
    expected = torch_fw.host(gradient_of(FUNCTIONS[name], leaf(torch_fw, host.astype(float))))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("scale", [1e-19, 1, 1e19])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("size", [2, 3, 4])
def test_polar_factors_of_small_stacks(torch_fw, size, dtype, scale):
    """A GPU has a kernel for these. The host's formulas in double precision are the reference."""
    host = (gaussian((131, size, size), dtype) / 4 + 2 * np.eye(size, dtype=dtype)) * dtype(scale)
    host[::2, :, 0] /= -4
    wide = torch.from_numpy(host.astype(np.promote_types(dtype, float))).requires_grad_()
    for side in ("left", "right"):
        polar = partial(pgl.polar, side=side, proper=dtype == np.float32)
        for picked in (slice(0, 1), slice(1, 2), slice(2)):

            def function(x, polar=polar, picked=picked):
                return polar(x.mT)[picked]

            expected = gradient_of(function, wide).numpy()
            found = torch_fw.host(gradient_of(function, leaf(torch_fw, host)))
            np.testing.assert_allclose(found, expected, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_stay_finite(torch_fw, name):
    for host in (np.zeros((4, 3)), np.eye(3, 4), np.ones((2, 3, 3)), np.ones((0, 3, 3))):
        grad = gradient_of(FUNCTIONS[name], leaf(torch_fw, host))
        assert grad.shape == host.shape
        assert grad.isfinite().all()


def test_other_types_and_views(torch_fw):
    x = leaf(torch_fw, gaussian((4, 3), np.float32)).bfloat16()
    assert gradient_of(pgl.svdvals, x).dtype == torch.bfloat16
    gradcheck(lambda x: pgl.pinv(x.mH[::2]), leaf(torch_fw, gaussian((3, 4), np.complex128)))
    assert pgl.matrix_rank(x) == 3


def test_second_derivatives_are_refused(torch_fw):
    x = leaf(torch_fw, gaussian((3, 3)))
    for result in (pgl.svdvals(x), pgl.csr_array(x.detach()) @ x):
        with pytest.raises(NotImplementedError, match="create_graph"):
            torch.autograd.grad(result.sum(), x, create_graph=True)


@pytest.mark.parametrize(
    "types", [(float, float), (complex, complex), (float, complex), (complex, float)]
)
@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_sparse_products(torch_fw, form, types):
    host = random_sparse(5, 4, 0.5, types[0]).asformat(form)
    host = host if form == "coo" else scrambled(host)
    places = [
        torch_fw.array(a) for a in (host.coords if form == "coo" else (host.indices, host.indptr))
    ]

    def products(data, x, y):
        arg = (data, places) if form == "coo" else (data, *places)
        a = getattr(pgl, f"{form}_array")(arg, host.shape)
        return a @ x, a @ x[:, 0], y @ a, y[0] @ a, a.T @ y.T, a.tocsc() @ x, a.tocsr().sum(0)

    dense = (gaussian(shape, types[1]) for shape in ((4, 3), (2, 5)))
    gradcheck(products, *(leaf(torch_fw, part) for part in (host.data, *dense)))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_sparse_tensors(torch_fw, layout):
    host, x_host, weights = (
        random_sparse(60, 40, 0.1),
        gaussian((40, 70)),
        gaussian((60, 70), seed=1),
    )
    source = leaf(torch_fw, host.toarray())
    x = leaf(torch_fw, x_host)
    a = source.to_sparse(layout=getattr(torch, f"sparse_{layout}"))
    pgl.matmul(a, x).backward(torch_fw.array(weights))
    np.testing.assert_allclose(torch_fw.host(x.grad), host.T @ weights, atol=1e-12)
    expected = (weights @ x_host.T) * (host.toarray() != 0)
    np.testing.assert_allclose(torch_fw.host(source.grad.to_dense()), expected, atol=1e-12)


def test_values_are_learnt_in_place(torch_fw):
    host = scipy.sparse.csr_array(gaussian((4, 4)))
    a = pgl.csr_array(torch_fw.sparse(host))
    a.data = torch.nn.Parameter(torch.zeros_like(a.data))
    optimiser = torch.optim.SGD([a.data], lr=0.5)
    identity, target = torch_fw.array(np.eye(4)), torch_fw.array(host.toarray())
    (a @ identity - target).square().sum().backward()
    optimiser.step()
    np.testing.assert_allclose(torch_fw.host(a.data), host.data)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("needs_gradient", [False, True])
def test_one_compiled_graph(torch_fw, needs_gradient, dtype):
    sparse = pgl.csr_array(torch_fw.sparse(random_sparse(7, 5, 0.5, dtype)))

    def model(x):
        u, s, vh = pgl.svd(x, full_matrices=False)
        norms = [pgl.matrix_norm(x, ord=order) for order in ("fro", 2, -math.inf)]
        others = pgl.svdvals(x), pgl.pinv(x, rtol=1e-3), pgl.gram(x[0]) * pgl.matrix_rank(x)[0]
        products = pgl.matmul(sparse, x[0]), pgl.matmul(x[1].T, sparse.T)
        return u, s, vh, *pgl.polar(x), *pgl.polar(x[:, :3, :3]), *norms, *others, *products

    torch.compiler.reset()
    # Inductor takes half a minute on the host, and has no complex kernels.
    generates_code = torch_fw.on_gpu and dtype == np.float32
    compiled = torch.compile(
        model, fullgraph=True, backend="inductor" if generates_code else "aot_eager"
    )
    for shape in ((2, 5, 3), (3, 5, 6)):
        x = torch_fw.array(gaussian(shape, dtype)).requires_grad_(needs_gradient)
        torch.testing.assert_close(compiled(x), model(x))
        if needs_gradient:
            torch.testing.assert_close(
                gradient_of(compiled, x), gradient_of(model, x), atol=1e-4, rtol=1e-4
            )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_results_of_unknown_shape_break_the_graph_but_work(torch_fw):
    def model(x):
        return pgl.svd_truncated(x * 2, max_rank=2).S + pgl.svds(x + 0, 2).S

    torch.compiler.reset()
    x = torch_fw.array(gaussian((9, 6)))
    torch.testing.assert_close(torch.compile(model, backend="aot_eager")(x), model(x))

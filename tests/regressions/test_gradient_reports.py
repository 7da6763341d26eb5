"""Bugs that other libraries' gradients have had."""

import numpy as np
import pytest

import pygpulinalg as pgl

from ..support.dense import gaussian


def assert_gradient_of_the_norm(fw, host):
    x = fw.array(host).requires_grad_()
    u, s, vh = pgl.svd(x)
    ((u * s) @ vh).norm().backward()
    expected = host / np.linalg.norm(host)
    np.testing.assert_allclose(fw.host(x.grad), expected, atol=200 * np.finfo(host.dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_jax_8732_a_repeated_value(torch_fw, dtype):
    """https://github.com/jax-ml/jax/issues/8732"""
    assert_gradient_of_the_norm(torch_fw, np.diag([1, 1, 2, 3]).astype(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
def test_pytorch_49886_a_low_rank(torch_fw, dtype):
    """https://github.com/pytorch/pytorch/issues/49886"""
    assert_gradient_of_the_norm(torch_fw, gaussian((15, 3), dtype) @ gaussian((3, 15), dtype, 1))

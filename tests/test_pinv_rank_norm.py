"""pinv, matrix_rank and matrix_norm, against NumPy's."""

import numpy as np
import pytest

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from .support.dense import DTYPES, gaussian, with_values

ORDERS = ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]
SHAPES = [(1, 1), (500, 3, 3), (2, 3, 9, 5), (4, 70), (5000, 7), (3, 150, 140)]
EMPTY = [(0, 3, 4), (2, 0, 3), (3, 0), (0, 0)]


def wide(host):
    return host.astype(np.result_type(host.dtype, np.float64))


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_pinv(fw, shape, dtype):
    host = gaussian(shape, dtype)
    result = pgl.pinv(fw.array(host))
    assert fw.is_array(result)
    found, expected = fw.host(result), np.linalg.pinv(wide(host))
    assert (found.shape, found.dtype) == (expected.shape, dtype)
    sizes = np.linalg.matrix_norm(expected) * np.linalg.cond(wide(host))
    assert (np.linalg.matrix_norm(found - expected) <= 200 * np.finfo(dtype).eps * sizes).all()


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("shape", [(4, 4), (30, 12), (110, 200)], ids=str)
def test_a_deficient_rank(fw, shape, scale):
    host = gaussian((shape[0], 2), np.complex128) @ gaussian((2, shape[1]), np.complex128, 1)
    x = fw.array(host * scale)
    assert int(pgl.matrix_rank(x)) == 2
    np.testing.assert_allclose(
        fw.host(pgl.pinv(x)) * scale, np.linalg.pinv(host, rtol=1e-10), atol=1e-13
    )


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(20, 20), (3, 50, 14), (70, 200), (150, 150)], ids=str)
def test_full_rank_is_proved_only_where_it_holds(fw, shape, dtype):
    *stack, m, n = shape
    k = min(m, n)

    def rank_and_proof(smallest, scale=1.0, rtol=None):
        host = np.array(np.broadcast_to(with_values(m, n, np.ones(k), dtype), shape))
        host.reshape(-1, m, n)[-1] = with_values(m, n, np.r_[np.ones(k - 1), smallest], dtype)
        with traced(disable=["gesvd_first"]) as trace:
            *others, last = fw.host(pgl.matrix_rank(fw.array(host * scale), rtol=rtol)).ravel()
        assert others == [k] * (np.prod(stack, dtype=int) - 1)
        return last, "full_rank" in trace.steps

    assert rank_and_proof(1e-3) == (k, True)
    assert rank_and_proof(1e-3, rtol=1e-6) == (k, True)
    assert rank_and_proof(1.1e-5, rtol=1e-5) == (k, False)
    assert rank_and_proof(0.9e-5, rtol=1e-5) == (k - 1, False)
    assert rank_and_proof(1e-10) == (k, False)
    for scale in (1.0, 1e-160, 1e200):
        assert rank_and_proof(0, scale) == (k - 1, False)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_the_rank_of_what_is_not_finite_raises(fw, bad):
    host = gaussian((2, 90, 70))
    host[1, 80, 66] = bad
    with traced(disable=["gesvd_first"]), pytest.raises(np.linalg.LinAlgError, match=r"x\[1\]"):
        pgl.matrix_rank(fw.array(host))


def test_zero_matrices(fw):
    x = fw.array(np.zeros((2, 5, 3)))
    np.testing.assert_array_equal(fw.host(pgl.pinv(x, rtol=0)), np.zeros((2, 3, 5)))
    np.testing.assert_array_equal(
        fw.host(pgl.matrix_rank(x, rtol=0)), np.int64([0, 0]), strict=True
    )


@pytest.mark.parametrize(
    "rtol", [0.5, np.array(0.05), np.float32([2, 0.5, 0.005]), np.array([[0.05], [0]])], ids=str
)
def test_rtol_broadcasts_to_the_stack(fw, rtol):
    host = np.broadcast_to(with_values(6, 4, [1, 0.1, 0.01, 0.001]), (2, 3, 6, 4))
    x, placed = fw.array(host), rtol if isinstance(rtol, float) else fw.array(rtol)
    ranks = fw.host(pgl.matrix_rank(x, rtol=placed))
    np.testing.assert_array_equal(ranks, np.linalg.matrix_rank(host, rtol=rtol), strict=True)
    expected = np.linalg.pinv(host, rtol=rtol)
    np.testing.assert_allclose(fw.host(pgl.pinv(x, rtol=placed)), expected, atol=1e-9)


def test_a_value_at_the_tolerance_counts_as_zero(fw):
    assert int(pgl.matrix_rank(fw.array(np.diag([1, 0.5, 0.25])), rtol=0.5)) == 1
    assert int(pgl.matrix_rank(fw.array(np.diag(np.float32([1, 3e-7, 4e-7]))))) == 2


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_norm(fw, shape, dtype):
    host = gaussian(shape, dtype)
    largest = np.linalg.matrix_norm(wide(host), ord=2).max()
    for order in ORDERS:
        expected = np.linalg.matrix_norm(wide(host), ord=order)
        for x in (fw.array(host), fw.array(adjoint(host).copy()).conj().swapaxes(-1, -2)):
            found = fw.host(pgl.matrix_norm(x, ord=order))
            assert (found.shape, found.dtype) == (expected.shape, host.real.dtype)
            eps = np.finfo(dtype).eps
            np.testing.assert_allclose(found, expected, rtol=100 * eps, atol=100 * eps * largest)
    assert tuple(pgl.matrix_norm(fw.array(host), keepdims=True).shape) == (*shape[:-2], 1, 1)


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1e30), (np.complex128, 1e290)])
@pytest.mark.parametrize("order", ORDERS)
def test_norms_neither_overflow_nor_underflow(fw, order, dtype, scale):
    host = gaussian((200, 6), dtype)
    expected = np.linalg.matrix_norm(wide(host), ord=order)
    for factor in (scale, 1 / scale):
        found = float(pgl.matrix_norm(fw.array(host * factor), ord=order))
        assert found / factor == pytest.approx(expected, rel=200 * float(np.finfo(dtype).eps))


@pytest.mark.parametrize("length", [255, 257, 600, 2049, 16_384, 16_385])
@pytest.mark.parametrize("count", [1, 3, 300])
def test_a_norm_counts_every_entry_once(fw, count, length):
    host = np.arange(count * length, dtype=float).reshape(count, length, 1) % 1009 + 1
    for order in ("fro", 1, np.inf, -np.inf):
        found = fw.host(pgl.matrix_norm(fw.array(host), ord=order))
        np.testing.assert_allclose(found, np.linalg.matrix_norm(host, ord=order), rtol=2e-15)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize(
    "shape", [(5, 4, 300), (70, 9, 33), (128, 128), (129, 40), (8, 2048), (3, 2100, 520)], ids=str
)
def test_the_largest_and_smallest_sums_are_found_in_any_column(fw, shape, dtype):
    host = gaussian(shape, dtype)
    for x, same in ((fw.array(host), host), (fw.array(host)[..., ::2], host[..., ::2])):
        for order in ("fro", 1, -1, np.inf, -np.inf):
            expected = np.linalg.matrix_norm(wide(same), ord=order)
            found = fw.host(pgl.matrix_norm(x, ord=order))
            np.testing.assert_allclose(found, expected, rtol=50 * np.finfo(dtype).eps)


def test_long_sums_stay_accurate(fw):
    x = fw.broadcast(np.array([0.1]), (3_000_000, 1))
    assert float(pgl.matrix_norm(x, ord=1)) == pytest.approx(300_000, rel=1e-14)
    assert float(pgl.matrix_norm(x)) == pytest.approx(30_000**0.5, rel=1e-14)


@pytest.mark.parametrize("rows", [100, 300])
@pytest.mark.parametrize("order", ORDERS)
def test_a_norm_never_hides_nan(fw, order, rows):
    host = gaussian((2, rows, 70))
    host[1, 80, 66] = np.nan
    if order in ("nuc", 2, -2):
        with pytest.raises(np.linalg.LinAlgError, match=r"x\[1\] is not finite.*remove them$"):
            pgl.matrix_norm(fw.array(host), ord=order)
    else:
        found = fw.host(pgl.matrix_norm(fw.array(host), ord=order))
        np.testing.assert_array_equal(np.isnan(found), [False, True])


@pytest.mark.parametrize("shape", EMPTY, ids=str)
def test_empty_input(fw, shape):
    x = fw.array(np.ones(shape))
    assert tuple(pgl.pinv(x).shape) == (*shape[:-2], shape[-1], shape[-2])
    np.testing.assert_array_equal(
        fw.host(pgl.matrix_rank(x)), np.zeros(shape[:-2], int), strict=True
    )
    terms = {-1: shape[-1], -2: min(shape[-2:]), -np.inf: shape[-2]}
    for order in ORDERS:
        if terms.get(order) == 0:
            with pytest.raises(ValueError, match="nothing to take the smallest of"):
                pgl.matrix_norm(x, ord=order)
        else:
            found = fw.host(pgl.matrix_norm(x, ord=order))
            np.testing.assert_array_equal(found, np.zeros(shape[:-2]), strict=True)


def test_integers_give_double_precision(fw):
    x = fw.array(np.int8([[2, 0], [0, -4]]))
    np.testing.assert_array_equal(fw.host(pgl.pinv(x)), np.diag([0.5, -0.25]), strict=True)
    np.testing.assert_array_equal(fw.host(pgl.matrix_norm(x, ord=1)), np.array(4.0), strict=True)


def test_norms_of_entries_replay_in_a_graph(gpu_fw):
    x = gpu_fw.array(np.zeros((300, 3)))
    result, replay = gpu_fw.capture(lambda: pgl.matrix_norm(x, ord=1))
    x[...] = gpu_fw.array(np.ones((300, 3)))
    replay()
    assert float(result) == 300


def test_bad_arguments(fw):
    x = fw.array(np.ones((2, 3, 3)))
    with pytest.raises(ValueError, match=r"rtol has shape \(3,\).*stack, \(2,\)"):
        pgl.pinv(x, rtol=fw.array(np.ones(3)))
    with pytest.raises(TypeError, match="rtol has type complex128"):
        pgl.matrix_rank(x, rtol=fw.array(np.ones(2, complex)))
    with pytest.raises(ValueError, match="rtol is nan"):
        pgl.matrix_rank(x, rtol=np.nan)
    with pytest.raises(ValueError, match="ord is 3"):
        pgl.matrix_norm(x, ord=3)
    for function in (pgl.pinv, pgl.matrix_rank, pgl.matrix_norm):
        with pytest.raises(ValueError, match="at least two dimensions"):
            function(fw.array(np.ones(3)))

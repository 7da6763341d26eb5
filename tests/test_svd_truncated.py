"""The SVD, cut down by rank, size or discarded weight."""

import pickle

import numpy as np
import pytest

import pygpulinalg as pgl

from .support.dense import DTYPES, gaussian, with_values

VALUES = np.array([8, 4, 2, 1, 0.5, 0])


@pytest.mark.parametrize(
    ("rules", "rank"),
    [
        ({}, 5),
        ({"max_rank": 2}, 2),
        ({"max_rank": 10**30}, 5),
        ({"atol": 1}, 3),
        ({"rtol": 0.25}, 2),
        ({"max_discarded": 1.3 / 85.25}, 3),
        ({"max_discarded": 1.2 / 85.25}, 4),
        ({"max_rank": 4, "atol": 0.1, "rtol": 0.2, "max_discarded": 0.01}, 3),
        ({"atol": 100}, 1),
        ({"max_discarded": 1}, 1),
    ],
    ids=str,
)
def test_the_strictest_rule_wins(fw, rules, rank):
    result = pgl.svd_truncated(fw.array(np.diag(VALUES)[::-1].copy()), **rules)
    np.testing.assert_array_equal(fw.host(result.S), VALUES[:rank])
    np.testing.assert_array_equal(fw.host(result.spectrum), VALUES)
    assert result.discarded == pytest.approx((VALUES[rank:] ** 2).sum() / 85.25)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(300, 20), (9, 40), (150, 150)], ids=str)
def test_it_is_the_leading_part_of_the_svd(fw, shape, dtype):
    x = fw.array(gaussian(shape, dtype))
    u, s, vh = map(fw.host, pgl.svd(x, full_matrices=False))
    for found, expected in zip(
        pgl.svd_truncated(x, max_rank=7), (u[:, :7], s[:7], vh[:7]), strict=True
    ):
        assert fw.is_array(found)
        np.testing.assert_array_equal(fw.host(found), expected, strict=True)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_a_cut_far_below_the_root_of_eps(fw, scale):
    values = 10.0 ** -np.arange(0, 20, 0.125)
    host = with_values(200, 160, values, np.complex128) * scale
    result = pgl.svd_truncated(fw.array(host), max_discarded=1e-22 * 1.3)
    assert len(result.S) == 88
    assert result.discarded == pytest.approx(1e-22, rel=1e-2, abs=0)


def test_zero_and_empty_matrices(fw):
    zero = pgl.svd_truncated(fw.array(np.zeros((3, 4))))
    assert (tuple(zero.U.shape), float(zero.S[0]), zero.discarded) == ((3, 1), 0, 0)
    empty = pgl.svd_truncated(fw.array(np.zeros((3, 0))))
    assert [tuple(factor.shape) for factor in empty] == [(3, 0), (0,), (0, 0)]


def test_the_result_can_be_pickled():
    result = pickle.loads(pickle.dumps(pgl.svd_truncated(np.diag([2.0, 1]), max_rank=1)))
    assert (result.S.tolist(), result.spectrum.tolist(), result.discarded) == ([2], [2, 1], 0.2)


def test_bad_arguments(fw):
    x = fw.array(np.eye(3))
    for name in ("max_rank", "atol", "rtol", "max_discarded"):
        with pytest.raises(ValueError, match=f"{name} is -1"):
            pgl.svd_truncated(x, **{name: -1})
    with pytest.raises(ValueError, match="must be one matrix"):
        pgl.svd_truncated(x[None])
    with pytest.raises(np.linalg.LinAlgError, match=r"remove them$"):
        pgl.svd_truncated(fw.array(np.full((2, 2), np.nan)))

"""The accuracy gate, on hard matrices of every kind of shape."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pygpulinalg as pgl

from .support.dense import DTYPES, gaussian, hard_matrices, hard_stack, with_values
from .support.gate import assert_right_values, assert_valid, check_svd

SHAPES = [(1, 1), (2, 2), (3, 3), (1, 9), (9, 2), (16, 16), (33, 31), (17, 40), (64, 64), (67, 65)]
TALL_SHAPES = [(1500, 1), (2100, 7), (20, 1300), (1100, 45), (160, 130)]


def check_each(fw, matrices, **options):
    for name, matrix in matrices.items():
        try:
            check_svd(fw, matrix, **options)
        except Exception as error:
            error.add_note(f"on the matrix {name!r}")
            raise


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES + TALL_SHAPES, ids=str)
def test_hard_matrices_alone(fw, shape, dtype):
    check_each(fw, hard_matrices(*shape, dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES + TALL_SHAPES, ids=str)
def test_hard_matrices_in_one_stack(fw, shape, dtype):
    check_svd(fw, hard_stack(*shape, dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape",
    [(2, 1), (4, 3), (2, 4), (5, 30), (128, 9), (129, 9), (70, 100), (150, 135), (131, 132)],
    ids=str,
)
def test_full_factors(fw, shape, dtype):
    matrices = hard_matrices(*shape, dtype)
    check_each(fw, matrices, full_matrices=True)
    check_svd(fw, hard_stack(*shape, dtype), full_matrices=True)


# Pairs of shapes that fall on the two sides of a boundary between kernels, size classes or routes.
BOUNDARIES = [
    *((n + extra, n + extra) for n in (4, 8, 16, 32, 48, 64, 76, 96, 112, 128) for extra in (0, 1)),
    *((m + extra, 3) for m in (4, 256, 512, 1024) for extra in (0, 1)),
    *((1100, n + extra) for n in (2, 4, 8, 16, 24, 32, 36, 48, 64, 96) for extra in (0, 1)),
    (168, 168),
    (256, 256),
    (257, 257),
]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", BOUNDARIES, ids=str)
def test_mixed_stacks_on_both_sides_of_each_boundary(gpu_fw, shape, dtype):
    check_svd(gpu_fw, hard_stack(*shape, dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("n", [512, 513])
def test_mixed_stacks_on_both_sides_of_the_batched_eigensolver(gpu_fw, n, dtype):
    check_svd(gpu_fw, hard_stack(n, n, dtype)[::3].copy())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape", [(5, 5), (12, 12), (16, 16), (20, 33), (64, 64), (300, 16), (400, 70)], ids=str
)
def test_long_mixed_stacks(gpu_fw, shape, dtype):
    """Long stacks get other layouts and routes than short ones."""
    host = hard_stack(*shape, dtype)
    copies = 4_000_000 // host.size + 12
    u, s, vh = map(
        gpu_fw.host, pgl.svd(gpu_fw.array(np.tile(host, (copies, 1, 1))), full_matrices=False)
    )
    for part in (slice(len(host)), slice(-len(host), None)):
        assert_valid(host, u[part], s[part], vh[part])


@given(
    stack=st.lists(st.integers(1, 3), max_size=2),
    m=st.integers(1, 90),
    n=st.integers(1, 90),
    dtype=st.sampled_from(DTYPES),
    decades=st.lists(st.floats(0, 20), min_size=1, max_size=5),
    exponent=st.integers(-60, 60),
    full_matrices=st.booleans(),
)
def test_random_clustered_spectra(fw, stack, m, n, dtype, decades, exponent, full_matrices):
    values = np.resize(10.0 ** -(np.array(decades) - min(decades)), min(m, n)) * 2.0**exponent
    matrices = [with_values(m, n, values, dtype, seed) for seed in range(int(np.prod(stack)))]
    check_svd(fw, np.reshape(matrices, (*stack, m, n)), full_matrices=full_matrices)


@pytest.mark.parametrize("n", [1, 3, 70])
def test_long_constant_columns_do_not_gather_rounding_error(fw, n):
    m = 3_000_000 // n
    x = fw.array(np.full((m, n), 0.1))
    for s in (pgl.svd(x, full_matrices=False).S, pgl.svdvals(x)):
        assert fw.host(s)[0] == pytest.approx(0.1 * np.sqrt(m * n), rel=100 * 2.0**-52, abs=0)


@pytest.mark.parametrize("entry", [0.1, 0.1 + 0.7j])
@pytest.mark.parametrize("shape", [(3, 20_001, 65), (40, 33, 2100), (2, 100_000, 4)], ids=str)
def test_nor_do_those_of_a_stack(fw, shape, entry):
    found = fw.host(pgl.matrix_norm(fw.array(np.full(shape, entry)), ord=2))
    np.testing.assert_allclose(found, abs(entry) * np.sqrt(shape[1] * shape[2]), rtol=50 * 2.0**-52)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [4, 80])
def test_subnormal_input_is_only_rounded(fw, dtype, n):
    unit = np.finfo(dtype).smallest_subnormal
    integers = np.round(1000 * gaussian((n + 3, n)))
    u, s, vh = map(fw.host, pgl.svd(fw.array((integers * unit).astype(dtype)), full_matrices=False))
    exact = np.linalg.svd(integers, compute_uv=False)
    np.testing.assert_allclose(s.astype(np.float64) / unit, exact, atol=0.6)
    np.testing.assert_allclose((u * exact) @ vh, integers, atol=0.1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [3, 80])
def test_values_up_to_the_largest_number(fw, dtype, n):
    check_svd(fw, with_values(n, n, np.linspace(0.9, 0.1, n) * np.finfo(dtype).max, dtype))


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(700, 300), (4500, 70)], ids=str)
def test_entries_of_one_size_whose_rounding_errors_add_up(fw, shape, dtype):
    signs = np.sign(gaussian(shape, dtype).view(float)).view(dtype)
    for size in (0.1, 0.3, 0.013):
        check_svd(fw, signs * size)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("n", [3, 20, 70])
@pytest.mark.parametrize("last", [0.9, 0.55, 0.25])
def test_long_runs_of_equal_rows(fw, last, n, dtype):
    """Only one row of each run is measured, since a sum over all would be biased too."""
    values = np.append(np.ones(n - 1), last)
    distinct = with_values(n, n, values, dtype)
    x = fw.array(distinct.repeat(1024, 0))
    u, s, vh = map(fw.host, pgl.svd(x, full_matrices=False))
    assert_valid(distinct, u[::1024] * 32, s / 32, vh)
    assert_right_values(fw.host(pgl.svdvals(x)) / 32, values)

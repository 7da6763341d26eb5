"""The GPU's eigensolver, through SVDs whose Gram matrices are hard for it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from .support.dense import DTYPES, gaussian, hard_matrices, with_values
from .support.gate import assert_within_gate, check_svd, gate, values_error


def with_tridiagonal_gram(diagonal, below):
    return np.linalg.cholesky(np.diag(diagonal) + np.diag(below, 1) + np.diag(below, -1)).T


def clustered_matrices(n, dtype):
    wilkinson = np.resize(abs(np.arange(21) - 10.0), n) + 3
    is_joint = np.arange(n - 1) % 21 == 20
    place = np.linspace(0, 1, n)
    matrices = [
        *(
            with_tridiagonal_gram(wilkinson, np.where(is_joint, glue, 1))
            for glue in (0, 1e-14, 1e-8)
        ),
        with_tridiagonal_gram(np.full(n, 2.0), np.ones(n - 1)),
        with_tridiagonal_gram(np.ones(n), np.full(n - 1, 1e-15)),
        *(with_values(n, n, 1 + width * place, dtype) for width in (1e-15, 1e-11, 1e-6)),
        with_values(n, n, 1 + np.floor(5 * place) + 1e-13 * place, dtype),
    ]
    return [matrix.astype(dtype) for matrix in matrices]


def all_hard(n, dtype):
    return [*hard_matrices(n, n, dtype).values(), *clustered_matrices(n, dtype)]


def check_without_fall_backs(fw, host, *disabled):
    with traced(disable=["jacobi", *disabled]) as trace:
        check_svd(fw, host)
    assert "own_eigh" in trace.steps
    assert "gesvd" not in trace.steps


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 17, 33, 67, 96, 101, 129, 160, 163, 263])
def test_stacks_and_single_matrices(gpu_fw, n, dtype):
    matrices = all_hard(n, dtype)
    check_without_fall_backs(gpu_fw, np.stack(matrices))
    for matrix in matrices[-9:]:
        check_without_fall_backs(gpu_fw, matrix)


@pytest.mark.parametrize("n", [97, 101])
def test_a_block_for_each_matrix_that_is_too_large_for_registers(gpu_fw, n):
    check_without_fall_backs(gpu_fw, np.stack(2 * all_hard(n, np.complex128)))


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("n", [45, 61, 113])
def test_teams_and_triangles_on_a_sliver_of_the_chip(gpu_fw, n, dtype):
    check_without_fall_backs(gpu_fw, np.stack(all_hard(n, dtype)), "whole_chip")


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_cusolver_in_its_place(gpu_fw, dtype):
    with traced(disable=["jacobi", "own_eigh"]) as trace:
        check_svd(gpu_fw, np.stack(all_hard(101, dtype)))
    assert "own_eigh" not in trace.steps


@pytest.mark.parametrize(("n", "dtype"), [(1031, np.float64), (709, np.complex128)])
def test_hard_matrices_on_the_whole_chip(cupy_fw, n, dtype):
    for matrix in all_hard(n, dtype):
        x = cupy_fw.array(matrix)
        assert_within_gate(x, *pgl.svd(x))


@pytest.mark.parametrize(
    ("n", "dtype"),
    [(1873, np.float64), (2311, np.float64), (4211, np.float64), (2129, np.complex128)],
)
def test_matrices_beyond_shared_memory(cupy_fw, n, dtype):
    xp = cupy_fw.xp
    basis = xp.linalg.qr(cupy_fw.array(gaussian((n, n), dtype)))[0]
    place = xp.linspace(1, 0, n)
    for values in (1 + place, 1e14 ** (place - 1), xp.floor(3 * place) + 1e-12 * place):
        x = (basis[::-1] * values) @ basis
        u, s, vh = pgl.svd(x)
        assert_within_gate(x, u, s, vh)
        assert values_error(s, values) <= gate(n, dtype)
        single = x.astype(np.complex64 if np.iscomplexobj(x) else np.float32)
        assert values_error(pgl.svdvals(single), values) <= gate(n, np.float32)


def test_teams_on_several_streams_do_not_wait_for_each_other(gpu_fw):
    hosts = [gaussian((n, n)) for n in (300, 700, 1100, 2000)]
    arrays = [gpu_fw.array(host) for host in hosts]
    alone = [gpu_fw.host(pgl.svd(x).U) for x in arrays]

    def repeat(x):
        with gpu_fw.new_stream():
            return [gpu_fw.host(pgl.svd(x).U) for _ in range(4)]

    with ThreadPoolExecutor(8) as pool:
        for found, expected in zip(pool.map(repeat, arrays * 2), alone * 2, strict=True):
            assert all(np.array_equal(u, expected) for u in found)


@pytest.mark.large
@pytest.mark.parametrize("n", [20_000, 27_000])
def test_sizes_at_which_the_workspace_of_gesvd_overflows(cupy_fw, n):
    x = cupy_fw.gaussian((n, n), np.float32)
    assert_within_gate(x, *pgl.svd(x))

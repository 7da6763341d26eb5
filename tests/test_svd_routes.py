"""Each route, fall-back and way of splitting, forced through the private switch."""

import numpy as np
import pytest

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from .support import frameworks
from .support.dense import DTYPES, gaussian, hard_matrices, hard_stack, with_values
from .support.gate import assert_right_values, assert_within_gate, check_svd, exact_values

SHORT_CUTS = ("jacobi", "gesvd_first", "gesdd", "qr")
ROUTES = {
    "gram": (SHORT_CUTS, {"gram", "eigh", "cholesky", "refill", "scale"}),
    "gram on BLAS": ((*SHORT_CUTS, "narrow"), {"gram", "eigh"}),
    "gesvd": ((*SHORT_CUTS, "gram"), {"gesvd"}),
    "perturbed gram": ((*SHORT_CUTS, "eigh", "gesvd"), {"gram", "perturbed_eigh"}),
    "gesvd when eigh fails": ((*SHORT_CUTS, "eigh", "perturbed_eigh"), {"gram", "gesvd"}),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (12, 25), (40, 24)], ids=str)
@pytest.mark.parametrize("route", ROUTES)
def test_forced_route(fw, route, shape, dtype):
    disabled, expected = ROUTES[route]
    with traced(disable=disabled) as trace:
        check_svd(fw, hard_stack(*shape, dtype), full_matrices=True)
    assert trace.steps >= expected
    assert trace.steps.isdisjoint(disabled)


def test_well_conditioned_tall_input_needs_only_the_gram_matrix(fw):
    with traced() as trace:
        check_svd(fw, gaussian((5000, 20)))
    assert "gram" in trace.steps
    assert trace.steps.isdisjoint({"scale", "cholesky", "gesvd"})


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(3001, 12), (3, 90, 400), (1500, 300)], ids=str)
def test_a_newton_step_is_enough_for_a_mild_spectrum(fw, shape, dtype):
    *stack, m, n = shape
    host = with_values(m, n, 5 ** -np.linspace(0, 1, min(m, n)), dtype)
    with traced(index_limit=200_000) as trace:
        check_svd(fw, np.broadcast_to(host, (*stack, m, n)))
    assert "newton" in trace.steps
    assert "cholesky" not in trace.steps


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(3001, 12), (5, 59, 67), (2, 150, 150)], ids=str)
@pytest.mark.parametrize("spectrum", ["falling", "one tiny", "small cluster"])
def test_nearly_orthogonal_columns_are_factored_to_first_order(fw, spectrum, shape, dtype):
    *stack, m, n = shape
    place = np.linspace(0, 1, min(m, n))
    values = {
        "falling": 1 - 0.999 * place,
        "one tiny": np.where(place < 1, 1, 1e-6),
        "small cluster": np.where(place < 0.5, 1, 1e-3),
    }[spectrum]
    with traced(disable=SHORT_CUTS) as trace:
        check_svd(fw, np.broadcast_to(with_values(m, n, values, dtype), (*stack, m, n)))
    assert "first_order" in trace.steps


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_the_gate_holds_on_both_sides_of_the_limit_of_first_order(fw, dtype):
    """Many small values add up cosines that the last two alone do not foretell."""
    taken = []
    for small in np.geomspace(1e-3, 1e-5, 9):
        with traced(disable=SHORT_CUTS) as trace:
            check_svd(fw, with_values(200, 90, [1] * 30 + [small] * 60, dtype))
        taken.append("first_order" in trace.steps)
    assert taken[0]
    assert not taken[-1]


def test_single_precision_needs_no_repair(fw):
    with traced() as trace:
        check_svd(fw, with_values(2000, 70, np.logspace(0, -12, 70), np.float32))
    assert "cholesky" in trace.steps
    assert trace.steps.isdisjoint({"repair", "gesvd"})


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("shape", [(1500, 150), (3, 70, 900)], ids=str)
@pytest.mark.parametrize("condition", [1e5, 1e6, 1e7])
def test_single_precision_mends_only_the_last_columns(fw, condition, shape, dtype):
    *stack, m, n = shape
    place = np.linspace(0, 1, min(m, n))
    for values in (condition**-place, condition ** -(np.round(2 * place) / 2)):
        with traced() as trace:
            check_svd(fw, np.broadcast_to(with_values(m, n, values, dtype), (*stack, m, n)))
        assert "last_columns" in trace.steps
        assert "cholesky" not in trace.steps


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape", [(3000, 2), (4, 1300), (7, 2500), (1500, 24), (1500, 25)], ids=str
)
def test_hard_narrow_matrices(fw, shape, dtype):
    """On a GPU, r goes to the Jacobi kernel whole up to 24 columns."""
    with traced(disable=["gesvd", "gesvd_first", "gesdd", "qr"]) as trace:
        check_svd(fw, hard_stack(*shape, dtype))
        for matrix in hard_matrices(*shape, dtype).values():
            check_svd(fw, matrix)
    assert "cholesky" in trace.steps


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_the_host_takes_gesdd_for_nearly_square_matrices(dtype):
    with traced() as trace:
        check_svd(frameworks.load("numpy"), hard_stack(70, 45, dtype))
    assert "gesdd" in trace.steps
    assert "gram" not in trace.steps


def test_a_result_of_gesdd_is_not_trusted():
    """With OpenBLAS, its residual here is above the gate."""
    host = np.full((1100, 900), 0.1, np.complex128)
    assert_within_gate(host, *pgl.svd(host, full_matrices=False))


def test_the_gram_route_takes_over_where_gesdd_has_no_room():
    host = gaussian((300, 300))
    with pgl.workspace_limit(6 * host.nbytes), traced() as trace:
        assert_within_gate(host, *pgl.svd(host))
    assert "gram" in trace.steps


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(257, 30), (40, 513), (900, 170), (20_001, 5)], ids=str)
def test_the_host_takes_qr_for_the_values_of_tall_matrices(shape, dtype):
    for host in (hard_stack(*shape, dtype), *hard_matrices(*shape, dtype).values()):
        with traced() as trace:
            assert_right_values(pgl.svdvals(host), exact_values(host))
        assert "cholesky" not in trace.steps
    with traced() as trace:
        pgl.svdvals(hard_matrices(*shape, dtype)["geometric"])
    assert "qr" in trace.steps


@pytest.mark.parametrize("rows", [100, 1000])
def test_qr_confines_what_is_not_finite_to_its_matrix(rows):
    values = np.logspace(0, -12, 20)
    stack = np.stack([with_values(rows, 20, values)] * 3)
    stack[1, -1, -1] = np.inf
    with pytest.raises(np.linalg.LinAlgError, match=r"x\[1\]"):
        pgl.svdvals(stack)
    with traced() as trace:
        found = pgl.svdvals(stack, check_finite=False)
    assert "qr" in trace.steps
    assert np.isnan(found[1]).all()
    assert_right_values(found[::2], np.stack([values] * 2))


@pytest.mark.parametrize("size", [1e-200, 1e-70, 1, 1e70, 1e200])
def test_qr_scales_only_extreme_input(size):
    values = np.logspace(0, -12, 100)
    host = with_values(1500, 100, values) * size
    with traced() as trace:
        assert_right_values(pgl.svdvals(host) / size, values)
    assert "qr" in trace.steps
    assert (trace.peak_bytes >= host.nbytes) == (size in (1e-200, 1e200))


def test_qr_needs_no_copy_of_a_very_tall_matrix():
    values = np.logspace(0, -12, 8)
    host = with_values(8, 8, values).repeat(2**18, 0)
    with traced() as trace:
        assert_right_values(pgl.svdvals(host) / 2**9, values)
    assert trace.peak_bytes < host.nbytes / 10


def test_the_two_norm_needs_no_repair(fw):
    with traced() as trace:
        found = pgl.matrix_norm(fw.array(with_values(300, 140, np.logspace(0, -14, 140))), ord=2)
    assert float(found) == pytest.approx(1, rel=2e-14)
    assert trace.steps.isdisjoint({"cholesky", "gesvd"})


@pytest.mark.parametrize("dtype", DTYPES)
def test_hard_matrices_never_need_the_last_resort(fw, dtype):
    with traced(disable=["gesvd", *SHORT_CUTS]) as trace:
        for matrix in hard_matrices(150, 90, dtype).values():
            check_svd(fw, matrix)
    assert trace.steps >= {"shift", "refill"}


@pytest.mark.parametrize("dtype", DTYPES)
def test_structure_on_which_the_tridiagonal_reduction_underflows(fw, dtype):
    """On such Gram matrices, cuSOLVER 13.0 reports success with vectors that are not orthogonal."""
    n = 72
    tiny = np.geomspace(1e-150, 1e-170, 12)[:, None, None] * gaussian((n, n))
    sizes = np.arange(2, 26, 2)[:, None, None]
    blocks = (np.arange(n)[:, None] // sizes == np.arange(n) // sizes) * 0.1
    matrices = np.concatenate([np.diag(np.linspace(1, 2, n)) + tiny, blocks]).astype(dtype)
    with traced(disable=[*SHORT_CUTS, "gesvd"]):
        check_svd(fw, matrices)
        for matrix in matrices:
            check_svd(fw, matrix)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(5000, 150), (2, 170, 400)], ids=str)
@pytest.mark.parametrize("tail", ["geometric", "zero"])
def test_well_conditioned_leading_columns_sit_out_a_pass(fw, tail, shape, dtype):
    *stack, m, n = shape
    values = np.logspace(0, -12, min(m, n))
    values[120:] *= tail != "zero"
    with traced(disable=["gesvd", "gesvd_first"]) as trace:
        check_svd(fw, np.broadcast_to(with_values(m, n, values, dtype), (*stack, m, n)))
    assert "partial_pass" in trace.steps


def test_a_few_hard_matrices_leave_the_bits_of_a_long_stack_alone(fw):
    stack = gaussian((12, 70_000, 4), np.float32)
    plain = fw.host(pgl.svd(fw.array(stack), full_matrices=False).U)
    stack[5, :, 0] = stack[5, :, 1]
    u, _, _ = check_svd(fw, stack)
    np.testing.assert_array_equal(np.delete(u, 5, 0), np.delete(plain, 5, 0))


@pytest.mark.parametrize("order", ["C", "F"])
def test_rows_find_their_way_back_from_a_rolled_basis(fw, order):
    host = with_values(3001, 70, np.logspace(0, -9, 70))
    x = fw.array(host) if order == "C" else fw.array(host.T.copy()).T
    with traced(index_limit=30_000) as trace:
        check_svd(fw, host, x=x)
        check_svd(fw, host.T, x=x.T)
    assert trace.steps >= {"cholesky", "row_panels"}


def test_gesvd_takes_over_when_the_repair_does_not_settle(fw):
    with traced(disable=["repair", "gesvd_first"]) as trace:
        check_svd(fw, with_values(200, 70, np.logspace(0, -14, 70)))
    assert trace.steps >= {"cholesky", "gesvd"}


def test_a_matrix_on_which_every_route_fails_spoils_only_itself(fw):
    stack = np.stack([gaussian((900, 70)), with_values(900, 70, np.logspace(0, -14, 70))] * 2)
    with traced(disable=["repair", "gesvd"]):
        with pytest.raises(np.linalg.LinAlgError, match=r"x\[1\] did not converge"):
            pgl.svd(fw.array(stack), full_matrices=False)
        factors = pgl.svd(fw.array(stack), full_matrices=False, check_finite=False)
    for factor in map(fw.host, factors):
        assert np.isnan(factor[1::2]).all()
        assert np.isfinite(factor[::2]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("route", ["gram on BLAS", "gesvd"])
@pytest.mark.parametrize(("shape", "full"), [((2501, 9), False), ((7, 300), True)], ids=str)
def test_rows_are_split_at_the_index_limit(fw, shape, full, route, order, dtype):
    matrices = hard_matrices(*shape, dtype)
    for name in ("gaussian", "geometric", "half rank"):
        host = matrices[name]
        x = fw.array(host) if order == "C" else fw.array(host.T.copy()).T
        with traced(disable=ROUTES[route][0], index_limit=1000) as trace:
            check_svd(fw, host, x=x, full_matrices=full)
        assert "row_panels" in trace.steps


def test_stacks_are_split_at_the_index_limit(fw):
    with traced(disable=SHORT_CUTS, index_limit=1000) as trace:
        check_svd(fw, gaussian((37, 12, 10)))
    assert "stack_parts" in trace.steps


def test_a_short_side_beyond_the_index_limit_is_refused(fw):
    with traced(index_limit=1000), pytest.raises(OverflowError, match="short side of 32"):
        pgl.svd(fw.array(gaussian((32, 32))))


@pytest.mark.parametrize("shape", [(20_000, 70), (70, 20_000), (12, 140, 130)], ids=str)
def test_work_is_split_to_fit_the_workspace_limit(fw, shape):
    host = gaussian(shape, np.float32)
    with pgl.workspace_limit(2_500_000), traced() as trace:
        check_svd(fw, host)
    assert 0 < trace.peak_bytes <= 2_500_000
    assert trace.steps & {"row_panels", "stack_parts"}


def test_too_small_a_workspace_limit_raises_and_is_lifted_afterwards(fw):
    host = gaussian((300, 100))
    with pgl.workspace_limit(1000):
        with pytest.raises(MemoryError, match="workspace limit is 1 kB"):
            pgl.svd(fw.array(host))
        with pgl.workspace_limit(None):
            check_svd(fw, host)
    check_svd(fw, host)


def test_workspace_limit_checks_its_argument():
    with pytest.raises(ValueError, match="nbytes is -1"), pgl.workspace_limit(-1):
        pass
    with pytest.raises(TypeError), pgl.workspace_limit(1.5):
        pass

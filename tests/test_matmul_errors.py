"""Malformed sparse operands raise, with the position, and leave the process usable."""

import numpy as np
import pytest

import pygpulinalg as pgl
from pygpulinalg._testing import traced

from .support.dense import gaussian
from .support.sparse import check_dense_product, random_sparse

INDICES, INDPTR = [0, 2, 1, 2], [0, 2, 3, 4]
FAULTS = {
    "negative index": ([0, 2, -1, 2], INDPTR, r"indices\[2\] is -1"),
    "index too large": ([0, 3, 1, 9], INDPTR, r"indices\[1\] is 3, .* below 3"),
    "first index": ([2**31 - 1, 2, 1, 2], INDPTR, r"indices\[0\] is 2147483647"),
    "starts late": (INDICES, [1, 2, 3, 4], r"indptr\[0\] is 1"),
    "falls": (INDICES, [0, 3, 2, 4], r"indptr\[2\] is 2"),
    "negative pointer": (INDICES, [0, -(2**30), -5, 4], r"indptr\[1\] is -1073741824"),
    "points past the end": (INDICES, [0, 2**30, 2**30, 4], r"indptr\[1\] is 1073741824"),
    "ends short": (INDICES, [0, 2, 3, 3], r"indptr\[3\] is 3, .* entries, at 4"),
    "too few pointers": (INDICES, [0, 2, 4], "indptr has length 3"),
}


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("fault", FAULTS)
def test_bad_structure(fw, fault, layout, index_type):
    indices, indptr, message = FAULTS[fault]
    arrays = np.ones(4), np.array(indices, index_type), np.array(indptr, index_type)
    bad = fw.compressed(layout, (3, 3), *map(fw.array, arrays))
    good = random_sparse(3, 3, 1)
    for other in (fw.array(np.ones(3)), fw.array(np.ones((3, 2))), fw.sparse(good)):
        with pytest.raises(ValueError, match=rf"a\.{message}"):
            pgl.matmul(bad, other)
    with pytest.raises(ValueError, match=rf"b\.{message}"):
        pgl.matmul(fw.sparse(good), bad)
    with pytest.raises(ValueError, match=rf"^{message}"):
        getattr(pgl, f"{layout}_array")(tuple(map(fw.array, arrays)), (3, 3))
    check_dense_product(fw, good, np.ones(3))


def test_an_index_that_would_wrap_to_a_valid_one(fw):
    arrays = np.ones(1), np.array([2**32]), np.array([0, 1])
    bad = fw.compressed("csr", (1, 1), *map(fw.array, arrays))
    with pytest.raises(ValueError, match=r"a\.indices\[0\] is 4294967296"):
        pgl.matmul(bad, bad)


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize(
    ("width", "disable"), [((), []), ((), ["early_check"]), ((4,), [])], ids=str
)
def test_any_damage_to_a_large_structure_is_found(fw, layout, width, disable):
    """Large enough for a GPU to cut it into tiles, which must be safe, and may do the checking."""
    good = random_sparse(900, 900, 0.01).asformat(layout)
    x = fw.array(np.ones((900, *width)))
    rng = np.random.default_rng(0)
    for trial in range(60):
        arrays = [good.data, good.indices.copy(), good.indptr.copy()]
        damaged = arrays[1 + trial % 2]
        start = rng.choice([0, len(damaged) - 1, rng.integers(len(damaged))], p=[0.1, 0.1, 0.8])
        damaged[start : start + rng.choice([1, 300])] = rng.choice([-1, -(2**31), 2**31 - 1, 9999])
        with traced(disable=disable), pytest.raises(ValueError, match=rf"a\.ind\w+\[{start}\] is "):
            pgl.matmul(fw.compressed(layout, good.shape, *map(fw.array, arrays)), x)
    check_dense_product(fw, good, np.ones(900))


def test_shapes_that_do_not_fit(fw):
    a = fw.sparse(random_sparse(4, 3, 0.5))
    with pytest.raises(ValueError, match=r"a has shape \(4, 3\) and b has shape \(4,\)"):
        pgl.matmul(a, fw.array(np.ones(4)))
    with pytest.raises(ValueError, match="inner sizes, 3 and 4"):
        pgl.matmul(a, a)
    with pytest.raises(ValueError, match="must be a vector or a matrix"):
        pgl.matmul(a, fw.array(np.ones((2, 3, 2))))


def test_mixed_devices_are_refused(gpu_fw):
    with pytest.raises(ValueError, match="b is on the host, but a is on GPU 0"):
        pgl.matmul(gpu_fw.sparse(random_sparse(3, 3, 1)), gaussian(3))

"""The `out` argument."""

import numpy as np
import pytest

import pygpulinalg as pgl

from .support.dense import gaussian
from .support.gate import assert_valid


def result_shapes(shape, full_matrices):
    *stack, m, n = shape
    k = min(m, n)
    u, vh = ((m, m), (n, n)) if full_matrices else ((m, k), (k, n))
    return (*stack, *u), (*stack, k), (*stack, *vh)


def new_out(fw, shape, dtype=np.float64):
    return [fw.array(np.zeros(part, dtype)) for part in result_shapes(shape, True)]


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("full_matrices", [False, True])
@pytest.mark.parametrize("shape", [(7, 5), (2, 3, 4, 6), (300, 9), (2, 2, 70, 85)], ids=str)
@pytest.mark.parametrize("layout", ["padded", "stepped", "column-major"])
def test_views_are_filled_and_their_surroundings_left(fw, layout, shape, full_matrices, dtype):
    host = gaussian(shape, dtype)
    host[..., 0] = host[..., 1]
    buffers, out = [], []
    types = dtype, host.real.dtype, dtype
    for part, part_type in zip(result_shapes(shape, full_matrices), types, strict=True):
        step = 2 if layout == "stepped" else 1
        flipped = layout == "column-major" and len(part) > 1
        part = (*part[:-2], part[-1], part[-2]) if flipped else part
        buffers.append(fw.array(np.full([step * side + 3 for side in part], np.nan, part_type)))
        view = buffers[-1][tuple(slice(1, 1 + step * side, step) for side in part)]
        out.append(view.swapaxes(-1, -2) if flipped else view)

    result = pgl.svd(fw.array(host), full_matrices=full_matrices, out=tuple(out))
    assert all(returned is given for returned, given in zip(result, out, strict=True))
    assert_valid(host, *map(fw.host, out))
    for buffer, view in zip(buffers, out, strict=True):
        assert np.isfinite(fw.host(buffer)).sum() == fw.host(view).size


def test_interleaved_views_of_one_buffer_do_not_overlap(fw):
    host = gaussian((6, 6))
    buffer = fw.array(np.hstack([host, np.zeros((6, 13))]))
    out = buffer[:, 6:18:2], buffer[:, 18], buffer[:, 7:18:2]
    pgl.svd(buffer[:, :6], out=out)
    assert_valid(host, *map(fw.host, out))


@pytest.mark.parametrize("slot", range(3))
def test_wrong_shape_or_type(fw, slot):
    x = fw.array(gaussian((5, 4)))
    out = new_out(fw, (5, 4))
    out[slot] = out[slot][1:]
    with pytest.raises(ValueError, match=rf"out\[{slot}\] .* has shape"):
        pgl.svd(x, out=out)
    out[slot] = new_out(fw, (5, 4), np.float32)[slot]
    with pytest.raises(TypeError, match=rf"out\[{slot}\] .* has type float32.* needs float64"):
        pgl.svd(x, out=out)


def test_overlap_is_refused_before_anything_is_written(fw):
    host = gaussian((4, 4))
    x = fw.array(host)
    u, s, vh = new_out(fw, (4, 4))
    cases = {
        r"\(U\) overlaps x": (x, s, vh),
        r"\(S\) overlaps x": (u, x[:, 3], vh),
        r"\(S\) overlaps out\[0\]": (u, u[2], vh),
        r"\(Vh\) overlaps out\[0\]": (u, s, u.T),
        "read-only|its elements overlap": (fw.xp.broadcast_to(u[0], (4, 4)), s, vh),
    }
    for message, out in cases.items():
        with pytest.raises(ValueError, match=message):
            pgl.svd(x, out=out)
    np.testing.assert_array_equal(fw.host(x), host)
    assert not any(fw.host(array).any() for array in (u, s, vh))


def test_overlap_is_decided_as_numpy_decides_it():
    rng = np.random.default_rng(0)
    buffer = np.ones(400)
    verdicts = set()
    for _ in range(500):
        x = buffer.reshape(20, 20)[rng.integers(8) :: rng.choice([-1, 2, 3]), rng.integers(9) :: 3]
        x = x[:3, :3]
        start, step = rng.integers(100), rng.integers(1, 70)
        s = buffer[start::step][: min(x.shape)]
        out = np.empty((len(x),) * 2), s, np.empty((3, 3))
        verdicts.add(shared := np.shares_memory(x, s))
        if shared:
            with pytest.raises(ValueError, match="overlaps x"):
                pgl.svd(x, out=out)
        else:
            pgl.svd(x, out=out)
            s[...] = 1
    assert verdicts == {False, True}


def test_read_only_and_non_arrays_are_refused():
    x = gaussian((3, 3))
    u, s, vh = np.empty((3, 3)), np.empty(3), np.empty((3, 3))
    with pytest.raises(TypeError, match="must be a tuple"):
        pgl.svd(x, out=(u, s))
    with pytest.raises(TypeError, match=r"\(S\) is a list"):
        pgl.svd(x, out=(u, [0.0] * 3, vh))
    vh.flags.writeable = False
    with pytest.raises(ValueError, match=r"\(Vh\) is read-only"):
        pgl.svd(x, out=(u, s, vh))


def test_another_device_is_refused(gpu_fw):
    u, _, vh = new_out(gpu_fw, (3, 3))
    with pytest.raises(ValueError, match=r"\(S\) is on the host, but x is on GPU 0"):
        pgl.svd(gpu_fw.array(gaussian((3, 3))), out=(u, np.empty(3), vh))

"""Other producers of __cuda_array_interface__, and the array type that they get back."""

import copy
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pygpulinalg as pgl
from pygpulinalg import _core
from pygpulinalg._call import Call

from .support.dense import gaussian
from .support.gate import assert_valid


class Producer:
    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | changes


MALFORMED = [
    ({"shape": None}, TypeError, "shape None"),
    ({"shape": (2.0, 2)}, TypeError, "shape"),
    ({"shape": (1,) * 65}, TypeError, "at most 64"),
    ({"shape": (2, -2)}, ValueError, "negative"),
    ({"shape": (2, 2**64)}, OverflowError, "64 bits"),
    ({"shape": (2**40, 2**40)}, OverflowError, "more than any memory"),
    ({"strides": (8,)}, ValueError, "2 dimensions"),
    ({"strides": (-(2**63), 8)}, OverflowError, "more than any memory"),
    ({"typestr": ">f8"}, TypeError, "native byte order"),
    ({"typestr": "<V2"}, TypeError, "<V2"),
    ({"typestr": "<f8x"}, TypeError, "<f8x"),
    ({"typestr": 8}, TypeError, "typestr 8"),
    ({"data": 1234}, TypeError, "data 1234"),
    ({"data": (0, False)}, ValueError, "null data pointer"),
    ({"mask": np.ones((2, 2))}, TypeError, "mask"),
]


@pytest.mark.parametrize(("changes", "error", "message"), MALFORMED)
def test_the_parser_refuses_malformed_interfaces(changes, error, message):
    host = np.eye(2)
    with pytest.raises(error, match=message):
        _core.svd(Call(host, "x").context(), host.__array_interface__ | changes, True, True, True)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(3, 4, 2), (2000, 30), (100, 120), (0, 3)], ids=str)
def test_other_producers_get_device_arrays(shape):
    host = gaussian(shape, np.complex64)
    result = pgl.svd(Producer(pgl.DeviceArray.from_numpy(host)))
    assert all(isinstance(factor, pgl.DeviceArray) for factor in result)
    if host.size:
        assert_valid(host, *(factor.to_numpy() for factor in result))
    else:
        np.testing.assert_array_equal(result.Vh.to_numpy(), np.eye(3))


@pytest.mark.gpu
def test_a_thread_that_has_no_cuda_context_yet():
    x = pgl.DeviceArray.from_numpy(np.diag([1.0, 2.0]))
    with ThreadPoolExecutor(1) as pool:
        np.testing.assert_array_equal(pool.submit(pgl.svdvals, x).result().to_numpy(), [2, 1])


@pytest.mark.gpu
def test_misaligned_elements():
    host = gaussian((7, 5))
    raw = np.concatenate(
        [np.zeros(1, np.uint8), host.view(np.uint8).ravel(), np.zeros(7, np.uint8)]
    )
    memory = pgl.DeviceArray.from_numpy(raw.view(np.float64))
    x = Producer(memory, shape=host.shape, data=(memory.address + 1, True))
    assert_valid(host, *(factor.to_numpy() for factor in pgl.svd(x)))


@pytest.mark.gpu
def test_a_host_pointer_and_stream_zero_are_refused():
    x, host = pgl.DeviceArray.from_numpy(np.eye(2)), np.eye(2)
    with pytest.raises(ValueError, match="which no GPU can read"):
        pgl.svd(Producer(x, data=(host.ctypes.data, False)))
    with pytest.raises(ValueError, match="has stream 0"):
        pgl.svd(Producer(x, stream=0))
    np.testing.assert_array_equal(pgl.svdvals(x).to_numpy(), [1, 1])


def test_work_follows_the_stream_that_the_producer_names(cupy_fw):
    host = gaussian((300, 80))
    source, load = cupy_fw.array(host), cupy_fw.gaussian((4096, 4096), np.float64)
    x = cupy_fw.xp.zeros_like(source)
    cupy_fw.synchronize()
    stream = cupy_fw.new_stream()
    with stream:
        for _ in range(5):
            load @ load
        x[...] = source
        producer = Producer(x)
    assert_valid(host, *(factor.to_numpy() for factor in pgl.svd(producer)))


def test_frameworks_adopt_a_device_array_without_a_copy(gpu_fw):
    host = gaussian((4, 3), np.complex64)
    ours = pgl.DeviceArray.from_numpy(host)
    adopted = gpu_fw.xp.from_dlpack(ours)
    assert adopted.__cuda_array_interface__["data"][0] == ours.address
    np.testing.assert_array_equal(gpu_fw.host(gpu_fw.xp.asarray(Producer(ours))), host)
    del ours
    gc.collect()
    pgl.DeviceArray.from_numpy(np.zeros_like(host))
    np.testing.assert_array_equal(gpu_fw.host(adopted), host)


@pytest.mark.gpu
def test_a_copied_device_array_has_its_own_memory():
    original = pgl.DeviceArray.from_numpy(np.arange(5.0))
    duplicate = copy.deepcopy(original)
    assert duplicate.address != original.address
    np.testing.assert_array_equal(duplicate.to_numpy(), np.arange(5.0))

"""The array libraries under test, behind one small interface."""

import gc
from functools import cache
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import scipy.sparse

from pygpulinalg import _cuda

NAMES = ("numpy", "torch-cpu", "cupy", "torch-cuda")
GPU_NAMES = ("cupy", "torch-cuda")


@cache
def has_gpu():
    return _cuda.device_count() > 0


class Numpy:
    on_gpu = False
    negative_strides = True

    def __init__(self):
        self.xp = np
        self.sparse_module = scipy.sparse

    def array(self, host):
        return self.xp.array(host)

    def host(self, array):
        return np.asarray(array)

    def is_array(self, array):
        return type(array) is self.xp.ndarray

    def gaussian(self, shape, dtype, seed=0):
        """Made where the arrays live, for sizes that would be slow to copy. Real types only."""
        return self.xp.random.default_rng(seed).standard_normal(shape, dtype=dtype)

    def broadcast(self, host, shape):
        return self.xp.broadcast_to(self.array(host), shape)

    def compressed(self, layout, shape, data, indices, indptr):
        """A matrix that holds exactly these device arrays, past the library's own checks."""
        matrix = getattr(self.sparse_module, f"{layout}_matrix")(shape, dtype=np.float64)
        matrix.data, matrix.indices, matrix.indptr = data, indices, indptr
        return matrix

    def coo(self, shape, data, row, col):
        """Likewise, from host arrays."""
        matrix = self.sparse_module.coo_matrix(shape, dtype=np.float64)
        matrix.data = self.array(data)
        matrix.row, matrix.col = self.array(np.int32(row)), self.array(np.int32(col))
        return matrix

    def parts(self, matrix):
        """(layout, data, indices, indptr), where the arrays live."""
        return matrix.format, matrix.data, matrix.indices, matrix.indptr

    def sparse(self, host):
        if host.format == "coo":
            return self.coo(host.shape, host.data, host.row, host.col)
        arrays = (self.array(part) for part in (host.data, host.indices, host.indptr))
        return self.compressed(host.format, host.shape, *arrays)

    def scipy(self, matrix):
        layout, *arrays = self.parts(matrix)
        return Numpy().compressed(layout, tuple(matrix.shape), *map(self.host, arrays))

    def free_memory(self):
        gc.collect()


class Cupy(Numpy):
    on_gpu = True

    def __init__(self):
        self.xp = import_module("cupy")
        self.sparse_module = import_module("cupyx.scipy.sparse")

    def host(self, array):
        return array.get()

    def free_memory(self):
        gc.collect()
        self.xp.get_default_memory_pool().free_all_blocks()

    def new_stream(self):
        """A context manager that makes a new, non-blocking stream current."""
        return self.xp.cuda.Stream(non_blocking=True)

    def synchronize(self):
        self.xp.cuda.Device().synchronize()

    def capture(self, function):
        """Captures a call in a graph. Returns its result, and a function that replays it."""
        self.synchronize()
        with self.new_stream() as stream:
            stream.begin_capture()
            try:
                result = function()
            finally:
                graph = stream.end_capture()

        def replay():
            self.synchronize()
            graph.launch(stream)
            stream.synchronize()

        return result, replay


class Torch(Numpy):
    negative_strides = False

    def __init__(self, device):
        self.xp = import_module("torch")
        self.device = device
        self.on_gpu = device == "cuda"

    def array(self, host):
        host = np.array(host)
        return self.xp.from_numpy(host).to(self.device) if host.size else self._empty(host)

    def _empty(self, host):
        return self.xp.empty(
            host.shape, dtype=getattr(self.xp, host.dtype.name), device=self.device
        )

    def host(self, array):
        return array.numpy(force=True)

    def is_array(self, array):
        return type(array) is self.xp.Tensor and array.device.type == self.device

    def gaussian(self, shape, dtype, seed=0):
        generator = self.xp.Generator(self.device).manual_seed(seed)
        dtype = getattr(self.xp, np.dtype(dtype).name)
        return self.xp.randn(shape, dtype=dtype, device=self.device, generator=generator)

    def compressed(self, layout, shape, data, indices, indptr):
        layout = getattr(self.xp, f"sparse_{layout}")
        return self.xp.sparse_compressed_tensor(
            indptr, indices, data, shape, layout=layout, check_invariants=False
        )

    def coo(self, shape, data, row, col):
        places = self.array(np.array([row, col], np.int64))
        return self.xp.sparse_coo_tensor(places, self.array(data), shape, check_invariants=False)

    def parts(self, matrix):
        if matrix.layout == self.xp.sparse_csr:
            return "csr", matrix.values(), matrix.col_indices(), matrix.crow_indices()
        return "csc", matrix.values(), matrix.row_indices(), matrix.ccol_indices()

    def free_memory(self):
        gc.collect()
        self.xp.cuda.empty_cache()

    def new_stream(self):
        return self.xp.cuda.stream(self.xp.cuda.Stream())

    def synchronize(self):
        self.xp.cuda.synchronize()

    def capture(self, function):
        graph = self.xp.cuda.CUDAGraph()
        with self.xp.cuda.graph(graph):
            result = function()
        return result, graph.replay


def why_missing(name):
    """None if the framework can be used here."""
    package = name.partition("-")[0]
    if name in GPU_NAMES and not has_gpu():
        return "no GPU"
    if find_spec(package) is None:
        return f"{package} is not installed"
    if name == "torch-cuda" and not import_module("torch").cuda.is_available():
        return "this PyTorch has no CUDA"
    return None


@cache
def load(name):
    if name.startswith("torch-"):
        framework = Torch(name.removeprefix("torch-"))
    else:
        framework = Cupy() if name == "cupy" else Numpy()
    framework.name = name
    return framework

"""What the core needs from a framework."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

HOST = -1

Results = tuple[Any, Any, Any]


class Compressed(NamedTuple):
    """A CSR or CSC matrix, as its arrays. They have not been checked."""

    format: str
    shape: tuple[int, ...]
    data: Any
    indices: Any
    indptr: Any


def check_compressed(name: str, sparse_format: str, shape: tuple[int, ...]) -> None:
    if sparse_format not in ("csr", "csc"):
        raise TypeError(f"{name} has the sparse format {sparse_format}; convert it to CSR or CSC")
    if len(shape) != 2:
        raise ValueError(f"{name} is sparse with shape {shape}, but it must be one matrix")


class Adapter(ABC):
    """The framework of one operand, for the length of one call.

    ``empty`` and ``scratch`` raise MemoryError when memory is short, and return an object and its
    address. That memory must be usable on ``stream`` at once, and stay so for the work that is
    queued there when the object is dropped.
    """

    device = HOST
    stream = 0

    @abstractmethod
    def __init__(self, array: Any, name: str) -> None: ...

    @abstractmethod
    def export(self, array: Any, name: str) -> object:
        """A NumPy array, or an array interface's dict, that keeps any temporary copy alive."""

    def export_target(self, array: Any, name: str) -> object:
        """The same for an array that will be written, so that it must not be a copy."""
        return self.export(array, name)

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]: ...

    def scratch(self, nbytes: int) -> tuple[Any, int]:
        return self.empty((nbytes,), "uint8")

    def finish(self, results: Results) -> Results:
        """Make what ``empty`` gave fit to be returned."""
        return results

    @staticmethod
    def compressed(matrix: Any, name: str) -> Compressed | None:
        """The parts of a sparse matrix, or None for a dense array."""
        return None

    @staticmethod
    def assemble(model: Any, parts: Compressed) -> Any:
        """A sparse matrix of the same kind as ``model``, from sorted parts without duplicates."""
        return parts


class ScipyStyleAdapter(Adapter):
    """For libraries whose sparse matrices have SciPy's interface."""

    @staticmethod
    def compressed(matrix: Any, name: str) -> Compressed | None:
        if not hasattr(matrix, "tocsr"):
            return None
        check_compressed(name, matrix.format, matrix.shape)
        return Compressed(matrix.format, matrix.shape, matrix.data, matrix.indices, matrix.indptr)

    @staticmethod
    def assemble(model: Any, parts: Compressed) -> Any:
        matrix = type(model)((parts.data, parts.indices, parts.indptr), shape=parts.shape)
        matrix.has_canonical_format = True
        return matrix


def refuse_sparse(array: Any, name: str) -> None:
    if hasattr(array, "todense") or getattr(array, "is_sparse", False):
        raise TypeError(f"{name} is a sparse {type(array).__name__}; convert it to a dense array")

"""What the core needs from a framework."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any, ClassVar, NamedTuple

from numpy.typing import NDArray

HOST = -1
WORKING_TYPES = ("float32", "float64", "complex64", "complex128")  # In the core's order.

Results = tuple[Any, ...]


class SparseParts(NamedTuple):
    """A CSR, CSC or COO matrix, as its arrays. They have not been checked."""

    format: str
    shape: tuple[int, ...]
    data: Any
    minor: Any  # The indices, or for COO the columns.
    major: Any  # The pointers, or for COO the rows.


def check_is_matrix(name: str, shape: tuple[int, ...]) -> None:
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
    working_types: ClassVar[dict[Any, int]] = {}  # The core's codes, by the framework's types.

    @abstractmethod
    def __init__(self, array: Any, name: str) -> None: ...

    def serves(self, array: Any) -> bool:
        """Whether a further operand is known to need no adapter of its own. Only a short cut."""
        return False

    def plain_address(self, array: Any) -> int:
        """That of a packed array that is known to need no export, and to be
        on the device that ``empty_like`` uses; otherwise 0. Only a short cut, for a GPU."""
        return 0

    def empty_like(self, array: Any, shape: tuple[int, ...]) -> tuple[Any, int, int]:
        """For such an array: a new one, its address, and the stream that is current by now."""
        raise NotImplementedError

    @abstractmethod
    def export(self, array: Any, name: str) -> object:
        """A NumPy array, or an array interface's dict, that keeps any temporary copy alive."""

    def export_indices(self, array: Any, name: str) -> object:
        """The same for integers that must stay integers."""
        return self.export(array, name)

    def export_target(self, array: Any, name: str) -> object:
        """The same for an array that will be written, so that it must not be a copy."""
        return self.export(array, name)

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]: ...

    def scratch(self, nbytes: int) -> tuple[Any, int]:
        return self.empty((nbytes,), "uint8")

    def empty_cache(self) -> None:
        """Give the driver the memory that the pool holds but has not lent, if it can."""
        return

    def has_int64(self) -> bool:
        return True

    def finish(self, results: Results) -> Results:
        """Make what ``empty`` gave fit to be returned."""
        return results

    @abstractmethod
    def from_numpy(self, host: NDArray[Any]) -> Any:
        """An array of this framework, on this device."""

    @abstractmethod
    def to_numpy(self, array: Any) -> NDArray[Any]:
        """Of an array of the kind that ``empty`` gives. It may share its memory."""

    @staticmethod
    def sparse_parts(matrix: Any, name: str) -> SparseParts | None:
        """None for a dense array."""
        return None

    @classmethod
    def assemble(cls, model: Any, parts: SparseParts) -> Any:
        """A matrix of the same library as ``model``, from sorted CSR or CSC without duplicates."""
        raise NotImplementedError


class ScipyStyleAdapter(Adapter):
    """For libraries whose sparse matrices have SciPy's interface."""

    @staticmethod
    def sparse_parts(matrix: Any, name: str) -> SparseParts | None:
        if not hasattr(matrix, "tocoo"):
            return None
        check_is_matrix(name, matrix.shape)
        if matrix.format in ("csr", "csc"):
            return SparseParts(
                matrix.format, matrix.shape, matrix.data, matrix.indices, matrix.indptr
            )
        matrix = matrix if matrix.format == "coo" else matrix.tocoo()
        return SparseParts("coo", matrix.shape, matrix.data, matrix.col, matrix.row)

    @staticmethod
    def construct(kind: Any, parts: SparseParts) -> Any:
        return kind((parts.data, parts.minor, parts.major), shape=parts.shape)

    @classmethod
    def assemble(cls, model: Any, parts: SparseParts) -> Any:
        kind = type(model)
        if model.format != parts.format:
            library = next(c for c in kind.__mro__ if c.__name__ in ("sparray", "spmatrix"))
            package = import_module(library.__module__.rpartition(".")[0])
            kind = getattr(package, f"{parts.format}_{library.__name__.removeprefix('sp')}")
        matrix = cls.construct(kind, parts)
        matrix.has_canonical_format = True
        return matrix


def refuse_sparse(array: Any, name: str) -> None:
    if hasattr(array, "tocoo") or hasattr(array, "todense") or getattr(array, "is_sparse", False):
        raise TypeError(f"{name} is a sparse {type(array).__name__}; convert it to a dense array")

"""The operators of sparse arrays."""

from typing import Any

import numpy as np

from .. import _core
from .._adapters.base import WORKING_TYPES
from .._call import Call
from .._matmul import matmul
from .stored import WHOLE, Stored, as_scalar, map_values, sparse_form, type_names


class Arithmetic(Stored):
    # So that NumPy's and CuPy's operators hand over to ours.
    __array_ufunc__ = None
    __array_priority__ = 1000

    def _scaled(self, other: Any, *, divide: bool) -> Any:
        scalar = as_scalar(other)
        if scalar is None:
            return NotImplemented
        strong = isinstance(scalar, np.generic)
        number = scalar if strong or isinstance(scalar, complex) else float(scalar)
        dtype = np.result_type(type_names(self._data)[1], number).name
        if dtype not in WORKING_TYPES:
            return NotImplemented
        return self._with_data(map_values(self._data, dtype, factor=complex(number), divide=divide))

    def __mul__(self, other: Any) -> Any:
        return self._scaled(other, divide=False)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Any:
        return self._scaled(other, divide=True)

    def __neg__(self) -> Any:
        return self._scaled(-1, divide=False)

    def __matmul__(self, other: Any) -> Any:
        return matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return matmul(other, self)

    def _plus(self, other: Any, *, subtract: bool) -> Any:
        if (scalar := as_scalar(other)) is not None:
            if scalar != 0:
                raise NotImplementedError("adding a number would fill the array; use toarray()")
            return self._scaled(1, divide=False)
        if sparse_form(other, "b") is None:
            dense = self._run(_core.render, WHOLE)[0]
            return dense - other if subtract else dense + other

        form = "csc" if self.format == "csc" else "csr"
        left, right = (self.classes[form](operand) for operand in (self, other))
        if left.shape != right.shape:
            raise ValueError(
                f"a has shape {left.shape} and b has {right.shape}; they must be equal"
            )
        call = Call(left._data, "a")
        operands = left._operand(call.adapter), right._operand(call.join(right._data, "b"))
        total = left._like(
            call.adapter.finish(_core.add(call.context(), *operands, subtract)), left.shape
        )
        total._wide |= right._wide
        return total

    def __add__(self, other: Any) -> Any:
        return self._plus(other, subtract=False)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        return self._plus(other, subtract=True)

    def __rsub__(self, other: Any) -> Any:
        return (-self)._plus(other, subtract=False)

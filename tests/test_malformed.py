"""Generated input that is wrong in some way gets a clear error, and any other a right result."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import pygpulinalg as pgl
from pygpulinalg import _core

CLEAR_ERRORS = (TypeError, ValueError, OverflowError, MemoryError)

edges = st.sampled_from([2**31 - 1, 2**31, 2**32, 2**62, 2**63 - 1, 2**63, 2**64, 10**30])
integers = st.integers(-3, 9) | edges | edges.map(lambda number: -number)
junk = st.sampled_from([None, "", "x", b"<f8", 1.5, float("nan"), 1j, True, (), [[]], {}, object()])
sizes = st.lists(integers | junk, max_size=4).map(tuple)

FIELDS = {
    "shape": sizes | junk,
    "strides": sizes | junk,
    "typestr": st.text("<>|=fciubVO0123468", max_size=5) | st.text(max_size=3) | junk,
    "data": st.tuples(integers | junk, junk) | sizes | junk,
    "mask": junk,
    "conj": junk,
}


@settings(max_examples=1000)
@given(
    changes=st.fixed_dictionaries({}, optional=FIELDS),
    missing=st.sets(st.sampled_from(list(FIELDS)), max_size=1),
)
def test_the_parser_of_array_interfaces(changes, missing):
    """It reads no element, so any address is safe here."""
    interface = np.eye(2).__array_interface__ | changes
    interface = {key: value for key, value in interface.items() if key not in missing}
    try:
        address, _, _ = _core.describe(interface, "operand")
    except CLEAR_ERRORS as error:
        message = str(error)
        assert "operand" in message
    else:
        assert address == interface["data"][0]
        assert all(side >= 0 for side in interface["shape"])


@st.composite
def index_arrays(draw):
    dtype = np.dtype(draw(st.sampled_from(["i4", "i4", "i8", "i8", "u1", "i2", "f8", "?"])))
    extreme = st.sampled_from([2**31 - 1, -(2**31), 2**32 + 1, 2**63 - 1, -(2**63)])
    numbers = draw(st.lists(st.integers(-1, 4) | st.integers(0, 3) | extreme, max_size=5))
    array = np.array(sorted(numbers) if draw(st.booleans()) else numbers, np.int64).astype(dtype)
    return array[None] if draw(st.integers(0, 19)) == 0 else array


@settings(max_examples=400)
@given(
    form=st.sampled_from(["csr", "csc", "coo"]),
    first=index_arrays(),
    second=index_arrays(),
    extra=st.sampled_from([0, 0, 0, 0, 1]),
    shape=st.tuples(st.integers(-1, 5), st.integers(0, 5))
    | st.sampled_from([(2**31, 1), (3,), "ab"]),
    base=st.sampled_from([0, 0, 0, 1, 2]),
)
def test_the_sparse_constructors(fw, form, first, second, extra, shape, base):
    values = np.arange(1.0, first.shape[-1] + extra + 1)
    data, *places = map(fw.array, (values, first, second))
    try:
        arg = (data, places) if form == "coo" else (data, *places)
        array = getattr(pgl, f"{form}_array")(arg, shape, index_base=base)
    except CLEAR_ERRORS as error:
        message = str(error)
        assert len(message.split()) > 3
        return
    places = [index.astype(np.int64) - base for index in (first, second)]
    host = getattr(scipy.sparse, f"{form}_array")(
        (values, places) if form == "coo" else (values, *places), shape
    )
    np.testing.assert_array_equal(fw.host(array.toarray()), host.toarray())


@pytest.mark.parametrize(
    "function", [pgl.svd, pgl.svds, pgl.polar, pgl.pinv, pgl.gram, pgl.matrix_norm, pgl.csr_array]
)
@given(value=junk.filter(lambda value: value != [[]]))
def test_things_that_are_no_matrices(function, value):
    with pytest.raises((TypeError, ValueError)):
        function(value)

"""Hypothesis strategies."""

import numpy as np
from hypothesis import strategies as st

from .dense import DTYPES
from .sparse import random_sparse, scrambled, with_index_type


@st.composite
def operands(draw, m, n):
    density = draw(st.sampled_from([0, 0.02, 0.2, 1]))
    matrix = random_sparse(m, n, density, draw(st.sampled_from(DTYPES)), draw(st.integers(0, 99)))
    matrix = matrix.asformat(draw(st.sampled_from(["csr", "csc"])))
    matrix = scrambled(matrix) if draw(st.booleans()) else matrix
    return with_index_type(matrix, draw(st.sampled_from([np.int32, np.int64])))

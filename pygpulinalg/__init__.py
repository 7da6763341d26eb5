"""SVD and sparse products for the GPU arrays that you already have."""

from pkgutil import extend_path

# In a checkout, this folder hides an installed copy, which is where the compiled parts then are.
__path__ = extend_path(__path__, __name__)

from ._config import __version__, show_config
from ._device_array import DeviceArray
from ._factors import PolarResult, TruncatedSVDResult, polar, svd_truncated
from ._matmul import addmm, gram, matmul
from ._settings import workspace_limit
from ._sparse.arrays import coo_array, csc_array, csr_array
from ._standard import matrix_norm, matrix_rank, pinv
from ._svd import SVDResult, svd, svdvals
from ._svds import PartialSVDResult, svds

__all__ = [
    "DeviceArray",
    "PartialSVDResult",
    "PolarResult",
    "SVDResult",
    "TruncatedSVDResult",
    "__version__",
    "addmm",
    "coo_array",
    "csc_array",
    "csr_array",
    "gram",
    "matmul",
    "matrix_norm",
    "matrix_rank",
    "pinv",
    "polar",
    "show_config",
    "svd",
    "svd_truncated",
    "svds",
    "svdvals",
    "workspace_limit",
]

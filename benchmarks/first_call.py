"""Times the first call in a new process, which loads libraries and kernels and makes handles."""

import subprocess
import sys

from . import arrays, report

_SCRIPT = """
import time
import {module} as xp, {sparse} as sparse
import pygpulinalg as pgl

def finish():
    float(xp.ones(1).sum())

small, large = (xp.random.default_rng(0).standard_normal((n, n)) for n in (8, 300))
a = sparse.csr_matrix(large * (large > 2))
finish()
start = time.perf_counter()
{call}
finish()
print(1e3 * (time.perf_counter() - start))
"""

# Ours, and the library's own.
CALLS = {
    "svd, 8 × 8": ("pgl.svd(small)", "xp.linalg.svd(small)"),
    "svd, 300 × 300": ("pgl.svd(large)", "xp.linalg.svd(large)"),
    "sparse @ dense": ("pgl.matmul(a, large)", "a @ large"),
    "sparse @ sparse": ("pgl.matmul(a, a)", "a @ a"),
}


def _milliseconds(call: str) -> float:
    script = _SCRIPT.format(module=arrays.xp.__name__, sparse=arrays.sparse.__name__, call=call)
    return float(subprocess.check_output([sys.executable, "-c", script]))


def main() -> None:
    cells = [
        [name, *(report.figure(min(map(_milliseconds, [call] * 3))) for call in calls)]
        for name, calls in CALLS.items()
    ]
    print(report.markdown("The first call", ["Case", "ours", arrays.NAME], cells))


if __name__ == "__main__":
    main()

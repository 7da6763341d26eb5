"""The tour notebook runs, on the GPU if there is one, and what it says holds."""

import json
import subprocess
import sys

import pytest

pytest.importorskip("matplotlib")
pytest.importorskip("torch")

CLAIMS = """
assert worst <= 1e-4 and explained[3] > 2 * explained[4]
assert 0.09 < error <= 0.1 and share < 0.1
assert degrees[-1] < degrees[0] / 10
assert nearest.nnz == 6 * documents and same_topic > 0.99
"""


def test_the_tour(pytestconfig):
    cells = json.loads((pytestconfig.rootpath / "docs" / "tour.ipynb").read_text())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    script = "\n".join(["import matplotlib; matplotlib.use('agg')", *code, CLAIMS])
    subprocess.run([sys.executable, "-c", script], check=True, cwd=pytestconfig.rootpath)

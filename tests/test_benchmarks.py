"""The benchmark command runs, judges and writes its page. Nothing here depends on a time."""

import subprocess
import sys

import pytest
import scipy.io

from .support.sparse import gradient

pytest.importorskip("torch")


def test_a_filtered_run_replaces_only_the_measured_part_of_a_page(tmp_path, pytestconfig):
    scipy.io.mmwrite(tmp_path / "grid.mtx", gradient(6))
    page = tmp_path / "page.md"
    page.write_text("Head\n<!-- measured: start -->\nstale\n<!-- measured: end -->\nTail\n")
    arguments = [
        tmp_path / "grid.mtx",
        "-k",
        "grid|: 64 × 64|^svds: 1000 ×|, 32 × 32 f32",
        "--output",
        page,
    ]
    subprocess.run(
        [sys.executable, "-m", "benchmarks", *arguments], check=True, cwd=pytestconfig.rootpath
    )
    lines = page.read_text().splitlines()
    assert (lines[0], lines[-1]) == ("Head", "Tail")
    assert "stale" not in lines
    cases = [line.split(" | ")[0] for line in lines if "×**" in line]
    assert cases == [
        "| 64 × 64 f64",
        "| 1000 × 1000 f32, k = 6",
        "| 32 × 32 f32",
        *["| grid @ vector", "| grid @ 32 columns"] * 2,
        "| grid",
    ]


def test_only_right_results_count():
    from benchmarks.report import speed_up
    from benchmarks.timing import OURS, Measurement

    row = {
        OURS[1]: Measurement(2.0, 0.1),
        OURS[0]: Measurement(4.0, 0.1),
        "gesvda": Measurement(1.0, 1.5),
        "gesvdp": Measurement(failure="fails"),
        "CuPy": Measurement(12.0, 0.9),
    }
    assert speed_up(row) == 3
    assert speed_up(row | {OURS[0]: Measurement(4.0, float("nan"))}) is None

"""From measurements to the tables in the manual."""

import math
import sys
from pathlib import Path

import torch

from . import arrays
from .svds import LOWRANK
from .timing import OURS, Measurement

MANUAL = Path(__file__).parent.parent / "docs" / "benchmarks.md"
START, END = "<!-- measured: start -->", "<!-- measured: end -->"

Row = dict[str, Measurement]

_COLUMNS = (*OURS, arrays.NAME, "PyTorch", "gesvda", "gesvdp", "alg2", "alg3", *LOWRANK, "Dask")


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _time_cell(measurement: Measurement | None) -> str:
    if measurement is None:
        return "–"
    if measurement.milliseconds is None:
        return "fails"
    time = figure(measurement.milliseconds)
    return time if measurement.right else f"({time})"


def _megabytes(measurement: Measurement | None) -> str:
    known = measurement is not None and measurement.right and measurement.peak_bytes is not None
    return figure(measurement.peak_bytes / 1e6) if known else "–"


def fastest_right_peer(row: Row) -> str | None:
    peers = [name for name, result in row.items() if name not in OURS and result.right]
    return min(peers, key=lambda name: row[name].milliseconds, default=None)


def speed_up(row: Row) -> float | None:
    """Of the slower of our two interfaces. None unless both are right, and a peer is too."""
    ours = [row[name] for name in OURS if name in row]
    peer = fastest_right_peer(row)
    if peer is None or not all(result.right for result in ours):
        return None
    return row[peer].milliseconds / max(result.milliseconds for result in ours)


def _ratio_cell(row: Row) -> str:
    ratio = speed_up(row)
    return "–" if ratio is None else f"**{figure(ratio)}×**"


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def markdown(title: str, heads: list[str], cells: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(heads) - 1)]
    return "\n".join([f"### {title}", "", *map(_line, (heads, rule, *cells))])


def _columns_of(rows: dict[str, Row]) -> list[str]:
    return [name for name in _COLUMNS if any(name in row for row in rows.values())]


def table(title: str, rows: dict[str, Row], *, with_memory: bool = True) -> str:
    columns = _columns_of(rows)
    heads = ["Case", *columns, "Speed-up", *(["Our MB", "Peer's MB"] if with_memory else [])]
    cells = []
    for case, row in rows.items():
        line = [
            case,
            *(_time_cell(row.get(name)) for name in columns),
            _ratio_cell(row),
            _megabytes(row.get(OURS[1]) or row.get(OURS[0])),
            _megabytes(row.get(fastest_right_peer(row) or "")),
        ]
        cells.append(line[: len(heads)])
    return markdown(title, heads, cells)


def summary_table(title: str, rows: dict[str, Row]) -> str:
    """For cases named "function, input": a column for each function, with our time and speed-up."""
    inputs: dict[str, dict[str, str]] = {}
    for case, row in rows.items():
        function, _, name = case.partition(", ")
        slower = max((row[n] for n in OURS if n in row), key=lambda m: m.milliseconds or math.inf)
        inputs.setdefault(name, {})[function] = f"{_time_cell(slower)}, {_ratio_cell(row)}"
    functions = list(dict.fromkeys(function for cells in inputs.values() for function in cells))
    cells = [[name, *(found.get(f, "–") for f in functions)] for name, found in inputs.items()]
    return markdown(title, ["Case", *functions], cells)


def ranking(title: str, rows: dict[str, Row]) -> str:
    cells = []
    for case, row in sorted(rows.items(), key=lambda item: speed_up(item[1]) or 0):
        peer = fastest_right_peer(row)
        ours = [_time_cell(row.get(name)) for name in OURS]
        cells.append([case, *ours, peer or "–", _time_cell(row.get(peer or "")), _ratio_cell(row)])
    return markdown(title, ["Case", *OURS, "Peer", "Its time", "Speed-up"], cells)


def memory_table(title: str, rows: dict[str, Row]) -> str:
    columns = _columns_of(rows)
    cells = [[case, *(_megabytes(row.get(name)) for name in columns)] for case, row in rows.items()]
    return markdown(f"{title}: peak MB", ["Case", *columns], cells)


def setting() -> str:
    place, names = "the host", {"numpy": "NumPy", "scipy": "SciPy", "torch": "PyTorch"}
    if torch.cuda.is_available():
        place = f"an {torch.cuda.get_device_name()} with CUDA {torch.version.cuda}"
        names = {"cupy": "CuPy", "torch": "PyTorch", "jax": "JAX"}
    versions = [
        f"{name} {sys.modules[key].__version__}"
        for key, name in names.items()
        if key in sys.modules
    ]
    return f"Measured on {place}; {', '.join(versions)}."


def write(path: Path, text: str) -> None:
    """Replaces what stands between the markers. A file that has none gets them at its end."""
    old = path.read_text() if path.exists() else ""
    head, _, rest = old.partition(START)
    path.write_text(f"{head}{START}\n{text}\n{END}{rest.partition(END)[2] or chr(10)}")

"""Times pygpulinalg beside its peers, in one run, and checks every result before it counts."""

import argparse
import os
import re
import warnings
from pathlib import Path

from . import cases, drawn, inputs, report
from .timing import OURS, measure


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help=".mtx or .mtx.gz files to add as cases")
    parser.add_argument("-k", "--filter", help="a regular expression for 'table: case'")
    parser.add_argument(
        "--draw", type=int, metavar="N", help="N random cases, in the tables' place"
    )
    parser.add_argument("--seed", type=int, default=0, help="for --draw")
    parser.add_argument("--peers", help="a regular expression for the peers to time")
    parser.add_argument(
        "--output", type=Path, help="the page to write; for a full run on a GPU, docs/benchmarks.md"
    )
    return parser.parse_args()


def main() -> int:
    options = _arguments()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    warnings.filterwarnings("ignore", "Sparse ")
    tables: dict[str, dict[str, report.Row]] = {}
    all_right = True
    chosen = (
        drawn.drawn_cases(options.draw, options.seed)
        if options.draw
        else cases.all_cases(options.files)
    )
    for case in chosen:
        if not re.search(options.filter or "", f"{case.table}: {case.name}"):
            continue
        entered = [
            c
            for c in case.contenders_for(case.make_input())
            if c.name in OURS or re.search(options.peers or "", c.name)
        ]
        row = {contender.name: measure(contender) for contender in entered}
        if not row:
            continue
        tables.setdefault(case.table, {})[case.name] = row
        all_right &= all(result.right for name, result in row.items() if name in OURS)
        for name, result in row.items():
            outcome = result.failure or f"{result.milliseconds:.4g} ms, error {result.error:.2g}"
            print(f"{case.name}: {name}: {outcome}", flush=True)
    if not tables:
        raise SystemExit(f"no case matches {options.filter!r}")

    parts = []
    for title in filter(tables.__contains__, cases.TABLES):
        if title == cases.DERIVED:
            parts.append(report.summary_table(title, tables[title]))
            continue
        if title == cases.DRAWN:
            parts.append(report.ranking(title, tables[title]))
            continue
        all_memory = title == cases.SPARSE_PRODUCT
        parts.append(report.table(title, tables[title], with_memory=not all_memory))
        if all_memory:
            parts.append(report.memory_table(title, tables[title]))
    text = "\n\n".join([report.setting(), *parts])
    print(f"\n{text}")
    complete = inputs.DEVICE == "cuda" and not (options.filter or options.peers or options.draw)
    if output := options.output or (report.MANUAL if complete else None):
        report.write(output, text)
    return 0 if all_right else 1


if __name__ == "__main__":
    raise SystemExit(main())

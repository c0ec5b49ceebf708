#!/usr/bin/env python3
"""Measures what gtrace costs on a GPU, beside the other tools, and prints a Markdown table."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import json
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "gpu"))

import machine
import table
from measure import Samples, for_each, measure
from plan import CONFIGURATIONS, ROWS, Configuration, Row, applies
from workers import HERE, Tools, Worker, find_cupti


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    rows, columns = [row.name for row in ROWS], [column.name for column in CONFIGURATIONS]
    add("--rows", nargs="+", choices=rows, default=rows, metavar="ROW", help=" ".join(rows))
    add("--columns", nargs="+", choices=columns, default=columns, help="default: all")
    add("--rounds", type=int, default=11, metavar="N", help="default: 11; slow rows take fewer")
    add("--copies", type=int, default=3, metavar="N", help="PyTorch workers, plain and traced")
    add("--stretch", type=float, default=1, metavar="X", help="make each round X times as long")
    add("--timeout", type=float, default=45, metavar="S", help="for a worker's answer")
    add("--gtrace", default="gtrace", metavar="PATH", help="default: the one on PATH")
    add("--json", type=Path, metavar="FILE", help="also write every sample here")
    add("--prebuilt", type=Path, metavar="DIR", help="take the compiled programs from here")
    add("--build", type=Path, metavar="DIR", help="only compile the programs, to here")
    add("--arch", help="for nvcc (default: the GPU's, or sm_90 without one)")
    options = parser.parse_args()
    if options.rounds < 1 or options.copies < 1 or options.stretch <= 0:
        parser.error("--rounds, --copies and --stretch must be positive")
    return options


def build_programs(names: list[str], folder: Path, architecture: str | None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    architecture = architecture or (machine.gpu() or ["sm_90"])[0]
    for name in names:
        machine.build_cuda(HERE / f"{name}.cu", folder, architecture)


def select(options: argparse.Namespace) -> tuple[list[Row], list[Configuration]]:
    """What was asked for and is possible here, with the baselines that it needs."""
    rows = [row for row in ROWS if row.name in options.rows]
    if not machine.has_module("torch") and any(row.worker == "torch" for row in rows):
        print("bench.py: no torch, so its rows are left out", file=sys.stderr)
        rows = [row for row in rows if row.worker != "torch"]
    names = {*options.columns, *(row.baseline for row in rows if row.against != "traced")}
    sanitizer, cupti = machine.tool("compute-sanitizer"), find_cupti()
    for name, found in (("sanitizer", sanitizer), ("cupti", cupti), ("floor", cupti)):
        if name in names and not found:
            print(f"bench.py: the {name} column's tool is missing", file=sys.stderr)
            names.remove(name)
    columns = [c for c in CONFIGURATIONS if c.name in names and any(applies(r, c) for r in rows)]
    return rows, columns


def measure_rows(
    rows: list[Row], workers: list[Worker], options: argparse.Namespace
) -> dict[str, Samples]:
    """Progress goes to stderr with its figures, so a run that is cut short still tells them."""
    samples = {}
    # Idle rows pass the time while torch is imported. The large model is the last to take memory.
    for row in sorted(rows, key=lambda row: (not row.together, row.name == "large")):
        start = time.monotonic()
        if not row.together:
            for_each(workers, lambda worker: worker.ask("ready", 0))
        due = [w for w in workers if w.kind == row.worker and applies(row, w.configuration)]
        samples[row.name] = measure(row, due, options.rounds, options.stretch)
        figures = table.figures_of(row, samples[row.name])
        summary = ", ".join(f"{name} {figure}" for name, figure in figures.items())
        print(f"{row.name} ({time.monotonic() - start:.1f} s): {summary}", file=sys.stderr)
    # A gtrace that traced nothing would look free.
    for_each([w for w in workers if w.configuration.traced], Worker.trace_so_far)
    return samples


def report(
    rows: list[Row],
    columns: list[Configuration],
    samples: dict[str, Samples],
    workers: list[Worker],
    json_path: Path | None,
) -> None:
    figures = {row.name: table.figures_of(row, samples[row.name]) for row in rows}
    remarks = {worker.folder.name: worker.remarks() for worker in workers}
    gpu = (machine.gpu() or ["", ""])[1]
    print(f"{gpu}\n\n{table.markdown(rows, columns, figures)}\n")
    for name, lines in remarks.items():
        print(*(f"    {name}: {line}\n" for line in lines), sep="", end="")
    if json_path:
        document = {"gpu": gpu, "figures": figures, "samples": samples, "remarks": remarks}
        json_path.write_text(json.dumps(document, default=dataclasses.asdict, indent=1) + "\n")


def run(options: argparse.Namespace, workspace: Path) -> int:
    rows, columns = select(options)
    gtrace, library = machine.find_gtrace(options.gtrace)
    if not options.prebuilt:
        needed = ["worker"] if any(row.worker == "cuda" for row in rows) else []
        needed += [column.name for column in columns if column.name == "floor"]
        build_programs(needed, workspace, options.arch)
    tools = Tools(
        gtrace, library, (options.prebuilt or workspace).resolve(), workspace, options.timeout
    )
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(contextlib.closing(Worker(kind, column, tools, copy)))
            for kind in ("torch", "cuda")
            for copy in range(options.copies if kind == "torch" else 1)
            for column in columns
            if (column.copied or not copy)
            and any(row.worker == kind and applies(row, column) for row in rows)
        ]
        report(rows, columns, measure_rows(rows, workers, options), workers, options.json)
        return int(any(worker.error for worker in workers))


def main() -> int:
    options = parse_options()
    machine.forbid_core_files()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if options.build:
            build_programs(["worker", "floor"], options.build, options.arch)
            return 0
        if not machine.gpu():
            print("bench.py: skipped: no GPU", file=sys.stderr)
            return int(machine.SKIPPED)
        with tempfile.TemporaryDirectory(prefix="gtrace-bench-") as workspace:
            return run(options, Path(workspace))
    except (machine.SetupError, OSError) as error:
        print(f"bench.py: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())

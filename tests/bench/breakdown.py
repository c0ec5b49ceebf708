#!/usr/bin/env python3
"""Shows where tracing adds time to the launch-bound step, in points of the untraced step."""

from __future__ import annotations

import argparse
import functools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "gpu"))
sys.path.append(str(Path(__file__).resolve().parent.parent / "gpu/programs"))

import machine
import sampling

LEAST_POINTS = 0.1
STEP = "step"

Profile = dict[str, float]


def work(sampler: Path) -> None:
    """Answers each line of its input, which is a number of seconds, with a profile."""
    import models
    import torch

    step = models.small()

    def run(seconds: float) -> int:
        steps, end = 0, time.monotonic() + seconds
        while time.monotonic() < end:
            step()
            steps += 1
        torch.cuda.synchronize()
        return steps

    run(1)
    for line in sys.stdin:
        seconds, places = sampling.sample(sampler, functools.partial(run, float(line)))
        print(json.dumps({STEP: seconds, **places}), flush=True)


def ask(worker: subprocess.Popen[str], seconds: float) -> Profile:
    assert worker.stdin and worker.stdout
    print(seconds, file=worker.stdin, flush=True)
    answer = worker.stdout.readline()
    if not answer:
        raise machine.SetupError(f"a worker ended with status {worker.wait()}")
    return dict(json.loads(answer))


def table(plain: list[Profile], traced: list[Profile]) -> list[str]:
    def mean(profiles: list[Profile], place: str) -> float:
        return statistics.fmean(each.get(place, 0) for each in profiles)

    places = {place for each in plain + traced for place in each}
    added = {p: 100 * (mean(traced, p) - mean(plain, p)) / mean(plain, STEP) for p in places}
    rows = sorted(added.items(), key=lambda row: (row[0] != STEP, ":" in row[0], -row[1]))
    return [f"{points:+6.1f}  {place}" for place, points in rows if abs(points) >= LEAST_POINTS]


def compare(options: argparse.Namespace, folder: Path) -> None:
    source, sampler = Path(__file__).with_name("sampler.c"), folder / "sampler.so"
    flags = "-O2 -shared -fPIC -D_GNU_SOURCE".split()
    subprocess.run(["cc", *flags, "-o", sampler, source], check=True)
    library = machine.find_gtrace(options.gtrace)[1]
    workers = [
        subprocess.Popen(
            [sys.executable, Path(__file__).resolve(), "--worker", sampler],
            cwd=folder,
            env={**machine.plain_environment(), "OMP_NUM_THREADS": "1", **settings},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for _ in range(options.copies)
        for settings in ({}, {"CUDA_INJECTION64_PATH": str(library)})
    ]
    try:
        for worker in workers:
            ask(worker, 0.1)
        profiles = [ask(worker, 0.3) for _ in range(options.rounds) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    print(*table(profiles[::2], profiles[1::2]), sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--gtrace", default="gtrace", metavar="PATH", help="default: the one on PATH")
    add("--rounds", type=int, default=7, metavar="N", help="default: 7")
    add("--copies", type=int, default=3, metavar="N", help="workers of each kind (default: 3)")
    add("--worker", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rounds < 1 or options.copies < 1:
        parser.error("--rounds and --copies must be positive")
    if options.worker:
        work(options.worker)
        return 0
    if not machine.gpu():
        print("breakdown.py: skipped: no GPU", file=sys.stderr)
        return int(machine.SKIPPED)
    try:
        with tempfile.TemporaryDirectory(prefix="gtrace-breakdown-") as folder:
            compare(options, Path(folder))
    except (machine.SetupError, OSError, subprocess.CalledProcessError) as error:
        print(f"breakdown.py: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())

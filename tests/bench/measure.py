"""Measures one row: every worker warms up, and then each has the GPU in turn, round after round."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from plan import Row
from workers import FLUSH_SECONDS, Worker, WorkerError

Samples = dict[str, list[list[float]]]  # by configuration and round, one a worker

LARGE_WORKERS_AT_ONCE = 4  # each needs about 12 GiB of the GPU


def for_each(workers: list[Worker], action: Callable[[Worker], object], at_once: int = 0) -> None:
    """A worker that fails keeps its error, and the others go on."""

    def attempt(worker: Worker) -> None:
        with contextlib.suppress(WorkerError):
            action(worker)

    with ThreadPoolExecutor(at_once or len(workers) or 1) as pool:
        list(pool.map(attempt, [worker for worker in workers if not worker.error]))


def trace_bytes_a_launch(row: Row, workers: list[Worker]) -> Samples:
    """The trace's growth over a stretch of training, once its names and stacks are in it."""
    before: dict[Worker, tuple[int, int]] = {}
    samples: Samples = {}

    def record_growth(worker: Worker) -> None:
        size, launches = (now - then for now, then in zip(worker.trace_so_far(), before[worker]))
        if launches == 0:
            raise worker.fail("its trace stopped growing")
        samples[worker.configuration.name] = [[size / launches]]

    for_each(workers, lambda worker: worker.ask("small", 0))
    time.sleep(FLUSH_SECONDS)
    for_each(workers, lambda worker: before.update({worker: worker.trace_so_far()}))
    for_each(workers, lambda worker: worker.ask("small", row.seconds), at_once=1)
    time.sleep(FLUSH_SECONDS)
    for_each(workers, record_growth)
    return samples


def measure(row: Row, workers: list[Worker], rounds: int, stretch: float) -> Samples:
    if row.name == "trace":
        return trace_bytes_a_launch(row, workers)
    samples: Samples = {}
    this_round: dict[str, list[float]] = {}

    def take_turn(worker: Worker) -> None:
        if row.name == "startup":
            value = worker.time_startup()
        else:
            value = worker.ask(row.name, row.seconds * stretch)
        this_round.setdefault(worker.configuration.name, []).append(value)

    if row.name != "startup":
        at_once = LARGE_WORKERS_AT_ONCE if row.name == "large" else 0
        for_each(workers, lambda worker: worker.ask(row.name, 0.01), at_once)
    for number in range(min(rounds, row.max_rounds or rounds)):
        due = [w for w in workers if number < (w.configuration.max_rounds or rounds)]
        # Alternate directions, so that no column always follows the same neighbour.
        for_each(due[::-1] if number % 2 else due, take_turn, at_once=0 if row.together else 1)
        for name, values in this_round.items():
            samples.setdefault(name, []).append(values)
        this_round.clear()
    return samples

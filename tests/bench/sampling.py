"""Where this process's main and autograd threads spend a step's time, by library and function."""

from __future__ import annotations

import bisect
import collections
import ctypes
import functools
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

PERIOD_NS = 199_000  # in step with no timer


def sampled_threads() -> list[int]:
    tasks = Path("/proc/self/task").iterdir()
    autograd = [task for task in tasks if "autograd" in (task / "comm").read_text()]
    return [os.getpid(), *(int(task.name) for task in autograd)]


def mappings() -> list[tuple[int, int, str]]:
    """Each mapping's start, its file's lowest address, and its name."""
    found = []
    lowest: dict[str, int] = {}
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, *rest = line.split(maxsplit=5)
        start, name = int(span.split("-")[0], 16), rest[4] if len(rest) > 4 else "[anonymous]"
        found.append((start, lowest.setdefault(name, start), name))
    return found


@functools.cache
def functions_of(path: str) -> list[tuple[int, str]]:
    listing = subprocess.run(["nm", "--defined-only", path], capture_output=True, text=True).stdout
    rows = (line.split() for line in listing.splitlines())
    return sorted((int(row[0], 16), row[2]) for row in rows if row[1] in "tT")


def places_of(addresses: list[int], detailed: str) -> collections.Counter[str]:
    """The library whose name starts with `detailed` is also counted by function."""
    ranges = mappings()
    places: collections.Counter[str] = collections.Counter()
    for address, count in collections.Counter(addresses).items():
        _, base, path = ranges[bisect.bisect(ranges, (address + 1,)) - 1]
        library = Path(path).name.split(".so")[0]
        places[library] += count
        functions = functions_of(path) if library.startswith(detailed) else []
        index = bisect.bisect(functions, (address - base + 1,))
        if index:
            places[f"{library}: {functions[index - 1][1]}"] += count
    return places


def sample(
    sampler: Path, run: Callable[[], int], detailed: str = "libgtrace"
) -> tuple[float, dict[str, float]]:
    """`run` gives how many steps it took. Gives the seconds a step, in all and by place."""
    library = ctypes.CDLL(str(sampler))
    library.sampler_stop.restype = ctypes.c_size_t
    for thread in sampled_threads():
        if library.sampler_start(thread, ctypes.c_long(PERIOD_NS)):
            raise OSError(f"thread {thread} cannot be sampled")
    start = time.perf_counter()
    steps = run()
    seconds = time.perf_counter() - start
    addresses = (ctypes.c_uint64 * library.sampler_stop()).in_dll(library, "sampler_addresses")
    places = places_of(list(addresses), detailed)
    return seconds / steps, {name: n * PERIOD_NS / 1e9 / steps for name, n in places.items()}

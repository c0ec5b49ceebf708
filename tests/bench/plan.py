"""The table's rows and columns."""

from __future__ import annotations

from dataclasses import dataclass, field

SCALES = {"s": 1.0, "ms": 1e3, "µs": 1e6, "%": 100.0, "MiB": 2.0**-20, "bytes": 1.0}


@dataclass(frozen=True)
class Configuration:
    name: str
    title: str
    settings: dict[str, str] = field(default_factory=dict)
    traced: bool = False
    workers: tuple[str, ...] = ("cuda", "torch")
    max_rounds: int | None = None  # for those whose rounds are slow
    copied: bool = False  # has several PyTorch workers, since processes differ by up to 10%


@dataclass(frozen=True)
class Row:
    name: str  # also the workload that the worker is asked for
    title: str
    worker: str
    unit: str
    against: str  # "ratio" or "added" compares with the baseline; "traced" rows have none
    seconds: float = 0  # of one round
    target: float | None = None  # the most that default settings may cost, as the cell shows it
    baseline: str = "plain"
    max_rounds: int | None = None
    together: bool = False  # needs neither the GPU nor a quiet host
    without: tuple[str, ...] = ()


# One process at a time can hold the counters, so each worker is done with them after one launch.
COUNTERS = {"GTRACE_PROFILE": "counters", "GTRACE_COUNTERS_LIMIT": "1"}

CONFIGURATIONS = [
    Configuration("plain", "plain", copied=True),
    Configuration("floor", "floor", copied=True),
    Configuration("default", "gtrace", traced=True, copied=True),
    Configuration("timing", "`timing`", {"GTRACE_PROFILE": "timing"}, traced=True),
    Configuration("counters", "`counters`", COUNTERS, traced=True),
    Configuration("memory", "memory markers", {"GTRACE_MARKERS": "memory"}, traced=True),
    Configuration("marked", "graph markers", {"GTRACE_GRAPH_STRIDE": "1"}, traced=True),
    Configuration("off", "no markers", {"GTRACE_MARKERS": "off"}, traced=True),
    Configuration("nan", "`--nan`", {"GTRACE_NAN": "1"}, traced=True, workers=("torch",)),
    Configuration("cupti", "CUPTI alone", workers=("cuda",)),
    Configuration("blocking", "CUDA_LAUNCH_BLOCKING", {"CUDA_LAUNCH_BLOCKING": "1"}),
    Configuration("profiler", "torch.profiler", workers=("torch",), max_rounds=3),
    Configuration("anomaly", "anomaly mode", workers=("torch",), max_rounds=3),
    Configuration("sanitizer", "compute-sanitizer", max_rounds=2),
]

ROWS = [
    Row("large", "GPU-bound training step", "torch", "ms", "ratio", 0.25, 1.01, max_rounds=5,
        without=("sanitizer",)),
    Row("small", "launch-bound training step", "torch", "ms", "ratio", 0.15, 1.08),
    Row("long", "the same with one 3 ms kernel", "torch", "ms", "ratio", 0.15, 1.08),
    Row("launch", "host time a launch, PyTorch", "torch", "µs", "added", 0.03, 1.5),
    Row("decode", "graph-replayed decode step", "torch", "ms", "ratio", 0.03, 1.01),
    Row("node", "GPU time a graph node", "cuda", "µs", "added", 0.02),
    Row("one_thread", "time a launch, 1 thread", "cuda", "µs", "added", 0.03),
    Row("eight_threads", "time a launch, 8 threads together", "cuda", "µs", "added", 0.03),
    Row("startup", "start-up and exit", "cuda", "s", "added", target=0.2, max_rounds=3),
    Row("watcher_busy", "watcher CPU, GPU busy", "cuda", "%", "traced", 0.2, max_rounds=3),
    Row("watcher_idle", "watcher CPU, idle", "cuda", "%", "traced", 1, 0.1, max_rounds=2,
        together=True),
    Row("helpers_busy", "all gtrace threads' CPU, GPU busy", "cuda", "%", "traced", 1, 3,
        max_rounds=1),
    Row("helpers_idle", "all gtrace threads' CPU, idle", "cuda", "%", "traced", 1, max_rounds=2,
        together=True),
    Row("memory", "host memory, over CUPTI alone", "cuda", "MiB", "added", 0.3, 64,
        baseline="cupti", max_rounds=1, without=("plain", "floor", "blocking", "sanitizer")),
    Row("trace", "trace size a launch, training", "torch", "bytes", "traced", 1, 2, max_rounds=1),
]  # fmt: skip

THREAD_RATIO_TARGET = 1.5


def applies(row: Row, configuration: Configuration) -> bool:
    if row.worker not in configuration.workers or configuration.name in row.without:
        return False
    return configuration.traced or row.against != "traced"

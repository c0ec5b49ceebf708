"""The benchmark's PyTorch worker. It speaks worker.cu's protocol, and answers in seconds.

With the argument "profile", each round runs under torch.profiler with stacks. With "anomaly",
autograd's anomaly mode is on.
"""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable

import models
import torch

LAUNCHES_IN_FLIGHT = 200  # few enough never to fill the driver's queue
LONG_KERNEL_MS = 3
PYTHON_DEPTH = 20  # about what a model's launches have above them

Timer = Callable[[int], float]  # does the work so many times, and returns the seconds taken


def wall_timer(work: Callable[[], object]) -> Timer:
    def timer(times: int) -> float:
        start = time.perf_counter()
        for _ in range(times):
            work()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    return timer


def launch_timer() -> Timer:
    """Times the host alone."""
    value = torch.zeros(16, device="cuda")

    def batch(count: int, depth: int) -> float:
        if depth:
            return batch(count, depth - 1)
        start = time.perf_counter()
        for _ in range(count):
            value.neg_()
        seconds = time.perf_counter() - start
        torch.cuda.synchronize()
        return seconds

    def timer(times: int) -> float:
        starts = range(0, times, LAUNCHES_IN_FLIGHT)
        return sum(batch(min(LAUNCHES_IN_FLIGHT, times - at), PYTHON_DEPTH) for at in starts)

    return timer


def with_long_kernel(step: Callable[[], object]) -> Callable[[], object]:
    """Real models have some kernels that outlast several of the watcher's ticks."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    cycles = 10_000_000
    torch.cuda._sleep(cycles)
    start.record()
    torch.cuda._sleep(cycles)
    end.record()
    end.synchronize()
    cycles = round(cycles * LONG_KERNEL_MS / start.elapsed_time(end))

    def longer_step() -> object:
        torch.cuda._sleep(cycles)
        return step()

    return longer_step


class DecodeStep:
    """One token for each of 8 sequences through the large model, replayed from a graph."""

    def __init__(self) -> None:
        torch.backends.mha.set_fastpath_enabled(False)
        self.model = models.transformer(width=768, layers=12).bfloat16().eval()
        self.tokens = torch.zeros(8, 1, dtype=torch.int64, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.no_grad():
            with torch.cuda.stream(stream):
                self.decode()
            with torch.cuda.graph(self.graph, stream=stream):
                self.decode()

    def decode(self) -> None:
        self.tokens.copy_(self.model(self.tokens).argmax(dim=-1))

    def __call__(self) -> None:
        self.graph.replay()


TIMERS: dict[str, Callable[[], Timer]] = {
    "small": lambda: wall_timer(models.small()),
    "long": lambda: wall_timer(with_long_kernel(models.small())),
    "large": lambda: wall_timer(models.large()),
    "launch": launch_timer,
    "decode": lambda: wall_timer(DecodeStep()),
}


class Workload:
    def __init__(self, name: str) -> None:
        self.timer = TIMERS[name]()
        self.timer(1)
        self.latest = self.timer(1)

    def measure(self, seconds: float, profiled: bool) -> float:
        times = max(1, round(seconds / self.latest))
        with torch.profiler.profile(with_stack=True) if profiled else contextlib.nullcontext():
            self.timer(1)
            self.latest = self.timer(times) / times
        return self.latest


def main() -> None:
    # The first optimizer imports much of torch, which must not happen in another worker's turn.
    torch.optim.AdamW([torch.zeros(1, requires_grad=True)])
    torch.set_anomaly_enabled("anomaly" in sys.argv)
    workloads: dict[str, Workload] = {}
    with open("requests") as requests, open("replies", "w") as replies:
        for request in requests:
            name, seconds = request.split()
            value = 0.0
            if name != "ready":
                if name not in workloads:
                    workloads[name] = Workload(name)
                value = workloads[name].measure(float(seconds), "profile" in sys.argv)
            if name == "large":
                torch.cuda.empty_cache()  # the GPU cannot hold every worker's activations
            print(value, file=replies, flush=True)


if __name__ == "__main__":
    main()

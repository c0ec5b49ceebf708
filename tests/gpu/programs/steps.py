"""Steps with one planted cause of idle time each, run as: steps.py SCENARIO [mended]

It prints the mean step time in nanoseconds. Several may start together: each makes a file
ready.PID, and then has the GPU to itself while it holds the file turn.lock.
"""

import fcntl
import os
import sys
import time
from pathlib import Path

import models
import torch

SECONDS = 1.0
WARM_STEPS = 3


def passes(count):
    """About 0.2 ms of GPU time a launch. Matrix products would slow the clock of a full GPU."""
    x = torch.ones(1 << 26, device="cuda")

    def run():
        x.relu_()
        for _ in range(count):
            x.mul_(1)
        return x[0].abs()

    return run


def compute(seconds):
    """Host work that takes as long on any machine."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def loader(mended):
    work, batch = passes(20), torch.ones(1024).pin_memory()

    def step():
        if not mended:
            time.sleep(0.012)
        batch.to("cuda", non_blocking=True)  # PLANTED loader
        work()

    return step


def sync(mended):
    """The host could do the updates while the GPU is still on the passes."""
    work, totals = passes(60), [torch.zeros(8, device="cuda") for _ in range(50)]

    def step():
        loss = work()
        if not mended:
            loss.item()  # PLANTED sync
        for total in totals:
            compute(80e-6)
            total.add_(loss)

    return step


def small(mended):
    """A deep and narrow network. A graph of it has the same kernels, but needs one launch."""
    layers = [each for _ in range(150) for each in (torch.nn.Linear(64, 64), torch.nn.ReLU())]
    model, x = torch.nn.Sequential(*layers).cuda(), torch.ones(32, 64, device="cuda")

    def step():
        model(x).sum()  # PLANTED small

    if not mended:
        return step
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def tight_loop(_mended):
    """Launches as fast as PyTorch can."""
    work, weights = passes(2), [torch.zeros(64, device="cuda") for _ in range(600)]

    def step():
        work()
        for weight in weights:
            weight.mul_(0.99)

    return step


def pageable(mended):
    work, batch = passes(20), torch.ones(16 << 20)
    batch = batch.pin_memory() if mended else batch
    uploaded = torch.empty_like(batch, device="cuda")
    stream = torch.cuda.Stream() if mended else torch.cuda.current_stream()

    def step():
        with torch.cuda.stream(stream):
            uploaded.copy_(batch, non_blocking=mended)  # PLANTED pageable
        torch.cuda.current_stream().wait_stream(stream)
        work()

    return step


def allocation(mended):
    work = passes(10)

    def step():
        for _ in range(4):
            torch.empty(1 << 30, device="cuda", dtype=torch.uint8)  # PLANTED allocation
            if not mended:
                torch.cuda.empty_cache()  # PLANTED allocation
        work()

    return step


def bound(_mended):
    """The host is far ahead of the GPU, and never waits for it."""
    return passes(20)


def replayed(_mended):
    x, graph = torch.zeros(64, device="cuda"), torch.cuda.CUDAGraph()
    x.add_(1)
    with torch.cuda.graph(graph):
        for _ in range(400):
            x.add_(1)
    return graph.replay


def transformer(_mended):
    return models.small()


def awaited(_mended):
    work = passes(200)
    return lambda: work().item()


def large_transformer(_mended):
    return models.large()


def convolutional(_mended):
    step = models.convolutional()
    return lambda: step().item()


def mean_ns(step):
    """Two short rounds warm up, and show how many steps the last should have."""
    count = WARM_STEPS
    for round_number in range(3):
        began = time.perf_counter_ns()
        for _ in range(count):
            step()
        torch.cuda.synchronize()
        mean = (time.perf_counter_ns() - began) / count
        if round_number == 1:
            count = max(20, round(SECONDS * 1e9 / mean))
    return mean


# The first optimizer imports much of torch, which need not wait for the GPU.
torch.optim.AdamW([torch.zeros(1, requires_grad=True)])
Path(f"ready.{os.getpid()}").touch()
# Never closed: the process is on the GPU until it has exited, and the next would see it there.
fcntl.flock(os.open("turn.lock", os.O_WRONLY | os.O_CREAT), fcntl.LOCK_EX)
print(round(mean_ns(globals()[sys.argv[1]]("mended" in sys.argv))))

"""PyTorch scenarios, run as: pytorch.py SCENARIO [OPTION...]"""

import os
import sys
import time

import torch


def look_up(position):
    table = torch.arange(100.0, device="cuda")
    index = torch.full((32,), position, device="cuda")
    found = torch.take(table, index)  # CULPRIT
    for _ in range(5):
        table.mul_(0.5)
    return found.sum().item()


# expect *: kernel=take_put_kernel|take_kernel error=assert
# expect loader+fork loader+spawn:
def loader(start_method):
    """Workers start after CUDA has, and come and go before the fault."""
    look_up(0)
    batches = torch.utils.data.DataLoader(
        range(64),
        batch_size=8,
        num_workers=2,
        pin_memory=True,
        multiprocessing_context=start_method,
    )
    assert sum(batch.cuda(non_blocking=True).sum().item() for batch in batches) == 2016
    look_up(100)


# expect worker: traces=2
def worker():
    """The parent stays clean, and its trace must lead to its worker's."""
    look_up(0)
    process = torch.multiprocessing.get_context("spawn").Process(target=look_up, args=(100,))
    process.start()
    process.join()
    look_up(1)


# expect ranks: ranks=2 traces=2 first_rank=1
def ranks():
    torch.distributed.init_process_group("gloo")
    for step in range(10):
        failing = step == 5 and os.environ["RANK"] == "1"
        torch.distributed.all_reduce(torch.tensor(look_up(100 if failing else step)))


# expect reduce_overhead: kernel=triton_ with=marked
def reduce_overhead():
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

    def decode(x, angles, positions, mix):
        return torch.tanh((torch.relu(x @ mix) * angles[positions].cos()) @ mix)

    compiled = torch.compile(decode, mode="reduce-overhead", dynamic=False)
    x, angles = torch.randn(8, 64, device="cuda"), torch.randn(2048, 64, device="cuda")
    mix, positions = torch.eye(64, device="cuda"), torch.arange(2034, 2042, device="cuda")
    for step in range(10):  # the last row reaches position 2048 at step 7
        result = compiled(x, angles, positions, mix).clone()  # CULPRIT CAPTURED
        if step < 7:
            torch.testing.assert_close(result, decode(x, angles, positions, mix), atol=1e-3, rtol=0)
        positions.add_(1)
    torch.cuda.synchronize()


# expect record_stream: absent=stream-race
def record_stream():
    """A side stream used the culprit's buffers, and only the allocator's query orders the two."""
    size = 1 << 22
    table, found = torch.randn(1000, device="cuda"), torch.empty(size, device="cuda")
    index = torch.zeros(size, dtype=torch.int64, device="cuda")
    address, side = index.data_ptr(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.take(table, index, out=found)
    index.record_stream(side)
    del index
    time.sleep(1.5)
    index = torch.full((size,), 1000, device="cuda")
    assert index.data_ptr() == address, "setup failed: the block was not reused"
    torch.take(table, index, out=found)  # CULPRIT
    torch.cuda.synchronize()


# expect out_of_memory: verdict=refused error=out-of-memory
def out_of_memory():
    held = torch.zeros(1 << 29, device="cuda")  # HOLDER
    return held, torch.empty(1 << 38, device="cuda")  # CULPRIT


# expect graphs_and_streams+healthy graphs_and_streams+healthy+marked:
def graphs_and_streams(*_options):
    """Whole numbers keep the results the same whichever kernels the libraries choose."""
    torch.manual_seed(0)
    left, right, mix = (torch.randint(7, (256, 256), device="cuda").float() for _ in range(3))
    main, side = torch.cuda.Stream(), torch.cuda.Stream()

    def step():
        for _ in range(10):
            side.wait_stream(main)
            with torch.cuda.stream(side):
                right.copy_((right @ mix + 1) % 7)
            left.copy_((left @ mix + 2) % 7)
            main.wait_stream(side)
            left.add_(right)

    torch.cuda.synchronize()
    graphs = [torch.cuda.CUDAGraph() for _ in range(4)]
    with torch.cuda.stream(main):
        step()
    for graph in graphs:
        with torch.cuda.graph(graph, stream=main):
            step()
    with torch.cuda.stream(main):
        for _ in range(25):
            for graph in graphs:
                graph.replay()
            step()
            print(left.sum().item(), right.sum().item())


# expect profiler+before profiler+after profiler+timing: user=unprivileged
def profiler(when):
    """torch.profiler starts before or after CUDA does, and the fault comes after it."""
    if when != "before":
        look_up(0)
    with torch.profiler.profile() as profile:
        assert look_up(2) == 64
    assert any("take" in event.key and "kernel" in event.key for event in profile.key_averages())
    look_up(100)


# expect profiled profiled+timing: user=unprivileged
def profiled(*_settings):
    """The fault comes while torch.profiler runs."""
    look_up(0)
    with torch.profiler.profile():
        look_up(1)
        look_up(100)


# expect handover: verdict=clean
def handover():
    """A program that was written for GTRACE_HANDOVER still gets its profile."""
    look_up(0)
    torch.cuda.profiler.start()
    with torch.profiler.profile() as profile:
        assert look_up(2) == 64
    assert any("take" in event.key and "kernel" in event.key for event in profile.key_averages())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

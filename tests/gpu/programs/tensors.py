"""What goes wrong with PyTorch's tensors, run as: tensors.py SCENARIO [OPTION...]"""

import collections
import json
import os
import sys
import time

import torch
import torch.distributed as dist
from torch import nn

MIB = 1 << 20


def bytes_by_line():
    """From PyTorch's own snapshot. The backward pass has no Python frames there."""
    lines = collections.Counter()
    for segment in torch.cuda.memory._snapshot()["segments"]:
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                own = [frame["line"] for frame in block["frames"] if frame["filename"] == __file__]
                lines[own[0] if own else 0] += block["size"]
    return lines


# expect snapshot snapshot+expandable: verdict=census user=unprivileged
def snapshot(*_options):
    torch.cuda.memory._record_memory_history(stacks="python")
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(256, 4, batch_first=True), 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    kept = []
    for step in range(20):
        output = model(torch.randn(8 + step % 3, 64, 256, device="cuda"))
        output.square().mean().backward()
        optimizer.step()
        kept.append(output.detach()[:, : step + 1].clone())
    torch.empty(300 * MIB, dtype=torch.uint8, device="cuda")
    torch.cuda.empty_cache()
    torch.empty(50 * MIB, dtype=torch.uint8, device="cuda")
    truth = {
        "live_bytes": torch.cuda.memory_allocated(),
        "peak_bytes": torch.cuda.max_memory_allocated(),
        "cached_bytes": torch.cuda.memory_reserved() - torch.cuda.memory_allocated(),
        "lines": bytes_by_line(),
    }
    print(json.dumps(truth))
    return model, optimizer, kept, output


# expect capped capped+expandable: verdict=refused error=out-of-memory user=unprivileged
def capped(*_options):
    """The allocator refuses by itself, with no driver call."""
    torch.cuda.set_per_process_memory_fraction(1024 * MIB / torch.cuda.mem_get_info()[1])
    torch.empty(800 * MIB, dtype=torch.uint8, device="cuda")
    held = [torch.zeros(25 * MIB, device="cuda") for _ in range(7)]  # HOLDER
    return held, torch.empty(100 * MIB, device="cuda")  # CULPRIT


# expect graph_writes: error=assert kernel=gather|indexSelect finding=stale-graph
def graph_writes():
    """A graph's output is dropped, and the ids that take its place are overwritten."""
    table, state = nn.Embedding(1000, 64).cuda(), torch.randn(2048, device="cuda")
    output = torch.empty_like(state)
    address, graph = output.data_ptr(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        state.mul_(1.5)
        torch.sin(state, out=output)  # FINDING
        state.add_(1)
    del output
    ids = torch.randint(1000, (1024,), device="cuda")
    assert ids.data_ptr() == address, "setup failed: the block was not reused"
    graph.replay()
    torch.cuda.synchronize()
    print(table(ids).sum().item())  # CULPRIT


# expect graph_reads: error=assert kernel=gather|indexSelect finding=stale-graph
# expect graph_reads: confidence=likely
def graph_reads():
    """A graph's input is replaced rather than copied into."""
    table, ids = nn.Embedding(1000, 64).cuda(), torch.zeros(512, dtype=torch.int64, device="cuda")
    address, graph = ids.data_ptr(), torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        total = table(ids).sum()  # CAPTURED
    graph.replay()
    ids = torch.ones_like(ids)  # FINDING
    noise = torch.randn(1024, device="cuda")
    assert noise.data_ptr() == address, "setup failed: the block was not reused"
    graph.replay()  # CULPRIT
    print(total.item())


# expect streams: verdict=audited
def streams():
    """DDP, a prefetcher, and two streams that share weights, all with the ordering they need."""
    os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    layer = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    net = nn.Sequential(nn.Embedding(1000, 128), layer, nn.Linear(128, 1000)).cuda()
    model, optimizer = nn.parallel.DistributedDataParallel(net), torch.optim.AdamW(net.parameters())
    main, loader, judge = torch.cuda.current_stream(), torch.cuda.Stream(), torch.cuda.Stream()

    def prefetch():
        with torch.cuda.stream(loader):
            return torch.randint(1000, (8, 32)).pin_memory().cuda(non_blocking=True).flip(0)

    upcoming = prefetch()
    for step in range(30):
        main.wait_stream(loader)
        ids, upcoming = upcoming, prefetch()
        ids.record_stream(main)
        judge.wait_stream(main)
        with torch.cuda.stream(judge), torch.no_grad():
            net(ids).argmax(-1)
        loss = nn.functional.cross_entropy(model(ids).flatten(0, 1), ids.flatten())
        main.wait_stream(judge)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 4 == 0:
            print(loss.item())
            time.sleep(0.5)  # for the audit to catch up
    dist.destroy_process_group()


# expect ranges: verdict=ranges
def ranges():
    layer = nn.Linear(256, 256).cuda()
    for _ in range(5):
        with torch.cuda.nvtx.range("forward"):
            loss = layer(torch.ones(64, 256, device="cuda")).square().mean()
        with torch.cuda.nvtx.range("backward"):
            loss.backward()
    torch.cuda.synchronize()


if __name__ == "__main__":
    left_alive = globals()[sys.argv[1]](*sys.argv[2:])

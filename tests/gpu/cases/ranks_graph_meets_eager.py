# expect: report
# view: show .
# says: (?i)AllGather
# says: (?i)AllReduce
# says: (?i)disagree|different (calls|collectives)
# never: (?i)Rank \d did not arrive|failed first
# A busy rank replays a graph that gathers on the attention group. A rank with no tokens takes the
# eager path, which reduces on the world group instead. Each waits for the other. NAMED is the
# captured collective. No watchdog sees into a graph, so an alarm ends the job.
import os
import signal

import torch
import torch.distributed as dist


def run(rank):
    signal.alarm(20)
    os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    dist.init_process_group(
        "nccl",
        store=dist.FileStore("store", 2),
        rank=rank,
        world_size=2,
        device_id=torch.device("cuda:0"),
    )
    attention = dist.new_group()
    torch.set_grad_enabled(False)
    layer, x = torch.nn.Linear(1024, 1024).cuda(), torch.randn(32, 1024, device="cuda")

    def padded():
        both = torch.empty(64, 1024, device="cuda")
        dist.all_gather_into_tensor(both, layer(x), group=attention)  # NAMED
        return both.argmax(1)

    def eager():
        both = torch.zeros(8, 1024, device="cuda")
        dist.all_reduce(both)
        return both.argmax(1)

    eager().tolist(), padded().tolist()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        captured = padded()
    for step, load in enumerate([(20, 18), (5, 7), (13, 25), (3, 8), (8, 0), (9, 9)]):
        if step == 4:
            signal.alarm(8)
        if load[rank]:
            graph.replay()
        tokens = captured if load[rank] else eager()
        print(rank, step, tokens[0].item())


if __name__ == "__main__":
    torch.multiprocessing.start_processes(run, nprocs=2, start_method="fork")

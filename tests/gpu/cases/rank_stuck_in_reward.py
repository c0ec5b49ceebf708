# expect: report
# view: show .
# says: Rank 1 did not arrive
# Rank 1 meets an answer on which the reward's regular expression backtracks for minutes, and rank
# 0 times out in the gather. NAMED is where rank 1 stands. An alarm ends both ranks if the watchdog
# does not.
import os
import re
import signal
from datetime import timedelta

import torch
import torch.distributed as dist

WELL_FORMED = re.compile(r"(\d+\s?)+=")


def reward(answer):
    return float(bool(WELL_FORMED.match(answer)))  # NAMED


def sample(policy):
    return policy(torch.randn(8, 256, device="cuda")).argmax(1).tolist()


def run(rank):
    signal.alarm(20)
    os.environ.update(
        NCCL_HOSTID=f"host{rank}",
        NCCL_SOCKET_IFNAME="lo",
        NCCL_IB_DISABLE="1",
        TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC="200",
    )
    dist.init_process_group(
        "nccl",
        store=dist.FileStore("store", 2),
        rank=rank,
        world_size=2,
        timeout=timedelta(seconds=7),
        device_id=torch.device("cuda:0"),
    )
    policy, everyone = torch.nn.Linear(256, 100).cuda(), torch.empty(16, device="cuda")
    for step in range(10):
        answers = [f"{token} =" for token in sample(policy)]
        if step == 6:
            signal.alarm(10)
            answers[3] = "1" * 32 if rank == 1 else answers[3]
        scores = torch.tensor([reward(answer) for answer in answers]).cuda()
        dist.all_gather_into_tensor(everyone, scores)
        print(rank, step, everyone.mean().item())


if __name__ == "__main__":
    torch.multiprocessing.start_processes(run, nprocs=2, start_method="fork")

# expect: clean alone
# view: show .
# never: (?i)failed first|No kernel image
# A short, healthy job of two forked ranks. Forked children leave through os._exit.
# On a busy host one can do so before NCCL has sent its last data, and the other then hangs.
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
    x = torch.ones(1024, device="cuda")
    for step in range(5):
        dist.all_reduce(x)
        print(rank, step, x[0].item())


if __name__ == "__main__":
    torch.multiprocessing.start_processes(run, nprocs=2, start_method="fork")

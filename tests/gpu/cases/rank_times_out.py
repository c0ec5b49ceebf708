# expect: report
# view: show .
# says: Rank 1 (did not arrive|is stuck|was stuck)
# never: Rank 0 failed first
# Under torchrun, rank 1's read blocks. Rank 0's watchdog cancels the all-reduce and aborts.
import os
import sys
import time
from datetime import timedelta

if "RANK" not in os.environ:
    os.execv(
        sys.executable,
        [
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--nproc-per-node=2",
            "--master-addr=127.0.0.1",
            f"--master-port={20000 + os.getpid() % 9000}",
            __file__,
        ],
    )
rank = int(os.environ["RANK"])
os.environ.update(
    NCCL_HOSTID=f"host{rank}",
    NCCL_SOCKET_IFNAME="lo",
    NCCL_IB_DISABLE="1",
    TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC="1000",
)
import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402


def read(step):
    time.sleep(40 if (rank, step) == (1, 30) else 0)  # NAMED
    return torch.randn(32, 256)


dist.init_process_group("nccl", timeout=timedelta(seconds=10), device_id=torch.device("cuda:0"))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 1).cuda())
for step in range(60):
    loss = model(read(step).cuda()).square().mean()
    loss.backward()
    loss.item()

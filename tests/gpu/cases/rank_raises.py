# expect: report
# view: show .
# says: Rank 1
# says: KeyError
# Under torchrun, rank 1 dies of a Python exception in its data, while rank 0 waits for it in the
# backward pass.
import os
import sys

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
os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402


def load(step):
    row = {"features": torch.randn(32, 256)} if (rank, step) != (1, 30) else {}
    return row["features"]  # NAMED


dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 1).cuda())
for step in range(60):
    loss = model(load(step).cuda()).square().mean()
    loss.backward()
    loss.item()

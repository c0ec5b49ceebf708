# expect *: kernel=scatter_gather error=assert occurrence=4
# expect checkpointed sharded:
# expect reentrant: waiter=unknown
# The second of three gathers has its index overwritten before the fourth backward pass.
import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.utils.checkpoint import checkpoint


def spoil(index):
    index.data.add_(512)


class Router(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(512, 512), nn.Linear(512, 512)

    def forward(self, x, i, j, spoils):
        x = self.a(x).gather(1, i)
        x = self.b(x).gather(1, j)  # FORWARD
        if x.requires_grad and spoils:
            x.register_hook(lambda _: spoil(j))
        return x.gather(1, i)


scenario, model = sys.argv[1], Router().cuda()
if scenario == "sharded":
    os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("nccl", store=dist.FileStore("store", 1), rank=0, world_size=1)
    fully_shard(model)
for step in range(5):
    x = torch.randn(256, 512, device="cuda", requires_grad=True)
    i, j = (torch.randint(512, (256, 512), device="cuda") for _ in range(2))
    if scenario == "sharded":
        y = model(x, i, j, step == 3)
    else:
        y = checkpoint(model, x, i, j, step == 3, use_reentrant=scenario == "reentrant")
    y.sum().backward()  # CULPRIT
    torch.cuda.synchronize()

# expect: kernel=vectorized_gather_kernel|indexSelect error=assert confidence=likely
# expect: user=unprivileged finding=stream-race
# says: no ordering
# A prefetcher prepares the next batch on a side stream, and the trainer never waits
# for it. One slow batch makes the model read ids that are not there yet. The side
# stream is busy with innocent gathers, and NCCL's watchdog is alive (one rank).
import os

os.environ["NCCL_SOCKET_IFNAME"] = "lo"

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("nccl", store=dist.FileStore("store", 1), rank=0, world_size=1)
net = nn.Sequential(nn.Embedding(1000, 256), nn.Linear(256, 8)).cuda()
model = nn.parallel.DistributedDataParallel(net)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
side = torch.cuda.Stream()
frames = torch.randn(1 << 18, 1024, device="cuda")
shuffled = torch.empty_like(frames)
order = torch.randperm(1 << 18, device="cuda")
slots = [torch.full((4096,), 1 << 40, device="cuda") for _ in range(8)]  # like recycled memory
host_ids = torch.randint(1000, (4096,)).pin_memory()
torch.cuda.synchronize()


def prefetch(step):
    with torch.cuda.stream(side):
        for _ in range(400 if step == 5 else 1):
            torch.index_select(frames, 0, order, out=shuffled)
        return slots[step].copy_(host_ids, non_blocking=True)  # NAMED FINDING


upcoming = prefetch(0)
for step in range(7):
    if step < 5:
        side.synchronize()  # stands for luck: the early batches were ready in time
    ids, upcoming = upcoming, prefetch(step + 1)
    loss = model(ids).square().mean()  # CULPRIT
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(step, loss.item())
dist.destroy_process_group()

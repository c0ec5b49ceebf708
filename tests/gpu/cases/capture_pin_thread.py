# expect: verdict=rejected kind=broken-capture user=unprivileged
# says: pt_data_pin
# says: thread_local
# never: ^Clean
# A graph is captured in mid-epoch while the DataLoader's pinning thread is alive.
# That thread allocates pinned memory, which a capture in "global" mode forbids to
# every thread. The main thread fails at an innocent op. No kernel faults.
import time

import torch
from torch.utils.data import DataLoader


class Clips(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, i):
        time.sleep(0.25)
        return torch.ones(1024 << i)  # each size needs a new pinned block


x = torch.ones(1024, device="cuda")
x.mul_(0.5).tanh_()
batches = iter(
    DataLoader(Clips(), batch_size=None, num_workers=1, prefetch_factor=8, pin_memory=True)
)
x.copy_(next(batches), non_blocking=True)

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    for _layer in range(30):
        x.mul_(0.5).tanh_()
        time.sleep(0.04)  # a large model takes a while to record
graph.replay()
print(x.sum().item())

# expect: kernel=elementwise_kernel error=illegal-address user=unprivileged
# says: (?i)null
# never: host memory|Copy the data
# A sharding wrapper frees gathered parameters by shrinking their storage to 0 bytes. A
# view kept for an average of the weights now points just above address 0. The
# allocator uses expandable segments, as large training jobs do.
import os

os.environ["PYTORCH_ALLOC_CONF"] = "expandable_segments:True"

import torch

activations = torch.zeros(1 << 28, device="cuda")
flat = torch.randn(2 << 20, device="cuda")
weight = flat[1 << 20 :].view(1024, 1024)
average = torch.zeros(1024, 1024, device="cuda")
more_activations = torch.zeros(3 << 28, device="cuda")

for step in range(4):
    if step == 3:
        flat.untyped_storage().resize_(0)
    average.lerp_(weight, 0.01)  # CULPRIT
    activations.mul_(0.5)
    print(step, average.sum().item())

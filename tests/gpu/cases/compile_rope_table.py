# expect: kernel=triton_poi_fused error=assert rerun=reproduced outlier=2048@7
# expect: user=unprivileged
# says: < 2048
# Decoding walks past the end of a rotary table inside a torch.compile function.
# Shapes never change, so the failing launch is of the already compiled kernel.
import os

os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # no worker pool

import torch


@torch.compile(dynamic=False)
def rotate(x, angles, positions):
    return x * angles[positions].cos()


angles = torch.randn(2048, 64, device="cuda")
x = torch.randn(8, 64, device="cuda")
mix = torch.eye(64, device="cuda")
positions = torch.arange(2034, 2042, device="cuda")

for _ in range(10):  # the last row reaches position 2048 at step 7
    rotated = rotate(x, angles, positions)  # CULPRIT
    x = torch.tanh(rotated @ mix)
    positions.add_(1)
print(x.sum().item())

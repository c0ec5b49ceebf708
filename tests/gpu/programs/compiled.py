"""torch.compile without CUDA graphs, run as: compiled.py SCENARIO [OPTION...]"""

import os
import sys

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

import torch


# expect fault*: error=assert kernel=triton_ operators=index user=unprivileged
# expect fault: occurrence=4 hint=INDUCTOR_PROVENANCE=1
# expect fault+provenance: compiled=yes
@torch.compile
def permute(x, weight, order):
    x = (x @ weight).relu()
    x = x[order] * 2  # COMPILED
    return (x @ weight).sum()


def fault(*_options):
    x, weight = torch.randn(2, 128, 128, device="cuda")
    for step in range(4):
        order = torch.randperm(128, device="cuda") + step // 3
        print(permute(x, weight, order).item())  # CULPRIT


# expect slowest+provenance: verdict=slowest operators=mm user=unprivileged
@torch.compile
def loss_of(x, small, large):
    x = (x @ small).tanh()
    x = x @ large  # COMPILED
    return x.square().mean()


def slowest(*_options):
    x, small = torch.randn(4096, 64, device="cuda"), torch.randn(64, 4096, device="cuda")
    large = torch.randn(4096, 4096, device="cuda", requires_grad=True)
    for _ in range(30):
        loss_of(x, small, large).backward()
    torch.cuda.synchronize()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

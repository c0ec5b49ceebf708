# expect *: kernel=sin_kernel_cuda error=illegal-address finding=freed-pointer node=3 replay=4
# expect *: user=unprivileged
# expect marked:
# expect unmarked: confidence=likely rerun=reproduced
# A graph reads a tensor that is later dropped and unmapped by empty_cache().
# The third of five nodes faults. The marked line is the replay; the line that
# recorded the node is tagged CAPTURED. Nothing is allocated after the free, so
# the stale range cannot be mapped again.
import torch

N = 1 << 24  # 64 MiB: each tensor gets an allocator segment of its own
state = torch.ones(N, device="cuda")
scratch = torch.empty(N, device="cuda")
phases = torch.rand(N, device="cuda")


def step():
    state.mul_(0.5)
    state.tanh_()
    torch.sin(phases, out=scratch)  # CAPTURED
    state.add_(scratch)
    state.relu_()


step()
torch.cuda.synchronize()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    step()
for _ in range(3):
    graph.replay()
torch.cuda.synchronize()

phases = None
torch.cuda.empty_cache()  # FINDING
graph.replay()  # CULPRIT
for _ in range(10):
    state.mul_(0.5)
torch.cuda.synchronize()

# expect: verdict=described alone=yes user=unprivileged
# says: empty_cache
# never: Shrink the batch
# PyTorch's cache holds nearly the whole GPU, though almost none of it is in use. The
# first backward pass runs on a new thread, whose cuBLAS handle cannot be allocated.
# empty_cache() cures it; a smaller batch is not needed. Run this one alone.
import torch

layer = torch.nn.Linear(512, 512, device="cuda")
x = torch.randn(64, 512, device="cuda")
with torch.autograd.set_multithreading_enabled(False):  # loads the kernels
    layer(x).square().mean().backward()
loss = layer(x).square().mean()

MIB = 1 << 20
held = []
for size in (8192 * MIB, 512 * MIB, 32 * MIB, 12 * MIB):
    while torch.cuda.mem_get_info()[0] > size + 4 * MIB:
        held.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
while torch.cuda.mem_get_info()[0] > 6 * MIB:
    held.append(torch.empty(MIB, dtype=torch.uint8, device="cuda"))
del held
print(
    "in use",
    torch.cuda.memory_allocated() // MIB,
    "MiB; cached",
    torch.cuda.memory_reserved() // MIB,
    "MiB",
)
loss.backward()  # NAMED
print(layer.weight.grad.sum().item())

# expect: clean alone
# says: (?i)\bcompil|\brecompil
# says: scale_rows
# never: (?i)give the loader|no steady step
# The sequence length is a compile-time constant of a Triton kernel, and batches are padded to their
# own longest sample. Nearly every step compiles the kernel again. There is no loader.
import os
import random
import tempfile
import time

os.environ["TRITON_CACHE_DIR"] = tempfile.mkdtemp()
import torch
import triton
import triton.language as tl


@triton.jit
def scale_rows(x, LENGTH: tl.constexpr, WIDTH: tl.constexpr):
    row, lane = tl.program_id(0), tl.arange(0, WIDTH)
    angle = (row % LENGTH) * tl.exp(-0.02 * lane)
    tl.store(x + row * WIDTH + lane, tl.load(x + row * WIDTH + lane) * tl.cos(angle))


random.seed(0)
model = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(6))).cuda()
opt = torch.optim.AdamW(model.parameters())
times = []
while len(times) < 60 and sum(times[1:]) < 6:
    start, length = time.time(), random.randrange(300, 500)
    x = torch.randn(8 * length, 512, device="cuda")
    scale_rows[(8 * length,)](x, length, 512)  # NAMED
    loss = model(x).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    loss.item()
    times.append(time.time() - start)
print("ms a step:", [round(t * 1e3) for t in times])

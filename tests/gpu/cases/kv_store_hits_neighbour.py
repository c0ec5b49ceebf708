# expect: kernel=vectorized_gather_kernel|indexSelect error=assert rerun=reproduced
# expect: user=unprivileged finding=overrun
# says: (?i)overwr|overran|wrote
# says: looks more like float32
# A cache store does not skip the "no page" slot, -1, and writes one row before the
# cache. That row is the token tensor, in the same allocator pool, so nothing faults
# until the next step's embedding reads floats as ids.
import torch
import triton
import triton.language as tl


@triton.jit
def store_rows(cache, rows, slots, WIDTH: tl.constexpr):
    i, lane = tl.program_id(0), tl.arange(0, WIDTH)
    tl.store(cache + tl.load(slots + i) * WIDTH + lane, tl.load(rows + i * WIDTH + lane))


table = torch.nn.Embedding(1000, 128, device="cuda").requires_grad_(False)
tokens = torch.arange(64, device="cuda")
cache = torch.zeros(1024, 128, device="cuda")
assert cache.data_ptr() - tokens.data_ptr() == 512, "setup failed: not neighbours"

for step in range(6):
    hidden = table(tokens)  # CULPRIT
    slots = torch.arange(64 * step, 64 * step + 64, device="cuda")
    if step == 3:
        slots[-1] = -1
    store_rows[(64,)](cache, hidden.tanh(), slots, 128)  # NAMED FINDING
    print(step, hidden.sum().item())

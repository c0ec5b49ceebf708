"""A bad index in PyTorch, whose value must be shown however its memory was allocated."""

import sys

import torch

# expect *: error=assert kernel=gather|indexSelect user=unprivileged outlier=24@341
# expect plain plain+expandable: rerun=reproduced hint=[16,
# expect plain+async: rerun=reproduced
# expect plain+full: verdict=hindered alone=yes
table = torch.nn.Embedding(24, 64).cuda()
levels = torch.arange(16 * 60).remainder(13).view(16, 60)
table(levels.cuda()).sum().item()
levels[5, 41] = 24
levels = levels.cuda()
if "full" in sys.argv:
    rest = torch.empty(torch.cuda.mem_get_info()[0] - (64 << 20), dtype=torch.uint8, device="cuda")
try:
    table(levels).sum().item()  # CULPRIT
except RuntimeError:
    sys.exit(3)

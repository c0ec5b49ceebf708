# expect: kernel=triton_ error=assert confidence=likely rerun=reproduced
# expect: with=provenance user=unprivileged
# says: < 129
# A compiled block indexes in three places, and is replayed as a CUDA graph. Only the
# expert permutation runs past its padded rows. The user needs that line of the
# model, not the line that calls the model.
import os

os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # no worker pool

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(1000, 64), nn.Embedding(128, 64)
        self.mix, self.expert = nn.Linear(64, 64), nn.Linear(64, 64)

    def forward(self, tokens, order, back):
        x = self.mix(self.words(tokens) + self.places.weight)
        x = torch.vstack((x, x.new_zeros(1, 64)))
        x = self.expert(x[order])  # NAMED
        return x[back].relu().sum()


model = torch.compile(Block().cuda(), mode="reduce-overhead")
tokens, back = torch.arange(128, device="cuda"), torch.arange(128, device="cuda")
with torch.no_grad():
    for step in range(8):
        order = torch.randperm(128, device="cuda") + (8 if step == 6 else 0)
        loss = model(tokens, order, back)  # CULPRIT
        print(step, loss.item())

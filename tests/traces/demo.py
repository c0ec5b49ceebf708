"""The program of v1-demo.zst. It fails once a sentence has more than 63 words."""

import torch
from torch import nn

BUCKETS = 8


def bucket_of(lengths):
    return (lengths // 8).clamp(max=BUCKETS)


torch.manual_seed(0)
words, sizes = nn.Embedding(1000, 64).cuda(), nn.Embedding(BUCKETS, 64).cuda()
optimizer = torch.optim.SGD([*words.parameters(), *sizes.parameters()], lr=0.1)
for step in range(100):
    tokens = torch.randint(1, 1000, (16, 80))
    lengths = torch.randint(4, 25 + step, (16, 1))
    tokens = (tokens * (torch.arange(80) < lengths)).cuda()
    buckets = bucket_of((tokens != 0).sum(1))
    hidden = words(tokens).mean(1) + sizes(buckets)
    loss = hidden.square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(step, loss.item())

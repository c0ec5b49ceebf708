"""Trains with 10 GB of weights and optimizer state. Run as: rescue_large.py die|resume|straight"""

import hashlib
import json
import os
import shutil
import sys
import time
import warnings

import gtrace
import torch
from torch import nn

WIDTH, LAYERS, VOCABULARY = 8192, 13, 1000
FATAL_STEP, STEPS = 3, 6
LEFT_FREE = 64 << 20
NEEDED_ON_GPU, NEEDED_ON_HOST = 22e9, 12e9


def require_room():
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    on_host = min(memory, shutil.disk_usage(".").free)
    if torch.cuda.mem_get_info()[0] < NEEDED_ON_GPU or on_host < NEEDED_ON_HOST:
        print("skip: too little GPU memory, host memory or disk")
        sys.exit(77)


def batch(step):
    return torch.randint(VOCABULARY, (64,), generator=torch.Generator().manual_seed(step)).cuda()


def train(steps):
    for step in steps:
        (model(batch(step)) - 1).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


def checkpoint():
    return {"model": model.state_dict(), "optimizer": optimizer.state_dict()}


def tensors_of(state):
    moments = state["optimizer"]["state"].values()
    return [*state["model"].values(), *(each[key] for each in moments for key in sorted(each))]


def digest(state):
    summed = hashlib.sha256()
    for tensor in tensors_of(state):
        summed.update(tensor.cpu().numpy())
    return summed.hexdigest()


def die():
    train(range(FATAL_STEP))
    before, tokens = digest(checkpoint()), batch(FATAL_STEP) + VOCABULARY
    ballast = []
    while (free := torch.cuda.mem_get_info()[0]) > LEFT_FREE:
        ballast.append(torch.empty(max(free // 2, 20 << 20), dtype=torch.uint8, device="cuda"))
    try:
        model(tokens)
        torch.cuda.synchronize()
    except RuntimeError:
        began = time.monotonic()
        state = gtrace.rescue(checkpoint())
        seconds = time.monotonic() - began
    else:
        sys.exit("nothing failed")
    torch.save(state, "last.pt")
    size = sum(tensor.nbytes for tensor in tensors_of(state))
    facts = {"before": before, "rescued": digest(state), "bytes": size, "seconds": seconds}
    print(json.dumps({**facts, "free": free}))


def resume():
    state = torch.load("last.pt", mmap=True)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    train(range(FATAL_STEP, STEPS))
    print(digest(checkpoint()))


def straight():
    train(range(STEPS))
    print(digest(checkpoint()))


warnings.simplefilter("error", gtrace.RescueWarning)
if sys.argv[1] == "die":
    require_room()
torch.manual_seed(0)
with torch.device("cuda"):
    layers = (part for _ in range(LAYERS) for part in (nn.Linear(WIDTH, WIDTH), nn.Tanh()))
    model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), *layers)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
{"die": die, "resume": resume, "straight": straight}[sys.argv[1]]()

"""Plants one NaN in a stack of layers: planted_nan.py eager|compiled|graph SEED.

The seed chooses the layer and its operator. The program prints that operator's line, and then
samples until the sampler asserts. Every layer also makes a NaN that it discards, and has a mask.
"""

import random
import sys

import torch

WIDTH, LAYERS, STEPS, BAD_STEP = 256, 12, 8, 5
mode, seed = sys.argv[1], int(sys.argv[2])

# Each is harmless while `cut` is 0.
OPERATORS = [
    lambda x, cut: (x.abs() + 1 - 1e4 * cut).log(),
    lambda x, cut: (x.abs() + 1 - 1e4 * cut).sqrt(),
    lambda x, cut: (x.abs() + 1 - 1e4 * cut).rsqrt(),
    lambda x, cut: (x.tanh() * 0.5 + 2 * cut).acos(),
    lambda x, cut: (x.abs() + 1 - 1e4 * cut).pow(0.3),
    lambda x, cut: (x.tanh() + 200 * cut).exp(),
    lambda x, cut: x * (1 - cut) / (1 - cut),
    lambda x, cut: x.masked_fill(cut > 0, -torch.inf).softmax(-1),
]

torch.manual_seed(seed)
torch.set_grad_enabled(False)
chance = random.Random(seed)
chosen, bad_layer = chance.choices(OPERATORS, k=LAYERS), chance.randrange(LAYERS)
layers = [torch.nn.Linear(WIDTH, WIDTH).cuda() for _ in range(LAYERS)]
cuts = [torch.zeros(16, 1, device="cuda") for _ in range(LAYERS)]
visible = torch.ones(16, WIDTH, dtype=torch.bool, device="cuda").tril(64)
print(chosen[bad_layer].__code__.co_firstlineno, flush=True)


def model(x):
    for layer, operator, cut in zip(layers, chosen, cuts):
        x = torch.nn.functional.layer_norm(layer(x), (WIDTH,))
        x = x + torch.where(x > 0, x.sqrt(), x)
        x = x + x.masked_fill(~visible, -torch.inf).softmax(-1)
        x = x + operator(x, cut)
    return x.softmax(-1)


batch = torch.randn(16, WIDTH, device="cuda")
forward = torch.compile(model) if mode == "compiled" else model
forward(batch)
if mode == "graph":
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        odds = model(batch)
for step in range(STEPS):
    batch.normal_()
    if step == BAD_STEP:
        cuts[bad_layer][chance.randrange(16)] = 1
    if mode == "graph":
        graph.replay()
    else:
        odds = forward(batch)
    torch.multinomial(odds, 1).tolist()

"""Programs whose time goes elsewhere than to the GPU. A line marked with its name is the answer."""

import sys
import threading

import torch


def deadlock():
    first, second, ready = threading.Lock(), threading.Lock(), threading.Barrier(2)

    def flush():
        with second:
            ready.wait()
            first.acquire(timeout=25)

    x = torch.randn(4096, 4096, device="cuda")
    for _ in range(100):
        (x @ x).sum().item()
    threading.Thread(target=flush).start()
    with first:
        ready.wait()
        print("stuck", flush=True)
        second.acquire(timeout=25)  # ANSWER deadlock


def dynamo():
    rotate = torch.compile(lambda x: x.sin() * x.cos(), dynamic=False)
    for length in range(100, 107):
        rotate(torch.randn(length, 64, device="cuda")).sum().item()  # ANSWER dynamo


def autotune():
    import triton
    import triton.language as tl

    @triton.autotune([triton.Config({"BLOCK": size}) for size in (256, 1024)], key=["count"])
    @triton.jit
    def double(x, count, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(x + at, 2 * tl.load(x + at, at < count), at < count)

    x = torch.zeros(1 << 20, device="cuda")
    for count in range(4096, 4096 * 17, 4096):
        double[(count // 256,)](x, count)  # ANSWER autotune
        x.sum().item()


def cudnn():
    torch.backends.cudnn.benchmark = True
    layer = torch.nn.Conv2d(64, 64, 3).cuda()
    for side in range(100, 160, 2):
        x = torch.randn(16, 64, side, side, device="cuda")
        layer(x)  # ANSWER cudnn
        x.sum().item()


def xla():
    import jax
    import numpy

    attend = jax.jit(lambda x: jax.nn.softmax(x * 2).sum())
    for length in range(100, 124):
        float(attend(numpy.ones((length, 64), "float32")))  # ANSWER xla


def hog():
    x = torch.randn(8192, 8192, device="cuda")
    print("busy", flush=True)
    for _ in range(1000):
        (x @ x).sum().item()


def tenant():
    x = torch.zeros(1024, device="cuda")
    for _ in range(1000):
        x.add_(1).sum().item()


globals()[sys.argv[1]]()

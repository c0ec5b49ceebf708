"""Checks the forward lines of backward work against a real PyTorch. It needs no GPU."""

import gc
import threading
import weakref

import probe
import torch
from torch.utils.checkpoint import checkpoint

expected, found = {}, {}


def look(name):
    forward = probe.forward_of(probe.releasing.probe_capture())
    found[name] = next(line for file, line, _ in forward if file == __file__)


def watched(name, tensor):
    expected[name] = probe.here()[1][1]
    tensor.grad_fn.register_hook(lambda *_: look(name))
    return tensor


class Custom(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        probe.releasing.probe_follow_nodes()
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient


def block(x):
    return watched("checkpointed", x.cos()) if torch.is_grad_enabled() else x.cos()


def check(reentrant):
    found.clear()
    steps = [watched("plain", torch.ones(4, requires_grad=True).sin())]
    thread = threading.Thread(target=lambda: steps.append(watched("thread", steps[-1].exp())))
    thread.start()
    thread.join()
    steps.append(watched("custom", Custom.apply(steps[-1])))
    node = weakref.ref(steps[-1].grad_fn)
    watched("view", checkpoint(block, steps[-1], use_reentrant=reentrant)[1:]).sum().backward()
    assert found == expected, f"{found} != {expected}"
    steps.clear()
    gc.collect()
    assert node() is None


Custom.apply(torch.ones(1))
check(reentrant=False)
check(reentrant=True)
print("passed")

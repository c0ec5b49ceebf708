"""Checks the bytes of rescued tensors, and the warnings. Run as: rescue_tensors.py SCENARIO"""

import os
import sys
import warnings

import gtrace
import torch

SLEEP_CYCLES = 500_000_000


def nest_on(device):
    chance = torch.Generator().manual_seed(0)  # torch.manual_seed() fails after a fault
    images = torch.randn(2, 3, 4, 5, generator=chance).to(device)
    large = torch.randn(30 << 20, generator=chance).to(device)
    kinds = torch.bool, torch.int64, torch.bfloat16, torch.complex64, torch.float8_e4m3fn
    return [
        torch.nn.Parameter(images),
        images[1, :, ::2].mT,
        images.contiguous(memory_format=torch.channels_last),
        large,
        large[7].expand(3, 2),
        *(torch.arange(6.0).to(kind).to(device) for kind in kinds),
    ]


def compare(rescued):
    def described(tensor):
        form = type(tensor), tensor.device, tensor.dtype, tensor.shape, tensor.stride()
        return *form, tensor.storage_offset(), tensor.requires_grad

    def raw(tensor):
        return torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())

    assert len(rescued) == len(nest)
    for tensor, truth in zip(rescued, nest_on("cpu")):
        assert described(tensor) == described(truth) and torch.equal(raw(tensor), raw(truth))
    assert raw(rescued[0]).data_ptr() == raw(rescued[1]).data_ptr()


def rescue(obj):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = gtrace.rescue(obj)
    return result, " ".join(str(each.message) for each in caught)


def dies(function):
    """Its result is kept, since with cudaMallocAsync PyTorch aborts if it frees after a fault."""
    try:
        kept.append(function())
        torch.cuda.synchronize()
    except RuntimeError:
        return
    sys.exit("nothing failed")


def healthy():
    late = torch.zeros(4, device="cuda")
    late += 1  # loading the kernel would wait for the sleep
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLEEP_CYCLES)
        late += 1
    (rescued, copy), warning = rescue((nest, late))
    compare(rescued)
    assert copy.tolist() == (late * 1).tolist() == [2] * 4 and not warning


def look_up():
    dies(lambda: nest[3][bad_index])
    rescued, warning = rescue(nest)
    compare(rescued)
    assert not warning, warning
    assert "not seen to finish" in rescue(kept)[1]


def address():
    storage = torch._C._construct_storage_from_data_pointer(1 << 22, nest[0].device, 4096)
    wild = torch.empty(0, device="cuda").set_(storage)
    dies(lambda: wild.fill_(1))
    rescued, warning = rescue(nest)
    compare(rescued)
    assert "bad address" in warning, warning
    try:
        gtrace.rescue(wild)
    except RuntimeError:
        return
    sys.exit("unmapped memory was rescued")


def optimizer():
    class Faulty(torch.optim.SGD):
        def step(self):
            super().step()
            return nest[3][bad_index]

    nest[0].grad = torch.ones_like(nest[0])
    dies(Faulty(nest[:1], lr=1).step)
    rescued, warning = rescue(nest[0])
    assert torch.equal(rescued, nest_on("cpu")[0] - 1) and "optimizer step" in warning, warning


def written():
    dies(lambda: nest[3].index_fill_(0, bad_index, 0))
    warning = rescue({"apart": nest[0], "target": nest[3]})[1]
    assert "may have written to obj['target']" in warning, warning


nest, bad_index, kept = nest_on("cuda"), torch.tensor([1 << 30], device="cuda"), []
torch.cuda.synchronize()
scenarios = {each.__name__: each for each in (healthy, address, optimizer, written)}
{**scenarios, "assert": look_up}[sys.argv[1]]()
print("passed", flush=True)
if sys.argv[1] != "healthy":
    os._exit(0)

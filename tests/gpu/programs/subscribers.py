"""Tools that subscribe to CUPTI after gtrace has, and a program that reads the driver's log."""

import ctypes
import json
import shutil
import sys
from pathlib import Path

import torch

DRIVER_DOMAIN = 1
HANDLE = ctypes.c_void_p
CALLBACK = ctypes.CFUNCTYPE(None, HANDLE, ctypes.c_int, ctypes.c_uint, HANDLE)


def loaded_cupti():
    maps = Path("/proc/self/maps").read_text().splitlines()
    return next(line.split()[-1] for line in maps if "libcupti" in line)


def work():
    return (torch.ones(8, device="cuda") + 1).sum().item()


def listen(cupti, subscribe, *options):
    heard, handle = [], HANDLE()
    callback = CALLBACK(lambda *details: heard.append(details))
    assert subscribe(ctypes.byref(handle), callback, None, *options) == 0
    assert cupti.cuptiEnableDomain(1, handle, DRIVER_DOMAIN) == 0
    work()
    assert cupti.cuptiUnsubscribe(handle) == 0
    assert heard


# expect same_copy second_copy: verdict=clean
def same_copy(path=None):
    work()
    cupti = ctypes.CDLL(path or loaded_cupti())
    listen(cupti, cupti.cuptiSubscribe)


def second_copy():
    same_copy(shutil.copy(loaded_cupti(), "./libcupti-second.so"))


# expect early_address second_version: verdict=rival
def early_address():
    cupti = ctypes.CDLL(loaded_cupti())
    subscribe = cupti.cuptiSubscribe
    work()
    listen(cupti, subscribe)


def second_version():
    work()
    cupti = ctypes.CDLL(loaded_cupti())
    if not hasattr(cupti, "cuptiSubscribe_v2"):
        print("skip: this CUPTI has no cuptiSubscribe_v2")
        sys.exit(77)
    version = ctypes.c_uint32()
    assert cupti.cuptiGetVersion(ctypes.byref(version)) == 0
    offers_to_share = (ctypes.c_uint64 * 5)(40, 0, 0, 0, 1)
    for _ in range(2):
        listen(cupti, cupti.cuptiSubscribe_v2, offers_to_share if version.value >= 130300 else None)


# expect late_proton: verdict=clean
def late_proton():
    work()
    import triton.profiler as proton

    for name in ("first", "second"):
        proton.start(name)
        work()
        proton.finalize()
        (root, *_) = json.loads(Path(f"{name}.hatchet").read_text())
        assert len(root["children"]) == 3, root


# expect driver_log: verdict=unlogged
def driver_log():
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.Linear(6, 64)).cuda()
    images = torch.randn(4, 3, 8, 8, device="cuda")
    matrix = torch.randn(2048, 2048, device="cuda", dtype=torch.bfloat16)
    with torch.cuda.stream(torch.cuda.Stream()):
        (model(images).sum() + (matrix @ matrix).sum()).backward()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        total = model(images).sum() + (matrix @ matrix).sum()
    graph.replay()
    total.item()


if __name__ == "__main__":
    globals()[sys.argv[1]]()

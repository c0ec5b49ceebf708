"""Checks tensors' types and shapes against a real PyTorch. It needs no GPU.

PyTorch's CPU library makes its tensors with the functions that the CUDA library uses, so it is
loaded under that one's name.
"""

import ctypes
import importlib
import importlib.util
import os
import re
import sys
from pathlib import Path

libraries = Path(importlib.util.find_spec("torch").origin).with_name("lib")
real = (libraries / "libtorch_cpu.so").resolve()
for neighbour in real.parent.glob("*.so*"):
    Path(neighbour.name).symlink_to(neighbour)
Path("libtorch_cuda.so").symlink_to(real)
ctypes.CDLL(os.path.abspath("libtorch_cuda.so"))
torch = importlib.import_module("torch")
layouts = ctypes.CDLL(os.path.abspath(sys.argv[1]))
layouts.layouts_start()


def last_layout():
    text = ctypes.create_string_buffer(256)
    layouts.layouts_print_last(text, ctypes.c_size_t(len(text)))
    return text.value.decode()


def check(tensor):
    found = last_layout()
    order = [f"{dimension}:{tensor.shape[dimension]}" for dimension in tensor.dim_order()]
    expected = " ".join([str(tensor.dtype).removeprefix("torch."), str(tensor.nbytes), *order])
    assert found == expected, f"{found} != {expected}"


TYPES = "uint8 int8 int16 int32 int64 float16 float32 float64 bool bfloat16 uint16 uint32 uint64"
for name in [*TYPES.split(), "float8_e5m2", "float8_e4m3fn"]:
    check(torch.empty(3, 5, dtype=getattr(torch, name)))
check(torch.empty(()))
check(torch.empty(2, 3, 4, 5, memory_format=torch.channels_last))
check(torch.empty(2, 3, 4, 5, 6, memory_format=torch.channels_last_3d))
check(torch.empty_strided((2, 3, 4), (1, 8, 2)))
check(torch.empty(6, 7).t().sin())
for unknown in (
    lambda: torch.empty(4, dtype=torch.complex64),
    lambda: torch.empty_strided((2, 3), (8, 1)),
):
    unknown()
    assert last_layout() == "unknown 0", last_layout()

allocator = Path(__file__).parents[2] / "src/record/adapters/pytorch_allocator.c"
reports = re.findall(r'"(_ZN3c10\w+)"', allocator.read_text())
c10 = ctypes.CDLL(libraries / "libc10.so")
assert reports and all(hasattr(c10, name) for name in reports), reports
print("passed")

# expect: verdict=rejected kind=refused-launch user=unprivileged
# says: shrink_boxes
# never: ^Clean
# An extension does not check its launch. An image with no boxes gives a grid of 0,
# and the next PyTorch op picks up the runtime's pending error as its own.
import ctypes
import subprocess
from pathlib import Path

import torch

Path("ext.cu").write_text(r"""
__global__ void shrink_boxes(float* boxes, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) boxes[i] *= 0.9f;
}
extern "C" void shrink(float* boxes, int n) { shrink_boxes<<<(n + 127) / 128, 128>>>(boxes, n); }
""")
subprocess.run(
    "nvcc -arch=sm_90 -cudart shared -shared -Xcompiler -fPIC ext.cu -o ext.so".split(), check=True
)
ext = ctypes.CDLL("./ext.so")

features = torch.ones(64, 64, device="cuda")
for count in (12, 40, 7, 0, 9):
    boxes = torch.empty(count, 4, device="cuda")
    ext.shrink(ctypes.c_void_p(boxes.data_ptr()), boxes.numel())  # NAMED
    features = torch.relu(features)
print(features.sum().item())

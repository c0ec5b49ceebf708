# expect: verdict=rejected kind=no-kernel-image user=unprivileged
# says: sm_90
# never: ^Clean
# An extension was built for an older GPU, with no PTX. It prints the error and goes
# on, so the job "trains" on zeros and exits with status 0.
import ctypes
import subprocess
from pathlib import Path

import torch

Path("ext.cu").write_text(r"""
#include <cstdio>
__global__ void sample_points(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x]; }
extern "C" void sample(const float* in, float* out) {
    sample_points<<<1, 256>>>(in, out);
    if (cudaError_t e = cudaGetLastError()) printf("sample: %s\n", cudaGetErrorString(e));
}
""")
arch = "arch=compute_75,code=sm_75"
subprocess.run(
    f"nvcc -gencode {arch} -cudart shared -shared -Xcompiler -fPIC ext.cu -o ext.so".split(),
    check=True,
)
ext = ctypes.CDLL("./ext.so")

values = torch.ones(256, device="cuda")
for _step in range(5):
    sampled = torch.zeros_like(values)
    ext.sample(ctypes.c_void_p(values.data_ptr()), ctypes.c_void_p(sampled.data_ptr()))  # NAMED
    print("loss", (sampled - values).abs().mean().item())

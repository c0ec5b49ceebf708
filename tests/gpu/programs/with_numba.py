# expect healthy:
# Two streams, shared memory and atomics.
import numba.cuda
import numpy as np

cuda = numba.cuda
np.row_stack = np.vstack  # numba-cuda 0.30 looks it up, and newer NumPy has dropped it


@cuda.jit
def histogram(values, counts):
    partial = cuda.shared.array(32, np.int32)
    partial[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    cuda.atomic.add(partial, values[cuda.grid(1)] % 32, 1)
    cuda.syncthreads()
    cuda.atomic.add(counts, cuda.threadIdx.x, partial[cuda.threadIdx.x])


values = cuda.to_device(np.random.default_rng(0).integers(1000, size=1 << 16))
counts = cuda.to_device(np.zeros(32, np.int32))
cuda.synchronize()
for stream in [cuda.stream(), cuda.stream()] * 50:
    histogram[values.size // 32, 32, stream](values, counts)
cuda.synchronize()
print(counts.copy_to_host().tolist())

"""Rescues a library's arrays, before a fault and after. Run as: rescue_arrays.py cupy|numba|jax"""

import ctypes
import importlib.util
import os
import sys

import gtrace

TRAP = b".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry stop() { trap; }\n"


def skip(reason):
    print("skip:", reason)
    sys.exit(77)


def with_cupy(grid):
    import cupy

    array = cupy.asarray(grid)
    return [array, array.T, array[::-1, 1::2], array + 1], [
        grid,
        grid.T,
        grid[::-1, 1::2],
        grid + 1,
    ]


def with_numba(grid):
    import numba.cuda

    array = numba.cuda.to_device(grid)
    return [array, array[1:, ::2]], [grid, grid[1:, ::2]]


def with_jax(grid):
    import jax

    if jax.default_backend() != "gpu":
        skip("this JAX has no CUDA backend")
    array, short = jax.numpy.asarray(grid), jax.numpy.bfloat16
    return [array, array.T + 1, array.astype(short)], [grid, grid.T + 1, grid.astype(short)]


def fault():
    """Through the driver, since not every library can be made to fail."""
    cuda = ctypes.CDLL("libcuda.so.1")
    context, module, function = (ctypes.c_void_p() for _ in range(3))
    assert not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    assert not cuda.cuCtxSetCurrent(context)
    assert not cuda.cuModuleLoadData(ctypes.byref(module), TRAP)
    assert not cuda.cuModuleGetFunction(ctypes.byref(function), module, b"stop")
    assert not cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    assert cuda.cuCtxSynchronize()


def compare(arrays, truths):
    described = [
        [(type(each), each.dtype, each.shape, each.tobytes()) for each in side]
        for side in (gtrace.rescue(arrays), truths)
    ]
    assert described[0] == described[1]


def main(library):
    if not importlib.util.find_spec(library):
        skip(f"no {library}")
    import numpy

    numpy.row_stack = numpy.vstack  # numba-cuda 0.30 looks it up, and newer NumPy has dropped it
    make = {"cupy": with_cupy, "numba": with_numba, "jax": with_jax}[library]
    arrays, truths = make(numpy.arange(48, dtype=numpy.float32).reshape(6, 8))
    compare(arrays, truths)
    fault()
    compare(arrays, truths)
    print("passed", flush=True)
    os._exit(0)


main(sys.argv[1])

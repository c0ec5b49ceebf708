"""Host copies of whatever has __cuda_array_interface__: CuPy's, Numba's and JAX's arrays."""

from __future__ import annotations

import ctypes
import importlib
import mmap
import re
from dataclasses import dataclass
from typing import Any

from . import _native
from ._memory import Region

INTERFACE = "__cuda_array_interface__"


class HostArray:
    """What an array becomes where NumPy is missing. Its interface has the bytes as `data`."""

    def __init__(self, interface: dict[str, Any]) -> None:
        self.__array_interface__ = interface

    def __reduce__(self) -> tuple[Any, ...]:
        interface = self.__array_interface__
        return HostArray, ({**interface, "data": bytearray(interface["data"])},)


def is_jax(value: Any) -> bool:
    return hasattr(type(value), "unsafe_buffer_pointer")


def jax_interface(value: Any) -> dict[str, Any] | None:
    if all(device.platform == "cpu" for device in value.devices()):
        return None
    # JAX may not have given its work to the GPU yet.
    if not _native.has_fault():
        try:
            value.block_until_ready()
        except Exception:
            if not _native.has_fault():
                raise
    if not value.dtype.name.startswith(("bfloat16", "float8")):
        return dict(getattr(value, INTERFACE))
    # The interface has no name for these types, so JAX withholds it.
    if tuple(value.format.layout.major_to_minor) != tuple(range(len(value.shape))):
        raise ValueError("its layout is not row-major")
    data = value.unsafe_buffer_pointer(), True
    return {"shape": value.shape, "typestr": f"|V{value.dtype.itemsize}", "data": data}


def interface_of(value: Any, attributes: dict[str, Any], name: str) -> dict[str, Any] | None:
    """None for what is not on a GPU. No __getattr__ is asked, since some invent answers."""
    if not hasattr(type(value), INTERFACE) and INTERFACE not in attributes:
        return None
    try:
        return jax_interface(value) if is_jax(value) else getattr(value, INTERFACE, None)
    except Exception as error:
        raise RuntimeError(f"cannot tell where {name} is: {error}") from error


@dataclass
class Array:
    name: str
    source: Any
    interface: dict[str, Any]

    def __post_init__(self) -> None:
        element = re.match(r"[<>|=]([biufcmMSUV])(\d+)", self.interface["typestr"])
        if not element or "|O" in str(self.interface.get("descr")):
            raise TypeError(f"cannot rescue {self.name}: its elements are not plain data")
        if self.interface.get("mask") is not None:
            raise TypeError(f"cannot rescue {self.name}: it is masked; pass its data and its mask")
        self.item_size = int(element[2]) * (4 if element[1] == "U" else 1)
        self.address: int = self.interface["data"][0] or 0
        self.start, self.end = self.address, self.address + self.item_size
        shape, strides = self.interface["shape"], self.interface.get("strides")
        for axis in reversed(range(len(shape))):
            reach = (shape[axis] - 1) * (strides[axis] if strides else self.end - self.start)
            self.start, self.end = self.start + min(reach, 0), self.end + max(reach, 0)
        if 0 in shape:
            self.start = self.end = self.address

    def view(self, buffer: mmap.mmap, start: int) -> Any:
        interface = {"version": 3, "data": buffer, "offset": self.address - start}
        for key in "shape", "strides":
            if self.interface.get(key) is not None:
                interface[key] = tuple(self.interface[key])
        interface.update(
            {k: self.interface[k] for k in ("typestr", "descr") if k in self.interface}
        )
        try:
            numpy = importlib.import_module("numpy")
        except ImportError:
            return HostArray(interface)
        array = numpy.asarray(HostArray(interface))
        # Types such as bfloat16 come through the interface as plain bytes.
        dtype = getattr(self.source, "dtype", None)
        is_bytes = array.dtype.kind == "V" and isinstance(dtype, numpy.dtype)
        return array.view(dtype) if is_bytes else array


def prepare(arrays: list[Array], copies: dict[int, Any]) -> list[Region]:
    """Makes the host's arrays, still to be filled. Those that overlap get one buffer."""
    groups: list[list[Array]] = []
    reach = 0
    for array in sorted(arrays, key=lambda array: array.start):
        if array.start >= reach:
            groups.append([])
        groups[-1].append(array)
        reach = max(reach, array.end)
    regions = []
    for group in groups:
        start = group[0].start
        size = max(array.end for array in group) - start
        # Unlike a bytearray it is not filled first, which would take as long as the reading.
        buffer = mmap.mmap(-1, max(size, 1), mmap.MAP_PRIVATE)
        target = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
        name = max(group, key=lambda array: array.end - array.start).name
        regions.append(Region(name, start, size, target, (buffer, group)))
        copies.update({id(array.source): array.view(buffer, start) for array in group})
    return regions

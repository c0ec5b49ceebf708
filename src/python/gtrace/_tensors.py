"""Host copies of PyTorch's tensors. A source is asked only for metadata, which calls no CUDA."""

from __future__ import annotations

import sys
from typing import Any

from ._memory import Region


def torch() -> Any:
    """None unless the program has imported it."""
    return sys.modules.get("torch")


def is_a(value: Any, class_name: str) -> bool:
    return issubclass(type(value), getattr(torch(), class_name, ()))


def is_wrapper(tensor: Any) -> bool:
    """Such as a DTensor, whose data is in other tensors."""
    return hasattr(tensor, "__tensor_flatten__")


def parts_of(wrapper: Any) -> dict[str, Any]:
    return {name: getattr(wrapper, name) for name in wrapper.__tensor_flatten__()[0]}


def check(tensor: Any, name: str) -> None:
    """Raises unless a storage holds all of it, in the usual way."""
    own_dispatch = type(tensor).__torch_dispatch__ is not torch().Tensor.__torch_dispatch__
    for is_odd, kind, parts in (
        (tensor.is_nested, "nested", "its values() and offsets()"),
        (tensor.layout != torch().strided, "sparse", "its indices and values"),
        (tensor.is_quantized, "quantized", "its integers and scales"),
        (
            own_dispatch,
            f"of the class {type(tensor).__name__}",
            "its inner tensors",
        ),
    ):
        if is_odd:
            raise TypeError(f"cannot rescue {name}: it is {kind}; pass {parts}")
    # On the host, set_() would grow the storage, and give values that were never read.
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    needed = (tensor.storage_offset() + last + 1) * tensor.element_size()
    if tensor.numel() and needed > tensor.untyped_storage().nbytes():
        raise RuntimeError(f"cannot read {name}: its storage has been freed or shrunk")


class Storages:
    """One on the host for each on a GPU, still to be filled."""

    def __init__(self) -> None:
        self.copies: dict[object, Any] = {}
        self.regions: list[Region] = []

    def copy_of(self, storage: Any, name: str) -> Any:
        address, size = storage.data_ptr(), storage.nbytes()
        if not size or (address, size) not in self.copies:
            host = torch().empty(size, dtype=torch().uint8, device="cpu").untyped_storage()
            self.copies[address, size] = host
            self.regions.append(Region(name, address, size, host.data_ptr(), (storage, host)))
        return self.copies[address, size]


def rebuild(tensor: Any, storage: Any) -> Any:
    host = torch().empty(0, dtype=tensor.dtype, device="cpu")
    host.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    host = host.conj() if tensor.is_conj() else host
    host = host._neg_view() if tensor.is_neg() else host
    return torch().Tensor._make_subclass(type(tensor), host, tensor.requires_grad)


def rewrap(wrapper: Any, parts: dict[str, Any]) -> Any:
    context = wrapper.__tensor_flatten__()[1]
    host = type(wrapper).__tensor_unflatten__(parts, context, wrapper.shape, wrapper.stride())
    if getattr(wrapper, "_is_param", False):
        host._is_param = True
    return host.requires_grad_(wrapper.requires_grad)

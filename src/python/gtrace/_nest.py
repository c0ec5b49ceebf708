"""Finds what is on a GPU in a nest of containers, and builds the nest again around host copies."""

from __future__ import annotations

import copy
import dataclasses
from collections import OrderedDict, UserDict, UserList, deque
from collections.abc import Iterator
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from . import _arrays, _tensors
from ._memory import Region

ATOMS = {type(None), bool, int, float, complex, str, bytes}
COLLECTIONS = (list, tuple, set, frozenset, deque)
PLAIN_CONTAINERS = {dict, OrderedDict, *COLLECTIONS}
CONTAINERS = (dict, *COLLECTIONS, UserDict, UserList, SimpleNamespace)
CODE = (type, ModuleType, FunctionType)


def attributes_of(value: Any) -> dict[str, Any]:
    try:
        attributes = dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        attributes = {}
    for field in dataclasses.fields(value) if dataclasses.is_dataclass(type(value)) else ():
        attributes[field.name] = getattr(value, field.name, None)
    return attributes


def members_of(value: Any, name: str) -> Iterator[tuple[Any, str]]:
    """Each with the expression that gives it. Numbers and strings are left out."""
    if issubclass(type(value), dict):
        for position, (key, member) in enumerate(dict.items(value)):
            if type(key) not in ATOMS:
                yield key, f"a key of {name}"
            if type(member) not in ATOMS:
                # The repr of a key that is a tensor would call CUDA.
                label = repr(key) if type(key) in ATOMS else f"<key {position}>"
                yield member, f"{name}[{label}]"
    elif issubclass(type(value), COLLECTIONS):
        for position, member in enumerate(value):
            if type(member) not in ATOMS:
                yield member, f"{name}[{position}]"
    for key, member in attributes_of(value).items():
        if type(member) not in ATOMS:
            yield member, f"{name}.{key}"


def is_on_gpu(value: Any, name: str) -> bool:
    if _tensors.is_a(value, "Tensor") or _tensors.is_a(value, "UntypedStorage"):
        return bool(value.is_cuda)
    return bool(_arrays.interface_of(value, attributes_of(value), name))


def first_on_gpu(root: Any, root_name: str) -> str | None:
    """Its name. This looks inside any object, and not only inside containers."""
    waiting, searched = [(root, root_name)], {}
    while waiting:
        value, name = waiting.pop()
        if id(value) not in searched and not issubclass(type(value), CODE):
            searched[id(value)] = value
            if is_on_gpu(value, name):
                return name
            waiting += reversed(list(members_of(value, name)))
    return None


class Nest:
    """All that is on a GPU in a nest, and the memo with which deepcopy() builds the new one."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self.copies: dict[int, Any] = {}
        self.seen: dict[int, Any] = {}  # holds each, so that no id is used again
        self.tensors: list[tuple[Any, str]] = []
        self.wrappers: list[tuple[Any, dict[str, Any]]] = []
        self.storages: list[tuple[Any, str]] = []
        self.arrays: list[_arrays.Array] = []
        self.visit(root, "obj")

    def visit(self, value: Any, name: str) -> None:
        if id(value) in self.seen:
            return
        self.seen[id(value)] = value
        kind = type(value)
        if kind in PLAIN_CONTAINERS:
            self.visit_members(value, name)
        elif not (found := first_on_gpu(value, name)):
            self.copies[id(value)] = value
        elif found == name:
            self.take(value, name)
        elif issubclass(kind, CONTAINERS) or dataclasses.is_dataclass(kind):
            self.visit_members(value, name)
        else:
            # Passed on as it is, it would fail only when it is saved.
            advice = f"{name}.state_dict()" if hasattr(kind, "state_dict") else "it in a dict"
            raise TypeError(f"cannot rescue {found}: it is inside a {kind.__name__}; pass {advice}")

    def visit_members(self, value: Any, name: str) -> None:
        for member in members_of(value, name):
            self.visit(*member)

    def take(self, value: Any, name: str) -> None:
        if _tensors.is_a(value, "UntypedStorage"):
            self.storages.append((value, name))
        elif not _tensors.is_a(value, "Tensor"):
            interface = _arrays.interface_of(value, attributes_of(value), name)
            self.arrays.append(_arrays.Array(name, value, interface or {}))
        elif _tensors.is_wrapper(value) and not value.is_nested:
            parts = _tensors.parts_of(value)
            for key, part in parts.items():
                self.visit(part, f"{name}.{key}")
            self.wrappers.append((value, parts))
        else:
            _tensors.check(value, name)
            self.tensors.append((value, name))
            self.visit_members(value, name)

    def prepare(self) -> list[Region]:
        """Makes the copies, and gives what has to be read into them."""
        storages = _tensors.Storages()
        for tensor, name in self.tensors:
            storage = storages.copy_of(tensor.untyped_storage(), name)
            self.copies[id(tensor)] = _tensors.rebuild(tensor, storage)
        for storage, name in self.storages:
            self.copies[id(storage)] = storages.copy_of(storage, name)
        return storages.regions + _arrays.prepare(self.arrays, self.copies)

    def rebuild(self) -> Any:
        """Call it once the copies are filled, since a class's own code may look at them."""
        for wrapper, parts in self.wrappers:
            host_parts = {key: self.copies[id(part)] for key, part in parts.items()}
            self.copies[id(wrapper)] = _tensors.rewrap(wrapper, host_parts)
        try:
            for tensor, _ in self.tensors:
                vars(self.copies[id(tensor)]).update(copy.deepcopy(vars(tensor), self.copies))
            result = copy.deepcopy(self.root, self.copies)
        except MemoryError:
            raise
        except Exception as error:
            raise TypeError(f"cannot copy a container ({error!r}); pass plain dicts") from error
        # A class's own __deepcopy__ may have ignored the memo.
        if left := first_on_gpu(result, "obj"):
            raise TypeError(f"cannot rescue {left}: its container keeps it; pass a plain dict")
        return result

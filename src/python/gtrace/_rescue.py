"""gtrace.rescue(), and its warnings."""

from __future__ import annotations

import bisect
import warnings
from collections.abc import Iterator
from typing import Any

from . import _memory, _native
from ._nest import Nest

NAMES_SHOWN = 4
DOUBTS = {
    "optimizer": "the fault may have come amid an optimizer step, which then updated only some of "
    "the weights and of their state",
    "written": "{work} may have been running at the fault, and may have written to {names}",
    "unfinished": "{work} was given {names} and was not seen to finish, so what it was to write "
    "there may be missing",
    "stray": "the failed kernel wrote to a bad address, so it may have overwritten any tensor",
    "hardware": "the fault is of the hardware, so any tensor may be damaged",
    "unknown": "the trace does not tell what was running at the fault, so any tensor may be half "
    "written",
    "running": "some GPU's work has not ended since the fault, and may still be writing",
    "stopped": "gtrace is not tracing, so it waited only for the current device, and cannot tell "
    "what a fault may have spoilt",
}


class RescueWarning(UserWarning):
    """The copies are exact, but the GPU's memory may not have held what the program meant."""


def listing(names: list[str]) -> str:
    more = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def sentences(doubts: list[tuple[str, int, str]], regions: list[_memory.Region]) -> Iterator[str]:
    """One for each kind of doubt that concerns these regions."""
    told: set[str] = set()
    for kind, template in DOUBTS.items():
        found = sorted((address, work) for each, address, work in doubts if each == kind)
        if found and not found[0][0]:
            yield template
            continue
        works = {}
        for region in regions:
            first = bisect.bisect_left(found, (region.address, ""))
            is_hit = first < len(found) and found[first][0] < region.address + region.size
            if is_hit and region.name not in told:
                works[region.name] = found[first][1]
        told.update(works)
        if works:
            work, *others = dict.fromkeys(works.values())
            work += " or other work" if others else ""
            yield template.format(work=work, names=listing(list(works)))


def rescue(obj: Any) -> Any:
    """Gives the same nest with each GPU tensor or array copied to the host, even after a fault.

    For example, torch.save(gtrace.rescue(model.state_dict()), "last.pt"). The process must be
    traced. Raises RuntimeError for what cannot be read, and TypeError for what cannot be rebuilt.
    A RescueWarning says what the fault may have left half written.
    """
    nest = Nest(obj)
    regions = [region for region in nest.prepare() if region.size]
    doubts = []
    if regions:
        if kind := _memory.finish_work():
            doubts.append((kind, 0, ""))
        _memory.read(regions)
        if _native.has_fault():
            doubts += _memory.doubts()
    result = nest.rebuild()
    for sentence in sentences(doubts, regions):
        warnings.warn(sentence, RescueWarning, stacklevel=2)
    return result

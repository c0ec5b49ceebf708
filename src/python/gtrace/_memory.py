"""Reads GPU memory through the library, before a fault or after it.

Every call here may block in the driver, so each runs on a thread that can be left behind. The
caller only waits, which keeps Ctrl-C working.
"""

from __future__ import annotations

import ctypes
import mmap
import queue
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import _native

THREADS = 4
PIECE_BYTES = 4 << 20
TICK_SECONDS = 0.1
PATIENCE_SECONDS = 20.0
MADV_HUGEPAGE = 14  # a Python that was built on an old system lacks the name

TROUBLES = {
    "capturing": "a CUDA graph is being captured, and waiting for the GPU would break that",
    "unfinished": "the driver would not wait for the GPU's queued work",
    "managed": "it is in managed memory, which only a working CUDA can read",
    "foreign": "it is another process's memory, which only a working CUDA can read",
    "refused": "NVIDIA's kernel module does not give it here; see `gtrace doctor`",
    "unallocated": "no GPU memory is allocated there",
    "stopped": "NVIDIA's kernel module does not give it, and gtrace is not tracing",
}
DoubtCallback = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_uint64, ctypes.c_char_p)


@dataclass
class Region:
    """GPU memory, and the host's that receives it."""

    name: str
    address: int
    size: int
    target: int
    owners: object  # keeps both alive for a read that ends after it was given up on


def library() -> ctypes.CDLL:
    found = _native.loaded("libgtrace.so")
    if not found:
        raise RuntimeError(
            "gtrace can rescue GPU memory only in a process that it traces. Use `gtrace run`, or "
            "call gtrace.enable() before the first use of CUDA."
        )
    if not _native.is_tracing():
        raise RuntimeError("gtrace does not trace this process, which may be a forked child")
    if not hasattr(found, "gtrace_read"):
        raise RuntimeError("the libgtrace.so in this process is older than the gtrace module")
    found.gtrace_read.argtypes = ctypes.c_uint64, ctypes.c_void_p, ctypes.c_size_t
    found.gtrace_read.restype = found.gtrace_finish_work.restype = ctypes.c_char_p
    found.gtrace_list_doubts.restype = ctypes.c_bool
    return found


def run_all(
    calls: Sequence[Callable[[], Any]], may_give_up: Callable[[], bool] = lambda: True
) -> list[Any]:
    """Gives the results in any order. Raises TimeoutError when none has come for too long."""
    waiting = deque(calls)
    outcomes: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def work() -> None:
        while True:
            try:
                call = waiting.popleft()
            except IndexError:
                return
            try:
                outcomes.put(call())
            except Exception as error:
                waiting.clear()
                outcomes.put(error)

    results: list[Any] = []
    try:
        for started in range(min(THREADS, len(calls))):
            try:
                threading.Thread(target=work, name="gtrace-rescue", daemon=True).start()
            except RuntimeError:  # as in an atexit handler of some versions of Python
                if not started:
                    work()
                break
        # Ticks are counted, so that the time for which the process is stopped is not.
        ticks = 0
        while len(results) < len(calls):
            try:
                results.append(outcomes.get(timeout=TICK_SECONDS))
            except queue.Empty:
                ticks += may_give_up()
                if ticks * TICK_SECONDS >= PATIENCE_SECONDS:
                    raise TimeoutError from None
            else:
                ticks = 0
                if isinstance(results[-1], Exception):
                    raise results[-1]
    finally:
        waiting.clear()
    return results


def finish_work() -> str | None:
    """Waits for the GPU. Gives a kind of doubt if some work may still be running."""
    driver, current = _native.loaded("libcuda.so.1"), ctypes.c_void_p()
    finish = partial(library().gtrace_finish_work, current)
    if driver:
        driver.cuCtxGetCurrent(ctypes.byref(current))
    try:
        # A healthy kernel may take any time. After a fault, one may wait for a dead GPU for ever.
        (trouble,) = run_all([finish], _native.has_fault)
    except TimeoutError:
        return "running"
    if trouble and trouble != b"stopped":
        raise RuntimeError(f"cannot rescue now: {TROUBLES[trouble.decode()]}")
    return "stopped" if trouble else None


def ask_for_huge_pages(region: Region) -> None:
    """Faulting small ones in can take as long as the reading. A refusal costs only that time."""
    skipped = -region.target % mmap.PAGESIZE
    size = (region.size - skipped) // mmap.PAGESIZE * mmap.PAGESIZE
    start = ctypes.c_void_p(region.target + skipped)
    ctypes.CDLL(None).madvise(start, ctypes.c_size_t(size), MADV_HUGEPAGE)


def read(regions: Sequence[Region]) -> None:
    function = library().gtrace_read
    for region in regions:
        if region.size >= PIECE_BYTES:
            ask_for_huge_pages(region)

    def read_piece(region: Region, offset: int) -> None:
        address, size = region.address + offset, min(PIECE_BYTES, region.size - offset)
        trouble = function(address, region.target + offset, size)
        if trouble:
            reason = TROUBLES[trouble.decode()]
            raise RuntimeError(f"cannot read {region.name} at {address:#x}: {reason}")

    pieces = [
        partial(read_piece, region, offset)
        for region in regions
        for offset in range(0, region.size, PIECE_BYTES)
    ]
    try:
        run_all(pieces)
    except TimeoutError:
        raise RuntimeError(
            f"cannot read GPU memory: the driver has not answered for {PATIENCE_SECONDS:g} s"
        ) from None


def doubts() -> list[tuple[str, int, str]]:
    """What the fault may have spoilt: a kind, an address or 0, and the work's name."""
    found = []

    def note(kind: bytes, address: int, work: bytes) -> None:
        found.append((kind.decode(), address, work.decode(errors="backslashreplace")))

    try:
        (is_whole,) = run_all([partial(library().gtrace_list_doubts, DoubtCallback(note))])
    except TimeoutError:
        is_whole = False
    return found + ([] if is_whole else [("unknown", 0, "")])

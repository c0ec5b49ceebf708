"""Shows the report under the cell in which the GPU failed."""

from __future__ import annotations

import re
import sys
from typing import Any

from . import _native, enable, report

CUDA_TROUBLE = re.compile(r"cuda|cublas|cudnn|out.?of.?memory", re.IGNORECASE)


def failure_of(data: dict[str, Any]) -> object:
    """What tells one failure from the next, or None."""
    if data["verdict"] == "fault":
        return "fault"
    if data["memory"]["out_of_memory"] == "yes":
        return data["memory"]["refusal"]["time"]
    return data["rejection"] and (data["rejection"]["time"], data["rejection"]["count"])


class Watcher:
    def __init__(self) -> None:
        self.shown: object = None

    def after_cell(self, result: Any) -> None:
        # A fault is sticky: every later cell fails of it too.
        if self.shown == "fault" or not _native.is_tracing():
            return
        error = result and result.error_in_exec
        words = [type(error).__name__, *(a for a in getattr(error, "args", ()) if type(a) is str)]
        if not _native.has_fault() and not CUDA_TROUBLE.search(" ".join(words)):
            return
        try:
            latest = report()
        except RuntimeError as trouble:
            print(f"gtrace: {trouble}", file=sys.stderr)
            self.shown = "fault"
            return
        failure = failure_of(latest.data)
        if failure and failure != self.shown:
            self.shown = failure
            print(latest, flush=True)


def load(shell: Any) -> None:
    try:
        enable()
    except RuntimeError as error:
        print(f"gtrace: {error}", file=sys.stderr)
    else:
        shell.events.register("post_run_cell", Watcher().after_cell)

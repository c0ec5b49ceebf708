"""Finds the CUDA kernel, and the line of code, that failed.

import gtrace
gtrace.enable()         # before the first use of CUDA
...
print(gtrace.report())
"""

from __future__ import annotations

import json
import os
import warnings
from dataclasses import dataclass
from typing import Any

from . import _native
from ._arrays import HostArray
from ._rescue import RescueWarning, rescue

__all__ = ["HostArray", "Report", "RescueWarning", "enable", "report", "rescue"]


@dataclass(frozen=True, repr=False)
class Report:
    """What `gtrace show` says: as text, and as the members of its JSON."""

    text: str
    data: dict[str, Any]

    def __repr__(self) -> str:
        return self.text.rstrip("\n")


def enable(**options: str | float | bool | os.PathLike[str] | None) -> None:
    """Traces this process and its children. The options are those of `gtrace run`.

    For example, enable(output="traces/", hang_seconds=10). Raises ValueError for a bad option, and
    RuntimeError if CUDA has already started without gtrace.
    """
    words = [
        "--" + name.replace("_", "-") + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value is not None and value is not False
    ]
    result = _native.run("env", "--format=jupyter", *words)
    if result.returncode:
        raise ValueError(result.stderr.partition("\n")[0])
    if _native.is_tracing():
        if words:
            warnings.warn("gtrace is already tracing, so its options stay", stacklevel=2)
    elif _native.cuda_has_started():
        raise RuntimeError(
            "CUDA has already started, so gtrace cannot trace this process. Restart it, and enable "
            "gtrace before the first use of CUDA; even torch.cuda.is_available() counts."
        )
    else:
        os.environ.update(json.loads(result.stdout)["env"])


def report(*, full: bool = False) -> Report:
    """This process's report as of now. It does not wait for the GPU.

    Raises RuntimeError if the process has no trace.
    """
    path = _native.flush()
    text, data = (
        _native.run("show", "--only", *words, "--", path)
        for words in (["--full"] if full else [], ["--json"])
    )
    for result in text, data:
        if result.returncode:
            raise RuntimeError(result.stderr.strip())
    return Report(text.stdout, json.loads(data.stdout))


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext gtrace` calls."""
    from . import _notebook

    _notebook.load(shell)

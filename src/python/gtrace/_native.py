"""The gtrace command, and libgtrace.so if CUDA has loaded it. Nothing here starts CUDA."""

from __future__ import annotations

import ctypes
import os
import shutil
import subprocess
from pathlib import Path

CUDA_ERROR_NOT_INITIALIZED = 3


def command() -> str:
    """The one installed with this module: beside it, or above lib/pythonX/site-packages."""
    parents = list(Path(__file__).resolve().parents)
    for prefix in parents[1:2] + parents[4:5]:
        if os.access(prefix / "bin/gtrace", os.X_OK):
            return str(prefix / "bin/gtrace")
    found = shutil.which("gtrace")
    if not found:
        raise RuntimeError("the gtrace command is neither beside this module nor on PATH")
    return found


def run(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [command(), *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="backslashreplace",
    )


def loaded(soname: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(soname, os.RTLD_NOLOAD)
    except OSError:
        return None


def cuda_has_started() -> bool:
    driver = loaded("libcuda.so.1")
    count = ctypes.byref(ctypes.c_int())
    return driver is not None and driver.cuDeviceGetCount(count) != CUDA_ERROR_NOT_INITIALIZED


def clock() -> float:
    """The time in this process's trace, in seconds. 0 if it has none."""
    library = loaded("libgtrace.so")
    if not library:
        return 0
    library.gtrace_clock.restype = ctypes.c_uint64
    return int(library.gtrace_clock()) / 1e9


def is_tracing() -> bool:
    return clock() > 0


def has_fault() -> bool:
    library = loaded("libgtrace.so")
    return library is not None and bool(library.gtrace_has_fault())


def flush() -> str:
    """Brings the trace up to date, and gives its path."""
    library = loaded("libgtrace.so")
    if not library or not is_tracing():
        raise RuntimeError(
            "this process has no trace: it has not used CUDA yet, or did so before gtrace.enable()"
        )
    library.gtrace_flush.restype = ctypes.c_char_p
    path = library.gtrace_flush()
    if not path:
        raise RuntimeError("gtrace could not write a trace; its notice on stderr says why")
    return os.fsdecode(path)

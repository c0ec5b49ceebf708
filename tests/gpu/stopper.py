"""Stops a process at a moment when gtrace's watcher is inside the driver."""

import os
import random
import signal
import time
from pathlib import Path


def driver_ranges(pid):
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    spans = [line.split()[0] for line in lines if "libcuda.so" in line or "libcupti.so" in line]
    return [range(*(int(end, 16) for end in span.split("-"))) for span in spans]


def is_watcher(task):
    try:
        return (task / "comm").read_text() == "gtrace-watch\n"
    except (FileNotFoundError, ProcessLookupError):  # a thread that has just ended
        return False


def stop_in_query(pid, seconds):
    """Tries short stops for so long. Gives whether one hit, and then leaves the process stopped."""
    (watcher,) = filter(is_watcher, Path(f"/proc/{pid}/task").iterdir())
    ranges, deadline = driver_ranges(pid), time.monotonic() + seconds
    while time.monotonic() < deadline:
        os.kill(pid, signal.SIGSTOP)
        os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        # Outside a system call, this file holds -1, the stack pointer and the program counter.
        state = (watcher / "syscall").read_text().split()
        if state[0] == "-1" and any(int(state[2], 16) in each for each in ranges):
            return True
        os.kill(pid, signal.SIGCONT)
        time.sleep(random.uniform(0, 200e-6))
    return False

"""Long-lived processes, one for each configuration and kind, that work only when asked."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import machine
from plan import Configuration

HERE = Path(__file__).resolve().parent
FLUSH_SECONDS = 1.2  # a trace is appended to at least once a second


class WorkerError(Exception):
    pass


@dataclass(frozen=True)
class Tools:
    gtrace: str
    library: Path
    programs: Path
    workspace: Path
    timeout: float


def find_cupti() -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    found = [*toolkit.glob("lib64/libcupti.so*"), *toolkit.glob("extras/CUPTI/lib64/libcupti.so*")]
    return os.environ.get("GTRACE_CUPTI") or (str(found[0]) if found else None)


class Worker:
    """After its first error, a worker answers every request with that error."""

    def __init__(self, kind: str, configuration: Configuration, tools: Tools, copy: int) -> None:
        self.kind, self.configuration, self.tools = kind, configuration, tools
        self.folder = tools.workspace / f"{kind}-{configuration.name}-{copy}"
        self.folder.mkdir()
        self.log = self.folder / "log"
        self.error = ""
        self.requests, self.replies = self.open_pipe("requests"), self.open_pipe("replies")
        self.process = self.spawn("serve", "trace.zst")

    def open_pipe(self, name: str) -> int:
        """Named pipes pass through any launcher, and opening both ends never blocks."""
        os.mkfifo(self.folder / name)
        return os.open(self.folder / name, os.O_RDWR)

    def command(self, mode: str) -> list[str]:
        name = self.configuration.name
        if self.kind == "torch":
            command = [sys.executable, str(HERE / "torch_worker.py")]
        else:
            command = [str(self.tools.programs / "worker"), mode]
        if name == "sanitizer":
            return [str(machine.tool("compute-sanitizer")), *command]
        return command + {
            "profiler": ["profile"],
            "anomaly": ["anomaly"],
            "cupti": [str(find_cupti())],
        }.get(name, [])

    def spawn(self, mode: str, trace: str) -> subprocess.Popen[bytes]:
        environment = {**machine.plain_environment(), **self.configuration.settings}
        paths = filter(None, (str(HERE.parent / "gpu/programs"), environment.get("PYTHONPATH")))
        environment.update(PYTHONPATH=":".join(paths), PYTHONHASHSEED="0", OMP_NUM_THREADS="1")
        if self.configuration.traced:
            environment.update(CUDA_INJECTION64_PATH=str(self.tools.library), GTRACE_OUTPUT=trace)
        if self.configuration.name == "floor":
            floor = str(self.tools.programs / "floor")
            environment.update(CUDA_INJECTION64_PATH=floor, FLOOR_CUPTI=str(find_cupti()))
        with self.log.open("ab") as log:
            return subprocess.Popen(
                self.command(mode),
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def fail(self, reason: str) -> WorkerError:
        self.error = reason
        kill(self.process)
        return WorkerError(reason)

    def ask(self, workload: str, seconds: float) -> float:
        if self.error:
            raise WorkerError(self.error)
        os.write(self.requests, f"{workload} {seconds}\n".encode())
        deadline = time.monotonic() + seconds + self.tools.timeout
        while not select.select([self.replies], [], [], 0.2)[0]:
            if self.process.poll() is not None:
                raise self.fail(f"ended with status {self.process.returncode} in {workload}")
            if time.monotonic() > deadline:
                raise self.fail(f"ran out of time in {workload}")
        return float(os.read(self.replies, 256))

    def time_startup(self) -> float:
        start = time.perf_counter()
        process = self.spawn("once", "startup.zst")
        # Popen.wait polls when given a time-out, which would round the figure by up to 50 ms.
        while process.poll() is None and time.perf_counter() - start < self.tools.timeout:
            time.sleep(0.001)
        seconds = time.perf_counter() - start
        kill(process)
        if process.returncode != 0:
            raise self.fail(f"a fresh process ended with status {process.returncode}")
        return seconds

    def trace_so_far(self) -> tuple[int, int]:
        """Its bytes and launches."""
        trace = self.folder / "trace.zst"
        result = machine.capture([self.tools.gtrace, "show", "--json", str(trace)])
        if result.returncode != 0:
            raise self.fail(result.stderr.strip())
        counts = json.loads(result.stdout)["counts"]
        if counts["launches"] == 0:
            raise self.fail("its trace holds no launch")
        return trace.stat().st_size, counts["launches"]

    def remarks(self) -> list[str]:
        """What a reader must know to trust the column: errors, and what gtrace said."""
        lines = self.log.read_text(errors="replace").splitlines()
        if self.error:
            return [self.error, *lines[-8:]]
        return list(dict.fromkeys(line for line in lines if line.startswith("gtrace")))

    def close(self) -> None:
        kill(self.process)
        os.close(self.requests)
        os.close(self.replies)


def kill(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

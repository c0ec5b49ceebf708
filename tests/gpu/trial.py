"""One run of one check: its folder, its processes, and the log that explains a failure."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import machine

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


class Failure(Exception):
    pass


class Vague(Failure):
    """A true answer, but less sure than an idle machine must give."""


class Skip(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Failure(message)


@dataclass
class Check:
    name: str
    run: Callable  # takes a Trial, and may return a remark for the table
    sources: list
    tools: tuple = ()
    repeat: int = 1
    alone: bool = False
    faults: bool = False  # on the GPU
    unprivileged: bool = False
    slow: bool = False  # has no time limit of the usual length, and runs only when named


@dataclass
class Setup:
    gtrace: str
    library: Path
    programs: Path  # scripts and compiled programs, where any user can read them
    soak_launches: int


class Process:
    """A command in a process group of its own. Its output goes to files, which never fill up."""

    def __init__(self, command, folder, environment, stem, deadline):
        self.deadline = deadline
        self.out, self.err = folder / f"{stem}.out", folder / f"{stem}.err"
        self.name = Path(command[0]).name
        with self.out.open("wb") as out, self.err.open("wb") as err:
            self.child = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    @property
    def stdout(self):
        return self.out.read_text(errors="replace")

    @property
    def stderr(self):
        return self.err.read_text(errors="replace")

    @property
    def status(self):
        return self.child.poll()

    def wait(self):
        try:
            self.child.wait(max(0, self.deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise Failure(f"{self.name} ran out of time") from None
        if self.status == machine.SKIPPED:
            raise Skip(self.stdout.rpartition("skip: ")[2].strip())
        return self

    def succeed(self):
        require(self.wait().status == 0, f"{self.name} ended with status {self.status}")
        return self

    def stop(self):
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self.status is None:
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(self.child.pid, number)
                    self.child.wait(2)


def excerpt(text, limit):
    lines = [line[:240] for line in text.splitlines()]
    if len(lines) > limit:
        half = limit // 2
        lines = [*lines[:half], f"[{len(lines) - 2 * half} lines left out]", *lines[-half:]]
    return lines


class Trial:
    def __init__(self, setup, folder, seconds, unprivileged):
        self.setup, self.folder = setup, folder
        self.deadline = time.monotonic() + seconds
        self.confidence = ""
        self.log = []  # (command line, process)
        self.prefix = []
        self.environment = machine.plain_environment()
        self.environment.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", OMP_NUM_THREADS="1")
        folder.mkdir(parents=True)
        if unprivileged and os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
            self.prefix = AS_NOBODY
            home = str(folder)
            self.environment.update(HOME=home, TMPDIR=home, USER="nobody", LOGNAME="nobody")

    def program(self, source, *arguments):
        """The command line that runs a test program."""
        if source.suffix == ".py":
            return [sys.executable, self.setup.programs / source.name, *arguments]
        return [self.setup.programs / source.stem, *arguments]

    def start(self, command, **settings):
        command = [str(word) for word in command]
        environment = {**self.environment, **settings}
        stem = str(len(self.log) + 1)
        process = Process([*self.prefix, *command], self.folder, environment, stem, self.deadline)
        process.name = Path(command[0]).name
        words = [*(f"{name}={value}" for name, value in settings.items()), *self.prefix, *command]
        self.log.append((shlex.join(words), process))
        return process

    def start_traced(self, command, **settings):
        return self.start(command, CUDA_INJECTION64_PATH=str(self.setup.library), **settings)

    def gtrace(self, *arguments, **settings):
        return self.start([self.setup.gtrace, *arguments], **settings)

    def json(self, *arguments):
        return json.loads(self.gtrace(*arguments).succeed().stdout)

    def report(self, trace="trace.zst"):
        return self.json("show", "--json", trace)

    def text_report(self, trace="trace.zst"):
        return self.gtrace("show", trace).succeed().stdout

    def close(self):
        for _, process in self.log:
            process.stop()
        (self.folder / "commands.txt").write_text("".join(f"{line}\n" for line, _ in self.log))

    def explain(self):
        """Each command with its output. JSON is left to the kept folder: the text is shorter."""
        lines = []
        for command, process in self.log:
            lines.append(f"$ {command}  [status {process.status}]")
            if not process.stdout.startswith("{"):
                lines += excerpt(process.stdout, 44)
            lines += excerpt(process.stderr, 24)
        return lines

"""Runs the built gtrace command, and programs traced on the doubles of the driver and CUPTI."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from functools import cached_property
from pathlib import Path

from shipping import pack_function

FAKE_SOURCES = Path(__file__).resolve().parents[1] / "fake"
# There, gtrace folds the CUDA client's frames as it does a framework's.
CLIENT_FOLDER = FAKE_SOURCES / "python" / "site-packages"
TIMEOUT_SECONDS = 60
# For a post-mortem with values. Its time limit is out of the way, since a loaded machine is slow.
WITH_VALUES = {"GTRACE_POSTMORTEM_SECONDS": 50, "FAKE_CUDA_HOLDS_DATA": 1}
WITH_TENSORS = {**WITH_VALUES, "FAKE_LIBRARIES": "libtorch_cuda.so"}
ON_BUSY_GPU = {"FAKE_CUDA_BUSY": 1}
SANITIZER_REPORT = re.compile(
    r"(ERROR|WARNING): \w+Sanitizer|runtime error:|^fake driver: |^gtrace: lock order", re.M
)
LEAVE_SIGNALS = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0"
INHERITED_SETTINGS = ("GTRACE_", "CUDA_", "SLURM_", "OMPI_", "PMI", "TORCHELASTIC_")
INHERITED_NAMES = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "NO_COLOR")
TEXT = {"encoding": "utf-8", "errors": "surrogateescape"}


def clean_environment(changes=None):
    """Ours without what would steer gtrace, plus the changes. A value of None removes a name."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(INHERITED_SETTINGS) and name not in INHERITED_NAMES
    }
    merged = {**kept, **(changes or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def assert_no_sanitizer_report(stderr):
    if isinstance(stderr, str):
        assert not SANITIZER_REPORT.search(stderr), stderr


class Build:
    """What a build folder holds."""

    def __init__(self, folder):
        self.folder = folder
        self.makefile = (folder / "Makefile").read_text()
        self.sanitizer = self.variable("SANITIZER")
        self.has_cuda = self._configured("HAVE_CUDA")
        self.library = folder / ".libs" / "libgtrace.so"
        self.doubles = folder / "tests" / "fake" / ".libs"

    def variable(self, name):
        return re.search(rf"^{name} =(.*)$", self.makefile, re.M).group(1).strip()

    def _configured(self, conditional):
        return f'S["{conditional}_TRUE"]=""' in (self.folder / "config.status").read_text()

    def program(self, path):
        """A built program, given from the build folder, without libtool's wrapper script."""
        wrapper = self.folder / path
        wrapped = wrapper.parent / ".libs" / wrapper.name
        return wrapped if wrapped.exists() else wrapper

    @cached_property
    def sanitizer_runtime(self):
        """What a program that was built without the sanitizer has to preload."""
        command = [*shlex.split(self.variable("CC")), f"-print-file-name=lib{self.sanitizer}.so"]
        return subprocess.check_output(command, text=True).strip()


class Gtrace:
    """gtrace("show", "x.zst") gives a CompletedProcess. Options go to subprocess.run."""

    def __init__(self, build, folder):
        self.path = build.program("gtrace")
        self.folder = folder

    def __call__(self, *arguments, env=None, text=True, **options):
        defaults = {"cwd": self.folder, "timeout": TIMEOUT_SECONDS, **(TEXT if text else {})}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [self.path, *map(str, arguments)]
        result = subprocess.run(
            command, env=clean_environment(env), **{**defaults, **pipes, **options}
        )
        assert_no_sanitizer_report(result.stderr)
        return result

    def output(self, *arguments, **options):
        """The standard output of a command that has to succeed."""
        result = self(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def report(self, *traces):
        return json.loads(self.output("show", "--json", *(traces or ["trace.zst"])))


class Run:
    """A finished program, with what it printed and what gtrace says of it."""

    def __init__(self, gtrace, process, stdout, stderr):
        self.gtrace = gtrace
        self.pid = process.pid
        self.returncode = process.returncode
        self.stdout = stdout
        self.stderr = stderr
        self.trace = gtrace.folder / "trace.zst"

    @cached_property
    def expected(self):
        """The program's "expect NAME VALUE" lines. Whole numbers become ints."""
        pairs = re.findall(r"^expect (\S+) (.*)$", self.stdout, re.M)
        return {name: int(value) if value.isdigit() else value for name, value in pairs}

    @cached_property
    def report(self):
        return self.gtrace.report(self.trace)

    @cached_property
    def text(self):
        return self.gtrace.output("show", self.trace)


class Doubles:
    """Starts programs on the doubles. Options that are not named here go to subprocess.Popen."""

    def __init__(self, build, gtrace, folder):
        self.build = build
        self.gtrace = gtrace
        self.folder = folder
        self.started = []
        self.settings = {}  # for every program of the test

    def environment(self, changes=None, traced=True, preload=False):
        """preload is for a program that was built without the build's sanitizer, such as Python."""
        settings = {
            "LD_LIBRARY_PATH": self.build.doubles,
            "CUDA_INJECTION64_PATH": self.build.library if traced else None,
            "PYTHONPATH": CLIENT_FOLDER,
            "PYTHONDONTWRITEBYTECODE": 1,
            "ASAN_OPTIONS": f"detect_leaks=0:{LEAVE_SIGNALS}",
            "TSAN_OPTIONS": f"die_after_fork=0:{LEAVE_SIGNALS}:atexit_sleep_ms=0"
            f":suppressions='{FAKE_SOURCES / 'tsan.supp'}'",
        }
        if preload and self.build.sanitizer:
            settings["LD_PRELOAD"] = self.build.sanitizer_runtime
        return clean_environment({**settings, **self.settings, **(changes or {})})

    def scenario_command(self, name, *arguments):
        return [self.build.program("tests/fake/scenario"), name, *arguments]

    def start(self, command, env=None, traced=True, preload=False, **options):
        """Gives a Popen, which is killed with its children at the end of the test."""
        defaults = {"cwd": self.folder, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [str(word) for word in command],
            env=self.environment(env, traced, preload),
            start_new_session=True,
            **{**defaults, **TEXT, **options},
        )
        self.started.append(process)
        return process

    def finish(self, process, status=0):
        """Waits, and checks the exit status unless it is given as None."""
        stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        assert_no_sanitizer_report(stderr)
        assert status in (None, process.returncode), f"status {process.returncode}\n{stderr}"
        return Run(self.gtrace, process, stdout, stderr)

    def run(self, command, status=0, **options):
        return self.finish(self.start(command, **options), status)

    def scenario(self, name, *arguments, **options):
        """Runs one of the C scenarios in tests/fake/scenarios/."""
        return self.run(self.scenario_command(name, *arguments), **options)

    def script_command(self, script, *arguments, interpreter=sys.executable):
        """The script is named from tests/fake/python/, or by an absolute path."""
        return [interpreter, FAKE_SOURCES / "python" / script, *arguments]

    def python(self, script, *arguments, interpreter=sys.executable, **options):
        command = self.script_command(script, *arguments, interpreter=interpreter)
        return self.run(command, preload=True, **options)

    def function_command(self, function):
        """A command that runs a function of a test in a new Python, after fakecuda.start()."""
        parcel = self.folder / f"function{len(self.started)}.pickle"
        parcel.write_bytes(pack_function(function))
        return [sys.executable, "-S", Path(__file__).with_name("shipping.py"), parcel]

    def call(self, function, **options):
        return self.run(self.function_command(function), preload=True, **options)

    def kill_leftovers(self):
        for process in self.started:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.communicate()

"""Checks of what gtrace says about the host: where it is stuck, and where the wall clock went."""

import functools
import signal
import time
from pathlib import Path

from trial import Check, require

HOSTS = Path(__file__).resolve().parent / "programs/hosts.py"
STUCK_SECONDS = 10
# The part of the wall clock, and how many times its line has to be said to repeat.
REPEATS = {
    "dynamo": ("compiling", 7),
    "autotune": ("autotuning", 16),
    "cudnn": ("autotuning", 30),
    "xla": ("compiling", 24),
}


def answer(scenario):
    lines = enumerate(HOSTS.read_text().splitlines(), 1)
    return next(f"hosts.py:{n}" for n, text in lines if text.endswith(f"ANSWER {scenario}"))


def await_output(trial, process):
    while not process.stdout:
        require(process.status is None and time.monotonic() < trial.deadline, "it did not start")
        time.sleep(0.05)


def deadlock(trial):
    process = trial.start_traced(trial.program(HOSTS, "deadlock"))
    await_output(trial, process)
    time.sleep(STUCK_SECONDS)
    for opening in ("Still running", "Stopped"):
        text, seconds = trial.text_report(), trial.report()["ending"]["quiet_seconds"] or 0
        require(text.startswith(opening) and answer("deadlock") in text, "the line is not given")
        require(STUCK_SECONDS - 2.5 < seconds < STUCK_SECONDS + 2.5, f"stuck for {seconds} s")
        process.child.send_signal(signal.SIGKILL)
        process.wait()


def repeats(trial, scenario):
    began = time.monotonic()
    trial.start_traced(trial.program(HOSTS, scenario)).succeed()
    seconds = time.monotonic() - began
    text, wall = trial.text_report(), trial.report()["wall_clock"]
    counted = (sum(part["ns"] for part in wall["parts"]) + wall["before_cuda_ns"]) / 1e9
    name, count = REPEATS[scenario]
    (line, *_) = next(part for part in wall["parts"] if part["part"] == name)["lines"]
    require(line["location"] == answer(scenario) and answer(scenario) in text, f"{line} is first")
    require(0.8 * count <= line["count"] <= 1.2 * count, f"it repeats {line['count']} times")
    # The driver's own exit comes after the trace's end.
    require(0.95 * seconds - 1 < counted < 1.05 * seconds, f"{counted} s of {seconds} s")
    return f"{line['count']} times; {counted:.1f} s of {seconds:.1f} s"


def shared(trial):
    trial.start_traced(trial.program(HOSTS, "tenant"), GTRACE_OUTPUT="alone.zst").succeed()
    require(not trial.report("alone.zst")["step"]["shared"], "a lone process is said to share")
    await_output(trial, trial.start(trial.program(HOSTS, "hog")))
    trial.start_traced(trial.program(HOSTS, "tenant")).succeed()
    text = trial.text_report()
    require("another process" in text and "GPU-bound" not in text, "the other process is missed")


CHECKS = [
    Check("hosts/deadlock", deadlock, [HOSTS], unprivileged=True),
    Check("hosts/shared", shared, [HOSTS], alone=True, unprivileged=True),
    *(
        Check(
            f"hosts/{name}", functools.partial(repeats, scenario=name), [HOSTS], unprivileged=True
        )
        for name in REPEATS
    ),
]

"""Runs checks side by side, then those that fault, then those that need an idle machine."""

import collections
import contextlib
import itertools
import shutil
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import machine
from trial import Check, Failure, Process, Skip, Trial, Vague

ROW = "{:<38} {:<7} {:<16} {:>7}  {}"
SLOW_FACTOR = 10
# More faults at once stall the driver, and eleven jobs have made it lose the GPU.
MAX_FAULTING_JOBS = 4
PROBE_SECONDS = 15


@dataclass
class Tally:
    check: Check
    wanted: int
    settled: int = 0
    passed: int = 0
    repeated_alone: int = 0
    seconds: float = 0
    confidences: collections.Counter = field(default_factory=collections.Counter)
    remark: str = ""
    skipped: str = ""
    failure: str = ""

    @property
    def result(self):
        if self.failure:
            return "FAIL"
        return "pass" if self.passed == self.wanted else "skipped"

    def row(self):
        counts = self.confidences.most_common()
        confidence = " ".join(name if self.wanted == 1 else f"{n} {name}" for name, n in counts)
        remarks = [self.failure.partition("\n")[0] or self.skipped or self.remark]
        if self.wanted > 1 and self.passed:
            remarks.append(f"{self.passed} of {self.wanted} runs")
        if self.repeated_alone:
            remarks.append(f"{self.repeated_alone} vague beside other checks, so repeated alone")
        remark = "; ".join(filter(None, remarks))
        return ROW.format(self.check.name, self.result, confidence, f"{self.seconds:.1f}", remark)


def gpu_answers(trial):
    command, deadline = [sys.executable, "-c", machine.GPU_PROBE], time.monotonic() + PROBE_SECONDS
    probe = Process(command, trial.folder, trial.environment, "probe", deadline)
    with contextlib.suppress(Failure):
        probe.wait()
    probe.stop()
    return probe.status == 0


class Schedule:
    def __init__(self, setup, workspace, options):
        self.setup, self.workspace, self.options = setup, workspace, options
        self.closes_at = time.monotonic() + options.budget
        self.gpu_is_lost = False
        self.lock = threading.Lock()
        self.numbers = itertools.count(1)
        self.active = {}
        self.postponed = []

    def run(self, checks, reasons_to_skip):
        """Returns the exit status."""
        print(ROW.format("check", "result", "confidence", "seconds", "").rstrip(), flush=True)
        tallies = [Tally(check, self.options.repeat or check.repeat) for check in checks]
        runs = []
        for tally in tallies:
            tally.skipped = reasons_to_skip[tally.check.name]
            runs += [(turn, tally) for turn in range(tally.wanted)]
        # Every check gets a first run before any gets a second, and the slow starters lead.
        runs.sort(key=lambda run: (run[0], run[1].check.sources[0].suffix != ".py"))
        shared, jobs = [tally for _, tally in runs if not tally.check.alone], self.options.jobs
        self.run_all([tally for tally in shared if not tally.check.faults], jobs)
        self.run_all([each for each in shared if each.check.faults], min(jobs, MAX_FAULTING_JOBS))
        self.run_all([tally for _, tally in runs if tally.check.alone] + self.postponed, 1)

        results = collections.Counter(tally.result for tally in tallies)
        if results["FAIL"]:
            print("failed:", *(tally.check.name for tally in tallies if tally.failure))
        print(f"{results['pass']} passed, {results['FAIL']} failed, {results['skipped']} skipped")
        return 1 if results["FAIL"] else 0 if results["pass"] else machine.SKIPPED

    def run_all(self, runs, jobs):
        with ThreadPoolExecutor(jobs) as pool:
            try:
                list(pool.map(lambda tally: self.attempt(tally, crowded=jobs > 1), runs))
            except KeyboardInterrupt:
                self.closes_at = 0
                for trial in list(self.active.values()):
                    trial.close()
                raise

    def attempt(self, tally, crowded):
        if self.gpu_is_lost and not tally.skipped:
            tally.skipped = "the GPU stopped answering"
        if time.monotonic() > self.closes_at and not tally.skipped:
            tally.skipped = "out of time"
        if tally.failure or tally.skipped:
            with self.lock:
                self.settle(tally)
            return
        check, number, began = tally.check, next(self.numbers), time.monotonic()
        trial = self.active[number] = Trial(
            self.setup,
            self.workspace / f"{check.name.replace('/', '.')}.{number}",
            self.options.timeout * (SLOW_FACTOR if check.slow else 1),
            check.unprivileged or self.options.unprivileged,
        )
        try:
            outcome = check.run(trial)
        except (Failure, Skip) as error:
            outcome = error
        except Exception as error:  # most often a report that lacks a field
            outcome = Failure(f"{error!r}\n{traceback.format_exc()}")
        self.conclude(self.active.pop(number), isinstance(outcome, Failure))
        with self.lock:
            tally.seconds += time.monotonic() - began
            self.record(tally, trial, outcome, crowded)

    def conclude(self, trial, failed):
        trial.close()
        if failed and not self.gpu_is_lost and not gpu_answers(trial):
            self.gpu_is_lost = True
        if failed and not any("show" in line and "--json" not in line for line, _ in trial.log):
            with contextlib.suppress(Failure):
                trial.deadline = time.monotonic() + 10
                trial.text_report(".")
            trial.close()
        if self.options.keep:
            kept = self.options.keep / trial.folder.name
            kept.mkdir(parents=True, exist_ok=True)
            for path in filter(
                lambda path: path.is_file() and path.suffix != ".capsule", trial.folder.iterdir()
            ):
                shutil.copy(path, kept)

    def record(self, tally, trial, outcome, crowded):
        if isinstance(outcome, Vague) and crowded:
            tally.repeated_alone += 1
            self.postponed.append(tally)
            return
        if trial.confidence:
            tally.confidences[trial.confidence] += 1
        if isinstance(outcome, Skip):
            tally.skipped = str(outcome)
        elif not isinstance(outcome, Failure):
            tally.passed += 1
            tally.remark = outcome or ""
        elif not tally.failure:
            lines = [*str(outcome).splitlines(), f"in {trial.folder.name}:", *trial.explain()]
            tally.failure = "\n    | ".join(lines)
        self.settle(tally)

    def settle(self, tally):
        tally.settled += 1
        if tally.settled == tally.wanted:
            _, newline, details = tally.failure.partition("\n")
            print(tally.row().rstrip() + newline + details, flush=True)

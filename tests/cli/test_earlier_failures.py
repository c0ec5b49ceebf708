"""Reruns keep the trace of every failure, and only those."""

import contextlib
import os
import signal

import fakecuda as gpu
import pytest
from sketch import Sketch


def run_out_of_memory():
    gpu.status("cuMemAlloc_v2", gpu.words(0), 1 << 40)


def have_a_launch_refused():
    with contextlib.suppress(gpu.CudaError):
        gpu.launch("shrink", grid=(0, 1, 1))


def be_killed_in_a_stall():
    def stall_is_on_disk():
        with open("trace.zst", "rb") as trace:
            return any(trace.read()[-16:-8])  # the last index's distance to an incident

    gpu.launch("spinning", gate=1)
    gpu.wait_until(stall_is_on_disk)
    os.kill(os.getpid(), signal.SIGKILL)


def go_on_with_less_memory():
    run_out_of_memory()
    gpu.launch("smaller")
    gpu.synchronize()


def make_a_harmless_error():
    assert gpu.status("cuMemFree_v2", 4096)


def be_killed_after_a_stall():
    gpu.launch("slow", us=1_000_000)
    gpu.synchronize()
    gpu.pass_time(1)
    os.kill(os.getpid(), signal.SIGKILL)


def rerun(doubles, times):
    for _ in range(times):
        doubles.scenario("healthy", 1, 1)
    return sorted(path.name for path in doubles.folder.glob("trace*"))


def explanation(report):
    return {name: report[name] for name in report if name != "trace"}


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (run_out_of_memory, "Out of memory"),
        (have_a_launch_refused, "grid 0x1x1"),
        (be_killed_in_a_stall, "Stalled kernel"),
    ],
)
def test_a_failure_with_no_sticky_error_is_kept(doubles, program, words):
    doubles.call(program, status=None)
    assert rerun(doubles, 4) == ["trace.zst", "trace.zst.old", "trace.zst.old.1"]
    assert words in doubles.gtrace.output("show", "trace.zst.old.1")


@pytest.mark.parametrize(
    "program", [go_on_with_less_memory, make_a_harmless_error, be_killed_after_a_stall]
)
def test_a_run_that_got_over_its_trouble_is_not(doubles, program):
    doubles.call(program, status=None)
    assert rerun(doubles, 2) == ["trace.zst", "trace.zst.old"]


class LongRun(Sketch):
    """Five segments, each with the sketch's events. An incident follows the one that is named."""

    SEGMENTS = 5
    incident_after = SEGMENTS - 1

    def blocks(self):
        process, last, *incident = super().blocks()
        blocks = [process]
        for number in range(self.SEGMENTS):
            checkpoint = {"events_before": number * len(self.events)}
            blocks.append(
                {"batch": {**last["batch"], "starts_segment": 1, "checkpoint": checkpoint}}
            )
            blocks += incident if number == self.incident_after else []
        return blocks


@pytest.mark.parametrize("failure", ["memory", "fault", "early fault"])
def test_a_kept_trace_is_trimmed_and_tells_the_same(doubles, build, failure):
    sketch = LongRun()
    site = sketch.site(("train.py", 5, "main"))
    sketch.allocate(0x7000, 1 << 20, site)
    sketch.launch("step", site)
    if failure == "memory":
        sketch.error(2, "cuMemAlloc", site, 1 << 40)
    else:
        sketch.fail(sketch.call("launch", site, "step"))
        sketch.incident_after = 0 if failure == "early fault" else sketch.incident_after
    original = sketch.save(build, doubles.folder / "trace.zst").read_bytes()
    whole = doubles.gtrace.report()
    rerun(doubles, 1)
    assert (doubles.folder / "trace.zst.old").read_bytes() == original
    assert rerun(doubles, 1) == ["trace.zst", "trace.zst.old", "trace.zst.old.1"]
    kept = doubles.gtrace.report("--only", "trace.zst.old.1")
    assert explanation(kept) == explanation(whole)
    assert kept["trace"]["trimmed_events"] == 3 * len(sketch.events)
    log = doubles.gtrace("log", "trace.zst.old.1")
    assert len(log.stdout.splitlines()) == 2 * len(sketch.events)
    assert "damaged" not in log.stderr

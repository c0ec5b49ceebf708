"""What a warm launch costs in instructions, which unlike its time is the same on every run."""

import re
import shutil

import pytest

FRAMES = 30
LAUNCHES = 5000


def test_a_warm_launch_stays_within_its_budget(doubles, build, tmp_path):
    if build.sanitizer or "-O2" not in build.variable("CFLAGS"):
        pytest.skip("the budget is for an optimised build")
    if not shutil.which("valgrind"):
        pytest.skip("valgrind is not installed")
    # The count runs inside gtrace's callback, and pauses in the doubles' event and clock.
    callgrind = [
        *"valgrind -q --tool=callgrind --collect-bus=yes --separate-threads=yes".split(),
        *"--fair-sched=yes --toggle-collect=callback --toggle-collect=cuEventRecord*".split(),
        *"--toggle-collect=read_clock --zero-before=counted_launches*".split(),
        "--callgrind-out-file=counts",
    ]
    command = [*callgrind, *doubles.scenario_command("deep", FRAMES, LAUNCHES)]
    run = doubles.run(command)
    assert run.report["counts"]["launches"] == 2 * LAUNCHES

    totals = re.search(r"^totals: (\d+) (\d+)", (tmp_path / "counts-01").read_text(), re.M)
    instructions, bus_locked = (int(total) / LAUNCHES for total in totals.groups())
    print(f"{instructions:.0f} instructions a launch, {bus_locked:.2f} of them bus-locked")
    assert 10 * FRAMES < instructions <= 1500
    # The fraction is from the few launches that turn a page or wake the watcher.
    assert round(bus_locked) == 2

"""What a warm launch costs in instructions, which unlike its time is the same on every run."""

import os
import re
import shutil

import fakecuda as gpu
import faketensor as ft
import pytest

FRAMES = 30
LAUNCHES = 5000
PYTHON_FRAMES = 20
OPERATORS = 500


@pytest.fixture
def counted(doubles, build, tmp_path):
    """Gives a function that runs a command, and counts in these functions and gtrace's callback."""
    if build.sanitizer or "-O2" not in build.variable("CFLAGS"):
        pytest.skip("the budget is for an optimised build")
    if "-flto" in build.variable("CFLAGS"):
        pytest.skip("link-time optimisation merges the functions that start and stop the count")
    if not shutil.which("valgrind"):
        pytest.skip("valgrind is not installed")

    def run(command, times, start, functions=(), **options):
        # The count pauses in the doubles' event and clock.
        toggles = ["callback", "cuEventRecord*", "read_clock", *functions]
        callgrind = [
            *"valgrind -q --tool=callgrind --collect-bus=yes --separate-threads=yes".split(),
            *(f"--toggle-collect={name}" for name in toggles),
            *f"--fair-sched=yes --zero-before={start} --callgrind-out-file=counts".split(),
        ]
        # The first half warms it up.
        report = doubles.run([*callgrind, *command], **options).report
        assert report["counts"]["launches"] == 2 * times
        totals = re.search(r"^totals: (\d+) (\d+)", (tmp_path / "counts-01").read_text(), re.M)
        instructions, bus_locked = (int(total) / times for total in totals.groups())
        print(f"{instructions:.0f} instructions each, {bus_locked:.2f} of them bus-locked")
        return instructions, bus_locked

    return run


def test_a_warm_launch_stays_within_its_budget(doubles, counted):
    command = doubles.scenario_command("deep", FRAMES, LAUNCHES)
    instructions, bus_locked = counted(command, LAUNCHES, "counted_launches*")
    assert 10 * FRAMES < instructions <= 1500
    # The fraction is from the few launches that turn a page or wake the watcher.
    assert round(bus_locked) == 2


def test_a_warm_operator_from_python_stays_within_its_budget(doubles, counted):
    """It allocates its result, launches, and frees its input."""

    def program():
        def descend(depth):
            if depth:
                return descend(depth - 1)
            x = ft.of([1.0])
            for _ in range(2):
                os.getloadavg()  # the count starts again here
                for turn in range(OPERATORS):
                    x = ft.apply("add", x, 1.0, count=0)
                    if turn % 64 == 0:
                        gpu.step_watcher()

        descend(PYTHON_FRAMES)

    command, settings = doubles.function_command(program), {"FAKE_LIBRARIES": "libtorch_cuda.so"}
    instructions, bus_locked = counted(
        command, OPERATORS, "getloadavg", ["follow_block"], env=settings
    )
    assert 3 * 10 * PYTHON_FRAMES < instructions <= 7500
    assert bus_locked < 8

"""The runner of the GPU checks spares the GPU. Its checks here start no program."""

import importlib
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

JOBS = 8


@pytest.fixture
def schedule(source_dir, monkeypatch):
    monkeypatch.syspath_prepend(source_dir / "tests/gpu")
    return importlib.import_module("schedule")


def run(schedule, folder, judges, jobs, faults):
    checks = [
        schedule.Check(f"check{number}", judge, [Path("program.cu")], faults=faults)
        for number, judge in enumerate(judges)
    ]
    options = SimpleNamespace(
        budget=600, repeat=None, jobs=jobs, timeout=60, unprivileged=False, keep=None
    )
    runner = schedule.Schedule(SimpleNamespace(gtrace="true"), folder, options)
    return runner.run(checks, {check.name: None for check in checks})


@pytest.mark.parametrize(("faults", "most"), [(False, JOBS), (True, 4)])
def test_only_a_few_checks_fault_at_once(schedule, tmp_path, faults, most):
    together, threads = threading.Barrier(most, timeout=30), set()

    def judge(_trial):
        threads.add(threading.get_ident())
        together.wait()
        time.sleep(0.1)

    assert run(schedule, tmp_path, [judge] * JOBS, JOBS, faults) == 0
    assert len(threads) == most


@pytest.mark.parametrize(
    ("probe", "ending"),
    [("exit(0)", "2 passed, 1 failed, 0 skipped"), ("exit(1)", "0 passed, 1 failed, 2 skipped")],
)
def test_nothing_more_runs_on_a_lost_gpu(schedule, tmp_path, monkeypatch, capsys, probe, ending):
    def fails(_trial):
        raise schedule.Failure("it ran out of time")

    monkeypatch.setattr(schedule.machine, "GPU_PROBE", probe)
    assert run(schedule, tmp_path, [fails, lambda _: None, lambda _: None], 1, True) == 1
    assert capsys.readouterr().out.splitlines()[-1] == ending

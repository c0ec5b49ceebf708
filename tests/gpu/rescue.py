"""Checks of gtrace.rescue(). The programs compare the bytes themselves."""

import functools
import json
from pathlib import Path

from expectations import SETTINGS
from trial import Check, require

PROGRAMS = Path(__file__).resolve().parent / "programs"
ARRAYS, LARGE, TENSORS = (PROGRAMS / f"rescue_{name}.py" for name in ("arrays", "large", "tensors"))
LEAST_GB = 10
LEAST_GB_PER_SECOND = 2
LARGE_EXTRA_SECONDS = 300  # to hash the state four times, and to write and load it


def passes(trial, source, name):
    scenario, *options = name.split("+")
    settings = {key: value for option in options for key, value in SETTINGS[option].items()}
    process = trial.start_traced(trial.program(source, scenario), **settings).succeed()
    require("passed" in process.stdout, "the program did not reach its end")
    verdict, wanted = trial.report()["verdict"], "clean" if scenario == "healthy" else "fault"
    require(verdict == wanted, f"verdict {verdict}")


def full_gpu(trial):
    """A job that dies and is resumed must end with the same bits as one that never died."""
    trial.deadline += LARGE_EXTRA_SECONDS
    try:
        died = json.loads(trial.start_traced(trial.program(LARGE, "die")).succeed().stdout)
        require(died["rescued"] == died["before"], "the rescued state differs")
        resumed = trial.start(trial.program(LARGE, "resume")).succeed().stdout
    finally:
        (trial.folder / "last.pt").unlink(missing_ok=True)
    straight = trial.start(trial.program(LARGE, "straight")).succeed().stdout
    require(resumed == straight, "training went on differently from the rescued state")
    size, free = died["bytes"] / 1e9, died["free"] >> 20
    rate = size / died["seconds"]
    remark = f"{size:.1f} GB at {rate:.1f} GB/s, with {free} MiB of the GPU free"
    require(size >= LEAST_GB and rate >= LEAST_GB_PER_SECOND, remark)
    return remark


SCENARIOS = {
    TENSORS: "healthy assert assert+expandable assert+async address optimizer written",
    ARRAYS: "cupy numba jax",
}
CHECKS = [
    Check("rescue/full_gpu", full_gpu, [LARGE], faults=True, alone=True, unprivileged=True),
    *(
        Check(
            f"rescue/{name}",
            functools.partial(passes, source=source, name=name),
            [source],
            faults=name != "healthy",
            # Beside other faults the suspects may be more, and so may the warnings.
            alone=source == TENSORS,
            unprivileged=True,
        )
        for source, names in SCENARIOS.items()
        for name in names.split()
    ),
]

"""Checks that a planted NaN is followed to its line, after the fault and by the watch."""

import functools
from pathlib import Path

from expectations import SETTINGS
from trial import Check, require

PLANTED = Path(__file__).resolve().parent / "programs/planted_nan.py"
GRADIENT = PLANTED.parent.parent / "cases/nan_sqrt_backward.py"
MODES = ("eager", "compiled", "graph")
SEEDS = 30


def lines_of(place):
    """A fused kernel has the lines of all that it was compiled from."""
    return {each["location"] for each in [place, *place["compiled_from"]]}


def planted(trial, seed, watched):
    """Rewinding may fail to reach the origin, but must not name another."""
    settings = {**SETTINGS["provenance"], **(SETTINGS["watched"] if watched else {})}
    process = trial.start_traced(trial.program(PLANTED, MODES[seed % 3], seed), **settings)
    process.wait()
    wanted, report = f"{PLANTED.name}:{int(process.stdout)}", trial.report()
    require(report["verdict"] == "fault", f"verdict {report['verdict']}")
    rewound = report["origin"] or {}
    found = rewound.get("kind") not in (None, "held")
    if found:
        require(wanted in lines_of(rewound["work"][0]), f"not {wanted}: {rewound['text']}")
    if watched:
        seen = (report["nan"] or {}).get("origin")
        require(seen and wanted in lines_of(seen), f"the watch missed {wanted}")
    return "rewinding found it" if found else f"rewinding stopped: {rewound.get('limit')}"


def earlier_step(trial):
    """Without the watch, a NaN gradient of the step before is out of reach."""
    trial.start_traced(trial.program(GRADIENT)).wait()
    origin, text = trial.report()["origin"], trial.text_report()
    outcome = origin["kind"], origin["limit"]
    require(outcome == ("held", "optimizer"), f"the origin's kind and limit are {outcome}")
    require("in the weights" in text and "GTRACE_NAN=1" in text, "the watch is not advised")


CHECKS = [
    Check(
        f"origins/{MODES[seed % 3]}{seed}{'+watched' if watched else ''}",
        functools.partial(planted, seed=seed, watched=watched),
        [PLANTED],
        faults=True,
        unprivileged=True,
    )
    for watched in (False, True)
    for seed in range(SEEDS)
]
CHECKS.append(
    Check("origins/earlier_step", earlier_step, [GRADIENT], faults=True, unprivileged=True)
)

"""Judges what a post-mortem found, and hinders its helper."""

import contextlib
import os
import re
import signal
import stat
import time
from pathlib import Path

import blame
import machine
from trial import Skip, Vague, require


def judge_values(culprit, wanted):
    value, _, position = wanted.partition("@")
    guilty = [buffer for buffer in culprit["buffers"] if buffer["looks_guilty"]]
    first = [(each["position"], each["value"]) for each in guilty[0]["outliers"]] if guilty else []
    texts = [buffer["text"] for buffer in culprit["buffers"]]
    require(first[:1] == [(int(position), int(value))], f"not {wanted}: {texts}")


def judge_instruction(rerun, expected):
    require(rerun["instruction"], "the instruction was not found")
    frames = rerun["instruction"]["frames"]
    places = expected.places("INSTRUCTION")
    require(blame.has_frame(frames[:1], places), f"{frames[:1]} is not {blame.spell(places)}")
    if len(frames) > 1 or "inlined" in expected.fields:
        places = expected.places("INLINED")
        require(blame.has_frame(frames[1:], places), f"{frames[1:]} lacks {blame.spell(places)}")


def judge_access(access, expected):
    wanted, places = expected.fields["access"], expected.places("INSTRUCTION")
    require(access and access["kind"] == wanted, f"the driver's record is {access}, not {wanted}")
    if places and wanted != "page":
        require(blame.has_frame(access["frames"], places), f"{access} lacks {blame.spell(places)}")


def judge(report, expected):
    fields, first = expected.fields, report["suspects"][0]
    culprit = blame.find_culprit(report, expected)
    if report["confidence"] == "likely" and (first["rerun"] or {}).get("outcome") == "reproduced":
        require(culprit is first, "an innocent launch is called likely because it failed again")
    if "access" in fields:
        judge_access(report["access"], expected)
    if "outlier" in fields:
        judge_values(culprit, fields["outlier"])
    if "rerun" not in fields:
        return
    trouble = report["postmortem"]["trouble"]
    if trouble:
        raise Vague(f"the post-mortem was cut short: {trouble}")
    rerun = culprit["rerun"]
    require(rerun and rerun["outcome"] == fields["rerun"], f"{rerun} is not {fields['rerun']}")
    if "lines" in fields:
        judge_instruction(rerun, expected)


def judge_replay(trial, report, expected):
    """The job has ended, and its capsule does all that again."""
    (capsule,) = trial.folder.glob("*.capsule")
    require(stat.S_IMODE(capsule.stat().st_mode) == 0o600, "others can read the capsule")
    judge(trial.json("replay", "--json"), expected)
    trial.gtrace("replay").succeed()
    if not machine.tool("compute-sanitizer"):
        raise Skip("no compute-sanitizer")
    tools = f"{Path(trial.setup.gtrace).parent}:{Path(machine.tool('compute-sanitizer')).parent}"
    checked = trial.start(["sh", "-c", report["sanitizer_command"]], PATH=f"{tools}:/usr/bin:/bin")
    named = re.search(r"(Address|Access at|Access to) (0x[0-9a-f]+)", checked.wait().stdout)
    require(named, "compute-sanitizer gave no address")
    table, indices = report["suspects"][0]["buffers"][1:3]
    wanted = int(table["address"], 16) + 4 * indices["outliers"][0]["value"]
    require(int(named[2], 16) == wanted, f"compute-sanitizer gave {named[2]}, not {wanted:#x}")


def descendants(pid):
    """Each process below this one, with its depth."""
    children = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parent = int(path.read_text().rpartition(") ")[2].split()[1])
            children.setdefault(parent, []).append(int(path.parent.name))
    found = [(pid, 0)]
    for parent, depth in found:
        found += [(child, depth + 1) for child in children.get(parent, [])]
    return found[1:]


def kill_helper_midway(process):
    """The helper is the job's grandchild, and is at work once it has a child of its own."""
    while process.status is None:
        below = descendants(process.child.pid)
        if any(depth == 3 for _, depth in below):
            os.kill(next(pid for pid, depth in below if depth == 2), signal.SIGKILL)
            return
        time.sleep(0.01)

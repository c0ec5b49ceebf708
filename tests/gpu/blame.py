"""Judges a report against what a program expects. A wrong `exact` is told apart from all else."""

import re
from pathlib import PurePath

from trial import Failure, Vague, require

CONFIDENCES = ["none", "range", "likely", "exact"]
ERROR_CODES = {
    "assert": {710},
    "illegal-address": {700},
    "invalid-value": {1},
    "misaligned": {716},
    "out-of-memory": {2},
    "trap": {715, 719},  # which one depends on the GPU
}


def objects_in(value):
    """Every JSON object inside a value, itself included."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)


def has_frame(value, places):
    frames = (frame for frame in objects_in(value) if frame.get("file"))
    return any((PurePath(frame["file"]).name, frame.get("line")) in places for frame in frames)


def names_line(text, places):
    """A fused kernel has several, as in "model.py:16, 17"."""
    return any(re.search(rf"{re.escape(file)}:(\d+, )*{line}\b", text) for file, line in places)


def gives(value, places):
    """Whether a part of a report has one of the lines, as a frame or as its location."""
    locations = " ".join(entry.get("location") or "" for entry in objects_in(value))
    return has_frame(value, places) or names_line(locations, places)


def spell(places):
    return " or ".join(f"{file}:{line}" for file, line in places)


def own_lines(value, file):
    frames = (frame for frame in objects_in(value) if (frame.get("file") or "").endswith(file))
    return [frame.get("line") for frame in frames]


def differences(suspect, expected):
    """How a suspect differs from the culprit."""
    fields, file = expected.fields, expected.source.name
    stacks = [suspect["python"], suspect["native"]]
    if fields.get("waiter") != "unknown" and not has_frame(stacks, expected.places("CULPRIT")):
        yield f"lines {own_lines(stacks, file)}, not {spell(expected.places('CULPRIT'))}"
    if fields.get("blame") == "replay":
        return
    if not re.search(fields.get("kernel", ""), suspect["kernel"] or ""):
        yield f"kernel is not {fields['kernel']}"
    facts = {**suspect, **(suspect.get("graph") or {})}
    for name in ("kind", "launch", "node", "replay", "thread"):
        if name in fields and str(facts.get(name)) != fields[name]:
            yield f"{name} {facts.get(name)}, not {fields[name]}"
    captured = expected.places("CAPTURED")
    if captured and not has_frame(suspect["captured_at"], captured):
        yield f"captured at {own_lines(suspect['captured_at'], file)}, not {spell(captured)}"


def describe(suspects, expected):
    lines = [f"\n{len(suspects)} suspects"]
    for suspect in suspects[:6]:
        wrong = "; ".join(differences(suspect, expected)) or "the culprit"
        lines.append(f"launch {suspect['launch']} {(suspect['kernel'] or '')[:100]}: {wrong}")
    return "\n".join(lines)


def find_culprit(report, expected):
    suspects = report["suspects"]
    culprits = [suspect for suspect in suspects if not any(differences(suspect, expected))]
    if report["confidence"] == "exact" and (not culprits or culprits[0] is not suspects[0]):
        raise Failure("WRONG EXACT" + describe(suspects, expected))
    require(culprits, "the culprit is not listed" + describe(suspects, expected))
    return culprits[0]


def judge_explanation(culprit, expected):
    fields = expected.fields
    kinds = [finding["kind"] for finding in culprit["findings"]]
    require(fields.get("absent") not in kinds, f"a false finding: {culprit['findings']}")
    if "finding" in fields:
        require(fields["finding"] in kinds, f"no {fields['finding']} finding, only {kinds}")
        found = [finding for finding in culprit["findings"] if finding["kind"] == fields["finding"]]
        places = expected.places("FINDING")
        require(not places or gives(found, places), f"the finding does not give {spell(places)}")
    if "autograd" in fields:
        node = culprit.get("autograd_node")
        require(node == fields["autograd"], f"autograd node {node}, not {fields['autograd']}")
        require(culprit["borrowed"], "the Python stack is not marked as borrowed")
    places, forward = expected.places("FORWARD"), (culprit["forward"] or {}).get("location")
    require(not places or names_line(forward or "", places), f"the forward line is {forward}")


def judge_confidence(report, culprit, expected):
    fields, confidence, suspects = expected.fields, report["confidence"], report["suspects"]
    least, most = fields.get("confidence", "exact"), fields.get("most", "exact")
    rank, listing = CONFIDENCES.index, describe(suspects, expected)
    require(rank(confidence) <= rank(most), f"{confidence} claims more than is known{listing}")
    require(confidence != "likely" or culprit is suspects[0], f"WRONG LIKELY{listing}")
    if "also" in fields:
        listed = any(re.search(fields["also"], suspect["kernel"] or "") for suspect in suspects)
        require(listed, f"{fields['also']} was running too, but is not listed{listing}")
    if rank(confidence) < rank(least):
        raise Vague(f"{confidence}, not {least}{listing}")
    require(least == "range" or culprit is suspects[0], f"the culprit is not first{listing}")


def require_verdict(report, verdict):
    require(report["verdict"] == verdict, f"verdict {report['verdict']}, not {verdict}")


def judge_fault(trial, report, expected):
    trial.confidence = report["confidence"]
    require_verdict(report, "fault")
    if "error" in expected.fields:
        error, wanted = report["error"], expected.fields["error"]
        require(error["code"] in ERROR_CODES[wanted], f"error {error}, not {wanted}")
    culprit = find_culprit(report, expected)
    judge_confidence(report, culprit, expected)
    judge_explanation(culprit, expected)
    wanted, occurrence = expected.fields.get("occurrence"), report["occurrence"]
    require(wanted in (None, str(occurrence)), f"occurrence {occurrence}, not {wanted}")


def judge_clean(report, rejection=None):
    kind = (report["rejection"] or {}).get("kind")
    require(kind == rejection, f"the headline is {report['headline']}")
    require_verdict(report, "clean")
    require(not report["suspects"], "a clean run has suspects")
    require(report["counts"]["launches"] > 0, "no launch was recorded")
    require(report["counts"]["lost"] == 0, f"{report['counts']['lost']} events were lost")

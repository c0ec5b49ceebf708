"""Judges what gtrace says in a framework's terms: tensors, compiled lines and collectives."""

import collections
import json
import re

import blame
from trial import require

CENSUS_TOLERANCE = 0.01
LEAST_AUDITED = 300
MAX_LINES = 24


def judge_text(text, expected):
    text = " ".join(text.split())
    for pattern in expected.patterns("says"):
        require(re.search(pattern, text), f"the text report does not say {pattern}")
    for pattern in [*expected.patterns("never"), *expected.fields.get("never", "").split()]:
        require(not re.search(pattern, text), f"the text report says {pattern}")
    for place in expected.places("NAMED"):
        require(blame.names_line(text, [place]), f"the text does not give {blame.spell([place])}")
    require(expected.fields.get("hint", "") in text, "the text report lacks its hint")


def judge_length(text):
    """A job's table comes before the report of its failure."""
    lines = re.split(r"^From .*\n\n?", text, flags=re.MULTILINE)[-1].count("\n")
    require(lines <= MAX_LINES, f"the text report has {lines} lines")


def judge_compiled(culprit, text, expected):
    culprit = culprit["captured_at"] or culprit
    wanted, operators = expected.fields.get("operators"), culprit["compiled_operators"]
    require(not wanted or wanted in (operators or "").split(", "), f"the operators are {operators}")
    if "compiled" in expected.fields:
        places = expected.places("COMPILED")
        found = blame.gives(culprit["compiled_from"], places) and blame.names_line(text, places)
        require(found, f"the kernel is not said to be compiled from {blame.spell(places)}")


def start(trial, expected, **settings):
    command = trial.program(expected.source, *expected.arguments)
    return trial.start_traced(command, **expected.settings, **settings)


def judge_view(trial, process, expected):
    for pattern in expected.patterns("prints"):
        require(re.search(pattern, process.stdout), f"the program does not print {pattern}")
    text = trial.gtrace(*expected.view).succeed().stdout
    judge_text(text, expected)
    return text


def described(trial, expected):
    judge_length(judge_view(trial, start(trial, expected).wait(), expected))


def rejected(trial, expected):
    start(trial, expected).wait()
    kind = (trial.report()["rejection"] or {}).get("kind")
    require(kind == expected.fields["kind"], f"the rejection is {kind}")
    judge_length(trial.text_report())
    judge_text(trial.text_report(), expected)


def clean(trial, expected):
    judge_view(trial, start(trial, expected).succeed(), expected)
    blame.judge_clean(trial.report("." if "." in expected.view else "trace.zst"))


def unlogged(trial, expected):
    """The driver's log has the same errors as without gtrace."""
    command = trial.program(expected.source, *expected.arguments)
    runs = [start(command, CUDA_LOG_FILE="stderr") for start in (trial.start, trial.start_traced)]
    plain, traced = (
        collections.Counter(re.findall(r"\[CUDA\]\[E\] (Returning .*)", run.succeed().stderr))
        for run in runs
    )
    require(not traced - plain, f"gtrace adds {dict(traced - plain)}")
    blame.judge_clean(trial.report())


def leak(trial, expected):
    start(trial, expected).succeed()
    blame.judge_clean(trial.report())
    growing = [each for each in trial.json("mem", "--json")["holders"] if each["growth_per_second"]]
    found = len(growing) == 1 and blame.names_line(growing[0]["location"], expected.places("NAMED"))
    require(found, f"said to grow: {[each['location'] for each in growing]}")
    judge_text(trial.gtrace("mem").succeed().stdout, expected)


def census(trial, expected):
    truth = json.loads(start(trial, expected).succeed().stdout)
    memory, lines = trial.json("mem", "--json"), collections.Counter()
    for holder in filter(lambda each: each["tensors"], memory["holders"]):
        line = (holder["location"] or ":0").rpartition(":")[2]
        lines["0" if holder["borrowed"] else line] += holder["bytes"]
    pairs = {f"line {line}": (lines[line], size) for line, size in truth.pop("lines").items()}
    pairs.update({name: (memory["tensors"][name], size) for name, size in truth.items()})
    worst = max(abs(ours / theirs - 1) for ours, theirs in pairs.values())
    require(worst <= CENSUS_TOLERANCE, f"gtrace and PyTorch differ: {pairs}")
    return f"{len(pairs)} figures, within {worst:.2%}"


def audited(trial, expected):
    stderr = start(trial, expected, GTRACE_AUDIT="1").succeed().stderr
    counts = re.search(r"launches accused, and (\d+) of (\d+) of a race", stderr)
    require(counts and int(counts[2]) >= LEAST_AUDITED, "too few launches were audited")
    require(counts[1] == "0", f"{counts[1]} of {counts[2]} launches were accused of a race")
    return f"no race in {counts[2]} launches"


def slowest(trial, expected):
    start(trial, expected, GTRACE_PROFILE="timing").succeed()
    first = trial.json("top", "--by", "source", "--json")["rows"][0]
    ((file, line),) = expected.places("COMPILED")
    require(first["location"] == f"{file}:{line}", f"the slowest line is {first['location']}")
    names = [row["name"] for row in trial.json("top", "--by", "operator", "--json")["rows"]]
    require(expected.fields["operators"] in names[:2], f"the operators are {names}")


def ranges(trial, expected):
    command = trial.program(expected.source, *expected.arguments)
    trial.gtrace("run", "--profile=timing", *command).succeed()
    counts = {
        row["name"]: row["count"] for row in trial.json("top", "--by=range", "--json")["rows"]
    }
    inherited = counts.get("backward", 0) > counts.get("forward", 0) > counts.get("[no range]", 0)
    require(inherited, f"launches by range: {counts}")


def stuck(trial, expected):
    require(start(trial, expected).wait().status != 0, "the job did not hang")
    job = trial.report(".")["job"]
    require(
        job and job["stall"] == expected.fields["stall"], f"the stall is {job and job['stall']}"
    )
    absent = [str(each["rank"]) for each in job["members"] if each["role"] == "absent"]
    require(absent == expected.fields.get("absent", "").split(), f"absent ranks: {absent}")
    judge_text(trial.text_report(".").partition("\nFrom ")[0], expected)


def straggling(trial, expected):
    start(trial, expected).succeed()
    job = trial.report(".")["job"]
    require(str(job["straggler_rank"]) == expected.fields["straggler"], str(job["members"]))
    judge_text(trial.text_report("."), expected)


def paced(trial, expected):
    start(trial, expected).succeed()
    blame.judge_clean(trial.report())
    causes = [each["cause"] for each in trial.report()["step"]["causes"]]
    require(causes[:1] == [expected.fields["cause"]], f"the causes are {causes}")
    judge_text(trial.text_report(), expected)


JUDGES = (
    described,
    rejected,
    clean,
    unlogged,
    leak,
    census,
    audited,
    slowest,
    ranges,
    stuck,
    straggling,
    paced,
)

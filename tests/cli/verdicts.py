"""Compares gtrace's report on a run with what the program said to expect."""

import json
import time


def prose(text):
    return " ".join(text.split())


def user_line(place):
    """The user's innermost Python line in a suspect or another place."""
    return next(frame["line"] for frame in place["python"] if frame["user"])


def kernel_of(suspect):
    return suspect["kernel"].split("(")[0]


def kernels(run):
    return [kernel_of(suspect) for suspect in run.report["suspects"]]


def findings(suspect, kind):
    return [finding for finding in suspect["findings"] if finding["kind"] == kind]


def accusations(suspect):
    return {finding["kind"] for finding in suspect["findings"] if finding["accuses"]}


def place_lines(finding):
    return {place["role"]: user_line(place) for place in finding["places"]}


def is_culprit(suspect, expected):
    observers = {
        "kernel": kernel_of,
        "launch": lambda each: each["launch"],
        "thread": lambda each: each["thread"],
        "line": lambda each: user_line(each) if each["python"] else each["native"][0]["line"],
        "captured_line": lambda each: each["captured_at"] and user_line(each["captured_at"]),
    }
    compared = observers.keys() & expected.keys()
    assert compared, f"the program did not say which launch to expect: {expected}"
    return all(observers[name](suspect) == expected[name] for name in sorted(compared))


def holds_culprit(suspect, expected):
    """A replay whose nodes are unknown stands for all of them."""
    is_replay = suspect["kind"] == "graph-launch"
    return is_culprit(suspect, expected) or (is_replay and suspect["launch"] == expected["launch"])


def describe(run):
    return f"{run.expected}\n{run.stderr}\n{run.text}"


def assert_sound(run):
    """What holds however late the watcher was: the culprit is listed, and `exact` is right."""
    report = run.report
    assert report["verdict"] == "fault", describe(run)
    if run.expected.get("error"):
        assert report["error"]["code"] == run.expected["error"]
    assert any(holds_culprit(each, run.expected) for each in report["suspects"]), describe(run)
    if report["confidence"] == "exact":
        assert len(report["suspects"]) == 1, describe(run)
        assert is_culprit(report["suspects"][0], run.expected), describe(run)


def exactly(run):
    assert_sound(run)
    assert run.report["confidence"] == "exact", describe(run)
    return run


def exact_suspect(doubles, program, **options):
    return exactly(doubles.call(program, **options)).report["suspects"][0]


def narrowed_to(names, run):
    assert_sound(run)
    assert sorted(kernels(run)) == sorted(names), describe(run)
    return run


def assert_clean(run):
    assert run.expected.get("error", 0) == 0
    assert run.stderr == ""
    assert run.report["verdict"] == "clean", run.text
    assert run.report["suspects"] == []
    assert run.report["counts"]["lost"] == 0
    if "launches" in run.expected:
        assert run.report["counts"]["launches"] == run.expected["launches"]


def events(run, *filters):
    lines = run.gtrace.output("log", "--json", *filters, run.trace).splitlines()
    return [json.loads(line) for line in lines]


def await_report(gtrace, holds, trace="trace.zst", seconds=60):
    """The report on a running program, or on those in ".", once it is as wanted."""
    # Without --only, a rank's report may be that of another rank of its job.
    source = [trace] if trace == "." else ["--only", trace]
    deadline = time.monotonic() + seconds
    while True:
        result = gtrace("show", "--json", *source)
        if result.returncode == 0 and holds(report := json.loads(result.stdout)):
            return report
        assert time.monotonic() < deadline, result.stdout + result.stderr
        time.sleep(0.05)

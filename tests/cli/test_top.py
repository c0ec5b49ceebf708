"""gtrace top, on traces whose right answers are known."""

import csv
import io
import json
import random

import pytest
from profile_traces import (
    CAPTURED,
    COUNTERS,
    FORWARD,
    GRAPH_NODE,
    HEAD,
    LOG,
    MS,
    QUERY,
    SAMPLED,
    SECOND,
    TIMING,
    US,
    Trace,
    two_kernels,
)


@pytest.fixture
def top(build, gtrace, tmp_path):
    def run(trace, *options):
        return gtrace.output("top", *options, trace.save(build, tmp_path / "trace.zst"))

    return run


@pytest.fixture
def profile(top):
    return lambda trace, *options: json.loads(top(trace, "--json", *options))


def table(rows, *fields):
    return [tuple(row[field] for field in fields) for row in rows]


def notes(result):
    return " ".join(note["text"] for note in result["notes"])


def sampled_run(**process):
    trace = Trace(SAMPLED, **process)
    for step in range(4):
        trace.launch("slow", step * 10 * MS)
        trace.launch("quick", step * 10 * MS + 10 * US)
        trace.sample("slow", step * 10 * MS + MS, 2 * MS)
        trace.sample("slow", step * 10 * MS + 3 * MS, MS)
    return trace


def test_kernels_come_longest_first_with_exact_times(profile):
    result = profile(two_kernels())
    assert (result["tier"], result["estimated"], result["total_ns"]) == ("timing", False, 7 * MS)
    assert table(result["rows"], "name", "symbol", "count", "total_ns", "mean_ns", "p99_ns") == [
        ("gemm", "gemm", 10, 6 * MS, 600 * US, 600 * US),
        ("gather(float*, int)", "_Z6gatherPfi", 10, MS, 100 * US, 100 * US),
    ]
    assert result["rows"][0]["share"] == pytest.approx(6 / 7, rel=1e-5)


def test_lines_and_functions_are_the_users(profile):
    lines = profile(two_kernels(), "--by", "line")["rows"]
    assert table(lines, "file", "line", "name", "total_ns") == [
        ("/home/ada/model.py", 22, "forward", 6 * MS),
        ("/home/ada/model.py", 19, "forward", MS),
    ]
    functions = profile(two_kernels(), "--by", "function")["rows"]
    assert table(functions, "name", "line", "count", "total_ns") == [("forward", None, 20, 7 * MS)]


def test_text_names_the_tier_and_honours_the_limit(top):
    text = top(two_kernels(), "--by", "line", "--limit", "1")
    assert "measured (timing tier)" in text
    assert "85.7%" in text and "model.py:22 in forward" in text
    assert "and 1 more" in text and "14.3%" not in text and "~" not in text


def test_window_holds_what_begins_in_it(profile):
    result = profile(two_kernels(), "--from", "0.0022", "--to", "0.004")
    assert table(result["rows"], "symbol", "count") == [("gemm", 2), ("_Z6gatherPfi", 1)]
    assert profile(two_kernels(), "--from", "100")["rows"] == []


def test_percentiles_are_within_one_percent(profile):
    generator = random.Random(5)
    lengths = [int(generator.lognormvariate(11, 2)) + 1 for _ in range(2000)]
    trace = Trace()
    for step, length in enumerate(lengths):
        trace.span("k", step * SECOND, length)
    row = profile(trace)["rows"][0]
    lengths.sort()
    assert (row["min_ns"], row["max_ns"]) == (lengths[0], lengths[-1])
    for percent in (50, 90, 99):
        assert row[f"p{percent}_ns"] == pytest.approx(lengths[20 * percent - 1], rel=0.01)


def test_samples_are_estimates_and_counts_come_from_launches(profile, top):
    result = profile(sampled_run())
    assert (result["tier"], result["estimated"]) == ("sampled", True)
    assert table(result["rows"], "name", "count", "total_ns", "mean_ns", "p50_ns", "estimated") == [
        ("slow", 4, 12 * MS, 3 * MS, None, True),
        ("quick", 4, 0, None, None, True),
    ]
    text = top(sampled_run())
    assert "an estimate (sampled tier)" in text and "~12" in text and "p50" not in text


def test_no_mean_is_made_from_samples_of_a_part_of_the_run(profile):
    result = profile(sampled_run(environment=["GTRACE_PROFILE_DELAY=0.5"]))
    assert result["rows"][0]["mean_ns"] is None
    assert "Only part of the run" in notes(result)


def test_sampled_graph_nodes_have_no_count(profile):
    trace = Trace(SAMPLED)
    trace.launch("node", MS)
    trace.launch("captured", 2 * MS, flags=CAPTURED)
    trace.sample("node", 3 * MS, 50 * MS, flags=GRAPH_NODE)
    assert table(profile(trace)["rows"], "name", "count", "mean_ns") == [("node", None, None)]


def test_a_stream_that_waits_uses_no_gpu_time(profile):
    trace = sampled_run()
    for subject in ("wait-event", "wait-value", "host-function"):
        trace.sample(None, SECOND, SECOND, subject=subject)
    trace.sample(None, 2 * SECOND, MS, subject="copy")
    rows = profile(trace)["rows"]
    assert table(rows, "name", "total_ns") == [("slow", 12 * MS), ("[copy]", MS), ("quick", 0)]


def test_launches_outside_the_timed_part_are_not_counted(profile):
    trace = two_kernels()
    trace.launch("gemm", SECOND)
    trace.launch("untimed", SECOND)
    assert table(profile(trace)["rows"], "symbol", "count") == [("gemm", 10), ("_Z6gatherPfi", 10)]


def test_a_fall_in_mid_run_is_told_with_its_remedy(profile, top):
    trace = two_kernels()
    trace.tier = SAMPLED
    trace.launch("gemm", SECOND)
    trace.sample("gemm", SECOND, 2 * MS)
    trace.note("Another tool took the activity buffers.", "Run without torch.profiler.")
    result = profile(trace)
    assert (result["tier"], result["estimated"]) == ("timing", True)
    assert table(result["rows"], "count", "total_ns", "mean_ns", "estimated") == [
        (11, 8 * MS, 600 * US, True),
        (10, MS, 100 * US, False),
    ]
    assert "tier changed" in notes(result)
    text = top(trace)
    assert "took the activity buffers" in text and "Run without torch.profiler." in text


def test_idle_time_is_the_gaps_between_all_streams_in_any_order(profile):
    trace = Trace()
    trace.span("last", 9 * MS, MS)
    trace.span("beside", 2 * MS, 3 * MS, stream=8)
    trace.span("first", MS, 2 * MS)
    trace.span("inside", 3 * MS, MS)
    trace.span("elsewhere", 6 * MS, MS, device=1, stream=9)
    devices = profile(trace)["devices"]
    assert table(devices, "device", "busy_ns", "idle_ns") == [(0, 5 * MS, 4 * MS), (1, MS, 0)]
    assert devices[0]["longest_gaps"] == [
        {"start_ns": 5 * MS, "length_ns": 4 * MS, "before": "last"}
    ]


def test_waits_resources_and_device_use(profile, top):
    trace = Trace()
    trace.span("k", MS, 3 * MS, registers=32, shared_bytes=1024, occupancy=10000)
    trace.span("k", 5 * MS, MS, registers=64, shared_bytes=512, occupancy=2000)
    trace.event("sync-stream", MS, [700], stack=LOG)
    trace.event("sync-context", 2 * MS, [300], stack=LOG)
    trace.event("sync-event", 3 * MS, [5, 1], stack=HEAD, flags=QUERY)
    trace.event("utilization", 4 * MS, [8000, 1000, 3000])
    trace.event("utilization", 5 * MS, [6000, 0, 5000])
    result = profile(trace)
    assert table(result["rows"], "registers", "shared_bytes", "occupancy_percent") == [
        (64, 1024, 80)
    ]
    assert table(result["waits"], "line", "count", "total_ns") == [(40, 2, MS)]
    assert table(result["devices"], "sm_percent", "tensor_percent", "dram_percent") == [(70, 5, 40)]
    text = top(trace)
    assert "train.py:40 in main" in text and "SM 70.0%" in text and "80.0%" in text


def test_counters_say_what_bounds_a_kernel(profile, top):
    trace = Trace(COUNTERS)
    kernels = {"copy": (1200, 8800), "gemm": (9100, 2000), "tiny": (100, 50)}
    for step, (kernel, (sm, dram)) in enumerate(kernels.items(), 1):
        trace.run(kernel, step * SECOND, MS)
        trace.event("counters", step * SECOND, [MS, sm, dram, 5000], kernel=kernel)
    result = profile(trace)
    assert (result["tier"], result["total_ns"]) == ("counters", 3 * MS)
    assert table(result["rows"], "name", "sm_percent", "dram_percent", "bound") == [
        ("copy", 12, 88, "memory"),
        ("gemm", 91, 20, "compute"),
        ("tiny", 1, 0.5, "neither"),
    ]
    assert "memory  copy" in top(trace)


def test_refused_counters_give_the_timing_tier(profile):
    trace = Trace(TIMING, asked=COUNTERS)
    trace.run("k", MS, MS)
    trace.note("Counters were refused.", "Ask an administrator.")
    result = profile(trace)
    assert (result["tier"], result["tier_asked"]) == ("timing", "counters")
    assert result["notes"] == [
        {"text": "Counters were refused.", "remedy": "Ask an administrator."}
    ]


def test_ranges_have_gpu_and_host_time(profile):
    trace = Trace()
    trace.run("k", MS, 2 * MS, label="forward")
    trace.run("k", 4 * MS, MS)
    trace.event("range", 0, [5 * MS], label="step")
    trace.event("range", 900 * US, [200 * US], label="forward")
    rows = profile(trace, "--by", "range")["rows"]
    assert table(rows, "name", "total_ns", "range_count", "range_host_ns") == [
        ("forward", 2 * MS, 1, 200 * US),
        ("[no range]", MS, None, None),
        ("step", 0, 1, 5 * MS),
    ]
    assert "does not see NVTX" in notes(profile(sampled_run(), "--by", "range"))


def trimmed_run():
    trace = Trace()
    trace.trim(9000, SECOND, [("old", FORWARD, {"calls": 40, "spans": 40, "span_ns": 80 * MS})])
    trace.run("new", 2 * SECOND, MS)
    trace.run("old", 3 * SECOND, MS)
    trace.start_segment()
    trace.checkpoint(9004, [("old", FORWARD, {"calls": 41, "spans": 41, "span_ns": 81 * MS})])
    trace.run("old", 4 * SECOND, MS)
    return trace


def test_trimmed_parts_count_once_from_the_first_checkpoint(profile):
    result = profile(trimmed_run())
    assert table(result["rows"], "name", "count", "total_ns") == [
        ("old", 42, 82 * MS),
        ("new", 1, MS),
    ]
    assert result["trimmed_events"] == 9000 and "come from a checkpoint" in notes(result)


def test_a_window_leaves_trimmed_parts_out(profile):
    result = profile(trimmed_run(), "--from", "0.5")
    assert result["total_ns"] == 3 * MS and "left out" in notes(result)


def test_csv_holds_no_formula_and_keeps_its_shape(top):
    names = ["=cmd|' /C calc'!A0", "+1", "-1", "@SUM(A1)", "  =1", "\t=1", 'a,"b"\nc']
    trace = Trace()
    for step, name in enumerate(names, 1):
        trace.run(name, step * MS, 100 * US)
    rows = list(csv.DictReader(io.StringIO(top(trace, "--csv"))))
    expected = ["'" + name for name in names[:5]] + ["\\x09=1", 'a,"b"\\x0ac']
    assert [row["name"] for row in rows] == expected
    assert set(table(rows, "total_ns", "tier", "estimated", "bound")) == {
        ("100000", "timing", "false", "")
    }


@pytest.mark.parametrize("by", ["kernel", "line", "function", "range"])
def test_hostile_names_stay_text(top, profile, by):
    evil = b"\x1b[2J\xff\n%s%n"
    trace = Trace()
    trace.run(evil, MS, MS, stack=[(evil, 1, evil)], label=evil)
    trace.note(evil, evil)
    text = top(trace, "--by", by)
    assert "\\x1b[2J\\xff\\x0a%s%n" in text and "\x1b" not in text
    assert profile(trace, "--by", by)["rows"][0]["name"] == "\x1b[2J\\xff\n%s%n"


def test_an_empty_trace_has_an_empty_profile(top):
    assert "none was recorded" in top(Trace(SAMPLED))
    assert top(Trace(), "--csv").count("\n") == 1


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["--json", "--csv"], "one of"),
        (["--from", "2", "--to", "1"], "later than"),
        (["--to", "0"], "later than"),
        (["--by", "stack"], "kernel"),
        (["--limit", "-1"], "whole number"),
    ],
)
def test_usage_errors(gtrace, options, complaint):
    result = gtrace("top", *options)
    assert result.returncode == 2 and complaint in result.stderr


OUTPUTS = {
    "show --html": "page.html",
    "top -o": "top.txt",
    "top --json -o": "top.json",
    "top --csv -o": "top.csv",
    "export -o": "timeline.json",
    "export --format folded -o": "stacks.folded",
}


@pytest.mark.parametrize("command", OUTPUTS)
def test_output_never_replaces_a_file_of_another_kind(gtrace, source_dir, tmp_path, command):
    traces = source_dir / "tests/traces"
    trace = (traces / "v1-training.zst").read_bytes()
    files = {
        "trace.zst": trace,
        "trace.0123abcd.capsule": (traces / "v1-lookup.capsule").read_bytes(),
        OUTPUTS[command]: trace,
        "train.py": b"steps = 100\n",
        "notebook.ipynb": b'{\n  "cells": []\n}\n',
    }
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents)
    for number, other in enumerate(OUTPUTS.keys() - {command}):
        gtrace.output(*other.split(), f"other{number}")
        files[f"other{number}"] = (tmp_path / f"other{number}").read_bytes()
    link = tmp_path / f"link.{OUTPUTS[command]}"
    link.symlink_to("train.py")
    for name in (*files, link):
        result = gtrace(*command.split(), name, "trace.zst")
        assert result.returncode == 1 and "not overwritten" in result.stderr, name
    assert {name: (tmp_path / name).read_bytes() for name in files} == files


@pytest.mark.parametrize("command", OUTPUTS)
def test_output_replaces_a_file_of_its_own_kind(gtrace, source_dir, tmp_path, command):
    def write(name, trace):
        gtrace.output(*command.split(), name, source_dir / "tests/traces" / trace)
        return (tmp_path / name).read_text()

    expected = write("new", "v1-step-sync.zst")
    assert write("earlier", "v1-training.zst") != expected
    (tmp_path / "empty").touch()
    (tmp_path / OUTPUTS[command]).write_text("by another program")
    for name in ("earlier", "empty", OUTPUTS[command]):
        assert write(name, "v1-step-sync.zst") == expected

"""gtrace export: the timeline's structure, and folded stacks."""

import json
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pytest
from profile_traces import (
    FORWARD,
    GRAPH_NODE,
    LOG,
    MS,
    PINNED_MEMORY,
    SAMPLED,
    SECOND,
    US,
    Trace,
    two_kernels,
)

DEBIAN_FLAME_GRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")


class Timeline:
    """Loading checks what Perfetto demands: slices of a track nest, and arrows meet slices."""

    def __init__(self, text):
        self.events = json.loads(text)["traceEvents"]
        self.names = {}
        self.tracks = defaultdict(list)
        for event in self.events:
            event["start"] = round(event["ts"] * US)
            event["end"] = event["start"] + round(event.get("dur", 0) * US)
            event["track"] = event["pid"], event["tid"]
            if event["name"] == "thread_name":
                self.names[event["track"]] = event["args"]["name"]
            if event["ph"] == "X":
                self.tracks[event["track"]].append(event)
        for slices in self.tracks.values():
            self.check_nesting(slices)
        starts = {event["id"]: self.slice_at(event) for event in self.select(ph="s")}
        self.arrows = [(starts.pop(end["id"]), self.slice_at(end)) for end in self.select(ph="f")]
        assert not starts

    @staticmethod
    def check_nesting(slices):
        open_ends = []
        for event in sorted(slices, key=lambda event: (event["start"], -event["end"])):
            while open_ends and open_ends[-1] <= event["start"]:
                open_ends.pop()
            assert not open_ends or event["end"] <= open_ends[-1], event
            open_ends.append(event["end"])

    def slice_at(self, point):
        (found,) = [
            e for e in self.tracks[point["track"]] if e["start"] <= point["start"] < e["end"]
        ]
        return found

    def select(self, **wanted):
        return [event for event in self.events if wanted.items() <= event.items()]


@pytest.fixture
def export(build, gtrace, tmp_path):
    def run(trace, *options):
        return gtrace.output("export", *options, trace.save(build, tmp_path / "trace.zst"))

    return run


@pytest.fixture
def timeline(export):
    return lambda trace, *options: Timeline(export(trace, *options))


def test_an_arrow_leads_from_each_launch_to_its_kernel(timeline):
    result = timeline(two_kernels())
    assert len(result.arrows) == 20
    for launch, kernel in result.arrows:
        assert launch["args"]["launch"] == kernel["args"]["launch"]
        assert launch["args"]["kernel"] == kernel["name"]
        assert (result.names[launch["track"]], launch["tid"]) == ("python", 4121)
        assert result.names[kernel["track"]] == "stream 7"
    first = result.select(cat="gpu")[0]
    assert (first["name"], first["start"], first["end"]) == ("gather", MS, MS + 100 * US)
    assert first["args"]["line"] == "model.py:19"


def test_a_span_that_is_stored_before_its_launch_has_its_arrow(timeline):
    trace = two_kernels()
    trace.batch["events"].reverse()
    assert len(timeline(trace).arrows) == 20


def test_no_arrow_starts_in_a_trimmed_part(timeline):
    trace = Trace()
    trace.trim(100, SECOND, [])
    trace.span("orphan", SECOND + MS, MS, queued_ns=5 * MS)
    trace.run("k", 2 * SECOND, MS)
    assert [kernel["name"] for _, kernel in timeline(trace).arrows] == ["k"]


def test_times_keep_their_nanoseconds(timeline):
    trace = Trace()
    trace.run("k", 3600 * SECOND + 1234, 567)
    result = timeline(trace)
    assert (result.arrows[0][1]["start"], result.arrows[0][1]["dur"]) == (
        3600 * SECOND + 1234,
        0.567,
    )


def test_a_window_has_no_arrow_from_outside_it(timeline):
    result = timeline(two_kernels(), "--from", "0.002", "--to", "0.003")
    assert [event["name"] for event in result.select(cat="gpu")] == ["gather", "gemm"]
    assert [kernel["name"] for _, kernel in result.arrows] == ["gemm"]


def test_only_work_that_overlaps_leaves_its_streams_track(timeline):
    trace = Trace()
    trace.span("late", 9 * MS, MS)
    trace.span("left", MS, 2 * MS, flags=GRAPH_NODE)
    trace.span("right", 2 * MS, 2 * MS, flags=GRAPH_NODE)
    trace.span("joined", 4 * MS, MS, flags=GRAPH_NODE)
    result = timeline(trace)
    assert {event["name"]: result.names[event["track"]] for event in result.select(cat="gpu")} == {
        "late": "stream 7",
        "left": "stream 7",
        "right": "stream 7 (overlapping)",
        "joined": "stream 7",
    }


def test_ranges_nest_though_their_starts_are_rounded(timeline):
    trace = Trace()
    trace.event("range", MS + 5000, [4900], label="first")
    trace.event("range", MS + 9950, [1000], label="second")
    trace.event("range", MS + 900, [10100], label="outer")
    ranges = timeline(trace).select(cat="nvtx")
    assert len(ranges) == 3 and len({event["track"] for event in ranges}) == 1


def test_samples_are_marked_as_estimates(timeline):
    trace = Trace(SAMPLED)
    trace.launch("k", MS)
    trace.sample("k", 4 * MS, 2 * MS)
    trace.sample("next", 5900 * US, MS)
    trace.event("sync-stream", 2 * MS, [3000], call="cuStreamSynchronize", stack=LOG)
    result = timeline(trace)
    assert [(e["name"], e["dur"]) for e in result.select(cat="estimate")] == [
        ("k (estimate)", 2000),
        ("next (estimate)", 900),
    ]
    assert result.select(name="cuStreamSynchronize")[0]["dur"] == 3000


def test_memory_is_what_is_live_on_the_device(timeline):
    trace = Trace()
    trace.allocate(MS, 0x1000, 100)
    trace.allocate(2 * MS, 0x2000, 50)
    trace.allocate(3 * MS, 0x9000, 7777, memory=PINNED_MEMORY)
    trace.allocate(4 * MS, 0x1000, 100, kind="free")

    def levels(*options):
        counters = timeline(trace, *options).select(ph="C")
        return [(event["start"], event["args"]["bytes"]) for event in counters]

    assert levels() == [(MS, 100), (2 * MS, 150), (4 * MS, 50)]
    assert levels("--from", "0.003") == [(3 * MS, 150), (4 * MS, 50)]


def test_the_fault_is_marked_and_joined_to_its_launch(timeline):
    trace = two_kernels()
    trace.fault({7: ["culprit", "bystander"]})
    result = timeline(trace)
    (mark,) = result.select(cat="fault")
    assert "710" in mark["name"]
    launch, suspect = result.arrows[-1]
    assert (launch["args"]["kernel"], suspect["name"]) == ("culprit", "suspect (exact): culprit")
    assert not timeline(trace, "--to", "0.005").select(cat="fault")


def test_hostile_names_leave_the_timeline_valid(timeline):
    evil = b'"}]\\\xff\n'
    trace = Trace(command=[{"hex": evil.hex()}])
    trace.run(evil, MS, MS, stack=[(evil, 1, evil)], label=evil)
    trace.note(evil, evil)
    assert timeline(trace).select(cat="gpu")[0]["name"] == '"}]\\\\xff\\x0a'


def test_an_empty_trace_gives_a_valid_timeline(timeline):
    assert not timeline(Trace()).tracks


def test_a_failed_write_is_reported(build, gtrace, tmp_path):
    path = two_kernels().save(build, tmp_path / "trace.zst")
    with open("/dev/full", "w") as full:
        result = gtrace("export", path, stdout=full)
    assert result.returncode == 1 and "cannot write" in result.stderr


def test_folded_stacks_go_from_the_outermost_line_to_the_kernel(export):
    assert export(two_kernels(), "--format", "folded").splitlines() == [
        "train.py:31 in main;model.py:22 in forward;gemm 6000000",
        "train.py:31 in main;model.py:19 in forward;gather 1000000",
    ]
    assert ";module.py:1750 in _call_impl;" in export(two_kernels(), "--format", "folded", "--full")


def test_folded_estimates_say_so(build, gtrace, tmp_path):
    trace = Trace(SAMPLED)
    trace.sample("k", MS, MS, stack=[])
    result = gtrace("export", "--format", "folded", trace.save(build, tmp_path / "trace.zst"))
    assert result.stdout == "[no stack];k 1000000\n" and "estimate" in result.stderr


def test_flamegraph_pl_reads_every_stack(export):
    script = shutil.which("flamegraph.pl") or DEBIAN_FLAME_GRAPH
    if not Path(script).exists():
        pytest.skip("flamegraph.pl is not installed")
    trace = two_kernels()
    trace.run("a;b\nc 12", 20 * MS, 3 * MS, stack=[("x;y.py", 1, "f g"), *FORWARD])
    folded = export(trace, "--format", "folded")
    result = subprocess.run(["perl", script], input=folded, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    titles = [e.text for e in ElementTree.fromstring(result.stdout).iterfind(".//{*}title")]
    assert "gemm (6,000,000 samples, 60.00%)" in titles
    assert "a,b\\x0ac 12_ (3,000,000 samples, 30.00%)" in titles


def test_a_recorded_run_has_an_arrow_to_every_kernel(doubles, gtrace):
    doubles.python("train.py", 20, env={"GTRACE_PROFILE": "timing", "FAKE_CUDA_REAL_CLOCK": 1})
    result = Timeline(gtrace.output("export"))
    pairs = [
        (launch["args"]["launch"], kernel["args"]["launch"]) for launch, kernel in result.arrows
    ]
    assert sorted(pairs) == [(number, number) for number in range(1, 81)]
    assert "in backward" in gtrace.output("export", "--format", "folded").splitlines()[0]

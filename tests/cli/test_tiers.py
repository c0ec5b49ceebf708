"""The timing and counters tiers, and the fall from each to the next, on the doubles."""

import collections
import ctypes
import json

import fakecuda as cuda
import pytest
import verdicts
from fakecuda import cu, launch, new, synchronize

TIMING = {"GTRACE_PROFILE": "timing"}
COUNTERS = {"GTRACE_PROFILE": "counters"}

TIMING_CALLS = [
    "cuptiActivityRegisterTimestampCallback",
    "cuptiActivityRegisterCallbacks",
    "cuptiActivityEnable",
]
COUNTER_CALLS = [
    "cuptiProfilerInitialize",
    "cuptiDeviceGetChipName",
    "cuptiProfilerGetCounterAvailability",
    "cuptiProfilerHostInitialize",
    "cuptiProfilerHostConfigAddMetrics",
    "cuptiProfilerHostGetConfigImageSize",
    "cuptiProfilerHostGetConfigImage",
    "cuptiRangeProfilerEnable",
    "cuptiRangeProfilerGetCounterDataSize",
    "cuptiRangeProfilerCounterDataImageInitialize",
    "cuptiRangeProfilerSetConfig",
    "cuptiRangeProfilerStart",
    "cuptiRangeProfilerStop",
    "cuptiRangeProfilerDecodeData",
    "cuptiRangeProfilerGetCounterDataInfo",
    "cuptiProfilerHostEvaluateToGpuValues",
]


def events(run, kind):
    return verdicts.events(run, "--kind", kind)


def short_name(event):
    return event["kernel"].partition("(")[0]


def kernel_counts(run, kind):
    return collections.Counter(short_name(event) for event in events(run, kind) if event["kernel"])


def profile_notes(run):
    return [note for note in run.report["notes"] if note["kind"] == "profile"]


def assert_fell_to(run, tier, because):
    """One calm line, and a note with a remedy."""
    (note,) = profile_notes(run)
    assert because in note["text"] and note["remedy"]
    told = [line for line in run.stderr.splitlines() if "going on" in line]
    assert told == [f"gtrace: {note['text']}"]
    assert told[0].endswith(f"the {tier} profile")
    assert run.report["profile"]["tier"] == tier
    return note


def test_a_span_has_its_launch_and_exact_time(doubles):
    def program():
        stream = cuda.stream()
        launch("wait", stream, us=5000)
        cuda.note("line", launch("scale", stream, us=250, block=(256, 1, 1), shared=4096))
        synchronize()

    run = doubles.call(program, env=TIMING)
    (first, span), (_, call) = events(run, "span"), events(run, "launch")
    assert (first["gpu_ns"], span["gpu_ns"]) == (5_000_000, 250_000)
    for field in ("launch", "kernel", "thread", "stream", "python", "block"):
        assert span[field] == call[field]
    assert run.expected["line"] in [frame["line"] for frame in span["python"]]
    assert span["time"] >= first["time"] + 0.005 - 2e-6
    assert span["time"] - span["queued_ns"] / 1e9 == pytest.approx(call["time"], abs=3e-6)

    row = json.loads(run.gtrace.output("top", "--json"))["rows"][1]
    assert (row["registers"], row["shared_bytes"], row["occupancy_percent"]) == (64, 4096, 50)
    assert not events(run, "sample") and not profile_notes(run)


def test_copies_and_memsets_are_timed(doubles):
    def program():
        source, target = new.MemAlloc_v2(4096), new.MemAlloc_v2(4096)
        cu.MemsetD8_v2(source, 0, 4096)
        cu.MemcpyDtoD_v2(target, source, 4096)
        synchronize()

    spans = events(doubles.call(program, env=TIMING), "span")
    assert [span["call"].partition("_")[0] for span in spans] == ["cuMemsetD8", "cuMemcpyDtoD"]


@pytest.mark.parametrize("markers", ["events", "memory"])
def test_graph_nodes_have_their_capture_lines_and_no_marker_shows(doubles, markers):
    def program():
        stream = cuda.stream()
        with cuda.capture(stream) as graph:
            cuda.note("embed", launch("embed", stream, us=30))
            cuda.note("decode", launch("decode", stream, us=70))
        executable = graph.instantiate()
        for _ in range(3):
            cuda.replay(executable, stream)
        synchronize()

    run = doubles.call(program, env={**TIMING, "GTRACE_MARKERS": markers})
    spans = events(run, "span")
    assert [(short_name(span), span["launch"]) for span in spans] == [
        (name, replay) for replay in (1, 2, 3) for name in ("embed", "decode")
    ]
    for span in spans:
        assert run.expected[short_name(span)] in [frame["line"] for frame in span["python"]]


def test_every_launch_of_a_long_run_is_timed(doubles):
    run = doubles.scenario("healthy", 10_000, 1, env=TIMING)
    rows = json.loads(run.gtrace.output("top", "--json"))["rows"]
    assert [(row["count"], row["total_ns"]) for row in rows] == [(5_000, 5_000_000)] * 2
    assert run.report["counts"]["lost"] == 0 and not profile_notes(run)


def test_timings_reach_the_disk_while_the_program_runs(doubles, gtrace):
    doubles.start(doubles.scenario_command("endless", 5), env=TIMING)
    cuda.wait_until(lambda: gtrace("log", "--kind", "span", "--json").stdout)


def test_dropped_records_are_counted(doubles):
    run = doubles.scenario("healthy", 20, 10, env={**TIMING, "FAKE_CUPTI_DROP": 7})
    assert len(events(run, "span")) == 13
    assert run.report["counts"]["lost"] == 7


@pytest.mark.parametrize(
    "settings",
    [TIMING, COUNTERS, {**COUNTERS, "GTRACE_COUNTERS_LIMIT": 50}],
    ids=["timing", "after the counters", "while measured"],
)
def test_a_fault_is_attributed_and_earlier_timings_survive(doubles, settings):
    run = doubles.scenario("fault", cuda.ILLEGAL_ADDRESS, 1, env=settings, status=-6)
    assert run.report["verdict"] == "fault"
    assert run.report["suspects"][0]["launch"] == 21
    assert sorted(span["launch"] for span in events(run, "span")) == list(range(1, 21))
    assert not profile_notes(run) and run.report["counts"]["lost"] == 0


@pytest.mark.parametrize("tier", ["sampled", "timing", "counters"])
def test_only_the_requested_parts_are_profiled(doubles, tier):
    def program():
        for name in ("first", "second"):
            launch("outside", us=30_000)
            synchronize()
            cuda.step_watcher()
            cu.ProfilerStart()
            launch(name, us=100_000)
            synchronize()
            cu.ProfilerStop()
        launch("outside", us=30_000)
        synchronize()

    run = doubles.call(program, env={"GTRACE_PROFILE": tier, "GTRACE_PROFILE_FROM": "api"})
    kind = {"sampled": "sample", "timing": "span", "counters": "counters"}[tier]
    assert set(kernel_counts(run, kind)) == {"first", "second"}


def test_a_delay_and_a_duration_choose_the_part(doubles):
    def program():
        for _ in range(80):
            launch("step")
            synchronize()
            cuda.pass_time(0.01)

    window = {"GTRACE_PROFILE_DELAY": 0.2, "GTRACE_PROFILE_DURATION": 0.4}
    run = doubles.call(program, env={**TIMING, **window})
    inside = [call["launch"] for call in events(run, "launch") if 0.2 <= call["time"] < 0.6]
    assert [span["launch"] for span in events(run, "span")] == inside


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({**TIMING, "GTRACE_PROFILE_FROM": "api"}, "never called cudaProfilerStart"),
        ({**TIMING, "GTRACE_PROFILE_DELAY": "1h"}, "shorter than GTRACE_PROFILE_DELAY"),
        ({**COUNTERS, "GTRACE_COUNTERS_KERNEL": "absent"}, "no launch was chosen"),
    ],
)
def test_an_empty_profile_is_explained(doubles, settings, why):
    (note,) = profile_notes(doubles.scenario("healthy", 4, 10, env=settings))
    assert why in note["text"]


def test_nvtx_ranges_are_recorded_and_label_their_launches(doubles, build):
    settings = {**TIMING, "NVTX_INJECTION64_PATH": build.library, "FIRST_NVTX_RANGE": "set-up"}
    if "nvtx_ranges" not in doubles.run(doubles.scenario_command("")[:1], status=None).stderr:
        pytest.skip("built without NVTX's headers")
    run = doubles.scenario("nvtx_ranges", env=settings)
    assert run.expected == {"depth": 1, "unmatched_pop": 1}
    labels = collections.Counter(span["range"] for span in events(run, "span"))
    assert labels == {"set-up": 1, "étape 🚀": 2, "forward": 3, "reduce": 4}

    ranges = {each["range"]: each for each in events(run, "range")}
    assert set(ranges) == {*labels, "epoch", "deep"}
    outer, inner = ranges["epoch"], ranges["forward"]
    assert ranges["set-up"]["time"] <= outer["time"] <= inner["time"]
    assert outer["duration_ns"] > inner["duration_ns"] > 0
    assert inner["thread"] == run.pid


def test_device_wide_use_comes_from_nvml(doubles, gtrace):
    settings = {**TIMING, "FAKE_NVML": "healthy"}
    doubles.start(doubles.scenario_command("endless", 5), env=settings)

    def readings():
        return gtrace("log", "--kind", "utilization", "--json").stdout.splitlines()

    cuda.wait_until(readings)
    use = json.loads(readings()[0])
    assert (use["sm"], use["tensor"], use["dram"]) == (8050, 4025, 2000)


def test_counters_say_what_bounds_each_kernel(doubles):
    def program():
        runs = cuda.pinned_int()
        for name in ["copy"] * 5 + ["product"] * 5:
            launch(name, us=100, data=cuda.ctypes.addressof(runs))
        synchronize()
        cuda.expect("runs", runs.value)

    run = doubles.call(program, env=COUNTERS)
    assert run.expected["runs"] == 10
    assert kernel_counts(run, "counters") == {"copy": 3, "product": 3}
    top = json.loads(run.gtrace.output("top", "--json"))
    fields = ("count", "total_ns", "sm_percent", "dram_percent", "bound")
    assert {row["name"][:4]: tuple(row[field] for field in fields) for row in top["rows"]} == {
        "copy": (5, 500_000, pytest.approx(12.8), pytest.approx(87.6), "memory"),
        "prod": (5, 500_000, pytest.approx(65.6), pytest.approx(0.4), "compute"),
    }
    assert top["tier"] == "counters" and run.report["counts"]["lost"] == 0


@pytest.mark.parametrize("wanted", ["reduce", "_Z6reduce", "reduce(int*, int"])
def test_the_filter_and_the_limit_choose_launches(doubles, wanted):
    settings = {**COUNTERS, "GTRACE_COUNTERS_KERNEL": wanted, "GTRACE_COUNTERS_LIMIT": 7}
    run = doubles.scenario("healthy", 20, 10, env=settings)
    assert kernel_counts(run, "counters") == {"reduce": 7}
    assert kernel_counts(run, "span") == {"scale": 10, "reduce": 10}


def test_counters_leave_captures_and_collectives_alone(doubles):
    def program():
        captured, other = cuda.stream(), cuda.stream()
        with cuda.capture(captured, cuda.CAPTURE_RELAXED):
            launch("node", captured)
            launch("beside", other)
        launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL", other)
        launch("after", other)
        synchronize()

    run = doubles.call(program, env=COUNTERS)
    assert run.expected["error"] == 0
    assert kernel_counts(run, "counters") == {"after": 1}


def test_counters_follow_threads_and_devices_until_a_reset(doubles):
    def program():
        def work(name):
            return lambda: [launch(name, us=50) for _ in range(20)]

        for name in ("copy", "product"):
            cuda.kernel(name)
        for thread in [cuda.in_thread(work(name)) for name in ("copy", "product") * 2]:
            thread.join()
        cuda.use_device(1)
        launch("on_second")
        synchronize()
        cuda.reset_device(1)
        launch("after_reset")
        synchronize()

    settings = {**COUNTERS, "GTRACE_COUNTERS_LIMIT": 1000, "FAKE_CUDA_DEVICES": 2}
    run = doubles.call(program, env=settings)
    measured = events(run, "counters")
    assert {(short_name(each), each["dram"], each["device"]) for each in measured} == {
        ("copy", 8760, 0),
        ("product", 40, 0),
        ("on_second", 40, 1),
    }
    assert sum(kernel_counts(run, "span").values()) == 82
    assert "a measured context was reset" in run.stderr


def test_counters_do_not_deadlock_a_stream_that_waits_for_a_value(doubles):
    def program():
        flag, waiting = cuda.pinned_int(), cuda.stream()
        cu.StreamWaitValue32_v2(waiting, cuda.ctypes.addressof(flag), 1, 0)
        launch("signal", cuda.stream(), data=cuda.ctypes.addressof(flag))
        synchronize()

    assert_fell_to(doubles.call(program, env=COUNTERS), "timing", "wait for values")


@pytest.mark.parametrize("call", COUNTER_CALLS)
def test_counters_refused_at_any_call_give_timing(doubles, call):
    run = doubles.scenario("healthy", 6, 100, env={**COUNTERS, "FAKE_CUPTI_REFUSE": f"{call}:35"})
    note = assert_fell_to(run, "timing", f"error 35 from {call})")
    assert "NVreg_RestrictProfilingToAdminUsers" in note["remedy"]
    timed = {span["launch"] for span in events(run, "span")}
    assert timed >= {2, 3, 4, 5, 6} and len(timed) + run.report["counts"]["lost"] == 6
    assert run.report["verdict"] == "clean" and not events(run, "counters")


@pytest.mark.parametrize(
    ("settings", "because"),
    [
        ({"FAKE_CUPTI_REFUSE": "cuptiProfilerInitialize:15"}, "could not start"),
        ({"FAKE_CUPTI_REFUSE": "cuptiProfilerGetCounterAvailability:26:1"}, "another program"),
        ({"FAKE_CUPTI_REFUSE": "cuptiRangeProfilerEnable:40"}, "hypervisor"),
        ({"FAKE_CUPTI_REFUSE": "cuptiRangeProfilerStart:999:2"}, "error 999"),
        ({"FAKE_CUPTI_NO_DRAM": 1}, "withholds"),
    ],
)
def test_a_fault_is_attributed_after_any_refusal_of_counters(doubles, settings, because):
    run = doubles.scenario("fault", cuda.ASSERT, env={**COUNTERS, **settings})
    assert_fell_to(run, "timing", because)
    assert run.report["suspects"][0]["launch"] == 21


def test_an_older_cupti_gives_timing(doubles, build):
    def program():
        launch("scale")
        synchronize()

    settings = {**COUNTERS, "GTRACE_CUPTI": build.doubles / "libcupti-old.so.12"}
    run = doubles.call(program, env=settings)
    assert "12.6" in assert_fell_to(run, "timing", "no range profiler")["remedy"]
    assert kernel_counts(run, "span") == {"scale": 1}


@pytest.mark.parametrize("asked", [TIMING, COUNTERS], ids=["timing", "counters"])
@pytest.mark.parametrize("call", TIMING_CALLS)
def test_timing_refused_at_any_call_gives_sampled(doubles, asked, call):
    run = doubles.scenario("healthy", 2, 50_000, env={**asked, "FAKE_CUPTI_REFUSE": f"{call}:39"})
    assert_fell_to(run, "sampled", f"error 39 from {call})")
    assert events(run, "sample") and not events(run, "span")


def test_timing_refused_later_gives_sampled(doubles):
    settings = {**TIMING, "FAKE_CUPTI_REFUSE": "cuptiActivityFlushAll:999"}
    run = doubles.scenario("healthy", 2, 500_000, env=settings)
    assert_fell_to(run, "sampled", "cuptiActivityFlushAll")
    assert events(run, "sample")


@pytest.mark.parametrize("arguments", [(5, 0), (9_000, 600)], ids=["at exit", "while running"])
def test_a_rival_that_takes_the_buffers_keeps_them(doubles, arguments):
    run = doubles.scenario("buffer_thief", *arguments, env=TIMING)
    assert_fell_to(run, "sampled", "another profiler in this process took")
    assert run.expected["rival_still_records"] == 1
    assert run.report["verdict"] == "clean"
    assert bool(events(run, "sample")) == bool(arguments[1])


@pytest.mark.parametrize(
    "call", ["cuptiProfilerGetCounterAvailability", "cuptiRangeProfilerDecodeData"]
)
def test_a_fault_after_counters_failed_is_not_exact(doubles, call):
    env = {**COUNTERS, "FAKE_CUPTI_REFUSE": f"{call}:999"}
    report = doubles.scenario("fault", cuda.ASSERT, env=env).report
    assert (report["verdict"], report["confidence"]) == ("fault", "range")
    assert "counter profiler" in report["confidence_reason"]


@pytest.mark.parametrize("result", [999, 35])
def test_the_advice_names_counters_that_failed_but_not_ones_that_were_refused(doubles, result):
    env = {**COUNTERS, "FAKE_CUPTI_REFUSE": f"cuptiRangeProfilerStart:{result}"}
    report = doubles.scenario("fault", 719, env=env).report
    assert report["error"]["code"] == 719
    assert ("without hardware counters" in (report["advice"] or "")) == (result == 999)


def upload_slowly():
    size = 64 << 20
    target, source = new.MemAlloc_v2(size), (ctypes.c_char * size)()
    for _ in range(12):
        launch("wait", us=30_000)
        cu.MemcpyHtoDAsync_v2(target, source, size, 0)


def test_a_blocking_copy_is_sampled_but_not_for_the_work_that_it_waited_for(doubles):
    run = doubles.call(upload_slowly)
    blocked = [event for event in events(run, "blocked") if "Memcpy" in event["call"]]
    assert len(blocked) == 12
    top = json.loads(run.gtrace.output("top", "--json"))
    (row,) = top["copies"]
    assert (row["direction"], row["pageable"], row["count"]) == ("to-device", True, 12)
    held_ns = sum(event["blocked_us"] for event in blocked) * 1000
    assert 0 < row["total_ns"] < held_ns - 3 * 30_000_000


def test_a_copys_sample_follows_its_call_in_the_trace(doubles):
    def program():
        size = 16 << 20
        target, source = new.MemAlloc_v2(size), (ctypes.c_char * size)()
        copying = cuda.in_thread(
            lambda: [cu.MemcpyHtoDAsync_v2(target, source, size, 0) for _ in range(200)]
        )
        while copying.is_alive():
            cuda.driver().fake_step_collector()

    copies = samples = 0
    for event in events(doubles.call(program), "copy,sample"):
        copies += event["kind"] == "copy"
        samples += event["kind"] == "sample"
        assert samples <= copies
    assert copies == 200 and samples


# Behind a slow mark, CUPTI reports a kernel while its launch is still in flight.
@pytest.mark.parametrize("launches, mark_ms", [(30, 0), (3, 450)])
def test_a_span_follows_its_call_in_the_trace(doubles, launches, mark_ms):
    def program():
        for _ in range(launches):
            launch("wait", us=20_000)
            synchronize()

    seen = set()
    run = doubles.call(program, env={**TIMING, "FAKE_CUDA_RECORD_MS": mark_ms})
    for event in events(run, "launch,span"):
        assert (event["launch"] in seen) == (event["kind"] == "span")
        seen.add(event["launch"])
    assert len(seen) == launches == len(events(run, "span"))


@pytest.mark.parametrize("threads", [1, 2])
def test_stalls_that_end_during_getters_leave_each_span_its_own_launch(doubles, threads):
    run = doubles.scenario("getters_in_stalls", 60, threads, env=TIMING)
    assert [span["launch"] for span in events(run, "span")] == list(range(1, 61))

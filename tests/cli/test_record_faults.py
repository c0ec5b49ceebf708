"""A fault on one stream: which launch is named, and what the user is told."""

import ctypes
import os
import signal

import fakecuda as gpu
import pytest
from fakecuda import cu, new
from verdicts import assert_clean, assert_sound, exact_suspect, exactly, kernels, user_line

STICKY_ERRORS = {
    700: "CUDA_ERROR_ILLEGAL_ADDRESS",
    710: "CUDA_ERROR_ASSERT",
    715: "CUDA_ERROR_ILLEGAL_INSTRUCTION",
    716: "CUDA_ERROR_MISALIGNED_ADDRESS",
    719: "CUDA_ERROR_LAUNCH_FAILED",
}


def fault_among_twins():
    with gpu.queued():
        for number in range(30):
            gpu.launch("gather", error=gpu.ASSERT if number == 11 else 0)
    gpu.note("reported_line")
    gpu.synchronize()


@pytest.mark.parametrize("code", STICKY_ERRORS)
def test_the_21st_of_50_launches_is_named_with_its_c_line(doubles, code):
    report = exactly(doubles.scenario("fault", code)).report
    suspect = report["suspects"][0]
    assert report["error"]["name"] == STICKY_ERRORS[code]
    assert suspect["kernel"] == "void gather<16, long>(int*, int, int)"
    assert (suspect["grid"], suspect["block"], suspect["stream"]) == ([600, 1, 1], [64, 1, 1], 7)
    assert suspect["native"][0]["function"] == "fault"
    assert suspect["native"][0]["file"].endswith("basics.c")


def test_the_python_stack_is_that_of_the_launch(doubles):
    suspect = exactly(doubles.python("train.py", 5, 3)).report["suspects"][0]
    ours = [frame["function"] for frame in suspect["python"] if frame["file"].endswith("train.py")]
    assert ours == ["forward", "main", "<module>"]


def test_the_reporting_call_is_told_from_the_culprit(doubles):
    run = exactly(doubles.call(fault_among_twins))
    assert run.report["reported_by"]["call"] == "cuCtxSynchronize"
    assert user_line(run.report["reported_by"]) == run.expected["reported_line"] + 1
    assert run.report["counts"]["launches"] == 31


@pytest.mark.parametrize(
    "call",
    [
        "cuLaunchKernel_ptsz",
        "cuLaunchKernelEx",
        "cuLaunchKernelEx_ptsz",
        "cuLaunchCooperativeKernel",
        "cuLaunchCooperativeKernel_ptsz",
    ],
)
def test_every_way_to_launch_is_followed(doubles, call):
    def program():
        gpu.launch("before", call=call)
        gpu.launch("bad", call=call, error=gpu.ASSERT, grid=(5, 6, 7), block=(2, 3, 4), shared=512)
        gpu.launch("after", call=call)
        gpu.synchronize()

    suspect = exact_suspect(doubles, program)
    assert (suspect["grid"], suspect["block"], suspect["shared_bytes"]) == (
        [5, 6, 7],
        [2, 3, 4],
        512,
    )
    assert (suspect["stream"] == 7) == (not call.endswith("_ptsz"))


def test_a_reused_function_handle_gets_its_new_name(doubles):
    def program():
        module = new.ModuleLoadData(b"first")
        old = new.ModuleGetFunction(module, b"old_kernel")
        gpu.launch("old_kernel", function=old)
        cu.ModuleUnload(module)
        function = new.ModuleGetFunction(new.ModuleLoadData(b"second"), b"new_kernel")
        assert function == old
        gpu.launch("new_kernel", function=function, error=gpu.ASSERT)
        gpu.synchronize()

    assert exact_suspect(doubles, program)["kernel"] == "new_kernel"


def test_memory_markers_are_exact_without_a_punctual_watcher(doubles):
    env = {"GTRACE_MARKERS": "memory", "FAKE_CUDA_REAL_CLOCK": 1}
    exactly(doubles.call(fault_among_twins, env=env))


def test_without_markers_the_range_begins_at_the_last_synchronisation(doubles):
    def program():
        gpu.launch("finished")
        gpu.synchronize()
        with gpu.queued():
            gpu.launch("bad", error=gpu.ASSERT)
            gpu.launch("after")
        gpu.synchronize()

    run = doubles.call(program, env={"GTRACE_MARKERS": "off"})
    assert_sound(run)
    assert run.report["confidence"] in ("range", "likely")
    assert sorted(kernels(run)) == ["after", "bad", "doorman"]


def test_without_markers_no_callback_calls_cuda(doubles):
    def program():
        stream = gpu.stream()
        with gpu.capture(stream) as graph:
            gpu.launch("node", stream)
        gpu.replay(graph.instantiate(), stream)
        gpu.launch("work", stream)
        gpu.synchronize()
        gpu.expect("nested_calls", gpu.counts().nested_calls)

    run = doubles.call(program, env={"GTRACE_MARKERS": "off"})
    assert_clean(run)
    assert run.expected["nested_calls"] == 0


def test_the_notice_is_short_and_names_kernel_line_and_trace(doubles):
    run = exactly(doubles.python("train.py", 5, 3))
    assert 1 <= len(run.stderr.splitlines()) <= 8
    for part in ("710", "embedding", f"train.py:{run.expected['line']}", str(run.trace)):
        assert part in run.stderr


@pytest.mark.parametrize("markers", ["events", "memory", "off"])
def test_the_fault_is_on_disk_before_the_application_hears_of_it(doubles, markers):
    def program():
        gpu.launch("bad", error=gpu.ASSERT)
        gpu.status("cuCtxSynchronize")
        os.kill(os.getpid(), signal.SIGKILL)

    env = {"GTRACE_MARKERS": markers}
    run = doubles.call(program, env=env, status=-signal.SIGKILL)
    assert_sound(run)
    assert "bad" in run.stderr


def test_an_abort_after_a_fault_is_still_a_fault(doubles):
    run = exactly(doubles.scenario("fault", gpu.ASSERT, 1, status=-signal.SIGABRT))
    assert run.report["suspects"][0]["launch"] == 21
    assert len(run.stderr.splitlines()) <= 8


@pytest.mark.parametrize("markers", ["events", "memory", "off"])
def test_a_fault_is_found_with_no_further_cuda_call(doubles, markers):
    def program():
        gpu.launch("good")
        gpu.launch("bad", error=gpu.ASSERT)
        gpu.wait_until(lambda: os.path.getsize("stderr"))

    with open(doubles.folder / "stderr", "w") as stderr:
        env = {"GTRACE_MARKERS": markers}
        run = doubles.call(program, stderr=stderr, env=env)
    assert_sound(run)
    assert run.report["reported_by"] is None


def test_a_program_that_exits_during_the_freeze_is_not_called_clean(doubles):
    def program():
        gpu.launch("bad", error=gpu.ASSERT)

    report = doubles.call(program, env={"FAKE_CUDA_FREEZE_US": 10**8}).report
    assert report["verdict"] != "clean" or any("finish" in e["text"] for e in report["remarks"])


@pytest.mark.parametrize("getter", ["cuStreamIsCapturing", "cuStreamGetFlags", "cuEventCreate"])
def test_an_abort_on_a_getters_error_is_a_fault(doubles, getter):
    def program():
        gpu.launch("bad", gate=1, error=gpu.ASSERT)
        gpu.hold_queries(gpu.HOLD_ANSWER)
        gpu.open_gate(1)
        result = gpu.words(0)
        arguments = (result, 0) if getter == "cuEventCreate" else (0, result)
        gpu.wait_until(lambda: gpu.status(getter, *arguments))
        gpu.hold_queries(gpu.HOLD_NONE)
        os.abort()

    assert_sound(doubles.call(program, status=-signal.SIGABRT))


def test_launch_blocking_blames_the_call_in_flight(doubles):
    def program():
        gpu.launch("good")
        gpu.launch("bad", error=gpu.ILLEGAL_ADDRESS)

    env = {"CUDA_LAUNCH_BLOCKING": 1}
    assert exact_suspect(doubles, program, env=env)["kind"] == "launch"


def test_a_launch_blocked_on_a_full_queue_is_not_blamed(doubles):
    def program():
        gpu.launch("bad", us=5000, error=gpu.ASSERT)
        while True:
            gpu.launch("behind")

    assert exact_suspect(doubles, program, env={"FAKE_CUDA_QUEUE": 8})["launch"] == 1


def test_a_blocking_copy_behind_the_fault_is_not_blamed(doubles):
    def program():
        source = new.MemAlloc_v2(64)
        gpu.launch("bad", us=2000, error=gpu.ASSERT)
        cu.MemcpyDtoH_v2(ctypes.create_string_buffer(64), source, 64)

    assert exact_suspect(doubles, program)["kind"] == "launch"


@pytest.mark.parametrize("kind", ["copy", "memset", "blocking copy"])
def test_a_copy_or_memset_can_be_the_culprit(doubles, kind):
    def program():
        unmapped, good = new.MemAddressReserve(1 << 21, 0, 0, 0), new.MemAlloc_v2(64)
        call = {
            "copy": ("cuMemcpyDtoDAsync_v2", unmapped, good, 64, 0),
            "memset": ("cuMemsetD8Async", unmapped, 0, 64, 0),
            "blocking copy": ("cuMemcpyDtoH_v2", ctypes.create_string_buffer(64), unmapped, 64),
        }[kind]
        gpu.launch("before")
        gpu.check(*gpu.note("line", call))
        gpu.launch("after")
        gpu.synchronize()

    assert exact_suspect(doubles, program)["kind"] == kind.split()[-1]


@pytest.mark.parametrize("hold", [gpu.HOLD_ANSWER, gpu.HOLD_PREEMPTED])
@pytest.mark.parametrize("markers", ["events", "memory"])
def test_a_late_watcher_does_not_blame_the_launch_it_saw_last(doubles, hold, markers):
    def program():
        gpu.launch("seen_running", gate=1)
        gpu.launch("bad", error=gpu.ASSERT)
        gpu.launch("after")
        gpu.step_watcher()
        gpu.hold_queries(hold)
        gpu.open_gate(1)
        gpu.pass_time(0.02)
        gpu.hold_queries(gpu.HOLD_NONE)
        gpu.wait_until(lambda: os.path.getsize("stderr"))

    with open(doubles.folder / "stderr", "w") as stderr:
        run = doubles.call(program, stderr=stderr, env={"GTRACE_MARKERS": markers})
    assert_sound(run)
    assert (run.report["confidence"] == "exact") == (markers == "memory")


@pytest.mark.parametrize("hold", [gpu.HOLD_ANSWER, gpu.HOLD_PREEMPTED])
def test_the_application_never_waits_for_the_watchers_query(doubles, hold):
    def program():
        gpu.launch("seen_running", gate=1)
        gpu.launch("bad", error=gpu.ASSERT)
        gpu.step_watcher()
        gpu.hold_queries(hold)
        gpu.open_gate(1)
        gpu.expect("error", gpu.status("cuCtxSynchronize"))
        os._exit(0)

    run = doubles.call(program)
    assert_sound(run)
    assert run.report["confidence"] != "exact"


def fault_during_a_held_query(doubles, error=gpu.ILLEGAL_ADDRESS, message=None, **settings):
    """The GPU goes on past the launch that the watcher saw last, while its query is held."""

    def program():
        if message:
            gpu.driver().fake_set_assert_message(message)
        gpu.launch("seen", gate=1)
        gpu.launch("next", error=error)
        gpu.launch("after")
        gpu.step_watcher(3)
        gpu.hold_queries(gpu.HOLD_PREEMPTED)
        gpu.open_gate(1)
        gpu.wait_for_freeze()
        gpu.pass_time(0.03)
        gpu.hold_queries(gpu.HOLD_NONE)
        gpu.wait_until(lambda: gpu.status("cuCtxSynchronize"))

    run = doubles.call(program, env=settings)
    assert_sound(run)
    return run


@pytest.mark.parametrize("recovery_ms", [0, 100])
def test_a_held_query_is_not_taken_for_the_drivers_recovery(doubles, recovery_ms):
    run = fault_during_a_held_query(doubles, FAKE_CUDA_RECOVERY_MS=recovery_ms)
    assert run.report["confidence"] == "range"
    assert "could not look at the streams just before the error" in " ".join(run.text.split())


def test_an_assert_is_exact_on_any_gpu_however_late_the_watcher(doubles):
    message = b"a.cu:1: void next(): block: [0,0,0], thread: [0,0,0] Assertion `no` failed.\n"
    run = exactly(fault_during_a_held_query(doubles, gpu.ASSERT, message, FAKE_CUDA_MODEL="A100"))
    assert "--measure-freeze" not in run.text


@pytest.mark.parametrize(("connections", "advised"), [(8, True), (1, False)])
def test_memory_markers_are_advised_only_where_they_are_safe(doubles, connections, advised):
    doubles.settings["CUDA_DEVICE_MAX_CONNECTIONS"] = connections
    run = fault_during_a_held_query(doubles)
    assert run.report["confidence"] == "range"
    assert ("GTRACE_MARKERS=memory" in run.text) == advised


@pytest.mark.parametrize(
    ("model", "markers", "told"),
    [("H200", "events", False), ("A100", "events", True), ("A100", "memory", False)],
)
def test_an_exact_that_rests_on_an_unmeasured_freeze_says_so(doubles, model, markers, told):
    env = {"FAKE_CUDA_MODEL": model, "GTRACE_MARKERS": markers}
    assert ("--measure-freeze" in exactly(doubles.call(fault_among_twins, env=env)).text) == told


@pytest.mark.parametrize(("module", "confidence"), [(None, "exact"), ("absent", "range")])
def test_a_slow_recovery_is_dated_only_by_the_drivers_own_calls(doubles, module, confidence):
    def program():
        with gpu.queued():
            for turn in range(9):
                gpu.launch("twin", error=gpu.ILLEGAL_ADDRESS * (turn == 4))
        gpu.synchronize()

    run = doubles.call(program, env={"FAKE_CUDA_RECOVERY_MS": 100, "FAKE_KMD": module})
    assert_sound(run)
    assert run.report["confidence"] == confidence


@pytest.mark.parametrize("code", [214, 220, 226, 810, 911])
def test_an_error_from_outside_is_never_exact(doubles, code):
    def program():
        gpu.wait_until_running("bystander")
        gpu.driver().fake_inject_error(gpu.WORD(gpu.current_context()), code)
        gpu.synchronize()

    report = doubles.call(program).report
    assert (report["verdict"], report["error"]["code"]) == ("fault", code)
    assert report["confidence"] != "exact"


def test_a_fault_with_no_work_pending_blames_nothing(doubles):
    def program():
        gpu.launch("finished")
        gpu.synchronize()
        gpu.driver().fake_inject_error(gpu.WORD(gpu.current_context()), gpu.ILLEGAL_ADDRESS)
        gpu.wait_until(lambda: gpu.status("cuCtxSynchronize"))

    report = doubles.call(program).report
    assert (report["verdict"], report["confidence"], report["suspects"]) == ("fault", "none", [])


def test_a_fault_under_mps_is_never_exact(doubles):
    run = doubles.call(fault_among_twins, env={"FAKE_CUDA_MPS": 1})
    assert_sound(run)
    assert run.report["confidence"] != "exact"


def test_the_first_version_of_a_prefetch_is_followed(doubles):
    def program():
        cu.MemPrefetchAsync(new.MemAllocManaged(1024, 1), 1024, 0, 0)
        gpu.launch("bad", error=gpu.ASSERT)
        gpu.synchronize()

    assert exact_suspect(doubles, program)["launch"] == 1


def test_a_launch_behind_an_unrecognised_enqueue_is_never_exact(doubles):
    def program():
        with gpu.queued():
            arguments = gpu.arguments(error=gpu.ASSERT)
            gpu.check("fake_future_launch", gpu.kernel("hidden"), 0, arguments)
            gpu.launch("innocent")
        gpu.synchronize()

    report = doubles.call(program).report
    assert report["verdict"] == "fault"
    assert report["confidence"] != "exact"

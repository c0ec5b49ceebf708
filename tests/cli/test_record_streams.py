"""Faults among several streams, threads, contexts and devices."""

import ctypes
import threading

import fakecuda as gpu
import pytest
from fakecuda import cu, new
from verdicts import (
    assert_clean,
    assert_sound,
    events,
    exact_suspect,
    exactly,
    kernels,
    narrowed_to,
)

ALL_MARKERS = pytest.mark.parametrize("markers", ["events", "memory"])


def fault_on(stream):
    gpu.launch("bad", stream, us=1000, error=gpu.ASSERT)


@ALL_MARKERS
def test_a_launch_behind_an_event_wait_is_ruled_out(doubles, markers):
    def program():
        producer, consumer = gpu.stream(), gpu.stream()
        with gpu.queued(producer):
            fault_on(producer)
            gpu.wait_for(producer, consumer)
            gpu.launch("waiting", consumer)
        gpu.synchronize()

    assert exact_suspect(doubles, program, env={"GTRACE_MARKERS": markers})["launch"] == 2


def test_a_wait_that_is_over_rules_nothing_out(doubles):
    def program():
        producer, consumer = gpu.stream(), gpu.stream()
        with gpu.queued(producer):
            gpu.wait_for(producer, consumer)
            gpu.launch("running", producer, gate=1)
            fault_on(consumer)
        gpu.synchronize()

    run = narrowed_to(["bad", "running"], doubles.call(program))
    assert run.report["confidence"] != "exact"


@ALL_MARKERS
@pytest.mark.parametrize("first", ["legacy", "blocking", "per-thread"])
def test_the_legacy_streams_implicit_order_rules_launches_out(doubles, markers, first):
    def program():
        streams = {"legacy": 0, "blocking": gpu.stream(True), "per-thread": gpu.PER_THREAD_STREAM}
        with gpu.queued(streams[first]):
            fault_on(streams[first])
            gpu.launch("waiting", streams["blocking"] if first == "legacy" else 0)
        gpu.synchronize()

    assert exact_suspect(doubles, program, env={"GTRACE_MARKERS": markers})["launch"] == 2


def test_a_non_blocking_stream_does_not_wait_for_the_legacy_stream(doubles):
    def program():
        gpu.launch("running", gate=1)
        fault_on(gpu.stream())
        gpu.synchronize()

    run = narrowed_to(["bad", "running"], doubles.call(program))
    assert run.report["confidence"] != "exact"


@pytest.mark.parametrize("obstacle", ["value wait", "host function"])
def test_a_launch_behind_a_wait_for_the_host_is_ruled_out(doubles, obstacle):
    def program():
        held = gpu.stream()
        if obstacle == "value wait":
            cu.StreamWaitValue32_v2(held, ctypes.addressof(gpu.pinned_int()), 1, 0)
        else:
            cu.LaunchHostFunc(held, ctypes.CDLL(None).sleep, 600)
        gpu.launch("waiting", held)
        fault_on(gpu.stream())
        gpu.synchronize()

    assert exact_suspect(doubles, program)["launch"] == 2


def test_a_bad_pointer_singles_out_one_of_two_running_kernels(doubles):
    def program():
        freed = new.MemAlloc_v2(4096)
        cu.MemFree_v2(freed)
        gpu.launch("busy", gpu.stream(), gate=1)
        gpu.launch("bad", gpu.stream(), data=freed, culprit=True)
        gpu.synchronize()

    run = narrowed_to(["bad", "busy"], doubles.call(program))
    assert (run.report["confidence"], kernels(run)[0]) == ("likely", "bad")
    assert run.report["suspects"][0]["evidence"]


def test_a_kernel_that_never_ran_before_ranks_first(doubles):
    def program():
        side = gpu.stream()
        for _ in range(20):
            gpu.launch("familiar", side)
        gpu.synchronize()
        gpu.launch("familiar", side, gate=1)
        fault_on(gpu.stream())
        gpu.synchronize()

    assert kernels(narrowed_to(["bad", "familiar"], doubles.call(program)))[0] == "bad"


def test_a_long_waiting_collective_ranks_last_but_is_listed(doubles):
    def program():
        gpu.launch("bad")
        gpu.wait_until_running("ncclDevKernel_AllReduce_Sum_f32_RING_LL", gpu.stream())
        gpu.pass_time(0.2)
        fault_on(0)
        gpu.synchronize()

    names = ["bad", "ncclDevKernel_AllReduce_Sum_f32_RING_LL"]
    assert kernels(narrowed_to(names, doubles.call(program))) == names


@pytest.mark.parametrize("guilty", ["primary", "dependent"])
def test_overlapping_dependent_launches_are_both_suspects(doubles, guilty):
    def program():
        stream = gpu.stream()
        with gpu.queued(stream):
            if guilty == "primary":
                gpu.launch("primary", stream, us=500, error=gpu.ASSERT)
                gpu.launch("dependent", stream, programmatic=True)
            else:
                gpu.launch("primary", stream, gate=1)
                gpu.launch("dependent", stream, programmatic=True, error=gpu.ASSERT)
            gpu.launch("after", stream)
        gpu.synchronize()

    run = narrowed_to(["primary", "dependent"], doubles.call(program))
    assert run.report["confidence"] != "exact"


def test_events_keep_the_overlap_of_a_dependent_launch(doubles):
    def program():
        stream = gpu.stream()
        gpu.launch("primary", stream, gate=1)
        gpu.wait_until_running("dependent", stream, programmatic=True)
        gpu.open_gate(1)
        gpu.synchronize()

    assert_clean(doubles.call(program))


@ALL_MARKERS
def test_many_threads_on_one_stream(doubles, markers):
    run = doubles.scenario("fault_among_threads", 8, env={"GTRACE_MARKERS": markers})
    assert_sound(run)


@pytest.mark.parametrize(
    ("streams", "branches", "connections", "marked"),
    [(4, 1, None, 1), (5, 1, None, 0), (16, 1, 32, 1), (1, 1, 1, 0), (1, 2, None, 0)],
)
def test_memory_markers_stop_before_streams_can_share_a_connection(
    doubles, streams, branches, connections, marked
):
    def program():
        graph = gpu.Graph()
        for _ in range(branches):
            graph.add_kernel("branch")
        graph.instantiate()
        gpu.launch("work", [gpu.stream() for _ in range(streams)][0])
        gpu.synchronize()
        gpu.expect("marked", gpu.counts().values_written)
        fault_on(0)
        gpu.synchronize()

    env = {"GTRACE_MARKERS": "memory", "CUDA_DEVICE_MAX_CONNECTIONS": connections}
    run = exactly(doubles.call(program, env=env))
    assert run.expected["marked"] == marked
    assert ("gave way to events" in run.text) == (not marked)


def test_each_thread_has_its_own_default_stream(doubles):
    def program():
        launched = threading.Event()

        def bystander():
            gpu.launch("running", call="cuLaunchKernel_ptsz", gate=1)
            gpu.launch("behind", call="cuLaunchKernel_ptsz")
            launched.set()
            cu.StreamSynchronize_ptsz(0)

        thread = gpu.in_thread(bystander)
        launched.wait()
        fault_on(gpu.PER_THREAD_STREAM)
        thread.join()
        gpu.synchronize()

    run = narrowed_to(["bad", "running"], doubles.call(program))
    assert len({suspect["stream"] for suspect in run.report["suspects"]}) == 2


def test_work_of_a_thread_that_has_ended_is_still_followed(doubles):
    def program():
        def body():
            gpu.launch("bad", gpu.PER_THREAD_STREAM, gate=1, error=gpu.ASSERT)

        gpu.in_thread(body).join()
        gpu.open_gate(1)
        gpu.synchronize()

    assert exact_suspect(doubles, program)["launch"] == 1


@ALL_MARKERS
def test_a_reused_stream_handle_is_a_new_stream(doubles, markers):
    def program():
        old = gpu.stream()
        gpu.launch("running", old, gate=1)
        cu.StreamDestroy_v2(old)
        assert gpu.stream() == old
        fault_on(old)
        gpu.synchronize()

    env = {"GTRACE_MARKERS": markers}
    run = narrowed_to(["bad", "running"], doubles.call(program, env=env))
    assert len({suspect["stream"] for suspect in run.report["suspects"]}) == 2


@ALL_MARKERS
@pytest.mark.parametrize("ending", ["reset", "destroy", "release"])
def test_contexts_can_end_while_they_are_watched(doubles, markers, ending):
    def program():
        for _ in range(10):
            context = gpu.create_context() if ending == "destroy" else gpu.current_context()
            for _ in range(5):
                gpu.launch("work", gpu.stream(), us=700)
            if ending == "destroy":
                cu.CtxDestroy_v2(context)
            elif ending == "reset":
                gpu.reset_device()
            else:
                cu.DevicePrimaryCtxRelease_v2(0)
                gpu.start()
        fault_on(0)
        gpu.synchronize()

    assert exact_suspect(doubles, program, env={"GTRACE_MARKERS": markers})["launch"] == 51


def test_a_call_between_a_reset_and_the_next_use_does_not_spoil_the_new_context(doubles):
    def program():
        gpu.use_device(1)
        stale = gpu.state.data.pop(gpu.current_context())
        cu.DevicePrimaryCtxReset_v2(1)
        assert gpu.status("cuMemFree_v2", stale) != 0
        gpu.use_device(1)
        graph = gpu.Graph()
        graph.add_kernel("bad", [graph.add_kernel("good")], error=gpu.ASSERT)
        gpu.replay(graph.instantiate())
        gpu.synchronize()

    env = {"FAKE_CUDA_DEVICES": 2, "GTRACE_GRAPH_STRIDE": 1}
    assert exact_suspect(doubles, program, env=env)["device"] == 1


def test_a_context_ends_although_the_watchers_query_is_held(doubles):
    def program():
        context = gpu.create_context()
        gpu.launch("work", gate=1)
        gpu.hold_queries(gpu.HOLD_ANSWER)
        gpu.open_gate(1)
        cu.CtxDestroy_v2(context)
        gpu.hold_queries(gpu.HOLD_NONE)
        gpu.step_watcher(2)

    run = doubles.call(program)
    assert (run.expected["error"], run.report["verdict"]) == (0, "clean")


def test_releasing_a_context_that_others_hold_keeps_its_work_and_memory(doubles):
    def program():
        new.DevicePrimaryCtxRetain(0)
        gpu.launch("bad", gate=1, error=gpu.ILLEGAL_ADDRESS)
        cu.DevicePrimaryCtxRelease_v2(0)
        gpu.launch("after")
        gpu.open_gate(1)
        gpu.synchronize()

    assert not any(each["accuses"] for each in exact_suspect(doubles, program)["findings"])


@pytest.mark.parametrize(
    "call",
    [
        "fake_reset_device",
        "cuDevicePrimaryCtxReset",
        "cuDevicePrimaryCtxReset_v2",
        "cuDevicePrimaryCtxRelease",
        "cuDevicePrimaryCtxRelease_v2",
    ],
)
def test_a_fault_that_only_the_contexts_end_waits_for_is_found(doubles, call):
    def program():
        fault_on(0)
        gpu.check(call, 0)

    report = doubles.call(program).report
    assert report["verdict"] == "fault"


def test_a_reset_after_a_fault_keeps_the_fault_and_harms_nothing(doubles):
    def program():
        fault_on(0)
        assert gpu.status("cuCtxSynchronize") == gpu.ASSERT
        gpu.reset_device()
        gpu.launch("afterwards")
        gpu.synchronize()

    run = doubles.call(program)
    assert_sound(run)
    assert run.expected["error"] == 0
    assert run.report["counts"]["launches"] >= 1


def test_suspects_are_pooled_across_the_contexts_of_a_gpu(doubles):
    def program():
        first = gpu.current_context()
        gpu.launch("running", gate=1)
        gpu.create_context()
        fault_on(0)
        cu.CtxSetCurrent(first)
        gpu.synchronize()

    run = narrowed_to(["bad", "running"], doubles.call(program))
    assert run.report["confidence"] != "exact"


def test_the_failing_gpu_is_named(doubles):
    def program():
        gpu.launch("elsewhere", gate=1)
        gpu.use_device(2)
        fault_on(0)
        gpu.synchronize()

    env = {"FAKE_CUDA_DEVICES": 3}
    run = doubles.call(program, env=env)
    assert_sound(run)
    assert kernels(run)[0] == "bad"
    assert run.report["suspects"][0]["device"] == 2
    assert run.report["device"]["ordinal"] == 2
    assert run.report["device"]["uuid"].startswith("GPU-d2d2d2d2-")


def test_a_stream_of_another_gpu_is_marked_in_its_own_context(doubles):
    def program():
        gpu.use_device(1)
        remote, data = gpu.stream(), new.MemAlloc_v2(64)
        gpu.use_device(0)
        gpu.launch("bad", remote, data=data, error=gpu.ASSERT)
        assert gpu.current_context() == gpu.use_device(0)
        cu.StreamSynchronize(remote)

    assert exact_suspect(doubles, program, env={"FAKE_CUDA_DEVICES": 2})["device"] == 1


def test_a_threads_name_is_recorded(doubles):
    def program():
        def body():
            ctypes.CDLL(None).prctl(15, b"loader-3")
            gpu.expect("thread", threading.get_native_id())
            gpu.launch("work")

        gpu.in_thread(body).join()
        gpu.synchronize()

    run = doubles.call(program)
    (launch,) = events(run, "--kind", "launch")
    assert (launch["thread"], launch["thread_name"]) == (run.expected["thread"], "loader-3")


def nothing_to_do(name, stream):
    memory = gpu.state.data[gpu.current_context()]
    if name == "copy":
        cu.MemcpyDtoDAsync_v2(memory, memory + 64, 0, stream)
    elif name == "memset":
        cu.MemsetD8Async(memory, 0, 0, stream)
    elif name == "wait":
        cu.StreamWaitEvent(stream, new.EventCreate(2), 0)
    else:
        gpu.replay(gpu.Graph().instantiate(), stream)


def has_finished(stream):
    gpu.pass_time(0.01)
    return gpu.status("cuStreamQuery", stream) == 0


@ALL_MARKERS
@pytest.mark.parametrize("call", ["copy", "memset", "wait", "graph"])
@pytest.mark.parametrize("on_legacy", [False, True])
def test_a_call_that_enqueues_nothing_holds_no_stream_up(doubles, markers, call, on_legacy):
    def program():
        held, free = gpu.stream(blocking=True), gpu.stream(blocking=True)
        with gpu.queued(held if on_legacy else 0):
            nothing_to_do(call, 0 if on_legacy else free)
            if on_legacy:
                gpu.launch("independent", free)
            assert has_finished(free)
        fault_on(free)
        gpu.synchronize()

    doubles.call(program, traced=False)
    exactly(doubles.call(program, env={"GTRACE_MARKERS": markers}))


@pytest.mark.parametrize("last_on_legacy", ["kernel", "event"])
def test_a_wait_on_a_blocking_stream_does_not_wait_for_the_legacy_stream(doubles, last_on_legacy):
    def program():
        held, waiting, producer = gpu.stream(blocking=True), gpu.stream(blocking=True), gpu.stream()
        with gpu.queued(0 if last_on_legacy == "kernel" else held):
            if last_on_legacy == "event":
                gpu.record(0)
            gpu.launch("produce", producer, us=2000)
            gpu.wait_for(producer, waiting)
            assert has_finished(waiting)
        gpu.synchronize()

    doubles.call(program, traced=False)
    assert_clean(doubles.call(program))


@pytest.mark.parametrize("on_legacy", [False, True])
def test_a_wait_whose_mark_is_harmless_still_rules_later_work_out(doubles, on_legacy):
    def program():
        producer, consumer = gpu.stream(), 0 if on_legacy else gpu.stream(blocking=True)
        gpu.launch("earlier")
        gpu.record(0)
        gpu.synchronize()
        with gpu.queued(producer):
            fault_on(producer)
            gpu.wait_for(producer, consumer)
            gpu.launch("consume", consumer)
        gpu.synchronize()

    exactly(doubles.call(program))


@pytest.mark.parametrize("second_is", ["synchronised", "destroyed", "busy"])
def test_unknown_work_spoils_verdicts_only_until_its_contexts_have_finished(doubles, second_is):
    def program():
        first = gpu.current_context()
        gpu.check("fake_future_launch", gpu.kernel("hidden"), 0, gpu.arguments())
        second = gpu.create_context()
        gpu.check("fake_future_launch", gpu.kernel("hidden"), 0, gpu.arguments())
        if second_is == "synchronised":
            gpu.synchronize()
        elif second_is == "destroyed":
            cu.CtxDestroy_v2(second)
        cu.CtxSetCurrent(first)
        gpu.synchronize()
        fault_on(0)
        gpu.synchronize()

    run = doubles.call(program)
    assert_sound(run)
    assert (run.report["confidence"] == "exact") == (second_is != "busy")

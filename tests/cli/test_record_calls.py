"""What a healthy run leaves in its trace."""

import ctypes
import json
import os

import fakecuda as gpu
import pytest
from fakecuda import cu, new
from verdicts import assert_clean, events, user_line

KIB = 1024
MIB = KIB * KIB
INVALID_VALUE = 1


def of_kind(run, *kinds):
    return [event for event in events(run) if event["kind"] in kinds]


@pytest.mark.parametrize("markers", ["events", "memory", "off"])
def test_every_launch_is_counted_and_nothing_is_printed(doubles, markers):
    assert_clean(doubles.scenario("healthy", 5000, 1, env={"GTRACE_MARKERS": markers}))


def test_launches_are_logged_in_order_with_their_lines(doubles):
    run = doubles.python("train.py", 2)
    launches = of_kind(run, "launch")
    assert [each["launch"] for each in launches] == list(range(1, 9))
    assert [each["short_name"] for each in launches] == [
        "embedding",
        "matmul",
        "matmul",
        "adam",
    ] * 2
    assert len({user_line(each) for each in launches}) == 4


@pytest.mark.parametrize("per_thread", [False, True])
def test_copies_and_memsets_are_recorded_with_their_sizes(doubles, per_thread):
    def program():
        blocking, queued = ("_ptds", "_ptsz") if per_thread else ("", "")
        a, b, host = new.MemAlloc_v2(KIB), new.MemAlloc_v2(KIB), new.MemHostAlloc(KIB, 0)
        gpu.expect("a", hex(a))
        gpu.check("cuMemcpy" + blocking, a, b, 1)
        gpu.check("cuMemcpyHtoD_v2" + blocking, a, host, 2)
        gpu.check("cuMemcpyDtoH_v2" + blocking, host, a, 3)
        gpu.check("cuMemcpyDtoD_v2" + blocking, a, b, 4)
        gpu.check("cuMemcpyAsync" + queued, a, b, 5, 0)
        gpu.check("cuMemcpyHtoDAsync_v2" + queued, a, host, 6, 0)
        gpu.check("cuMemcpyDtoHAsync_v2" + queued, host, a, 7, 0)
        gpu.check("cuMemcpyDtoDAsync_v2" + queued, a, b, 8, 0)
        gpu.check("cuMemsetD8_v2" + blocking, a, 0, 9)
        gpu.check("cuMemsetD8Async" + queued, a, 0, 10, 0)
        gpu.check("cuMemsetD32Async" + queued, a, 0, 3, 0)
        gpu.synchronize()

    run = doubles.call(program)
    assert_clean(run)
    transfers = of_kind(run, "copy", "memset")
    assert [each["bytes"] for each in transfers] == [*range(1, 11), 12]
    assert [each["kind"] for each in transfers] == ["copy"] * 8 + ["memset"] * 3
    assert [each["bytes"] for each in transfers if each["destination"] != run.expected["a"]] == [
        3,
        7,
    ]
    assert {each["stream"] == 7 for each in transfers} == {not per_thread}


def test_a_batch_of_copies_is_one_event(doubles):
    def program():
        if not hasattr(gpu.driver(), "cuMemcpyBatchAsync_v2"):
            return
        a, b = new.MemAlloc_v2(KIB), new.MemAlloc_v2(KIB)
        to, source, sizes = gpu.words(a, a + 512), gpu.words(b, b + 512), gpu.words(100, 200)
        gpu.note("line", cu.MemcpyBatchAsync_v2(to, source, sizes, 2, 0, 0, 0, gpu.stream()))
        gpu.synchronize()

    run = doubles.call(program)
    if "line" not in run.expected:
        pytest.skip("these CUDA headers have no cuMemcpyBatchAsync_v2")
    (copy,) = of_kind(run, "copy")
    assert (copy["bytes"], copy["copies"]) == (300, 2)


def test_the_newest_calls_are_recorded_whatever_the_headers(doubles):
    def program():
        a, b, stream = new.MemAlloc_v2(KIB), new.MemAlloc_v2(KIB), gpu.stream()
        gpu.expect("a", hex(a))
        gpu.check("fake_copy_with_attributes", a, b, 100, stream)
        gpu.check("fake_launch_host_function", stream, ctypes.CDLL(None).usleep, 1)
        gpu.synchronize()

    run = doubles.call(program)
    assert_clean(run)
    copy, function = of_kind(run, "copy", "host-function")
    assert (copy["destination"], copy["bytes"]) == (run.expected["a"], 100)
    assert copy["stream"] == function["stream"] != 7


@pytest.mark.parametrize("cupti", [None, 130001], ids=["seen", "unknown to libcupti"])
def test_a_recapture_is_not_spoilt(doubles, cupti):
    def program():
        stream, graph = gpu.stream(), gpu.words(0)
        gpu.check("fake_begin_recapture", stream)
        gpu.launch("captured", stream)
        gpu.step_watcher(2)
        cu.StreamEndCapture(stream, graph)
        gpu.state.launches -= 1

    env = {"FAKE_CUPTI_VERSION": cupti, "FAKE_CUDA_VERSION": cupti and 13030}
    assert_clean(doubles.call(program, env=env))


@pytest.mark.parametrize("flags", [1, 4, 9])
def test_a_failed_instantiation_returns_its_error_whatever_its_flags(doubles, flags):
    def program():
        cu.GraphInstantiateWithFlags(gpu.words(0), 0, flags)

    assert doubles.call(program).expected["error"] == INVALID_VALUE


def test_every_kind_of_memory_is_recorded(doubles):
    def program():
        own = ctypes.create_string_buffer(8 * KIB)
        cu.MemFree_v2(new.MemAlloc_v2(1 * KIB))
        cu.MemFree_v2(new.MemAllocPitch_v2(gpu.words(0), 500, 4, 4))
        cu.MemFree_v2(new.MemAllocManaged(3 * KIB, 1))
        cu.MemFreeHost(new.MemHostAlloc(4 * KIB, 0))
        cu.MemFreeHost(new.MemAllocHost_v2(5 * KIB))
        cu.MemHostRegister_v2(own, 6 * KIB, 0)
        cu.MemHostUnregister(own)
        cu.MemFreeAsync(new.MemAllocAsync(7 * KIB, 0), 0)
        reserved, physical = new.MemAddressReserve(10 * KIB, 0, 0, 0), gpu.physical_memory(9 * KIB)
        cu.MemMap(reserved, 9 * KIB, 0, physical, 0)
        cu.MemUnmap(reserved, 9 * KIB)
        cu.MemRelease(physical)
        cu.MemAddressFree(reserved, 10 * KIB)
        cu.IpcCloseMemHandle(gpu.open_ipc_memory())
        gpu.synchronize()

    run = doubles.call(program)
    assert_clean(run)
    kinds = "device device managed pinned pinned registered pool mapped physical reserved ipc"
    sizes = [*range(1, 8), 9, 9, 10, 1024]
    freed = [(each["memory"], each["bytes"] // KIB) for each in of_kind(run, "free")]
    allocated = [(each["memory"], each["bytes"] // KIB) for each in of_kind(run, "alloc")]
    assert freed == list(zip(kinds.split(), sizes))
    assert sorted(allocated[1:]) == sorted(freed)


def memory_of(run):
    return json.loads(run.gtrace.output("mem", "--json"))


@pytest.mark.parametrize("unmapped", [0, 7, 8])
def test_memory_counts_once_and_for_as_long_as_anything_holds_it(doubles, unmapped):
    def program():
        physical = gpu.physical_memory(64 * MIB)
        addresses = [gpu.map_memory(physical, 64 * MIB) for _ in range(8)]
        cu.MemRelease(physical)
        cu.MemRelease(new.MemRetainAllocationHandle(addresses[0]))
        for address in addresses[:unmapped]:
            cu.MemUnmap(address, 64 * MIB)

    run = doubles.call(program)
    memory = memory_of(run)
    assert memory["peak_bytes"] == KIB + 64 * MIB
    assert memory["live_bytes"] == KIB + (64 * MIB if unmapped < 8 else 0)
    timeline = json.loads(run.gtrace.output("export", run.trace))["traceEvents"]
    levels = [each["args"]["bytes"] for each in timeline if each["name"] == "memory"]
    assert (max(levels), levels[-1]) == (memory["peak_bytes"], memory["live_bytes"])


def test_a_handle_counts_where_its_memory_is(doubles):
    def program():
        gpu.physical_memory(2 * MIB, device=1)
        gpu.map_memory(gpu.physical_memory(4 * MIB, place=gpu.ON_HOST), 4 * MIB)

    holders = memory_of(doubles.call(program, env={"FAKE_CUDA_DEVICES": 2}))["holders"]
    assert [(each["device"], each["bytes"]) for each in holders] == [(1, 2 * MIB), (0, KIB)]


def test_other_processes_memory_does_not_lead_a_report_of_running_out(doubles):
    def program():
        file = os.memfd_create("a peer's memory")
        os.ftruncate(file, 512 * MIB)
        gpu.map_memory(new.MemImportFromShareableHandle(file, 1), 512 * MIB)
        gpu.map_memory(new.MulticastCreate(gpu.words(2, 1024 * MIB, 0, 0)), 1024 * MIB)
        gpu.note("own", gpu.virtual_memory(16 * MIB))
        new.MemAlloc_v2(8192 * MIB)

    run = doubles.call(program)
    mappings = [each["memory"] for each in of_kind(run, "alloc") if each["call"] == "cuMemMap"]
    assert mappings == ["ipc", "ipc", "mapped"]
    assert run.report["memory"]["refusal"]["live_bytes"] == KIB + 16 * MIB
    assert "ipc" not in run.text
    assert user_line(memory_of(run)["holders"][0]) == run.expected["own"]


def test_what_orders_streams_is_recorded(doubles):
    def program():
        first, second = gpu.stream(), gpu.stream()
        word, managed = ctypes.addressof(gpu.pinned_int()), new.MemAllocManaged(KIB, 1)
        cu.StreamWriteValue32_v2(first, word, 1, 0)
        cu.StreamWaitValue32_v2(second, word, 1, 0)
        cu.MemPrefetchAsync_v2(managed, KIB, 1, 0, first)
        cu.LaunchHostFunc(first, ctypes.CDLL(None).usleep, 1)
        event = gpu.record(first)
        cu.StreamWaitEvent(second, event, 0)
        cu.EventSynchronize(event)
        cu.EventQuery(event)
        cu.StreamSynchronize(second)
        cu.StreamQuery(second)
        gpu.synchronize()

    run = doubles.call(program)
    assert_clean(run)
    assert [each["kind"] for each in events(run) if each["kind"] not in ("alloc", "sample")] == [
        *("write-value", "wait-value", "prefetch", "host-function", "record-event", "wait-event"),
        *("sync-event", "sync-event", "sync-stream", "sync-stream", "sync-context"),
    ]


def test_a_refused_launch_is_an_error_with_its_line_and_no_fault(doubles):
    def program():
        for _ in range(3):
            try:
                gpu.launch(gpu.note("refused", "too_wide"), block=(2048, 1, 1))
            except gpu.CudaError as error:
                assert error.code == INVALID_VALUE
        gpu.launch("good")
        gpu.synchronize()

    run = doubles.call(program)
    assert_clean(run)
    (error,) = run.report["errors"]
    assert (error["code"], error["call"], error["count"]) == (INVALID_VALUE, "cuLaunchKernel", 3)
    assert user_line(error) == run.expected["refused"]


def test_a_query_that_is_not_ready_is_no_error(doubles):
    def program():
        with gpu.queued():
            assert gpu.status("cuStreamQuery", 0) == gpu.NOT_READY
            assert gpu.status("cuEventQuery", gpu.record(0)) == gpu.NOT_READY
        gpu.synchronize()

    assert doubles.call(program).report["errors"] == []


def test_calls_that_the_driver_refuses_do_not_trip_the_recorder(doubles):
    def program():
        function, destroyed = gpu.kernel("work"), gpu.stream()
        cu.StreamDestroy_v2(destroyed)
        shape = (1, 1, 1, 1, 1, 1, 0)
        for call in [
            ("cuLaunchKernel", 0, *shape, 0, 0, 0),
            ("cuLaunchKernel", function, *shape, 0, 0, 0),
            ("cuLaunchKernel", function, *shape, destroyed, gpu.arguments(), 0),
            ("cuLaunchKernelEx", 0, function, 0, 0),
            ("cuGraphLaunch", 0, 0),
            ("cuGraphInstantiateWithFlags", gpu.words(0), 0, 0),
            ("cuMemFree_v2", 4096),
            ("cuEventRecord", 0, 0),
            ("cuCtxDestroy_v2", 0),
        ]:
            assert gpu.status(*call) != 0
        arguments = gpu.arguments()
        cu.CtxSetCurrent(0)
        assert gpu.status("cuLaunchKernel", function, *shape, 0, arguments, 0) != 0

    assert_clean(doubles.call(program))


def test_the_watchers_samples_give_a_profile(doubles):
    def program():
        with gpu.queued():
            for _ in range(10):
                gpu.launch("heavy", us=30_000)
                gpu.launch("light", us=100)
        gpu.synchronize()

    top = doubles.call(program).report["profile"]["top"][0]
    assert top["kernel"].startswith("heavy(")
    assert top["share"] > 0.6

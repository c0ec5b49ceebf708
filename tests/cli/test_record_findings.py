"""Why it failed: bad pointers, races between streams, and running out of memory."""

import ctypes
import sys

import fakecuda as gpu
import pytest
from fakecuda import cu, new
from verdicts import (
    accusations,
    assert_clean,
    exact_suspect,
    exactly,
    findings,
    place_lines,
    user_line,
)

MIB = 1 << 20


def fault_with(data):
    gpu.launch("bad", data=data, culprit=True)
    gpu.synchronize()


def allocate_and_free(kind):
    if kind == "mapped":
        address, physical = new.MemAddressReserve(MIB, 0, 0, 0), gpu.physical_memory(MIB)
        gpu.note("allocated", cu.MemMap(address, MIB, 0, physical, 0))
        gpu.note("freed", cu.MemUnmap(address, MIB))
        return address
    allocate, free, *stream = {
        "device": (("MemAlloc_v2", MIB), "cuMemFree_v2"),
        "managed": (("MemAllocManaged", MIB, 1), "cuMemFree_v2"),
        "pinned": (("MemHostAlloc", MIB, 0), "cuMemFreeHost"),
        "pool": (("MemAllocAsync", MIB, 0), "cuMemFreeAsync", 0),
    }[kind]
    address = gpu.note("allocated", getattr(new, allocate[0])(*allocate[1:]))
    gpu.note("freed", gpu.check(free, address, *stream))
    return address


@pytest.mark.parametrize("kind", ["device", "managed", "pinned", "pool", "mapped"])
def test_a_freed_pointer_comes_with_who_allocated_and_freed_it(doubles, kind):
    def program():
        fault_with(allocate_and_free(kind) + 256)

    run = exactly(doubles.call(program))
    (finding,) = findings(run.report["suspects"][0], "freed-pointer")
    assert place_lines(finding) == {role: run.expected[role] for role in ("allocated", "freed")}
    assert finding["parameter"] == 1


def test_gtraces_own_memory_does_not_take_the_place_of_a_freed_buffer(doubles):
    def program():
        freed = new.MemAlloc_v2(64 * MIB)
        cu.MemFree_v2(freed)
        for _ in range(100):
            gpu.launch("work", gpu.stream())
        graph = gpu.Graph()
        graph.add_kernel("node")
        gpu.replay(graph.instantiate())
        gpu.synchronize()
        fault_with(freed)

    suspect = exact_suspect(doubles, program, env={"GTRACE_MARKERS": "memory"})
    assert accusations(suspect) == {"freed-pointer"}


def test_memory_of_a_reset_context_counts_as_freed(doubles):
    def program():
        new.MemAlloc_v2(256 * MIB)
        stale = new.MemAlloc_v2(MIB)
        gpu.reset_device()
        fault_with(stale)

    assert accusations(exact_suspect(doubles, program)) == {"freed-pointer"}


@pytest.mark.parametrize("kind", ["host-pointer", "null-pointer", "misaligned-pointer"])
def test_other_bad_pointers(doubles, kind):
    def program():
        on_host = ctypes.create_string_buffer(MIB)
        pointers = {
            "host-pointer": ctypes.addressof(on_host),
            "null-pointer": 0,
            "misaligned-pointer": new.MemAlloc_v2(MIB) + 1,
        }
        fault_with(pointers[kind])

    assert accusations(exact_suspect(doubles, program)) == {kind}


@pytest.mark.parametrize("kind", ["reused", "registered", "pinned", "peer", "freed later", "ipc"])
def test_a_good_pointer_is_not_accused(doubles, kind):
    def program():
        on_host = ctypes.create_string_buffer(MIB)
        address = new.MemAllocAsync(MIB, 0)
        if kind == "reused":
            cu.MemFree_v2(address)
            assert new.MemAlloc_v2(MIB) == address
        elif kind == "registered":
            address = ctypes.addressof(on_host)
            cu.MemHostRegister_v2(address, MIB, 0)
        elif kind == "pinned":
            address = ctypes.addressof(gpu.pinned_int())
        elif kind == "ipc":
            address = gpu.open_ipc_memory() + 4096
        elif kind == "peer":
            owner = gpu.current_context()
            gpu.synchronize()
            gpu.use_device(1)
            cu.CtxEnablePeerAccess(owner, 0)
        with gpu.queued():
            gpu.launch("bad", data=address, error=gpu.ILLEGAL_ADDRESS)
            if kind == "freed later":
                cu.MemFreeAsync(address, 0)
        gpu.synchronize()

    assert accusations(exact_suspect(doubles, program, env={"FAKE_CUDA_DEVICES": 2})) == set()


@pytest.mark.parametrize("packed", [0, 1])
def test_a_freed_pointer_is_found_inside_a_struct_among_large_integers(doubles, packed):
    suspect = exactly(doubles.scenario("struct_argument", packed)).report["suspects"][0]
    (finding,) = [each for each in suspect["findings"] if each["accuses"]]
    assert (finding["kind"], finding["parameter"], finding["offset"]) == ("freed-pointer", 2, 24)


def test_a_worker_that_never_set_its_device_is_told_so(doubles):
    def program():
        default = gpu.current_context()
        gpu.use_device(1)
        on_gpu_1 = new.MemAlloc_v2(MIB)
        gpu.launch("bad", data=on_gpu_1)
        gpu.synchronize()
        gpu.in_thread(lambda: fault_with(on_gpu_1), default).join()

    suspect = exact_suspect(doubles, program, env={"FAKE_CUDA_DEVICES": 2})
    (finding,) = findings(suspect, "wrong-device")
    assert suspect["device"] == 0
    assert "never" in finding["text"]


def test_what_changed_since_the_last_good_launch_is_shown(doubles):
    def program():
        for blocks in (128, 128, 4096):
            gpu.launch("step", grid=(blocks, 1, 1), error=gpu.ASSERT if blocks > 128 else 0)
            gpu.synchronize()

    (finding,) = findings(exact_suspect(doubles, program), "changed")
    assert "128" in finding["text"]
    assert "4096" in finding["text"].replace(",", "")


@pytest.mark.parametrize("layers_differ_in", ["weights", "callers"])
@pytest.mark.parametrize("steps", [1, 3])
def test_a_launch_is_compared_only_with_those_of_its_own_layer(doubles, layers_differ_in, steps):
    def program():
        weights = [gpu.new_tensor(512), gpu.new_tensor(512)]

        def layer(number, step):
            data = weights[number if layers_differ_in == "weights" else 0]
            error = gpu.ASSERT if (number, step) == (1, steps) else 0
            gpu.launch("layer", data=data, grid=(8 << number, 1, 1), error=error)
            gpu.synchronize()

        for step in range(1, steps + 1):
            if layers_differ_in == "weights":
                for number in range(2):
                    layer(number, step)
            else:
                layer(0, step)
                layer(1, step)

    changes = [each["text"] for each in findings(exact_suspect(doubles, program), "changed")]
    assert [text.partition(": ")[2] for text in changes] == (
        [f"parameter 3 from 0 to {gpu.ASSERT}."] if steps > 1 else []
    )


def test_a_cache_that_live_tensors_split_is_no_reason_to_shrink_the_batch(doubles):
    def program():
        gpu.free_tensor(gpu.new_tensor(2 * MIB))
        gpu.new_tensor(MIB // 8)
        assert not gpu.new_tensor(2 * MIB)

    advice = doubles.call(program).report["advice"]
    assert "expandable_segments" in advice and "Shrink" not in advice


def test_an_unordered_launch_on_the_same_buffer_is_a_race(doubles):
    def program():
        buffer, reader, writer = new.MemAlloc_v2(MIB), gpu.stream(), gpu.stream()
        with gpu.queued(reader):
            gpu.launch("gather", reader, data=buffer, error=gpu.ASSERT)
            gpu.note("fill", gpu.launch("fill", writer, data=buffer))
            gpu.wait_until(lambda: gpu.status("cuStreamQuery", writer) == 0)
        gpu.synchronize()

    run = exactly(doubles.call(program))
    (finding,) = findings(run.report["suspects"][0], "stream-race")
    assert run.expected["fill"] in place_lines(finding).values()
    assert "may" in finding["text"]


@pytest.mark.parametrize("order", ["wait", "event query", "stream query", "event sync", "legacy"])
def test_an_ordered_launch_on_the_same_buffer_is_no_race(doubles, order):
    def program():
        buffer, reader = new.MemAlloc_v2(MIB), gpu.stream(blocking=True)
        writer = 0 if order == "legacy" else gpu.stream()
        gpu.launch("fill", writer, data=buffer, us=2000)
        event = gpu.record(writer)
        if order == "wait":
            cu.StreamWaitEvent(reader, event, 0)
        elif order == "event query":
            gpu.wait_until(lambda: gpu.status("cuEventQuery", event) == 0)
        elif order == "stream query":
            gpu.wait_until(lambda: gpu.status("cuStreamQuery", writer) == 0)
        elif order == "event sync":
            cu.EventSynchronize(event)
        gpu.launch("gather", reader, data=buffer, error=gpu.ASSERT)
        gpu.synchronize()

    suspect = exact_suspect(doubles, program)
    assert accusations(suspect) == set()
    (origin,) = findings(suspect, "origin")
    assert "fill" in origin["text"]


def test_an_addresss_history_is_given(doubles):
    def program():
        address = allocate_and_free("device")
        gpu.expect("address", hex(address + 16))

    run = doubles.call(program)
    history = doubles.gtrace.output("show", "--address", run.expected["address"], "--json")
    assert f'"line": {run.expected["allocated"]}' in history
    assert f'"line": {run.expected["freed"]}' in history


def test_running_out_of_memory_names_the_holders_and_no_kernel(doubles):
    def program():
        for _ in range(3):
            gpu.note("holder", new.MemAlloc_v2(20 * MIB))
        gpu.launch("work")
        if gpu.note("refused", gpu.status("cuMemAlloc_v2", gpu.words(0), 30 * MIB)):
            sys.exit(1)

    run = doubles.call(program, env={"FAKE_CUDA_MEMORY_MB": 64}, status=1)
    memory = run.report["memory"]
    assert (run.report["error"], run.report["suspects"]) == (None, [])
    assert (memory["out_of_memory"], memory["refusal"]["bytes"]) == ("yes", 30 * MIB)
    assert user_line(memory["refusal"]) == run.expected["refused"]
    holder = memory["refusal"]["holders"][0]
    assert (holder["bytes"], user_line(holder)) == (60 * MIB, run.expected["holder"])


def test_a_refusal_that_the_program_recovers_from_is_not_out_of_memory(doubles):
    def program():
        cache = new.MemAlloc_v2(40 * MIB)
        assert gpu.status("cuMemAlloc_v2", gpu.words(0), 30 * MIB) == gpu.OUT_OF_MEMORY
        cu.MemFree_v2(cache)
        gpu.launch("work", data=new.MemAlloc_v2(30 * MIB))
        gpu.synchronize()

    run = doubles.call(program, env={"FAKE_CUDA_MEMORY_MB": 64})
    assert_clean(run)
    assert run.report["memory"]["out_of_memory"] == "recovered"


def test_a_fault_is_not_out_of_memory_and_gets_advice(doubles):
    run = exactly(doubles.scenario("fault", 700))
    assert run.report["memory"]["out_of_memory"] == "no"
    assert run.report["advice"]
    assert run.report["sanitizer_command"].startswith("compute-sanitizer gtrace replay /")
    without_capsule = exactly(doubles.scenario("fault", 700, env={"GTRACE_POSTMORTEM": "off"}))
    assert "gather" in without_capsule.report["sanitizer_command"]


def test_an_audit_of_a_healthy_run_accuses_nothing(doubles):
    run = doubles.python("train.py", 50, env={"GTRACE_AUDIT": 1})
    assert run.report["verdict"] == "clean"
    assert " 0 " in run.stderr
    assert "200" in run.stderr

"""The driver's own record of a fault, and PyTorch's types and shapes, in the report."""

import ast
import ctypes
import math
import resource
import signal
import struct
from pathlib import Path

import fakecuda as gpu
import pytest
from harness import WITH_TENSORS
from verdicts import accusations, assert_sound, describe, exactly, is_culprit, kernels

CUBIN = (Path(__file__).resolve().parents[1] / "dumps" / "kernels.cubin").read_bytes()
MIB = 1 << 20


@pytest.fixture(autouse=True)
def default_settings(doubles):
    doubles.settings = dict(WITH_TENSORS)


def prose(run):
    return " ".join(run.text.split())


def first(run):
    return run.report["suspects"][0]


def reading_at(doubles, size, offset):
    """The kernel reads a pointer from the start of its buffer, and follows that."""

    def program():
        buffer = gpu.note("made", gpu.new.MemAlloc_v2(size))
        gpu.upload([buffer + offset], buffer)
        gpu.Module().use("follow", buffer, 1, culprit=True)
        gpu.synchronize()

    return exactly(doubles.call(program, env={"FAKE_CUDA_MEMORY_MB": 8192}))


def test_an_overrun_is_measured_from_its_buffer(doubles):
    run = reading_at(doubles, MIB, 3 * MIB)
    assert run.report["access"]["direction"] == "read"
    assert "2 MiB past the end of its nearest argument, the buffer in parameter 1" in prose(run)
    assert f"test_record_access.py:{run.expected['made']})" in prose(run)
    assert first(run)["rerun"]["outcome"] == "reproduced"


@pytest.mark.parametrize(
    ("size", "offset", "place", "advice"),
    [
        (
            2100 * MIB,
            -2040 * MIB,
            "2^32 bytes below a place beyond 2^31",
            "32-bit offset overflowed",
        ),
        (MIB, (4 << 32) - 8, "just under 2^32 elements above the start", "taken as unsigned"),
        (MIB, -(8 << 31), "2^31 elements below", "an index of -2^31"),
    ],
)
def test_an_offset_that_went_wrong_in_32_bits_is_told(doubles, size, offset, place, advice):
    doubles.settings["GTRACE_POSTMORTEM"] = "off"
    run = reading_at(doubles, size, offset)
    assert place in prose(run) and advice in run.report["advice"]


def test_a_large_buffer_alone_is_no_sign_of_an_overflow(doubles):
    doubles.settings["GTRACE_POSTMORTEM"] = "off"
    assert "32-bit" not in reading_at(doubles, 2100 * MIB, 2101 * MIB).text


def test_memory_that_was_unmapped_is_given_with_its_line(doubles):
    def program():
        cache = gpu.virtual_memory()
        gpu.note("unmapped", gpu.cu.MemUnmap(cache, 2 * MIB))
        gpu.Module().launch("decode", data=cache + 8192, culprit=True)
        gpu.synchronize()

    run = exactly(doubles.call(program))
    line = f"test_record_access.py:{run.expected['unmapped']}"
    assert "a write to the page at" in prose(run) and f"that was unmapped at {line}" in prose(run)
    assert run.report["advice"].startswith("Map the memory again")
    freed = run.report["access"]["freed"]
    assert freed["location"] == line
    assert run.expected["unmapped"] in [frame["line"] for frame in freed["python"]]


def rerun_at(doubles, distance, blocks=1, in_freed=False):
    """The job faults at one address, and the rerun this far above it."""

    def program():
        module, link = gpu.Module(), gpu.new.MemHostAlloc(8, 0)
        address = 0x7D0000000000
        if in_freed:
            start = gpu.new.MemAlloc_v2(64 * MIB)
            gpu.cu.MemFree_v2(start)
            address = start + 32 * MIB
        ctypes.c_uint64.from_address(link).value = address
        module.use("follow", link, 1, culprit=True, blocks=blocks)
        ctypes.c_uint64.from_address(link).value = address + distance
        gpu.synchronize()

    return exactly(doubles.call(program, env={"FAKE_CUDA_FREEZE_US": 500000}))


@pytest.mark.parametrize(("distance", "blocks"), [(MIB, 1), (1 << 40, 1 << 20)])
def test_a_rerun_that_faults_at_another_page_is_not_the_same_failure(doubles, distance, blocks):
    run = rerun_at(doubles, distance, blocks)
    assert first(run)["rerun"]["outcome"] == "other-failure"
    assert "with the same error, but at another address" in prose(run)


def test_an_overrun_through_the_drivers_own_memory_is_the_same_failure(doubles):
    def program():
        module, own = gpu.Module(), gpu.WORD()
        # The real driver packs both into one aligned reservation. The double has smaller units.
        after = gpu.new.MemAlloc_v2(MIB) + MIB
        gpu.new.MemAlloc_v2(32 * MIB - after % (32 * MIB))
        buffer = gpu.new.MemAlloc_v2(2 * MIB)
        gpu.driver().fake_allocate_own(ctypes.byref(own), gpu.WORD(2 * MIB))
        assert (buffer % (32 * MIB), own.value) == (0, buffer + 2 * MIB)
        module.use("look_up", buffer, MIB, 1, culprit=True)
        gpu.synchronize()

    assert first(exactly(doubles.call(program)))["rerun"]["outcome"] == "reproduced"


@pytest.mark.parametrize("options", [{"blocks": 1 << 20}, {"in_freed": True}])
def test_any_of_the_pages_that_a_launch_runs_into_is_the_same_failure(doubles, options):
    assert first(rerun_at(doubles, MIB, **options))["rerun"]["outcome"] == "reproduced"


def test_a_misaligned_access_has_its_instruction_and_lines(doubles):
    def program():
        gpu.Module(CUBIN).launch("store", data=gpu.new.MemAlloc_v2(64) + 1, culprit=True)
        gpu.synchronize()

    run = exactly(doubles.call(program))
    access = run.report["access"]
    assert (access["kind"], access["kernel"]) == ("misaligned", "store(int*, int, int)")
    assert [frame["line"] for frame in access["frames"]] == [6, 11] and access["freed"] is None
    assert "The instruction is at kernels.cu:11 in store kernels.cu:6 in put" in prose(run)
    assert first(run)["rerun"]["outcome"] == "reproduced"


def test_a_shared_memory_overrun_is_called_that(doubles):
    def program():
        gpu.Module(CUBIN).launch("tile", us=80000, shared=256, error=gpu.IN_SHARED)
        gpu.synchronize()

    run = exactly(doubles.call(program))
    assert (
        "a shared-memory overrun, at offset 80,000. The launch asked for 256 bytes, and the "
        "kernel declares 400. The instruction is at kernels.cu:23 in tile"
    ) in prose(run)
    assert "shared memory" in run.report["advice"] and not accusations(first(run))


def last_store_beside_another_stream(next_kernel):
    def program():
        module, own, other = gpu.Module(CUBIN), gpu.stream(), gpu.stream()
        module.launch("bystander", other, gate=1)
        module.launch("bystander", own, gate=2)
        module.launch("store", own, error=gpu.MISALIGNED | gpu.LAST_STORE)
        module.launch(next_kernel, own)
        gpu.open_gate(2)
        gpu.synchronize()

    return program


@pytest.mark.parametrize("postmortem", ["on", "off"])
def test_a_kernel_that_seemed_to_finish_is_found_by_its_instruction(doubles, postmortem):
    program = last_store_beside_another_stream("bystander")
    exactly(doubles.call(program, env={"GTRACE_POSTMORTEM": postmortem}))


def test_of_two_launches_of_one_kernel_the_finished_one_stays_a_suspect(doubles):
    run = doubles.call(last_store_beside_another_stream("store"))
    assert_sound(run)
    assert run.report["confidence"] == "likely", describe(run)
    assert is_culprit(first(run), run.expected), describe(run)


def test_a_kernel_that_seemed_to_finish_stays_a_suspect_with_no_instruction(doubles):
    run = doubles.call(last_store_beside_another_stream("bystander"), env={"FAKE_KMD": "refuses"})
    assert_sound(run)
    assert run.report["confidence"] == "range"


def test_the_instruction_names_a_node_of_a_graph_that_has_no_markers(doubles):
    def program():
        module, side = gpu.Module(CUBIN), gpu.stream()
        with gpu.capture(side) as graph:
            module.launch("bystander", side)
            module.launch("store", side, error=gpu.MISALIGNED)
            module.launch("bystander", side)
        gpu.replay(graph.instantiate(), side, culprit=True)
        gpu.synchronize()

    assert kernels(exactly(doubles.call(program, env={"GTRACE_POSTMORTEM": "off"}))) == ["store"]


def test_a_record_of_another_size_is_not_trusted(doubles):
    def program():
        gpu.Module(CUBIN).launch("store", error=gpu.MISALIGNED)
        gpu.synchronize()

    assert exactly(doubles.call(program, env={"FAKE_KMD": "changed"})).report["access"] is None


def failing_on(shape, values, start=0, **options):
    def program():
        gpu.free_tensor(gpu.tensor([1 << 20] * 1024))
        ids = gpu.note("made", gpu.shaped_tensor(shape, values, **options))
        gpu.Module().use("look_up", ids + 8 * start, len(values) - start, 24, culprit=True)
        gpu.synchronize()

    return program


LEVELS = [24 if i == 5 * 60 + 41 else i % 13 for i in range(15 * 60)]


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        ({}, "The int64 [15, 60] tensor held 0 to 12, except 24 at [5, 41]."),
        ({"strides": (1, 15)}, "The int64 [15, 60] tensor held 0 to 12, except 24 at [11, 22]."),
        ({"start": 120}, "tensor, from [2, 0] to [14, 59], held 0 to 12, except 24 at [5, 41]."),
    ],
)
def test_a_tensor_has_its_shape_and_no_stale_tail(doubles, options, sentence):
    run = exactly(doubles.call(failing_on((15, 60), LEVELS, **options)))
    assert sentence in prose(run)
    assert "parameter" not in run.text.lower()
    assert f"test_record_access.py:{run.expected['made']}" in run.text


def test_a_tensors_own_type_replaces_the_guess(doubles):
    def program():
        weights = gpu.shaped_tensor((96,), [i / 7 for i in range(96)], "float32")
        function = gpu.new.ModuleGetFunction(gpu.Module().handle, b"plain_name")
        gpu.launch("plain_name", function=function, data=weights, error=gpu.LAUNCH_FAILED)
        gpu.synchronize()

    (buffer,) = first(exactly(doubles.call(program)))["buffers"]
    assert buffer["text"] == "The float32 [96] tensor held 0 to 13.57143."
    assert (buffer["shape"], buffer["type_is_guess"], buffer["count"]) == ([96], False, 96)


def test_values_that_cannot_explain_the_error_are_not_accused(doubles):
    def program():
        function = gpu.new.ModuleGetFunction(gpu.Module().handle, b"copy_rows")
        rows = gpu.shaped_tensor((8,), range(8))
        gpu.launch("copy_rows", function=function, data=rows, us=6, error=gpu.ILLEGAL_ADDRESS)
        gpu.synchronize()

    (buffer,) = first(exactly(doubles.call(program)))["buffers"]
    assert buffer["text"] == "The int64 [8] tensor held [0, 1, 2, 3, 4, 5, 6, 7]."
    assert not buffer["looks_guilty"]


def test_a_live_pointer_is_not_accused_of_a_fault_at_null(doubles):
    def program():
        table = gpu.shaped_tensor((8,), [0] * 8)
        gpu.upload([8, 1, 2, table, 4, 5, 6, 7], table)
        gpu.Module().use("follow", table, 1, culprit=True)
        gpu.synchronize()

    run = exactly(doubles.call(program))
    assert int(run.report["access"]["address"], 16) == 0
    (buffer,) = first(run)["buffers"]
    assert not buffer["looks_guilty"] and "odd one out" not in run.text


@pytest.mark.parametrize(
    ("bad", "advice"), [(math.nan, "how the NaN got into the data"), (3.5, "with_logits")]
)
def test_advice_on_a_loss_follows_its_values(doubles, bad, advice):
    def program():
        message = (
            b"a.cu:1: f: block: [0,0,0], thread: [0,0,0] Assertion `input_val <= one` failed.\n"
        )
        function = gpu.new.ModuleGetFunction(gpu.Module().handle, b"binary_cross_entropy")
        inputs = gpu.shaped_tensor((4,), [0.25, bad, 0.5, 1], "float32")
        gpu.driver().fake_set_assert_message(message)
        gpu.launch("binary_cross_entropy", function=function, data=inputs, error=gpu.ASSERT)
        gpu.synchronize()

    run = exactly(doubles.call(program))
    assert advice in run.report["advice"] and "sigmoid" not in run.text
    assert "The float32 [4] tensor held" in run.text


def test_a_host_crash_names_the_tensors_line(doubles):
    def program():
        gpu.new_tensor(8)
        scores = gpu.note("made", gpu.shaped_tensor((2, 3), range(6)))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(scores, 8)

    run = doubles.call(program, status=-signal.SIGSEGV)
    line = f"test_record_access.py:{run.expected['made']}"
    assert f"in a GPU tensor (int64 [2, 3]) made at {line}" in prose(run)


@pytest.mark.parametrize(
    ("strides", "in_order"), [(None, [0, 1, 2, 3, 4, 50]), ((1, 2), [0, 2, 4, 1, 3, 50])]
)
def test_buffers_are_written_for_numpy(doubles, tmp_path, strides, in_order):
    doubles.call(failing_on((2, 3), [0, 1, 2, 3, 4, 50], strides=strides))
    assert "parameter1.npy: The int64 [2, 3]" in doubles.gtrace.output("replay", "--npy", "out")
    contents = (tmp_path / "out" / "parameter1.npy").read_bytes()
    end = 10 + int.from_bytes(contents[8:10], "little")
    assert contents[:8] == b"\x93NUMPY\1\0" and end % 64 == 0
    header = ast.literal_eval(contents[10:end].decode())
    assert header == {"descr": "<i8", "fortran_order": False, "shape": (2, 3)}
    assert list(struct.unpack("<6q", contents[end:])) == in_order
    assert "File exists" in doubles.gtrace("replay", "--npy", "out").stderr

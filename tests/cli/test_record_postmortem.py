"""The post-mortem, from the fault to the report, with the real helper on the doubles."""

import contextlib
import ctypes
import gzip
import json
import os
import random
import re
import resource
import signal
import stat
import subprocess
import time
from pathlib import Path

import fakecuda as gpu
import pytest
from harness import ON_BUSY_GPU, WITH_VALUES
from verdicts import assert_clean, assert_sound, describe, exactly, is_culprit, prose

DUMPS = Path(__file__).resolve().parents[1] / "dumps"
CUBIN = (DUMPS / "kernels.cubin").read_bytes()
IDS = [1003 if i == 717 else i % 1000 for i in range(1024)]
ODD_ONE = "Parameter 1 (1,024 int64) held 0 to 999, except 1003 at element 717."
WILD = 0x7E0000000000


@pytest.fixture(autouse=True)
def postmortem_on(doubles):
    doubles.settings = dict(WITH_VALUES)


def first(run):
    return run.report["suspects"][0]


def outcome(suspect):
    return suspect["rerun"]["outcome"]


def likely(run):
    assert_sound(run)
    assert run.report["confidence"] == "likely", describe(run)
    assert is_culprit(first(run), run.expected), describe(run)
    return run


def capsules(folder):
    return sorted(folder.glob("*.capsule*"))


def replay(doubles, *arguments, status=0, **options):
    command = [doubles.gtrace.path, "replay", *arguments]
    return doubles.run(command, traced=False, status=status, **options)


def noise(size):
    """Does not compress. With no zero byte, no word of it can be taken for a pointer."""
    return random.Random(1).randbytes(size).replace(b"\0", b"\1")


def bad_lookup():
    gpu.Module().use("look_up", gpu.upload(IDS), len(IDS), 1000, culprit=True)
    gpu.synchronize()


def test_the_bad_value_is_shown_and_the_kernel_fails_again(doubles, tmp_path):
    run = exactly(doubles.call(bad_lookup))
    assert f"{ODD_ONE} Run again from the saved memory, it fails the same way." in prose(run.text)
    (buffer,) = first(run)["buffers"]
    assert (buffer["type"], buffer["type_is_guess"], buffer["count"]) == ("int64", False, 1024)
    assert buffer["outliers"] == [{"position": 717, "index": None, "value": 1003}]
    assert first(run)["rerun"]["assertion"]["thread"] == [717, 0, 0]
    assert run.stderr.count("Assertion") == 1
    assert run.stderr.index("gtrace show") < run.stderr.index("holding the error for up to 50 s")
    (capsule,) = capsules(tmp_path)
    assert stat.S_IMODE(capsule.stat().st_mode) == 0o600
    assert run.report["postmortem"]["capsule"] == str(capsule)

    capsule.unlink()
    run.gtrace.output("show", "--html", "page.html", run.trace)
    assert ODD_ONE in (tmp_path / "page.html").read_text()


def memory_of_kind(kind):
    if kind in ("virtual", "private"):
        return gpu.virtual_memory(shareable=kind == "virtual")
    if kind == "pinned":
        return gpu.new.MemHostAlloc(8 * len(IDS), 0)
    if kind == "pool":
        return gpu.new.MemAllocAsync(8 * len(IDS), 0)
    if kind == "managed":
        return gpu.new.MemAllocManaged(8 * len(IDS), 1)
    return gpu.new.MemAlloc_v2(8 * len(IDS))


def fail_in(doubles, kind, **settings):
    def program():
        ids = gpu.upload(IDS, memory_of_kind(kind))
        module = gpu.Module()
        with gpu.queued():
            module.use("look_up", ids, len(IDS), 1000, culprit=True)
            if kind == "pool":
                gpu.cu.MemFreeAsync(ids, 0)
        gpu.synchronize()

    return exactly(doubles.call(program, env=settings))


@pytest.mark.parametrize("kind", ["virtual", "private", "pinned", "pool"])
def test_other_kinds_of_memory_are_read(doubles, kind):
    run = fail_in(doubles, kind)
    assert outcome(first(run)) == "reproduced"
    assert "except 1003 at element 717" in prose(run.text)


def test_the_layouts_of_an_older_driver_are_read(doubles):
    assert ODD_ONE in prose(fail_in(doubles, "plain", FAKE_KMD="old").text)


@pytest.mark.parametrize(
    ("kind", "module", "reason"),
    [
        ("managed", None, "is managed"),
        ("plain", "refuses", "the driver refuses to read here"),
        ("plain", "changed", "cannot be read with this driver"),
        ("plain", "absent", "cannot be read with this driver"),
        ("plain", "blocks", "the driver did not read in time"),
    ],
)
def test_memory_that_cannot_be_read_is_named(doubles, tmp_path, kind, module, reason):
    run = fail_in(doubles, kind, FAKE_KMD=module)
    assert outcome(first(run)) == "not-replayable" and not first(run)["buffers"]
    assert f"Not replayable: parameter 1 points to memory that {reason}" in prose(run.text)
    assert capsules(tmp_path) == []


def test_pinned_memory_is_read_where_the_driver_refuses(doubles):
    assert outcome(first(fail_in(doubles, "pinned", FAKE_KMD="refuses"))) == "reproduced"


def test_a_read_that_blocks_costs_only_its_own_buffer(doubles):
    def program():
        ids = gpu.upload([1, gpu.new.MemAlloc_v2(4 << 20)])
        gpu.Module().use("look_up", ids, 2, 5, culprit=True)
        gpu.synchronize()

    run = exactly(doubles.call(program, env={"FAKE_KMD": "blocks-on-large"}))
    assert first(run)["buffers"][0]["all"][0] == 1
    assert first(run)["rerun"]["obstacle"] == "some of its memory could not be read"
    assert run.report["postmortem"]["trouble"] is None


@pytest.mark.parametrize("device", [0, 1])
def test_each_gpus_memory_is_read_through_its_own_context(doubles, device):
    def program():
        gpu.use_device(1 - device)
        gpu.upload([5] * 8)
        gpu.use_device(device)
        gpu.cu.CtxDestroy_v2(gpu.create_context(device))
        bad_lookup()

    run = exactly(doubles.call(program, env={"FAKE_CUDA_DEVICES": 2}))
    assert ODD_ONE in prose(run.text) and outcome(first(run)) == "reproduced"


def test_a_variable_that_the_program_set_is_put_back(doubles):
    def program():
        module, address = gpu.Module(CUBIN), gpu.WORD()
        gpu.cu.ModuleGetGlobal_v2(ctypes.byref(address), 0, module.handle, b"limit")
        gpu.upload([1000], address.value)
        module.use("bounded", gpu.upload(IDS), len(IDS), culprit=True)
        gpu.synchronize()

    rerun = first(exactly(doubles.call(program)))["rerun"]
    assert (rerun["outcome"], rerun["assertion"]["thread"]) == ("reproduced", [717, 0, 0])
    again = json.loads(replay(doubles, "--json").stdout)["suspects"][0]["rerun"]
    assert again["assertion"]["thread"] == [717, 0, 0]


def test_a_rerun_has_the_jobs_stack_limit(doubles):
    def program():
        module, side = gpu.Module(), gpu.stream()
        gpu.cu.CtxSetLimit(0, 16384)
        with gpu.capture(side) as graph:
            module.launch("deep", side)
            module.launch("guilty", side, error=gpu.ILLEGAL_ADDRESS)
        gpu.replay(graph.instantiate(), side, culprit=True)
        gpu.synchronize()

    run = likely(doubles.call(program))
    assert [outcome(each) for each in run.report["suspects"]] == ["reproduced", "passed"]


def test_pointers_are_followed_and_only_a_bad_address_faults(doubles):
    def program():
        gpu.new.MemAlloc_v2(80 << 20)
        table = gpu.upload([gpu.upload([WILD])])
        gpu.Module().use("follow", table, 2, culprit=True)
        gpu.synchronize()

    run = exactly(doubles.call(program))
    assert outcome(first(run)) == "reproduced"
    assert run.report["postmortem"]["capsule_bytes"] < 1 << 20


def test_a_pointer_whose_low_half_is_zero_is_followed(doubles):
    def program():
        size = 2 << 20
        target = (gpu.new.MemAddressReserve(5 << 30, 0, 0, 0) | (1 << 32) - 1) + 1
        gpu.cu.MemMap(target, size, 0, gpu.physical_memory(size), 0)
        table = gpu.upload([gpu.upload([WILD], target)])
        gpu.Module().use("follow", table, 2, culprit=True)
        gpu.synchronize()

    assert outcome(first(exactly(doubles.call(program)))) == "reproduced"


def test_a_word_that_points_to_nothing_mapped_is_only_data(doubles):
    def program():
        ids = gpu.new.MemAlloc_v2(16)
        gpu.upload([7, ids + (64 << 20)], ids)
        gpu.Module().use("look_up", ids, 2, 5, culprit=True)
        gpu.synchronize()

    assert outcome(first(exactly(doubles.call(program)))) == "reproduced"


def test_the_capsules_size_limits_only_the_capsule(doubles, tmp_path):
    def program():
        size = 40 << 20
        large = gpu.new.MemAlloc_v2(size)
        gpu.cu.Memcpy(large, noise(1 << 20), 1 << 20)
        gpu.upload([WILD], large + size - 8)
        gpu.upload([large + size - 8], large)
        gpu.Module().use("follow", large, 2, culprit=True)
        gpu.synchronize()

    run = exactly(doubles.call(program, env={"GTRACE_CAPSULE_SIZE": "512K"}))
    assert outcome(first(run)) == "reproduced"
    assert "gtrace replay" not in run.text
    (capsule,) = capsules(tmp_path)
    assert 256 << 10 < capsule.stat().st_size <= 512 << 10
    assert "40 MiB, which did not fit in the capsule" in prose(replay(doubles).stdout)


def test_buffers_that_the_gpu_has_no_room_for_are_left_out(doubles):
    def program():
        module, side = gpu.Module(), gpu.stream()
        large, ids = gpu.new.MemAlloc_v2(200 << 20), gpu.upload(IDS)
        with gpu.capture(side) as graph:
            module.use("set_all", large, 1, 0, side)
            module.use("look_up", ids, len(IDS), 1000, side, culprit=True)
        gpu.replay(graph.instantiate(), side, culprit=True)
        gpu.synchronize()

    run = likely(doubles.call(program, env={"FAKE_CUDA_MISHAP": "tight"}))
    assert [outcome(each) for each in run.report["suspects"]] == ["reproduced", "not-replayable"]
    assert "did not fit in the GPU's free memory" in run.report["suspects"][1]["rerun"]["obstacle"]


def test_on_a_full_gpu_the_values_appear_and_run_does_the_reruns(doubles):
    settings = {"FAKE_CUDA_MISHAP": "crowded"}
    run = exactly(doubles.call(bad_lookup, env=settings))
    assert ODD_ONE in prose(run.text) and outcome(first(run)) == "not-run"
    assert "Once the job has ended, gtrace replay can do that" in prose(run.text)

    command = [doubles.gtrace.path, "run", *doubles.function_command(bad_lookup)]
    run = doubles.run(command, traced=False, preload=True, env=settings)
    assert outcome(first(run)) == "reproduced" and run.report["postmortem"]["trouble"] is None
    assert f"{ODD_ONE} Run again from the saved memory" in prose(run.stderr)


def test_a_fault_that_heals_points_to_a_race(doubles):
    def program():
        module, ids = gpu.Module(), gpu.new.MemHostAlloc(64, 0)
        ctypes.c_int64.from_address(ids).value = 5
        module.use("look_up", ids, 1, 3, culprit=True)
        ctypes.c_int64.from_address(ids).value = 0
        gpu.synchronize()

    run = exactly(doubles.call(program, env={"FAKE_CUDA_FREEZE_US": 500000}))
    assert outcome(first(run)) == "passed"
    assert "it did not fail. That points to a race" in prose(run.text)


def two_streams(other_name):
    def program():
        module, one, other = gpu.Module(), gpu.stream(), gpu.stream()
        for fails in (False, True):
            flag = gpu.new.MemAlloc_v2(64)
            module.launch(other_name, other, us=20, gate=fails and 1, data=flag)
            module.launch("guilty", one, us=5000, error=gpu.ILLEGAL_INSTRUCTION * fails)
            gpu.synchronize()

    return program


def test_of_two_streams_the_one_that_fails_again_comes_first(doubles):
    run = likely(doubles.call(two_streams("waiting")))
    assert [outcome(suspect) for suspect in run.report["suspects"]] == ["reproduced", "timed-out"]
    assert "gtrace: failed again (likely): guilty at " in run.stderr
    assert run.report["postmortem"]["trouble"] is None
    without = doubles.call(two_streams("waiting"), env={"GTRACE_POSTMORTEM": "off"})
    assert without.report["confidence"] == "range"
    assert "No values were read: GTRACE_POSTMORTEM is off." in without.text


@pytest.mark.parametrize("name", ["ncclDevKernel_AllReduce", "cross_device_reduce_1stage"])
def test_a_kernel_that_waits_for_peers_is_never_run(doubles, name):
    rerun = likely(doubles.call(two_streams(name))).report["suspects"][1]["rerun"]
    assert (rerun["outcome"], rerun["obstacle"]) == (
        "not-replayable",
        "it may wait for other processes",
    )


def recycling_graph():
    """Alone, every lookup fails, on the junk that the last writer left."""
    module, side = gpu.Module(), gpu.stream()
    ids, good, bad = gpu.upload([0] * 8), gpu.upload([1] * 8), gpu.upload([1] * 7 + [50])
    with gpu.capture(side) as graph:
        for layer in range(20):
            if layer % 2:
                gpu.cu.MemsetD32Async(ids, 0, 16, side)
            else:
                gpu.cu.MemcpyAsync(ids, bad if layer == 12 else good, 64, side)
            if layer == 12:
                module.use("look_up", ids, 8, 10, side, culprit=True)
            else:
                module.use("look_up", ids, 8, 10, side)
            module.use("set_all", ids, 8, 99, side)
    gpu.replay(graph.instantiate(), side, culprit=True)
    gpu.synchronize()


def test_an_unmarked_graph_is_run_in_order(doubles):
    run = likely(doubles.call(recycling_graph))
    assert (first(run)["graph"]["node"], len(run.report["suspects"])) == (38, 40)
    assert "held [1, 1, 1, 1, 1, 1, 1, 50]" in prose(run.text)
    assert "GTRACE_GRAPH_STRIDE" not in run.text

    command = run.report["postmortem"]["replay_command"].split()
    assert command[:6] == ["gtrace", "replay", "--launch", "1", "--node", "38"]
    again = json.loads(replay(doubles, "--json", *command[2:]).stdout)["suspects"]
    assert [each["graph"]["node"] for each in again if outcome(each) == "reproduced"] == [38]


def test_so_it_is_when_the_assert_ends_as_an_unspecified_failure(doubles):
    run = likely(doubles.call(recycling_graph, env=ON_BUSY_GPU))
    assert run.report["error"]["code"] == gpu.LAUNCH_FAILED
    assert (first(run)["graph"]["node"], outcome(first(run))) == (38, "reproduced")
    assert "held [1, 1, 1, 1, 1, 1, 1, 50]" in prose(run.text)


def test_a_kernel_that_traps_again_is_not_blamed_for_a_printed_assertion(doubles):
    def program():
        message = b"a.cu:1: other: block: [0,0,0], thread: [0,0,0] Assertion `x` failed.\n"
        gpu.driver().fake_set_assert_message(message)
        gpu.Module().launch("trap", data=gpu.upload([1] * 8), error=gpu.LAUNCH_FAILED)
        gpu.synchronize()

    run = exactly(doubles.call(program))
    assert "there may be two failures" in prose(run.text)
    assert "it fails the same way" in prose(run.text)
    assert not any(each["looks_guilty"] for each in first(run)["buffers"])
    assert "assertion" not in run.report["advice"]


def test_a_late_watchers_range_is_narrowed(doubles):
    def program():
        module, good, bad = gpu.Module(), gpu.upload([gpu.upload([0])]), gpu.upload([WILD])
        with gpu.queued():
            for turn in range(9):
                module.use("follow", bad if turn >= 4 else good, 1, culprit=turn == 4)
            gpu.hold_queries(gpu.HOLD_PREEMPTED)
        gpu.wait_for_freeze()
        gpu.pass_time(0.02)
        gpu.hold_queries(gpu.HOLD_NONE)
        gpu.synchronize()

    assert len(likely(doubles.call(program)).report["suspects"]) >= 9


def test_kernels_of_one_name_keep_their_own_code(doubles, tmp_path):
    def program():
        first_module, second_module = gpu.Module(b"right code"), gpu.Module(b"other code")
        ids = gpu.upload([1])
        second_module.use("look_up", ids, 1, 5)
        gpu.synchronize()
        first_module.use("look_up", ids, 1, 1, culprit=True)
        gpu.synchronize()

    exactly(doubles.call(program))
    (capsule,) = capsules(tmp_path)
    contents = subprocess.check_output(["zstd", "-dc"], input=capsule.read_bytes()[16:])
    assert b"right code" in contents and b"other code" not in contents


def test_a_tensors_bounds_are_those_at_its_launch(doubles):
    def program():
        module = gpu.Module()
        gpu.free_tensor(gpu.tensor([1 << 20] * 128))
        ids = gpu.tensor([i % 90 for i in range(99)] + [95])
        gpu.tensor([-5] * 64)
        with gpu.queued():
            module.use("look_up", ids, 100, 90, culprit=True)
            gpu.free_tensor(ids)
            gpu.new_tensor(8)
        gpu.expect("reported", gpu.torch().fake_reported_bytes())
        gpu.synchronize()

    run = exactly(doubles.call(program))
    assert run.expected["reported"] == 1024
    assert "(100 int64) held 0 to 89, except 95 at element 99." in prose(run.text)


@pytest.mark.parametrize(
    ("dump", "sentence"),
    [
        (
            "address",
            "That run stopped on an illegal address in block 2, in the warp of thread 192, at "
            "postmortem.cu:22 in gather postmortem.cu:15 in fetch",
        ),
        ("trap", "stopped on a trap in block 0, thread 0, at postmortem.cu:233 in trapping"),
        ("ended-warp", "That run stopped on an illegal address, at q.cu:6 in st"),
    ],
)
def test_the_instruction_is_read_from_a_real_core_dump(doubles, tmp_path, dump, sentence):
    def program():
        gpu.Module().launch("store", error=gpu.LAUNCH_FAILED)
        gpu.synchronize()

    sample = tmp_path / "sample"
    sample.write_bytes(gzip.decompress((DUMPS / f"{dump}.core.gz").read_bytes()))
    run = exactly(doubles.call(program, env={"FAKE_CUDA_CORE_DUMP": sample}))
    assert sentence in prose(run.text)
    suggested = run.report["sanitizer_command"]
    wanted = f"compute-sanitizer gtrace replay {capsules(tmp_path)[0]}"
    assert suggested == (None if dump == "trap" else wanted)


def test_a_core_dump_that_does_not_come_in_time_is_reported(doubles, tmp_path):
    def program():
        gpu.Module().launch("store", error=gpu.LAUNCH_FAILED)
        gpu.synchronize()

    os.mkfifo(tmp_path / "never")
    settings = {"FAKE_CUDA_CORE_DUMP": tmp_path / "never", "GTRACE_POSTMORTEM_SECONDS": 4}
    text = prose(exactly(doubles.call(program, env=settings)).text)
    assert "it fails the same way" in text
    assert "its time ran out, in the search for the failed instruction" in text


@pytest.mark.parametrize(
    ("mishap", "seconds", "trouble"),
    [
        ("full", 50, "too little free memory"),
        ("crash", 50, "crashed"),
        ("hang", 2, "did not answer|time ran out"),
    ],
)
def test_a_hindered_helper_costs_only_its_own_results(doubles, mishap, seconds, trouble):
    def program():
        gpu.Module().use("look_up", gpu.upload(IDS), len(IDS), 1000, culprit=True)
        began = gpu.driver().fake_now()
        try:
            gpu.synchronize()
        finally:
            gpu.expect("held_ms", (gpu.driver().fake_now() - began) // 10**6)

    settings = {"FAKE_CUDA_MISHAP": mishap, "GTRACE_POSTMORTEM_SECONDS": seconds}
    run = exactly(doubles.call(program, env=settings))
    assert ODD_ONE in prose(run.text)
    assert re.search(trouble, run.report["postmortem"]["trouble"])
    assert run.report["assertion"]["condition"] == "index < size"
    assert run.expected["held_ms"] < 1000 * (seconds + 1)


def helpers_in(folder):
    """The processes that have the helper's command line, and this working folder."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if b"--postmortem-helper" in (process / "cmdline").read_bytes():
                if (process / "cwd").resolve() == folder:
                    found[int(process.name)] = process
    return found


def start_stuck(doubles, program, folder):
    """Gives the job, once its helper has a child that hangs."""
    job = doubles.start(
        doubles.function_command(program), preload=True, env={"FAKE_CUDA_MISHAP": "hang"}
    )
    gpu.wait_until(lambda: len(helpers_in(folder)) == 2)
    return job


def watchful_job():
    signals = []
    signal.signal(signal.SIGCHLD, lambda *_: signals.append(1))
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # adopts orphans, as a container's first process does
    with contextlib.suppress(gpu.CudaError):
        bad_lookup()
    time.sleep(0.3)
    try:
        gpu.expect("waited", os.waitpid(-1, os.WNOHANG))
    except ChildProcessError:
        gpu.expect("waited", "no child")
    gpu.expect("signals", len(signals))


def test_the_job_cannot_tell_that_the_helper_ran(doubles):
    run = doubles.call(watchful_job)
    assert (run.expected["waited"], run.expected["signals"]) == ("no child", 0)
    assert outcome(first(run)) == "reproduced"


def test_a_killed_helper_releases_the_job_and_leaves_no_orphan(doubles, tmp_path):
    job = start_stuck(doubles, watchful_job, tmp_path)
    helpers = helpers_in(tmp_path)
    os.kill(next(pid for pid in helpers if os.getpgid(pid) != pid), signal.SIGKILL)
    run = exactly(doubles.finish(job))
    assert (run.expected["waited"], run.expected["signals"]) == ("no child", 0)
    assert run.report["postmortem"]["trouble"] == "the helper crashed or was killed"
    gpu.wait_until(lambda: not helpers_in(tmp_path), seconds=10)


def test_the_helper_dies_with_the_job_whose_trace_is_already_whole(doubles, tmp_path):
    job = start_stuck(doubles, bad_lookup, tmp_path)
    job.kill()
    run = exactly(doubles.finish(job, status=-signal.SIGKILL))
    assert "had not finished" in run.report["postmortem"]["trouble"]
    gpu.wait_until(lambda: not helpers_in(tmp_path), seconds=10)


@pytest.mark.parametrize("ending", ["exit", "abort"])
def test_a_job_that_ends_without_a_failing_call_is_held_too(doubles, ending):
    def program():
        gpu.Module().use("look_up", gpu.upload(IDS), len(IDS), 1000, culprit=True)
        gpu.wait_for_freeze()
        gpu.pass_time(0.02)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if ending == "abort":
            os.abort()

    run = doubles.call(program, status=-signal.SIGABRT if ending == "abort" else 0)
    assert outcome(first(exactly(run))) == "reproduced"


@pytest.mark.parametrize("mode", [None, "auto", "on", "off"])
def test_a_healthy_job_exports_nothing_and_makes_no_call_to_the_module(doubles, tmp_path, mode):
    def program():
        gpu.Module().use("look_up", gpu.upload([1]), 1, 5)
        gpu.synchronize()
        gpu.expect("calls", gpu.counts().exports + gpu.counts().module_calls)

    run = doubles.call(program, env={"GTRACE_POSTMORTEM": mode})
    assert_clean(run)
    assert (run.expected["calls"], capsules(tmp_path)) == (0, [])


def test_a_job_with_no_trace_is_not_held(doubles, tmp_path):
    run = doubles.call(bad_lookup, env={"GTRACE_OUTPUT": "/proc/nowhere/trace.zst"})
    assert run.expected["error"] == gpu.ASSERT and "holding" not in run.stderr


def test_nothing_is_run_under_mps(doubles, tmp_path):
    run = doubles.call(bad_lookup, env={"FAKE_CUDA_MPS": 1})
    assert "under MPS" in run.report["postmortem"]["trouble"] and capsules(tmp_path) == []
    doubles.call(bad_lookup)
    refused = replay(doubles, env={"FAKE_CUDA_MPS": 1}, status=1)
    assert "nothing was run: under MPS" in refused.stderr


def test_a_size_of_zero_keeps_the_results_and_no_capsule(doubles, tmp_path):
    run = exactly(doubles.call(bad_lookup, env={"GTRACE_CAPSULE_SIZE": 0}))
    assert (outcome(first(run)), capsules(tmp_path)) == ("reproduced", [])


def test_a_capsules_name_tells_whether_it_repeats_a_failure(doubles, tmp_path):
    def other_failure():
        gpu.Module().use("look_up", WILD, 10, 1000, culprit=True)
        gpu.synchronize()

    runs = (doubles.call(program) for program in (bad_lookup, bad_lookup, other_failure))
    ids = [run.report["postmortem"]["capsule"].split(".")[-2] for run in runs]
    assert ids[0][:4] == ids[1][:4] != ids[2][:4]


def test_ranks_that_fail_together_share_the_folders_room(doubles, tmp_path):
    def program():
        size = 700 << 10
        ids = gpu.new.MemAlloc_v2(size)
        gpu.cu.Memcpy(ids, noise(size), size)
        gpu.Module().use("look_up", ids, 100, 5, culprit=True)
        gpu.synchronize()

    (tmp_path / "old.0123abcd.capsule").write_bytes(bytes(900 << 10))
    (tmp_path / "renamed.capsule").write_bytes(bytes(900 << 10))
    for path in capsules(tmp_path):
        os.utime(path, (0, 0))
    command = doubles.function_command(program)
    settings = {"GTRACE_CAPSULE_SIZE": "1M", "WORLD_SIZE": 5, "GTRACE_JOB": "one"}
    ranks = [doubles.start(command, preload=True, env={**settings, "RANK": n}) for n in range(5)]
    for rank in ranks:
        doubles.finish(rank)
    reports = [doubles.gtrace.report("--only", path) for path in tmp_path.glob("*.zst")]
    assert all(report["suspects"][0]["buffers"] for report in reports)
    kept = {report["postmortem"]["capsule"] for report in reports} - {None}
    assert len(kept) == 2
    assert set(map(str, capsules(tmp_path))) == {*kept, str(tmp_path / "renamed.capsule")}


def test_one_rank_of_a_host_runs_its_suspects_again(doubles, tmp_path):
    def program():
        with contextlib.suppress(gpu.CudaError):
            bad_lookup()
        Path(f"failed{os.environ['RANK']}").touch()
        gpu.wait_until(lambda: len(list(Path().glob("failed*"))) == 3)

    command = doubles.function_command(program)
    settings = {"WORLD_SIZE": 3, "GTRACE_JOB": tmp_path}
    ranks = [doubles.start(command, preload=True, env={**settings, "RANK": n}) for n in range(3)]
    for rank in ranks:
        doubles.finish(rank)
    suspects = [
        doubles.gtrace.report("--only", path)["suspects"] for path in tmp_path.glob("*.zst")
    ]
    assert sorted(outcome(each[0]) for each in suspects) == ["not-run", "not-run", "reproduced"]
    assert all(each[0]["buffers"][0]["outliers"] for each in suspects)


def test_a_capsule_is_run_again_after_its_job(doubles, tmp_path):
    run = doubles.call(bad_lookup)
    (capsule,) = capsules(tmp_path)
    for operands in ([], [capsule], [run.trace], [tmp_path]):
        text = prose(replay(doubles, *operands).stdout)
        assert f"{ODD_ONE} Run again from the saved memory, it fails the same way." in text
    assert replay(doubles).stderr.startswith("gtrace: this will fault the GPU again")
    here = replay(doubles, env={"NV_SANITIZER_INJECTION_PORT_BASE": 1})
    assert "Assertion `index < size`" in here.stderr and here.stdout == ""
    assert "no suspect is that launch" in replay(doubles, "--launch", 9, status=1).stderr
    hindered = replay(doubles, env={"FAKE_CUDA_MISHAP": "full"}, status=1)
    assert ODD_ONE in prose(hindered.stdout) and "nothing was run" in hindered.stderr


def test_a_bad_capsule_gets_its_cause(doubles, tmp_path):
    assert "no capsule in this folder" in replay(doubles, status=1).stderr
    doubles.call(bad_lookup)
    whole = capsules(tmp_path)[0].read_bytes()
    flipped = whole[:-40] + bytes([whole[-40] ^ 1]) + whole[-39:]
    for contents, cause in [
        (b"", "it is empty"),
        (b"some text of another kind", "it is not a capsule"),
        (whole[:12], "it is cut off"),
        (whole[:-1], "it is cut off"),
        (flipped, "it is damaged"),
        (whole[:8] + b"\2" + whole[9:], "a newer gtrace"),
    ]:
        (tmp_path / "bad").write_bytes(contents)
        assert cause in replay(doubles, "bad", status=1).stderr
    assert "No such file" in replay(doubles, "missing", status=1).stderr
    assert "gtrace replay" in doubles.gtrace("show", capsules(tmp_path)[0]).stderr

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
from verdicts import assert_clean, assert_sound, describe, exactly, is_culprit

DUMPS = Path(__file__).resolve().parents[1] / "dumps"
IDS = [1003 if i == 717 else i % 1000 for i in range(1024)]
ODD_ONE = "Parameter 1 (1,024 int64) held 0 to 999, except 1003 at element 717."
WILD = 0x7E0000000000


@pytest.fixture(autouse=True)
def postmortem_on(doubles):
    """The time limit is only for the tests of it, since a loaded machine is slow."""
    doubles.settings = {
        "GTRACE_POSTMORTEM": "on",
        "GTRACE_POSTMORTEM_SECONDS": 50,
        "FAKE_CUDA_HOLDS_DATA": 1,
    }


def prose(text):
    return " ".join(text.split())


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
    assert buffer["outliers"] == [{"position": 717, "value": 1003}]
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
    return gpu.new.MemAllocManaged(8 * len(IDS), 1)


def fail_in(doubles, kind):
    def program():
        ids = gpu.upload(IDS, memory_of_kind(kind))
        gpu.Module().use("look_up", ids, len(IDS), 1000, culprit=True)
        gpu.synchronize()

    return exactly(doubles.call(program))


@pytest.mark.parametrize("kind", ["virtual", "pinned"])
def test_other_kinds_of_memory_are_saved(doubles, kind):
    run = fail_in(doubles, kind)
    assert outcome(first(run)) == "reproduced"
    assert "except 1003 at element 717" in prose(run.text)


@pytest.mark.parametrize(
    ("kind", "reason"),
    [("private", "shareable handle"), ("pool", "stream-ordered pool"), ("managed", "is managed")],
)
def test_memory_that_cannot_be_read_is_named(doubles, tmp_path, kind, reason):
    run = fail_in(doubles, kind)
    assert outcome(first(run)) == "not-replayable" and not first(run)["buffers"]
    assert re.search(f"Not replayable: parameter 1 points to memory .*{reason}", prose(run.text))
    assert capsules(tmp_path) == []


def test_pointers_are_followed_and_only_a_bad_address_faults(doubles):
    def program():
        gpu.new.MemAlloc_v2(80 << 20)
        table = gpu.upload([gpu.upload([WILD])])
        gpu.Module().use("follow", table, 2, culprit=True)
        gpu.synchronize()

    run = exactly(doubles.call(program))
    assert outcome(first(run)) == "reproduced"
    assert run.report["postmortem"]["capsule_bytes"] < 1 << 20


def test_a_word_inside_the_drivers_reservation_is_taken_for_a_pointer(doubles):
    def program():
        ids = gpu.new.MemAlloc_v2(16)
        gpu.upload([7, ids + (64 << 20)], ids)
        gpu.Module().use("look_up", ids, 2, 5, culprit=True)
        gpu.synchronize()

    run = exactly(doubles.call(program))
    assert outcome(first(run)) == "not-replayable"
    assert "parameter 1 leads to memory that no traced call allocated" in prose(run.text)


def test_a_failure_on_memory_that_did_not_fit_is_not_called_reproduced(doubles, tmp_path):
    def program():
        size = 8 << 20
        large = gpu.new.MemAlloc_v2(size)
        gpu.cu.Memcpy(large, noise(size), size)
        gpu.upload([WILD], large + size - 8)
        gpu.upload([large + size - 8], large)
        gpu.Module().use("follow", large, 2, culprit=True)
        gpu.synchronize()

    run = exactly(doubles.call(program, env={"GTRACE_CAPSULE_SIZE": "512K"}))
    assert outcome(first(run)) == "not-replayable"
    assert "8 MiB, which did not fit in the capsule" in prose(run.text)
    assert "gtrace replay" not in run.text
    (capsule,) = capsules(tmp_path)
    assert 256 << 10 < capsule.stat().st_size <= 512 << 10


def test_a_fault_that_heals_points_to_a_race(doubles):
    def program():
        module, ids = gpu.Module(), gpu.new.MemHostAlloc(64, 0)
        ctypes.c_int64.from_address(ids).value = 5
        module.use("look_up", ids, 1, 3, culprit=True)
        ctypes.c_int64.from_address(ids).value = 0
        gpu.synchronize()

    run = exactly(doubles.call(program, env={"FAKE_CUDA_FREEZE_US": 500000}))
    assert outcome(first(run)) == "passed"
    assert "it did not fail. That it did not fail again points to a race" in prose(run.text)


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


def test_a_late_watchers_range_is_narrowed(doubles):
    def program():
        module, good, bad = gpu.Module(), gpu.upload([1]), gpu.upload([7])
        with gpu.queued():
            for turn in range(9):
                module.use("look_up", bad if turn >= 4 else good, 1, 5, culprit=turn == 4)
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
    assert re.search(f"No values were read: .*({trouble})", prose(run.text))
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
    for process in helpers.values():
        assert b"/fd/" not in (process / "environ").read_bytes()  # the double's handles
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


@pytest.mark.parametrize(("mode", "exports"), [("on", 2), ("off", 0)])
def test_a_healthy_job_only_exports(doubles, tmp_path, mode, exports):
    def program():
        gpu.Module().use("look_up", gpu.upload([1]), 1, 5)
        gpu.synchronize()
        gpu.expect("exports", gpu.counts().exports)

    run = doubles.call(program, env={"GTRACE_POSTMORTEM": mode})
    assert_clean(run)
    assert (run.expected["exports"], capsules(tmp_path)) == (exports, [])


def test_auto_does_what_doctor_says(doubles):
    run = exactly(doubles.call(bad_lookup, env={"GTRACE_POSTMORTEM": None}))
    checks = json.loads(run.gtrace.output("doctor", "--json"))["checks"]
    (check,) = (each for each in checks if each["name"] == "capsule")
    assert check["text"].startswith(run.report["postmortem"]["policy"])
    assert (check["status"] == "ok") == (ODD_ONE in prose(run.text))


def test_nothing_is_run_under_mps(doubles, tmp_path):
    run = doubles.call(bad_lookup, env={"FAKE_CUDA_MPS": 1})
    assert "under MPS" in run.report["postmortem"]["trouble"] and capsules(tmp_path) == []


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
    assert [outcome(report["suspects"][0]) for report in reports] == ["reproduced"] * 5
    kept = {report["postmortem"]["capsule"] for report in reports} - {None}
    assert len(kept) == 2
    assert set(map(str, capsules(tmp_path))) == {*kept, str(tmp_path / "renamed.capsule")}


def test_a_capsule_is_run_again_after_its_job(doubles, tmp_path):
    run = doubles.call(bad_lookup)
    (capsule,) = capsules(tmp_path)
    for operands in ([], [capsule], [run.trace], [tmp_path]):
        text = prose(replay(doubles, *operands).stdout)
        assert f"{ODD_ONE} Run again from the saved memory, it fails the same way." in text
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

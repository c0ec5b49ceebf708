"""Failures that are no GPU fault: a stream that stops, and a host thread that dies."""

import ctypes
import faulthandler
import os
import signal
import subprocess
import sys
import threading
import time

import fakecuda as gpu
import pytest
from fakecuda import cu
from verdicts import await_report, is_culprit, kernel_of, user_line

QUICK_HANG = {"GTRACE_HANG_SECONDS": 0.2}
INDEX_MAGIC = (0x184D2A57).to_bytes(4, "little")


def start_paused(doubles, program, **env):
    """The program goes on from its sys.stdin.read() when it is given to doubles.finish()."""
    command = doubles.function_command(program)
    return doubles.start(command, env={**QUICK_HANG, **env}, preload=True, stdin=subprocess.PIPE)


def await_hang(doubles):
    return await_report(doubles.gtrace, lambda report: report["verdict"] == "hang")


@pytest.mark.parametrize("markers", ["events", "memory"])
def test_a_hang_is_named_while_it_lasts_and_withdrawn_when_it_ends(doubles, markers):
    def program():
        gpu.launch("before")
        gpu.launch("spinning", gate=1, culprit=True)
        gpu.launch("after")
        sys.stdin.read()
        gpu.open_gate(1)
        gpu.synchronize()

    process = start_paused(doubles, program, GTRACE_MARKERS=markers)
    during = await_hang(doubles)
    run = doubles.finish(process)
    (suspect,) = during["suspects"]
    assert is_culprit(suspect, run.expected)
    assert suspect["stalled_seconds"] >= 0.2
    assert during["trace"]["running"]
    assert (run.report["verdict"], run.expected["error"]) == ("clean", 0)


def test_a_killed_jobs_hang_names_the_wait_and_its_line(doubles):
    def program():
        word = ctypes.addressof(gpu.pinned_int())
        gpu.note("line", cu.StreamWaitValue32_v2(0, word, 1, 0))
        gpu.launch("never_starts")
        gpu.synchronize()

    process = start_paused(doubles, program)
    await_hang(doubles)
    process.kill()
    run = doubles.finish(process, -signal.SIGKILL)
    suspect = run.report["suspects"][0]
    assert (run.report["verdict"], suspect["kind"]) == ("hang", "wait-value")
    assert user_line(suspect) == run.expected["line"]


def test_a_hang_inside_a_graph_names_the_node(doubles):
    def program():
        stream = gpu.stream()
        with gpu.capture(stream) as graph:
            gpu.launch("before", stream)
            gpu.launch("spinning", stream, gate=1)
        gpu.replay(graph.instantiate(), stream)
        gpu.synchronize()

    start_paused(doubles, program, GTRACE_GRAPH_STRIDE=1)
    assert [kernel_of(each) for each in await_hang(doubles)["suspects"]] == ["spinning"]


def test_a_hang_inside_a_blocking_call_is_named(doubles):
    def program():
        gpu.launch("spinning", gate=1)

    start_paused(doubles, program, CUDA_LAUNCH_BLOCKING=1)
    assert kernel_of(await_hang(doubles)["suspects"][0]) == "spinning"


@pytest.mark.parametrize("obstacle", ["destroy", "reset", "held query"])
def test_a_hang_is_reported_while_the_watcher_is_kept_away(doubles, obstacle):
    def program():
        context = gpu.create_context() if obstacle == "destroy" else None
        gpu.launch("spinning", gate=1)
        gpu.launch("after")
        if obstacle == "destroy":
            cu.CtxDestroy_v2(context)
        elif obstacle == "reset":
            gpu.reset_device()
        else:
            gpu.hold_queries(gpu.HOLD_PREEMPTED)
            sys.stdin.read()

    start_paused(doubles, program, GTRACE_HANG_SECONDS=2)
    report = await_hang(doubles)
    assert [kernel_of(each) for each in report["suspects"]] == ["spinning", "after"]
    assert report["confidence"] == "range"


@pytest.mark.parametrize("threshold", [0, 3600])
def test_a_job_that_is_killed_in_a_stall_lists_its_unfinished_work(doubles, threshold):
    def program():
        gpu.launch("before")
        gpu.launch("spinning", gate=1, culprit=True)
        gpu.synchronize()

    def stall_is_on_disk():
        index = (doubles.folder / "trace.zst").read_bytes()[-40:]
        return index.startswith(INDEX_MAGIC) and any(index[24:32])

    process = start_paused(doubles, program, GTRACE_HANG_SECONDS=threshold)
    await_report(doubles.gtrace, lambda report: report["counts"]["launches"] == 2)
    gpu.wait_until(stall_is_on_disk)
    # A live job's stall is news only once it has lasted 3 s, as it may have on a slow machine.
    live = doubles.gtrace.report()
    assert live["suspects"] == [] or live["suspects"][0]["stalled_seconds"] >= 3
    process.kill()
    run = doubles.finish(process, -signal.SIGKILL)
    (suspect,) = run.report["suspects"]
    assert is_culprit(suspect, run.expected)
    assert (run.report["verdict"], run.stderr) == ("incomplete", "")
    assert "Stalled kernel" in run.text


def test_a_stall_that_ended_is_not_listed_after_a_kill(doubles):
    def program():
        gpu.launch("slow", us=1_000_000)
        gpu.synchronize()
        gpu.pass_time(1)
        os.kill(os.getpid(), signal.SIGKILL)

    report = doubles.call(program, status=-signal.SIGKILL).report
    assert (report["verdict"], report["suspects"]) == ("incomplete", [])


@pytest.mark.parametrize("form", ["stream", "graph", "waiting stream"])
def test_long_work_that_moves_is_no_hang(doubles, form):
    def program():
        stream = gpu.stream()
        if form == "graph":
            with gpu.capture(stream) as graph:
                for _ in range(60):
                    gpu.launch("step", stream, us=10_000)
            gpu.replay(graph.instantiate(), stream)
        else:
            for _ in range(60):
                gpu.launch("step", stream, us=10_000)
        if form == "waiting stream":
            gpu.wait_for(stream, gpu.stream())
        gpu.synchronize()

    run = doubles.call(program, env={"GTRACE_HANG_SECONDS": 0.3, "GTRACE_GRAPH_STRIDE": 1})
    assert (run.report["verdict"], run.stderr) == ("clean", "")


def test_time_for_which_the_job_is_suspended_is_no_hang(doubles):
    def program():
        gpu.launch("waits_for_a_peer", gate=1)
        gpu.pass_time(0.3)
        suspend = "kill -STOP $PPID; sleep 5; kill -CONT $PPID"
        subprocess.run(suspend, shell=True, check=True, env={"PATH": os.defpath})
        gpu.pass_time(0.5)
        gpu.open_gate(1)
        gpu.synchronize()

    run = doubles.call(program, env={"GTRACE_HANG_SECONDS": 5, "FAKE_CUDA_REAL_CLOCK": 1})
    assert (run.report["verdict"], run.stderr) == ("clean", "")


def test_an_idle_program_is_no_hang_even_without_markers(doubles):
    def program():
        gpu.launch("quick")
        gpu.pass_time(0.5)

    run = doubles.call(program, env={**QUICK_HANG, "GTRACE_MARKERS": "off"})
    assert (run.report["verdict"], run.stderr) == ("clean", "")


def test_a_fault_after_a_hang_is_a_fault(doubles):
    def program():
        gpu.launch("slow_and_bad", gate=1, error=gpu.LAUNCH_FAILED)
        sys.stdin.read()
        gpu.open_gate(1)
        gpu.synchronize()

    process = start_paused(doubles, program)
    await_hang(doubles)
    assert doubles.finish(process).report["verdict"] == "fault"


def test_the_rank_that_did_not_arrive_is_named(doubles):
    def program():
        collective = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
        gpu.launch(collective)
        if os.environ["RANK"] != "1":
            gpu.launch(collective, gate=1)
        sys.stdin.read()

    for rank in range(3):
        start_paused(doubles, program, RANK=rank, WORLD_SIZE=3, GTRACE_JOB="job")

    def roles(report):
        return {each["rank"]: each["role"] for each in (report["job"] or {}).get("members", [])}

    wanted = {0: "waiting", 1: "absent", 2: "waiting"}
    report = await_report(doubles.gtrace, lambda report: roles(report) == wanted, ".")
    assert "rank 1" in report["job"]["headline"].lower()


@pytest.mark.parametrize(
    "number", [signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE]
)
def test_a_crash_names_its_thread_and_keeps_the_exit_status(doubles, number):
    run = doubles.scenario("crash", int(number), status=-number)
    report = run.report
    assert (report["verdict"], report["error"], report["suspects"]) == ("crash", None, [])
    assert (report["crash"]["signal"], report["crash"]["thread"]) == (
        number,
        run.expected["thread"],
    )
    assert "crash_with" in [frame["function"] for frame in report["crash"]["native"]]
    assert report["counts"]["launches"] == 1


def test_a_crash_tells_what_each_thread_last_did(doubles):
    def program():
        launched = threading.Event()

        def worker():
            gpu.expect("worker", threading.get_native_id())
            gpu.launch("optimizer_step")
            launched.set()
            time.sleep(600)

        gpu.in_thread(worker)
        launched.wait()
        gpu.note("line", os.abort)()

    run = doubles.call(program, status=-signal.SIGABRT)
    last = {each["thread"]: each["last"] for each in run.report["threads"]}
    assert kernel_of(last[run.expected["worker"]]) == "optimizer_step"
    assert last[run.pid]["kind"] == "alloc"
    assert user_line(run.report["crash"]) == run.expected["line"]


@pytest.mark.parametrize("enabled", ["before CUDA", "after CUDA"])
def test_faulthandler_still_prints_its_traceback(doubles, enabled):
    def program():
        faulthandler.enable()
        gpu.launch("work")
        gpu.synchronize()
        ctypes.string_at(8)

    env = {"PYTHONFAULTHANDLER": 1} if enabled == "before CUDA" else {}
    run = doubles.call(program, env=env, status=-signal.SIGSEGV)
    assert run.stderr.count("Fatal Python error: Segmentation fault") == 1
    assert run.report["verdict"] == "crash"


@pytest.mark.parametrize("way", ["mends the page", "jumps away"])
def test_a_signal_that_the_application_recovers_from_is_no_crash(doubles, way):
    run = doubles.scenario("recover", int(way == "jumps away"))
    assert run.expected["recoveries"] == 100
    assert (run.report["verdict"], run.stderr) == ("clean", "")


def test_a_handler_that_exits_keeps_its_status(doubles):
    assert doubles.scenario("exit_from_handler", status=42).report["verdict"] != "clean"


def test_a_crash_inside_a_driver_call_is_recorded(doubles):
    def program():
        cu.LaunchKernel(gpu.kernel("work"), 1, 1, 1, 1, 1, 1, 0, 0, gpu.words(8, 8, 8), 0)

    assert doubles.call(program, status=-signal.SIGSEGV).report["verdict"] == "crash"


def test_a_forked_childs_crash_is_not_the_parents(doubles):
    def program():
        gpu.launch("work")
        child = os.fork()
        if not child:
            os.abort()
        gpu.expect("signal", os.WTERMSIG(os.waitpid(child, 0)[1]))
        gpu.synchronize()

    run = doubles.call(program)
    assert (run.expected["signal"], run.report["verdict"]) == (signal.SIGABRT, "clean")

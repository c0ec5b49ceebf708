"""Workers and ranks, and programs that do much at once or go on for long."""

import os
import shlex
import subprocess
import sys

import fakecuda as gpu
import pytest
from verdicts import assert_clean, await_report, kernel_of

NOT_INITIALIZED = 3


def idle():
    pass


@pytest.mark.parametrize("ending", ["exit", "_exit"])
def test_a_forked_worker_leaves_the_parents_trace_alone(doubles, ending):
    def program():
        gpu.launch("pending", gate=1)
        for _ in range(3):
            child = os.fork()
            if not child:
                refused = gpu.status("cuCtxSynchronize") == NOT_INITIALIZED
                (sys.exit if ending == "exit" else os._exit)(0 if refused else 1)
            assert os.waitpid(child, 0)[1] == 0
        gpu.open_gate(1)
        gpu.launch("after")
        gpu.synchronize()

    run = doubles.call(program)
    assert_clean(run)
    assert run.report["errors"] == []
    assert list(doubles.folder.glob("trace*")) == [run.trace]


def test_a_clean_parent_points_to_its_failed_worker(doubles):
    worker = [str(word) for word in doubles.scenario_command("fault", gpu.ASSERT)]

    def program():
        gpu.launch("parent_work")
        gpu.synchronize()
        with subprocess.Popen(worker, stdout=subprocess.DEVNULL) as process:
            gpu.expect("worker", process.pid)

    run = doubles.call(program)
    assert run.report["verdict"] == "fault"
    assert run.report["trace"]["path"].endswith(f"trace.pid{run.expected['worker']}.zst")
    parent = doubles.gtrace.report("--only", "trace.zst")
    assert (parent["verdict"], parent["counts"]["launches"]) == ("clean", 1)


def test_run_reports_no_job_for_an_idle_helper(doubles):
    # A shell does not start with ThreadSanitizer preloaded, so only Python gets it.
    runtime = doubles.environment(preload=True).get("LD_PRELOAD", "")
    helper = shlex.join(map(str, ["env", f"LD_PRELOAD={runtime}", *doubles.function_command(idle)]))
    worker = shlex.join(map(str, doubles.scenario_command("fault", gpu.ASSERT)))
    command = [doubles.gtrace.path, "run", "sh", "-c", f"{helper} && {worker}"]
    run = doubles.run(command, status=None)
    (failed,) = doubles.folder.glob("trace.pid*.zst")
    assert run.trace.exists()
    assert run.stderr.endswith("\n\n" + doubles.gtrace.output("show", "--only", failed.name))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_the_failed_worker_of_a_parent_without_cuda_is_found(doubles, method):
    def all_have_launched(report):
        members = (report["job"] or {}).get("members", [])
        return sum(bool(each["last_call"]) for each in members) == 3

    command = doubles.script_command("workers.py", method)
    process = doubles.start(command, preload=True, stdin=subprocess.PIPE)
    # A forked worker leaves by _exit, which loses its last moments and could make it look idle.
    await_report(doubles.gtrace, all_have_launched, ".")
    run = doubles.finish(process)
    report = doubles.gtrace.report(".")
    assert (report["verdict"], report["process"]["pid"]) == ("fault", run.expected["failed_pid"])
    assert sorted(each["verdict"] == "fault" for each in report["job"]["members"]) == [0, 0, 1]


@pytest.mark.parametrize(
    ("rank", "size", "job"),
    [
        ("RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID"),
        ("SLURM_PROCID", "SLURM_NTASKS", "SLURM_JOB_ID"),
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"),
    ],
)
def test_the_rank_that_failed_first_is_named(doubles, rank, size, job):
    def program():
        gpu.launch("step", error=gpu.ASSERT if os.environ[rank] == "2" else 0)
        gpu.synchronize()
        sys.stdin.read()
        gpu.pass_time(0.05)  # failures within 10 ms of each other are a tie
        os.abort()

    command = doubles.function_command(program)
    # Processes can be compared only on the clock that they share.
    environments = [
        {rank: number, size: 3, job: 77, "FAKE_CUDA_REAL_CLOCK": 1} for number in range(3)
    ]
    ranks = [
        doubles.start(command, env, preload=True, stdin=subprocess.PIPE) for env in environments
    ]
    doubles.finish(ranks.pop())
    for follower in ranks:
        doubles.finish(follower, None)
    report = await_report(doubles.gtrace, lambda report: report["job"], ".")
    assert (report["job"]["first_rank"], kernel_of(report["suspects"][0])) == (2, "step")
    assert [each["role"] for each in report["job"]["members"]] == ["followed", "followed", "first"]


@pytest.mark.parametrize("markers", ["events", "memory"])
def test_64_threads_that_come_and_go(doubles, markers):
    assert_clean(doubles.scenario("thread_churn", 64, 4, env={"GTRACE_MARKERS": markers}))


def test_forks_while_threads_launch(doubles):
    assert_clean(doubles.scenario("fork_storm", 60))


def test_libraries_come_and_go_while_threads_launch(doubles):
    assert_clean(doubles.scenario("library_churn", 200))


@pytest.mark.parametrize("stride", [0, 1])
def test_graphs_and_contexts_come_and_go_while_threads_launch(doubles, stride):
    assert_clean(doubles.scenario("object_churn", 30, env={"GTRACE_GRAPH_STRIDE": stride}))


def test_exit_while_threads_launch(doubles):
    run = doubles.scenario("exit_while_launching")
    assert (run.report["verdict"], run.stderr) == ("clean", "")


@pytest.mark.parametrize("markers", ["events", "memory", "off"])
def test_objects_that_come_and_go_leave_nothing_in_the_recorder(doubles, markers):
    env = {"GTRACE_MARKERS": markers, "GTRACE_GRAPH_STRIDE": 1, "FAKE_CUDA_COUNT_HEAP": 1}
    # A segment's dictionary names all that came and went in it, so segments are kept short.
    seen = doubles.scenario("novelties", 10_000, env={**env, "GTRACE_MAX_SIZE": "256K"}).expected
    # Arenas add a few blocks as they fill. A leak adds one for each object of some kind.
    assert 0 < seen["blocks_later"] < seen["blocks_earlier"] + seen["fewest_of_a_kind"] / 2
    assert seen["live_events"] < 15_000

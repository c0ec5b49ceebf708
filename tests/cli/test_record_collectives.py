"""Ranks that wait for each other in NCCL, each a process on the doubles."""

import os
import shutil
import signal
import subprocess
import sys

import fakecuda as gpu
import fakenccl
import pytest
from fakenccl import Communicator
from harness import FAKE_SOURCES
from verdicts import await_report

SETTINGS = {"FAKE_LIBRARIES": "libnccl.so.2", "GTRACE_HANG_SECONDS": 0.2, "GTRACE_JOB": "job"}


def await_verdict(doubles, trace, verdict):
    await_report(doubles.gtrace, lambda report: report["verdict"] == verdict, trace)


@pytest.fixture
def run_job(doubles):
    """Ranks that are stuck are killed once that is on record, and the others exit."""

    def run(rank_program, ranks, stuck, variables=False):
        def program():
            rank_program(int(os.environ["TEST_RANK"]))
            gpu.synchronize()

        processes = []
        for rank in range(ranks):
            env = {**SETTINGS, "TEST_RANK": rank, "GTRACE_OUTPUT": f"trace.{rank}.zst"}
            env.update({"RANK": rank, "WORLD_SIZE": ranks} if variables else {})
            processes.append(
                doubles.start(doubles.function_command(program), env=env, preload=True)
            )
        run.lines = {}
        for rank, process in enumerate(processes):
            if rank in stuck:
                await_verdict(doubles, f"trace.{rank}.zst", "hang")
                process.kill()
            run.lines.update(doubles.finish(process, None).expected)
        run.text = " ".join(doubles.gtrace.output("show", ".").partition("\nFrom ")[0].split())
        return doubles.gtrace.report(".")["job"]

    return run


def roles(job):
    return {member["rank"]: member["role"] for member in job["members"]}


def at(line):
    return f"at test_record_collectives.py:{line}"


def test_a_late_rank_is_named_with_its_last_call_and_nccls_own_rank(run_job, doubles):
    def program(rank):
        world, other = Communicator(1, rank, 3), Communicator(2, 2 - rank, 3)
        other.all_reduce(64)
        world.all_reduce(8)
        gpu.note("last", gpu.launch("evaluate"))
        if rank == 2:
            sys.exit()
        gpu.note("awaited", other.all_reduce(4096, stuck=True))
        world.all_reduce(8)

    job = run_job(program, 3, stuck=[0, 1])
    assert (job["stall"], roles(job)) == ("absent", {0: "waiting", 1: "waiting", 2: "absent"})
    assert job["headline"] == "Rank 2 did not arrive at a collective"
    assert f"ncclAllReduce of 4,096 bytes {at(run_job.lines['awaited'])}, the 2nd" in run_job.text
    assert f"last CUDA call was evaluate {at(run_job.lines['last'])}" in run_job.text
    assert doubles.gtrace.report(".")["advice"].startswith("Find what rank 2 did")
    assert job["members"][0]["waits_in"]["communicator"] == "0x2"


@pytest.mark.parametrize("split", [False, True])
def test_in_a_pipeline_only_the_rank_that_waits_for_nobody_is_absent(run_job, split):
    def program(rank):
        stages = Communicator(1, rank, 4)
        stage = 3 - rank if split else rank
        if split:
            stages = Communicator(2, rank, 4, key=stage - 2)
        for _ in range(50 if stage == 1 else 0):
            Communicator(9, 0, 1).all_reduce(4)
        if stage in (2, 3):
            with fakenccl.group(stuck=True):
                stages.receive(16, stage - 1)

    stuck, late = ([0, 1], 2) if split else ([2, 3], 1)
    job = run_job(program, 4, stuck)
    assert [rank for rank, role in roles(job).items() if role == "absent"] == [late]
    assert job["stall"] == "absent" and "ncclRecv of 16 bytes from peer 1" in run_job.text


@pytest.mark.parametrize("differs", ["size", "kind", "root", "earlier-size"])
def test_ranks_that_disagree_are_given_with_both_lines(run_job, differs):
    def program(rank):
        world, other = Communicator(1, rank, 2), Communicator(2, rank, 2)
        world.all_reduce(8)
        stuck = differs != "earlier-size"
        if rank == 0:
            gpu.note("first", other.broadcast(1024, 0, stuck=stuck))
        elif differs == "kind":
            gpu.note("second", other.all_reduce(1024, stuck=stuck))
        else:
            size, root = (1024, 1) if differs == "root" else (2048, 0)
            gpu.note("second", other.broadcast(size, root, stuck=stuck))
        other.all_reduce(8, stuck=True)

    job = run_job(program, 2, stuck=[0, 1])
    assert (job["stall"], roles(job)) == ("mismatch", {0: "waiting", 1: "waiting"})
    assert job["headline"].startswith("Rank 0 and rank 1 disagree on the 1st collective")
    assert f"ncclBroadcast of 1,024 bytes with root 0 {at(run_job.lines['first'])}" in run_job.text
    assert at(run_job.lines["second"]) in run_job.text


def test_a_rank_that_finished_its_smaller_collective_still_disagrees(run_job):
    def program(rank):
        Communicator(1, rank, 2).all_reduce(8 << rank, stuck=rank == 1)

    assert run_job(program, 2, stuck=[1])["stall"] == "mismatch"


def test_ranks_that_use_two_communicators_in_opposite_orders(run_job):
    def program(rank):
        both = [Communicator(1, rank, 2), Communicator(2, rank, 2)]
        both[rank].all_reduce(8 << rank, stuck=True)
        both[1 - rank].all_reduce(16 >> rank)

    job = run_job(program, 2, stuck=[0, 1])
    assert (job["stall"], roles(job)) == ("order", {0: "waiting", 1: "waiting"})
    assert "Rank 1 waits in ncclAllReduce of 16 bytes" in run_job.text


def graph_of(collectives):
    stream = gpu.stream()
    with gpu.capture(stream) as graph:
        gpu.launch("attention", stream)
        collectives(stream)
        gpu.launch("sample", stream)
    return graph.instantiate()


def test_a_rank_that_waits_in_a_graph_has_arrived(run_job):
    def program(rank):
        world, attention = Communicator(1, rank, 2), Communicator(2, rank, 2)
        graph = graph_of(
            lambda on: gpu.note("captured", attention.broadcast(64, 0, stuck=True, stream=on))
        )
        if rank == 0:
            gpu.replay(graph)
        else:
            world.all_reduce(8, stuck=True)

    job = run_job(program, 2, stuck=[0, 1])
    assert (job["stall"], roles(job)) == ("order", {0: "waiting", 1: "waiting"})
    assert job["headline"] == "Rank 0 and rank 1 wait for each other in different calls"
    assert f"ncclBroadcast of 64 bytes with root 0 {at(run_job.lines['captured'])}" in run_job.text


@pytest.mark.parametrize("replays", [False, True])
def test_a_graphs_collectives_count_at_each_replay_and_not_at_the_capture(run_job, replays):
    def program(rank):
        world = Communicator(1, rank, 2)
        quick = graph_of(lambda on: world.all_reduce(8, stream=on))
        for _ in range(3):
            gpu.replay(quick) if rank == 0 else world.all_reduce(8)
        last = graph_of(lambda on: [world.all_reduce(n, stuck=True, stream=on) for n in (16, 32)])
        if rank == 0 or replays:
            gpu.replay(last)

    job = run_job(program, 2, stuck=[0, 1] if replays else [0])
    assert job["stall"] == ("unknown" if replays else "absent")
    assert replays or "ncclAllReduce of 16 bytes" in run_job.text and "the 4th" in run_job.text


def test_a_call_on_another_stream_during_a_capture_counts_at_once(run_job):
    def program(rank):
        world, aside = Communicator(1, rank, 2), gpu.stream()
        if rank == 0:
            graph_of(lambda _: world.all_reduce(8, stream=aside))
        else:
            world.all_reduce(8)
        world.all_reduce(16, stuck=True)

    assert run_job(program, 2, stuck=[0, 1])["stall"] == "unknown"


@pytest.mark.parametrize("late_rank", ["is-killed", "raises-later"])
def test_a_rank_whose_watchdog_aborts_is_the_late_ranks_victim(doubles, late_rank):
    def waiter():
        world = Communicator(1, 0, 2)
        world.all_reduce(8, stuck=True)
        sys.stdin.read()
        gpu.pass_time(1.1)
        world.abort()
        gpu.synchronize()
        gpu.pass_time(0.6)
        os.abort()

    def late():
        Communicator(1, 1, 2)
        gpu.launch("forward")
        gpu.note("stuck") or sys.stdin.read()
        raise ConnectionResetError("the store has gone")

    env = {**SETTINGS, "GTRACE_HANG_SECONDS": None, "WORLD_SIZE": 2}
    processes = [
        doubles.start(
            doubles.function_command(program),
            env={**env, "RANK": rank},
            preload=True,
            stdin=subprocess.PIPE,
        )
        for rank, program in enumerate((waiter, late))
    ]
    await_report(doubles.gtrace, lambda report: report["ending"]["stacks"], "trace.rank1.zst")
    doubles.finish(processes[0], -signal.SIGABRT)
    if late_rank == "is-killed":
        processes[1].kill()
    line = doubles.finish(processes[1], None).expected["stuck"]
    report, text = doubles.gtrace.report("."), doubles.gtrace.output("show", ".")
    assert (report["job"]["stall"], roles(report["job"])) == ("absent", {0: "waiting", 1: "absent"})
    assert (report["verdict"], report["ending"]["cancelled"]) == ("hang", True)
    assert "failed first" not in text and len(text.splitlines()) <= 24
    if late_rank == "is-killed":
        assert report["advice"] == f"Find what should send data to rank 1 {at(line)}."
        assert "sys.stdin.read()" in text


def test_closing_a_communicator_by_aborting_it_is_no_failure(doubles):
    def program():
        world = Communicator(1, 0, 1)
        world.all_reduce(8, stuck=True)
        world.abort()
        gpu.synchronize()

    env = {**SETTINGS, "GTRACE_HANG_SECONDS": None}
    assert doubles.call(program, env=env).report["verdict"] == "clean"


def test_a_rank_that_raised_failed_first(run_job, doubles):
    def program(rank):
        world = Communicator(1, rank, 4)
        if rank == 2:
            gpu.launch("load")
            gpu.note("raised") or {}["features"]
        world.all_reduce(8, stuck=True)

    job = run_job(program, 4, stuck=[0, 1, 3])
    assert (job["stall"], job["first_rank"]) == ("failure", 2)
    assert f"KeyError {at(run_job.lines['raised'])}" in run_job.text
    assert "ranks 0-1,3 waiting ncclAllReduce at" in run_job.text
    assert "KeyError: features" in doubles.gtrace.output("show", ".")


def test_when_all_have_arrived_nobody_is_accused(run_job):
    def program(rank):
        Communicator(1, rank, 3)
        if rank < 2:
            Communicator(2, rank, 2).all_reduce(8, stuck=True)

    job = run_job(program, 3, stuck=[0, 1])
    assert (job["stall"], roles(job)[2]) == ("unknown", "healthy")


@pytest.mark.parametrize("why", ["old-nccl", "unknown-members", "own-kernel"])
def test_without_the_calls_the_absent_rank_is_a_guess(run_job, doubles, why):
    def program(rank):
        if rank == 0 and why == "own-kernel":
            gpu.launch("_ZN4vllm26cross_device_reduce_1stageEPiii", gate=1)
        elif rank == 0:
            Communicator(1, version=24 if why == "old-nccl" else 28).all_reduce(8, stuck=True)

    job = run_job(program, 2, stuck=[0], variables=True)
    assert (job["stall"], roles(job)) == ("maybe-absent", {0: "waiting", 1: "absent"})
    assert "(a guess)" in job["headline"] and "failed first" not in run_job.text
    assert ("NCCL 2.25 or later" in doubles.gtrace.output("show", ".")) == (why == "old-nccl")


def test_subgroups_alone_give_no_ranks(run_job):
    def program(rank):
        Communicator(1 + rank // 2, rank % 2, 2).all_reduce(8, stuck=rank == 0)

    assert set(roles(run_job(program, 4, stuck=[0]))) == {None}


def test_a_rank_that_nccl_holds_on_the_host_is_waiting(doubles):
    def held():
        Communicator(1, 0, 2, wait=lambda: (gpu.pass_time(7), sys.stdin.read()))

    def late():
        gpu.launch("loading")

    env = {**SETTINGS, "WORLD_SIZE": 2}
    doubles.call(late, env={**env, "RANK": 1})
    command = doubles.function_command(held)
    doubles.start(command, env={**env, "RANK": 0}, preload=True, stdin=subprocess.PIPE)
    job = await_report(doubles.gtrace, lambda report: (report["job"] or {}).get("stall"), ".")[
        "job"
    ]
    assert (job["stall"], roles(job)) == ("maybe-absent", {0: "waiting", 1: "absent"})
    assert job["members"][0]["waits_in"]["call"] == "ncclCommInitRankConfig"


@pytest.mark.parametrize("other_tool", [False, True])
def test_only_nccl_is_told_of_gtrace_and_never_in_place_of_another_tool(doubles, other_tool):
    def program():
        import ctypes

        getenv = ctypes.CDLL(None).getenv
        getenv.restype = ctypes.c_char_p
        gpu.expect("variable", getenv(b"NVTX_INJECTION64_PATH"))
        gpu.expect("attached", fakenccl.domain().has_tool)

    env = {**SETTINGS, "NVTX_INJECTION64_PATH": "/nowhere" if other_tool else None}
    seen = doubles.call(program, env=env).expected
    wanted = ("b'/nowhere'", "False") if other_tool else ("None", "True")
    assert (seen["variable"], seen["attached"]) == wanted


def launchers():
    mpirun = shutil.which("mpirun")
    options = ["--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo"]
    yield pytest.param(mpirun and [mpirun, *options, "-n", 3], id="mpirun")
    python = os.environ.get("TEST_TORCH_PYTHONS", "").split(":")[0]
    torchrun = [python, "-m", "torch.distributed.run", "--nproc-per-node=3", "--no-python"]
    yield pytest.param(python and [*torchrun, "--master-addr=127.0.0.1"], id="torchrun")


@pytest.mark.parametrize("launcher", list(launchers()))
def test_a_late_rank_under_a_real_launcher(doubles, build, launcher):
    if not launcher or build.sanitizer:
        pytest.skip("needs a plain build, and Open MPI or a Python in TEST_TORCH_PYTHONS")
    own = {**SETTINGS, "GTRACE_JOB": None}
    settings = [f"{name}={value}" for name, value in doubles.environment(own).items()]
    ours = [
        each for each in settings if each.startswith(("FAKE", "GTRACE", "CUDA", "LD_", "PYTHON"))
    ]
    program = ["env", *ours, sys.executable, "-S", FAKE_SOURCES / "python" / "late_rank.py"]
    process = doubles.start([*launcher, *program], env={"LD_LIBRARY_PATH": None}, traced=False)

    def is_whole(report):
        job = report["job"]
        return job and (job["stall"], *roles(job).values()) == (
            "absent",
            "waiting",
            "absent",
            "waiting",
        )

    job = await_report(doubles.gtrace, is_whole, ".")["job"]
    process.send_signal(signal.SIGTERM)
    doubles.finish(process, None)
    assert job["headline"] == "Rank 1 did not arrive at a collective"

"""Where a Python program stands while it makes no CUDA call, and what it dies of."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import threading
import time

import fakecuda as gpu
import pytest
from pythons import SUPPORTED, in_each
from verdicts import await_report

START = "import sys\nimport fakecuda as gpu\ngpu.start()\ngpu.launch('forward')\n"
FIRST_LINE = START.count("\n") + 1


def begin(doubles, program, **env):
    command = doubles.function_command(program)
    return doubles.start(command, env=env, preload=True, stdin=subprocess.PIPE)


def is_quiet(report):
    return report["ending"]["quiet_seconds"]


def lead_of(report):
    (lead,) = [stack for stack in report["ending"]["stacks"] if stack["leads"]]
    return lead


def at(line):
    return f"test_record_host.py:{line}"


@pytest.fixture
def script(doubles, tmp_path):
    def run(text, status, *options, start=START, interpreter=sys.executable):
        (tmp_path / "job.py").write_text(start + text)
        command = [interpreter, "-S", *options, tmp_path / "job.py"]
        return doubles.run(command, status, preload=True, stdin=subprocess.DEVNULL)

    return run


def test_a_deadlock_is_shown_at_its_lines_live_and_after_a_kill(doubles, gtrace):
    def program():
        first, second, ready = threading.Lock(), threading.Lock(), threading.Barrier(2)

        def flush():
            with second:
                ready.wait()
                gpu.note("other") or first.acquire()

        for _ in range(200):
            gpu.launch("forward", us=1000)
        gpu.synchronize()
        threading.Thread(target=flush).start()
        with first:
            ready.wait()
            gpu.note("lead") or second.acquire()

    process = begin(doubles, program)
    live = await_report(gtrace, is_quiet)
    assert live["headline"].startswith("Still running, but with no CUDA call for")
    assert "GPU-bound" not in gtrace.output("show")
    process.kill()
    run = doubles.finish(process, -signal.SIGKILL)
    assert run.report["verdict"] == "incomplete" and run.stderr == ""
    assert re.match(r"Stopped without a normal exit, after no CUDA call for [\d.]+ s", run.text)
    for report in live, run.report:
        places = [(each["location"], each["wait"]) for each in report["ending"]["stacks"]]
        assert places == [(at(run.expected[name]), "lock") for name in ("lead", "other")]
    assert "second.acquire()" in run.text and "first.acquire()" in run.text
    assert run.report["advice"].endswith(f"the thread at {at(run.expected['lead'])}.")

    for _ in range(2):
        doubles.call(lambda: gpu.launch("forward"))
    assert any(is_quiet(gtrace.report(path)) for path in doubles.folder.glob("trace.zst.*"))


@pytest.mark.parametrize("wait", ["running", "sleep", "input", "output", "child"])
def test_the_kernels_state_of_a_stuck_thread(doubles, gtrace, wait):
    def program():
        gpu.launch("forward")
        if wait == "running":
            re.match(r"(\d+\s?)+=", "1" * 40)
        elif wait == "sleep":
            time.sleep(60)
        elif wait == "input":
            sys.stdin.read()
        elif wait == "output":
            os.write(os.pipe()[1], bytes(1 << 20))
        else:
            os.waitpid(os.posix_spawn("/bin/sleep", ["sleep", "60"], {}), 0)

    begin(doubles, program)
    assert lead_of(await_report(gtrace, lambda each: each["ending"]["stacks"]))["wait"] == wait


def test_a_thread_that_moves_on_without_cuda_is_followed(doubles, gtrace):
    def program():
        gpu.launch("forward")
        sys.stdin.readline()
        gpu.note("later") or time.sleep(60)

    process = begin(doubles, program)
    await_report(gtrace, lambda report: report["ending"]["stacks"])
    process.stdin.write("go\n")
    process.stdin.flush()
    report = await_report(gtrace, lambda report: lead_of(report)["wait"] == "sleep")
    process.kill()
    assert lead_of(report)["location"] == at(doubles.finish(process, None).expected["later"])


def test_a_pause_that_ends_is_no_news(doubles, gtrace):
    def program():
        gpu.launch("forward")
        sys.stdin.read()
        gpu.launch("forward")

    process = begin(doubles, program)
    await_report(gtrace, is_quiet)
    run = doubles.finish(process)
    assert (run.report["verdict"], run.report["ending"]["stacks"], run.stderr) == ("clean", [], "")


def test_an_idle_event_loop_is_not_stuck_and_its_trace_does_not_grow(doubles, gtrace):
    def program():
        gpu.launch("forward")
        gpu.synchronize()
        asyncio.run(asyncio.sleep(60))

    process = begin(doubles, program)
    await_report(gtrace, lambda report: report["counts"]["launches"])
    time.sleep(2)
    size = (doubles.folder / "trace.zst").stat().st_size
    time.sleep(3)
    process.kill()
    run = doubles.finish(process, None)
    assert (run.trace.stat().st_size, run.stderr) == (size, "")
    assert not is_quiet(run.report) and run.report["headline"].startswith("Incomplete")


def test_a_live_job_that_waits_for_the_gpu_is_not_called_gpu_bound(doubles, gtrace):
    def program():
        for _ in range(200):
            gpu.launch("forward", us=1000)
        gpu.launch("spin", gate=1)
        gpu.synchronize()

    begin(doubles, program)
    report = await_report(gtrace, lambda report: report["suspects"])
    text = gtrace.output("show")
    assert report["headline"].startswith("Still running, but with no progress on a stream for")
    assert "spin" in text and "was in a CUDA call at" in text and "GPU-bound" not in text


def test_ranks_at_one_line_share_a_row_behind_the_odd_one(doubles, gtrace):
    def program():
        gpu.launch("forward")
        if os.environ["RANK"] == "2":
            gpu.note("odd") or time.sleep(60)
        sys.stdin.read()

    ranks = [begin(doubles, program, RANK=n, WORLD_SIZE=4, GTRACE_JOB="job") for n in range(4)]
    for rank, process in enumerate(ranks):
        await_report(gtrace, is_quiet, f"trace.rank{rank}.zst")
        process.kill()
    odd = [doubles.finish(process, None) for process in ranks][2].expected["odd"]
    lines = [" ".join(line.split()) for line in gtrace.output("show", ".").splitlines()]
    assert re.match(r"Rank 2 made no CUDA call for .*, and stood apart", lines[0])
    assert lines[1].startswith("rank 2 ") and lines[1].endswith(at(odd))
    assert lines[2].startswith("ranks 0-1,3 ") and len(lines) <= 24


def test_a_rank_that_times_out_outside_nccl_is_the_stuck_ranks_victim(doubles, gtrace):
    def program():
        gpu.launch("forward")
        sys.stdin.read()
        raise RuntimeError("[third_party/gloo/gloo/transport/tcp/unbound_buffer.cc:81] Timed out")

    ranks = [begin(doubles, program, RANK=n, WORLD_SIZE=2, GTRACE_JOB="job") for n in range(2)]
    await_report(gtrace, is_quiet, "trace.rank1.zst")
    doubles.finish(ranks[0], 1)
    text = gtrace.output("show", ".")
    assert text.startswith("Rank 1 made no CUDA call") and "failed first" not in text
    assert re.search(r"rank 0 +gave up", text)


@in_each(SUPPORTED)
def test_an_uncaught_exception_with_its_type_and_line(script, python):
    text = "def load(row):\n    return row['features']\nload({})\n"
    run = script(text, 1, interpreter=python["executable"])
    exception = run.report["ending"]["exception"]
    assert (run.report["verdict"], run.report["ending"]["exit_status"]) == ("failed", 1)
    assert (exception["type"], exception["message"]) == ("KeyError", "features")
    assert exception["location"] == f"job.py:{FIRST_LINE + 1}"
    assert run.text.startswith("Failed: an uncaught KeyError") and "row['features']" in run.text
    assert (
        run.stderr.endswith("KeyError: 'features'\n") and "gtrace" not in run.stderr.split("\n")[0]
    )


@pytest.mark.parametrize("passes_on", [False, True])
def test_the_exception_of_a_child_of_multiprocessing(script, passes_on):
    text = f"""import multiprocessing, sys
import fakecuda as gpu
def work():
    gpu.start()
    gpu.launch('forward')
    try:
        1 / 0
    except ZeroDivisionError:
        if {passes_on}:
            sys.exit(1)
        raise
child = multiprocessing.get_context('fork').Process(target=work)
child.start()
child.join()
"""
    ending = script(text, 0, start="").report["ending"]
    assert ending["exit_status"] == 1
    assert sys.version_info >= (3, 13) or ending["exception"]["location"] == "job.py:7"


def test_the_message_is_the_users_data(script, gtrace):
    text = """class Odd(Exception):
    def __str__(self):
        print('str')
        return 'odd'
token = 'hf_' + 'aB3x' * 9
raise Odd(7, f'\\x1b[2J<b> https://me:{token[3:]}@host/ {token}\\nsecond line' + 'x' * 9999)
"""
    run = script(text, 1)
    assert run.stdout.count("str") == 1
    message = run.report["ending"]["exception"]["message"]
    assert message.startswith("\x1b[2J<b> https://") and "second" not in message
    unpacked = subprocess.check_output(["zstd", "-dc", run.trace])
    assert b"aB3xaB3x" not in unpacked and "\x1b" not in run.text
    gtrace.output("show", "--html", "page.html")
    assert "[2J<b>" not in (gtrace.folder / "page.html").read_text()


def test_an_exit_status_is_recorded(script):
    run = script("sys.exit(3)\n", 3)
    assert (run.report["verdict"], run.report["ending"]["exception"]) == ("failed", None)
    assert run.text.startswith("Failed: exit status 3")


@pytest.mark.parametrize("catcher", ["shell", "test-runner"])
def test_an_exception_that_was_caught_is_not_what_it_died_of(script, catcher):
    if catcher == "shell":
        run = script("1 / 0\n", 0, "-i")
    else:
        text = "def case():\n try: 1 / 0\n except Exception as e: sys.last_value = e\n"
        run = script(text + "case()\nsys.exit(1)\n", 1)
    assert run.report["ending"]["exception"] is None


def test_ctrl_c_is_no_failure(script):
    run = script("raise KeyboardInterrupt\n", -signal.SIGINT)
    assert run.report["verdict"] == "incomplete" and run.text.startswith("Interrupted")
    assert f"job.py:{FIRST_LINE}" in run.text


def test_an_exception_after_a_fault_only_follows_from_it(script):
    report = script("gpu.launch('bad', error=700)\ngpu.synchronize()\n", 1).report
    assert (report["verdict"], report["confidence"]) == ("fault", "exact")

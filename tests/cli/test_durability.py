"""What a trace survives, through the real library. KILL_MOMENTS=200 gives the figures in docs/."""

import contextlib
import os
import random
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fakecuda as cuda
import pytest

MOMENTS = int(os.environ.get("KILL_MOMENTS", "4"))
SMALL_LIMIT = 32 * 1024


def slow_disk(build, milliseconds):
    libraries = [build.sanitizer_runtime] if build.sanitizer else []
    libraries.append(str(build.folder / "tests/tools/.libs/slow_disk.so"))
    return {"LD_PRELOAD": " ".join(libraries), "SLOW_DISK_MS": milliseconds}


def notices(run):
    return [line for line in run.stderr.splitlines() if line.startswith("gtrace: ")]


def is_trimming(pid, folder):
    """The copy is a second open file in the trace's folder."""
    with contextlib.suppress(FileNotFoundError):
        targets = [os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
        return sum(target.startswith(str(folder)) for target in targets) > 1
    return False


class Holdups:
    """How long the threads that write the trace were kept from running."""

    THREADS = ("gtrace-collect", "gtrace-disk")

    def __init__(self, pid):
        self.waited_ns = {}
        self.stopped = 0
        cuda.wait_until(lambda: self._find_writers(pid))

    def _find_writers(self, pid):
        """Other threads come and go meanwhile."""
        for task in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if (task / "comm").read_text().strip() in self.THREADS:
                    self.waited_ns[task] = 0
        return len(self.waited_ns) == len(self.THREADS)

    def seconds(self):
        """The scheduler counts the time for which a thread was ready to run, and had no CPU."""
        for task in self.waited_ns:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                self.waited_ns[task] = int((task / "schedstat").read_text().split()[1])
        return sum(self.waited_ns.values()) / 1e9 + self.stopped


class EndlessRun:
    """A program that launches for ever, with the times at which it told how far it was."""

    def __init__(self, doubles, name, env):
        self.doubles = doubles
        self.trace = doubles.folder / name
        self.progress = []
        command = doubles.scenario_command("endless", 40)
        # What is lost is counted in real seconds, and the virtual clock runs slower.
        env = {"GTRACE_OUTPUT": name, "FAKE_CUDA_REAL_CLOCK": 1, **env}
        self.process = doubles.start(command, env=env)
        self.holdups = Holdups(self.process.pid)
        self.stopped_at = None
        self.listener = threading.Thread(target=self._listen)
        self.listener.start()
        cuda.wait_until(lambda: self.progress)

    def _listen(self):
        for line in self.process.stdout:
            self.progress.append((time.monotonic(), self.holdups.seconds(), int(line.split()[-1])))

    def stop_while_trimming(self):
        while True:
            cuda.wait_until(lambda: is_trimming(self.process.pid, self.doubles.folder))
            self.stopped_at = time.monotonic()
            self.process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
            if is_trimming(self.process.pid, self.doubles.folder):
                return
            self.holdups.stopped += time.monotonic() - self.stopped_at
            self.process.send_signal(signal.SIGCONT)

    def kill(self, number):
        """Checks the trace, and gives the seconds that it lacks, and the holdups in them."""
        held = self.holdups.seconds()
        ended_at = self.stopped_at or time.monotonic()
        self.process.send_signal(number)
        self.process.wait(60)
        self.listener.join()
        self.doubles.finish(self.process, status=-number)
        report = self.doubles.gtrace.report("--only", self.trace)
        assert report["verdict"] == ("crash" if number == signal.SIGABRT else "incomplete")
        assert report["counts"]["lost"] == 0
        assert "damaged" not in self.doubles.gtrace.output("show", "--only", self.trace)
        for at, held_before, count in self.progress:
            if count > report["counts"]["launches"] and at < ended_at:
                return ended_at - at, max(0, held - held_before)
        return 0, 0


def assert_last_second_at_most(title, moments, kill_at):
    """Time in which the machine did not let the writer run is not counted against it."""

    def kill_once(moment):
        return kill_at(f"run{moment}.zst", random.Random(f"{title} {moment}"))

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(kill_once, range(moments)))
    gap, held = max(results)
    print(f"\n{title}: {moments} runs, worst {gap:.2f} s, of which held up {held:.2f} s")
    assert all(gap - held <= 1 for gap, held in results), results


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT", "SIGABRT"])
def test_a_signal_at_any_moment_costs_at_most_a_second(doubles, name):
    # A test run in the background ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def kill_at(trace, generator):
        run = EndlessRun(doubles, trace, {})
        time.sleep(generator.uniform(0, 1.6))
        return run.kill(signal.Signals[name])

    assert_last_second_at_most(name, MOMENTS if name == "SIGKILL" else MOMENTS // 10 + 1, kill_at)


def test_a_kill_during_trimming_costs_at_most_a_second(doubles, build):
    def kill_at(trace, generator):
        run = EndlessRun(doubles, trace, {"GTRACE_MAX_SIZE": SMALL_LIMIT, **slow_disk(build, 3)})
        time.sleep(generator.uniform(0, 1))
        run.stop_while_trimming()
        gap = run.kill(signal.SIGKILL)
        assert run.trace.stat().st_size <= SMALL_LIMIT
        return gap

    assert_last_second_at_most("SIGKILL while trimming", MOMENTS // 2, kill_at)


def launch_and_wait(count):
    for _ in range(count):
        cuda.launch("step", us=1)
    cuda.synchronize()


def test_os_exit_keeps_what_came_a_while_before(doubles):
    def program():
        launch_and_wait(50)
        print(flush=True)
        sys.stdin.read()
        os._exit(7)

    command = doubles.function_command(program)
    process = doubles.start(command, preload=True, stdin=subprocess.PIPE)
    process.stdout.readline()
    cuda.wait_until(lambda: doubles.gtrace.report()["counts"]["launches"] == 50)
    report = doubles.finish(process, status=7).report
    assert (report["verdict"], report["counts"]["launches"]) == ("incomplete", 50)


def test_a_small_limit_keeps_the_totals_and_says_what_went(doubles):
    run = doubles.scenario("irregular", 150_000, env={"GTRACE_MAX_SIZE": SMALL_LIMIT})
    assert run.trace.stat().st_size <= SMALL_LIMIT
    assert os.listdir(doubles.folder) == ["trace.zst"]
    assert (run.report["verdict"], run.report["counts"]["launches"]) == ("clean", 150_000)
    assert "GTRACE_MAX_SIZE" in run.text


def limit_file_size(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_full_disk_counts_what_was_lost(doubles):
    run = doubles.scenario("irregular", 100_000, preexec_fn=limit_file_size(6000))
    assert sum("File too large" in line for line in notices(run)) == 1
    assert run.report["counts"]["launches"] == 100_000
    assert run.report["counts"]["lost"] > 0


def test_a_disk_with_no_room_at_all_gets_one_line(doubles):
    run = doubles.scenario("healthy", 10, 1, preexec_fn=limit_file_size(0))
    assert len(notices(run)) == 1
    assert os.listdir(doubles.folder) == []


@pytest.mark.parametrize("scenario", [("healthy", 1000, 1), ("fault", 700, 0)])
def test_a_stalled_disk_does_not_stop_the_program(doubles, build, scenario):
    run = doubles.scenario(*scenario, env=slow_disk(build, 1_000_000))
    assert sum("not keeping up" in line for line in notices(run)) == 1


def close_descriptors():
    os.closerange(3, 4096)
    for _ in range(20):
        os.open("own", os.O_CREAT | os.O_RDWR)


def change_folder():
    os.mkdir("elsewhere")
    os.chdir("elsewhere")


def delete_trace():
    os.unlink("trace.zst")


def close_stderr():
    os.close(2)
    os.open("own", os.O_CREAT | os.O_RDWR)


@pytest.mark.parametrize("trouble", [close_descriptors, change_folder, delete_trace, close_stderr])
def test_the_fault_is_kept_whatever_the_program_did(doubles, trouble):
    def program():
        launch_and_wait(20)
        trouble()
        cuda.launch("gather", error=cuda.ILLEGAL_ADDRESS)
        cuda.synchronize()

    run = doubles.call(program)
    assert run.report["suspects"][0]["launch"] == run.expected["launch"]
    assert run.report["counts"]["lost"] == 0
    assert not any(path.stat().st_size for path in doubles.folder.glob("own"))


def test_runs_from_one_script_are_separate_jobs(doubles):
    scenario = doubles.scenario_command("")[0]
    slurm = {"SLURM_JOB_ID": 5, "SLURM_STEP_ID": 0, "SLURM_PROCID": 0, "SLURM_NTASKS": 1}
    script = '"$0" fault 700 0; "$0" healthy 1 1; "$0" healthy 2 1; true'
    run = doubles.run(["sh", "-c", script, scenario], env=slurm)
    assert (run.report["verdict"], run.report["counts"]["launches"]) == ("clean", 2)
    assert doubles.gtrace.report("trace.zst.old")["counts"]["launches"] == 1
    assert doubles.gtrace.report("trace.zst.old.1")["verdict"] == "fault"


def test_a_parent_and_its_workers_are_one_job(doubles):
    scenario = str(doubles.scenario_command("")[0])

    def program():
        subprocess.run([scenario, "healthy", "1", "1"], check=True)
        subprocess.run(["sh", "-c", '"$0" fault 700 0; true', scenario], check=True)

    run = doubles.call(program)
    assert len(list(doubles.folder.glob("trace.pid*.zst"))) == 2
    assert run.report["verdict"] == "fault"


def test_ranks_started_by_hand_are_one_job(doubles):
    doubles.scenario("fault", 700, 0, env={"RANK": 0, "WORLD_SIZE": 2})
    doubles.scenario("healthy", 1, 1, env={"RANK": 1, "WORLD_SIZE": 2})
    assert doubles.gtrace.report(".")["verdict"] == "fault"
    doubles.scenario("healthy", 1, 1, env={"RANK": 0, "WORLD_SIZE": 2})
    assert doubles.gtrace.report(".")["verdict"] == "clean"


@pytest.mark.parametrize(
    ("output", "trace"),
    [("traces/", "traces/trace.rank1.zst"), ("a/b/rank%r/t.zst", "a/b/rank1/t.zst")],
)
def test_missing_folders_are_made(doubles, output, trace):
    command = [doubles.gtrace.path, "run", "-o", output, *doubles.scenario_command("healthy", 5, 1)]
    run = doubles.run(command, traced=False, env={"RANK": 1, "WORLD_SIZE": 2})
    assert run.stderr == ""
    assert doubles.gtrace.report(trace)["counts"]["launches"] == 5

"""libgtrace.so is a guest: whatever goes wrong with it, the program runs on unchanged."""

import ctypes
import os
import signal
import struct
import subprocess
import sys

import fakecuda as gpu
import pytest
from verdicts import assert_clean, assert_sound, findings


def add_up():
    total = gpu.pinned_int()
    for _ in range(10):
        gpu.launch("add", data=ctypes.addressof(total))
    gpu.synchronize()
    gpu.expect("total", total.value)


def run_with_one_complaint(doubles, env, mentions):
    run = doubles.call(add_up, env=env)
    assert run.stdout == "expect total 10\nexpect error 0\nexpect launches 10\n"
    (line,) = run.stderr.splitlines()
    assert line.startswith("gtrace: ")
    assert mentions in line
    return run


def test_a_healthy_run_prints_what_it_would_untraced(doubles):
    run = doubles.call(add_up)
    assert_clean(run)
    assert run.stdout == doubles.call(add_up, traced=False).stdout
    assert run.trace.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("env", "mentions"),
    [
        ({"GTRACE_CUPTI": "/nonexistent/libcupti.so"}, "libcupti"),
        ({"GTRACE_CUPTI": "libm.so.6"}, "libcupti"),
        ({"FAKE_CUPTI_TAKEN": 1}, "CUPTI"),
    ],
)
def test_without_cupti_it_says_so_and_never_claims_clean(doubles, env, mentions):
    report = run_with_one_complaint(doubles, env, mentions).report
    assert report["verdict"] == "incomplete"
    assert any(mentions in note["text"] for note in report["notes"])


@pytest.mark.parametrize(
    ("name", "value", "mentions"),
    [
        ("GTRACE_MARKERS", "sometimes", "events, memory or off"),
        ("GTRACE_MARKERS", "\x1b[2J\nmore", "GTRACE_MARKERS"),
        ("GTRACE_MAX_SIZE", "-1", "GTRACE_MAX_SIZE"),
        ("GTRACE_GRAPH_STRIDE", "9" * 30, "GTRACE_GRAPH_STRIDE"),
        ("GTRACE_HANG_SECONDS", "nan", "GTRACE_HANG_SECONDS"),
        ("GTRACE_MARKER", "off", "GTRACE_MARKERS"),
    ],
)
def test_a_bad_setting_gets_one_line_and_tracing_goes_on(doubles, name, value, mentions):
    run = run_with_one_complaint(doubles, {name: value}, mentions)
    assert "\x1b" not in run.stderr
    assert (run.report["verdict"], run.report["counts"]["launches"]) == ("clean", 10)


@pytest.mark.parametrize(
    ("runtime", "cupti", "older"),
    [("13", 26, True), ("13.2.51", 130001, True), ("12.8.90", 26, False), ("13", 130001, False)],
)
def test_a_libcupti_older_than_the_runtime_is_told_of(doubles, runtime, cupti, older):
    library = doubles.folder / f"libcudart.so.{runtime}"
    subprocess.run(["cc", "-shared", "-o", library, "-x", "c", os.devnull], check=True)
    source = f"import ctypes, fakecuda; ctypes.CDLL('{library}'); fakecuda.start()"
    run = doubles.run(
        [sys.executable, "-c", source], env={"FAKE_CUPTI_VERSION": cupti}, preload=True
    )
    assert ("older than the program's runtime" in run.stderr) == older
    assert len(run.report["notes"]) == older


def test_an_old_libcupti_beside_an_unknown_runtime_gets_a_note(doubles):
    run = doubles.call(add_up, env={"FAKE_CUPTI_VERSION": 26})
    assert_clean(run)
    assert "If the program was built with the newer one" in run.text


def test_a_fault_is_announced_even_with_no_trace_file(doubles):
    run = doubles.scenario("fault", gpu.ASSERT, env={"GTRACE_OUTPUT": "/nonexistent/trace.zst"})
    assert run.expected["error"] == gpu.ASSERT
    assert "gather" in run.stderr


def test_cupti_giving_up_is_noted(doubles):
    def program():
        gpu.launch("seen")
        gpu.synchronize()
        ctypes.CDLL("libcupti.so.13").fake_cupti_fail()
        add_up()

    run = doubles.call(program)
    assert run.expected["total"] == 10
    assert len(run.stderr.splitlines()) == 1
    assert run.report["verdict"] == "incomplete"


def test_a_launch_before_cupti_gave_up_is_not_blamed_exactly(doubles):
    def program():
        gpu.launch("innocent", gate=1)
        ctypes.CDLL("libcupti.so.13").fake_cupti_fail()
        gpu.launch("unseen", gpu.stream(), error=gpu.ASSERT)
        gpu.status("cuCtxSynchronize")

    assert doubles.call(program).report["confidence"] != "exact"


def test_an_abort_after_cupti_gave_up_reads_no_memory_of_a_dead_context(doubles):
    def program():
        graph = gpu.Graph()
        graph.add_kernel("node", gate=1)
        gpu.replay(graph.instantiate())
        ctypes.CDLL("libcupti.so.13").fake_cupti_fail()
        gpu.open_gate(1)
        gpu.reset_device()
        os.abort()

    run = doubles.call(program, env={"GTRACE_GRAPH_STRIDE": 1}, status=-signal.SIGABRT)
    assert run.report["verdict"] == "crash"
    assert "No kernel had failed" not in run.text


@pytest.mark.parametrize(
    "name", ["CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "CUDA_ENABLE_USER_TRIGGERED_COREDUMP"]
)
def test_asking_for_core_dumps_gets_a_warning(doubles, name):
    run_with_one_complaint(doubles, {name: 1}, f"{name} asks for GPU core dumps")
    assert doubles.call(add_up, env={name: 0}).stderr == ""


@pytest.mark.parametrize("enabled", [0, 1])
def test_asking_the_driver_for_core_dumps_gets_a_warning(doubles, enabled):
    def program():
        gpu.check("cuCoredumpSetAttributeGlobal", 1, gpu.words(enabled), gpu.words(1))

    assert ("asks for GPU core dumps" in doubles.call(program).stderr) == bool(enabled)


def subscribe(function="cuptiSubscribe", *options):
    handle, callback = ctypes.c_void_p(), ctypes.CDLL(None).getpid
    entry = getattr(ctypes.CDLL("libcupti.so.13"), function)
    gpu.expect("result", entry(ctypes.byref(handle), callback, None, *options))
    add_up()


def test_a_profiler_that_cannot_be_served_is_told_who_has_cupti(doubles):
    def program():
        source = "def __exit__(): gpu.synchronize()\n__exit__()"
        exec(compile(source, "/site-packages/torch/autograd/profiler.py", "exec"), {"gpu": gpu})
        add_up()

    run = doubles.call(program)
    assert "gtrace holds CUPTI, so torch.profiler" in run.stderr
    assert run.report["verdict"] == "clean"


def test_a_program_that_asks_for_a_handover_still_gets_cupti(doubles):
    def program():
        gpu.check("cuProfilerStart")
        subscribe()

    run = doubles.call(program, env={"GTRACE_HANDOVER": 1})
    assert (run.expected["result"], run.expected["total"]) == (0, 10)
    assert_clean(run)


def test_cupti_is_kept_while_a_marked_graph_needs_it(doubles):
    def program():
        graph = gpu.Graph()
        graph.add_kernel("node")
        executable = graph.instantiate()
        subscribe("cuptiSubscribe_v2", gpu.words(40, 0, 0, 0, 0))
        graph.update(executable)

    run = doubles.call(program, env={"GTRACE_GRAPH_STRIDE": 1})
    assert run.expected["result"] == 39
    assert "GTRACE_GRAPH_STRIDE=0" in run.stderr
    assert run.report["verdict"] == "clean"


@pytest.mark.parametrize("linked", [True, False])
def test_a_program_that_checkpoints_itself(doubles, linked):
    driver = doubles.build.doubles / "libcuda.so.1"
    if b"cuCheckpointProcessLock" not in subprocess.check_output(["nm", "-D", driver]):
        pytest.skip("these CUDA headers have no checkpoints")
    library = doubles.folder / "libpause.so"
    source = """int cuCheckpointProcessLock(int, void *);
        int pause_gpu(int pid) { return cuCheckpointProcessLock(pid, 0); }"""
    command = ["cc", "-shared", "-fPIC", "-o", library, "-x", "c", "-"]
    subprocess.run([*command, "-x", "none", driver], input=source, text=True, check=True)

    def program():
        gpu.expect("result", ctypes.CDLL("./libpause.so").pause_gpu(os.getpid()))

    run = doubles.call(program, env={"FAKE_LIBRARIES": library if linked else None})
    (line,) = run.stderr.splitlines()
    assert run.expected["result"] == (0 if linked else 801)
    assert ("not tracing" if linked else "refuses a checkpoint") in line


def test_a_forked_workers_trace_ends_at_its_own_exit(doubles):
    source = """
import multiprocessing, subprocess, contextlib, fakecuda as gpu
def work():
    gpu.start()
    with contextlib.suppress(OSError):
        subprocess.run(["/nonexistent"])
    gpu.launch("last")
    gpu.synchronize()
multiprocessing.get_context("fork").Process(target=work).start()
"""
    run = doubles.run([sys.executable, "-c", source], preload=True)
    assert_clean(run)
    assert run.report["counts"]["launches"] == 1


def test_errno_is_left_alone(doubles):
    assert doubles.scenario("keep_errno").expected == {"changed": 0, "error": gpu.ASSERT}


def test_only_the_entry_points_and_the_modules_functions_are_exported(doubles):
    command = ["nm", "-D", "--defined-only", "--format=posix", doubles.build.library]
    lines = subprocess.check_output(command, text=True).splitlines()
    names = {line.split()[0].split("@")[0] for line in lines if line.split()[1] != "A"}
    assert "InitializeInjection" in names
    others = {name for name in names if not name.startswith("InitializeInjection")}
    assert others == {
        "gtrace_clock",
        "gtrace_finish_work",
        "gtrace_flush",
        "gtrace_has_fault",
        "gtrace_list_doubts",
        "gtrace_read",
    }


def test_no_nvidia_python_or_unwinding_library_is_linked(doubles):
    dynamic = subprocess.check_output(["readelf", "-d", doubles.build.library], text=True)
    needed = "".join(line for line in dynamic.splitlines() if "NEEDED" in line)
    assert "libc.so" in needed
    assert not any(name in needed for name in ("cuda", "cupti", "nvidia", "python", "unwind"))


@pytest.mark.parametrize("trouble", ["closed", "broken", "full", "reused"])
def test_a_fault_is_recorded_whatever_became_of_stderr(doubles, trouble):
    def program():
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        reader, writer = os.pipe2(os.O_NONBLOCK)
        os.dup2(writer, 2)
        if trouble == "broken":
            os.close(reader)
        elif trouble == "full":
            os.write(2, bytes(1 << 20))
            os.set_blocking(2, True)
        else:
            os.close(2)
        if trouble == "reused":
            assert os.open("results", os.O_WRONLY | os.O_CREAT) == 2
        gpu.launch("bad", error=gpu.ASSERT)
        gpu.synchronize()

    assert_sound(doubles.call(program))
    assert trouble != "reused" or (doubles.folder / "results").read_text() == ""


def test_a_hostile_kernel_name_stays_text_in_the_notice(doubles):
    def program():
        gpu.launch("evil\x1b[2J" + "\nline" * 20 + "x" * 5000, error=gpu.ASSERT)
        gpu.synchronize()

    stderr = doubles.call(program).stderr
    assert "evil" in stderr
    assert "\x1b" not in stderr
    assert len(stderr.splitlines()) <= 8


def test_no_signal_is_delivered_to_gtraces_threads(doubles):
    def program():
        gpu.launch("running", gate=1)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.kill(os.getpid(), signal.SIGUSR1)
        gpu.step_watcher(20)
        gpu.expect("received", int(signal.sigwait([signal.SIGUSR1])))

    assert doubles.call(program).expected["received"] == signal.SIGUSR1


def test_the_watcher_rests_while_no_work_is_pending(doubles):
    def program():
        add_up()
        gpu.wait_for_idle_watcher()
        before = gpu.counts().event_queries
        gpu.pass_time(0.3)
        gpu.expect("queries", gpu.counts().event_queries - before)

    assert doubles.call(program).expected["queries"] == 0


def test_exit_does_not_wait_for_a_kernel_that_never_ends(doubles):
    def program():
        gpu.wait_until_running("endless")

    report = doubles.call(program).report
    assert report["trace"]["ended"]
    assert report["error"] is None


def test_only_settings_are_kept_of_the_environment(doubles):
    run = doubles.call(add_up, env={"API_TOKEN": "hunter2", "CUDA_VISIBLE_DEVICES": 0})
    assert "CUDA_VISIBLE_DEVICES=0" in run.report["process"]["environment"]
    assert "hunter2" not in str(run.report)


def cubin_with(kernel, parameter_bytes):
    """An ELF file that has only the kernel's attributes: one with data, and then that size."""
    names = f"\0.nv.info.{kernel}\0".encode().ljust(64, b"\0")
    attributes = struct.pack("<BBHIBBH", 4, 0x37, 4, 130, 3, 0x19, parameter_bytes).ljust(64, b"\0")
    header = struct.pack("<5s35xQ12xHH", b"\x7fELF\2", 192, 3, 1)
    sections = [(0, 0, 0), (0, 64, 64), (1, 128, 12)]
    table = b"".join(struct.pack("<I20xQQ24x", *section) for section in sections)
    return header + names + attributes + table


@pytest.mark.parametrize("handle", ["CUkernel", "CUfunction"])
def test_the_drivers_log_gets_no_error_of_gtraces(doubles, handle):
    def program():
        symbol = "_Z4workPiii"
        image = cubin_with(symbol, 16)
        if handle == "CUkernel":
            library = gpu.new.LibraryLoadData(image, 0, 0, 0, 0, 0, 0)
            function = gpu.new.LibraryGetKernel(library, symbol.encode())
        else:
            function = gpu.new.ModuleGetFunction(gpu.new.ModuleLoadData(image), symbol.encode())
        for us in (20, 30):
            gpu.synchronize()
            os.write(2, b"healthy so far\n")
            gpu.launch("work", function=function, us=us, error=gpu.ASSERT if us == 30 else 0)
        gpu.synchronize()

    run = doubles.call(program, env={"CUDA_LOG_FILE": "stderr"})
    assert run.stderr.startswith("healthy so far\n" * 2)
    assert "[CUDA][E]" in run.stderr
    (changed,) = findings(run.report["suspects"][0], "changed")
    assert f"parameter 2 from 20 to 30; parameter 3 from 0 to {gpu.ASSERT}" in changed["text"]

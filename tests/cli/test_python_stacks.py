"""Python stacks, in each version of Python."""

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import FAKE_SOURCES, TIMEOUT_SECONDS, assert_no_sanitizer_report, clean_environment
from pythons import SUPPORTED, in_each

PROGRAMS = Path(__file__).resolve().parents[1] / "stack"
UNSUPPORTED = ["3.8", "3.13t", "3.14t", "3.11d"]
# Importing PyTorch takes seconds of CPU, which it shares with the other tests.
PYTORCH_TIMEOUT_SECONDS = 5 * TIMEOUT_SECONDS
SKIP_STATUS = 77


@pytest.fixture
def run(build, tmp_path):
    if not build.has_cuda:
        pytest.skip("built without CUDA headers")
    libraries = build.folder / "tests" / "stack" / ".libs"
    settings = {
        "PROBE_LIBRARY": libraries / "probe.so",
        "ENGINE_LIBRARY": libraries / "engine.so",
        "PYTHONPATH": PROGRAMS,
        "PYTHONDONTWRITEBYTECODE": 1,
        "PYTHONUTF8": 1,
        "LD_PRELOAD": build.sanitizer_runtime if build.sanitizer else None,
        "ASAN_OPTIONS": "detect_leaks=0",
        "TSAN_OPTIONS": "atexit_sleep_ms=0:report_signal_unsafe=0:report_thread_leaks=0"
        f":suppressions='{FAKE_SOURCES / 'tsan.supp'}'",
    }

    def run_program(*command, timeout=TIMEOUT_SECONDS):
        result = subprocess.run(
            command,
            cwd=tmp_path,
            env=clean_environment(settings),
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        if result.returncode == SKIP_STATUS:
            pytest.skip("the kernel does not allow this set-up")
        assert result.returncode == 0, result.stderr
        assert_no_sanitizer_report(result.stderr)
        return result

    run_program.probe = settings["PROBE_LIBRARY"]
    return run_program


@in_each(SUPPORTED)
def test_layout_matches_the_headers(python, build, source_dir, tmp_path):
    if not Path(python["INCLUDEPY"], "Python.h").exists():
        pytest.skip("this Python has no headers")
    sources = [PROGRAMS / "python_layout.c", source_dir / "src/record/stack/python/layout.c"]
    includes = [f"-I{python['INCLUDEPY']}", f"-I{source_dir / 'src'}"]
    compiler = shlex.split(build.variable("CC"))
    subprocess.run([*compiler, *includes, *sources, "-o", tmp_path / "check"], check=True)
    subprocess.run([tmp_path / "check"], check=True)


@in_each(SUPPORTED)
def test_own_frames_match_traceback(python, run):
    result = run(python["executable"], "-S", PROGRAMS / "own_frames.py")
    assert (result.stdout, result.stderr) == ("passed\n", "")


@in_each(SUPPORTED)
def test_frames_are_right_after_the_code_destructor_is_replaced(python, run):
    result = run(python["executable"], "-S", PROGRAMS / "displaced_destructor.py")
    assert (result.stdout, result.stderr) == ("passed\n", "")


@in_each(SUPPORTED)
def test_shutdown(python, run, build):
    if build.sanitizer == "tsan":
        pytest.skip("only a flag in the interpreter orders a daemon thread's reads with shutdown")
    assert run(python["executable"], "-S", PROGRAMS / "shutdown.py").stdout == "__del__\n"


@in_each(SUPPORTED)
def test_shutdown_amid_a_daemon_threads_capture(python, run, build):
    if build.sanitizer == "tsan":
        pytest.skip("only a flag in the interpreter orders a daemon thread's reads with shutdown")
    for nth in "1234":
        # In its development mode, Python overwrites the memory that it frees.
        result = run(python["executable"], "-S", "-Xdev", PROGRAMS / "late_capture.py", nth)
        assert result.stdout == "captured\n"


@in_each(SUPPORTED)
def test_notebook_cells(python, run):
    assert run(python["executable"], "-S", PROGRAMS / "notebook_frames.py").stdout == "passed\n"


@in_each(SUPPORTED)
@pytest.mark.parametrize("reads", ["allowed", "refused"])
def test_borrowed_frames(python, run, reads):
    result = run(python["executable"], "-S", PROGRAMS / "borrowed_frames.py", reads)
    assert result.stdout == "passed\n"


def forward_frames(python, run, engine, version):
    library = run.probe.with_name(f"{engine}.so")
    return run(python["executable"], "-S", PROGRAMS / "forward_frames.py", library, version)


@in_each(SUPPORTED)
@pytest.mark.parametrize("engine, version", [("engine", "2.4.0"), ("intrusive_engine", "2.16.0")])
def test_forward_frames(python, run, engine, version):
    result = forward_frames(python, run, engine, version)
    assert (result.stdout, result.stderr) == ("passed\n", "")


@in_each(["3.12"])
@pytest.mark.parametrize("version", ["2.3.1", "2.17.0", "3.4.0"])
def test_an_unknown_pytorch_is_left_alone_with_a_note(python, run, version):
    result = forward_frames(python, run, "engine", version)
    assert result.stdout == "off\n"
    assert "will not name its forward line" in result.stderr and result.stderr.count("\n") == 1


@pytest.fixture(params=os.environ.get("TEST_TORCH_PYTHONS", "").split(":"))
def torch_python(request, build):
    if not request.param or build.sanitizer:
        pytest.skip("needs a plain build, and a Python with PyTorch in TEST_TORCH_PYTHONS")
    return request.param


def test_forward_frames_in_a_real_pytorch(run, torch_python):
    result = run(torch_python, PROGRAMS / "real_nodes.py", timeout=PYTORCH_TIMEOUT_SECONDS)
    assert result.stdout == "passed\n"


def test_types_and_shapes_in_a_real_pytorch(run, torch_python):
    library = run.probe.with_name("layouts.so")
    program = PROGRAMS / "real_layouts.py"
    assert run(torch_python, program, library, timeout=PYTORCH_TIMEOUT_SECONDS).stdout == "passed\n"


@in_each(["3.12"])
def test_a_thread_id_that_looks_like_half_a_pointer(python, run, build):
    apart = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if build.sanitizer or not shutil.which("unshare") or subprocess.call([*apart, "true"]):
        pytest.skip("needs a plain build and a pid namespace")
    result = run(*apart, python["executable"], "-S", PROGRAMS / "borrowed_frames.py", "unlucky")
    assert result.stdout == "passed\n"


@in_each(["3.9", "3.12"])
def test_python_that_is_loaded_late_and_privately(python, run, build):
    library = Path(python["LIBDIR"], python["INSTSONAME"])
    if ".so" not in library.name or not library.exists():
        pytest.skip("this Python has no shared library")
    script = f"import os\ndef ask(): os.kill(os.getpid(), {signal.SIGUSR1:d})\nask()"
    embed = build.program("tests/stack/embed")
    lines = run(embed, run.probe, library, python["executable"], "-S", "-c", script).stdout
    frames = [line.split()[1:] for line in lines.splitlines() if line.startswith("python")]
    assert frames == [["<string>", "2", "ask"], ["<string>", "3", "<module>"]]


@in_each(UNSUPPORTED)
def test_other_interpreters_get_native_frames_and_a_note(python, run):
    script = "import probe; site = probe.read(probe.holding.probe_capture()); print(site.python)"
    result = run(python["executable"], "-S", "-c", f"{script}; assert site.native")
    assert result.stdout == "[]\n"
    assert result.stderr.startswith("gtrace: no Python stacks: this is ")
    assert python["py_version"] in result.stderr and result.stderr.count("\n") == 1

"""The Python module: by itself, in a real Jupyter kernel and under a real pytest."""

import json
import sys
import textwrap
from pathlib import Path

import pytest
from harness import CLIENT_FOLDER

MODULE_FOLDER = Path(__file__).resolve().parents[2] / "src/python"
IN_KERNEL = """
import json
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel()
outputs = []
for cell in json.load(open("cells.json")):
    texts = []
    keep = lambda message: texts.append(message["content"].get("text", ""))
    client.execute_interactive(cell, timeout=50, output_hook=keep)
    outputs.append("".join(texts))
manager.shutdown_kernel(now=True)
json.dump(outputs, open("outputs.json", "w"))
"""


@pytest.fixture
def python(doubles, gtrace, build):
    """Runs Python with the module, and with no variable that turns tracing on."""
    if build.sanitizer:
        pytest.skip("the command cannot run under the sanitizer that Python must preload")
    env = {
        "PYTHONPATH": f"{MODULE_FOLDER}:{CLIENT_FOLDER}",
        "PATH": f"{gtrace.path.parent}:/usr/bin:/bin",
        "HOME": doubles.folder,
        "GTRACE_MARKERS": "memory",
    }

    def run(*arguments, status=0):
        return doubles.run([sys.executable, *arguments], status, env=env, traced=False)

    return run


@pytest.fixture
def script(python, tmp_path):
    def run(text, status=0):
        (tmp_path / "job.py").write_text("import gtrace, fakecuda as gpu\n" + textwrap.dedent(text))
        return python("job.py", status=status)

    return run


def test_enable_traces_with_its_options_and_the_report_is_up_to_date(script, tmp_path):
    run = script("""
        gtrace.enable(output="own/", hang_seconds=7, audit=False)
        gpu.start()
        gpu.launch("good")
        first = gtrace.report().data
        gpu.expect("first", (first["verdict"], first["counts"]["launches"]))
        gpu.expect("asked", "GTRACE_HANG_SECONDS=7" in first["process"]["environment"])
        gpu.launch("bad", error=700)
        gpu.wait_for_freeze()
        gpu.pass_time(0.05)
        print(gtrace.report())
        """)
    assert (run.expected["first"], run.expected["asked"]) == ("('incomplete', 1)", "True")
    assert "Failed kernel (exact): bad" in run.stdout and (tmp_path / "own/trace.zst").exists()


@pytest.mark.parametrize(
    "program, complaint",
    [
        ("gpu.start(); gtrace.enable()", "RuntimeError: CUDA has already started"),
        ("gtrace.enable(colour='red')", "ValueError: gtrace: unknown option '--colour"),
        ("gtrace.enable(max_size='lots')", "ValueError: gtrace: "),
        ("gtrace.enable(); gtrace.report()", "RuntimeError: this process has no trace"),
    ],
)
def test_what_cannot_work_says_why(script, program, complaint):
    assert script(program, 1).stderr.splitlines()[-1].startswith(complaint)


def test_a_driver_that_is_only_loaded_can_be_traced_and_enabling_twice_is_harmless(script):
    run = script("gpu.driver(); gtrace.enable(); gpu.start(); gtrace.enable(); gpu.launch('k')")
    assert (run.report["counts"]["launches"], run.stderr) == (1, "")


def test_the_module_is_the_command(python, gtrace):
    assert python("-m", "gtrace", "--version").stdout == gtrace.output("--version")
    python("-m", "gtrace", "run", "sh", "-c", "kill -PIPE $$", status=-13)


@pytest.fixture
def notebook(python, tmp_path):
    def run(*cells):
        (tmp_path / "cells.json").write_text(json.dumps(cells))
        python("-c", IN_KERNEL)
        return json.loads((tmp_path / "outputs.json").read_text())

    return run


def test_a_notebook_shows_the_report_once_under_the_cell_that_failed(notebook):
    outputs = notebook(
        "%load_ext gtrace",
        "import fakecuda as gpu\ngpu.start()\ngpu.launch('good')",
        "1 / 0",
        "x = 1\ngpu.launch('bad', error=700)\ngpu.synchronize()",
        "gpu.synchronize()",
    )
    assert ["Failed kernel (exact): bad" in text for text in outputs] == [0, 0, 0, 1, 0]
    assert "cell 4, line 2" in outputs[3] and outputs[:3] == ["", "", ""]


def test_a_notebook_shows_running_out_of_memory(notebook):
    outputs = notebook(
        "%load_ext gtrace", "import fakecuda as gpu\ngpu.start()\ngpu.new.MemAlloc_v2(1 << 50)"
    )
    assert "Out of memory" in outputs[1]


def test_a_notebook_that_has_used_cuda_is_told_to_restart(notebook):
    outputs = notebook("import fakecuda as gpu\ngpu.start()", "%load_ext gtrace")
    assert "CUDA has already started" in outputs[1]


SUITE = """
import fakecuda as gpu
def test_healthy(): gpu.launch("good"); gpu.synchronize()
def test_guilty(): gpu.launch("bad", error=700, gate=1)
def test_victim(): gpu.open_gate(1); gpu.synchronize()
def test_unrelated(): assert 1 == 2
def test_later(): gpu.launch("good")
"""


@pytest.mark.parametrize("options", [[], ["-n", "1"]], ids=["plain", "xdist"])
def test_pytest_names_the_test_that_launched_the_kernel(python, tmp_path, options):
    (tmp_path / "conftest.py").write_text("import fakecuda\nfakecuda.start()\n")
    (tmp_path / "test_suite.py").write_text(SUITE)
    plugin = ["-p", "gtrace._pytest_plugin", "-p", "no:cacheprovider", "--tb=line"]
    output = python("-m", "pytest", *plugin, "--gtrace", *options, status=1).stdout
    summary = output.rpartition("= gtrace =")[2]
    assert "launched by test_suite.py::test_guilty (exact)" in summary
    assert "Failed kernel (exact): bad" in summary and "3 failed, 2 passed" in summary
    assert summary.split("consequence:")[1].split("==")[0].split() == [
        "test_suite.py::test_victim",
        "test_suite.py::test_later",
    ]

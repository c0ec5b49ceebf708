"""Which trace the commands other than show read, and what they tell on the way."""

import json
import os
import subprocess

import pytest
from sketch import Sketch, failed_embedding

COMMANDS = ["top", "mem", "log", "export", "diff"]


def rank(number):
    sketch = Sketch(pid=10 + number, ranked=True, rank=number, world_size=2)
    site = sketch.site((f"rank{number}.py", 5, "main"))
    sketch.allocate(0x7000, 1 << 20, site)
    sketch.launch(f"kernel{number}", site)
    return sketch


@pytest.fixture
def read(gtrace):
    def run(command, operand, **options):
        operands = [operand] * (2 if command == "diff" else 1)
        result = gtrace(command, *operands, *(["--json"] if command == "diff" else []), **options)
        assert result.returncode == 0, result.stderr
        return result

    return run


@pytest.fixture
def ranks(build, tmp_path):
    return [rank(n).save(build, tmp_path / f"trace.rank{n}.zst") for n in range(2)]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_job_stands_for_its_first_rank(read, build, tmp_path, ranks, command):
    expected = read(command, ranks[0]).stdout
    results = [read(command, tmp_path), read(command, "trace.zst")]
    Sketch(pid=9).save(build, tmp_path / "trace.zst")  # the launcher's
    results += [read(command, tmp_path), read(command, "trace.zst")]
    for result in results:
        assert result.stdout == expected
        assert "trace.rank0.zst; name another" in result.stderr


def test_a_job_that_failed_stands_for_the_rank_that_failed(read, build, tmp_path, ranks):
    failed_embedding(pid=11, ranked=True, rank=1, world_size=2).save(build, ranks[1])
    assert read("export", ".").stdout == read("export", ranks[1]).stdout


def test_a_trace_with_events_is_read_as_named(read, build, tmp_path, ranks):
    parent = Sketch(pid=9)
    parent.allocate(0x7000, 1 << 20, parent.site(("parent.py", 5, "main")))
    parent.save(build, tmp_path / "trace.zst")
    result = read("mem", "trace.zst")
    assert ("parent.py" in result.stdout, result.stderr) == (True, "")


@pytest.mark.parametrize("command", ["top", "mem", "log", "export"])
def test_an_empty_folder_is_an_error(gtrace, command):
    result = gtrace(command, ".")
    assert (result.returncode, "no readable trace" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("library", "function", "reason"),
    [
        (None, None, "this trace has none"),
        ("/job/app", "main", "none of this work was launched through PyTorch"),
        ("/job/libtorch_cpu.so", None, "this machine does not have those"),
        ("/job/libtorch_cuda.so", "_ZN2at4cuda9CUDAGraph6replayEv", "A graph's replay"),
        ("/job/libtorch_cpu.so", "_ZN2at4_ops6gather4callEv", None),
    ],
)
def test_top_says_why_it_has_no_operators(gtrace, build, tmp_path, library, function, reason):
    sketch = Sketch()
    frame = {"address": 64, **({"function": function} if function else {})}
    native = [{"module": sketch.add("modules", path=library), **frame}] if library else []
    sketch.launch("step", sketch.site(("train.py", 5, "main"), native=native))
    sketch.save(build, tmp_path / "trace.zst")
    notes = json.loads(gtrace.output("top", "--by", "operator", "--json"))["notes"]
    assert [reason in note["text"] for note in notes] == ([True] if reason else [])
    assert json.loads(gtrace.output("top", "--json"))["notes"] == []


def test_the_walk_for_a_pages_charts_shows_progress_too(gtrace, build, tmp_path):
    if build.sanitizer:
        pytest.skip("a sanitizer has a pread of its own")
    maker = build.program("tests/tools/make_training_trace")
    subprocess.run([maker, tmp_path / "trace.zst", "300000"], check=True)
    # A walk then takes longer than a bar waits to appear.
    slow = {"LD_PRELOAD": build.folder / "tests/tools/.libs/slow_disk.so", "SLOW_READ_MS": 120}
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as output:
        gtrace.output("show", "--html", "page.html", stderr=terminal, env={**slow, "TERM": "xterm"})
        os.close(terminal)
        *bars, after = output.read(1 << 16).split(b"\r\x1b[K")
    assert ([b"Reading [" in bar for bar in bars], after) == ([True, True], b"")

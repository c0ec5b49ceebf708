"""gtrace log, gtrace mem and gtrace show --address."""

import json
import re
import subprocess

import pytest
from sketch import GATHER, SECOND, Sketch

BLOCK = 0x7F0000000000


@pytest.fixture
def trace(build, tmp_path):
    sketch = Sketch()
    load, step = sketch.site(("a.py", 1, "load")), sketch.site(("a.py", 2, "step"))
    sketch.allocate(BLOCK, 8 << 20, load)
    sketch.allocate(BLOCK + (1 << 30), 2 << 20, step)
    sketch.launch(GATHER, step)
    sketch.launch("gemm", step, stream=13, thread=(77, "worker"))
    sketch.event(sketch.call("sample", step, "gemm", subject=1), 1000)
    sketch.launch("gemm", step)
    sketch.event(sketch.call("sync-stream", step, call="cuStreamSynchronize"), 250)
    sketch.free(BLOCK, 8 << 20, sketch.site(("a.py", 3, "unload")))
    sketch.save(build, tmp_path / "trace.zst")


def events(gtrace, *options):
    return [json.loads(line) for line in gtrace.output("log", "--json", *options).splitlines()]


def test_log_gives_one_line_an_event(gtrace, trace):
    lines = [" ".join(line.split()) for line in gtrace.output("log").splitlines()]
    assert len(lines) == 7
    assert lines[2] == (
        "0.003000 thread 4121 stream 7 launch #1 vectorized_gather_kernel<16, long> "
        "grid=600x1x1 block=64x1x1 at a.py:2"
    )
    first = events(gtrace)[0]
    assert (first["time"], first["address"], first["bytes"]) == (0.001, hex(BLOCK), 8 << 20)
    assert first["python"][0]["function"] == "load"


@pytest.mark.parametrize(
    "options, milliseconds",
    [
        ("--kernel gemm", [4, 6]),
        ("--kernel native::vectorized", [3]),
        ("--thread worker", [4]),
        ("--thread 77", [4]),
        ("--stream 7", [3, 6, 7]),
        ("--kind alloc,free", [1, 2, 8]),
        ("--kind sync", [7]),
        ("--kind all -k gemm", [4, 5, 6]),
        ("--last 2", [7, 8]),
        ("--last 0", []),
        ("-n99 --kind launch", [3, 4, 6]),
        ("-n 1 --kernel gemm --stream 13", [4]),
        ("--kernel nothing", []),
    ],
)
def test_log_filters(gtrace, trace, options, milliseconds):
    assert [
        round(event["time"] * 1000) for event in events(gtrace, *options.split())
    ] == milliseconds


def test_the_last_events_may_reach_into_earlier_segments(gtrace, build, tmp_path):
    first, second = Sketch(), Sketch()
    for name in ("a", "b"):
        first.launch(name)
    second.launch("c")
    second.batch["starts_segment"] = True
    blocks = json.dumps(first.blocks() + second.blocks()[1:])
    command = [build.program("tests/tools/make_trace"), tmp_path / "trace.zst"]
    subprocess.run(command, input=blocks, text=True, check=True)
    assert [event["kernel"] for event in events(gtrace, "--last", "2")] == ["b", "c"]


def test_mem_gives_the_peak_and_the_holders(gtrace, trace):
    text = gtrace.output("mem")
    assert text.startswith("Peak GPU memory: 10 MiB")
    assert re.search(r"2 MiB +2 MiB +1 +cuda:0 +a.py:2 in step\n +0 B +8 MiB +0 .*a.py:1", text)
    assert "no steady growth" in text
    assert "pools" not in text
    memory = json.loads(gtrace.output("mem", "--json", "--limit", "1"))
    assert (memory["peak_bytes"], memory["live_bytes"]) == (10 << 20, 2 << 20)
    assert [holder["location"] for holder in memory["holders"]] == ["a.py:2"]


def test_mem_names_a_line_that_leaks(gtrace, build, tmp_path):
    sketch = Sketch()
    for second in range(1, 301):
        site = sketch.site(("a.py", 7, "leak"))
        sketch.allocate(BLOCK + (second << 24), 8 << 20, site, at=second * SECOND)
    sketch.save(build, tmp_path / "trace.zst")
    assert re.search(r"grew steadily.*\n.*MiB/s.*a.py:7 in leak", gtrace.output("mem"))


def test_an_address_has_a_history(gtrace, trace):
    text = gtrace.output("show", "--address", hex(BLOCK + 64))
    assert re.search(r"allocated .*\n +a.py:1 in load\n +freed .*\n +a.py:3 in unload", text)
    (block,) = gtrace.report("--address", hex(BLOCK + 64))["address"]["history"]
    assert (block["allocated"]["location"], block["freed"]["location"]) == ("a.py:1", "a.py:3")
    assert gtrace.report("--address", "0x10")["address"]["history"] == []

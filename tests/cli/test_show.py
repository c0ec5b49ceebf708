"""The report of one trace."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios

import pytest
from sketch import FAILED_AT, GATHER, MS, SECOND, Sketch, failed_embedding, healthy, pointers

HOSTILE = b"\x1b]0;x\x07\xff\n$(reboot)\xe2\x80\xae"
RAW_CONTROLS = re.compile(rb"[\x00-\x09\x0b-\x1f\x7f\xff]|\xe2\x80\xae")


def test_a_fault_fits_one_screen_with_the_answer_first(show):
    text, _ = show(failed_embedding())
    assert text.splitlines()[:10] == [
        "Device-side assert (CUDA error 710) 41.2 s into the run",
        "on cuda:0 = physical GPU 1, NVIDIA H100, GPU-15865bcc",
        "",
        "Failed kernel (exact): vectorized_gather_kernel<16, long>",
        "  train.py:31 in main       logits = model(tokens)",
        "  model.py:19 in forward    hidden = self.table(positions)",
        "  in at::native::embedding_symint",
        "",
        "Reported 3 launches later by cuMemFree, which is not at fault, at model.py:22.",
        "Not out of memory.",
    ]
    assert len(text.splitlines()) <= 24
    assert "\nNext: " in text
    assert "out of memory" in text.lower()
    assert "_call_impl" not in text


def test_a_frameworks_grid_is_left_to_the_full_report(show):
    details = '  launch 18,204, stream 7, thread 4121 "python", grid 600x1x1, block 64x1x1\n'
    assert details in show(failed_embedding(), "--full")[0]
    assert "grid" not in show(failed_embedding())[0]


@pytest.mark.parametrize("names", [["gather_rows"], ["scale", "gather_rows"]])
def test_an_assertion_beside_another_error_is_shown_but_is_no_evidence(show, names):
    def fail(**more):
        sketch = Sketch()
        site = sketch.site(("a.py", 3, "main"))
        launches = [sketch.call("launch", site, name) for name in names]
        text, report = show(sketch.fail(*launches, error=719, **more))
        return " ".join(text.split()), report

    message = {"condition": "i < n", "file": "a.cu", "line": 16, "function": "gather_rows"}
    text, report = fail(assertion={**message, "threads": 1})
    assert "Assertion `i < n` failed at a.cu:16" in text and "returned another error" in text
    assert report["assertion"]["condition"] == "i < n"
    assert "Look for a trap" not in text
    silent_text, silent = fail()
    assert "Look for a trap" in silent_text
    assert (report["confidence"], report["suspects"]) == (silent["confidence"], silent["suspects"])


@pytest.mark.parametrize(("seconds_before", "error"), [(0, 719), (5, 719), (0, 700)])
def test_a_failure_of_the_counters_is_named_only_if_it_may_be_the_cause(
    show, seconds_before, error
):
    sketch = failed_embedding()
    sketch.incident["error"] = error
    text = "no hardware counters: CUPTI refused (CUPTI error 999 from cuptiRangeProfilerStop)"
    time_ns = sketch.incident["time_ns"] - 1000 - seconds_before * 10**9
    sketch.batch["notes"] = [{"kind": 2, "time_ns": time_ns, "text": text, "counters_error": 999}]
    advice = show(sketch)[1]["advice"] or ""
    assert ("without hardware counters" in advice) == ((seconds_before, error) == (0, 719))


def test_json_has_the_promised_fields(show):
    _, report = show(failed_embedding())
    assert (report["schema"], report["verdict"], report["confidence"]) == (1, "fault", "exact")
    assert (report["error"]["code"], report["error"]["name"]) == (710, "CUDA_ERROR_ASSERT")
    assert {"launches", "allocations", "frees", "lost"} <= report["counts"].keys()
    (suspect,) = report["suspects"]
    assert suspect["kernel"].startswith("void at::native::vectorized_gather_kernel<16, long>(")
    assert (suspect["launch"], suspect["thread"], suspect["stream"]) == (18204, 4121, 7)
    assert [(frame["line"], frame["user"]) for frame in suspect["python"]] == [
        (19, True),
        (1750, False),
        (31, True),
    ]
    assert suspect["native"][0]["function"] == "at::native::embedding_symint()"
    assert suspect["captured_at"] is None
    assert report["reported_by"]["location"] == "model.py:22"


def test_every_verdict_has_the_same_documented_members(show, source_dir):
    def names(value):
        if isinstance(value, dict):
            return set(value).union(*map(names, value.values()))
        return set().union(*map(names, value)) if isinstance(value, list) else set()

    fault, clean = show(failed_embedding())[1], show(healthy())[1]
    assert fault.keys() == clean.keys()
    documented = set(re.findall(r"`(\w+)`", (source_dir / "docs/json.md").read_text()))
    assert names(fault) | names(clean) <= documented


def test_full_unfolds_library_frames(show):
    text, _ = show(failed_embedding(), "--full")
    assert "torch/nn/modules/module.py:1750 in _call_impl" in text
    assert "libtorch_cpu.so+0x40 in at::native::embedding_symint" in text
    assert "command: python train.py" in text


def test_a_range_lists_its_suspects_and_blames_none(show):
    sketch = Sketch()
    calls = [
        sketch.call("launch", sketch.site(("a.py", n, "f")), f"kernel{n}", stream=n)
        for n in range(1, 10)
    ]
    text, report = show(sketch.fail(*calls))
    assert (report["confidence"], len(report["suspects"])) == ("range", 9)
    assert "Suspects (range): 9 operations" in text
    assert "Failed kernel" not in text
    assert "(3 more; --full lists all)" in text
    assert len(re.findall(r"^  \d\. kernel", show(sketch, "--full")[0], re.M)) == 9


def test_suspects_that_differ_only_in_their_launch_number_share_a_line(show):
    sketch = Sketch()
    same = sketch.call("launch", sketch.site(("a.py", 1, "f")), "again")
    other = sketch.call("launch", sketch.site(("a.py", 2, "f")), "other", stream=8)
    sketch.fail(same, other)
    stream = sketch.incident["streams"][0]
    (first,) = stream["pending"]
    stream["pending"] = [{**first, "id": 100 + n, "values": [10 + n]} for n in range(30)]
    stream["frontier"] = 29
    text, report = show(sketch)
    assert len(report["suspects"]) == 31
    assert "again (30 launches from 10 to 39, stream 7)" in text
    assert "other (launch" in text and "more; --full" not in text


def test_with_nothing_running_nobody_is_blamed(show):
    text, report = show(Sketch().fail())
    assert (report["verdict"], report["confidence"], report["suspects"]) == ("fault", "none", [])
    assert "No operation can be blamed" in text


def test_a_freed_pointer_singles_out_a_suspect_and_names_both_lines(show):
    sketch = Sketch()
    made = sketch.call("alloc", sketch.site(("a.py", 3, "f", "x = empty(n)")), memory=1)
    freed = sketch.call("free", sketch.site(("a.py", 4, "f", "empty_cache()")), memory=1)
    other = sketch.call("launch", sketch.site(("a.py", 5, "f")), "innocent", stream=8)
    guilty = sketch.call("launch", sketch.site(("a.py", 6, "f")), "_Z6guiltyPf")
    block = {"address": 0x7F0000000000, "size": 1 << 21, "signature": made, "time_ns": MS}
    sketch.fail(other, guilty, allocations=[{**block, "freed_by": freed, "freed_ns": SECOND}])
    sketch.incident["streams"][1]["pending"][0]["arguments"] = pointers(0x7F0000000100)
    text, report = show(sketch)
    assert "Failed kernel (likely): guilty" in text
    assert re.search(r"freed: +a.py:4 in f +empty_cache\(\)", text)
    assert re.search(r"Other suspects:\n  2\. innocent", text)
    finding = report["suspects"][0]["findings"][0]
    assert (finding["kind"], finding["address"]) == ("freed-pointer", "0x7f0000000100")
    places = {place["role"]: place["location"] for place in finding["places"]}
    assert places == {"allocated": "a.py:3", "freed": "a.py:4"}


def test_a_line_that_captures_and_replays_is_given_once(show):
    sketch = Sketch()
    nodes = [
        {
            "signature": sketch.call("launch", sketch.site(("g.py", line, "step")), name),
            "number": index + 1,
        }
        for index, (name, line) in enumerate([("cos", 10), ("sin", 30)])
    ]
    replay = sketch.call("graph-launch", sketch.site(("g.py", 30, "step")), call="cuGraphLaunch")
    sketch.fail(replay, operation={"values": [90, 1, 5], "graph": 1}, graphs=[{"nodes": nodes}])
    text = " ".join(show(sketch)[0].split())
    assert "captured at g.py:10 in step replayed at g.py:30 in step 2. sin" in text
    assert "captured and replayed at g.py:30 in step" in text


def test_a_graph_node_has_the_capturing_and_the_replaying_line(show):
    sketch = Sketch()
    nodes = [
        {
            "signature": sketch.call("launch", sketch.site(("g.py", line, "capture")), name),
            "number": index + 1,
            "after": [index - 1] if index else [],
            "marked": True,
            "reached": name == "cos",
        }
        for index, (name, line) in enumerate([("cos", 10), ("sin", 11), ("tan", 12)])
    ]
    replay = sketch.call("graph-launch", sketch.site(("g.py", 30, "serve")), call="cuGraphLaunch")
    graph = {"nodes": nodes, "marked": True, "replays_begun": 5}
    sketch.fail(replay, operation={"values": [90, 1, 5], "graph": 1}, graphs=[graph])
    text, report = show(sketch)
    assert "Failed kernel (exact): sin\n  graph node 2 of 3, replay 5, launch 90" in text
    assert "captured at\n    g.py:11 in capture\n  replayed at\n    g.py:30 in serve" in text
    suspect = report["suspects"][0]
    assert suspect["graph"] == {
        "number": 1,
        "replay": 5,
        "node": 2,
        "nodes": 3,
        "launched_from_gpu": False,
    }
    assert (suspect["python"][0]["line"], suspect["captured_at"]["python"][0]["line"]) == (30, 11)


def test_a_copy_can_be_the_suspect(show):
    sketch = Sketch()
    copy = sketch.call("copy", sketch.site(("a.py", 2, "f")), call="cuMemcpyDtoDAsync")
    text, report = show(sketch.fail(copy, operation={"values": [0x1000, 4 << 20, 0x2000, 1]}))
    assert "Failed copy (exact): a copy of 4 MiB (cuMemcpyDtoDAsync)" in text
    suspect = report["suspects"][0]
    assert (suspect["kernel"], suspect["destination"]) == ("[copy]", "0x1000")


def test_backward_shows_its_node_and_a_borrowed_stack(show):
    sketch = Sketch()
    library = sketch.add("modules", path="/site-packages/torch/lib/libtorch_cpu.so")
    node = {"module": library, "function": "_ZN5torch8autograd9generated15GatherBackward05applyEv"}
    site = sketch.site(("t.py", 9, "main"), native=[node], lender_tid=4121, lender_count=2)
    text, report = show(sketch.fail(sketch.call("launch", site, GATHER, thread=(4130, "pt_auto"))))
    assert "in autograd node GatherBackward0" in text
    assert "borrowed from thread 4121, one of 2" in text
    suspect = report["suspects"][0]
    assert (suspect["borrowed"], suspect["autograd_node"]) == (True, "GatherBackward0")


def test_the_users_extension_follows_their_python(show):
    sketch = Sketch()
    module = sketch.add("modules", path="/home/me/ext.so")
    names = ("cudaLaunchKernel", "_Z21__device_stub__Z3ampvv", "_Z3ampv", "_Z7forwardv")
    native = [{"module": module, "function": name, "file": "ext.cu", "line": 40} for name in names]
    site = sketch.site(("t.py", 9, "main"), native=native)
    text, _ = show(sketch.fail(sketch.call("launch", site, "_Z3ampv")))
    assert "  t.py:9 in main\n  ext.cu:40 in forward\n\n" in text


def test_a_package_keeps_its_innermost_line(show):
    sketch = Sketch()
    folder = "/venv/lib/python3.12/site-packages/"
    site = sketch.site(
        (folder + "torch/nn/functional.py", 2, "embedding"),
        (folder + "transformers/gpt2.py", 867, "forward"),
        (folder + "transformers/trainer.py", 5, "train"),
        ("t.py", 9, "main"),
    )
    text, _ = show(sketch.fail(sketch.call("launch", site, GATHER)))
    assert "  t.py:9 in main\n  gpt2.py:867 in forward\n\n" in text


def test_a_notebook_frame_is_a_cell(show):
    sketch = Sketch()
    site = sketch.site(("<ipython-input-12-abcdef>", 3, "<module>"))
    assert "cell 12, line 3" in show(sketch.fail(sketch.call("launch", site, "k")))[0]


def test_a_hang_names_the_kernel_and_how_long(show):
    sketch = Sketch()
    spin = sketch.call("launch", sketch.site(("a.py", 2, "f")), "spin")
    text, report = show(sketch.fail(spin, kind=2, hang_threshold_ns=10 * SECOND))
    assert "Stalled kernel (exact): spin" in text
    assert "no progress for 20 s" in " ".join(text.split())
    assert (report["verdict"], report["hang"]) == ("hang", {"threshold_seconds": 10})


def test_a_crash_tells_what_each_thread_did(show):
    sketch = Sketch()
    free = sketch.call("free", sketch.site(("a.py", 8, "work")), call="cuMemFree", thread=(9, "w"))
    last = {"signature": free, "entered_ns": FAILED_AT - MS}
    sketch.fail(
        kind=3,
        signal=6,
        signal_thread=1,
        signal_site=sketch.site(("a.py", 12, "step")),
        threads=[{"thread": 1, "last": last}],
    )
    text, report = show(sketch)
    assert 'SIGABRT in thread 9 "w"\n  a.py:12 in step' in text
    assert re.search(r'thread 9 "w": cuMemFree, still in the call.*\n +a.py:8 in work', text)
    assert (report["verdict"], report["crash"]["name"]) == ("crash", "SIGABRT")
    assert report["threads"][0]["last"]["in_flight"]


def test_out_of_memory_names_the_holders_and_no_kernel(show):
    sketch = Sketch()
    sketch.allocate(1 << 40, 1 << 30, sketch.site(("a.py", 1, "small")))
    sketch.allocate(2 << 40, 70 << 30, sketch.site(("a.py", 2, "big")))
    sketch.error(2, "cuMemAlloc", sketch.site(("a.py", 3, "more")), 20 << 30)
    text, report = show(sketch)
    assert "20 GiB" in text
    assert text.index("a.py:2 in big") < text.index("a.py:1 in small")
    assert "pools" not in text
    assert (report["memory"]["out_of_memory"], report["suspects"]) == ("yes", [])
    assert report["memory"]["refusal"]["holders"][0]["location"] == "a.py:2"


def test_a_clean_run_lists_other_errors_top_kernels_notes_and_losses(show):
    sketch = healthy()
    site = sketch.site(("train.py", 6, "main"))
    sketch.error(1, "cuLaunchKernel", site)
    sketch.event(sketch.call("sample", site, "step", subject=1), 3000)
    sketch.counts["lost"] = 1200
    sketch.batch["notes"] = [{"kind": 2, "text": "no counters", "remedy": "Ask for them."}]
    text, report = show(sketch)
    assert (report["verdict"], report["error"], report["confidence"]) == ("clean", None, "none")
    assert re.search(r"error 1\) from cuLaunchKernel\n +train.py:6", text)
    assert re.search(r"estimated.*\n +100.0% +3 ms +step", text)
    assert "1,200 events were lost" in text
    assert "no counters\n  Ask for them." in text
    assert [error["code"] for error in report["errors"]] == [1]


def test_a_cut_off_trace_is_read_and_called_incomplete(gtrace, build, tmp_path):
    sketch = healthy()
    sketch.ended = False
    whole_frames = sketch.save(build, tmp_path / "trace.zst").read_bytes()
    (tmp_path / "trace.zst").write_bytes(whole_frames + whole_frames[:30])
    report = gtrace.report()
    assert (report["verdict"], report["counts"]["launches"]) == ("incomplete", 1)
    assert "cut off" in gtrace.output("show")


def test_standard_input_is_read_from_a_pipe(gtrace, build, tmp_path):
    trace = failed_embedding().save(build, tmp_path / "other.zst").read_bytes()
    result = gtrace("show", "--json", "-", input=trace, text=False)
    assert json.loads(result.stdout)["verdict"] == "fault"


@pytest.mark.parametrize("command", ["show", "log", "mem"])
@pytest.mark.parametrize(
    "contents, cause", [(None, "no such file"), (b"", "empty"), (b"text\n" * 9, "not a gtrace")]
)
def test_an_unreadable_file_gets_its_cause(gtrace, tmp_path, command, contents, cause):
    if contents is not None:
        (tmp_path / "trace.zst").write_bytes(contents)
    result = gtrace(command)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("gtrace: trace.zst: ")
    assert cause in result.stderr.lower()


@pytest.mark.parametrize(
    "command",
    ["show", "show --full", "show --json", "show .", "log --full", "log --json", "mem --full"],
)
def test_hostile_text_stays_text(gtrace, build, tmp_path, command):
    bad = {"hex": HOSTILE.hex()}
    sketch = Sketch(host=bad, command=[bad], directory=bad, environment=[bad], ranked=True)
    site = sketch.site((bad, 1, bad, bad))
    sketch.launch(bad, site, thread=(1, bad))
    sketch.allocate(1 << 40, 1 << 20, site)
    sketch.error(1, bad, site)
    sketch.batch["notes"] = [{"text": bad, "remedy": bad}]
    sketch.fail(sketch.call("launch", site, bad, thread=(1, bad)))
    name = os.fsdecode(HOSTILE + b" \xc3\xa9.zst")
    sketch.save(build, tmp_path / name)
    healthy(pid=2).save(build, tmp_path / "sibling.zst")
    result = gtrace(*command.split(), *([] if "." in command else [name]), text=False)
    assert result.returncode == 0
    assert b"reboot" in result.stdout
    assert not RAW_CONTROLS.search(result.stdout + result.stderr)
    assert b"\n$(reboot)" not in result.stdout
    if command == "show --json":
        assert json.loads(result.stdout)["suspects"][0]["kernel"].startswith("\x1b]0;x\x07\\xff\n")


@pytest.mark.parametrize(
    "env, coloured", [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_colour_follows_the_terminal(gtrace, build, tmp_path, env, coloured):
    healthy().save(build, tmp_path / "trace.zst")
    controller, terminal = pty.openpty()
    gtrace("show", env={"TERM": "xterm", **env}, stdout=terminal)
    assert (b"\x1b[" in os.read(controller, 4096)) == coloured
    os.close(terminal)
    os.close(controller)


@pytest.mark.parametrize("columns", [60, 80, 132])
def test_the_report_keeps_to_the_terminals_width(gtrace, build, tmp_path, columns):
    failed_embedding().save(build, tmp_path / "trace.zst")
    controller, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    gtrace("show", env={"NO_COLOR": 1}, stdout=terminal)
    lines = os.read(controller, 4096).decode().splitlines()
    os.close(terminal)
    os.close(controller)
    assert len(lines) <= 24 and "" in lines
    assert any(line.startswith("Failed kernel (exact)") for line in lines)
    # A command stays on one line, to be copied.
    assert [line for line in lines if len(line) > columns and "compute-sanitizer" not in line] == []


def test_a_huge_source_line_does_not_fill_the_screen(show):
    sketch = Sketch()
    site = sketch.site(("a.py", 3, "f", "x = " + "y + " * 2000 + "z"))
    text, _ = show(sketch.fail(sketch.call("launch", site, GATHER), error=710))
    assert "a.py:3 in f" in text
    assert len(text.splitlines()) <= 24 and len(text) < 24 * 200


@pytest.mark.parametrize("command", ["show", "show --json", "log", "mem", "--help"])
def test_a_full_disk_is_an_error(gtrace, build, tmp_path, command):
    healthy().save(build, tmp_path / "trace.zst")
    with open("/dev/full", "w") as full:
        result = gtrace(*command.split(), stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1
    assert "No space left" in result.stderr

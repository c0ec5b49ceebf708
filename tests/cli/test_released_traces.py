"""Traces that were recorded on a GPU, which every release must open whole."""

import json
from pathlib import Path

import pytest

TRACES = Path(__file__).resolve().parents[1] / "traces"
# name: verdict, launches, calls in the log
CONTENTS = {
    "v1-assertion.zst": ("fault", 45, 50),
    "v1-backward.zst": ("fault", 184, 211),
    "v1-broken-capture.zst": ("clean", 5, 26),
    "v1-counters-refused.zst": ("clean", 9, 18),
    "v1-compiled-rope.zst": ("fault", 669, 1594),
    "v1-demo.zst": ("fault", 882, 1097),
    "v1-graph-freed-buffer.zst": ("fault", 23, 36),
    "v1-no-kernel-image.zst": ("clean", 21, 39),
    "v1-position-table.zst": ("fault", 15, 17),
    "v1-postmortem.zst": ("fault", 1, 8),
    "v1-step-mended.zst": ("clean", 14611, 14616),
    "v1-step-pageable.zst": ("clean", 1849, 2191),
    "v1-step-sync.zst": ("clean", 9571, 9747),
    "v1-training.zst": ("clean", 38215, 47115),
}


@pytest.mark.parametrize("name", sorted(path.name for path in TRACES.glob("*.zst")))
def test_a_released_trace_opens_whole(gtrace, name):
    report = json.loads(gtrace.output("show", "--only", "--json", TRACES / name))
    calls = len(gtrace.output("log", TRACES / name).splitlines())
    assert (report["verdict"], report["counts"]["launches"], calls) == CONTENTS[name]
    assert (report["trace"]["cut_off"], report["trace"]["damaged_places"]) == (False, 0)


@pytest.mark.parametrize(
    ("name", "kernel", "place"),
    [
        ("v1-compiled-rope.zst", "triton_poi_fused", "compile_rope_table.py:22"),
        ("v1-graph-freed-buffer.zst", "sin_kernel_cuda", "graph_freed_buffer.py:17"),
        ("v1-position-table.zst", "vectorized_gather_kernel", "position_table_cublas.py:19"),
    ],
)
def test_a_released_fault_keeps_its_verdict(gtrace, name, kernel, place):
    text = gtrace.output("show", TRACES / name)
    (headline,) = (line for line in text.splitlines() if line.startswith("Failed kernel (exact)"))
    assert kernel in headline
    assert place in text[text.index("Next:") :]
    assert "<string>" not in text


def test_the_readme_has_the_demos_report(gtrace, source_dir):
    text = gtrace.output("show", TRACES / "v1-demo.zst")
    assert "8 was made 4 operations earlier" in text
    assert f"```text\n{text}```" in (source_dir / "README.md").read_text()


def test_a_real_asserts_message_is_shown(gtrace):
    text = " ".join(gtrace.output("show", TRACES / "v1-assertion.zst").split())
    assert "Assertion `index out of bounds: 0 <= tmp5 < 2048` failed at " in text
    assert ".py:32, in block 1, thread 96 and 31 other threads." in text


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("v1-broken-capture.zst", '"thread_local" to the capture at capture_pin_thread.py:31'),
        ("v1-no-kernel-image.zst", "ext.so was built for sm_75. This GPU needs sm_90."),
    ],
)
def test_a_real_error_that_is_not_sticky_is_explained(gtrace, name, words):
    assert words in " ".join(gtrace.output("show", TRACES / name).split())


@pytest.mark.parametrize("name", CONTENTS)
def test_a_real_report_fits_a_screen(gtrace, name):
    assert gtrace.output("show", TRACES / name).count("\n") <= 24


ODD_ONE = "Parameter 3 (1,024 int64) held 0 to 999, except 4398046511104 at element 717."


def test_a_real_post_mortem_is_shown(gtrace):
    text = " ".join(gtrace.output("show", TRACES / "v1-postmortem.zst").split())
    assert f"{ODD_ONE} Run again from the saved memory, it fails the same way." in text
    assert "postmortem.cu:15 in fetch return table[index];" in text


def test_a_released_capsule_opens_whole_and_is_run(doubles):
    """The double cannot run real code: it takes the second pointer for a time to run."""
    command = [doubles.gtrace.path, "replay", "--timeout", "1", TRACES / "v1-lookup.capsule"]
    run = doubles.run(command, traced=False, env={"FAKE_CUDA_HOLDS_DATA": 1})
    outcome = "Run again from the saved memory, it had not ended by its deadline."
    assert f"{ODD_ONE} {outcome}" in " ".join(run.stdout.split())


def test_a_real_assertion_leaves_nothing_to_rule_out(gtrace):
    assert "Not out of memory" not in gtrace.output("show", TRACES / "v1-assertion.zst")
    assert "Not out of memory" in gtrace.output("show", "--full", TRACES / "v1-assertion.zst")
    assert "Not out of memory" in gtrace.output("show", TRACES / "v1-postmortem.zst")


def test_a_real_backward_fault_gives_its_forward_line_and_its_step(gtrace):
    text = " ".join(gtrace.output("show", TRACES / "v1-backward.zst").split())
    assert ", its 10th launch for the forward line" in text
    assert (
        "the backward of backward_stale_index.py:18 in <module> loss = -log_probs.gather(" in text
    )


def test_backward_time_goes_to_the_line_that_waits_for_it(gtrace):
    first_row = gtrace.output("top", "--by", "line", TRACES / "v1-training.zst").splitlines()[2]
    assert first_row.split() == [
        "60.2%",
        "~1.3",
        "s",
        "29,122",
        "~44.5",
        "us",
        "models.py:22",
        "in",
        "step",
    ]


def test_real_steps_agree_with_their_programs_own_clocks(gtrace):
    own_ns = {"sync": 12_481_834, "mended": 8_050_777, "pageable": 11_950_006}
    steps = {
        name: gtrace.report("--only", TRACES / f"v1-step-{name}.zst")["step"] for name in own_ns
    }
    assert {name: step["mean_ns"] for name, step in steps.items()} == pytest.approx(
        own_ns, rel=0.02
    )
    (wait,), (copy,) = steps["sync"]["causes"], steps["pageable"]["causes"]
    assert (wait["cause"], copy["cause"], steps["mended"]["causes"]) == (
        "sync",
        "pageable-copy",
        [],
    )
    assert wait["ns"] == pytest.approx(own_ns["sync"] - own_ns["mended"], rel=0.05)

"""Which line, operator and step a report gives for a framework's work."""

import pytest
from sketch import GATHER, Sketch

PACKAGES = "/venv/lib/python3.12/site-packages/"
CALL = (PACKAGES + "torch/nn/modules/module.py", 1750, "_call_impl")
APPLY = (PACKAGES + "torch/autograd/function.py", 575, "apply")
ENGINE = (PACKAGES + "torch/autograd/graph.py", 825, "_engine_run_backward")
CHECKPOINT = (PACKAGES + "torch/utils/checkpoint.py", 1100, "recompute_fn")
LLAMA = (PACKAGES + "transformers/llama.py", 381, "forward")
ROTATE = (PACKAGES + "transformers/rope.py", 12, "rotate")
ATTENTION = (PACKAGES + "flash_attn/interface.py", 90, "forward")
MAIN = ("t.py", 9, "main")
MODEL = ("model.py", 19, "forward", "x = x.gather(1, j)")


def operators(sketch, *functions):
    library = sketch.add("modules", path=PACKAGES + "torch/lib/libtorch_cpu.so")
    return [{"module": library, "function": function} for function in functions]


@pytest.mark.parametrize(
    "inner, place",
    [
        ([(PACKAGES + "torch/nn/modules/sparse.py", 190, "forward"), CALL, LLAMA], "llama.py:381"),
        ([ROTATE, LLAMA], "rope.py:12"),
        ([(PACKAGES + "einops/backends.py", 7, "reshape"), LLAMA], "llama.py:381"),
        ([(PACKAGES + "transformers_extra/ops.py", 7, "shift"), LLAMA], "llama.py:381"),
        ([ATTENTION, APPLY, LLAMA], "llama.py:381"),
        ([ATTENTION, APPLY, MODEL], "model.py:19"),
        ([MODEL, CALL, LLAMA], "model.py:19"),
        ([(PACKAGES + "torchvision/ops/boxes.py", 41, "nms")], "t.py:9"),
    ],
)
def test_the_place_is_the_models_innermost_line(show, inner, place):
    sketch = Sketch()
    site = sketch.site(*inner, CALL, MAIN)
    text, report = show(sketch.fail(sketch.call("launch", site, GATHER), error=710))
    suspect = report["suspects"][0]
    assert suspect["location"] == place
    assert suspect["user_location"] == ("model.py:19" if MODEL in inner else "t.py:9")
    assert "\n  t.py:9 in main\n" in text and f"\n  {place} in " in text
    assert f"Check the indices passed at {place}." in text


@pytest.mark.parametrize(
    "overload, name",
    [
        ("embedding", "embedding"),
        ("index_select_out", "index_select"),
        ("mul__Tensor", "mul_"),
        ("sum_dim_IntList", "sum"),
        ("to_dtype_layout", "to"),
    ],
)
def test_a_kernel_goes_by_its_outermost_operator(show, overload, name):
    sketch = Sketch()
    native = operators(sketch, "at::_ops::gather::call()", f"at::_ops::{overload}::call()")
    text, _ = show(sketch.fail(sketch.call("launch", sketch.site(MAIN, native=native), GATHER)))
    assert f"Failed kernel (exact): {name} (vectorized_gather_kernel<16, long>)\n" in text


def failed_backward(*frames):
    sketch = Sketch()
    site = sketch.site(*frames, forward=sketch.site(MODEL, CALL, ("t.py", 7, "main")))
    return sketch.fail(sketch.call("launch", site, GATHER), error=710)


def test_backward_gives_its_forward_line(show, gtrace, tmp_path):
    text, report = show(failed_backward(ENGINE, MAIN))
    assert "  t.py:9 in main\n  the backward of\n    t.py:7 in main\n" in text
    assert "    model.py:19 in forward    x = x.gather(1, j)\n" in text
    assert "Check the indices passed at model.py:19." in text
    suspect = report["suspects"][0]
    assert (suspect["location"], suspect["forward"]["location"]) == ("t.py:9", "model.py:19")
    gtrace.output("show", "--html", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "x = x.gather(1, j)" in page[page.index("the backward of") :]


def test_a_custom_backward_is_advised_at_its_own_line(show):
    text, _ = show(failed_backward(("ops.py", 30, "backward"), APPLY))
    assert "the backward of" in text and "Check the indices passed at ops.py:30." in text


def test_a_checkpoints_second_forward_pass_is_not_called_backward(show):
    text, report = show(failed_backward(("block.py", 4, "forward"), CALL, CHECKPOINT))
    assert "the backward of" not in text and report["suspects"][0]["forward"] is None


def test_the_pass_inside_a_reentrant_checkpoint_gives_its_forward_line(show):
    text, _ = show(failed_backward(ENGINE, (CHECKPOINT[0], 320, "backward"), APPLY))
    assert "Check the indices passed at model.py:19." in text


@pytest.mark.parametrize("forward", [1, 99])
def test_a_forward_site_that_loops_or_is_missing_is_ignored(show, forward):
    sketch = Sketch()
    site = sketch.site(MAIN, forward=forward)
    sketch.allocate(4096, 512, site)
    assert (
        show(sketch.fail(sketch.call("launch", site, GATHER)))[1]["suspects"][0]["forward"] is None
    )


def failed_at_step(step, steps, earlier=0):
    """Each step launches the kernel from two lines. The first launch of one step fails."""
    sketch = Sketch()
    sites = sketch.site(MODEL, MAIN), sketch.site(("model.py", 20, "forward"), MAIN)
    sketch.counts["launches"] = earlier
    for site in sites * steps:
        sketch.launch(GATHER, site)
    sketch.fail(sketch.call("launch", sites[0], GATHER))
    later = [{"id": 200 + i, "signature": e["signature"]} for i, e in enumerate(sketch.events)]
    sketch.incident["recent"] += later[2 * step - 1 :]
    return sketch


@pytest.mark.parametrize("step, words", [(1, "1st"), (12, "12th"), (23, "23rd"), (40, "40th")])
def test_launches_after_the_failed_one_are_not_counted(show, step, words):
    text, report = show(failed_at_step(step, 42))
    assert f", its {words} launch from this line\n" in text
    assert report["occurrence"] == step


def test_trimmed_launches_are_counted_from_the_checkpoint(show):
    sketch = failed_at_step(2, 3, earlier=1000)
    total = {"kind": 1, "kernel": 1, "site": 1, "calls": 1000}
    sketch.batch["checkpoint"] = {"events_before": 1000, "totals": [total]}
    assert ", its 1,002nd launch from this line\n" in show(sketch)[0]
    total.update(kernel=0, site=0)
    assert show(sketch)[1]["occurrence"] is None


def test_no_count_is_given_when_launches_are_missing(show):
    text, report = show(failed_at_step(2, 3, earlier=1))
    assert "launch from this line" not in text and report["occurrence"] is None


@pytest.mark.parametrize(
    "by, rows",
    [
        ("line", {"llama.py:381 in forward": 1, "t.py:9 in main": 3}),
        ("source", {"llama.py:381 in forward": 3, "t.py:9 in main": 1}),
        ("operator", {"gather": 1, "GatherBackward0": 2, "[no operator]": 1}),
    ],
)
def test_top_groups_by_what_the_model_says(gtrace, build, tmp_path, by, rows):
    sketch = Sketch()
    forward = sketch.site(LLAMA, CALL, MAIN, native=operators(sketch, "at::_ops::gather::call()"))
    node = operators(sketch, "torch::autograd::generated::GatherBackward0::apply()")
    backward = sketch.site(ENGINE, MAIN, native=node, forward=forward)
    for site in forward, backward, backward, sketch.site(MAIN):
        sketch.launch(GATHER, site)
    sketch.save(build, tmp_path / "trace.zst")
    lines = gtrace.output("top", "--by", by).splitlines()
    for label, calls in rows.items():
        (line,) = (line for line in lines if line.endswith(f"  {label}"))
        assert str(calls) in line.split()

"""A NaN that fails nothing: noticing it when it is read back, and watching for where it is made."""

import ctypes
import math
import os
import random
import shutil
from pathlib import Path

import fakecuda as gpu
import faketensor as ft
import pytest
from faketensor import apply, spread
from harness import ON_BUSY_GPU, WITH_TENSORS
from verdicts import describe, prose, user_line

NUMBERS = [1.0 + i for i in range(64)]
WATCH = {"GTRACE_NAN": 1}


@pytest.fixture(autouse=True)
def tensors_hold_data(doubles):
    doubles.settings = dict(WITH_TENSORS)


def reading(losses, scaled=False):
    def program():
        for loss in losses:
            tensor = ft.of([loss], shape=(1,))
            if scaled:
                apply("copy", tensor, kernel="amp_foreach_non_finite_check")
            gpu.note("read", tensor.item())

    return program


def assert_no_news(run):
    assert run.report["nan"] is None and run.text.startswith("Clean"), describe(run)
    assert "NaN" not in run.stderr


def test_a_nan_that_is_read_back_leads_the_report(doubles, tmp_path):
    run = doubles.call(reading([1.0] * 150 + [math.nan] * 150))
    assert run.report["verdict"] == "clean" and run.text.startswith("NaN ")
    (line,) = run.report["nan"]["reads"]
    assert (line["first"], line["reads"], line["nans"]) == (151, 300, 150)
    assert user_line(line) == run.expected["read"]
    assert "was NaN the 151st time that it was read here, and all 149 times since" in prose(
        run.text
    )
    assert "GTRACE_NAN=1" in run.report["advice"]
    assert len(run.text.splitlines()) <= 24 and not run.stderr
    run.gtrace.output("show", "--html", "page.html", run.trace)
    assert "the 151st time" in (tmp_path / "page.html").read_text()


def test_a_nan_that_passes_is_counted(doubles):
    run = doubles.call(reading([1.0, math.nan, 1.0, math.nan, 1.0]))
    assert "the 2nd time that it was read here, and in 1 of 3 reads since" in prose(run.text)


def test_gtrace_run_prints_the_report_and_keeps_the_status(doubles):
    command = [doubles.gtrace.path, "run", "--", *doubles.function_command(reading([math.nan]))]
    assert "the 1st time" in doubles.run(command, traced=False, preload=True).stderr


def test_an_infinity_and_an_integer_with_a_nans_bits_are_no_news(doubles):
    def program():
        ft.of([math.inf]).item()
        ft.of([-1], "int64").item()

    assert_no_news(doubles.call(program))


def test_memory_that_may_have_been_used_again_before_the_wait_is_not_looked_at(doubles):
    def program():
        tensor, landing = ft.of([1.0]), ctypes.c_float()
        gpu.cu.MemcpyDtoHAsync_v2(ctypes.byref(landing), tensor.address, 4, 0)
        apply("copy", tensor)
        landing.value = math.nan
        gpu.cu.StreamSynchronize(0)

    assert_no_news(doubles.call(program))


def test_looking_adds_no_call_of_the_driver(doubles):
    def calls(losses):
        def program():
            reading(losses)()
            gpu.expect("nested", gpu.counts().nested_calls)

        return doubles.call(program).expected["nested"]

    assert calls([math.nan] * 20) == calls([1.0] * 20)


PROBING = [math.nan] * 16 + ([1.0] * 20 + [math.nan] * 2) * 3


def test_a_loss_scalers_probing_is_no_news(doubles):
    assert_no_news(doubles.call(reading(PROBING, scaled=True)))


def test_a_nan_that_stays_is_news_under_a_loss_scaler_too(doubles):
    run = doubles.call(reading(PROBING + [1.0] + [math.nan] * 10, scaled=True))
    (line,) = run.report["nan"]["reads"]
    assert (line["first"], line["nans"]) == (len(PROBING) + 2, 10)


def origin_of(run, kernel, reached):
    origin = (run.report["nan"] or {}).get("origin")
    assert origin, describe(run)
    name = origin["kernel"].split("(")[0] if origin["kernel"] else origin["kind"]
    assert (name, user_line(origin)) == (kernel, run.expected["origin"]), describe(run)
    assert origin["reached"] == reached
    assert run.stderr.count("a NaN was first seen") == 1
    assert len(run.text.splitlines()) <= 24
    return origin


def masked(x):
    """Makes a NaN and a negative infinity, as attention does, and uses neither."""
    unused, nothing = apply("root", x, 1e30), ft.of([0.0] * 64)
    apply("where", x, nothing, number=-math.inf)
    return apply("add", x, apply("where", unused, nothing))


def training(bad_step, checks=False):
    def program():
        weights = ft.of(NUMBERS)
        for step in range(1, 9):
            loss = masked(apply("multiply", ft.of(NUMBERS), weights))
            if checks:
                ft.check_numbers(loss)
            gradient = gpu.note("origin", apply("root", loss, 1e30 if step == bad_step else 0.0))
            ft.optimizer_step(apply, "add", weights, gradient, out=weights)
            gpu.expect("loss", apply("maximum", loss).item())

    return program


def test_the_watch_finds_a_gradient_of_the_step_before(doubles):
    run = doubles.call(training(5), env=WATCH)
    assert origin_of(run, "root", "optimizer")["step"] == 5
    assert (
        "The NaN that reached the weights or the optimizer's state began as NaN or infinity in "
        "root, in step 5: test_record_nans.py:"
    ) in prose(run.text)
    assert f"at test_record_nans.py:{run.expected['origin']}, in step 5." in run.stderr
    assert "GTRACE_NAN" not in run.text


def autograd_engine():
    """Gives a function that runs another in a backward pass."""
    doubles, folder = Path(os.environ["AUTOGRAD_DOUBLES"]), Path("torch/lib").resolve()
    folder.mkdir(parents=True)
    Path("torch/version.py").write_text("__version__ = '2.11.0'\n")
    engine = ctypes.CDLL(shutil.copy(doubles / "engine.so", folder / "libtorch_cpu.so"))
    binding = ctypes.CDLL(shutil.copy(doubles / "binding.so", folder / "libtorch_python.so"))
    engine.nodes_make.restype = ctypes.c_void_p
    callback = ctypes.CFUNCTYPE(None)
    binding.binding_call(callback(lambda: gpu.new.MemAlloc_v2(256)))

    def backward(work):
        engine.node_select(ctypes.c_void_p(engine.nodes_make(1)))
        engine.engine_run(callback(lambda: (gpu.start(), work())), callback(lambda: None), 1)

    return backward


def test_a_negative_infinity_counts_in_a_gradient_but_not_in_a_saved_mask(doubles, build_dir):
    def program():
        backward, weights, gradients = autograd_engine(), ft.of(NUMBERS), []
        scores = apply("where", weights, ft.of([0.0] + [1.0] * 63), number=-math.inf)

        def differentiate():
            apply("where", scores, ft.of([0.0] * 64), out=weights.clone())
            steep = gpu.note("origin", apply("divide", apply("multiply", weights, -1.0), 0.0))
            gradients.append(apply("multiply", steep, 0.0))

        backward(differentiate)
        ft.optimizer_step(apply, "add", weights, gradients[0], out=weights)
        gpu.synchronize()

    run = doubles.call(program, env={**WATCH, "AUTOGRAD_DOUBLES": build_dir / "tests/stack/.libs"})
    assert origin_of(run, "divide", "optimizer")["forward"]


def test_the_watch_goes_on_where_rewinding_stops(doubles):
    run = doubles.call(training(5, checks=True), env=WATCH)
    assert (run.report["verdict"], run.report["origin"]["limit"]) == ("fault", "optimizer")
    origin_of(run, "root", "optimizer")
    assert run.report["advice"].startswith("Check what root is given at")


def test_its_advice_stands_where_nothing_could_be_run_again(doubles):
    run = doubles.call(training(5, checks=True), env={**WATCH, "FAKE_CUDA_MISHAP": "full"})
    assert "Nothing was run again" in run.text
    assert run.report["advice"].startswith("Check what root is given at")


@pytest.mark.parametrize("settings", [{}, ON_BUSY_GPU], ids=["710", "719"])
def test_the_watch_follows_the_nan_that_failed_an_assert(doubles, settings):
    def program():
        ft.check_numbers(spread(gpu.note("origin", apply("root", ft.of(NUMBERS), 3.0))))
        gpu.synchronize()

    run = doubles.call(program, env={**WATCH, **settings, "GTRACE_POSTMORTEM": "off"})
    origin_of(run, "root", "assert")


def test_a_healthy_job_gets_no_report_and_the_same_results(doubles):
    watched, plain = doubles.call(training(0), env=WATCH), doubles.call(training(0), traced=False)
    assert watched.stdout == plain.stdout
    assert_no_news(watched)


def test_the_watch_follows_a_nan_to_an_asserts_flag(doubles):
    def program():
        odds = spread(gpu.note("origin", apply("root", ft.of(NUMBERS), 2.0)))
        ft.check_flag(apply("copy", apply("below", apply("maximum", odds), math.inf)))
        gpu.synchronize()

    origin_of(doubles.call(program, env={**WATCH, "GTRACE_POSTMORTEM": "off"}), "root", "assert")


def test_a_bad_index_is_not_blamed_on_a_nan_that_had_its_memory(doubles):
    def program():
        apply("root", ft.of(NUMBERS), 2.0)
        first, indices = ft.Tensor((64,)), ft.Tensor((64,), "int64")
        ft.look_up(indices.upload([99] * 64), first.count)
        gpu.synchronize()

    run = doubles.call(program, env=WATCH)
    assert (run.report["verdict"], run.report["nan"]) == ("fault", None)


def test_a_nan_from_the_host_names_its_copy(doubles):
    def program():
        apply("maximum", spread(gpu.note("origin", ft.of([1.0, math.nan])).clone())).item()

    run = doubles.call(program, env=WATCH)
    origin_of(run, "copy", "read")
    assert "came in a copy, the 1st time that it ran here" in prose(run.text)


@pytest.mark.parametrize("kernel", ["root", "triton_poi_fused_0"])
def test_work_in_place_is_watched(doubles, kernel):
    def program():
        x = spread(ft.of(NUMBERS))
        gpu.note("origin", apply("root", x, 9.0, out=x, kernel=kernel))
        apply("maximum", spread(x)).item()

    assert not origin_of(doubles.call(program, env=WATCH), kernel, "read")["doubtful"]


def test_a_nan_that_is_discarded_in_every_step_is_not_taken_for_the_new_one(doubles):
    def program():
        x = ft.of(NUMBERS)
        for step in range(4):
            unused = apply("root", x, 1e30)
            chosen = gpu.note("origin", apply("divide", ft.of([0.0] * 64), float(step != 3)))
            apply("maximum", apply("where", unused, chosen, kernel="blend"))
            if step == 3:
                apply("maximum", apply("add", unused, chosen)).item()

    origin_of(doubles.call(program, env=WATCH), "divide", "read")


def test_a_nan_from_work_that_cannot_be_checked_is_doubtful(doubles):
    def program():
        untyped = apply("root", ft.of(NUMBERS), 3.0, out=ft.Tensor((64,), typed=False))
        apply("maximum", gpu.note("origin", apply("add", untyped, 1.0))).item()

    run = doubles.call(program, env=WATCH)
    assert origin_of(run, "add", "read")["doubtful"]
    assert "may have been given it by work that cannot be checked" in prose(run.text)


@pytest.mark.parametrize("in_graph", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_watch_finds_a_nan_planted_at_random(doubles, seed, in_graph):
    def program():
        place, x, cut = random.Random(seed).randrange(20), ft.of(NUMBERS), ft.of([0.0] * 64)
        nothing, result = ft.of([0.0] * 64), ft.Tensor(())

        def model():
            y = x
            for layer in range(20):
                y = apply("add", y, apply("where", apply("root", y, 1e30), nothing))
                if layer == place:
                    y = gpu.note("origin", apply("root", y, cut))
                y = apply("add", y.clone(), 1.0)
            apply("maximum", y, out=result)

        model()
        if in_graph:
            with ft.captured() as graph:
                model()
            executable = graph.instantiate()
        for step in range(8):
            cut.upload([1e30 if step == 5 else 0.0] * 64)
            gpu.replay(executable, ft.Current.stream) if in_graph else model()
            if step % 2:
                result.item()

    origin = origin_of(doubles.call(program, env=WATCH), "root", "read")
    assert origin["turn"] == 6


def test_the_checks_in_a_graph_are_no_suspects(doubles):
    def program():
        x = ft.of(NUMBERS)
        ft.check_numbers(apply("root", x))
        with ft.captured() as graph:
            ft.check_numbers(gpu.note("origin", apply("root", x, 3.0)))
        gpu.replay(graph.instantiate(), ft.Current.stream)
        gpu.synchronize()

    run = doubles.call(program, env=WATCH)
    assert [each["kernel"].split("(")[0] for each in run.report["suspects"]] == [
        "check_numbers",
        "root",
    ]
    assert user_line(run.report["origin"]["work"][0]) == run.expected["origin"]


def test_the_watch_outlasts_its_ring_of_results(doubles):
    def program():
        x, cut = ft.of([1.0]), ft.of([0.0])
        apply("root", spread(x), cut)
        with ft.captured() as graph:
            result = spread(gpu.note("origin", apply("root", spread(x, 100), cut)), 100)
        executable = graph.instantiate()
        for _ in range(270):
            gpu.replay(executable, ft.Current.stream)
            result.item()
        cut.upload([3e38])
        gpu.replay(executable, ft.Current.stream)
        result.item()

    assert origin_of(doubles.call(program, env=WATCH), "root", "read")["turn"] == 271


def test_a_jobs_report_is_of_the_rank_that_read_a_nan(doubles, tmp_path):
    for rank, loss in enumerate([1.0, math.nan, 1.0]):
        settings = {"RANK": rank, "WORLD_SIZE": 3, "GTRACE_JOB": "job", "GTRACE_OUTPUT": "ranks/"}
        doubles.call(reading([loss]), env=settings)
    text = doubles.gtrace.output("show", tmp_path / "ranks")
    assert text.startswith("NaN, first seen by rank 1")
    assert "was NaN the 1st time" in text and len(text.splitlines()) <= 24, text

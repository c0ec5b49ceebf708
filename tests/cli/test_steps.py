"""What gtrace says of a step, on simulated runs whose right answers are known."""

import functools
import json
import subprocess
from pathlib import Path

import pytest
import step_traces
from profile_traces import MS, SAMPLED, SECOND, TIMING, Trace
from step_traces import COLLECTIVE, PAGEABLE_BUFFER, PINNED_BUFFER, Machine, at, heavy, loader
from verdicts import prose

TRACES = Path(__file__).resolve().parents[1] / "traces"
PLANTED = {
    "host": step_traces.loader,
    "sync": step_traces.sync,
    "small-kernels": step_traces.small,
    "pageable-copy": step_traces.pageable,
    "allocation": step_traces.allocation,
}
both_tiers = pytest.mark.parametrize("tier", [SAMPLED, TIMING], ids=["sampled", "timing"])


@pytest.fixture
def save(build, tmp_path):
    return lambda machine, name="trace.zst": machine.save(build, tmp_path / name)


@pytest.fixture
def step_of(gtrace, save):
    return lambda machine: gtrace.report(save(machine))["step"]


def ran(step, count=100, tier=SAMPLED, **process):
    machine = Machine(tier, **process)
    machine.mean_ns = machine.repeat(count, step)
    return machine


def causes(step):
    return [(cause["cause"], cause["lines"][0]["line"]) for cause in step["causes"]]


@both_tiers
@pytest.mark.parametrize("cause", PLANTED)
def test_a_planted_cause_comes_first_and_its_price_is_what_mending_saves(step_of, cause, tier):
    planted = ran(PLANTED[cause], tier=tier)
    mended = ran(functools.partial(PLANTED[cause], mended=True))
    step = step_of(planted)
    assert step["mean_ns"] == pytest.approx(planted.mean_ns, rel=0.01)
    assert causes(step)[0] == (cause, 10)
    assert step["causes"][0]["ns"] == pytest.approx(planted.mean_ns - mended.mean_ns, rel=0.15)
    assert step["estimated"] == (tier == SAMPLED) and step["causes"][0]["advice"]


@pytest.mark.parametrize("cause", PLANTED)
def test_the_tiers_agree_on_the_idle_share(step_of, cause):
    sampled, timed = (step_of(ran(PLANTED[cause], tier=tier)) for tier in (SAMPLED, TIMING))
    assert sampled["idle_share"] == pytest.approx(timed["idle_share"], abs=0.03)


@both_tiers
@pytest.mark.parametrize("waits", [False, True], ids=["far ahead", "waits each step"])
def test_a_gpu_bound_run_has_the_gpus_pace_and_no_cause(step_of, tier, waits):
    step = step_of(ran(lambda machine: (heavy(machine), waits and machine.item(30)), tier=tier))
    assert step["mean_ns"] == pytest.approx(8 * MS, rel=0.02)
    assert step["gpu_bound"] and not step["causes"] and "GPU-bound" in step["text"]


@both_tiers
def test_the_gaps_in_a_full_queue_are_not_idle_time(step_of, tier):
    def step(machine):
        heavy(machine, ms=4)
        for _ in range(200):
            machine.launch(30, 1.2, "add")

    assert step_of(ran(step, tier=tier))["idle_share"] < 0.01


def test_a_wait_is_not_blamed_for_a_loader_that_would_be_as_late_without_it(step_of):
    def step(machine):
        machine.host(4000)
        machine.copy(10, 1 << 20, PINNED_BUFFER)
        heavy(machine)
        machine.item(30)

    assert causes(step_of(ran(step))) == [("host", 10)]


@pytest.mark.parametrize(("host_ms", "first"), [(4, ("sync", 30)), (20, ("host", 20))])
def test_host_work_is_the_waits_fault_only_if_the_gpu_could_have_hidden_it(step_of, host_ms, first):
    def step(machine):
        heavy(machine)
        machine.item(30)
        machine.host(host_ms * 1000)

    found = step_of(ran(step))
    assert causes(found) == [first]
    assert found["causes"][0]["ns"] == pytest.approx(host_ms * MS, rel=0.1)
    assert ("between train.py:30 and train.py:20" in found["causes"][0]["advice"]) == (host_ms > 8)
    assert "loader" not in found["causes"][0]["advice"]


def test_a_small_pageable_copy_is_a_synchronisation(step_of):
    def step(machine):
        heavy(machine)
        machine.copy(30, 512, upload=False)
        machine.host(3000)

    assert causes(step_of(ran(step))) == [("sync", 30)]


@pytest.mark.parametrize(("tier", "advice"), [(SAMPLED, "more work in each"), (TIMING, "Timing")])
def test_a_program_that_replays_graphs_is_not_told_to_use_them(step_of, tier, advice):
    (cause,) = step_of(ran(lambda machine: machine.replay(10, 400, 950), 500, tier))["causes"]
    assert cause["text"] == "the host cannot launch graphs fast enough at train.py:10"
    assert advice in cause["advice"]


@pytest.mark.parametrize(
    ("package", "advice"), [("torch", "more work in each graph"), ("jax", "one jax.jit")]
)
def test_a_line_that_replays_a_graph_among_kernels_gets_advice_that_fits(step_of, package, advice):
    stack = [(f"/venv/site-packages/{package}/run.py", 5, "run"), *at(10)]

    def step(machine):
        machine.replay(10, 20, 30)
        for number in range(5):
            machine.launch(10, 3, f"kernel{number}", stack=stack)

    (cause,) = step_of(ran(step, 2000))["causes"]
    assert advice in cause["advice"]


@pytest.mark.parametrize("compiled_launches", [0, 20, 180])
def test_compiled_code_is_not_told_to_be_compiled(step_of, compiled_launches):
    compiled = [("/venv/site-packages/torch/_inductor/output_code.py", 656, "__call__"), *at(10)]

    def step(machine):
        machine.launch(11, 100, "first")
        for number in range(200):
            machine.launch(10, 3, stack=compiled if number < compiled_launches else at(10))

    (cause,) = step_of(ran(step))["causes"]
    assert cause["lines"][0]["location"] == "train.py:10"
    assert ("reduce-overhead" in cause["advice"]) == (compiled_launches > 100)


@both_tiers
def test_a_rare_wait_is_not_put_before_slow_graph_launches(step_of, tier):
    machine = Machine(tier)
    for _ in range(3):
        machine.repeat(200, lambda machine: machine.replay(10, 400, 950))
        machine.synchronize(30)
    assert causes(step_of(machine)) == [("small-kernels", 10)]


@both_tiers
def test_a_wait_is_charged_the_slow_graph_launch_that_it_exposes(step_of, tier):
    def step(machine, waits=True):
        machine.replay(10, 4000, 950)
        if waits:
            machine.item(30)

    planted, mended = ran(step, 300, tier), ran(functools.partial(step, waits=False), 300)
    found = step_of(planted)
    assert causes(found) == [("sync", 30)]
    assert found["causes"][0]["ns"] == pytest.approx(planted.mean_ns - mended.mean_ns, rel=0.15)


def test_a_compiled_backward_pass_is_not_put_at_the_frameworks_lines(gtrace, save):
    torch = "/venv/lib/python3.12/site-packages/torch/"
    compiled = [
        (torch + "_inductor/run.py", 291, "run"),
        (torch + "autograd/function.py", 317, "apply"),
    ]

    def step(machine):
        machine.launch(10, 100, "forward")
        machine.launch(11, 1.2, "fill")
        for _ in range(200):
            machine.launch(None, 3, "triton_backward", stack=compiled, forward=at(10), tid=4122)
        machine.launch(12, 100, "optimizer")

    machine = ran(step, tier=TIMING)
    machine.trace.allocate(machine.now, 5 << 40, 2 << 30, stack=compiled, forward=at(10))
    path = save(machine)
    assert causes(gtrace.report(path)["step"]) == [("small-kernels", 11)]
    rows = json.loads(gtrace.output("top", "--json", "--by", "line", path))["rows"]
    assert {row["line"]: row["count"] for row in rows} == {10: 20100, 11: 100, 12: 100}
    memory = gtrace.output("mem", path)
    assert "train.py:10" in memory and "run.py" not in memory


def test_another_threads_waits_hold_nothing_up(step_of):
    def step(machine):
        heavy(machine)
        machine.trace.event("sync-event", machine.now, [8000, 1], stack=at(99), tid=77)
        machine.host(12_000)

    assert causes(step_of(ran(step))) == [("host", 20)]


def layered(machine):
    machine.launch(11, 50, "embed")
    for _ in range(12):
        for index in range(5):
            machine.launch(12, 50, f"layer{index}")
    for index in range(5):
        machine.launch(13, 50, f"head{index}")


def test_a_layer_is_not_a_step_and_nor_is_the_time_between_two_logs(step_of):
    machine = Machine()
    for index in range(200):
        layered(machine)
        if index % 10 == 9:
            machine.launch(40, 5, "accuracy")
            machine.item(40)
    step = step_of(machine)
    assert (round(step["launches"]), step["begins_at"]) == (66, "train.py:11")


def test_a_run_of_too_few_steps_does_not_offer_a_layer_instead(step_of):
    def step(machine):
        for line in (12, 14):
            for _ in range(12):
                heavy(machine, line, ms=1)
            machine.launch(line + 1, 100, "head")

    assert step_of(ran(step, 4))["count"] == 0
    assert step_of(ran(step, 8))["launches"] == 194


def test_a_copy_with_no_line_counts_at_the_launch_after_it(step_of):
    def step(machine):
        machine.host(20_000)
        values = [step_traces.GPU_BUFFER, 4096, PINNED_BUFFER]
        machine.trace.event("copy", machine.now, values, call="cuMemcpyHtoD", stack=[], tid=9)
        heavy(machine)

    found = step_of(ran(step))
    assert causes(found) == [("host", 20)] and "data comes late" in found["causes"][0]["advice"]


def test_uploads_with_no_line_during_set_up_are_not_steps(step_of):
    def upload(machine):
        values = [step_traces.GPU_BUFFER, 4096, PINNED_BUFFER]
        machine.trace.event("copy", machine.now, values, call="cuMemcpyHtoD", stack=[], tid=9)

    def set_up(machine):
        upload(machine)
        heavy(machine, line=5, ms=0.1)

    def step(machine):
        machine.host(20_000)
        upload(machine)
        heavy(machine)

    machine = ran(set_up, 20)
    mean_ns = machine.repeat(50, step)
    assert step_of(machine)["mean_ns"] == pytest.approx(mean_ns, rel=0.02)


def test_warm_up_compilation_and_an_evaluation_are_left_out(step_of):
    machine = Machine()
    for index in range(60):
        loader(machine)
        if index in (0, 1, 30):
            machine.host(5_000_000)
            machine.launch(21, 10, f"compiled{index}")
        for _ in range(200 if index in (20, 40, 50) else 0):
            machine.launch(50, 1000, "evaluate")
            machine.item(51)
    step = step_of(machine)
    assert step["mean_ns"] == pytest.approx(30 * MS, rel=0.05)
    assert (step["count"], step["left_out"], step["pause_ns"]) == (53, 4, 0)


def test_an_autotuners_loop_is_no_step(step_of):
    machine = Machine()
    for _ in range(5000):
        machine.launch(0, 400, "candidate", stack=at(7, "/venv/site-packages/triton/testing.py"))
    machine.synchronize(5)
    machine.repeat(20, heavy)
    assert step_of(machine)["launches"] == 8


@pytest.mark.parametrize("every", [8, 1000], ids=["a loader's stalls", "one pause"])
def test_only_a_slow_step_that_does_not_recur_is_left_out(step_of, every):
    machine = Machine()
    for index in range(81):
        machine.host(200_000 if index % every == 4 else 0)
        loader(machine, mended=True)
        machine.item(30)
    step = step_of(machine)
    assert step["mean_ns"] == pytest.approx(33 * MS if every == 8 else 8 * MS, rel=0.05)
    assert ("less a pause of" in step["text"]) == (step["pause_ns"] > 0) == (every == 1000)


def test_a_run_that_repeats_nothing_is_said_to_have_no_step(gtrace, save):
    machine = Machine()
    for index in range(50):
        machine.launch(index, 3000, f"kernel{index}")
    for _ in range(50):
        machine.allocate(60, 3000)
    assert "\nThere is no steady step" in gtrace.output("show", save(machine))
    step = gtrace.report()["step"]
    assert (step["count"], step["mean_ns"], step["causes"]) == (0, None, [])


@pytest.mark.parametrize("reason", ["too short", "no markers"])
def test_without_enough_samples_there_is_a_time_but_no_share(step_of, reason):
    machine = ran(loader, 100, markers=2) if reason == "no markers" else ran(heavy, 8)
    machine.profiled = lambda _: reason != "no markers"
    step = step_of(machine)
    assert step["mean_ns"] == pytest.approx(machine.mean_ns, rel=0.05)
    assert (step["idle_share"], step["gpu_bound"], step["causes"]) == (None, None, [])


@both_tiers
def test_time_outside_the_profiled_parts_is_not_idle(step_of, tier):
    def step(machine):
        heavy(machine)
        machine.item(30)

    machine = ran(step, 400, tier, environment=["GTRACE_PROFILE_FROM=api"])
    machine.profiled = lambda time_ns: time_ns // (SECOND // 2) % 2 == 1
    found = step_of(machine)
    assert found["gpu_bound"] and found["count"] == 398


def long_trace(build, path, events):
    """A step is 1,094 events, and a segment a little over a million."""
    subprocess.run(
        [build.program("tests/tools/make_training_trace"), path, str(events)], check=True
    )
    return path


def test_no_step_is_lost_between_stretches_or_segments(build, gtrace, tmp_path):
    path = long_trace(build, tmp_path / "trace.zst", 2000 * 1094)
    step = json.loads(gtrace.output("top", "--json", path))["step"]
    assert (step["count"], step["left_out"], step["launches"]) == (1998, 0, 1080)


def test_show_has_a_step_although_the_last_segment_has_only_begun(build, gtrace, tmp_path):
    path = long_trace(build, tmp_path / "trace.zst", 2_100_000)
    assert 900 < gtrace.report(path)["step"]["count"] < 1100


def test_the_report_starts_with_the_answer_and_marks_an_estimate(gtrace, save):
    lines = gtrace.output("show", save(ran(loader))).splitlines()
    assert lines[0].startswith("Clean") and lines[2].startswith("A step takes 30")
    assert "idle for an estimated 7" in lines[2]
    assert lines[3].split()[0] in ("~73%", "~74%") and lines[3].endswith("before train.py:10")
    assert "The data comes late" in lines[4] and not lines[5]
    timed = gtrace.output("show", save(ran(loader, tier=TIMING)))
    assert "idle for 73% of it" in timed and "~" not in timed


def test_top_has_the_step_of_its_window(gtrace, save):
    machine = ran(loader)
    machine.repeat(100, functools.partial(loader, mended=True))
    path = save(machine)
    assert "the host is elsewhere before train.py:10" in gtrace.output("top", "--to", "3", path)
    assert json.loads(gtrace.output("top", "--json", "--from", "3.015", path))["step"]["gpu_bound"]


def test_a_trace_of_an_earlier_release_lacks_what_a_step_needs(gtrace):
    assert gtrace.report("--only", TRACES / "v1-training.zst")["step"] is None


@both_tiers
def test_copies_have_their_direction_size_memory_and_bandwidth(gtrace, save, tier):
    def step(machine):
        machine.copy(10, 64 << 20)
        machine.copy(11, 64 << 20, PINNED_BUFFER + 4096, call="cuMemcpyAsync")
        machine.copy(12, 16 << 20, PAGEABLE_BUFFER, upload=False, call="cuMemcpyAsync")
        heavy(machine)

    path = save(ran(step, tier=tier))
    rows = json.loads(gtrace.output("top", "--json", path))["copies"]
    assert rows == gtrace.report(path)["copies"]
    assert [(row["line"], row["direction"], row["pageable"], row["bytes"]) for row in rows] == [
        (10, "to-device", True, 6400 << 20),
        (12, "to-host", True, 1600 << 20),
        (11, "to-device", False, 6400 << 20),
    ]
    assert [row["bytes_per_second"] / 1e9 for row in rows] == pytest.approx([8, 8, 50], rel=0.08)
    assert "64 MiB to the GPU from pinned memory at train.py:11" in gtrace.output("top", path)


def test_memory_is_pinned_only_until_it_is_freed(gtrace, save):
    machine = Machine()
    machine.copy(10, 4096, PINNED_BUFFER)
    machine.trace.allocate(machine.now, PINNED_BUFFER, 1 << 30, "free", memory=2)
    machine.copy(11, 4096, PINNED_BUFFER)
    rows = gtrace.report(save(machine))["copies"]
    assert {row["line"]: row["pageable"] for row in rows} == {10: False, 11: True}


def test_a_faults_freeze_is_no_kernels_time(build, gtrace, tmp_path):
    trace = Trace(SAMPLED)
    trace.launch("gather", MS)
    trace.sample("gather", 2 * MS, 3 * MS)
    trace.fault({7: ["gather"]})
    trace.incident["streams"][0]["stalled_since_ns"] = 6 * MS + 100
    trace.sample("gather", 6 * MS, 400 * MS)
    top = json.loads(gtrace.output("top", "--json", trace.save(build, tmp_path / "trace.zst")))
    assert (top["total_ns"], gtrace.report()["profile"]["top"][0]["seconds"]) == (3 * MS, 0.003)


def save_job(save, own_ms, step_ms=20):
    """Each rank waits in a collective for the rest of the step."""
    for rank, ms in enumerate(own_ms):

        def step(machine, ms=ms):
            machine.host((ms - 4) * 1000)
            heavy(machine, ms=4)
            machine.launch(25, (step_ms - ms) * 1000, COLLECTIVE)
            machine.item(30)

        process = {"ranked": True, "rank": rank, "world_size": len(own_ms), "job": "j"}
        save(ran(step, 40, pid=100 + rank, **process), f"trace.rank{rank}.zst")


def test_the_rank_that_the_others_wait_for_is_the_straggler(gtrace, save, tmp_path):
    save_job(save, [5, 6, 19, 5])
    report = gtrace.report(tmp_path)
    assert report["job"]["straggler_rank"] == report["process"]["rank"] == 2
    text = prose(gtrace.output("show", tmp_path))
    assert "The straggler is rank 2 on node7" in text and "the host is elsewhere" in text

    waiting = gtrace.report(tmp_path / "trace.rank0.zst")
    assert waiting["job"]["straggler_rank"] == 2 and causes(waiting["step"])[0] == (
        "collective",
        25,
    )
    assert waiting["step"]["collective_share"] == pytest.approx(0.75, abs=0.03)


def test_ranks_that_wait_alike_have_no_straggler(gtrace, save, tmp_path):
    save_job(save, [10, 11, 10, 10])
    assert gtrace.report(tmp_path)["job"]["straggler_rank"] is None
    assert "No rank is much slower" in gtrace.output("show", tmp_path)

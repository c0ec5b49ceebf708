"""Where the time of a run went, for programs on the doubles."""

import json
import random

import fakecuda as gpu
import pytest

# In the files and functions by which gtrace knows them.
TOOLS = {
    "triton": ("triton/compiler/compiler.py", "compile"),
    "torch": ("torch/_dynamo/convert_frame.py", "_compile"),
    "xla": ("jax/_src/compiler.py", "backend_compile"),
    "tuner": ("triton/runtime/autotuner.py", "_bench"),
    "launcher": ("triton/runtime/jit.py", "run"),
    "loader": ("torch/utils/data/dataloader.py", "__next__"),
}


def inside(tool):
    """A function that calls its first argument from a frame of that tool."""
    file, name = TOOLS[tool]
    scope = {}
    source = f"def {name}(body, *arguments, **options): body(*arguments, **options)"
    exec(compile(source, f"/env/site-packages/{file}", "exec"), scope)
    return scope[name]


def parts_of(run):
    wall = run.report["wall_clock"]
    assert sum(part["ns"] for part in wall["parts"]) == wall["total_ns"]
    assert wall["total_ns"] == pytest.approx(run.report["trace"]["seconds"] * 1e9, rel=0.01)
    return {part["part"]: part for part in wall["parts"]}


def at(run, name):
    return f"test_wall_clock.py:{run.expected[name]}"


@pytest.mark.parametrize("tool", ["triton", "torch", "xla"])
def test_a_line_that_compiles_again_and_again(doubles, tool):
    def program():
        compiles, launches = inside(tool), inside("launcher")
        for length in range(8):
            gpu.note("line", compiles(gpu.pass_time, 0.15))
            launches(
                gpu.launch,
                "scale_rows",
                function=gpu.new.LibraryGetKernel(gpu.state.library, b"scale_rows"),
            )
            gpu.launch(f"length{length}")
            gpu.synchronize()

    run = doubles.call(program)
    name, part = next(iter(parts_of(run).items()))
    line = part["lines"][0]
    assert (name, line["location"], line["count"]) == ("compiling", at(run, "line"), 8)
    assert line["kernel"] == ("scale_rows" if tool == "triton" else None)
    assert {"triton": "constexpr", "torch": "TORCH_LOGS", "xla": "jax.jit"}[tool] in part["advice"]
    assert "8 times" in run.text and "no steady step" not in run.text


def test_steps_that_are_little_of_a_run_of_tuning_say_so(doubles):
    def program():
        tunes = inside("tuner")
        for _ in range(6):
            for _ in range(20):
                gpu.note("line", tunes(lambda: (gpu.launch("trial", us=9000), gpu.synchronize())))
            gpu.launch("chosen")
        gpu.pass_time(0.03)
        for _ in range(60):
            gpu.launch("forward", us=1000)
            gpu.synchronize()

    run = doubles.call(program)
    name, part = next(iter(parts_of(run).items()))
    assert name == "autotuning" and part["ns"] >= 6 * 20 * 9e6 * 0.95
    assert (part["lines"][0]["location"], part["lines"][0]["count"]) == (at(run, "line"), 6)
    assert run.text.index("autotuning") < run.text.index("A step takes")
    assert "% of the run" in run.text


def serve(slow_seconds):
    def program():
        random.seed(0)
        for request in range(60):
            if request % 10 == 3:
                gpu.note("often", gpu.pass_time(slow_seconds))
            if request == 30:
                gpu.note("once", gpu.pass_time(0.3))
            for _ in range(random.randint(2, 40)):
                gpu.launch(f"cell{random.randrange(200)}")
            gpu.synchronize()

    return program


def test_a_server_gets_its_idle_share_and_its_stalls(doubles):
    run = doubles.call(serve(0.08))
    lines = {line["location"]: line for line in parts_of(run)["pauses"]["lines"]}
    often, once = lines[at(run, "often")], lines[at(run, "once")]
    assert (often["count"], once["count"]) == (6, 1)
    assert often["longest_ns"] >= 0.075e9 and once["longest_ns"] >= 0.29e9
    assert run.report["wall_clock"]["idle_share"] > 0.8
    assert at(run, "often") in run.text and at(run, "once") in run.text and "idle for" in run.text


def test_diff_compares_the_stalls(doubles, gtrace):
    doubles.call(serve(0.02), env={"GTRACE_OUTPUT": "before.zst"})
    run = doubles.call(serve(0.2), env={"GTRACE_OUTPUT": "after.zst"})
    change = json.loads(gtrace.output("diff", "--json", "before.zst", "after.zst"))[
        "outside_steps"
    ][0]
    assert (change["cause"], change["location"]) == ("pauses", at(run, "often"))
    assert change["significant"] and change["after_ns"] > change["before_ns"] + 0.9e9
    text = gtrace.output("diff", "before.zst", "after.zst")
    assert "Time outside steps" in text and "idle share went" in " ".join(text.split())


@pytest.mark.parametrize("in_loader", [False, True])
def test_a_host_that_is_elsewhere_gets_its_line(doubles, in_loader):
    def program():
        loads = inside("loader") if in_loader else lambda body: body()
        for _ in range(40):
            loads(lambda: gpu.note("line", gpu.pass_time(0.025)))
            gpu.launch("forward", us=2000)
            gpu.synchronize()

    run = doubles.call(program)
    cause = run.report["step"]["causes"][0]
    assert (cause["cause"], cause["stood_at"]) == ("host", at(run, "line"))
    assert ("The data comes late" in cause["advice"]) == in_loader
    assert next(iter(parts_of(run))) == "steps"


@pytest.mark.parametrize("gpu_is", ["shared", "visited", "healthy"])
def test_a_gpu_that_another_process_uses_is_not_called_busy(doubles, gpu_is):
    def program():
        for _ in range(25):
            gpu.launch("forward", us=50000)
            gpu.synchronize()

    run = doubles.call(program, env={"FAKE_NVML": gpu_is})
    step, is_shared = run.report["step"], gpu_is == "shared"
    assert (step["shared"], step["gpu_bound"]) == (is_shared, None if is_shared else True)
    assert ("GPU-bound" in run.text, "another process" in run.text) == (not is_shared, is_shared)


def test_shared_steps_are_not_called_busy_when_they_are_a_small_part_of_the_run(doubles):
    def program():
        for _ in range(25):
            gpu.launch("forward", us=20000)
            gpu.synchronize()
        gpu.pass_time(3)

    step = doubles.call(program, env={"FAKE_NVML": "left"}).report["step"]
    assert (step["count"] > 20, step["shared"], step["gpu_bound"]) == (True, True, None)

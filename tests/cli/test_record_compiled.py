"""The operators and source lines of kernels that Inductor and XLA compiled."""

import json

import fakecuda as gpu
import fakexla
import pytest
from pythons import SUPPORTED, in_each
from verdicts import exactly

GENERATED = """\
def call(first, second, extern_kernels):
    # Topologically Sorted Source Nodes: [embedding, add], Original ATen: [aten.embedding, aten.add]
    # [Provenance debug handles] first:1
    stream0 = None
    first.run(stream=stream0)
    # Topologically Sorted Source Nodes: [x], Original ATen: [aten.add, aten.t, aten.addmm]
    # [Provenance debug handles] extern_kernels.addmm:2
    extern_kernels.addmm()
    first.run(stream=stream0)
    # Topologically Sorted Source Nodes: [getitem, relu], Original ATen: [aten.index, aten.relu]
    # [Provenance debug handles] second:11
    second.run(stream=stream0)
"""
GRAPH = """\
class CompiledFxGraph:
    def __init__(self, call, tracebacks):
        for number in range(40):
            setattr(self, f"attribute{number}", number)
        self.current_callable = call
        self.inductor_provenance_stack_traces_str = tracebacks

    def __call__(self, inputs):
        return self.current_callable(*inputs)
"""
KERNELS = """\
import fakecuda as gpu

class Kernel:
    def __init__(self, name, **options):
        self.name, self.options = name, options

    def run(self, stream=None):
        gpu.launch(self.name, **self.options)

    addmm = run
"""
PROGRAM = """\
import pickle, runpy, sys
import fakecuda as gpu
from torch._inductor.output_code import CompiledFxGraph
from torch.kernels import Kernel

def program():
    graph = CompiledFxGraph(None, open("tracebacks.json").read() or None)
    graph = pickle.loads(pickle.dumps(graph)) if "cached" in sys.argv else graph
    graph.current_callable = runpy.run_path(sys.argv[1])["call"]
    last = Kernel("triton_poi_fused_index", error=gpu.ASSERT if "fails" in sys.argv else 0)
    graph([Kernel("triton_poi_fused_add"), last, Kernel("gemm", us=900)])
    gpu.synchronize()

gpu.run(program)
"""
MODEL = 'mod"\u00e8\U0001f600l.py'


@pytest.fixture
def run_inductor(doubles, tmp_path):
    def traceback(*lines):
        frames = (f'  File "{tmp_path / MODEL}", line {n}, in forward\n    x = y\n' for n in lines)
        return "".join(frames)

    def run(*options, provenance=True, env=None, **more):
        tracebacks = {
            "first:1": [traceback(2)],
            "second:1": [traceback(1)],
            "extern_kernels.addmm:2": [traceback(3)],
            "second:11": [traceback(1, 5), traceback(1, 4), traceback(1, 4)],
        }
        generated = f"cache/c{'a' * 51}.py"
        lines = GENERATED.splitlines(True)
        files = {
            generated: "".join(line for line in lines if provenance or "Provenance" not in line),
            "torch/_inductor/output_code.py": GRAPH,
            "torch/kernels.py": KERNELS,
            "tracebacks.json": json.dumps(tracebacks) if provenance else "",
            "train.py": PROGRAM,
            MODEL: "".join(f"line_{number}()\n" for number in range(1, 6)),
        }
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        client = tmp_path / "torch" / "site-packages"
        client.symlink_to(doubles.environment()["PYTHONPATH"])
        settings = {"PYTHONPATH": client, "PYTHONUTF8": 1, **(env or {})}
        return doubles.python(tmp_path / "train.py", generated, *options, env=settings, **more)

    return run


def sources(suspect):
    return [source["location"] for source in suspect["compiled_from"]]


def rows(run, grouping):
    found = json.loads(run.gtrace.output("top", "--by", grouping, "--json"))["rows"]
    return {row["location"] if grouping == "source" else row["name"]: row["count"] for row in found}


@in_each(SUPPORTED)
@pytest.mark.parametrize("origin", ["compiled", "cached"])
def test_an_inductor_kernel_has_its_operators_and_lines(run_inductor, python, origin):
    run = run_inductor("fails", origin, interpreter=python["executable"])
    suspect = run.report["suspects"][0]
    assert suspect["compiled_operators"] == "index, relu"
    assert sources(suspect) == [f"{MODEL}:5", f"{MODEL}:4"]
    assert "index, relu (triton_poi_fused_index)" in run.text and "line_4()" in run.text
    assert run.report["advice"].endswith(f"at {MODEL}:4, 5.")
    assert "INDUCTOR_PROVENANCE" not in run.text
    run.gtrace.output("show", "--html", "page.html")
    assert "compiled from" in run.trace.with_name("page.html").read_text()


def test_without_provenance_the_report_says_how_to_get_the_lines(run_inductor):
    run = run_inductor("fails", provenance=False)
    suspect = run.report["suspects"][0]
    assert (suspect["compiled_operators"], sources(suspect)) == ("index, relu", [])
    assert "INDUCTOR_PROVENANCE=1" in run.text


def test_top_groups_by_compiled_lines_and_a_call_with_no_comment_borrows_none(run_inductor):
    run = run_inductor(env={"GTRACE_PROFILE": "timing"})
    by_source = rows(run, "source")
    assert next(iter(by_source)) == f"{MODEL}:3"
    assert by_source == {f"{MODEL}:3": 1, f"{MODEL}:2": 1, f"{MODEL}:4, 5": 1, "kernels.py:8": 1}
    assert rows(run, "operator") == {"embedding, add": 1, "index, relu": 1, "[no operator]": 2}


def test_an_xla_kernel_has_the_lines_inside_the_jitted_function(doubles):
    def program():
        with fakexla.module("jit_step", "/a/train.py:17:8[&lt;module&gt;]"):
            with fakexla.thunk("jit(step)/sin", "- /a/train.py:9:8[step]"):
                gpu.launch("fusion")
            with fakexla.thunk(
                "jit(step)",
                "- /a/train.py:8:12[step]",
                "-- /a:1/my model.py:3:8[Block.&lt;locals&gt;.inner] layer/tanh",
                "-- /a:1/my model.py:3:17[Block.&lt;locals&gt;.inner] dot_general[axes=(1, 0)]",
                "-- /a:1/my model.py:4:1[Block.__call__]",
                "--- /lib/site-packages/flax/linear.py:287:1[Dense.__call__] add",
            ):
                gpu.launch("fusion", error=gpu.ILLEGAL_ADDRESS)
        gpu.synchronize()

    run = exactly(doubles.call(program))
    suspect = run.report["suspects"][0]
    assert suspect["compiled_operators"] == "tanh, dot_general, add"
    assert sources(suspect) == ["my model.py:3", "my model.py:4"]
    frames = [(frame["function"], frame["line"]) for frame in suspect["compiled_from"][0]["python"]]
    assert frames == [("inner", 3), ("step", 8)]


def test_xlas_lines_reach_the_nodes_of_a_command_buffer(doubles):
    def program():
        graph, library_call = gpu.Graph(), gpu.Graph()
        with fakexla.module("jit__lambda"):
            with fakexla.thunk("jit(f)/op3", "- /a/m.py:3:8[&lt;lambda&gt;]"):
                first = graph.add_kernel("fusion", us=50)
            with fakexla.thunk("jit(f)/op4", "- /a/m.py:4:8[&lt;lambda&gt;]"):
                library_call.add_kernel("gemm", us=900)
                graph.add_child(library_call, [first])
            gpu.replay(graph.instantiate())
        gpu.synchronize()

    run = doubles.call(program, env={"GTRACE_PROFILE": "timing"})
    assert list(rows(run, "source"))[:2] == ["m.py:4", "m.py:3"]
    assert list(rows(run, "operator"))[:2] == ["op4", "op3"]


def test_an_eager_operation_is_not_given_the_line_that_first_compiled_it(doubles):
    def program():
        with fakexla.module("jit_sin"), fakexla.thunk("jit(sin)/sin", "- /a/first.py:5:1[load]"):
            gpu.launch("fusion", error=gpu.ILLEGAL_ADDRESS)
        gpu.synchronize()

    suspect = exactly(doubles.call(program)).report["suspects"][0]
    assert (suspect["compiled_operators"], sources(suspect)) == ("sin", [])


def test_hlo_text_is_not_kept(doubles):
    def program():
        with fakexla.module("jit_step"):
            for number in range(1200):
                with fakexla.thunk("", hlo=f"add.{number} = f32[] add({'x' * 60000})"):
                    pass
            with fakexla.thunk("jit(step)/sin", "- /a/m.py:9:8[step]"):
                gpu.launch("fusion", error=gpu.ILLEGAL_ADDRESS)
        gpu.synchronize()

    assert sources(doubles.call(program).report["suspects"][0]) == ["m.py:9"]


def test_an_unknown_xla_gets_a_note_and_no_lines(doubles):
    def program():
        newer = fakexla.domain(0x200)
        with fakexla.module("jit_step", nvtx=newer):
            with fakexla.thunk("jit(step)/sin", "- /a/m.py:9:8[step]", nvtx=newer):
                gpu.launch("fusion", error=gpu.ILLEGAL_ADDRESS)
        gpu.synchronize()

    run = exactly(doubles.call(program))
    assert sources(run.report["suspects"][0]) == []
    assert "XLA's operations have no source lines" in run.text


def test_a_handover_leaves_xla_its_own_annotations(doubles):
    def program():
        gpu.expect("attached", fakexla.domain().has_tool)

    assert doubles.call(program, env={"GTRACE_HANDOVER": 1}).expected["attached"] == "False"

"""Graphs behave as they would untraced, with markers and without."""

import ctypes

import fakecuda as gpu
import pytest
from fakecuda import cu, new
from verdicts import assert_clean, assert_sound, events

UPDATE_FAILURE = 910
PRIORITY = 8
DEVICE_LAUNCH = 4


@pytest.fixture(autouse=True)
def marked(doubles):
    doubles.settings["GTRACE_GRAPH_STRIDE"] = 1


def chain(length, **options):
    graph, last = gpu.Graph(), ()
    for _ in range(length):
        last = [graph.add_kernel("node", after=last, **options)]
    return graph


def test_by_default_the_driver_gets_the_applications_graph_alone(doubles):
    def program():
        assert gpu.shape_of(chain(5).instantiate()) == (5, 4, 0)

    assert_clean(doubles.call(program, env={"GTRACE_GRAPH_STRIDE": None}))


def test_a_marked_chain_stays_a_chain(doubles):
    def program():
        assert gpu.shape_of(chain(5).instantiate()) == (11, 10, 0)

    assert_clean(doubles.call(program))


def test_the_application_sees_its_graph_as_it_made_it(doubles):
    def program():
        total, graph = gpu.pinned_int(), gpu.Graph()
        roots = [graph.add_kernel("root", data=ctypes.addressof(total)) for _ in range(3)]
        join = graph.add_kernel("join", roots[::-1])
        graph.add_kernel("last", [graph.add_kernel("link", [join])], data=ctypes.addressof(total))
        before = graph.nodes(), graph.edges(), graph.roots()

        executable = graph.instantiate()
        assert gpu.shape_of(executable)[0] == 13
        assert (graph.nodes(), graph.edges(), graph.roots()) == before
        graph.update(executable)
        assert (graph.nodes(), graph.edges(), graph.roots()) == before
        for _ in range(3):
            gpu.replay(executable)
        gpu.synchronize()
        assert total.value == 12

    assert_clean(doubles.call(program))


def test_several_last_nodes_get_no_markers(doubles):
    def program():
        graph = gpu.Graph()
        root = graph.add_kernel("root")
        for _ in range(3):
            graph.add_kernel("last", [root])
        assert gpu.shape_of(graph.instantiate())[0] == 4 + 2

    assert_clean(doubles.call(program))


@pytest.mark.parametrize("kind", ["no kernel", "parent", "child", "device launch", "full GPU"])
def test_a_graph_that_markers_could_harm_is_left_alone(doubles, kind):
    def program():
        graph, stream, buffer = chain(2), gpu.stream(), new.MemAlloc_v2(64)
        if kind == "no kernel":
            with gpu.capture(stream) as graph:
                cu.MemsetD8Async(buffer, 0, 64, stream)
        elif kind in ("parent", "child"):
            child, graph, inner = graph, chain(1), gpu.words(0)
            cu.GraphChildGraphNodeGetGraph(graph.add_child(child), inner)
            graph = graph if kind == "parent" else gpu.Graph(inner[0])
        elif kind == "full GPU":
            new.MemAlloc_v2(4000 << 20)
        executable = graph.instantiate(DEVICE_LAUNCH if kind == "device launch" else 0)
        assert gpu.shape_of(executable)[0] == len(graph.nodes())

    assert_clean(doubles.call(program))


@pytest.mark.parametrize("stride", [0, 1])
def test_child_graphs_can_be_updated_again_and_again(doubles, stride):
    def program():
        parent, children = gpu.Graph(), [chain(2) for _ in range(3)]
        node = parent.add_child(children[0])
        executable = parent.instantiate()
        for child in children * 2:
            cu.GraphExecChildGraphNodeSetParams(executable, node, child.handle)
            gpu.replay(child.instantiate())
        gpu.synchronize()

    assert_clean(doubles.call(program, env={"GTRACE_GRAPH_STRIDE": stride}))


@pytest.mark.parametrize("trait", ["priority", "context"])
def test_markers_run_where_their_nodes_do(doubles, trait):
    def program():
        graph = chain(3)
        if trait == "context":
            gpu.create_context()
        for node in graph.nodes() if trait == "priority" else ():
            cu.GraphKernelNodeSetAttribute(node, PRIORITY, (ctypes.c_int * 16)(-5))
        assert gpu.shape_of(graph.instantiate()) == (7, 6, 0)

    assert_clean(doubles.call(program))


def test_a_first_graph_does_not_wait_for_a_spinning_kernel(doubles):
    def program():
        stream = gpu.stream()
        gpu.wait_until_running("spinning", gpu.stream())
        gpu.replay(chain(2).instantiate(), stream)
        cu.StreamSynchronize(stream)
        gpu.open_gate(1)
        gpu.synchronize()

    run = doubles.call(program)
    assert_clean(run)
    assert not any("gtrace_mark" in (event["kernel"] or "") for event in events(run))


def test_no_code_is_loaded_while_work_is_running(doubles):
    def program():
        data = gpu.state.data[gpu.current_context()]
        new.CtxCreate_v2(0, 0)
        gpu.launch("spinning", gpu.stream(), gate=1, data=data)
        graph = gpu.Graph()
        graph.add_kernel("bad", data=data, error=gpu.ASSERT)
        graph.add_kernel("good", data=data)
        gpu.replay(graph.instantiate(), gpu.stream(), culprit=True)
        gpu.synchronize()

    run = doubles.call(program)
    assert_sound(run)
    assert "could not be loaded without waiting" in " ".join(run.text.split())


def test_an_update_with_one_more_node_is_refused_even_with_sparse_markers(doubles):
    def program():
        chain(4).update(chain(3).instantiate())

    run = doubles.call(program, env={"GTRACE_GRAPH_STRIDE": 10})
    assert run.expected["error"] == UPDATE_FAILURE


@pytest.mark.parametrize("stride", [0, 1])
def test_markers_are_owned_up_to_when_a_graph_call_fails(doubles, stride):
    def program():
        misfit, info = chain(5), gpu.words(0, 0, 0)
        result = gpu.status("cuGraphExecUpdate_v2", chain(3).instantiate(), misfit.handle, info)
        assert (result, len(misfit.nodes()), len(misfit.edges())) == (UPDATE_FAILURE, 5, 4)

    run = doubles.call(program, env={"GTRACE_GRAPH_STRIDE": stride})
    assert ("gtrace's graph markers may be the cause" in run.stderr) == bool(stride)

"""Faults inside graph replays, and captures."""

import ctypes

import fakecuda as gpu
import pytest
from fakecuda import cu, new
from verdicts import (
    assert_clean,
    assert_sound,
    exact_suspect,
    kernel_of,
    narrowed_to,
    place_lines,
)

LAUNCH_ORDER_PORT = 2
DEVICE_LAUNCH = 4


@pytest.fixture(autouse=True)
def marked(doubles):
    doubles.settings["GTRACE_GRAPH_STRIDE"] = 1


def capture_chain(stream, length, failing=None):
    with gpu.capture(stream) as graph:
        for number in range(1, length + 1):
            gpu.launch(f"node{number % 7}", stream, error=gpu.ASSERT if number == failing else 0)
    return graph


def replay_to_fault(executable, stream=0):
    gpu.replay(executable, stream, culprit=True)
    gpu.synchronize()


@pytest.mark.parametrize(("length", "failing"), [(1, 1), (5, 1), (5, 5), (500, 317)])
@pytest.mark.parametrize("markers", ["events", "memory"])
def test_the_failing_node_is_named_with_both_lines(doubles, markers, length, failing):
    def program():
        stream = gpu.stream()
        replay_to_fault(capture_chain(stream, length, failing).instantiate(), stream)

    graph = exact_suspect(doubles, program, env={"GTRACE_MARKERS": markers})["graph"]
    assert (graph["node"], graph["nodes"], graph["replay"]) == (failing, length, 1)


@pytest.mark.parametrize(("length", "confidence"), [(1, "exact"), (5, "range")])
def test_by_default_the_nodes_are_listed_with_their_capture_lines(doubles, length, confidence):
    def program():
        stream = gpu.stream()
        replay_to_fault(capture_chain(stream, length, failing=length).instantiate(), stream)

    run = doubles.call(program, env={"GTRACE_GRAPH_STRIDE": None})
    assert_sound(run)
    assert run.report["confidence"] == confidence
    assert sorted(each["graph"]["node"] for each in run.report["suspects"]) == [
        *range(1, length + 1)
    ]
    assert ("GTRACE_GRAPH_STRIDE=1" in run.text) == (confidence == "range")


def test_a_node_is_exact_with_a_late_watcher(doubles):
    def program():
        stream = gpu.stream()
        with gpu.capture(stream) as graph:
            gpu.launch("first", stream, gate=1)
            gpu.launch("bad", stream, error=gpu.ASSERT)
        gpu.replay(graph.instantiate(), stream, culprit=True)
        gpu.launch("after", stream)
        gpu.hold_queries(gpu.HOLD_ANSWER)
        gpu.open_gate(1)
        gpu.status("cuCtxSynchronize")
        gpu.hold_queries(gpu.HOLD_NONE)

    run = doubles.call(program)
    assert_sound(run)
    assert run.report["confidence"] == "exact"


def test_the_failing_replay_is_found_among_several_in_flight(doubles):
    def program():
        stream, buffer = gpu.stream(), new.MemAllocAsync(4096, 0)
        gpu.synchronize()
        with gpu.capture(stream) as graph:
            gpu.launch("first", stream)
            gpu.launch("sin", stream, data=buffer, culprit=True)
            gpu.launch("last", stream)
        executable = graph.instantiate()
        with gpu.queued(stream):
            for number in range(1, 9):
                gpu.replay(executable, stream, culprit=number == 5)
                if number == 4:
                    cu.MemFreeAsync(buffer, stream)
        gpu.synchronize()

    assert exact_suspect(doubles, program)["graph"]["replay"] == 5


def test_a_buffer_freed_after_capture_is_found(doubles):
    def program():
        stream, buffer = gpu.stream(), gpu.note("allocated", new.MemAlloc_v2(1 << 20))
        with gpu.capture(stream) as graph:
            gpu.launch("sin", stream, data=buffer, culprit=True)
        executable = graph.instantiate()
        cu.GraphDestroy(graph.handle)
        gpu.replay(executable, stream)
        gpu.note("freed", cu.MemFree_v2(buffer))
        replay_to_fault(executable, stream)

    run = narrowed_to(["sin"], doubles.call(program))
    finding = run.report["suspects"][0]["findings"][0]
    assert finding["kind"] == "freed-pointer"
    assert place_lines(finding) == {role: run.expected[role] for role in ("allocated", "freed")}


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_launch_beside_a_replay_is_blamed_and_not_the_graph(doubles, side):
    def program():
        stream = gpu.stream()
        executable = capture_chain(stream, 3).instantiate()
        gpu.replay(executable, stream)
        with gpu.queued(stream):
            if side == "after":
                gpu.replay(executable, stream)
            gpu.launch("bad", stream, error=gpu.ASSERT)
            gpu.replay(executable, stream)
        gpu.synchronize()

    assert exact_suspect(doubles, program)["graph"] is None


@pytest.mark.parametrize("other_branch", ["finished", "running"])
def test_a_forked_capture_is_followed_branch_by_branch(doubles, other_branch):
    def program():
        main, side = gpu.stream(), gpu.stream()
        with gpu.capture(main) as graph:
            gpu.launch("root", main)
            gpu.wait_for(main, side)
            gpu.launch("other", main, gate=other_branch == "running")
            gpu.launch("bad", side, us=500, error=gpu.ASSERT)
            gpu.wait_for(side, main)
            gpu.launch("join", main)
        replay_to_fault(graph.instantiate(), main)

    names = ["bad"] if other_branch == "finished" else ["bad", "other"]
    run = narrowed_to(names, doubles.call(program))
    assert (run.report["confidence"] == "exact") == (other_branch == "finished")


@pytest.mark.parametrize("form", ["plain", "clone", "child", "grandchild", "with parameters"])
def test_a_graph_built_node_by_node(doubles, form):
    def program():
        graph = gpu.Graph()
        first = graph.add_kernel("first")
        empty = new.GraphAddEmptyNode(graph.handle, gpu.words(first), 1)
        graph.add_kernel("last", [graph.add_kernel("bad", [empty], error=gpu.ASSERT)])
        if form == "clone":
            original, graph = graph, gpu.Graph(new.GraphClone(graph.handle))
            cu.GraphDestroy(original.handle)
        for _ in range({"child": 1, "grandchild": 2}.get(form, 0)):
            child, graph = graph, gpu.Graph()
            graph.add_kernel("outer", [graph.add_child(child, [graph.add_kernel("opening")])])
            cu.GraphDestroy(child.handle)
        if form == "with parameters":
            replay_to_fault(new.GraphInstantiateWithParams(graph.handle, gpu.words(0, 0, 0, 0)))
        replay_to_fault(graph.instantiate())

    if "child" in form:
        run = doubles.call(program)
        assert_sound(run)
        assert "it has a child graph" in run.text
        assert "GTRACE_GRAPH_STRIDE" not in run.text
    else:
        assert exact_suspect(doubles, program)["graph"]["replay"] == 1


def test_nodes_added_out_of_order_are_followed(doubles):
    def program():
        graph = gpu.Graph()
        last = graph.add_kernel("last")
        bad = graph.add_kernel("bad", error=gpu.ASSERT)
        first = graph.add_kernel("first")
        cu.GraphAddDependencies_v2(graph.handle, gpu.words(first, bad), gpu.words(bad, last), 0, 2)
        replay_to_fault(graph.instantiate())

    assert exact_suspect(doubles, program)["graph"]["nodes"] == 3


def test_two_executables_of_one_graph_do_not_share_markers(doubles):
    def program():
        graph = gpu.Graph()
        node = graph.add_kernel("second", [graph.add_kernel("first")])
        healthy, broken = graph.instantiate(), graph.instantiate()
        parameters = gpu.kernel_node("second", gate=1, error=gpu.ASSERT)
        cu.GraphExecKernelNodeSetParams_v2(broken, node, ctypes.byref(parameters))
        stream = gpu.stream()
        gpu.replay(broken, gpu.stream(), culprit=True)
        gpu.replay(healthy, stream)
        cu.StreamSynchronize(stream)
        gpu.open_gate(1)
        gpu.synchronize()

    assert kernel_of(exact_suspect(doubles, program)) == "second"


def test_an_update_brings_its_own_kernels_and_lines(doubles):
    def program():
        stream = gpu.stream()
        executable = capture_chain(stream, 3).instantiate()
        gpu.replay(executable, stream)
        with gpu.capture(stream) as graph:
            gpu.launch("one", stream)
            gpu.launch("two", stream, error=gpu.ASSERT)
            gpu.launch("three", stream)
        graph.update(executable)
        replay_to_fault(executable, stream)

    assert exact_suspect(doubles, program)["graph"]["replay"] == 2


@pytest.mark.parametrize("change", ["update", "parameters", "destroy"])
def test_a_replay_in_flight_keeps_the_nodes_that_it_was_launched_with(doubles, change):
    def program():
        stream = gpu.stream()
        graph = capture_chain(stream, 3, failing=2)
        executable = graph.instantiate()
        with gpu.queued(stream):
            gpu.replay(executable, stream, culprit=True)
            replacement = gpu.kernel_node("replacement")
            if change == "parameters":
                node = graph.nodes()[1]
                cu.GraphExecKernelNodeSetParams_v2(executable, node, ctypes.byref(replacement))
            elif change == "update":
                other = gpu.Graph()
                other.add_kernel("z", [other.add_kernel("y", [other.add_kernel("x")])])
                other.update(executable)
            else:
                cu.GraphExecDestroy(executable)
                gpu.replay(capture_chain(stream, 3).instantiate(), stream)
        gpu.synchronize()

    assert exact_suspect(doubles, program)["graph"]["node"] == 2


@pytest.mark.parametrize("updated_first", [False, True])
def test_new_node_parameters_are_reported(doubles, updated_first):
    def program():
        stream = gpu.stream()
        graph = capture_chain(stream, 3)
        executable = graph.instantiate()
        if updated_first:
            capture_chain(stream, 3).update(executable)
        parameters = gpu.kernel_node("replacement", data=0)
        cu.GraphExecKernelNodeSetParams_v2(executable, graph.nodes()[1], ctypes.byref(parameters))
        gpu.expect("kernel", "replacement")
        replay_to_fault(executable, stream)

    assert exact_suspect(doubles, program)["graph"]["node"] == 2


def test_a_disabled_node_is_not_blamed(doubles):
    def program():
        graph = gpu.Graph()
        disabled = graph.add_kernel("disabled", gate=1)
        graph.add_kernel("bad", [disabled], error=gpu.ASSERT)
        executable = graph.instantiate()
        cu.GraphNodeSetEnabled(executable, disabled, 0)
        replay_to_fault(executable)

    assert kernel_of(exact_suspect(doubles, program)) == "bad"


def test_a_memset_node_can_be_the_culprit(doubles):
    def program():
        stream, buffer = gpu.stream(), new.MemAlloc_v2(4096)
        with gpu.capture(stream) as graph:
            gpu.launch("first", stream)
            gpu.note("captured_line", cu.MemsetD8Async(buffer, 0, 4096, stream))
            gpu.launch("last", stream)
        executable = graph.instantiate()
        cu.MemFree_v2(buffer)
        replay_to_fault(executable, stream)

    assert exact_suspect(doubles, program)["kind"] == "memset"


def test_nodes_on_a_programmatic_edge_keep_their_overlap_and_share_the_blame(doubles):
    def program():
        stream = gpu.stream()
        with gpu.capture(stream) as graph:
            gpu.launch("first", stream)
            gpu.launch("primary", stream, gate=1)
            gpu.launch("dependent", stream, programmatic=True, error=gpu.ASSERT)
        replay_to_fault(graph.instantiate(), stream)

    run = narrowed_to(["primary", "dependent"], doubles.call(program))
    assert run.report["confidence"] != "exact"


def test_a_node_that_outlasts_one_launched_after_it_is_still_a_suspect(doubles):
    def program():
        graph = gpu.Graph()
        bad, quick = graph.add_kernel("bad", gate=1, error=gpu.ASSERT), graph.add_kernel("quick")
        edge = gpu.words(LAUNCH_ORDER_PORT)
        cu.GraphAddDependencies_v2(graph.handle, gpu.words(bad), gpu.words(quick), edge, 1)
        graph.add_kernel("running", [quick], gate=2)
        gpu.replay(graph.instantiate(), culprit=True)
        gpu.step_watcher(2)
        gpu.open_gate(1)
        gpu.synchronize()

    narrowed_to(["bad", "running"], doubles.call(program))


@pytest.mark.parametrize("stride", [0, 1])
def test_a_graph_that_can_be_launched_from_the_gpu_is_a_suspect_in_any_replay(doubles, stride):
    def program():
        hidden, graph = gpu.Graph(), gpu.Graph()
        hidden.add_kernel("hidden", error=gpu.ILLEGAL_ADDRESS)
        hidden.instantiate(DEVICE_LAUNCH)
        graph.add_kernel("innocent", [graph.add_kernel("launcher")], gate=1)
        gpu.replay(graph.instantiate(), culprit=True)
        gpu.step_watcher(2)
        gpu.driver().fake_inject_error(gpu.WORD(gpu.current_context()), gpu.ILLEGAL_ADDRESS)
        gpu.synchronize()

    names = ["hidden", "innocent"] + ["launcher"] * (not stride)
    run = narrowed_to(names, doubles.call(program, env={"GTRACE_GRAPH_STRIDE": stride}))
    assert run.report["confidence"] == "range"
    suspects = run.report["suspects"]
    assert [kernel_of(each) for each in suspects if each["graph"]["launched_from_gpu"]] == [
        "hidden"
    ]


def test_a_graph_that_owns_memory_is_left_alone_and_gives_a_range(doubles):
    def program():
        stream = gpu.stream()
        with gpu.capture(stream) as graph:
            scratch = new.MemAllocAsync(4096, stream)
            gpu.launch("good", stream, data=scratch)
            gpu.launch("bad", stream, data=scratch, error=gpu.ASSERT)
            cu.MemFreeAsync(scratch, stream)
        executable = graph.instantiate()
        assert len(graph.nodes()) == 4
        replay_to_fault(executable, stream)

    run = narrowed_to(["good", "bad"], doubles.call(program))
    assert run.report["confidence"] == "range"


@pytest.mark.parametrize(("stride", "most"), [(4, 4), (0, 20)])
def test_a_stride_trades_exactness_for_fewer_markers(doubles, stride, most):
    def program():
        stream = gpu.stream()
        gpu.replay(capture_chain(stream, 20).instantiate(), stream)
        gpu.synchronize()
        gpu.expect("markers", gpu.counts().kernels_run - 20)
        replay_to_fault(capture_chain(stream, 20, failing=10).instantiate(), stream)

    run = doubles.call(program, env={"GTRACE_GRAPH_STRIDE": stride})
    assert_sound(run)
    assert run.report["confidence"] != "exact"
    assert len(run.report["suspects"]) <= most
    assert "GTRACE_GRAPH_STRIDE=1" in run.text
    assert run.expected["markers"] <= (20 // stride + 2 if stride else 0)


@pytest.mark.parametrize("markers", ["events", "memory", "off"])
@pytest.mark.parametrize("mode", [gpu.CAPTURE_GLOBAL, gpu.CAPTURE_THREAD_LOCAL])
def test_a_capture_survives_the_watcher_and_other_threads_launches(doubles, markers, mode):
    def program():
        stream, elsewhere = gpu.stream(blocking=True), gpu.stream()
        gpu.launch("pending", stream, gate=1)
        with gpu.capture(stream, mode) as graph:
            gpu.launch("captured", stream)
            gpu.in_thread(lambda: gpu.launch("live", elsewhere)).join()
            gpu.step_watcher(2)
            gpu.open_gate(1)
        gpu.state.launches += 1
        assert len(graph.nodes()) == 1
        gpu.synchronize()

    assert_clean(doubles.call(program, env={"GTRACE_MARKERS": markers}))


@pytest.mark.parametrize("markers", ["events", "memory"])
def test_a_capture_may_be_a_contexts_first_work(doubles, markers):
    def program():
        cu.CtxSetCurrent(new.CtxCreate_v2(0, 0))
        data = gpu.state.data.popitem()[1]
        with gpu.capture(gpu.PER_THREAD_STREAM) as graph:
            gpu.launch("captured", gpu.PER_THREAD_STREAM, data=data, error=gpu.ASSERT)
        replay_to_fault(graph.instantiate())

    assert exact_suspect(doubles, program, env={"GTRACE_MARKERS": markers})["launch"] == 1


@pytest.mark.parametrize("markers", ["events", "memory", "off"])
def test_the_wait_that_forks_a_capture_gets_no_marker(doubles, markers):
    def program():
        main, side = gpu.stream(), gpu.stream()
        with gpu.capture(main) as graph:
            gpu.wait_for(main, side)
            gpu.step_watcher(2)
            gpu.launch("branch", side)
            gpu.wait_for(side, main)
        assert len(graph.nodes()) == 1
        gpu.synchronize()

    assert_clean(doubles.call(program, env={"GTRACE_MARKERS": markers}))


def test_captured_launches_are_neither_counted_nor_suspected(doubles):
    def program():
        running, capturing = gpu.stream(), gpu.stream()
        gpu.launch("bad", running, gate=1, error=gpu.ASSERT)
        with gpu.capture(capturing, gpu.CAPTURE_RELAXED):
            gpu.launch("captured", capturing)
            gpu.open_gate(1)
            cu.StreamSynchronize(running)

    run = narrowed_to(["bad"], doubles.call(program))
    assert run.report["counts"]["launches"] == 1


def test_marker_memory_is_reused_by_later_graphs(doubles):
    def program():
        stream = gpu.stream()
        graph = capture_chain(stream, 200)
        for _ in range(150):
            executable = graph.instantiate()
            gpu.replay(executable, stream)
            cu.GraphExecDestroy(executable)
        gpu.synchronize()
        replay_to_fault(capture_chain(stream, 200, failing=150).instantiate(), stream)

    assert exact_suspect(doubles, program)["graph"]["node"] == 150

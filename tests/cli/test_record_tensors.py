"""PyTorch's tensors: memory by line, and causes that only their bounds and lifetimes show."""

import ctypes
import json
import struct

import fakecuda as gpu
import fakexla
import pytest
from fakecuda import cu, new
from harness import WITH_VALUES
from verdicts import exactly, prose

KIB, POOL = 1024, 2 << 20
(FLOATS,) = struct.unpack("q", struct.pack("ff", 0.25, 0.75))


def memory_of(run):
    return json.loads(run.gtrace.output("mem", "--json"))


def line_of(place):
    return int(place["location"].rpartition(":")[2])


def by_line(holders):
    return {line_of(holder): holder for holder in holders if holder["tensors"]}


def findings(run, kind):
    return [each for each in run.report["suspects"][0]["findings"] if each["kind"] == kind]


def places(finding):
    return {place["role"]: line_of(place) for place in finding["places"]}


def test_mem_names_the_line_that_leaks_and_not_the_one_that_grew_the_pool(doubles):
    def program():
        gpu.free_tensor(gpu.note("first", gpu.new_tensor(512)))
        gpu.note("weights", gpu.new_tensor(100 * KIB))
        for step in range(300):
            temporary = gpu.note("large", gpu.new_tensor(900 * KIB if step == 100 else 8 * KIB))
            gpu.note("leak", gpu.new_tensor(KIB))
            gpu.free_tensor(temporary)

    run = doubles.call(program)
    memory, lines = memory_of(run), run.expected
    holders = by_line(memory["holders"])
    assert lines["first"] not in holders
    assert [line for line, each in holders.items() if each["growth_per_second"]] == [lines["leak"]]
    figures = {name: holders[lines[name]] for name in ("weights", "large", "leak")}
    assert {name: (each["bytes"], each["bytes_at_peak"]) for name, each in figures.items()} == {
        "weights": (100 * KIB, 100 * KIB),
        "large": (0, 900 * KIB),
        "leak": (300 * KIB, 101 * KIB),
    }
    tensors = memory["tensors"]
    assert (tensors["live_bytes"], tensors["peak_bytes"]) == (400 * KIB, 1101 * KIB)
    assert tensors["cached_bytes"] == POOL - 400 * KIB
    assert sum(each["bytes"] for each in memory["holders"]) == memory["live_bytes"]
    assert "Tensors grew steadily" in run.gtrace.output("mem")


def test_tensors_that_python_frees_as_it_exits_were_live_at_the_end(doubles):
    def program():
        class Tensor:
            free = staticmethod(gpu.torch().fake_tensor_free)

            def __del__(self):
                self.free(self.address)

        gpu.kept = Tensor()
        gpu.kept.address = gpu.WORD(gpu.new_tensor(4 * KIB))

    assert memory_of(doubles.call(program))["tensors"]["live_bytes"] == 4 * KIB


def test_a_trimmed_trace_still_has_every_tensor(doubles):
    def program():
        gpu.note("line", gpu.new_tensor(4 * KIB))
        for number in range(40000):
            gpu.launch("busy", grid=(number % 5000 + 1, 1, 1), us=1)

    run = doubles.call(program, env={"GTRACE_MAX_SIZE": "64K"})
    assert run.report["trace"]["trimmed_events"]
    assert by_line(memory_of(run)["holders"])[run.expected["line"]]["bytes"] == 4 * KIB


def test_the_census_takes_little_room(doubles):
    def program():
        for _ in range(20000):
            tensor = gpu.new_tensor(KIB)
            gpu.launch("step", data=tensor, us=1)
            gpu.free_tensor(tensor)

    assert doubles.call(program).trace.stat().st_size < 8 * 20000


def test_a_pool_whose_arrays_are_unseen_accuses_no_line(doubles):
    def program():
        for _ in range(200):
            fakexla.pool(POOL)

    run = doubles.call(program)
    pool = memory_of(run)["holders"][0]
    assert (pool["pool"], pool["location"], pool["bytes"]) == ("XLA", None, 200 * POOL)
    assert pool["growth_per_second"] and not pool["cache"]
    text = run.gtrace.output("mem")
    assert "(XLA's pools)" in text and "names no line" in text
    assert text.count("test_record_tensors.py") == 0


def test_the_allocators_own_refusal_is_reported_with_its_holders(doubles):
    def program():
        gpu.note("small", gpu.new_tensor(100 * KIB))
        held = gpu.note("large", [gpu.new_tensor(600 * KIB), gpu.new_tensor(1200 * KIB)])
        assert not gpu.note("line", gpu.new_tensor(500 * KIB))
        gpu.expect("reported", gpu.torch().fake_reported_bytes())
        gpu.free_tensor(held[0])

    run = doubles.call(program)
    memory = run.report["memory"]
    refusal = memory["refusal"]
    assert run.expected["reported"] == 2400 * KIB
    assert (memory["out_of_memory"], refusal["bytes"]) == ("yes", 500 * KIB)
    assert (refusal["call"], line_of(refusal)) == ("PyTorch's allocator", run.expected["line"])
    biggest = refusal["holders"][0]
    assert (line_of(biggest), biggest["bytes"]) == (run.expected["large"], 1800 * KIB)
    assert "Shrink the batch" in run.text and "empty_cache" not in run.text


def test_a_cache_in_small_pieces_is_not_cured_by_emptying_it(doubles):
    def program():
        for tensor in [gpu.new_tensor(256 * KIB) for _ in range(8)][::2]:
            gpu.free_tensor(tensor)
        assert not gpu.new_tensor(512 * KIB)

    text = prose(doubles.call(program).text)
    assert "cache held 1 MiB" in text and "expandable_segments" in text
    assert "empty_cache" not in text and "Shrink" not in text


@pytest.mark.parametrize(("used", "is_cached"), [(KIB, True), (1900 * KIB, False)])
def test_a_refusal_beside_an_idle_cache_says_to_empty_it(doubles, used, is_cached):
    def program():
        gpu.new_tensor(used)
        new.MemAlloc_v2(1500 * KIB)
        gpu.note("line", gpu.status("cuMemAlloc_v2", gpu.words(0), 1024 * KIB))

    run = doubles.call(program, env={"FAKE_CUDA_MEMORY_MB": 4})
    advice = run.report["advice"]
    assert ("empty_cache()" in advice, "Shrink" in advice) == (is_cached, not is_cached)
    assert not is_cached or advice.endswith(f":{run.expected['line']}.")


def test_the_guilty_tensor_has_an_origin_and_its_addresss_past_has_no_part_in_it(doubles):
    def program():
        module = gpu.Module()
        former = gpu.new_tensor(512)
        module.use("set_all", former, 64, 3)
        gpu.free_tensor(former)
        ids = gpu.note("allocated", gpu.new_tensor(512))
        gpu.note("before", gpu.upload([*range(63), 1003], ids))
        module.use("look_up", ids, 64, 1000, culprit=True)
        gpu.synchronize()

    run = exactly(doubles.call(program, env=WITH_VALUES))
    (origin,) = findings(run, "origin")
    assert places(origin) == {role: run.expected[role] for role in ("allocated", "before")}
    allocated, before = origin["places"]
    assert allocated.keys() == before.keys() and allocated["call"] is None
    assert "was last given to a copy" in prose(run.text) and "set_all" not in run.text


def test_an_origin_names_a_line_once(doubles):
    def program():
        module = gpu.Module()
        gpu.note("made", gpu.upload([*range(63), 1003], ids := gpu.new_tensor(512)))
        module.use("look_up", ids, 64, 1000, culprit=True)
        gpu.synchronize()

    run = exactly(doubles.call(program, env=WITH_VALUES))
    (origin,) = findings(run, "origin")
    assert places(origin) == dict.fromkeys(("allocated", "before"), run.expected["made"])
    assert origin["text"].startswith("The tensor in parameter 1 was last given to a copy at ")
    assert origin["text"].count(" at ") == 1


def test_a_recycled_address_links_no_kernels(doubles):
    def program():
        former = gpu.new_tensor(512)
        gpu.launch("unrelated", data=former)
        gpu.free_tensor(former)
        tensor = gpu.new_tensor(512)
        gpu.launch("producer", data=tensor)
        with gpu.queued():
            gpu.launch("guilty", data=tensor, error=gpu.ILLEGAL_ADDRESS)
            gpu.free_tensor(tensor)
            gpu.launch("unrelated", data=gpu.new_tensor(512))
        gpu.synchronize()

    run = exactly(doubles.call(program))
    full = prose(run.gtrace.output("show", "--full"))
    assert "before it by producer" in full and "by unrelated" not in full
    assert "before it by" not in prose(run.text)


@pytest.mark.parametrize(
    ("value", "distance", "refilled", "is_accused"),
    [
        (FLOATS, 0, False, True),
        (FLOATS, 512, False, False),
        (1003, 0, False, False),
        (FLOATS, 0, True, False),
    ],
    ids=["nonsense", "far-away", "merely-wrong", "filled-since"],
)
def test_a_launch_that_was_given_the_neighbour_may_have_overrun_it(
    doubles, value, distance, refilled, is_accused
):
    def program():
        module = gpu.Module()
        ids = gpu.tensor([value] * 64)
        if distance:
            gpu.new_tensor(distance)
        cache = gpu.new_tensor(4 * KIB)
        gpu.note("writer", gpu.launch("store", data=cache))
        gpu.launch("elsewhere")
        if refilled:
            gpu.upload([value] * 64, ids)
        module.use("look_up", ids, 64, 1000, culprit=True)
        gpu.synchronize()

    run = exactly(doubles.call(program, env=WITH_VALUES))
    found = [places(each) for each in findings(run, "overrun") if each["guess"]]
    assert found == [{"writer": run.expected["writer"]}] * is_accused
    assert run.report["advice"].endswith(f":{run.expected['writer']} writes to.") == is_accused


@pytest.mark.parametrize("fate", ["freed", "kept", "own-pool"])
def test_a_graph_that_holds_a_freed_tensors_address_is_named_as_the_writer(doubles, fate):
    def program():
        module, side = gpu.Module(), gpu.stream()
        output = gpu.note("allocated", gpu.new_tensor(512))
        with gpu.capture(side) as graph:
            output = gpu.new_tensor(512) if fate == "own-pool" else output
            gpu.launch("innocent", side)
            gpu.note("writer", module.use("set_all", output, 64, 5000, side))
        executable = graph.instantiate()
        if fate != "kept":
            gpu.note("freed", gpu.free_tensor(output))
        ids = gpu.tensor([2000] * 64)
        gpu.note("replayed", gpu.replay(executable))
        gpu.synchronize()
        module.use("look_up", ids, 64, 1000, culprit=True)
        gpu.synchronize()

    run = exactly(doubles.call(program, env=WITH_VALUES))
    found = [places(each) for each in findings(run, "stale-graph")]
    roles = ("writer", "replayed", "allocated", "freed")
    assert found == ([{role: run.expected[role] for role in roles}] if fate == "freed" else [])


def test_a_node_whose_tensor_was_replaced_says_so(doubles):
    def program():
        side, tensor = gpu.stream(), gpu.note("allocated", gpu.new_tensor(512))
        with gpu.capture(side) as graph:
            gpu.launch("guilty", side, data=tensor, error=gpu.ASSERT)
        executable = graph.instantiate()
        gpu.note("freed", gpu.free_tensor(tensor))
        gpu.note("heir", gpu.new_tensor(512))
        gpu.replay(executable, culprit=True)
        gpu.synchronize()

    run = doubles.call(program)
    (finding,) = findings(run, "stale-graph")
    assert places(finding) == {role: run.expected[role] for role in ("allocated", "freed")}
    assert finding["text"].endswith(f":{run.expected['heir']}.") and not finding["guess"]


@pytest.mark.parametrize("waits", [False, True])
def test_a_read_that_is_not_ordered_after_its_copy(doubles, waits):
    def program():
        main, side, tensor = gpu.stream(), gpu.stream(), gpu.new_tensor(KIB)
        source = ctypes.addressof(gpu.pinned_int())
        gpu.launch("_Z4slowPiii", side, gate=0 if waits else 1)
        gpu.note("copy", cu.MemcpyAsync(tensor, source, 4, side))
        if waits:
            gpu.wait_for(side, main)
        gpu.launch("guilty", main, data=tensor, error=gpu.ILLEGAL_ADDRESS)
        gpu.synchronize()

    run = doubles.call(program)
    (culprit,) = (each for each in run.report["suspects"] if "guilty" in (each["kernel"] or ""))
    found = [places(each) for each in culprit["findings"] if each["kind"] == "stream-race"]
    assert found == ([] if waits else [{"unordered": run.expected["copy"]}])


def audited_races(doubles, program):
    stderr = doubles.call(program, env={"GTRACE_AUDIT": 1}).stderr
    return int(stderr.partition("accused, and ")[2].split()[0])


@pytest.mark.parametrize("is_ready", [True, False])
def test_streams_may_share_a_tensor_once_it_has_been_written(doubles, is_ready):
    def program():
        gpu.launch("warm_up")
        first, second, weights = gpu.stream(), gpu.stream(), gpu.new_tensor(KIB)
        gpu.launch("initialise", first, data=weights)
        if is_ready:
            gpu.wait_for(first, second)
        gpu.launch("reader", first, data=weights)
        gpu.launch("other_reader", second, data=weights)
        gpu.synchronize()
        gpu.wait_for_idle_watcher()

    assert (audited_races(doubles, program) == 0) == is_ready


@pytest.mark.parametrize("calls_back", [True, False])
def test_a_host_function_can_order_a_copy_as_xla_has_it(doubles, calls_back):
    def program():
        compute, copies, callbacks, pool = (
            gpu.stream(),
            gpu.stream(),
            gpu.stream(),
            fakexla.pool(POOL),
        )
        cu.MemcpyAsync(pool, ctypes.addressof(gpu.pinned_int()), 4, copies)
        gpu.wait_for(copies, callbacks)
        if calls_back:
            cu.LaunchHostFunc(callbacks, ctypes.CDLL(None).getpid, 0)
        gpu.wait_for_idle_watcher()
        gpu.launch("fusion", compute, data=pool)
        gpu.synchronize()

    assert (audited_races(doubles, program) == 0) == calls_back


@pytest.mark.parametrize("in_pool", [True, False])
def test_a_large_pool_is_no_large_buffer(doubles, in_pool):
    def program():
        memory = (fakexla.pool if in_pool else new.MemAlloc_v2)(3 << 30)
        gpu.launch("guilty", data=memory, error=gpu.ILLEGAL_ADDRESS)
        gpu.synchronize()

    assert ("32-bit" in doubles.call(program).report["advice"]) != in_pool

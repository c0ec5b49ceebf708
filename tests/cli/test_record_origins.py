"""Following a fault's bad value back to where it was made, with the real helper on the doubles."""

import contextlib
import ctypes
import json
import math
import random
import struct
import subprocess

import fakecuda as gpu
import faketensor as ft
import pytest
from faketensor import apply, spread, untyped
from harness import ON_BUSY_GPU, WITH_TENSORS
from verdicts import describe, prose, user_line

NUMBERS = [1.0 + i for i in range(64)]
DEGREES = [43 if i == 41 else i % 13 for i in range(64)]
IDS = [24 if i == 41 else i % 23 for i in range(64)]


@pytest.fixture(autouse=True)
def postmortem_on(doubles):
    doubles.settings = dict(WITH_TENSORS)


def origin_of(run, kind, limit=None):
    origin = run.report["origin"]
    assert origin and (origin["kind"], origin["limit"]) == (kind, limit), describe(run)
    assert len(run.text.splitlines()) <= 24
    return origin


def made_by(run, kernel, kind="made"):
    origin = origin_of(run, kind)
    work = origin["work"][0]
    name = work["kernel"].split("(")[0] if work["kernel"] else work["kind"]
    assert (name, user_line(work)) == (kernel, run.expected["origin"]), describe(run)
    return origin


def fail_on(x):
    ft.check_numbers(x)
    gpu.synchronize()


def long_ago():
    """Pushes all earlier calls out of the history."""
    for _ in range(8300):
        gpu.cu.StreamSynchronize(0)


def nan_made_early():
    x = gpu.note("origin", apply("root", ft.of(NUMBERS, shape=(4, 16)), 3.0))
    fail_on(spread(x, 50))


def test_a_nan_is_followed_to_the_launch_that_made_it(doubles, tmp_path):
    run = doubles.call(nan_made_early)
    origin = made_by(run, "root")
    assert (
        "The NaN was made 101 operations earlier by root, at [0, 0] and 1 more of the float32 "
        "[4, 16] tensor, from values of 1 to 64 (float32 [4, 16]): test_record_origins.py:"
    ) in prose(run.text)
    assert 'apply("root"' in run.text
    assert "Run again from there, the results match the job's memory." in run.text
    assert "Next: Start from root at test_record_origins.py:" in run.text
    assert "last given to" not in run.text
    assert origin["work"][0]["operations_before"] == 101
    assert [(each["min"], each["max"]) for each in origin["inputs"]] == [(1, 64)]
    assert origin["result"]["nans"] == 2
    run.gtrace.output("show", "--html", "page.html", run.trace)
    assert "101 operations earlier by root" in (tmp_path / "page.html").read_text()


def test_so_it_is_when_the_assert_ends_as_an_unspecified_failure(doubles):
    run = doubles.call(nan_made_early, env=ON_BUSY_GPU)
    assert run.report["error"]["code"] == gpu.LAUNCH_FAILED
    made_by(run, "root")
    assert "it fails on that assertion" in prose(run.text)
    assert "Next: Start from root at test_record_origins.py:" in run.text
    assert "compute-sanitizer" not in run.text


def test_an_overflow_is_the_origin_of_the_nan_that_it_becomes(doubles):
    def program():
        huge = gpu.note("origin", apply("multiply", ft.of([1.0] * 63 + [3e38]), 2.0))
        fail_on(spread(apply("multiply", huge, 0.0)))

    run = doubles.call(program)
    made_by(run, "multiply")
    assert "The infinity was made" in run.text


def test_a_negative_infinity_is_an_ordinary_input(doubles):
    def program():
        masked = apply("where", ft.of(NUMBERS), ft.of([0.0] + [1.0] * 63), number=-math.inf)
        fail_on(spread(gpu.note("origin", apply("multiply", masked, 0.0))))

    run = doubles.call(program)
    made_by(run, "multiply")
    assert "from values of -infinity to 64" in prose(run.text)


def test_a_nan_that_the_program_discarded_is_not_the_origin(doubles):
    def program():
        x = ft.of(NUMBERS)
        kept = apply("where", apply("root", x, 3.0), apply("add", x, -2.5))
        fail_on(spread(gpu.note("origin", apply("divide", kept, kept))))

    made_by(doubles.call(program), "divide")


def test_a_fused_kernel_that_discards_one_nan_and_makes_another_is_the_origin(doubles):
    def program():
        harmless = apply("root", ft.of(NUMBERS), 3.0)
        chosen = ft.of([0.0, 0.0, 1.0, -1.0] + [1.0] * 60)
        fail_on(spread(gpu.note("origin", apply("root_of_chosen", harmless, chosen))))

    made_by(doubles.call(program), "root_of_chosen")


def test_a_kernel_that_would_turn_a_small_stand_in_into_nan_only_passes_it_on(doubles):
    def program():
        all_nan = gpu.note("origin", apply("root", ft.of(NUMBERS), 100.0))
        fail_on(apply("root", all_nan, 10.0, kernel="later_root"))

    made_by(doubles.call(program), "root")


def test_work_in_place_is_followed(doubles):
    def program():
        x = spread(ft.of(NUMBERS))
        gpu.note("origin", apply("root", x, 9.0, out=x))
        fail_on(apply("add", x, x, out=x))

    assert made_by(doubles.call(program), "root")["inputs"][0]["min"] == 8


def test_an_assert_on_a_flag_starts_from_the_tensor_that_was_checked(doubles):
    def program():
        odds = spread(gpu.note("origin", apply("root", ft.of(NUMBERS, shape=(4, 16)), 2.0)), 30)
        ft.check_flag(apply("copy", apply("below", apply("maximum", odds), math.inf)))
        gpu.synchronize()

    run = doubles.call(program)
    made_by(run, "root")
    assert "It checks the float32 [4, 16] tensor, which held NaN at [0, 0]." in prose(run.text)


def test_a_flag_that_is_false_with_no_nan_has_no_origin(doubles):
    def program():
        ft.check_flag(apply("below", apply("maximum", ft.of(NUMBERS)), 10.0))
        gpu.synchronize()

    run = doubles.call(program)
    assert (run.report["verdict"], run.report["origin"]) == ("fault", None)


@pytest.mark.parametrize("degrees", [DEGREES, [24, *DEGREES[1:]]])
def test_an_index_is_followed_past_the_work_that_only_moves_it(doubles, degrees):
    def program():
        counts = gpu.note("counted", apply("multiply", ft.of(degrees), 1.0))
        levels = gpu.note("origin", apply("clamp", apply("copy", counts, dtype="int64"), 24))
        order = apply("add", ft.of([63 - i for i in range(64)], "int64"), 0)
        ft.look_up(apply("copy", apply("gather", levels.clone(), order)), 24)
        gpu.synchronize()

    run = doubles.call(program)
    origin = made_by(run, "clamp")
    assert "24 was made 6 operations earlier by clamp, at [" in prose(run.text)
    assert "from values of 0 to 43 (int64 [64])" in prose(run.text)
    assert user_line(origin["work"][1]) == run.expected["counted"]
    assert "Its input came from multiply at test_record_origins.py:" in prose(run.text)


def test_an_index_in_a_resized_tensor_is_followed(doubles):
    def program():
        ids = gpu.note("origin", ft.resized("add", ft.of([i % 24 for i in range(26)], "int64"), 1))
        ft.look_up(ids, 24)
        gpu.synchronize()

    run = doubles.call(program)
    made_by(run, "add")
    assert "by add, at element 23 of the int64 buffer" in prose(run.text)


@pytest.mark.parametrize("repeats", [1, 100])
def test_an_index_from_the_host_names_its_upload(doubles, repeats):
    def program():
        ids = gpu.note("origin", ft.of(IDS + [i % 23 for i in range(64 * repeats)], "int64"))
        ft.look_up(apply("copy", ids), 24)
        gpu.synchronize()

    run = doubles.call(program)
    made_by(run, "copy", kind="uploaded")
    came = "came" if repeats == 1 else "seems to have come"
    assert f"24 {came} from the host, in a copy 2 operations earlier, at [41]" in prose(run.text)


@pytest.mark.parametrize(("operator", "number"), [("clamp", 24), ("add", 1)])
def test_an_upload_is_not_blamed_for_what_later_work_did_in_place(doubles, operator, number):
    def program():
        ids = ft.of([23 if operator == "add" else 99] + [i % 22 for i in range(999)], "int64")
        ft.look_up(apply(operator, ids, number, out=ids), 24)
        gpu.synchronize()

    origin = origin_of(doubles.call(program), "held", "inputs")
    assert origin["work"][0]["kernel"].startswith(operator)


def test_an_upload_is_not_blamed_for_work_in_place_that_cannot_be_run_again(doubles):
    def program():
        offsets = ft.of([1] * 1000, "int64")
        long_ago()
        ids = ft.of([23] + [i % 22 for i in range(999)], "int64")
        apply("add", ids, offsets, out=ids)
        del offsets
        ft.of([0] * 1000, "int64")
        ft.look_up(ids, 24)
        gpu.synchronize()

    assert origin_of(doubles.call(program), "held", "inputs")["work"][0]["kernel"].startswith("add")


def test_the_advice_for_an_index_still_says_what_is_wrong_with_it(doubles):
    def program():
        ids = apply("copy", ft.of(IDS, "int64"))
        function = gpu.new.ModuleGetFunction(ft.module().handle, b"_Z6gatherPlii")
        gpu.launch("gather", function=function, data=ids.address, us=24, error=gpu.ASSERT)
        gpu.synchronize()

    advice = doubles.call(program).report["advice"]
    assert advice.startswith("An index is probably outside its table. Check the indices passed at")
    assert "Find how 24 got into the data" in advice


def test_a_memset_can_be_the_origin(doubles):
    def program():
        x = gpu.note("origin", ft.Tensor((64,)).set_bytes(0xFF))
        fail_on(spread(x))

    made_by(doubles.call(program), "memset")


def test_an_index_that_was_made_steps_ago_is_said_to_have_been_kept(doubles):
    def program():
        levels = gpu.note("origin", apply("clamp", ft.of(DEGREES, "int64"), 24))
        for step in range(6):
            ft.look_up(levels, 24, count=8 * (step + 1))
        gpu.synchronize()

    run = doubles.call(program)
    made_by(run, "clamp")
    assert "and kept while the failed line ran 5 times" in prose(run.text)


def test_an_index_that_is_older_than_the_history_names_its_tensor(doubles):
    def program():
        levels = gpu.note("made", apply("clamp", ft.of(DEGREES, "int64"), 24))
        long_ago()
        ft.look_up(apply("copy", levels), 24)
        gpu.synchronize()

    run = doubles.call(program)
    assert user_line(origin_of(run, "held", "history")["allocated"]) == run.expected["made"]
    assert "24 goes back to the int64 [64] tensor" in prose(run.text)
    assert "it is older than the calls that gtrace keeps" in prose(run.text)


@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_an_element_that_nothing_wrote_is_said_to_be_a_leftover(doubles, dtype):
    def program():
        values = ft.of([i % 23 for i in range(64)], dtype)
        ft.of([1 << 40 if dtype == "int64" else math.nan] * 64, dtype)
        empty = gpu.note("made", ft.Tensor((64,), dtype))
        moved = apply("copy", apply("copy", values, out=empty, count=63))
        if dtype == "int64":
            ft.look_up(moved, 24)
        fail_on(moved)

    run = doubles.call(program)
    assert user_line(origin_of(run, "unwritten")["allocated"]) == run.expected["made"]
    assert "no recorded work wrote that part of it" in prose(run.text)


def test_a_result_that_its_kernel_reaches_by_an_unseen_pointer_is_no_leftover(doubles):
    def program():
        x = ft.of(NUMBERS)
        result = ft.write_unseen("root", x, 3.0)
        fail_on(apply("add", result, x))

    assert doubles.call(program).report["origin"]["kind"] != "unwritten"


def test_weights_that_held_nan_are_named_and_no_origin_is(doubles):
    def program():
        weights = gpu.note("made", ft.of(NUMBERS))
        for step in range(4):
            loss = spread(apply("multiply", ft.of(NUMBERS), weights))
            ft.check_numbers(loss)
            gradient = apply("root", loss, 1000.0 if step == 2 else 0.0)
            ft.optimizer_step(apply, "add", weights, gradient, out=weights)
        gpu.synchronize()

    run = doubles.call(program)
    assert user_line(origin_of(run, "held", "optimizer")["allocated"]) == run.expected["made"]
    assert "The NaN was already in the weights or the optimizer's state" in prose(run.text)
    assert "GTRACE_NAN=1" in run.report["advice"]


def test_work_that_gives_other_results_when_run_again_proves_no_origin(doubles):
    def program():
        fail_on(spread(apply("root", apply("jitter", ft.of([-1e7, *NUMBERS])))))

    run = doubles.call(program)
    origin_of(run, "held", "differs")
    assert "does not give the job's results" in prose(run.text)


def test_an_origin_after_such_work_is_still_found_from_its_surviving_result(doubles):
    def program():
        noisy = apply("jitter", ft.of([-1e7, *NUMBERS]))
        fail_on(spread(gpu.note("origin", apply("root", noisy))))

    made_by(doubles.call(program), "root")


def test_an_origin_whose_input_depends_on_state_that_has_moved_on_is_not_claimed(doubles):
    def program():
        state = ft.of([math.nan, 5.0])
        gpu.synchronize()
        counter = ft.of([1.0, 1.0])
        long_ago()
        harmless = apply("root", apply("multiply", counter, -1.0), -1.5)
        apply("add", counter, 1.0, out=counter)
        poisoned = apply("multiply", apply("maximum", state), math.nan)
        fail_on(apply("add", apply("maximum", harmless), poisoned))

    origin = doubles.call(program).report["origin"]
    assert not (origin["kind"] == "made" and origin["work"][0]["kernel"].startswith("root"))


def test_a_counter_that_the_work_raises_does_not_hide_the_origin(doubles):
    def program():
        counter = ft.of([0.0] * 64)
        long_ago()
        x = gpu.note("origin", apply("root", ft.of(NUMBERS), 3.0))
        apply("add", counter, 1.0, out=counter)
        fail_on(spread(apply("add", x, counter)))

    made_by(doubles.call(program), "root")


def test_work_whose_input_is_gone_is_passed_over(doubles):
    def program():
        cache = ft.of(NUMBERS)
        long_ago()
        key = gpu.note("origin", apply("root", ft.of(NUMBERS), 3.0))
        cache = apply("add", cache, key)
        fail_on(spread(cache, 6))

    made_by(doubles.call(program), "root")


def test_an_origin_whose_input_is_gone_is_not_claimed(doubles):
    def program():
        x = ft.of(NUMBERS)
        long_ago()
        x = apply("root", x, 3.0)
        fail_on(spread(x, 6))

    run = doubles.call(program)
    assert origin_of(run, "held", "inputs")["work"][0]["kernel"].startswith("root")


def test_a_result_of_no_known_type_can_be_the_origin(doubles):
    def program():
        x = gpu.note("origin", untyped("root", ft.of(NUMBERS), 3.0))
        fail_on(spread(apply("add", x, 1.0)))

    made_by(doubles.call(program), "root")


@pytest.mark.parametrize("also_typed", [False, True])
def test_a_nan_is_followed_through_a_result_of_no_known_type(doubles, also_typed):
    def program():
        x = gpu.note("origin", apply("root", ft.of(NUMBERS), 3.0))
        moved = untyped("copy", x)
        fail_on(spread(apply("add", moved, x if also_typed else 1.0)))

    made_by(doubles.call(program), "root")


def test_an_index_is_followed_through_one_too(doubles):
    def program():
        levels = gpu.note("origin", apply("clamp", ft.of(DEGREES, "int64"), 24))
        moved = untyped("copy", levels)
        ft.look_up(apply("add", moved, 0), 24)
        gpu.synchronize()

    made_by(doubles.call(program), "clamp")


@pytest.mark.parametrize("in_place", [False, True])
def test_a_buffer_of_no_known_type_does_not_count_as_clean(doubles, in_place):
    def program():
        x = untyped("root", ft.of(NUMBERS), 0.0 if in_place else 3.0)
        x = apply("root", x, 3.0, out=x) if in_place else untyped("add", x, 1.0)
        fail_on(spread(apply("multiply", x, 1.0)))

    origin_of(doubles.call(program), "held", "unknown-work")


def test_a_nan_passes_through_the_workspace_of_one_operator(doubles):
    def program():
        workspace = ft.Tensor((64,), typed=False).set_bytes(0)
        x = gpu.note("origin", apply("root", ft.of(NUMBERS), 3.0))
        fail_on(apply("add", apply("multiply", x, 2.0, out=workspace), 1.0))

    made_by(doubles.call(program), "root")


def test_buffers_that_the_program_uses_again_and_again_are_followed(doubles):
    def program():
        x, left, right = ft.of(NUMBERS), ft.Tensor((64,)), ft.Tensor((64,))
        long_ago()
        gpu.note("origin", apply("root", x, 3.0, out=left))
        fail_on(apply("add", left, 1.0, out=right))

    made_by(doubles.call(program), "root")


def test_a_collective_is_never_run_again(doubles):
    def program():
        x = apply("root", ft.of(NUMBERS), 3.0)
        apply("add", x, 1.0, out=x, kernel="ncclDevKernel_AllReduce")
        fail_on(spread(x))

    origin_of(doubles.call(program), "held", "collective")


@pytest.mark.parametrize("checked_in_graph", [False, True])
def test_a_value_is_followed_through_a_graphs_replays(doubles, checked_in_graph):
    def program():
        x = ft.of(NUMBERS)
        ft.check_numbers(spread(apply("root", x)))
        gpu.synchronize()
        with ft.captured() as graph:
            y = spread(gpu.note("origin", apply("root", spread(x))), 30)
            if checked_in_graph:
                ft.check_numbers(y)
        executable = graph.instantiate()
        for step in range(4):
            x.upload([-1.0 if step == 3 else 1.0, *NUMBERS[1:]])
            gpu.replay(executable, ft.Current.stream)
            if not checked_in_graph:
                ft.check_numbers(y)
        gpu.synchronize()

    origin = made_by(doubles.call(program), "root")
    assert origin["inputs"][0]["min"] == -8


def refill(waits):
    def program():
        staging = (ctypes.c_int64 * 64).from_address(gpu.new.MemHostAlloc(512, 0))
        rows = ft.Tensor((64,), "int64")
        ft.module()
        with contextlib.nullcontext() if waits else gpu.queued():
            for size, last in ((64, 63), (192, 192 if waits else 191)):
                staging[:] = [i * size // 64 for i in range(63)] + [last]
                gpu.note("origin", rows.upload(staging))
                ft.look_up(rows, size)
                if waits:
                    gpu.synchronize()
        gpu.synchronize()

    return program


def test_a_pinned_buffer_that_was_refilled_too_early_is_found(doubles):
    run = doubles.call(refill(waits=False))
    made_by(run, "copy", kind="refilled")
    assert "overwrote a pinned buffer while a copy from it was still queued" in prose(run.text)
    assert "Next: Wait for the copy at" in run.text


def test_a_pinned_buffer_that_was_refilled_in_time_is_not(doubles):
    made_by(doubles.call(refill(waits=True)), "copy", kind="uploaded")


def test_what_was_uploaded_is_not_in_the_trace(doubles):
    secret = 0x1122334455667788

    def program():
        ft.of([secret] * 4, "int64")
        nan_made_early()

    run = doubles.call(program)
    unpacked = subprocess.check_output(["zstd", "-dc", run.trace])
    assert b"test_record_origins.py" in unpacked
    assert struct.pack("<q", secret) not in unpacked


def test_a_capsule_has_enough_to_follow_the_value_later(doubles):
    run = doubles.call(nan_made_early)
    command = [doubles.gtrace.path, "replay", "--json"]
    origin = json.loads(doubles.run(command, traced=False).stdout)["origin"]
    assert (origin["kind"], user_line(origin["work"][0])) == ("made", run.expected["origin"])


def planted(seed, actions):
    """Random work, in which one launch makes the fatal NaN. Each letter is a kind of step."""

    def program():
        chance = random.Random(seed)
        weights = [ft.of([chance.uniform(0.5, 1) for _ in range(64)]) for _ in range(3)]
        live, counter = [ft.of(NUMBERS) for _ in range(3)], ft.of([0.0] * 64)
        long_ago()
        x, origin = ft.of(NUMBERS), chance.randrange(60)
        for step in range(60):
            other = chance.choice(weights + live)
            action = "plant" if step == origin else chance.choice(actions)
            if action == "plant":
                x = gpu.note("origin", apply("root", x, ft.of([1e30] * 3 + [0.0] * 61)))
            elif action in "am":
                x = apply("add", x, other) if action == "a" else apply("multiply", x, weights[0])
            elif action == "i":
                apply("add", x, 1.0, out=x)
            elif action == "u":
                moved = untyped("multiply", x, 0.7)
                x = apply("add", moved, chance.choice([x, weights[2]]))
            elif action == "c":
                x = x.clone()
            elif action == "d":
                unused = apply("root", weights[1], 5.0)
                x = apply("add", x, apply("where", unused, ft.of([0.0] * 64)))
            elif action == "s":
                x = apply("add", x, apply("add", counter, 1.0, out=counter))
            else:
                live[chance.randrange(3)] = x.clone()
        fail_on(x)

    return program


@pytest.mark.parametrize("seed", range(6))
def test_the_origin_is_found_in_random_programs(doubles, seed):
    made_by(doubles.call(planted(seed, "aaammicdu")), "root")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("hazards", ["s", "k"], ids=["state", "lost inputs"])
def test_no_wrong_origin_is_named_in_those_that_cannot_all_be_run_again(doubles, seed, hazards):
    run = doubles.call(planted(seed, "aaammicdu" * 3 + hazards))
    origin = run.report["origin"]
    assert origin["kind"] in ("made", "held"), describe(run)
    if origin["kind"] == "made":
        made_by(run, "root")

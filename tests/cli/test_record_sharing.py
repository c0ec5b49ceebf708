"""Other profilers beside gtrace, on the doubles."""

import ctypes
import json
import os
import shutil
import sys

import fakecuda as cuda
import fakeprofiler as other
import fakexla
import pytest
from fakecuda import cu, launch, synchronize
from verdicts import assert_clean, exactly

TIMING = {"GTRACE_PROFILE": "timing"}
CUDA_13_3 = {"FAKE_CUPTI_VERSION": 130300, "FAKE_CUDA_VERSION": 13030}
CONFLICT = "gtrace holds CUPTI, so"
STEPS_ASIDE = "gtrace: tracing stopped: another profiler needs CUPTI to itself\n"

each_tier = pytest.mark.parametrize("tier", ["sampled", "timing", "counters"])


@pytest.fixture
def torch(doubles):
    doubles.settings["FAKE_LIBRARIES"] = other.TORCH
    return doubles


def work(name, count=5):
    for _ in range(count):
        launch(name, us=100)
    synchronize()


def fail():
    launch("embed", error=cuda.ASSERT, culprit=True)
    launch("later")
    synchronize()


def stop_as_torch_profiler_does():
    source = "def __exit__(): synchronize()\n__exit__()"
    code = compile(source, "/site-packages/torch/autograd/profiler.py", "exec")
    exec(code, {"synchronize": synchronize})


def timed(run):
    rows = json.loads(run.gtrace.output("top", "--json"))["rows"]
    return {row["name"].partition("(")[0]: (row["count"], row["total_ns"]) for row in rows}


def missed(run):
    notes = [note for note in run.report["notes"] if note["text"].startswith("not timed: ")]
    assert all(note["kind"] == "profile" for note in notes)
    return [note["text"].removeprefix("not timed: ").partition(" from ")[0] for note in notes]


@each_tier
@pytest.mark.parametrize("teardown", [False, True])
def test_each_profile_has_its_kernels_and_a_later_fault_is_exact(torch, tier, teardown):
    def program():
        profiler = other.Profiler()
        for count in (3, 7):
            work("outside")
            with profiler.profile() as seen:
                work("inside", count)
                stop_as_torch_profiler_does()
            assert (seen.records[other.KERNEL], seen.kernel_ns) == (count, count * 100_000)
            if teardown:
                profiler.tear_down()
        fail()

    run = torch.call(program, env={"GTRACE_PROFILE": tier})
    exactly(run)
    assert CONFLICT not in run.stderr
    assert missed(run) == ([] if tier == "sampled" else ["3 operations", "7 operations"])


@each_tier
def test_a_fault_inside_a_profile_is_exact(torch, tier):
    def program():
        with other.Profiler().profile():
            work("inside")
            fail()

    run = torch.call(program, env={"GTRACE_PROFILE": tier})
    exactly(run)
    assert len(missed(run)) == (tier != "sampled")


def test_timing_goes_on_around_a_profile_and_leaves_its_buffers_alone(torch):
    def program():
        work("before")
        with other.Profiler().profile() as seen:
            for _ in range(3):
                work("inside")
                cuda.pass_time(0.25)  # longer than the timing tier waits between flushes
        assert (seen.records[other.KERNEL], seen.buffers) == (15, 1)
        work("after", 6)

    run = torch.call(program, env=TIMING)
    assert timed(run) == {"before": (5, 500_000), "after": (6, 600_000)}
    assert run.report["profile"]["tier"] == "timing"
    assert missed(run) == ["15 operations"]


def test_a_long_profile_is_not_taken_for_a_theft_of_the_records(torch):
    def program():
        with other.Profiler().profile() as seen:
            for _ in range(9000):
                launch("inside", us=1)
            cuda.pass_time(0.5)
        assert seen.records[other.KERNEL] == 9000
        work("after")

    run = torch.call(program, env=TIMING)
    assert timed(run) == {"after": (5, 500_000)} and "going on" not in run.stderr


def test_the_records_change_hands_between_any_two_of_a_profilers_calls(torch):
    def program():
        profiler, seen = other.Profiler(), other.Seen()
        assert profiler.register() == 0
        work("between")
        profiler.switch(True)
        work("inside", 2)
        profiler.switch(False)
        work("paused", 3)  # its buffer is still out
        assert profiler.collect(ctypes.byref(seen)) == 0
        assert (seen.records[other.KERNEL], seen.mistimed, seen.foreign_buffers) == (2, 0, 0)
        launch("after", us=100)
        profiler.switch(False)
        synchronize()

    run = torch.call(program, env=TIMING)
    assert timed(run) == {"between": (5, 500_000), "after": (1, 100_000)}
    assert missed(run) == ["5 operations"]


def test_many_profiles_leave_few_notes(torch):
    def program():
        profiler = other.Profiler()
        for _ in range(80):
            with profiler.profile():
                work("inside", 1)
            work("outside", 1)

    run = torch.call(program, env=TIMING)
    assert missed(run) == [*["1 operation"] * 4, "76 operations in 76 stretches"]
    assert timed(run) == {"outside": (80, 8_000_000)}


@pytest.mark.parametrize("markers", ["events", "memory"])
def test_a_profile_has_none_of_gtraces_records(torch, markers):
    def program():
        stream = cuda.stream()
        with cuda.capture(stream) as graph:
            for _ in range(3):
                launch("node", stream)
        executable = graph.instantiate()
        with other.Profiler().profile(other.EVENT, other.WAIT, other.OVERHEAD) as seen:
            cuda.replay(executable, stream)
            launch("plain", stream, us=5000)
            event = cuda.record(stream)
            cuda.pass_time(0.01)
            cu.EventQuery(event)
        kinds = (other.KERNEL, other.EVENT, other.WAIT, other.OVERHEAD)
        cuda.expect("records", [seen.records[kind] for kind in kinds])

    traced = torch.call(program, env={"GTRACE_GRAPH_STRIDE": 1, "GTRACE_MARKERS": markers})
    assert traced.expected["records"] == "[4, 1, 1, 1]"
    assert torch.call(program, traced=False).expected["records"] == "[4, 1, 1, 1]"


def test_a_profile_has_none_of_the_watchers_calls(torch):
    def program():
        launch("long", gate=1)
        with other.Profiler().profile(other.DRIVER) as seen:
            queries = cuda.counts().event_queries
            cuda.step_watcher(20)
            assert cuda.counts().event_queries >= queries + 20
            cuda.open_gate(1)
        assert seen.records[other.DRIVER] == 1  # its own synchronisation

    torch.call(program)


def test_a_profiler_gets_the_callbacks_that_it_asks_for_and_no_others(torch):
    def program():
        profiler = other.Profiler()
        assert profiler.subscribe() == 0
        assert profiler.listen(True, other.RESOURCE_DOMAIN, other.CONTEXT_CREATED) == 0
        cuda.create_context()
        work("unheard")
        assert profiler.callbacks(other.RESOURCE_DOMAIN, other.ALL) == 1
        assert profiler.callbacks(other.DRIVER_DOMAIN, other.ALL) == 0

        assert profiler.listen(True, other.DRIVER_DOMAIN, other.ALL) == 0
        work("heard")
        cuda.pass_time(0.01)
        assert profiler.listen(False, other.DRIVER_DOMAIN, other.ALL) == 0
        work("unheard")
        assert profiler.callbacks(other.DRIVER_DOMAIN, other.LAUNCH_KERNEL) == 10
        cuda.expect("heard", profiler.callbacks(other.DRIVER_DOMAIN, other.ALL))

    assert torch.call(program).expected == torch.call(program, traced=False).expected


@pytest.mark.parametrize("how", ["callback", "domain", "all", "unsubscribe"])
def test_a_profiler_turns_off_only_its_own_callbacks(torch, how):
    def program():
        def cost():
            before = cuda.counts().callbacks
            work("step")
            return cuda.counts().callbacks - before

        work("step")
        profiler, alone = other.Profiler(), cost()
        which = other.LAUNCH_KERNEL if how == "callback" else other.ALL
        domain = other.ALL if how == "all" else other.DRIVER_DOMAIN
        assert profiler.subscribe() == profiler.listen(True, domain, which) == 0
        launch("heard")
        assert profiler.callbacks(other.DRIVER_DOMAIN, other.LAUNCH_KERNEL) == 2
        if how == "unsubscribe":
            assert profiler.unsubscribe() == 0
            assert profiler.listen(True, domain, which) != 0
        else:
            assert profiler.listen(False, domain, which) == 0
        assert cost() == alone
        fail()

    exactly(torch.call(program))


def test_two_profilers_exclude_each_other_as_they_would_without_gtrace(torch):
    def program():
        fakexla.domain()
        first, second = other.Profiler(), other.Profiler(other.XLA)
        assert (first.subscribe(), second.subscribe()) == (0, other.TAKEN)
        assert (first.unsubscribe(), second.subscribe()) == (0, 0)
        fail()

    exactly(torch.call(program))


@pytest.mark.parametrize("tier", ["sampled", "timing"])
def test_xla_finds_gtraces_answers_and_the_user_hears_what_it_loses(doubles, tier):
    def program():
        fakexla.domain()
        profiler = other.Profiler(other.XLA)
        assert profiler.finds_itself() & 1
        assert profiler.subscribe_v2() == other.NOT_SUPPORTED
        with profiler.profile() as seen, fakexla.module("jit_step"):
            work("inside")
        assert seen.records[other.KERNEL] == 5
        profiler.tear_down()
        fail()

    run = doubles.call(program, env={"GTRACE_PROFILE": tier})
    exactly(run)
    assert run.stderr.count("without the names of their XLA operations") == 1


@pytest.mark.parametrize("library", [other.TORCH, other.XLA], ids=["imports", "looks up"])
@pytest.mark.parametrize("own_copy", [False, True])
def test_any_profiler_that_is_loaded_after_cuda_started_is_served(doubles, library, own_copy):
    shutil.copy(doubles.build.doubles / library, doubles.folder / "libunknown.so")

    def program():
        profiler = other.Profiler("./libunknown.so")
        with profiler.profile() as seen:
            work("inside")
        assert seen.records[other.KERNEL] == 5
        fail()

    copy = doubles.build.doubles / "libcupti-old.so.12"
    exactly(doubles.call(program, env={"GTRACE_CUPTI": copy if own_copy else None}))


@pytest.mark.parametrize("first", [other.TORCH, "libcupti-old.so.12"])
def test_pytorch_is_served_whichever_copy_of_cupti_gtrace_takes(doubles, first):
    def program():
        with other.Profiler().profile() as seen:
            work("inside")
            stop_as_torch_profiler_does()
        assert seen.records[other.KERNEL] == 5
        fail()

    libraries = f"{first} {other.TORCH} libcupti-old.so.12"
    assert CONFLICT not in exactly(doubles.call(program, env={"FAKE_LIBRARIES": libraries})).stderr


def through_ctypes(doubles, function, found_early, library="libcupti.so.13", **settings):
    script = doubles.folder / "subscriber.py"
    script.write_text(f"""
import ctypes, fakecuda as cuda
def find():
    return getattr(ctypes.CDLL({library!r}), {function!r})
def program():
    cuda.launch("before")
    heard, handle = [], ctypes.c_void_p()
    hear = ctypes.CFUNCTYPE(None)(lambda: heard.append(1))
    assert (early or find())(ctypes.byref(handle), hear, None, cuda.words(40, 0, 0, 0, 1)) == 0
    cupti = ctypes.CDLL({library!r})
    assert cupti.cuptiEnableCallback(1, handle, {other.DRIVER_DOMAIN}, {other.LAUNCH_KERNEL}) == 0
    cuda.launch("heard")
    assert len(heard) == 2 and cupti.cuptiUnsubscribe(handle) == 0
    assert (early or find())(ctypes.byref(handle), hear, None, cuda.words(40, 0, 0, 0, 1)) == 0
    cuda.synchronize()
early = {found_early} and find()
cuda.run(program)
""")
    return doubles.run([sys.executable, script], preload=True, env=settings)


@pytest.mark.parametrize("library", ["libcupti.so.13", "libcupti-old.so.12"])
def test_a_subscriber_in_python_is_served(doubles, library):
    assert_clean(through_ctypes(doubles, "cuptiSubscribe", False, library))


@pytest.mark.parametrize("tier", ["sampled", "timing"])
@pytest.mark.parametrize(
    ("function", "found_early"),
    [("cuptiSubscribe", True), ("cuptiSubscribe_v2", True), ("cuptiSubscribe_v2", False)],
)
def test_gtrace_steps_aside_for_a_subscriber_that_it_cannot_serve(
    doubles, function, found_early, tier
):
    run = through_ctypes(doubles, function, found_early, **CUDA_13_3, GTRACE_PROFILE=tier)
    assert run.stderr == STEPS_ASIDE
    assert (run.report["verdict"], run.report["counts"]["launches"]) == ("incomplete", 1)


def test_a_rival_leaves_a_running_profiler_its_place(torch):
    def program():
        profiler, subscribe = other.Profiler(), ctypes.CDLL("libcupti.so.13").cuptiSubscribe_v2
        rival = (cuda.words(0), ctypes.CDLL(None).getpid, None, cuda.words(40, 0, 0, 0, 0))
        with profiler.profile() as seen:
            assert subscribe(*rival) == other.TAKEN
            work("inside")
        assert seen.records[other.KERNEL] == 5
        assert profiler.unsubscribe() == subscribe(*rival) == 0
        assert profiler.subscribe() == other.TAKEN

    assert torch.call(program, env=TIMING).stderr == STEPS_ASIDE


def test_a_forked_child_may_stop_the_profile_that_it_inherited(torch):
    def program():
        profiler = other.Profiler()
        with profiler.profile() as seen:
            work("inside")
            if not os.fork():
                os._exit(profiler.unsubscribe())
            assert os.wait()[1] == 0
            work("inside")
        assert seen.records[other.KERNEL] == 10
        fail()

    exactly(torch.call(program, env=TIMING))


def beside_a_sharer(doubles, comes_first, **settings):
    script = doubles.folder / "sharer.py"
    script.write_text(f"""
import ctypes, fakecuda as cuda
sharer = ctypes.CDLL("libsharer.so")
def subscribe(now):
    if now:
        cuda.expect("subscribed", sharer.sharer_subscribe())
def program():
    subscribe({not comes_first})
    cuda.launch("embed", error=cuda.ASSERT, culprit=True)
    cuda.expect("heard", ctypes.c_int.in_dll(sharer, "sharer_launches").value)
    cuda.synchronize()
subscribe({comes_first})
cuda.run(program)
""")
    return doubles.run([sys.executable, script], preload=True, env=settings)


@pytest.mark.parametrize("comes_first", [False, True])
def test_cuptis_own_sharing_serves_a_tool_that_asks_for_it(doubles, comes_first):
    run = beside_a_sharer(doubles, comes_first, **CUDA_13_3, **TIMING)
    assert (run.expected["subscribed"], run.expected["heard"]) == (0, 1)
    assert run.report["confidence"] == "exact"
    assert "another profiler in this process has CUPTI" in run.stderr
    assert run.report["profile"]["tier"] == "sampled"


def test_jaxs_profiler_is_told_when_cuptis_own_sharing_shuts_it_out(doubles):
    def program():
        source = "def start_trace(): cu.DeviceGetCount(count)\nstart_trace()"
        code = compile(source, "/site-packages/jax/_src/profiler.py", "exec")
        exec(code, {"cu": cu, "count": cuda.words(0)})

    run = doubles.call(program, env={**CUDA_13_3, "FAKE_LIBRARIES": "libsharer.so"})
    assert f"{CONFLICT} JAX's profiler" in run.stderr


def test_a_sharer_that_came_first_is_joined_even_with_pytorch_loaded(torch):
    run = beside_a_sharer(torch, True, **CUDA_13_3)
    assert (run.expected["heard"], run.report["confidence"]) == (1, "exact")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {**CUDA_13_3, "FAKE_CUDA_VERSION": 13000},
        {**CUDA_13_3, "FAKE_LIBRARIES": other.TORCH},
    ],
    ids=["old CUPTI", "old driver", "PyTorch"],
)
def test_gtrace_subscribes_alone_where_cuptis_sharing_would_not_do(doubles, settings):
    run = beside_a_sharer(doubles, False, **settings, **TIMING)
    assert (run.expected["subscribed"], run.expected["heard"], run.stderr) == (0, 1, STEPS_ASIDE)
    assert run.report["profile"]["tier"] == "timing"


def test_gtrace_subscribes_alone_where_cuptis_sharing_is_refused(doubles):
    settings = {**CUDA_13_3, **TIMING, "FAKE_CUPTI_REFUSE": "cuptiSubscribe_v2:27"}
    run = doubles.call(fail, env={**settings, "FAKE_LIBRARIES": "libsharer.so"})
    assert exactly(run).report["profile"]["tier"] == "timing"

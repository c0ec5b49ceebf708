"""gtrace.rescue() on the doubles: with plain CUDA arrays, and with a real PyTorch and NumPy."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from harness import CLIENT_FOLDER

MODULE_FOLDER = Path(__file__).resolve().parents[2] / "src/python"
PRELUDE = """
import collections, ctypes, dataclasses, os, pickle, signal, threading, warnings
import fakecuda as gpu, gtrace

class Array:
    def __init__(self, address, *shape, typestr="<i8", **more):
        self.address = address
        self.__cuda_array_interface__ = dict(
            version=3, data=(address, False), shape=shape, typestr=typestr, **more
        )

def array(values, upload=gpu.upload):
    return Array(upload(values), len(values))

def values(host):
    interface = host.__array_interface__
    data, size = interface["data"], 8 * interface["shape"][0]
    if isinstance(data, tuple):  # NumPy is installed
        return host.tolist()
    return memoryview(data)[interface["offset"] :][:size].cast("q").tolist()

def failure(call, *arguments):
    try:
        call(*arguments)
    except (Exception, KeyboardInterrupt) as error:
        return f"{type(error).__name__}: {error}"
    return "none"

def fail(error=gpu.ASSERT, **options):
    gpu.launch("bad", error=error, **options)
    assert gpu.status("cuCtxSynchronize") == error

def warned(obj):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        gtrace.rescue(obj)
    assert all((w.category, w.filename) == (gtrace.RescueWarning, __file__) for w in caught)
    return " | ".join(str(each.message) for each in caught) or "nothing"

warnings.simplefilter("error", gtrace.RescueWarning)
gpu.start()
"""
TORCH_PRELUDE = """
import numpy, torch
from faketorch import bytes_at, cuda

def same(rescued, truth):
    described = lambda t: (type(t), t.device, t.dtype, t.shape, t.stride(), t.storage_offset())
    assert described(rescued) == described(truth), (described(rescued), described(truth))
    assert bytes(rescued.untyped_storage()) == bytes(truth.untyped_storage())
"""


@pytest.fixture
def job(doubles, build, tmp_path):
    """Runs a program. It fails at an assert, or at a warning outside warned()."""
    if build.sanitizer:
        pytest.skip("the plain build tests the module")
    doubles.settings = {
        "PYTHONPATH": f"{MODULE_FOLDER}:{CLIENT_FOLDER}",
        "FAKE_CUDA_HOLDS_DATA": 1,
        "GTRACE_POSTMORTEM": "off",
    }

    def run(text, python=sys.executable, prelude="", traced=True, **env):
        (tmp_path / "job.py").write_text(prelude + PRELUDE + textwrap.dedent(text))
        return doubles.run([python, tmp_path / "job.py"], env=env, traced=traced)

    return run


@pytest.fixture(params=os.environ.get("TEST_TORCH_PYTHONS", "").split(":"))
def torch_job(request, job):
    if not request.param:
        pytest.skip("needs a Python with PyTorch in TEST_TORCH_PYTHONS")
    return lambda text: job(text, request.param, TORCH_PRELUDE)


@pytest.mark.parametrize("error", [700, 710, 716, 719])
def test_memory_comes_back_after_a_sticky_error_which_stays(job, error):
    run = job(
        f"""
        kept = array([3, -1, 4])
        fail({error})
        gpu.expect("values", values(gtrace.rescue(kept)))
        gpu.expect("copy", gpu.status("cuMemcpyDtoH_v2", gpu.words(0), kept.address, 8))
        """,
        GTRACE_POSTMORTEM=None,
    )
    assert (run.expected["values"], run.expected["copy"]) == ("[3, -1, 4]", error)
    assert "Failed kernel" in run.text and run.report["error"]["code"] == error


def test_every_kind_of_own_memory_and_many_pieces_are_read(job):
    job("""
        size = 14 << 20
        ranged = gpu.new.MemAddressReserve(size, 0, 0, 0)
        for offset in range(0, size, 2 << 20):
            gpu.cu.MemMap(ranged + offset, 2 << 20, 0, gpu.physical_memory(2 << 20), 0)
        places = [gpu.new.MemAlloc_v2(size), gpu.new.MemAllocAsync(size, 0), ranged]
        places.append(gpu.new.MemHostAlloc(size, 0))
        truths = [os.urandom(size) for _ in places]
        for place, truth in zip(places, truths):
            for offset in range(0, size, 2 << 20):
                gpu.cu.Memcpy(place + offset, truth[offset:], 2 << 20)
        fail()
        rescued = gtrace.rescue([Array(place + 8, size // 8 - 2) for place in places])
        assert [values(each) for each in rescued] == [
            memoryview(truth).cast("q")[1:-1].tolist() for truth in truths
        ]
        """)


def test_the_nest_keeps_its_types_and_what_it_shares(job):
    job("""
        Pair = collections.namedtuple("Pair", "left right")
        Record = dataclasses.make_dataclass("Record", ["field"], frozen=True)
        class Settings(dict):
            __getattr__ = dict.__getitem__
        one, others = array([1]), [threading.Lock(), Settings(rate=1), Array, os, None, "text"]
        nest = collections.OrderedDict(pair=Pair(one, (one, 2)), record=Record(array([5])))
        nest.update(lists=collections.defaultdict(list, {7: [one]}), others=others, itself=nest)
        nest.version = 3
        fail()
        new = gtrace.rescue(nest)
        assert [type(each) for each in new.values()] == [type(each) for each in nest.values()]
        assert list(new) == list(nest) and new["itself"] is new and new.version == 3
        host = new["pair"].left
        assert values(host) == [1] and values(new["record"].field) == [5]
        assert new["pair"].right[0] is host and new["lists"][7][0] is host and new["lists"][8] == []
        assert new["others"] is not others and list(map(id, new["others"])) == list(map(id, others))
        assert nest["pair"].left is one and nest["lists"] == {7: [one]}
        assert values(pickle.loads(pickle.dumps(host))) == [1]
        """)


def test_a_healthy_job_waits_for_queued_work_and_goes_on_unchanged(job):
    run = job(
        """
        module, side = gpu.Module(), gpu.stream()
        first = array([0, 0])
        gpu.use_device(1)
        second = array([7])
        gpu.use_device(0)
        gpu.launch("slow", side, gate=1)
        module.use("set_all", first.address, 2, 9, side)
        gpu.use_device(1)
        current = gpu.current_context()
        threading.Timer(0.5, gpu.open_gate, [1]).start()
        gpu.expect("values", [values(each) for each in gtrace.rescue([first, second])])
        assert gpu.current_context() == current
        gpu.launch("good")
        gpu.synchronize()
        """,
        FAKE_CUDA_DEVICES=2,
    )
    assert run.expected["values"] == "[[9, 9], [7]]" and run.stderr == ""
    assert (run.report["verdict"], run.report["counts"]["launches"]) == ("clean", 3)
    assert run.gtrace.output("log").count("cuCtxSynchronize") == 1


def test_a_fault_that_only_the_rescue_meets_is_reported_and_left_for_the_program(job):
    run = job("""
        target, apart = array([1]), array([2])
        gpu.launch("bad", error=gpu.ASSERT, data=target.address, gate=1)
        threading.Timer(0.3, gpu.open_gate, [1]).start()
        gpu.expect("warning", warned([target, apart]))
        gpu.expect("next", gpu.status("cuCtxSynchronize"))
        """)
    assert run.expected["warning"].endswith("may have written to obj[0]")
    assert run.expected["next"] == 710 and "Failed kernel (exact): bad" in run.text


def test_a_capture_is_refused_and_stays_whole(job):
    run = job("""
        kept, side = array([1]), gpu.stream()
        with gpu.capture(side) as graph:
            gpu.launch("good", side)
            gpu.expect("failure", failure(gtrace.rescue, kept))
        gpu.replay(graph.instantiate())
        assert values(gtrace.rescue(kept)) == [1]
        """)
    assert run.expected["failure"].startswith("RuntimeError: cannot rescue now: a CUDA graph is")


def test_ctrl_c_ends_the_wait_for_a_kernel(job):
    job("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        kept = array([1])
        gpu.launch("endless", gate=1)
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        assert failure(gtrace.rescue, kept) == "KeyboardInterrupt: "
        gpu.open_gate(1)
        assert values(gtrace.rescue(kept)) == [1]
        """)


@pytest.mark.parametrize(
    "address, module, reason",
    [
        ("gpu.upload([6], gpu.new.MemAllocManaged(8, 1))", None, "it is in managed memory"),
        ("gpu.new.IpcOpenMemHandle_v2(Handle(b'peer'), 0)", None, "it is another process's memory"),
        ("gpu.upload([6])", "refuses", "NVIDIA's kernel module does not give it"),
        ("gpu.upload([6])", "absent", "NVIDIA's kernel module does not give it"),
    ],
)
def test_what_only_a_working_cuda_can_read_raises_after_a_fault(job, address, module, reason):
    run = job(
        f"""
        class Handle(ctypes.Structure):
            _fields_ = [("path", ctypes.c_char * 64)]
        with open("peer", "wb") as memory:
            memory.write(bytes(gpu.words(6)).ljust(4096, bytes(1)))
        nest = dict(weights=[Array({address}, 1)])
        gpu.expect("before", values(gtrace.rescue(nest)["weights"][0]))
        fail()
        gpu.expect("after", failure(gtrace.rescue, nest))
        """,
        FAKE_KMD=module,
    )
    assert run.expected["before"] == "[6]" and reason in run.expected["after"]
    assert run.expected["after"].startswith("RuntimeError: cannot read obj['weights'][0] at 0x")


def test_memory_that_is_not_there_raises_and_harms_nothing(job):
    run = job("""
        freed, short = gpu.new.MemAlloc_v2(4 << 20), gpu.virtual_memory(2 << 20)
        gpu.cu.MemFree_v2(freed)
        for each in Array(freed, 1), Array(0, 1), Array(short, 1 << 20):
            print(failure(gtrace.rescue, each))
        gpu.synchronize()
        """)
    assert run.stdout.count("no GPU memory is allocated there") == 3
    assert run.report["verdict"] == "clean" and not run.report["errors"]


def test_a_read_that_blocks_raises(job):
    run = job("""
        kept = array([1])
        fail()
        os.environ["FAKE_KMD"], gtrace._memory.PATIENCE_SECONDS = "blocks", 0.3
        print(failure(gtrace.rescue, kept), flush=True)
        os._exit(0)
        """)
    assert "RuntimeError: cannot read GPU memory: the driver has not answered" in run.stdout


def test_what_cannot_be_rebuilt_says_what_to_pass(job):
    run = job("""
        class Holder:
            def __init__(self): self.parts = [array([1])]
        class Stubborn(dict):
            def __deepcopy__(self, memo): return self
        class Strict(dict):
            __getattr__ = dict.__getitem__
        one = array([1])
        odd = Array(one.address, 1, typestr="|O8"), Array(one.address, 1, mask=one)
        for each in [Holder()], Stubborn(a=one), Strict(a=one), *odd:
            print(failure(gtrace.rescue, each))
        """)
    assert [line.removeprefix("TypeError: ") for line in run.stdout.splitlines()] == [
        "cannot rescue obj[0].parts[0]: it is inside a Holder; pass it in a dict",
        "cannot rescue obj['a']: its container keeps it; pass a plain dict",
        "cannot copy a container (KeyError('__deepcopy__')); pass plain dicts",
        "cannot rescue obj: its elements are not plain data",
        "cannot rescue obj: it is masked; pass its data and its mask",
    ]


def test_a_process_that_is_not_traced_is_told_so(job):
    program = """
        assert gtrace.rescue({"a": [1, 2.0]}) == {"a": [1, 2.0]}
        print(failure(gtrace.rescue, array([1])))
        """
    assert "only in a process that it traces" in job(program, traced=False).stdout
    program = """
        kept = array([1])
        if not os.fork():
            print(failure(gtrace.rescue, kept), flush=True)
            os._exit(0)
        os.wait()
        """
    assert "forked child" in job(program).stdout


def test_it_works_from_an_exit_handler(job):
    run = job("""
        import atexit
        kept = array([8])
        atexit.register(lambda: gpu.expect("values", values(gtrace.rescue(kept))))
        fail()
        """)
    assert run.expected["values"] == "[8]"


def test_only_what_the_failed_kernel_was_given_is_doubted(job):
    run = job(
        """
        given, apart = array([1, 2], gpu.tensor), array([3], gpu.tensor)
        gpu.launch("earlier", data=apart.address)
        gpu.synchronize()
        fail(data=given.address + 8)
        gpu.expect("both", warned({"apart": apart, "given": given}))
        gpu.expect("apart", warned(apart))
        """,
        FAKE_LIBRARIES="libc10_cuda.so",
    )
    assert run.expected["apart"] == "nothing"
    assert run.expected["both"] == (
        "bad may have been running at the fault, and may have written to obj['given']"
    )


@pytest.mark.parametrize("allocate", ["gpu.new_tensor(8)", "gpu.new.MemAllocAsync(8, 0)"])
def test_a_result_that_was_never_computed_is_doubted_but_older_tensors_are_not(job, allocate):
    run = job(
        f"""
        weights = Array(gpu.upload([1], {allocate}), 1)
        gpu.synchronize()
        with gpu.queued():
            gpu.launch("bad", error=gpu.ASSERT)
            loss = Array({allocate}, 1)
            gpu.launch("reduce", data=loss.address)
            gpu.launch("update", data=weights.address)
        gpu.status("cuCtxSynchronize")
        gpu.expect("warning", warned(dict(weights=weights, loss=loss)))
        """,
        FAKE_LIBRARIES="libc10_cuda.so",
    )
    assert run.expected["warning"].startswith("reduce was given obj['loss'] and was not seen to")
    assert "weights" not in run.expected["warning"]


@pytest.mark.parametrize(
    "program, warning",
    [
        ("gpu.launch('wild', data=1 << 40)", "wrote to a bad address"),
        ("gpu.launch('worn', error=214)", "of the hardware"),
        (
            "gpu.launch('beside', gpu.stream(), data=kept.address, gate=1); gpu.pass_time(0.05)\n"
            "gpu.launch('bad', gpu.stream(), error=gpu.ASSERT); gpu.wait_for_freeze()",
            "beside may have been running",
        ),
    ],
    ids=["stray", "hardware", "beside"],
)
def test_a_fault_that_may_reach_other_memory_warns(job, program, warning):
    run = job(f"kept = array([1])\n{program}\ngpu.expect('warning', warned(kept))")
    assert warning in run.expected["warning"]


def test_work_that_goes_on_on_another_gpu_is_not_awaited_for_ever(job):
    program = """
        gpu.use_device(1)
        gpu.launch("waiting", gate=1)
        gpu.use_device(0)
        kept = array([4])
        fail()
        gtrace._memory.PATIENCE_SECONDS = 2
        print(warned(kept), flush=True)
        os._exit(0)
        """
    assert "some GPU's work has not ended" in job(program, FAKE_CUDA_DEVICES=2).stdout


def test_after_tracing_has_stopped_it_rescues_and_says_that_it_cannot_tell(job):
    run = job("""
        kept = array([4])
        ctypes.CDLL("libcupti.so.13").fake_cupti_fail()
        gpu.expect("warning", warned(kept))
        warnings.simplefilter("ignore")
        assert values(gtrace.rescue(kept)) == [4]
        """)
    assert run.expected["warning"].startswith("gtrace is not tracing")


def test_with_no_trace_it_rescues_and_says_that_it_cannot_tell(job):
    run = job("""
        kept = array([4])
        fail()
        os.remove("trace.zst")
        gpu.expect("warning", warned(kept))
        """)
    assert run.expected["warning"].startswith("the trace does not tell")


OPERATOR = """
int {0}(int (*next)(), long function, void *parameters)
{{
    return next(function, 1L, 1L, 1L, 32L, 1L, 1L, 0L, 0L, parameters, 0L) + 1;
}}
"""


@pytest.mark.parametrize(
    "operator, writes",
    [("embedding", 0), ("index_Tensor", 0), ("gather_out", 1), ("index_put_", 1)],
)
def test_a_look_up_that_fails_does_not_put_its_table_in_doubt(job, tmp_path, operator, writes):
    symbol = f"_ZN2at4_ops{len(operator)}{operator}4callEv"
    command = ["cc", "-shared", "-fPIC", "-o", tmp_path / "ops.so", "-x", "c", "-"]
    source = OPERATOR.format(symbol)
    subprocess.run(command, input=source, text=True, check=True)
    run = job(
        f"""
        table = array([1], gpu.tensor)
        gpu.synchronize()
        parameters = gpu.arguments(table.address, error=gpu.ASSERT)
        operator = ctypes.CDLL("./ops.so").{symbol}
        operator(gpu.driver().cuLaunchKernel, gpu.WORD(gpu.kernel("bad")), parameters)
        gpu.expect("warning", warned(table))
        """,
        FAKE_LIBRARIES="libc10_cuda.so",
    )
    assert ("may have written" if writes else "nothing") in run.expected["warning"]


def test_real_pytorch_tensors_keep_all_that_describes_them(torch_job):
    torch_job("""
        kinds = "bool uint8 int64 float16 bfloat16 float64 complex64 float8_e4m3fn".split()
        truths = [(torch.rand(3, 8) * 2).int().to(getattr(torch, kind)) for kind in kinds]
        images = torch.randn(2, 3, 4, 5)
        truths += [images.contiguous(memory_format=torch.channels_last), images[1, :, ::2].mT]
        truths += [torch.tensor(2.5), torch.arange(4).expand(3, 4), images[:0]]
        tensors = [cuda(truth) for truth in truths]

        class Tagged(torch.nn.Parameter):
            pass
        flat, waves = torch.arange(12.0), torch.randn(4, dtype=torch.complex64)
        whole = cuda(flat)
        weight = Tagged(whole)
        weight.tag, weight.part = "decay", whole.as_strided((2, 2), (1, 4), 3)
        frozen = torch.nn.Parameter(cuda(flat), requires_grad=False)
        lazy = [cuda(waves).conj(), cuda(flat)._neg_view()]
        fail()
        assert failure(whole.cpu) != "none"

        for rescued, truth in zip(gtrace.rescue(tensors), truths):
            same(rescued, truth)
        new = gtrace.rescue([weight, frozen, {weight: whole}, whole.untyped_storage(), flat, lazy])
        assert [type(each) for each in new[:2]] == [Tagged, torch.nn.Parameter]
        assert (new[0].requires_grad, new[1].requires_grad, new[0].tag) == (True, False, "decay")
        same(new[0].part, flat.as_strided((2, 2), (1, 4), 3))
        sharers = new[0], new[0].part, new[2][new[0]]
        assert {each.untyped_storage().data_ptr() for each in sharers} == {new[3].data_ptr()}
        assert new[1].data_ptr() != new[3].data_ptr() and new[4] is flat
        assert torch.equal(new[5][0], waves.conj()) and torch.equal(new[5][1], -flat)
        """)


def test_real_pytorch_trains_on_from_a_rescued_checkpoint(torch_job):
    torch_job("""
        def make():
            model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.BatchNorm1d(8))
            return model, torch.optim.AdamW(model.parameters())
        def train(model, optimizer):
            optimizer.zero_grad()
            model(batch).sin().sum().backward()
            optimizer.step()
            return model(batch)
        batch, original = torch.randn(4, 8), make()
        train(*original)
        state = [each.state_dict() for each in original]
        state = torch.utils._pytree.tree_map_only(torch.Tensor, cuda, state)
        fail()
        torch.save(gtrace.rescue(state), "last.pt")
        resumed = make()
        for each, saved in zip(resumed, torch.load("last.pt")):
            each.load_state_dict(saved)
        assert torch.equal(train(*resumed), train(*original))
        """)


def test_real_pytorch_wrappers_are_rebuilt_and_the_rest_is_refused(torch_job):
    run = torch_job("""
        class Opaque(torch.Tensor):
            def __new__(cls, inner):
                new = torch.Tensor._make_wrapper_subclass(cls, inner.shape, device=inner.device)
                new.inner = inner
                return new
            @classmethod
            def __torch_dispatch__(cls, *arguments):
                raise NotImplementedError
        class Shard(Opaque):
            def __tensor_flatten__(self):
                return ["inner"], None
            @staticmethod
            def __tensor_unflatten__(parts, context, shape, strides):
                return Shard(parts["inner"])
        truth, model = torch.randn(5), torch.nn.Linear(1, 1)
        inner = cuda(truth)
        model.weight = torch.nn.Parameter(inner)
        fail()
        shard = gtrace.rescue(Shard(inner))
        assert type(shard) is Shard and shard.is_cpu
        same(shard.inner, truth)
        for each in Opaque(inner), {"model": model}, bytes_at(1 << 40, 8):
            print(failure(gtrace.rescue, each))
        """)
    opaque, model, unmapped = run.stdout.splitlines()[-3:]
    assert opaque.startswith("TypeError: cannot rescue obj: it is of the class Opaque")
    assert model.endswith("inside a Linear; pass obj['model'].state_dict()")
    assert unmapped.startswith("RuntimeError: cannot read obj at 0x10000000000")


def test_real_pytorch_tensors_that_no_storage_holds_whole_are_refused(torch_job):
    """This PyTorch cannot make them on a GPU, but they are told apart alike on any device."""
    run = torch_job("""
        plain, shrunk = torch.ones(2, 2), torch.ones(8)
        shrunk.untyped_storage().resize_(28)
        nested = torch.nested.nested_tensor([plain], layout=torch.jagged)
        quantized = torch.quantize_per_tensor(plain, 1.0, 0, torch.qint8)
        for each in plain.to_sparse(), plain.to_sparse_csr(), nested, quantized, shrunk, plain:
            print(failure(gtrace._tensors.check, each, "x").split(";")[0])
        """)
    assert run.stdout.splitlines()[-6:] == [
        *(f"TypeError: cannot rescue x: it is {kind}" for kind in ("sparse", "sparse", "nested")),
        "TypeError: cannot rescue x: it is quantized",
        "RuntimeError: cannot read x: its storage has been freed or shrunk",
        "none",
    ]


OPTIMIZER = """
class Stepper(torch.optim.Optimizer):
    def step(self, closure=None, then=None, stream=0):
        if closure:
            closure()
        gpu.launch("update", stream)
        if then:
            then()
weight = torch.nn.Parameter(cuda(torch.ones(4)))
optimizer = Stepper([weight], {})
bad = lambda stream=0: gpu.launch("bad", stream, error=gpu.ASSERT)
"""


@pytest.mark.parametrize(
    "program, is_amid",
    [
        ("optimizer.step(then=bad)", True),
        (
            "gpu.launch('bad', gpu.stream(), error=gpu.ASSERT, gate=1)\n"
            "def die(): gpu.pass_time(0.05); gpu.open_gate(1); gpu.synchronize()\n"
            "failure(optimizer.step, None, die)",
            True,
        ),
        (
            "side = gpu.stream()\n"
            "with gpu.capture(side) as graph:\n"
            "    optimizer.step(then=lambda: bad(side), stream=side)\n"
            "gpu.replay(graph.instantiate())",
            True,
        ),
        ("optimizer.step(); gpu.synchronize(); bad()", False),
        ("with gpu.queued(): bad(); optimizer.step()", False),
        ("with gpu.queued(): optimizer.step(bad)", False),
    ],
    ids=["in-it", "cut-short", "in-a-graph", "after-it", "before-it", "in-its-closure"],
)
def test_real_pytorch_warns_only_of_a_fault_amid_an_optimizer_step(torch_job, program, is_amid):
    run = torch_job(f"{OPTIMIZER}{program}\ngpu.expect('warning', warned(weight))")
    assert ("amid an optimizer step" if is_amid else "nothing") in run.expected["warning"]


def test_real_numpy_gets_the_types_and_strides_and_views_share_memory(torch_job):
    torch_job("""
        base = numpy.arange(24, dtype=numpy.int64)
        address, grid = gpu.upload(base.tolist()), base.reshape(4, 6)
        truths = [grid, grid.T, grid[::-1, 1::2], grid[2, 3:4].reshape(()), grid[:0]]
        truths += [base.view(kind) for kind in ("f2", ">u4", "c16", "M8[s]", "U2", "i4,f4")]
        truths.append(numpy.broadcast_to(grid[1], (3, 6)))
        def on_gpu(truth):
            interface = truth.__array_interface__
            start = address + interface["data"][0] - base.ctypes.data
            rest = {key: interface[key] for key in ("typestr", "descr", "strides")}
            return Array(start, *truth.shape, **rest)
        fail()
        together = gtrace.rescue([on_gpu(truth) for truth in truths])
        alone = [gtrace.rescue(on_gpu(truth)) for truth in truths]
        for rescued, truth in zip(together + alone, truths * 2):
            described = lambda a: (type(a), a.dtype, a.shape, a.size and a.strides, a.tobytes())
            assert described(rescued) == described(truth), truth
        together[0][3, 1] = -5
        assert together[1][1, 3] == together[2][0, 0] == -5
        """)

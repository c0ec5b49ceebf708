"""Checks a thread's own Python stack against the traceback module, in whichever Python runs it."""

import asyncio
import os
import sys
import threading
import time
import types

import probe
from probe import check

MAX_DEPTH = 256


def run_source(source, file="<generated>", **names):
    exec(compile(source, file, "exec"), {"check": check, **names})


def test_generators():
    def inner():
        yield check()
        try:
            yield check()
        except KeyError:
            yield check()
        finally:
            check()

    def outer():
        yield from inner()

    generator = outer()
    next(generator)
    generator.send(None)
    generator.throw(KeyError)
    generator.close()


def test_coroutines():
    async def numbers():
        yield check()

    async def task():
        await asyncio.sleep(0)
        return [check() async for _ in numbers()]

    async def main():
        await asyncio.gather(task(), task())

    asyncio.run(main())


def test_threads():
    sites = []
    threads = [threading.Thread(target=lambda: sites.append(check())) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(sites) == len(threads)


def test_comprehensions_classes_and_callbacks():
    assert [{check().id for _ in range(2)} for _ in range(2)]
    assert sum(1 for _ in range(2) if check())
    sorted([1, 2], key=lambda _: check().id)

    class Body:
        site = check()

        def __init__(self):
            check()

        def __getitem__(self, key):
            return check()

        @property
        def value(self):
            return check()

    for _ in range(40):  # until the calls are specialized, which adds shim frames
        assert Body()[0] and Body().value


def test_lines_far_apart_and_out_of_order():
    gap = "\n" * 700
    filler = "x = [" + "len(''), " * 300 + "]"
    run_source(f"for _ in range(2):\n check(){gap} {filler}\n len(({gap}check(),\n)){gap}check()")
    run_source(f"(lambda *_: check())({gap}1,{gap}check())")


def test_under_a_trace_function():
    def tracer(frame, event, argument):
        return tracer

    sys.settrace(tracer)
    try:
        test_generators()
    finally:
        sys.settrace(None)


def test_a_destructor_that_runs_as_its_frame_ends():
    sites = []

    class Tensor:
        def __del__(self):
            sites.append(check())

    def owner():
        tensor = Tensor()
        return id(tensor)

    owner()
    assert sites


def test_deep_recursion_keeps_the_innermost_frames():
    def descend(depth):
        return descend(depth - 1) if depth else check(MAX_DEPTH)

    assert len(descend(700).python) == MAX_DEPTH


def test_names_that_are_not_ascii():
    class Name(str):
        pass

    for name in ["café", "模型", "𠀀"]:
        run_source(f"def {name}(): check()\n{name}()", f"/no such folder/{name}.py")
    run_source("check()", os.fsdecode(b"/nowhere/\xff\xfe.py"))
    exec(compile("check()", "x", "exec").replace(co_filename=Name("subclass.py")))

    code = compile("probe.read(probe.holding.probe_capture())", "x", "eval")
    file = eval(code.replace(co_filename="lone\ud800")).python[0][0]
    assert file.encode("utf-8", "surrogateescape") == b"lone\xed\xa0\x80"


def test_a_reused_address_is_not_mistaken_for_the_old_code():
    template = compile("def f(): check()", "file", "exec").co_consts[0]
    table = "co_linetable" if sys.version_info >= (3, 10) else "co_lnotab"
    tables = [getattr(compile("def f():" + "\n" * n + " check()", "", "exec").co_consts[0], table)
              for n in range(5, 25)]  # fmt: skip
    changes = {
        "co_filename": lambda n: f"file{n + 10}",
        "co_name": lambda n: f"name{n + 10}",
        "co_firstlineno": lambda n: n + 1,
        table: lambda n: bytes(bytearray(tables[n])),
    }
    for field, make in changes.items():
        address, elsewhere, reuses = None, [], 0
        for n in range(20):
            change = {field: make(n)}
            code = template.replace(**change)
            while address and id(code) != address and len(elsewhere) < 5000:
                elsewhere.append(code)
                code = template.replace(**change)
            reuses += id(code) == address
            address = id(code)
            types.FunctionType(code, globals())()
            del code, change
        assert reuses, "no address was reused, so nothing was tested"


def test_a_long_function_that_is_loaded_again_with_one_line_moved():
    def load(blank_at):
        lines = ["x = len('')"] * 200
        lines[100] = "check()"
        lines.insert(blank_at, "")
        return compile("\n".join(lines), "edited.py", "exec")

    for blank_at in [50, 150, 60, 70, 160, 170, 80]:
        exec(load(blank_at))


def test_one_line_is_one_site():
    assert len({check().id for _ in range(3)}) == 1
    first = check().id
    assert check().id != first


def test_source_lines():
    source = "\ufeffcheck()\r\nif True:\r\t  site = check()  # é \r\nsites.append(site)"
    with open("quoted.py", "w", encoding="utf-8", newline="") as file:
        file.write(source)
    sites = []
    run_source(source.encode(), os.path.abspath("quoted.py"), sites=sites)
    assert sites[0].sources[1] == "site = check()  # é"

    time.sleep(0.05)
    with open("quoted.py", "w") as file:
        file.write("edited\n" * 5)
    run_source(source.encode(), os.path.abspath("quoted.py"), sites=sites)
    assert sites[1].sources[1] == ""

    os.mkfifo("pipe.py")
    for path in ["pipe.py", "/dev/zero", "."]:
        run_source("assert check().sources[1] == ''", path)


def test_a_thread_in_a_signal_handler():
    site, expected = probe.read(probe.releasing.probe_capture_in_handler()), probe.here()
    assert site.python == expected
    assert "probe_capture_in_handler" in [function for _, function in site.native]


def test_native_frames_reach_from_the_caller_to_the_start():
    native = check().native
    assert not any(module == os.environ["PROBE_LIBRARY"] for module, _ in native)
    assert native[-1][0] == os.path.realpath(sys.executable)


if __name__ == "__main__":
    probe.run_tests(globals())

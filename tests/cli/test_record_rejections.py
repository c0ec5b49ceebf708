"""Errors that are not sticky, but cost the program work."""

import contextlib
import ctypes
import os
import struct

import fakecuda as gpu
import pytest
from fakecuda import cu, new
from verdicts import prose

NO_IMAGE, NOT_INITIALIZED = 209, 3


def line_of(place):
    return int(place["location"].rpartition(":")[2])


def rejection_of(run, kind):
    rejection = run.report["rejection"]
    assert rejection["kind"] == kind
    assert run.report["headline"] == rejection["headline"] == run.text.splitlines()[0]
    assert run.text.count("\n") <= 24
    return rejection


def test_an_empty_grid_is_the_headline_with_the_drivers_explanation(doubles):
    def program():
        for blocks in (3, 0):
            gpu.launch(gpu.note("line", "shrink"), grid=(blocks, 1, 1))

    run = doubles.call(program)
    rejection = rejection_of(run, "refused-launch")
    assert run.report["verdict"] == "clean"
    assert line_of(rejection["call"]) == run.expected["line"]
    assert "launch of shrink (grid 0x1x1, block 32x1x1)" in run.text
    assert "The driver says: A grid dimension is zero\n" in run.text
    assert "Next: Skip the launch" in run.text
    assert "Other errors" not in run.text
    run.gtrace.output("show", "--html", "page.html")
    assert "A grid dimension is zero" in (doubles.folder / "page.html").read_text()


def test_an_old_explanation_is_not_given_to_a_later_error(doubles):
    def program():
        with contextlib.suppress(gpu.CudaError):
            gpu.launch("empty", grid=(0, 1, 1))
        gpu.launch("wide", block=(2048, 1, 1))

    rejection = rejection_of(run := doubles.call(program), "refused-launch")
    assert rejection["explanation"] is None
    assert rejection["cause"].startswith("A block can have at most 1,024 threads.")
    assert "cuLaunchKernel of empty" in run.text.partition("Other errors")[2]


def test_it_is_on_disk_before_the_call_returns(doubles):
    def program():
        with contextlib.suppress(gpu.CudaError):
            gpu.launch("shrink", grid=(0, 1, 1))
        os._exit(0)

    run = doubles.call(program)
    rejection_of(run, "refused-launch")
    assert run.report["verdict"] == "incomplete"
    assert "stopped without a normal exit" in prose(run.text)


@pytest.mark.parametrize(
    ("breaker", "advice"),
    [("other", "in thread-local mode"), ("own", "Move the call"), ("free", "garbage collector")],
)
def test_a_broken_capture_names_the_call_that_broke_it_and_where_it_began(doubles, breaker, advice):
    def program():
        def allocate():
            gpu.note("breaker", gpu.status("cuMemAlloc_v2", gpu.words(0), 64))

        stream, memory = gpu.stream(), new.MemAlloc_v2(64)
        gpu.note("began", cu.StreamBeginCapture_v2(stream, gpu.CAPTURE_GLOBAL))
        if breaker == "other":
            gpu.in_thread(allocate).join()
        elif breaker == "own":
            allocate()
        else:
            gpu.note("breaker", gpu.status("cuMemFree_v2", memory))
        gpu.status("cuMemHostAlloc", gpu.words(0), 64, 0)
        cu.StreamEndCapture(stream, gpu.words(0))

    run = doubles.call(program)
    rejection = rejection_of(run, "broken-capture")
    assert line_of(rejection["call"]) == run.expected["breaker"]
    assert line_of(rejection["capture"]) == run.expected["began"]
    assert (rejection["call"]["thread"] != rejection["capture"]["thread"]) == (breaker == "other")
    assert advice in run.report["advice"]
    assert "Other errors" not in run.text


def load_old_code():
    entries = b"".join(
        struct.pack("<HHIQ12xI32x", kind, 0x101, 64, 8, architecture) + bytes(8)
        for kind, architecture in ((2, 75), (1, 100))
    )
    image = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries
    library = new.LibraryLoadData(image, 0, 0, 0, 0, 0, 0)
    assert gpu.status("cuLibraryGetKernel", gpu.words(0), library, b"_Z6samplePf") == NO_IMAGE


def test_code_for_another_gpu_gives_its_architectures_and_the_launches_lost(doubles):
    def program():
        load_old_code()
        for _ in range(5):
            gpu.status("fake_fail_runtime_launch", NO_IMAGE)
            gpu.launch("healthy")

    run = doubles.call(program)
    rejection = rejection_of(run, "no-kernel-image")
    assert rejection["headline"].endswith(": 5 launches never ran")
    assert "sample could not be loaded" in run.text
    assert "built for sm_75, compute_100. This GPU needs sm_90." in prose(run.text)


def test_code_that_does_not_fit_is_no_news_if_the_program_uses_other_code(doubles):
    def program():
        load_old_code()
        gpu.launch("healthy")

    run = doubles.call(program)
    assert run.report["rejection"] is None
    assert run.text.startswith("Clean")


@pytest.mark.parametrize("exits", [True, False])
def test_a_failed_load_is_the_last_call_only_in_a_trace_that_has_its_end(doubles, exits):
    def program():
        load_old_code()
        if not exits:
            os._exit(0)

    run = doubles.call(program)
    assert (run.report["rejection"] is not None) == exits
    assert [error["code"] for error in run.report["errors"]] == [NO_IMAGE]


@pytest.mark.parametrize("uses_cuda", [True, False])
def test_cuda_in_a_forked_child_is_in_the_parents_report(doubles, uses_cuda):
    def program():
        for child in range(3):
            pid = os.fork() if child else gpu.note("line", os.fork())
            if pid == 0:
                fails = uses_cuda and not child
                gpu.driver().fake_name_error(gpu.status("cuCtxSynchronize") if fails else 0)
                os._exit(0)
            os.waitpid(pid, 0)
        gpu.driver().fake_name_error(ctypes.c_int(NOT_INITIALIZED))

    run = doubles.call(program)
    if not uses_cuda:
        assert run.report["rejection"] is None
        return
    rejection = rejection_of(run, "forked-child")
    assert (rejection["count"], line_of(rejection["call"])) == (1, run.expected["line"])
    assert '"spawn"' in run.report["advice"]


def test_an_autotuners_refused_launch_is_no_news(doubles):
    def program():
        trial = compile("gpu.launch('tuned', block=(2048, 1, 1))", "/x/triton/testing.py", "exec")
        with contextlib.suppress(gpu.CudaError):
            exec(trial, {"gpu": gpu})
        gpu.launch("tuned")

    run = doubles.call(program)
    assert run.text.startswith("Clean")
    assert "Other errors" not in run.text
    assert "Other errors" in run.gtrace.output("show", "--full")


def test_gtrace_run_prints_it_though_the_program_succeeds(doubles):
    def program():
        gpu.launch("shrink", grid=(0, 1, 1))

    command = [doubles.gtrace.path, "run", "--", *doubles.function_command(program)]
    run = doubles.run(command, preload=True)
    assert run.stderr.startswith("\nRefused launch (CUDA error 1)")


def test_a_fault_keeps_the_headline(doubles):
    def program():
        with contextlib.suppress(gpu.CudaError):
            gpu.launch("shrink", grid=(0, 1, 1))
        gpu.launch("bad", error=700)
        gpu.synchronize()

    run = doubles.call(program)
    assert run.report["headline"].startswith("Illegal memory access")
    assert run.report["rejection"]["kind"] == "refused-launch"

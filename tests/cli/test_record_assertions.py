"""The driver's message for a device-side assert."""

import fakecuda as gpu
import pytest
from verdicts import await_report, exactly

FUNCTION = "void ns::gather<T>(const T *, long) [with T = float]"


def message(thread=0, condition="ind >= 0 && ind < size", file="/src/a:b/gather.cu"):
    return (
        f"{file}:16: {FUNCTION}: block: [717,0,0], thread: [{thread},1,0] "
        f"Assertion `{condition}` failed.\n"
    )


def fail_with(doubles, printed, error=gpu.ASSERT, **options):
    def program():
        gpu.driver().fake_set_assert_message(printed.encode())
        gpu.launch("gather", error=error)
        gpu.synchronize()

    return doubles.call(program, **options)


def test_it_is_shown_and_reaches_stderr_unchanged(doubles):
    printed = "|".join(message(thread) for thread in range(3)) + message(condition="other")
    run = exactly(fail_with(doubles, printed))
    assert run.report["assertion"] == {
        "condition": "ind >= 0 && ind < size",
        "file": "/src/a:b/gather.cu",
        "line": 16,
        "function": FUNCTION,
        "block": [717, 0, 0],
        "thread": [0, 1, 0],
        "threads": 3,
        "other_messages": 1,
    }
    assert (
        "Assertion `ind >= 0 && ind < size` failed at gather.cu:16, in block 717, thread (0, 1, 0) "
        "and 2 other threads; the driver also printed 1 line for another assertion."
    ) in " ".join(run.text.split())
    others = [line for line in run.stderr.splitlines(True) if not line.startswith("gtrace: ")]
    assert "".join(others) == fail_with(doubles, printed, traced=False).stderr


@pytest.mark.parametrize("earlier", [0, 1])
def test_it_is_kept_when_the_driver_prints_it_after_returning_the_error(doubles, earlier):
    """The driver may wait for the next synchronisation, such as a graph's destructor makes."""

    def program():
        gpu.driver().fake_set_assert_message((earlier * message(0)).encode())
        gpu.launch("gather", error=gpu.ASSERT)
        try:
            gpu.synchronize()
        finally:
            gpu.driver().fake_set_assert_message((message(1) + message(2)).encode())
            gpu.driver().fake_print_assert_message()

    assertion = exactly(doubles.call(program)).report["assertion"]
    assert (assertion["thread"], assertion["threads"]) == ([1 - earlier, 1, 0], 2 + earlier)


@pytest.mark.parametrize("printed", ["", message()], ids=["silent", "printed"])
def test_a_hang_after_it_is_not_put_down_to_an_endless_loop(doubles, printed):
    def program():
        gpu.driver().fake_set_assert_message(printed.encode())
        gpu.driver().fake_print_assert_message()
        gpu.launch("gather", gate=1)
        gpu.synchronize()

    command = doubles.function_command(program)
    process = doubles.start(command, env={"GTRACE_HANG_SECONDS": 0.2}, preload=True)
    await_report(doubles.gtrace, lambda report: report["verdict"] == "hang")
    process.kill()
    run = doubles.finish(process, None)
    text = " ".join(run.text.split())
    if printed:
        assert run.report["assertion"]["line"] == 16
        assert "thread (0, 1, 0). The driver printed this but returned no error." in text
        assert run.report["advice"].startswith("Fix what failed the assertion")
    else:
        assert run.report["assertion"] is None and "Assertion" not in text
        assert "a loop that never ends" in run.report["advice"]


def test_it_is_read_in_pieces_and_after_other_text(doubles):
    printed = "a warning: 1: about something else\n" + "|".join(message(condition="two\nlines"))
    assertion = fail_with(doubles, printed).report["assertion"]
    assert (assertion["file"], assertion["condition"]) == ("/src/a:b/gather.cu", "two\nlines")


@pytest.mark.parametrize(
    ("printed", "error"),
    [
        ("", gpu.ASSERT),
        ("no place: block: [1,2,3], thread: [4,5,6] Assertion `x` failed.\n", gpu.ASSERT),
        ("a.cu:1: f: block: [1,2` failed.\n", gpu.ASSERT),
        (message(), gpu.ILLEGAL_ADDRESS),
    ],
)
def test_other_text_is_no_assertion(doubles, printed, error):
    run = exactly(fail_with(doubles, printed, error))
    assert run.report["assertion"] is None and "Assertion" not in run.text


def test_it_is_kept_when_the_call_returns_an_unspecified_failure(doubles):
    run = fail_with(doubles, message(), gpu.LAUNCH_FAILED)
    assert run.report["error"]["code"] == gpu.LAUNCH_FAILED
    assert run.report["assertion"]["condition"] == "ind >= 0 && ind < size"
    assert "printed this but returned another error" in " ".join(run.text.split())


def test_its_text_stays_text(doubles, tmp_path):
    run = fail_with(doubles, message(condition="\x1b[2J<script>" + "x" * 5000))
    assert "\x1b" not in run.text and "Assertion" in run.text and "x" * 500 not in run.text
    run.gtrace.output("show", "--html", "page.html", run.trace)
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script" in page and "<script" not in page

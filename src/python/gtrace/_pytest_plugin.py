"""`pytest --gtrace`: says which test launched the kernel that failed.

A fault is sticky, and shows late. So it often fails a later test than its own, and then every GPU
test after that. All that is learned goes into the tests' reports, which pytest-xdist passes on.
"""

from __future__ import annotations

import re
from collections.abc import Generator
from typing import Any

import pytest

from . import Report, _native, enable, report

COLLECTION = "the collection of tests"
CUDA_TROUBLE = re.compile(r"cuda|cublas|cudnn|nccl|device-side", re.IGNORECASE)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--gtrace", action="store_true", help="say which test made the GPU fail")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before any conftest.py, which may well start CUDA."""
    if not early_config.known_args_namespace.gtrace:
        return
    try:
        enable()
    except (RuntimeError, ValueError) as error:
        raise pytest.UsageError(f"--gtrace: {error}") from None
    early_config.pluginmanager.register(Blame())


class Blame:
    def __init__(self) -> None:
        self.starts = [(0.0, COLLECTION)]  # of the tests, on the trace's clock
        self.fault: Report | None = None
        self.culprits: list[str] = []
        self.verdict = ""
        self.verdicts: dict[str, str] = {}  # of every process, with its report
        self.consequences: list[str] = []

    def test_at(self, seconds: float) -> str:
        return next(name for start, name in reversed(self.starts) if start <= seconds)

    def look_for_fault(self) -> bool:
        """True if one is new."""
        if self.verdict or not _native.has_fault():
            return False
        try:
            self.fault = report()
        except RuntimeError as error:
            self.verdict = f"The GPU failed, but there is no report: {error}"
            return True
        confidence, suspects = self.fault.data["confidence"], self.fault.data["suspects"]
        suspects = suspects if confidence == "range" else suspects[:1]
        self.culprits = list(dict.fromkeys(self.test_at(each["time"]) for each in suspects))
        self.verdict = (
            f"The failed GPU work was launched by {' or '.join(self.culprits)} ({confidence})."
            if self.culprits
            else "The GPU failed, and no test's work is a suspect."
        )
        return True

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.starts.append((_native.clock(), nodeid))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        result = (yield).get_result()
        if self.look_for_fault():
            result.gtrace_fault = [self.verdict, str(self.fault or "")]
        if not self.verdict or not result.failed:
            return
        if result.nodeid in self.culprits:
            result.sections.append(("gtrace", self.verdict))
        elif call.excinfo and CUDA_TROUBLE.search(call.excinfo.exconly()):
            result.gtrace_follows = True
            result.sections.append(("gtrace", f"This failure is a consequence. {self.verdict}"))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "gtrace_fault"):
            self.verdicts[report.gtrace_fault[0]] = report.gtrace_fault[1]
        if hasattr(report, "gtrace_follows") and report.nodeid not in self.consequences:
            self.consequences.append(report.nodeid)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.look_for_fault():
            self.verdicts[self.verdict] = str(self.fault or "")
        for verdict, text in self.verdicts.items():
            terminalreporter.section("gtrace", red=True)
            terminalreporter.line(f"{verdict}\n\n{text}")
        if self.consequences:
            terminalreporter.line("\nThese failed only as a consequence:")
            terminalreporter.line("".join(f"  {name}\n" for name in self.consequences))

"""Fixtures for the tests of commands. GTRACE_BUILD_DIR names the build folder to test."""

import os
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "verdicts")

from harness import CLIENT_FOLDER, Build, Doubles, Gtrace  # noqa: E402
from pythons import SANITIZED, find_python  # noqa: E402

sys.path.append(str(CLIENT_FOLDER))


@pytest.fixture(scope="session")
def build():
    # Taken out, since libgtrace.so reports GTRACE_ names that it does not know. Not at import,
    # because pytest-xdist's workers have yet to inherit it then.
    folder = os.environ.pop("GTRACE_BUILD_DIR", None)
    if not folder:
        pytest.exit("set GTRACE_BUILD_DIR to the build folder, or run `make check-cli` in it", 2)
    return Build(Path(folder).resolve())


@pytest.fixture(scope="session")
def build_dir(build):
    return build.folder


@pytest.fixture(scope="session")
def source_dir():
    return Path(__file__).resolve().parents[2]


@pytest.fixture
def gtrace(build, tmp_path):
    """The gtrace command, run in tmp_path."""
    return Gtrace(build, tmp_path)


@pytest.fixture
def show(gtrace, build, tmp_path):
    """Saves a sketch as trace.zst, and gives its text and its JSON."""

    def save_and_show(sketch, *options):
        sketch.save(build, tmp_path / "trace.zst")
        return gtrace.output("show", *options), gtrace.report()

    return save_and_show


@pytest.fixture
def doubles(build, gtrace, tmp_path):
    """Runs programs in tmp_path on the doubles, traced by libgtrace.so."""
    if not build.has_cuda:
        pytest.skip("built without CUDA headers")
    runner = Doubles(build, gtrace, tmp_path)
    yield runner
    runner.kill_leftovers()


@pytest.fixture
def python(request, build):
    """For tests that have pythons.in_each()."""
    if build.sanitizer and request.param not in SANITIZED[build.sanitizer]:
        pytest.skip("the plain build tests this version")
    return find_python(request.param) or pytest.skip(f"Python {request.param} was not found")

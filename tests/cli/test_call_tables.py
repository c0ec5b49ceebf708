"""The recorder's tables of driver calls, against NVIDIA's headers.

TEST_CUDA_HEADERS lists more include folders to check than the build's own, with colons between.
"""

import os
import re
import shlex
import subprocess
from collections import Counter
from pathlib import Path

import pytest

MORE_HEADERS = [Path(each) for each in os.environ.get("TEST_CUDA_HEADERS", "").split(":") if each]


@pytest.fixture
def classify(build):
    if not build.has_cuda:
        pytest.skip("built without CUDA headers")
    program = build.program("tests/tools/classify_calls")
    return lambda *names: subprocess.check_output([program, *names], text=True).splitlines()


@pytest.fixture(params=[None, *MORE_HEADERS], ids=lambda each: each.parent.name if each else "own")
def compiler(request, build):
    """A command that compiles its standard input with one release's headers."""
    if not build.has_cuda:
        pytest.skip("built without CUDA headers")
    own = shlex.split(build.variable("CUDA_CPPFLAGS"))
    headers = ["-isystem", request.param] if request.param else own
    command = [*shlex.split(build.variable("CC")), *headers, "-x", "c", "-"]
    return lambda source, *flags: subprocess.check_output(
        [*command, *flags], input=source, text=True
    )


def decisions():
    """driver_calls.txt, as each function's treatment."""
    text = re.sub("#.*", "", Path(__file__).with_name("driver_calls.txt").read_text())
    sections = re.findall(r"^\[(.*)\]$([^[]*)", text, re.M)
    return {name: treatment for treatment, names in sections for name in names.split()}


def test_no_function_has_two_rows(classify):
    assert [name for name, rows in Counter(classify()).items() if rows > 1] == []


def test_every_row_names_a_function_that_cupti_has(classify):
    assert set(classify()) - set(decisions()) == set()


def test_every_callback_is_treated_as_was_decided(classify, compiler):
    header = compiler("#include <cupti_driver_cbid.h>", "-E")
    names = re.findall(r"_CBID_(cu[A-Z6]\w*) *=", header)
    assert len(names) > 700
    decided = decisions()
    wanted = [f"{name} {decided.get(re.sub('_pt(sz|ds)', '', name))}" for name in names]
    assert sorted(set(classify(*names)) - set(wanted)) == []


def test_the_tables_compile(compiler, source_dir):
    folders = [f"-I{source_dir / name}" for name in ("include", "src")]
    for table in ("copies", "graphs", "launches", "lifecycle", "memory", "ordering"):
        source = f'#include "record/calls/{table}.c"'
        assert compiler(source, "-D_GNU_SOURCE", "-Werror", "-fsyntax-only", *folders) == ""


def test_the_parameters_of_newer_calls_are_nvidias(compiler, source_dir):
    ours = (source_dir / "src/record/calls/newer.h").read_text()
    theirs = compiler("#include <cupti.h>", "-E")
    checks = ["#include <cupti.h>", "#include <stddef.h>"]
    for body, names in re.findall(r"typedef struct (\{.*?\}) (.*?);", ours, re.S):
        for name in filter(lambda name: name in theirs, names.split(", ")):
            checks.append(f"struct our_{name} {body};")
            for field in re.findall(r"(\w+)[,;]", body):
                same = f"offsetof(struct our_{name}, {field}) == offsetof({name}, {field})"
                checks.append(f'_Static_assert({same}, "{name}");')
    assert compiler("\n".join(checks), "-fsyntax-only") == ""

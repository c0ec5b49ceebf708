"""Help and usage errors, and that the manual and the completion match the real options."""

import re
import subprocess

import pytest


@pytest.fixture
def helps(gtrace):
    commands = gtrace.output("--help").split("Commands:\n")[1].split("\n\n")[0]
    return {name: gtrace.output(name, "--help") for name in re.findall(r"^  (\w+)", commands, re.M)}


def options_in(help_text):
    return set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", help_text, re.M))


def test_every_command_has_help_with_examples(gtrace, helps):
    assert {"run", "show", "log", "mem", "env"} <= helps.keys()
    for name, text in helps.items():
        assert f"gtrace {name}" in text.split("Examples:\n")[1]
        assert gtrace.output("help", name) == text


def test_version(gtrace, build):
    assert gtrace.output("--version") == f"gtrace {build.variable('PACKAGE_VERSION')}\n"


@pytest.mark.parametrize(
    "line, message",
    [
        ("", "Usage: gtrace"),
        ("shwo", "Did you mean 'show'?"),
        ("trace.zst", "Did you mean 'gtrace show trace.zst'?"),
        ("python train.py --lr 3", "gtrace run python train.py --lr 3"),
        ("--fast", "unknown option '--fast'"),
        ("show --jsno", "Did you mean '--json'?"),
        ("show --json=1", "--json takes no value"),
        ("show --address", "--address needs a value"),
        ("show --address=xyz", "hexadecimal"),
        ("show - other.zst", "standard input"),
        ("log --last -3", "whole number"),
        ("log --kind lunch", "unknown kind 'lunch'"),
        ("mem a b", "unexpected argument 'b'"),
        ("run", "no command"),
        ("run --profile=fast true", "sampled, timing, counters"),
        ("run --max-size=big true", "a size"),
        ("run --hang-seconds=-1 true", "seconds"),
        ("run --counters-limit=0 true", "above 0"),
        ("run --format=sh true", "unknown option"),
    ],
)
def test_a_usage_error_names_its_cause(gtrace, line, message):
    result = gtrace(*line.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_manual_has_every_option(helps, source_dir):
    manual = (source_dir / "man/gtrace.1").read_text().replace("\\-", "-")
    sections = dict(re.findall(r"^\.SS (\w+)\n(.*?)(?=^\.S[SH] )", manual, re.M | re.S))
    sections["env"] += sections["run"]
    for name, text in helps.items():
        documented = set(re.findall(r"^\.TP\n.*?(--[\w-]+)", sections[name], re.M))
        assert documented == options_in(text) - {"--help"}, name


@pytest.fixture
def complete(gtrace, source_dir):
    def offered(*words):
        script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _gtrace
            printf '%s\\n' "${COMPREPLY[@]}" """
        command = [
            "bash",
            "-c",
            script,
            source_dir / "tools/completion/gtrace",
            gtrace.path,
            *words,
        ]
        output = subprocess.check_output(command, text=True, cwd=gtrace.folder)
        return set(output.splitlines()) - {""}

    return offered


def test_completion_offers_the_real_commands_and_options(helps, complete):
    assert complete("") == {*helps, "help"}
    for name, text in helps.items():
        assert complete(name, "--") == options_in(text), name


def test_completion_of_values(complete, tmp_path):
    (tmp_path / "a trace.zst").touch()
    assert complete("show", "--full", "a") == {"a trace.zst"}
    assert complete("run", "--profile", "") == {"sampled", "timing", "counters"}
    assert complete("run", "--profile", "=", "t") == {"timing"}
    assert complete("env", "-f", "j") == {"jupyter"}
    assert "bash" in complete("run", "--profile", "timing", "bas")
    assert complete("run", "python", "--") == set()

"""The spellings of settings, as options and as variables."""

import json
import re

import pytest

GOOD = [
    ("max-size", " 1 Gi "),
    ("max-size", "off"),
    ("capsule-size", "1GiB\n"),
    ("capsule-size", "Off"),
    ("graph-stride", " off"),
    ("hang-seconds", "5min"),
    ("hang-seconds", "never"),
    ("postmortem", " auto "),
    ("postmortem", "0"),
    ("postmortem-seconds", "1 min 30 s"),
    ("markers", "false"),
    ("profile", " Sampled "),
    ("profile-from", "START "),
    ("profile-delay", "off"),
    ("profile-duration", "off"),
    ("counters-limit", " 5 "),
    ("audit", " off "),
    ("handover", "no"),
]
BAD = [
    ("max-size", "1 Gig", "a size"),
    ("graph-stride", "on", "a whole number, or off"),
    ("hang-seconds", "1h30", "5min, or off"),
    ("postmortem-seconds", "off", "a number of seconds"),
    ("counters-limit", "off", "a whole number"),
    ("profile", "off", "sampled, timing"),
    ("postmortem", "later", "off, on"),
    ("audit", "maybe", "on or off"),
]


def variable(name):
    return "GTRACE_" + name.upper().replace("-", "_")


def idle():
    pass


def exported(gtrace, *options, **more):
    return json.loads(gtrace.output("env", "-f", "jupyter", *options, **more))["env"]


@pytest.mark.parametrize(("name", "value"), GOOD)
def test_option_and_variable_take_the_same_spellings(doubles, name, value):
    passed_on = exported(doubles.gtrace, f"--{name}={value}")[variable(name)]
    for text in {value, passed_on}:
        assert doubles.call(idle, env={variable(name): text}).stderr == ""


@pytest.mark.parametrize(("name", "value", "expected"), BAD)
def test_option_and_variable_refuse_the_same_spellings(doubles, name, value, expected):
    result = doubles.gtrace("env", f"--{name}={value}")
    assert (result.returncode, expected in result.stderr) == (2, True)
    stderr = doubles.call(idle, env={variable(name): value}).stderr
    assert f"ignoring {variable(name)}={value}" in stderr
    assert expected in stderr


def test_a_loosely_spelled_choice_takes_effect(doubles):
    run = doubles.call(idle, env={"GTRACE_MARKERS": " No ", "GTRACE_MAX_SIZE": " "})
    assert (run.report["process"]["markers"], run.stderr) == ("off", "")
    assert "NVTX_INJECTION64_PATH" in exported(doubles.gtrace, env={"GTRACE_PROFILE": " Timing "})
    assert exported(doubles.gtrace, "--profile-from", " API")["GTRACE_PROFILE_FROM"] == "api"


def test_a_switch_does_not_take_the_next_word(doubles):
    variables = exported(doubles.gtrace, "--audit", "--handover=off")
    assert (variables["GTRACE_AUDIT"], variables["GTRACE_HANDOVER"]) == ("1", "off")


def test_every_option_sets_the_variable_of_its_name_and_the_library_knows_it(doubles):
    values = {"SIZE": "1G", "N": "1", "SECONDS": "9", "KIND": "events", "TIER": "sampled", "": "1"}
    values |= {"postmortem": "off", "profile-from": "start"}
    listed = re.findall(r"^  ....--([a-z-]+) ?([A-Z]*)", doubles.gtrace.output("run", "-h"), re.M)
    given = {name: values.get(name, values.get(kind, "x")) for name, kind in listed}
    del given["help"]
    assert {"output", "cupti"} < set(given)
    variables = exported(doubles.gtrace, *(f"--{name}={value}" for name, value in given.items()))
    del variables["CUDA_INJECTION64_PATH"]
    assert variables == {variable(name): value for name, value in given.items()}
    assert "ignoring" not in doubles.call(idle, env=variables).stderr

"""Reads the "expect" lines and the markers of a test program. README.md has the syntax."""

import fnmatch
import re
from dataclasses import dataclass, field
from pathlib import Path

EXPECT = re.compile(r"(?:#|//) expect([^:]*):(.*)")
MARKERS = re.compile(
    r"\S.*(?:#|//) "
    r"((?:(?:CULPRIT|CAPTURED|COMPILED|FINDING|FORWARD|HOLDER|INSTRUCTION|INLINED|NAMED) ?)+)$"
)

# The options in a scenario's name that stand for settings. The program gets them all.
SETTINGS = {
    "async": {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
    "blocking": {"CUDA_LAUNCH_BLOCKING": "1"},
    "counters": {"GTRACE_PROFILE": "counters"},
    "handover": {"GTRACE_HANDOVER": "1"},
    "expandable": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
    "hang": {"GTRACE_HANG_SECONDS": "1"},
    "memory": {"GTRACE_MARKERS": "memory"},
    "marked": {"GTRACE_GRAPH_STRIDE": "1"},
    "off": {"GTRACE_MARKERS": "off"},
    "pool": {"XLA_PYTHON_CLIENT_PREALLOCATE": "true", "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.05"},
    "provenance": {"INDUCTOR_PROVENANCE": "1"},
    "sparse": {"GTRACE_GRAPH_STRIDE": "10"},
    "timing": {"GTRACE_PROFILE": "timing"},
    "unexamined": {"GTRACE_POSTMORTEM": "off"},
    "unmarked": {"GTRACE_GRAPH_STRIDE": None},
    "watched": {"GTRACE_NAN": "1"},
}

# The words that an "expect" line may have in place of fields.
SHORTHANDS = {
    "clean": "verdict=clean user=unprivileged",
    "report": "verdict=described user=unprivileged",
    "alone": "alone=yes",
}


@dataclass
class Expectation:
    source: Path
    scenario: str
    fields: dict = field(default_factory=dict)
    markers: dict = field(default_factory=dict)  # the lines of each; any one of them will do

    @property
    def arguments(self):
        return self.scenario.split("+") if self.scenario else []

    @property
    def settings(self):
        words = [*self.fields.get("with", "").split("+"), *self.arguments]
        merged = {k: v for word in words for k, v in SETTINGS.get(word, {}).items()}
        merged.update(line.split("=", 1) for line in self.patterns("with"))
        return {name: value for name, value in merged.items() if value is not None}

    @property
    def verdict(self):
        return "healthy" if "healthy" in self.arguments else self.fields.get("verdict", "fault")

    @property
    def view(self):
        """The gtrace command whose text is judged."""
        return (self.patterns("view") or ["show trace.zst"])[0].split()

    def patterns(self, word):
        """What the program's lines such as "says" and "never" hold."""
        return re.findall(rf"^(?:#|//) {word}: (.*)", self.source.read_text(), re.MULTILINE)

    def places(self, marker):
        return [(self.source.name, line) for line in self.markers.get(marker, [])]


def read_expectations(source):
    shared = section = {}
    named, patterns, after_expect = {}, [], False
    for number, line in enumerate(source.read_text().splitlines(), 1):
        expect, markers = EXPECT.match(line), MARKERS.search(line)
        if markers:
            for marker in markers[1].split():
                section.setdefault(marker, []).append(number)
        if expect:
            section = section if after_expect else {}
            pairs = " ".join(SHORTHANDS.get(word, word) for word in expect[2].split())
            fields = dict(pair.split("=", 1) for pair in pairs.split())
            for name in expect[1].split() or [""]:
                if "*" in name:
                    patterns.append((name, fields))
                else:
                    named.setdefault(name, Expectation(source, name, {}, section))
                    named[name].fields.update(fields)
        after_expect = bool(expect)

    for name, expectation in named.items():
        common = {}
        for pattern, fields in patterns:
            if fnmatch.fnmatchcase(name, pattern):
                common.update(fields)
        expectation.fields = {**common, **expectation.fields}
        expectation.markers = {**shared, **expectation.markers}
    return list(named.values())

"""The sources keep to the layers of docs/architecture.md."""

import collections
import graphlib
import re

import pytest

# A folder includes only from itself and from those before it.
LAYERS = [
    "src/support",
    "src/trace",
    "src/symbols",
    "src/kmd",
    *(
        f"src/analyze/{name}"
        for name in "common incident values flow findings blame usage steps diagnosis job".split()
    ),
    *(
        f"src/report/{name}"
        for name in "common words blocks text json log profile html timeline".split()
    ),
    "src/capsule",
    *(f"src/record/{name}" for name in "host cuda stack state writer progress nan".split()),
    *(f"src/record/{name}" for name in "postmortem incident calls profile adapters cupti".split()),
    *(f"src/record/{name}" for name in "main.h main.c module.c".split()),
    "src/record/rescue.c",
    *(f"tools/{name}" for name in "cli load doctor cmd".split()),
    "tools/main.c",
]


def layer_of(path):
    (index,) = (i for i, layer in enumerate(LAYERS) if f"{path}/".startswith(f"{layer}/"))
    return index


def includes_of(sources, path):
    for name in re.findall(r'^\s*#\s*include "(.*)"', sources[path], re.MULTILINE):
        if name != "config.h":
            (found,) = (
                f"{root}/{name}" for root in ("src", "tools") if f"{root}/{name}" in sources
            )
            yield found


def upward_includes(sources):
    return [
        (path, included)
        for path in sources
        for included in includes_of(sources, path)
        if layer_of(included) > layer_of(path)
    ]


def circle_in(sources):
    """A .c file and its header count as one."""
    uses = collections.defaultdict(set)
    for path in sources:
        uses[path[:-2]] |= {name[:-2] for name in includes_of(sources, path)} - {path[:-2]}
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


@pytest.fixture
def sources(source_dir):
    paths = [*source_dir.glob("src/**/*.[ch]"), *source_dir.glob("tools/**/*.[ch]")]
    return {str(path.relative_to(source_dir)): path.read_text() for path in paths}


def test_no_include_runs_against_the_layers(sources):
    assert upward_includes(sources) == []


def test_no_includes_make_a_circle(sources):
    assert circle_in(sources) is None


def test_both_checks_find_what_they_look_for():
    sources = {
        "src/support/low.h": "",
        "src/support/low.c": '#include "trace/high.h"',
        "src/trace/high.h": '#include "support/low.h"',
    }
    assert upward_includes(sources) == [("src/support/low.c", "src/trace/high.h")]
    assert set(circle_in(sources)) == {"src/support/low", "src/trace/high"}


def naming(sources, pattern):
    return [path for path, text in sources.items() if re.search(pattern, text)]


def test_cuptis_callback_types_stay_in_one_folder(sources):
    users = naming(sources, r"CUpti_(Callback|Resource|Subscriber|State|GraphData|Module)")
    assert {LAYERS[layer_of(path)] for path in users} == {"src/record/cupti"}


def test_only_the_adapters_know_the_frameworks_insides(sources):
    recorder = {path: text for path, text in sources.items() if path.startswith("src/record/")}
    users = naming(recorder, r"autograd|_ZN5torch|jax/")
    assert {LAYERS[layer_of(path)] for path in users} == {"src/record/adapters"}


def test_the_analysis_holds_no_sentence(sources):
    analysis = {path: text for path, text in sources.items() if path.startswith("src/analyze/")}
    three_words = r'"[^"\n]*[a-z]+ [a-z]+ [a-z]+[^"\n]*"'
    code = {path: re.sub(r"(?s)/\*.*?\*/", "", text) for path, text in analysis.items()}
    assert naming(code, three_words) == []
    assert "src/report/words/findings.c" in naming(sources, three_words)


def test_no_two_structs_share_a_name(sources):
    names = re.findall(r"\bstruct (\w+) \{", "".join(sources.values()))
    assert [name for name, count in collections.Counter(names).items() if count > 1] == []

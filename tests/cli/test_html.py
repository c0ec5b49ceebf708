"""gtrace show --html: what the page holds, its size, and how a browser takes it."""

import base64
import hashlib
import re
import shutil
import subprocess
from html.parser import HTMLParser

import fakecuda as gpu
import pytest
from profile_traces import FORWARD, MS, SAMPLED, US, Trace, two_kernels
from step_traces import PINNED_BUFFER, Machine

ATTACK = b"</title></style>\"'><img src=x.png onerror=alert(1)><script>alert(2)</script>\xff\x1b"
TAGS = set(
    "html head meta title style body main header section article h1 h2 h3 h4 p b span div code pre "
    "details summary table tbody tr th td dl dt dd svg path text i input output script".split()
)
ATTRIBUTES = set(
    "lang charset http-equiv content name class id title tabindex style viewbox role aria-label "
    "d x y text-anchor type placeholder".split()
)


class Page(HTMLParser):
    """Loading checks that nothing in the page can fetch anything, or run but its own script."""

    def __init__(self, markup):
        super().__init__()
        self.elements = []
        self.open = []
        self.feed(markup)
        assert not self.open
        assert "url(" not in self.texts(tag="style")[0]
        (policy,) = [element for element in self.elements if "http-equiv" in element]
        assert policy["content"].startswith("default-src 'none';")
        for script in self.texts(tag="script"):
            digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
            assert f"script-src 'sha256-{digest}';" in policy["content"]

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS and set(dict(attributes)) <= ATTRIBUTES, (tag, attributes)
        self.elements.append({"tag": tag, "text": [], **dict(attributes)})
        if tag not in ("meta", "input"):
            self.open.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self.open.pop()["tag"] == tag

    def handle_data(self, text):
        for element in self.open:
            element["text"].append(text)

    def texts(self, classes=None, **wanted):
        wanted.update({"class": classes} if classes else {})
        return ["".join(e["text"]) for e in self.elements if wanted.items() <= e.items()]


@pytest.fixture
def write_page(build, gtrace, tmp_path):
    def run(trace):
        gtrace.output("show", "--html", "page.html", trace.save(build, tmp_path / "trace.zst"))
        return tmp_path / "page.html"

    return run


@pytest.fixture
def page(write_page):
    return lambda trace: Page(write_page(trace).read_text(encoding="utf-8"))


def hostile_run():
    stack = [(ATTACK, 7, ATTACK, ATTACK)]
    text = {"hex": ATTACK.hex()}
    trace = Trace(command=[text], host=text, directory=text)
    trace.run(ATTACK, MS, MS, stack=stack)
    trace.allocate(MS, 0x1000, 1 << 20, stack=stack)
    trace.note(ATTACK, ATTACK)
    trace.fault({7: [ATTACK, ATTACK]}, finished=[ATTACK], stack=stack)
    return trace


def test_a_step_has_its_causes_and_a_chart_that_shows_a_slowdown(page):
    machine = Machine()
    for index in range(200):
        machine.host(10_000 if index < 100 else 30_000)
        machine.copy(10, 64 << 10, PINNED_BUFFER)
        machine.launch(0, 5000, stack=[(ATTACK, 7, ATTACK)])
        machine.synchronize(30)
    result = page(machine)
    (section,) = result.texts(id="step")
    assert "A step takes 25" in section and "the host is elsewhere before train.py:10" in section
    assert "64 KiB to the GPU from pinned memory at train.py:10" in result.texts(id="copies")[0]
    time, busy = [each["d"] for each in result.elements if "area" in each.get("class", "")][:2]
    early, late, working = (
        190 - float(re.findall(r"V([\d.]+)", path)[index])
        for path, index in ((time, 5), (time, -5), (busy, -5))
    )
    assert (late / early, working / late) == pytest.approx((35 / 15, 5 / 35), rel=0.2)


def test_a_fault_has_its_verdict_stack_and_streams(page):
    trace = two_kernels()
    trace.fault({7: ["culprit", "queued"]}, finished=["old", "older_still", "latest"])
    result = page(trace)
    assert "CUDA error 710" in result.texts(tag="h1")[0]
    (suspects,) = result.texts(id="suspects")
    for words in ("(exact)", "culprit", "model.py:19 in forward", "self.table(positions)"):
        assert words in suspects
    for state, kernels in {
        "finished": ["older_still", "latest"],
        "blamed": ["culprit"],
        "pending": ["queued"],
    }.items():
        assert [text.split("model.py")[0] for text in result.texts(f"operation {state}")] == kernels


def test_every_suspect_of_a_range_is_shown(page):
    trace = two_kernels()
    trace.fault({7: ["left"], 8: ["right"]})
    result = page(trace)
    assert sorted(result.texts("name")) == ["left", "right"]
    assert len(result.texts("stream")) == len(result.texts("operation blamed")) == 2


def test_the_flame_graph_goes_from_line_to_kernel(page):
    result = page(two_kernels())
    boxes = [(e["style"], e["text"][0]) for e in result.elements if "tabindex" in e]
    assert boxes == [
        ("width:100.000%", "all GPU time"),
        ("width:100.000%", "train.py:31 in main"),
        ("width:85.714%", "model.py:22 in forward"),
        ("width:100.000%", "gemm"),
        ("width:14.286%", "model.py:19 in forward"),
        ("width:100.000%", "gather"),
    ]
    assert result.texts("badge clean") and not result.texts(id="streams")


def test_memory_is_charted_and_estimates_are_labelled(page):
    trace = Trace(SAMPLED)
    trace.allocate(MS, 0x1000, 3 << 30)
    trace.allocate(50 * MS, 0x1000, 3 << 30, kind="free")
    trace.sample("k", 60 * MS, MS)
    result = page(trace)
    assert "3 GiB" in result.texts(id="memory")[0] and result.texts("area")
    assert "an estimate" in result.texts(id="profile")[0]


def test_a_clean_run_lists_its_other_errors(page):
    trace = two_kernels()
    trace.event("error", 20 * MS, [1], call="cuLaunchKernel")
    (errors,) = page(trace).texts(id="errors")
    assert "from cuLaunchKernel" in errors and "model.py:19" in errors


def test_a_crash_has_its_stack_and_no_suspect(page):
    trace = two_kernels()
    trace.fault({7: ["innocent"]})
    trace.incident.update(kind=3, error=0, signal=11, signal_thread=1, signal_site=1)
    result = page(trace)
    assert "SIGSEGV" in result.texts(tag="h1")[0] and "train.py:31" in result.texts("stack")[0]
    assert not result.texts("suspect") and not result.texts("operation blamed")


def test_an_empty_trace_has_a_page(page):
    assert "None was recorded" in page(Trace()).texts(id="profile")[0]


def test_hostile_names_stay_text(page):
    assert "<script>alert(2)</script>\\xff\\x1b" in page(hostile_run()).texts("frame")[0]


def test_the_page_stays_under_5_mb(write_page):
    long = '"' * 5000
    trace = Trace(command=[long] * 100)
    for number in range(1500):
        name = f"{number}{long[:250]}"
        trace.run(name, (number + 1) * MS, 100 * US, stack=[(name, 1, name), *FORWARD])
    for _ in range(40):
        trace.note(long, long)
    deep = [(f"{depth}{long}", 1, long, long) for depth in range(150)]
    trace.fault({stream: [f"{stream}{long}"] * 6 for stream in range(1, 14)}, stack=deep)
    path = write_page(trace)
    assert path.stat().st_size < 5_000_000
    assert "narrow boxes are not shown" in path.read_text(encoding="utf-8")


def in_chromium(path, tmp_path):
    """The page as it is once it has loaded."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not installed")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr", *offline]
    result = subprocess.run(
        [
            chromium,
            *options,
            f"--user-data-dir={tmp_path / 'browser'}",
            "--dump-dom",
            path.as_uri(),
        ],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=180,
    )
    assert result.returncode == 0, result.stderr
    assert "CONSOLE" not in result.stderr  # where a breach of the page's policy would be told
    return result.stdout


def test_chromium_shows_hostile_names_and_loads_nothing(write_page, tmp_path):
    shown = Page(in_chromium(write_page(hostile_run()), tmp_path))
    assert "<img src=x.png onerror=alert(1)>" in shown.texts("frame")[0]


def test_the_flame_graphs_search_gives_the_share_that_it_finds(write_page, tmp_path):
    path = write_page(two_kernels())
    typing = "<script>search.value = 'MODEL.py:22'; search.oninput();</script></main>"
    markup = re.sub(r"'sha256-[^']*'", "'unsafe-inline'", path.read_text())
    path.write_text(markup.replace("</main>", typing))
    shown = in_chromium(path, tmp_path)
    assert "<output>85.7% of GPU time</output>" in shown and shown.count('"line found"') == 1


def test_tensors_are_charted_by_line_and_boxes_quote_theirs(doubles, gtrace):
    def program():
        gpu.note("weights", gpu.new_tensor(100 << 10))
        for _ in range(4):
            gpu.note("leak", gpu.new_tensor(200 << 10))
            for _ in range(100):
                gpu.launch("quoted", us=200)
            gpu.synchronize()
            gpu.pass_time(0.4)

    lines = doubles.call(program).expected
    gtrace.output("show", "--html", "page.html")
    result = Page((gtrace.folder / "page.html").read_text())
    assert re.findall(r"test_html.py:(\d+)", result.texts("legend")[0]) == [
        str(lines[name]) for name in ("leak", "weights")
    ]
    assert "800 KiB" in result.texts("legend")[0] and result.texts("band1", tag="path")
    assert 'gpu.launch("quoted", us=200)' in result.texts(tag="i")

"""Describes traces with profiles in them, and has make_trace build them."""

import json
import subprocess

US, MS, SECOND = 10**3, 10**6, 10**9
SAMPLED, TIMING, COUNTERS = range(3)
CAPTURED, QUERY, GRAPH_NODE = 1, 8, 32
DEVICE_MEMORY, PINNED_MEMORY = 1, 2
PROFILE_NOTE = 2
TABLES = ("modules", "frames", "sites", "kernels", "threads", "streams", "signatures")

MAIN = ("/home/ada/train.py", 31, "main", "logits = model(tokens)")
LIBRARY = ("/venv/lib/python3.11/site-packages/torch/nn/modules/module.py", 1750, "_call_impl")
FORWARD = [("/home/ada/model.py", 19, "forward", "hidden = self.table(positions)"), LIBRARY, MAIN]
HEAD = [("/home/ada/model.py", 22, "forward", "return torch.mm(hidden, weight)"), LIBRARY, MAIN]
LOG = [("/home/ada/train.py", 40, "main", "print(loss.item())")]


def raw(text):
    return {"hex": text.hex()} if isinstance(text, bytes) else text


class Dictionary:
    """Gives each entry an id, as the recorder does."""

    def __init__(self):
        self.tables = {table: [] for table in TABLES}
        self.ids = {}
        self.sites = {}

    def intern(self, table, **entry):
        key = table, json.dumps(entry, sort_keys=True)
        if key not in self.ids:
            self.tables[table].append(entry)
            self.ids[key] = len(self.tables[table])
        return self.ids[key]

    def kernel(self, name):
        return self.intern("kernels", name=raw(name)) if name else 0

    def stream(self, number):
        return self.intern("streams", number=number)

    def site(self, stack):
        """A stack is a list of (file, line, function[, source]), innermost first."""
        if stack and tuple(stack) not in self.sites:
            names = ("file", "line", "function", "source")
            frames = [self.intern("frames", **dict(zip(names, map(raw, each)))) for each in stack]
            self.sites[tuple(stack)] = self.intern("sites", python=frames)
        return self.sites.get(tuple(stack), 0)

    def signature(self, kind, kernel=None, stack=FORWARD, stream=7, tid=4121, **members):
        site = self.site(stack)
        if forward := members.pop("forward", None):
            site = self.intern(
                "sites", **self.tables["sites"][site - 1], forward=self.site(forward)
            )
        if kernel and kind == "launch":
            members = {
                "call": "cuLaunchKernel",
                "grid": [600, 1, 1],
                "block": [64, 1, 1],
                **members,
            }
        return self.intern(
            "signatures",
            kind=kind,
            kernel=self.kernel(kernel),
            site=site,
            stream=self.stream(stream),
            thread=self.intern("threads", tid=tid, name="python"),
            context=1,
            **{name: raw(value) for name, value in members.items()},
        )


class Trace:
    """Each segment is one batch."""

    def __init__(self, tier=TIMING, asked=None, **process):
        process = {"pid": 4121, "command": ["python", "train.py"], "host": "node7", **process}
        self.blocks = [{"process": {"tier_asked": tier if asked is None else asked, **process}}]
        self.tier = tier
        self.notes = []
        self.launches = 0
        self.end_ns = 0
        self.incident = None
        self.start_segment()

    def start_segment(self):
        self.dictionary = Dictionary()
        self.batch = {"starts_segment": True, "definitions": self.dictionary.tables, "events": []}
        self.blocks.append({"batch": self.batch})

    def trim(self, events, until_ns, totals):
        """Call it first. A total is (kernel, stack, members)."""
        self.blocks.insert(1, {"trim": {"events": events, "until_ns": until_ns, "bytes": 4096}})
        self.batch["segment"] = 5
        self.checkpoint(events, totals)

    def checkpoint(self, events, totals):
        ids = self.dictionary
        rows = [
            {"kind": "launch", "kernel": ids.kernel(kernel), "site": ids.site(stack), **members}
            for kernel, stack, members in totals
        ]
        self.batch["checkpoint"] = {"events_before": events, "totals": rows}

    def event(self, kind, time_ns, values=(), **signature):
        identity = self.dictionary.signature(kind, **signature)
        self.batch["events"].append({"signature": identity, "time_ns": time_ns, "values": values})
        self.end_ns = max(self.end_ns, time_ns)

    def launch(self, kernel, time_ns, **signature):
        self.launches += 1
        self.event("launch", time_ns, [self.launches], kernel=kernel, **signature)

    def sample(self, kernel, time_ns, length_ns, subject="launch", **signature):
        self.event(
            "sample", time_ns, [length_ns // US], kernel=kernel, subject=subject, **signature
        )

    def span(self, kernel, start_ns, length_ns, queued_ns=0, subject="launch", **signature):
        values = [length_ns, self.launches, queued_ns, start_ns % US]
        self.event("span", start_ns, values, kernel=kernel, subject=subject, **signature)

    def run(self, kernel, start_ns, length_ns, **signature):
        """A launch, 10 us before it starts, and its span."""
        self.launch(kernel, start_ns - 10 * US, **signature)
        self.span(kernel, start_ns, length_ns, 10 * US, **signature)

    def allocate(self, time_ns, address, size, kind="alloc", memory=DEVICE_MEMORY, **signature):
        self.event(kind, time_ns, [address, size], memory=memory, **signature)

    def note(self, text, remedy):
        self.notes.append({"kind": PROFILE_NOTE, "text": raw(text), "remedy": raw(remedy)})

    def fault(self, streams, finished=(), stack=FORWARD):
        """Streams maps a number to the kernels pending on it. The finished ones are on stream 7."""
        ids = Dictionary()
        recent = []

        def enqueue(kernel, stream):
            time_ns = self.end_ns + 100 * US
            self.launch(kernel, time_ns, stream=stream, stack=stack)
            signature = ids.signature("launch", kernel, stack, stream)
            times = {"entered_ns": time_ns, "returned_ns": time_ns + 5 * US}
            number = self.launches
            recent.append({"id": number, "signature": signature, "values": [number], **times})
            return recent[-1]

        for kernel in finished:
            enqueue(kernel, 7)
        pending = {n: [enqueue(kernel, n) for kernel in kernels] for n, kernels in streams.items()}
        seen_ns = self.end_ns + 4 * MS
        reporter = ids.signature("error", stack=LOG, call="cuStreamSynchronize")
        self.incident = {
            "kind": 1,
            "error": 710,
            "context": 1,
            "time_ns": seen_ns + 5 * MS,
            "recovery_ns": seen_ns + MS,
            "counts": {"launches": self.launches},
            "launches_when_reported": self.launches,
            "reported_by": {"signature": reporter, "values": [710], "entered_ns": seen_ns},
            "devices": [{"name": "NVIDIA H100", "uuid": "GPU-15865bcc", "physical_number": 2}],
            "recent": recent,
            "streams": [
                {"stream": ids.stream(n), "context": 1, "pending": work, "seen_pending_ns": seen_ns}
                for n, work in pending.items()
            ],
            "dictionary": ids.tables,
        }

    def save(self, build, path):
        self.batch["notes"] = self.notes
        self.batch["status"] = {
            "time_ns": self.end_ns,
            "tier": self.tier,
            "ended": not self.incident,
            "counts": {"launches": self.launches},
        }
        blocks = self.blocks + ([{"incident": self.incident}] if self.incident else [])
        command = [build.program("tests/tools/make_trace"), path]
        subprocess.run(command, input=json.dumps(blocks), text=True, check=True)
        return path


def two_kernels():
    """Ten steps of a millisecond, from 1 ms: gather for 100 us, 100 us idle, gemm for 600 us."""
    trace = Trace()
    for step in range(1, 11):
        trace.run("_Z6gatherPfi", step * MS, 100 * US)
        trace.run("gemm", step * MS + 200 * US, 600 * US, stack=HEAD)
    return trace

"""Describes small traces for tests/tools/make_trace, so that the viewer is tested on its own."""

import json
import struct
import subprocess
import time

MS = 1_000_000
SECOND = 1_000_000_000
FAILED_AT = 41_200 * MS
GATHER = "_ZN2at6native24vectorized_gather_kernelILi16ElEEvPcS2_PT0_illllb"
H100 = {
    "ordinal": 0,
    "physical_number": 2,
    "name": "NVIDIA H100",
    "uuid": "GPU-15865bcc-0000-1111-2222-333344445555",
    "total_bytes": 80 << 30,
}


def pointers(*addresses):
    return struct.pack(f"<{len(addresses)}Q", *addresses).hex()


class Sketch:
    """One process's trace. Keywords are the members of the structs in trace/model.h."""

    def __init__(self, **process):
        self.process = {
            "pid": 4121,
            "host": "node1",
            "job": "job",
            "command": ["python", "train.py"],
            "started_unix_ns": time.time_ns(),
            **process,
        }
        names = ("modules", "frames", "sites", "kernels", "threads", "streams", "signatures")
        self.tables = {name: [] for name in names}
        self.events = []
        self.batch = {}
        self.counts = {"launches": 0, "allocations": 0, "frees": 0, "errors": 0}
        self.incident = None
        self.ended = True

    def add(self, table, **entry):
        rows = self.tables[table]
        if entry not in rows:
            rows.append(entry)
        return rows.index(entry) + 1

    def site(self, *python, native=(), **more):
        """Innermost first: (file, line, function[, source]), and native frames' members."""
        keys = ("file", "line", "function", "source")
        return self.add(
            "sites",
            python=[self.add("frames", **dict(zip(keys, frame))) for frame in python],
            native=[self.add("frames", **frame) for frame in native],
            **more,
        )

    def call(self, kind, site=0, kernel=None, stream=7, thread=(4121, "python"), **more):
        if kernel:
            parameters = [{"offset": 0, "size": 8}]
            more["kernel"] = self.add("kernels", name=kernel, parameters=parameters)
            more = {"grid": [600, 1, 1], "block": [64, 1, 1], "call": "cuLaunchKernel", **more}
        return self.add(
            "signatures",
            kind=kind,
            site=site,
            context=1,
            stream=self.add("streams", number=stream) if stream else 0,
            thread=self.add("threads", tid=thread[0], name=thread[1]),
            **more,
        )

    def event(self, signature, *values, at=None):
        at = (len(self.events) + 1) * MS if at is None else at
        self.events.append({"signature": signature, "time_ns": at, "values": list(values)})

    def launch(self, kernel, site=0, **more):
        self.counts["launches"] += 1
        self.event(self.call("launch", site, kernel, **more), self.counts["launches"])

    def allocate(self, address, size, site, at=None):
        self.counts["allocations"] += 1
        call = self.call("alloc", site, stream=None, memory=1, call="cuMemAlloc")
        self.event(call, address, size, at=at)

    def free(self, address, size, site, at=None):
        self.counts["frees"] += 1
        call = self.call("free", site, stream=None, memory=1, call="cuMemFree")
        self.event(call, address, size, at=at)

    def error(self, code, call, site, size=0):
        self.counts["errors"] += 1
        self.event(self.call("error", site, stream=None, call=call), code, size)

    def fail(self, *running, kind=1, error=700, at=FAILED_AT, operation=None, **more):
        """An incident in which each of these signatures was seen running on its own stream."""
        streams = [
            {
                "stream": self.tables["signatures"][signature - 1]["stream"],
                "context": 1,
                "seen_pending_ns": at - MS,
                "stalled_since_ns": at - (20 * SECOND if kind == 2 else 5 * MS),
                "pending": [
                    {
                        "id": 100 + index,
                        "signature": signature,
                        "values": [18204 + index],
                        "entered_ns": at - 21 * SECOND,
                        "returned_ns": at - 21 * SECOND + 5000,
                        **(operation or {}),
                    }
                ],
            }
            for index, signature in enumerate(running)
        ]
        self.ended = False
        self.incident = {
            "kind": kind,
            "time_ns": at,
            "recovery_ns": at,
            "error": error if kind == 1 else 0,
            "context": 1,
            "devices": [H100],
            "streams": streams,
            "recent": [stream["pending"][0] for stream in streams],
            **more,
        }
        return self

    def blocks(self):
        counts = {"events": len(self.events), **self.counts}
        end = max([FAILED_AT] + [event["time_ns"] for event in self.events])
        batch = {
            "definitions": self.tables,
            "devices": [H100],
            "events": self.events,
            "status": {"time_ns": end, "counts": counts, "ended": self.ended},
            **self.batch,
        }
        blocks = [{"process": self.process}, {"batch": batch}]
        if self.incident:
            incident = {"dictionary": self.tables, "counts": counts, **self.incident}
            blocks.append({"incident": incident})
        return blocks

    def save(self, build, path):
        command = [build.program("tests/tools/make_trace"), path]
        subprocess.run(command, input=json.dumps(self.blocks()), text=True, check=True)
        return path


def failed_embedding(at=FAILED_AT, **process):
    """An assert in a library's kernel, which a later free reported."""
    sketch = Sketch(**process)
    main = ("/home/me/train.py", 31, "main", "logits = model(tokens)")
    module = ("/venv/lib/python3.12/site-packages/torch/nn/modules/module.py", 1750, "_call_impl")
    library = sketch.add("modules", path="/venv/site-packages/torch/lib/libtorch_cpu.so")
    operator = {"module": library, "address": 64, "function": "_ZN2at6native16embedding_symintEv"}
    lookup = ("/home/me/model.py", 19, "forward", "hidden = self.table(positions)")
    product = ("/home/me/model.py", 22, "forward", "torch.mm(hidden, weight)")
    launch = sketch.call("launch", sketch.site(lookup, module, main, native=[operator]), GATHER)
    free = sketch.call("error", sketch.site(product, module, main), call="cuMemFree")
    reporter = {"id": 200, "signature": free, "values": [710], "entered_ns": at}
    return sketch.fail(launch, error=710, at=at, reported_by=reporter, launches_when_reported=18207)


def healthy(**process):
    sketch = Sketch(**process)
    sketch.launch("step", sketch.site(("train.py", 5, "main")))
    return sketch

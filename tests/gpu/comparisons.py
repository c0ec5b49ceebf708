"""Checks that hold gtrace against an independent tool or count, and its two ways of starting."""

import collections
import csv
import json
import re
import statistics
from functools import partial
from pathlib import Path

import blame
import machine
from expectations import read_expectations
from trial import Check, Skip, require

HERE = Path(__file__).resolve().parent
DEMO = HERE / "demo.cu"
GETTERS = HERE / "programs/getters.cu"
REFUSAL = HERE / "refuse_counters.c"
TRAIN = HERE / "programs/train.py"
WORKLOADS = HERE / "programs/workloads.cu"

PROFILED_STEPS = 40
TIMING_TOLERANCE = 0.03
SAMPLED_TOLERANCE = 0.03
COUNTERS_TOLERANCE = 0.10
LAUNCHES_PER_FALSE_ACCUSATION = 1000

# The kernel, gtrace's field, ncu's metric, and what bounds the kernel.
COUNTERS = [
    (
        "copy_vectors",
        "dram_percent",
        "dram__throughput.avg.pct_of_peak_sustained_elapsed",
        "memory",
    ),
    ("matrix_product", "sm_percent", "sm__throughput.avg.pct_of_peak_sustained_elapsed", "compute"),
]


def run_command(trial):
    process = trial.gtrace("run", "--", *trial.program(DEMO)).wait()
    require(process.status == 1, f"status {process.status}, not the program's")
    (expected,) = read_expectations(DEMO)
    blame.judge_fault(trial, trial.report(), expected)
    after = process.stderr.partition("demo: cudaMemcpy failed")[2]
    require(blame.names_line(after, expected.places("CULPRIT")), "no report after the failure")


def bare_library_name(trial):
    library = trial.setup.library
    folders = filter(None, (str(library.parent), trial.environment.get("LD_LIBRARY_PATH")))
    settings = {"CUDA_INJECTION64_PATH": library.name, "LD_LIBRARY_PATH": ":".join(folders)}
    trial.start(trial.program(DEMO), **settings).wait()
    blame.judge_fault(trial, trial.report(), read_expectations(DEMO)[0])


def read_totals(trial):
    return json.loads((trial.folder / "totals.json").read_text())


def same_losses_and_count(trial):
    command = trial.program(TRAIN, "small", 5, "--deterministic")
    plain, traced = trial.start([*command, "--totals", "totals.json"]), trial.start_traced(command)
    require(plain.succeed().stdout == traced.succeed().stdout, "tracing changed the losses")
    report = trial.report()
    blame.judge_clean(report)
    ours, theirs = report["counts"]["launches"], sum(n for n, _ in read_totals(trial).values())
    require(ours == theirs, f"{ours} launches, but torch.profiler counts {theirs}")
    return f"{ours} launches in both"


def audit(trial, model):
    process = trial.start_traced(trial.program(TRAIN, model, 15), GTRACE_AUDIT="1").succeed()
    summary = re.search(r"gtrace: audit: ([\d,]+) of ([\d,]+) launches accused", process.stderr)
    require(summary, "no audit was printed")
    accused, launches = (int(number.replace(",", "")) for number in summary.groups())
    remark = f"{accused} of {launches} launches accused"
    require(launches >= LAUNCHES_PER_FALSE_ACCUSATION, f"{remark}: too few to give a rate")
    require(accused * LAUNCHES_PER_FALSE_ACCUSATION < launches, remark)
    return remark


def kernel_rows(trial, tier, trace="trace.zst"):
    top = trial.json("top", "--by", "kernel", "--json", trace)
    require(top["tier"] == tier, f"the tier is {top['tier']}, not {tier}: {top['notes']}")
    return [row for row in top["rows"] if row["kind"] == "kernel"]


def by_name(pairs):
    """Demanglers differ in spaces, and in whether they print the return type."""
    totals = collections.Counter()
    for name, ns in pairs:
        totals[name.removeprefix("void ").replace(" ", "")] += ns
    return totals


def shares(totals):
    whole = sum(totals.values())
    return collections.Counter({name: ns / whole for name, ns in totals.items()})


def timing_and_sampled(trial):
    """The three runs import torch together, and then take turns on the GPU."""
    command = trial.program(TRAIN, "large", PROFILED_STEPS, "--turn", "turn.lock")
    processes = [trial.start([*command, "--totals", "totals.json"])]
    for tier in ("timing", "sampled"):
        output = f"{tier}.zst"
        processes += [trial.gtrace("run", f"--profile={tier}", *command, GTRACE_OUTPUT=output)]
    for process in processes:
        process.succeed()

    theirs = by_name((name, ns) for name, (_, ns) in read_totals(trial).items())
    timing, sampled = (
        by_name((row["name"], row["total_ns"] or 0) for row in kernel_rows(trial, t, f"{t}.zst"))
        for t in ("timing", "sampled")
    )
    names = [name for name, _ in theirs.most_common(10)]
    time_errors = [timing[name] / theirs[name] - 1 for name in names]
    share_errors = [shares(sampled)[name] - shares(theirs)[name] for name in names]
    worst_time, worst_share = max(map(abs, time_errors)), max(map(abs, share_errors[:5]))
    remark = f"timing within {worst_time:.1%}, sampled within {100 * worst_share:.1f} points"
    table = [
        f"{theirs[name] / 1e6:7.1f} ms, timing {time:+.1%}, sampled {share:+.1%}: {name[:110]}"
        for name, time, share in zip(names, time_errors, share_errors)
    ]
    agree = worst_time <= TIMING_TOLERANCE and worst_share <= SAMPLED_TOLERANCE
    require(agree, "\n".join([remark, *table]))
    return remark


def ncu_figures(trial, command):
    metrics = ",".join(metric for _, _, metric, _ in COUNTERS)
    options = ["--clock-control", "none", "--csv", "--metrics", metrics]
    process = trial.start([machine.tool("ncu"), *options, *command]).wait()
    if "ERR_NVGPUCTRPERM" in process.stdout + process.stderr:
        raise Skip("this user may not read counters")
    lines = [line for line in process.succeed().stdout.splitlines() if line.startswith('"')]
    figures = collections.defaultdict(list)
    for row in csv.DictReader(lines):
        kernel = row["Kernel Name"].partition("(")[0]
        figures[kernel, row["Metric Name"]].append(float(row["Metric Value"].replace(",", "")))
    return figures


def run_with_counters(trial, **settings):
    command = trial.program(WORKLOADS, "bound_kernels")
    plain = trial.start(command).succeed()
    traced = trial.gtrace("run", "--profile=counters", *command, **settings).succeed()
    require(plain.stdout == traced.stdout, "profiling changed the results")
    blame.judge_clean(trial.report())
    return traced


def counters(trial):
    figures = ncu_figures(trial, trial.program(WORKLOADS, "bound_kernels"))
    run_with_counters(trial)
    rows = {row["name"].partition("(")[0]: row for row in kernel_rows(trial, "counters")}
    remarks = []
    for kernel, field, metric, bound in COUNTERS:
        ours, theirs = rows[kernel][field] or 0, statistics.mean(figures[kernel, metric])
        remarks.append(f"{field} {ours:.1f}, ncu {theirs:.1f}")
        require(abs(ours / theirs - 1) <= COUNTERS_TOLERANCE, "; ".join(remarks))
        require(rows[kernel]["bound"] == bound, f"{kernel} is not called {bound}-bound")
    return "; ".join(remarks)


def refusal(trial):
    process = run_with_counters(trial, LD_PRELOAD=str(trial.setup.programs / "refuse_counters.so"))
    require(re.search(r"^gtrace.*timing", process.stderr, re.MULTILINE), "no word of the fallback")
    rows = {row["name"].partition("(")[0]: row for row in kernel_rows(trial, "timing")}
    require(set(rows) == {"copy_vectors", "matrix_product", "innocent"}, f"kernels {list(rows)}")
    timed = all(row["count"] == 3 and row["total_ns"] > 0 for row in rows.values())
    require(timed, f"not every launch was timed: {rows}")


def graph_profile(trial):
    """Every node of a replay is timed, and none of gtrace's markers shows."""
    command = trial.program(HERE / "programs/graphs.cu", "long", "healthy")
    trial.gtrace("run", "--profile=timing", "--graph-stride=1", *command).succeed()
    counts = {row["name"].partition("(")[0]: row["count"] for row in kernel_rows(trial, "timing")}
    require(counts == {"node": 500 * 12, "innocent": 10}, f"the profile has {counts}")


def getters_in_stalls(trial, scenario):
    """A callback that goes off during a call would give all later launches one correlation id."""
    trial.gtrace("run", "--profile=timing", *trial.program(GETTERS, scenario)).succeed()
    spans = trial.gtrace("log", "--json", "--kind", "span", "trace.zst").succeed().stdout
    numbers = [span["launch"] for span in map(json.loads, spans.splitlines()) if span["kernel"]]
    remark = f"{len(numbers)} kernels were timed, for {len(set(numbers))} launches"
    require(numbers == list(range(1, 101)), remark)
    return remark


idle_check = partial(Check, alone=True, unprivileged=True)

CHECKS = [
    Check("start/run", run_command, [DEMO], faults=True),
    Check("start/bare_name", bare_library_name, [DEMO], faults=True),
    Check("training/losses_and_count", same_losses_and_count, [TRAIN]),
    Check("training/audit_transformer", partial(audit, model="small"), [TRAIN]),
    Check("training/audit_convolutional", partial(audit, model="convolutional"), [TRAIN]),
    idle_check("profile/timing_and_sampled", timing_and_sampled, [TRAIN]),
    idle_check("profile/counters", counters, [WORKLOADS], tools=("ncu",)),
    idle_check("profile/refusal", refusal, [WORKLOADS, REFUSAL]),
    Check("profile/graph", graph_profile, [HERE / "programs/graphs.cu"]),
    Check("profile/getters", partial(getters_in_stalls, scenario="one_thread"), [GETTERS]),
    Check("profile/getters+threads", partial(getters_in_stalls, scenario="two_threads"), [GETTERS]),
]

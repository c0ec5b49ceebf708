"""Makes a check of each "expect" line in the test programs."""

import dataclasses
import functools
import re
import signal
import socket
import sys
import time
from pathlib import Path

import blame
import frameworks
import postmortem
from expectations import read_expectations
from stopper import stop_in_query
from trial import Check, Vague, require

HERE = Path(__file__).resolve().parent
MEBIBYTE = 1 << 20
NOTICE_LINES = 8
GREETING_LINES = 1
HOST_DRIFT_LIMIT = 4 * MEBIBYTE
CONTEXT_SLACK_MIB = 16  # CUPTI takes 12 in each context, with any subscriber
AIM_SECONDS = 1.1
STOP_SECONDS = 2


def torchrun(ranks):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    return [*launcher, "--master-addr=127.0.0.1", f"--master-port={port}"]


def start(trial, expected, *more_arguments):
    command = trial.program(expected.source, *expected.arguments, *more_arguments)
    settings = expected.settings
    if "ranks" in expected.fields:
        command = [*torchrun(expected.fields["ranks"]), *command[1:]]
        settings["GLOO_SOCKET_IFNAME"] = "lo"
    return trial.start_traced(command, **settings)


def with_fields(expected, **fields):
    return dataclasses.replace(expected, fields={**expected.fields, **fields})


def own_lines(process):
    return re.findall(r"^gtrace.*", process.stderr, re.MULTILINE)


def judge_notice(process, expected):
    """The CUDA programs say when they hear of the error, and the notice must come before that."""
    before, heard, _ = process.stderr.partition("program: error")
    require("gtrace" in before and ".zst" in before, "no notice before the program saw the error")
    if heard and not expected.settings.get("GTRACE_PROFILE"):
        count = sum("Assertion `" not in line for line in before.splitlines())
        require(count <= GREETING_LINES + NOTICE_LINES, f"the notice has {count} lines")


def judge_assertion(process, report, expected):
    """The report has the driver's first message, and counts as many as reached stderr."""
    pattern = r"block: \[(.*?)\], thread: \[(.*?)\] Assertion `(.*)` failed"
    printed, found = re.findall(pattern, process.stderr), report["assertion"]
    require(bool(printed) == bool(found), f"{len(printed)} messages were printed, and {found} kept")
    if printed and "ranks" not in expected.fields:
        indices = (",".join(map(str, found[name])) for name in ("block", "thread"))
        require((*indices, found["condition"]) == printed[0], f"{found} is not {printed[0]}")
        count = found["threads"] + found["other_messages"]
        require(count == len(printed), f"{count} messages were counted, not {len(printed)}")


def fault(trial, expected):
    judge_failed(trial, start(trial, expected).wait(), expected)


def replayed(trial, expected):
    report = judge_failed(trial, start(trial, expected).wait(), expected)
    postmortem.judge_replay(trial, report, expected)


def hindered(trial, expected):
    """The helper cannot do its work, which costs only its own results."""
    process = start(trial, expected)
    if "murdered" in expected.arguments:
        postmortem.kill_helper_midway(process)
    trouble = judge_failed(trial, process.wait(), expected)["postmortem"]["trouble"]
    require(process.status == 3, f"the program ended with status {process.status}")
    require(trouble, "the report does not say that the post-mortem was hindered")
    return trouble


def judge_failed(trial, process, expected):
    announced = re.search(r"^thread: (\d+)", process.stdout, re.MULTILINE)
    if announced:
        expected = with_fields(expected, thread=announced[1])
    traces, wanted = len(list(trial.folder.glob("*.zst"))), int(expected.fields.get("traces", 1))
    require(traces >= wanted, f"{traces} traces, fewer than {wanted}")

    target = "." if "ranks" in expected.fields else "trace.zst"
    report = trial.report(target)
    blame.judge_fault(trial, report, expected)
    judge_notice(process, expected)
    judge_assertion(process, report, expected)
    for pattern in expected.patterns("prints"):
        require(re.search(pattern, process.stdout), f"the program does not print {pattern}")
    if "first_rank" in expected.fields:
        rank = report["job"]["first_rank"]
        require(str(rank) == expected.fields["first_rank"], f"rank {rank} is said to fail first")
    text = trial.text_report(target)
    if report["confidence"] == "exact":
        waiter = [] if expected.fields.get("waiter") == "unknown" else ["CULPRIT"]
        for places in filter(None, map(expected.places, [*waiter, "FORWARD"])):
            shown = blame.names_line(text, places)
            require(shown, f"the text report does not give {blame.spell(places)}")
    postmortem.judge(report, expected)
    frameworks.judge_compiled(blame.find_culprit(report, expected), text, expected)
    frameworks.judge_length(text)
    frameworks.judge_text(text, expected)
    return report


def gpu_mebibytes(process):
    """None where nvidia-smi does not know the process by its pid, as in most containers."""
    found = re.search(rf"^{process.child.pid}, (\d+) MiB", process.stderr, re.MULTILINE)
    return found and int(found[1])


def compare_memory(plain, traced, expected):
    before, after = gpu_mebibytes(plain), gpu_mebibytes(traced)
    if before is None or after is None:
        return "GPU memory could not be compared"
    remark = f"GPU memory {after - before:+} MiB"
    if not expected.settings or "extra_mib" in expected.fields:
        usual = CONTEXT_SLACK_MIB * int(expected.fields.get("contexts", 1))
        require(after - before <= int(expected.fields.get("extra_mib", usual)), remark)
    return remark


def healthy(trial, expected):
    command = trial.program(expected.source, *expected.arguments)
    if expected.source.suffix == ".py":
        command.insert(1, trial.setup.programs / "measured.py")
    plain = trial.start(command)
    if "alone" in expected.fields:
        plain.wait()
    traced = trial.start_traced(command, **expected.settings)
    require(plain.succeed().stdout == traced.succeed().stdout, "tracing changed the results")
    require(len(own_lines(traced)) <= GREETING_LINES, "gtrace printed more than one line")
    report = trial.report(".")
    blame.judge_clean(report)
    require(not report["nan"], f"the headline is {report['headline']}")
    launches = report["counts"]["launches"]
    wanted = int(expected.fields.get("launches", launches))
    require(launches == wanted, f"{launches} launches, not {wanted}")
    return f"{launches} launches; {compare_memory(plain, traced, expected)}"


def stopped(trial, expected):
    """The fault happens during a stop that began inside one of the watcher's queries."""
    process = start(trial, expected)
    while "enqueued" not in process.stdout and process.status is None:
        time.sleep(0.005)
    hit = stop_in_query(process.child.pid, AIM_SECONDS)
    time.sleep(STOP_SECONDS)
    process.child.send_signal(signal.SIGCONT)
    process.wait()
    blame.judge_fault(trial, trial.report(), expected)
    if not hit:
        raise Vague("no stop landed inside a query")


def killed(trial, expected):
    require(start(trial, expected).wait().status == -signal.SIGKILL, "the program was not killed")
    report = trial.report()
    blame.require_verdict(report, "incomplete")
    blame.find_culprit(report, expected)


def hang(trial, expected):
    process, report = start(trial, expected), {"verdict": "missing"}
    while report["verdict"] != "hang" and process.status is None:
        time.sleep(0.3)
        if (trial.folder / "trace.zst").exists():
            if trial.gtrace("show", "trace.zst").wait().status == 0:
                report = trial.report()
    blame.require_verdict(report, "hang")
    require(process.status is None, "the hang was reported only after the program had ended")
    trial.confidence = report["confidence"]
    blame.find_culprit(report, expected)
    process.succeed()
    blame.judge_clean(trial.report())


def crash(trial, expected):
    process, number = start(trial, expected).wait(), signal.Signals[expected.fields["signal"]]
    require(process.status == -number, f"status {process.status}, not death by {number.name}")
    report = trial.report()
    blame.require_verdict(report, "crash")
    require(report["error"] is None and not report["suspects"], "a kernel is blamed")
    require(report["crash"]["signal"] == number, f"signal {report['crash']['signal']}")
    require(report["threads"], "the report does not say what each thread last did")


def refused(trial, expected):
    """An error that is not sticky is listed with its line, and is no fault."""
    require(start(trial, expected).wait().status != 0, "the program met no error")
    report, wanted = trial.report(), expected.fields["error"]
    blame.judge_clean(report, expected.fields.get("kind"))
    errors = [error for error in report["errors"] if error["code"] in blame.ERROR_CODES[wanted]]
    places = expected.places("CULPRIT")
    require(blame.gives(errors, places), f"no {wanted} error is listed at {blame.spell(places)}")
    answer = report["memory"]["out_of_memory"]
    require((answer == "yes") == (wanted == "out-of-memory"), f"out of memory: {answer}")
    if answer == "yes":
        biggest, places = report["memory"]["refusal"]["holders"][0], expected.places("HOLDER")
        require(blame.gives(biggest, places), f"the biggest holder is not {blame.spell(places)}")


def rival(trial, expected):
    """Another CUPTI client runs inside the traced program. Either may win, but the user is told."""
    told = [line for line in own_lines(start(trial, expected).succeed()) if "CUPTI" in line]
    verdict = trial.report()["verdict"]
    require(verdict in ("clean", "incomplete"), f"verdict {verdict}")
    require(told, "gtrace did not say who has CUPTI")
    return told[0][:100]


def soak(trial, expected):
    launches = trial.setup.soak_launches
    process = start(trial, expected, launches).wait()
    blame.judge_fault(trial, trial.report(), with_fields(expected, launch=str(launches - 5)))
    samples = re.findall(r"^memory: host (\d+) gpu (\d+)", process.stdout, re.MULTILINE)
    settled = samples[len(samples) // 4 :]  # the rings have filled by now
    host, gpu = ([int(sample[column]) for sample in settled] for column in (0, 1))
    host_drift, gpu_drift = max(host) - host[0], max(gpu) - gpu[0]
    remark = f"host memory grew by {host_drift >> 10} KiB, GPU memory by {gpu_drift >> 10} KiB"
    require(host_drift <= HOST_DRIFT_LIMIT and gpu_drift == 0, remark)
    return f"{launches:,} launches; {remark}"


FAULTING = ("fault", "replayed", "hindered", "stopped", "soak")
JUDGES = {
    judge.__name__: judge
    for judge in (
        fault,
        replayed,
        hindered,
        healthy,
        stopped,
        killed,
        hang,
        crash,
        refused,
        rival,
        soak,
        *frameworks.JUDGES,
    )
}


def name_of(expected):
    if expected.verdict == "soak":
        return "soak"
    if expected.source.parent.name == "cases":
        return "+".join(filter(None, (f"cases/{expected.source.stem}", expected.scenario)))
    return "/".join(filter(None, (expected.source.stem.removeprefix("with_"), expected.scenario)))


def checks():
    sources = [*HERE.glob("cases/*.py"), *HERE.glob("programs/*"), HERE / "demo.cu"]
    for source in sorted(path for path in sources if path.suffix in (".py", ".cu")):
        for expected in read_expectations(source):
            yield Check(
                name_of(expected),
                functools.partial(JUDGES[expected.verdict], expected=expected),
                [source],
                repeat=int(expected.fields.get("repeat", 1)),
                faults=expected.verdict in FAULTING,
                alone="alone" in expected.fields or expected.verdict == "soak",
                unprivileged=expected.fields.get("user") == "unprivileged",
                slow=expected.verdict == "soak",
            )

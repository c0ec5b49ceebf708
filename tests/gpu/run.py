#!/usr/bin/env python3
"""Runs the GPU checks against an installed gtrace, and prints a table."""

import argparse
import fnmatch
import os
import re
import shutil
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import comparisons
import hosts
import machine
import origins
import rescue
import scenarios
import sharing
import steps
from schedule import Schedule
from trial import AS_NOBODY, Setup

HERE = Path(__file__).resolve().parent
MODULE = HERE.parent.parent / "src/python/gtrace"
PACKAGES = "torch|torch_geometric|triton|cupy|jax|flax|numba|lightning|transformers"
EXAMPLES = """examples:
  run.py --gtrace ~/.local/bin/gtrace --jobs 8 --keep results
  run.py cases 'graphs/long*' --repeat 5
  run.py --build programs --arch sm_90    then, beside a GPU:    run.py --prebuilt programs
"""


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=EXAMPLES, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", help="checks, groups or patterns (default: all but the soak)")
    add("--except", dest="excluded", action="append", default=[], metavar="NAME")
    add("--list", action="store_true", help="print the names of the checks")
    add("--gtrace", default="gtrace", metavar="PATH", help="default: the one on PATH")
    add("-j", "--jobs", type=int, default=4, metavar="N", help="runs at a time (default: 4)")
    add("--repeat", type=int, metavar="N", help="runs of each check, in place of its own number")
    add("--timeout", type=float, default=90, metavar="S", help="for each run (default: 90)")
    add("--budget", type=float, default=float("inf"), metavar="S", help="then start no more runs")
    add("--keep", type=Path, metavar="DIR", help="keep traces, reports and logs here")
    add("--unprivileged", action="store_true", help="when root, run every check as nobody")
    add("--prebuilt", type=Path, metavar="DIR", help="take the compiled programs from here")
    add("--build", type=Path, metavar="DIR", help="only compile the programs, to here")
    add("--arch", help="for nvcc (default: the GPU's, or sm_90 without one)")
    add("--soak-launches", type=int, default=20_000_000, metavar="N")
    options = parser.parse_args()
    if options.jobs < 1 or (options.repeat is not None and options.repeat < 1):
        parser.error("--jobs and --repeat must be at least 1")
    if options.soak_launches < 1000:
        parser.error("--soak-launches must be at least 1000")
    return options


def matching(checks, pattern):
    found = [
        check
        for check in checks
        if fnmatch.fnmatchcase(check.name, pattern) or check.name.startswith(f"{pattern}/")
    ]
    if not found:
        raise machine.SetupError(f"no check is named {pattern}: see --list")
    return found


def select(options):
    checks = [
        *comparisons.CHECKS,
        *sharing.CHECKS,
        *steps.CHECKS,
        *hosts.CHECKS,
        *origins.CHECKS,
        *rescue.CHECKS,
        *scenarios.checks(),
    ]
    named = [check for name in options.names for check in matching(checks, name)]
    excluded = [check for name in options.excluded for check in matching(checks, name)]
    wanted = named or [check for check in checks if options.build or not check.slow]
    return [check for check in checks if check in wanted and check not in excluded]


def compiled_sources(checks):
    return sorted({path for check in checks for path in check.sources if path.suffix != ".py"})


def build(source, folder, architecture):
    if source.suffix == ".cu":
        machine.build_cuda(source, folder, architecture)
        return
    library = f"{folder / source.stem}.so"
    command = ["cc", "-O2", "-shared", "-fPIC", "-o", library, str(source), "-ldl"]
    result = machine.capture(command)
    if result.returncode != 0:
        raise machine.SetupError(f"cannot compile {source}:\n{result.stderr}")


def build_all(checks, folder, options):
    sources = compiled_sources(checks)
    architecture = options.arch or (machine.gpu() or ["sm_90"])[0]
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda source: build(source, folder, architecture), sources))


def missing_for(check, options):
    """Why this machine cannot run the check, if it cannot."""
    if not machine.gpu():
        return "no GPU"
    tools = list(check.tools)
    if compiled_sources([check]) and not options.prebuilt:
        tools.append("nvcc")
    if os.geteuid() == 0 and (check.unprivileged or options.unprivileged):
        tools.append("setpriv")
    text = "".join(source.read_text() for source in check.sources)
    modules = re.findall(rf"^(?:import|from) ({PACKAGES})\b", text, re.MULTILINE)
    missing = [name for name in tools if not machine.tool(name)]
    missing += [name for name in modules if not machine.has_module(name)]
    return f"no {missing[0]}" if missing else None


def prepare(checks, workspace, options):
    gtrace, library = machine.find_gtrace(options.gtrace)
    if os.geteuid() == 0 and any(check.unprivileged or options.unprivileged for check in checks):
        if machine.capture([*AS_NOBODY, "test", "-r", str(library), "-a", "-x", gtrace]).returncode:
            raise machine.SetupError(f"some checks run as the user nobody, who cannot use {gtrace}")
    programs = workspace / "programs"
    programs.mkdir()
    for script in HERE.glob("*/*.py"):
        shutil.copy(script, programs)
    # `make install` leaves the module out.
    if not machine.has_module("gtrace") and MODULE.is_dir():
        shutil.copytree(MODULE, programs / "gtrace")
    if options.prebuilt:
        for source in compiled_sources(checks):
            name = source.stem + (".so" if source.suffix == ".c" else "")
            shutil.copy(options.prebuilt / name, programs)
    else:
        build_all(checks, programs, options)
    for path in (workspace, programs, *programs.iterdir()):
        path.chmod(0o755)
    return Setup(gtrace, library, programs, options.soak_launches)


def run(checks, options):
    reasons = {check.name: missing_for(check, options) for check in checks}
    runnable = [check for check in checks if not reasons[check.name]]
    with tempfile.TemporaryDirectory(prefix="gtrace-gpu-") as name:
        setup = prepare(runnable, Path(name), options) if runnable else None
        return Schedule(setup, Path(name), options).run(checks, reasons)


def main():
    options = parse_options()
    machine.forbid_core_files()
    os.umask(0o022)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        checks = select(options)
        if options.list:
            print(*(check.name for check in checks), sep="\n")
        elif options.build:
            build_all(checks, options.build, options)
        else:
            return run(checks, options)
    except (machine.SetupError, OSError) as error:
        print(f"run.py: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())

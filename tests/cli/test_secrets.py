"""No password or token gets into a trace, or out of an older one. Every one here is made up."""

import json
import subprocess

from sketch import GATHER, Sketch

SECRET = "MadeUp" * 6
ARGUMENTS = ["--hf-token", f"hf_{SECRET}", f"--data=s3://me:{SECRET}@bucket", "--max-tokens", "64"]
REDACTED = ["--hf-token", "REDACTED", "--data=s3://me:REDACTED@bucket", "--max-tokens", "64"]


def unpacked(path):
    return subprocess.check_output(["zstd", "-dc", path])


def test_the_command_and_the_environment_are_recorded_without_them(doubles):
    script = doubles.folder / "job.py"
    script.write_text("import fakecuda\nfakecuda.start()\n")
    run = doubles.python(script, *ARGUMENTS, env={"CUDA_CACHE_PATH": f"ftp://me:{SECRET}@cache"})
    assert b"--hf-token" in unpacked(run.trace)
    assert SECRET.encode() not in unpacked(run.trace)
    assert run.report["process"]["command"][2:] == REDACTED
    assert "CUDA_CACHE_PATH=ftp://me:REDACTED@cache" in run.report["process"]["environment"]


def test_a_failures_source_lines_are_recorded_without_them(doubles):
    script = doubles.folder / "job.py"
    script.write_text(
        "import fakecuda as gpu\n"
        "def load(token):\n"
        "    gpu.launch('gather', error=gpu.ILLEGAL_ADDRESS)\n"
        "    gpu.synchronize()\n"
        f"gpu.run(lambda: load(token='{SECRET}'))\n"
    )
    trace = unpacked(doubles.python(script).trace)
    assert (b"load(token='REDACTED')" in trace, SECRET.encode() in trace) == (True, False)


def test_no_command_shows_those_of_an_older_trace(gtrace, build, tmp_path):
    sketch = Sketch(
        command=["python", "train.py", *ARGUMENTS],
        environment=[f"CUDA_CACHE_PATH=ftp://me:{SECRET}@cache"],
    )
    site = sketch.site(("/home/me/train.py", 9, "main", f'load(token="{SECRET}").cuda()'))
    sketch.launch(GATHER, site)
    sketch.fail(sketch.call("launch", site, GATHER)).save(build, tmp_path / "trace.zst")
    assert SECRET.encode() in unpacked(tmp_path / "trace.zst")
    for command in (
        "show",
        "show --full",
        "show --json",
        "show --html -",
        "log --full",
        "log --full --json",
        "top --by line --json",
        "export",
    ):
        assert SECRET not in gtrace.output(*command.split()), command
    assert 'load(token="REDACTED").cuda()' in gtrace.output("show")
    assert "compute-sanitizer" in (report := json.dumps(gtrace.report()))
    assert " ".join(["train.py", *REDACTED]) in report

"""Traces that were compressed or archived on their way, and finding traces by content."""

import gzip
import os
import random
import shutil
import subprocess

import pytest
from sketch import failed_embedding, healthy

WRAPPINGS = {
    "t.zst.gz": "gzip t.zst",
    "t.zst.xz": "xz t.zst",
    "t.zst.bz2": "bzip2 t.zst",
    "t.zst.zst": "zstd -q t.zst",
    "t.zip": "zip -q t.zip t.zst",
    "t.tar": "tar -cf t.tar t.zst",
    "t.tgz": "tar -czf t.tgz t.zst",
    "t.tar.zst": "tar -c t.zst | zstd --long=27 > t.tar.zst",
}


def shell(command, folder):
    result = subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=folder, check=False)
    if result.returncode == 127:
        pytest.skip(f"a program is missing for: {command}")
    assert result.returncode == 0


@pytest.fixture
def trace(build, tmp_path):
    return failed_embedding().save(build, tmp_path / "t.zst")


@pytest.mark.parametrize("name", WRAPPINGS)
def test_a_wrapped_trace_is_to_be_unpacked(gtrace, tmp_path, trace, name):
    shell(WRAPPINGS[name], tmp_path)
    trace.unlink(missing_ok=True)
    piped = gtrace("show", "-", input=(tmp_path / name).read_bytes(), text=False)
    assert (piped.returncode, b"unpack it first" in piped.stderr) == (1, True)
    in_folder = gtrace("show", ".")
    assert (in_folder.returncode, "Unpack any" in in_folder.stderr) == (1, True)
    for command in ("show", "log", "mem", "top", "export"):
        result = gtrace(command, name)
        assert (result.returncode, "unpack it first" in result.stderr) == (1, True)


def test_a_wrapped_trace_among_others_is_named_until_it_is_unpacked(gtrace, tmp_path, trace):
    (tmp_path / "trace.rank1.zst.gz").write_bytes(gzip.compress(trace.read_bytes()))
    (tmp_path / "data.gz").write_bytes(gzip.compress(b"data"))
    (aside,) = gtrace.report(".")["trace"]["other_files"]
    assert "trace.rank1.zst.gz was left out" in aside
    shell("gzip -dk trace.rank1.zst.gz", tmp_path)
    assert gtrace.report(".")["trace"]["other_files"] == []


def test_traces_are_found_whatever_their_names(gtrace, build, tmp_path):
    healthy(pid=1).save(build, tmp_path / "first.bin")
    failed_embedding(pid=2).save(build, tmp_path / "packed")
    shell("zstd -dq < packed > ./- && rm packed", tmp_path)
    for operand in (".", "first.bin"):
        report = gtrace.report(operand)
        assert (report["process"]["pid"], len(report["job"]["members"])) == (2, 2)


def test_one_trace_among_a_data_set_finds_its_job_by_name(gtrace, build, tmp_path):
    healthy(pid=1).save(build, tmp_path / "trace.zst")
    healthy(pid=2).save(build, tmp_path / "trace.pid2.zst")
    healthy(pid=3).save(build, tmp_path / "renamed")
    for number in range(1000):
        (tmp_path / f"{number}.png").touch()
    assert len(gtrace.report()["job"]["members"]) == 2
    assert len(gtrace.report(".")["job"]["members"]) == 3


def test_other_files_are_passed_over_quickly_and_quietly(gtrace, source_dir, tmp_path, trace):
    os.mkfifo(tmp_path / "pipe")
    os.mkfifo(tmp_path / "trace.pipe.zst")
    (tmp_path / "zeros").symlink_to("/dev/zero")
    (tmp_path / "dangling").symlink_to("nowhere")
    (tmp_path / "empty").touch()
    shutil.copy(source_dir / "tests/traces/v1-lookup.capsule", tmp_path / "trace.zst.capsule")
    (tmp_path / "weights").write_bytes(random.Random(1).randbytes(1 << 20))
    shell("zstd -q weights && zstd --long=31 < weights > long.zst", tmp_path)
    # Sparse, and far too large to be read before the command's time is up.
    large = [tmp_path / name for name in ("weights", "weights.zst", "long.zst")]
    try:
        for path in large:
            os.truncate(path, 1 << 40)
        report = gtrace.report(".")
    finally:
        for path in large:
            path.unlink()
    assert (report["verdict"], report["job"], report["trace"]["other_files"]) == ("fault", None, [])


def test_a_damaged_file_that_is_named_as_a_trace_is_still_reported(gtrace, tmp_path, trace):
    (tmp_path / "cut.zst").write_bytes(trace.read_bytes()[:12])
    (aside,) = gtrace.report(".")["trace"]["other_files"]
    assert "cut.zst was left out: it is cut off" in aside

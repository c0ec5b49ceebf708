"""Traces that were compressed or archived on their way, and finding traces by content."""

import gzip
import os
import random
import shutil
import subprocess

import pytest
from sketch import failed_embedding, healthy

WRAPPINGS = {
    "t.zst.gz": ("gzip t.zst", "gzip"),
    "t.zst.xz": ("xz t.zst", "xz"),
    "t.zst.bz2": ("bzip2 t.zst", "bzip2"),
    "t.zst.zst": ("zstd -q t.zst", "twice with zstd"),
    "t.zip": ("zip -q t.zip t.zst", "zip archive"),
    "t.tar": ("tar -cf t.tar t.zst", "tar archive"),
    "t.tgz": ("tar -czf t.tgz t.zst", "tar archive, compressed with gzip"),
    "t.tar.xz": ("tar -cJf t.tar.xz t.zst", "tar archive, compressed with xz"),
    "t.tar.zst": ("tar -c t.zst | zstd --long=27 > t.tar.zst", "tar archive, compressed with zstd"),
}


def shell(command, folder):
    result = subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=folder, check=False)
    if result.returncode == 127:
        pytest.skip(f"a program is missing for: {command}")
    assert result.returncode == 0


def follow_advice(result, folder):
    assert result.returncode == 1
    shell(result.stderr.split("unpack it first: ")[1].splitlines()[0], folder)


@pytest.fixture
def trace(build, tmp_path):
    return failed_embedding().save(build, tmp_path / "t.zst")


@pytest.mark.parametrize("name", WRAPPINGS)
def test_the_wrapping_is_named_and_the_advice_undoes_it(gtrace, tmp_path, trace, name):
    command, words = WRAPPINGS[name]
    shell(command, tmp_path)
    trace.unlink(missing_ok=True)
    result = gtrace("show", name)
    assert words in result.stderr
    in_folder = gtrace("show", ".")
    assert (in_folder.returncode, words in in_folder.stderr) == (1, True)
    piped = gtrace("show", "-", input=(tmp_path / name).read_bytes(), text=False)
    assert (piped.returncode, b"unpack it first, with" in piped.stderr) == (1, True)
    follow_advice(result, tmp_path)
    assert gtrace.report(".")["verdict"] == "fault"


@pytest.mark.parametrize("command", ["log", "mem", "top", "export", "replay"])
def test_every_command_names_the_wrapping(gtrace, build, tmp_path, trace, command):
    if command == "replay" and not build.has_cuda:
        pytest.skip("built without CUDA headers")
    shell("gzip t.zst", tmp_path)
    result = gtrace(command, "t.zst.gz")
    assert (result.returncode, "gzip -dk t.zst.gz" in result.stderr) == (1, True)
    assert "gzip -dk t.zst.gz" in gtrace("show", "t.zst").stderr


@pytest.mark.parametrize("name", ["a b;touch ran.gz", "$(touch ran)'", "-f.gz", "\x1b[2J\n.gz"])
def test_the_advice_is_safe_for_any_name(gtrace, tmp_path, trace, name):
    (tmp_path / name).write_bytes(gzip.compress(trace.read_bytes()))
    trace.unlink()
    result = gtrace("show", "--", name)
    assert "\x1b" not in result.stderr
    follow_advice(result, tmp_path)
    assert not list(tmp_path.glob("ran*"))
    assert gtrace.report(".")["verdict"] == "fault"


def test_tar_is_not_given_a_name_that_it_takes_for_a_host(gtrace, tmp_path, trace):
    shell("tar -cf ./12:30.tar t.zst", tmp_path)
    assert gtrace("show", "12:30.tar").stderr.endswith("tar -xf ./12:30.tar\n")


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

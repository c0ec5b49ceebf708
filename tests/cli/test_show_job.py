"""Which trace `gtrace show` reports when a job left several."""

import shutil

import pytest
from sketch import FAILED_AT, SECOND, Sketch, failed_embedding, healthy

STARTED = 1_700_000_000 * SECOND


def rank(number, job="job", started=STARTED):
    process = {"ranked": True, "rank": number, "world_size": 3, "pid": 100 + number}
    return {**process, "job": job, "started_unix_ns": started}


@pytest.fixture
def ranks(build, tmp_path):
    healthy(**rank(0)).save(build, tmp_path / "trace.rank0.zst")
    failed_embedding(FAILED_AT + 30 * SECOND, **rank(1)).save(build, tmp_path / "trace.rank1.zst")
    failed_embedding(**rank(2)).save(build, tmp_path / "trace.rank2.zst")


@pytest.mark.parametrize(
    "operands", [["."], ["trace.zst"], [f"trace.rank{n}.zst" for n in (1, 0, 2, 2)]]
)
def test_the_first_rank_to_fail_is_reported(gtrace, ranks, operands):
    report = gtrace.report(*operands)
    assert (report["process"]["rank"], report["job"]["first_rank"]) == (2, 2)
    roles = [member["role"] for member in report["job"]["members"]]
    assert roles == ["healthy", "followed", "first"]
    text = gtrace.output("show", *operands)
    assert "rank 2" in text.splitlines()[0].lower()
    assert "Failed kernel (exact)" in text


def test_a_large_job_fits_one_screen(gtrace, build, tmp_path):
    for number in range(40):
        process = {**rank(number), "world_size": 40}
        late = failed_embedding(FAILED_AT + number * SECOND, **process)
        (late if number % 2 else healthy(**process)).save(build, tmp_path / f"t.rank{number}.zst")
    lines = gtrace.output("show", ".").splitlines()
    assert "rank 1 " in lines[0].lower()
    assert len(lines) <= 24 and "" in lines


def test_a_named_rank_gets_its_own_report_and_a_pointer(gtrace, ranks):
    report = gtrace.report("trace.rank0.zst")
    assert (report["verdict"], report["job"]["failed_path"]) == ("clean", "trace.rank2.zst")
    assert "trace.rank2.zst" in gtrace.output("show", "trace.rank0.zst")


def test_a_clean_parent_gives_way_to_its_failed_worker(gtrace, build, tmp_path):
    healthy(pid=1).save(build, tmp_path / "trace.zst")
    failed_embedding(pid=2, parent_pid=1).save(build, tmp_path / "trace.pid2.zst")
    report = gtrace.report()
    assert (report["verdict"], report["trace"]["path"]) == ("fault", "trace.pid2.zst")
    assert gtrace.report("--only")["verdict"] == "clean"


def test_an_older_runs_failure_is_not_this_runs(gtrace, build, tmp_path):
    failed_embedding(**rank(1, "old", STARTED - 999 * SECOND)).save(build, tmp_path / "old.zst")
    healthy(started_unix_ns=STARTED).save(build, tmp_path / "trace.zst")
    assert gtrace.report()["job"] is None
    assert gtrace.report(".")["verdict"] == "clean"


def test_a_stale_trace_points_to_the_later_run(gtrace, build, tmp_path, ranks):
    healthy(job="old", started_unix_ns=STARTED - 999 * SECOND).save(build, tmp_path / "trace.zst")
    assert gtrace.output("show").splitlines()[0].endswith("gtrace show .")


def test_unreadable_files_are_named_and_the_rest_is_reported(gtrace, tmp_path, ranks):
    (tmp_path / "trace.rank3.zst").touch()
    (tmp_path / "traceback.txt").write_text("not a trace, and no concern of gtrace's\n")
    text = gtrace.output("show", ".")
    assert "trace.rank3.zst was left out" in text
    assert "traceback" not in text
    result = gtrace("show", "trace.rank2.zst", "missing.zst")
    assert result.returncode == 1
    assert "Failed kernel" in result.stdout
    assert "missing.zst" in result.stderr


def test_a_folder_without_traces_is_an_error(gtrace):
    result = gtrace("show", ".")
    assert result.returncode == 1
    assert "no readable trace" in result.stderr


def test_other_commands_read_the_rank_that_failed_first(gtrace, ranks):
    result = gtrace("log")
    assert result.returncode == 0
    assert "reading trace.rank2.zst; name another trace" in result.stderr


def test_a_large_job_is_read_whole_and_shown_briefly(gtrace, build, tmp_path):
    for number in range(40):
        at = FAILED_AT + (0 if number == 33 else 30 * SECOND)
        sketch = failed_embedding(at, **{**rank(number), "world_size": 40})
        sketch.save(build, tmp_path / f"trace.rank{number}.zst")
    job = gtrace.report(".")["job"]
    assert (job["first_rank"], len(job["members"])) == (33, 40)
    assert "(34 more; --full lists all)" in gtrace.output("show", ".")


def test_runs_that_fail_alike_on_every_gpu_blame_the_code(gtrace, build, tmp_path):
    for number in range(3):
        sketch = failed_embedding(job=f"run{number}", pid=number + 1)
        sketch.incident["devices"] = [{"uuid": f"GPU-{number}"}]
        sketch.save(build, tmp_path / f"run{number}.zst")
    job = gtrace.report(".")["job"]
    assert job["cause"] == "code"
    text = gtrace.output("show", ".")
    assert text.count("another run ") == 2
    assert job["cause_text"] in " ".join(text.split())


@pytest.mark.parametrize("real", [healthy, failed_embedding])
@pytest.mark.parametrize("helper_is_first", [False, True])
def test_an_idle_helper_makes_no_job(gtrace, build, tmp_path, real, helper_is_first):
    names = ["trace.zst", "trace.pid2.zst"]
    helper = Sketch(pid=1, started_unix_ns=STARTED + (-1 if helper_is_first else 1))
    helper.ended = helper_is_first
    helper.save(build, tmp_path / names.pop(0 if helper_is_first else 1))
    real(pid=2, started_unix_ns=STARTED).save(build, tmp_path / names[0])
    assert gtrace.output("show", ".") == gtrace.output("show", "--only", f"./{names[0]}")
    assert gtrace.output("show") == gtrace.output("show", "--only", names[0])
    assert gtrace.report(".")["job"] is None


def test_a_named_helper_gets_its_own_report_and_a_pointer(gtrace, build, tmp_path):
    failed_embedding(pid=1).save(build, tmp_path / "trace.zst")
    Sketch(pid=2).save(build, tmp_path / "trace.pid2.zst")
    report = gtrace.report("trace.pid2.zst")
    assert (report["process"]["pid"], report["job"]["failed_path"]) == (2, "trace.zst")


def test_an_idle_rank_stays_and_its_idle_worker_goes(gtrace, build, tmp_path):
    failed_embedding(**rank(0)).save(build, tmp_path / "trace.rank0.zst")
    Sketch(**rank(1)).save(build, tmp_path / "trace.rank1.zst")
    Sketch(**{**rank(1), "pid": 7, "parent_pid": 101}).save(build, tmp_path / "trace.pid7.zst")
    assert [member["pid"] for member in gtrace.report(".")["job"]["members"]] == [100, 101]


def test_a_process_with_an_error_or_without_tracing_is_not_idle(gtrace, build, tmp_path):
    healthy(pid=1).save(build, tmp_path / "trace.zst")
    refused, untraced = Sketch(pid=2), Sketch(pid=3)
    refused.error(1, "cuMemFree", 0)
    untraced.batch["notes"] = [{"kind": 1, "text": "another tool has CUPTI"}]
    refused.save(build, tmp_path / "trace.pid2.zst")
    untraced.save(build, tmp_path / "trace.pid3.zst")
    assert len(gtrace.report(".")["job"]["members"]) == 3


def test_a_process_that_died_before_its_first_batch_is_not_idle(gtrace, build, tmp_path):
    healthy(pid=1).save(build, tmp_path / "trace.zst")
    short_lived = Sketch(pid=2)
    short_lived.blocks = lambda: [{"process": short_lived.process}]
    short_lived.save(build, tmp_path / "trace.pid2.zst")
    assert sorted(member["pid"] for member in gtrace.report(".")["job"]["members"]) == [1, 2]


def test_an_idle_run_does_not_give_way_to_an_older_failure(gtrace, build, tmp_path):
    failed_embedding(job="old", started_unix_ns=STARTED).save(build, tmp_path / "trace.zst.old")
    Sketch(pid=1).save(build, tmp_path / "trace.zst")
    assert gtrace.report(".")["verdict"] == "clean"


def test_a_process_that_only_allocates_is_preferred_to_its_helper(gtrace, build, tmp_path):
    Sketch(pid=1).save(build, tmp_path / "trace.zst")
    allocator = Sketch(pid=2)
    allocator.allocate(1 << 40, 4096, 0)
    allocator.save(build, tmp_path / "trace.pid2.zst")
    report = gtrace.report(".")
    assert (report["process"]["pid"], report["job"]) == (2, None)


def test_a_copy_makes_no_job(gtrace, build, tmp_path):
    trace = failed_embedding().save(build, tmp_path / "trace.zst")
    shutil.copy(trace, tmp_path / "backup")
    (tmp_path / "latest.zst").symlink_to(trace)
    assert gtrace.report(".")["job"] is None
    for name in ("trace.zst", "backup", "latest.zst"):
        assert gtrace.output("show", name) == gtrace.output("show", "--only", name)


@pytest.mark.parametrize("early", ["a.zst", "z.zst"])
def test_the_fullest_copy_is_reported(gtrace, build, tmp_path, early):
    failed_embedding(started_unix_ns=STARTED).save(build, tmp_path / "trace.zst")
    healthy(started_unix_ns=STARTED).save(build, tmp_path / early)
    for operand in (".", early):
        report = gtrace.report(operand)
        assert (report["verdict"], report["job"]) == ("fault", None)


def test_a_copy_of_a_rank_does_not_fail_twice(gtrace, tmp_path, ranks):
    shutil.copy(tmp_path / "trace.rank2.zst", tmp_path / "saved.zst")
    roles = [member["role"] for member in gtrace.report(".")["job"]["members"]]
    assert roles == ["healthy", "followed", "first"]

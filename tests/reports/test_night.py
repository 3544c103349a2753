"""The night's logic. Each job's pytest session is replaced by one that writes a given report."""

import json
from dataclasses import replace

import pytest

from harness.cache.pins import PINS_SETTING
from harness.cache.store import Cache
from harness.cli.commands import night as night_command
from harness.cpp import chromium
from harness.debian.tarballs import Tarball
from harness.reports.colour import colour_of
from harness.reports.folder import read_report
from harness.reports.model import PatchFacts
from harness.run import RunResult
from harness.wheels import releases as wheel_releases
from tests.reports.samples import cell, report, write_report

MATRIX = ("--tf-versions", "2.14.1,2.22.0", "--runners", "qemu", "--shards", "2")


@pytest.fixture
def night(command, monkeypatch, tmp_path):
    def run(*arguments, verdict="pass", dead=(), dtypes=("int32", "int64"), patches=()):
        def run_cells(settings, selection, _output):
            folder, (shard, _) = settings.report_folder, selection.shard
            if folder.name in dead:
                return RunResult(3, None)
            made = report(
                cell(dtypes[shard - 1], verdict),
                version=settings.tf_version,
                runner=settings.runner,
                shard=(shard, 2),
                seed=settings.seed,
                night_seed=settings.night_seed,
            )
            made = replace(made, runs=(replace(made.runs[0], patches=patches),))
            write_report(made, folder / "report.json")
            return RunResult(colour_of(made).exit_status, made)

        monkeypatch.setattr(night_command, "run_cells", run_cells)
        result = command("night", *MATRIX, *arguments)
        summary = tmp_path / "night/report.md"
        result.summary = summary.read_text() if summary.exists() else None
        return result

    return run


def test_the_first_night_needs_no_baseline_and_the_second_is_compared_with_it(night, tmp_path):
    first = night()
    assert first.status == 0 and "no earlier night" in first.out
    second = night(verdict="fail")
    assert second.status == 1 and "REGRESSION: 1 new (4 cells)" in second.summary
    assert "tf-crossarch replay jobs/2.14.1-qemu-1/replays/int32.json" in second.summary
    assert night(verdict="fail").status == 1

    earlier, last = (read_report(tmp_path / name) for name in ("night/previous", "night"))
    assert len({run.seed for run in (*earlier.runs, *last.runs)}) == 8
    assert {run.night_seed for run in last.runs} == {last.seed}
    assert "Red cells, oldest first: 0, 4, 4" in (tmp_path / "night/report.html").read_text()


@pytest.mark.parametrize("shards", [["2.14.1-qemu-2"], ["2.14.1-qemu-1", "2.14.1-qemu-2"]])
def test_dead_jobs_are_named_and_last_nights_reports_do_not_stand_in(night, shards):
    night()
    result = night(dead=shards)
    assert result.status == 1 and "INCOMPLETE" in result.summary
    assert all(f"The job {name} is left out" in result.summary for name in shards)


def test_a_summary_is_published_when_nothing_ran(night):
    result = night("--publish")
    assert result.status == 1 and "INCOMPLETE" in result.summary


def test_an_incomplete_night_does_not_hide_a_cell_that_has_gone(night):
    night()
    night(dead=["2.14.1-qemu-2", "2.22.0-qemu-2"])
    result = night(dtypes=("int32", "int16"))
    assert result.status == 1 and "1 no longer run (2 cells)" in result.summary


def test_the_steps_of_the_workflow_make_the_same_night_even_when_repeated(night, tmp_path):
    night()
    for job in json.loads(night("--plan").out)["include"]:
        ran = night("--job", job["name"], "--seed", job["seed"], dtypes=("int32", "int16"))
        assert (ran.status, ran.summary) == (0, None)
    for _attempt in range(2):
        result = night("--publish")
        assert result.status == 1 and "1 no longer run" in result.summary
        for file in tmp_path.glob("night/*.json"):
            file.replace(tmp_path / "night/previous" / file.name)


def test_a_missing_job_completes_a_published_night(night):
    night()
    night("--seed", "7", dead=["2.22.0-qemu-2"], dtypes=("int16", "int64"))
    night("--job", "2.22.0-qemu-2", "--seed", "7")
    result = night("--publish")
    assert "is left out" not in result.summary and "1 no longer run (2 cells)" in result.summary


@pytest.mark.parametrize(
    ("dead", "job", "seed"),
    [
        (["2.22.0-qemu-2"], "2.22.0-qemu-2", "8"),
        (["2.22.0-qemu-2"], "2.22.0-qemu-1", "7"),
        ([], "2.22.0-qemu-2", "7"),
    ],
)
def test_any_other_job_starts_a_new_night(night, dead, job, seed):
    night("--seed", "7", dead=dead)
    night("--job", job, "--seed", seed)
    assert "The job 2.14.1-qemu-1 is left out" in night("--publish").summary


def test_a_damaged_previous_night_is_reported_and_tonight_is_still_published(night, tmp_path):
    night()
    (tmp_path / "night/report.json").write_text("{")
    result = night()
    assert result.status == 1 and "no comparison with the last night" in result.summary
    assert night().status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--job", "../x"], "there is no job"),
        (["--runners", "podman"], "there is no runner"),
        (["--shards", "0"], "--shards"),
        (["--xarch-shard=1/1"], "the night sets"),
        (["--previous", "nowhere"], "nowhere"),
    ],
)
def test_bad_usage_leaves_the_last_night_alone(night, arguments, message):
    before = night().summary
    result = night(*arguments)
    assert (result.status, result.summary) == (2, before) and message in result.err


def test_a_nights_seed_repeats_it_and_no_two_jobs_draw_alike(night, tmp_path):
    def seeds():
        night("--runners", "qemu,docker", "--seed", "7")
        return [run.seed for run in read_report(tmp_path / "night").runs]

    assert len({*(first := seeds())}) == 8 and seeds() == first


@pytest.fixture
def releases(monkeypatch):
    """What the indexes list, which a test may change."""
    listed = {"wheels": ["2.22.0", "2.23.0.dev1"], "tree": Tarball("s", "c_1.tar.xz", 1, "ab")}
    monkeypatch.setattr(wheel_releases, "versions_of", lambda *_: listed["wheels"])
    monkeypatch.setattr(chromium, "asked_daily", lambda *_: listed["tree"])
    return listed


def test_every_job_gets_the_versions_of_the_plan(command, releases, monkeypatch):
    plan = command("night", "--plan", "--tf-versions=newest,nightly+newest", "--shards=2").out
    (pins,) = {job["pins"] for job in json.loads(plan)["include"]}
    planned = releases["tree"]
    releases.update(wheels=["2.22.1", "2.23.0.dev2"], tree=replace(planned, name="c_2.tar.xz"))
    monkeypatch.setenv(PINS_SETTING, pins)
    wheels = [wheel_releases.pin_for(Cache(), name) for name in ("newest", "nightly")]
    assert (wheels, chromium.newest(Cache())) == (["2.22.0", "2.23.0.dev1"], planned)


def test_a_release_during_a_night_on_one_machine_changes_no_job(command, releases, monkeypatch):
    def run_cells(settings, *_):
        used.append(wheel_releases.pin_for(Cache(), settings.tf_version))
        releases["wheels"] = ["2.22.1"]
        return RunResult(3, None)

    used = []
    monkeypatch.setattr(night_command, "run_cells", run_cells)
    command("night", "--shards=2")
    assert used == ["2.22.0"] * 2 and wheel_releases.pin_for(Cache(), "newest") == "2.22.1"


@pytest.mark.usefixtures("releases")
def test_each_trees_tests_are_run_once_in_shards_of_their_own_entry(command):
    matrix = (
        "--tf-versions=2.22.0,newest,nightly+newest",
        "--runners=qemu,docker",
        "--test-shards=1",
    )
    jobs = json.loads(command("night", "--plan", *matrix).out)["include"]
    assert len(jobs) == 8
    assert [(job["name"], job["shard"]) for job in jobs if job["has_all_tests"]] == [
        (f"{entry}-qemu-{n}", f"{n}/2") for entry in ("2.22.0", "nightly+newest") for n in (1, 2)
    ]


@pytest.mark.usefixtures("releases")
def test_a_job_may_name_its_tree(command):
    jobs = json.loads(command("night", "--plan", "--tf-versions=newest,nightly+newest").out)
    assert [(job["name"], job["tf_version"], job["cc"]) for job in jobs["include"]] == [
        ("newest-auto-1", "newest", ""),
        ("nightly+newest-auto-1", "nightly", "newest"),
    ]
    assert command("night", "--plan", "--tf-versions=nightly+master").status == 2


@pytest.mark.parametrize(
    "name",
    [
        "report.md",
        "report.json",
        "trend.json",
        "baseline.json",
        "previous/report.json",
        "jobs/2.22.0-qemu-2/report.html",
    ],
)
def test_a_file_of_the_users_own_stops_the_night_before_anything_changes(night, tmp_path, name):
    def contents():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    night()
    (tmp_path / "night" / name).parent.mkdir(exist_ok=True)
    (tmp_path / "night" / name).write_text('{"mine": 1}')
    before = contents()
    for step in [[], ["--publish"]] if "/" not in name else [[]]:
        result = night(*step)
        assert (result.status, name in result.err, contents()) == (2, True, before)


def test_clearing_the_jobs_spares_what_the_user_keeps_there(night, tmp_path):
    night()
    names = "2.14.1-qemu-1/notes.md", "2.14.1-qemu-1/replays/kept.json", "mine/report.json"
    kept = [tmp_path / "night/jobs" / name for name in names]
    for file in kept:
        file.parent.mkdir(exist_ok=True)
        file.write_text('{"mine": 1}')
    assert night().status == 0
    assert all(file.read_text() == '{"mine": 1}' for file in kept)


def test_a_night_that_tried_a_patch_is_no_baseline_for_a_stock_one(night):
    night()
    night(verdict="fail", patches=(PatchFacts(name="mine", sha256="0", taken_by={}),))
    assert "REGRESSION: 1 new" in night(verdict="fail").summary

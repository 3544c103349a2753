"""Our outputs replace only our outputs."""

import shutil
from pathlib import Path

import pytest

from harness.reports.ownership import Output, is_ours, sealed
from tests.reports.samples import A_REPLAY, cell, report

RELEASED = Path(__file__).parents[1] / "released/6b4c93c"


@pytest.mark.parametrize("name", ["notes.md", "notes.html", "notes.xml", "notes.json"])
def test_merge_refuses_to_replace_a_file_of_the_users(command, saved, name):
    Path(name).write_text('{"format": 1, "about": "tf-crossarch"}')
    result = command("report", "merge", "-o", "notes.json", saved("a", report(cell())))
    assert (result.status, name in result.err) == (2, True)
    assert [(file.name, "about" in file.read_text()) for file in Path().glob("notes.*")] == [
        (name, True)
    ]


def test_merge_and_render_replace_what_they_wrote(command, saved):
    for verdict in "pass", "fail":
        source = saved("a", report(cell(verdict=verdict)))
        assert command("report", "merge", "-o", "all.json", source).status == 0
        assert command("report", "render", "all.json").status == 0
    assert "RED" in Path("all.md").read_text()


@pytest.mark.parametrize("edit", ["{}My conclusion.\n", "My preface.\n{}"])
def test_markdown_that_the_user_has_edited_is_theirs(command, saved, edit):
    command("report", "render", saved("a", report(cell())))
    Path("a/report.md").write_text(edited := edit.format(Path("a/report.md").read_text()))
    assert command("report", "render", "a").status == 2
    assert Path("a/report.md").read_text() == edited


def test_a_link_is_the_users_even_if_it_leads_to_a_report(command, saved):
    Path("latest.json").symlink_to(source := saved("a", report(cell())))
    assert command("report", "merge", "-o", "latest.json", source).status == 2
    assert Path("latest.json").is_symlink()


def test_the_files_of_earlier_releases_are_ours(tmp_path):
    (tmp_path / "report.md").write_text("# tf-crossarch: GREEN\n\n3 tensors compared in 1 cell.\n")
    files = {
        RELEASED / "night/report.json": Output.REPORT,
        RELEASED / "night/trend.json": Output.TREND,
        RELEASED / "replay.json": Output.REPLAY,
        tmp_path / "report.md": Output.MARKDOWN,
    }
    for file, kind in files.items():
        assert [each for each in Output if is_ours(file, each)] == [kind]


@pytest.mark.parametrize("text", ["print(1)\n", sealed("print(1)\n", "# {}") + "print(2)\n"])
def test_export_replaces_no_script_of_the_users(command, text):
    Path("replay.json").write_text(A_REPLAY)
    Path("bug.py").write_text(text)
    result = command("replay", "replay.json", "--export", "bug.py")
    assert (result.status, "bug.py" in result.err, Path("bug.py").read_text()) == (2, True, text)


@pytest.mark.parametrize("run", ["before", "after", "control"])
def test_prove_checks_the_folder_of_every_run_first(command, run):
    Path("out", run).mkdir(parents=True)
    Path("out", run, "report.md").write_text("mine")
    result = command("prove", "--patch=absent.diff", "--xarch-report=out")
    assert (result.status, f"{run}/report.md" in result.err) == (2, True)


@pytest.mark.parametrize("arguments", [["explain", "top-level-const", "-o"], ["cache", "export"]])
def test_a_link_that_leads_nowhere_is_not_replaced(command, arguments):
    Path("out").symlink_to("elsewhere")
    assert command(*arguments, "out").status == 2
    assert [*map(str, Path().iterdir())] == ["out"] and Path("out").is_symlink()


def test_a_night_of_an_earlier_release_is_carried_on(command):
    shutil.copytree(RELEASED / "night", "night")
    result = command("night", "--publish")
    assert (result.status, result.err) == (1, "") and "INCOMPLETE" in result.out

import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from harness.bundled import PACKAGE
from harness.cache.daily import asked_daily
from harness.cache.pruning import prune, sizes
from harness.cache.store import INVENTORY, BuildStep, Cache
from harness.cache.transfer import export_cache, import_cache
from harness.errors import BadInputError, SetupError
from harness.host import run
from tests.end_to_end.commands import COMMAND, command
from tests.processes import INTERRUPTIBLE, eventually, processes_with

# Builds one step. It notes each start, and finishes once the file `go` exists.
BUILDER = """
import sys
from pathlib import Path
from harness.cache.store import Cache, BuildStep
from harness.host import run

home = Path(sys.argv[1])
def build(cache, folder):
    (folder / "half").write_text("half")
    script = "echo x >> starts; until [ -e go ]; do sleep 0.05; done"
    run(["sh", "-c", script], cwd=home, doing="wait")
    (folder / "whole").write_text("whole")
print((Cache(home / "cache").get(BuildStep("thing", 1, build)) / "whole").read_text())
"""


def builder(home):
    env = {**os.environ, "PYTHONPATH": str(PACKAGE.parent), "MARK": str(home)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [*INTERRUPTIBLE, sys.executable, "-c", BUILDER, home], env=env, text=True, **pipes
    )


def writing(text, builds):
    def build(_cache, folder):
        builds.append(folder)
        (folder / "file").write_text(text)

    return BuildStep("thing", text, build)


def test_a_step_is_built_once_for_each_set_of_inputs(tmp_path):
    builds = []
    folders = [Cache(tmp_path).get(writing(text, builds)) for text in "aab"]
    assert builds == [folders[0], folders[2]]
    assert folders[0] == folders[1] != folders[2]


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "file").unlink(),
        lambda folder: (folder / "file").write_text("go"),
        lambda folder: ((folder / "file").write_text("evil"), os.utime(folder / "file", (1, 1))),
        lambda folder: (folder / INVENTORY).write_text("[[1"),
        lambda folder: (folder / INVENTORY).write_text("[]"),
    ],
    ids=["deleted", "truncated", "same size", "cut inventory", "emptied inventory"],
)
def test_damage_is_mended(tmp_path, damage):
    builds = []
    damage(Cache(tmp_path).get(writing("good", builds)))
    assert (Cache(tmp_path).get(writing("good", builds)) / "file").read_text() == "good"
    assert len(builds) == 2


def test_a_copy_with_new_times_is_not_damage(tmp_path):
    builds = []
    os.utime(Cache(tmp_path).get(writing("good", builds)) / "file", (1, 1))
    Cache(tmp_path).get(writing("good", builds))
    assert len(builds) == 1


def test_two_runs_at_once_build_once(tmp_path):
    both = [builder(tmp_path), builder(tmp_path)]
    eventually((tmp_path / "starts").exists)
    (tmp_path / "go").touch()
    assert [each.communicate()[0] for each in both] == ["whole\n", "whole\n"]
    assert (tmp_path / "starts").read_text() == "x\n"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_an_interrupted_step_leaves_no_process_and_is_built_again(tmp_path, ending):
    first = builder(tmp_path)
    eventually((tmp_path / "starts").exists)
    first.send_signal(ending)
    first.communicate()
    eventually(lambda: not processes_with(str(tmp_path)))
    (tmp_path / "go").touch()
    assert builder(tmp_path).communicate()[0] == "whole\n"


@pytest.mark.parametrize(
    "fill",
    [
        lambda _cache, folder: (
            (folder / "file").symlink_to("/dev/full") or (folder / "file").write_text("x")
        ),
        lambda _cache, _folder: run(["cp", __file__, "/dev/full"], doing="copy"),
    ],
    ids=["our write", "a command's write"],
)
def test_a_full_disk_is_named_and_leaves_nothing_half_built(tmp_path, fill):
    step = BuildStep("thing", 1, fill)
    with pytest.raises(SetupError, match=r"(?s)No space left.*TF_CROSSARCH_CACHE"):
        Cache(tmp_path).get(step)
    assert not (tmp_path / step.folder_name).exists()


def test_a_missing_program_is_named():
    with pytest.raises(SetupError, match="`no-such-apt` is not installed"):
        run(["no-such-apt"], doing="list packages")


def test_an_exported_cache_serves_elsewhere_without_a_build(tmp_path):
    builds, archive = [], tmp_path / "my cache.tar.gz"
    Cache(tmp_path / "here").get(writing("good", builds))
    export_cache(Cache(tmp_path / "here"), archive)
    import_cache(Cache(tmp_path / "there"), archive)
    assert (Cache(tmp_path / "there").get(writing("good", builds)) / "file").read_text() == "good"
    assert len(builds) == 1
    with pytest.raises(BadInputError, match="exists already"):
        export_cache(Cache(tmp_path / "here"), archive)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:600], lambda data: data.replace(b"good", b"evil")],
    ids=["cut", "corrupt"],
)
def test_a_damaged_archive_imports_nothing(tmp_path, damage):
    archive = tmp_path / "cache.tar"
    Cache(tmp_path / "here").get(writing("good", []))
    export_cache(Cache(tmp_path / "here"), archive)
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(BadInputError):
        import_cache(Cache(tmp_path / "there"), archive)
    assert [path.name for path in (tmp_path / "there").iterdir()] == ["locks"]


def test_prune_removes_what_is_old_or_quick_to_make_and_nothing_of_the_users(tmp_path):
    old, used_again = (Cache(tmp_path).get(writing(text, [])) for text in ("old", "used again"))
    patched = Cache(tmp_path).get(replace(writing("x", []), name="cc-s390x-patched-ops"))
    objects = tmp_path / f"objects-s390x-{'0' * 16}"
    stale, fresh = objects / f"a-{'1' * 16}", objects / f"b-{'1' * 16}"
    users = [tmp_path / f"holiday-{'2' * 16}", tmp_path / "downloads/film", tmp_path / "failures"]
    for folder in stale, fresh, *users:
        folder.mkdir(parents=True)
    for path in old / INVENTORY, used_again / INVENTORY, stale, *users:
        os.utime(path, (0, time.time() - 31 * 24 * 3600))
    assert Cache(tmp_path).has(writing("used again", []))
    before = sizes(Cache(tmp_path)).total()
    removed = prune(Cache(tmp_path))
    assert {tmp_path / name for name in removed} == {old, patched, stale}
    assert sizes(Cache(tmp_path)).total() == before - sum(removed.values()) < before
    assert all(folder.exists() for folder in (used_again, fresh, *users))
    assert command("cache", "prune", "--days=0", TF_CROSSARCH_CACHE=str(tmp_path)).returncode == 0
    assert not sizes(Cache(tmp_path)) and all(folder.exists() for folder in users)


def test_nothing_is_pruned_from_under_a_run(tmp_path):
    in_use = Cache(tmp_path)
    folder = in_use.get(writing("good", []))
    with pytest.raises(SetupError, match="a run is using"):
        prune(Cache(tmp_path), days=0)
    assert folder.exists()


def test_a_step_that_would_not_fit_is_not_begun(tmp_path):
    builds, room = [], shutil.disk_usage(tmp_path).total / 1e9
    with pytest.raises(SetupError, match=r"thing needs .* GB free.*cache prune"):
        Cache(tmp_path).get(replace(writing("good", builds), gigabytes=room))
    assert not builds


@pytest.mark.parametrize("words", ["doctor", "setup", "run", "source cc", "patch all"])
def test_another_cpu_is_named_and_the_network_is_not_blamed(tmp_path, words):
    env = os.environ | {"TF_CROSSARCH_CACHE": str(tmp_path)}
    as_i686 = ["setarch", "i686", *COMMAND, *words.split()]
    ran = subprocess.run(as_i686, env=env, capture_output=True, text=True, check=False)
    said = ran.stdout + ran.stderr
    assert ran.returncode == 3, said
    assert "Linux on i686" in said and "network" not in said and "Traceback" not in said


def test_what_a_user_edits_in_a_step_is_kept_when_it_is_restored(tmp_path):
    folder = Cache(tmp_path).get(writing("good", []))
    (folder / "file").write_text("my edit")
    (folder / "new.h").write_text("my header")
    assert (Cache(tmp_path).get(writing("good", [])) / "file").read_text() == "good"
    kept = {file.name: file.read_text() for file in tmp_path.glob("edited/*/*")}
    assert kept == {"file": "my edit", "new.h": "my header"}


def test_a_daily_answer_is_kept_for_a_day_and_serves_when_the_network_is_down(tmp_path):
    def ask(*answer):
        def asking():
            if not answer:
                raise SetupError("no network")
            return [*answer]

        return asked_daily(Cache(tmp_path), "things", list[str], asking)

    with pytest.raises(SetupError, match="no network"):
        ask()
    assert (ask("a"), ask("b")) == (["a"], ["a"])
    (file,) = tmp_path.glob("releases-*")
    for answer, expected in [(), ["a"]], [("c",), ["c"]]:
        os.utime(file, (0, 0))
        assert ask(*answer) == expected
    file.write_text("damaged")
    assert ask("d") == ["d"]


def test_asking_about_a_step_makes_no_cache(tmp_path):
    assert not Cache(tmp_path / "cache").has(BuildStep("thing", 1, print))
    assert not (tmp_path / "cache").exists()

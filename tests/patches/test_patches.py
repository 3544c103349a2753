import re
import subprocess
from dataclasses import replace

import pytest

from harness.engine.pool import WorkerPool
from harness.errors import BadInputError
from harness.patches.applying import apply_patches
from harness.patches.diffs import Patch
from harness.patches.edit_rules import MUTANTS, Change, Edit, originals_of

pytestmark = pytest.mark.s390x
LOAD = "python/saved_model/load.py"
READER = "cc/saved_model/reader.cc"


def adding(pool, line, *files):
    edits = tuple(Edit(file, r"^(import|#include) ", line + r"\n\g<0>") for file in files)
    return Change("added", "", edits).as_patch(originals_of(pool.subjects))


def applied(pool, *patches):
    return apply_patches(pool.subjects.cache, list(pool.subjects), patches)


def from_format_patch(text):
    header = "From 0123 Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Mend it\n\nWhy.\n---\n"
    return f"{header} x.py | 1 +\n\n{text}-- \n2.39.5\n\n"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip("\n") if text[-2] != " " else text,
        lambda text: text.replace("--- a/", "--- ").replace("+++ b/", "+++ "),
        from_format_patch,
        lambda text: from_format_patch(text).replace("\n", "\r\n"),
    ],
    ids=["CRLF", "BOM", "no last newline", "no prefix", "format-patch", "format-patch with CRLF"],
)
def test_a_patch_as_people_save_it_works_like_a_clean_one(pool, tmp_path, saved):
    clean = adding(pool, "# é", LOAD)
    (tmp_path / "my patch.diff").write_bytes(saved(clean.text).encode())
    assert applied(pool, Patch.read(tmp_path / "my patch.diff")).of("py") == applied(
        pool, clean
    ).of("py")


@pytest.mark.parametrize(
    ("options", "saved"),
    [
        ([], lambda diff: diff.decode().replace("\n", "\r\n").encode("utf-16")),
        ([], lambda diff: diff.decode().encode("utf-16-be")),
        (["--color=always"], bytes),
        (["-U0"], bytes),
        ([], lambda diff: b"From: Ren\xe9\n\n" + diff),
        ([], lambda diff: diff.replace(b"load.py\n", b"load.py \n")),
        ([], lambda diff: re.sub(rb"(?m)^([-+]{3} .*)", rb"\1  2030-01-01 00:00:00 +0000", diff)),
    ],
    ids=[
        "PowerShell",
        "UTF-16",
        "colour",
        "-U0",
        "Latin-1",
        "space after the path",
        "tab turned to spaces",
    ],
)
def test_a_diff_as_git_and_shells_give_it_applies(pool, tmp_path, options, saved):
    file = tmp_path / "tensorflow" / LOAD
    file.parent.mkdir(parents=True)
    file.write_text(originals_of(pool.subjects)(f"tensorflow/{LOAD}"))
    subprocess.run("git init -q && git add .", shell=True, check=True, cwd=tmp_path)
    file.write_text(file.read_text().replace("import sys\n", "import sys  # é\nimport re\n"))
    diff = subprocess.check_output(["git", "diff", *options], cwd=tmp_path)
    (tmp_path / "saved.diff").write_bytes(saved(diff))
    patched = applied(pool, Patch.read(tmp_path / "saved.diff"))
    assert patched.of("py") == {f"tensorflow/{LOAD}": file.read_bytes()}


def test_a_patch_from_git_diff_applies_from_inside_a_repository(pool, tmp_path, monkeypatch):
    file = tmp_path / "tensorflow" / LOAD
    file.parent.mkdir(parents=True)
    file.write_text(originals_of(pool.subjects)(f"tensorflow/{LOAD}"))
    monkeypatch.chdir(tmp_path)
    subprocess.run("git init -q && git add .", shell=True, check=True)
    file.write_text(file.read_text() + "# more\n")
    patch = Patch("git.diff", subprocess.check_output(["git", "diff"], text=True))
    assert applied(pool, patch).of("py") == {f"tensorflow/{LOAD}": file.read_bytes()}


def test_each_file_says_which_subjects_took_it(pool):
    patch = adding(pool, "#", LOAD, READER, "core/grappler/clusters/single_machine.cc")
    assert applied(pool, patch).taken_by == [
        {
            f"tensorflow/{LOAD}": (
                f"full {pool.subjects.wheel.version()}",
                f"py {pool.subjects.wheel.version()}",
            ),
            f"tensorflow/{READER}": ("cc 2.22.0",),
            "tensorflow/core/grappler/clusters/single_machine.cc": (),
        }
    ]


def test_patches_build_on_each_other_and_leave_the_pristine_tree_alone(pool):
    text = applied(
        pool,
        *(
            MUTANTS[name].as_patch(originals_of(pool.subjects))
            for name in ("py-forgets-quint16", "py-high-rank")
        ),
    )
    (patched,) = text.of("py").values()
    assert b"[:6]" in patched
    assert b"quint16" not in patched
    assert "quint16" in originals_of(pool.subjects)(
        "tensorflow/python/framework/byte_swap_tensor.py"
    )


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda _: Patch("notes.txt", "hello\n"), "notes.txt is no unified diff"),
        (
            lambda pool: adding(pool, "#", "core/grappler/clusters/single_machine.cc"),
            "touches nothing that we build",
        ),
        (
            lambda _: Patch("out", "--- a/../x.py\n+++ b/../x.py\n@@ -0,0 +1 @@\n+1\n"),
            "touches nothing",
        ),
        (
            lambda pool: Patch("old", adding(pool, "#", LOAD).text.replace("\n ", "\n x")),
            "does not apply to full",
        ),
        (lambda pool: adding(pool, "def (", LOAD), "does not compile"),
        (lambda pool: adding(pool, "#error planted", READER), "(?s)does not compile.*planted"),
    ],
)
def test_a_useless_patch_is_refused_with_the_reason(pool, make, reason):
    with pytest.raises(BadInputError, match=reason):
        WorkerPool(replace(pool.settings, patches=(make(pool),))).check_settings()


def test_a_header_or_a_proto_is_taken_only_if_the_build_reads_it(pool):
    # The second it reads only through the precompiled header.
    read = "core/util/tensor_slice_util.h", "core/graph/graph.h", "core/framework/tensor.proto"
    unread = "core/grappler/clusters/single_machine.h", "core/protobuf/worker_service.proto"
    taken = [pool.subjects["cc"].takes(f"tensorflow/{file}") for file in (*read, *unread)]
    assert taken == [True] * len(read) + [False] * len(unread)


def test_every_rule_in_the_catalogues_applies(pool):
    assert len(MUTANTS) >= 30
    for change in MUTANTS.values():
        assert all(applied(pool, change.as_patch(originals_of(pool.subjects))).taken_by[0].values())

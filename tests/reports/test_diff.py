import json
from pathlib import Path

import pytest

from harness.reports.merging import merge
from harness.values.dtypes import SWAPPABLE
from harness.values.tensor import Tensor
from tests.reports.samples import cell, report, wrong_bits

GROUPS = ("new", "fixed", "no_longer_run", "still_failing")
STEADY = cell("bool")
OTHER_BITS = wrong_bits(Tensor.of_words("int32", [0]))


@pytest.fixture
def diff(command, saved):
    return lambda old, new, *more: command(
        "report", "diff", saved("old", old), saved("new", new), *more
    )


def as_cells(given):
    return [] if given is None else [cell(verdict=given) if isinstance(given, str) else given]


@pytest.mark.parametrize(
    ("before", "after", "group"),
    [
        ("pass", "pass", None),
        ("known", "known", None),
        ("fail", "known", None),
        ("error", "pass", None),
        (None, "known", None),
        ("unsupported", "unsupported", None),
        ("pass", "fail", "new"),
        ("pass", "known", "new"),
        ("known", "fail", "new"),
        ("error", "fail", "new"),
        ("unsupported", "error", "new"),
        (None, "fail", "new"),
        (None, "error", "new"),
        ("fail", cell(verdict="fail", problem=OTHER_BITS), "new"),
        ("known", cell(verdict="known", known_faults=("another",)), "new"),
        ("fail", "pass", "fixed"),
        ("known", "pass", "fixed"),
        ("known", "fixed", "fixed"),
        (cell(verdict="known", known_faults=("another",)), "known", "fixed"),
        ("pass", None, "no_longer_run"),
        ("fail", None, "no_longer_run"),
        ("fail", "error", "no_longer_run"),
        ("known", "unsupported", "no_longer_run"),
        ("pass", cell(cases=0), "no_longer_run"),
        ("fail", "fail", "still_failing"),
        ("error", "error", "still_failing"),
    ],
)
def test_each_change_of_a_cell(diff, before, after, group):
    result = diff(report(STEADY, *as_cells(before)), report(STEADY, *as_cells(after)), "--json")
    document = json.loads(result.out)
    assert [name for name in GROUPS if document[name]] == [group] * bool(group)
    assert result.status == document["regression"] == (group in ("new", "no_longer_run"))


def test_one_fault_across_dtypes_is_one_finding_with_a_replay(diff, tmp_path):
    old, new = (report(*(cell(d.name, v) for d in SWAPPABLE)) for v in ("pass", "fail"))
    out = diff(old, new).out
    assert "REGRESSION: 1 new (15 cells)" in out
    assert "py-s390x as reader: not swapped" in out and new.cells[0].id in out
    assert f"tf-crossarch replay {tmp_path}/new/replays/float16.json" in out


def test_an_incomplete_new_report_is_a_regression_and_an_old_one_is_not(diff):
    whole, cut = report(cell()), report(cell(), complete=False)
    assert (diff(whole, cut).status, diff(cut, whole).status) == (1, 0)


def test_two_versions_can_be_compared(diff):
    result = diff(report(cell(), version="2.14.1"), report(cell()))
    assert result.status == 0 and "was TensorFlow 2.14.1" in result.out


def test_a_version_that_leaves_the_matrix_is_lost_coverage(diff):
    one, two = report(cell()), report(cell(), version="2.14.1")
    both = merge([(Path("a.json"), one), (Path("b.json"), two)], Path("c.json"))
    assert diff(one, both).status == 0
    result = diff(both, one)
    assert result.status == 1 and "1 no longer run (1 cell)" in result.out
    assert "@2.14.1/qemu" in result.out

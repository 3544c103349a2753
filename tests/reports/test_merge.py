from dataclasses import replace

import pytest

from harness.reports.colour import colour_of
from harness.reports.folder import read_report
from harness.reports.model import PatchFacts
from tests.reports.samples import cell, report

FIRST = report(cell("int32", "known"), shard=(1, 2), ledger="stock")
SECOND = report(cell("int64"), shard=(2, 2))


@pytest.fixture
def merge(command, saved, tmp_path):
    def run(*reports, output="out/all.json"):
        inputs = [saved(f"in{at}", one) for at, one in enumerate(reports)]
        result = command("report", "merge", "-o", output, *inputs)
        result.report = read_report(tmp_path / output) if (tmp_path / output).exists() else None
        return result

    return run


def test_shards_of_one_configuration_keep_their_names(merge, tmp_path):
    result = merge(FIRST, SECOND)
    assert (result.status, colour_of(result.report).is_green) == (0, True)
    assert [c.id for c in result.report.cells] == [FIRST.cells[0].id, SECOND.cells[0].id]
    assert list(result.report.endpoints) == ["py-s390x"]
    assert result.report.cells[0].replay == "../in0/replays/int32.json"
    assert {f.suffix for f in (tmp_path / "out").iterdir()} == {".json", ".md", ".html", ".xml"}


def test_several_configurations_are_told_apart(merge):
    merged = merge(report(cell()), report(cell(), version="2.14.1")).report
    assert [c.configuration for c in merged.cells] == ["2.22.0/qemu", "2.14.1/qemu"]
    assert merged.cells[1].id == f"{cell().id}@2.14.1/qemu"
    assert [merged.endpoints[c.reader].tensorflow for c in merged.cells] == ["2.22.0", "2.14.1"]


def test_a_missing_shard_is_named_and_can_be_added_later(merge, command, saved, tmp_path):
    result = merge(FIRST, report(cell(), version="2.14.1"))
    assert (result.status, result.report.complete) == (1, False)
    assert "Missing shard of 2.22.0/qemu: 2/2" in result.err

    late = saved("late", SECOND)
    assert command("report", "merge", "-o", "whole.json", "out/all.json", late).status == 0
    whole = read_report(tmp_path / "whole.json")
    assert whole.complete and [c.id.count("@") for c in whole.cells] == [1, 1, 1]
    assert whole.cells[0].replay == "in0/replays/int32.json"


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (report(cell("int64"), shard=(2, 2), complete=False), "shard 2/2: 3 of 9 cells"),
        (replace(SECOND, complete=False), "marked incomplete"),
        (report(cell("int64"), shard=(2, 2), selection="other"), "not select the same cells"),
        (report(cell("int64"), shard=(2, 2), planned=40), "1 of the 40 cells that were planned"),
        (report(cell("int64"), shard=(2, 3)), "Missing shard"),
    ],
)
def test_shards_that_do_not_add_up_are_incomplete(merge, second, message):
    result = merge(FIRST, second)
    assert (result.status, result.report.complete) == (1, False)
    assert message in result.err


PATCH = PatchFacts(name="x.diff", sha256="0" * 64, taken_by={})


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (FIRST, "overlap in 1 cell"),
        (report(cell("int64"), shard=(2, 2), patches=(PATCH,)), "different patches"),
        (report(cell("int64"), shard=(2, 2), profile="nightly"), "different profiles"),
        (report(cell("int64"), shard=(2, 2), ledger="other"), "different ledgers"),
        (report(cell("int64"), version="2.23.0", tf_version="2.22.0"), "TensorFlow 2.23.0"),
    ],
)
def test_what_is_not_one_run_is_refused_and_nothing_is_written(merge, second, message):
    result = merge(FIRST, second)
    assert (result.status, result.report) == (2, None)
    assert message in result.err


def test_each_shards_own_image_is_kept(merge):
    other = replace(SECOND.endpoints["py-s390x"], build={"qemu": "QEMU 10"})
    merged = merge(FIRST, replace(SECOND, endpoints={"py-s390x": other})).report
    assert merged.endpoints["py-s390x"].build == {"qemu": "QEMU 7.2 | QEMU 10"}

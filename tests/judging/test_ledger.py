import datetime
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.engine.scenario import bundled_scenarios
from harness.errors import BadInputError
from harness.judging.ledger import STOCK_LEDGER, Ledger
from harness.subjects.subject import stock_endpoints
from harness.values.cells import FAMILIES, Cell
from harness.values.versions import DatedVersion

ENTRY = """
[[fault]]
id = "one"
title = "A fault"
function = "Swap"
[[fault.seen]]
subject = "cc"
versions = "==2.14.*"
side = "reader"
scenario = "const_*"
dtype = "swappable"
bits = "unswapped"
"""
DOCS = Path(__file__).parents[2] / "docs"


def covered(version="2.14.1", **changes):
    axes = {"scenario": "const_x", "dtype": "int32", "writer": "full-amd64", "reader": "cc-s390x"}
    return bool(Ledger.parse(ENTRY).predictions_for(Cell(**axes | changes), lambda _: version))


def test_an_entry_covers_only_what_it_names():
    assert covered()
    assert not covered(version="2.15.0")
    assert not covered(dtype="int8")
    assert not covered(scenario="op_x")
    assert not covered(writer="cc-s390x", reader="full-amd64")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dtype =", "dtypes =", "fault one, seen 1, dtypes: Extra inputs"),
        ('"swappable"', '"int33"', "unknown dtype int33"),
        ('"unswapped"', '"anything"', "must be one of unswapped"),
        ('bits = "unswapped"', "", "must predict exactly one of"),
        ('bits = "unswapped"', 'crash = "("', "no regular expression"),
        ('versions = "==2.14.*"', "", "seen 1, versions: Field required"),
        ('"==2.14.*"', '"new"', "new"),
        ('"reader"', "[1]", "side: Input should be 'writer' or 'reader'"),
        ("[[fault", "[[limit", "must predict exactly one of refusal, stored_as"),
        ('bits = "unswapped"', f'bits = "unswapped"{ENTRY}', "two entries have the id one"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    (tmp_path / "ledger.toml").write_text(ENTRY.replace(old, new))
    with pytest.raises(BadInputError, match=re.escape(message)):
        Ledger.read(tmp_path / "ledger.toml")


def test_a_ledger_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "ledger.toml").write_text(ENTRY, "utf-8-sig", newline="\r\n")
    assert Ledger.read(tmp_path / "ledger.toml") == Ledger.parse(ENTRY)


@given(st.integers(0, len(ENTRY)), st.integers(0, 12), st.text('[]"=.*\n1af ', max_size=6))
def test_any_edit_gives_a_ledger_or_a_reason(start, size, text):
    try:
        outcome = Ledger.parse(ENTRY[:start] + text + ENTRY[start + size :])
    except ValueError as error:
        outcome = str(error)
    assert outcome


def test_no_stock_entry_is_dead():
    """An entry that covers no cell could never be reported as fixed."""
    cells = [
        cell for each in bundled_scenarios().values() for cell in each.cells(stock_endpoints())
    ]
    # Any of TensorFlow's tests can be asked for.
    named = {p.test_file for f in Ledger.read().findings.values() for p in f.predictions}
    cells += [replace(c, test_file=name) for c in cells if c.test_file for name in named]
    # And any op that has a program.
    ops = {
        op
        for f in Ledger.read().findings.values()
        for p in f.predictions
        for op in p.filters.get("op", ())
    }
    for name, each in bundled_scenarios().items():
        routes = {
            replace(c, scenario=name, op=None) for c in cells if c.scenario.startswith("program_")
        }
        cells += [replace(c, op=op) for c in routes for op in ops if each.can_test(op)]
    cells += [cell.on_controls() for cell in cells]
    versions = ("2.14.1", "2.17.1", "2.19.1", "2.22.0")
    for finding in Ledger.read().findings.values():
        for prediction in finding.predictions:
            covers = (prediction.covers(c, lambda _, v=v: v) for c in cells for v in versions)
            assert any(covers), f"part of {finding.id} covers nothing"


def test_every_entry_is_on_the_page_of_findings():
    page = (DOCS / "findings.md").read_text()
    assert [name for name in Ledger.read().findings if f"`{name}`" not in page] == []


def test_every_scenario_is_in_a_family_and_in_the_docs():
    page = (DOCS / "scenarios.md").read_text()
    assert {name.partition("_")[0] for name in bundled_scenarios()} == set(FAMILIES)
    assert [name for name in bundled_scenarios() if f"`{name}`" not in page] == []


@pytest.mark.parametrize(("day", "is_covered"), [(17, False), (18, True), (19, True), (20, False)])
def test_dates_tell_apart_trees_with_one_version(day, is_covered):
    text = STOCK_LEDGER.read_text().replace(
        "until = 2026-09-23", "since = 2026-05-18\nuntil = 2026-05-20"
    )
    (prediction,) = Ledger.parse(text).findings["complex-const-overrun"].predictions
    version = DatedVersion("2.22.0", datetime.date(2026, 5, day))
    cells = bundled_scenarios()["const_saved_model"].cells(stock_endpoints())
    assert any(prediction.covers(cell, lambda _: version) for cell in cells) == is_covered

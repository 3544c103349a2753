import re
import shlex
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from harness.judging.results import Control
from harness.reports import junit, markdown, terminal
from harness.reports.comparison import compare
from harness.reports.explanation import explain, replay_command
from harness.values.cells import Verdict
from tests.reports.samples import HOSTILE, cell, hostile_report, report, wrong_bits

EVERY_VERDICT = report(*(cell(f"int{at}", verdict) for at, verdict in enumerate(Verdict)))


def totals(made):
    root = ElementTree.fromstring(junit.render(made))
    return [int(root.get(name)) for name in ("tests", "failures", "errors", "skipped")]


def test_junit_is_red_exactly_when_the_report_is():
    assert totals(EVERY_VERDICT) == [6, 2, 1, 1]
    assert totals(report(cell(verdict="known"))) == [1, 0, 0, 0]
    assert totals(report(cell(), complete=False)) == [2, 0, 1, 0]
    assert totals(report()) == [1, 0, 1, 0]


def test_text_stays_text_in_xml():
    root = ElementTree.fromstring(junit.render(hostile_report()).encode())
    assert root.find(".//testcase").get("name") == terminal.printable(HOSTILE)
    assert root.find(".//script") is None


def test_text_stays_text_in_markdown():
    made = hostile_report()
    text = markdown.render(made, compare(report(cell()), made))
    live = re.sub(r"\\.", "", re.sub(r"(?m)^  - (?:(`+) .* \1|`[^`\n]*`)$", "", text))
    assert "&lt;script&gt;" in live
    assert not re.search(r"[<\[`$\x00\x1b]|^# d|\*\*b", live, re.MULTILINE)
    assert len({row.count("|") for row in live.splitlines() if row.startswith("|")}) == 1


def test_text_stays_text_in_the_terminal_and_in_commands():
    assert not re.search("[\x00\x1b]", terminal.render(hostile_report()))
    assert shlex.split(replay_command(cell(replay="a b'; $(c)")))[2:] == ["a b'; $(c)"]
    assert replay_command(cell(replay="--subject=x")).endswith(" ./--subject=x")


def test_every_rendering_says_what_ran():
    for render in terminal.render, markdown.render, junit.render:
        text = render(EVERY_VERDICT)
        assert all(fact in text for fact in ("2.22.0", "QEMU 7.2", "seed 7", "profile quick"))


def test_the_summary_gives_the_changes_and_is_red_for_lost_coverage():
    new = report(cell("int32", "known"))
    text = markdown.render(new, compare(report(*new.cells, cell("int64")), new))
    assert text.startswith("# tf-crossarch: RED")
    assert re.findall("^## (.*)", text, re.MULTILINE)[3:6] == ["New", "Fixed", "No longer run"]


def test_the_summary_fits_githubs_limit():
    errors = (cell(verdict="error", id=str(n), reason=f"{n} " * 400) for n in range(5000))
    text = markdown.render(report(*errors))
    assert len(text) < 1 << 20 and "and 4,975 more" in text


@pytest.mark.parametrize(
    ("op", "cause"), [(None, "byte order."), ("Mul", "byte order, or how s390x computes.")]
)
def test_a_control_that_passes_blames_byte_order_alone_only_where_nothing_is_computed(op, cause):
    problem = replace(wrong_bits(), control=Control(outcome="passes"))
    assert f"so this is about {cause}" in explain(cell(verdict="fail", op=op, problem=problem))

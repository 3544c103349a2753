"""What a newcomer reads first."""

import re
from dataclasses import replace

import pytest

from harness.judging.ledger import Harm, Ledger
from harness.reports import markdown, overview, page, terminal
from harness.reports.comparison import compare
from harness.reports.model import FindingFacts, OtherTest
from tests.reports.samples import cell, report

PASS, KNOWN, FAIL = cell("int8"), cell("int16", "known"), cell("int32", "fail")
ERROR, FIXED = cell("int64", "error"), cell("uint8", "fixed")
FAILED_TEST = replace(report(PASS), other_tests=(OtherTest(id="mine", failure="no"),))


@pytest.mark.parametrize(
    ("new", "old", "sentence"),
    [
        (report(PASS, KNOWN), None, "Nothing new is wrong in the 2 cells that ran."),
        (report(PASS, FAIL, ERROR), None, "Something new is wrong in 1 cell: py-s390x as reader"),
        (report(FAIL), report(FAIL), "Nothing is new since the baseline, but this still fails"),
        (report(KNOWN), report(cell("int16")), "Something new is wrong in 1 cell: a-fault"),
        (report(PASS, FIXED), None, "Nothing new is wrong, but the ledger has 1 fault now gone."),
        (FAILED_TEST, None, "Something is wrong: 1 test failed, such as mine."),
        (report(FIXED, ERROR), None, "It is not known whether anything new is wrong: 1 cell could"),
        (report(PASS, complete=False), None, "It is not known"),
        (report(cell(verdict="unsupported")), None, "It is not known"),
        (report(PASS), report(PASS, KNOWN), "It is not known"),
    ],
)
def test_the_first_sentence_clears_only_what_ran(new, old, sentence):
    assert overview.answer(new, old and compare(old, new)).startswith(sentence)


@pytest.mark.parametrize(
    ("fault", "harm"),
    [
        ("complex-const-overrun", Harm.CORRUPTION),
        ("bitcast-complex", Harm.CORRUPTION),
        ("top-level-const", Harm.WRONG_VALUES),
        ("lite-bucketize-in-place", Harm.WRONG_VALUES),
        ("unicode-offsets-abort", Harm.CRASH),
        ("float8-const-refused", Harm.REFUSAL),
    ],
)
def test_a_faults_harm_is_the_worst_that_it_does(fault, harm):
    assert Ledger.read().findings[fault].harm is harm


@pytest.mark.parametrize("render", [terminal.render, markdown.render, page.render])
def test_every_rendering_begins_alike_with_each_fault_once_and_true_totals(render):
    harms = {"often": Harm.REFUSAL, "once": Harm.CORRUPTION, "unrated": None}
    met = [cell(f"int{n}", "known", finding=name) for n, name in enumerate(["often", *harms])]
    swept = cell(None, op="Mul", reader="cc-s390x")
    made = report(*met, swept, cell_total=4368, op_totals={"cc": 1483})
    facts = {n: FindingFacts(title=f"Title of {n}", function="", harm=h) for n, h in harms.items()}
    text = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", "", render(replace(made, findings=facts)))
    wanted = [
        "Nothing new is wrong",
        *("Memory corruption", "Title of once", "Refusals", "Title of often", "Title of unrated"),
        *("Not tested", "4,363 of 4,368", "1,482 of 1,483", "none was compared", "A real IBM Z"),
    ]
    assert [text.count(part) for part in wanted] == [1] * len(wanted)
    assert sorted(wanted, key=text.index) == wanted


@pytest.mark.parametrize("render", [terminal.render, markdown.render, page.render])
def test_an_intended_difference_is_not_among_the_faults(render):
    facts = FindingFacts(title="Meant", function="", harm=Harm.WRONG_VALUES, intended="A test.")
    made = replace(report(cell("int32", "known", finding="meant")), findings={"meant": facts})
    text = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", "", render(made))
    assert "Silently wrong values" not in text
    assert text.index("Differences that TensorFlow intends") < text.index("Meant")

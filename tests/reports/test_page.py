"""The HTML report, in real headless Chromium with no network."""

import shutil
from dataclasses import replace

import pytest

from harness.judging.results import Control
from harness.values.dtypes import SWAPPABLE
from tests.reports.samples import cell, hostile_report, report

OLD = report(*(cell(d.name) for d in SWAPPABLE), cell("int32", "fail", "op_x"), cell("bool"))
NEW = report(
    *(cell(d.name, "fail") for d in SWAPPABLE),
    cell("int32", "pass", "op_x"),
    replace(cell("int8", "known"), writer="py-s390x", reader="full-amd64"),
    started="2030-01-03T00:00:00+00:00",
)


@pytest.fixture(scope="module")
def browser(lacking):
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        lacking("playwright")
    chromium = shutil.which("chromium") or lacking("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, command, saved):
    page, errors = browser.new_page(offline=True), []
    page.on("pageerror", errors.append)
    page.on("console", lambda message: errors.append(message.text))

    def open_it(new, *earlier):
        file = saved("new", new)
        options = [f"--earlier={saved(f'old{at}', old)}" for at, old in enumerate(earlier)]
        assert command("report", "render", file, *options).status == 0
        url = file.with_suffix(".html").as_uri()
        page.on("request", lambda request: request.url == url or errors.append(request.url))
        page.goto(url)
        return page

    yield open_it
    page.close()
    assert not errors


def test_it_leads_with_changes_by_cause_and_plots_the_trend(opened):
    page = opened(NEW, replace(OLD, complete=False), OLD)
    assert "Something new is wrong in 15 cells" in page.locator("h1").inner_text()
    assert page.locator("#changes h3").all_inner_texts() == ["1 New", "1 Fixed", "1 No longer run"]
    assert "15 cells" in page.locator("#changes li").first.inner_text()
    assert page.get_by_role("img", name="Red cells, oldest first: 1, 1, 15").is_visible()

    page.get_by_role("button", name="Absent from the new report").click()
    assert cell("bool").id in page.locator("dialog").inner_text()


def test_filters_narrow_the_grids_and_no_square_relies_on_colour(opened):
    page = opened(NEW, OLD)
    squares = page.locator(".grid button")
    assert page.locator("#grids h3").all_inner_texts() == ["amd64 to s390x", "s390x to amd64"]
    assert set(squares.all_inner_texts()) == {"✗", "✓", "K", "?"}
    page.get_by_label("Search").fill("INT32 op_")
    assert squares.all_inner_texts() == ["✓"]
    page.get_by_label("Search").fill("")
    page.locator("[name=verdict]").select_option("fail")
    assert squares.all_inner_texts() == ["✗"] * 15


def test_the_keyboard_reaches_a_case_its_wrong_bytes_and_its_command(opened):
    observed = "0x01aabb02", "0x01bbaa02"
    problem = replace(NEW.cells[1].problem, control=Control(outcome="passes"))
    row = replace(problem.difference.rows[0], expected_hex=observed[0], observed_hex=observed[1])
    problem = replace(problem, difference=replace(problem.difference, rows=(row,)))
    page = opened(report(NEW.cells[0], replace(NEW.cells[1], problem=problem)))
    page.get_by_role("button", name="Clear").focus()
    for key in "Tab", "ArrowDown", "Enter":
        page.keyboard.press(key)
    assert page.locator("dialog mark").all_inner_texts() == ["aa", "bb", "bb", "aa"]
    assert "tf-crossarch replay replays/bfloat16.json" in page.locator("dialog").inner_text()
    assert "so this is about byte order." in page.locator("dialog").inner_text()
    page.keyboard.press("Escape")
    assert not page.locator("dialog").is_visible()
    assert "bfloat16" in page.evaluate("document.activeElement.ariaLabel")


def test_a_known_fault_says_where_it_is_and_how_to_report_it(opened):
    facts = replace(NEW.findings["a-fault"], extent="wheels since 2.14", has_fix=True)
    page = opened(replace(NEW, findings={"a-fault": facts}))
    page.locator("#faults summary").click()
    assert [text.strip() for text in page.locator("#faults dd").all_inner_texts()][:4] == [
        *("wheels since 2.14", "int32[1] [0x01aabb02]", "yes"),
        "tf-crossarch explain a-fault -o a-fault",
    ]
    page.locator("#faults button").click()
    assert "a-fault: A Const is never swapped (1 cell)" in page.locator("dialog").inner_text()


@pytest.mark.parametrize("width", [375, 1400, 1920])
def test_the_picture_is_on_the_first_screen_and_no_command_is_clipped(opened, width):
    name = "a-fault-with-a-name-as-long-as-any-in-the-ledger"
    page = opened(report(cell(), cell("int64", "known", finding=name)))
    page.set_viewport_size({"width": width, "height": 800})
    picture = page.get_by_role("img", name="Constants: 1 known, 1 pass").bounding_box()
    assert picture["y"] + picture["height"] < 800
    page.locator("#faults summary").click()
    for element in page.locator("#faults pre"), page.locator("html"):
        assert element.evaluate("each => each.scrollWidth <= each.clientWidth")


def test_text_stays_text(opened):
    page = opened(hostile_report(), report(cell()))
    page.locator(".grid button.fail").click()
    assert "</script><script>" in page.locator("dialog").inner_text()
    assert page.title().startswith("INCOMPLETE")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.locator("dialog a").get_attribute("href").startswith("./%3C")


def test_an_empty_report_opens(opened):
    assert opened(report(complete=False)).locator("#shown").inner_text() == "0 of 0 cells"


def test_a_huge_report_makes_a_small_page(opened):
    failure = cell(verdict="fail")
    page = opened(report(*(replace(failure, id=str(n)) for n in range(25_000))))
    page.locator(".grid button").click()
    page.get_by_role("button", name="Show more (24950 left)").click()
    assert page.locator("dialog details").count() == 100
    assert page.locator("*").count() < 10_000

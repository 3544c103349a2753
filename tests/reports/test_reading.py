"""Reports and replay files from anywhere: each is read, or refused with the reason."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.bundled import PACKAGE
from harness.errors import BadInputError
from harness.reports import junit, markdown, page, terminal
from harness.reports.comparison import compare
from harness.reports.folder import read_report
from harness.reports.merging import merge
from harness.reports.replays import Replay
from harness.reports.schema import report_schema
from harness.reports.storage import to_json
from harness.reports.trend import Point
from harness.settings import Settings
from harness.values.cells import Verdict
from harness.values.tensor import Tensor
from tests.reports.samples import CELL, cell, report

SAMPLE = report(*(cell(f"int{at}", verdict) for at, verdict in enumerate(Verdict)))
TEXT = to_json(SAMPLE)
CASES = [
    Tensor.telling("complex64"),
    (b"key", Tensor.telling("string"), Tensor.telling("int8", [99])),
]
REPLAY = Replay.of(CELL, CASES, Settings(), "2.22.0", "pinned", None)
ODD_VALUES = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        10**400,
        1.5,
        float("nan"),
        "",
        "@",
        "\0",
        "\ud800",
        [],
        [0, 0],
        {},
        {"a": 1},
    ]
)


def only_the_contract():
    whole = json.loads(TEXT)
    fields = "id scenario dtype encoding placement writer reader cases verdict finding replay"
    facts = {"tensorflow": "2.22.0", "machine": "s390x", "byteorder": "big", "runner": "qemu"}
    cells = [{name: one[name] for name in fields.split()} for one in whole["cells"]]
    endpoints = {"py-s390x": facts}
    return {"format": 1, "complete": True, "seed": 7, "endpoints": endpoints, "cells": cells}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not JSON"),
        (TEXT[:-40], "not JSON"),
        ("[]", "no format number"),
        (TEXT.replace('"format": 1', '"format": 2'), "newer format 2"),
        (TEXT.replace('"pass"', '"fine"'), "verdict"),
        (TEXT.replace('"cases": 5', '"cases": -5'), "impossible number of cases"),
        (TEXT.replace("[1, 1]", "[3, 2]"), "no shard 3/2"),
        (to_json(report(cell(), cell())), "twice"),
        (to_json(REPLAY), "is no report"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_report_is_refused_by_name(command, saved, tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    good = saved("good", SAMPLE)
    for arguments in ("diff", good, "bad.json"), ("merge", "-o", "out.json", good, "bad.json"):
        result = command("report", *arguments)
        assert result.status == 2 and "bad.json" in result.err and message in result.err
    assert not (tmp_path / "out.json").exists()


def test_a_report_with_only_the_required_fields_serves_every_command(command, saved, tmp_path):
    (tmp_path / "bare.json").write_text(json.dumps(only_the_contract()))
    assert command("report", "diff", "bare.json", "bare.json").status == 0
    assert command("report", "diff", saved("old", report(cell("int0"))), "bare.json").status == 1
    assert command("report", "merge", "-o", "out.json", "bare.json").status == 0
    assert "a-fault" in command("report", "render", "bare.json").out


def test_the_published_schema_is_the_models():
    import jsonschema

    published = json.loads((PACKAGE.parent / "docs/report.schema.json").read_text())

    def outline(schema):
        kinds = {"": schema, **schema["$defs"]}.items()
        return {
            n: (set(k.get("properties", ())), k.get("required"), k.get("enum")) for n, k in kinds
        }

    assert outline(published) == outline(report_schema())
    validator = jsonschema.Draft202012Validator(published)
    assert validator.is_valid(json.loads(TEXT)) and validator.is_valid(only_the_contract())
    assert not validator.is_valid(json.loads(TEXT.replace('"pass"', '"fine"')))


def places_in(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places_in(value[key])


@st.composite
def damaged(draw, original):
    document = json.loads(to_json(original))
    places = list(places_in(document))
    holder, key = places[draw(st.integers(0, len(places) - 1))]
    if draw(st.integers(0, 5)):
        holder[key] = draw(ODD_VALUES)
    else:
        del holder[key]
    return json.dumps(document)


def read_or_refusal(read, file, text):
    file.write_text(text)
    try:
        return read(file)
    except BadInputError as error:
        return str(error)


@settings(max_examples=300)
@given(damaged(SAMPLE))
def test_whatever_report_is_accepted_can_be_used(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "fuzzed-report.json"
    read = read_or_refusal(read_report, file, text)
    if isinstance(read, str):
        assert str(file) in read
        return
    changes = compare(SAMPLE, read)
    renderings = [terminal.render(read), terminal.render_comparison(changes, file.parent)]
    renderings += [junit.render(read), markdown.render(read, changes)]
    renderings += [page.render(read, changes, [Point.of(SAMPLE)])]
    assert all(rendering.encode() for rendering in renderings)
    assert len(merge([(file, read)], file).cells) == len(read.cells)


@settings(max_examples=300)
@given(damaged(REPLAY))
def test_whatever_replay_is_accepted_has_all_its_cases(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "fuzzed-replay.json"
    read = read_or_refusal(Replay.read, file, text)
    if isinstance(read, str):
        assert str(file) in read
    else:
        assert len(read.decoded_cases()) == len(json.loads(text)["cases"])

"""Small reports, made to order."""

from dataclasses import asdict, replace
from pathlib import Path

from harness.judging.diagnosis import diagnose
from harness.judging.distortions import unswapped
from harness.judging.observations import Check
from harness.judging.results import CellResult, Problem
from harness.reports.model import FindingFacts, Report, Run
from harness.reports.storage import to_json, write_text
from harness.values.cells import Cell, Side, Verdict
from harness.values.endpoints import EndpointFacts
from harness.values.tensor import Tensor

CELL = Cell(scenario="const_saved_model", dtype="int32", writer="full-amd64", reader="py-s390x")
HOSTILE = (
    "</script><script>document.title='taken'</script><img src=x onerror=\"document.title='taken'\">"
    "]]>&amp; [link](javascript:x) ![i](x) `a` **b** | $c$\n# d\x00\x1b[31m\uffff é '; exit; '"
)

A_REPLAY = (Path(__file__).parents[1] / "released/6b4c93c/replay.json").read_text()


def wrong_bits(observed=None):
    expected = Tensor.of_words("int32", [0x01AABB02])
    check = Check(Side.READER, "loaded value", expected, observed or unswapped(expected))
    return Problem(
        side=Side.READER, endpoint="py-s390x", case=repr(expected), difference=diagnose(check)
    )


def cell(dtype="int32", verdict="pass", scenario="const_saved_model", **changes):
    verdict = Verdict(verdict)
    axes = replace(CELL, scenario=scenario, dtype=dtype)
    shows = verdict in (Verdict.FAIL, Verdict.KNOWN)
    result = CellResult(
        id=axes.id,
        **asdict(axes),
        cases=0 if verdict in (Verdict.ERROR, Verdict.UNSUPPORTED) else 5,
        verdict=verdict,
        finding="a-fault" if verdict in (Verdict.KNOWN, Verdict.FIXED) else None,
        replay=f"replays/{dtype}.json" if shows else None,
        reason="the emulator died" if verdict is Verdict.ERROR else None,
        problem=wrong_bits() if shows else None,
    )
    return replace(result, **changes)


def report(*cells, complete=True, version="2.22.0", **run):
    details = {"started": "2030-01-01T00:00:00+00:00", "seed": 7, "profile": "quick"}
    details |= {"runner": "qemu", "selection": "all", "planned": len(cells)}
    return Report(
        complete=complete,
        seed=7,
        runs=(Run(**({"tf_version": version, "complete": complete} | details | run)),),
        gaps=() if complete else ("3 of 9 cells have not run.",),
        endpoints={
            "py-s390x": EndpointFacts(
                tensorflow=version,
                machine="s390x",
                byteorder="big",
                runner="qemu",
                build={"qemu": "QEMU 7.2"},
            )
        },
        findings={"a-fault": FindingFacts(title="A Const is never swapped", function="f")},
        cells=cells,
    )


def hostile_report():
    problem = wrong_bits()
    difference = replace(problem.difference, cause=HOSTILE, observed=HOSTILE, rows=())
    texts = dict.fromkeys(("id", "scenario", "dtype", "reason", "replay", "writer"), HOSTILE)
    failure = replace(
        cell(verdict="fail"), problem=replace(problem, difference=difference), **texts
    )
    made = report(failure, cell(verdict="known", finding=HOSTILE), version=HOSTILE, complete=False)
    return replace(made, gaps=(HOSTILE,))


def write_report(made, path):
    write_text(path, to_json(made))

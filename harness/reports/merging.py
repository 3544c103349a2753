"""Joins the reports of shards, TensorFlow versions and runners into one."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.errors import BadInputError
from harness.judging.results import CellResult
from harness.reports.model import Report, Run
from harness.reports.summary import counted, some_of
from harness.values.endpoints import EndpointFacts

Source = tuple[Path, Report]
"""A report and the JSON file that it was read from."""
Key = tuple[str, str]
"""A configuration, and a cell's id or an endpoint's name within it."""


def merge(sources: Sequence[Source], output: Path, qualify: bool = False) -> Report:
    """Replay paths in the result are relative to the file `output`.

    Names get `@configuration` if there are several configurations, or if `qualify` is set.
    """
    cells = _cells(sources, output)
    endpoints = _endpoints(sources)
    runs = tuple(run for _, report in sources for run in report.runs)
    _require_one_kind_of_run(runs)
    gaps = [gap for path, report in sources for gap in _own_gaps(path, report)]
    gaps += missing_shards(runs)
    configurations = {run.configuration for run in runs} | {key[0] for key in (*cells, *endpoints)}
    qualify = qualify or len(configurations) > 1
    return Report(
        complete=not gaps,
        seed=sources[0][1].seed,
        runs=runs,
        gaps=tuple(gaps),
        endpoints={
            f"{name}@{configuration}" if qualify else name: facts
            for (configuration, name), facts in endpoints.items()
        },
        findings={name: f for _, report in sources for name, f in report.findings.items()},
        other_tests=tuple(test for _, report in sources for test in report.other_tests),
        cells=tuple(_qualified(cell, key[0]) if qualify else cell for key, cell in cells.items()),
    )


def cells_by_key(report: Report) -> dict[Key, CellResult]:
    only = report.configuration
    return {
        (cell.configuration or only, _plain(cell.id, cell.configuration)): cell
        for cell in report.cells
    }


def missing_shards(runs: Sequence[Run]) -> list[str]:
    gaps = []
    for run in runs:
        count = run.shard[1]
        # A run that died before its first cell never learnt its selection.
        present = {
            other.shard[0]
            for other in runs
            if (other.configuration, other.shard[1]) == (run.configuration, count)
            and (other.selection == run.selection or not other.selection or not run.selection)
        }
        absent = [f"{index}/{count}" for index in range(1, count + 1) if index not in present]
        if absent:
            gaps.append(f"Missing shard of {run.configuration}: {some_of(absent)}.")
            alike = (other for other in runs if other.configuration == run.configuration)
            if len({other.selection for other in alike if other.selection}) > 1:
                gaps.append(f"The shards of {run.configuration} did not select the same cells.")
    return list(dict.fromkeys(gaps))


def _own_gaps(path: Path, report: Report) -> list[str]:
    """Shards that an earlier merge lacked may be here now, so those are worked out afresh."""
    if report.complete:
        return []
    recounted = missing_shards(report.runs)
    name = report.runs[0].name if len(report.runs) == 1 else path
    gaps = report.gaps or ["It is marked incomplete."]
    return [f"{name}: {gap}" for gap in gaps if gap not in recounted]


def _cells(sources: Sequence[Source], output: Path) -> dict[Key, CellResult]:
    cells: dict[Key, CellResult] = {}
    origins: dict[Key, Path] = {}
    for path, report in sources:
        own = cells_by_key(report)
        if shared := [key for key in own if key in cells]:
            raise BadInputError(
                f"{origins[shared[0]]} and {path} overlap in {counted(len(shared), 'cell')}, such "
                f"as {shared[0][1]}. Give each shard once, and only shards of one run."
            )
        way = os.path.relpath(path.parent.resolve(), output.parent.resolve())
        for key, cell in own.items():
            origins[key] = path
            cells[key] = replace(
                cell,
                id=key[1],
                writer=_plain(cell.writer, cell.configuration),
                reader=_plain(cell.reader, cell.configuration),
                replay=cell.replay and os.path.normpath(os.path.join(way, cell.replay)),
                configuration=None,
            )
    return cells


def _endpoints(sources: Sequence[Source]) -> dict[Key, EndpointFacts]:
    endpoints: dict[Key, EndpointFacts] = {}
    for path, report in sources:
        for qualified, facts in report.endpoints.items():
            name, _, configuration = qualified.partition("@")
            key = configuration or report.configuration, name
            earlier = endpoints.get(key, facts)
            if replace(earlier, build={}) != replace(facts, build={}):
                raise BadInputError(
                    f"{path} is no shard of the same run: its {name} is {facts_in_brief(facts)}, "
                    f"and that of an earlier report is {facts_in_brief(earlier)}"
                )
            endpoints[key] = replace(facts, build=_both(earlier.build, facts.build))
    return endpoints


def facts_in_brief(facts: EndpointFacts) -> str:
    patched = f", with {some_of(facts.patched_files)} patched" if facts.patched_files else ""
    commit = f" ({facts.revision[:7]})" if facts.revision else ""
    return f"TensorFlow {facts.tensorflow}{commit} on {facts.machine} under {facts.runner}{patched}"


def _both(first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, str]:
    """Shards on different machines may each have built an image of their own."""
    return {
        key: " | ".join(
            dict.fromkeys(
                part
                for build in (first, second)
                if key in build
                for part in build[key].split(" | ")
            )
        )
        for key in {**first, **second}
    }


def _require_one_kind_of_run(runs: Sequence[Run]) -> None:
    settings: dict[str, Callable[[Run], object]] = {
        "patches": lambda run: tuple(patch.sha256 for patch in run.patches),
        "profiles": lambda run: run.profile,
        # A report from before ledgers were recorded names none.
        "ledgers": lambda run: run.ledger or None,
    }
    for name, setting in settings.items():
        first: dict[str, Run] = {}
        for run in (run for run in runs if run.planned and setting(run) is not None):
            if setting(other := first.setdefault(run.configuration, run)) != setting(run):
                raise BadInputError(
                    f"{other.name} and {run.name} ran with different {name}, so they are not "
                    "shards of one run. To compare them, use `report diff`."
                )


def _plain(name: str, configuration: str | None) -> str:
    return name.removesuffix(f"@{configuration}") if configuration else name


def _qualified(cell: CellResult, configuration: str) -> CellResult:
    return replace(
        cell,
        id=f"{cell.id}@{configuration}",
        writer=f"{cell.writer}@{configuration}",
        reader=f"{cell.reader}@{configuration}",
        configuration=configuration,
    )

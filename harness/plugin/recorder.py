"""Gathers every process's results into the report, and keeps that on disk as the run goes."""

import contextlib
import itertools
import time
from collections.abc import Generator
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from typing import Any, NoReturn

import pytest

from harness.errors import HarnessError, without_home
from harness.fixes.catalogue import FIXES
from harness.judging.results import CellResult
from harness.plugin.options import any_option_given
from harness.plugin.state import state_of
from harness.probes.changes import ChangedCode
from harness.probes.places import PlacesInFile
from harness.reports import terminal
from harness.reports.colour import colour_of
from harness.reports.folder import claimed
from harness.reports.model import FindingFacts, OtherTest, PatchFacts, Report, Run
from harness.reports.run_folder import RunFolder
from harness.subjects.subject import sources_of_subjects
from harness.values.cells import Verdict
from harness.values.endpoints import Endpoint, EndpointFacts
from harness.values.validation import adapter

NAME = "xarch-recorder"
_SECONDS_BETWEEN_SAVES = 3
_SHARE_OF_TIME_FOR_SAVING = 0.01
_LONGEST_FAILURE = 300
_PROCESS_DIED = "???"  # The phase that xdist gives the report that it then makes up.


class Recorder:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._state = state_of(config)
        self._folder: RunFolder | None = None
        self._started = time.monotonic()
        self._next_save = 0.0
        self._planned: set[str] = set()
        self._cells: dict[str, CellResult] = {}
        self._other_tests: dict[str, OtherTest] = {}
        self._endpoints: dict[str, EndpointFacts] = {}
        self._gaps: list[str] = []
        self._changed_code: list[ChangedCode] = []
        self._watched: dict[str, PlacesInFile] = {}
        self._probes_met: dict[str, set[str]] = {}
        self._has_ended = False
        self._has_lost_a_process = False
        now = datetime.now(UTC).isoformat(timespec="seconds")
        # Until the options have been read, which may fail.
        self._run = Run(started=now, seed=0, profile="", tf_version="", runner="")
        self.fatal_exit_code: int | None = None

    def check_options(self) -> None:
        """Refuse what cannot work now, and not after minutes of set-up or in every xdist worker."""
        try:
            self._begin_run()
            if self._config.option.collectonly:
                return
            if given := self._state.plan.settings.report_folder:
                folder = RunFolder(given)
                claim = contextlib.ExitStack()
                claim.enter_context(claimed(given, alone=True))
                self._config.add_cleanup(claim.close)
                self._folder = folder
            self._record_patches()
            self._state.pool.check_settings()
        except HarnessError as error:
            self._give_up(error)

    def _begin_run(self) -> None:
        plan = self._state.plan
        self._run = Run(
            started=self._run.started,
            seed=plan.seed,
            night_seed=plan.settings.night_seed,
            profile=plan.settings.profile,
            tf_version=plan.settings.tf_version,
            cc=self._state.pool.subjects.tree().name,
            runner=plan.settings.runner,
            subject=plan.settings.subject,
            shard=plan.selection.shard,
            harness=_version_of("tf-crossarch"),
            hypothesis=_version_of("hypothesis"),
            ledger=self._state.ledger.digest,
        )

    def _record_patches(self) -> None:
        settings, patched = self._state.pool.settings, self._state.pool.subjects.apply_patches()
        facts = [
            PatchFacts(name=patch.name, sha256=patch.sha256, taken_by=by, left_out=tuple(left))
            for patch, by, left in zip(
                settings.patches, patched.taken_by, patched.left_out, strict=True
            )
        ]
        self._run = replace(self._run, patches=tuple(facts))
        self._gaps += [f"Not applied from {p.name}: {part}" for p in facts for part in p.left_out]
        self._changed_code = patched.changed_code() if settings.coverage else []
        subjects = self._state.pool.subjects
        self._watched = {file.path: file for each in subjects for file in each.watched_files}

    def expect(self, cell_ids: list[str]) -> None:
        if self._planned:
            return
        self._planned = set(cell_ids)
        if not any_option_given(self._config):  # Otherwise it was done as the session started.
            self.check_options()

    @property
    def report(self) -> Report:
        gaps = list(self._gaps)
        if missing := len(self._planned - set(self._cells)):
            gaps.append(f"{missing:,} of {len(self._planned):,} cells have not run.")
        elif not self._has_ended:
            gaps.append("The session did not reach its end.")
        seconds = round(time.monotonic() - self._started, 1)
        run = replace(self._run, complete=not gaps, planned=len(self._planned), seconds=seconds)
        run = replace(run, coverage=tuple(c.coverage(self._probes_met) for c in self._changed_code))
        on_s390x = (met for name, met in self._probes_met.items() if Endpoint(name).is_big_endian)
        reached = set(itertools.chain(*on_s390x))
        places = (file.places(reached) for file in self._watched.values())
        run = replace(run, places=tuple(itertools.chain(*places)))
        cells = tuple(self._cells.values())
        met = {name for cell in cells for name in (cell.finding, *cell.known_faults)}
        known = self._state.ledger.findings.values() if cells else ()
        return Report(
            complete=run.complete,
            seed=run.seed,
            runs=(run,),
            gaps=tuple(gaps),
            endpoints=dict(self._endpoints),
            findings={
                f.id: FindingFacts(
                    title=f.title,
                    function=f.function,
                    byte_order=f.byte_order,
                    extent=f.extent(sources_of_subjects()),
                    has_fix=f.id in FIXES,
                    intended=f.intended or None,
                    harm=f.harm,
                )
                for f in known
                if f.id in met
            },
            cells=cells,
            other_tests=tuple(self._other_tests.values()),
        )

    def note_collection_failure(self, node_id: str) -> None:
        """A run may go on without the cells of a file that cannot be imported."""
        if (gap := f"{node_id} could not be collected.") not in self._gaps:
            self._gaps.append(gap)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Under xdist the plan is made from ids alone, and another test's may look like a cell's.
        if report.when == "setup" and not getattr(report, "is_cell", False):
            self._planned.discard(report.nodeid.rpartition("::")[2])
        if recorded := vars(report).pop("xarch", None):
            self._add_cell(recorded)
        elif report.when == _PROCESS_DIED:
            self._gaps.append(f"A pytest process died while it ran {report.nodeid}.")
            self._has_lost_a_process = True
        elif report.failed:
            failure = without_home(_brief_error(report))[:_LONGEST_FAILURE]
            self._other_tests[report.nodeid] = OtherTest(id=report.nodeid, failure=failure)
        elif report.when == "call" and report.passed and "cross_arch" in report.keywords:
            self._other_tests.setdefault(report.nodeid, OtherTest(id=report.nodeid))
        else:
            return
        if time.monotonic() >= self._next_save:
            before = time.process_time()
            with contextlib.suppress(HarnessError):  # The last save reports what is wrong.
                self._save()
            pause = (time.process_time() - before) / _SHARE_OF_TIME_FOR_SAVING
            self._next_save = time.monotonic() + max(pause, _SECONDS_BETWEEN_SAVES)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        result = self._cells.get(report.nodeid.rpartition("::")[2])
        if result and report.when == "call" and result.verdict is Verdict.KNOWN:
            return "passed", "k", f"KNOWN ({result.finding})"
        return None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._has_ended = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        try:
            self._save()
        except HarnessError as error:
            self._gaps.append(str(error))
            self.fatal_exit_code = error.exit_code
        if self._has_lost_a_process and self._has_ended:
            session.exitstatus = colour_of(self.report).exit_status  # pytest's reads as a finding.
        elif self._is_about_tensorflow and not colour_of(self.report).is_green:
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, None, None]:
        yield
        if self._is_about_tensorflow:
            terminalreporter.section("tf-crossarch")
            terminalreporter.line(terminal.render(self.report))

    @property
    def _is_about_tensorflow(self) -> bool:
        return bool(self._planned or (self._folder and self._other_tests))

    def _add_cell(self, recorded: dict[str, Any]) -> None:
        result = adapter(CellResult).validate_python(recorded["result"])
        self._cells[result.id] = result
        if self._folder and result.replay:
            self._folder.add_replay(result.replay, recorded["replay"])
        for name in recorded["endpoints"].keys() - self._endpoints.keys():
            facts = recorded["endpoints"][name]
            self._endpoints[name] = adapter(EndpointFacts).validate_python(facts)
        for name, probes in recorded["probes_met"].items():
            self._probes_met.setdefault(name, set()).update(probes)
        self._run = replace(
            self._run,
            selection=recorded["selection"],
            cell_total=recorded["cell_total"],
            op_totals={**self._run.op_totals, **recorded["op_totals"]},
            test_file_total=recorded["test_file_total"] or self._run.test_file_total,
            remarks=tuple(dict.fromkeys([*self._run.remarks, *recorded["remarks"]])),
        )
        self.fatal_exit_code = self.fatal_exit_code or recorded.get("exit_code")

    def _save(self) -> None:
        if self._folder and (self._cells or self._other_tests):
            self._folder.save(self.report)

    def _give_up(self, error: HarnessError) -> NoReturn:
        self.fatal_exit_code = error.exit_code
        self._gaps.append(without_home(str(error)))
        raise pytest.UsageError(terminal.printable(str(error))) from None


def recorder_of(config: pytest.Config) -> Recorder:
    if not config.pluginmanager.has_plugin(NAME):
        config.pluginmanager.register(Recorder(config), NAME)
    recorder: Recorder = config.pluginmanager.getplugin(NAME)
    return recorder


def _brief_error(report: pytest.TestReport) -> str:
    lines = report.longreprtext.splitlines()
    marked = (line.removeprefix("E ") for line in lines if line.startswith("E "))
    return next(marked, lines[-1] if lines else "").strip()


def _version_of(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "not installed"

"""Gathers every process's results into the report, and keeps that on disk as the run goes."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Generator
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import pytest

from harness.bundled import PACKAGE
from harness.environments.commands import dying_with_us
from harness.errors import HarnessError
from harness.judging.results import CellResult
from harness.plugin.state import capture_suspended, state_of
from harness.reports import terminal
from harness.reports.folder import REPORT_FILE, read_report, write_renderings, write_report
from harness.reports.model import FindingFacts, PatchFacts, Report, Run
from harness.values.cells import Verdict
from harness.values.endpoints import EndpointFacts
from harness.values.validation import adapter

NAME = "xarch-recorder"
HAND_BACK_SETTING = "TF_CROSSARCH_HAND_BACK"
"""A folder in which the command that started this session wants its report and status."""
_SECONDS_BETWEEN_SAVES = 3
_SHARE_OF_TIME_FOR_SAVING = 0.03


class Recorder:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._state = state_of(config)
        given = config.option.xarch_report
        self._folder = self._state.path(given) if given else None
        self._started = time.monotonic()
        self._next_save = 0.0
        self._planned: set[str] = set()
        self._cells: dict[str, CellResult] = {}
        self._endpoints: dict[str, EndpointFacts] = {}
        self._gaps: list[str] = []
        self._run = Run(
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            seed=self._state.plan["seed"],
            profile=self._state.profile.name,
            tf_version=config.option.xarch_tf_version or "newest",
            runner=config.option.xarch_runner or "auto",
            subject=config.option.xarch_subject,
            shard=config.option.xarch_shard or (1, 1),
            harness=_own_version(),
        )
        self._fatal_exit_code: int | None = None
        if hand_back := os.environ.pop(HAND_BACK_SETTING, None):
            config.add_cleanup(lambda: self._hand_back(Path(hand_back)))

    def check_options(self) -> None:
        """Refuse what cannot work now, and not after minutes of set-up or in every xdist worker."""
        try:
            self._replace_earlier_report()
            pool, _ = self._state.pool, self._state.ledger
            if not self._config.option.collectonly:
                pool.check_settings()
                facts = (
                    PatchFacts(name=patch.name, sha256=patch.sha256, taken_by=taken_by)
                    for patch, taken_by in zip(
                        pool.settings.patches, pool.subjects.patched().taken_by, strict=True
                    )
                )
                self._run = replace(self._run, patches=tuple(facts))
        except HarnessError as error:
            self._give_up(error)

    def expect(self, cell_ids: list[str]) -> None:
        if self._planned:
            return
        self._planned = set(cell_ids)
        try:
            self._state.ledger  # noqa: B018 - so that a damaged one is refused once, here
        except HarnessError as error:
            self._give_up(error)
        self._save_now_and_then()
        to_compile = self._state.plan["still_to_compile"]
        if needed := [name for name in to_compile if any(name in cell for cell in cell_ids)]:
            self._build_in_background(needed)

    @property
    def report(self) -> Report:
        missing = len(self._planned - set(self._cells))
        gaps = list(self._gaps)
        if missing or not self._planned:
            of_all = f"{missing:,} of {len(self._planned):,} cells" if missing else "No cells"
            gaps.append(f"{of_all} {'have not' if missing else 'have'} run.")
        seconds = round(time.monotonic() - self._started, 1)
        run = replace(self._run, complete=not gaps, planned=len(self._planned), seconds=seconds)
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
                f.id: FindingFacts(title=f.title, function=f.function) for f in known if f.id in met
            },
            cells=cells,
        )

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Under xdist a run goes on without the cells of a file that cannot be imported."""
        gap = f"{report.nodeid} could not be collected."
        if report.failed and gap not in self._gaps:
            self._gaps.append(gap)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (recorded := vars(report).pop("xarch", None)) is None:
            return
        result = adapter(CellResult).validate_python(recorded["result"])
        self._cells[result.id] = result
        if len(self._cells) == 1:  # Only now does the report know what it is running on.
            self._next_save = 0.0
        for name in recorded["endpoints"].keys() - self._endpoints.keys():
            self._endpoints[name] = adapter(EndpointFacts).validate_python(
                recorded["endpoints"][name]
            )
        self._run = replace(self._run, selection=recorded["selection"])
        self._fatal_exit_code = self._fatal_exit_code or recorded.get("exit_code")
        self._save_now_and_then()

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        result = self._cells.get(report.nodeid.rpartition("::")[2])
        if result and report.when == "call" and result.verdict is Verdict.KNOWN:
            return "passed", "k", f"KNOWN ({result.finding})"
        return None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        try:
            self._save()
        except HarnessError as error:
            self._gaps.append(str(error))
            self._fatal_exit_code = error.exit_code
            session.exitstatus = session.exitstatus or pytest.ExitCode.INTERNAL_ERROR

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, None, None]:
        yield
        if self._planned:
            terminalreporter.section("tf-crossarch")
            terminalreporter.line(terminal.render(self.report))

    def _hand_back(self, folder: Path) -> None:
        write_report(self.report, folder / REPORT_FILE)
        if self._fatal_exit_code:
            (folder / "status").write_text(str(self._fatal_exit_code))

    def _give_up(self, error: HarnessError) -> None:
        self._fatal_exit_code = error.exit_code
        self._gaps.append(str(error))
        with contextlib.suppress(HarnessError):
            self._save()
        raise pytest.UsageError(terminal.printable(str(error))) from None

    def _replace_earlier_report(self) -> None:
        """If this run dies, an earlier green report must not be left to speak for it."""
        if self._folder is None or self._config.option.collectonly:
            return
        with contextlib.suppress(HarnessError):
            earlier = {cell.replay for cell in read_report(self._folder).cells}
            for file in self._folder.glob("replays/*.json"):
                if f"replays/{file.name}" in earlier:
                    file.unlink()
        self._save()

    def _save_now_and_then(self) -> None:
        if time.monotonic() >= self._next_save:
            before = time.process_time()
            with contextlib.suppress(HarnessError):  # The last save reports what is wrong.
                self._save()
            pause = (time.process_time() - before) / _SHARE_OF_TIME_FOR_SAVING
            self._next_save = time.monotonic() + max(pause, _SECONDS_BETWEEN_SAVES)

    def _save(self) -> None:
        if self._folder and not self._config.option.collectonly:
            report = self.report
            write_report(report, self._folder / REPORT_FILE)
            write_renderings(report, self._folder / REPORT_FILE)

    def _build_in_background(self, endpoints: list[str]) -> None:
        """If this fails, the first cell that needs one builds it again and reports why."""
        command = [*dying_with_us(), sys.executable, "-m", "harness", "setup", *endpoints]
        command += ["--runner", "qemu"]
        with capture_suspended(self._config):
            builder = subprocess.Popen(command, cwd=PACKAGE.parent, stdout=subprocess.DEVNULL)

        def end_it() -> None:
            builder.kill()
            builder.wait()

        self._config.add_cleanup(end_it)


def recorder_of(config: pytest.Config) -> Recorder:
    if not config.pluginmanager.has_plugin(NAME):
        config.pluginmanager.register(Recorder(config), NAME)
    recorder: Recorder = config.pluginmanager.getplugin(NAME)
    return recorder


def _own_version() -> str:
    try:
        return metadata.version("tf-crossarch")
    except metadata.PackageNotFoundError:
        return "not installed"

"""Runs the bundled scenarios under pytest, whatever project the current folder belongs to."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.bundled import bundled_folder
from harness.environments.commands import dying_with_us
from harness.errors import BadInputError, CouldNotRunError
from harness.plugin.recorder import HAND_BACK_SETTING
from harness.reports.folder import read_report
from harness.reports.model import Report
from harness.values.cells import Verdict


@dataclass(frozen=True)
class Session:
    status: int
    """As the command's exit status."""
    report: Report | None


def run_session(arguments: Sequence[str], to_stderr: bool = False) -> Session:
    scenarios = bundled_folder("scenarios")
    with tempfile.TemporaryDirectory() as scratch:
        # Our own empty settings, so that the folder's pytest.ini and conftest.py play no part.
        settings = Path(scratch, "pytest.ini")
        settings.write_text("[pytest]\n")
        isolated = [
            f"--config-file={settings}",
            f"--rootdir={scenarios.parent}",
            f"--confcutdir={scenarios}",
        ]
        command = [sys.executable, "-P", "-m", "pytest", *isolated, "-p", "no:cacheprovider"]
        process = subprocess.Popen(
            [*dying_with_us(), *command, "-p", "harness.plugin", str(scenarios), *arguments],
            env={**os.environ, HAND_BACK_SETTING: scratch, "HYPOTHESIS_STORAGE_DIRECTORY": scratch},
            stdout=sys.stderr if to_stderr else None,
        )
        try:
            process.wait()
        except KeyboardInterrupt:
            process.send_signal(signal.SIGINT)  # Unlike a terminal, `kill` signals us alone.
            process.wait()  # It is writing its report.
            raise
        report_file, status_file = Path(scratch, "report.json"), Path(scratch, "status")
        report = read_report(report_file) if report_file.exists() else None
        fatal = int(status_file.read_text()) if status_file.exists() else None
    return Session(fatal or _status(process.returncode, report), report)


def _status(pytest_status: int, report: Report | None) -> int:
    if pytest_status == pytest.ExitCode.OK:
        return 0
    if pytest_status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.NO_TESTS_COLLECTED):
        return BadInputError.exit_code
    if report and (report.counts[Verdict.FAIL] or report.counts[Verdict.FIXED]):
        return 1
    return CouldNotRunError.exit_code

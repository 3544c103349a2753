"""Runs the bundled scenarios under pytest, whatever project the current folder belongs to."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import pytest

from harness.bundled import bundled_folder
from harness.environments.commands import dying_with_us
from harness.errors import BadInputError, CouldNotRunError
from harness.plugin.recorder import HAND_BACK_SETTING
from harness.reports.colour import colour_of
from harness.reports.folder import read_report
from harness.reports.model import Report


@dataclass(frozen=True)
class Session:
    status: int
    """As the command's exit status."""
    report: Report | None


def run_session(arguments: Sequence[str], to_stderr: bool = False) -> Session:
    scenarios = bundled_folder("scenarios")
    with tempfile.TemporaryDirectory(prefix="tf-crossarch-", ignore_cleanup_errors=True) as scratch:
        # Our own empty settings, so that the folder's pytest.ini and conftest.py play no part.
        settings = Path(scratch, "pytest.ini")
        settings.write_text("[pytest]\n")
        isolated = [
            f"--config-file={settings}",
            f"--rootdir={scenarios.parent}",
            f"--confcutdir={scenarios}",
        ]
        command = [sys.executable, "-P", "-m", "pytest", *isolated, "-p", "no:cacheprovider"]
        # However the session ends, its temporary files go with this folder.
        places = dict.fromkeys(
            (HAND_BACK_SETTING, "HYPOTHESIS_STORAGE_DIRECTORY", "TMPDIR"), scratch
        )
        status = _run_to_its_end(
            [*dying_with_us(), *command, "-p", "harness.plugin", str(scenarios), *arguments],
            {**os.environ, **places},
            sys.stderr if to_stderr else None,
        )
        report_file, status_file = Path(scratch, "report.json"), Path(scratch, "status")
        report = read_report(report_file) if report_file.exists() else None
        fatal = int(status_file.read_text()) if status_file.exists() else None
    return Session(fatal or _status(status, report), report)


def _run_to_its_end(command: Sequence[str], env: Mapping[str, str], output: TextIO | None) -> int:
    # While pytest starts, Ctrl-C would give a traceback. It inherits this mask, and lifts it later.
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    with contextlib.ExitStack() as afterwards:
        try:
            process = subprocess.Popen(command, env=env, stdout=output)
            afterwards.callback(process.wait)  # It is writing its report.
            afterwards.callback(process.terminate)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, usual)
        return process.wait()


def _status(pytest_status: int, report: Report | None) -> int:
    if pytest_status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.NO_TESTS_COLLECTED):
        return BadInputError.exit_code
    if report and (report.cells or report.other_tests or any(run.planned for run in report.runs)):
        return colour_of(report).exit_status or CouldNotRunError.exit_code * bool(pytest_status)
    return CouldNotRunError.exit_code * bool(pytest_status)  # Such as --collect-only, or --help.

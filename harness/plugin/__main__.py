"""The process behind `harness.run.run_cells`: REQUEST RESULT and then pytest's arguments."""

import pickle
import sys
from pathlib import Path

import pytest

from harness.errors import BadInputError, CouldNotRunError
from harness.plugin.options import REQUESTED
from harness.plugin.recorder import Recorder, recorder_of
from harness.reports.colour import colour_of
from harness.reports.storage import to_json, write_text
from harness.run import RunResult
from harness.settings import Selection, Settings


class _Request:
    def __init__(self, settings: Settings, selection: Selection) -> None:
        self._asked = settings, selection
        self._recorder: Recorder | None = None

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[REQUESTED] = self._asked
        self._recorder = recorder_of(config)

    def result(self, pytest_status: int) -> RunResult:
        report = self._recorder.report if self._recorder else None
        if self._recorder and self._recorder.fatal_exit_code:
            return RunResult(self._recorder.fatal_exit_code, report)
        if pytest_status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.NO_TESTS_COLLECTED):
            is_empty = pytest_status == pytest.ExitCode.NO_TESTS_COLLECTED
            return RunResult(BadInputError.exit_code, report, is_empty)
        status = CouldNotRunError.exit_code if pytest_status else 0
        if report and (report.cells or report.other_tests or any(r.planned for r in report.runs)):
            return RunResult(colour_of(report).exit_status or status, report)
        return RunResult(status, None)  # Such as --collect-only, or --help.


if __name__ == "__main__":
    request_file, result_file, *arguments = sys.argv[1:]
    request = _Request(*pickle.loads(Path(request_file).read_bytes()))
    result = request.result(pytest.main(arguments, plugins=[request]))
    write_text(Path(result_file), to_json(result))

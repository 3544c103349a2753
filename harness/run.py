"""The one way in which commands run cells: settings and a selection in, a report out.

pytest does the work, in a process of its own, whatever project the current folder belongs to.
"""

import contextlib
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from harness.bundled import bundled_folder
from harness.errors import CouldNotRunError
from harness.host import dying_with_us
from harness.reports.model import Report
from harness.settings import Selection, Settings
from harness.values.validation import adapter

# Our own, so that the folder's pytest.ini plays no part. We are imported before pytest starts.
_PYTEST_INI = "[pytest]\nfilterwarnings = ignore::pytest.PytestAssertRewriteWarning\n"


@dataclass(frozen=True)
class RunResult:
    status: int
    """As the command's exit status."""
    report: Report | None
    selected_nothing: bool = False


def run_cells(
    settings: Settings, selection: Selection, output: TextIO | int | None = None
) -> RunResult:
    """`output` is where pytest prints, as `subprocess` takes it."""
    scenarios = bundled_folder("scenarios")
    with tempfile.TemporaryDirectory(prefix="tf-crossarch-", ignore_cleanup_errors=True) as scratch:
        ini, request, result = (Path(scratch, name) for name in ("pytest.ini", "request", "result"))
        ini.write_text(_PYTEST_INI)
        request.write_bytes(pickle.dumps((settings, selection)))
        command = [sys.executable, "-P", "-m", "harness.plugin", str(request), str(result)]
        command += [f"--config-file={ini}", f"--rootdir={scenarios.parent}"]
        command += [f"--confcutdir={scenarios}", "-p", "no:cacheprovider", "-p", "harness.plugin"]
        # However the run ends, its temporary files go with this folder.
        folders = dict.fromkeys(("HYPOTHESIS_STORAGE_DIRECTORY", "TMPDIR"), scratch)
        _run_to_its_end(
            [*dying_with_us(), *command, str(scenarios), *selection.pytest_arguments],
            {**os.environ, **folders},
            output,
        )
        if not result.exists():
            return RunResult(CouldNotRunError.exit_code, None)
        returned: RunResult = adapter(RunResult).validate_python(json.loads(result.read_bytes()))
        return returned


def _run_to_its_end(
    command: Sequence[str], env: Mapping[str, str], output: TextIO | int | None
) -> None:
    # While pytest starts, Ctrl-C would give a traceback. It inherits this mask, and lifts it later.
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    with contextlib.ExitStack() as afterwards:
        try:
            process = subprocess.Popen(command, env=env, stdout=output)
            afterwards.callback(process.wait)  # It is writing its report.
            afterwards.callback(process.terminate)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, usual)
        process.wait()

"""Records what `--build ibm` knows, by running the loaders' scenarios with IBM's patch.

    python scripts/record_ibm_build.py PATCH VERSION

VERSION is the release that the patch is for. The Python is that wheel's, and the C++ the
pinned tree's.
"""

import sys
from pathlib import Path

from harness.engine.scenario import bundled_cells
from harness.models.auditing.builds import IBM_RECORD, Build, is_about_loading
from harness.models.auditing.loaders import LOADERS
from harness.patches.diffs import Patch
from harness.run import run_cells
from harness.settings import Selection, Settings
from harness.subjects.subject import stock_endpoints
from harness.values.cells import Verdict


def main(patch: Path, version: str) -> None:
    ways = {(each.scenario, each.variant) for loaders in LOADERS.values() for each in loaders}
    cells = (cell for _, cell in bundled_cells(stock_endpoints()) if is_about_loading(cell))
    wanted = {cell.id for cell in cells if (cell.scenario, cell.variant) in ways}
    patches = (Patch.read(patch, partly=True),)
    settings = Settings(tf_version=version, patches=patches, seed=1, controls_failures=False)
    arguments = ["-n", "auto", "-q", "--tb=no", "-rN"]
    selection = Selection(pytest_arguments=arguments, only_ids=wanted, uses_stored_failures=False)
    report = run_cells(settings, selection).report
    if not report or len(report.cells) != len(wanted) or report.counts[Verdict.ERROR]:
        sys.exit("the run did not end, so nothing was recorded")
    IBM_RECORD.write_text(Build.of(report, f"IBM's build (its patch for {version})").as_json())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])

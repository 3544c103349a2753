"""Show what a TensorFlow patch mends and breaks, as Markdown for its pull request.

Runs the same cases before the patch, after it, and after it on the amd64 controls. Other
arguments go to pytest, such as -k and -n. Exits 1 if the patch breaks something, and 3 if none of
its changed lines ran.
"""

import argparse
import datetime
import shlex
import tempfile
from pathlib import Path

from harness.cli.arguments import add_json_option, add_version_option
from harness.engine.scenario import bundled_scenarios
from harness.engine.sweeps import Sweep
from harness.environments.cache import Cache, progress
from harness.errors import BadInputError, CouldNotRunError
from harness.patching.baselines import Baseline
from harness.patching.branches import split_branch, wheel_fitting
from harness.patching.proof import changes_code, prove
from harness.patching.proof_table import as_markdown
from harness.plugin.sessions import run_session
from harness.reports.model import Report
from harness.reports.run_folder import RunFolder
from harness.reports.storage import to_json
from harness.values.cells import Verdict

TAKES_PYTEST_ARGUMENTS = True
_RUNS = ("after", "before", "control", "control-before")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--patch", "--xarch-patch", metavar="FILE", action="append", default=[])
    add_version_option(parser)
    parser.add_argument(
        "--base", metavar="REV", help="judge what the checkout has changed since it left REV"
    )
    today = f"{datetime.date.today():%Y%m%d}"
    parser.add_argument("--hypothesis-seed", default=today, help="default: today's date")
    parser.add_argument("--xarch-report", metavar="DIR", type=Path, help="keep the reports here")
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    if not arguments.patch and not arguments.base:
        raise BadInputError("give --patch FILE, or --xarch-cc CHECKOUT with --base REV")
    for name in _RUNS if arguments.xarch_report else ():
        RunFolder(arguments.xarch_report / name)
    tree, patches = arguments.cc, arguments.patch
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.base:
            checkout, diff = Path(tree or ".").expanduser().resolve(), Path(scratch, "branch.diff")
            tree, patches = split_branch(Cache(), checkout, arguments.base, diff), [diff, *patches]
            arguments.tf_version = arguments.tf_version or wheel_fitting(Cache(), tree, diff)
        folder = arguments.xarch_report or Path(scratch)
        runs = _runs(arguments, tree, [f"--xarch-patch={name}" for name in patches], folder)
    proof = prove(runs, shlex.join(arguments.pytest_arguments))
    print(to_json(proof) if arguments.json else as_markdown(proof))
    return proof.exit_status


def _runs(
    arguments: argparse.Namespace, tree: str | None, patches: list[str], folder: Path
) -> dict[str, Report]:
    runs: dict[str, Report] = {}

    def run(name: str, *options: str) -> Report:
        progress.info("the run called %s", name)
        kept = f"--xarch-report={folder / name}"
        # A mended fault is red to pytest; the table says all that matters about those cells.
        quiet = ["-q", "--tb=no", "-rN"]
        same = [f"--hypothesis-seed={arguments.hypothesis_seed}", f"--xarch-cc={tree or ''}"]
        same += [f"--xarch-tf-version={arguments.tf_version}"] if arguments.tf_version else []
        session = run_session(
            [*quiet, *arguments.pytest_arguments, *same, kept, *options], to_stderr=True
        )
        is_out_of_reach = session.report and _is_out_of_reach(session.report)
        if session.status == BadInputError.exit_code and not is_out_of_reach:
            raise BadInputError(f"the run called {name} refused its input, as it says above")
        if not (session.report and (session.report.cells or is_out_of_reach)):
            raise CouldNotRunError(f"the run called {name} judged nothing, for the reason above")
        runs[name] = session.report
        return session.report

    patched = [*patches, "--xarch-coverage", "--xarch-reached"]
    # First, so that a patch which does not apply is refused soon.
    after = run("after", *patched)
    if after.cells:
        tree = after.runs[0].cc  # The patch may have chosen it.
        ops = [f"--xarch-op={op}" for op in _ops_added(after)]
        baseline = Baseline(after, [*arguments.pytest_arguments, *ops], folder / "before")
        if before := baseline.restore():
            progress.info("the run called before is the one of %s", before.runs[0].started)
            runs["before"] = before
        else:
            baseline.keep(run("before", *ops))
        if run("control", *patched, "--xarch-controls").counts[Verdict.FAIL]:
            run("control-before", *ops, "--xarch-controls")
    return runs


def _ops_added(after: Report) -> list[str]:
    """By the patch. They must be judged without it too."""
    sweeps = (each for each in bundled_scenarios().values() if isinstance(each, Sweep))
    quick = {op for sweep in sweeps for op in sweep.quick}
    return sorted({cell.op for cell in after.cells if cell.op} - quick)


def _is_out_of_reach(report: Report) -> bool:
    """The patch is sound, but all its code is in files that no subject runs."""
    takers = [who for patch in report.runs[0].patches for who in patch.taken_by.values()]
    return not any(takers) and changes_code(report)

"""Show what a TensorFlow patch mends and breaks, as Markdown for its pull request.

Runs the same cases before the patch, after it, and after it on the amd64 controls. Other
arguments go to pytest, such as -k and -n. Exits 1 if the patch breaks something.
"""

import argparse
import random
import sys
from pathlib import Path

from harness.cli.arguments import add_json_option
from harness.errors import BadInputError, CouldNotRunError
from harness.patching.proof import prove
from harness.patching.proof_table import as_markdown
from harness.plugin.sessions import run_session
from harness.reports.model import Report
from harness.reports.storage import to_json

TAKES_PYTEST_ARGUMENTS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--patch", "--xarch-patch", metavar="FILE", action="append", required=True)
    parser.add_argument("--hypothesis-seed", default=str(random.SystemRandom().randrange(2**32)))
    parser.add_argument(
        "--xarch-report", metavar="DIR", type=Path, help="keep the three reports here"
    )
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    patches = [f"--xarch-patch={name}" for name in arguments.patch]

    def run(name: str, *options: str) -> Report:
        print(f"tf-crossarch: the run called {name}", file=sys.stderr)
        kept = [f"--xarch-report={arguments.xarch_report / name}"] if arguments.xarch_report else []
        # A mended fault is red to pytest; the table says all that matters about those cells.
        quiet = ["-q", "--tb=no", "-rN", "--xarch-no-control"]
        seed = f"--hypothesis-seed={arguments.hypothesis_seed}"
        session = run_session(
            [*quiet, *arguments.pytest_arguments, seed, *kept, *options], to_stderr=True
        )
        if session.status == BadInputError.exit_code:
            raise BadInputError(f"the run called {name} refused its input, as it says above")
        if not (session.report and session.report.cells):
            raise CouldNotRunError(f"the run called {name} judged nothing, for the reason above")
        return session.report

    after = run("after", *patches)  # First, so that a patch which does not apply is refused soon.
    proof = prove(run("before"), after, run("control", *patches, "--xarch-controls"))
    print(to_json(proof) if arguments.json else as_markdown(proof))
    return 1 if proof.broken else CouldNotRunError.exit_code if proof.unjudged else 0

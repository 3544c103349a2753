"""Show what a TensorFlow patch fixes and breaks, as Markdown for its pull request.

Runs the same cases before the patch, after it, and after it on the amd64 controls. Other
arguments go to pytest, such as -k and -n. Exits 1 if the patch breaks something, and 3 if none of
its changed lines ran.
"""

import argparse
import datetime
import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

from harness.cache.store import Cache
from harness.cli.arguments import add_json_option, add_version_option, settings_from
from harness.errors import BadInputError
from harness.patches.branches import split_branch, wheel_fitting
from harness.patches.diffs import Patch
from harness.plugin.options import PARTLY_HELP
from harness.proving.files_needed import effects_of_files
from harness.proving.proof import prove
from harness.proving.proof_table import as_markdown
from harness.proving.runs import RUN_NAMES, proof_runs
from harness.reports.run_folder import RunFolder
from harness.reports.storage import to_json
from harness.settings import seed_from

TAKES_PYTEST_ARGUMENTS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--patch", "--xarch-patch", metavar="FILE", type=Path, action="append")
    parser.add_argument("--xarch-patch-partly", action="store_true", help=PARTLY_HELP)
    add_version_option(parser)
    parser.add_argument(
        "--base", metavar="REV", help="test what the checkout has changed since it left REV"
    )
    today = f"{datetime.date.today():%Y%m%d}"
    parser.add_argument("--hypothesis-seed", default=today, help="default: today's date")
    parser.add_argument("--xarch-report", metavar="DIR", type=Path, help="keep the reports here")
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    if not arguments.patch and not arguments.base:
        raise BadInputError("give --patch FILE, or --xarch-cc CHECKOUT with --base REV")
    for name in RUN_NAMES if arguments.xarch_report else ():
        RunFolder(arguments.xarch_report / name)
    settings = replace(settings_from(arguments), seed=seed_from(arguments.hypothesis_seed))
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.base:
            checkout, diff = (
                Path(settings.cc or ".").expanduser().resolve(),
                Path(scratch, "branch.diff"),
            )
            tree = split_branch(Cache(), checkout, arguments.base, diff)
            wheel = arguments.tf_version or wheel_fitting(Cache(), tree, diff)
            patches = (Patch.read(diff), *settings.patches)
            settings = replace(settings, cc=str(tree), tf_version=wheel, patches=patches)
        patches = tuple(replace(p, partly=arguments.xarch_patch_partly) for p in settings.patches)
        folder = (arguments.xarch_report or Path(scratch)).absolute()
        patched, selection = replace(settings, patches=patches), arguments.pytest_arguments
        runs = proof_runs(patched, selection, folder)
        proof = prove(runs, shlex.join(selection))
        if arguments.xarch_patch_partly:
            proof = replace(proof, files=effects_of_files(proof, runs["after"], patched, selection))
    print(to_json(proof) if arguments.json else as_markdown(proof))
    return proof.exit_status

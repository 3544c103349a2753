"""Export what is built to an archive, or import one that you trust: it holds programs."""

import argparse
from pathlib import Path

from harness.cli.arguments import add_json_option
from harness.environments.cache import Cache
from harness.environments.transfer import export_cache, import_cache
from harness.reports.storage import to_json

_ACTIONS = {"export": export_cache, "import": import_cache}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=_ACTIONS)
    parser.add_argument("file", type=Path, metavar="FILE", help="such as cache.tar.gz")
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    names = _ACTIONS[arguments.action](Cache(), arguments.file)
    said = f"{arguments.action}ed {', '.join(names) or 'nothing new'}"
    print(to_json({"format": 1, "entries": names}) if arguments.json else said)
    return 0

"""Export the cache to an archive, import one that you trust, or prune it."""

import argparse
from pathlib import Path

from harness.cache.pruning import DAYS_KEPT, prune
from harness.cache.store import Cache
from harness.cache.transfer import export_cache, import_cache
from harness.cli.arguments import add_json_option
from harness.errors import BadInputError
from harness.reports.storage import to_json

_TRANSFERS = {"export": export_cache, "import": import_cache}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=[*_TRANSFERS, "prune"])
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="such as cache.tar.gz")
    keep = f"prune keeps what was used in the last N days; default {DAYS_KEPT}"
    parser.add_argument("--days", type=float, default=DAYS_KEPT, metavar="N", help=keep)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    if (arguments.action in _TRANSFERS) != bool(arguments.file):
        raise BadInputError("export and import take a FILE, and prune takes none")
    if not arguments.days >= 0:
        raise BadInputError("--days must be 0 or more")
    if arguments.file:
        names = _TRANSFERS[arguments.action](Cache(), arguments.file)
        said = f"{arguments.action}ed {', '.join(names) or 'nothing new'}"
        document = {"format": 1, "entries": names}
    else:
        removed = prune(Cache(), arguments.days)
        said = f"freed {sum(removed.values()) / 1e9:.2f} GB"
        document = {"format": 1, "entries": sorted(removed), "bytes": sum(removed.values())}
    print(to_json(document) if arguments.json else said)
    return 0

"""Options that several commands share. They are spelled as in pytest, or without `xarch-`."""

import argparse
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from harness.patches.diffs import Patch
from harness.plugin.options import CC_HELP, RUNNERS, WHEEL_HELP, seconds
from harness.settings import Settings


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def add_version_option(parser: argparse.ArgumentParser) -> None:
    _option(parser, "tf-version", metavar="V", help=WHEEL_HELP)
    _option(parser, "cc", metavar="SOURCE", help=CC_HELP)


def add_runner_option(parser: argparse.ArgumentParser) -> None:
    _option(parser, "runner", choices=RUNNERS, help="where s390x workers run")


def add_build_options(parser: argparse.ArgumentParser) -> None:
    add_version_option(parser)
    add_runner_option(parser)
    _option(parser, "patch", metavar="FILE", type=Path, action="append", help="a diff; repeatable")
    _option(parser, "subject", metavar="URL", help="your own `full` endpoint")
    _option(parser, "timeout", metavar="S", type=seconds, help="limit for one request")


def settings_from(arguments: argparse.Namespace, defaults: Settings | None = None) -> Settings:
    given = {field.name: vars(arguments).get(field.name) for field in fields(Settings)}
    if patches := vars(arguments).get("patch"):
        given["patches"] = tuple(
            Patch.read(p, vars(arguments).get("patch_partly", False)) for p in patches
        )
    chosen: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    return replace(defaults or Settings(), **chosen)


def _option(parser: argparse.ArgumentParser, name: str, **details: Any) -> None:
    parser.add_argument(f"--{name}", f"--xarch-{name}", **details)

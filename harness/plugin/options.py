"""The `--xarch-*` options."""

import argparse
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from harness.settings import Selection, Settings

REQUESTED: "pytest.StashKey[tuple[Settings, Selection]]" = pytest.StashKey()
"""Set if one of our commands started this session."""
_TAKING_PATHS = {f"--xarch-{name}" for name in "cc ledger patch report test tf-version".split()}
RUNNERS = ("auto", "docker", "qemu")
CC_HELP = "the C++ tree: pinned (default), newest, 2.14.1, or a checkout's or tarball's path"
WHEEL_HELP = "the wheel behind full and py: newest (default), nightly, a version, or a wheel's path"
_TEST_HELP = "run this test file of TensorFlow's too, or all in this folder; repeatable"
PARTLY_HELP = "apply the hunks that apply and list the rest; a run that leaves any out is not green"


def add_options(parser: pytest.Parser) -> None:
    option = parser.getgroup("tf-crossarch").addoption
    option("--xarch-profile", choices=("quick", "nightly"), help="how many cases (default: quick)")
    option("--xarch-runner", choices=RUNNERS, help="where s390x workers run (default: auto)")
    option("--xarch-report", metavar="DIR", help="write the reports and replay files here")
    option("--xarch-tf-version", metavar="V", help=WHEEL_HELP)
    option("--xarch-cc", metavar="SOURCE", help=CC_HELP)
    option("--xarch-patch", metavar="FILE", action="append", help="a diff to apply; repeatable")
    option("--xarch-patch-partly", action="store_true", help=PARTLY_HELP)
    option("--xarch-coverage", action="store_true", help="report which changed lines ran")
    option("--xarch-reached", action="store_true", help="only the cells that the patches can reach")
    option("--xarch-op", metavar="OP", action="append", help="sweep this op too; repeatable")
    option("--xarch-test", metavar="PATH", action="append", help=_TEST_HELP)
    option("--xarch-places", action="store_true", help="report which byte-order branches ran")
    option("--xarch-subject", metavar="URL", help="your own `full` endpoint")
    option("--xarch-shard", metavar="I/N", type=_shard, help="run one part of the cells, from 1")
    option("--xarch-ledger", metavar="FILE", help="known faults to use in place of the stock ones")
    option(
        "--xarch-timeout", metavar="S", type=seconds, help="limit for one request (default: 300)"
    )
    option("--xarch-controls", action="store_true", help="run the cells on the amd64 controls")
    option("--xarch-no-control", action="store_true", help="never build or run the amd64 controls")


def any_option_given(config: pytest.Config) -> bool:
    given = (value for name, value in vars(config.option).items() if name.startswith("xarch_"))
    return REQUESTED in config.stash or any(given)


def with_paths_joined(arguments: Sequence[str]) -> list[str]:
    """`--xarch-report DIR` becomes `--xarch-report=DIR`."""
    joined: list[str] = []
    for argument in arguments:
        if joined and joined[-1] in _TAKING_PATHS:
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, such as 1/2")
    return int(found[1]), int(found[2])


def seconds(text: str) -> float:
    if not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")
    return float(text)

"""What `audit`, `repair` and `verify` share."""

import argparse
from collections.abc import Collection
from pathlib import Path

from harness.cli.arguments import settings_from
from harness.errors import CouldNotRunError
from harness.models.ordering.writer_order import ORDERS, ORDERS_HELP
from harness.settings import Settings


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="its folder, its prefix or one of its files"
    )
    parser.add_argument("--writer-order", choices=ORDERS, help=ORDERS_HELP)


def confined_settings(arguments: argparse.Namespace) -> Settings:
    return settings_from(arguments, Settings(is_confined=True))


def exit_status(answers: Collection[bool | None]) -> int:
    """An answer is whether a part of the model is right, or None if it was not checked."""
    return 1 if False in answers else CouldNotRunError.exit_code if None in answers else 0

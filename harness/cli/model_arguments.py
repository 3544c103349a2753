"""What `audit`, `repair` and `verify` share."""

import argparse
from pathlib import Path

from harness.cli.arguments import settings_from
from harness.models.auditing.builds import IBM, STOCK
from harness.models.ordering.writer_order import ORDERS, ORDERS_HELP
from harness.settings import Settings


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        type=Path,
        metavar="MODEL",
        help="its folder, its prefix, one of its files, a Keras file or an archive",
    )
    parser.add_argument("--writer-order", choices=ORDERS, help=ORDERS_HELP)


def add_loader_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--loader", metavar="NAME", help="answer for this way of loading it, such as 'TF Serving'"
    )


def add_build_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--build",
        default=STOCK,
        metavar=f"{STOCK}|{IBM}|REPORT",
        help="whose TensorFlow will load it. REPORT is of a run with a patch or your own build",
    )


def confined_settings(arguments: argparse.Namespace) -> Settings:
    return settings_from(arguments, Settings(is_confined=True))

"""Say whether a model is safe from the known faults on s390x: yes (0), no (1) or unknown (3).

It needs no emulator and never runs the model.
"""

import argparse

from harness.cli.arguments import add_json_option, add_version_option
from harness.cli.model_arguments import (
    add_build_option,
    add_loader_option,
    add_model_arguments,
    confined_settings,
)
from harness.engine.pool import WorkerPool
from harness.models.auditing.audit import audit
from harness.models.auditing.builds import build_named
from harness.models.auditing.text import audit_text
from harness.models.reading.model import open_model
from harness.models.reading.packed import located
from harness.reports.storage import to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_build_option(parser)
    add_loader_option(parser)
    add_version_option(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    build = build_named(arguments.build)
    with WorkerPool(confined_settings(arguments)) as pool, located(pool, arguments.model) as found:
        result = audit(open_model(pool, found, arguments.writer_order, build), arguments.loader)
    print(to_json(result) if arguments.json else audit_text(result))
    return result.answer.exit_status

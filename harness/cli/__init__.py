"""The `tf-crossarch` command.

A command is a module in `commands/` with `add_arguments(parser)` and `execute(arguments)`, which
returns the exit status. Its docstring is its help.
"""

import argparse
import contextlib
import importlib
import os
import sys
from collections.abc import Sequence

from harness.cli import commands
from harness.errors import CouldNotRunError, HarnessError
from harness.signals import Stopped, stoppable


def main(argv: Sequence[str] | None = None) -> int:
    try:
        with stoppable():
            return _execute(_parse(sys.argv[1:] if argv is None else argv))
    except Stopped as stopped:
        with contextlib.suppress(OSError):  # After a hang-up there is no terminal.
            print("tf-crossarch: interrupted", file=sys.stderr)
        return stopped.exit_status


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tf-crossarch",
        description="Big-endian CI for TensorFlow.",
        epilog="Exit status: 0 all is well, 1 findings, 2 bad usage or input, 3 could not run.",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    (folder,) = commands.__path__
    for file in sorted(os.listdir(folder)):
        name = file.removesuffix(".py")
        if name.startswith("_") or name == file:
            continue
        # Importing a command takes a second, so only the chosen one is.
        with open(f"{folder}/{file}", encoding="utf-8") as source:
            summary = source.readline().strip('"\n')
        command = subparsers.add_parser(name, help=summary, allow_abbrev=False)
        if name in argv[:1]:
            module = importlib.import_module(f"{commands.__name__}.{name}")
            command.description = module.__doc__
            command.set_defaults(module=module)
            module.add_arguments(command)
    arguments, others = parser.parse_known_args(argv)
    if others and not getattr(vars(arguments).get("module"), "TAKES_PYTEST_ARGUMENTS", False):
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    arguments.pytest_arguments = others
    return arguments


def _execute(arguments: argparse.Namespace) -> int:
    # Here, because a Ctrl-C during an import at the top would give a traceback.
    import logging

    from harness.display import progress_shown
    from harness.reports.terminal import printable

    try:
        with progress_shown(sys.stderr):
            status: int = arguments.module.execute(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CouldNotRunError.exit_code
    except (HarnessError, OSError) as error:
        print(f"tf-crossarch: {printable(str(error))}", file=sys.stderr)
        return getattr(error, "exit_code", CouldNotRunError.exit_code)
    except MemoryError:
        print("tf-crossarch: there is not enough memory for this input", file=sys.stderr)
        return CouldNotRunError.exit_code
    except Exception:
        # Python's own status for this is 1, which would read as a finding.
        logging.exception("tf-crossarch has a bug; please report this")
        return CouldNotRunError.exit_code

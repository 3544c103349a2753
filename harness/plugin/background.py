"""Compiles the slow subjects while the cells that do not need them run."""

import subprocess
import sys
from collections.abc import Sequence

import pytest

from harness.bundled import PACKAGE
from harness.host import dying_with_us
from harness.plugin.state import capture_suspended, state_of


def build_in_another_process(config: pytest.Config, endpoints: Sequence[str]) -> None:
    """If this fails, the first cell that needs one builds it again and reports why."""
    command = [*dying_with_us(), sys.executable, "-m", "harness", "setup", *endpoints]
    tree = state_of(config).pool.subjects.tree().name
    with capture_suspended(config):
        builder = subprocess.Popen(
            [*command, "--no-kernels", "--runner=qemu", f"--cc={tree}"],
            cwd=PACKAGE.parent,
            stdout=subprocess.DEVNULL,
            process_group=0,
        )

    def end_it() -> None:
        builder.kill()
        builder.wait()

    config.add_cleanup(end_it)

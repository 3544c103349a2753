"""The command, in a process of its own."""

import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "harness"]


def command(*arguments, **env):
    return subprocess.run(
        [*COMMAND, *arguments], env=os.environ | env, capture_output=True, text=True, check=False
    )

import signal
import subprocess
import sys

import pytest

from tests.processes import INTERRUPTIBLE

LANDS_WHERE_PYTHON_DROPS_IT = """
import gc, signal, sys, time
from harness.cli import main
from harness.cli.commands import doctor

def interrupt(*_):
    gc.callbacks.clear()
    signal.raise_signal(signal.SIGINT)

class Finalized:
    __del__ = interrupt

def execute(_):
    {landing}
    time.sleep(600)

doctor.execute = execute
sys.exit(main(["doctor"]))
"""


@pytest.mark.parametrize("landing", ["gc.callbacks.append(interrupt); gc.collect()", "Finalized()"])
def test_ctrl_c_gives_one_line_wherever_it_lands(landing):
    script = LANDS_WHERE_PYTHON_DROPS_IT.format(landing=landing)
    ran = subprocess.run(
        [*INTERRUPTIBLE, sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert (ran.returncode, ran.stderr) == (128 + signal.SIGINT, "tf-crossarch: interrupted\n")

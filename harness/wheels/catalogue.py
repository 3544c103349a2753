"""The valid calls of each op that a wheel knows of. `harness/workers/calls/` finds them."""

import functools
import json
from pathlib import Path

from harness.bundled import PACKAGE
from harness.cache.store import BuildStep, Cache, scratch_in
from harness.host import run
from harness.protocol.programs import SHARED_WITH_WORKERS, WORKERS
from harness.wheels.wheel import python_with, wheel

# The folder becomes a package of its own, so that nothing beside it hides the wheel's packages.
_START = """
import json, os, pathlib, sys, types
os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}
os.environ |= dict.fromkeys(["TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"], "1")
sys.modules["xarch_worker"] = types.ModuleType("xarch_worker")
sys.modules["xarch_worker"].__path__ = [sys.argv[1]]
from xarch_worker.workers.calls.catalogue import main
main(pathlib.Path(sys.argv[2]), *json.load(sys.stdin))
"""
# The search refills new memory, so that an output which a kernel never wrote cannot look right.
# glibc skips that for blocks in its thread cache, which from 2.38 has aligned ones too.
SEARCH_SETTINGS = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
CONVERTED = "converted.txt"
"""In the folder: those of TensorFlow's ops from which TFLite's calls came."""
_OPS_WITH_CALLS, _SECONDS_FOR_AN_OP = 550, 0.3
_SHARED = ("arrays", "tflite", "tflite_models", "tflite_runs")


@functools.cache
def catalogue(
    pin: str, ops: tuple[str, ...] | None, to_convert: tuple[str, ...] | None
) -> BuildStep:
    """A folder for each runtime, with a file for each op. None stands for all of TensorFlow's."""
    asked = json.dumps([ops, to_convert]).encode()

    def build(cache: Cache, folder: Path) -> None:
        python = python_with(cache.get(wheel(pin)) / "site")
        with scratch_in(folder) as scratch:
            command = [*python, _START, str(PACKAGE), str(folder)]
            run(command, cwd=scratch, env=SEARCH_SETTINGS, stdin=asked, doing="find calls of ops")

    code = [*sorted(WORKERS.glob("calls/*.py")), *(WORKERS / f"python/{n}.py" for n in _SHARED)]
    code += SHARED_WITH_WORKERS
    inputs = [wheel(pin), asked, _START, SEARCH_SETTINGS, [file.read_bytes() for file in code]]
    count = _OPS_WITH_CALLS if ops is None or to_convert is None else len({*ops, *to_convert})
    title = "calls of more ops" if to_convert == () else "calls of ops"
    return BuildStep("calls", inputs, build, title, 10 + count * _SECONDS_FOR_AN_OP, [wheel(pin)])

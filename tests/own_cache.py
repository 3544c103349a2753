"""The tests' own cache. They would leave patched workers and stored failures in the user's."""

import functools
import os
import shutil
import subprocess
import sys

from harness.bundled import PACKAGE
from harness.cache.store import INVENTORY, Cache
from harness.settings import Settings
from harness.subjects.selection import Subjects
from harness.subjects.subject import stock_endpoints
from harness.values.endpoints import Endpoint

ROOT = PACKAGE.parent / ".test-cache"
ENDPOINTS = {"s390x": tuple(stock_endpoints()), "wheel": (Endpoint("full-amd64"),)}
_USERS_ROOT = Cache().root


@functools.cache
def fill_for(marker):
    """What the main job builds too is set up once, where that job has it, and copied."""
    own = Cache(ROOT)
    with own.locked("filling"):
        if not Subjects(Settings(), own).lacking(ENDPOINTS[marker]):
            return
        setup = [sys.executable, "-m", "harness", "setup", "--runner=qemu", *ENDPOINTS[marker]]
        subprocess.run(setup, env=os.environ | {"TF_CROSSARCH_CACHE": str(_USERS_ROOT)}, check=True)
        for step in (file.parent for file in _USERS_ROOT.glob(f"*/{INVENTORY}")):
            with own.locked(step.name):
                if "-patched-" not in step.name and not (ROOT / step.name).exists():
                    shutil.copytree(step, ROOT / step.name, symlinks=True)
        # Without precompiled headers, which name their place, and what is being written.
        ignore = shutil.ignore_patterns("headers", ".*")
        for store in _USERS_ROOT.glob("objects-*"):
            shutil.copytree(store, ROOT / store.name, ignore=ignore, dirs_exist_ok=True)

"""The README's first command installs no `dev` extra, and yet pytest imports these tests."""

import subprocess
import sys
import tomllib

import pytest

from harness.bundled import PACKAGE

WITHOUT = """
import sys, pytest
sys.modules.update(dict.fromkeys(sys.argv[1:]))
sys.exit(pytest.main(["-m", "cross_arch", "--collect-only", "-qq", "-p", "no:cacheprovider"]))
"""


@pytest.mark.s390x
def test_it_collects_without_the_packages_for_development():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["project"]
    command = [sys.executable, "-c", WITHOUT, *project["optional-dependencies"]["dev"]]
    ran = subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout

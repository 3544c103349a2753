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


def test_it_collects_without_the_packages_for_development():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["project"]
    command = [sys.executable, "-c", WITHOUT, *project["optional-dependencies"]["dev"]]
    ran = subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout


@pytest.mark.parametrize("exists", [False, True])
def test_a_report_folder_outside_the_checkout_does_not_hide_its_settings(tmp_path, exists):
    if exists:
        (tmp_path / "out").mkdir()
    command = [sys.executable, "-m", "pytest", "-k", "test_the_page_lists_every_package", "-n", "1"]
    command += ["-p", "no:cacheprovider", "--ignore=scenarios", "--xarch-report", tmp_path / "out"]
    ran = subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, text=True, check=False)
    assert (ran.returncode, "configfile: pyproject.toml" in ran.stdout) == (0, True), ran.stdout
    assert "Warning" not in ran.stdout

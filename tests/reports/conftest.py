from types import SimpleNamespace

import pytest

from harness.cli import main
from tests.reports.samples import write_report


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `tf-crossarch` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([*map(str, arguments)])
        return SimpleNamespace(status=status, **capsys.readouterr()._asdict())

    return run


@pytest.fixture
def saved(tmp_path):
    def save(name, report):
        write_report(report, tmp_path / name / "report.json")
        return tmp_path / name / "report.json"

    return save

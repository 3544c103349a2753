import json
from pathlib import Path

import pytest

from harness.cli import main
from harness.engine.lab import Lab
from harness.engine.settings import Settings
from harness.judging.ledger import Ledger
from harness.models.auditing.audit import audit
from harness.models.auditing.loaders import Rules
from harness.models.reading.locating import locate
from harness.models.reading.model import open_model
from harness.models.repairing.repair import check_destination, repair
from harness.models.verifying.verify import Options, verify

PUBLIC_MODELS = Path(__file__).parents[3] / "shared" / "models"


@pytest.fixture(scope="session")
def census():
    if not (PUBLIC_MODELS / "census.json").exists():
        pytest.skip("the public models are not beside this checkout")
    entries = json.loads((PUBLIC_MODELS / "census.json").read_text())
    return {name: {**e, "path": PUBLIC_MODELS / e["entry"]} for name, e in entries.items()}


@pytest.fixture(scope="session")
def schema(lab):
    return lab.schema


@pytest.fixture(scope="session")
def rules(lab):
    return Rules(Ledger.read(), lab.version_of)


@pytest.fixture(scope="session")
def audit_of(lab, rules):
    return lambda path: audit(open_model(lab, locate(path)), rules)


@pytest.fixture(scope="session")
def repair_into(schema, rules):
    def run(path, out, everything=False):
        check_destination(locate(path), out)
        return repair(schema, rules, locate(path), out, everything)

    return run


@pytest.fixture(scope="session")
def verify_of(lab):
    # A lab of its own, since verify gives cc-s390x more kernels than other tests expect.
    with Lab(Settings(runner="qemu")) as target:
        yield lambda path, **options: verify(
            open_model(lab, locate(path)), lab, target, Options(**options)
        )


@pytest.fixture
def command(capsys):
    """Gives the exit status, standard output and standard error."""
    return lambda *arguments: (main([str(a) for a in arguments]), *capsys.readouterr())

import json
from dataclasses import replace
from pathlib import Path

import pytest

from harness.cli import main
from harness.engine.pool import WorkerPool
from harness.models.auditing.audit import audit
from harness.models.inputs.arrays import NamedArrays
from harness.models.inputs.files import read_inputs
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
def schema(pool):
    return pool.subjects.wheel.schema


@pytest.fixture(scope="session")
def audit_of(pool):
    return lambda path, order=None: audit(open_model(pool, locate(path), order))


@pytest.fixture(scope="session")
def repair_into(pool):
    def run(path, out, everything=False, order=None):
        check_destination(locate(path), out)
        return repair(open_model(pool, locate(path), order), out, everything)

    return run


@pytest.fixture(scope="session")
def verify_of(pool):
    # Pools of its own, since verify confines its workers and gives cc-s390x more kernels.
    settings = replace(pool.settings, is_confined=True)
    with WorkerPool(settings) as wheel, WorkerPool(settings) as target:

        def run(path, order=None, inputs=None, **options):
            if isinstance(inputs, Path):
                options["inputs"] = read_inputs(pool.subjects.wheel.schema, inputs)
            elif inputs:
                options["inputs"] = NamedArrays("the test's arrays", inputs)
            return verify(open_model(wheel, locate(path), order), wheel, target, Options(**options))

        yield run


@pytest.fixture
def command(capsys):
    """Gives the exit status, standard output and standard error."""
    return lambda *arguments: (main([str(a) for a in arguments]), *capsys.readouterr())

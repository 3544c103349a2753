"""Every minor release from 2.14 works, though the main job takes only the newest."""

from dataclasses import replace

import pytest

from harness.engine.pool import WorkerPool
from harness.values.architectures import S390X
from harness.values.cells import Verdict
from harness.values.endpoints import Endpoint
from tests.end_to_end.test_judging_rules import run

pytestmark = [pytest.mark.s390x, pytest.mark.slow]


@pytest.mark.parametrize("version", ["2.14.1", *(f"2.{minor}" for minor in range(15, 22))])
def test_its_python_loads_a_model_on_s390x(pool, version):
    cell = "const_saved_model[int32-tensor_content-function-full-amd64-to-py-s390x]"
    with WorkerPool(replace(pool.settings, tf_version=version)) as older:
        result = run(older, cell).result
        assert older.version_of(Endpoint.of("py", S390X)).startswith(version)
    assert (result.verdict, result.reason) == (Verdict.PASS, None)

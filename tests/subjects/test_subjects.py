"""A subject is one addition, and nothing that names one goes unchecked."""

import json
import re
from pathlib import Path

import pytest

from harness import Endpoint, Tensor, byte_ops, saved_models, scenario, slicing
from harness.bundled import PACKAGE
from harness.cli import main
from harness.engine.client import Client
from harness.engine.pool import WorkerPool
from harness.errors import BadInputError
from harness.settings import Settings
from harness.subjects import SUBJECTS
from harness.subjects.subject import stock_endpoints


def routes(**arguments):
    cells = scenario(**arguments)(routes).cells(stock_endpoints())
    return [f"{cell.writer} {cell.reader}" for cell in cells]


@pytest.fixture
def with_the_toy(capfd, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))

    def run(*arguments):
        status = main(["run", "--json", "-p", "toy", *arguments])
        return status, json.loads(capfd.readouterr().out)

    return run


@pytest.mark.s390x
def test_a_subject_in_one_file_runs_the_bundled_scenarios_that_it_can(with_the_toy):
    status, report = with_the_toy("-k", "toy and not cc-")
    assert {cell["id"]: cell["verdict"] for cell in report["cells"]} == {
        "op_tfrecord[full-amd64-to-toy-s390x]": "pass",
        "op_tfrecord[toy-s390x-to-full-amd64]": "pass",
        "op_tfrecord[toy-s390x-to-toy-s390x]": "pass",
    }
    assert (status, report["endpoints"]["toy-s390x"]["byteorder"]) == (0, "big")


@pytest.mark.s390x
def test_its_fault_is_found_and_held_against_its_control(with_the_toy, monkeypatch):
    monkeypatch.setenv("TOY_IS_FAULTY", "1")
    status, report = with_the_toy("-k", "toy-s390x-to-toy-s390x")
    problem = report["cells"][0]["problem"]
    assert (status, problem["endpoint"], problem["control"]["outcome"]) == (
        1,
        "toy-s390x",
        "passes",
    )


def test_a_scenario_runs_wherever_its_operations_are_served():
    assert routes(writers=[slicing.copy]) == ["cc-s390x cc-s390x"]
    assert routes(writers=[saved_models.save], readers=[saved_models.load_v2_bundle]) == [
        "full-amd64 cc-s390x",
        "py-s390x cc-s390x",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"writers": "full cpp"}, "no subject cpp, only cc, full, lite, py"),
        ({"writers": "full", "readers": "cc-s390x"}, "no subject cc-s390x"),
        (
            {"writers": [slicing.copy, saved_models.save]},
            r"no subject serves all of \[copy, save\]",
        ),
        ({"writers": [print]}, "print is no function that asks an endpoint"),
        ({"writers": ""}, "no subject serves"),
    ],
)
def test_a_route_is_never_dropped_in_silence(arguments, message):
    with pytest.raises(BadInputError, match=message):
        routes(**arguments)


def test_an_unknown_cpu_is_an_error():
    with pytest.raises(ValueError, match="no endpoint cc-s930x"):
        Endpoint("cc-s930x")
    with pytest.raises(BadInputError, match="no endpoint cpp-s390x"):
        WorkerPool(Settings()).connection("cpp-s390x")


def test_an_endpoint_is_a_frozen_value_that_equals_its_name():
    endpoint = Endpoint("py-s390x")
    assert (endpoint.subject, endpoint.is_big_endian, endpoint.control) == ("py", True, "py-amd64")
    with pytest.raises(AttributeError):
        endpoint.note = "changed"


@pytest.mark.s390x
def test_a_dtypes_name_works_wherever_a_dtype_does(pool):
    (cell,) = scenario(writers="cc", dtypes=["int64"])(routes).cells(stock_endpoints())
    assert cell.dtype == "int64"
    octets = Tensor("uint8", (2,), b"\1\2")
    assert octets == Tensor.of_elements("uint8", [b"\1", b"\2"], [2])
    cast = byte_ops.bitcast(Client(pool, "cc-s390x"), [octets], "int16")
    assert cast == [Tensor.of_words("int16", [0x0201], [])]


def test_no_code_outside_its_own_modules_names_a_subject():
    named = re.compile(rf"""["']({"|".join(SUBJECTS)})(-amd64|-s390x|-\{{.*)?["']""")
    own = ("subjects", "workers")
    files = (f for f in PACKAGE.rglob("*.py") if f.relative_to(PACKAGE).parts[0] not in own)
    lines = [line.strip() for file in files for line in file.read_text().splitlines()]
    is_option = re.compile(r'"""|CC_HELP|xarch_cc|_TAKING_PATHS|WORKER_SOURCE')
    assert [line for line in lines if named.search(line) and not is_option.search(line)] == []

"""TF Serving's warm-up file and its folders of versions."""

import json

import pytest

from harness import Tensor, record_file, tensor_fields
from harness.models.reading.warm_up import FILE
from tests.models import samples

THREE_FOUR = Tensor.of_words("int32", [3, 4])


def field(number, *parts):
    data = b"".join(parts)
    assert len(data) < 128
    return bytes([number << 3 | 2, len(data)]) + data


def predict_log(schema, tensor):
    proto = schema.new("TensorProto", **tensor_fields(tensor, "tensor_content")).SerializeToString()
    spec = field(1, field(1, b"fraud"), field(3, b"serving_default"))
    return field(1, b"metadata") + field(
        6, field(1, spec, field(2, field(1, b"x"), field(2, proto)))
    )


@pytest.fixture(scope="module")
def served(pool, schema, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    code = 'for n in 1, 2: save(f"{n}", lambda x: x + n, tf.TensorSpec([None], tf.int32))'
    samples.made_by_tensorflow(pool, folder, code)
    return samples.unpack(
        {f"{n}/{FILE}": record_file([predict_log(schema, THREE_FOUR)]) for n in (1, 2)}, folder
    )


@pytest.mark.wheel
def test_audit_flags_a_raw_warm_up_tensor_for_serving_alone(served, command):
    status, out, _ = command("audit", served, "--json")
    result = json.loads(out)
    [(where, risk)] = [(t["where"], t["risks"][0]) for t in result["tensors"] if t["at_risk"]]
    assert (status, where, risk["becomes"]) == (1, FILE, ["50331648", "67108864"])
    assert "loaded by TF Serving, 1 tensor" in result["summary"]
    assert command("audit", served, "--loader", "tf.saved_model.load")[0] == 0
    assert command("audit", served, "--loader", "TF Serving", "--build", "ibm")[0] == 1


@pytest.mark.wheel
def test_repair_mends_it_in_every_version(served, tmp_path, command, audit_of):
    assert command("repair", served, "-o", tmp_path / "fixed")[0] == 0
    assert sorted(path.name for path in (tmp_path / "fixed").iterdir()) == ["1", "2"]
    for version in "1", "2":
        before, after = audit_of(served / version), audit_of(tmp_path / "fixed" / version)
        assert (after.answer, after.tensors[-1].sha256) == ("yes", before.tensors[-1].sha256)
        assert b"metadata" in (tmp_path / "fixed" / version / FILE).read_bytes()
    assert command("repair", served, "-o", served / "3")[0] == 2


@pytest.mark.wheel
def test_a_warm_up_file_that_serving_refuses_is_no_all_clear(schema, tmp_path, audit_of):
    samples.const_model(schema, tmp_path, placement="function")
    samples.unpack({FILE: record_file([predict_log(schema, THREE_FOUR)])[:-2]}, tmp_path)
    result = audit_of(tmp_path)
    assert (result.answer, "TF Serving refuses it" in result.gaps[0]) == ("unknown", True)


@pytest.mark.s390x
def test_verify_reads_it_as_serving_does_and_runs_its_requests(
    served, tmp_path, verify_of, repair_into
):
    before = verify_of(served)
    assert [t.where for t in before.tensors if not t.identical] == [FILE]
    repair_into(served / "2", tmp_path / "fixed")
    for result in (
        verify_of(tmp_path / "fixed"),
        verify_of(tmp_path / "fixed", inputs=served / "1" / FILE),
    ):
        assert (result.answer, [(o.inputs, o.rows) for o in result.outputs]) == (
            "yes",
            [("given", 1)],
        )

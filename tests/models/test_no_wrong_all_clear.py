"""Exit status 0 means that the model that TensorFlow would load was checked, and all of it."""

import json
import resource
import shutil
import subprocess
import sys

import pytest

from harness import Tensor
from harness.formats.const_graphs import const_graph
from tests.models import samples
from tests.models.samples import ONE_TWO, const, const_model, frozen, node, values

pytestmark = pytest.mark.s390x
OTHER = Tensor.of_words("int32", [3, 4, 5])


@pytest.fixture(scope="module")
def with_variables(pool, tmp_path_factory):
    code = """
        module = tf.Module()
        module.v = tf.Variable([1.0, 2.0])
        tf.saved_model.save(module, "model")
        module.f = tf.function(lambda x: x + module.v)
        module.f(1.0)
        tf.saved_model.save(module, "unsigned")
    """
    return samples.made_by_tensorflow(pool, tmp_path_factory.mktemp("variables"), code)


@pytest.mark.parametrize(
    "state",
    [
        'model_checkpoint_path: "best/checkpoint"',
        'model_checkpoint_path: "{folder}/best/checkpoint"',
        'last_preserved_timestamp: 1.5 model_checkpoint_path:\n "best/" "checkpoint"',
        'model_checkpoint_path: "/gone/run/best/checkpoint"',
        r'model_checkpoint_path: "C:\\run\\best\\checkpoint"',
        "# model_checkpoint_path: 'old'\nmodel_checkpoint_path: 'old'\n"
        "model_checkpoint_path : 'best/checkpoint'\nall_model_checkpoint_paths: 'old'",
    ],
)
def test_the_checkpoint_is_the_one_that_the_state_names(pool, tmp_path, audit_of, state):
    samples.checkpoint(pool, tmp_path, "v2", [ONE_TWO])
    samples.checkpoint(pool, tmp_path / "best", "v2", [OTHER])
    (tmp_path / "checkpoint").write_text(state.format(folder=tmp_path))
    result = audit_of(tmp_path)
    assert ([t.shape for t in result.tensors], result.answers) == ([(3,)], {True})


def test_a_namesake_does_not_stand_in_for_a_checkpoint_that_is_gone(pool, tmp_path, command):
    samples.checkpoint(pool, tmp_path, "v2", [ONE_TWO])
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "best/checkpoint"')
    status, _, err = command("audit", tmp_path)
    assert (status, "best/checkpoint" in err) == (2, True)


@pytest.mark.parametrize("damage", ["missing", "empty", "dangling", "another's"])
def test_a_model_without_its_variables(pool, with_variables, tmp_path, command, damage):
    model = shutil.copytree(with_variables / "model", tmp_path / "model")
    shutil.rmtree(model / "variables")
    if damage == "dangling":
        (model / "variables").symlink_to("nowhere")
    elif damage != "missing":
        (model / "variables").mkdir()
    if damage == "another's":
        for file in samples.checkpoint(pool, tmp_path / "other", "v2", [ONE_TWO]).iterdir():
            file.rename(model / "variables" / f"variables{file.suffix}")
    for arguments in ["audit"], ["verify", "--runner=qemu"], ["repair", "-o", tmp_path / "out"]:
        status, out, err = command(*arguments, model)
        assert (status in (2, 3), "variables" in out + err) == (True, True), arguments


def test_tensorflow_2_needs_its_checkpoint_even_with_no_variable(pool, tmp_path, command):
    model = samples.captured_by_tensorflow(pool, tmp_path, Tensor.telling("uint8"))
    assert command("audit", model)[0] == 0
    shutil.rmtree(model / "variables")
    assert command("audit", model)[0] == 3


def test_functions_that_no_signature_runs_are_not_all_well(with_variables, verify_of):
    assert verify_of(with_variables / "model").answers == {True}
    assert verify_of(with_variables / "unsigned").answers == {True, None}


def test_another_model_in_the_folder_is_named(pool, schema, tmp_path, command):
    samples.checkpoint(pool, tmp_path, "v2", [ONE_TWO])
    const_model(schema, tmp_path / "export/1")
    status, out, _ = command("audit", tmp_path)
    assert (status, "export/1: it is another model" in out) == (3, True)
    assert command("audit", tmp_path / "checkpoint")[0] == 0


def test_a_function_const_of_tensorflow_1_is_judged(schema, tmp_path, audit_of, repair_into):
    meta_graph = const_graph(schema, [ONE_TWO], "tensor_content", "function")
    meta_graph.ClearField("object_graph_def")
    model = samples.write(schema, tmp_path / "in", meta_graph)
    [risk] = values(audit_of(model))[0].risks
    assert (risk.loader, risk.finding) == ("tf.saved_model.load", "tf1-load")
    repair_into(model, tmp_path / "out")
    assert audit_of(tmp_path / "out").answers == {True}


@pytest.mark.parametrize("dtype", ["float8_e5m2", "int4"])
def test_all_moves_what_a_vendors_swap_would_refuse(schema, tmp_path, repair_into, dtype):
    model = const_model(schema, tmp_path / "in", [Tensor.telling(dtype)])
    assert [t.dtype for t in repair_into(model, tmp_path / "out", everything=True).repaired] == [
        dtype
    ]


def test_a_second_form_of_the_graph_is_not_dropped_in_silence(schema, tmp_path, command):
    const_model(schema, tmp_path / "in", as_text=True)
    status, out, _ = command("repair", const_model(schema, tmp_path / "in"), "-o", tmp_path / "out")
    assert (status, "the copy has no saved_model.pbtxt" in out) == (0, True)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([const("a", encoding="typed")] * 2, "two nodes in graph are named a"),
        ([node("a", "Identity", "gone")], "reads gone"),
    ],
)
def test_a_graph_that_tensorflow_refuses(schema, tmp_path, command, nodes, cause):
    status, out, _ = command("audit", frozen(schema, tmp_path, *nodes), "--json")
    assert (status, cause in json.loads(out)["gaps"][0]) == (3, True)


def test_huge_text_is_refused_by_its_size_with_little_memory(tmp_path):
    with (tmp_path / "m.pbtxt").open("wb") as file:
        file.write(b"node {")
        file.truncate(1_200_000_000)
    ended = subprocess.run(
        [sys.executable, "-m", "harness", "audit", tmp_path / "m.pbtxt"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1_024_000_000,) * 2),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (ended.returncode, "limit of 1 GiB" in ended.stderr) == (2, True), ended.stderr

"""One sentence, for the build and the way of loading that the owner has."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from harness import Tensor
from harness.models.auditing.audit import audit
from harness.models.auditing.builds import IBM_RECORD, build_named
from harness.models.reading.locating import locate
from harness.models.reading.model import open_model
from harness.models.verifying.graph_runs import GraphRun
from harness.models.verifying.model_runs import every_signature
from tests.end_to_end import commands
from tests.models import samples

ROOT = Path(__file__).parents[2]
VENDOR_PATCH = ROOT.parent / "shared/vendor/tf_v2.20.0.patch"
FLOAT8 = Tensor.telling("float8_e5m2")
LOOKUPS = """
    def table(keys):
        return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, [5, 6]), -1)

    open("words.txt", "w").write("red\\nblue\\n")
    lines = tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1)
    held = dict(a=table(["oslo", "rome"]), b=table(np.int64([258, 70000])))
    held["c"] = tf.lookup.StaticHashTable(lines, -1)

    def look_up(city, code, colour):
        return [held["a"].lookup(city), held["b"].lookup(code), held["c"].lookup(colour)]

    def parse(examples):
        kinds = dict(city=tf.string, code=tf.int64, colour=tf.string)
        features = {name: tf.io.FixedLenFeature([], kind) for name, kind in kinds.items()}
        return look_up(**tf.io.parse_example(examples, features))

    text = tf.TensorSpec([None], tf.string)
    save("columns", look_up, text, tf.TensorSpec([None], tf.int64), text, **held)
    save("examples", parse, text, **held)
"""


def audited(command, model, *options):
    status, out, _ = command("audit", model, "--json", *options)
    result = json.loads(out)
    assert status == {"yes": 0, "no": 1, "unknown": 3}[result["answer"]]
    assert command("audit", model, *options)[1].splitlines()[-1] == result["summary"]
    return result


@pytest.mark.wheel
def test_the_answer_says_when_ibms_build_differs(schema, tmp_path, command):
    captured = samples.const_model(schema, tmp_path / "captured")
    stock = audited(command, captured)
    assert stock["summary"].startswith(
        "No: with stock TensorFlow on s390x, loaded by TF Serving or"
    )
    assert (stock["answer_on_ibm"], "`tf-crossarch repair`" in stock["summary"]) == ("yes", True)
    ibm = audited(command, captured, "--build", "ibm")
    assert ibm["summary"].startswith("Yes: with IBM's build (its patch for 2.20.0) on s390x")
    plain = audited(command, samples.const_model(schema, tmp_path / "plain", placement="function"))
    assert (plain["answer"], plain["answer_on_ibm"], "IBM" in plain["summary"]) == (
        "yes",
        None,
        False,
    )


@pytest.mark.wheel
def test_what_only_ibms_build_refuses_is_repaired_for_it(schema, tmp_path, command):
    model = samples.const_model(schema, tmp_path / "model", [FLOAT8])
    assert audited(command, model)["answer_on_ibm"] == "no"
    risks = [r for t in audited(command, model, "--build", "ibm")["tensors"] for r in t["risks"]]
    assert {risk["effect"] for risk in risks} == {"refusal"}
    assert command("repair", model, "-o", tmp_path / "fixed", "--build", "ibm")[0] == 0
    assert audited(command, tmp_path / "fixed", "--build", "ibm")["answer"] == "yes"


@pytest.mark.wheel
def test_ibms_record_can_judge_whatever_the_ledger_can(census, audit_of, pool):
    for entry in census.values():
        stock = audit_of(entry["path"])
        ibm = audit(open_model(pool, locate(entry["path"]), build=build_named("ibm")))
        assert [t.at_risk is None for t in ibm.tensors] == [
            t.at_risk is None for t in stock.tensors
        ]


@pytest.mark.wheel
def test_like_risks_are_told_once(schema, tmp_path, command):
    tensors = [Tensor.of_words("int32", [n, n + 1]) for n in range(1, 41)]
    _, out, _ = command("audit", samples.const_model(schema, tmp_path, tensors))
    assert (out.count("top-level-const"), len(out.splitlines()) < 20) == (1, True)


@pytest.mark.s390x
def test_a_patch_is_run_by_verify_and_its_report_gives_the_rules(schema, tmp_path, command):
    model = samples.const_model(schema, tmp_path / "model")
    (patch := tmp_path / "fix.diff").write_text(command("patch", "top-level-const")[1])
    status, out, _ = command("verify", model, "--runner=qemu", "--patch", patch)
    assert status == 0
    assert out.splitlines()[-1].startswith("Yes: with TensorFlow patched by fix.diff on s390x")
    chosen = "const_saved_model and [int32- and full-amd64-to-cc"
    options = f"--xarch-patch={patch}", f"--xarch-report={tmp_path / 'run'}", "--xarch-runner=qemu"
    commands.command("run", "-k", chosen, *options)
    fixed = "--build", tmp_path / "run", "--loader", "TF Serving"
    tensors = audited(command, model, *fixed)["tensors"]
    assert {t["dtype"]: t["at_risk"] for t in tensors if t["name"] == "value_0000"} == {
        "int32": False
    }
    for placement, answer in ("top_level", "no"), ("function", "unknown"):
        untried = [Tensor.telling("int64")]
        model = samples.const_model(schema, tmp_path / placement, untried, placement)
        assert audited(command, model, *fixed)["answer"] == answer


@pytest.mark.wheel
def test_generated_inputs_are_in_the_models_own_vocabularies(pool, tmp_path):
    samples.made_by_tensorflow(pool, tmp_path, LOOKUPS)
    for name in "columns", "examples":
        model = open_model(pool, locate(tmp_path / name))
        model.reference.add_files(model.assets)
        known, other = GraphRun(model, every_signature(model)[0], (), 0).samples()
        found = [
            [t.words.view(f"<i{t.dtype.width}") >= 0 for t in s.on_amd64.values()]
            for s in (known, other)
        ]
        assert (np.all(found[0]), np.any(found[1])) == (True, False)


@pytest.mark.slow
@pytest.mark.s390x
def test_ibms_record_is_what_a_run_of_its_patch_gives():
    if not VENDOR_PATCH.exists():
        pytest.skip("the vendor's patch is not beside this checkout")
    before = IBM_RECORD.read_text()
    try:
        subprocess.run(
            [sys.executable, ROOT / "scripts/record_ibm_build.py", VENDOR_PATCH, "2.20.0"],
            check=True,
        )
        assert IBM_RECORD.read_text() == before
    finally:
        IBM_RECORD.write_text(before)

"""A model that is run changes no file, reads none but its own, and reaches no network."""

import json
import os
import shutil
import socket
import stat
from dataclasses import replace

import pytest

from harness import Client, OpGraph, TensorFlowError, graphs, text
from harness.engine.pool import WorkerPool
from harness.models.verifying.hazards import stays_in_memory
from harness.protocol import messages
from harness.wheels.wheel import python_with
from harness.workers.python import confinement
from tests.models import samples
from tests.models.samples import ONE_TWO

pytestmark = pytest.mark.s390x
INT32 = ONE_TWO.dtype
SECRET = "271828"
MODELS = """
    import os
    word, number = tf.TensorSpec([], tf.string), tf.TensorSpec([2])
    vocabulary, secret, log, kept = map(os.path.abspath, ["vocab.txt", "secret", "log", "kept"])

    def after(effect, x):
        with tf.control_dependencies([effect]):
            return tf.identity(x)

    def table_of(file):
        lines = tf.lookup.TextFileInitializer(file, tf.string, -2, tf.int64, -1)
        return tf.lookup.StaticHashTable(lines, -1)

    def declared(name, make):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            x = tf.compat.v1.placeholder(tf.string, [])
            y, set_up = make(x)
            builder = tf.compat.v1.saved_model.Builder(name)
            builder.add_meta_graph_and_variables(
                session,
                ["serve"],
                {"f": tf.compat.v1.saved_model.predict_signature_def({"x": x}, {"y": y})},
                tf.compat.v1.get_collection("asset_filepaths"),
                main_op=set_up,
            )
            builder.save()

    asset, table = tf.saved_model.Asset(vocabulary), table_of(vocabulary)
    save("looks_up", lambda x: table.lookup(x), word, table=table)
    set_up = tf.compat.v1.tables_initializer
    declared("looks_up_tf1", lambda x: (table_of(vocabulary).lookup(x), set_up()))
    save("reads_asset", lambda: tf.io.read_file(asset), asset=asset)

    save("writes_asset", lambda x: after(tf.io.write_file(asset, x), x), word, asset=asset)
    in_kept = {"prefix": kept, "tensor_names": ["x"], "shape_and_slices": [""]}
    saves = lambda x: tf.raw_ops.SaveV2(**in_kept, tensors=[x])
    save("saves", lambda x: after(saves(x), x), number)
    branches = lambda x: tf.cond(x[0] > 0, lambda: after(saves(x), x), lambda: x)
    save("saves_in_a_branch", branches, number)
    logs = lambda: tf.raw_ops.PrintV2(input="line", output_stream=f"file://{log}")
    save("leaks", lambda: after(logs(), tf.strings.to_number(tf.io.read_file(secret))))
    save("reads_its_input", lambda x: tf.io.read_file(x), word)
    save("reads_beside_asset", lambda: tf.io.read_file(asset.asset_path + "/../.."), asset=asset)
    save("lists", lambda: tf.io.matching_files(secret))
    debugs = lambda x: tf.raw_ops.DebugIdentity(input=x, debug_urls=[f"file://{log}s"])
    save("debugs", debugs, number)
    save("restores", lambda: tf.raw_ops.RestoreV2(**in_kept, dtypes=[tf.float32])[0])
    fixed = table_of(tf.constant(secret))
    fixed._initializer._filename = tf.constant(secret)
    save("sets_up_from_elsewhere", lambda x: fixed.lookup(x), word, table=fixed)
    declared("writes_as_it_loads", lambda x: (tf.identity(x), tf.io.write_file(log, "line")))
"""
OUTSIDE = {"vocab.txt": "".join(f"{n}\n" for n in range(10)), "secret": SECRET, "log": ""}


@pytest.fixture(scope="module")
def home(pool, tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    for name, content in {**OUTSIDE, "kept.index": "my checkpoint"}.items():
        (folder / name).write_text(content)
    return samples.made_by_tensorflow(pool, folder, MODELS)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("name", "ops"),
    [
        ("writes_asset", "WriteFile"),
        ("saves", "SaveV2"),
        ("saves_in_a_branch", "SaveV2"),
        ("leaks", "PrintV2 ReadFile"),
        ("reads_its_input", "ReadFile"),
        ("reads_beside_asset", "ReadFile"),
        ("lists", "MatchingFiles"),
        ("debugs", "DebugIdentity"),
        ("restores", "RestoreV2"),
        ("sets_up_from_elsewhere", "InitializeTableFromTextFileV2"),
        ("writes_as_it_loads", "WriteFile"),
    ],
)
def test_what_could_reach_out_is_named_and_not_run(home, verify_of, name, ops):
    before = contents(home)
    result = verify_of(home / name)
    assert sorted(result.ops_not_checked) == ops.split()
    assert ({output.matches for output in result.outputs}, result.answers) == ({None}, {True, None})
    assert contents(home) == before and SECRET not in str(result)


@pytest.mark.parametrize("name", ["looks_up", "looks_up_tf1", "reads_asset"])
def test_a_models_own_assets_are_read(home, tmp_path, verify_of, name):
    result = verify_of(shutil.copytree(home / name, tmp_path / "moved"))
    assert ([output.matches for output in result.outputs], result.answers) == ([True], {True})


@pytest.mark.parametrize("by", ["a link", "its name"])
def test_an_asset_that_lies_outside_the_model_is_not_its_own(home, schema, tmp_path, verify_of, by):
    model = shutil.copytree(home / "reads_asset", tmp_path / "model")
    (model / "assets/vocab.txt").unlink()
    if by == "a link":
        (model / "assets/vocab.txt").symlink_to(home / "secret")
    else:
        saved = schema.parse("SavedModel", (model / "saved_model.pb").read_bytes())
        saved.meta_graphs[0].asset_file_def[0].filename = str(home / "secret")
        (model / "saved_model.pb").write_bytes(saved.SerializeToString())
    assert [*verify_of(model).ops_not_checked] == ["ReadFile"]


def test_the_same_holds_on_the_users_own_build(pool, home, command, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(pool.subjects.wheel.site()))
    subject = f"--subject=exec:{python_with(pool.subjects.wheel.site())[0]} -S"
    before = contents(home)
    status, out, err = command("verify", home / "leaks", "--json", subject)
    assert (status, SECRET in out + err, contents(home)) == (3, False, before)
    status, out, _ = command("verify", home / "looks_up", "--json", subject)
    facts = json.loads(out)["endpoints"]["full-amd64"]
    assert (status, facts["build"]["confinement"]) == (0, confinement.means())


def test_no_op_that_is_told_of_a_file_or_a_host_passes(pool):
    telling = (
        "file",
        "path",
        "prefix",
        "address",
        "url",
        "logdir",
        "directory",
        "token",
    )
    passing = [
        op
        for op, definition in pool.subjects.wheel.op_definitions.items()
        for each in (*definition.input_arg, *definition.attr)
        if each.type in (7, "string", "list(string)") and any(word in each.name for word in telling)
        if stays_in_memory(definition, {})
    ]
    assert passing == ["FixedUnigramCandidateSampler"]  # With no file, which is its default.


@pytest.fixture
def confined(pool):
    if confinement.means().startswith("none"):
        pytest.skip("this kernel has no Landlock")
    with WorkerPool(replace(pool.settings, is_confined=True)) as confined:
        yield confined


@pytest.mark.parametrize("endpoint", ["full-amd64", "cc-s390x", "cc-amd64"])
def test_a_worker_is_confined_even_if_an_op_were_let_through(pool, confined, tmp_path, endpoint):
    where = text(str(tmp_path / "written")), text("x").resized([1]), text("").resized([1])

    def save(client):
        graph = OpGraph()
        graphs.files_written(client, graph, [graph.op("SaveV2", *where, ONE_TWO, dtypes=[INT32])])

    def restore(client):
        graph = OpGraph()
        return graphs.fetch(client, graph, [graph.op("RestoreV2", *where, dtypes=[INT32]) + ":0"])

    with pytest.raises(TensorFlowError, match="Permission denied"):
        save(Client(confined, endpoint))
    assert list(tmp_path.iterdir()) == []
    save(Client(pool, endpoint))
    assert restore(Client(pool, endpoint)) == [ONE_TWO]
    with pytest.raises(TensorFlowError):
        restore(Client(confined, endpoint))


def test_a_confined_worker_reaches_no_server(pool, confined):
    if int(confinement.means().split()[1]) < 4:
        pytest.skip("this kernel's Landlock does not cover the network")
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"import socket\nprint(socket.socket().connect_ex({server.getsockname()}))"
        request = messages.RunReproducer({"r.py": script.encode()}, "r.py")
        said = [Client(each, "full-amd64").ask(request).output for each in (pool, confined)]
    assert said == ["0\n", "13\n"]


def modes(top):
    return {str(p.relative_to(top)): stat.S_IMODE(p.stat().st_mode) for p in [top, *top.rglob("*")]}


@pytest.mark.parametrize(("folders", "files"), [(0o700, 0o600), (0o750, 0o640), (0o700, 0o644)])
def test_a_copy_is_as_private_as_its_original(home, tmp_path, repair_into, folders, files):
    model = shutil.copytree(home / "looks_up", tmp_path / "model")
    (model / "fingerprint.pb").unlink()
    for path in model, *model.rglob("*"):
        path.chmod(folders if path.is_dir() else files)
    repair_into(model, tmp_path / "out")
    assert modes(tmp_path / "out") == modes(model)


def test_a_copy_that_leaves_a_private_folder_stays_private(schema, tmp_path, repair_into):
    graph = samples.const_model(schema, tmp_path / "private", kind="GraphDef")
    graph.chmod(0o644)
    graph.parent.chmod(0o700)
    for out, mode in (tmp_path / "out.pb", 0o600), (graph.with_name("beside.pb"), 0o644):
        usual = os.umask(0o022)
        repair_into(graph, out)
        os.umask(usual)
        assert stat.S_IMODE(out.stat().st_mode) == mode

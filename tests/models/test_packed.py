"""Archives and Keras files are read, and can write nothing outside our own folder."""

import io
import json
import shutil
import tarfile
import zipfile

import pytest

from harness.errors import BadInputError
from harness.models.reading import archives
from tests.models import samples

KERAS = """
    import keras
    inputs = keras.Input((2,), name="x")
    scaled = keras.layers.Normalization(mean=[0.4, 0.5], variance=[0.1, 0.2])(inputs)
    model = keras.Model(inputs, keras.layers.Dense(1)(scaled))
    harmful = keras.Model(inputs, keras.layers.Lambda(lambda x: x + 1, output_shape=(2,))(inputs))
    for suffix in ".keras", ".h5":
        model.save(f"model{suffix}")
        harmful.save(f"lambda{suffix}")
"""


def tar_with(path, **fields):
    member = tarfile.TarInfo("saved_model.pb")
    for name, value in fields.items():
        setattr(member, name, value)
    with tarfile.open(path, "w:gz") as archive:
        archive.addfile(member, io.BytesIO(b""))
    return path


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "../escaped"}, "leads outside"),
        ({"name": "/escaped"}, "leads outside"),
        ({"type": tarfile.SYMTYPE, "linkname": ".."}, "a link or a special file"),
        ({"type": tarfile.LNKTYPE, "linkname": "../escaped"}, "a link or a special file"),
        ({"type": tarfile.FIFOTYPE}, "a link or a special file"),
    ],
)
def test_an_entry_that_is_no_plain_file_inside(tmp_path, fields, cause):
    (tmp_path / "ours").mkdir()
    with pytest.raises(BadInputError, match=cause):
        archives.unpack(tar_with(tmp_path / "a.tar.gz", **fields), tmp_path / "ours")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar.gz", "ours"]


@pytest.mark.parametrize(
    ("limit", "cause"), [("MOST_ENTRIES", "2 entries"), ("MOST_BYTES", "when unpacked")]
)
def test_a_zip_past_a_limit_is_refused_before_anything_is_written(
    tmp_path, monkeypatch, limit, cause
):
    monkeypatch.setattr(archives, limit, 2)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in "abc":
            archive.writestr(name, "x")
    with pytest.raises(BadInputError, match=cause):
        archives.unpack(tmp_path / "a.zip", tmp_path / "ours")
    assert not (tmp_path / "ours").exists()


@pytest.mark.wheel
@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_reads_like_its_folder(schema, tmp_path, command, kind):
    samples.const_model(schema, tmp_path / "packed/export/fraud/3")
    samples.unpack({"__MACOSX/export/._saved_model.pb": b"x"}, tmp_path / "packed")
    archive = shutil.make_archive(tmp_path / "model", kind, tmp_path / "packed")
    clean, packed = (
        json.loads(command("audit", each, "--json")[1])
        for each in (tmp_path / "packed/export/fraud", archive)
    )
    assert (packed["model"], packed["answer"], packed["tensors"]) == (
        archive,
        "no",
        clean["tensors"],
    )
    assert command("repair", archive, "-o", tmp_path / "fixed")[0] == 0
    assert command("audit", tmp_path / "fixed/3")[0] == 0
    with open(archive, "r+b") as file:
        file.truncate(100)
    status, _, error = command("audit", archive)
    assert (status, archive in error) == (2, True)


@pytest.fixture(scope="module")
def keras_files(pool, tmp_path_factory):
    return samples.made_by_tensorflow(pool, tmp_path_factory.mktemp("keras"), KERAS)


@pytest.mark.wheel
@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_a_keras_file_is_exported_in_safe_mode(keras_files, command, suffix):
    status, out, _ = command("audit", keras_files / f"model{suffix}", "--json")
    at_risk = [t["risks"][0]["stored"] for t in json.loads(out)["tensors"] if t["at_risk"]]
    assert (status, ["0.400000006", "0.5"] in at_risk) == (1, True)
    status, _, error = command("audit", keras_files / f"lambda{suffix}")
    assert (status, "in safe mode" in error, "Lambda" in error) == (2, True, True)

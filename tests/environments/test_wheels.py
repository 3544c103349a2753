"""Real pip, against a folder that holds one damaged wheel."""

import zipfile

import pytest

from harness.environments import wheels
from harness.environments.cache import Cache
from harness.errors import SetupError

INFO = "tensorflow_cpu-2.99.0.dist-info"


@pytest.mark.parametrize("setting", ["PIP_QUIET", "PIP_VERBOSE"])
def test_releases_are_listed_however_much_pip_is_set_to_say(tmp_path, monkeypatch, setting):
    (tmp_path / "tensorflow_cpu-2.99.0-py3-none-any.whl").touch()
    for name, value in {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tmp_path, setting: "1"}.items():
        monkeypatch.setenv(name, str(value))
    assert wheels.Wheel(Cache(tmp_path / "cache"), "newest").version() == "2.99.0"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-40], "could not fetch tensorflow-cpu==2.99.0"),
        (lambda data: data.replace(b"good", b"evil"), "is damaged .Bad CRC-32"),
    ],
    ids=["cut", "corrupt"],
)
def test_a_bad_download_is_refused_and_leaves_nothing(tmp_path, monkeypatch, damage, message):
    file = tmp_path / "tensorflow_cpu-2.99.0-py3-none-any.whl"
    with zipfile.ZipFile(file, "w") as wheel:
        wheel.writestr("tensorflow/__init__.py", "# good")
        wheel.writestr(f"{INFO}/WHEEL", "Wheel-Version: 1.0\n")
        about = "Metadata-Version: 2.1\nName: tensorflow-cpu\nVersion: 2.99.0\n"
        wheel.writestr(f"{INFO}/METADATA", about)
    file.write_bytes(damage(file.read_bytes()))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(SetupError, match=message):
        Cache(tmp_path / "cache").get(wheels.wheel("2.99.0"))
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["locks"]

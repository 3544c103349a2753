"""Real pip, against a folder that holds one damaged wheel."""

import zipfile

import pytest

from harness.cache.store import Cache
from harness.errors import BadInputError, SetupError
from harness.host import run
from harness.wheels import pythons
from harness.wheels.pip import pip
from harness.wheels.releases import package_of, why_outdated
from harness.wheels.wheel import Wheel, needs_of, python_with, wheel

INFO = "tensorflow_cpu-2.99.0.dist-info"


@pytest.mark.parametrize("setting", ["PIP_QUIET", "PIP_VERBOSE"])
def test_releases_are_listed_however_much_pip_is_set_to_say(tmp_path, monkeypatch, setting):
    (tmp_path / "tensorflow_cpu-2.99.0-py3-none-any.whl").touch()
    for name, value in {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tmp_path, setting: "1"}.items():
        monkeypatch.setenv(name, str(value))
    assert Wheel(Cache(tmp_path / "cache"), "newest").version() == "2.99.0"


@pytest.fixture
def index(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    names = "tensorflow_cpu-2.19.0 tensorflow_cpu-2.19.1 tensorflow_cpu-2.20.0rc0 six-1.16.0"
    for name in f"{names} tf_nightly-2.20.0.dev9 tf_nightly-2.20.0.dev10".split():
        (tmp_path / f"{name}-py3-none-any.whl").touch()
    for name in "tensorflow-2.19.0-cp311-cp311-linux_s390x", "mine":
        (tmp_path / f"{name}.whl").touch()
    return lambda wanted: Wheel(Cache(tmp_path / "cache"), wanted)


@pytest.mark.parametrize(
    ("wanted", "package", "version"),
    [
        ("newest", "tensorflow-cpu", "2.19.1"),
        ("2.19", "tensorflow-cpu", "2.19.1"),
        ("2.20.0rc0", "tensorflow-cpu", "2.20.0rc0"),
        ("nightly", "tf-nightly", "2.20.0.dev10"),
        ("2.20.0-dev9", "tf-nightly", "2.20.0.dev9"),
        ("./tf_nightly-2.20.0.dev9-py3-none-any.whl", "tf-nightly", "2.20.0.dev9"),
    ],
)
def test_each_way_to_name_a_wheel(index, wanted, package, version):
    assert (package_of(index(wanted).pin()), index(wanted).version()) == (package, version)


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("2.20", "there is no tensorflow-cpu 2.20; there are: 2.19.1, 2.19.0"),
        ("2", "no TensorFlow version"),
        ("absent.whl", "there is no wheel at"),
        ("mine.whl", "the name that it was built with"),
        ("six-1.16.0-py3-none-any.whl", "a wheel of six"),
        ("tensorflow-2.19.0-cp311-cp311-linux_s390x.whl", "use --xarch-subject"),
    ],
)
def test_a_wheel_that_cannot_be_used_is_refused_with_the_reason(index, wanted, message):
    with pytest.raises(BadInputError, match=message):
        index(wanted).pin()


@pytest.mark.parametrize(
    ("version", "generated_by", "too_new", "fitting"),
    [
        ("2.20.0", "# Protobuf Python Version: 5.28.3", {"protobuf": "7.0"}, "6.33"),
        ("2.14.0", "", {"numpy": "2.0"}, "1.26"),
    ],
)
def test_what_a_wheel_leaves_uncapped_is_held_to_what_fits(
    tmp_path, version, generated_by, too_new, fitting
):
    files = {
        f"{INFO}/METADATA": f"Version: {version}\nRequires-Dist: protobuf\nRequires-Dist: numpy\n",
        f"{INFO}/RECORD": "tensorflow/__init__.py,,\n",
        "tensorflow/core/framework/tensor_pb2.py": generated_by,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    ((package, unfit),) = too_new.items()
    assert list(needs_of(tmp_path)[package].specifier.filter([unfit, fitting])) == [fitting]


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
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("tensorflow/__init__.py", "# good")
        archive.writestr(f"{INFO}/WHEEL", "Wheel-Version: 1.0\n")
        about = "Metadata-Version: 2.1\nName: tensorflow-cpu\nVersion: 2.99.0\n"
        archive.writestr(f"{INFO}/METADATA", about)
    file.write_bytes(damage(file.read_bytes()))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(SetupError, match=message):
        Cache(tmp_path / "cache").get(wheel("2.99.0"))
    assert not list((tmp_path / "cache").glob("wheel-*"))


@pytest.mark.wheel
def test_debians_python_runs_a_site_and_pip_from_its_own_files(tmp_path):
    site = tmp_path / "a wheel/site"
    site.mkdir(parents=True)
    (site / "mine.py").write_text("import bz2, ctypes, lzma, sqlite3, ssl, uuid, zlib")
    pythons.add_debians_python(Cache(), site)
    python = pythons.python_for(site)
    says = "import mine, os; print(os.path.realpath(mine.ssl.__file__))"
    assert run([*python_with(site), says], doing="import").startswith(str(site.parent))
    assert "(python 3.11)" in pip("--version", doing="ask", python=python)
    assert python in pip("debug", doing="ask", python=python)


@pytest.mark.parametrize(
    ("wanted", "for_the_next", "is_said"),
    [("newest", "2.23.0", True), ("newest", "2.23.0rc1", False), ("2.22.1", "2.23.0", False)],
)
def test_a_newest_wheel_that_has_stopped_moving_says_so(monkeypatch, wanted, for_the_next, is_said):
    def versions_of(_cache, _package, for_pythons=()):
        return ["2.22.1", *[for_the_next] * bool(for_pythons)]

    monkeypatch.setattr("harness.wheels.releases.versions_of", versions_of)
    said = why_outdated(Cache(), wanted, "2.22.1")
    assert ("2.23.0, which has no wheel for Python" in (said or "")) == is_said

"""Real apt, against a small signed mirror in a temporary folder."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.environments import debian
from harness.environments.cache import Cache
from harness.errors import SetupError
from harness.values.architectures import S390X

CONTROL = "Package: tiny\nVersion: 1\nArchitecture: s390x\nMaintainer: none\nDescription: tiny\n"


def shell(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def sized(path):
    return hashlib.sha256(path.read_bytes()).hexdigest(), path.stat().st_size


@pytest.fixture(scope="module")
def signed_mirror(tmp_path_factory, lacking):
    if not shutil.which("gpg"):
        lacking("gpg")
    root, package = tmp_path_factory.mktemp("mirror"), tmp_path_factory.mktemp("package")
    package.chmod(0o755)
    (package / "DEBIAN").mkdir(0o755)
    (package / "DEBIAN/control").write_text(CONTROL)
    (package / "real").write_text("from the package")
    (package / "link").symlink_to("/real")
    shell("dpkg-deb", "--build", package, root / "tiny_1_s390x.deb")
    index = root / "dists/bookworm/main/binary-s390x/Packages"
    index.parent.mkdir(parents=True)
    fields = "Filename: tiny_1_s390x.deb\nSHA256: {}\nSize: {}\n"
    index.write_text(CONTROL + fields.format(*sized(root / "tiny_1_s390x.deb")))
    release = (
        "Codename: bookworm\nDate: Sat, 01 Jan 2000 00:00:00 UTC\nArchitectures: s390x\n"
        "Components: main\nSHA256:\n {} {} main/binary-s390x/Packages\n".format(*sized(index))
    )
    with tempfile.TemporaryDirectory() as home:  # Short, for the agent's socket.
        gpg = ("gpg", "--homedir", home, "--batch", "--passphrase", "")
        shell(*gpg, "--quick-generate-key", "test mirror", "ed25519", "sign", "never")
        (root / "dists/bookworm/InRelease").write_bytes(
            shell(*gpg, "--clearsign", input=release.encode())
        )
        (root / "keys.gpg").write_bytes(shell(*gpg, "--export"))
        shell("gpgconf", "--homedir", home, "--kill", "all")
    return root


@pytest.fixture
def mirror(signed_mirror, tmp_path, monkeypatch):
    copy = Path(shutil.copytree(signed_mirror, tmp_path / "mirror"))
    monkeypatch.setenv(debian.MIRROR_SETTING, f"copy:{copy}")
    monkeypatch.setenv(debian.KEYRING_SETTING, str(copy / "keys.gpg"))
    return copy


def unpacked(tmp_path, package="tiny"):
    return Cache(tmp_path / "a cache é").get(debian.debian_root("root", S390X, package))


def test_links_stay_inside_the_root(mirror, tmp_path):
    assert (unpacked(tmp_path) / "link").read_text() == "from the package"


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-40], lambda data: data[:-1] + b"!"], ids=["cut", "corrupt"]
)
def test_a_bad_download_is_refused_and_the_next_try_works(mirror, tmp_path, damage):
    archive = mirror / "tiny_1_s390x.deb"
    whole = archive.read_bytes()
    archive.write_bytes(damage(whole))
    with pytest.raises(SetupError, match=r"(?s)could not download.*try again"):
        unpacked(tmp_path)
    archive.write_bytes(whole)
    assert (unpacked(tmp_path) / "real").exists()


def test_a_mirror_that_debian_did_not_sign_is_refused(mirror, tmp_path, monkeypatch):
    monkeypatch.delenv(debian.KEYRING_SETTING)
    with pytest.raises(SetupError, match="not signed"):
        unpacked(tmp_path)


def test_a_missing_package_is_named(mirror, tmp_path):
    with pytest.raises(SetupError, match="libabsent"):
        unpacked(tmp_path, "libabsent")


def test_one_suite_can_come_from_another_mirror(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv(debian.MIRROR_SETTING, "copy:/absent")
    with pytest.raises(SetupError, match="TF_CROSSARCH_DEBIAN_MIRROR_BOOKWORM"):
        unpacked(tmp_path)
    monkeypatch.setenv("TF_CROSSARCH_DEBIAN_MIRROR_BOOKWORM", f"copy:{mirror}")
    assert (unpacked(tmp_path) / "real").exists()


def test_the_keyring_may_be_relative_but_apt_takes_no_space(mirror, tmp_path, monkeypatch):
    shutil.copy(mirror / "keys.gpg", mirror / "my keys.gpg")
    monkeypatch.chdir(mirror)
    monkeypatch.setenv(debian.KEYRING_SETTING, "my keys.gpg")
    with pytest.raises(SetupError, match="apt takes no space"):
        unpacked(tmp_path)
    monkeypatch.setenv(debian.KEYRING_SETTING, "keys.gpg")
    assert (unpacked(tmp_path) / "real").exists()

"""Real apt, against small signed archives that a local server lays out as Debian does."""

import contextlib
import email.utils
import functools
import hashlib
import http.server
import os
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

from harness.cache.store import Cache
from harness.debian import addresses, fetching, keys
from harness.debian.archives import LATER_APT, first_archive
from harness.debian.packages import debian_root
from harness.debian.tarballs import Tarball, current_tarball, downloaded
from harness.errors import SetupError
from harness.values.architectures import S390X

CONTROL = "Package: tiny\nVersion: 1\nArchitecture: s390x\nMaintainer: none\nDescription: tiny\n"
SNAPSHOT = f"archive/debian/{addresses.SNAPSHOT_TIME}"


def shell(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def sized(path):
    return hashlib.sha256(path.read_bytes()).hexdigest(), path.stat().st_size


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def package(file, contents):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {**contents, "DEBIAN/control": CONTROL}.items():
            write(Path(folder, name), content)
        Path(folder, "DEBIAN").chmod(0o755)
        Path(folder, "link").symlink_to("/real")
        shell("dpkg-deb", "--build", folder, write(file, ""))
    return file


@pytest.fixture(scope="module")
def gpg(lacking):
    """With a key for `debian` and one for a `vendor`."""
    if not shutil.which("gpg"):
        lacking("gpg")
    with tempfile.TemporaryDirectory() as home:  # Short, for the agent's socket.
        gpg = functools.partial(shell, "gpg", "--homedir", home, "--batch", "--passphrase", "")
        for name in "debian", "vendor":
            gpg("--quick-generate-key", name, "ed25519", "sign", "never")
        yield gpg
        shell("gpgconf", "--homedir", home, "--kill", "all")


class Site:
    """A web server, and a host that has no Debian keys and whose apt knows nothing of it yet."""

    def __init__(self, folder, url, gpg, monkeypatch):
        self.folder, self.url, self.gpg, self.monkeypatch = folder, url, gpg, monkeypatch
        self.keys = package(folder / "keys.deb", {keys.KEYRING: self.key("debian")})
        monkeypatch.setattr(keys, "SHA256", sized(self.keys)[0])
        monkeypatch.setattr(keys, "HOSTS_KEYRING", folder / "host.gpg")
        for name in [name for name in os.environ if name.startswith("TF_CROSSARCH_DEBIAN")]:
            monkeypatch.delenv(name)
        self.host_has("")

    def key(self, name):
        return self.gpg("--export", name)

    def host_has(self, sources, snapshots=False):
        write(self.folder / "etc/sources.list", sources.replace("@", self.url))
        address = f"{self.url}/archive/debian/@SNAPSHOTID@/" * snapshots
        settings = (
            f'Dir::Etc "{self.folder}/etc"; Acquire::http::Proxy "DIRECT";\n'
            f'Acquire::Snapshots::URI::Origin::Debian "{address}";\n'
        )
        self.monkeypatch.setenv("APT_CONFIG", str(write(self.folder / "apt.conf", settings)))

    def serve(self, path, suite="bookworm", signer="debian", version=1, expired=False):
        root = self.folder / path
        write(root / keys.PACKAGE, self.keys.read_bytes())
        binary = package(root / "tiny_1_s390x.deb", {"real": f"from {path}"})
        source = write(root / f"tiny_{version}.orig.tar.xz", f"version {version}")
        indexes = {
            "main/binary-s390x/Packages": CONTROL
            + "Filename: tiny_1_s390x.deb\nSHA256: {}\nSize: {}\n".format(*sized(binary)),
            "main/source/Sources": f"Package: tiny\nVersion: {version}\nDirectory: .\n"
            + "Checksums-Sha256:\n {} {} {}\n".format(*sized(source), source.name),
        }
        if suite == "trixie":
            address = f"\0{self.url}/archive/debian/@SNAPSHOTID@/\0"
            apt = package(root / "apt.deb", {"usr/lib/libapt-pkg.so.7.0.0": address})
            control = CONTROL.replace("tiny", LATER_APT).replace("s390x", "amd64")
            indexes["main/binary-amd64/Packages"] = (
                control + "Filename: apt.deb\nSHA256: {}\nSize: {}\n".format(*sized(apt))
            )
        other = package(root / "other_1_s390x.deb", {"other": "more"})
        indexes["main/binary-s390x/Packages"] += (
            f"\n{CONTROL.replace('tiny', 'other')}Filename: {other.name}\n"
            + "SHA256: {}\nSize: {}\n".format(*sized(other))
        )
        release = f"Codename: {suite}\nDate: Sat, 01 Jan 2000 00:00:00 UTC\n"
        release += "Valid-Until: Sat, 08 Jan 2000 00:00:00 UTC\n" * expired
        release += "Architectures: amd64 s390x\nComponents: main\nSHA256:\n"
        for name, text in indexes.items():
            release += " {} {} {}\n".format(
                *sized(write(root / "dists" / suite / name, text)), name
            )
        signed = self.gpg("-u", signer, "--clearsign", input=release.encode())
        write(root / "dists" / suite / "InRelease", signed)
        return Tarball(suite, source.name, *sized(source)[::-1])

    @property
    def cache(self):
        return Cache(self.folder / "a cache, é")

    def fetched(self, name="tiny"):
        return (self.cache.get(debian_root("root", S390X, name)) / "link").read_text()


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path.rpartition("/")[2])
        if answer := self.server.refuse(self.server.requests):
            status, headers = answer
            self.send_response(status)
            for header in {**headers, "Content-Length": "0"}.items():
                self.send_header(*header)
            self.end_headers()
        else:
            super().do_GET()


@pytest.fixture
def site(tmp_path, gpg, monkeypatch):
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.requests, server.refuse = [], lambda _requests: None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        with contextlib.ExitStack() as afterwards:
            afterwards.callback(server.shutdown)
            site = Site(tmp_path, f"http://127.0.0.1:{server.server_port}", gpg, monkeypatch)
            site.server = server
            yield site


@pytest.fixture
def pauses(site, monkeypatch):
    """Each takes no time, and shows among the server's requests."""
    clock = type("Clock", (), {"sleep": site.server.requests.append, "time": time.time})
    monkeypatch.setattr(fetching, "time", clock)
    return lambda: [each for each in site.server.requests if not isinstance(each, str)]


@pytest.fixture
def mirrored(site):
    site.serve("debian")
    site.host_has("deb @/debian bookworm main")
    return site


@pytest.mark.parametrize("old_keys", [False, True])
def test_a_host_with_no_mirror_and_no_good_keys_uses_the_snapshot(site, old_keys):
    if old_keys:
        write(keys.HOSTS_KEYRING, site.key("vendor"))
    site.serve(SNAPSHOT, expired=True)
    site.host_has("deb @/ubuntu noble main", snapshots=True)
    assert site.fetched() == f"from {SNAPSHOT}"


@pytest.mark.parametrize("ending", ["", "/", "/@SNAPSHOTID@/"])
def test_the_snapshot_service_can_be_named(site, monkeypatch, ending):
    site.serve(SNAPSHOT, expired=True)
    with pytest.raises(SetupError, match=addresses.SNAPSHOT_SETTING):
        site.fetched()
    monkeypatch.setenv(addresses.SNAPSHOT_SETTING, f"{site.url}/archive/debian{ending}")
    assert site.fetched() == f"from {SNAPSHOT}"


def test_security_updates_come_from_todays_snapshot(site):
    site.host_has("", snapshots=True)
    site.serve(SNAPSHOT)
    path = addresses.snapshot("bookworm-security").url.removeprefix(f"{site.url}/")
    assert path.startswith("archive/debian-security/") and path[-16:] > addresses.SNAPSHOT_TIME
    tarball = site.serve(path, "bookworm-security")
    assert current_tarball(site.cache, "bookworm-security", "tiny") == tarball


def test_another_vendors_repository_is_never_taken_for_debians(site):
    site.serve("code", "stable", "vendor")
    site.serve("linux/debian", "bookworm", "vendor")
    vendors = "deb @/code stable main\ndeb @/linux/debian bookworm stable main\n"
    site.host_has(vendors)
    with pytest.raises(SetupError, match="code is no Debian mirror"):
        first_archive(site.cache, "bookworm")

    site.serve("main")
    updates = site.serve("updates", "bookworm-security")
    lists = [write(site.folder / f"{n}.list", f"{site.url}/{n}\n") for n in ("main", "updates")]
    cloud = "deb mirror+file:{} bookworm main\ndeb mirror+file:{} bookworm-security main"
    site.host_has(vendors + cloud.format(*lists))
    assert site.fetched() == "from main"
    assert current_tarball(site.cache, "bookworm-security", "tiny") == updates


@pytest.mark.parametrize("gone", ["dists/bookworm/InRelease", "tiny_1_s390x.deb", keys.PACKAGE])
def test_what_has_left_the_mirror_comes_from_the_snapshot(mirrored, gone):
    mirrored.serve(SNAPSHOT, expired=True)
    mirrored.host_has("deb @/debian bookworm main", snapshots=True)
    (mirrored.folder / "debian" / gone).unlink()
    assert mirrored.fetched() == f"from {'debian' if gone == keys.PACKAGE else SNAPSHOT}"


def test_a_pinned_tarball_that_the_mirror_has_replaced(mirrored):
    pinned = mirrored.serve(SNAPSHOT, version=0, expired=True)
    with pytest.raises(SetupError, match="now has tiny_1"), downloaded(mirrored.cache, pinned, ""):
        pass
    mirrored.host_has("deb @/debian bookworm main", snapshots=True)
    with downloaded(mirrored.cache, pinned, "") as file:
        assert file.read_text() == "version 0"


def test_keys_with_another_hash_are_refused_and_the_hosts_serve(mirrored):
    package(mirrored.folder / "debian" / keys.PACKAGE, {"other": "keys"})
    with pytest.raises(SetupError, match=r"(?s)lacks Debian's signing keys.*Hash Sum mismatch"):
        mirrored.fetched()
    write(keys.HOSTS_KEYRING, mirrored.key("debian"))
    assert mirrored.fetched() == "from debian"


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-40], lambda data: data[:-1] + b"!"], ids=["cut", "corrupt"]
)
def test_a_bad_download_is_refused_and_the_next_try_works(mirrored, damage):
    archive = mirrored.folder / "debian/tiny_1_s390x.deb"
    whole = archive.read_bytes()
    archive.write_bytes(damage(whole))
    with pytest.raises(SetupError, match=r"(?s)could not download.*try again"):
        mirrored.fetched()
    archive.write_bytes(whole)
    assert mirrored.fetched() == "from debian"


def test_a_named_mirror_must_be_signed_by_debian_or_by_the_named_keys(site, monkeypatch):
    site.serve("mine", signer="vendor")
    monkeypatch.setenv(addresses.MIRROR_SETTING, f"{site.url}/mine")
    with pytest.raises(SetupError, match="not signed"):
        site.fetched()
    monkeypatch.chdir(site.folder)
    monkeypatch.setenv(keys.KEYRING_SETTING, str(write(Path("my keys"), site.key("vendor"))))
    assert site.fetched() == "from mine"


def test_a_missing_package_is_named(mirrored):
    with pytest.raises(SetupError, match="libabsent"):
        mirrored.fetched("libabsent")


def test_one_suite_can_come_from_another_mirror(mirrored, monkeypatch):
    mirrored.serve("moved", "trixie")
    monkeypatch.setenv(addresses.MIRROR_SETTING, f"{mirrored.url}/moved")
    with pytest.raises(SetupError, match="TF_CROSSARCH_DEBIAN_MIRROR_BOOKWORM"):
        mirrored.fetched()
    monkeypatch.setenv("TF_CROSSARCH_DEBIAN_MIRROR_BOOKWORM", f"{mirrored.url}/debian")
    assert mirrored.fetched() == "from debian"


@pytest.mark.parametrize("file", ["InRelease", "_all.deb", "other_1_s390x.deb", "tiny_1_s390x.deb"])
@pytest.mark.parametrize("as_a_date", [False, True])
def test_a_server_that_limits_its_rate_is_left_alone_as_it_asks(mirrored, pauses, file, as_a_date):
    after = email.utils.formatdate(time.time() + 120, usegmt=True) if as_a_date else "120"

    def refuse(requests):
        if requests[-1].endswith(file) and len(pauses()) < 2:
            return 429, {"Retry-After": after}
        return None

    mirrored.server.refuse = refuse
    assert mirrored.fetched("other tiny") == "from debian"
    assert pauses() == [pytest.approx(120, abs=30)] * 2
    requests = mirrored.server.requests
    assert requests[requests.index(pauses()[0]) - 1].endswith(file)


def test_what_came_before_a_limit_that_lasts_is_kept(mirrored, pauses):
    mirrored.server.refuse = lambda requests: (
        sum(str(each).endswith("_s390x.deb") for each in requests) > 1
        and requests[-1].endswith("_s390x.deb")
        and (429, {"Retry-After": "86400", "Set-Cookie": "secret"})
    )
    with pytest.raises(SetupError, match=r"(?s)429.*86400 s more") as failure:
        mirrored.fetched("other tiny")
    assert pauses() == [] and "secret" not in str(failure.value)
    kept = next(each for each in mirrored.server.requests if each.endswith("_s390x.deb"))
    mirrored.server.refuse = lambda _requests: None
    assert mirrored.fetched("other tiny") == "from debian"
    assert mirrored.server.requests.count(kept) == 1


@pytest.mark.parametrize(("status", "waits"), [(429, [5, 10, 20]), (503, [1, 2, 4])])
def test_with_no_time_named_the_pauses_grow(mirrored, pauses, status, waits):
    mirrored.server.refuse = lambda requests: (
        requests[-1] == "tiny_1_s390x.deb" and len(pauses()) < 3 and (status, {})
    )
    assert (mirrored.fetched(), pauses()) == ("from debian", waits)


def test_a_host_whose_apt_knows_no_snapshots_learns_of_them_from_a_later_apt(mirrored):
    mirrored.serve("debian", "trixie")
    mirrored.serve(SNAPSHOT, expired=True)
    (mirrored.folder / "debian/dists/bookworm/main/binary-s390x/Packages").unlink()
    assert mirrored.fetched() == f"from {SNAPSHOT}"

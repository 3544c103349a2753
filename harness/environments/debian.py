"""Fetches Debian packages through a private apt configuration, which checks their signatures."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.environments.cache import BuildStep, Cache, progress, scratch_in
from harness.environments.commands import run
from harness.errors import SetupError
from harness.values.architectures import Architecture

MIRROR_SETTING = "TF_CROSSARCH_DEBIAN_MIRROR"
KEYRING_SETTING = "TF_CROSSARCH_DEBIAN_KEYRING"
PACKAGE_LIST = "debian-packages.json"
_DEBIAN_SUITES = frozenset("bullseye bookworm trixie forky sid oldstable stable testing".split())
# Without this, a host that has apt-file or AppStream would fetch their large indexes too.
_INDEXES = {"deb": "Packages", "deb-src": "Sources"}
_SECURITY = "-security"
_SECONDS_BETWEEN_NEWS = 10


@dataclass(frozen=True)
class Tarball:
    """A source package's upstream tarball, without Debian's patches."""

    suite: str
    name: str
    size: int
    sha256: str

    @property
    def package(self) -> str:
        return self.name.partition("_")[0]


def _setting_for(suite: str) -> str:
    return f"{MIRROR_SETTING}_{suite.upper().replace('-', '_')}"


def _remedy(suite: str) -> str:
    return (
        f"Check the network and try again, or name another mirror in {MIRROR_SETTING}. If Debian "
        f"has moved {suite} or its s390x packages to its archive, name that in "
        f"{_setting_for(suite)}."
    )


def mirror(suite: str = "") -> str:
    if chosen := os.environ.get(_setting_for(suite)):
        return chosen
    if suite.endswith(_SECURITY):
        # Debian and its mirrors serve security updates beside the main archive.
        return mirror().rstrip("/") + _SECURITY
    if chosen := os.environ.get(MIRROR_SETTING):
        return chosen
    listing = run(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"],
        doing="read the host's apt sources",
    )
    sources = (line.rpartition(" ") for line in listing.splitlines())
    candidates = [uri for uri, _, suite in sources if suite in _DEBIAN_SUITES]
    if not candidates:
        raise SetupError(
            f"the host's apt sources name no Debian mirror. Set {MIRROR_SETTING} to one, "
            "or run set-up in a Debian container."
        )
    # Other vendors' repositories use Debian's suite names too.
    return min(candidates, key=lambda uri: not uri.rstrip("/").endswith("/debian"))


def keyring() -> Path:
    path = Path(os.environ.get(KEYRING_SETTING, "/usr/share/keyrings/debian-archive-keyring.gpg"))
    if not path.is_file():
        raise SetupError(
            f"Debian's signing keys are not at {path}. Install the package "
            f"debian-archive-keyring, or set {KEYRING_SETTING} to a copy."
        )
    if re.search(r"[\s,\]]", str(path.absolute())):
        raise SetupError(f"apt takes no space, comma or ] in {path.absolute()}: copy it elsewhere")
    return path.absolute()


@contextlib.contextmanager
def _apt(cache: Cache, kind: str, suite: str, architecture: str) -> Iterator[list[str | Path]]:
    """An `apt-get` command whose sources, lists and state are all inside the cache."""
    name = f"apt-{suite}-{architecture}-{kind}"
    with cache.locked(name):
        home = cache.root / "apt" / name
        for folder in ("lists/partial", "archives/partial", "none"):
            (home / folder).mkdir(parents=True, exist_ok=True)
        (home / "status").touch()
        source_options = f"signed-by={keyring()} target={_INDEXES[kind]}"
        (home / "sources.list").write_text(
            f"{kind} [{source_options}] {mirror(suite)} {suite} main\n"
        )
        # The host's proxy settings stay in force; its hooks, which change the host, do not.
        (home / "apt.conf").write_text(
            "#clear APT::Update;\n#clear APT::Architectures;\n#clear APT::Default-Release;\n"
        )
        options = {
            "APT::Architecture": architecture,
            "APT::Architectures::": architecture,
            "APT::Sandbox::User": "root",
            "APT::Get::AllowUnauthenticated": "false",
            "Acquire::AllowInsecureRepositories": "false",
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "Debug::NoLocking": "true",
            "Dir::Cache": home,
            "Dir::Etc::Preferences": home / "status",
            "Dir::Etc::PreferencesParts": home / "none",
            "Dir::Etc::SourceList": home / "sources.list",
            "Dir::Etc::SourceParts": home / "none",
            "Dir::State": home,
            "Dir::State::status": home / "status",
        }
        apt: list[str | Path] = ["apt-get", "-qq", "-c", home / "apt.conf"]
        apt += [f"-o{key}={value}" for key, value in options.items()]
        run([*apt, "update", "--error-on=any"], doing=f"list Debian {suite}", remedy=_remedy(suite))
        yield apt


def download_source(cache: Cache, suite: str, package: str, into: Path, remedy: str = "") -> Path:
    """Download a source package's upstream tarball, without Debian's patches."""
    with _apt(cache, "deb-src", suite, "amd64") as apt:
        run(
            [*apt, "source", "--tar-only", "--download-only", package],
            cwd=into,
            doing=f"download the source of {package} from Debian {suite}",
            remedy=remedy or _remedy(suite),
        )
    return next(into.glob(f"{package}_*.orig.tar.*z"))


def current_tarball(cache: Cache, suite: str, package: str) -> Tarball:
    """What the suite's signed index lists today."""
    with _apt(cache, "deb-src", suite, "amd64") as apt, scratch_in(cache.root) as empty:
        doing = f"find the source of {package} in Debian {suite}"
        command = [*apt, "source", "--tar-only", "--print-uris", package]
        listing = run(command, cwd=empty, doing=doing, remedy=_remedy(suite))
    if not (found := re.search(r" (\S+\.orig\.tar\.\w+) (\d+) SHA256:(\w+)", listing)):
        raise SetupError(f"could not {doing}: its index gives no tarball with a SHA-256")
    return Tarball(suite, found[1], int(found[2]), found[3])


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextlib.contextmanager
def downloaded(cache: Cache, tarball: Tarball, remedy: str) -> Iterator[Path]:
    """A large tarball. It stays until it has been used, so that apt can resume or skip it."""
    folder = cache.root / "downloads" / tarball.sha256[:16]
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / tarball.name
    if _size_of(file) != tarball.size or sha256_of(file) != tarball.sha256:
        current = current_tarball(cache, tarball.suite, tarball.package)
        if current != tarball:
            raise SetupError(
                f"Debian {tarball.suite} now has {current.name} with SHA-256 {current.sha256}, "
                f"not {tarball.name} with {tarball.sha256}. Put a copy in {folder}. {remedy}"
            )
        with _showing_progress(file, tarball.size):
            download_source(cache, tarball.suite, tarball.package, folder)
        if (actual := sha256_of(file)) != tarball.sha256:
            file.unlink()
            raise SetupError(f"{file.name} has SHA-256 {actual}, not {tarball.sha256}: try again")
    yield file
    shutil.rmtree(folder)


def _size_of(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0


@contextlib.contextmanager
def _showing_progress(file: Path, size: int) -> Iterator[None]:
    def tell() -> None:
        progress.info(
            "downloading %s: %.0f of %.0f MB", file.name, _size_of(file) / 1e6, size / 1e6
        )

    def keep_telling() -> None:
        while not finished.wait(_SECONDS_BETWEEN_NEWS):
            tell()

    finished = threading.Event()
    tell()
    threading.Thread(target=keep_telling, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def unpack_packages(
    cache: Cache, architecture: Architecture, packages: Mapping[str, Sequence[str]], root: Path
) -> None:
    """Unpack exactly these packages, by suite, as a root file system. Their scripts do not run."""
    with scratch_in(root) as downloads:
        for suite, names in packages.items():
            with _apt(cache, "deb", suite, architecture.name) as apt:
                doing = f"download {architecture.name} packages from Debian {suite}"
                run([*apt, "download", *names], cwd=downloads, doing=doing, remedy=_remedy(suite))
        archives = sorted(downloads.glob("*.deb"))
        for archive in archives:
            run(["dpkg-deb", "--extract", archive, root], doing=f"unpack {archive.name}")
    (root / PACKAGE_LIST).write_text(json.dumps([archive.stem for archive in archives]))
    for link in root.rglob("*"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = os.path.relpath(f"{root}{link.readlink()}", link.parent)
            link.unlink()
            link.symlink_to(target)


def debian_root(name: str, architecture: Architecture, bookworm_packages: str) -> BuildStep:
    packages = {"bookworm": bookworm_packages.split()}
    return BuildStep(
        name,
        [architecture.name, packages],
        lambda cache, root: unpack_packages(cache, architecture, packages, root),
    )

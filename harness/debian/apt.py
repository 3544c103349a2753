"""An apt whose sources, keys, lists and state are all inside the cache."""

import contextlib
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.cache.store import Cache
from harness.debian.addresses import Archive
from harness.debian.fetching import fetch, run_apt
from harness.debian.keys import keyrings

SOURCE, SIGNATURE_ONLY = "source", "none"
"""Beside the architectures, whose packages are listed."""
_LISTED = re.compile(r"^'(.+)' (\S+) (\d+) SHA256:(\w+)$", re.MULTILINE)


@dataclass(frozen=True)
class Listed:
    """A file, as a signed index has it."""

    url: str
    name: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Apt:
    cache: Cache
    command: Sequence[str | Path]
    empty_folder: Path

    def files(self, *request: str, doing: str) -> list[Listed]:
        """Those that `apt-get` would fetch for this request."""
        command = [*self.command, "-oAcquire::ForceHash=SHA256", "--print-uris", *request]
        listing = run_apt(command, doing, self.empty_folder)
        return [Listed(url, name, int(size), h) for url, name, size, h in _LISTED.findall(listing)]

    def fetch(self, file: Listed, doing: str) -> Path:
        return fetch(self.cache, file.url, file.name, file.sha256, doing)


@contextlib.contextmanager
def private_apt(cache: Cache, archive: Archive, listing: str) -> Iterator[Apt]:
    """It knows this one suite, once Debian's keys have vouched for it."""
    keys, name = keyrings(cache), f"apt-{archive.suite}-{listing}"
    with cache.locked(name):
        home = cache.root / "apt" / name
        shutil.rmtree(home / "keys", ignore_errors=True)
        for folder in ("lists/partial", "archives/partial", "keys", "none"):
            (home / folder).mkdir(parents=True, exist_ok=True)
        for number, keyring in enumerate(keys):
            suffix = ".asc" if keyring.suffix == ".asc" else ".gpg"
            shutil.copyfile(keyring, home / f"keys/{number}{suffix}")
        (home / "status").touch()
        (home / "sources.list").write_text(_source_line(archive, listing))
        # The host's proxy settings stay in force; its hooks, which change the host, do not.
        cleared = "Update", "Architectures", "Default-Release", "Snapshot"
        (home / "apt.conf").write_text("".join(f"#clear APT::{key};\n" for key in cleared))
        architecture = "amd64" if listing in (SOURCE, SIGNATURE_ONLY) else listing
        options = {
            "APT::Architecture": architecture,
            "APT::Architectures::": architecture,
            "APT::Get::AllowUnauthenticated": "false",
            "Acquire::AllowInsecureRepositories": "false",
            "Acquire::Languages": "none",
            "Debug::NoLocking": "true",
            "Dir::Cache": home,
            "Dir::Etc::Preferences": home / "status",
            "Dir::Etc::PreferencesParts": home / "none",
            "Dir::Etc::SourceList": home / "sources.list",
            "Dir::Etc::SourceParts": home / "none",
            "Dir::Etc::Trusted": home / "none/absent.gpg",
            "Dir::Etc::TrustedParts": home / "keys",
            "Dir::State": home,
            "Dir::State::status": home / "status",
        }
        apt: list[str | Path] = ["apt-get", "-qq", "-c", home / "apt.conf"]
        apt += [f"-o{key}={value}" for key, value in options.items()]
        run_apt([*apt, "update", "--error-on=any"], f"list Debian {archive.suite} at {archive}")
        yield Apt(cache, apt, home / "none")


def _source_line(archive: Archive, listing: str) -> str:
    # With no target, a host that has apt-file or AppStream would fetch their large indexes too.
    kinds = {SOURCE: ("deb-src", "Sources"), SIGNATURE_ONLY: ("deb", "none")}
    kind, target = kinds.get(listing, ("deb", "Packages"))
    expiry = " check-valid-until=no" if archive.is_snapshot else ""
    return f"{kind} [target={target}{expiry}] {archive.url} {archive.suite} main\n"

"""An apt whose sources, keys, lists and state are all inside the cache."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness.cache.store import Cache
from harness.debian.addresses import Archive
from harness.debian.keys import keyrings
from harness.host import run

SOURCE, SIGNATURE_ONLY = "source", "none"
"""Beside the architectures, whose packages are listed."""
Apt = list[str | Path]


@contextlib.contextmanager
def private_apt(cache: Cache, archive: Archive, listing: str) -> Iterator[Apt]:
    """An `apt-get` command that knows this one suite, once Debian's keys have vouched for it."""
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
            "Dir::Etc::Trusted": home / "none/absent.gpg",
            "Dir::Etc::TrustedParts": home / "keys",
            "Dir::State": home,
            "Dir::State::status": home / "status",
        }
        apt: Apt = ["apt-get", "-qq", "-c", home / "apt.conf"]
        apt += [f"-o{key}={value}" for key, value in options.items()]
        run([*apt, "update", "--error-on=any"], doing=f"list Debian {archive.suite} at {archive}")
        yield apt


def _source_line(archive: Archive, listing: str) -> str:
    # With no target, a host that has apt-file or AppStream would fetch their large indexes too.
    kinds = {SOURCE: ("deb-src", "Sources"), SIGNATURE_ONLY: ("deb", "none")}
    kind, target = kinds.get(listing, ("deb", "Packages"))
    expiry = " check-valid-until=no" if archive.is_snapshot else ""
    return f"{kind} [target={target}{expiry}] {archive.url} {archive.suite} main\n"

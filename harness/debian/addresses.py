"""Where Debian's archive may be. The settings and the host's apt say: we name no host."""

import datetime
import os
import re
from dataclasses import dataclass

from harness.host import run

MIRROR_SETTING = "TF_CROSSARCH_DEBIAN_MIRROR"
SNAPSHOT_SETTING = "TF_CROSSARCH_DEBIAN_SNAPSHOT"
# The mirrors had every file that we pin on that day.
SNAPSHOT_TIME = "20261030T120000Z"
SECURITY = "-security"
_APT_SNAPSHOTS = "Acquire::Snapshots::URI::Origin::Debian"
_TIME = "@SNAPSHOTID@"
_SUITES = frozenset(
    "bullseye bookworm trixie forky sid oldoldstable oldstable stable testing unstable".split()
)


@dataclass(frozen=True)
class Archive:
    url: str
    suite: str
    is_snapshot: bool = False

    def __str__(self) -> str:
        return re.sub(r"//[^/]*@", "//", self.url)


def setting_for(suite: str) -> str:
    return f"{MIRROR_SETTING}_{suite.upper().replace('-', '_')}"


def named_mirror(suite: str) -> Archive | None:
    if url := os.environ.get(setting_for(suite)):
        return Archive(url, suite)
    url = os.environ.get(MIRROR_SETTING)
    return Archive(url_for(suite, url), suite) if url else None


def url_for(suite: str, main_archive: str) -> str:
    """Debian, its mirrors and its snapshots serve security updates beside the main archive."""
    return main_archive.rstrip("/") + (SECURITY if suite.endswith(SECURITY) else "")


def hosts_sources(for_security: bool = False) -> list[Archive]:
    """Those that look like Debian's, the likeliest first. Other vendors use its names too."""
    fields = "$(REPO_URI) $(RELEASE) $(COMPONENT)"
    listing = run(
        ["apt-get", "indextargets", "--no-release-info", "--format", fields],
        doing="read the host's apt sources",
    )
    suites = {suite + SECURITY * for_security for suite in _SUITES}
    found = {
        url: Archive(url.rstrip("/"), suite)
        for url, suite, component in re.findall(r"^(.+) (\S+) (\S+)$", listing, re.MULTILINE)
        if suite in suites and component == "main"
    }
    return sorted(found.values(), key=lambda source: "debian" not in source.url.split("/")[-1])


def snapshot(suite: str, address: str = "") -> Archive | None:
    """Security updates are wanted as they are today, and all else as it was at a fixed time."""
    address = address or os.environ.get(SNAPSHOT_SETTING, "")
    address = address or run(
        ["apt-config", "dump", "--format", "%v", _APT_SNAPSHOTS], doing="read apt's settings"
    )
    if not address:
        return None
    today = datetime.datetime.now(datetime.UTC).strftime("%Y%m%dT000000Z")
    time = today if suite.endswith(SECURITY) else SNAPSHOT_TIME
    return Archive(f"{url_for(suite, address.partition(_TIME)[0])}/{time}", suite, is_snapshot=True)


def remedy_for(suite: str) -> str:
    return (
        f"Check the network and try again, or name a Debian mirror in {MIRROR_SETTING}. If "
        f"{suite} has left the mirrors, name its archive in {setting_for(suite)}, or Debian's "
        f"snapshot service in {SNAPSHOT_SETTING}."
    )

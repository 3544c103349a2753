"""From what --xarch-tf-version says to exactly one wheel: a whole version, or a file's path."""

import os
import re
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from harness.cache.pins import pinned_by_the_night
from harness.cache.store import Cache
from harness.errors import BadInputError, SetupError
from harness.wheels import pythons
from harness.wheels.pip import versions_of

NEWEST = "newest"
NIGHTLY = "nightly"
OLDEST_SUPPORTED = Version("2.14")
_RELEASES, _NIGHTLIES = "tensorflow-cpu", "tf-nightly"


def pin_for(cache: Cache, wanted: str) -> str:
    if pin := pinned_by_the_night(wanted, str):
        return pin
    if wanted == NIGHTLY:
        return max(versions_of(cache, _NIGHTLIES), key=Version)
    if is_file(wanted):
        wanted = _checked_file(Path(os.path.abspath(os.path.expanduser(wanted))))
    if wanted != NEWEST and Version(version_of(wanted)) < OLDEST_SUPPORTED:
        raise BadInputError(f"TensorFlow {wanted} is too old: use {OLDEST_SUPPORTED} or later")
    if wanted != NEWEST and not re.fullmatch(r"\d+\.\d+", wanted):
        return wanted if is_file(wanted) else version_of(wanted)
    releases = [v for v in versions_of(cache, _RELEASES) if not Version(v).is_prerelease]
    matching = [v for v in releases if wanted == NEWEST or v.startswith(f"{wanted}.")]
    if not matching:
        raise BadInputError(f"there is no {_RELEASES} {wanted}; there are: {', '.join(releases)}")
    return max(matching, key=Version)


def why_outdated(cache: Cache, wanted: str, pin: str) -> str | None:
    """TensorFlow drops a Python each year, and pip then lists nothing newer for it."""
    if wanted not in (NEWEST, NIGHTLY):
        return None
    package, with_the_next = package_of(pin), (*pythons.VERSIONS, pythons.NEXT)
    try:
        ours = max(map(Version, [pin, *versions_of(cache, package)]))
        listed = map(Version, versions_of(cache, package, with_the_next))
    except SetupError:
        return f"Any release after {pin}: there was no way to ask for one"
    later = [v for v in listed if v > ours and (wanted == NIGHTLY or not v.is_prerelease)]
    if not later:
        return None
    return (
        f"TensorFlow {max(later)}, which has no wheel for Python {pythons.OWN}: `{wanted}` has "
        f"stopped moving, at {pin}. Use Python {pythons.NEXT}"
    )


def is_file(pin: str) -> bool:
    return pin.endswith(".whl")


def version_of(pin: str) -> str:
    """A nightly spells its version in two ways, and this is pip's."""
    try:
        version = parse_wheel_filename(Path(pin).name)[1] if is_file(pin) else Version(pin)
    except InvalidVersion:
        version = Version("0")
    if len(version.release) < 2:
        raise BadInputError(
            f"{pin!r} is no TensorFlow version: give 2.19, 2.19.1, {NEWEST}, {NIGHTLY}, a "
            "nightly's own version or the path of a .whl file"
        )
    return str(version)


def package_of(pin: str) -> str:
    if is_file(pin):
        return parse_wheel_filename(Path(pin).name)[0]
    return _NIGHTLIES if Version(pin).is_devrelease else _RELEASES


def _checked_file(file: Path) -> str:
    if not file.is_file():
        raise BadInputError(f"there is no wheel at {file}")
    try:
        package, _, _, tags = parse_wheel_filename(file.name)
    except InvalidWheelFilename as error:
        raise BadInputError(f"{error}. Give the wheel the name that it was built with.") from error
    if not package.startswith(("tensorflow", "tf-nightly")):
        raise BadInputError(f"{file} is a wheel of {package}, not of TensorFlow")
    if tags.isdisjoint(pythons.runnable_tags()):
        raise BadInputError(
            f"{file.name} is not for Python {' or '.join(pythons.VERSIONS)} on this machine. "
            "To test a wheel where it is installed, use --xarch-subject."
        )
    return str(file)

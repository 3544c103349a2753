"""Runs apt's programs patiently, and keeps each file that they fetch under its hash."""

import datetime
import email.utils
import hashlib
import re
import time
from collections.abc import Sequence
from pathlib import Path

from harness.cache.store import Cache
from harness.host import CommandError, run
from harness.progress import progress

# apt heeds no Retry-After, so it is told not to retry, and to show the headers that it gets.
_OPTIONS = (
    *("-oAPT::Sandbox::User=root", "-oAcquire::Retries=0"),
    *("-oDebug::Acquire::http=true", "-oDebug::Acquire::https=true"),
)
_HELPER = "/usr/lib/apt/apt-helper"
_APTS_OWN_LINE = re.compile(r"^(?:[EW]: | {3,}\S).*", re.MULTILINE)
_TOO_MANY_REQUESTS = re.compile(r"^HTTP/\S+ 429\b", re.MULTILINE)
_RETRY_AFTER = re.compile(r"^Retry-After: *(\S.*?)\s*$", re.MULTILINE | re.IGNORECASE)
_PASSING_TROUBLE = re.compile(
    r"^HTTP/\S+ (408|5\d\d)\b|Temporary failure|Connection (failed|reset|timed out)|Error reading",
    re.MULTILINE,
)
_PAUSES_AFTER_TROUBLE = (1, 2, 4)
_FIRST_PAUSE_AT_A_LIMIT = 5
_MOST_SECONDS_TO_WAIT = 900


def run_apt(command: Sequence[str | Path], doing: str, cwd: Path | None = None) -> str:
    """A server that limits its rate is left alone for as long as it asks."""
    after_trouble, at_a_limit, waited = iter(_PAUSES_AFTER_TROUBLE), _FIRST_PAUSE_AT_A_LIMIT, 0.0
    while True:
        try:
            return run([command[0], *_OPTIONS, *command[1:]], doing=doing, cwd=cwd)
        except CommandError as error:
            output = error.output
        # Not the headers, which may hold a proxy's password.
        said = "".join(f"\n    {line.strip()[:300]}" for line in _APTS_OWN_LINE.findall(output))
        if asked := [*map(_seconds_in, _RETRY_AFTER.findall(output))]:
            pause = max(1, *asked)
        elif _TOO_MANY_REQUESTS.search(output):
            pause, at_a_limit = at_a_limit, at_a_limit * 2
        else:
            pause = next(after_trouble, 0) if _PASSING_TROUBLE.search(output) else 0
        if (waited := waited + pause) > _MOST_SECONDS_TO_WAIT:
            said += f"\nIt asks for {pause:.0f} s more. What has been fetched is kept."
        if not pause or waited > _MOST_SECONDS_TO_WAIT:
            raise CommandError(f"could not {doing}:{said}", said)
        if pause >= _FIRST_PAUSE_AT_A_LIMIT:
            progress.info("the server limits its rate: waiting %.0f s to %s", pause, doing)
        time.sleep(pause)


def place_of(cache: Cache, name: str, sha256: str) -> Path:
    return cache.root / "downloads" / sha256[:16] / name


def is_fetched(file: Path, sha256: str) -> bool:
    return file.is_file() and sha256_of(file) == sha256


def fetch(cache: Cache, url: str, name: str, sha256: str, doing: str) -> Path:
    """One file at a time, so that nothing more is asked of a server that has said to wait."""
    file = place_of(cache, name, sha256)
    with cache.locked(f"download-{file.parent.name}"):
        if not is_fetched(file, sha256):
            file.parent.mkdir(parents=True, exist_ok=True)
            if file.is_symlink():  # As apt leaves for a `file:` mirror. It must not write there.
                file.unlink()
            run_apt([_HELPER, "download-file", url, file, f"SHA256:{sha256}"], doing)
    return file


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _seconds_in(retry_after: str) -> float:
    try:
        if retry_after.isdecimal():
            return int(retry_after)
        then = email.utils.parsedate_to_datetime(retry_after).replace(tzinfo=datetime.UTC)
    except ValueError:
        return _FIRST_PAUSE_AT_A_LIMIT
    return then.timestamp() - time.time()

"""The cache: one folder for each step of set-up, named by a digest of its inputs and its code.

A folder counts only once its inventory is written, and only while its files still match the
inventory. Anything else is built again, so an interruption or damage fixes itself.
"""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import shutil
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import filelock
import platformdirs

from harness.cache.own_code import code_behind
from harness.errors import SetupError
from harness.host import checked_host, in_parallel
from harness.progress import doing, expecting, progress

INVENTORY = ".inventory.json"
EDITED = "edited"
_THREAD_LOCKS: dict[str, threading.Lock] = {}
_TURNS = threading.Semaphore(len(os.sched_getaffinity(0)))


def digest_of(inputs: object) -> str:
    def plain(value: "BuildStep | bytes") -> str:
        return (
            value.folder_name if isinstance(value, BuildStep) else hashlib.sha256(value).hexdigest()
        )

    text = json.dumps(inputs, default=plain, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class BuildStep:
    name: str
    inputs: object
    """What decides the result, besides the code of `build`: JSON values, bytes and other steps."""
    build: "Callable[[Cache, Path], None]"
    title: str = ""
    """What the user is told is being set up. With none, it is too quick to mention."""
    seconds: float = 2
    """The CPU time that it usually takes, for the estimate."""
    needs: "Sequence[BuildStep]" = ()
    """Built before it, side by side."""
    gigabytes: float = 0
    """The room that it needs while it is built, if that is worth asking for first."""
    is_one_of_many: bool = False
    """Of such steps, only one for each core is built at a time."""

    @functools.cached_property
    def folder_name(self) -> str:
        return f"{self.name}-{digest_of([self.inputs, code_behind(self.build.__module__)])}"


def seconds_by_title(steps: Iterable[BuildStep]) -> dict[str, float]:
    return {step.title: step.seconds for step in steps if step.title}


class Cache:
    def __init__(self, root: Path | None = None) -> None:
        chosen = root or os.environ.get("TF_CROSSARCH_CACHE")
        self.root = Path(chosen or platformdirs.user_cache_dir("tf-crossarch")).absolute()
        self._checked: set[str] = set()
        self._use: BinaryIO | None = None

    def __del__(self) -> None:
        if self._use:
            self._use.close()

    def has(self, step: BuildStep) -> bool:
        if step.folder_name not in self._checked and self.root.exists():
            with contextlib.suppress(OSError):  # It may be read-only, and then nothing prunes it.
                self._claim(fcntl.LOCK_SH)
            if is_intact(self.root / step.folder_name):
                self._checked.add(step.folder_name)
                note_use(self.root / step.folder_name / INVENTORY)
        return step.folder_name in self._checked

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """While no run uses the cache. One that starts meanwhile waits."""
        try:
            self._claim(fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(f"a run is using {self.root}: try again when it has ended") from None
        try:
            yield
        finally:
            self._checked.clear()
            self._claim(fcntl.LOCK_UN)

    def _claim(self, how: int) -> None:
        if self._use is None:
            (self.root / "locks").mkdir(parents=True, exist_ok=True)
            self._use = (self.root / "locks/in-use").open("ab")
        fcntl.flock(self._use, how)

    def get(self, step: BuildStep) -> Path:
        """The step's folder, built first if need be."""
        folder = self.root / step.folder_name
        if self.has(step):
            return folder
        with expecting(seconds_by_title(self.lacking([step]))):
            in_parallel(self.get, step.needs)
            turn = _TURNS if step.is_one_of_many else contextlib.nullcontext()
            with turn, self.locked(step.folder_name, step.title):
                if not self.has(step):
                    self._build(step, folder)
        return folder

    def lacking(self, steps: Iterable[BuildStep]) -> list[BuildStep]:
        """Those that are not built, each after any that it needs. Asking builds nothing."""
        missing = [step for step in steps if not self.has(step)]
        ordered = (each for step in missing for each in (*self.lacking(step.needs), step))
        return [*{step.folder_name: step for step in ordered}.values()]

    def get_all(self, steps: Iterable[BuildStep]) -> None:
        """Side by side, and shown as one set-up."""
        missing = self.lacking(steps)
        with expecting(seconds_by_title(missing)):
            in_parallel(self.get, missing)

    def built(self, step: BuildStep) -> Path:
        """The step's folder, for a question that must be quick to ask."""
        if not self.has(step):
            raise SetupError(f"{step.name} is needed, but was in no plan of what to build")
        return self.root / step.folder_name

    @contextlib.contextmanager
    def locked(self, name: str, title: str = "") -> Iterator[None]:
        """Exclude other threads and runs, and explain any failure to write while doing so."""
        try:
            (self.root / "locks").mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.root / "locks" / name)
            with _THREAD_LOCKS.setdefault(lock.lock_file, threading.Lock()):
                try:
                    lock.acquire(timeout=2 if title else -1)
                except filelock.Timeout:
                    progress.info("waiting for another process, which is setting up %s", title)
                    lock.acquire()
                try:
                    yield
                finally:
                    lock.release()
        except OSError as error:
            raise SetupError(
                f"could not set up {name} in {self.root}: {error}. Make room or fix the "
                "permissions there, or set TF_CROSSARCH_CACHE to another folder."
            ) from error

    def remove(self, step: BuildStep) -> None:
        """For a step that no other process has."""
        self._checked.discard(step.folder_name)
        shutil.rmtree(self.root / step.folder_name)
        (self.root / "locks" / step.folder_name).unlink(missing_ok=True)

    def discard(self, folder: Path) -> None:
        """`source` shows users these folders, so a file that was changed or added is kept."""
        if edited := _edited_files(folder):
            (self.root / EDITED).mkdir(exist_ok=True)
            kept = Path(tempfile.mkdtemp(prefix=f"{folder.name}.", dir=self.root / EDITED))
            for name in edited:
                (kept / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).rename(kept / name)
            progress.info("files of %s had changed, and are now in %s", folder.name, kept)
        shutil.rmtree(folder)

    def _build(self, step: BuildStep, folder: Path) -> None:
        checked_host()
        if folder.exists():
            self.discard(folder)
        if (free := shutil.disk_usage(self.root).free / 1e9) < step.gigabytes:
            raise SetupError(
                f"{step.name} needs {step.gigabytes:g} GB, and {self.root} has {free:.1f} GB free. "
                "Run `tf-crossarch cache prune`, or set TF_CROSSARCH_CACHE to a larger disk."
            )
        folder.mkdir()
        try:
            with doing(step.title, step.seconds) if step.title else contextlib.nullcontext():
                step.build(self, folder)
                _write_inventory(folder)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        self._checked.add(step.folder_name)


@contextlib.contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """Temporary space inside a step's folder, so that a killed run leaves nothing elsewhere."""
    with tempfile.TemporaryDirectory(prefix=".scratch-", dir=folder) as scratch:
        yield Path(scratch)


def note_use(path: Path) -> None:
    """Its time tells `cache prune` when it was last needed."""
    with contextlib.suppress(OSError):
        os.utime(path)


def checksum(path: Path | str) -> int:
    with open(path, "rb") as file:
        return zlib.crc32(file.read())


def is_intact(folder: Path, read_all: bool = False) -> bool:
    """Unless `read_all`, only files whose time has changed are read."""
    try:
        inventory = json.loads((folder / INVENTORY).read_bytes())
        return bool(inventory) and all(_is_as_listed(folder, e, read_all) for e in inventory)
    except (OSError, ValueError, TypeError):
        return False


def _is_as_listed(
    folder: Path, entry: tuple[str, int, int, int | None], read_all: bool = False
) -> bool:
    name, size, modified, crc = entry
    path = f"{folder}/{name}"
    status = os.lstat(path)
    # To the second, which is all that archives keep.
    touched = status.st_mtime_ns // 10**9 != modified // 10**9
    is_read = crc is not None and (touched or read_all)
    return status.st_size == size and not (is_read and checksum(path) != crc)


def _edited_files(folder: Path) -> list[str]:
    """None if it has no inventory, for then it was never in use."""
    try:
        listed = {entry[0]: entry for entry in json.loads((folder / INVENTORY).read_bytes())}
        files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
        names = {str(path.relative_to(folder)) for path in files} - {INVENTORY}
        return [n for n in names if n not in listed or not _is_as_listed(folder, listed[n])]
    except (OSError, ValueError, TypeError, LookupError):
        return []


def _write_inventory(folder: Path) -> None:
    entries = []
    for path in folder.rglob("*"):
        if path.is_symlink() or path.is_file():
            status, crc = path.lstat(), None if path.is_symlink() else checksum(path)
            entries.append((str(path.relative_to(folder)), status.st_size, status.st_mtime_ns, crc))
    (folder / INVENTORY).write_text(json.dumps(entries))

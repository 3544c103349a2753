"""Compiles files, and keeps each object under a digest of all that it was made from.

So an interrupted build resumes, and a patch, a new commit or another copy of a tree compiles only
the files that read something new. In the store, a folder stands for a file and its options. For
each result it holds the list of what the compiler read, and the object.
"""

import contextlib
import json
import math
import os
import re
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from harness.cache.own_code import code_behind
from harness.cache.store import Cache, checksum, digest_of, note_use
from harness.cpp.sources import LIBRARIES, Sources
from harness.debian.toolchain import TOOLS, compiler, sysroot
from harness.errors import CouldNotRunError
from harness.host import CommandError, run
from harness.probes import llvm
from harness.probes.changes import Probes
from harness.progress import progress
from harness.values.architectures import Architecture

_SECONDS_BETWEEN_NEWS = 15
_SECONDS_TO_KEEP_A_HEADER = 3 * 24 * 3600
_PRECOMPILING = ("-xc++-header", "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp")
_SYSTEM_INCLUDES = ("jsoncpp", "gemmlowp")
# The compiler's arguments come from these and from `TOOLS`. Only probed objects owe more to us.
_COMPILING_CODE = [Path(__file__).with_stem(name).read_bytes() for name in ("objects", "sources")]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Header:
    """A header that is parsed once, for all the files that begin with it."""

    source: str
    flags: tuple[str, ...]


@dataclass(frozen=True)
class Options:
    flags: tuple[str, ...]
    header: Header | None = None
    prelude: str = ""
    """Code that is compiled between the header and the file."""


@dataclass(frozen=True)
class Compiled:
    path: Path
    files_read: frozenset[str]
    error: str = ""
    """What the compiler said, if there is no object."""


class ObjectStore:
    def __init__(
        self,
        cache: Cache,
        architecture: Architecture,
        sources: Sources,
        probes: Mapping[str, Probes] | None = None,
    ) -> None:
        self._probes = probes or {}
        self.cache = cache
        self.architecture = architecture
        self.sources = sources
        key = digest_of([TOOLS, sysroot(architecture), _COMPILING_CODE])
        self.folder = cache.root / f"objects-{architecture.name}-{key}"
        self._began = self._told = time.time()
        self._count = self._count_wanted = 0
        self._headers: dict[Header, Compiled] = {}
        self._precompiled: dict[Header, Path] = {}
        system = cache.get(sysroot(architecture)) / "usr/include"
        includes = [*sources.include_folders, *(system / name for name in _SYSTEM_INCLUDES)]
        self._compiler = [
            *compiler(cache, architecture),
            *(f"-I{folder}" for folder in includes),
            # For __FILE__, which failed checks print.
            *(f"-ffile-prefix-map={folder}/={prefix}" for folder, prefix in sources.folders),
        ]

    def compile(self, wanted: Mapping[str, Options]) -> dict[str, Compiled]:
        """A file that does not compile stops no other."""
        headers = {options.header for options in wanted.values() if options.header}
        self._headers |= self._each(headers - self._headers.keys(), self._read_header)
        found = {source: self._stored(source, options) for source, options in wanted.items()}
        missing = [source for source in wanted if found[source] is None]
        self._count_wanted += len(missing)
        needed = {header for source in missing if (header := wanted[source].header)}
        self._precompiled |= self._each(needed - self._precompiled.keys(), self._precompile)
        # Long files go first, so that none is left to run alone at the end.
        missing.sort(key=lambda source: -len(self.sources.text(source)))
        made = self._each(missing, lambda source: self._compile_file(source, wanted[source]))
        return {source: found[source] or made[source] for source in wanted}

    def _stored(self, source: str, options: Options) -> Compiled | None:
        header = self._headers[options.header] if options.header else None
        if header and header.error:
            return header
        found = self._look_up(self._bucket(source, options))
        if found is None or not _is_whole(found.path):
            return None
        return Compiled(found.path, found.files_read | (header.files_read if header else set()))

    def _bucket(self, source: str, options: Options) -> Path:
        header = self._headers[options.header].path.stem if options.header else None
        # So that the objects still serve in a cache that was moved or imported.
        flags = [flag.replace(f"{self.cache.root}/", "") for flag in options.flags]
        flags += [folder for folder in self.sources.includes if folder.startswith(LIBRARIES)]
        key = digest_of([source, self.sources.digest(source), flags, options.prelude, header])
        return self.folder / f"{Path(source).stem}-{key}"

    def _entry(self, bucket: Path, files_read: Iterable[str]) -> Compiled:
        names = sorted(files_read)
        probes = self._probes_in(names)
        probing = [probes, code_behind(llvm.__name__)] if probes else []
        key = digest_of([bucket.name, names, [*map(self.sources.digest, names)], *probing])
        return Compiled(bucket / f"{key}.o", frozenset(names))

    def _probes_in(self, names: Collection[str]) -> dict[str, Probes]:
        return {name: probes for name, probes in self._probes.items() if name in names}

    def _look_up(self, bucket: Path) -> Compiled | None:
        """The result whose inputs are all as they were."""
        for record in bucket.glob("*.json"):
            with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
                entry = self._entry(bucket, json.loads(record.read_bytes()))
                if entry.path.stem == record.stem:
                    note_use(bucket)
                    return entry
        return None

    def _read_header(self, header: Header) -> Compiled:
        """Its digest and inputs. They outlast the precompiled form, which is large."""
        bucket = self._bucket(header.source, Options(header.flags))
        with self.cache.locked(f"{self.folder.name}-{bucket.name}"):
            return self._look_up(bucket) or self._compile_header(header, bucket)

    def _precompile(self, header: Header) -> Path:
        entry = self._headers[header]
        target = self._precompiled_path(entry)
        with self.cache.locked(f"{self.folder.name}-{entry.path.parent.name}"):
            if not _is_whole(target) and self._compile_header(header, entry.path.parent) != entry:
                raise CouldNotRunError(f"{header.source} reads other files than it did: run again")
            target.touch()
        return target

    def _precompiled_path(self, entry: Compiled) -> Path:
        # It names its inputs by absolute path, so it serves only while they lie where they lay.
        places = [str(self.sources.path(name)) for name in sorted(entry.files_read)]
        key = digest_of([entry.path.stem, str(self.cache.root), places])
        return self.folder / "headers" / f"{key}.pch"

    def _compile_header(self, header: Header, bucket: Path) -> Compiled:
        for old in (self.folder / "headers").glob("*.pch"):
            with contextlib.suppress(FileNotFoundError):
                if time.time() - old.stat().st_mtime > _SECONDS_TO_KEEP_A_HEADER:
                    old.unlink()
        flags = [*header.flags, *_PRECOMPILING]
        return self._run(header.source, flags, bucket, frozenset(), self._precompiled_path)

    def _compile_file(self, source: str, options: Options) -> Compiled:
        bucket, flags, known = self._bucket(source, options), [*options.flags], frozenset[str]()
        if options.header:
            known = self._headers[options.header].files_read
            # A file's flags may differ from the header's, as in the level of optimisation.
            flags += ["-Xclang", "-fno-validate-pch"]
            flags += ["-include-pch", str(self._precompiled[options.header])]
        if options.prelude:
            _write(bucket / "prelude.h", options.prelude)
            flags += ["-include", str(bucket / "prelude.h")]
        made = self._run(source, flags, bucket, known, lambda entry: entry.path)
        self._count += 1
        if time.time() - self._told > _SECONDS_BETWEEN_NEWS:
            self._tell_progress()
        return Compiled(made.path, made.files_read | known, made.error)

    def _tell_progress(self) -> None:
        self._told, left = time.time(), self._count_wanted - self._count
        seconds = (self._told - self._began) * left / self._count
        counts = self._count, self._count_wanted, self.architecture.name, math.ceil(seconds / 60)
        progress.info(
            "compiled %d of the %d files found so far for %s; about %d min to go", *counts
        )

    def _run(
        self,
        source: str,
        flags: list[str],
        bucket: Path,
        known: frozenset[str],
        place_of: Callable[[Compiled], Path],
    ) -> Compiled:
        bucket.mkdir(parents=True, exist_ok=True)
        output, depfile = _draft_of(bucket / "object"), _draft_of(bucket / "inputs")
        command = [*self._compiler, *flags, "-MMD", f"-MF{depfile}", f"-o{output}"]
        try:
            run([*command, "-c", str(self.sources.path(source))], doing=f"compile {source}")
            entry = self._entry(bucket, self._inputs_in(depfile) - known)
            probes = self._probes_in(entry.files_read | known)
            if probes and _PRECOMPILING[0] not in flags:
                self._compile_with(probes, source, flags, output)
            self._check_unchanged(entry.files_read)
            target = place_of(entry)
            _write(target.with_suffix(".crc"), str(checksum(output)))
            output.replace(target)
            _write(entry.path.with_suffix(".json"), json.dumps(sorted(entry.files_read)))
        except CommandError as failure:
            # A killed compiler says nothing of the file.
            reason = re.search(r"error: (.*)", failure.output)
            if not reason or "signal" in reason[1]:
                raise
            return Compiled(output, frozenset(), self._with_short_names(failure.output))
        finally:
            output.unlink(missing_ok=True)
            depfile.unlink(missing_ok=True)
        return entry

    def _compile_with(
        self, probes: Mapping[str, Probes], source: str, flags: list[str], output: Path
    ) -> None:
        command = [*self._compiler, *flags, *llvm.TO_TEXT, "-S", "-emit-llvm", "-o-"]
        text = run([*command, str(self.sources.path(source))], doing=f"compile {source}")
        same = [flag for flag in flags if re.fullmatch(r"-O.|-fno-pic|-f\w+-sections", flag)]
        command = [*self._compiler, *same, "-xir", "-c", "-", f"-o{output}"]
        probed = os.fsencode(llvm.with_probes(text, probes))
        run(command, stdin=probed, doing=f"put probes in {source}")

    def _inputs_in(self, depfile: Path) -> set[str]:
        # Make's escapes: a backslash before a space or a hash, and a doubled dollar.
        words = re.findall(r"(?:\\ |\S)+", os.fsdecode(depfile.read_bytes()))
        paths = (re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words[1:])
        return {name for path in paths if (name := self.sources.name_of(path))}

    def _check_unchanged(self, names: Iterable[str]) -> None:
        """Or an object would be kept under the digest of a text that it was not made from."""
        for name in names:
            if (path := self.sources.path(name)) and path.stat().st_ctime > self._began:
                raise CouldNotRunError(f"{path} changed while it was being compiled: run again")

    def _with_short_names(self, text: str) -> str:
        for folder, prefix in self.sources.folders:
            text = text.replace(f"{folder}/", prefix)
        return text

    @staticmethod
    def _each(items: Iterable[_Item], work: Callable[[_Item], _Result]) -> dict[_Item, _Result]:
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            jobs = {pool.submit(work, item): item for item in items}
            return {jobs[job]: job.result() for job in as_completed(jobs)}
        finally:
            pool.shutdown(cancel_futures=True)


def _draft_of(file: Path) -> Path:
    """Other runs share the store, so a file gets its name only once it is whole."""
    return file.with_name(f".{file.name}-{os.getpid()}-{threading.get_ident()}")


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    _draft_of(file).write_text(text)
    _draft_of(file).replace(file)


def _is_whole(file: Path) -> bool:
    try:
        return str(checksum(file)) == file.with_suffix(".crc").read_text()
    except (OSError, ValueError):
        return False

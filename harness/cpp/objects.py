"""Compiles files, and keeps each object under a digest of all that it was made from.

So an interrupted build resumes, and a patch, a new commit or another copy of a tree compiles only
the files that read something new. In the store, a folder stands for a file or a group, with its
options. For each result it holds the list of what the compiler read, and the object.
"""

import contextlib
import inspect
import json
import os
import re
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.cache.own_code import code_behind
from harness.cache.store import Cache, checksum, digest_of, note_use
from harness.cpp.groups import Group, text_of, without_the_culprit
from harness.cpp.sources import LIBRARIES, Sources
from harness.debian.toolchain import TOOLS, compiler, sysroot
from harness.errors import CouldNotRunError
from harness.host import CommandError, in_parallel, run
from harness.probes import llvm
from harness.probes.changes import Probes
from harness.progress import tell_share_done
from harness.values.architectures import Architecture

_SECONDS_TO_KEEP_A_HEADER = 3 * 24 * 3600
_PRECOMPILING = ("-xc++-header", "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp")
_SYSTEM_INCLUDES = ("jsoncpp", "gemmlowp")
# The compiler's arguments come from these and from `TOOLS`. Only probed objects owe more to us.
_COMPILING_CODE = [Path(__file__).with_stem(name).read_bytes() for name in ("objects", "sources")]
_CORES = len(os.sched_getaffinity(0))
_FREE_CORES = threading.Semaphore(_CORES)
"""Shared by the workers that are built side by side, which keeps memory within bounds."""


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
        self._began = time.time()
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

    def compile(
        self, wanted: Mapping[str, Options], groups: Iterable[Group] = ()
    ) -> dict[str, Compiled]:
        """A file that does not compile stops no other. The files of a group share one object."""
        headers = {options.header for options in wanted.values() if options.header}
        self._headers |= in_parallel(self._read_header, headers - self._headers.keys())
        units = [*groups]
        units += [(source,) for source in sorted(wanted.keys() - {s for u in units for s in u})]
        found = {unit: self._stored(unit, wanted[unit[0]]) for unit in units}
        missing = [unit for unit in units if found[unit] is None]
        self._count_wanted += sum(map(len, missing))
        needed = {header for unit in missing if (header := wanted[unit[0]].header)}
        self._precompiled |= in_parallel(self._precompile, needed - self._precompiled.keys())
        # Long ones go first, so that none is left to run alone at the end.
        missing.sort(key=lambda unit: -sum(len(self.sources.text(source)) for source in unit))
        made = in_parallel(lambda unit: self._compile_unit(unit, wanted[unit[0]]), missing, _CORES)
        compiled = {source: found[unit] or made[unit] for unit in units for source in unit}
        for group in (unit for unit in units if unit[1:] and compiled[unit[0]].error):
            rest = without_the_culprit(group, compiled[group[0]].error)
            compiled |= self.compile({name: wanted[name] for name in group}, [rest] if rest else [])
        return {source: compiled[source] for source in wanted}

    def _stored(self, unit: Group, options: Options) -> Compiled | None:
        header = self._headers[options.header] if options.header else None
        if header and header.error:
            return header
        found = self._look_up(self._bucket(unit, options))
        if found is None or not _is_whole(found.path):
            return None
        return Compiled(found.path, found.files_read | (header.files_read if header else set()))

    def _bucket(self, unit: Group, options: Options) -> Path:
        header = self._headers[options.header].path.stem if options.header else None
        # So that the objects still serve in a cache that was moved or imported.
        flags = [flag.replace(f"{self.cache.root}/", "") for flag in options.flags]
        flags += [folder for folder in self.sources.includes if folder.startswith(LIBRARIES)]
        texts = [*map(self.sources.digest, unit), inspect.getsource(text_of) if unit[1:] else ""]
        key = digest_of([unit, texts, flags, options.prelude, header])
        return self.folder / f"{Path(unit[0]).stem}-{key}"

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
        bucket = self._bucket((header.source,), Options(header.flags))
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
        file = str(self.sources.path(header.source))
        return self._run(file, flags, bucket, frozenset(), self._precompiled_path)

    def _compile_unit(self, unit: Group, options: Options) -> Compiled:
        bucket, flags, known = self._bucket(unit, options), [*options.flags], frozenset[str]()
        if options.header:
            known = self._headers[options.header].files_read
            # A file's flags may differ from the header's, as in the level of optimisation.
            flags += ["-Xclang", "-fno-validate-pch"]
            flags += ["-include-pch", str(self._precompiled[options.header])]
        if options.prelude:
            _write(bucket / "prelude.h", options.prelude)
            flags += ["-include", str(bucket / "prelude.h")]
        text = text_of(self.sources, unit) if unit[1:] else ""
        file = "-" if text else str(self.sources.path(unit[0]))
        made = self._run(file, flags, bucket, known, lambda entry: entry.path, os.fsencode(text))
        self._count += len(unit)
        tell_share_done(self._count / self._count_wanted)
        return Compiled(made.path, made.files_read | known, made.error)

    def _run(
        self,
        file: str,
        flags: list[str],
        bucket: Path,
        known: frozenset[str],
        place_of: Callable[[Compiled], Path],
        text: bytes = b"",
    ) -> Compiled:
        """With `text`, the file is `-`."""
        bucket.mkdir(parents=True, exist_ok=True)
        output, depfile = _draft_of(bucket / "object"), _draft_of(bucket / "inputs")
        command = [*self._compiler, *flags, *(["-Wfatal-errors", "-xc++"] if text else []), file]
        name = self.sources.name_of(file) or "a group of files"
        # A file with probes is compiled below, so this pass need only list what it reads.
        is_probed = name in self._probes and _PRECOMPILING[0] not in flags
        listing = ["-E" if is_probed else "-c", "-MMD", f"-MF{depfile}", f"-o{output}"]
        try:
            with _FREE_CORES:
                run([*command, *listing], stdin=text, doing=f"compile {name}")
                entry = self._entry(bucket, self._inputs_in(depfile) - known)
                probes = self._probes_in(entry.files_read | known)
                if probes and _PRECOMPILING[0] not in flags:
                    to_text = [*command, *llvm.TO_TEXT, "-S", "-emit-llvm", "-o-"]
                    code = run(to_text, stdin=text, doing=f"compile {name}")
                    self._assemble(llvm.with_probes(code, probes), flags, output)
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

    def _assemble(self, code: str, flags: list[str], output: Path) -> None:
        same = [flag for flag in flags if re.fullmatch(r"-O.|-fno-pic|-f\w+-sections", flag)]
        command = [*self._compiler, *same, "-xir", "-c", "-", f"-o{output}"]
        run(command, stdin=os.fsencode(code), doing="put probes in a file")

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

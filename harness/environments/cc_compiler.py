"""Compiles the `cc` subject's files, keeping each object so that no work is done twice.

An object is stored with the list of files that it was compiled from. That makes an interrupted
build resume, and tells exactly which objects a patch makes stale.
"""

import json
import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from harness.bundled import PACKAGE
from harness.environments.cache import Cache, checksum, digest_of, progress
from harness.environments.cc_flags import FLAGS as FLAGS
from harness.environments.cc_flags import HEADERS, SELDOM_RUN, UNOPTIMISED, flags_for, header_for
from harness.environments.cc_flags import WITHOUT_GATHER_AND_SCATTER as WITHOUT_GATHER_AND_SCATTER
from harness.environments.cc_source import tensorflow_source, third_party
from harness.environments.commands import DISK_FULL, CommandError, run
from harness.environments.toolchain import TOOLS, compiler, sysroot
from harness.values.architectures import Architecture

WORKER_SOURCE = PACKAGE / "workers" / "cc"
_SECONDS_BETWEEN_NEWS = 30


def worker_files(pattern: str) -> dict[str, bytes]:
    paths = sorted(WORKER_SOURCE.glob(pattern))
    return {f"worker/{path.relative_to(WORKER_SOURCE)}": path.read_bytes() for path in paths}


def compiler_inputs(architecture: Architecture) -> list[object]:
    flags = [FLAGS, SELDOM_RUN.pattern]
    return [flags, TOOLS, sysroot(architecture), third_party(), worker_files("shims/**/*.h")]


@dataclass(frozen=True)
class Compiled:
    path: Path
    files_read: frozenset[str]
    error: str = ""
    """The compiler's first complaint, if there is no object."""


class ObjectStore:
    """The objects for one architecture. Sources are named as in `cc_sources.toml`."""

    def __init__(self, cache: Cache, architecture: Architecture) -> None:
        self._cache = cache
        self._name = f"objects-{architecture.name}-{digest_of(compiler_inputs(architecture))}"
        self._folder = cache.root / self._name
        cache.prefetch(third_party(), TOOLS, sysroot(architecture))
        self._source = cache.get(tensorflow_source())
        self._third_party = cache.get(third_party())
        self._worker_digest = digest_of(worker_files("*.h") | worker_files("*.cc"))
        system = cache.get(sysroot(architecture)) / "usr/include"
        self._compiler = compiler(cache, architecture)
        self._includes = [
            self._source,
            *(self._third_party / name for name in ("generated", "eigen", "abseil", "re2")),
            system / "jsoncpp",
            system / "gemmlowp",
        ]

    def compile(self, sources: Sequence[str]) -> dict[str, Path]:
        with self._cache.locked(self._name):
            missing = [source for source in sources if self._inputs_of(source) is None]
            if missing:
                self._compile_all(missing, self._folder, self._stock_headers(missing))
        return {source: self._object(self._folder, source) for source in sources}

    def files_read(self, sources: Sequence[str]) -> set[str]:
        """The files of TensorFlow's tree that these compiled sources were made from."""
        return {name for source in sources for name in self._inputs_of(source) or ()}

    def compile_patched(self, sources: Sequence[str], overlay: Path) -> dict[str, Path]:
        """Compile against `overlay`, whose files hide the pristine ones."""
        into = overlay / "objects"
        with self._cache.locked(self._name):
            headers = self._stock_headers(sources)
        for name, header in headers.items():
            if any((overlay / file).exists() for file in header.files_read):
                headers[name] = self._compile_one(name, into, None, overlay)
        self._compile_all(sources, into, headers, overlay)
        return {source: self._object(into, source) for source in sources}

    def compile_after(self, preludes: Mapping[str, str]) -> dict[str, Compiled]:
        """Compile each source, unoptimised, after its prelude. One that fails stops no other."""

        def compile_one(source: str) -> Compiled:
            into = self._folder / f"prelude-{digest_of([preludes[source], UNOPTIMISED])}"
            target, error = self._object(into, source), ""
            if _recorded_inputs(target) is None:
                progress.info("compiling %s", source)
                prelude = target.with_suffix(".h")
                prelude.parent.mkdir(parents=True, exist_ok=True)
                prelude.write_text(preludes[source])
                try:
                    header = headers[header_for(source, has_prelude=True)]
                    self._compile_one(source, into, header, None, prelude)
                except CommandError as failure:
                    complaint = re.search(r"error: (.*)", failure.output)
                    # A full disk or a killed compiler says nothing of the file.
                    if DISK_FULL in failure.output or not complaint or "signal" in complaint[1]:
                        raise
                    error = complaint[1]
            return Compiled(target, frozenset(_recorded_inputs(target) or ()), error)

        with self._cache.locked(self._name):
            headers = self._stock_headers(preludes, has_prelude=True)
        with self._cache.locked(f"{self._name}-preludes"):
            pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
            try:
                return dict(zip(preludes, pool.map(compile_one, preludes), strict=True))
            finally:
                pool.shutdown(cancel_futures=True)

    def _stock_headers(
        self, sources: Iterable[str], has_prelude: bool = False
    ) -> dict[str, Compiled]:
        # A precompiled header names its inputs by absolute path, so it cannot be moved.
        place = self._folder / f"headers-{digest_of([str(self._cache.root), str(WORKER_SOURCE)])}"

        def header(name: str) -> Compiled:
            if (inputs := _recorded_inputs(self._object(place, name))) is None:
                return self._compile_one(name, place, None, None)
            return Compiled(self._object(place, name), frozenset(inputs))

        names = {header_for(source, has_prelude) for source in sources}
        with ThreadPoolExecutor() as pool:
            return dict(zip(names, pool.map(header, names), strict=True))

    def _object(self, folder: Path, source: str) -> Path:
        versioned = source.startswith("worker/") and source not in HEADERS
        return folder / (f"{source}.{self._worker_digest}.o" if versioned else f"{source}.o")

    def _inputs_of(self, source: str) -> list[str] | None:
        """The TensorFlow files that an object was made from; None if it is absent or damaged."""
        return _recorded_inputs(self._object(self._folder, source))

    def _compile_all(
        self,
        sources: Sequence[str],
        into: Path,
        headers: Mapping[str, Compiled],
        overlay: Path | None = None,
    ) -> None:
        started = told = time.monotonic()
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            # A fixed shuffle spreads the slow files, which makes the estimate steady.
            jobs = [
                pool.submit(self._compile_one, source, into, headers[header_for(source)], overlay)
                for source in sorted(sources, key=digest_of)
            ]
            for done, job in enumerate(as_completed(jobs), 1):
                job.result()
                if (now := time.monotonic()) - told > _SECONDS_BETWEEN_NEWS:
                    told, minutes = now, (now - started) / done * (len(jobs) - done) / 60
                    progress.info(
                        "compiled %d of %d files; %.0f min left", done, len(jobs), minutes
                    )
        finally:
            pool.shutdown(cancel_futures=True)

    def _compile_one(
        self,
        source: str,
        into: Path,
        header: Compiled | None,
        overlay: Path | None,
        prelude: Path | None = None,
    ) -> Compiled:
        target = self._object(into, source)
        target.parent.mkdir(parents=True, exist_ok=True)
        depfile = target.with_suffix(".d")
        includes = [WORKER_SOURCE / "shims", *([overlay] if overlay else []), *self._includes]
        options = flags_for(source, has_prelude=prelude is not None)
        options += [*(f"-I{folder}" for folder in includes), "-MMD", f"-MF{depfile}"]
        options += ["-include-pch", str(header.path)] if header else []
        options += ["-include", str(prelude)] if prelude else []
        inputs = set(header.files_read if header else ())
        command = [*self._compiler, *options, "-c", str(self._path(source, overlay)), f"-o{target}"]
        run(command, doing=f"compile {source}")
        # Make escapes a space in a path with a backslash.
        for escaped in re.findall(r"(?:\\ |\S)+", depfile.read_text()):
            path = Path(os.path.normpath(escaped.replace("\\ ", " ")))
            if path.is_relative_to(self._source):
                inputs.add(str(path.relative_to(self._source)))
        depfile.unlink()
        record = {"checksum": checksum(target), "inputs": sorted(inputs)}
        target.with_suffix(".json").write_text(json.dumps(record))
        return Compiled(target, frozenset(inputs))

    def _path(self, source: str, overlay: Path | None) -> Path:
        if overlay and (overlay / source).exists():
            return overlay / source
        if source.startswith("worker/"):
            return WORKER_SOURCE / source.removeprefix("worker/")
        return (self._source if source.startswith("tensorflow/") else self._third_party) / source


def _recorded_inputs(target: Path) -> list[str] | None:
    try:
        record = json.loads(target.with_suffix(".json").read_bytes())
        return list(record["inputs"]) if checksum(target) == record["checksum"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
